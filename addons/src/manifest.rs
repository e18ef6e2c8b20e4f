//! From YAML to objects, in the order in which they are applied.

use std::fmt;

use rudderpost_api::meta::group_of;
use rudderpost_manifest::Node;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::fault::Fault;

/// Of one add-on's YAML in one cluster. The largest common charts, with their CRDs, have about 8 MiB.
pub const MAX_BYTES: usize = 32 << 20;
pub const MAX_OBJECTS: usize = 2000;
pub const KEEP: &str = "helm.sh/resource-policy";
pub const MISSING_CRD_ADVICE: &str = "If another Addon installs that CRD, add that Addon to dependsOn";
pub const CRD: &str = "CustomResourceDefinition";

/// Each row needs only those above it. Policies come before the Pods that they confine.
const STAGES: [&[&str]; 4] = [
    &[CRD],
    &["Namespace"],
    &[
        "NetworkPolicy",
        "ResourceQuota",
        "LimitRange",
        "PriorityClass",
        "RuntimeClass",
        "StorageClass",
        "PersistentVolume",
        "PersistentVolumeClaim",
        "ServiceAccount",
        "Secret",
        "ConfigMap",
        "ClusterRole",
        "Role",
    ],
    &["ClusterRoleBinding", "RoleBinding", "Service", "PodDisruptionBudget"],
];
/// Until their server runs, these break the requests that they match.
const LAST: [&str; 3] = ["APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

/// Which object, whatever the API version that it is written in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Id {
    pub group: String,
    pub kind: String,
    /// Empty for kinds that have none.
    pub namespace: String,
    pub name: String,
}

impl Id {
    /// Lower ones are applied first and pruned last.
    pub fn stage(&self) -> usize {
        let is_built_in = !self.group.contains('.') || self.group.ends_with(".k8s.io");
        match STAGES.iter().position(|kinds| kinds.contains(&self.kind.as_str())) {
            _ if !is_built_in => STAGES.len() + 1,
            Some(stage) => stage,
            None if LAST.contains(&self.kind.as_str()) => STAGES.len() + 2,
            None => STAGES.len(),
        }
    }

    pub fn is_crd(&self) -> bool {
        self.stage() == 0
    }

    pub fn not_served(&self) -> String {
        format!("the cluster does not serve the kind and version of {self}")
    }

    /// Whether deleting it deletes data.
    pub fn holds_data(&self) -> bool {
        let is_core = |kinds: &[&str]| self.group.is_empty() && kinds.contains(&self.kind.as_str());
        self.is_crd() || is_core(&["Namespace", "PersistentVolume", "PersistentVolumeClaim"])
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{}/{}", self.kind, self.name),
            namespace => write!(f, "{}/{namespace}/{}", self.kind, self.name),
        }
    }
}

/// An object that has an API version, a kind and a name. It may be a Secret, so it has no `Debug`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Object(pub Value);

impl Object {
    pub fn text(&self, pointer: &str) -> &str {
        self.0.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn api_version(&self) -> &str {
        self.text("/apiVersion")
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["annotations"][key].as_str()
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        self.0["metadata"]["annotations"][key] = json!(value);
    }

    pub fn asks_to_be_kept(&self) -> bool {
        self.annotation(KEEP) == Some("keep")
    }

    pub fn is_deleting(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }

    pub fn id(&self) -> Id {
        Id {
            group: group_of(self.api_version()).into(),
            kind: self.text("/kind").into(),
            namespace: self.text("/metadata/namespace").into(),
            name: self.text("/metadata/name").into(),
        }
    }
}

/// The objects that one revision of an Addon yields for one cluster. The inventory stores them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rendered {
    /// For objects that name none.
    pub namespace: String,
    pub objects: Vec<Object>,
    /// Each in the order in which they run.
    pub hooks_before: Vec<Object>,
    pub hooks_after: Vec<Object>,
    /// Of a chart from a repository.
    pub chart_version: Option<String>,
    /// They or their values come from a Secret.
    pub is_secret: bool,
    #[serde(default)]
    pub is_chart: bool,
    /// The values of the Helm release that was taken over. Each holds until the Addon gives its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited_values: Option<Value>,
    /// The chart needs its own CRDs before it can be rendered. These objects are those.
    #[serde(skip)]
    pub is_only_crds: bool,
}

