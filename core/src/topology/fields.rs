//! Changes the fields of an object that a topology has written, and leaves those of other writers.
//!
//! What was written is remembered as its *shape*: the keys of each mapping, with a digest for each list and `0` for
//! any other value. The API server's `managedFields` could not stand in: a move, a restore or a rehearsal has none.

use rudderpost_class::digest;
use serde_json::{Map, Value, json};

pub fn shape(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), shape(field))).collect(),
        Value::Array(_) => digest(value).into(),
        _ => json!(0),
    }
}

/// The shape to remember while a write may or may not have landed: the keys of both, and no digest that is in doubt.
pub fn either(earlier: &Value, next: &Value) -> Value {
    match next {
        Value::Object(fields) if earlier.is_object() || earlier.is_null() => {
            let mut all = earlier.as_object().cloned().unwrap_or_default();
            all.extend(fields.iter().map(|(key, field)| (key.clone(), either(&earlier[key], field))));
            all.into()
        }
        _ if earlier == next => next.clone(),
        _ => json!(0),
    }
}

/// Gives `live` the values in `wanted`, and takes out those in the shape `written` that are no longer wanted.
pub fn merge(live: &mut Value, wanted: &Value, written: &Value) {
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) => {
            let dropped = written.as_object().into_iter().flatten().filter(|(key, _)| !wanted.contains_key(*key));
            dropped.for_each(|(key, written)| prune(live, key, written));
            wanted.iter().for_each(|(key, field)| merge(live.entry(key).or_insert(Value::Null), field, &written[key]));
        }
        // Its provider may have given the items defaults.
        (live, Value::Array(_)) if live == wanted || (contains(live, wanted) && *written == digest(wanted)) => {}
        (live, _) => *live = wanted.clone(),
    }
}

fn prune(live: &mut Map<String, Value>, key: &str, written: &Value) {
    if let (Some(Value::Object(within)), Value::Object(written)) = (live.get_mut(key), written) {
        written.iter().for_each(|(key, written)| prune(within, key, written));
        if !within.is_empty() {
            return;
        }
    }
    live.remove(key);
}

/// Whether `live` is `wanted` with at most further fields. Providers drop a value that is empty.
pub fn contains(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (Value::Object(_) | Value::Null, Value::Object(fields)) => {
            fields.iter().all(|(key, it)| contains(&live[key], it))
        }
        (Value::Array(live), Value::Array(items)) => {
            live.len() == items.len() && live.iter().zip(items).all(|(a, b)| contains(a, b))
        }
        _ => live == wanted || (live.is_null() && is_empty(wanted)),
    }
}

pub fn is_empty(value: &Value) -> bool {
    [Value::Null, json!(false), json!(0), json!(""), json!([]), json!({})].contains(value)
}

/// Takes the fields out that pass `test`, from the inside out.
pub fn remove_all(value: &mut Value, test: fn(&Value) -> bool) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            remove_all(field, test);
            !test(field)
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| remove_all(item, test)),
        _ => {}
    }
}

/// Sets the field at a JSON pointer, and makes the mappings above it. `null` sets nothing.
pub fn set(root: &mut Value, pointer: &str, value: Value) {
    if value.is_null() || value == json!([]) {
        return;
    }
    *pointer.split('/').skip(1).fold(root, |parent, key| {
        if !parent.is_object() {
            *parent = json!({});
        }
        &mut parent[key]
    }) = value;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(mut live: Value, wanted: Value, written: Value) -> Value {
        merge(&mut live, &wanted, &written);
        live
    }

    #[test]
    fn only_what_was_written_is_taken_out() {
        let written = shape(&json!({"a": {"ours": 1}, "b": {"ours": 1}, "c": 1}));
        let live = json!({"a": {"ours": 1, "theirs": 2}, "b": {"ours": 1}, "c": 5, "d": 1});
        assert_eq!(merged(live, json!({"c": 1}), written), json!({"a": {"theirs": 2}, "c": 1, "d": 1}));
    }

    #[test]
    fn defaults_within_a_list_stay_until_the_list_is_edited() {
        let (first, live) = (json!({"l": [{"a": 1, "b": 1}]}), json!({"l": [{"a": 1, "b": 1, "default": 1}]}));
        assert_eq!(merged(live.clone(), first.clone(), shape(&first)), live);
        let second = json!({"l": [{"a": 1}]});
        for written in [shape(&first), either(&shape(&first), &shape(&second))] {
            assert_eq!(merged(live.clone(), second.clone(), written), second);
        }
    }

    #[test]
    fn a_write_in_doubt_is_cleaned_up_whether_it_landed_or_not() {
        let [first, second] = [json!({"a": {"x": 1}}), json!({"a": {"y": 1}})];
        let written = either(&shape(&first), &shape(&second));
        assert_eq!([first, second].map(|live| merged(live, json!({}), written.clone())), [json!({}), json!({})]);
    }
}
