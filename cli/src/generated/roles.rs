//! One role per controller group, and one for its Lease.

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule, Role};
use kube::core::ObjectMeta;
use rudderpost_runtime::lease;
use rudderpost_runtime::rbac::rule;
use serde_json::{Value, json};

pub fn all() -> Vec<(&'static str, [Value; 2])> {
    let groups: [(&str, Vec<PolicyRule>); 4] = [
        ("core", rudderpost_core::rules()),
        ("bootstrap", rudderpost_bootstrap::rules()),
        ("controlplane", rudderpost_controlplane::rules()),
        ("ssh", rudderpost_ssh::rules()),
    ];
    groups
        .into_iter()
        .map(|(group, rules)| (group, [json!(cluster_role(group, rules)), json!(lease_role(group))]))
        .collect()
}

fn cluster_role(group: &str, rules: Vec<PolicyRule>) -> ClusterRole {
    let metadata = ObjectMeta { name: Some(lease::name(group)), ..Default::default() };
    ClusterRole { metadata, rules: Some(rules), ..Default::default() }
}

fn lease_role(group: &str) -> Role {
    let (name, leases) = (lease::name(group), |verbs| rule("coordination.k8s.io", &["leases"], verbs));
    let metadata = ObjectMeta {
        name: Some(format!("{name}-lease")),
        namespace: Some(lease::DEFAULT_NAMESPACE.into()),
        ..Default::default()
    };
    // RBAC cannot limit `create` to a name.
    let rules =
        vec![leases(&["create"]), PolicyRule { resource_names: Some(vec![name]), ..leases(&["get", "update"]) }];
    Role { metadata, rules: Some(rules) }
}