impl Rendered {
    pub fn hooks(&self) -> impl Iterator<Item = &Object> {
        self.hooks_before.iter().chain(&self.hooks_after)
    }
}

pub fn exceeds(limit: &str) -> Fault {
    Fault::new(Fault::TOO_LARGE, format!("the objects exceed the limit of {limit}; split them between add-ons"))
}

pub fn too_large() -> Fault {
    exceeds(&format!("{} MiB or {MAX_OBJECTS} objects", MAX_BYTES >> 20))
}

fn invalid(message: impl Into<String>) -> Fault {
    Fault::new("InvalidManifest", message)
}

/// An error quotes nothing, since the text may be secret.
fn nodes(text: &[u8]) -> Result<Vec<Node>, Fault> {
    if text.len() > MAX_BYTES {
        return Err(too_large());
    }
    let nodes =
        rudderpost_manifest::decode(text).and_then(|it| rudderpost_manifest::documents(&it).into_iter().collect());
    nodes.map_err(|error| invalid(error.to_string()))
}

/// The documents in a YAML or JSON text.
pub fn documents(text: &[u8]) -> Result<Vec<Value>, Fault> {
    Ok(nodes(text)?.iter().map(Node::to_json).collect())
}

/// The objects in a text, with those of a `List` or a JSON array each on their own.
pub fn parse(text: &[u8]) -> Result<Vec<Object>, Fault> {
    let mut objects = Vec::new();
    for (index, document) in nodes(text)?.into_iter().enumerate() {
        for item in document.into_objects().iter().filter(|item| !item.is_null()) {
            let object = checked(item.to_json());
            objects.push(object.map_err(|fault| fault.about(format_args!("document {}", index + 1)))?);
        }
    }
    if objects.len() > MAX_OBJECTS { Err(too_large()) } else { Ok(objects) }
}

fn is_string_map(map: &Value) -> bool {
    map.is_null() || map.as_object().is_some_and(|entries| entries.values().all(|it| it.is_string() || it.is_null()))
}

pub fn checked(value: Value) -> Result<Object, Fault> {
    let object = Object(value);
    for pointer in ["/apiVersion", "/kind", "/metadata/name"] {
        if object.text(pointer).is_empty() {
            let field = pointer[1..].replace('/', ".");
            return Err(invalid(format!("{field} is missing, so this is not a Kubernetes object")));
        }
    }
    for field in ["labels", "annotations"] {
        if !is_string_map(&object.0["metadata"][field]) {
            return Err(invalid(format!("{} has {field} that are not strings; put each value in quotes", object.id())));
        }
    }
    Ok(object)
}

/// Makes an object fit for server-side apply, and leaves out what the cluster's own controllers fill in.
pub fn normalize(object: &mut Object) -> Result<(), Fault> {
    let id = object.id();
    // These go into the path of a request.
    let is_plain = |part: &str| !part.contains(|c: char| "/%?#".contains(c) || c.is_whitespace()) && part != "..";
    if !(object.api_version().splitn(2, '/').chain([id.name.as_str(), &id.namespace])).all(is_plain) {
        return Err(invalid(format!("{id} has an apiVersion, namespace or name that Kubernetes does not allow")));
    }
    let value = &mut object.0;
    remove(value, "status");
    for field in ["creationTimestamp", "deletionTimestamp", "generation", "managedFields", "resourceVersion", "uid"] {
        remove(&mut value["metadata"], field);
    }
    match (id.group.as_str(), id.kind.as_str()) {
        ("", "Secret") => fold_string_data(value).map_err(|fault| fault.about(&id))?,
        ("rbac.authorization.k8s.io", "ClusterRole") if value["aggregationRule"].is_object() => {
            drop(remove(value, "rules"))
        }
        ("admissionregistration.k8s.io", _) => {
            let webhooks = value.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten();
            webhooks.for_each(|webhook| drop_blank_ca(webhook.get_mut("clientConfig")));
        }
        ("apiregistration.k8s.io", _) => drop_blank_ca(value.get_mut("spec")),
        _ if id.is_crd() => drop_blank_ca(value.pointer_mut("/spec/conversion/webhook/clientConfig")),
        _ => {}
    }
    Ok(())
}

