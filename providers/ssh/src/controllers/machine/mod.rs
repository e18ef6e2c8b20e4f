//! SSHMachine: claims a host, runs the bootstrap data there, links the Node, updates it, and releases the host.

mod bootstrap;
pub mod choose;
pub mod data_paths;
mod installation;
mod maintenance;
pub mod observe;
pub mod plan;
mod preload;
pub mod provisioned;
pub mod release;
mod script;
mod settings;
pub mod succession;
#[cfg(test)]
mod tests;
mod update;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Secret};
use kube::ResourceExt;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::operation::Update;
use rudderpost_api::{MetaExt, labels};
use rudderpost_runtime::{Change, Connection, Controller, Error, Memo, Plan, Result, Target, View, Writer};
use secrecy::SecretString;

use self::data_paths::DataPaths;
use self::installation::{FileTransfers, Installation};
use self::preload::{Preload, Preloads};
use super::HOSTS_AT_ONCE;
use super::polling::{HostAccess, HostPoller, Reading};
use crate::api::{
    HostClaim, InstallPolicy, IpFamily, MACHINE_FINALIZER, MachineClaim, SSHCluster, SSHHost, SSHMachine,
};
use crate::host::Host;
use crate::install::ArtifactCache;
use crate::preflight::Demand;
use crate::transport;

/// An update's steps are safe to repeat, but a host that goes down in every run must come to rest.
const UPDATE_TRIES: u32 = 3;

pub type MachinePlan = Plan<SSHMachine, Action>;

pub struct MachineController {
    runs: HostPoller,
    /// The SSHHost controller's readings, to tell it when they are outdated.
    checks: Arc<HostPoller>,
    installations: FileTransfers,
    preloads: Preloads,
    fingerprints: Memo<settings::Fingerprint>,
}

/// Only what the machine's stage needs is filled in.
#[derive(Default)]
pub struct Snapshot {
    pub object: Arc<SSHMachine>,
    pub machine: Option<Arc<Machine>>,
    pub cluster: Option<Arc<Cluster>>,
    /// Until the machine is provisioned, and for an update.
    pub ssh_cluster: Option<Arc<SSHCluster>>,
    /// The host in `spec.claim`. If it does not show the claim, that is the API server's word, not the cache's.
    pub host: Option<Arc<SSHHost>>,
    pub pool: Pool,
    /// All SSHMachines of the namespace, just before the run begins.
    pub siblings: Vec<Arc<SSHMachine>>,
    pub bootstrap_data: Option<Arc<Secret>>,
    /// The Secret with the steps of an update, which then is the `bootstrap_data`.
    pub steps_name: Option<String>,
    pub reading: Option<Reading>,
    /// Just before the run begins.
    pub installation: Option<Installation>,
    /// From then on: the SSHCluster's settings.
    pub settings: Option<settings::DesiredSettings>,
    /// While the control plane is ahead of a worker.
    pub preload: Option<Preload>,
    /// Just before the claim and the release.
    pub data_paths: DataPaths,
    /// `None` while the workload cluster does not answer.
    pub nodes: Option<Vec<Arc<Node>>>,
    /// What `apply` needs.
    pub access: Option<HostAccess>,
    pub workload: Option<Connection>,
}

/// What there is to choose from.
#[derive(Default)]
pub struct Pool {
    pub hosts: Vec<Arc<SSHHost>>,
    /// The endpoints of all clusters in the namespace.
    pub endpoints: Vec<String>,
}

#[derive(Debug)]
pub enum Action {
    /// Stores a new claim ID on the machine, with this host's name.
    Choose {
        host: String,
    },
    ChangeHost(Change),
    Mark(HostClaim),
    /// Sends the next of the files that the installation needs.
    Send,
    /// Sends the next of the images of the control plane's version.
    Preload,
    Start {
        claim_id: String,
        script: SecretString,
    },
    /// Starts the steps of an update.
    Update(SecretString),
    ChangeMachine(Change),
    DeleteNode(Target),
    ChangeNode(Change),
}

impl Snapshot {
    /// Of the data that is to run next.
    fn data_secret_name(&self) -> Option<&str> {
        self.steps_name.as_deref().or(self.machine.as_ref()?.spec.bootstrap.data())
    }

    /// The host, while it holds this machine's claim.
    pub fn held_host(&self) -> Option<&SSHHost> {
        let claim = self.object.spec.claim.as_ref()?;
        self.host.as_deref().filter(|host| host.is_held_by(&claim.id))
    }

    fn has_started(&self) -> bool {
        self.object.spec.claim.as_ref().is_some_and(MachineClaim::has_started)
    }

    fn update(&self) -> Option<Update> {
        update::current(self.machine.as_ref()?).map(|(_, update)| update)
    }

