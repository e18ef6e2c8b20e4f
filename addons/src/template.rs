//! `{{ cluster.name }}` and the like. They are filled into parsed text, so a value never changes a document's shape.
//!
//! Other braces stay as they are: charts and alert rules have templates of their own.

use std::sync::LazyLock;

use regex::Regex;
use rudderpost_api::MetaExt;
use rudderpost_api::core::{Cluster, NetworkRanges};
use serde_json::{Value, json};

use crate::fault::Fault;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{\s*((?:cluster|values)[.\[][^{}]*?)\s*\}\}").expect("the pattern is valid"));
static STEP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(?:\.?([\w-]+)|\[(\d+)\]|\['([^']*)'\]|\["([^"]*)"\])"#).expect("the pattern is valid")
});

/// What templates see.
pub fn context(cluster: &Cluster) -> Value {
    let network = cluster.spec.cluster_network.clone().unwrap_or_default();
    let blocks = |ranges: Option<NetworkRanges>| ranges.unwrap_or_default().cidr_blocks;
    json!({"cluster": {
        "name": cluster.name(),
        "namespace": cluster.metadata.namespace,
        "labels": cluster.metadata.labels,
        "endpoint": cluster.spec.control_plane_endpoint,
        "podCIDRs": blocks(network.pods),
        "serviceCIDRs": blocks(network.services),
        "serviceDomain": network.service_domain.as_deref().unwrap_or("cluster.local"),
    }})
}

/// The parts of an Addon's spec that name ConfigMaps and Secrets, as they read for one cluster.
pub fn resolve_input_names(spec: &Value, cluster: &Cluster) -> Value {
    let context = context(cluster);
    let parts = spec["valuesFrom"].as_array().into_iter().flatten().chain([&spec["source"]]).cloned();
    parts.filter_map(|mut part| fill(&mut part, &context).is_ok().then_some(part)).collect()
}

fn refusal(expression: &str, problem: &str) -> Fault {
    Fault::new("InvalidTemplate", format!("{{{{ {expression} }}}} {problem}"))
}

fn look_up<'a>(expression: &str, context: &'a Value) -> Result<&'a Value, Fault> {
    let (mut rest, mut value) = (expression, context);
    while !rest.is_empty() {
        let step = STEP.captures(rest).ok_or_else(|| {
            refusal(expression, "is not a plain path; write it like cluster.podCIDRs[0] or cluster.labels['a.b/c']")
        })?;
        let key = step.iter().skip(1).flatten().next().map_or("", |key| key.as_str());
        value = match (value, key.parse::<usize>()) {
            (Value::Array(_), Ok(index)) => &value[index],
            _ => &value[key],
        };
        rest = &rest[step[0].len()..];
    }
    match value {
        Value::Null => Err(refusal(expression, "has no value for this cluster; correct the path, or set the value")),
        value => Ok(value),
    }
}

pub fn fill_text(text: &str, context: &Value) -> Result<String, Fault> {
    let (mut filled, mut copied) = (String::new(), 0);
    for found in PLACEHOLDER.captures_iter(text) {
        let place = found.get_match();
        filled += &text[copied..place.start()];
        match look_up(&found[1], context)? {
            Value::String(value) => filled += value,
            Value::Array(_) | Value::Object(_) => {
                return Err(refusal(&found[1], "is a list or a mapping, so it cannot be part of a string"));
            }
            other => filled += &other.to_string(),
        }
        if filled.len() > crate::manifest::MAX_BYTES {
            return Err(refusal(&found[1], "expands beyond the size limit for all of an Addon's objects"));
        }
        copied = place.end();
    }
    Ok(filled + &text[copied..])
}

/// A text that is nothing but a placeholder takes its value's type, so a port stays a number.
pub fn fill(value: &mut Value, context: &Value) -> Result<(), Fault> {
    let mut room = crate::manifest::MAX_BYTES;
    fill_within(value, context, &mut room)
}

fn fill_within(value: &mut Value, context: &Value, room: &mut usize) -> Result<(), Fault> {
    match value {
        Value::String(text) if PLACEHOLDER.is_match(text) => {
            *value = match PLACEHOLDER.captures(text).filter(|found| found[0].len() == text.len()) {
                Some(whole) => look_up(&whole[1], context)?.clone(),
                None => fill_text(text, context)?.into(),
            };
            *room = room.checked_sub(value.to_string().len()).ok_or_else(crate::manifest::too_large)?;
            Ok(())
        }
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill_within(item, context, room)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| fill_within(field, context, room)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(mut value: Value) -> Result<Value, Fault> {
        let cluster = json!({"name": "a", "labels": {"x.io/y": "b: {{ cluster.name }}"}, "port": 6443, "pods": ["p"]});
        fill(&mut value, &json!({"cluster": cluster})).map(|()| value)
    }

    #[test]
    fn values_keep_their_type_and_are_not_filled_again() {
        let given = json!(["{{cluster.port}}", "{{ cluster.pods }}", "{{ cluster.pods[0] }}:{{ cluster.port }}", {
            "label": "{{ cluster.labels['x.io/y'] }}", "foreign": "{{ .Release.Name }} {{cluster}} {{ $labels.cluster }}",
        }]);
        let wanted = json!([6443, ["p"], "p:6443", {"label": "b: {{ cluster.name }}", "foreign": given[3]["foreign"]}]);
        assert_eq!(filled(given), Ok(wanted));
    }

    #[test]
    fn nothing_is_filled_with_nothing() {
        for (text, cause) in [
            ("clusters/{{ cluster.labels.env }}", "has no value"),
            ("{{ cluster.name | upper }}", "not a plain path"),
            ("a {{ cluster.pods }}", "cannot be part of a string"),
        ] {
            assert!(filled(json!(text)).unwrap_err().message.contains(cause), "{text}");
        }
    }
}
