//! What is on the old Machines' hosts, and which host the new Machine will have.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use rudderpost_api::condition::READY;
use rudderpost_api::controlplane::{EtcdMemberState, Restore};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_ssh::api::{
    CHECK_ANNOTATION, ClaimPhase, MachineClaim, SSHHost, SSHMachine, SSHMachineTemplate, reasons,
};
use rudderpost_ssh::etcd::{EtcdDataState, EtcdHost};
use rudderpost_ssh::forecast::HostAvailability;
use rudderpost_ssh::host::Marker;
use rudderpost_ssh::{forecast, stored, transport};
use serde_json::json;
use tokio::time::Instant;

use super::{POLL_INTERVAL, Recovery};

const DEFAULT_DATA_FOLDER: &str = "/var/lib/etcd";
/// Outlasts the manager's deadlines for a connection and a login, also through a bastion.
const MANAGER_CHECK_TIMEOUT: Duration = Duration::from_secs(60);
const LOGINS_AT_ONCE: usize = 20;

/// A host, and a Machine's claim on it.
#[derive(Clone)]
pub struct ClaimedHost {
    pub host: SSHHost,
    pub claim: MachineClaim,
}

/// A control-plane Machine that the restore deletes.
pub struct OldMachine<'a> {
    pub machine: &'a Machine,
    pub host: Option<ClaimedHost>,
    pub content: HostContent,
    /// If its etcd member has a vote, and answers.
    pub revision: Option<i64>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum HostContent {
    /// It has no host, or one that has been reinstalled, is being cleaned or has never joined.
    Nothing,
    Known(EtcdDataState),
    Unknown {
        cause: String,
    },
}

/// Where the snapshot is tried.
pub enum TrialTarget<'a> {
    /// It finds a host without any that holds data being wiped.
    NewMachine,
    /// The new Machine will take the host of one of these.
    Survivors(Vec<&'a OldMachine<'a>>),
}

impl OldMachine<'_> {
    pub fn data_state(&self) -> Option<&EtcdDataState> {
        if let HostContent::Known(data_state) = &self.content { Some(data_state) } else { None }
    }

    pub fn has_data(&self) -> bool {
        self.revision.is_some() || self.data_state().is_some_and(|data_state| data_state.has_data)
    }

    fn host_name(&self) -> Option<&str> {
        Some(self.host.as_ref()?.host.name())
    }
}

/// Whether the server is off, cut off or another one by now. After any other failure it is there, with its data.
fn is_gone(error: &anyhow::Error) -> bool {
    use transport::Error::{HostKeyMismatch, Unreachable};
    matches!(error.downcast_ref(), Some(Unreachable { .. } | HostKeyMismatch { .. }))
}

