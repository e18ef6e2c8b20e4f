//! What another schema would do to one live object. Findings name fields and never quote values.

use std::collections::HashSet;
use std::fmt;

use regex::Regex;
use serde_json::{Map, Value};

use crate::diff::{field, is_open, items, join, type_of};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// Such as `spec.files[2].path`.
    pub path: String,
    pub problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    /// The API server would drop it.
    Lost,
    Missing,
    NotA(String),
    /// It breaks this keyword of the schema.
    Breaks(&'static str),
    /// The API server refused it in a trial, with this rule's message.
    Refused(Option<String>),
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = if self.path.is_empty() { "the object" } else { &self.path };
        match &self.problem {
            Problem::Lost => write!(f, "would lose {path}"),
            Problem::Missing => write!(f, "would become invalid: {path} is required"),
            Problem::NotA(kind) => write!(f, "would become invalid: {path} must be of type {kind}"),
            Problem::Breaks(keyword) => write!(f, "would become invalid: {path} breaks the new {keyword}"),
            Problem::Refused(Some(message)) => write!(f, "would become invalid: {path} breaks a new rule ({message})"),
            Problem::Refused(None) => write!(f, "would become invalid: the API server would refuse {path}"),
        }
    }
}

/// What is wrong with `object` under `new` and was not under `old`.
pub(crate) fn caused(object: &Value, old: &Value, new: &Value) -> Vec<Violation> {
    let under = |schema| {
        let mut found = Vec::new();
        check(object, old, schema, "", &mut found);
        found
    };
    let mut found = under(new);
    if !found.is_empty() {
        let before = under(old);
        found.retain(|violation| !before.contains(violation));
    }
    found
}

fn check(value: &Value, old: &Value, schema: &Value, path: &str, found: &mut Vec<Violation>) {
    let at = |problem| Violation { path: path.to_owned(), problem };
    if value.is_null() {
        return;
    }
    if !has_type(value, type_of(schema)) {
        return found.push(at(Problem::NotA(type_of(schema).into())));
    }
    found.extend(broken(value, old, schema).map(|keyword| at(Problem::Breaks(keyword))));
    match value {
        Value::Object(fields) => check_fields(fields, old, schema, path, found),
        Value::Array(list) if schema["items"].is_object() => {
            for (index, item) in list.iter().enumerate() {
                check(item, &old["items"], &schema["items"], &format!("{path}[{index}]"), found);
            }
        }
        _ => {}
    }
}

fn check_fields(fields: &Map<String, Value>, old: &Value, schema: &Value, path: &str, found: &mut Vec<Violation>) {
    let is_resource = path.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
    for (key, value) in fields {
        let before = field(old, key).unwrap_or(&Value::Null);
        match field(schema, key) {
            _ if is_resource && matches!(key.as_str(), "apiVersion" | "kind" | "metadata") => {}
            Some(schema) => check(value, before, schema, &join(path, key), found),
            // A default is filled in on every read, so nobody could remove it.
            None if is_open(schema) || value.is_null() || *value == before["default"] => {}
            None => found.push(Violation { path: join(path, key), problem: Problem::Lost }),
        }
    }
    for key in items(&schema["required"]).iter().filter_map(Value::as_str) {
        let described = &schema["properties"][key];
        let present = fields.get(key).is_some_and(|value| !value.is_null() || described["nullable"] == true);
        if !present && described["default"].is_null() {
            found.push(Violation { path: join(path, key), problem: Problem::Missing });
        }
    }
}

fn has_type(value: &Value, name: &str) -> bool {
    let is_whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    match name {
        "object" => value.is_object(),
        "array" => value.is_array(),
        "string" => value.is_string(),
        "boolean" => value.is_boolean(),
        "number" => value.is_number(),
        "integer" => is_whole,
        "integer or string" => is_whole || value.is_string(),
        _ => true,
    }
}

