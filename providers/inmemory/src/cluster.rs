//! InMemoryCluster: keeps an endpoint open, and the simulator behind it in step with the cluster's InMemoryMachines.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use rudderpost_api::condition::READY;
use rudderpost_api::controlplane::PRE_TERMINATE_HOOK;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::meta::ApiEndpoint;
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_kubeadm::certificates::ClusterSecrets;
use rudderpost_machines::health::after;
use rudderpost_runtime::{Controller, Error, Result, View, Waker, Writer};
use rudderpost_vm::api::Initialization;

use crate::api::{Fault, InMemoryCluster, InMemoryMachine};
use crate::endpoint::{Authorities, Endpoint, HOST};
use crate::simulator::{Health, Server};

type Plan = rudderpost_runtime::Plan<InMemoryCluster, Action>;

/// The endpoints, by the UID of their object.
#[derive(Default)]
pub struct ClusterController(Mutex<HashMap<Option<String>, Arc<Endpoint>>>);

pub struct Snapshot {
    object: Arc<InMemoryCluster>,
    cluster: Option<Arc<Cluster>>,
    /// The InMemoryMachines that are provisioned.
    servers: Vec<(Arc<InMemoryMachine>, Arc<Machine>)>,
    /// The port that this process listens on.
    port: Option<u16>,
    /// Read once a control-plane server needs them.
    secrets: Option<ClusterSecrets>,
    waker: Waker,
}

pub enum Action {
    /// On any free port, unless one is given.
    Open(Option<u16>),
    StartTls(Box<Authorities>),
    Run(Vec<Server>),
    Close,
}

impl ClusterController {
    fn endpoint(&self, object: &InMemoryCluster) -> Option<Arc<Endpoint>> {
        self.0.lock().get(&object.metadata.uid).cloned()
    }
}

impl Controller for ClusterController {
    type Kind = InMemoryCluster;
    type Snapshot = Snapshot;
    type Action = Action;

    const FINALIZER: Option<&'static str> = Some("rudderpost.cluster.x-k8s.io/in-memory-cluster");

    fn is_progress(_: &InMemoryCluster, after: &InMemoryCluster) -> bool {
        !after.is_true(READY)
    }

