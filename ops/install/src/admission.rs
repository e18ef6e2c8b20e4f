//! The building blocks of a ValidatingAdmissionPolicy.

use kube::core::ObjectMeta;
use rudderpost_ops_providers::Provider;
use serde_json::{Value, json};

use super::component::{ADMISSION, Component};

pub fn has_annotation(object: &str, annotation: &str) -> String {
    format!("has({object}.metadata.annotations) && '{annotation}' in {object}.metadata.annotations")
}

pub fn delete_rule(group: &str, resources: &[&str]) -> Value {
    json!({"apiGroups": [group], "apiVersions": ["*"], "operations": ["DELETE"], "resources": resources, "scope": "*"})
}

pub fn refuse_unless(expression: &str, message: &str) -> Value {
    json!({"expression": expression, "messageExpression": message, "reason": "Forbidden"})
}

/// A tool that prunes the CRDs would prune their guard in the same run, so these are marked to be kept too.
pub fn policy_and_binding(name: &str, mut spec: Value, mut binding: Value) -> [Component; 2] {
    // The constraints are applied as one value, so without their defaults a second writer would conflict with them.
    let mut constraints = json!({"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}});
    json_patch::merge(&mut constraints, &spec["matchConstraints"]);
    spec["matchConstraints"] = constraints;
    let mut metadata = ObjectMeta { name: Some(name.into()), ..Default::default() };
    rudderpost_crds::keep(&mut metadata);
    (binding["policyName"], binding["validationActions"]) = (json!(name), json!(["Deny"]));
    [("ValidatingAdmissionPolicy", spec), ("ValidatingAdmissionPolicyBinding", binding)].map(|(kind, spec)| {
        let object = json!({"apiVersion": ADMISSION, "kind": kind, "metadata": metadata, "spec": spec});
        Component::of(Provider::CORE, object)
    })
}