/// The first keyword that the value itself breaks.
fn broken(value: &Value, old: &Value, schema: &Value) -> Option<&'static str> {
    let measured = match value {
        Value::Number(number) => number.as_f64().map(|number| (number, "minimum", "maximum")),
        Value::String(text) => Some((text.chars().count() as f64, "minLength", "maxLength")),
        Value::Array(list) => Some((list.len() as f64, "minItems", "maxItems")),
        Value::Object(fields) => Some((fields.len() as f64, "minProperties", "maxProperties")),
        _ => None,
    };
    if let Some((size, lower, upper)) = measured {
        for (keyword, exclusive, sign) in [(lower, "exclusiveMinimum", -1.0), (upper, "exclusiveMaximum", 1.0)] {
            let beyond = |bound: f64| size * sign > bound * sign || (size == bound && schema[exclusive] == true);
            if schema[keyword].as_f64().is_some_and(beyond) {
                return Some(keyword);
            }
        }
    }
    if schema["enum"].as_array().is_some_and(|allowed| !allowed.contains(value)) {
        return Some("enum");
    }
    // Compiling every pattern for every object would take minutes in a large cluster.
    let pattern = schema["pattern"].as_str().filter(|_| schema["pattern"] != old["pattern"]);
    if pattern.zip(value.as_str()).is_some_and(|(pattern, text)| Regex::new(pattern).is_ok_and(|it| !it.is_match(text)))
    {
        return Some("pattern");
    }
    let identity = |item: &Value| match schema["x-kubernetes-list-type"].as_str()? {
        "set" => Some(item.to_string()),
        "map" => {
            let keys = items(&schema["x-kubernetes-list-map-keys"]).iter().filter_map(Value::as_str);
            Some(Value::from_iter(keys.map(|key| item[key].clone())).to_string())
        }
        _ => None,
    };
    let mut seen = HashSet::new();
    items(value).iter().filter_map(identity).any(|it| !seen.insert(it)).then_some("uniqueness of its items")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn said(spec: Value, old: Value, new: Value) -> Vec<String> {
        let root = |spec| json!({"type": "object", "properties": {"spec": spec}});
        let object = json!({"apiVersion": "a/v1", "kind": "A", "metadata": {"name": "a"}, "spec": spec});
        caused(&object, &root(old), &root(new)).iter().map(Violation::to_string).collect()
    }

    fn open() -> Value {
        json!({"x-kubernetes-preserve-unknown-fields": true})
    }

    #[test]
    fn a_removed_field_is_a_loss_only_where_someone_has_set_it() {
        let old = json!({"type": "object", "properties": {"port": {"type": "integer", "default": 22}}});
        let lost = |spec| said(spec, old.clone(), json!({"type": "object"}));
        assert_eq!(lost(json!({"port": 2222})), ["would lose spec.port"]);
        assert_eq!(lost(json!({"port": 22})), [""; 0]);
        assert_eq!(lost(json!({})), [""; 0]);
        assert_eq!(said(json!({"port": 2222}), old, open()), [""; 0]);
    }

    #[test]
    fn a_required_field_may_be_absent_only_if_it_has_a_default() {
        let new = json!({"type": "object", "required": ["a", "b"], "properties": {"a": {"default": 1}, "b": {}}});
        assert_eq!(said(json!({}), open(), new), ["would become invalid: spec.b is required"]);
    }

    #[test]
    fn each_keyword_refuses_one_value_and_takes_its_neighbour() {
        let keyed = json!({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"]});
        for (schema, good, bad, complaint) in [
            (json!({"type": "integer"}), json!(1), json!(1.5), "type integer"),
            (json!({"x-kubernetes-int-or-string": true}), json!("1"), json!(true), "integer or string"),
            (json!({"minimum": 1}), json!(1), json!(0), "minimum"),
            (json!({"maximum": 2, "exclusiveMaximum": true}), json!(1), json!(2), "maximum"),
            (json!({"maxLength": 2}), json!("éé"), json!("hunter2"), "maxLength"),
            (json!({"minItems": 1}), json!([1]), json!([]), "minItems"),
            (json!({"enum": ["a"]}), json!("a"), json!("hunter2"), "enum"),
            (json!({"pattern": "^a+$"}), json!("aa"), json!("hunter2"), "pattern"),
            (json!({"items": {"type": "string"}}), json!(["a"]), json!(["a", 1]), "spec[1] must be"),
            (keyed, json!([{"k": 1}, {"k": 2}]), json!([{"k": 1}, {"k": 1, "v": 2}]), "uniqueness"),
        ] {
            assert_eq!(said(good, open(), schema.clone()), [""; 0], "{schema}");
            let found = said(bad, open(), schema.clone()).join("\n");
            assert!(found.contains(complaint) && !found.contains("hunter2"), "{schema}: {found}");
        }
    }

    #[test]
    fn what_was_invalid_before_is_not_held_against_the_change() {
        assert_eq!(said(json!(9), json!({"maximum": 5}), json!({"maximum": 5, "minimum": 1})), [""; 0]);
    }
}
