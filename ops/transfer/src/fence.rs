//! Raising and lifting fences, and deleting what is behind one without touching a host.
//!
//! Every object is fenced, not only its Cluster: a cache may show a Machine before its Cluster has come, or after it has
//! gone.

use anyhow::{Context, Result, bail};
use kube::api::{DeleteParams, Preconditions};
use kube::core::DynamicObject;
use rudderpost_api::MetaExt;
use rudderpost_api::annotations::DELETE_FOR_MOVE;
use rudderpost_api::annotations::{FENCED, PAUSED};
use rudderpost_api::condition::DELETING;
use rudderpost_api::core::Cluster;
use rudderpost_api::core::protection::PART_LABEL;
use serde_json::{Value, json};

use super::object::{Movable, owners_first};
use super::side::{MoveEndpoint, each};

/// On a Cluster whose `spec.paused` is the fence's doing. Other providers' controllers know only that field.
const PAUSED_BY_FENCE: &str = "rudderpost.cluster.x-k8s.io/paused-by-fence";

pub fn is_fenced(object: &DynamicObject) -> bool {
    object.annotation(FENCED).is_some()
}

/// Whether it has been deleted behind its fence, so that no controller has acted on that.
pub fn has_pending_deletion(object: &DynamicObject) -> bool {
    is_fenced(object) && object.is_deleting() && object.condition(DELETING) != Some("True")
}

pub fn raise_patch(object: &DynamicObject, why: &str) -> Value {
    match object.is::<Cluster>() && object.data["spec"]["paused"] != true {
        true => json!({"metadata": {"annotations": {FENCED: why, PAUSED_BY_FENCE: ""}}, "spec": {"paused": true}}),
        false => json!({"metadata": {"annotations": {FENCED: why}}}),
    }
}

pub fn lift_patch(object: &DynamicObject) -> Value {
    let mut patch = json!({"metadata": {"annotations": {FENCED: null, PAUSED_BY_FENCE: null}}});
    if object.annotation(PAUSED_BY_FENCE).is_some() {
        patch["spec"] = json!({"paused": null});
    }
    patch
}

/// Applies a merge patch in memory.
pub fn merge_patch(object: &mut DynamicObject, patch: Value) {
    let mut whole = json!(object);
    json_patch::merge(&mut whole, &patch);
    if let Ok(edited) = serde_json::from_value(whole) {
        *object = edited;
    }
}

/// Clusters first, since that stops most.
pub async fn raise(side: &MoveEndpoint<'_>, objects: &[DynamicObject], why: &str) -> Result<()> {
    let open = objects.iter().filter(|it| raise_patch(it, why).get("spec").is_some() || !is_fenced(it));
    let (clusters, others): (Vec<_>, Vec<_>) = open.partition(|it| it.is::<Cluster>());
    for batch in [clusters, others] {
        each(batch, async |object| side.patch(object, raise_patch(object, why)).await).await?;
    }
    Ok(())
}

/// The fenced objects in batches: dependents before their owners, and Clusters last.
fn dependents_first(all: &[DynamicObject]) -> Vec<Vec<&DynamicObject>> {
    let (clusters, others): (Vec<_>, Vec<_>) = all.iter().filter(|it| is_fenced(it)).partition(|it| it.is::<Cluster>());
    owners_first(others).into_iter().rev().chain([clusters]).collect()
}

/// Clusters last, so that each starts as a whole.
pub async fn lift(side: &MoveEndpoint<'_>) -> Result<()> {
    let all = side.read().await?;
    if let Some(object) = all.iter().filter(|it| !it.is_secret_or_config_map()).find(|it| has_pending_deletion(it)) {
        bail!(
            "{} was deleted in {} while fenced for a move. Lifting its fence would start that deletion, which could \
             wipe hosts. If you mean to delete it, remove its annotation {FENCED}",
            object.key(),
            side.target
        );
    }
    for batch in dependents_first(&all) {
        each(batch, async |object| side.patch(object, lift_patch(object)).await).await?;
    }
    Ok(())
}

/// Dependents first, or the garbage collector would delete them, without the annotations that make that harmless.
pub async fn purge(side: &MoveEndpoint<'_>) -> Result<()> {
    let all = side.read().await?;
    for batch in dependents_first(&all) {
        each(batch, async |object| delete_without_cleanup(side, object).await).await?;
    }
    Ok(())
}

/// Finalizers go after the deletion, since a controller puts its own back on an object that is merely paused.
async fn delete_without_cleanup(side: &MoveEndpoint<'_>, object: &DynamicObject) -> Result<()> {
    let uid = &object.metadata.uid;
    let marks = json!({"metadata": {"uid": uid, "annotations": {DELETE_FOR_MOVE: "", PAUSED: ""}, "labels": {PART_LABEL: null}}});
    side.patch(object, marks).await?;
    let preconditions = Some(Preconditions { uid: uid.clone(), resource_version: None });
    match side.api(object)?.delete(object.name(), &DeleteParams { preconditions, ..DeleteParams::background() }).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        Err(error) => Err(error).with_context(|| format!("cannot delete {} from {}", object.key(), side.target)),
        Ok(_) => side.patch(object, json!({"metadata": {"uid": uid, "finalizers": null}})).await,
    }
}
