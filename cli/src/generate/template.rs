//! Turns a clusterctl template into objects.
//!
//! Defaults are the template author's YAML and go in before parsing. Values are the user's text and go in after it,
//! so a `#`, a quote or a newline in one changes nothing around it. The exception is a variable that has a line to
//! itself, from the first column: that is how templates leave room for a block of YAML.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail};
use regex::{Captures, Regex};

use super::fill::Filler;
use super::function::Segment;
use crate::manifest::expression::{Lookup, Piece, pieces};
use crate::manifest::finding::{self, Finding};
use crate::manifest::kinds::Kinds;
use crate::manifest::node::{Content, Node, Path, Style, resolve};
use crate::manifest::object::Object;
use crate::manifest::parse::{self, Input};
use crate::manifest::variables;
use crate::output;

/// Surrounds a value's number while the template is parsed. It is from Unicode's private range.
const MARK: char = '\u{e002}';
const NOTHING_GENERATED: &str = "nothing was generated";

/// The template with a mark in place of each value, and those values.
fn mark(template: &str, filler: &mut Filler) -> (String, Vec<String>) {
    let (mut text, mut values) = (String::new(), Vec::new());
    let pieces = pieces(template, true);
    for (index, piece) in pieces.iter().enumerate() {
        let ends_line = pieces.get(index + 1).is_none_or(
            |next| matches!(next, Piece::Text(text) if text.trim_start_matches([' ', '\t']).starts_with(['\r', '\n'])),
        );
        let is_block = ends_line && (text.is_empty() || text.ends_with('\n'));
        // An indented `${A/#x/key: x}` adds a field, or nothing.
        let may_vanish =
            ends_line && matches!(piece, Piece::Unsupported(_)) && text.trim_end_matches(' ').ends_with('\n');
        for segment in filler.piece(piece) {
            match segment {
                Segment::Yaml(yaml) => text += &yaml,
                Segment::Value(block) if is_block || may_vanish && block.is_empty() => text += &block.replace(MARK, ""),
                Segment::Value(value) => {
                    text += &format!("{MARK}{}{MARK}", values.len());
                    values.push(value);
                }
            }
        }
        let written = match piece {
            Piece::Text(written) | Piece::Unsupported(written) => written,
            Piece::Variable(variable) => variable.written,
        };
        filler.line += written.matches('\n').count();
    }
    (text, values)
}

pub fn render(template: &Input, lookup: Lookup) -> Result<Vec<Object>> {
    static MARKED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("{MARK}([0-9]+){MARK}")).expect("the pattern is valid"));
    if template.text.contains(MARK) {
        bail!("{} contains the character U+E002, which templates may not use", template.name);
    }
    let mut filler = Filler::new(lookup);
    let (text, values) = mark(&template.text, &mut filler);
    let at = |(line, message)| Finding { file: template.name.clone(), line, message, ..Default::default() };
    let mut findings: Vec<_> = filler.problems.into_iter().map(at).collect();
    finding::refuse(&findings, NOTHING_GENERATED)?;
    filler.warnings.into_iter().map(at).for_each(|warning| output::note(format_args!("warning: {warning}")));

    let file = Arc::from(template.name.as_str());
    let mut objects = Vec::new();
    for document in parse::documents(&text) {
        match document {
            Ok(node) if matches!(node.content, Content::Map(_)) => objects.extend(Object::unpack(&file, node)),
            Ok(node) => findings.push(at((node.line, "not an object; each document must be a mapping".into()))),
            Err(error) => findings.push(at((error.line, error.message))),
        }
    }
    let value = |found: &Captures| {
        found[1].parse().ok().and_then(|index: usize| values.get(index).cloned()).unwrap_or_default()
    };
    for object in &mut objects {
        object.node.walk(&Path::default(), &mut |_, node| {
            let mut filled = false;
            for text in variables::texts(node).into_iter().filter(|text| text.contains(MARK)) {
                *text = MARKED.replace_all(text, value).into_owned();
                filled = true;
            }
            if filled {
                variables::retype(node);
            }
        });
        for duplicate in object.duplicate_keys() {
            match duplicate.field.as_str() {
                // Two objects have run together, and the first would be lost.
                "kind" => findings.push(duplicate),
                // Published templates have these, and clusterctl takes them.
                _ => output::note(format_args!("warning: {duplicate} (the last one is used)")),
            }
        }
        Kinds::get().settle(object);
        object.node.walk(&Path::default(), &mut |_, node| settle_by_spelling(node));
    }
    finding::refuse(&findings, NOTHING_GENERATED)?;
    if objects.is_empty() {
        bail!("there are no objects in {}", template.name);
    }
    Ok(objects)
}

/// Where no schema has said that a value is text, it gets another type only if that changes none of its characters:
/// `3` and `true` do, `0123`, `1.30` and `no` do not.
fn settle_by_spelling(node: &mut Node) {
    let Content::Scalar(text, style @ Style::Filled) = &mut node.content else { return };
    if [('[', ']'), ('{', '}')].iter().any(|(open, close)| text.starts_with(*open) && text.ends_with(*close))
        && let Ok([Ok(parsed)]) = <[_; 1]>::try_from(parse::documents(text))
    {
        node.content = parsed.content;
        return;
    }
    let value = resolve(text, Style::Plain);
    if !text.is_empty() && (value.is_null() || !value.to_string().eq_ignore_ascii_case(text)) {
        *style = Style::Text;
    }
}
