//! The sets of fields in `managedFields`.
//!
//! A set is a tree. Its steps are `f:NAME` for a field, `k:{KEYS}` and `v:VALUE` for a list's item, and `.` for the
//! node itself. A node without steps is a member too.

use serde_json::{Map, Value, json};

pub const ITSELF: &str = ".";

pub fn entries(object: &Value) -> &[Value] {
    object["metadata"]["managedFields"].as_array().map_or(&[], Vec::as_slice)
}

pub fn steps(set: &Value) -> impl Iterator<Item = (&String, &Value)> {
    set.as_object().into_iter().flatten().filter(|(step, _)| *step != ITSELF)
}

pub fn is_leaf(set: &Value) -> bool {
    set.as_object().is_some_and(Map::is_empty)
}

/// Whether `step` names this item of a list. A key that the item leaves to its default, as a port does its protocol,
/// counts as equal.
pub fn names_item(step: &str, item: &Value) -> bool {
    match step.split_at_checked(2).and_then(|(kind, json)| Some((kind, serde_json::from_str::<Value>(json).ok()?))) {
        Some(("k:", Value::Object(keys))) => {
            keys.keys().any(|key| !item[key].is_null())
                && keys.iter().all(|(key, value)| match &item[key] {
                    Value::Null => key != "protocol" || value == "TCP",
                    found => found == value,
                })
        }
        Some(("v:", value)) => value == *item,
        _ => false,
    }
}

/// The part of `value` that `step` names.
pub fn follow<'a>(value: &'a Value, step: &str) -> Option<&'a Value> {
    match step.strip_prefix("f:") {
        Some(name) => value.get(name).filter(|field| !field.is_null()),
        None => value.as_array()?.iter().find(|item| names_item(step, item)),
    }
}

/// The members of `set` that `value` has.
pub fn present_in(set: &Value, value: &Value) -> Option<Value> {
    let mut found: Map<_, _> =
        steps(set).filter_map(|(step, below)| Some((step.clone(), present_in(below, follow(value, step)?)?))).collect();
    let is_member = is_leaf(set) || set.get(ITSELF).is_some();
    if is_member && !found.is_empty() {
        found.insert(ITSELF.into(), json!({}));
    }
    (is_member || !found.is_empty()).then_some(Value::Object(found))
}

/// `null` is the empty set.
pub fn add(set: &mut Value, more: &Value) {
    if set.is_null() {
        *set = more.clone();
    } else if !more.is_null() {
        let is_member = [&*set, more].iter().any(|it| is_leaf(it) || it.get(ITSELF).is_some());
        steps(more).for_each(|(step, below)| add(&mut set[step], below));
        if is_member && !is_leaf(set) {
            set[ITSELF] = json!({});
        }
    }
}

/// The members of `set` that `other` lacks. Of a list item that `other` has and `wanted` does not, nothing is left.
pub fn without(set: &Value, other: &Value, wanted: Option<&Value>) -> Option<Value> {
    if other.is_null() {
        return Some(set.clone());
    }
    let rest = |(step, below): (&String, &Value)| {
        let wanted = wanted.and_then(|wanted| follow(wanted, step));
        let is_leaving = step.starts_with("k:") && wanted.is_none() && other.get(step).is_some();
        Some((step.clone(), without(below, &other[step], wanted).filter(|_| !is_leaving)?))
    };
    Some(steps(set).filter_map(rest).collect::<Map<_, _>>()).filter(|rest| !rest.is_empty()).map(Value::Object)
}

/// The part of `set` at or below the field with these keys.
pub fn below(set: &Value, keys: &[&str]) -> Value {
    let [key, rest @ ..] = keys else { return set.clone() };
    let step = format!("f:{key}");
    match set.get(&step).map(|inner| below(inner, rest)) {
        None | Some(Value::Null) => Value::Null,
        Some(inner) => json!({step: inner}),
    }
}
