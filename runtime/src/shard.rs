//! The part of a fleet that one manager looks after.

use std::collections::BTreeMap;
use std::fmt;

use kube::core::ObjectMeta;
use rudderpost_api::core::Cluster;
use rudderpost_api::{MetaExt, labels};

use crate::metadata;

const NAMESPACE_ANNOTATION: &str = "rudderpost.cluster.x-k8s.io/shard-namespace";
const FILTER_ANNOTATION: &str = "rudderpost.cluster.x-k8s.io/shard-watch-filter";

/// The name of a controller group's role and field manager, and of its Lease for the whole fleet.
pub fn group_name(group: &str) -> String {
    format!("rudderpost-{group}")
}

/// The default is the whole fleet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shard {
    pub namespace: Option<String>,
    /// A value of the label [`labels::WATCH_FILTER`].
    pub filter: Option<String>,
}

impl Shard {
    /// The Cluster's label decides for all its objects, so that no cluster is ever divided between managers. An object
    /// without one goes by its own label, or else stays where its Cluster last was.
    pub fn takes(&self, object: &(impl MetaExt + ?Sized), cluster: Option<&Cluster>) -> bool {
        let own = || object.label(labels::WATCH_FILTER).or(object.annotation(FILTER_ANNOTATION));
        let label = cluster.map_or_else(own, |it| it.label(labels::WATCH_FILTER));
        self.filter.as_deref().is_none_or(|filter| label == Some(filter))
            && self.namespace.as_ref().is_none_or(|own| object.object_meta().namespace.as_ref() == Some(own))
    }

    /// For an object of one of our Clusters. If it can outlive that, some manager has to remove its finalizer.
    pub(crate) fn mark(&self, object: &mut ObjectMeta, cluster: &Cluster) {
        let can_outlive = object.uid != cluster.metadata.uid && object.finalizers.iter().flatten().next().is_some();
        if let Some(filter) = self.filter.as_ref().filter(|_| can_outlive) {
            metadata::set_annotation(object, FILTER_ANNOTATION, filter);
        }
    }

    /// Whether some object could be in both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &Option<String>, b: &Option<String>| a.is_none() || b.is_none() || a == b;
        meet(&self.namespace, &other.namespace) && meet(&self.filter, &other.filter)
    }

    pub fn lease_name(&self, group: &str) -> String {
        let mut name = group_name(group);
        if let Some(namespace) = &self.namespace {
            name += &format!(".ns-{namespace}");
        }
        if let Some(filter) = &self.filter {
            // A label's value may have characters that a name may not.
            let plain = filter.to_lowercase().replace(['.', '_'], "-");
            name += &format!(".filter-{plain}");
            if plain != *filter {
                name += &format!(".{:08x}", labels::fnv1a(filter.as_bytes()));
            }
        }
        name
    }

    /// The controller group and the shard, if the Lease is one of ours.
    pub fn of_lease(lease: &impl MetaExt) -> Option<(&str, Self)> {
        let group = lease.name().strip_prefix(&group_name(""))?.split('.').next()?;
        let [namespace, filter] =
            [NAMESPACE_ANNOTATION, FILTER_ANNOTATION].map(|key| lease.annotation(key).map(str::to_owned));
        Some((group, Self { namespace, filter }))
    }

    pub(crate) fn annotations(&self) -> BTreeMap<String, String> {
        let all = [(NAMESPACE_ANNOTATION, &self.namespace), (FILTER_ANNOTATION, &self.filter)];
        all.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value.clone()?))).collect()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.namespace, &self.filter) {
            (None, None) => f.write_str("the whole fleet"),
            (Some(namespace), None) => write!(f, "--namespace={namespace}"),
            (None, Some(filter)) => write!(f, "--watch-filter={filter}"),
            (Some(namespace), Some(filter)) => write!(f, "--namespace={namespace} --watch-filter={filter}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use k8s_openapi::api::coordination::v1::Lease;

    use super::*;

    fn shards() -> Vec<Shard> {
        let with = |namespace: Option<&str>| {
            [None, Some("a-b"), Some("A_b"), Some("a.b")]
                .map(|filter| Shard { namespace: namespace.map(Into::into), filter: filter.map(Into::into) })
        };
        [None, Some("one"), Some("two")].into_iter().flat_map(with).collect()
    }

    fn cluster(Shard { namespace, filter }: &Shard) -> Cluster {
        let mut cluster = Cluster::default();
        cluster.metadata.namespace = namespace.clone().or(Some("other".into()));
        cluster.metadata.labels = filter.clone().map(|filter| [(labels::WATCH_FILTER.into(), filter)].into());
        cluster
    }

    #[test]
    fn shards_overlap_exactly_if_some_cluster_is_in_both() {
        let clusters: Vec<Cluster> = shards().iter().map(cluster).collect();
        for (a, b) in shards().iter().flat_map(|a| shards().into_iter().map(move |b| (a, b))) {
            let is_shared = clusters.iter().any(|it| a.takes(it, None) && b.takes(it, None));
            assert_eq!(a.overlaps(&b), is_shared, "{a}, {b}");
        }
    }

    #[test]
    fn an_object_follows_its_cluster_whatever_its_own_label() {
        let [own, other] = ["a", "b"].map(|filter| Shard { namespace: None, filter: Some(filter.into()) });
        assert!(own.takes(&cluster(&other), Some(&cluster(&own))));
        assert!(!own.takes(&cluster(&own), Some(&cluster(&other))));
        assert!(!own.takes(&cluster(&own), Some(&cluster(&Shard::default()))));
    }

    #[test]
    fn an_object_that_outlives_its_cluster_stays_with_the_last_manager_unless_it_has_a_label() {
        let [first, last] = ["a", "b"].map(|filter| Shard { namespace: None, filter: Some(filter.into()) });
        let mut object = Lease::default();
        (object.metadata.uid, object.metadata.finalizers) = (Some("1".into()), Some(vec!["ours".into()]));
        [&first, &last].into_iter().for_each(|shard| shard.mark(&mut object.metadata, &cluster(shard)));
        assert_eq!([&first, &last].map(|shard| shard.takes(&object, None)), [false, true]);
        metadata::set_label(&mut object.metadata, labels::WATCH_FILTER, "a");
        assert_eq!([&first, &last].map(|shard| shard.takes(&object, None)), [true, false]);
    }

    #[test]
    fn each_shard_has_a_valid_lease_of_its_own_that_tells_which_it_is() {
        let mut names = BTreeSet::new();
        for shard in shards() {
            let (mut lease, name) = (Lease::default(), shard.lease_name("core"));
            assert!(!name.contains(|it: char| it.is_uppercase() || it == '_') && names.insert(name.clone()), "{name}");
            (lease.metadata.name, lease.metadata.annotations) = (Some(name), Some(shard.annotations()));
            assert_eq!(Shard::of_lease(&lease), Some(("core", shard)));
        }
    }
}
