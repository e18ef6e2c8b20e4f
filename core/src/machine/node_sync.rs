//! What of a Machine reaches its Node.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Node, Taint};
use regex::Regex;
use rudderpost_api::annotations::node as keys;
use rudderpost_api::core::{Machine, MachineTaint, OUTDATED_TAINT, TaintPropagation, UNINITIALIZED_TAINT};
use rudderpost_api::{MetaExt, labels};
use rudderpost_runtime::metadata;

const NODE_DOMAIN: &str = "node.cluster.x-k8s.io";

/// Patterns for further keys to copy, besides those that Cluster API always copies.
#[derive(Clone, Debug, Default)]
pub struct NodeSync {
    pub labels: Vec<Regex>,
    pub annotations: Vec<Regex>,
}

impl NodeSync {
    pub(super) fn apply(&self, machine: &Machine, interruptible: bool, node: &mut Node) {
        let mut labels = choose(&machine.metadata.labels, &self.labels, |domain| {
            domain == "node-role.kubernetes.io"
                || within(domain, "node-restriction.kubernetes.io")
                || within(domain, NODE_DOMAIN)
        });
        labels.extend(interruptible.then(|| (labels::INTERRUPTIBLE.to_owned(), String::new())));
        metadata::sync_labels(&mut node.metadata, &labels, keys::LABELS_FROM_MACHINE);
        let annotations =
            choose(&machine.metadata.annotations, &self.annotations, |domain| within(domain, NODE_DOMAIN));
        metadata::sync_annotations(&mut node.metadata, &annotations, keys::ANNOTATIONS_FROM_MACHINE);

        let mut note = |key, value| metadata::set_annotation(&mut node.metadata, key, value);
        note(keys::CLUSTER_NAME, &machine.spec.cluster_name);
        note(keys::CLUSTER_NAMESPACE, machine.metadata.namespace.as_deref().unwrap_or_default());
        note(keys::MACHINE, machine.name());
        if let Some(owner) = machine.controller() {
            note(keys::OWNER_KIND, &owner.kind);
            note(keys::OWNER_NAME, &owner.name);
        }
        sync_taints(&machine.spec.taints, node);
    }
}

/// Pods that a rollout evicts then move once, to a Node that stays.
pub fn mark_outdated(node: &mut Node, is_outdated: bool) {
    let mut taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    if taints.any(|taint| taint.key == OUTDATED_TAINT) != is_outdated {
        let taints = node.spec.get_or_insert_default().taints.get_or_insert_default();
        taints.retain(|taint| taint.key != OUTDATED_TAINT);
        let effect = "PreferNoSchedule".into();
        taints.extend(is_outdated.then(|| Taint { key: OUTDATED_TAINT.into(), effect, ..Default::default() }));
    }
}

fn within(domain: &str, parent: &str) -> bool {
    domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn choose(
    all: &Option<BTreeMap<String, String>>,
    more: &[Regex],
    always: impl Fn(&str) -> bool,
) -> BTreeMap<String, String> {
    let wanted =
        |key: &str| always(key.split('/').next().unwrap_or(key)) || more.iter().any(|pattern| pattern.is_match(key));
    all.iter().flatten().filter(|(key, _)| wanted(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// The record of enforced taints is always written, because its absence marks a Node that is seen for the first time.
fn sync_taints(wanted: &[MachineTaint], node: &mut Node) {
    let id = |taint: &Taint| format!("{}:{}", taint.key, taint.effect);
    let convert = |taint: &MachineTaint| Taint {
        key: taint.key.clone(),
        value: taint.value.clone(),
        effect: format!("{:?}", taint.effect),
        time_added: None,
    };
    let earlier = node.annotation(keys::TAINTS_FROM_MACHINE).map(str::to_owned);
    let is_enforced = |taint: &&MachineTaint| taint.propagation == TaintPropagation::Always;
    let mut enforced: Vec<String> = wanted.iter().filter(is_enforced).map(|taint| id(&convert(taint))).collect();
    enforced.sort();
    metadata::set_annotation(&mut node.metadata, keys::TAINTS_FROM_MACHINE, &enforced.join(","));

    let before = node.spec.as_ref().and_then(|spec| spec.taints.clone()).unwrap_or_default();
    let is_withdrawn = |taint: &Taint| {
        earlier.iter().flat_map(|list| list.split(',')).any(|entry| entry == id(taint))
            && !wanted.iter().any(|still| id(&convert(still)) == id(taint))
    };
    let mut taints = before.clone();
    taints.retain(|taint| taint.key != UNINITIALIZED_TAINT && !is_withdrawn(taint));
    for taint in wanted.iter().filter(|taint| is_enforced(taint) || earlier.is_none()).map(convert) {
        match taints.iter_mut().find(|present| id(present) == id(&taint)) {
            Some(present) => present.value = taint.value,
            None => taints.push(taint),
        }
    }
    if taints != before {
        node.spec.get_or_insert_default().taints = Some(taints);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{machine, node};

    fn taints(node: &Node) -> Vec<&str> {
        node.spec.as_ref().unwrap().taints.iter().flatten().map(|taint| taint.key.as_str()).collect()
    }

    #[test]
    fn copies_only_the_labels_meant_for_nodes_and_takes_back_only_its_own() {
        let keys = [
            "node-role.kubernetes.io/edge",
            "a.node.cluster.x-k8s.io/x",
            "extra/x",
            "evilnode.cluster.x-k8s.io/x",
            "private",
        ];
        let labelled = machine("m", json!({"metadata": {"labels": BTreeMap::from(keys.map(|key| (key, "")))}}));
        let sync = NodeSync { labels: vec![Regex::new("^extra/").unwrap()], ..Default::default() };
        let mut node = node(json!({"metadata": {"labels": {"node-role.kubernetes.io/theirs": ""}}}));
        sync.apply(&labelled, false, &mut node);
        assert_eq!(keys.map(|key| node.label(key).is_some()), [true, true, true, false, false]);
        sync.apply(&machine("m", json!({})), false, &mut node);
        assert_eq!(node.metadata.labels.unwrap().into_keys().collect::<Vec<_>>(), ["node-role.kubernetes.io/theirs"]);
    }

    #[test]
    fn keeps_enforced_taints_and_sets_initial_ones_once() {
        let taint = |key, propagation| json!({"key": key, "effect": "NoSchedule", "propagation": propagation});
        let tainted =
            machine("m", json!({"spec": {"taints": [taint("always", "Always"), taint("once", "OnInitialization")]}}));
        let mut node = node(json!({"spec": {"taints": [{"key": UNINITIALIZED_TAINT, "effect": "NoSchedule"}]}}));
        NodeSync::default().apply(&tainted, false, &mut node);
        assert_eq!(taints(&node), ["always", "once"]);

        node.spec.as_mut().unwrap().taints = Some(vec![Taint { key: "theirs".into(), ..Default::default() }]);
        NodeSync::default().apply(&tainted, false, &mut node);
        assert_eq!(taints(&node), ["theirs", "always"]);

        NodeSync::default().apply(&machine("m", json!({})), false, &mut node);
        assert_eq!(taints(&node), ["theirs"]);
    }
}
