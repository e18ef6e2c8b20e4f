//! Lets a text be parsed with its variables unfilled. `[${A}]` and `"${B:="b"}"` are YAML only once filled.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::expression::{Piece, pieces};
use crate::scalar::MARK;

static MARKED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"\${MARK}([0-9]+){MARK}")).expect("the pattern is valid"));

/// A word that means nothing to YAML.
pub fn mark(number: usize) -> String {
    format!("${MARK}{number}{MARK}")
}

/// The number of each mark in `text`, and where the mark starts.
pub fn marks(text: &str) -> impl Iterator<Item = (usize, usize)> {
    MARKED.captures_iter(text).filter_map(|found| Some((found[1].parse().ok()?, found.get(0)?.start())))
}

pub fn replace_marks<'a>(text: &str, replacement: impl Fn(usize) -> Option<&'a str>) -> String {
    MARKED.replace_all(text, |found: &Captures| found[1].parse().ok().and_then(&replacement).unwrap_or_default()).into()
}

/// Which of the variables that have a line to themselves are taken for blocks of YAML, and kept from the parser.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blocks {
    None,
    FromFirstColumn,
    All,
}

/// A text cut at its variables, which are known by their position in `pieces`.
pub struct Masked<'a> {
    pub(super) pieces: Vec<Piece<'a>>,
}

impl<'a> Masked<'a> {
    /// With `escapes`, `$$` stands for `$`. `None` if the text has the character that marks are made of.
    pub fn new(source: &'a str, escapes: bool) -> Option<Self> {
        (!source.contains(MARK)).then(|| Self { pieces: pieces(source, escapes) })
    }

    /// The text with a mark in place of each variable.
    pub fn text(&self, blocks: Blocks) -> String {
        let masked = |(number, piece): (usize, &Piece)| match (piece, self.lone_indentation(number), blocks) {
            (Piece::Text(text), ..) => (*text).to_owned(),
            // It runs to the end of its line, and may hold a closing quote.
            (Piece::Other(text), ..) if !text.ends_with('}') => format!("{}{}", mark(number), &text[2..]),
            (_, Some(0), Blocks::FromFirstColumn | Blocks::All) => String::new(),
            // Within a block of text this is no comment, and so the mark is still found.
            (_, Some(_), Blocks::All) => format!("#{}", mark(number)),
            _ => mark(number),
        };
        self.pieces.iter().enumerate().map(masked).collect()
    }

    /// Puts the variables back, as they were written.
    pub fn reveal(&self, text: &str) -> String {
        let written = |piece: &Piece<'a>| if piece.written().ends_with('}') { piece.written() } else { "${" };
        replace_marks(text, |number| self.pieces.get(number).map(written))
    }

    /// The first line that is nothing but a variable, from its first column.
    pub fn first_block_line(&self) -> Option<usize> {
        let first = (0..self.pieces.len()).find(|number| self.lone_indentation(*number) == Some(0))?;
        Some(self.pieces[..first].iter().map(|piece| piece.written().matches('\n').count()).sum::<usize>() + 1)
    }

    /// The text on each side of a variable, up to the next one.
    pub(super) fn neighbours(&self, number: usize) -> (&'a str, &'a str) {
        let text = |number: Option<usize>| match number.and_then(|number| self.pieces.get(number)) {
            Some(piece) => piece.written(),
            None => "\n",
        };
        (text(number.checked_sub(1)), text(Some(number + 1)))
    }

    /// The indentation of a variable that has its line to itself.
    pub(super) fn lone_indentation(&self, number: usize) -> Option<usize> {
        let (before, after) = self.neighbours(number);
        let above = before.trim_end_matches(' ');
        let is_alone = !matches!(self.pieces.get(number)?, Piece::Text(_))
            && above.ends_with('\n')
            && after.trim_start_matches([' ', '\t']).starts_with(['\r', '\n']);
        is_alone.then_some(before.len() - above.len())
    }
}
