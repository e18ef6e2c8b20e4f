//! The admission policies that keep an accident from deleting a CRD or editing a template, and a tenant from leaving its account.

use rudderpost_addons::api::ADMINISTRATOR;
use rudderpost_api::annotations::UNLOCKED;
use rudderpost_api::group;
use rudderpost_crds::OWNER;
use rudderpost_ops_providers::Provider;
use serde_json::json;

use super::admission::{delete_rule, has_annotation, policy_and_binding, refuse_unless};
use super::component::Component;

pub const CRD_GUARD: &str = "rudderpost-crds";

pub fn all() -> Vec<Component> {
    let templates = fixed_templates("rudderpost-templates", Provider::of_infrastructure());
    templates.into_iter().chain(crd_guard()).chain(addon_accounts()).chain(super::protection::all()).collect()
}

/// A rule in the CRDs would also refuse the dry run by which upstream's topology controller finds out whether a template
/// has changed.
pub fn fixed_templates(name: &str, providers: impl Iterator<Item = Provider>) -> [Component; 2] {
    let crds =
        providers.flat_map(|provider| (provider.crds)()).filter(|crd| crd.spec.names.kind.ends_with("MachineTemplate"));
    let rule = |crd: rudderpost_crds::Crd| {
        let mut rule = delete_rule(&crd.spec.group, &[&crd.spec.names.plural]);
        rule["operations"] = json!(["UPDATE"]);
        rule
    };
    let is_trial = format!("request.dryRun && {}", has_annotation("object", "topology.cluster.x-k8s.io/dry-run"));
    let mut same = refuse_unless(
        &format!("({is_trial}) || dyn(object).?spec.?template.?spec == dyn(oldObject).?spec.?template.?spec"),
        "'spec.template.spec cannot change; create another ' + request.kind.kind + ' and refer to that'",
    );
    same["reason"] = json!("Invalid");
    let spec = json!({"failurePolicy": "Fail", "matchConstraints": {"resourceRules": Vec::from_iter(crds.map(rule))}, "validations": [same]});
    policy_and_binding(name, spec, json!({}))
}

/// Without parameters, so that it depends on no CRD itself.
fn crd_guard() -> [Component; 2] {
    let message = format!(
        "'Deleting CRD ' + oldObject.metadata.name + ' deletes every object of its kind, and the clusters that need \
         them. Use `rudderpost delete --include-crd`, or annotate the CRD with {UNLOCKED}=true'"
    );
    let is_unlocked =
        format!("{} && oldObject.metadata.annotations['{UNLOCKED}'] == 'true'", has_annotation("oldObject", UNLOCKED));
    let spec = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {
            "resourceRules": [delete_rule("apiextensions.k8s.io", &["customresourcedefinitions"])],
            "objectSelector": {"matchExpressions": [{"key": OWNER, "operator": "Exists"}]},
        },
        "validations": [refuse_unless(&is_unlocked, &message)],
    });
    policy_and_binding(CRD_GUARD, spec, json!({}))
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
    let mut rule = delete_rule(group::ADDONS, &kinds);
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
    policy_and_binding("rudderpost-addon-accounts", spec, json!({}))
}
