//! Text to documents. Works on the parser's events because findings need lines, and because a message
//! about a Secret must not quote the source.

use std::collections::{HashMap, HashSet};
use std::io::Read;

use anyhow::{Context, Result, bail};
use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Tag};

use super::node::{Content, Node, Style};

/// Several times the largest CRD bundles that providers ship.
pub const MAX_FILE_BYTES: u64 = 16 << 20;
/// Values in one file, counting what aliases repeat.
const MAX_NODES: usize = 1_000_000;
/// Text in one file, counting what aliases repeat.
const MAX_EXPANDED_BYTES: usize = 64 << 20;
const MAX_DEPTH: usize = 64;

/// A file's text, and what to call it in messages.
pub struct Input {
    pub name: String,
    pub text: String,
}

impl Input {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &std::path::Path) -> Result<Self> {
        let name = if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() };
        let source: Box<dyn Read> = if path == "-" {
            Box::new(std::io::stdin())
        } else if path.is_dir() {
            bail!("{name} is a folder; name the files in it");
        } else {
            Box::new(std::fs::File::open(path).with_context(|| format!("cannot read {name}"))?)
        };
        let mut bytes = Vec::new();
        source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
        Self::decode(name, &bytes)
    }

    pub fn decode(name: String, bytes: &[u8]) -> Result<Self> {
        if bytes.len() as u64 > MAX_FILE_BYTES {
            bail!("{name} is larger than the limit of {} MiB; split it", MAX_FILE_BYTES >> 20);
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        if malformed {
            let line = text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
            bail!("{name}:{line}: this is not UTF-8 text; save the file as UTF-8");
        }
        Ok(Self { name, text: text.into_owned() })
    }
}

#[derive(Debug)]
pub struct SyntaxError {
    pub line: usize,
    pub message: String,
}

/// The documents that are not empty, each parsed or not on its own. Duplicate keys are kept for the caller to report.
pub fn documents(text: &str) -> Vec<Result<Node, SyntaxError>> {
    documents_within(text, &mut Budget::default())
}

/// The same for a part of a file, whose limits hold for all its parts together.
pub fn documents_within(text: &str, budget: &mut Budget) -> Vec<Result<Node, SyntaxError>> {
    // Files that were joined with `cat` each bring their own byte-order mark.
    let text = &text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
    let mut documents = Vec::new();
    for (lines_before, part) in json_stream(text).unwrap_or_else(|| yaml_stream(text)) {
        let parser = Parser::new_from_str(part);
        let mut builder = Builder { parser, lines_before, anchors: HashMap::new(), budget };
        loop {
            match builder.document().transpose() {
                None => break,
                Some(Ok(node)) if node.is_null() => {}
                Some(Ok(node)) => documents.push(Ok(node)),
                Some(Err(mut error)) => {
                    // It looks like a space, and the parser trips only later.
                    let mut above = part.lines().take(error.line.saturating_sub(lines_before));
                    if let Some(index) = above.position(|line| line.contains('\u{a0}')) {
                        error.message += &format!("; line {} has a no-break space", lines_before + index + 1);
                    }
                    documents.push(Err(error));
                    break;
                }
            }
        }
        if budget.is_spent() {
            break;
        }
    }
    documents
}

/// Cuts before each `---` line, as kubectl does, so that one broken document does not hide the next. Each part
/// comes with the number of lines above it.
pub fn yaml_stream(text: &str) -> Vec<(usize, &str)> {
    let mut parts = Vec::new();
    let (mut start, mut start_line, mut offset, mut directives) = (0, 0, 0, false);
    for (number, line) in text.split_inclusive('\n').enumerate() {
        let rest = line.trim_start_matches('\u{feff}').strip_prefix("---");
        let separator = rest.is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace));
        // A directive belongs to the document after it.
        if (separator || line.starts_with("%YAML")) && !directives {
            parts.push((start_line, &text[start..offset]));
            (start, start_line) = (offset, number);
        }
        directives = line.starts_with("%YAML") || (directives && !separator);
        offset += line.len();
    }
    parts.push((start_line, &text[start..]));
    parts
}

/// JSON objects one after another, as `jq` prints them, are not YAML.
pub fn json_stream(text: &str) -> Option<Vec<(usize, &str)>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut parts, mut start, mut lines) = (Vec::new(), 0, 0);
    while let Some(value) = stream.next() {
        value.ok()?;
        let part = &text[start..stream.byte_offset()];
        parts.push((lines, part));
        lines += part.matches('\n').count();
        start = stream.byte_offset();
    }
    Some(parts)
}

#[derive(Clone, Copy, Default)]
pub struct Budget {
    nodes: usize,
    bytes: usize,
}

impl Budget {
    pub fn is_spent(self) -> bool {
        self.nodes > MAX_NODES || self.bytes > MAX_EXPANDED_BYTES
    }

