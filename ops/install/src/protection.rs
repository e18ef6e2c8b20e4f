//! The admission policies that keep an accident from deleting a protected cluster, or any part of it.
//!
//! A policy with parameters is evaluated once for each object of that kind in the namespace, as `params`. For up to
//! half a minute after its start an API server does not know the kind, and the policy's `failurePolicy` decides alone.
//! So those that then refuse match only namespaces, and the objects that the controllers have labelled.

use rudderpost_api::annotations::DELETE_FOR_MOVE;
use rudderpost_api::annotations::{PROTECTED, UNLOCKED};
use rudderpost_api::core::protection::{PART_LABEL, PARTS_ANNOTATION};
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{API_VERSION, group, labels};
use rudderpost_ops_providers::{Provider, host_pools};
use serde_json::{Value, json};

use super::admission::{delete_rule, has_annotation, policy_and_binding, refuse_unless};
use super::component::Component;

pub fn all() -> Vec<Component> {
    let member = "params.spec.clusterName == oldObject.metadata.name";
    let control_plane = refers_to("dyn(oldObject)", "controlPlaneRef", "params");
    let policies = [
        annotated(),
        namespaces(),
        labelled_parts(),
        unlabelled_parts(),
        machines(),
        cluster_of(group::CORE, "MachineDeployment", member),
        cluster_of(group::CONTROL_PLANE, "KubeadmControlPlane", &control_plane),
    ];
    policies.into_iter().flatten().collect()
}

fn annotated() -> [Component; 2] {
    let message = format!(
        "oldObject.kind + ' ' + oldObject.metadata.name + ' is protected. To delete it, first remove its annotation \
         {PROTECTED}'"
    );
    let rules = [
        delete_rule(group::CORE, &["clusters", "machinedeployments"]),
        delete_rule(group::CONTROL_PLANE, &["*"]),
        delete_rule(group::STRETCH, &["stretchsets"]),
    ];
    let spec = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": rules},
        "validations": [refuse_unless(&format!("!({})", is_protected("oldObject")), &message)],
    });
    policy_and_binding("rudderpost-protected", spec, json!({}))
}

/// A namespace takes its Machines and Secrets with it, and its deletion cannot be called off.
fn namespaces() -> [Component; 2] {
    let spec = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [delete_rule("", &["namespaces"])]},
        "validations": [refuse_unless(&format!("!({})", is_protected("params")), &would_destroy("Cluster"))],
    });
    policy_per_object(group::CORE, "Cluster", "rudderpost-protected-namespaces", spec)
}

fn labelled_parts() -> [Component; 2] {
    let mut rule = delete_rule("*", &["*"]);
    rule["scope"] = json!("Namespaced");
    let selector = json!([{"key": PART_LABEL, "operator": "Exists"}]);
    parts_policy("rudderpost-protected-parts", "Fail", vec![rule], selector)
}

/// So that a protection holds from the moment in which it is set, and with no manager running.
fn unlabelled_parts() -> [Component; 2] {
    let providers = [group::CONTROL_PLANE, group::BOOTSTRAP, group::INFRASTRUCTURE, group::CLOUDS];
    let mut rules = Vec::from(providers.map(|group| delete_rule(group, &["*"])));
    rules.extend([
        delete_rule(
            group::CORE,
            &["machinedeployments", "machinepools", "machinesets", "machines", "machinehealthchecks"],
        ),
        delete_rule(group::ADDONS, &["addons"]),
        delete_rule("", &["secrets", "configmaps"]),
    ]);
    // The second spares the many Machines of workers, and their provider objects.
    let selector = [PART_LABEL, labels::SET_NAME].map(|key| json!({"key": key, "operator": "DoesNotExist"}));
    parts_policy("rudderpost-protected-clusters", "Ignore", rules, json!(selector))
}

