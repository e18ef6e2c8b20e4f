//! Keeps a claimed host and its Secret from being deleted before the host is clean.
//!
//! Hosts may share a Secret, and the last one to be released frees it. A host keeps its own finalizer until then, so
//! that some object is always left to do so.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use rudderpost_api::MetaExt;
use rudderpost_runtime::metadata::{add_finalizer, has_finalizer, remove_finalizer, set_annotation};
use rudderpost_runtime::{Change, Plan, Result, View};

use super::Action;
use crate::api::{CLAIM_FINALIZER, HELD_CREDENTIALS, SSHHost};

#[derive(Default)]
pub struct Secrets {
    /// The one that `credentialsRef` names.
    pub current: Option<Arc<Secret>>,
    /// Those that this host has held, and that no claimed host names now.
    pub unused: Vec<Arc<Secret>>,
}

/// The Secrets that the host may have held and no longer needs.
pub fn no_longer_needed(host: &SSHHost) -> impl Iterator<Item = &str> {
    let current = host.spec.credentials_ref.name.as_str();
    let released = host.spec.claim.is_none() && has_finalizer(&host.metadata, CLAIM_FINALIZER);
    host.annotation(HELD_CREDENTIALS).filter(|held| *held != current).into_iter().chain(released.then_some(current))
}

pub fn needs(host: &SSHHost, secret: &str) -> bool {
    host.spec.claim.is_some() && host.spec.credentials_ref.name == secret
}

pub async fn observe(host: &SSHHost, current: Option<Arc<Secret>>, view: &View) -> Result<Secrets> {
    let mut unused = Vec::new();
    for name in no_longer_needed(host).collect::<Vec<_>>() {
        if !view.list_all::<SSHHost>().await?.iter().any(|other| needs(other, name)) {
            unused.extend(view.user_secret(name).await?);
        }
    }
    Ok(Secrets { current, unused })
}

/// A plan's own object is written before its actions, so the host records only what an earlier pass has done.
pub fn plan(host: &SSHHost, secrets: &Secrets, plan: &mut Plan<SSHHost, Action>) {
    let claimed = host.spec.claim.is_some();
    // An object that is being deleted takes no new finalizer.
    let wanted = secrets.current.as_deref().filter(|secret| claimed && !secret.is_deleting());
    let hold =
        wanted.and_then(|secret| Change::of(secret, |secret| add_finalizer(&mut secret.metadata, CLAIM_FINALIZER)));
    let free =
        |secret: &Arc<Secret>| Change::of(&**secret, |secret| remove_finalizer(&mut secret.metadata, CLAIM_FINALIZER));
    let changes: Vec<_> = hold.into_iter().chain(secrets.unused.iter().filter_map(free)).collect();
    if !changes.is_empty() {
        return plan.actions.extend(changes.into_iter().map(|change| Action::Change(change.into())));
    }

    if !claimed {
        plan.object.annotations_mut().remove(HELD_CREDENTIALS);
        plan.object.metadata.annotations.take_if(|annotations| annotations.is_empty());
        remove_finalizer(&mut plan.object.metadata, CLAIM_FINALIZER);
    } else if let Some(held) =
        secrets.current.as_ref().filter(|secret| has_finalizer(&secret.metadata, CLAIM_FINALIZER))
    {
        set_annotation(&mut plan.object.metadata, HELD_CREDENTIALS, held.name());
        if !host.is_deleting() {
            add_finalizer(&mut plan.object.metadata, CLAIM_FINALIZER);
        }
    }
}
