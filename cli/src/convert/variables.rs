//! Lets a template be parsed with its variables unfilled. `[${A}]` and `"${B:="b"}"` are YAML only once filled.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::manifest::expression::{Piece, pieces};

/// Surrounds a variable's number. It is from Unicode's private range.
const MARK: char = '\u{e003}';

/// A document with a harmless word in place of each variable.
pub struct Hidden<'a> {
    pub text: String,
    /// The line of the first variable that stands for a block of YAML. Such lines are left blank.
    pub block: Option<usize>,
    variables: Vec<&'a str>,
}

impl<'a> Hidden<'a> {
    /// `None` if there is nothing to hide.
    pub fn new(source: &'a str) -> Option<Self> {
        if !source.contains("${") || source.contains(MARK) {
            return None;
        }
        let mut hidden = Self { text: String::new(), block: None, variables: Vec::new() };
        for (index, line) in source.split_inclusive('\n').enumerate() {
            let pieces = pieces(line, false);
            if matches!(pieces.as_slice(), [Piece::Variable(_) | Piece::Unsupported(_), rest @ ..]
                if rest.iter().all(|piece| matches!(piece, Piece::Text(text) if text.trim().is_empty())))
            {
                hidden.block.get_or_insert(index + 1);
                hidden.text.push('\n');
                continue;
            }
            for piece in pieces {
                match piece {
                    Piece::Variable(variable) => hidden.hide(variable.written),
                    Piece::Unsupported(text) if text.ends_with('}') => hidden.hide(text),
                    Piece::Text(text) | Piece::Unsupported(text) => hidden.text += text,
                }
            }
        }
        Some(hidden)
    }

    fn hide(&mut self, variable: &'a str) {
        self.text += &format!("${MARK}{}{MARK}", self.variables.len());
        self.variables.push(variable);
    }

    pub fn reveal(&self, text: &str) -> String {
        static MARKED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&format!(r"\${MARK}([0-9]+){MARK}")).expect("the pattern is valid"));
        let variable = |found: &Captures| {
            found[1].parse().ok().and_then(|index: usize| self.variables.get(index).copied()).unwrap_or_default()
        };
        MARKED.replace_all(text, variable).into_owned()
    }
}
