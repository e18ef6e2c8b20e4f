//! A variable's schema: whether it is sound, and whether a value fits it. Its CEL is in [`crate::rules`].

use std::collections::BTreeMap;

use regex::Regex;
use rudderpost_api::core::class_variables::{OpenApiSchema, ValueType};
use rudderpost_api::crd::first_pruned_field;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{formats, rules};

/// Each function here recurses once for each level.
const MAX_DEPTH: usize = 32;

pub struct Schema {
    /// Without the schemas within it.
    pub own: OpenApiSchema,
    pub properties: BTreeMap<String, Schema>,
    pub additional: Option<Box<Schema>>,
    pub items: Option<Box<Schema>>,
    pattern: Option<Regex>,
    all_of: Vec<Schema>,
    any_of: Vec<Schema>,
    one_of: Vec<Schema>,
    not: Option<Box<Schema>>,
    /// It is part of an `allOf` or the like, and so describes no structure.
    is_condition: bool,
}

impl Schema {
    pub fn check(own: &OpenApiSchema, at: &str) -> Result<Self, String> {
        Self::read(&json!(own), at, false, 0)
    }

    fn read(json: &Value, at: &str, is_condition: bool, depth: usize) -> Result<Self, String> {
        if depth > MAX_DEPTH {
            return Err(format!("{at}: a schema may have at most {MAX_DEPTH} levels"));
        }
        let mut own = OpenApiSchema::deserialize(json).map_err(|error| format!("{at} is no schema: {error}"))?;
        let is_untyped =
            own.type_.is_none() && own.int_or_string != Some(true) && own.preserve_unknown_fields != Some(true);
        if is_untyped && !is_condition {
            return Err(format!("{at}.type is missing"));
        } else if own.type_ == Some(ValueType::Array) && own.items.is_none() && !is_condition {
            return Err(format!("{at}.items is missing"));
        } else if let Some(field) = first_pruned_field(json, &json!(own)).filter(|it| !is_harmless(json, it)) {
            return Err(format!("{at}{field} is no field of a schema"));
        }
        let within =
            |json: &Value, path: &str, condition| Self::read(json, &format!("{at}.{path}"), condition, depth + 1);
        let one = |json: Option<Value>, path, condition| {
            json.map(|it| within(&it, path, condition).map(Box::new)).transpose()
        };
        let many = |json: Option<Value>, path: &str| match json.unwrap_or(json!([])) {
            Value::Array(all) => {
                all.iter().enumerate().map(|(index, it)| within(it, &format!("{path}[{index}]"), true)).collect()
            }
            _ => Err(format!("{at}.{path} must be a list")),
        };
        let Value::Object(fields) = own.properties.take().unwrap_or(json!({})) else {
            return Err(format!("{at}.properties must be a mapping"));
        };
        let property = |(name, json): (String, Value)| {
            Ok((name.clone(), within(&json, &format!("properties.{name}"), is_condition)?))
        };
        let pattern = own.pattern.as_deref().map(Regex::new).transpose();
        let schema = Self {
            properties: fields.into_iter().map(property).collect::<Result<_, String>>()?,
            additional: one(own.additional_properties.take(), "additionalProperties", is_condition)?,
            items: one(own.items.take(), "items", is_condition)?,
            pattern: pattern.or(Err(format!("{at}.pattern is no valid regular expression")))?,
            all_of: many(own.all_of.take(), "allOf")?,
            any_of: many(own.any_of.take(), "anyOf")?,
            one_of: many(own.one_of.take(), "oneOf")?,
            not: one(own.not.take(), "not", true)?,
            own,
            is_condition,
        };
        rules::check(&schema.own.validations, at)?;
        if let Some(mut default) = schema.own.default.clone() {
            schema.fill(&mut default, "", &mut |_, own| own.cloned());
            schema.validate(&default, &format!("{at}.default"))?;
        }
        Ok(schema)
    }

    /// The schema of an object's field.
    pub fn field(&self, name: &str) -> Option<&Self> {
        self.properties.get(name).or(self.additional.as_deref())
    }

    /// Gives each field that is missing, in an object that exists, what `default` returns for its path and default.
    pub fn fill(&self, value: &mut Value, at: &str, default: &mut impl FnMut(&str, Option<&Value>) -> Option<Value>) {
        match (value, &self.items) {
            (Value::Object(fields), _) => {
                for (name, schema) in &self.properties {
                    if fields.get(name).is_none_or(Value::is_null) {
                        fields.remove(name);
                        fields.extend(
                            default(&format!("{at}.{name}"), schema.own.default.as_ref()).map(|it| (name.clone(), it)),
                        );
                    }
                }
                for (name, field) in fields {
                    self.field(name).into_iter().for_each(|it| it.fill(field, &format!("{at}.{name}"), default));
                }
            }
            (Value::Array(items), Some(schema)) => {
                items
                    .iter_mut()
                    .enumerate()
                    .for_each(|(index, it)| schema.fill(it, &format!("{at}[{index}]"), default));
            }
            _ => {}
        }
    }

