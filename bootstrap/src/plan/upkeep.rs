//! A config whose data has been made: announcing it, and keeping its token valid.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_kubeadm::certificates::is_generated;
use rudderpost_runtime::{Change, metadata};

use super::{Action, Plan};
use crate::observe::{Snapshot, TokenSecret};
use crate::token::{Token, TokenWrite};

/// A token is polled, since a watch would outlast the few minutes in which a cluster has one.
const RECHECK: SignedDuration = SignedDuration::from_secs(10);

/// Returns the name to announce.
pub fn plan<'a>(plan: &mut Plan, snapshot: &'a Snapshot, machine: &Machine, now: Timestamp) -> Option<&'a str> {
    let (config, published) = (&*snapshot.config, snapshot.published());
    let Some(data) = snapshot.data.as_deref() else {
        if machine.spec.provider_id.is_none() {
            let message = format!(
                "Secret {} no longer exists, and bootstrap data is not generated again. Restore the Secret, or delete \
                 Machine {}",
                published.unwrap_or_default(),
                machine.name()
            );
            plan.stall("DataSecretLost", message);
        }
        return published;
    };
    // Before it is announced, a Secret of this name may be the user's, or be left from an earlier config.
    let is_ours = data.controller().is_some_and(|owner| Some(&owner.uid) == config.metadata.uid.as_ref());
    if published.is_none() && !is_ours {
        let message = format!(
            "Secret {} was not created for this KubeadmConfig; delete it, or rename the KubeadmConfig",
            data.name()
        );
        if data.is_controlled_by(config) {
            plan.wait("WaitingForOldSecret", message)
        } else {
            plan.stall("SecretNameTaken", message)
        }
        return None;
    }
    if !is_ours
        && is_generated(data)
        && data.name() == config.name()
        && (data.owners().is_empty() || data.is_controlled_by(config))
    {
        let adoption = Change::of(data, |data| metadata::set_controller(&mut data.metadata, config));
        plan.actions.extend(adoption.map(|change| Action::Adopt(Box::new(change))));
    }
    let token_works = keep_token(plan, snapshot, data, machine, now);
    published.or(token_works.then(|| data.name()))
}

/// Says whether the Machine could join now, as far as its token goes.
fn keep_token(plan: &mut Plan, snapshot: &Snapshot, data: &Secret, machine: &Machine, now: Timestamp) -> bool {
    let (Some(token), Some(registration)) = (Token::of_data(data), &snapshot.registration) else { return true };
    let registered = match registration {
        TokenSecret::Known(registered) => registered,
        TokenSecret::Unknown { cause } => {
            let cluster = &machine.spec.cluster_name;
            let message = format!("The bootstrap token cannot be stored in Cluster {cluster}: {cause}");
            plan.wait("WaitingForWorkloadCluster", message);
            plan.wake(now + RECHECK);
            return false;
        }
    };
    let ttl = snapshot.token_ttl;
    let expiry = registered.as_deref().and_then(|registered| token.expiry(registered));
    match expiry.and_then(|expiry| expiry.checked_sub(ttl * 2 / 3).ok()).filter(|due| now < *due) {
        Some(due) => plan.wake(due.min(now + RECHECK)),
        None => {
            let machine = machine.name().to_owned();
            plan.act(Action::PutToken(TokenWrite {
                token,
                machine,
                expiry: now + ttl,
                registered: registered.clone(),
            }));
            plan.wake(now);
        }
    }
    expiry.is_some_and(|expiry| now < expiry)
}
