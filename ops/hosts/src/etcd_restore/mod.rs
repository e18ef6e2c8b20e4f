//! Rebuilds a control plane from a snapshot. The KubeadmControlPlane controller does the rebuilding, and deletes only
//! the Machines that this command has cleared for deletion.
//!
//! ```text
//! a host is free:  check, ask -> order -> trial on the new Machine -> save -> clear -> hand the snapshot over
//! none is:         check, ask -> trial on the survivors -> save -> order and clear -> send it and hand it over
//! ```
//!
//! How far a restore has come is read from the objects and the hosts, so running the command again goes on from there.

mod hosts;
mod order;
mod origin;
mod saving;
mod trial;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use kube::Api;
use rudderpost_api::condition::{STALLED, UP_TO_DATE};
use rudderpost_api::controlplane::{KubeadmControlPlane, Restore, is_released};
use rudderpost_api::core::Machine;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_etcd::snapshot::{Verified, verify};
use rudderpost_machines::random_suffix;
use rudderpost_ops_management::{Invocation, Namespaced, Target};
use rudderpost_ops_transfer::etcd::Etcd;
use rudderpost_ssh::api::SSHMachineTemplate;
use rudderpost_ssh::etcd::handover_path;

use self::hosts::{HostContent, OldMachine, TrialTarget};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub struct Request {
    /// Of the Cluster.
    pub name: String,
    pub from: PathBuf,
    pub save_to: Option<PathBuf>,
    pub accept_unknown_origin: bool,
    /// How long to wait for the first new Machine; 0 is for ever.
    pub timeout: Duration,
}

/// One run of the command.
struct Recovery<'a> {
    args: &'a Request,
    target: &'a Target,
    namespace: &'a str,
    snapshot: Verified,
    /// As the command found it.
    etcd: Etcd,
}

/// Returns the Cluster's namespace, once the first new Machine serves.
pub async fn restore(invocation: &Invocation, args: Request) -> Result<String> {
    let unusable = || format!("cannot use {}", args.from.display());
    let snapshot = verify(&args.from).with_context(unusable)?;
    let target = rudderpost_ops_local::resume_and_connect(invocation).await?;
    let (namespace, name) = (target.namespace.as_str(), &args.name);
    let etcd = Etcd::find(&target, namespace, name).await?;
    if etcd.cluster_configuration().etcd.is_some_and(|it| it.external.is_some()) {
        bail!("Cluster {name} uses an external etcd; restore that with its own tools");
    }
    let recovery = Recovery { args: &args, target: &target, namespace, snapshot, etcd };
    let unknown_workers = recovery.check_origin().await.with_context(unusable)?;

    let resumed = recovery.resumable_order();
    let is_old = |machine: &&Machine| resumed.is_none() || Restore::of(*machine) != resumed || machine.is_deleting();
    let old: Vec<&Machine> = recovery.etcd.machines.iter().filter(is_old).collect();
    let order = match resumed.clone() {
        Some(order) if old.iter().all(|machine| is_released(*machine)) => order,
        resumed => recovery.prepare(resumed, &old, &unknown_workers).await?,
    };
    recovery.finish(&order).await?;
    Ok(namespace.into())
}

