//! How a static Pod manifest differs from the one that kubeadm would write.

use std::collections::BTreeMap;

use rudderpost_kubeadm::static_pods::UPDATE_LABEL;
use serde_json::{Map, Value, json};

use crate::static_pod::{StaticPod, items};

/// kubeadm mounts those of these folders that exist when it runs.
const AUTHORITY_VOLUMES: [&str; 5] = [
    "etc-ca-certificates",
    "etc-pki-ca-trust",
    "etc-pki-tls-certs",
    "usr-local-share-ca-certificates",
    "usr-share-ca-certificates",
];
/// A member that has joined names the others in these, which matters only at its first start.
const JOIN_FLAGS: [&str; 2] = ["initial-cluster", "initial-cluster-state"];
/// A second use of one of these adds to the first. Of any other flag that kubeadm writes, the last use counts.
const LIST_FLAGS: [&str; 17] = [
    "api-audiences",
    "authorization-mode",
    "controllers",
    "disable-admission-plugins",
    "enable-admission-plugins",
    "etcd-servers",
    "etcd-servers-overrides",
    "feature-gates",
    "kubelet-preferred-address-types",
    "requestheader-allowed-names",
    "requestheader-extra-headers-prefix",
    "requestheader-group-headers",
    "requestheader-username-headers",
    "runtime-config",
    "service-account-issuer",
    "service-account-key-file",
    "tls-cipher-suites",
];
/// The field that tells a list's entries apart in a strategic merge patch. Any other list is replaced whole.
const MERGE_KEYS: [(&str, &str); 7] = [
    ("containers", "name"),
    ("initContainers", "name"),
    ("volumes", "name"),
    ("env", "name"),
    ("volumeMounts", "mountPath"),
    ("ports", "containerPort"),
    ("hostAliases", "ip"),
];

#[derive(Debug, Default, PartialEq)]
pub struct PodEdits {
    /// The flags that are to be appended.
    pub added: Vec<String>,
    /// The flags that nothing appended could take back.
    pub removed: Vec<String>,
    pub image: Option<String>,
    /// A strategic merge patch for all the rest. The command line and the image change with the version, so a patch
    /// must not replace them.
    pub patch: Option<Value>,
}

impl PodEdits {
    pub fn between(generated: &StaticPod, real: &StaticPod) -> Self {
        let (old, new) = (by_flag(generated), by_flag(real));
        let (mut added, mut removed, none) = (Vec::new(), Vec::new(), Vec::new());
        for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
            let (old, new) = (old.get(name).unwrap_or(&none), new.get(name).unwrap_or(&none));
            match new.strip_prefix(&old[..]) {
                Some(more) => added.extend(more.iter().cloned()),
                None if new.is_empty() || LIST_FLAGS.contains(name) => removed.extend(old.iter().cloned()),
                None => added.extend(new.last().filter(|last| Some(*last) != old.last()).cloned()),
            }
        }
        Self {
            added,
            removed,
            image: (generated.image() != real.image()).then(|| real.image().to_owned()),
            patch: strategic_patch(&comparable(generated), &comparable(real)),
        }
    }

    /// A JSON patch that appends the added words. Of two flags with one name, the later counts.
    pub fn command_patch(&self) -> Option<Value> {
        let append = |word| json!({"op": "add", "path": "/spec/containers/0/command/-", "value": word});
        (!self.added.is_empty()).then(|| self.added.iter().map(append).collect())
    }

    /// Names only, since a value may be a secret.
    pub fn describe(&self) -> Vec<String> {
        let name =
            |word: &String| word.split('=').next().filter(|it| it.starts_with('-')).unwrap_or("a word").to_owned();
        let added = self.added.iter().map(name);
        let removed = self.removed.iter().map(|word| format!("the removal or change of {}", name(word)));
        let image = self.image.iter().map(|image| format!("the image {image}"));
        let patch = self.patch.iter().flat_map(changed_fields);
        added.chain(removed).chain(image).chain(patch).collect()
    }
}

fn changed_fields(patch: &Value) -> Vec<String> {
    let keys = |object: &Value| Vec::from_iter(object.as_object().into_iter().flat_map(Map::keys).cloned());
    let of_containers = items(&patch["spec"]["containers"]).flat_map(keys);
    let all = keys(&patch["metadata"]).into_iter().chain(keys(&patch["spec"])).chain(of_containers);
    all.filter(|key| !["containers", "name"].contains(&key.as_str())).collect()
}

/// The command line by the flags' names, with each use of a flag as one word.
fn by_flag(pod: &StaticPod) -> BTreeMap<&str, Vec<String>> {
    let (mut flags, mut words) = (BTreeMap::<&str, Vec<String>>::new(), pod.words().into_iter().peekable());
    while let Some(word) = words.next() {
        let value = words.next_if(|next| !word.contains('=') && !next.starts_with('-'));
        let name = word.trim_start_matches('-').split('=').next().unwrap_or_default();
        flags.entry(name).or_default().push(value.map_or_else(|| word.to_owned(), |value| format!("{word}={value}")));
    }
    flags.retain(|name, _| !JOIN_FLAGS.contains(name));
    flags
}

fn comparable(pod: &StaticPod) -> Value {
    let mut pod = pod.0.clone();
    let container = json!({"command": null, "args": null, "image": null});
    json_patch::merge(&mut pod["spec"]["containers"][0], &container);
    json_patch::merge(&mut pod, &json!({"status": null, "metadata": {"labels": {UPDATE_LABEL: null}}}));
    for pointer in ["/spec/volumes", "/spec/containers/0/volumeMounts"] {
        if let Some(Value::Array(list)) = pod.pointer_mut(pointer) {
            list.retain(|entry| !AUTHORITY_VOLUMES.iter().any(|name| entry["name"] == *name));
        }
    }
    without_defaults(pod)
}

