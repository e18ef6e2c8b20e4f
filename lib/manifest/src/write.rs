//! YAML and JSON that kubectl reads back unchanged, and in which a terminal finds no command.

use std::sync::LazyLock;

use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};
use regex::Regex;
use serde::Serialize;

use crate::node::{Content, Node};
use crate::{Style, json, scalar};

#[derive(Debug, thiserror::Error)]
#[error("cannot write the output: {0}")]
pub struct WriteError(String);

fn failed(cause: impl ToString) -> WriteError {
    WriteError(cause.to_string())
}

/// YAML 1.1 takes some of these for line breaks, and allows others only as escapes.
pub fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Indented JSON, without a line break at its end.
pub fn to_json_text(value: &impl Serialize) -> Result<String, WriteError> {
    let mut text = String::new();
    for character in serde_json::to_string_pretty(value).map_err(failed)?.chars() {
        match character != '\n' && needs_escape(character) {
            true => text += &format!("\\u{:04x}", u32::from(character)),
            false => text.push(character),
        }
    }
    Ok(text)
}

/// One document, with the fields in the order in which `value` gives them.
pub fn to_yaml(value: &impl Serialize) -> Result<String, WriteError> {
    let node = json::parse(&serde_json::to_string(value).map_err(failed)?, 0, &mut |_, _| Ok(())).map_err(failed)?;
    let mut events = vec![Event::stream_start(Encoding::Utf8), Event::document_start(None, &[], true)];
    add_events(&node, &mut events);
    events.push(Event::document_end(true));
    let (mut bytes, mut emitter) = (Vec::new(), Emitter::new());
    emitter.set_output(&mut bytes);
    emitter.set_unicode(true);
    // Folded lines would split Jinja expressions and shell commands for whoever edits the output.
    emitter.set_width(-1);
    events.into_iter().try_for_each(|event| emitter.emit(event)).and_then(|()| emitter.flush()).map_err(failed)?;
    drop(emitter);
    String::from_utf8(bytes).map_err(failed)
}

fn add_events(node: &Node, events: &mut Vec<Event>) {
    let scalar = |text: &str, style| Event::scalar(None, None, text, true, true, style);
    match &node.content {
        Content::Scalar(text, Style::Plain) => events.push(scalar(text, ScalarStyle::Plain)),
        Content::Scalar(text, _) => events.push(scalar(text, style_for(text))),
        Content::List(items) => {
            events.push(Event::sequence_start(None, None, true, SequenceStyle::Block));
            items.iter().for_each(|item| add_events(item, events));
            events.push(Event::sequence_end());
        }
        Content::Map(entries) => {
            events.push(Event::mapping_start(None, None, true, MappingStyle::Block));
            for (key, value) in entries {
                events.push(scalar(key, style_for(key)));
                add_events(value, events);
            }
            events.push(Event::mapping_end());
        }
    }
}

/// The emitter adds quotes where the syntax needs them, but knows nothing of types.
fn style_for(text: &str) -> ScalarStyle {
    /// Text to kubectl, but a number, a date or an instruction to other readers of YAML.
    static AMBIGUOUS: LazyLock<Regex> = LazyLock::new(|| {
        let number = r"[-+]?(0[xXoObB][0-9a-fA-F_]+|[0-9_]+(:[0-9]+)*(\.[0-9_]*)?([eE][-+]?[0-9]+)?)";
        let date = r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([Tt ].*)?";
        Regex::new(&format!("^({number}|{date}|=|<<)$")).expect("the pattern is valid")
    });
    let is_text = scalar::resolve(text, Style::Plain).is_string() && !scalar::is_not_finite(text);
    if text.contains(|c| needs_escape(c) && c != '\n') || !is_text || AMBIGUOUS.is_match(text) {
        ScalarStyle::DoubleQuoted
    } else if text.contains('\n') {
        ScalarStyle::Literal
    } else {
        ScalarStyle::Plain
    }
}
