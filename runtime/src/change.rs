//! Writes as plain data, so that a planner can decide on them and a test can look at them.

use jiff::Timestamp;
use kube::core::{ApiResource, DynamicObject, ObjectMeta};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::{Condition, Conditioned};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::cache::Key;
use crate::{Object, conditions};

/// One existing object. Another object of the same name is a different target.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
#[display("{} {}", resource.kind, key.name)]
pub struct Target {
    pub(crate) resource: ApiResource,
    pub(crate) key: Key,
    pub(crate) uid: Option<String>,
    pub(crate) version: Option<String>,
    pub(crate) only_unchanged: bool,
}

impl Target {
    pub fn of<K: Object>(object: &K) -> Self {
        Self::new(ApiResource::erase::<K>(&()), object.meta())
    }

    /// For a deletion that rests on the object's state: it is refused as stale if that has changed since.
    pub fn unchanged<K: Object>(object: &K) -> Self {
        Self { only_unchanged: true, ..Self::of(object) }
    }

    pub fn provider(object: &ProviderObject) -> Self {
        Self::new(object.resource.clone(), object.metadata())
    }

    pub(crate) fn new(resource: ApiResource, metadata: &ObjectMeta) -> Self {
        Self {
            resource,
            key: Key::of(metadata),
            uid: metadata.uid.clone(),
            version: metadata.resource_version.clone(),
            only_unchanged: false,
        }
    }

    pub fn kind(&self) -> &str {
        &self.resource.kind
    }

    pub fn name(&self) -> &str {
        &self.key.name
    }
}

/// A merge patch that applies only if the object is still as it was read. The constructors return `None` when
/// nothing would change. `Debug` leaves out the patch, which may hold a Secret's data.
#[derive(Clone, PartialEq, derive_more::Debug)]
#[debug("Change({target})")]
pub struct Change {
    pub(crate) target: Target,
    pub(crate) patch: Value,
    pub(crate) to_status: bool,
}

impl Change {
    /// Changes metadata and spec.
    pub fn of<K: Object>(object: &K, edit: impl FnOnce(&mut K)) -> Option<Self> {
        let mut wanted = object.clone();
        edit(&mut wanted);
        Self::between(object, &wanted)
    }

    pub fn between<K: Object>(object: &K, wanted: &K) -> Option<Self> {
        if object == wanted {
            return None;
        }
        let [before, after] = [object, wanted].map(|object| {
            let mut json = to_json(object);
            json.as_object_mut().map(|fields| fields.remove("status"));
            json
        });
        Some(Self { target: Target::of(object), patch: difference(&before, &after)?, to_status: false })
    }

    /// Changes the metadata of any provider's object.
    pub fn of_provider(object: &ProviderObject, edit: impl FnOnce(&mut ObjectMeta)) -> Option<Self> {
        let mut wanted = object.metadata().clone();
        edit(&mut wanted);
        Self::of_metadata(&object.resource, object.metadata(), &wanted)
    }

    pub(crate) fn of_metadata(resource: &ApiResource, present: &ObjectMeta, wanted: &ObjectMeta) -> Option<Self> {
        if wanted == present {
            return None;
        }
        let patch = json!({"metadata": difference(&to_json(present), &to_json(wanted))?});
        Some(Self { target: Target::new(resource.clone(), present), patch, to_status: false })
    }

    /// Like [`Self::of_provider`], and gives it this spec.
    pub fn of_provider_spec(object: &ProviderObject, spec: Value, edit: impl FnOnce(&mut ObjectMeta)) -> Option<Self> {
        let mut wanted = object.metadata().clone();
        edit(&mut wanted);
        let before = json!({"metadata": object.metadata(), "spec": object.object.data["spec"]});
        let patch = difference(&before, &json!({"metadata": wanted, "spec": spec}))?;
        Some(Self { target: Target::provider(object), patch, to_status: false })
    }