pub fn remove(parent: &mut Value, field: &str) -> Option<Value> {
    parent.as_object_mut()?.remove(field)
}

/// `Cg==`, a newline, is the usual stand-in for a bundle that is injected later.
fn drop_blank_ca(parent: Option<&mut Value>) {
    if let Some(parent) = parent.filter(|parent| matches!(parent["caBundle"].as_str(), None | Some("" | "Cg=="))) {
        remove(parent, "caBundle");
    }
}

fn fold_string_data(secret: &mut Value) -> Result<(), Fault> {
    // The API server would quote a value of the wrong type.
    if let Some(field) = ["stringData", "data"].into_iter().find(|field| !is_string_map(&secret[field])) {
        return Err(invalid(format!("each value under {field} must be a string; put it in quotes")));
    }
    rudderpost_apply::fold_string_data(secret);
    remove(secret, "stringData");
    Ok(())
}

/// Tidies objects and puts them in order.
pub fn normalize_and_sort(mut objects: Vec<Object>) -> Result<Vec<Object>, Fault> {
    if objects.len() > MAX_OBJECTS {
        return Err(too_large());
    }
    objects.iter_mut().try_for_each(normalize)?;
    objects.sort_by_cached_key(|object| object.id().stage());
    Ok(objects)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<Value>, Fault> {
        Ok(normalize_and_sort(parse(text.as_bytes())?)?.into_iter().map(|object| object.0).collect())
    }

    #[test]
    fn lists_are_unpacked_and_what_others_need_comes_first() {
        let object =
            |version: &str, kind: &str| json!({"apiVersion": version, "kind": kind, "metadata": {"name": "a"}});
        let list = json!({"kind": "List", "items": [object("apps/v1", "Deployment"), object("x.io/v1", "Namespace")]});
        let array = json!([object("networking.k8s.io/v1", "NetworkPolicy"), object("v1", "Namespace")]);
        let objects = read(&format!("\u{feff}---\n# nothing\n---\n{list}\n---\n{array}\n")).unwrap();
        let versions: Vec<_> = objects.iter().map(|it| it["apiVersion"].as_str().unwrap()).collect();
        assert_eq!(versions, ["v1", "networking.k8s.io/v1", "apps/v1", "x.io/v1"]);
    }

    #[test]
    fn scalars_mean_what_they_mean_to_kubectl() {
        let text = b"{mode: 0644, mode2: '0644', flag: yes, quoted: 'no', twice: 1, twice: 2, y: 1, equals: =}";
        let wanted =
            json!({"mode": 420, "mode2": "0644", "flag": true, "quoted": "no", "twice": 2, "true": 1, "equals": "="});
        assert_eq!(documents(text), Ok(vec![wanted]));
        assert_eq!(documents(b"\xff\xfea\0:\0 \x001\0"), Ok(vec![json!({"a": 1})]), "as PowerShell saves it");
    }

    #[test]
    fn a_secret_becomes_plain_data_and_is_never_quoted() {
        let secret = |rest: &str| read(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, {rest}}}"));
        assert_eq!(
            secret("stringData: {a: b}, data: {c: ZA==}").unwrap()[0]["data"],
            json!({"a": "Yg==", "c": "ZA=="})
        );
        for rest in ["stringData: {pin: 12345678}", "data: [12345678]", "data: {a: [12345678"] {
            assert!(!secret(rest).unwrap_err().message.contains("12345678"), "{rest}");
        }
    }

    #[test]
    fn what_is_no_object_or_would_bend_a_request_is_refused() {
        for text in [
            "just text",
            "{apiVersion: v1, kind: Pod, metadata: {generateName: a}}",
            "{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: [b]}}",
            "{apiVersion: v1, kind: Pod, metadata: {name: a/exec}}",
            "{apiVersion: v1/../x, kind: Pod, metadata: {name: a}}",
        ] {
            assert_eq!(read(text).unwrap_err().reason, "InvalidManifest", "{text}");
        }
    }
}
