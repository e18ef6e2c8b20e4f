//! Finds and fills the variables of a template's text.

use std::collections::{BTreeMap, BTreeSet};

use super::function::{Function, Segment};
use crate::manifest::expression::{Lookup, Piece, pieces};

/// What each use of a variable does without a value: `None` if it needs one.
pub type Defaults = BTreeMap<String, Option<String>>;

/// The template's variables, those within others too, each with its default if every use has one.
pub fn variables(template: &str) -> Defaults {
    let mut found = Defaults::new();
    collect(template, true, &mut found);
    found
}

fn collect(text: &str, escapes: bool, found: &mut Defaults) {
    for piece in pieces(text, escapes) {
        let (name, default, inner) = match piece {
            Piece::Text(_) => continue,
            Piece::Variable(variable) => {
                let default = variable.default.map(str::to_owned);
                (variable.name, default.clone(), Vec::from_iter(default))
            }
            Piece::Unsupported(text) => {
                let Some(function) = Function::parse(text) else { continue };
                let default = if function.is_default() { function.arguments.concat() } else { String::new() };
                (function.name, (!function.needs_value()).then_some(default), function.arguments)
            }
        };
        let known = found.entry(name.to_owned()).or_insert(default.clone());
        *known = known.take().filter(|_| default.is_some());
        inner.iter().for_each(|text| collect(text, false, found));
    }
}

/// Several times what a whole template may hold: `${A//a/${A}}` squares a value's size.
const MAX_FILLED_BYTES: usize = 64 << 20;

/// The messages come with their lines, and quote no value.
pub struct Filler<'a> {
    lookup: Lookup<'a>,
    pub line: usize,
    pub problems: Vec<(usize, String)>,
    pub warnings: Vec<(usize, String)>,
    missing: BTreeSet<String>,
    bytes: usize,
}

impl<'a> Filler<'a> {
    pub fn new(lookup: Lookup<'a>) -> Self {
        Self { lookup, line: 1, problems: Vec::new(), warnings: Vec::new(), missing: BTreeSet::new(), bytes: 0 }
    }

    /// What one piece becomes. No two values are next to each other in it.
    pub fn piece(&mut self, piece: &Piece) -> Vec<Segment> {
        let segments = match piece {
            _ if self.bytes > MAX_FILLED_BYTES => Vec::new(),
            Piece::Text(text) => vec![Segment::Yaml((*text).to_owned())],
            Piece::Variable(variable) => match (variable.value(self.lookup), variable.default) {
                (Some(value), _) => self.counted(value.len(), || vec![Segment::Value(value)]),
                (None, Some(default)) => self.inner(default),
                (None, None) => self.missing(variable.name),
            },
            Piece::Unsupported(text) => match Function::parse(text) {
                Some(function) => self.function(text, &function),
                None => self.refuse(text, "is not a variable; write ${NAME}, or $${ to keep it as text"),
            },
        };
        let mut joined: Vec<Segment> = Vec::new();
        for segment in segments {
            match (joined.last_mut(), segment) {
                (Some(Segment::Value(before)), Segment::Value(more)) => *before += &more,
                (_, segment) => joined.push(segment),
            }
        }
        if joined.len() > 1 {
            joined.retain(|segment| !segment.text().is_empty());
        }
        joined
    }

    /// A default or an argument, in which `$$` is no escape.
    fn inner(&mut self, text: &str) -> Vec<Segment> {
        pieces(text, false).iter().flat_map(|piece| self.piece(piece)).collect()
    }

    fn function(&mut self, written: &str, function: &Function) -> Vec<Segment> {
        let (name, value) = (function.name, (self.lookup)(function.name));
        if function.is_default() {
            let message = format!("as in clusterctl, ${{{name}{}…}} only gives a default", function.operator);
            self.warnings.push((self.line, message));
            return match value.filter(|value| !value.is_empty()) {
                Some(value) => self.counted(value.len(), || vec![Segment::Value(value)]),
                None => self.inner(&function.arguments.concat()),
            };
        }
        let value = match value {
            Some(value) => value,
            None if function.needs_value() => return self.missing(name),
            None => {
                self.warnings.push((self.line, format!("{name} is not set, and counts as empty")));
                String::new()
            }
        };
        let arguments: Vec<_> = function.arguments.iter().map(|argument| self.inner(argument)).collect();
        let inserted: usize = arguments.iter().skip(1).flatten().map(|segment| segment.text().len()).sum();
        let times = if function.operator == "//" { value.len() } else { 1 };
        let mut fault = None;
        let segments = self.counted(value.len().saturating_add(times.saturating_mul(inserted)), || {
            function.apply(&value, &arguments).map_err(|cause| fault = Some(cause)).unwrap_or_default()
        });
        fault.map_or(segments, |cause| self.refuse(written, cause))
    }

    fn counted(&mut self, bytes: usize, make: impl FnOnce() -> Vec<Segment>) -> Vec<Segment> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes <= MAX_FILLED_BYTES {
            return make();
        }
        let message = format!("the variables' values exceed the limit of {} MiB in all", MAX_FILLED_BYTES >> 20);
        self.problems.push((self.line, message));
        Vec::new()
    }

    fn refuse(&mut self, written: &str, cause: &str) -> Vec<Segment> {
        self.problems.push((self.line, format!("{} {cause}", console::truncate_str(written, 60, "…"))));
        Vec::new()
    }

    fn missing(&mut self, name: &str) -> Vec<Segment> {
        if self.missing.insert(name.to_owned()) {
            let message = format!("${{{name}}} is not set; export {name}, or write $${{{name}}} to keep it as text");
            self.problems.push((self.line, message));
        }
        Vec::new()
    }
}
