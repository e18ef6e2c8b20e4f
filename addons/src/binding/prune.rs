//! Which of the objects that have left the source may go.

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::MetaExt;

use super::apply::Step;
use super::observe::{Neighbour, Snapshot};
use super::site::{Site, Stray};
use crate::api::{ADDON_NAME, Leftover};
use crate::manifest::{Id, KEEP, Object};
use crate::remote::Address;
use crate::remote::releases::ReleaseName;

const DEFAULT_GRACE_SECONDS: i32 = 60;
const MAX_LEFTOVERS: usize = 100;

#[derive(Default)]
pub struct Pruning {
    /// Gone, or another's now.
    forget: Vec<Id>,
    delete: Vec<(Address, Object)>,
    pub leftovers: Vec<Leftover>,
    /// The first that will go without anybody's approval.
    pub pending: Option<Leftover>,
    pub wake_at: Option<Timestamp>,
}

impl Pruning {
    /// One stage at a time, last first: an operator must outlive the objects whose finalizers it serves.
    pub fn step(&self, site: &Site) -> Option<Step> {
        if !self.forget.is_empty() {
            let mut inventory = site.inventory.clone();
            inventory.entries.retain(|entry| !self.forget.contains(&entry.id));
            return Some(Step::Record(inventory.into()));
        }
        let last = self.delete.iter().map(|(address, _)| address.id.stage()).max()?;
        let due = self.delete.iter().filter(|(address, live)| address.id.stage() == last && !live.is_deleting());
        Some(due.cloned().collect::<Vec<_>>()).filter(|due| !due.is_empty()).map(Step::Delete)
    }
}

/// `not_now` is why nothing at all may be deleted.
pub fn plan(snapshot: &Snapshot, site: &Site, not_now: Option<&str>, now: Timestamp) -> Pruning {
    let grace = snapshot.addon.spec.prune_grace_seconds.unwrap_or(DEFAULT_GRACE_SECONDS);
    let removed = snapshot.binding.metadata.deletion_timestamp.as_ref().map(|time| time.0);
    // It may be about to take the object over, however long it needs for that. But no tenant keeps its own rights so.
    let behind = |id: &Id| {
        let is_revocation = snapshot.addon.spec.service_account.is_none() && id.group == "rbac.authorization.k8s.io";
        let counts = |it: &Neighbour| it.is_selected && !(is_revocation && it.addon.spec.service_account.is_some());
        let mut siblings =
            snapshot.neighbours.iter().filter(|(_, it)| counts(it) && snapshot.shares_commits_with(&it.addon));
        siblings.find(|(_, sibling)| !sibling.has_applied_its_content()).map(|(name, _)| name)
    };

    let mut pruning = Pruning::default();
    for stray in &site.strays {
        let inherited_from = site.inventory.entry(&stray.id).and_then(|entry| entry.inherited_from.clone());
        let is_ours = |live: &Object| match live.annotation(ADDON_NAME) {
            Some(holder) => holder == snapshot.addon.name(),
            None => inherited_from.is_some() && ReleaseName::of(live) == inherited_from,
        };
        let Some((address, live)) = stray.live.as_ref().filter(|(_, live)| is_ours(live)) else {
            pruning.forget.push(stray.id.clone());
            continue;
        };
        let leftover = |message: String| Leftover { object: stray.id.to_string(), message };
        if let Some(why) = kept(snapshot, stray, live) {
            pruning.leftovers.push(leftover(why));
            continue;
        }
        let dropped = site.inventory.entry(&stray.id).and_then(|entry| entry.dropped).or(removed).unwrap_or(now);
        let due = dropped + SignedDuration::from_secs(grace.into());
        let message = match (not_now, behind(&stray.id)) {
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
    for entry in site.inventory.entries.iter().filter(|entry| entry.dropped.is_some() || removed.is_some()) {
        if !site.strays.iter().any(|stray| stray.id == entry.id)
            && !site.items.iter().any(|it| it.address.id == entry.id)
        {
            let message = "cannot be read; its API is down, or the account has no right to it".into();
            pruning.leftovers.push(Leftover { object: entry.id.to_string(), message });
        }
    }
    pruning.leftovers.truncate(MAX_LEFTOVERS);
    pruning
}

/// Why it stays until somebody acts.
fn kept(snapshot: &Snapshot, stray: &Stray, live: &Object) -> Option<String> {
    let is_approved = snapshot.addon.spec.approved_deletions.contains(&stray.id.to_string());
    let approve = "to delete it, list it in approvedDeletions";
    match stray.objects {
        None if stray.id.is_crd() => Some("is kept, because its objects cannot be listed".into()),
        Some(count @ 1..) => {
            Some(format!("is kept with its {count} object(s); delete those, and list it in approvedDeletions"))
        }
        _ if is_approved => None,
        Some(_) => Some(format!("is kept, and has no objects; {approve}")),
        None if stray.id.is_precious() => Some(format!("is kept, since it may hold data; {approve}")),
        None if let Some(data) = stray.takes_along.as_ref().filter(|_| !live.is_deleting()) => {
            Some(format!("is kept, since deleting it may delete {data}; {approve}"))
        }
        None => live.asks_to_be_kept().then(|| format!("is kept for its annotation {KEEP}; {approve}")),
    }
}
