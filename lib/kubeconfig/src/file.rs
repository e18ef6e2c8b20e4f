//! The entries of one or several files. What an entry holds matters only once a context uses it.

use std::path::{Path, PathBuf};

use rudderpost_manifest::{Content, Node, SyntaxError};

use crate::Error;

#[derive(Default)]
pub struct Kubeconfig {
    current_context: Option<String>,
    /// In the order of their files.
    entries: Vec<Entry>,
}

pub(crate) struct Entry {
    /// `cluster`, `context` or `user`.
    kind: &'static str,
    name: String,
    pub body: Node,
    file: String,
    /// For relative paths. Without one, the entry may name no file and no program.
    pub folder: Option<PathBuf>,
}

impl Entry {
    pub fn text(&self, field: &str) -> Option<&str> {
        self.body.text_at(&[field])
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error(format!("{}, line {}: {} {} {problem}", self.file, self.body.line, self.kind, self.name.escape_debug()))
    }
}

impl Kubeconfig {
    /// Adds a file, which messages call `name`. As in kubectl, what an earlier file sets stays.
    ///
    /// `folder` is where the file is. A kubeconfig from anywhere else must not be able to run programs or to read files.
    pub fn add(&mut self, name: &str, bytes: &[u8], folder: Option<&Path>) -> Result<(), Error> {
        let invalid = |line: usize, message: &str| Error(format!("{name}, line {line}: {message}"));
        let parsed = rudderpost_manifest::decode(bytes)
            .and_then(|text| rudderpost_manifest::documents(&text).into_iter().next().transpose());
        let parsed = parsed.map_err(|SyntaxError { line, message }| invalid(line, &message))?;
        let Some(mut root) = parsed else { return Ok(()) };
        root.drop_duplicate_keys();
        if !matches!(root.content, Content::Map(_)) || root.text_at(&["kind"]).is_some_and(|kind| kind != "Config") {
            return Err(invalid(root.line, "this is not a kubeconfig; expected a mapping with kind: Config"));
        }
        self.current_context = self.current_context.take().or(root.text_at(&["current-context"]).map(Into::into));
        for kind in ["cluster", "context", "user"] {
            let Some(list) = root.remove(&format!("{kind}s")).filter(|list| !list.is_null()) else { continue };
            let Content::List(items) = list.content else {
                return Err(invalid(list.line, &format!("{kind}s must be a list")));
            };
            self.entries.extend(items.into_iter().map(|mut item| Entry {
                kind,
                name: item.text_at(&["name"]).unwrap_or_default().into(),
                body: item.remove(kind).unwrap_or(Node { line: item.line, content: Content::Map(Vec::new()) }),
                file: name.into(),
                folder: folder.map(Into::into),
            }));
        }
        Ok(())
    }

    pub fn current_context(&self) -> Option<&str> {
        self.current_context.as_deref()
    }

    pub fn contexts(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.entries.iter().filter(|it| it.kind == "context").map(|it| &*it.name).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    pub(crate) fn find(&self, kind: &str, name: &str) -> Result<Option<&Entry>, Error> {
        let mut found = self.entries.iter().filter(|entry| entry.kind == kind && entry.name == name);
        match (found.next(), found.next()) {
            (Some(first), Some(again)) if first.file == again.file && first.body.line != again.body.line => {
                Err(again.error("is defined twice; remove one"))
            }
            (first, _) => Ok(first),
        }
    }
}
