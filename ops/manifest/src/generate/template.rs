//! Turns a clusterctl template into objects.

use std::sync::Arc;

use anyhow::{Result, bail};
use rudderpost_manifest::variables::{Diagnostic, Lookup, Rules};
use rudderpost_manifest::{Content, Node, Style, resolve, variables};
use rudderpost_ops_management::Ui;
use rudderpost_ops_management::input::Input;

use crate::finding;
use crate::finding::Finding;
use crate::kinds::Kinds;
use crate::object::Object;

const NOTHING_GENERATED: &str = "nothing was generated";

pub fn render(template: &Input, lookup: Lookup, ui: &Ui) -> Result<Vec<Object>> {
    let filled = variables::fill(&template.text, Rules::Template, lookup);
    let at = |line, message| Finding::at(&template.name, line, message);
    let to_finding = |diagnostic: &Diagnostic| at(diagnostic.line, diagnostic.message.clone());
    let mut findings: Vec<_> = filled.problems.iter().map(to_finding).collect();
    finding::refuse(&findings, NOTHING_GENERATED)?;

    let mut warnings: Vec<_> = filled.warnings.iter().map(to_finding).collect();
    let (file, mut objects) = (Arc::from(template.name.as_str()), Vec::new());
    for document in filled.documents() {
        let nodes = document.map_err(|error| findings.push(at(error.line, error.message))).map(Node::into_objects);
        for mut node in nodes.unwrap_or_default() {
            if !matches!(node.content, Content::Map(_)) {
                findings.push(at(node.line, "not an object; each document must be a mapping".into()));
                continue;
            }
            filled.reveal(&mut node);
            let mut object = Object::new(&file, node);
            let (faults, duplicates) = object.duplicate_keys();
            findings.extend(faults);
            warnings.extend(duplicates.into_iter().chain(object.dropped_tags()));
            Kinds::get().resolve_types(&mut object);
            object.node.walk(&mut |_, node| resolve_type_by_spelling(node));
            objects.push(object);
        }
    }
    warnings.iter().for_each(|warning| ui.warn(warning));
    finding::refuse(&findings, NOTHING_GENERATED)?;
    if objects.is_empty() {
        bail!("there are no objects in {}", template.name);
    }
    Ok(objects)
}

/// Where no schema has said that a value is text, it gets another type only if that changes none of its characters:
/// `3` and `true` do, `0123`, `1.30` and `no` do not.
fn resolve_type_by_spelling(node: &mut Node) {
    let Content::Scalar(text, style @ Style::Filled) = &mut node.content else { return };
    if [('[', ']'), ('{', '}')].iter().any(|(open, close)| text.starts_with(*open) && text.ends_with(*close))
        && let Ok([Ok(parsed)]) = <[_; 1]>::try_from(rudderpost_manifest::documents(text))
    {
        node.content = parsed.content;
        return;
    }
    let value = resolve(text, Style::Plain);
    if !text.is_empty() && (value.is_null() || !value.to_string().eq_ignore_ascii_case(text)) {
        *style = Style::Text;
    }
}