/// The controllers must be able to delete what they have made, and may run as anyone. They and the garbage collector name
/// the object's UID in a deletion, which `kubectl delete` does not.
fn machines() -> [Component; 2] {
    let providers = [group::BOOTSTRAP, group::INFRASTRUCTURE, group::CLOUDS];
    let mut rules = Vec::from(providers.map(|group| delete_rule(group, &["*"])));
    rules.push(delete_rule(group::CORE, &["machinesets", "machines"]));
    let is_by_hand = "dyn(request).?options.?preconditions.?uid.orValue('') == ''";
    let is_made_by_controller = "dyn(oldObject).metadata.?ownerReferences.orValue([]).exists(owner, \
        owner.?controller.orValue(false) && owner.kind in ['MachineDeployment', 'MachinePool', 'MachineSet', 'KubeadmControlPlane', 'Machine'])";
    let belongs = format!(
        "dyn(oldObject).metadata.?labels[?'{}'].orValue('') == params.metadata.name && \
         !request.kind.kind.endsWith('Remediation') && {is_made_by_controller}",
        labels::CLUSTER_NAME
    );
    let spec = json!({
        "failurePolicy": "Ignore",
        "matchConstraints": {"resourceRules": rules},
        "matchConditions": [{"name": "by-hand", "expression": is_by_hand}],
        "validations": [refuse_unless(&format!("!({} && {belongs})", is_guarded()), &refusal("is a part of"))],
    });
    policy_per_object(group::CORE, "Cluster", "rudderpost-protected-machines", spec)
}

fn is_guarded() -> String {
    format!(
        "{} && !has(oldObject.metadata.deletionTimestamp) && !({}) && {} != 'true'",
        is_protected("params"),
        has_annotation("oldObject", DELETE_FOR_MOVE),
        annotation("oldObject", UNLOCKED, "")
    )
}

fn refusal(relation: &str) -> String {
    format!(
        "request.kind.kind + ' ' + oldObject.metadata.name + ' {relation} Cluster ' + params.metadata.name + ', which is \
         protected. To delete this object alone, annotate it with {UNLOCKED}=true. To delete the cluster, first remove \
         its annotation {PROTECTED}'"
    )
}

fn parts_policy(name: &str, failure_policy: &str, rules: Vec<Value>, selector: Value) -> [Component; 2] {
    let (cluster, part) = ("params.metadata.name", "oldObject.metadata.name");
    let names_cluster = |map: &str| format!("{map}[?'{}'].orValue('') == {cluster}", labels::CLUSTER_NAME);
    let labelled = names_cluster("variables.old.metadata.?labels");
    let suffixes = Purpose::ALL.map(|purpose| format!("'{}'", purpose.secret_name(""))).join(", ");
    let is_host = any(host_pools().map(|pool| format!("request.kind.kind == '{}'", pool.kinds().host.kind)));
    let ways_to_belong = [
        refers_to("params", "controlPlaneRef", "variables.old"),
        refers_to("params", "infrastructureRef", "variables.old"),
        // What a controller has made, it must be able to delete.
        format!(
            "request.kind.group == '{}' && variables.old.?spec.?clusterName.orValue('') == {cluster} && \
             !variables.owners.exists(owner, owner.?controller.orValue(false))",
            group::CORE
        ),
        format!(
            "request.kind.kind == 'Addon' && ({labelled} || {})",
            names_cluster("variables.old.?spec.?clusterSelector.?matchLabels")
        ),
        format!("request.kind.kind == 'Secret' && [{suffixes}].exists(suffix, {cluster} + suffix == {part})"),
        format!("request.kind.group == '' && size(variables.owners) == 0 && {labelled}"),
        format!(
            "({is_host}) && variables.old.?spec.?claim.?cluster.orValue('') == {cluster} && \
 variables.old.spec.claim.?phase.orValue('') == 'Held'"
        ),
        format!("variables.listed.contains('\"' + request.kind.group + '/' + request.kind.kind + '/' + {part} + '\"')"),
        // Until a manager has listed the parts, any template that is not another Cluster's may be one, and any Secret of the user's.
        "variables.listed == '' && request.kind.kind == 'Secret' && size(variables.owners) == 0".to_owned(),
        format!(
            "variables.listed == '' && request.kind.kind.endsWith('Template') && (size(variables.owners) == 0 || \
             variables.owners.exists(owner, owner.kind == 'Cluster' && owner.name == {cluster}))"
        ),
    ];
    let variables = [
        ("old", "dyn(oldObject)".to_owned()),
        ("owners", "variables.old.metadata.?ownerReferences.orValue([])".to_owned()),
        ("listed", annotation("params", PARTS_ANNOTATION, "")),
        ("isGuarded", is_guarded()),
        ("belongs", ways_to_belong.map(|way| format!("({way})")).join(" || ")),
    ];
    let with_hosts = Provider::all().filter(|provider| provider.host_pool().is_some());
    let finalizers = with_hosts.filter_map(|provider| provider.infrastructure()?.credentials_finalizer);
    let is_held = any(finalizers.map(|name| format!("'{name}' in variables.old.metadata.?finalizers.orValue([])")));
    let is_login = format!("request.kind.kind == 'Secret' && ({is_held})");
    let spec = json!({
        "failurePolicy": failure_policy,
        "matchConstraints": {"resourceRules": rules, "objectSelector": {"matchExpressions": selector}},
        "variables": variables.map(|(name, expression)| json!({"name": name, "expression": expression})),
        "validations": [
            refuse_unless("!(variables.isGuarded && variables.belongs)", &refusal("is a part of")),
            refuse_unless(
                &format!("!(variables.isGuarded && {is_login})"),
                &refusal("holds the credentials of claimed hosts, which may belong to"),
            ),
        ],
    });
    policy_per_object(group::CORE, "Cluster", name, spec)
}

