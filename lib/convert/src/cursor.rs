//! The edits that rules are made of. Whatever takes a field away either puts it elsewhere or reports it.

use crate::duration::{self, Seconds};
use crate::{Content, FILL_FIRST, Node, Note, Report, Style};

/// A mapping within an object. Paths are keys below it, joined by dots.
pub(crate) struct Cursor<'a> {
    pub node: &'a mut Node,
    path: String,
    /// The object's own, or empty.
    pub namespace: &'a str,
    pub report: &'a mut Report,
}

impl<'a> Cursor<'a> {
    pub fn root(node: &'a mut Node, namespace: &'a str, report: &'a mut Report) -> Self {
        Self { node, path: String::new(), namespace, report }
    }

    pub fn get(&self, path: &str) -> Option<&Node> {
        path.split('.').try_fold(&*self.node, Node::get)
    }

    fn full(&self, path: &str) -> String {
        if self.path.is_empty() { path.to_owned() } else { format!("{}.{path}", self.path) }
    }

    fn note(&self, path: &str, message: String) -> Note {
        Note { line: self.get(path).unwrap_or(self.node).line, field: self.full(path), message }
    }

    pub fn warn(&mut self, path: &str, message: impl Into<String>) {
        let note = self.note(path, message.into());
        self.report.warnings.push(note);
    }

    pub fn fault(&mut self, path: &str, message: impl Into<String>) {
        let note = self.note(path, message.into());
        // Several rules may look into the same field.
        if self.report.faults.last() != Some(&note) {
            self.report.faults.push(note);
        }
    }

    fn wrong_type(&mut self, path: &str, wanted: &str) {
        let message = match self.get(path).and_then(Node::as_text) {
            Some(text) if text.contains("${") => {
                format!("cannot be converted while it contains a variable; {FILL_FIRST}")
            }
            _ => format!("must be {wanted} in v1beta1; correct it, and convert again"),
        };
        self.fault(path, message);
    }

    /// Edits the mapping at `path`, if there is anything.
    pub fn at(&mut self, path: &str, edit: impl FnOnce(&mut Cursor)) {
        self.enter(path, Box::new(edit));
    }

    fn enter(&mut self, path: &str, edit: Box<dyn FnOnce(&mut Cursor) + '_>) {
        let (key, rest) = path.split_once('.').map_or((path, None), |(key, rest)| (key, Some(rest)));
        let path = self.full(key);
        match self.node.get_mut(key) {
            Some(node) if matches!(node.content, Content::Map(_)) => {
                let mut inner = Cursor { node, path, namespace: self.namespace, report: self.report };
                match rest {
                    Some(rest) => inner.enter(rest, edit),
                    None => edit(&mut inner),
                }
            }
            Some(node) if !node.is_null() => self.wrong_type(key, "a mapping"),
            _ => {}
        }
    }

    /// Edits the mapping that holds the last key of `path`.
    fn holder(&mut self, path: &str, edit: impl FnOnce(&mut Cursor, &str)) {
        match path.rsplit_once('.') {
            Some((above, key)) => self.at(above, |holder| edit(holder, key)),
            None => edit(self, path),
        }
    }

    /// Edits each mapping in the list at `path`.
    pub fn each(&mut self, path: &str, edit: impl Fn(&mut Cursor)) {
        self.holder(path, |holder, key| {
            let path = holder.full(key);
            let Some(list) = holder.node.get_mut(key).filter(|list| !list.is_null()) else { return };
            let is_map = |item: &Node| matches!(item.content, Content::Map(_));
            match &mut list.content {
                Content::List(items) if items.iter().all(is_map) => {
                    for (index, node) in items.iter_mut().enumerate() {
                        let path = format!("{path}[{index}]");
                        edit(&mut Cursor { node, path, namespace: holder.namespace, report: holder.report });
                    }
                }
                _ => holder.wrong_type(key, "a list of mappings"),
            }
        });
    }

    /// The caller has to put the result elsewhere.
    pub fn take(&mut self, path: &str) -> Option<Node> {
        let mut taken = None;
        self.holder(path, |holder, key| taken = holder.node.remove(key));
        taken
    }

    pub fn put(&mut self, path: &str, node: Node) {
        match path.split_once('.') {
            Some((key, rest)) => {
                if self.get(key).is_none() {
                    self.insert(key, Node { line: node.line, content: Content::Map(Vec::new()) });
                }
                self.at(key, |inner| inner.put(rest, node));
            }
            None if self.get(path).is_some() => {
                let message = format!("the v1beta1 field on line {} sets this too; remove one of the two", node.line);
                self.fault(path, message);
            }
            None => self.insert(path, node),
        }
    }