    pub fn validate(&self, value: &Value, at: &str) -> Result<(), String> {
        let (own, must) = (&self.own, |what: &str| Err(format!("{at} must {what}")));
        if let Some(wanted) = self.other_type(value) {
            return must(&format!("be {wanted}"));
        } else if !own.allowed.is_empty() && !own.allowed.contains(value) {
            return must(&format!("be one of {}", Vec::from_iter(own.allowed.iter().map(Value::to_string)).join(", ")));
        }
        match value {
            Value::String(text) => {
                count(text.chars().count(), own.min_length, own.max_length, "characters").or_else(|it| must(&it))?;
                if let Some(pattern) = self.pattern.as_ref().filter(|pattern| !pattern.is_match(text)) {
                    return must(&format!("match {pattern}"));
                } else if let Some(format) = own.format.as_ref().filter(|format| !formats::holds(format, text)) {
                    return must(&format!("have the format {format}"));
                }
            }
            Value::Number(number) => self.bounds(number.as_f64().unwrap_or_default()).or_else(|it| must(&it))?,
            Value::Array(items) => {
                count(items.len(), own.min_items, own.max_items, "items").or_else(|it| must(&it))?;
                let mut seen = std::collections::HashSet::new();
                if own.unique_items == Some(true) && !items.iter().all(|item| seen.insert(item)) {
                    return must("not have an item twice");
                }
                for (schema, (index, item)) in self.items.iter().cycle().zip(items.iter().enumerate()) {
                    schema.validate(item, &format!("{at}[{index}]"))?;
                }
            }
            Value::Object(fields) => self.validate_fields(fields, at)?,
            Value::Null | Value::Bool(_) => {}
        }
        self.all_of.iter().try_for_each(|schema| schema.validate(value, at))?;
        let matches = |all: &[Self]| all.iter().filter(|schema| schema.validate(value, at).is_ok()).count();
        if !self.any_of.is_empty() && matches(&self.any_of) == 0 {
            must("match a schema of anyOf")
        } else if !self.one_of.is_empty() && matches(&self.one_of) != 1 {
            must("match exactly one schema of oneOf")
        } else if self.not.as_ref().is_some_and(|schema| schema.validate(value, at).is_ok()) {
            must("not match the schema of not")
        } else {
            Ok(())
        }
    }

    fn validate_fields(&self, fields: &Map<String, Value>, at: &str) -> Result<(), String> {
        let own = &self.own;
        count(fields.len(), own.min_properties, own.max_properties, "fields")
            .map_err(|it| format!("{at} must {it}"))?;
        for (name, field) in fields {
            match self.field(name) {
                Some(schema) => schema.validate(field, &format!("{at}.{name}"))?,
                None if self.is_condition || own.preserve_unknown_fields == Some(true) => {}
                None => {
                    let known = Vec::from_iter(self.properties.keys().map(String::as_str)).join(", ");
                    return Err(format!("{at}.{name} is not in the variable's schema, which has: {known}"));
                }
            }
        }
        own.required
            .iter()
            .find(|name| !fields.contains_key(*name))
            .map_or(Ok(()), |name| Err(format!("{at}.{name} is required")))
    }

    /// The type that the value should have had.
    fn other_type(&self, value: &Value) -> Option<&'static str> {
        let is_whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
        let (fits, name) = match self.own.type_ {
            _ if self.own.int_or_string == Some(true) => (is_whole || value.is_string(), "a whole number or text"),
            None => return None,
            Some(ValueType::Object) => (value.is_object(), "a mapping"),
            Some(ValueType::Array) => (value.is_array(), "a list"),
            Some(ValueType::String) => (value.is_string(), "text; put it in quotes"),
            Some(ValueType::Integer) => (is_whole, "a whole number"),
            Some(ValueType::Number) => (value.is_number(), "a number"),
            Some(ValueType::Boolean) => (value.is_boolean(), "true or false"),
        };
        (!fits).then_some(name)
    }

    fn bounds(&self, number: f64) -> Result<(), String> {
        let own = &self.own;
        match (own.minimum, own.exclusive_minimum == Some(true), own.maximum, own.exclusive_maximum == Some(true)) {
            (Some(least), true, ..) if number <= least as f64 => Err(format!("be more than {least}")),
            (Some(least), ..) if number < least as f64 => Err(format!("be at least {least}")),
            (.., Some(most), true) if number >= most as f64 => Err(format!("be less than {most}")),
            (.., Some(most), _) if number > most as f64 => Err(format!("be at most {most}")),
            _ => Ok(()),
        }
    }
}

/// Schemas are often copied from CRDs, with keys that constrain no value. An empty list is not kept either.
fn is_harmless(json: &Value, field: &str) -> bool {
    let keys =
        [".title", ".nullable", ".x-kubernetes-list-type", ".x-kubernetes-list-map-keys", ".x-kubernetes-map-type"];
    keys.contains(&field) || json[field.trim_start_matches('.')] == json!([])
}

fn count(found: usize, least: Option<i64>, most: Option<i64>, unit: &str) -> Result<(), String> {
    match (least, most) {
        (Some(least), _) if (found as i64) < least => Err(format!("have at least {least} {unit}")),
        (_, Some(most)) if found as i64 > most => Err(format!("have at most {most} {unit}")),
        _ => Ok(()),
    }
}
