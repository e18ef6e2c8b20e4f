//! Tells without a write whether an object is still as it was applied.
//!
//! Whoever changes or removes a field takes it out of our entry in `managedFields`. So an object is in order as long
//! as the wanted object and that entry are what they were just after the apply. Defaults, injected fields and the API
//! server's own spelling of values never enter into it.

use serde_json::{Value, json};

use crate::api::Ignore;
use crate::manifest::{self, Object};

pub const FIELD_MANAGER: &str = "rudderpost-addons";
const REPLICAS: &str = "/spec/replicas";

fn entries(live: &Object) -> impl Iterator<Item = &Value> {
    live.0["metadata"]["managedFields"].as_array().into_iter().flatten()
}

pub fn ignored_paths(rules: &[Ignore], object: &Object) -> Vec<String> {
    let id = object.id();
    let fits = |wanted: &Option<String>, found: &str| wanted.as_ref().is_none_or(|wanted| wanted == found);
    let applies =
        |rule: &&Ignore| rule.kind == id.kind && fits(&rule.name, &id.name) && fits(&rule.namespace, &id.namespace);
    rules.iter().filter(applies).flat_map(|rule| rule.paths.clone()).collect()
}

/// Autoscalers write through the scale subresource. So does `kubectl scale`, which is drift.
fn is_autoscaled(live: &Object) -> bool {
    entries(live).any(|entry| {
        entry["subresource"] == "scale" && !entry["manager"].as_str().is_some_and(|it| it.starts_with("kubectl"))
    })
}

/// Sums up the wanted object and the fields that we own in the live one.
pub fn mark(wanted: &Object, live: &Object, ignored: &[String]) -> String {
    // Ours is an update's entry where the API server refuses to apply the object.
    let is_ours = |entry: &&Value| {
        entry["manager"] == FIELD_MANAGER
            || (entry["operation"] == "Apply" && entry["manager"] == rudderpost_crds::FIELD_MANAGER)
    };
    let mut owned: Vec<Value> = entries(live).filter(is_ours).map(|entry| entry["fieldsV1"].clone()).collect();
    for pointer in ignored.iter().map(String::as_str).chain([REPLICAS]) {
        let steps: Vec<_> = pointer
            .split('/')
            .skip(1)
            .map(|step| format!("f:{}", step.replace("~1", "/").replace("~0", "~")))
            .collect();
        owned.iter_mut().for_each(|fields| disown(fields, &steps));
    }
    format!("{}{}", short(wanted.0.clone()), short(owned.into()))
}

fn short(value: Value) -> String {
    crate::digest(value)[..16].to_owned()
}

/// Whether a mark is from applying this very object.
pub fn was_applied(wanted: &Object, mark: Option<&str>) -> bool {
    mark.is_some_and(|mark| mark.starts_with(&short(wanted.0.clone())))
}

/// The API server leaves out a mapping in which nothing is owned any more.
fn disown(fields: &mut Value, steps: &[String]) {
    let [step, rest @ ..] = steps else { return };
    let Some(child) = fields.get_mut(step) else { return };
    disown(child, rest);
    if rest.is_empty() || *child == json!({}) {
        manifest::remove(fields, step);
    }
}

pub fn is_current(wanted: &Object, live: &Object, ignored: &[String], recorded: Option<&str>) -> bool {
    let is_free = is_autoscaled(live) || ignored.iter().any(|path| path == REPLICAS || path == "/spec");
    let has_replicas =
        wanted.0.pointer(REPLICAS).is_none_or(|count| count.is_null() || live.0.pointer(REPLICAS) == Some(count));
    (is_free || has_replicas) && recorded == Some(&mark(wanted, live, ignored))
}

/// What to apply: fields that are left to others keep their live values. Leaving them out would remove them.
pub fn respecting_others(wanted: &Object, live: &Object, ignored: &[String]) -> Object {
    let mut object = wanted.clone();
    for pointer in ignored.iter().map(String::as_str).chain(is_autoscaled(live).then_some(REPLICAS)) {
        if let (Some(ours), Some(theirs)) = (object.0.pointer_mut(pointer), live.0.pointer(pointer)) {
            *ours = theirs.clone();
        }
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    fn live(replicas: u32, ours: Value, scaler: Option<&str>) -> Object {
        let ours = json!({"manager": FIELD_MANAGER, "operation": "Apply", "fieldsV1": {"f:spec": ours}});
        let scaler = scaler.map(|name| json!({"manager": name, "operation": "Update", "subresource": "scale"}));
        Object(json!({"metadata": {"managedFields": [ours, scaler]}, "spec": {"replicas": replicas, "mode": "theirs"}}))
    }

    #[test]
    fn a_lost_field_is_drift_unless_it_is_ignored_or_autoscaled() {
        let wanted = Object(json!({"spec": {"replicas": 1, "mode": "ours"}}));
        let is_current = |now: Object, ignored: &[String]| {
            let recorded = mark(&wanted, &live(1, json!({"f:replicas": {}, "f:mode": {}}), None), ignored);
            is_current(&wanted, &now, ignored, Some(&recorded))
        };
        assert!(!is_current(live(1, json!({"f:replicas": {}}), None), &[]));
        assert!(is_current(live(1, json!({"f:replicas": {}}), None), &["/spec/mode".into()]));
        assert!(is_current(live(5, json!({"f:mode": {}}), Some("kube-controller-manager")), &[]));
        assert!(!is_current(live(5, json!({"f:mode": {}}), Some("kubectl")), &[]));

        let applied = respecting_others(&wanted, &live(5, json!({}), Some("keda")), &["/spec/mode".into()]);
        assert_eq!(applied.0["spec"], json!({"replicas": 5, "mode": "theirs"}));
    }
}
