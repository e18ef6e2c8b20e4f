//! What `kubectl get -o yaml` adds to an object. It describes the object that was exported, and would harm the one that
//! is applied.

use rudderpost_api::annotations::{AWAITING_TAKEOVER, EPOCH, FAILED_STARTS, ORIGINAL_UID, REVISION};
use rudderpost_api::controlplane::{
    INITIALIZED_ANNOTATION, NEXT_MACHINE_ANNOTATION, REMEDIATION_IN_PROGRESS, RESTORE_ANNOTATION,
    RESTORE_CLEARANCE_ANNOTATION,
};
use rudderpost_apply::LAST_APPLIED;
use rudderpost_manifest::Path;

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

/// What controllers note on the kinds that users write. An old note would overrule what they know now, or have a new
/// control plane wait for Machines that it never had.
const CONTROLLER_NOTES: [(&str, &[&str]); 3] = [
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
    let notes = CONTROLLER_NOTES.iter().flat_map(|(_, keys)| *keys).map(|key| vec!["metadata", "annotations", key]);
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
pub fn drop_history(objects: &mut [Object]) -> Option<Finding> {
    let owners = Path::parse("metadata.ownerReferences");
    let owned =
        objects.iter().filter(|it| it.node.get("metadata").is_some_and(|it| it.get("ownerReferences").is_some()));
    let note = owned.clone().next().map(|first| match owned.count() - 1 {
        0 => first.finding(&owners, "left out, since an owner that is gone would get the object deleted"),
        others => first.finding(
            &owners,
            format!("left out here and in {others} more, since an owner that is gone would get the object deleted"),
        ),
    });
    for object in objects {
        object.drop_server_fields();
        let notes = CONTROLLER_NOTES.iter().find(|(kind, _)| *kind == object.kind()).map_or(&[][..], |(_, keys)| keys);
        let Some(metadata) = object.node.get_mut("metadata") else { continue };
        metadata.remove("ownerReferences");
        if let Some(annotations) = metadata.get_mut("annotations") {
            notes.iter().chain([&LAST_APPLIED]).for_each(|key| drop(annotations.remove(key)));
        }
    }
    note
}
