//! The admission policies that keep an accident from deleting a cluster, and a tenant from leaving its account.

use kube::core::ObjectMeta;
use rudderpost_addons::api::ADMINISTRATOR;
use rudderpost_api::annotations::{PROTECTED, UNLOCKED};
use rudderpost_api::{API_VERSION, group, labels};
use rudderpost_crds::OWNER;
use serde_json::{Value, json};

use super::Part;
use super::component::{ADMISSION, Component};

pub const CRD_GUARD: &str = "rudderpost-crds";
/// A move deletes the objects that it has copied, and leaves their machines running.
const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";

pub fn all() -> Vec<Component> {
    let member = "params.spec.clusterName == oldObject.metadata.name";
    let control_plane = refers_to("dyn(oldObject)", "controlPlaneRef", "params");
    let needed = ["controlPlaneRef", "infrastructureRef"].map(|field| refers_to("params", field, "dyn(oldObject)"));
    let clusters = || vec![deleting(group::CORE, &["clusters"])];
    let providers = [group::CONTROL_PLANE, group::INFRASTRUCTURE, group::CLOUDS].map(|it| deleting(it, &["*"])).into();
    let policies = [
        crd_guard(),
        protected(),
        addon_accounts(),
        on_behalf_of(group::CORE, "Cluster", providers, &needed.join(" || ")),
        on_behalf_of(group::CORE, "MachineDeployment", clusters(), member),
        on_behalf_of(group::CONTROL_PLANE, "KubeadmControlPlane", clusters(), &control_plane),
    ];
    policies.into_iter().flatten().collect()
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

fn protected() -> [Component; 2] {
    let message = format!(
        "oldObject.kind + ' ' + oldObject.metadata.name + ' is protected. To delete it, first remove its annotation \
         {PROTECTED}'"
    );
    let rules = [deleting(group::CORE, &["clusters", "machinedeployments"]), deleting(group::CONTROL_PLANE, &["*"])];
    let spec = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": rules},
        "validations": [refuse_unless(&format!("!({})", is_protected("oldObject")), &message)],
    });
    bound("rudderpost-protected", spec, json!({}))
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
    let kinds = ["addons", "addonbindings", "clusterresourcesets", "clusterresourcesetbindings"];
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

/// Refuses what would destroy a protected object from outside: the deletion of its namespace, which takes its
/// Machines and Secrets, or of an object in `rules` for which `related` holds. The API server evaluates it once for
/// each object of `kind` in the namespace, as `params`.
fn on_behalf_of(group: &str, kind: &str, mut rules: Vec<Value>, related: &str) -> [Component; 2] {
    rules.push(deleting("", &["namespaces"]));
    let message = format!(
        "'Deleting ' + oldObject.kind + ' ' + oldObject.metadata.name + ' would destroy {kind} ' + \
         params.metadata.name + ', which is protected. First remove its annotation {PROTECTED}'"
    );
    let destroys = format!(
        "{} && !({}) && (oldObject.kind == 'Namespace' || {related})",
        is_protected("params"),
        has("oldObject", DELETE_FOR_MOVE)
    );
    let spec = json!({
        // With `Fail`, no namespace at all could be deleted while the API server does not know the kind.
        "failurePolicy": "Ignore",
        "paramKind": {"apiVersion": format!("{group}/{API_VERSION}"), "kind": kind},
        "matchConstraints": {
            "resourceRules": rules,
            // Spares the many infrastructure machines of workers.
            "objectSelector": {"matchExpressions": [{"key": labels::SET_NAME, "operator": "DoesNotExist"}]},
        },
        "validations": [refuse_unless(&format!("!({destroys})"), &message)],
    });
    let binding = json!({"paramRef": {"selector": {}, "parameterNotFoundAction": "Allow"}});
    bound(&format!("rudderpost-protected-{}s", kind.to_lowercase()), spec, binding)
}

fn has(object: &str, annotation: &str) -> String {
    format!("has({object}.metadata.annotations) && '{annotation}' in {object}.metadata.annotations")
}

/// A deletion that has begun cannot be taken back, so it is left to finish.
fn is_protected(object: &str) -> String {
    let (protected, moved) = (has(object, PROTECTED), has(object, DELETE_FOR_MOVE));
    format!("{protected} && !({moved}) && !has({object}.metadata.deletionTimestamp)")
}

fn refers_to(cluster: &str, field: &str, object: &str) -> String {
    let reference = format!("{cluster}.spec.{field}");
    format!("(has({reference}) && {reference}.kind == {object}.kind && {reference}.name == {object}.metadata.name)")
}

fn deleting(group: &str, resources: &[&str]) -> Value {
    json!({"apiGroups": [group], "apiVersions": ["*"], "operations": ["DELETE"], "resources": resources, "scope": "*"})
}

fn refuse_unless(expression: &str, message: &str) -> Value {
    json!({"expression": expression, "messageExpression": message, "reason": "Forbidden"})
}

/// A tool that prunes the CRDs would prune their guard in the same run, so these are marked to be kept too.
fn bound(name: &str, mut spec: Value, mut binding: Value) -> [Component; 2] {
    // The constraints are applied as one value, so without their defaults a second writer would conflict with them.
    let mut constraints = json!({"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}});
    json_patch::merge(&mut constraints, &spec["matchConstraints"]);
    spec["matchConstraints"] = constraints;
    let mut metadata = ObjectMeta { name: Some(name.into()), ..Default::default() };
    rudderpost_crds::keep(&mut metadata);
    (binding["policyName"], binding["validationActions"]) = (json!(name), json!(["Deny"]));
    [("ValidatingAdmissionPolicy", spec), ("ValidatingAdmissionPolicyBinding", binding)].map(|(kind, spec)| {
        Component::of(Part::Core, json!({"apiVersion": ADMISSION, "kind": kind, "metadata": metadata, "spec": spec}))
    })
}
