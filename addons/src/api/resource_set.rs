use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::selector::LabelSelector;
use rudderpost_api::{Condition, apply, choice, kind, model, status};

/// Which resources go to which clusters.
#[apply(kind)]
#[columns(text("Applied", r#".status.conditions[?(@.type=="ResourcesApplied")].status"#), AGE)]
#[kube(group = "addons.cluster.x-k8s.io", kind = "ClusterResourceSet", status = "ClusterResourceSetStatus")]
#[kube(
    doc = "Applies the objects held in ConfigMaps and Secrets to the Clusters of its namespace that it selects. Unlike \
    an Addon, it checks no health, repairs no drift and deletes nothing."
)]
#[x_kube(validation = Rule::new("(has(self.strategy) ? self.strategy : 'ApplyOnce') == (has(oldSelf.strategy) ? oldSelf.strategy : 'ApplyOnce')")
    .message("strategy cannot change; create another ClusterResourceSet"))]
pub struct ClusterResourceSetSpec {
    /// Selects Clusters by their labels. The selector cannot be empty, and cannot change.
    #[x_kube(validation = Rule::new("has(self.matchLabels) && size(self.matchLabels) > 0 || has(self.matchExpressions) && size(self.matchExpressions) > 0")
        .message("clusterSelector must not be empty; name a label that the Clusters have"))]
    #[x_kube(validation = Rule::new("self == oldSelf")
        .message("clusterSelector cannot change; create another ClusterResourceSet"))]
    pub cluster_selector: LabelSelector,
    /// The ConfigMaps and Secrets whose values hold the objects, in the order in which they are applied.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 100))]
    pub resources: Vec<ResourceRef>,
    /// `ApplyOnce`, the default, creates what is missing, once. `Reconcile` applies a resource again when it changes.
    pub strategy: Option<Strategy>,
}

/// A ConfigMap, or a Secret of the type `addons.cluster.x-k8s.io/resource-set`.
#[apply(model)]
pub struct ResourceRef {
    /// The resource's name, in the same namespace.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// `ConfigMap` or `Secret`.
    pub kind: ResourceKind,
}

#[apply(choice)]
pub enum ResourceKind {
    #[default]
    ConfigMap,
    Secret,
}

#[apply(choice)]
pub enum Strategy {
    #[default]
    ApplyOnce,
    Reconcile,
}

/// What the controller last observed.
#[apply(status)]
pub struct ClusterResourceSetStatus {
    /// `ResourcesApplied` is True once every selected cluster has every resource that exists.
    pub conditions: Vec<Condition>,
}

/// The resources that have been applied to one cluster.
#[apply(kind)]
#[columns(CLUSTER, AGE)]
#[kube(group = "addons.cluster.x-k8s.io", kind = "ClusterResourceSetBinding")]
#[kube(
    doc = "The record of what ClusterResourceSets have applied to the Cluster of the same name. The controller writes \
        it."
)]
pub struct ClusterResourceSetBindingSpec {
    /// One entry for each ClusterResourceSet.
    #[schemars(length(max = 100))]
    pub bindings: Vec<ResourceSetBinding>,
    /// The name of the Cluster.
    #[schemars(length(min = 1, max = 63))]
    #[x_kube(validation = Rule::new("self == oldSelf").message("clusterName cannot change"))]
    pub cluster_name: String,
}

/// The resources of one ClusterResourceSet.
#[apply(model)]
pub struct ResourceSetBinding {
    /// The name of the ClusterResourceSet.
    #[schemars(length(min = 1, max = 253))]
    pub cluster_resource_set_name: String,
    /// The resources that the controller has tried to apply.
    #[schemars(length(max = 100))]
    pub resources: Vec<ResourceBinding>,
}

/// The last attempt to apply one resource.
#[apply(model)]
pub struct ResourceBinding {
    /// The resource's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// `ConfigMap` or `Secret`.
    pub kind: ResourceKind,
    /// The hash of the resource's values at that attempt.
    #[schemars(length(min = 1, max = 256))]
    pub hash: Option<String>,
    /// When `hash` or `applied` last changed.
    pub last_applied_time: Option<Time>,
    /// Whether all of the resource's objects were applied.
    pub applied: bool,
}
