//! Edits to an object's metadata. Each leaves the object equal to what it was if there is nothing to do.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use rudderpost_api::annotations;
use rudderpost_api::meta::{TemplateMetadata, group_of};

use crate::Object;

type Map = BTreeMap<String, String>;

pub fn has_finalizer(metadata: &ObjectMeta, finalizer: &str) -> bool {
    metadata.finalizers.iter().flatten().any(|name| name == finalizer)
}

pub fn add_finalizer(metadata: &mut ObjectMeta, finalizer: &str) {
    if !has_finalizer(metadata, finalizer) {
        metadata.finalizers.get_or_insert_default().push(finalizer.to_owned());
    }
}

pub fn remove_finalizer(metadata: &mut ObjectMeta, finalizer: &str) {
    if let Some(finalizers) = &mut metadata.finalizers {
        finalizers.retain(|name| name != finalizer);
    }
}

pub fn set_label(metadata: &mut ObjectMeta, key: &str, value: &str) {
    metadata.labels.get_or_insert_default().insert(key.to_owned(), value.to_owned());
}

pub fn set_annotation(metadata: &mut ObjectMeta, key: &str, value: &str) {
    metadata.annotations.get_or_insert_default().insert(key.to_owned(), value.to_owned());
}

pub fn remove_annotation(metadata: &mut ObjectMeta, key: &str) {
    if let Some(annotations) = &mut metadata.annotations {
        annotations.remove(key);
    }
}

/// Adds `owner`, or renews its UID after a restore. An owner that is the controller stays so.
pub fn set_owner<K: Object>(metadata: &mut ObjectMeta, owner: &K) {
    let Some(wanted) = owner.owner_ref(&()) else { return };
    let owners = metadata.owner_references.get_or_insert_default();
    match owners.iter_mut().find(|known| same_object(known, &wanted)) {
        Some(known) => (known.uid, known.api_version) = (wanted.uid, wanted.api_version),
        None => owners.push(wanted),
    }
}

/// Makes `owner` the one controller. The caller decides whether an earlier controller may be displaced.
pub fn set_controller<K: Object>(metadata: &mut ObjectMeta, owner: &K) {
    set_owner(metadata, owner);
    let (Some(wanted), Some(owners)) = (owner.owner_ref(&()), &mut metadata.owner_references) else { return };
    owners.retain(|known| same_object(known, &wanted) || known.controller != Some(true));
    owners.iter_mut().filter(|known| same_object(known, &wanted)).for_each(|known| known.controller = Some(true));
}

fn same_object(a: &OwnerReference, b: &OwnerReference) -> bool {
    a.name == b.name && a.kind == b.kind && group_of(&a.api_version) == group_of(&b.api_version)
}

/// Gives a child the labels and annotations that its owner wants it to have, and takes off those that the owner put
/// there earlier and no longer wants. Other writers' keys stay.
pub fn propagate(child: &mut ObjectMeta, wanted: &TemplateMetadata) {
    sync_labels(child, &wanted.labels, annotations::PROPAGATED_LABELS);
    sync_annotations(child, &wanted.annotations, annotations::PROPAGATED_ANNOTATIONS);
}

/// Like [`propagate`] for labels alone, with their keys recorded in the annotation `record`.
pub fn sync_labels(metadata: &mut ObjectMeta, wanted: &Map, record: &str) {
    let earlier = swap_record(metadata, record, wanted.keys());
    sync(&mut metadata.labels, wanted, &earlier);
}

/// Like [`propagate`] for annotations alone, with their keys recorded in the annotation `record`.
pub fn sync_annotations(metadata: &mut ObjectMeta, wanted: &Map, record: &str) {
    // A copy of another object's records would fight with this one's own.
    let records = [record, annotations::PROPAGATED_LABELS, annotations::PROPAGATED_ANNOTATIONS];
    let wanted: Map = wanted.clone().into_iter().filter(|(key, _)| !records.contains(&key.as_str())).collect();
    let earlier = swap_record(metadata, record, wanted.keys());
    sync(&mut metadata.annotations, &wanted, &earlier);
}

/// Records `keys`, and returns the previous record.
fn swap_record<'a>(metadata: &mut ObjectMeta, record: &str, keys: impl Iterator<Item = &'a String>) -> String {
    let earlier = metadata.annotations.as_mut().and_then(|annotations| annotations.remove(record));
    let joined = keys.map(String::as_str).collect::<Vec<_>>().join(",");
    if !joined.is_empty() || earlier.as_deref() == Some("") {
        set_annotation(metadata, record, &joined);
    }
    earlier.unwrap_or_default()
}

fn sync(map: &mut Option<Map>, wanted: &Map, earlier: &str) {
    if let Some(map) = map {
        earlier.split(',').for_each(|key| drop(map.remove(key)));
    }
    if !wanted.is_empty() {
        map.get_or_insert_default().extend(wanted.clone());
    }
}

#[cfg(test)]
mod tests {
    use rudderpost_api::core::{Machine, MachineSet};

    use super::*;

    fn labelled(pairs: &[(&str, &str)]) -> TemplateMetadata {
        TemplateMetadata {
            labels: pairs.iter().map(|(k, v)| ((*k).into(), (*v).into())).collect(),
            ..Default::default()
        }
    }

    fn named<K: Object + Default>(name: &str, uid: &str) -> K {
        let mut object = K::default();
        *object.meta_mut() = ObjectMeta { name: Some(name.into()), uid: Some(uid.into()), ..Default::default() };
        object
    }

    #[test]
    fn removes_only_the_keys_that_it_put_there() {
        let mut child = ObjectMeta::default();
        propagate(&mut child, &labelled(&[("tier", "gold"), ("zone", "a")]));
        set_label(&mut child, "theirs", "kept");
        propagate(&mut child, &labelled(&[("zone", "b")]));
        assert_eq!(child.labels, Some(labelled(&[("theirs", "kept"), ("zone", "b")]).labels));
        assert_eq!(child.annotations.unwrap()[annotations::PROPAGATED_LABELS], "zone");
    }

    #[test]
    fn propagating_nothing_changes_nothing() {
        let mut child = ObjectMeta::default();
        propagate(&mut child, &TemplateMetadata::default());
        assert_eq!(child, ObjectMeta::default());
    }

    #[test]
    fn an_owner_is_renewed_after_a_restore_and_there_is_one_controller() {
        let mut child = ObjectMeta::default();
        set_controller(&mut child, &named::<MachineSet>("a", "1"));
        set_controller(&mut child, &named::<Machine>("a", "2"));
        set_owner(&mut child, &named::<Machine>("a", "3"));
        let owners: Vec<_> =
            child.owner_references.unwrap().into_iter().map(|o| (o.kind, o.uid, o.controller)).collect();
        assert_eq!(owners, [("Machine".into(), "3".into(), Some(true))]);
    }
}