impl Recovery<'_> {
    fn api<K: Namespaced>(&self) -> Api<K> {
        self.target.api(self.namespace)
    }

    async fn current_control_plane(&self) -> Result<KubeadmControlPlane> {
        self.target.get(self.namespace, self.etcd.control_plane.name()).await
    }

    /// An order for this very snapshot is taken up again, unless its Machine has failed or the spec has changed since.
    fn resumable_order(&self) -> Option<Restore> {
        let order = Restore::of(&self.etcd.control_plane).filter(|it| it.path == self.path_on_host())?;
        let own =
            self.etcd.machines.iter().find(|it| Restore::of(*it).as_ref() == Some(&order) && !it.is_deleting())?;
        let is_outdated = own.is_false(UP_TO_DATE) && own.spec.provider_id.is_none();
        (!own.is_true(STALLED) && !is_outdated).then_some(order)
    }

    fn path_on_host(&self) -> String {
        handover_path(&self.snapshot.sha256)
    }

    /// All that comes before any data is destroyed. It ends by clearing the old Machines for deletion.
    async fn prepare(&self, resumed: Option<Restore>, old: &[&Machine], unknown_workers: &[String]) -> Result<Restore> {
        let unchanged = "nothing was changed";
        self.check_control_plane().await?;
        let old = self.examine(old).await.context(unchanged)?;
        let trial_target = self.choose_trial_target(resumed.as_ref(), &old).await.context(unchanged)?;
        let folder = self.args.save_to.as_deref().or(self.args.from.parent()).unwrap_or(Path::new(""));
        if old.iter().any(OldMachine::has_data) {
            rudderpost_ops_transfer::etcd::snapshot::partial_file(&folder.join("before-restore")).context(
                "nothing was changed, since the data of the surviving etcd members could not be saved. Name a folder with --save-to",
            )?;
        }
        self.target.ui.note_lines(self.describe(&old, unknown_workers));
        self.target.ui.require_consent("Restore?", unchanged)?;

        let fresh = || Restore { format: Restore::FORMAT, id: random_suffix(), path: self.path_on_host() };
        let order = resumed.unwrap_or_else(fresh);
        let intact = "no Machine that holds data was deleted";
        let was_tried_on_new_machine = matches!(trial_target, TrialTarget::NewMachine);
        match &trial_target {
            TrialTarget::Survivors(survivors) => self.try_on_survivors(survivors).await.context(intact)?,
            TrialTarget::NewMachine => {
                let empty = old.iter().filter(|it| it.content == HostContent::Nothing);
                self.request_restore(&order, empty.map(|it| it.machine)).await?;
                self.try_on_new_machine(&order).await.context(intact)?;
            }
        }
        let old = self.examine_unreachable_hosts_again(old).await.context(intact)?;
        self.save_survivors(&old, folder).await.context(intact)?;
        if was_tried_on_new_machine {
            self.confirm_order(&order).await.context(intact)?;
        }
        self.request_restore(&order, old.iter().map(|it| it.machine)).await.context(intact)?;
        Ok(order)
    }

    async fn check_control_plane(&self) -> Result<()> {
        let Etcd { cluster, control_plane, machines, .. } = &self.etcd;
        let name = cluster.name();
        // A restore that has failed half-way may have a quorum of its own, with nothing but the snapshot in it.
        let is_half_restored = |it: &Machine| Restore::of(it).is_some() && it.spec.provider_id.is_none();
        let only_attempts_are_left =
            machines.iter().any(is_half_restored) && machines.iter().all(|it| is_half_restored(it) || is_released(it));
        if !only_attempts_are_left && self.etcd.has_quorum().await {
            let has_restored = |it: &&Machine| Restore::of(*it).is_some_and(|it| it.path == self.path_on_host());
            let advice = match machines.iter().filter(|it| !is_half_restored(it)).find(has_restored) {
                Some(machine) => format!("Machine {} has restored this snapshot already", machine.name()),
                None => "Delete a broken Machine instead".into(),
            };
            bail!("etcd of Cluster {name} has a quorum, and a restore would lose all that it holds. {advice}");
        }
        if cluster.is_paused() || control_plane.has_paused_annotation() {
            bail!("Cluster {name} or its control plane is paused; resume it first");
        }
        if !control_plane.is_initialized()
            || !control_plane.spec.machine_template.spec.infrastructure_ref.is::<SSHMachineTemplate>()
        {
            bail!(
                "the control plane of Cluster {name} cannot be restored: only a control plane on SSH hosts that has been \
                 initialized can be restored"
            );
        }
        let served = machines.iter().filter(|it| it.spec.provider_id.is_some());
        let (wanted, running) = (&control_plane.spec.version, served.filter_map(|it| it.spec.version.as_ref()));
        if let Some(version) = running.clone().max().filter(|_| running.clone().all(|it| it.minor() != wanted.minor()))
        {
            bail!(
                "KubeadmControlPlane {} asks for {wanted}, and its Machines have {version}. Set spec.version to {version} first",
                control_plane.name()
            );
        }
        Ok(())
    }

    /// What the user agrees to.
    fn describe(&self, old: &[OldMachine], unknown_workers: &[String]) -> String {
        let mut lines =
            vec![format!("This replaces all data of Cluster {} with {}.", self.args.name, self.args.from.display())];
        if !old.is_empty() {
            lines.push("Once a trial has shown that the snapshot works, it wipes the hosts of:".into());
        }
        for OldMachine { machine, content, revision, .. } in old {
            let state = match (revision, content) {
                (Some(revision), _) => format!("its etcd answers, at revision {revision}; that is saved first"),
                (None, HostContent::Nothing) => "it holds nothing".into(),
                (None, HostContent::Known(data_state)) if data_state.has_data => {
                    format!("its etcd does not answer; {} is saved over SSH first", data_state.data_folder)
                }
                (None, HostContent::Known(data_state)) => format!("there is no data in {}", data_state.data_folder),
                (None, HostContent::Unknown { cause }) => format!(
                    "its data CANNOT be saved, and its host must stay off until the manager has cleaned it ({cause})"
                ),
            };
            lines.push(format!("  Machine {}: {state}", machine.name()));
            let claims: Vec<String> = machine.local_volumes().into_iter().map(|volume| volume.claim).collect();
            if !claims.is_empty() {
                lines.push(format!(
                    "    Its Node has the local volumes of the PersistentVolumeClaims {}",
                    claims.join(", ")
                ));
            }
        }
        if !unknown_workers.is_empty() {
            lines.push(format!(
                "These workers have no Node in the snapshot, and get one when their kubelet restarts: {}",
                unknown_workers.join(", ")
            ));
        }
        lines.join("\n")
    }
}
