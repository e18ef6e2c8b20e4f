//! A value of the document together with its name, which is all that an error may show.

pub use rudderpost_jinja::is_plain;
use serde_json::Value;

use super::{Invalid, escape_for_display};

/// For the lists of disks, filesystems, mounts, users, keys, rules and time servers.
const MAX_ENTRIES: usize = 1000;
/// For each of their values. It leaves room for an RSA key of 16,384 bits, or a certificate.
const MAX_LINE: usize = 8192;

#[derive(Clone)]
pub struct Field<'a> {
    pub value: &'a Value,
    pub name: String,
}

impl<'a> Field<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self { value, name: String::new() }
    }

    pub fn get(&self, key: &str) -> Self {
        let dot = if self.name.is_empty() { "" } else { "." };
        Self { value: &self.value[key], name: format!("{}{dot}{}", self.name, escape_for_display(key)) }
    }

    pub fn is_absent(&self) -> bool {
        self.value.is_null()
    }

    pub fn invalid(&self, problem: impl std::fmt::Display) -> Invalid {
        Invalid(format!("{} {problem}", if self.name.is_empty() { "the cloud-config" } else { &self.name }))
    }

    pub fn check_keys(&self, known: &[&str]) -> Result<(), Invalid> {
        let map = self.value.as_object().ok_or_else(|| self.invalid("must be a mapping"))?;
        let unknown: Vec<_> = map
            .keys()
            .filter(|key| !known.contains(&key.as_str()))
            .take(8)
            .map(|key| escape_for_display(key))
            .collect();
        if unknown.is_empty() {
            return Ok(());
        }
        Err(self.invalid(format!("uses {}, but only {} are supported", unknown.join(", "), known.join(", "))))
    }

    /// A list that only the size of the document limits.
    pub fn long_list(&self) -> Result<Vec<Self>, Invalid> {
        let entry = |(index, value)| Self { value, name: format!("{}[{index}]", self.name) };
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Array(entries) => Ok(entries.iter().enumerate().map(entry).collect()),
            _ => Err(self.invalid("must be a list")),
        }
    }

    pub fn list(&self) -> Result<Vec<Self>, Invalid> {
        self.few(self.long_list()?)
    }

    /// A list, or a string that stands for a list of one.
    pub fn one_or_more(&self) -> Result<Vec<Self>, Invalid> {
        if self.value.is_string() { Ok(vec![self.clone()]) } else { self.list() }
    }

    pub fn mapping(&self) -> Result<Vec<(&'a str, Self)>, Invalid> {
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Object(map) => self.few(map.keys().map(|key| (key.as_str(), self.get(key))).collect()),
            _ => Err(self.invalid("must be a mapping")),
        }
    }

    fn few<T>(&self, entries: Vec<T>) -> Result<Vec<T>, Invalid> {
        if entries.len() > MAX_ENTRIES {
            return Err(self.invalid(format!("has more than {MAX_ENTRIES} entries")));
        }
        Ok(entries)
    }

    pub fn flag(&self) -> Result<Option<bool>, Invalid> {
        match self.value {
            Value::Null => Ok(None),
            value => value.as_bool().map(Some).ok_or_else(|| self.invalid("must be true or false")),
        }
    }

    /// Empty if it is absent.
    pub fn text(&self) -> Result<&'a str, Invalid> {
        match self.value {
            Value::Null => Ok(""),
            Value::String(text) if text.contains('\0') => Err(self.invalid("holds a NUL character")),
            Value::String(text) => Ok(text),
            _ => Err(self.invalid("must be a string; put it in quotes")),
        }
    }

    /// Text or a whole number.
    pub fn word(&self) -> Result<String, Invalid> {
        match self.value {
            Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
            _ => self.text().map(str::to_owned),
        }
    }

    /// For a value that becomes part of a line in one of the host's files. YAML's block styles add the final line break
    /// that it drops.
    pub fn line(&self) -> Result<String, Invalid> {
        let word = self.word()?;
        self.check_line(word.strip_suffix('\n').unwrap_or(&word)).map(str::to_owned)
    }

    pub fn check_line<'t>(&self, text: &'t str) -> Result<&'t str, Invalid> {
        if text.contains(char::is_control) {
            Err(self.invalid("holds a line break, a tab or another control character"))
        } else if text.len() > MAX_LINE {
            Err(self.invalid(format!("is longer than {MAX_LINE} bytes")))
        } else {
            Ok(text)
        }
    }
}
