//! The list of functions, and those for defaults, numbers and JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use gotmpl::Value;
use serde_json::{Value as Json, json};

use crate::{collections, from_json, text, versions};

pub type Function = fn(Arguments) -> Result<Value, String>;
pub type Fields = BTreeMap<Arc<str>, Value>;

const OF_GO: [&str; 18] = [
    "and", "eq", "ge", "gt", "html", "index", "js", "le", "len", "lt", "ne", "not", "or", "print", "printf", "println",
    "slice", "urlquery",
];

const FUNCTIONS: &[(&str, Function)] = &[
    ("default", |it| Ok(it.0.get(1).filter(|given| given.is_truthy()).unwrap_or(it.any(0)?).clone())),
    ("empty", |it| Ok(Value::Bool(!it.any(0)?.is_truthy()))),
    ("coalesce", |it| Ok(it.0.iter().find(|value| value.is_truthy()).cloned().unwrap_or(Value::Nil))),
    ("all", |it| Ok(Value::Bool(it.0.iter().all(Value::is_truthy)))),
    ("any", |it| Ok(Value::Bool(it.0.iter().any(Value::is_truthy)))),
    ("ternary", |it| match it.any(2)? {
        Value::Bool(holds) => it.any(usize::from(!holds)).cloned(),
        _ => Err(it.wrong(2, "true or false")),
    }),
    ("fail", |it| Err(it.text(0)?.into())),
    ("kindOf", |it| Ok(string(kind(it.any(0)?)))),
    ("kindIs", |it| Ok(Value::Bool(it.text(0)? == kind(it.any(1)?)))),
    ("deepCopy", |it| it.any(0).cloned()),
    ("deepEqual", |it| Ok(Value::Bool(is_same(it.any(0)?, it.any(1)?)))),
    ("int", |it| Ok(Value::Int(to_int(it.any(0)?)))),
    ("int64", |it| Ok(Value::Int(to_int(it.any(0)?)))),
    ("atoi", |it| Ok(Value::Int(it.text(0)?.parse().unwrap_or(0)))),
    ("float64", |it| Ok(Value::Float(to_float(it.any(0)?)))),
    ("add", |it| it.fold(|a, b| Some(a.wrapping_add(b)))),
    ("add1", |it| Ok(Value::Int(to_int(it.any(0)?).wrapping_add(1)))),
    ("sub", |it| it.fold(|a, b| Some(a.wrapping_sub(b)))),
    ("mul", |it| it.fold(|a, b| Some(a.wrapping_mul(b)))),
    ("div", |it| it.fold(i64::checked_div)),
    ("mod", |it| it.fold(i64::checked_rem)),
    ("max", |it| it.fold(|a, b| Some(a.max(b)))),
    ("min", |it| it.fold(|a, b| Some(a.min(b)))),
    ("floor", |it| Ok(Value::Float(to_float(it.any(0)?).floor()))),
    ("ceil", |it| Ok(Value::Float(to_float(it.any(0)?).ceil()))),
    ("toRawJson", |it| Ok(string(to_json(it.any(0)?).to_string()))),
    ("toJson", |it| Ok(safe_for_html(&to_json(it.any(0)?).to_string()))),
    ("toPrettyJson", |it| Ok(safe_for_html(&format!("{:#}", to_json(it.any(0)?))))),
    ("fromJson", |it| Ok(serde_json::from_str(it.text(0)?).map_or(Value::Nil, |json| from_json(&json)))),
    ("mustFromJson", |it| {
        serde_json::from_str(it.text(0)?).map(|json| from_json(&json)).or(Err("it is no JSON".into()))
    }),
];

/// Sprig has these also with `must` before their name. Here both forms fail alike.
const WITH_MUST: [&str; 23] = [
    "append",
    "compact",
    "deepCopy",
    "first",
    "has",
    "initial",
    "last",
    "merge",
    "mergeOverwrite",
    "prepend",
    "push",
    "regexFind",
    "regexFindAll",
    "regexMatch",
    "regexReplaceAll",
    "regexReplaceAllLiteral",
    "rest",
    "reverse",
    "toJson",
    "toPrettyJson",
    "toRawJson",
    "uniq",
    "without",
];

pub fn all() -> impl Iterator<Item = (String, Function)> {
    let tables = [FUNCTIONS, text::FUNCTIONS, collections::FUNCTIONS, versions::FUNCTIONS];
    tables.into_iter().flatten().flat_map(|(name, function)| {
        let must = WITH_MUST.contains(name).then(|| format!("must{}{}", name[..1].to_uppercase(), &name[1..]));
        must.into_iter().chain([(*name).to_owned()]).map(|name| (name, *function))
    })
}

