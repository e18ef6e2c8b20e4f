//! Keeps an edit from exchanging a running cluster's Pod network, as a manifest generated with another flavor would.

use super::report::Verdict;
use crate::api::{Addon, State};
use crate::manifest::{Id, Object};
use crate::remote::inventory::Inventory;
use crate::render::Rendered;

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
        "the new content is another Pod network, and every running Pod would be cut off until it is created again. \
         Restore the source, or list {} in approvedDeletions",
        unapproved.join(" and ")
    );
    (!unapproved.is_empty()).then(|| Verdict::new(State::Failed, "NetworkExchange", message))
}
