//! Keeps an edit from exchanging a running cluster's Pod network, as a manifest generated with another flavor would.

use super::verdict::Verdict;
use crate::api::Addon;
use crate::manifest::{Id, Object, Rendered};
use crate::remote::inventory::Inventory;

/// New content is another network if it keeps none of the workloads that are applied.
pub fn refuse_exchange(addon: &Addon, inventory: &Inventory, new: &Rendered) -> Option<Verdict> {
    if !addon.is_network() || inventory.applied.is_none() || new.is_only_crds {
        return None;
    }
    let is_workload = |id: &&Id| id.group == "apps" && ["DaemonSet", "Deployment"].contains(&id.kind.as_str());
    let current = inventory.entries.iter().filter(|entry| entry.dropped.is_none());
    let workloads: Vec<&Id> = current.map(|entry| &entry.id).filter(is_workload).collect();
    // Rendered objects need not name their namespace.
    if new.objects.iter().map(Object::id).any(|id| workloads.iter().any(|it| it.kind == id.kind && it.name == id.name))
    {
        return None;
    }
    let mut unapproved: Vec<String> = workloads.iter().map(ToString::to_string).collect();
    unapproved.retain(|title| !addon.spec.approved_deletions.contains(title));
    let message = format!(
        "the new revision is a different Pod network, so every running Pod would lose connectivity until it is \
            recreated. Restore the previous source, or list {} in approvedDeletions",
        unapproved.join(" and ")
    );
    (!unapproved.is_empty()).then(|| Verdict::failed("NetworkExchange", message))
}
