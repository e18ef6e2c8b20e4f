//! YAML as [`Node`]s. kubectl's parser is a port of libyaml, and so is this one: they agree on what the specification
//! leaves open or forbids, as parsers of YAML 1.2 do not.

use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{LazyLock, Once};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use libyaml_safer::{EventData, Parser, ScalarStyle};
use regex::Regex;
use serde_json::Value;

use crate::node::{Content, Node};
use crate::scalar::{self, MARK, Style};
use crate::{Budget, SyntaxError};

/// Stands for the backslash of `\'`, which kubectl takes for an escape in double quotes, and libyaml refuses.
/// Unicode sets it aside for such use within a program.
const BACKSLASH: &str = "\u{fdd0}";

/// Whose reading counts where YAML libraries differ.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Also Helm's and kustomize's. The key `on` is `true`, and a `<<` overrides the keys above it.
    Kubectl,
    /// Keys stay as they are written, and always override those of a `<<`.
    Ansible,
}

/// The documents of a text that are not empty, up to its first error.
pub fn read(text: &str, lines_before: usize, dialect: Dialect, budget: &mut Budget) -> Vec<Result<Node, SyntaxError>> {
    static ESCAPED_QUOTE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"((?:^|[^\\])(?:\\\\)*)\\(')$").expect("the pattern is valid"));
    let hides_backslashes = text.contains(r"\'") && !text.contains(BACKSLASH);
    let mut source = match hides_backslashes {
        true => {
            text.split_inclusive('\'').map(|it| ESCAPED_QUOTE.replace(it, format!("${{1}}{BACKSLASH}$2"))).collect()
        }
        false => text.to_owned(),
    };
    if source.starts_with("---#") {
        source.insert(3, ' ');
    }
    // After a `...` libyaml wants a `---`, and kubectl drops the next document in silence.
    if source.contains("\n...") {
        source = source.replace("\n...\n", "\n---\n").replace("\n...\r\n", "\n---\n");
    }
    // kubectl reads by lines, and ends each.
    if !source.ends_with('\n') {
        source.push('\n');
    }
    let mut parser = Parser::new();
    parser.set_input(source.as_bytes());
    let (anchors, line) = (HashMap::new(), lines_before + 1);
    let mut builder = Builder { parser, text, lines_before, line, dialect, hides_backslashes, anchors, budget };
    let mut documents = Vec::new();
    while let Some(document) = builder.document().transpose() {
        match document {
            Ok(node) if node.is_null() => {}
            Ok(node) => documents.push(Ok(node)),
            Err(mut error) => {
                // It looks like a space, and the parser trips only later.
                let mut above = text.lines().take(error.line.saturating_sub(lines_before));
                if let Some(index) = above.position(|line| line.contains('\u{a0}')) {
                    error.message += &format!("; line {} has a no-break space", lines_before + index + 1);
                }
                documents.push(Err(error));
                break;
            }
        }
    }
    documents
}

/// libyaml-safer 0.3 panics at a tag that a comma follows, as in `[!a, b]`. That is a syntax error, and no crash.
fn without_panic<T>(parse: impl FnOnce() -> T) -> Option<T> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !info.location().is_some_and(|place| place.file().contains("libyaml-safer")) {
                report(info);
            }
        }));
    });
    panic::catch_unwind(AssertUnwindSafe(parse)).ok()
}

struct Builder<'a> {
    parser: Parser<&'a [u8]>,
    text: &'a str,
    lines_before: usize,
    /// Of the last event.
    line: usize,
    dialect: Dialect,
    hides_backslashes: bool,
    anchors: HashMap<String, Node>,
    budget: &'a mut Budget,
}

/// A mapping's entry, and whether a `<<` brought it.
type Entry = (String, Node, bool);