/// Refuses to delete the Cluster, for which `related` holds, or the namespace of a protected object of `kind`.
fn cluster_of(group: &str, kind: &str, related: &str) -> [Component; 2] {
    let destroys = format!(
        "{} && !({}) && (oldObject.kind == 'Namespace' || {related})",
        is_protected("params"),
        has_annotation("oldObject", DELETE_FOR_MOVE)
    );
    let rules = [delete_rule(group::CORE, &["clusters"]), delete_rule("", &["namespaces"])];
    let spec = json!({
        "failurePolicy": "Ignore",
        "matchConstraints": {"resourceRules": rules},
        "validations": [refuse_unless(&format!("!({destroys})"), &would_destroy(kind))],
    });
    policy_per_object(group, kind, &format!("rudderpost-protected-{}s", kind.to_lowercase()), spec)
}

fn policy_per_object(group: &str, kind: &str, name: &str, mut spec: Value) -> [Component; 2] {
    spec["paramKind"] = json!({"apiVersion": format!("{group}/{API_VERSION}"), "kind": kind});
    policy_and_binding(name, spec, json!({"paramRef": {"selector": {}, "parameterNotFoundAction": "Allow"}}))
}

fn would_destroy(kind: &str) -> String {
    format!(
        "'Deleting ' + oldObject.kind + ' ' + oldObject.metadata.name + ' would destroy {kind} ' + \
         params.metadata.name + ', which is protected. First remove its annotation {PROTECTED}'"
    )
}

fn annotation(object: &str, key: &str, default: &str) -> String {
    format!("({} ? string({object}.metadata.annotations['{key}']) : '{default}')", has_annotation(object, key))
}

/// As [`rudderpost_api::core::protection::is_protected`].
fn is_protected(object: &str) -> String {
    let (value, moved) = (annotation(object, PROTECTED, "false"), has_annotation(object, DELETE_FOR_MOVE));
    format!("{value}.lowerAscii() != 'false' && !({moved}) && !has({object}.metadata.deletionTimestamp)")
}

fn refers_to(cluster: &str, field: &str, object: &str) -> String {
    let reference = format!("{cluster}.spec.{field}");
    format!("(has({reference}) && {reference}.kind == {object}.kind && {reference}.name == {object}.metadata.name)")
}

fn any(expressions: impl Iterator<Item = String>) -> String {
    Vec::from_iter(expressions).join(" || ")
}