    /// Sets conditions on an object that another controller reconciles, and leaves its other conditions alone.
    pub fn conditions<K: Object + Conditioned>(object: &K, set: &[Condition], now: Timestamp) -> Option<Self> {
        Self::replace_conditions(object, set, &[], now)
    }

    /// Like [`Self::conditions`], and removes those of the types `dropped`.
    pub fn replace_conditions<K: Object + Conditioned>(
        object: &K,
        set: &[Condition],
        dropped: &[&str],
        now: Timestamp,
    ) -> Option<Self> {
        let merged = conditions::merge(object.conditions(), set, dropped, object.meta().generation, now);
        (merged != object.conditions()).then(|| Self::of_conditions(Target::of(object), &merged))
    }

    pub(crate) fn of_conditions(target: Target, all: &[Condition]) -> Self {
        Self { target, patch: json!({"status": {"conditions": all}}), to_status: true }
    }

    pub(crate) fn status(target: Target, before: &Value, after: &Value) -> Option<Self> {
        Some(Self { target, patch: json!({"status": difference(before, after)?}), to_status: true })
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn patch(&self) -> &Value {
        &self.patch
    }
}

/// An object to create, of a kind that may be known only at run time. It may be a Secret, so only its name is shown.
#[derive(Clone, PartialEq, derive_more::Debug, derive_more::Display)]
#[debug("NewObject({self})")]
#[display("{} {}", resource.kind, object.metadata.name.as_deref().unwrap_or_default())]
pub struct NewObject {
    pub resource: ApiResource,
    pub object: DynamicObject,
}

impl NewObject {
    pub fn of<K: Object>(object: &K) -> Self {
        let resource = ApiResource::erase::<K>(&());
        let mut data = to_json(object);
        if let Some(fields) = data.as_object_mut() {
            fields.retain(|name, _| !["apiVersion", "kind", "metadata"].contains(&name.as_str()));
        }
        let object = DynamicObject { metadata: object.meta().clone(), ..DynamicObject::new("", &resource).data(data) };
        Self { resource, object }
    }
}

/// A write to check.
#[derive(Clone, Copy)]
pub enum DryRun<'a> {
    Create(&'a NewObject),
    Change(&'a Change),
}

pub(crate) fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("API types have only text keys, so they always serialise")
}

/// The merge patch from `before` to `after`. Fields that our types do not know are in neither, and so survive.
fn difference(before: &Value, after: &Value) -> Option<Value> {
    if before == after {
        return None;
    }
    let (Value::Object(old), Value::Object(new)) = (before, after) else { return Some(after.clone()) };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = new
        .iter()
        .filter_map(|(key, value)| Some((key.clone(), difference(old.get(key).unwrap_or(&Value::Null), value)?)));
    let patch: Map<String, Value> = removed.chain(changed).collect();
    (!patch.is_empty()).then_some(Value::Object(patch))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;
    use k8s_openapi::api::core::v1::Secret;

    use super::*;

    #[test]
    fn a_patch_holds_only_what_differs() {
        let before = json!({"same": 1, "gone": 1, "map": {"same": 1, "new": 1}, "list": [1, 2]});
        let after = json!({"same": 1, "added": {"a": 1}, "map": {"same": 1, "new": 2}, "list": [1]});
        let patch = json!({"gone": null, "added": {"a": 1}, "map": {"new": 2}, "list": [1]});
        assert_eq!(difference(&before, &after), Some(patch));
        assert_eq!(difference(&before, &before), None);
    }

    #[test]
    fn printing_a_write_shows_no_data() {
        let secret =
            Secret { data: Some([("key".into(), ByteString(b"hunter2".into()))].into()), ..Default::default() };
        let change = Change::between(&Secret::default(), &secret).unwrap();
        assert_eq!(format!("{change:?} {:?}", NewObject::of(&secret)), "Change(Secret ) NewObject(Secret )");
    }
}
