//! Who gets an object that two Addons want.

use rudderpost_api::MetaExt;

use super::observe::Snapshot;
use super::report::Verdict;
use super::site::Site;
use crate::api::State;
use crate::manifest::Id;

/// Why the object is not this Addon's to apply, if it is not. The one that has an object keeps it.
pub fn obstacle(snapshot: &Snapshot, site: &Site, id: &Id) -> Option<Verdict> {
    let name = site.claims.get(id)?;
    let holder = snapshot.neighbours.get(name)?;
    let is_tenant = |addon: &crate::api::Addon| addon.spec.service_account.is_some();
    // Or a tenant could keep an administrator's policy out by taking its name first.
    if is_tenant(&holder.addon) && !is_tenant(&snapshot.addon) {
        return None;
    }
    let may_let_go = holder.digest.is_some()
        && !holder.has_applied_its_content()
        && !matches!(holder.state(), Some(State::Failed | State::Stalled));
    if !may_let_go {
        let message = format!("{id} is also in Addon {name}, which has it; remove it from one of them");
        return Some(Verdict::new(State::Failed, "Conflict", message));
    }
    // It gets its new content only once this one is Ready, so waiting for that would never end.
    if snapshot.graph.chain(name, snapshot.addon.name()).is_some()
        && (is_tenant(&holder.addon) || !is_tenant(&snapshot.addon))
    {
        return None;
    }
    let message = format!("{id} belongs to Addon {name}, whose new content may give it up");
    Some(Verdict::new(State::Waiting, "WaitingForHandover", message).waiting_for(name))
}