    fn is_control_plane(&self) -> bool {
        self.object.label(labels::CONTROL_PLANE).is_some()
            || self.machine.as_deref().is_some_and(Machine::is_control_plane)
    }

    fn installs(&self) -> bool {
        self.object.spec.install_policy.unwrap_or_default() == InstallPolicy::IfNeeded
    }

    pub fn demand(&self) -> Demand {
        let version = self.machine.as_ref().and_then(|machine| machine.spec.version.clone());
        let pod_network = self.ssh_cluster.as_ref().and_then(|it| it.spec.pod_network);
        let services = self.cluster.as_ref().and_then(|it| it.spec.cluster_network.as_ref()?.services.as_ref());
        let first_range = services.and_then(|it| it.cidr_blocks.first());
        Demand {
            control_plane: self.is_control_plane(),
            pod_network,
            service_family: pod_network.map(|_| first_range.map_or(IpFamily::IPv4, |range| IpFamily::of(range))),
            takes_host_as_it_is: !self.installs() || version.is_none(),
            swap: self.object.spec.swap.unwrap_or_default(),
            version,
        }
    }
}

impl MachineController {
    pub fn new(checks: Arc<HostPoller>, supply: ArtifactCache) -> Self {
        let installations = FileTransfers::new(supply);
        Self {
            runs: HostPoller::default(),
            checks,
            installations,
            preloads: Preloads::default(),
            fingerprints: Memo::default(),
        }
    }

    /// Logging in can take long enough for the lease to run out.
    async fn connect(&self, access: &HostAccess, writer: &Writer) -> Result<Host, transport::Error> {
        let host = self.runs.connect(access).await?;
        writer.check_leader().map(|()| host).map_err(|error| transport::Error::CommandFailed(error.to_string()))
    }
}

impl Controller for MachineController {
    type Kind = SSHMachine;
    type Snapshot = Snapshot;
    type Action = Action;

    const FINALIZER: Option<&'static str> = Some(MACHINE_FINALIZER);
    /// Every machine that waits for a host is woken by every change to any host.
    const COALESCE: Duration = Duration::from_millis(50);
    const CONCURRENCY: usize = HOSTS_AT_ONCE;

    async fn observe(&self, object: Arc<SSHMachine>, view: &View) -> Result<Snapshot> {
        observe::observe(self, object, view).await
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> MachinePlan {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot, writer: &Writer) -> Result<()> {
        let unobserved = || Error::other("the host or its cluster was not observed");
        let workload = || snapshot.workload.as_ref().map(Connection::writer).ok_or_else(unobserved);
        match action {
            Action::Choose { host } => {
                let claim = MachineClaim { id: format!("{:020x}", rand::random::<u128>() >> 48), host, started: None };
                match Change::of(&*snapshot.object, |object| object.spec.claim = Some(claim)) {
                    Some(change) => writer.change(&change).await,
                    None => Ok(()),
                }
            }
            Action::ChangeHost(change) | Action::ChangeMachine(change) => writer.change(&change).await,
            Action::Update(script) => {
                self.installations.forget(snapshot);
                self.runs.operate(snapshot.access.as_ref().ok_or_else(unobserved)?, &script, UPDATE_TRIES, writer).await
            }
            Action::DeleteNode(node) => workload()?.delete(&node).await,
            Action::ChangeNode(change) => workload()?.change(&change).await,
            Action::Mark(claim) => {
                let access = snapshot.access.as_ref().ok_or_else(unobserved)?;
                let namespace = snapshot.object.namespace().unwrap_or_default();
                let accepted = snapshot.host.as_ref().and_then(|host| host.spec.accept_leftovers.as_deref());
                let marked = async {
                    let mut host = self.connect(access, writer).await?;
                    host.mark_accepting(&namespace, &claim, accepted).await.map(|()| host)
                };
                self.runs.record_change(access, marked.await);
                Ok(())
            }
            Action::Send => {
                let access = snapshot.access.as_ref().ok_or_else(unobserved)?;
                if let Some(host) = self.installations.send(snapshot, self.connect(access, writer).await).await {
                    self.runs.record_change(access, Ok(host));
                }
                Ok(())
            }
            Action::Preload => {
                let access = snapshot.access.as_ref().ok_or_else(unobserved)?;
                self.preloads.send(snapshot, self.connect(access, writer), &self.installations.supply).await;
                Ok(())
            }
            Action::Start { claim_id, script } => {
                let access = snapshot.access.as_ref().ok_or_else(unobserved)?;
                self.installations.forget(snapshot);
                let started = async {
                    let mut host = self.connect(access, writer).await?;
                    host.start(&claim_id, &script).await.map(|()| host)
                };
                self.runs.record_change(access, started.await);
                Ok(())
            }
        }
    }
}