    /// Counts a copy of `node`, and returns how deep it is.
    fn charge(&mut self, node: &Node) -> usize {
        self.nodes += 1;
        let below = match &node.content {
            Content::Scalar(text, _) => {
                self.bytes += text.len();
                None
            }
            Content::List(items) => items.iter().map(|item| self.charge(item)).max(),
            Content::Map(entries) => {
                self.bytes += entries.iter().map(|(key, _)| key.len()).sum::<usize>();
                entries.iter().map(|(_, node)| self.charge(node)).max()
            }
        };
        below.map_or(0, |depth| depth + 1)
    }
}

struct Builder<'a, 'b> {
    parser: Parser<'a, serde_saphyr::granit_parser::StrInput<'a>>,
    lines_before: usize,
    anchors: HashMap<usize, Node>,
    budget: &'b mut Budget,
}

fn error(line: usize, message: impl Into<String>) -> SyntaxError {
    SyntaxError { line, message: message.into() }
}

impl<'a> Builder<'a, '_> {
    fn event(&mut self) -> Result<(Event<'a>, usize), SyntaxError> {
        loop {
            match self.parser.next_event() {
                None => return Ok((Event::StreamEnd, self.lines_before)),
                Some(Ok((Event::Comment(..), _))) => {}
                Some(Ok((event, span))) => return Ok((event, self.lines_before + span.start.line())),
                Some(Err(cause)) => {
                    let message = format!("not valid YAML at column {}: {}", cause.marker().col() + 1, cause.info());
                    return Err(error(self.lines_before + cause.marker().line(), message));
                }
            }
        }
    }

    fn document(&mut self) -> Result<Option<Node>, SyntaxError> {
        loop {
            match self.event()? {
                (Event::StreamEnd, _) => return Ok(None),
                (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => {}
                (event, line) => {
                    let node = self.node(event, line, 0)?;
                    // A line that is indented too little ends the document early; that must not pass for a whole one.
                    self.event()?;
                    return Ok(Some(node));
                }
            }
        }
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<Node, SyntaxError> {
        self.budget.nodes += 1;
        self.within_limits(line, depth)?;
        let style = scalar_style(event.tag(), line)?;
        let (content, anchor) = match event {
            Event::Scalar(text, written, anchor, _) => {
                let style = style.unwrap_or(if written == ScalarStyle::Plain { Style::Plain } else { Style::Text });
                (Content::Scalar(text.into_owned(), style), anchor)
            }
            Event::SequenceStart(_, anchor, _) => (self.list(depth)?, anchor),
            Event::MappingStart(_, anchor, _) => (self.map(depth)?, anchor),
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).ok_or_else(|| error(line, "an alias refers to itself"))?;
                let height = self.budget.charge(node);
                self.within_limits(line, depth + height)?;
                (node.content.clone(), 0)
            }
            _ => return Err(error(line, "not valid YAML: the document ends too early")),
        };
        let node = Node { line, content };
        if anchor != 0 {
            self.budget.charge(&node);
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn within_limits(&self, line: usize, depth: usize) -> Result<(), SyntaxError> {
        if depth > MAX_DEPTH {
            return Err(error(line, format!("nested deeper than the limit of {MAX_DEPTH} levels")));
        }
        if self.budget.is_spent() {
            let limit = format!("{MAX_NODES} values or {} MiB", MAX_EXPANDED_BYTES >> 20);
            return Err(error(line, format!("with its aliases expanded, the file exceeds the limit of {limit}")));
        }
        Ok(())
    }

    fn list(&mut self, depth: usize) -> Result<Content, SyntaxError> {
        let mut items = Vec::new();
        loop {
            match self.event()? {
                (Event::SequenceEnd, _) => return Ok(Content::List(items)),
                (event, line) => items.push(self.node(event, line, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Content, SyntaxError> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        loop {
            let (event, line) = self.event()?;
            if matches!(event, Event::MappingEnd) {
                break;
            }
            let Content::Scalar(key, style) = self.node(event, line, depth + 1)?.content else {
                return Err(error(line, "a key must be text; put a value that starts with {{ in quotes"));
            };
            let (event, value_line) = self.event()?;
            let content = self.node(event, value_line, depth + 1)?.content;
            if key != "<<" || style != Style::Plain {
                entries.push((key, Node { line, content }));
                continue;
            }
            let sources = match content {
                Content::List(items) => items,
                content => vec![Node { line, content }],
            };
            for source in sources {
                let Content::Map(more) = source.content else { return Err(error(line, "<< merges only mappings")) };
                merged.extend(more);
            }
        }
        if !merged.is_empty() {
            let mut present: HashSet<_> = entries.iter().map(|(key, _)| key.clone()).collect();
            entries.extend(merged.into_iter().filter(|(key, _)| present.insert(key.clone())));
        }
        Ok(Content::Map(entries))
    }
}

fn scalar_style(tag: Option<&Tag>, line: usize) -> Result<Option<Style>, SyntaxError> {
    match tag.map(Tag::core_suffix) {
        None | Some(Some("map" | "seq")) => Ok(None),
        Some(Some("str")) => Ok(Some(Style::Text)),
        Some(Some("int" | "float" | "bool" | "null")) => Ok(Some(Style::Plain)),
        Some(_) => Err(error(line, "this YAML tag is not supported; put a value that starts with ! in quotes")),
    }
}
