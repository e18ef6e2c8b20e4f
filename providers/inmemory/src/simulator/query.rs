//! Which objects a list or a watch asks for.

use serde_json::Value;

use super::store::Kind;

#[derive(Debug, PartialEq)]
struct Requirement {
    path: Vec<String>,
    /// `None` asks only whether the key is there.
    value: Option<String>,
    holds: bool,
}

pub struct Query {
    pub kind: Kind,
    requirements: Vec<Requirement>,
}

impl Query {
    /// `namespace` is empty for all. The error is for the client.
    pub fn new(kind: Kind, namespace: &str, labels: &str, fields: &str) -> Result<Self, String> {
        if labels.contains('(') {
            return Err("a simulated cluster does not support the selector operators in and notin".into());
        }
        let of_label = |key: &str| ["metadata", "labels", key].map(str::to_owned).into();
        let of_field = |key: &str| key.split('.').map(str::to_owned).collect();
        let mut requirements: Vec<Requirement> = parse(labels, of_label).chain(parse(fields, of_field)).collect();
        if !namespace.is_empty() {
            let (path, value) = (of_field("metadata.namespace"), Some(namespace.to_owned()));
            requirements.push(Requirement { path, value, holds: true });
        }
        Ok(Self { kind, requirements })
    }

    pub fn selects(&self, object: &Value) -> bool {
        self.requirements.iter().all(|Requirement { path, value, holds }| {
            let found = path.iter().fold(object, |parent, key| &parent[key]).as_str();
            value.as_deref().map_or(found.is_some(), |value| found == Some(value)) == *holds
        })
    }
}

fn parse(selector: &str, path: impl Fn(&str) -> Vec<String>) -> impl Iterator<Item = Requirement> {
    selector.split(',').map(str::trim).filter(|term| !term.is_empty()).map(move |term| {
        let (key, value) = term.split_once('=').map_or((term, None), |(key, value)| (key, Some(value)));
        let value = value.map(|value| value.trim_start_matches('=').trim().to_owned());
        Requirement { path: path(key.trim_matches('!').trim()), value, holds: !key.contains('!') }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::store::PODS;
    use super::*;

    #[test]
    fn selects_by_namespace_labels_and_fields() {
        let pod = json!({"metadata": {"namespace": "n", "labels": {"a.b/c": "x"}}, "spec": {"nodeName": "one"}});
        let selects = |(namespace, labels, fields)| Query::new(PODS, namespace, labels, fields).unwrap().selects(&pod);
        let right = [("", "", ""), ("n", "a.b/c=x,!d", "spec.nodeName==one"), ("", "a.b/c, d!=x", "")];
        let wrong =
            [("m", "", ""), ("", "a.b/c!=x", ""), ("", "!a.b/c", ""), ("", "d", ""), ("", "", "spec.nodeName=two")];
        assert_eq!((right.map(selects), wrong.map(selects)), ([true; 3], [false; 5]));
        assert!(Query::new(PODS, "", "a in (x,y)", "").is_err());
    }
}
