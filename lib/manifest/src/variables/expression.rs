//! clusterctl's variable syntax: `${NAME}` and `${NAME:=default}`.

use std::sync::LazyLock;

use regex::Regex;

/// Gives a variable's value.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

#[derive(Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(&'a str),
    Variable(Variable<'a>),
    /// Any other `${`: a function such as `${NAME%suffix}`, or a mistake.
    Other(&'a str),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Variable<'a> {
    /// The whole of it, with its braces.
    pub written: &'a str,
    pub name: &'a str,
    pub default: Option<&'a str>,
}

impl<'a> Piece<'a> {
    pub fn written(&self) -> &'a str {
        match self {
            Self::Text(written) | Self::Other(written) => written,
            Self::Variable(variable) => variable.written,
        }
    }
}

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)^\$\{\s*([A-Za-z_][A-Za-z0-9_]*)\s*(?::?[=-](.*))?\}$").expect("the pattern is valid")
});

/// Defaults hold defaults, and are expanded by recursion.
const MAX_NESTING: usize = 8;
/// How far the end of a variable is looked for beyond its line.
const MAX_LOOSE_BYTES: usize = 4096;

/// Splits `text` at each `${…}`. With `escapes` it is a template, in which `$$` stands for `$`.
pub fn pieces(text: &str, escapes: bool) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let (mut start, mut next) = (0, 0);
    while let Some(at) = text[next..].find('$').map(|offset| next + offset) {
        next = at + 1;
        let rest = &text[at..];
        let (piece, length) = if escapes && rest.starts_with("$$") {
            (Piece::Text("$"), 2)
        } else if rest.starts_with("${") {
            let closed = closed_length(rest).or_else(|| loosely_closed_length(rest).filter(|_| escapes));
            let length = closed.unwrap_or_else(|| rest.find('\n').unwrap_or(rest.len()));
            let variable = closed.and_then(|_| VARIABLE.captures(&rest[..length])).and_then(|found| {
                let (name, default) = (found.get(1)?.as_str(), found.get(2).map(|part| part.as_str()));
                Some(Variable { written: &rest[..length], name, default })
            });
            (variable.map_or(Piece::Other(&rest[..length]), Piece::Variable), length)
        } else {
            continue;
        };
        pieces.extend((start < at).then(|| Piece::Text(&text[start..at])));
        pieces.push(piece);
        (start, next) = (at + length, at + length);
    }
    pieces.extend((start < text.len()).then(|| Piece::Text(&text[start..])));
    pieces
}

fn closed_length(expression: &str) -> Option<usize> {
    let mut depth = 0;
    for (index, character) in expression.char_indices() {
        match character {
            '{' if depth < MAX_NESTING => depth += 1,
            '}' if depth == 1 => return Some(index + 1),
            '}' => depth -= 1,
            '{' | '\n' => return None,
            _ => {}
        }
    }
    None
}

/// In a template a default may span lines or hold a lone `{`, and then ends at the first `}`.
fn loosely_closed_length(expression: &str) -> Option<usize> {
    let window = &expression[..expression.floor_char_boundary(MAX_LOOSE_BYTES)];
    let inside = window.get(2..)?.split("${").next()?;
    Some(inside.find('}')? + 3)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variable<'a>(written: &'a str, name: &'a str, default: Option<&'a str>) -> Piece<'a> {
        Piece::Variable(Variable { written, name, default })
    }

    #[test]
    fn finds_variables_and_defaults_and_leaves_bare_dollars() {
        assert_eq!(
            pieces("$a-${ A }${B:=${C:-{}}} $(d)", false),
            [
                Piece::Text("$a-"),
                variable("${ A }", "A", None),
                variable("${B:=${C:-{}}}", "B", Some("${C:-{}}")),
                Piece::Text(" $(d)")
            ]
        );
    }

    #[test]
    fn a_doubled_dollar_escapes_only_in_templates() {
        assert_eq!(pieces("$${A}", true), [Piece::Text("$"), Piece::Text("{A}")]);
        assert_eq!(pieces("kill $$", false), [Piece::Text("kill $$")]);
    }

    #[test]
    fn other_forms_and_unclosed_ones_are_set_apart() {
        assert_eq!(pieces("${A%.*}${B\n}", false), [Piece::Other("${A%.*}"), Piece::Other("${B"), Piece::Text("\n}")]);
    }
}
