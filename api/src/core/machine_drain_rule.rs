use crate::selector::LabelSelector;
use crate::{apply, choice, kind, model};

/// Which Pods on which Machines, and what a drain does with them.
#[apply(kind)]
#[columns(text("Behavior", ".spec.drain.behavior"), text("Order", ".spec.drain.order"), AGE)]
#[kube(group = "cluster.x-k8s.io", kind = "MachineDrainRule")]
#[kube(doc = "Says how a drain treats some Pods, on the Machines of its own namespace. Of several rules that match a \
    Pod, the first by name counts.")]
pub struct MachineDrainRuleSpec {
    /// What to do with the Pods.
    pub drain: DrainSettings,
    /// The Machines that the rule is for; any one entry is enough. If unset, all.
    #[schemars(length(min = 1, max = 32))]
    pub machines: Vec<DrainMachineSelector>,
    /// The Pods that the rule is for; any one entry is enough. If unset, all.
    #[schemars(length(min = 1, max = 32))]
    pub pods: Vec<DrainPodSelector>,
}

/// What a drain does with a Pod.
#[apply(model)]
#[x_kube(validation = Rule::new("!has(self.order) || self.behavior == 'Drain'")
    .message("remove order, or set behavior to Drain"))]
pub struct DrainSettings {
    /// `Drain` evicts the Pod, `Skip` leaves it running, and `WaitCompleted` waits at order 0 for it to finish.
    pub behavior: DrainBehavior,
    /// Pods are evicted only once all of a lower order are gone. The default is 0, which is also the order of Pods that
    /// no rule matches.
    pub order: Option<i32>,
}

#[apply(choice)]
pub enum DrainBehavior {
    #[default]
    Drain,
    Skip,
    WaitCompleted,
}

/// Chooses Machines. Both selectors must match; one that is unset always does.
#[apply(model)]
pub struct DrainMachineSelector {
    /// Selects by the Machine's labels.
    pub selector: Option<LabelSelector>,
    /// Selects by the labels of the Machine's Cluster.
    pub cluster_selector: Option<LabelSelector>,
}

/// Chooses Pods. Both selectors must match; one that is unset always does.
#[apply(model)]
pub struct DrainPodSelector {
    /// Selects by the Pod's labels.
    pub selector: Option<LabelSelector>,
    /// Selects by the labels of the Pod's Namespace.
    pub namespace_selector: Option<LabelSelector>,
}
