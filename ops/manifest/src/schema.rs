//! Checks an object's fields and types against its OpenAPI schema. Bounds, patterns and CEL rules are left to the
//! API server.

use base64::Engine;
use rudderpost_manifest::{Content, Node, Path, Style, resolve};
use serde_json::Value;

use super::finding::{closest, suggestion};

/// Checks `node`, and decides the type of each scalar that could be read in two ways.
pub fn check(node: &mut Node, schema: &Value, secret: bool) -> Vec<(Path, String)> {
    let mut checker = Checker { secret, problems: Vec::new() };
    checker.node(node, schema, &Path::default());
    checker.problems
}

struct Checker {
    /// No value may be quoted.
    secret: bool,
    problems: Vec<(Path, String)>,
}

impl Checker {
    fn node(&mut self, node: &mut Node, schema: &Value, path: &Path) {
        let Some(wanted) = schema["type"].as_str() else { return };
        resolve_type(node, wanted, path);
        match (&mut node.content, wanted) {
            (Content::Map(entries), "object") => self.map(entries, schema, path),
            (Content::List(items), "array") => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.node(item, &schema["items"], &path.index(index));
                }
            }
            // An unset variable has been reported as such.
            (Content::Scalar(text, _), _) if text.contains("${") && wanted != "string" => {}
            (Content::Scalar(text, style), _) => {
                let problem = self.scalar(text, &resolve(text, *style), wanted, schema);
                self.problems.extend(problem.map(|problem| (path.clone(), problem)));
            }
            (Content::Map(_), "string") => {
                self.report(path, "must be text, not a mapping; put text that contains \": \" in quotes");
            }
            (Content::Map(_), _) => self.report(path, format!("must be {}, not a mapping", type_name(wanted))),
            (Content::List(_), _) => self.report(path, format!("must be {}, not a list", type_name(wanted))),
        }
    }

    fn report(&mut self, path: &Path, problem: impl Into<String>) {
        self.problems.push((path.clone(), problem.into()));
    }

    fn map(&mut self, entries: &mut Vec<(String, Node)>, schema: &Value, path: &Path) {
        let known =
            || schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys()).map(String::as_str);
        let open = schema["x-kubernetes-preserve-unknown-fields"] == true || schema.get("properties").is_none();
        // `labels:` with nothing after it is the same as no `labels`.
        entries.retain(|(key, node)| !(node.is_null() && schema["properties"].get(key).is_some()));
        let mut misspelt = Vec::new();
        for (key, node) in entries.iter_mut() {
            let path = path.key(key);
            if let Some(field) = schema["properties"].get(&*key) {
                self.node(node, field, &path);
            } else if schema["additionalProperties"].is_object() {
                if node.is_null() && schema["additionalProperties"]["type"] == "string" {
                    *node = Node::text(node.line, "");
                }
                self.node(node, &schema["additionalProperties"], &path);
            } else if !open {
                let hint = Some(suggestion(key, known())).filter(|hint| !hint.is_empty());
                let hint = hint.or_else(|| misplaced(key, schema)).unwrap_or_default();
                misspelt.extend(closest(key, known()));
                self.report(&path, format!("unknown field{hint}"));
            }
        }
        for key in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            let defaulted = schema["properties"][key].get("default").is_some();
            if !misspelt.contains(&key) && !defaulted && entries.iter().all(|(present, _)| present != key) {
                self.report(&path.key(key), "is required");
            }
        }
    }

    fn scalar(&self, text: &str, value: &Value, wanted: &str, schema: &Value) -> Option<String> {
        let shown = if self.secret { String::new() } else { format!(" {:?}", console::truncate_str(text, 60, "…")) };
        let allowed: Vec<_> = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        match (value, wanted) {
            (_, "string") if !(allowed.is_empty() || allowed.contains(&text) || text.contains("${")) => {
                Some(format!("must be one of {}, not{shown}", allowed.join(", ")))
            }
            (Value::String(text), "string") => {
                if text.contains("${") {
                    None
                } else {
                    let decoded = || base64::prelude::BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
                    (schema["format"] == "byte" && decoded().is_err())
                        .then(|| "must be base64; a Secret takes plain text under stringData".to_owned())
                }
            }
            (Value::Bool(_), "boolean") | (Value::Number(_), "number") => None,
            (Value::Number(number), "integer") if !number.is_f64() => None,
            (Value::Null, _) => Some(format!("must be {}, but is empty", type_name(wanted))),
            (Value::Bool(_) | Value::Number(_), "string") => {
                Some(format!("must be text; put the value{shown} in quotes"))
            }
            (Value::String(text), _) if type_of(&resolve(text, Style::Plain)) == Some(wanted) => {
                Some(format!("must be {}; remove the quotes around the value{shown}", type_name(wanted)))
            }
            _ => Some(format!("must be {}, not the value{shown}", type_name(wanted))),
        }
    }
}

fn resolve_type(node: &mut Node, wanted: &str, path: &Path) {
    let is_null = node.is_null();
    let Content::Scalar(text, style) = &mut node.content else { return };
    match (*style, wanted) {
        // `permissions: 0644` means those four characters, not the number 420.
        (Style::Plain, "string") if !is_null && path.keys().last() == Some(&"permissions") => *style = Style::Text,
        (Style::Filled, "string") => *style = Style::Text,
        (Style::Filled, "array" | "object") if text.starts_with(['[', '{']) => {
            if let Some(Ok(mut parsed)) = rudderpost_manifest::documents(text).pop() {
                parsed.walk(&mut |_, inner| inner.line = node.line);
                *node = parsed;
            }
        }
        _ => {}
    }
}

/// A hint for a field that belongs one level further in.
fn misplaced(key: &str, schema: &Value) -> Option<String> {
    let (parent, _) =
        schema["properties"].as_object()?.iter().find(|(_, field)| field["properties"].get(key).is_some())?;
    Some(format!("; does it belong under {parent}?"))
}

fn type_of(value: &Value) -> Option<&'static str> {
    match value {
        Value::Bool(_) => Some("boolean"),
        Value::Number(number) if !number.is_f64() => Some("integer"),
        _ => None,
    }
}

fn type_name(wanted: &str) -> &str {
    match wanted {
        "object" => "a mapping",
        "array" => "a list",
        "string" => "text",
        "integer" => "a whole number",
        "number" => "a number",
        "boolean" => "true or false",
        other => other,
    }
}
