//! From bytes to documents.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use crate::node::Node;
use crate::{Budget, Dialect, SyntaxError, json, yaml};

/// UTF-8, or the encoding that a byte-order mark names.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, SyntaxError> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
        return Err(SyntaxError::new(line, "this is not UTF-8 text; save the file as UTF-8"));
    }
    Ok(text)
}

/// The documents that are not empty, each parsed or not on its own. Duplicate keys are kept for the caller to report.
pub fn documents(text: &str) -> Vec<Result<Node, SyntaxError>> {
    documents_within(text, Dialect::Kubectl, &mut Budget::default())
}

/// The same for a part of a file, whose limits hold for all its parts together.
pub fn documents_within(text: &str, dialect: Dialect, budget: &mut Budget) -> Vec<Result<Node, SyntaxError>> {
    // Files that were joined with `cat` each bring their own byte-order mark.
    let text = &text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
    let mut documents = Vec::new();
    for (lines_before, part) in yaml_stream(text) {
        match json_stream(part).filter(|_| lines_before == 0) {
            Some(values) => {
                for (lines_before, value) in values {
                    documents.extend((!budget.is_spent()).then(|| json::read(value, lines_before, budget)));
                }
            }
            None => documents.extend(yaml::read(part, lines_before, dialect, budget)),
        }
        if budget.is_spent() {
            break;
        }
    }
    documents
}

/// Cuts before each `---` line, as kubectl does, so that one broken document does not hide the next. Each part
/// comes with the number of lines above it.
pub fn yaml_stream(text: &str) -> Vec<(usize, &str)> {
    let mut parts = Vec::new();
    let (mut start, mut start_line, mut offset, mut directives) = (0, 0, 0, false);
    for (number, line) in text.split_inclusive('\n').enumerate() {
        let rest = line.trim_start_matches('\u{feff}').strip_prefix("---");
        let separator = rest.is_some_and(|rest| rest.chars().next().is_none_or(|c| c.is_whitespace() || c == '#'));
        // A directive belongs to the document after it.
        if (separator || line.starts_with("%YAML")) && !directives {
            parts.push((start_line, &text[start..offset]));
            (start, start_line) = (offset, number);
        }
        directives = line.starts_with("%YAML") || (directives && !separator);
        offset += line.len();
    }
    parts.push((start_line, &text[start..]));
    parts
}

/// JSON objects one after another, as `jq` prints them, are not YAML.
pub fn json_stream(text: &str) -> Option<Vec<(usize, &str)>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut parts, mut start, mut lines) = (Vec::new(), 0, 0);
    while let Some(value) = stream.next() {
        value.ok()?;
        let part = &text[start..stream.byte_offset()];
        parts.push((lines, part));
        lines += part.matches('\n').count();
        start = stream.byte_offset();
    }
    Some(parts)
}