    async fn observe(&self, object: Arc<InMemoryCluster>, view: &View) -> Result<Snapshot> {
        let (cluster, endpoint) = (view.cluster(), self.endpoint(&object));
        let (mut servers, mut secrets) = (Vec::new(), None);
        if let Some(name) = cluster.as_deref().map(MetaExt::name) {
            for server in view.list::<InMemoryMachine>(name).await? {
                if let Some(owner) = server.owner_name::<Machine>().filter(|_| server.spec.provider_id.is_some()) {
                    servers.extend(view.get::<Machine>(owner).await?.map(|machine| (server.clone(), machine)));
                }
            }
            let has_tls = endpoint.as_ref().is_some_and(|endpoint| endpoint.has_tls());
            if !has_tls && servers.iter().any(|(_, machine)| machine.is_control_plane()) {
                secrets = Some(ClusterSecrets::observe(view, name, &[Purpose::ClusterCa, Purpose::EtcdCa]).await?);
            }
        }
        Ok(Snapshot { port: endpoint.map(|it| it.port), object, cluster, servers, secrets, waker: view.waker() })
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan {
        let mut plan = Plan::new(&*snapshot.object);
        if snapshot.object.is_deleting() {
            plan.act(Action::Close);
            plan.release = true;
            return plan;
        }
        if let Some(port) = open(&mut plan, snapshot) {
            report(&mut plan, snapshot, port);
            if let Some(secrets) = &snapshot.secrets {
                match secrets.authority(Purpose::ClusterCa) {
                    // Without its key, etcd is external.
                    Ok(cluster) => plan.act(Action::StartTls(
                        Authorities { cluster, etcd: secrets.authority(Purpose::EtcdCa).ok() }.into(),
                    )),
                    Err(blocker) => plan.stall(&blocker.reason, blocker.message),
                }
            }
            let servers =
                snapshot.servers.iter().filter_map(|(server, machine)| booted(&mut plan, server, machine, now));
            let servers = servers.collect();
            plan.act(Action::Run(servers));
        }
        plan
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot, _: &Writer) -> Result<()> {
        let object = &*snapshot.object;
        let endpoint = || self.endpoint(object).ok_or_else(|| Error::other("the endpoint is not listening"));
        match action {
            Action::Open(port) => {
                let endpoint = Endpoint::open(port).map_err(Error::Other)?;
                self.0.lock().insert(object.metadata.uid.clone(), endpoint.into());
                snapshot.waker.wake();
            }
            Action::StartTls(authorities) => endpoint()?.start_tls(&authorities).map_err(Error::Other)?,
            Action::Run(servers) => endpoint()?.simulator.run(servers, object.spec.outage),
            Action::Close => drop(self.0.lock().remove(&object.metadata.uid)),
        }
        Ok(())
    }
}

/// The port, once the endpoint is open.
fn open(plan: &mut Plan, Snapshot { object, cluster, port, .. }: &Snapshot) -> Option<u16> {
    let wanted = object.spec.control_plane_endpoint.as_ref().and_then(|it| it.port?.try_into().ok());
    if cluster.is_none() {
        let what = "is waiting for the Cluster that names it in spec.infrastructureRef";
        plan.wait("WaitingForCluster", format!("InMemoryCluster {} {what}", object.name()));
        return None;
    }
    let port = port.filter(|port| wanted.is_none_or(|wanted: u16| wanted == *port));
    if port.is_none() {
        plan.act(Action::Open(wanted));
        plan.hold_status = true;
    }
    port
}

fn report(plan: &mut Plan, Snapshot { object, cluster, .. }: &Snapshot, port: u16) {
    let endpoint = ApiEndpoint { host: Some(HOST.to_string()), port: Some(port.into()) };
    if let Some(other) =
        cluster.as_ref().and_then(|it| it.endpoint()).filter(|it| Some(it) != endpoint.authority().as_ref())
    {
        let message = format!(
            "The Cluster has the endpoint {other}, but InMemoryCluster {} listens on {HOST}:{port}. Create the Cluster \
             without spec.controlPlaneEndpoint",
            object.name()
        );
        return plan.stall_with(READY, "ForeignEndpoint", message);
    }
    plan.object.spec.control_plane_endpoint = Some(endpoint);
    plan.set(Condition::plain(READY, true));
    plan.status().initialization = Some(Initialization { provisioned: Some(true) });
    plan.status().set_failure_domains(&object.spec.failure_domains);
}

/// `None` until the Node is due to register. A Node that the Machine already names dates from before a restart.
fn booted(plan: &mut Plan, server: &InMemoryMachine, machine: &Machine, now: Timestamp) -> Option<Server> {
    let health = match server.spec.settings.fault {
        Some(Fault::PoweredOff) => Health::Off,
        Some(Fault::NodeNotReady) => Health::NotReady,
        Some(Fault::ProvisioningFails) | None => Health::Ready,
    };
    if machine.node_name().is_none() {
        let provisioned = server.condition(READY).filter(|it| it.is_true() && health != Health::Off)?;
        if let Some(seconds) = server.spec.settings.boot_seconds.filter(|seconds| *seconds > 0) {
            let due = after(provisioned.last_transition_time.0, seconds);
            if now < due {
                plan.wake(due);
                return None;
            }
        }
    }
    Some(Server {
        name: server.name().to_owned(),
        provider_id: server.spec.provider_id.as_ref()?.to_string(),
        version: machine.spec.version.as_ref().map(|it| it.normalized().to_string()).unwrap_or_default(),
        is_control_plane: machine.is_control_plane(),
        has_left_etcd: machine.is_deleting() && machine.annotation(PRE_TERMINATE_HOOK).is_none(),
        health,
    })
}
