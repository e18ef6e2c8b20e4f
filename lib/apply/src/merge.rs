//! kubectl's merge of the earlier source, the new source and the live object.
//!
//! The fields that we own stand for the earlier source, and `managedFields` tell by which keys each list merges.

use serde_json::Value;

use crate::{fields, ownership};

/// In Kubernetes' own kinds these are choices of one among several, and kubectl clears what the source does not name.
const CHOICES: [&str; 4] = ["strategy", "updateStrategy", "volumes", "resourceClaims"];

/// The live object without the fields that only we own, and that the source no longer has.
pub fn without_removed(live: &Value, wanted: &Value, entries: &[Value], manager: &str) -> Value {
    let (ours, theirs) =
        (ownership::owned_by(entries, |name| name == manager), ownership::owned_by(entries, |name| name != manager));
    let mut object = live.clone();
    drop_removed(&mut object, wanted, &ours, &theirs);
    object
}

fn drop_removed(live: &mut Value, wanted: &Value, ours: &Value, theirs: &Value) {
    for (step, below) in fields::steps(ours) {
        let wanted = fields::follow(wanted, step);
        let leaves = wanted.is_none() && theirs.get(step).is_none();
        let inner = match (&mut *live, step.strip_prefix("f:")) {
            (Value::Object(entries), Some(name)) if leaves => entries.remove(name).and(None),
            (Value::Object(entries), Some(name)) => entries.get_mut(name),
            (Value::Array(items), None) => {
                items.retain(|item| !(leaves && fields::names_item(step, item)));
                items.iter_mut().find(|item| fields::names_item(step, item))
            }
            _ => None,
        };
        if let Some(inner) = inner {
            drop_removed(inner, wanted.unwrap_or(&Value::Null), below, &theirs[step]);
        }
    }
}

pub fn three_way(live: &Value, wanted: &Value, entries: &[Value], manager: &str) -> Value {
    let group = wanted["apiVersion"].as_str().and_then(|it| it.split_once('/')).map_or("", |(group, _)| group);
    let merger = Merger { is_built_in: !group.contains('.') || group.ends_with(".k8s.io") };
    let mut object = without_removed(live, wanted, entries, manager);
    merger.overlay(&mut object, wanted, &ownership::owned_by(entries, |_| true), false);
    object
}

struct Merger {
    is_built_in: bool,
}

impl Merger {
    /// `shape` is the set of all owners' fields at this place.
    fn overlay(&self, live: &mut Value, wanted: &Value, shape: &Value, is_choice: bool) {
        match (live, wanted) {
            // A mapping that is owned as a whole, such as a selector, is replaced as a whole.
            (Value::Object(live), Value::Object(wanted)) if !fields::is_leaf(shape) || wanted.is_empty() => {
                let changes_choice = is_choice && !wanted.is_empty();
                live.retain(|key, _| wanted.get(key).map_or(!changes_choice, |field| !field.is_null()));
                for (key, field) in wanted.iter().filter(|(_, field)| !field.is_null()) {
                    let is_choice = self.is_built_in && CHOICES.contains(&key.as_str());
                    self.overlay(live.entry(key).or_insert(Value::Null), field, &shape[format!("f:{key}")], is_choice);
                }
            }
            (Value::Array(live), Value::Array(wanted)) if fields::steps(shape).next().is_some() => {
                let step_of = |item: &Value| fields::steps(shape).find(|(step, _)| fields::names_item(step, item));
                let mut merged = Vec::new();
                for item in wanted {
                    let (step, shape) =
                        step_of(item).map_or(("", &Value::Null), |(step, below)| (step.as_str(), below));
                    // Of a key that is there twice, both go. The source has those that are to stay.
                    let earlier = live.extract_if(.., |it| it == item || fields::names_item(step, it)).last();
                    let mut earlier = earlier.unwrap_or_default();
                    self.overlay(&mut earlier, item, shape, is_choice);
                    merged.push(earlier);
                }
                merged.append(live);
                *live = merged;
            }
            (live, wanted) => *live = wanted.clone(),
        }
    }
}
