//! clusterctl's `${VARIABLE}`s.
//!
//! clusterctl pastes values into the text, and parses the result. A value that is meant as YAML goes in that way here
//! too. Any other goes in after parsing, so that a `#`, a quote or a line break in it changes nothing around it.
//!
//! ```text
//! expression -> masked -> placement -> evaluate, function -> Filled -> documents -> reveal
//! ```

mod evaluate;
mod expression;
mod function;
mod masked;
mod placement;

use std::collections::BTreeSet;

use self::evaluate::Evaluator;
pub use self::evaluate::{Defaults, defaults};
pub use self::expression::{Lookup, Piece, environment, pieces};
use self::function::Segment;
pub use self::masked::{Blocks, Masked};
use crate::node::{Content, Node, Path};
use crate::scalar::{MARK, Style};
use crate::{SyntaxError, documents};

const COMPARED_PER_DOCUMENT: usize = 200;

#[derive(Clone, Copy)]
pub enum Rules<'a> {
    /// clusterctl's: every variable is filled, also in comments, and `$$` is a `$`.
    Template,
    /// For a file that kubectl could apply as well: `$$` is no escape, and no variable counts as empty.
    Manifest(Exemption<'a>),
}

/// What is left as it is written.
#[derive(Clone, Copy)]
pub struct Exemption<'a> {
    pub object: &'a dyn Fn(&Node) -> bool,
    /// It gets the field's text too.
    pub field: &'a dyn Fn(&Path, &str) -> bool,
}

/// A problem or a warning.
pub struct Diagnostic {
    pub line: usize,
    /// The number of the variable that it is about.
    pub variable: usize,
    pub message: String,
}

/// Text that goes in after parsing.
pub struct Insertion {
    pub variable: usize,
    /// The variable, as it is written.
    pub written: String,
    pub is_exempt: bool,
    line: usize,
    text: String,
    /// It comes from a value, and is not the variable left standing.
    is_value: bool,
}

#[derive(Default)]
pub struct Filled {
    /// With a mark for each insertion.
    text: String,
    insertions: Vec<Insertion>,
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// Of the variables that were looked up.
    pub names: BTreeSet<String>,
}

pub fn fill(source: &str, rules: Rules, lookup: Lookup) -> Filled {
    let exemption = if let Rules::Manifest(exemption) = rules { Some(exemption) } else { None };
    let is_template = exemption.is_none();
    if !(source.contains("${") || is_template && source.contains("$$")) {
        return Filled { text: source.to_owned(), ..Default::default() };
    }
    let Some(masked) = Masked::new(source, is_template) else {
        let line = source.split(MARK).next().unwrap_or_default().matches('\n').count() + 1;
        let message = "a file with variables may not hold the character U+FDD1".into();
        return Filled { problems: vec![Diagnostic { line, variable: 0, message }], ..Default::default() };
    };
    let placements = placement::find(&masked, exemption);
    let mut evaluator = Evaluator::new(lookup, is_template.then(|| defaults(source)));
    let (mut filled, mut line, mut indentation) = (Filled::default(), 1, placement::indentation(source));
    for (number, piece) in masked.pieces.iter().enumerate() {
        let (written, placement, lone) = (piece.written(), placements.get(&number), masked.lone_indentation(number));
        let is_exempt = placement.is_some_and(|it| it.is_exempt);
        let insertion = |text: &str, is_value: bool| Insertion {
            variable: number,
            written: written.into(),
            is_exempt,
            line,
            text: text.into(),
            is_value,
        };
        let leave = |filled: &mut Filled| match placement.is_some_and(|it| it.is_unquoted()) && written.ends_with('}') {
            true => filled.insert(insertion(written, false)),
            // In quotes it may hold escapes, which are for the parser.
            false => {
                filled.insert(insertion("", false));
                filled.text += written;
            }
        };
        if matches!(piece, Piece::Text(_)) || (!is_template && placement.is_none() && lone.is_none()) {
            filled.text += written;
        } else if is_exempt {
            leave(&mut filled);
        } else {
            evaluator.place = (line, number);
            let problems = evaluator.problems.len();
            let segments = evaluator.piece(piece);
            let is_yaml = |value: &str| match placement {
                Some(placement) => segments.len() == 1 && placement.takes_yaml(&masked, number, indentation, value),
                None => lone == Some(0) || (lone.is_some() && segments.len() == 1),
            };
            if evaluator.problems.len() > problems {
                placement.iter().for_each(|_| leave(&mut filled));
            } else {
                for segment in &segments {
                    match segment {
                        // As with a value, the field decides whether the default of `${NAME:=007}` is a number.
                        Segment::Yaml(word) if !is_template && is_word(word) && !is_yaml(word) => {
                            filled.insert(insertion(word, true));
                        }
                        Segment::Yaml(yaml) => filled.text += yaml,
                        // A word in brackets is the same either way, but for its type.
                        Segment::Value(value) if is_yaml(value) && !(is_word(value) && placement.is_some()) => {
                            filled.text += &value.replace(MARK, "");
                        }
                        Segment::Value(value) => filled.insert(insertion(value, true)),
                    }
                }
            }
        }
        if let Some((_, last)) = written.rsplit_once('\n') {
            indentation = placement::indentation(last);
            line += written.matches('\n').count();
        }
    }
    let Evaluator { problems, mut warnings, names, .. } = evaluator;
    warnings.extend(filled.differences_from_clusterctl());
    Filled { problems, warnings, names, ..filled }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c))
}

