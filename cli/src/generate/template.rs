//! Fills a clusterctl template.
//!
//! Defaults are the template author's YAML and go in before parsing. Values are the user's text and go in after it,
//! so a `#`, a quote or a newline in one changes nothing around it. The exception is a variable that has a line to
//! itself, from the first column: that is how templates leave room for a block of YAML.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail};
use regex::{Captures, Regex};

use crate::manifest::expression::{Lookup, Piece, pieces};
use crate::manifest::finding::{self, Finding};
use crate::manifest::node::Path;
use crate::manifest::object::Object;
use crate::manifest::parse::{self, Input};
use crate::manifest::variables;

/// Surrounds a value's number while the template is parsed. It is from Unicode's private range.
const MARK: char = '\u{e002}';

/// The template's variables, each with its default if every use has one.
pub fn variables(template: &str) -> BTreeMap<&str, Option<&str>> {
    let mut found = BTreeMap::new();
    for piece in pieces(template, true) {
        if let Piece::Variable(variable) = piece {
            let default = found.entry(variable.name).or_insert(variable.default);
            *default = default.filter(|_| variable.default.is_some());
        }
    }
    found
}

struct Marker<'a> {
    lookup: Lookup<'a>,
    text: String,
    values: Vec<String>,
    missing: BTreeSet<String>,
    unsupported: Vec<(usize, String)>,
}

impl Marker<'_> {
    fn add(&mut self, template: &str) {
        let pieces = pieces(template, true);
        for (index, piece) in pieces.iter().enumerate() {
            match piece {
                Piece::Text(text) => self.text += text,
                Piece::Unsupported(text) => {
                    self.unsupported.push((self.text.matches('\n').count() + 1, (*text).into()))
                }
                Piece::Variable(variable) => {
                    let ends_line = pieces
                        .get(index + 1)
                        .is_none_or(|next| matches!(next, Piece::Text(text) if text.starts_with(['\r', '\n'])));
                    match (variable.value(self.lookup), variable.default) {
                        (Some(block), _) if ends_line && self.text.ends_with('\n') => {
                            self.text += &block.replace(MARK, "")
                        }
                        (Some(value), _) => {
                            self.text += &format!("{MARK}{}{MARK}", self.values.len());
                            self.values.push(value);
                        }
                        (None, Some(default)) => self.add(default),
                        (None, None) => drop(self.missing.insert(variable.name.to_owned())),
                    }
                }
            }
        }
    }
}

pub fn render(template: &Input, lookup: Lookup) -> Result<Vec<Object>> {
    static MARKED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("{MARK}([0-9]+){MARK}")).expect("the pattern is valid"));
    if template.text.contains(MARK) {
        bail!("{} contains the character U+E002, which templates may not use", template.name);
    }
    let mut marker =
        Marker { lookup, text: String::new(), values: Vec::new(), missing: BTreeSet::new(), unsupported: Vec::new() };
    marker.add(&template.text);
    let at = |line, message| Finding { file: template.name.clone(), line, message, ..Default::default() };
    let unsupported = marker.unsupported.iter().map(|(line, text)| {
        at(
            *line,
            format!("{text} is not supported; use ${{NAME}} or ${{NAME:=default}}, or write $${{ to keep it as text"),
        )
    });
    let mut findings: Vec<_> = unsupported.collect();
    findings.extend(marker.missing.iter().map(|name| {
        let line = template.text.lines().position(|line| variables(line).contains_key(name.as_str()));
        at(
            line.unwrap_or_default() + 1,
            format!("${{{name}}} is not set; export {name}, or write $${{{name}}} to keep it as text"),
        )
    }));
    finding::refuse(&findings, "nothing was generated")?;

    let file = Arc::from(template.name.as_str());
    let mut objects = Vec::new();
    for document in parse::documents(&marker.text) {
        match document {
            Ok(node) => objects.extend(Object::unpack(&file, node)),
            Err(error) => findings.push(at(error.line, error.message)),
        }
    }
    let value = |found: &Captures| {
        found[1].parse().ok().and_then(|index: usize| marker.values.get(index).cloned()).unwrap_or_default()
    };
    for object in &mut objects {
        object.node.walk(&Path::default(), &mut |_, node| {
            let mut whole = false;
            for text in variables::texts(node).into_iter().filter(|text| text.contains(MARK)) {
                whole = MARKED.find(text).is_some_and(|found| found.len() == text.len());
                *text = MARKED.replace_all(text, value).into_owned();
            }
            if whole {
                variables::retype(node);
            }
        });
    }
    finding::refuse(&findings, "nothing was generated")?;
    if objects.is_empty() {
        bail!("there are no objects in {}", template.name);
    }
    Ok(objects)
}