/// Without what kubeadm leaves out when it writes a Pod.
fn without_defaults(value: Value) -> Value {
    let is_default = |key: &str, value: &Value| match value {
        Value::Null => true,
        Value::Bool(false) => key == "readOnly",
        Value::String(text) => text.is_empty() && key == "type",
        Value::Object(fields) => fields.is_empty() && key == "resources",
        _ => false,
    };
    match value {
        Value::Object(fields) => {
            let kept = fields.into_iter().filter(|(key, value)| !is_default(key, value));
            kept.map(|(key, value)| (key, without_defaults(value))).collect()
        }
        Value::Array(list) => list.into_iter().map(without_defaults).collect(),
        other => other,
    }
}

fn strategic_patch(from: &Value, to: &Value) -> Option<Value> {
    let (Some(old), Some(new)) = (from.as_object(), to.as_object()) else { return (from != to).then(|| to.clone()) };
    let mut patch: Map<String, Value> =
        old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null)).collect();
    for (key, value) in new {
        let change = match MERGE_KEYS.iter().find(|(list, _)| list == key) {
            Some((_, merge_key)) => list_patch(&from[key], value, merge_key),
            None => strategic_patch(&from[key], value),
        };
        patch.extend(change.map(|change| (key.clone(), change)));
    }
    (!patch.is_empty()).then_some(Value::Object(patch))
}

fn list_patch(from: &Value, to: &Value, key: &str) -> Option<Value> {
    let changed = items(to).filter_map(|entry| {
        let mut change = strategic_patch(items(from).find(|it| it[key] == entry[key]).unwrap_or_default(), entry)?;
        change.as_object_mut()?.insert(key.into(), entry[key].clone());
        Some(change)
    });
    let gone = items(from).filter(|entry| items(to).all(|it| it[key] != entry[key]));
    let mut patch: Vec<Value> = changed.chain(gone.map(|entry| json!({key: entry[key], "$patch": "delete"}))).collect();
    // A patch puts its entries first, and a sidecar must not take the component's place.
    if let Some(first) = items(to).next().filter(|first| !patch.is_empty() && first.get("volumeMounts").is_some())
        && patch[0][key] != first[key]
    {
        patch.insert(0, json!({key: first[key]}));
    }
    (!patch.is_empty()).then_some(Value::Array(patch))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(words: &[&str], container: Value, volumes: Value) -> StaticPod {
        let mut own = json!({"name": "etcd", "image": "etcd:1", "command": ([&["etcd"], words].concat())});
        json_patch::merge(&mut own, &container);
        StaticPod(json!({"kind": "Pod", "spec": {"containers": [own], "volumes": volumes}}))
    }

    #[test]
    fn the_order_of_flags_spelled_out_defaults_and_a_join_are_no_edit() {
        let mount = |more: Value| json!({"volumeMounts": [{"name": "a", "mountPath": "/a", "readOnly": more}]});
        let generated =
            pod(&["--a=1", "--b=2", "--initial-cluster=x"], mount(Value::Null), json!([{"name": "etc-pki-ca-trust"}]));
        let real = pod(&["--b=2", "--a=1", "--initial-cluster=x,y"], mount(json!(false)), json!([]));
        assert_eq!(PodEdits::between(&generated, &real), PodEdits::default());
    }

    #[test]
    fn a_changed_flag_is_appended_and_only_one_that_is_gone_counts_as_removed() {
        let of = |words| pod(words, json!({}), Value::Null);
        let edits = PodEdits::between(&of(&["--a=1", "--b=2", "--c=1"]), &of(&["--a=secret", "--c=1", "--c=2"]));
        assert_eq!(
            (&edits.added[..], &edits.removed[..]),
            (&["--a=secret".to_owned(), "--c=2".into()][..], &["--b=2".to_owned()][..])
        );
        assert_eq!(edits.describe(), ["--a", "--c", "the removal or change of --b"]);
        assert_eq!(PodEdits::between(&of(&["--a=1", "--a=2"]), &of(&["--a=2"])), PodEdits::default());
    }

    #[test]
    fn a_flag_that_adds_up_is_only_ever_appended_to() {
        let of = |issuers: &[&str]| {
            let words: Vec<_> = issuers.iter().map(|it| format!("--service-account-issuer={it}")).collect();
            pod(&Vec::from_iter(words.iter().map(String::as_str)), json!({}), Value::Null)
        };
        let counts = |real| {
            let edits = PodEdits::between(&of(&["old"]), &of(real));
            (edits.added.len(), edits.removed.len())
        };
        assert_eq!([counts(&["old", "new"]), counts(&["new", "old"]), counts(&["new"])], [(1, 0), (0, 1), (0, 1)]);
    }

    #[test]
    fn the_patch_names_only_what_differs_and_never_the_image() {
        let generated =
            pod(&[], json!({"resources": {"requests": {"cpu": "1"}}}), json!([{"name": "a"}, {"name": "b"}]));
        let real = json!({"image": "etcd:2", "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}});
        let edits = PodEdits::between(&generated, &pod(&[], real, json!([{"name": "a"}, {"name": "c"}])));
        let containers = json!([{"name": "etcd", "resources": {"requests": {"memory": "1Gi"}}}]);
        let volumes = json!([{"name": "c"}, {"name": "b", "$patch": "delete"}]);
        assert_eq!(edits.patch, Some(json!({"spec": {"containers": containers, "volumes": volumes}})));
        assert_eq!(edits.image.as_deref(), Some("etcd:2"));
    }
}
