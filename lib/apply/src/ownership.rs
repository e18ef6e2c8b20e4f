//! Who owns which of an object's fields once it is ours.

use serde_json::{Value, json};

use crate::{Apply, fields, fold_string_data};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
pub const HELM_RELEASE: &str = "meta.helm.sh/release-name";
pub const HELM_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// The field managers that put whole manifests into a cluster. Our source takes the place of theirs.
const INSTALLERS: [&str; 11] = [
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-last-applied",
    "kubectl-replace",
    "helm",
    "Helm",
    "helm-controller",
    "kustomize-controller",
    "argocd-controller",
    "argocd-application-controller",
];
/// The starts of the names of other tools that people run. They keep what our source does not name.
const OTHER_TOOLS: [&str; 13] = [
    "kubectl-",
    "before-first-apply",
    "rudderpost-move",
    "rudderpost-host-add",
    "clusterctl",
    "kubeadm",
    "k9s",
    "kapp",
    "tanka",
    "Terraform",
    "terraform-provider",
    "pulumi-",
    "OpenAPI-Generator",
];
/// An exported manifest brings these along, and controllers rely on them.
const NEVER_TAKEN: [[&str; 2]; 2] = [["metadata", "finalizers"], ["metadata", "ownerReferences"]];

fn manager(entry: &Value) -> &str {
    // `kubectl scale` and controllers' statuses go through subresources.
    if entry["subresource"].is_null() { entry["manager"].as_str().unwrap_or_default() } else { "" }
}

pub fn has_installer(live: &Value) -> bool {
    fields::entries(live).iter().any(|entry| INSTALLERS.contains(&manager(entry)))
}

pub fn owned_by(entries: &[Value], is_owner: impl Fn(&str) -> bool) -> Value {
    let mut set = Value::Null;
    entries.iter().filter(|it| is_owner(manager(it))).for_each(|entry| fields::add(&mut set, &entry["fieldsV1"]));
    set
}

/// The object's `managedFields` after the takeover, if that changes them.
pub fn taken_over(apply: &Apply, live: &Value) -> Option<Vec<Value>> {
    let before = fields::entries(live);
    let mut ours = owned_by(before, |name| name == apply.manager);
    // Beside a release, or once the object is ours, a `kubectl apply` is somebody's addition and not its source.
    let is_from_kubectl = ours.is_null()
        && before.iter().map(manager).all(|name| name.starts_with("kubectl") || !INSTALLERS.contains(&name));
    let (applied_before, mut after) = (ours.clone(), Vec::new());
    for entry in before.iter().filter(|entry| manager(entry) != apply.manager) {
        let (name, set) = (manager(entry), &entry["fieldsV1"]);
        let not_shared = |set: &Value| {
            let mut shared = fields::present_in(set, apply.wanted).unwrap_or_default();
            fields::add(&mut shared, &applied_before);
            fields::without(set, &shared, Some(apply.wanted)).unwrap_or_default()
        };
        let kept = if INSTALLERS.contains(&name) {
            let mut kept = Value::Null;
            let paths = NEVER_TAKEN.iter().map(|keys| &keys[..]).chain(apply.spared.iter().map(Vec::as_slice));
            paths.for_each(|keys| fields::add(&mut kept, &fields::below(set, keys)));
            // Its other fields are defaults. With an owner, they would keep a probe that has left the source alive.
            let installed = installed(entry, apply.earlier, live);
            let installed = fields::without(&installed, &kept, Some(apply.wanted)).unwrap_or_default();
            match is_from_kubectl || !name.starts_with("kubectl") {
                true => fields::add(&mut ours, &installed),
                false => fields::add(&mut kept, &not_shared(&installed)),
            }
            kept
        } else if OTHER_TOOLS.iter().any(|start| name.starts_with(start)) {
            not_shared(set)
        } else {
            after.push(entry.clone());
            continue;
        };
        let kept = Some(kept).filter(|kept| !kept.is_null());
        after.extend(kept.map(|kept| with_fields(entry, kept)));
    }
    own_account_alias(&mut ours, Some(apply.wanted));
    let is_applied = |entry: &&Value| manager(entry) == apply.manager && entry["operation"] == "Apply";
    let applied = before.iter().find(is_applied);
    if after.len() + usize::from(applied.is_some()) == before.len()
        && after.iter().all(|entry| before.contains(entry))
        && applied.map_or(&Value::Null, |entry| &entry["fieldsV1"]) == &ours
    {
        return None;
    }
    let new = json!({
        "manager": apply.manager,
        "operation": "Apply",
        "apiVersion": apply.wanted["apiVersion"],
        "fieldsType": "FieldsV1",
    });
    // Without any entry, the API server would give the whole object to `before-first-apply`.
    let ours =
        if ours.is_null() { json!({"f:metadata": {"f:annotations": {format!("f:{LAST_APPLIED}"): {}}}}) } else { ours };
    after.push(with_fields(applied.unwrap_or(&new), ours));
    Some(after)
}

fn with_fields(entry: &Value, set: Value) -> Value {
    let mut entry = entry.clone();
    entry["fieldsV1"] = set;
    entry
}

/// What an installer's source had, and its own notes. An update's entry also holds the defaults of that day, which may
/// differ from today's, so taking those could restart Pods.
fn installed(entry: &Value, earlier: Option<&Value>, live: &Value) -> Value {
    let set = &entry["fieldsV1"];
    if entry["operation"] == "Apply" {
        return set.clone();
    }
    let annotated = live["metadata"]["annotations"][LAST_APPLIED].as_str().and_then(|it| serde_json::from_str(it).ok());
    let mut found = Value::Null;
    for mut source in earlier.cloned().into_iter().chain(annotated) {
        fold_string_data(&mut source);
        fields::add(&mut found, &fields::present_in(set, &source).unwrap_or_default());
    }
    for key in [LAST_APPLIED, HELM_RELEASE, HELM_NAMESPACE] {
        fields::add(&mut found, &fields::below(set, &["metadata", "annotations", key]));
    }
    found
}

/// The API server copies a Pod's `serviceAccountName` to `serviceAccount`, and back again once the first is gone.
fn own_account_alias(set: &mut Value, wanted: Option<&Value>) {
    let Value::Object(steps) = set else { return };
    if steps.contains_key("f:serviceAccountName")
        && steps.contains_key("f:containers")
        && wanted.is_some_and(|spec| spec["serviceAccountName"].is_null())
    {
        steps.insert("f:serviceAccount".into(), json!({}));
    }
    for (step, below) in steps.iter_mut().filter(|(step, _)| step.starts_with("f:")) {
        own_account_alias(below, wanted.and_then(|wanted| fields::follow(wanted, step)));
    }
}
