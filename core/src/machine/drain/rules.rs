//! What a drain does with each Pod, by its label and by the MachineDrainRules.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::ResourceExt;
use rudderpost_api::core::{Cluster, DrainBehavior, Machine, MachineDrainRule};
use rudderpost_api::selector::LabelSelector;
use rudderpost_api::{MetaExt, labels};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Evict { order: i32 },
    Await,
    Leave,
}

impl Treatment {
    pub fn order(self) -> i32 {
        if let Self::Evict { order } = self { order } else { 0 }
    }
}

/// The rules for one Machine, by name.
pub struct Rules {
    rules: Vec<Arc<MachineDrainRule>>,
    /// The Node comes back after this drain.
    is_operation: bool,
}

fn admits(selector: &Option<LabelSelector>, object: &impl ResourceExt) -> bool {
    selector.as_ref().is_none_or(|selector| selector.selects(object))
}

pub fn has_finished(pod: &Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
}

impl Rules {
    pub fn new(mut all: Vec<Arc<MachineDrainRule>>, machine: &Machine, cluster: &Cluster) -> Self {
        all.retain(|rule| {
            let mut entries = rule.spec.machines.iter();
            entries.len() == 0
                || entries.any(|it| admits(&it.selector, machine) && admits(&it.cluster_selector, cluster))
        });
        all.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
        Self { rules: all, is_operation: !machine.is_deleting() }
    }

    pub fn look_at_namespaces(&self) -> bool {
        self.rules.iter().flat_map(|rule| &rule.spec.pods).any(|entry| entry.namespace_selector.is_some())
    }

    pub fn treatment(&self, pod: &Pod, namespace: &Namespace) -> Treatment {
        let rule = self.rules.iter().map(|rule| &rule.spec).find(|rule| {
            let mut entries = rule.pods.iter();
            entries.len() == 0
                || entries.any(|it| admits(&it.selector, pod) && admits(&it.namespace_selector, namespace))
        });
        let (behavior, order) = match pod.label(labels::DRAIN) {
            _ if self.is_operation && pod.label(labels::MANAGER).is_some() => (DrainBehavior::Skip, None),
            Some("skip") => (DrainBehavior::Skip, None),
            Some("wait-completed") => (DrainBehavior::WaitCompleted, None),
            _ => rule.map_or((DrainBehavior::Drain, None), |rule| (rule.drain.behavior, rule.drain.order)),
        };
        match behavior {
            DrainBehavior::Skip => Treatment::Leave,
            DrainBehavior::WaitCompleted if !has_finished(pod) => Treatment::Await,
            _ => Treatment::Evict { order: order.unwrap_or(0) },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::*;

    fn labelled(labels: Value) -> Value {
        json!({"metadata": {"labels": labels}})
    }

    #[test]
    fn a_label_outranks_the_rules_and_of_those_for_this_machine_the_first_by_name_counts() {
        let having = |key: &str| json!({"matchLabels": {key: "yes"}});
        let rule = |name, drain, more| object(name, json!({"spec": {"drain": drain}}), json!({"spec": more}));
        let storage =
            json!([{"selector": having("csi"), "namespaceSelector": having("system")}, {"selector": having("ceph")}]);
        let all = vec![
            rule("c", json!({"behavior": "WaitCompleted"}), json!({"machines": [{"clusterSelector": having("prod")}]})),
            rule("b", json!({"behavior": "Drain", "order": 9}), json!({"pods": storage})),
            rule(
                "a",
                json!({"behavior": "Skip"}),
                json!({"machines": [{"selector": having("gpu"), "clusterSelector": having("prod")}]}),
            ),
        ];
        let rules = Rules::new(all, &machine("m", json!({})), &cluster(labelled(json!({"prod": "yes"}))));
        let treat = |pod, namespace| {
            rules.treatment(&object("p", json!({}), pod), &object("n", json!({}), labelled(namespace)))
        };
        let (last, system) = (Treatment::Evict { order: 9 }, json!({"system": "yes"}));
        assert_eq!(treat(labelled(json!({"csi": "yes"})), system), last);
        assert_eq!(treat(labelled(json!({"ceph": "yes"})), json!({})), last);
        assert_eq!(treat(labelled(json!({"csi": "yes"})), json!({})), Treatment::Await);
        assert_eq!(treat(json!({"status": {"phase": "Succeeded"}}), json!({})), Treatment::Evict { order: 0 });
        assert_eq!(treat(labelled(json!({"ceph": "yes", labels::DRAIN: "skip"})), json!({})), Treatment::Leave);
    }
}
