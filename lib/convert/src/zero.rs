//! `v1beta1` takes `""`, `[]`, `{}` and a port of 0 for "not set". `v1beta2` refuses them.

use crate::cursor::Cursor;
use crate::{Content, Node};

/// Mappings whose keys are the user's, and in which an empty value counts.
const FREE_FORM: [&str; 7] =
    ["labels", "annotations", "matchLabels", "extraArgs", "kubeletExtraArgs", "config", "settings"];
/// Lists of text in which position counts.
const POSITIONAL: [&str; 3] = ["mounts", "args", "extraOpts"];
/// Numbers that must be 1 or more.
const POSITIVE: [&str; 5] =
    ["port", "bindPort", "apiServerPort", "certificateValidityPeriodDays", "caCertificateValidityPeriodDays"];

/// Whether anything in the field is meant as it is. The `parent` of a list's items is the list.
fn is_verbatim(parent: &str, key: &str) -> bool {
    matches!(key, "schema" | "matchExpressions") || key == "value" && parent != "taints"
}

/// Whether the field says something by being there at all.
fn counts_when_empty(parent: &str, key: &str) -> bool {
    match (parent, key) {
        // No taints, rather than kubeadm's default; and a join as a control plane, rather than as a worker.
        ("nodeRegistration", "taints") | ("joinConfiguration", "controlPlane") => true,
        ("spec", "bootstrap") | ("bootstrap", "dataSecretName") | ("matchResources", _) => true,
        _ => key == "selector" || key.ends_with("Selector"),
    }
}

fn is_zero(parent: &str, key: &str, node: &Node) -> bool {
    let is_empty = match &node.content {
        Content::Scalar(text, style) if style.is_text() => text.is_empty(),
        Content::Scalar(text, _) => text == "0" && POSITIVE.contains(&key),
        Content::List(items) => items.is_empty(),
        Content::Map(entries) => entries.is_empty(),
    };
    node.is_null() || is_empty && !counts_when_empty(parent, key)
}

fn prune(node: &mut Node, key: &str, path: &str, dropped: &mut Vec<String>) {
    match &mut node.content {
        Content::Map(entries) if !FREE_FORM.contains(&key) => entries.retain_mut(|(name, child)| {
            is_verbatim(key, name) || keep(key, name, child, &format!("{path}.{name}"), dropped)
        }),
        Content::List(items) if !POSITIONAL.contains(&key) => {
            let mut indices = 0..;
            items.retain_mut(|item| {
                let path = format!("{path}[{}]", indices.next().unwrap_or_default());
                prune(item, key, &path, dropped);
                let is_blank = item.is_null() || item.as_text() == Some("");
                dropped.extend(is_blank.then_some(path));
                !is_blank
            });
        }
        _ => {}
    }
}

/// Prunes below a field, and says whether the field itself stays. One that goes is named in place of its parts.
fn keep(parent: &str, key: &str, node: &mut Node, path: &str, dropped: &mut Vec<String>) -> bool {
    let before = dropped.len();
    prune(node, key, path, dropped);
    let goes = is_zero(parent, key, node);
    if goes {
        dropped.truncate(before);
        dropped.push(path.to_owned());
    }
    !goes
}

fn prune_spec(object: &mut Node, dropped: &mut Vec<String>) {
    if object.get_mut("spec").is_some_and(|spec| !keep("", "spec", spec, "spec", dropped)) {
        object.remove("spec");
    }
}

pub(crate) fn drop_values(object: &mut Cursor) {
    prune_spec(object.node, &mut object.report.needless);
}

/// What the rules have emptied is not worth a word: each of its fields was moved or reported.
pub(crate) fn drop_emptied(object: &mut Cursor) {
    prune_spec(object.node, &mut Vec::new());
}
