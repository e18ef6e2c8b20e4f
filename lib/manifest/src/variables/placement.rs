//! Where in its document each variable stands, and whether its value is YAML there.

use std::collections::HashMap;

use super::Exemption;
use super::masked::{self, Blocks, Masked};
use crate::node::{Content, Node};
use crate::read::documents;
use crate::scalar::{MARK, Style};

pub struct Placement {
    /// `None` in a key.
    style: Option<Style>,
    /// It is all of its scalar or key.
    is_whole: bool,
    /// Within its scalar, the indentation of its line.
    inner_indentation: usize,
    /// It is a value of a Secret or ConfigMap, where quotes and `#` are likely part of a password.
    is_data: bool,
    pub is_exempt: bool,
}

/// By the variables' numbers. Those in comments, those that stand for blocks, and those in broken documents have none.
pub fn find(masked: &Masked, exemption: Option<Exemption>) -> HashMap<usize, Placement> {
    let mut placements = HashMap::new();
    for blocks in [Blocks::None, Blocks::FromFirstColumn, Blocks::All] {
        let parsed = documents(&masked.text(blocks));
        let is_complete = parsed.iter().all(Result::is_ok);
        for mut object in parsed.into_iter().flatten().flat_map(Node::into_objects) {
            let is_exempt_object = exemption.is_some_and(|it| (it.object)(&object));
            object.walk(&mut |path, node| {
                let style = if let Content::Scalar(_, style) = node.content { Some(style) } else { None };
                for text in node.texts().into_iter().filter(|text| text.contains(MARK)) {
                    let is_exempt_field = |it: Exemption| style.is_some() && (it.field)(path, &masked.reveal(text));
                    let is_exempt = is_exempt_object || exemption.is_some_and(is_exempt_field);
                    let is_data = matches!(path.keys()[..], ["data" | "stringData" | "binaryData", _]);
                    let (mut inner_indentation, mut searched) = (indentation(text), 0);
                    for (number, start) in masked::marks(text) {
                        if let Some(at) = text[searched..start].rfind('\n') {
                            inner_indentation = indentation(&text[searched + at + 1..]);
                        }
                        searched = start;
                        let is_whole = **text == masked::mark(number);
                        placements.entry(number).or_insert(Placement {
                            style,
                            is_whole,
                            inner_indentation,
                            is_data,
                            is_exempt,
                        });
                    }
                }
            });
        }
        if is_complete {
            break;
        }
    }
    placements
}

pub fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

impl Placement {
    pub fn is_unquoted(&self) -> bool {
        self.style == Some(Style::Plain)
    }

    /// Whether the template and the value both show that `value` is meant as YAML. `indentation` is that of the
    /// variable's line.
    pub fn takes_yaml(&self, masked: &Masked, number: usize, indentation: usize, value: &str) -> bool {
        let (before, after) = masked.neighbours(number);
        let is_in_brackets =
            before.trim_end().ends_with(['[', '{', ',']) && after.trim_start().starts_with([']', '}', ',']);
        match self.style {
            None | Some(Style::Plain) if self.is_whole && is_in_brackets => {
                documents(&format!("[{value}]")).iter().all(Result::is_ok)
            }
            Some(Style::Plain) if self.is_whole && !self.is_data => {
                masked.lone_indentation(number).is_some() || value.starts_with(['\r', '\n']) || is_in_quotes(value)
            }
            // clusterctl does not indent a value's later lines, so its users do that beforehand.
            Some(Style::Block) => {
                let margin = indentation.saturating_sub(self.inner_indentation).max(1);
                let mut later = value.lines().skip(1).filter(|line| !line.is_empty()).peekable();
                later.peek().is_some() && later.all(|line| self::indentation(line) >= margin)
            }
            _ => false,
        }
    }
}

fn is_in_quotes(value: &str) -> bool {
    ['"', '\''].iter().any(|quote| value.starts_with(*quote) && value.ends_with(*quote))
        && matches!(&documents(&format!("[{value}]"))[..],
            [Ok(Node { content: Content::List(items), .. })] if items.len() == 1)
}
