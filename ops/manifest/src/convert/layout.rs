//! Writes a changed document the way it was written: with its comments, quotes, short lists and list indentation.
//!
//! A serializer would lose the comments, and would quote or unquote a `${VARIABLE}`, which decides its type.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use rudderpost_manifest::{Content, Node, Style, needs_escape, resolve};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

/// What a parsed document no longer shows.
#[derive(Default)]
pub struct Layout {
    /// It begins with a `---` line.
    separated: bool,
    /// A list's dashes stand under its key, as kubectl writes them.
    flush_lists: bool,
    comments: Vec<Comment>,
    /// How each quoted text of one line was spelt, by its line and value.
    quoted: HashMap<(usize, String), String>,
    /// The unquoted scalars and keys, which are known to need no quotes.
    unquoted: BTreeSet<String>,
}

struct Comment {
    line: usize,
    /// It follows something else on its line.
    trailing: bool,
    text: String,
}

/// A line of output, with the line that it came from unless it is the inside of a block of text.
struct Line {
    origin: Option<usize>,
    text: String,
}

impl Layout {
    /// `source` must have been parsed without an error.
    pub fn read(source: &str) -> Self {
        static FIRST_LIST: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?m)^( *)\w+: *\r?\n( *)- ").expect("the pattern is valid"));
        let source = &source.replace("\n\u{feff}", "\n");
        let source = source.trim_start_matches('\u{feff}');
        let lines: Vec<_> = source.lines().collect();
        let mut layout = Self {
            separated: source.starts_with("---") || source.starts_with("%YAML"),
            flush_lists: FIRST_LIST.captures(source).is_some_and(|found| found[1] == found[2]),
            ..Default::default()
        };
        let mut parser = Parser::new_from_str(source);
        while let Some(Ok((event, span))) = parser.next_event() {
            let line = span.start.line();
            match event {
                Event::StreamEnd => break,
                Event::Comment(text, _) => {
                    let trailing =
                        lines.get(line.wrapping_sub(1)).is_some_and(|all| !all.trim_start().starts_with('#'));
                    layout.comments.push(Comment { line, trailing, text: format!("#{}", text.trim_end()) });
                }
                Event::Scalar(text, ScalarStyle::Plain, ..) => drop(layout.unquoted.insert(text.into_owned())),
                Event::Scalar(text, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted, ..) => {
                    let is_whole = |it: &&str| ['"', '\''].iter().any(|q| it.starts_with(*q) && it.ends_with(*q));
                    let spelling = span.slice(source).filter(is_whole).filter(|it| !it.contains(['\n', '\r']));
                    layout.quoted.extend(spelling.map(|spelling| ((line, text.into_owned()), spelling.to_owned())));
                }
                _ => {}
            }
        }
        layout
    }

    /// Puts the variables back that were hidden when it was read.
    pub fn reveal(&mut self, reveal: &dyn Fn(&str) -> String) {
        self.comments.iter_mut().for_each(|comment| comment.text = reveal(&comment.text));
        self.quoted = self.quoted.iter().map(|((line, text), spelt)| ((*line, reveal(text)), reveal(spelt))).collect();
        self.unquoted = self.unquoted.iter().map(|text| reveal(text)).collect();
    }

    pub fn write(&self, documents: &[Node]) -> String {
        let mut lines = Vec::new();
        for (index, document) in documents.iter().enumerate() {
            if self.separated || index > 0 {
                lines.push(Line { origin: None, text: "---".into() });
            }
            self.item(document, String::new(), 0, &mut lines);
        }
        self.with_comments(&lines)
    }

    /// Writes a document or a list's item, whose first line starts with `lead`.
    fn item(&self, node: &Node, mut lead: String, indent: usize, lines: &mut Vec<Line>) {
        let mut next_lead = || std::mem::replace(&mut lead, " ".repeat(indent));
        match &node.content {
            Content::Map(entries) if !entries.is_empty() => {
                for (key, value) in entries {
                    self.field(format!("{}{}:", next_lead(), self.key(key)), value, indent, lines);
                }
            }
            Content::List(items) if !items.is_empty() => {
                items.iter().for_each(|item| self.item(item, next_lead() + "- ", indent + 2, lines));
            }
            _ => self.leaf(next_lead(), node, indent.max(2), lines),
        }
    }

    fn field(&self, head: String, value: &Node, indent: usize, lines: &mut Vec<Line>) {
        let indent = match &value.content {
            Content::Map(entries) if !entries.is_empty() => indent + 2,
            Content::List(items) if self.on_one_line(value.line, items).is_none() => {
                indent + if self.flush_lists { 0 } else { 2 }
            }
            _ => return self.leaf(head + " ", value, indent + 2, lines),
        };
        lines.push(Line { origin: Some(value.line), text: head });
        self.item(value, " ".repeat(indent), indent, lines);
    }

    /// A list of scalars that stood on its key's line, and so in brackets.
    fn on_one_line(&self, line: usize, items: &[Node]) -> Option<String> {
        let scalar = |item: &Node| match &item.content {
            Content::Scalar(text, style) if item.line == line && !text.is_empty() => {
                Some(self.scalar(line, text, *style))
            }
            _ => None,
        };
        Some(format!("[{}]", items.iter().map(scalar).collect::<Option<Vec<_>>>()?.join(", ")))
    }

    fn leaf(&self, lead: String, node: &Node, indent: usize, lines: &mut Vec<Line>) {
        let origin = Some(node.line);
        let text = match &node.content {
            Content::Map(_) => "{}".into(),
            Content::List(items) => self.on_one_line(node.line, items).unwrap_or_default(),
            Content::Scalar(text, style)
                if style.is_text() && self.spelling(node.line, text).is_none() && self.suits_block(text) =>
            {
                let (body, chomping) = match text.strip_suffix('\n') {
                    Some(body) => (body, if body.ends_with('\n') { "+" } else { "" }),
                    None => (text.as_str(), "-"),
                };
                let indicator = if body.trim_start_matches('\n').starts_with([' ', '\t']) { "2" } else { "" };
                lines.push(Line { origin, text: format!("{lead}|{indicator}{chomping}") });
                let indented = |line: &str| if line.is_empty() { String::new() } else { " ".repeat(indent) + line };
                return lines.extend(body.split('\n').map(|line| Line { origin: None, text: indented(line) }));
            }
            Content::Scalar(text, style) => self.scalar(node.line, text, *style),
        };
        lines.push(Line { origin, text: (lead + &text).trim_end_matches(' ').to_owned() });
    }

    /// A variable's default in a block has no escapes, and must get none.
    fn suits_block(&self, text: &str) -> bool {
        let needs_one = text.contains('\n') || text.contains("${") && text.contains(['"', '\\']);
        let has_blank_end = text.trim_end_matches('\n').rsplit('\n').next().is_some_and(|last| last.trim().is_empty());
        needs_one && !has_blank_end && !text.contains(|c| needs_escape(c) && c != '\n' && c != '\t')
    }

    fn spelling(&self, line: usize, text: &str) -> Option<&String> {
        self.quoted.get(&(line, text.to_owned()))
    }

    fn scalar(&self, line: usize, text: &str, style: Style) -> String {
        match style {
            _ if style.is_text() => self.spelling(line, text).cloned().unwrap_or_else(|| in_quotes(text)),
            _ if text.is_empty() || self.is_safe_unquoted(text) => text.to_owned(),
            _ => in_quotes(text),
        }
    }

    fn key(&self, key: &str) -> String {
        let is_text = key != "<<" && resolve(key, Style::Plain).is_string();
        if is_text && self.is_safe_unquoted(key) { key.to_owned() } else { in_quotes(key) }
    }

    fn is_safe_unquoted(&self, text: &str) -> bool {
        // What the rules make is a word or a number, or a part of what was unquoted.
        let is_word = text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '$')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "${}./_-:=".contains(c))
            && !text.ends_with(':');
        is_word || self.unquoted.contains(text) && !text.contains('\n')
    }

    /// A comment goes with its own line's field if that is still there, and otherwise above the next one.
    fn with_comments(&self, lines: &[Line]) -> String {
        let mut spans = BTreeMap::<usize, (usize, usize)>::new();
        for (index, origin) in lines.iter().enumerate().filter_map(|(index, line)| Some((index, line.origin?))) {
            spans.entry(origin).or_insert((index, index)).1 = index;
        }
        let (mut above, mut after) = (vec![Vec::new(); lines.len() + 1], vec![None; lines.len()]);
        for Comment { line, trailing, text } in &self.comments {
            match spans.range(line..).next() {
                Some((origin, (_, last))) if *trailing && origin == line => after[*last] = Some(text),
                Some((_, (first, _))) => above[*first].push(text),
                None => above[lines.len()].push(text),
            }
        }
        let mut output = String::new();
        for (index, comments) in above.iter().enumerate() {
            let line = lines.get(index).map(|line| line.text.as_str());
            let indent = line.map_or("", |line| &line[..line.len() - line.trim_start().len()]);
            output.extend(comments.iter().map(|comment| format!("{indent}{comment}\n")));
            output.extend(line.map(|line| match after[index] {
                Some(comment) => format!("{line} {comment}\n"),
                None => format!("{line}\n"),
            }));
        }
        output
    }
}

fn in_quotes(text: &str) -> String {
    let escape = |c: char| if needs_escape(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    serde_json::Value::from(text).to_string().chars().map(escape).collect()
}