impl Recovery<'_> {
    pub(super) async fn host_of(&self, machine: &Machine) -> Result<Option<ClaimedHost>> {
        let server = self.api::<SSHMachine>().get_opt(&machine.spec.infrastructure_ref.name).await?;
        let Some(claim) = server.and_then(|server| server.spec.claim) else { return Ok(None) };
        let host = self.api::<SSHHost>().get_opt(&claim.host).await?;
        Ok(host.filter(|host| host.phase_of(&claim.id).is_some()).map(|host| ClaimedHost { host, claim }))
    }

    pub(super) async fn connect(&self, ClaimedHost { host, claim }: &ClaimedHost) -> Result<EtcdHost> {
        Ok(EtcdHost { host: stored::connect(&self.target.client, host).await?, claim_id: claim.id.clone() })
    }

    pub(super) async fn examine<'a>(&self, machines: &[&'a Machine]) -> Result<Vec<OldMachine<'a>>> {
        try_join_all(machines.iter().map(|machine| self.examine_one(machine))).await
    }

    /// A host may have come back while the question and the trial took their time.
    pub(super) async fn examine_unreachable_hosts_again<'a>(
        &self,
        old: Vec<OldMachine<'a>>,
    ) -> Result<Vec<OldMachine<'a>>> {
        let again = async |earlier: OldMachine<'a>| match earlier.content {
            HostContent::Unknown { .. } => self.examine_one(earlier.machine).await,
            _ => Ok(earlier),
        };
        try_join_all(old.into_iter().map(again)).await
    }

    async fn examine_one<'a>(&self, machine: &'a Machine) -> Result<OldMachine<'a>> {
        let revision = self.etcd.voters().find(|(name, _)| *name == machine.name()).map(|(_, it)| it.revision);
        let host = self.host_of(machine).await?;
        let content = match &host {
            // Its SSHHost may only have been lost from the management cluster. No host is wiped without one.
            None if machine.spec.provider_id.is_some() && !machine.is_deleting() => {
                HostContent::Unknown { cause: "no SSHHost is claimed for it".into() }
            }
            None => HostContent::Nothing,
            Some(claimed) => match self.read_host(machine, claimed).await {
                Ok(content) => content,
                Err(error) if revision.is_some() => HostContent::Unknown { cause: error.to_string() },
                Err(error) if is_gone(&error) => {
                    self.require_manager_to_agree(&claimed.host, Some(machine), &error).await?;
                    HostContent::Unknown { cause: error.to_string() }
                }
                Err(error) => {
                    return Err(error.context(format!(
                        "SSHHost {} answers, but the data of Machine {} cannot be read there. If you do not need \
                         that data, switch the host off and run this command again",
                        claimed.host.name(),
                        machine.name()
                    )));
                }
            },
        };
        Ok(OldMachine { machine, host, content, revision })
    }

    async fn read_host(&self, machine: &Machine, claimed: &ClaimedHost) -> Result<HostContent> {
        let mut connection = self.connect(claimed).await?;
        if claimed.host.phase_of(&claimed.claim.id) == Some(ClaimPhase::Releasing) {
            return Ok(HostContent::Nothing);
        }
        match connection.host.inspect(Some(&claimed.claim.id)).await?.marker {
            Marker::Clean | Marker::Released => Ok(HostContent::Nothing),
            Marker::Occupied { .. } | Marker::Foreign { .. } => {
                Ok(HostContent::Unknown { cause: "it no longer carries this Machine's marker".into() })
            }
            Marker::Ours(_) => {
                let configured = self.etcd.cluster_configuration().etcd.and_then(|etcd| etcd.local?.data_dir);
                let data_state = connection.data_state(configured.as_deref().unwrap_or(DEFAULT_DATA_FOLDER)).await?;
                let has_joined = data_state.has_data || machine.spec.provider_id.is_some();
                Ok(if has_joined { HostContent::Known(data_state) } else { HostContent::Nothing })
            }
        }
    }

    /// A host that only this machine cannot reach would be wiped unsaved, or be left waiting for the snapshot.
    async fn require_manager_to_agree(
        &self,
        host: &SSHHost,
        machine: Option<&Machine>,
        error: &anyhow::Error,
    ) -> Result<()> {
        let (name, deadline) = (host.name(), Instant::now() + MANAGER_CHECK_TIMEOUT);
        if host.is_true(READY) {
            self.target.ui.note(format_args!("SSHHost {name} does not answer; asking the manager to try it too."));
            let patch = json!({"metadata": {"annotations": {CHECK_ANNOTATION: Timestamp::now().to_string()}}});
            self.api::<SSHHost>().patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        }
        while Instant::now() < deadline {
            let host: SSHHost = self.target.get(self.namespace, name).await?;
            let control_plane = self.current_control_plane().await?;
            let mut members = control_plane.status.iter().flat_map(|it| &it.etcd).flat_map(|it| &it.members);
            let member = machine.and_then(|own| members.find(|it| it.machine.as_deref() == Some(own.name())));
            // Maintenance hides whether the manager reaches it.
            if machine.is_some() && host.condition(READY).is_some_and(|it| it.reason == reasons::MAINTENANCE) {
                bail!(
                    "SSHHost {name} cannot be reached from here ({error}), and is in maintenance. Bring it back; or, if \
                     it is lost, run `rudderpost host maintenance {name} --end`"
                );
            }
            if !host.is_true(READY) && member.is_none_or(|it| it.state != EtcdMemberState::NoQuorum) {
                return Ok(());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        bail!(
            "SSHHost {name} cannot be reached from here ({error}), but the manager does not report it as down. Run this \
             command on a machine that reaches the hosts, or check that a manager is running"
        )
    }

    pub(super) async fn choose_trial_target<'a>(
        &self,
        resumed: Option<&Restore>,
        old: &'a [OldMachine<'a>],
    ) -> Result<TrialTarget<'a>> {
        let is_new = |it: &&Machine| resumed.is_some() && Restore::of(*it).as_ref() == resumed && !it.is_deleting();
        if let Some(machine) = self.etcd.machines.iter().find(is_new)
            && self.host_of(machine).await?.is_some()
        {
            return Ok(TrialTarget::NewMachine);
        }
        let template = &self.etcd.control_plane.spec.machine_template.spec.infrastructure_ref.name;
        let template: SSHMachineTemplate = self.target.get(self.namespace, template).await?;
        let clusters = self.target.list::<Cluster>(self.namespace, None).await?;
        let hosts = self.target.list::<SSHHost>(self.namespace, None).await?;
        let vacancies = HostAvailability {
            role: forecast::Role::ControlPlane,
            cluster: &self.etcd.cluster,
            template: &template,
            clusters: &clusters,
            hosts: &hosts,
        };

        let empty = old.iter().filter(|it| it.content == HostContent::Nothing);
        let mut released: BTreeSet<&str> = empty.filter_map(OldMachine::host_name).collect();
        let spares = vacancies.claimable_after_release(&released, Timestamp::now()).unwrap_or_default();
        // A host's status may be minutes old, and a spare may have gone down with the members.
        let logins = stream::iter(hosts.iter().filter(|host| spares.contains(host.name())).map(|it| self.answers(it)));
        let answers: Vec<bool> = logins.buffer_unordered(LOGINS_AT_ONCE).try_collect().await?;
        if answers.contains(&true) {
            return Ok(TrialTarget::NewMachine);
        }

        let mut survivors: Vec<&OldMachine> = old.iter().filter(|it| it.data_state().is_some()).collect();
        released.extend(survivors.iter().filter_map(|it| it.host_name()));
        let no_host = "the restored control plane would have no host";
        let open = vacancies
            .claimable_after_release(&released, Timestamp::now())
            .map_err(|it| anyhow!(it.message))
            .context(no_host)?;
        survivors.retain(|it| it.host_name().is_some_and(|host| open.contains(host)));
        if survivors.is_empty() {
            let silent = Vec::from_iter(spares).join(", ");
            bail!("{no_host}: the free hosts do not answer ({silent}). Add one with `rudderpost host add`");
        }
        Ok(TrialTarget::Survivors(survivors))
    }

    async fn answers(&self, spare: &SSHHost) -> Result<bool> {
        match stored::connect(&self.target.client, spare).await {
            Ok(_) => Ok(true),
            Err(error) => self.require_manager_to_agree(spare, None, &error).await.map(|()| false),
        }
    }
}
