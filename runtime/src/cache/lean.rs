//! An object as a controller reads it from an API server: without `managedFields`, which are half of its text and most
//! of its memory. They are skipped, never built.

use std::borrow::Cow;

use kube::Resource;
use kube::core::{ApiResource, DynamicObject, DynamicResourceScope, ObjectMeta, TypeMeta};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Fields")]
pub(crate) struct LeanObject(pub DynamicObject);

#[derive(Deserialize)]
struct Fields {
    #[serde(flatten, default)]
    types: Option<TypeMeta>,
    #[serde(default)]
    metadata: Metadata,
    #[serde(flatten)]
    data: serde_json::Value,
}

#[derive(Default, Deserialize)]
struct Metadata {
    #[serde(default, rename = "managedFields")]
    _skipped: IgnoredAny,
    #[serde(flatten)]
    rest: ObjectMeta,
}

impl From<Fields> for LeanObject {
    fn from(Fields { types, metadata, data }: Fields) -> Self {
        Self(DynamicObject { types, metadata: metadata.rest, data })
    }
}

impl Resource for LeanObject {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(resource)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(resource)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(resource)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(resource)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.0.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.0.metadata
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_managed_fields_are_left_out() {
        let metadata =
            json!({"name": "a", "labels": {"managedFields": "x"}, "creationTimestamp": "2026-01-02T03:04:05Z"});
        let lean = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"managedFields": [1]}});
        let mut whole = lean.clone();
        whole["metadata"]["managedFields"] = json!([{"manager": "m", "fieldsV1": {"f:spec": {}}}]);
        let read: LeanObject = serde_json::from_str(&whole.to_string()).unwrap();
        assert_eq!(read.0, serde_json::from_value(lean.clone()).unwrap());
        assert_eq!(json!(read), lean);
    }
}
