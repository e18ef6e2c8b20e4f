//! A parsed document that remembers its lines, its key order and how each scalar was written.

use std::collections::HashMap;
use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::scalar::{Style, resolve};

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

/// A key that a mapping had more than once.
pub struct DuplicateKey {
    pub path: Path,
    pub line: usize,
    pub first_line: usize,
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

    /// An unquoted scalar, whose spelling gives its type.
    pub fn plain(line: usize, text: impl Into<String>) -> Self {
        Self { line, content: Content::Scalar(text.into(), Style::Plain) }
    }

    /// A scalar as it was written, unless it is null.
    pub fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar(text, _) if !self.is_null() => Some(text),
            _ => None,
        }
    }

    /// A list's items; none for anything else.
    pub fn items(&self) -> &[Node] {
        if let Content::List(items) = &self.content { items } else { &[] }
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
        keys.iter().try_fold(self, |node, key| node.get(key))?.as_text().filter(|text| !text.is_empty())
    }

    /// A variable's value of `null` or `~` may yet be text.
    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Scalar(text, Style::Plain) if resolve(text, Style::Plain).is_null())
    }

    /// The line of the field at `path`, or of the nearest one above it that exists.
    pub fn line_of(&self, path: &Path) -> usize {
        let mut node = self;
        for step in &path.0 {
            let Some(next) = node.child(step) else { break };
            node = next;
        }
        node.line
    }

    pub fn at(&self, path: &Path) -> Option<&Node> {
        path.0.iter().try_fold(self, Node::child)
    }

    fn child(&self, step: &Step) -> Option<&Node> {
        match step {
            Step::Key(key) => self.get(key),
            Step::Index(index) => self.items().get(*index),
        }
    }

    /// Visits this node and all below it, children first, so that what `visit` puts in is not visited again.
    pub fn walk(&mut self, visit: &mut impl FnMut(&Path, &mut Node)) {
        self.walk_below(&mut Path::default(), visit);
    }

    fn walk_below(&mut self, path: &mut Path, visit: &mut impl FnMut(&Path, &mut Node)) {
        let mut enter = |step: Step, node: &mut Node| {
            path.0.push(step);
            node.walk_below(path, visit);
            path.0.pop();
        };
        match &mut self.content {
            Content::Scalar(..) => {}
            Content::List(items) => items.iter_mut().enumerate().for_each(|(at, item)| enter(Step::Index(at), item)),
            Content::Map(entries) => entries.iter_mut().for_each(|(key, node)| enter(Step::Key(key.clone()), node)),
        }
        visit(path, self);
    }

    /// A scalar's text, or a mapping's keys.
    pub fn texts(&mut self) -> Vec<&mut String> {
        match &mut self.content {
            Content::Scalar(text, _) => vec![text],
            Content::Map(entries) => entries.iter_mut().map(|(key, _)| key).collect(),
            Content::List(_) => Vec::new(),
        }
    }

    /// Of each key that a mapping has more than once, keeps the last, as kubectl does.
    pub fn drop_duplicate_keys(&mut self) -> Vec<DuplicateKey> {
        let mut duplicates = Vec::new();
        self.walk(&mut |path, node| {
            let Content::Map(entries) = &mut node.content else { return };
            let mut seen: HashMap<String, usize> = HashMap::new();
            for (key, value) in std::mem::take(entries) {
                if let Some((_, first)) = seen.get(&key).and_then(|position| entries.get_mut(*position)) {
                    duplicates.push(DuplicateKey { path: path.key(&key), line: value.line, first_line: first.line });
                    *first = value;
                } else {
                    seen.insert(key.clone(), entries.len());
                    entries.push((key, value));
                }
            }
        });
        duplicates
    }

    /// The objects of a document: itself, or the items of a `List` or an array.
    pub fn into_objects(mut self) -> Vec<Node> {
        if let Content::List(items) = self.content {
            return items.into_iter().flat_map(Node::into_objects).collect();
        }
        let has_items = self.get("items").is_some_and(|it| it.is_null() || matches!(it.content, Content::List(_)));
        let item_kind = self.text_at(&["kind"]).and_then(|kind| kind.strip_suffix("List")).filter(|_| has_items);
        let Some(item_kind) = item_kind.map(str::to_owned) else { return vec![self] };
        let mut objects = Vec::new();
        while let Some(items) = self.remove("items") {
            let Content::List(items) = items.content else { continue };
            for mut item in items {
                // The API server leaves both out of the items of a `PodList`.
                if let Some(version) = self.get("apiVersion").filter(|_| !item_kind.is_empty())
                    && ["apiVersion", "kind"].iter().all(|key| item.get(key).is_none())
                {
                    item.set("apiVersion", version.clone());
                    item.set("kind", Node::text(item.line, &item_kind));
                }
                objects.extend(item.into_objects());
            }
        }
        objects
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(text, style) => resolve(text, *style),
            Content::List(items) => items.iter().map(Node::to_json).collect(),
            Content::Map(entries) => entries.iter().map(|(key, node)| (key.clone(), node.to_json())).collect(),
        }
    }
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
