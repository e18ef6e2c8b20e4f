//! The config of a MachinePool. All its servers share one token, so the data is made anew before that has grown old.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::core::{Cluster, Machine, MachinePool};
use rudderpost_runtime::Change;

use super::{Action, Plan, create, upkeep};
use crate::observe::{Snapshot, TokenSecret};
use crate::token::{Token, TokenWrite};

/// A token that is deleted by hand is noticed this late.
const RECHECK: SignedDuration = SignedDuration::from_secs(60);

/// `machine` stands for each of the pool's servers. Returns the name to announce.
pub fn plan<'a>(
    plan: &mut Plan,
    snapshot: &'a Snapshot,
    pool: &MachinePool,
    machine: &Machine,
    cluster: &Cluster,
    now: Timestamp,
) -> Option<&'a str> {
    let Some(data) = snapshot.data.as_deref() else {
        create::plan(plan, snapshot, machine, cluster, now);
        return snapshot.published();
    };
    let (Some(published), Some(token), Some(TokenSecret::Known(registered))) =
        (snapshot.published(), Token::of_data(data), &snapshot.registration)
    else {
        return upkeep::plan(plan, snapshot, machine, now);
    };
    let expiry = registered.as_deref().and_then(|it| token.expiry(it)).filter(|expiry| now < *expiry);
    let is_joining = pool.status.as_ref().map_or(0, |it| it.node_refs.len() as i32) != pool.spec.replicas.unwrap_or(1);
    match expiry.map(|expiry| expiry - snapshot.token_ttl / 2) {
        // A server that has been started with this token may need it for a long time yet.
        Some(_) if is_joining => return upkeep::plan(plan, snapshot, machine, now),
        Some(due) if now < due => plan.wake(due.min(now + RECHECK)),
        _ => rotate(plan, snapshot, data, machine, cluster, now),
    }
    Some(published)
}

/// The new token is registered before any server can get it.
fn rotate(plan: &mut Plan, snapshot: &Snapshot, data: &Secret, machine: &Machine, cluster: &Cluster, now: Timestamp) {
    create::plan(plan, snapshot, machine, cluster, now);
    let Some(Action::CreateData(next)) = plan.actions.pop() else { return };
    let machine = machine.metadata.name.clone().unwrap_or_default();
    let token = Token::of_data(&next).map(|token| TokenWrite {
        token,
        machine,
        expiry: now + snapshot.token_ttl,
        registered: None,
    });
    plan.actions.extend(token.map(Action::PutToken));
    plan.actions.extend(Change::of(data, |it| it.data = next.data).map(|change| Action::Record(change.into())));
}
