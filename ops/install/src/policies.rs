//! The admission policies that keep an accident from deleting a CRD, and a tenant from leaving its account.

use kube::core::ObjectMeta;
use rudderpost_addons::api::ADMINISTRATOR;
use rudderpost_api::annotations::UNLOCKED;
use rudderpost_api::group;
use rudderpost_crds::OWNER;
use rudderpost_ops_providers::Provider;
use serde_json::{Value, json};

use super::component::{ADMISSION, Component};

pub const CRD_GUARD: &str = "rudderpost-crds";

pub fn all() -> Vec<Component> {
    crd_guard().into_iter().chain(addon_accounts()).chain(super::protection::all()).collect()
}

/// Without parameters, so that it depends on no CRD itself.
fn crd_guard() -> [Component; 2] {
    let message = format!(
        "'Deleting CRD ' + oldObject.metadata.name + ' deletes every object of its kind, and the clusters that need \
         them. Use `rudderpost delete --include-crd`, or annotate the CRD with {UNLOCKED}=true'"
    );
    let spec = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {
            "resourceRules": [deleting("apiextensions.k8s.io", &["customresourcedefinitions"])],
            "objectSelector": {"matchExpressions": [{"key": OWNER, "operator": "Exists"}]},
        },
        "validations": [refuse_unless(
            &format!("{} && oldObject.metadata.annotations['{UNLOCKED}'] == 'true'", has("oldObject", UNLOCKED)),
            &message,
        )],
    });
    bound(CRD_GUARD, spec, json!({}))
}

/// Whoever writes an Addon acts as its account, before the change and after it. Every other kind of the group acts with
/// all rights, or steers what does.
fn addon_accounts() -> [Component; 2] {
    let account = |object: &str| {
        let spec = format!("{object}.spec");
        let expression = format!(
            "{object} == null ? '' : has({spec}.serviceAccount) && request.kind.kind == 'Addon' ? \
             {spec}.namespace + ':' + {spec}.serviceAccount : '{ADMINISTRATOR}'"
        );
        json!({"name": format!("{object}Account"), "expression": expression})
    };
    let may_use = |object: &str| {
        let (name, group) = (format!("variables.{object}Account"), group::ADDONS);
        let check =
            format!("group('{group}').resource('accounts').namespace(request.namespace).name({name}).check('use')");
        let message = format!(
            "'it applies as the account ' + {name} + ', which ' + request.userInfo.username + ' may not use. Set namespace \
             and serviceAccount to one of yours, or ask for the verb use on accounts.{group} of that name'"
        );
        refuse_unless(&format!("{name} == '' || authorizer.{check}.allowed()"), &message)
    };
    let kinds = ["addons", "addonbindings", "addonsourcegrants", "clusterresourcesets", "clusterresourcesetbindings"];
    let mut rule = deleting(group::ADDONS, &kinds);
    rule["operations"] = json!(["CREATE", "UPDATE", "DELETE"]);
    let collectors = "['system:kube-controller-manager', 'system:serviceaccount:kube-system:generic-garbage-collector', \
        'system:serviceaccount:kube-system:namespace-controller']";
    let spec = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [rule]},
        "matchConditions": [{"name": "not-a-collector", "expression": format!("!(request.userInfo.username in {collectors})")}],
        "variables": [account("object"), account("oldObject")],
        "validations": [may_use("object"), may_use("oldObject")],
    });
    bound("rudderpost-addon-accounts", spec, json!({}))
}

pub(super) fn has(object: &str, annotation: &str) -> String {
    format!("has({object}.metadata.annotations) && '{annotation}' in {object}.metadata.annotations")
}

pub(super) fn deleting(group: &str, resources: &[&str]) -> Value {
    json!({"apiGroups": [group], "apiVersions": ["*"], "operations": ["DELETE"], "resources": resources, "scope": "*"})
}

pub(super) fn refuse_unless(expression: &str, message: &str) -> Value {
    json!({"expression": expression, "messageExpression": message, "reason": "Forbidden"})
}

/// A tool that prunes the CRDs would prune their guard in the same run, so these are marked to be kept too.
pub(super) fn bound(name: &str, mut spec: Value, mut binding: Value) -> [Component; 2] {
    // The constraints are applied as one value, so without their defaults a second writer would conflict with them.
    let mut constraints = json!({"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}});
    json_patch::merge(&mut constraints, &spec["matchConstraints"]);
    spec["matchConstraints"] = constraints;
    let mut metadata = ObjectMeta { name: Some(name.into()), ..Default::default() };
    rudderpost_crds::keep(&mut metadata);
    (binding["policyName"], binding["validationActions"]) = (json!(name), json!(["Deny"]));
    [("ValidatingAdmissionPolicy", spec), ("ValidatingAdmissionPolicyBinding", binding)].map(|(kind, spec)| {
        Component::of(
            Provider::CORE,
            json!({"apiVersion": ADMISSION, "kind": kind, "metadata": metadata, "spec": spec}),
        )
    })
}
