//! Variables in the files of `up -f`.
//!
//! They are filled after parsing, so a value can never change the shape of the document. Commands and file
//! contents are for the host's shell: filling `${HOME}` there with this machine's would be a silent mistake.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::expression::{Lookup, Piece, pieces};
use super::finding::Finding;
use super::node::{Content, Node, Path, Style};
use super::object::Object;
use super::parse::{self, SyntaxError};

/// On an object, `"true"` turns variables off: it is applied exactly as kubectl would apply it.
pub const LITERAL: &str = "rudderpost.cluster.x-k8s.io/literal";

/// Stand-ins from Unicode's private range for the braces of a variable.
const OPEN: &str = "\u{e000}";
const CLOSE: &str = "\u{e001}";

/// Like [`parse::documents`], but also takes `[${CIDR}]` and `{name: ${NAME}}`, which are YAML only once filled.
pub fn documents(text: &str) -> Vec<Result<Node, SyntaxError>> {
    static SIMPLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{(\w+(?::?[=-][\w./:-]*)?)\}").expect("the pattern is valid"));
    let documents = parse::documents(text);
    if documents.iter().all(Result::is_ok) || text.contains(OPEN) || text.contains(CLOSE) {
        return documents;
    }
    let mut documents = parse::documents(&SIMPLE.replace_all(text, format!("$${OPEN}$1{CLOSE}")));
    for document in documents.iter_mut().flatten() {
        document.walk(&Path::default(), &mut |_, node| {
            for text in texts(node) {
                *text = text.replace(OPEN, "{").replace(CLOSE, "}");
            }
        });
    }
    documents
}

/// A scalar's text, or a mapping's keys.
pub fn texts(node: &mut Node) -> Vec<&mut String> {
    match &mut node.content {
        Content::Scalar(text, _) => vec![text],
        Content::Map(entries) => entries.iter_mut().map(|(key, _)| key).collect(),
        Content::List(_) => Vec::new(),
    }
}

/// Whether the text at `path` is a script or a file for someone else to interpret.
fn is_verbatim(path: &Path, text: &str) -> bool {
    match path.keys().as_slice() {
        [.., "preKubeadmCommands" | "postKubeadmCommands" | "bootCommands"] => true,
        [.., "files", "content"] | [.., "additionalConfig"] | [.., "command" | "args"] => true,
        ["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"] => true,
        // A Secret's value is a script, a key or a password, unless it is nothing but a variable.
        ["data" | "stringData" | "binaryData", _] => !matches!(pieces(text, false).as_slice(), [Piece::Variable(_)]),
        _ => false,
    }
}

/// Fills the variables in `objects`. Returns notes on what was left for the hosts.
pub fn fill(objects: &mut [Object], lookup: Lookup, findings: &mut Vec<Finding>) -> Vec<Finding> {
    let mut filler = Filler { lookup, used: BTreeSet::new(), problems: Vec::new() };
    let mut left = Vec::new();
    for (index, object) in objects.iter_mut().enumerate() {
        if object.node.text_at(&["metadata", "annotations", LITERAL]) == Some("true") {
            continue;
        }
        let mut problems = Vec::new();
        object.node.walk(&Path::default(), &mut |path, node| {
            match &node.content {
                Content::Scalar(text, _) if text.contains("${") && is_verbatim(path, text) => {
                    left.extend(names(text).map(|name| (index, path.clone(), name.to_owned())));
                }
                _ => filler.node(node),
            }
            problems.extend(filler.problems.drain(..).map(|problem| (path.clone(), problem)));
        });
        object.faulty |= !problems.is_empty();
        findings.extend(problems.into_iter().map(|(path, problem)| object.finding(&path, problem)));
    }
    let mut notes = Vec::new();
    let mut noted = BTreeSet::new();
    for (index, path, name) in left {
        let object = &objects[index];
        if filler.used.contains(&name) {
            let message = format!(
                "${{{name}}} is filled in elsewhere, but scripts and file contents are left as written. Fill the \
                 whole template with `rudderpost generate yaml --from`, or write ${name} for the host's shell"
            );
            findings.push(object.finding(&path, message));
        } else if !object.is_secret() && noted.insert(name.clone()) {
            notes.push(object.finding(&path, format!("${{{name}}} is left as written")));
        }
    }
    notes
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    pieces(text, false).into_iter().filter_map(|piece| match piece {
        Piece::Variable(variable) => Some(variable.name),
        _ => None,
    })
}

struct Filler<'a> {
    lookup: Lookup<'a>,
    used: BTreeSet<String>,
    problems: Vec<String>,
}

impl Filler<'_> {
    fn node(&mut self, node: &mut Node) {
        let mut filled = false;
        for text in texts(node).into_iter().filter(|text| text.contains("${")) {
            let whole = matches!(pieces(text, false).as_slice(), [Piece::Variable(_)]);
            *text = self.expand(text);
            filled = whole;
        }
        if filled && self.problems.is_empty() {
            retype(node);
        }
    }

    fn expand(&mut self, text: &str) -> String {
        let mut result = String::new();
        for piece in pieces(text, false) {
            match piece {
                Piece::Text(text) => result += text,
                Piece::Unsupported(text) => {
                    result += text;
                    self.problems.push(format!(
                        "only ${{NAME}} and ${{NAME:=default}} are filled in here; `rudderpost generate yaml` knows \
                         the other forms. To keep this as text, \
                         annotate the object with {LITERAL}: \"true\""
                    ));
                }
                Piece::Variable(variable) => {
                    let name = variable.name;
                    self.used.insert(name.to_owned());
                    match (variable.value(self.lookup), variable.default) {
                        (Some(value), _) => result += &value,
                        (None, Some(default)) => result += &self.expand(unquoted(default)),
                        (None, None) => {
                            result += &format!("${{{name}}}");
                            self.problems
                                .push(format!("${{{name}}} is not set; export {name}, or write the value here"));
                        }
                    }
                }
            }
        }
        result
    }
}

fn unquoted(text: &str) -> &str {
    text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(text)
}

/// Marks an unquoted scalar that came whole from a variable: the schema decides what type it is.
pub fn retype(node: &mut Node) {
    if let Content::Scalar(_, style @ Style::Plain) = &mut node.content {
        *style = Style::Filled;
    }
}

/// Whether [`fill`] would change or refuse any part of `node`.
pub fn would_touch(node: &mut Node) -> bool {
    let mut found = false;
    node.walk(&Path::default(), &mut |_, node| found |= texts(node).iter().any(|text| text.contains("${")));
    found
}
