//! What each variable of a text stands for.

use std::collections::{BTreeMap, BTreeSet};

use super::Diagnostic;
use super::expression::{Lookup, Piece, pieces};
use super::function::{Function, Segment};

/// What each variable stands for without a value: `None` if it needs one.
pub type Defaults = BTreeMap<String, Option<String>>;

/// The template's variables, those within others too. As in clusterctl, the first use of each gives its default.
pub fn defaults(template: &str) -> Defaults {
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
            Piece::Other(text) => {
                let Some(function) = Function::parse(text) else { continue };
                let default = if function.is_default() { function.arguments.concat() } else { String::new() };
                (function.name, (!function.needs_value()).then_some(default), function.arguments)
            }
        };
        found.entry(name.to_owned()).or_insert(default);
        inner.iter().for_each(|text| collect(text, false, found));
    }
}

/// Several times what a whole template may hold: `${A//a/${A}}` squares a value's size.
const MAX_FILLED_BYTES: usize = 64 << 20;

/// The messages quote no value.
pub struct Evaluator<'a> {
    lookup: Lookup<'a>,
    /// Of a template, where a variable may count as empty. Otherwise each must have a value or a default.
    defaults: Option<Defaults>,
    /// The line and the number of the variable at hand.
    pub place: (usize, usize),
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    pub names: BTreeSet<String>,
    missing: BTreeSet<String>,
    bytes: usize,
}

impl<'a> Evaluator<'a> {
    pub fn new(lookup: Lookup<'a>, defaults: Option<Defaults>) -> Self {
        let (problems, warnings, names, missing) = Default::default();
        Self { lookup, defaults, place: (1, 0), problems, warnings, names, missing, bytes: 0 }
    }

    fn diagnostic(&self, message: String) -> Diagnostic {
        Diagnostic { line: self.place.0, variable: self.place.1, message }
    }

    fn value(&mut self, name: &str) -> Option<String> {
        self.names.insert(name.to_owned());
        (self.lookup)(name)
    }

    /// What one piece becomes. No two values are next to each other in it.
    pub fn piece(&mut self, piece: &Piece) -> Vec<Segment> {
        let segments = match piece {
            _ if self.bytes > MAX_FILLED_BYTES => Vec::new(),
            Piece::Text(text) => vec![Segment::Yaml((*text).to_owned())],
            // As in clusterctl, an empty value gives way to a default.
            Piece::Variable(variable) => match (self.value(variable.name), variable.default) {
                (Some(value), default) if !value.is_empty() || default.is_none() => {
                    self.counted(value.len(), || vec![Segment::Value(value)])
                }
                (_, Some(default)) => self.inner(default),
                (_, None) => Vec::from_iter(self.unset(variable.name, false).map(Segment::Value)),
            },
            Piece::Other(text) => match Function::parse(text) {
                Some(function) => self.function(text, &function),
                None if self.defaults.is_none() => self.refuse(
                    text,
                    "is not a variable; write ${NAME}, or annotate the object with \
                     rudderpost.cluster.x-k8s.io/literal: \"true\" to keep it as text",
                ),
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
        let (name, value) = (function.name, self.value(function.name));
        if function.is_default() {
            let message = format!("as in clusterctl, ${{{name}{}…}} only gives a default", function.operator);
            self.warnings.push(self.diagnostic(message));
            return match value.filter(|value| !value.is_empty()) {
                Some(value) => self.counted(value.len(), || vec![Segment::Value(value)]),
                None => self.inner(&function.arguments.concat()),
            };
        }
        let Some(value) = value.or_else(|| self.unset(name, !function.needs_value())) else { return Vec::new() };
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
        self.problems.push(self.diagnostic(message));
        Vec::new()
    }

    fn refuse(&mut self, written: &str, cause: &str) -> Vec<Segment> {
        let shown = &written[..written.floor_char_boundary(60)];
        let cut = if shown.len() < written.len() { "…" } else { "" };
        self.problems.push(self.diagnostic(format!("{shown}{cut} {cause}")));
        Vec::new()
    }

    /// The empty text, where clusterctl takes that for a variable that has neither a value nor a default here.
    fn unset(&mut self, name: &str, is_optional: bool) -> Option<String> {
        let message = match &self.defaults {
            Some(defaults) if is_optional || defaults.get(name).is_some_and(Option::is_some) => {
                self.warnings.push(self.diagnostic(format!("{name} is not set, and counts as empty")));
                return Some(String::new());
            }
            Some(_) if !self.missing.insert(name.to_owned()) => return None,
            Some(_) => format!("${{{name}}} is not set; export {name}, or write $${{{name}}} to keep it as text"),
            None => format!("${{{name}}} is not set; export {name}, or write the value here"),
        };
        self.problems.push(self.diagnostic(message));
        None
    }
}
