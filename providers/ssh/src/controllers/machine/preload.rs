//! When a worker is sent the images of its control plane's newer version. Nothing waits for them.

use std::collections::HashMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_runtime::{Result, View};

use super::{Action, MachinePlan, Snapshot, observe};
use crate::host::Host;
use crate::install::{ArtifactCache, Preloaded, preload_images};
use crate::transport;

const SEND_TIME_PER_PASS: Duration = Duration::from_secs(15);
const RETRY: SignedDuration = SignedDuration::from_mins(2);

#[derive(Clone)]
pub struct Preload {
    version: KubernetesVersion,
    /// `None` once the host has the images.
    due: Option<Timestamp>,
}

/// By claim. The host knows too what it has; this only spares asking it in every pass.
#[derive(Default)]
pub struct Preloads(Mutex<HashMap<String, Preload>>);

impl Preloads {
    pub async fn observe(&self, snapshot: &Snapshot, view: &View) -> Result<Option<Preload>> {
        let idle_worker = snapshot.machine.as_ref().filter(|it| !it.is_control_plane() && !it.has_operation());
        let own = idle_worker.and_then(|machine| machine.spec.version.as_ref()).filter(|_| snapshot.installs());
        let (Some(own), Some(claim)) = (own, &snapshot.object.spec.claim) else { return Ok(None) };
        let ahead = observe::control_plane(snapshot, view).await?.and_then(|it| it.desired_version());
        let Some(version) = ahead.filter(|version| version > own) else {
            self.forget(snapshot);
            return Ok(None);
        };
        let known = self.0.lock().get(&claim.id).filter(|last| last.version == version).cloned();
        Ok(Some(known.unwrap_or(Preload { version, due: Some(Timestamp::MIN) })).filter(|it| it.due.is_some()))
    }

    pub fn forget(&self, snapshot: &Snapshot) {
        snapshot.object.spec.claim.iter().for_each(|claim| drop(self.0.lock().remove(&claim.id)));
    }

    pub async fn send(
        &self,
        snapshot: &Snapshot,
        connect: impl Future<Output = Result<Host, transport::Error>>,
        supply: &ArtifactCache,
    ) {
        let facts = snapshot.host.as_ref().and_then(|host| host.facts());
        let (Some(Preload { version, .. }), Some(claim), Some(facts)) =
            (&snapshot.preload, &snapshot.object.spec.claim, facts)
        else {
            return;
        };
        let sent = preload_images(connect, &claim.id, (version, &facts.architecture), supply, SEND_TIME_PER_PASS).await;
        let due = match sent {
            Ok(Preloaded::All) => None,
            Ok(Preloaded::Partly) => Some(Timestamp::now()),
            Ok(Preloaded::NotOffered) => Some(Timestamp::now() + RETRY),
            Err(error) => {
                tracing::warn!(
                    "SSHHost {} of SSHMachine {} lacks the images of {version}: {error}",
                    claim.host,
                    snapshot.object.name()
                );
                Some(Timestamp::now() + RETRY)
            }
        };
        self.0.lock().insert(claim.id.clone(), Preload { version: version.clone(), due });
    }
}

impl Preload {
    pub fn is_due(&self, now: Timestamp) -> bool {
        self.due.is_some_and(|due| due <= now)
    }
}

pub fn plan(plan: &mut MachinePlan, snapshot: &Snapshot, now: Timestamp) {
    let has_facts = snapshot.host.as_ref().is_some_and(|host| host.facts().is_some());
    let Some(preload) = snapshot.preload.as_ref().filter(|_| has_facts) else { return };
    if preload.is_due(now) && snapshot.access.is_some() {
        plan.act(Action::Preload);
    }
    preload.due.into_iter().for_each(|due| plan.wake(due.max(now)));
}