impl Builder<'_> {
    fn error(&self, message: &str) -> SyntaxError {
        SyntaxError::new(self.line, message)
    }

    fn event(&mut self) -> Result<EventData, SyntaxError> {
        let line_of = |mark: libyaml_safer::Mark| self.lines_before + mark.line as usize + 1;
        let cause = match without_panic(|| self.parser.parse()) {
            None => return Err(self.error("not valid YAML; put a value that starts with ! in quotes")),
            Some(Ok(event)) => {
                self.line = line_of(event.start_mark);
                return Ok(event.data);
            }
            Some(Err(cause)) => cause,
        };
        let Some(mark) = cause.problem_mark() else {
            let is_forbidden = |c: char| c.is_control() && !"\t\r\u{85}".contains(c) || "\u{fffe}\u{ffff}".contains(c);
            let above = self.text.lines().position(|line| line.contains(is_forbidden)).unwrap_or_default();
            return Err(SyntaxError::new(
                self.lines_before + above + 1,
                format!("not valid YAML: {}", cause.problem()),
            ));
        };
        // The parser notices an open quote or bracket only at the document's end.
        let is_at_end = mark.line as usize >= self.text.lines().count();
        let place = cause.context_mark().filter(|_| is_at_end).unwrap_or(mark);
        let begun = cause.context().zip(cause.context_mark()).filter(|(_, start)| is_at_end || start.line != mark.line);
        let begun = begun.map(|(context, start)| format!(" {context} that starts at line {}", line_of(start)));
        let found = self.text.lines().nth(mark.line as usize).and_then(|line| line.chars().nth(mark.column as usize));
        let problem = match found {
            Some('\t') => "a tab; indent with spaces".into(),
            Some('`') => "a backquote; remove Markdown's ``` lines, or put the value in quotes".into(),
            _ => format!("{}{}", cause.problem(), begun.unwrap_or_default()),
        };
        let message = format!("not valid YAML at column {}: {problem}", place.column + 1);
        Err(SyntaxError::new(line_of(place), message))
    }

    fn document(&mut self) -> Result<Option<Node>, SyntaxError> {
        loop {
            match self.event()? {
                EventData::StreamEnd => return Ok(None),
                EventData::StreamStart { .. } | EventData::DocumentStart { .. } | EventData::DocumentEnd { .. } => {}
                event => {
                    let node = self.node(event, 0)?;
                    // A line that is indented too little ends the document early; that must not pass for a whole one.
                    let (_end, _next_start) = (self.event()?, self.event()?);
                    return Ok(Some(node));
                }
            }
        }
    }

    fn node(&mut self, event: EventData, depth: usize) -> Result<Node, SyntaxError> {
        let line = self.line;
        self.budget.count(line, depth)?;
        let (content, anchor) = match event {
            EventData::Scalar { anchor, tag, value, style, .. } => (self.scalar(value, style, tag.as_deref())?, anchor),
            EventData::SequenceStart { anchor, .. } => (self.list(depth)?, anchor),
            EventData::MappingStart { anchor, .. } => (self.map(depth)?, anchor),
            EventData::Alias { anchor } => {
                let unknown = "this alias names no anchor above it; put a value that starts with * in quotes";
                let node = self.anchors.get(&anchor).ok_or_else(|| self.error(unknown))?;
                let height = self.budget.charge(node);
                self.budget.count(line, depth + height)?;
                (node.content.clone(), None)
            }
            _ => return Err(self.error("not valid YAML: the document ends too early")),
        };
        let node = Node { line, content };
        if let Some(anchor) = anchor {
            self.budget.charge(&node);
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn scalar(&self, mut text: String, written: ScalarStyle, tag: Option<&str>) -> Result<Content, SyntaxError> {
        if self.hides_backslashes {
            text = text.replace(BACKSLASH, if written == ScalarStyle::DoubleQuoted { "" } else { r"\" });
        }
        let fits = |is_of_type: fn(&Value) -> bool| match is_of_type(&scalar::resolve(&text, Style::Plain))
            || text.contains(MARK)
        {
            true => Ok(Style::Plain),
            false => Err(self.error("this value is not of the type that its tag names")),
        };
        let style = match (tag.map(|tag| tag.strip_prefix("tag:yaml.org,2002:")), written) {
            (None, ScalarStyle::Plain) | (Some(Some("merge")), _) => Style::Plain,
            (None, ScalarStyle::Literal | ScalarStyle::Folded) => Style::Block,
            (None | Some(Some("str")), _) => Style::Text,
            (Some(Some("int" | "float")), _) => fits(Value::is_number)?,
            (Some(Some("bool")), _) => fits(Value::is_boolean)?,
            (Some(Some("null")), _) => fits(Value::is_null)?,
            (Some(Some("binary")), _) => {
                let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
                text = String::from_utf8_lossy(&bytes.map_err(|_| self.error("!!binary needs base64"))?).into_owned();
                Style::Text
            }
            (Some(_), _) => Style::Tagged,
        };
        if style == Style::Plain && self.dialect == Dialect::Kubectl && scalar::is_not_finite(&text) {
            return Err(self.error("Kubernetes has no infinite or undefined numbers; put the value in quotes"));
        }
        Ok(Content::Scalar(text, style))
    }

    fn list(&mut self, depth: usize) -> Result<Content, SyntaxError> {
        let mut items = Vec::new();
        loop {
            match self.event()? {
                EventData::SequenceEnd => return Ok(Content::List(items)),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Content, SyntaxError> {
        let mut entries: Vec<Entry> = Vec::new();
        loop {
            let event = self.event()?;
            if event == EventData::MappingEnd {
                return Ok(Content::Map(settle_merges(entries, self.dialect)));
            }
            let line = self.line;
            let error = |message: &str| SyntaxError::new(line, message);
            let Content::Scalar(key, style) = self.node(event, depth + 1)?.content else {
                return Err(error("a key must be text; put a value that starts with {{ in quotes"));
            };
            let event = self.event()?;
            let value = Node { line, ..self.node(event, depth + 1)? };
            if key == "<<" && style == Style::Plain {
                let sources = match value.content {
                    Content::List(items) => items,
                    _ => vec![value],
                };
                // Of several, the first counts.
                for source in sources.into_iter().rev() {
                    let Content::Map(more) = source.content else { return Err(error("<< merges only mappings")) };
                    entries.extend(more.into_iter().map(|(key, node)| (key, node, true)));
                }
            } else if style == Style::Plain && self.dialect == Dialect::Kubectl {
                let key = scalar::key(key).ok_or_else(|| error("a key must be text; put this one in quotes"))?;
                entries.push((key, value, false));
            } else {
                entries.push((key, value, false));
            }
        }
    }
}

/// Leaves out the entries that lose because of a `<<`. Keys that are written twice both stay.
fn settle_merges(entries: Vec<Entry>, dialect: Dialect) -> Vec<(String, Node)> {
    let mut losers = vec![false; entries.len()];
    if entries.iter().any(|(_, _, is_merged)| *is_merged) {
        let mut winners: HashMap<&str, (usize, bool)> = HashMap::new();
        for (index, (key, _, is_merged)) in entries.iter().enumerate() {
            match winners.get(key.as_str()).copied() {
                Some((_, false)) if *is_merged && dialect == Dialect::Ansible => {
                    losers[index] = true;
                    continue;
                }
                Some((earlier, was_merged)) => losers[earlier] = *is_merged || was_merged,
                None => {}
            }
            winners.insert(key, (index, *is_merged));
        }
    }
    entries.into_iter().zip(losers).filter(|(_, loses)| !loses).map(|((key, node, _), _)| (key, node)).collect()
}
