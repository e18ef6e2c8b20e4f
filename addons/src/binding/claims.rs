//! Who gets an object that two Addons want.

use rudderpost_api::MetaExt;

use super::actual::ActualState;
use super::snapshot::Snapshot;
use super::verdict::Verdict;
use crate::api::State;
use crate::manifest::Id;

/// Why the object is not this Addon's to apply, if it is not. The one that has an object keeps it.
pub fn conflict(snapshot: &Snapshot, actual: &ActualState, id: &Id) -> Option<Verdict> {
    let name = actual.claims.get(id)?;
    let holder = snapshot.neighbours.get(name)?;
    let is_tenant = |addon: &crate::api::Addon| addon.spec.service_account.is_some();
    // Or a tenant could keep an administrator's policy out by taking its name first.
    if is_tenant(&holder.addon) && !is_tenant(&snapshot.addon) {
        return None;
    }
    let may_release =
        holder.digest.is_some() && !holder.has_applied_its_content() && !holder.state().is_some_and(State::is_failing);
    if !may_release {
        let message =
            format!("{id} is also in Addon {name}, which owns it; remove the object from one of the two Addons");
        return Some(Verdict::failed("Conflict", message));
    }
    // It gets its new content only once this one is Ready, so waiting for that would never end.
    if snapshot.graph.chain(name, snapshot.addon.name()).is_some()
        && (is_tenant(&holder.addon) || !is_tenant(&snapshot.addon))
    {
        return None;
    }
    let message = format!("{id} belongs to Addon {name}; waiting to see whether that Addon's new revision releases it");
    Some(Verdict::waiting("WaitingForHandover", message).waiting_for(name))
}
