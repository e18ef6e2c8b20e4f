//! A document that keeps its key order, and its scalars as they were spelt.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// Where it was written; for a mapping's value, the line of its key. It moves with the node.
    pub line: usize,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// An unquoted scalar: its spelling gives its type, which a `${VARIABLE}` in it leaves open.
    Plain(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub(crate) fn plain(line: usize, text: impl Into<String>) -> Self {
        Self { line, content: Content::Plain(text.into()) }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(&self.content, Content::Plain(text) if matches!(text.as_str(), "" | "~" | "null" | "Null" | "NULL"))
    }

    pub(crate) fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Plain(text) | Content::Text(text) if !self.is_null() => Some(text),
            _ => None,
        }
    }

    /// The node under keys that are joined by dots.
    pub(crate) fn get(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, Self::child)
    }

    pub(crate) fn text_at(&self, path: &str) -> Option<&str> {
        self.get(path)?.text()
    }

    pub(crate) fn child(&self, key: &str) -> Option<&Self> {
        let Content::Map(entries) = &self.content else { return None };
        entries.iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    pub(crate) fn child_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Content::Map(entries) = &mut self.content else { return None };
        entries.iter_mut().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Self> {
        let Content::Map(entries) = &mut self.content else { return None };
        let position = entries.iter().position(|(name, _)| name == key)?;
        Some(entries.remove(position).1)
    }

    /// Adds a key in the order of the lines, so that a renamed field stays where it stood.
    pub(crate) fn insert(&mut self, key: &str, node: Self) {
        let Content::Map(entries) = &mut self.content else { return };
        let position = entries.iter().position(|(_, other)| other.line > node.line).unwrap_or(entries.len());
        entries.insert(position, (key.to_owned(), node));
    }

    /// A list's items; none for anything else.
    pub(crate) fn items(&self) -> &[Self] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }
}
