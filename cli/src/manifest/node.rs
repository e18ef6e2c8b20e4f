//! A parsed document that remembers its lines, its key order and how each scalar was written.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::Value;

#[derive(Clone)]
pub struct Node {
    /// For a mapping's value, the line of its key.
    pub line: usize,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Scalar(String, Style),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Unquoted: its spelling gives its type.
    Plain,
    /// Unquoted and filled from a variable: text wherever the schema wants text.
    Filled,
    Text,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// The way from an object to one of its fields, shown as `spec.files[0].path`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path(pub Vec<Step>);

impl Path {
    pub fn parse(text: &str) -> Self {
        let step = |part: &str| part.parse().map_or_else(|_| Step::Key(part.to_owned()), Step::Index);
        Self(text.split(['.', '[', ']']).filter(|part| !part.is_empty()).map(step).collect())
    }

    pub fn key(&self, key: &str) -> Self {
        Self([self.0.as_slice(), &[Step::Key(key.to_owned())]].concat())
    }

    pub fn index(&self, index: usize) -> Self {
        Self([self.0.as_slice(), &[Step::Index(index)]].concat())
    }

    pub fn parent(&self) -> Self {
        Self(self.0.split_last().map_or_else(Vec::new, |(_, above)| above.to_vec()))
    }

    /// The keys alone, without list positions.
    pub fn keys(&self) -> Vec<&str> {
        self.0.iter().filter_map(|step| if let Step::Key(key) = step { Some(key.as_str()) } else { None }).collect()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            Step::Key(key) if position == 0 => write!(f, "{key}"),
            Step::Key(key) => write!(f, ".{key}"),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

impl Node {
    pub fn text(line: usize, text: &str) -> Self {
        Self { line, content: Content::Scalar(text.to_owned(), Style::Text) }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        let Content::Map(entries) = &self.content else { return None };
        entries.iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        let Content::Map(entries) = &mut self.content else { return None };
        entries.iter_mut().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let Content::Map(entries) = &mut self.content else { return None };
        let position = entries.iter().position(|(name, _)| name == key)?;
        Some(entries.remove(position).1)
    }

    pub fn set(&mut self, key: &str, node: Node) {
        if let Some(present) = self.get_mut(key) {
            *present = node;
        } else if let Content::Map(entries) = &mut self.content {
            entries.push((key.to_owned(), node));
        }
    }

    /// The scalar under `keys` as it was written, unless it is null or empty.
    pub fn text_at(&self, keys: &[&str]) -> Option<&str> {
        let node = keys.iter().try_fold(self, |node, key| node.get(key))?;
        match &node.content {
            Content::Scalar(text, _) if !text.is_empty() && !node.is_null() => Some(text),
            _ => None,
        }
    }

    /// A variable's value of `null` or `~` may yet be text.
    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Scalar(text, Style::Plain) if resolve(text, Style::Plain).is_null())
    }

    /// The line of the field at `path`, or of the nearest one above it that exists.
    pub fn line_of(&self, path: &Path) -> usize {
        let mut node = self;
        for step in &path.0 {
            let next = match (step, &node.content) {
                (Step::Key(key), _) => node.get(key),
                (Step::Index(index), Content::List(items)) => items.get(*index),
                _ => None,
            };
            let Some(next) = next else { break };
            node = next;
        }
        node.line
    }

    /// Visits this node and all below it, children first, so that what `visit` puts in is not visited again.
    pub fn walk(&mut self, path: &Path, visit: &mut impl FnMut(&Path, &mut Node)) {
        match &mut self.content {
            Content::Scalar(..) => {}
            Content::List(items) => {
                items.iter_mut().enumerate().for_each(|(index, item)| item.walk(&path.index(index), visit));
            }
            Content::Map(entries) => entries.iter_mut().for_each(|(key, node)| node.walk(&path.key(key), visit)),
        }
        visit(path, self);
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(text, style) => resolve(text, *style),
            Content::List(items) => items.iter().map(Node::to_json).collect(),
            Content::Map(entries) => entries.iter().map(|(key, node)| (key.clone(), node.to_json())).collect(),
        }
    }
}

/// A scalar's value by the rules of YAML 1.1, which kubectl follows.
pub fn resolve(text: &str, style: Style) -> Value {
    let number = || {
        let looks_numeric = text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c))
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c));
        let options = || serde_saphyr::options! { legacy_octal_numbers: true };
        looks_numeric.then(|| serde_saphyr::from_str_with_options(text, options()).ok())?.filter(Value::is_number)
    };
    match text {
        _ if style == Style::Text => text.into(),
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "y" | "Y" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "n" | "N" => false.into(),
        _ => match number() {
            // kubectl hands the server `3.0` as `3`.
            Some(value) if value.is_f64() => whole(&value).unwrap_or(value),
            Some(value) => value,
            None => text.into(),
        },
    }
}

fn whole(number: &Value) -> Option<Value> {
    number.as_f64()?.to_string().parse::<i64>().ok().map(Value::from)
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.content {
            Content::Scalar(text, style) => resolve(text, *style).serialize(serializer),
            Content::List(items) => serializer.collect_seq(items),
            Content::Map(entries) => serializer.collect_map(entries.iter().map(|(key, node)| (key, node))),
        }
    }
}
