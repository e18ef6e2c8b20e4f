//! Building blocks for a controller group's role.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::PolicyRule;
use rudderpost_api::core::{Cluster, Machine};

use crate::Object;

/// What any read through a `View` needs. Caches watch all namespaces.
pub const READ: &[&str] = &["get", "list", "watch"];

/// `resources` may hold subresources, such as `machines/status`.
pub fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> PolicyRule {
    let owned = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect();
    PolicyRule {
        api_groups: Some(owned(&[group])),
        resources: Some(owned(resources)),
        verbs: owned(verbs),
        ..Default::default()
    }
}

/// Reading `K`, and these further verbs. A `Change` is a `patch`.
pub fn read_and<K: Object>(verbs: &[&str]) -> PolicyRule {
    rule(&K::group(&()), &[&K::plural(&())], &[READ, verbs].concat())
}

pub fn read<K: Object>() -> PolicyRule {
    read_and::<K>(&[])
}

pub fn write_status<K: Object>() -> PolicyRule {
    rule(&K::group(&()), &[&format!("{}/status", K::plural(&()))], &["patch"])
}

/// What a controller of `K` needs for the object itself.
pub fn reconcile<K: Object>() -> [PolicyRule; 2] {
    [read_and::<K>(&["patch"]), write_status::<K>()]
}

/// What every group needs: Clusters for their pause, Secrets and Machines for workload connections, and Events.
pub fn common() -> [PolicyRule; 4] {
    [read::<Cluster>(), read::<Machine>(), read::<Secret>(), rule("events.k8s.io", &["events"], &["create", "patch"])]
}

/// What `View::provider` needs besides the kinds themselves.
pub fn resolve_references() -> PolicyRule {
    rule("apiextensions.k8s.io", &["customresourcedefinitions"], &["list", "watch"])
}
