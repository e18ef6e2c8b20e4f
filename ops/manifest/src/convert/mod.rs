//! Rewrites `v1beta1` manifests as `v1beta2`, and keeps their comments and layout. A document with nothing to convert
//! is copied byte for byte.

mod layout;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::{Result, bail};
use rudderpost_convert::Note;
use rudderpost_manifest::variables::{Blocks, Masked};
use rudderpost_manifest::{Budget, Content, Dialect, Node, Path, SyntaxError};
use rudderpost_ops_management::input::Input;

use self::layout::Layout;
use crate::finding;
use crate::finding::Finding;
use crate::object::Object;

#[derive(Default)]
pub struct Converted {
    pub text: String,
    /// How many objects were converted, and how many were not.
    pub objects: usize,
    pub others: usize,
    /// What is lost or means something else now.
    pub warnings: Vec<Finding>,
    /// What was left out at no loss.
    pub notes: Vec<Finding>,
}

struct Converter {
    file: Arc<str>,
    is_json: bool,
    budget: Budget,
    /// The number of lines above the current part.
    lines_before: usize,
    faults: Vec<Finding>,
    result: Converted,
}

pub fn convert(input: &Input) -> Result<Converted> {
    let json = rudderpost_manifest::json_stream(&input.text);
    let mut converter = Converter {
        file: input.name.as_str().into(),
        is_json: json.is_some(),
        budget: Budget::default(),
        lines_before: 0,
        faults: Vec::new(),
        result: Converted::default(),
    };
    let mut length = 0;
    for (lines_before, part) in json.unwrap_or_else(|| rudderpost_manifest::yaml_stream(&input.text)) {
        converter.lines_before = lines_before;
        let rewritten = converter.part(part)?;
        converter.result.text += rewritten.as_deref().unwrap_or(part);
        length += part.len();
        if converter.budget.is_spent() {
            break;
        }
    }
    let Converter { mut result, faults, .. } = converter;
    finding::refuse(&faults, "nothing was converted")?;
    if result.objects + result.others == 0 && !result.warnings.is_empty() {
        finding::refuse(&result.warnings, "there is no object to convert")?;
    }
    if input.text.trim().is_empty() {
        // A command that failed before the pipe must not pass for a success.
        bail!("{} is empty", input.name);
    }
    result.text += &input.text[length..];
    result.warnings.sort();
    Ok(result)
}

impl Converter {
    fn at(&self, line: usize, message: String) -> Finding {
        Finding::at(&self.file, self.lines_before.saturating_add(line), message)
    }

    fn parse(&mut self, text: &str) -> Result<Vec<Node>, SyntaxError> {
        rudderpost_manifest::documents_within(text, Dialect::Kubectl, &mut self.budget).into_iter().collect()
    }

    /// The new text of a part, if anything in it was converted.
    fn part(&mut self, part: &str) -> Result<Option<String>> {
        let mut parsed = self.parse(part);
        let masked = Masked::new(part, false).filter(|_| parsed.is_err() && part.contains("${"));
        let masked_text = masked.as_ref().map(|masked| masked.text(Blocks::FromFirstColumn));
        if let Some(text) = &masked_text {
            parsed = self.parse(text);
        }
        let mut documents = match parsed {
            Ok(documents) => documents,
            Err(SyntaxError { line, message }) => {
                if rudderpost_convert::is_mentioned_in(part) || self.budget.is_spent() {
                    self.faults.push(self.at(line, message));
                } else {
                    self.result.warnings.push(self.at(line, format!("{message}; the document is copied as it is")));
                }
                return Ok(None);
            }
        };
        if let Some(masked) = &masked {
            for document in &mut documents {
                document.walk(&mut |_, node| {
                    node.texts().into_iter().for_each(|text| *text = masked.reveal(text));
                });
            }
        }
        let before = self.result.objects;
        documents.iter_mut().for_each(|document| self.document(document));
        if self.result.objects == before {
            return Ok(None);
        }
        if let Some(line) = masked.as_ref().and_then(Masked::first_block_line) {
            let message = "this variable stands for v1beta1 fields that cannot be seen; fill the variables first, with \
                           `rudderpost generate yaml`";
            self.faults.push(self.at(line, message.into()));
        }
        let text = match documents.as_slice() {
            [document] if self.is_json => {
                let space = &part[..part.len() - part.trim_start().len()];
                format!("{}{}", space.replace('\r', ""), rudderpost_manifest::to_json_text(document)?)
            }
            _ => {
                let mut layout = Layout::read(masked_text.as_deref().unwrap_or(part));
                masked.iter().for_each(|masked| layout.reveal(&|text| masked.reveal(text)));
                layout.write(&documents)
            }
        };
        Ok(Some(if part.contains("\r\n") { text.replace('\n', "\r\n") } else { text }))
    }

    fn document(&mut self, node: &mut Node) {
        let text = |key| node.text_at(&[key]).unwrap_or_default();
        let (api_version, kind) = (text("apiVersion").to_owned(), text("kind").to_owned());
        if let Some(item_kind) = kind.strip_suffix("List")
            && let Some(Content::List(items)) = node.get_mut("items").map(|items| &mut items.content)
        {
            items.iter_mut().for_each(|item| self.document(item));
            if let Some(new) = rudderpost_convert::new_api_version(&api_version, item_kind)
                && let Some(Content::Scalar(text, _)) = node.get_mut("apiVersion").map(|node| &mut node.content)
            {
                *text = new;
            }
        } else if kind.is_empty() || api_version.is_empty() {
            // A variable alone may stand for whole documents.
            if !matches!(&node.content, Content::Scalar(text, _) if text.starts_with("${")) {
                let message = "not an object with apiVersion and kind; it is copied as it is";
                self.result.warnings.push(self.at(node.line, message.into()));
            }
        } else {
            self.object(node);
        }
    }

    fn object(&mut self, node: &mut Node) {
        let mut object = Object::new(&self.file, node.clone());
        let lines_before = self.lines_before;
        object.node.walk(&mut |_, node| node.line += lines_before);
        let (run_together, duplicates) = object.duplicate_keys();
        self.faults.extend(run_together);

        let mut converted = object.node.clone();
        let report = rudderpost_convert::convert(&mut converted);
        let finding =
            |Note { line, field, message }| Finding { field, ..object.finding_at(line, &Path::default(), message) };
        self.faults.extend(report.faults.into_iter().map(finding));
        self.result.warnings.extend(report.warnings.into_iter().map(finding));
        if !report.converted {
            self.result.others += 1;
            return;
        }
        self.result.warnings.extend(duplicates.into_iter().chain(object.dropped_tags()));
        if !report.needless.is_empty() {
            let message = format!("left out, as v1beta2 has no need of them: {}", report.needless.join(", "));
            self.result.notes.push(object.finding(&Path::default(), message));
        }
        self.result.objects += 1;
        converted.walk(&mut |_, node| node.line = node.line.saturating_sub(lines_before));
        *node = converted;
    }
}
