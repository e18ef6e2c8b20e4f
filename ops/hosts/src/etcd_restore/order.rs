//! Gives the control plane the order to restore, and follows the Machine that it makes.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{Patch, PatchParams};
use rudderpost_api::condition::{READY, STALLED, WAITING};
use rudderpost_api::controlplane::{
    KubeadmControlPlane, RESTORE_ANNOTATION, RESTORE_CLEARANCE_ANNOTATION, Restore, RestoreClearance, is_released,
};
use rudderpost_api::core::Machine;
use rudderpost_api::{Conditioned, MetaExt};

use rudderpost_ops_transfer::etcd::control_plane_machines;
use rudderpost_ssh::api::{HostState, SSHMachine, reasons};
use rudderpost_ssh::etcd::EtcdHost;
use serde_json::json;

use super::hosts::ClaimedHost;
use super::{POLL_INTERVAL, Recovery};
use crate::follow::ProgressNotes;

/// A manager acts within seconds. One that starts much later must not act on checks that are old by then.
const CLEARANCE_VALID_FOR: SignedDuration = SignedDuration::from_mins(10);

enum Progress {
    Restored,
    UnderWay {
        /// The new Machine's, once its run has begun.
        host: Option<Box<ClaimedHost>>,
        old: Vec<Machine>,
    },
}

/// What is kept from one look at an order to the next.
#[derive(Default)]
struct Follower {
    notes: ProgressNotes,
    connection: Option<EtcdHost>,
}

impl Recovery<'_> {
    /// The control plane makes the new Machine, and deletes `cleared`.
    pub(super) async fn request_restore(&self, order: &Restore, cleared: impl Iterator<Item = &Machine>) -> Result<()> {
        let checked = &self.etcd.control_plane;
        if self.current_control_plane().await?.spec != checked.spec {
            bail!("KubeadmControlPlane {} has been edited meanwhile; run this command again", checked.name());
        }
        let clearance = RestoreClearance {
            format: RestoreClearance::FORMAT,
            id: order.id.clone(),
            machines: cleared.map(|machine| machine.name().to_owned()).collect(),
            until: Time(Timestamp::now() + CLEARANCE_VALID_FOR),
        };
        let annotations =
            json!({RESTORE_ANNOTATION: order.to_text(), RESTORE_CLEARANCE_ANNOTATION: clearance.to_text()});
        let patch = Patch::Merge(json!({"metadata": {"uid": checked.metadata.uid, "annotations": annotations}}));
        let given = self.api::<KubeadmControlPlane>().patch(checked.name(), &PatchParams::default(), &patch).await;
        given.map(drop).map_err(|error| self.target.explain(error))
    }

    /// Fails if the order has been withdrawn, or its Machine has failed or gone.
    pub(super) async fn confirm_order(&self, order: &Restore) -> Result<()> {
        match self.progress(order, None).await? {
            Progress::UnderWay { host: Some(_), .. } => Ok(()),
            _ => bail!("the Machine on which the snapshot was tried is gone; run this command again"),
        }
    }

    /// The name of the new Machine's host and a connection to it, once its run waits for the snapshot.
    pub(super) async fn await_new_host(&self, order: &Restore) -> Result<(String, EtcdHost)> {
        let mut follower = Follower::default();
        self.with_timeout(async {
            loop {
                if let Progress::UnderWay { host: Some(claimed), .. } =
                    self.progress(order, Some(&mut follower)).await?
                    && let Some(host) = self.connection_if_waiting(&claimed, &mut follower).await?
                {
                    return Ok((claimed.host.name().to_owned(), host));
                }
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        })
        .await
    }

    /// Hands the snapshot over, unless that has been done, and waits until the new Machine serves.
    pub(super) async fn finish(&self, order: &Restore) -> Result<()> {
        let (mut follower, mut served) = (Follower::default(), None);
        self.with_timeout(async {
            while let Progress::UnderWay { host, old } = self.progress(order, Some(&mut follower)).await? {
                if let Some(claimed) = host.filter(|it| served.as_ref() != Some(&it.claim.id))
                    && self.are_api_servers_stopped(&old).await?
                    && let Some(mut host) = self.connection_if_waiting(&claimed, &mut follower).await?
                {
                    self.send(claimed.host.name(), &mut host).await?;
                    host.hand_over(&self.snapshot.sha256).await?;
                    self.target.ui.note(format_args!("SSHHost {} is restoring the snapshot.", claimed.host.name()));
                    served = Some(claimed.claim.id);
                }
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            Ok(())
        })
        .await
    }

    async fn with_timeout<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = if self.args.timeout.is_zero() { Duration::MAX } else { self.args.timeout };
        tokio::time::timeout(limit, wait)
            .await
            .context("the restore has not finished; run this command again to go on")?
    }

    async fn connection_if_waiting(&self, claimed: &ClaimedHost, follower: &mut Follower) -> Result<Option<EtcdHost>> {
        let mut host = match follower.connection.take().filter(|it| it.claim_id == claimed.claim.id) {
            Some(host) => host,
            None => self.connect(claimed).await?,
        };
        if host.is_waiting_for(&self.snapshot.sha256).await? {
            return Ok(Some(host));
        }
        follower.connection = Some(host);
        Ok(None)
    }

    /// Whether no old API server that the manager can stop is left to answer at the endpoint.
    async fn are_api_servers_stopped(&self, old: &[Machine]) -> Result<bool> {
        for machine in old {
            let runs = |it: ClaimedHost| it.host.is_true(READY) || it.host.state() == HostState::Cleaning;
            if !is_released(machine) || self.host_of(machine).await?.is_some_and(runs) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn progress(&self, order: &Restore, follower: Option<&mut Follower>) -> Result<Progress> {
        let control_plane = self.current_control_plane().await?;
        let machines = control_plane_machines(self.target, self.namespace, &self.args.name).await?;
        let (new, old): (Vec<_>, Vec<_>) =
            machines.into_iter().partition(|it| Restore::of(it).as_ref() == Some(order) && !it.is_deleting());
        if Restore::of(&control_plane).as_ref() != Some(order) {
            if new.iter().any(|machine| machine.node_name().is_some()) {
                return Ok(Progress::Restored);
            }
            bail!(
                "the restore request was withdrawn: etcd has a quorum again, or another restore has begun. The Events of \
                 KubeadmControlPlane {} give the cause",
                control_plane.name()
            );
        }
        // Until the manager has seen the order, the control plane advises a restore.
        let blocker = [STALLED, WAITING].into_iter().find_map(|it| control_plane.condition(it));
        if let Some(blocker) = blocker.filter(|it| !["QuorumLost", "EtcdUnreachable"].contains(&it.reason.as_str())) {
            follower.into_iter().for_each(|follower| follower.notes.show(&self.target.ui, &blocker.message));
        }
        let Some(machine) = new.first() else { return Ok(Progress::UnderWay { host: None, old }) };
        let server = self.api::<SSHMachine>().get_opt(machine.name()).await?;
        if let Some(ready) =
            server.as_ref().and_then(|it| it.condition(READY)).filter(|it| reasons::is_failure(&it.reason))
        {
            bail!("{}\nRun this command again to start over.", ready.message);
        }
        let host = self.host_of(machine).await?.filter(|it| it.claim.has_started());
        Ok(Progress::UnderWay { host: host.map(Box::new), old })
    }
}
