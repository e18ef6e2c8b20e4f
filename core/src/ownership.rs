//! How objects belong to their Cluster, and how an owner takes its children with it.

use std::sync::Arc;

use kube::core::ObjectMeta;
use kube::core::object::HasStatus;
use rudderpost_api::condition::DELETING;
use rudderpost_api::core::Cluster;
use rudderpost_api::{MetaExt, labels};
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::{Error, Object, Plan, Result, Target, View, metadata};

/// Labels the object with its cluster, and makes the Cluster its owner unless it has, or awaits, a controller.
/// Returns the Cluster, or plans to wait for it.
pub fn join_cluster<'a, K, A>(plan: &mut Plan<K, A>, name: &str, cluster: Option<&'a Cluster>) -> Option<&'a Cluster>
where
    K: Object + HasStatus<Status: Default>,
{
    metadata::set_label(plan.object.meta_mut(), labels::CLUSTER_NAME, name);
    let Some(cluster) = cluster else {
        let (kind, own_name) = (K::kind(&()), plan.object.name());
        let message =
            format!("{kind} {own_name} belongs to Cluster {name}, which is not in this namespace. Create the Cluster");
        plan.wait("ClusterNotFound", message);
        return None;
    };
    let awaits_controller = K::kind(&()) == "Machine"
        && [labels::SET_NAME, labels::POOL_NAME, labels::CONTROL_PLANE_NAME]
            .iter()
            .any(|key| plan.object.label(key).is_some());
    if plan.object.controller().is_none() && !awaits_controller && !cluster.is_deleting() {
        metadata::set_owner(plan.object.meta_mut(), cluster);
    }
    Some(cluster)
}

/// Call this before giving an object an owner. If it lacks one because the owner is being deleted with
/// `--cascade=orphan`, the cache may not show that deletion yet, and owning it again would destroy it.
pub async fn confirm_owner<K: Object>(view: &View, owner: &K) -> Result<()> {
    match view.get_live::<K>(owner.name()).await? {
        Some(live) if live.meta().uid == owner.meta().uid && live.is_deleting() == owner.is_deleting() => Ok(()),
        _ => Err(Error::Stale(format!("{} {}", K::kind(&()), owner.name()))),
    }
}

/// The object's Cluster, confirmed if it may be about to become the object's owner.
pub async fn observe_cluster(view: &View, object: &(impl MetaExt + Sync)) -> Result<Option<Arc<Cluster>>> {
    let cluster = view.cluster();
    if let Some(cluster) = cluster.as_deref().filter(|_| object.owners().is_empty()) {
        confirm_owner(view, cluster).await?;
    }
    Ok(cluster)
}

/// Whether the object is being deleted with `--cascade=orphan`, and the garbage collector has yet to free its children.
pub fn is_orphaning(owner: &ObjectMeta) -> bool {
    metadata::has_finalizer(owner, "orphan")
}

/// Hands an object that the Cluster owned over to its controller.
pub fn adopt<K: Object>(child: &mut ObjectMeta, controller: &K) {
    metadata::set_controller(child, controller);
    if let Some(owners) = &mut child.owner_references {
        owners.retain(|owner| !rudderpost_api::meta::is_kind::<Cluster>(owner));
    }
}

/// Reports a step of a deletion, both as the `Deleting` condition and as what the object waits for.
pub fn deleting<K: Clone, A>(plan: &mut Plan<K, A>, reason: &str, message: String) {
    plan.wait_with(DELETING, true, reason, message);
}

/// Deletes the children, and releases the owner once they are gone. `children` must come from a live read.
pub fn delete_children<'a, K, A, C>(
    plan: &mut Plan<K, A>,
    children: impl IntoIterator<Item = &'a C>,
    delete: impl Fn(Target) -> A,
) where
    K: Object + HasStatus<Status: Default>,
    C: Object,
{
    if is_orphaning(plan.object.meta()) {
        return deleting(plan, "WaitingForOrphaning", format!("Waiting for its {}s to be orphaned", C::kind(&())));
    }
    let children: Vec<&C> = children.into_iter().collect();
    plan.actions.extend(children.iter().filter(|child| !child.is_deleting()).map(|child| delete(Target::of(*child))));
    let names: Vec<&str> = children.iter().map(|child| child.name()).collect();
    if names.is_empty() {
        plan.release = true;
    } else {
        deleting(plan, DELETING, format!("Waiting for the deletion of {}", name_list(&C::kind(&()), &names)));
    }
}