impl Filled {
    fn insert(&mut self, insertion: Insertion) {
        self.text += &masked::mark(self.insertions.len());
        self.insertions.push(insertion);
    }

    /// Each has yet to go through [`Self::reveal`].
    pub fn documents(&self) -> Vec<Result<Node, SyntaxError>> {
        documents(&self.text)
    }

    /// Puts the values into `node`, and tells where each went. An unquoted scalar that gets one is [`Style::Filled`].
    pub fn reveal(&self, node: &mut Node) -> Vec<(Path, &Insertion)> {
        let mut found = Vec::new();
        if self.insertions.is_empty() {
            return found;
        }
        node.walk(&mut |path, node| {
            let before = found.len();
            for text in node.texts().into_iter().filter(|text| text.contains(MARK)) {
                let insertions = masked::marks(text).filter_map(|(number, _)| self.insertions.get(number));
                found.extend(insertions.map(|insertion| (path.clone(), insertion)));
                *text = self.with_values(text);
            }
            if let Content::Scalar(_, style @ Style::Plain) = &mut node.content
                && found[before..].iter().any(|(_, insertion)| insertion.is_value)
            {
                *style = Style::Filled;
            }
        });
        found
    }

    fn with_values(&self, text: &str) -> String {
        masked::replace_marks(text, |number| self.insertions.get(number).map(|it| it.text.as_str()))
    }

    /// Warns of each value that is kept as text, where clusterctl would read some of it as YAML and go on.
    fn differences_from_clusterctl(&self) -> Vec<Diagnostic> {
        let is_doubtful = |it: &Insertion| it.is_value && !it.text.is_empty() && !is_word(&it.text);
        if !self.insertions.iter().any(is_doubtful) {
            return Vec::new();
        }
        let mut warnings = Vec::new();
        for (ours, theirs) in self.documents().into_iter().zip(documents(&self.with_values(&self.text))) {
            let (Ok(mut ours), Ok(theirs)) = (ours, theirs) else { continue };
            let doubtful = self.reveal(&mut ours).into_iter().filter(|(_, it)| is_doubtful(it));
            // Each takes a search through the document.
            for (path, insertion) in doubtful.take(COMPARED_PER_DOCUMENT) {
                let differs = match [&ours, &theirs].map(|it| it.at(&path).map(|node| &node.content)) {
                    [Some(Content::Scalar(ours, _)), Some(Content::Scalar(theirs, _))] => ours.trim() != theirs.trim(),
                    // The field's schema may yet make it a list or a mapping.
                    [Some(Content::Scalar(ours, Style::Filled)), Some(_)] => !ours.starts_with(['[', '{']),
                    _ => false,
                };
                warnings.extend(differs.then(|| Diagnostic {
                    line: insertion.line,
                    variable: insertion.variable,
                    message: format!(
                        "the value of {} is kept exactly as it is; clusterctl would read some of it as YAML",
                        insertion.written
                    ),
                }));
            }
        }
        warnings
    }
}
