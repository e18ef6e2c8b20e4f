//! What differs between two structural schemas, as far as it matters to objects.

use std::fmt;

use serde_json::Value;

const LOWER_BOUNDS: [&str; 4] = ["minimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS: [&str; 4] = ["maximum", "maxLength", "maxItems", "maxProperties"];
const SWITCHES: [&str; 2] = ["exclusiveMinimum", "exclusiveMaximum"];
/// Left to the API server: its dialects of these are its own.
const OPAQUE: [&str; 7] = ["pattern", "format", "multipleOf", "allOf", "anyOf", "oneOf", "not"];
pub(crate) const RULES: &str = "x-kubernetes-validations";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Such as `spec.files[].path`; `*` stands for any key.
    pub path: String,
    pub difference: Difference,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    Added,
    Removed,
    Retyped {
        from: String,
        to: String,
    },
    Required,
    /// This keyword allows less than before.
    Narrowed(&'static str),
    /// This keyword is new or different, and may allow less.
    Constrained(&'static str),
    /// A new CEL rule.
    Rule {
        rule: String,
        message: String,
    },
    Defaulted,
}

impl Change {
    /// Whether only an API server can say which objects it refuses.
    pub fn needs_trial(&self) -> bool {
        match &self.difference {
            Difference::Constrained(_) => true,
            // A rule on transitions says nothing about an object at rest.
            Difference::Rule { rule, .. } => !rule.contains("oldSelf"),
            _ => false,
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", if self.path.is_empty() { "the object" } else { &self.path })?;
        match &self.difference {
            Difference::Added => write!(f, "is added"),
            Difference::Removed => write!(f, "is removed"),
            Difference::Retyped { from, to } => write!(f, "changes from {from} to {to}"),
            Difference::Required => write!(f, "becomes required"),
            Difference::Narrowed(keyword) => write!(f, "gets a narrower {keyword}"),
            Difference::Constrained(keyword) => write!(f, "gets a different {keyword}"),
            Difference::Rule { message, .. } => write!(f, "gets a new rule: {message}"),
            Difference::Defaulted => write!(f, "gets a different default"),
        }
    }
}

pub(crate) fn join(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn type_of(schema: &Value) -> &str {
    match schema["type"].as_str() {
        _ if schema["x-kubernetes-int-or-string"] == true => "integer or string",
        Some(name) => name,
        None => "any",
    }
}

/// The schema of an object's key, if the object describes it.
pub(crate) fn field<'a>(schema: &'a Value, key: &str) -> Option<&'a Value> {
    schema["properties"].get(key).or(Some(&schema["additionalProperties"]).filter(|it| it.is_object()))
}

/// Whether keys that it does not describe are stored.
pub(crate) fn is_open(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true
}

pub(crate) fn diff(old: &Value, new: &Value) -> Vec<Change> {
    let mut changes = Vec::new();
    compare(old, new, "", &mut changes);
    changes
}

fn compare(old: &Value, new: &Value, path: &str, changes: &mut Vec<Change>) {
    let at = |path: &str, difference| Change { path: path.to_owned(), difference };
    let (from, to) = (type_of(old), type_of(new));
    let widened =
        matches!((from, to), (_, "any") | ("integer", "number") | ("integer" | "string", "integer or string"));
    if from != to && !widened {
        changes.push(at(path, Difference::Retyped { from: from.into(), to: to.into() }));
    }
    changes.extend(limits(old, new).into_iter().map(|difference| at(path, difference)));
    let required = items(&new["required"]).iter().filter(|key| !items(&old["required"]).contains(key));
    changes.extend(required.filter_map(Value::as_str).map(|key| at(&join(path, key), Difference::Required)));

    let keys =
        |schema: &Value| Vec::from_iter(schema["properties"].as_object().into_iter().flat_map(|it| it.keys().cloned()));
    let mut all = [keys(old), keys(new), vec!["*".to_owned()]].concat();
    all.sort();
    all.dedup();
    for key in all {
        let path = join(path, &key);
        match (field(old, &key), field(new, &key)) {
            (Some(old), Some(new)) => compare(old, new, &path, changes),
            (None, Some(new)) if is_open(old) => compare(&Value::Null, new, &path, changes),
            (None, Some(_)) => changes.push(at(&path, Difference::Added)),
            (before, None) if (before.is_some() || is_open(old)) && !is_open(new) => {
                changes.push(at(&path, Difference::Removed));
            }
            (_, None) => {}
        }
    }
    if new["items"].is_object() {
        compare(&old["items"], &new["items"], &format!("{path}[]"), changes);
    }
}

fn limits(old: &Value, new: &Value) -> Vec<Difference> {
    let tighter = |keyword: &str, sign: f64| {
        new[keyword].as_f64().is_some_and(|new| old[keyword].as_f64().is_none_or(|old| new * sign > old * sign))
    };
    let mut narrowed = Vec::new();
    narrowed.extend(LOWER_BOUNDS.into_iter().filter(|keyword| tighter(keyword, 1.0)));
    narrowed.extend(UPPER_BOUNDS.into_iter().filter(|keyword| tighter(keyword, -1.0)));
    narrowed.extend(SWITCHES.into_iter().filter(|keyword| new[keyword] == true && old[keyword] != true));
    let (before, after) = (items(&old["enum"]), items(&new["enum"]));
    if !after.is_empty() && (before.is_empty() || before.iter().any(|value| !after.contains(value))) {
        narrowed.push("enum");
    }
    if old["nullable"] == true && new["nullable"] != true {
        narrowed.push("nullable");
    }
    let differs = |keyword: &str| !new[keyword].is_null() && new[keyword] != old[keyword];
    if new["x-kubernetes-list-type"] != "atomic" {
        narrowed.extend(["x-kubernetes-list-type", "x-kubernetes-list-map-keys"].into_iter().filter(|it| differs(it)));
    }

    let mut found: Vec<_> = narrowed.into_iter().map(Difference::Narrowed).collect();
    found.extend(OPAQUE.into_iter().filter(|keyword| differs(keyword)).map(Difference::Constrained));
    for added in items(&new[RULES]).iter().filter(|it| items(&old[RULES]).iter().all(|had| had["rule"] != it["rule"])) {
        let rule = added["rule"].as_str().unwrap_or_default();
        found.push(Difference::Rule { rule: rule.into(), message: added["message"].as_str().unwrap_or(rule).into() });
    }
    found.extend((old["default"] != new["default"]).then_some(Difference::Defaulted));
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn said(old: Value, new: Value) -> Vec<String> {
        let root = |spec| json!({"type": "object", "properties": {"spec": spec}});
        diff(&root(old), &root(new)).iter().map(Change::to_string).collect()
    }

    #[test]
    fn names_each_field_that_goes_comes_or_changes_through_lists_and_maps() {
        let old = json!({"type": "object", "properties": {
            "files": {"type": "array", "items": {"type": "object", "properties": {"mode": {"type": "string"}}}},
            "sizes": {"type": "object", "additionalProperties": {"type": "string"}},
            "raw": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        }});
        let new = json!({"type": "object", "required": ["zone"], "properties": {
            "files": {"type": "array", "items": {"type": "object"}},
            "sizes": {"type": "object", "additionalProperties": {"type": "integer"}},
            "raw": {"type": "object"},
            "zone": {"type": "string"},
        }});
        let expected = [
            "spec.zone becomes required",
            "spec.files[].mode is removed",
            "spec.raw.* is removed",
            "spec.sizes.* changes from string to integer",
            "spec.zone is added",
        ];
        assert_eq!(said(old, new), expected);
    }

    #[test]
    fn reports_what_narrows_and_not_what_widens() {
        let wide = json!({"x-kubernetes-int-or-string": true, "minimum": 0, "enum": [1, 2, 3], "description": "a"});
        let narrow = json!({"type": "integer", "minimum": 1, "maximum": 2, "enum": [1, 2], "description": "b"});
        let expected = [
            "spec changes from integer or string to integer",
            "spec gets a narrower minimum",
            "spec gets a narrower maximum",
            "spec gets a narrower enum",
        ];
        assert_eq!(said(wide.clone(), narrow.clone()), expected);
        assert_eq!(said(narrow, wide), [""; 0]);
    }

    #[test]
    fn only_new_rules_about_an_object_at_rest_need_a_trial() {
        let old = json!({RULES: [{"rule": "self > 0", "message": "old words"}]});
        let new = json!({RULES: [{"rule": "self > 0"}, {"rule": "self == oldSelf"}, {"rule": "self < 9"}]});
        assert_eq!(diff(&old, &new).iter().map(Change::needs_trial).collect::<Vec<_>>(), [false, true]);
    }
}