    /// Adds a key in the order of the lines, so that a renamed field stays where it stood.
    fn insert(&mut self, key: &str, node: Node) {
        let Content::Map(entries) = &mut self.node.content else { return };
        let position = entries.iter().position(|(_, other)| other.line > node.line).unwrap_or(entries.len());
        entries.insert(position, (key.to_owned(), node));
    }

    pub fn move_field(&mut self, from: &str, to: &str) {
        if let Some(node) = self.take(from) {
            self.put(to, node);
        }
    }

    /// Replaces the text of the scalar under `key`, which stays quoted or unquoted.
    pub fn rewrite(&mut self, key: &str, new: String) {
        if let Some(Content::Scalar(text, _)) = self.node.get_mut(key).map(|node| &mut node.content) {
            *text = new;
        }
    }

    /// For a field without which the object means the same.
    pub fn drop_needless(&mut self, path: &str) {
        if self.take(path).is_some() {
            self.report.needless.push(self.full(path));
        }
    }

    /// For a field that `v1beta2` has no place for.
    pub fn drop_lost(&mut self, path: &str, advice: &str) {
        if self.get(path).is_some() {
            self.warn(path, format!("dropped; {advice}"));
        }
        self.take(path);
    }

    /// Takes a duration away, and returns it in seconds. The caller has to put that elsewhere.
    pub fn take_seconds(&mut self, path: &str) -> Option<Node> {
        let seconds = match self.get(path).map(|node| duration::seconds(node.as_text().unwrap_or_default())) {
            Some(Ok(Seconds { text, caveat })) => {
                caveat.into_iter().for_each(|caveat| self.warn(path, caveat));
                Some(text)
            }
            Some(Err(fault)) => {
                self.fault(path, fault.to_string());
                None
            }
            None => None,
        };
        Some(Node::plain(self.take(path)?.line, seconds?))
    }

    pub fn seconds(&mut self, from: &str, to: &str) {
        if let Some(node) = self.take_seconds(from) {
            self.put(to, node);
        }
    }

    /// A reference that names a group in place of a version.
    pub fn reference(&mut self, path: &str) {
        self.template_reference(path);
        self.at(path, |reference| {
            let Some(version) = reference.node.text_at(&["apiVersion"]) else {
                let advice = "is missing, and v1beta2 needs its group; add it, and convert again";
                return if reference.get("apiGroup").is_none() {
                    reference.fault("apiVersion", advice)
                };
            };
            match version.split_once('/').map(|(group, _)| group.to_owned()) {
                // The slash may belong to a variable's default.
                Some(group) if group.matches("${").count() == group.matches('}').count() => {
                    reference.rewrite("apiVersion", group);
                    reference.move_field("apiVersion", "apiGroup");
                }
                _ => reference.wrong_type("apiVersion", "GROUP/VERSION"),
            }
        });
    }

    /// A reference that keeps its `apiVersion`.
    pub fn template_reference(&mut self, path: &str) {
        self.at(path, |reference| {
            if reference.node.text_at(&["namespace"]) == Some(reference.namespace) {
                reference.drop_needless("namespace");
            }
            reference.drop_lost("namespace", "the referenced object must now be in this object's own namespace");
            for key in ["uid", "resourceVersion", "fieldPath"] {
                reference.drop_needless(key);
            }
        });
    }

    /// A mapping of arguments becomes a list of names and values.
    pub fn arguments(&mut self, path: &str) {
        self.at(path, |arguments| {
            let Content::Map(mut entries) = std::mem::replace(&mut arguments.node.content, Content::Map(Vec::new()))
            else {
                return;
            };
            // Cluster API's own conversion sorts them, and another order would count as a change and roll the Machines.
            entries.sort_by(|(a, _), (b, _)| a.cmp(b));
            let mut list = Vec::new();
            for (name, mut value) in entries {
                let line = value.line;
                if value.is_null() {
                    let message = "dropped, because it has no value; write \"\" for an empty one".into();
                    arguments.report.warnings.push(Note { line, field: arguments.full(&name), message });
                    continue;
                }
                if let Content::Scalar(text, style @ Style::Plain) = &mut value.content
                    && !could_only_be_text(text)
                {
                    *style = Style::Text;
                }
                let name = if could_only_be_text(&name) { Node::plain(line, name) } else { Node::text(line, &name) };
                let fields = vec![("name".into(), name), ("value".into(), value)];
                list.push(Node { line, content: Content::Map(fields) });
            }
            if !list.is_empty() {
                arguments.node.content = Content::List(list);
            }
        });
    }
}

/// Whether `text` may go without quotes in a field that takes only text.
fn could_only_be_text(text: &str) -> bool {
    const WORDS: [&str; 9] = ["true", "false", "yes", "no", "on", "off", "y", "n", "null"];
    text.starts_with(|c: char| c.is_alphabetic() || "/$".contains(c)) && !WORDS.contains(&text.to_lowercase().as_str())
}
