//! Which of the objects that have left the source may go.

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::MetaExt;

use super::actual::{ActualState, ObsoleteObject};
use super::snapshot::{Neighbour, Snapshot};
use super::step::Step;
use crate::api::{ADDON_NAME, Leftover};
use crate::manifest::{Id, KEEP, Object};
use crate::remote::Address;
use crate::remote::releases::ReleaseName;

const DEFAULT_GRACE_SECONDS: i32 = 60;
const MAX_LEFTOVERS: usize = 100;

#[derive(Default)]
pub struct Pruning {
    /// Objects that are gone, or that another Addon now owns.
    forget: Vec<Id>,
    delete: Vec<(Address, Object)>,
    pub leftovers: Vec<Leftover>,
    /// The first that will go without anybody's approval.
    pub pending: Option<Leftover>,
    pub wake_at: Option<Timestamp>,
}

impl Pruning {
    /// One stage at a time, last first: an operator must outlive the objects whose finalizers it serves.
    pub fn step(&self, actual: &ActualState) -> Option<Step> {
        if !self.forget.is_empty() {
            let mut inventory = actual.inventory.clone();
            inventory.entries.retain(|entry| !self.forget.contains(&entry.id));
            return Some(Step::WriteInventory(inventory.into()));
        }
        let last = self.delete.iter().map(|(address, _)| address.id.stage()).max()?;
        let due = self.delete.iter().filter(|(address, live)| address.id.stage() == last && !live.is_deleting());
        Some(due.cloned().collect::<Vec<_>>()).filter(|due| !due.is_empty()).map(Step::Delete)
    }
}

/// `not_now` is why nothing at all may be deleted.
pub fn plan(snapshot: &Snapshot, actual: &ActualState, blocked_by: Option<&str>, now: Timestamp) -> Pruning {
    let grace = snapshot.addon.spec.prune_grace_seconds.unwrap_or(DEFAULT_GRACE_SECONDS);
    let removed = snapshot.binding.metadata.deletion_timestamp.as_ref().map(|time| time.0);
    // It may be about to take the object over, however long it needs for that. But no tenant keeps its own rights so.
    let lagging_sibling = |id: &Id| {
        let is_revocation = snapshot.addon.spec.service_account.is_none() && id.group == "rbac.authorization.k8s.io";
        let counts = |it: &Neighbour| it.is_selected && !(is_revocation && it.addon.spec.service_account.is_some());
        let mut siblings =
            snapshot.neighbours.iter().filter(|(_, it)| counts(it) && snapshot.shares_commits_with(&it.addon));
        siblings.find(|(_, sibling)| !sibling.has_applied_its_content()).map(|(name, _)| name)
    };

    let mut pruning = Pruning::default();
    for obsolete in &actual.obsolete {
        let inherited_from = actual.inventory.entry(&obsolete.id).and_then(|entry| entry.inherited_from.clone());
        let is_ours = |live: &Object| match live.annotation(ADDON_NAME) {
            Some(holder) => holder == snapshot.addon.name(),
            None => inherited_from.is_some() && ReleaseName::of(live) == inherited_from,
        };
        let Some((address, live)) = obsolete.live.as_ref().filter(|(_, live)| is_ours(live)) else {
            pruning.forget.push(obsolete.id.clone());
            continue;
        };
        let leftover = |message: String| Leftover { object: obsolete.id.to_string(), message };
        if let Some(why) = reason_to_keep(snapshot, obsolete, live) {
            pruning.leftovers.push(leftover(why));
            continue;
        }
        let dropped = actual.inventory.entry(&obsolete.id).and_then(|entry| entry.dropped).or(removed).unwrap_or(now);
        let due = dropped + SignedDuration::from_secs(grace.into());
        let message = match (blocked_by, lagging_sibling(&obsolete.id)) {
            (Some(cause), _) => format!("is not pruned while {cause}"),
            _ if now < due => {
                pruning.wake_at = Some(pruning.wake_at.map_or(due, |earlier| earlier.min(due)));
                format!("is pruned at {due:.0}")
            }
            (_, Some(name)) => {
                format!("is not pruned until Addon {name}, from the same repository, has applied its commit")
            }
            _ => {
                pruning.delete.push((address.clone(), live.clone()));
                "is being deleted".into()
            }
        };
        pruning.pending.get_or_insert(leftover(message.clone()));
        pruning.leftovers.push(leftover(message));
    }
    for entry in actual.inventory.entries.iter().filter(|entry| entry.dropped.is_some() || removed.is_some()) {
        if !actual.obsolete.iter().any(|it| it.id == entry.id)
            && !actual.items.iter().any(|it| it.address.id == entry.id)
        {
            let message = "cannot be read; its API is unavailable, or the Addon's account may not read it".into();
            pruning.leftovers.push(Leftover { object: entry.id.to_string(), message });
        }
    }
    pruning.leftovers.truncate(MAX_LEFTOVERS);
    pruning
}

/// Why it stays until somebody acts.
fn reason_to_keep(snapshot: &Snapshot, obsolete: &ObsoleteObject, live: &Object) -> Option<String> {
    let is_approved = snapshot.addon.spec.approved_deletions.contains(&obsolete.id.to_string());
    let approve = "to delete it, list it in approvedDeletions";
    match obsolete.objects {
        None if obsolete.id.is_crd() => Some("is kept, because its custom resources cannot be listed".into()),
        Some(count @ 1..) => {
            Some(format!("is kept with its {count} custom resource(s); delete them, and list it in approvedDeletions"))
        }
        _ if is_approved => None,
        Some(_) => Some(format!("is kept, but has no custom resources; {approve}")),
        None if obsolete.id.holds_data() => Some(format!("is kept, since it may hold data; {approve}")),
        None if let Some(data) = obsolete.dependent_data.as_ref().filter(|_| !live.is_deleting()) => {
            Some(format!("is kept, since deleting it may delete {data}; {approve}"))
        }
        None => live.asks_to_be_kept().then(|| format!("is kept because of its annotation {KEEP}; {approve}")),
    }
}