pub fn exists(name: &str) -> bool {
    static NAMES: LazyLock<BTreeSet<String>> = LazyLock::new(|| all().map(|(name, _)| name).collect());
    OF_GO.contains(&name) || NAMES.contains(name)
}

/// No error quotes a value, which may be a secret.
#[derive(Clone, Copy)]
pub struct Arguments<'a>(pub &'a [Value]);

impl<'a> Arguments<'a> {
    pub fn any(self, index: usize) -> Result<&'a Value, String> {
        self.0.get(index).ok_or_else(|| format!("argument {} is missing", index + 1))
    }

    fn wrong(self, index: usize, wanted: &str) -> String {
        let found = self.0.get(index).map(kind).filter(|it| *it != "invalid").unwrap_or("not set");
        format!("argument {} must be {wanted}, and is {found}", index + 1)
    }

    pub fn text(self, index: usize) -> Result<&'a str, String> {
        self.any(index)?.as_str().ok_or_else(|| self.wrong(index, "a string"))
    }

    pub fn int(self, index: usize) -> Result<i64, String> {
        match self.any(index)? {
            Value::Int(number) => Ok(*number),
            _ => Err(self.wrong(index, "an int")),
        }
    }

    pub fn list(self, index: usize) -> Result<&'a [Value], String> {
        match self.any(index)? {
            Value::List(items) => Ok(items),
            _ => Err(self.wrong(index, "a list")),
        }
    }

    /// As in Go, one that is not set is empty.
    pub fn map(self, index: usize) -> Result<Fields, String> {
        match self.any(index)? {
            Value::Map(fields) => Ok((**fields).clone()),
            Value::Nil => Ok(Fields::new()),
            _ => Err(self.wrong(index, "a map")),
        }
    }

    fn fold(self, operation: fn(i64, i64) -> Option<i64>) -> Result<Value, String> {
        let first = to_int(self.any(0)?);
        self.0[1..].iter().map(to_int).try_fold(first, operation).map(Value::Int).ok_or("division by zero".into())
    }
}

pub fn string(text: impl AsRef<str>) -> Value {
    Value::String(text.as_ref().into())
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Nil | Value::Function(_) => "invalid",
        Value::Bool(_) => "bool",
        Value::Int(_) | Value::Uint(_) => "int",
        Value::Float(_) => "float64",
        Value::String(_) => "string",
        Value::List(_) => "slice",
        Value::Map(_) => "map",
    }
}

pub fn is_same(a: &Value, b: &Value) -> bool {
    kind(a) == kind(b) && to_json(a) == to_json(b)
}

fn to_float(value: &Value) -> f64 {
    match value {
        Value::Bool(holds) => f64::from(*holds),
        Value::String(text) => text.parse().unwrap_or(0.0),
        other => other.as_float().unwrap_or(0.0),
    }
}

/// A text is read as a Go literal, so `0644` is octal.
fn to_int(value: &Value) -> i64 {
    match value {
        Value::Int(number) => *number,
        Value::String(text) => {
            let whole =
                text.split_once('.').filter(|(_, rest)| rest.bytes().all(|it| it == b'0')).map_or(&**text, |it| it.0);
            let prefixes = [("0x", 16), ("0X", 16), ("0b", 2), ("0o", 8), ("0", 8), ("", 10)];
            let digits = prefixes.into_iter().find_map(|(prefix, radix)| Some((whole.strip_prefix(prefix)?, radix)));
            digits.and_then(|(digits, radix)| i64::from_str_radix(digits, radix).ok()).unwrap_or(0)
        }
        other => to_float(other) as i64,
    }
}

fn to_json(value: &Value) -> Json {
    match value {
        Value::Nil | Value::Function(_) => Json::Null,
        Value::Bool(holds) => json!(holds),
        Value::Int(number) => json!(number),
        Value::Uint(number) => json!(number),
        Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e18 => json!(*number as i64),
        Value::Float(number) => json!(number),
        Value::String(text) => json!(**text),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(fields) => fields.iter().map(|(key, field)| (key.to_string(), to_json(field))).collect(),
    }
}

/// As Go's encoder writes it.
fn safe_for_html(json: &str) -> Value {
    string(json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"))
}
