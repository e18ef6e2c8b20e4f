//! What `kubectl get -o yaml` adds to an object. It describes the object that was exported, and would harm the one that
//! is applied.

use rudderpost_api::annotations::{AWAITING_TAKEOVER, EPOCH, FAILED_STARTS, ORIGINAL_UID, REVISION};
use rudderpost_api::controlplane::{
    INITIALIZED_ANNOTATION, NEXT_MACHINE_ANNOTATION, REMEDIATION_IN_PROGRESS, RESTORE_ANNOTATION,
    RESTORE_CLEARANCE_ANNOTATION,
};
use rudderpost_apply::LAST_APPLIED;
use rudderpost_manifest::Path;
use rudderpost_ops_management::text;

use super::finding::Finding;
use super::object::Object;

/// These would make the apply conditional, or be refused.
const SERVER_FIELDS: [&str; 8] = [
    "managedFields",
    "resourceVersion",
    "uid",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "generation",
    "selfLink",
];

/// The annotations that controllers put on the kinds that users write. An old one would overrule what they know
/// now, or have a new control plane wait for Machines that it never had.
const CONTROLLER_ANNOTATIONS: [(&str, &[&str]); 3] = [
    ("Cluster", &[EPOCH, AWAITING_TAKEOVER, ORIGINAL_UID]),
    (
        "KubeadmControlPlane",
        &[
            INITIALIZED_ANNOTATION,
            NEXT_MACHINE_ANNOTATION,
            REMEDIATION_IN_PROGRESS,
            RESTORE_ANNOTATION,
            RESTORE_CLEARANCE_ANNOTATION,
        ],
    ),
    ("MachineDeployment", &[REVISION, FAILED_STARTS]),
];

/// What only controllers write, each as its keys. It stays, even if kubectl has once applied it as part of an export.
pub fn controller_fields() -> Vec<Vec<&'static str>> {
    let notes =
        CONTROLLER_ANNOTATIONS.iter().flat_map(|(_, keys)| *keys).map(|key| vec!["metadata", "annotations", key]);
    notes.chain([vec!["spec", "claim"]]).collect()
}

impl Object {
    pub fn drop_server_fields(&mut self) {
        self.node.remove("status");
        if let Some(metadata) = self.node.get_mut("metadata") {
            SERVER_FIELDS.iter().for_each(|key| drop(metadata.remove(key)));
        }
    }
}

/// Returns a note if any object had owners.
///
/// An owner is named by its UID, which an owner that is made anew does not have, so the garbage collector would delete
/// the object at once. The controllers set the right owners by themselves.
pub fn drop_exported_state(objects: &mut [Object]) -> Option<Finding> {
    let owners = Path::parse("metadata.ownerReferences");
    let mut owned =
        objects.iter().filter(|it| it.node.get("metadata").is_some_and(|it| it.get("ownerReferences").is_some()));
    let others = owned.clone().skip(1).count();
    let others =
        if others == 0 { String::new() } else { format!(" here and in {}", text::count(others, "other object")) };
    let message = format!("left out{others}, because Kubernetes deletes an object whose owner no longer exists");
    let note = owned.next().map(|first| first.finding(&owners, message));
    for object in objects {
        object.drop_server_fields();
        let notes =
            CONTROLLER_ANNOTATIONS.iter().find(|(kind, _)| *kind == object.kind()).map_or(&[][..], |(_, keys)| keys);
        let Some(metadata) = object.node.get_mut("metadata") else { continue };
        metadata.remove("ownerReferences");
        if let Some(annotations) = metadata.get_mut("annotations") {
            notes.iter().chain([&LAST_APPLIED]).for_each(|key| drop(annotations.remove(key)));
        }
    }
    note
}
