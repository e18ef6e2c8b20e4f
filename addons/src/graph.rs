//! Who depends on whom.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use rudderpost_api::MetaExt;

use crate::api::Addon;

/// The Addons of one namespace.
#[derive(Default)]
pub struct DependencyGraph(BTreeMap<String, Arc<Addon>>);

impl DependencyGraph {
    pub fn new(addons: Vec<Arc<Addon>>) -> Self {
        Self(addons.into_iter().map(|addon| (addon.name().to_owned(), addon)).collect())
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Addon>> {
        self.0.get(name)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Addon>> {
        self.0.values()
    }

    /// The shortest chain of one or more dependencies from one Addon to another, with both ends.
    pub fn chain<'a>(&'a self, from: &'a str, to: &str) -> Option<Vec<&'a str>> {
        let (mut chains, mut seen) = (VecDeque::from([vec![from]]), BTreeSet::new());
        while let Some(chain) = chains.pop_front() {
            for next in self.get(chain.last()?).into_iter().flat_map(|addon| &addon.spec.depends_on) {
                let longer = [&chain[..], &[next.as_str()]].concat();
                if next == to {
                    return Some(longer);
                }
                chains.extend(seen.insert(next).then_some(longer));
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::AddonSpec;

    #[test]
    fn finds_a_cycle_only_from_within_it() {
        let addon = |(name, needs): (&str, &[&str])| {
            let depends_on = needs.iter().map(|it| (*it).to_owned()).collect();
            Arc::new(Addon::new(name, AddonSpec { depends_on, ..Default::default() }))
        };
        let graph =
            DependencyGraph::new([("a", &["missing", "b"][..]), ("b", &["a"]), ("c", &["a"])].map(addon).into());
        assert_eq!(graph.chain("a", "a"), Some(vec!["a", "b", "a"]));
        assert_eq!((graph.chain("c", "c"), graph.chain("c", "b")), (None, Some(vec!["c", "a", "b"])));
    }
}
