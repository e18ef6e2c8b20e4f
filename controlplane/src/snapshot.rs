//! What a control plane's plan is made from.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Node, Pod};
use rudderpost_api::bootstrap::{ExternalEtcd, KubeadmConfig, KubeadmConfigSpec};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{MetaExt, annotations};
use rudderpost_etcd::{HostAddresses, Survey, external};
use rudderpost_kubeadm::certificates::{ClusterSecrets, holds_cluster_trust};
use rudderpost_machines::health::HealthCheckState;
use rudderpost_runtime::Connection;

use crate::installed::KubeadmObjects;

/// How often etcd and the add-ons are polled while nothing is changing.
pub const IDLE_POLL: SignedDuration = SignedDuration::from_secs(60);

#[derive(Clone, Default)]
pub struct Snapshot {
    pub control_plane: Arc<KubeadmControlPlane>,
    /// The Cluster that refers to this control plane and has made itself its owner.
    pub cluster: Option<Arc<Cluster>>,
    /// The cluster's control-plane Machines, whoever controls them, oldest first.
    pub machines: Vec<ObservedMachine>,
    pub workers: Vec<Arc<Machine>>,
    pub secrets: ClusterSecrets,
    pub template: Option<ProviderObject>,
    pub workload: WorkloadState,
    pub connection: Option<Connection>,
    /// Why the cluster that answers at the endpoint is not this one.
    pub foreign: Option<String>,
    /// Once it is initialized.
    pub reading: Option<EtcdReading>,
    /// Read together with a fresh `reading`, if the API server answers.
    pub installed: Option<KubeadmObjects>,
    /// Newly read, by the name of the Machine.
    pub expiries: BTreeMap<String, Timestamp>,
    pub oversight: HealthCheckState,
}

/// One poll of etcd. A cached one only feeds the status of an idle control plane: no step is decided on it.
#[derive(Clone)]
pub struct EtcdReading {
    pub at: Timestamp,
    pub is_fresh: bool,
    pub survey: Result<Arc<Survey>, String>,
}

/// A control-plane Machine with its provider objects.
#[derive(Clone)]
pub struct ObservedMachine {
    pub machine: Arc<Machine>,
    pub config: Option<Arc<KubeadmConfig>>,
    pub infrastructure: Option<ProviderObject>,
    /// Whether the bootstrap config of its update exists.
    pub is_staged: bool,
}

impl ObservedMachine {
    pub fn is_as_adopted(&self) -> bool {
        let keys = [rudderpost_api::annotations::ADOPTED_MANIFESTS, rudderpost_api::operation::LAST_UPDATE];
        self.config.as_ref().is_some_and(|config| keys.map(|key| config.annotation(key).is_some()) == [true, false])
    }
}

#[derive(Clone, Default)]
pub enum WorkloadState {
    /// No verdict yet.
    #[default]
    Connecting,
    Unreachable {
        since: Timestamp,
        cause: String,
    },
    /// The API server answers, but a read failed.
    Unreadable {
        cause: String,
    },
    /// `kubeadm init` has not stored its configuration yet.
    Initializing,
    Running {
        nodes: Vec<Arc<Node>>,
        pods: Vec<Arc<Pod>>,
    },
}

impl Snapshot {
    pub fn config_spec(&self) -> KubeadmConfigSpec {
        self.control_plane.spec.kubeadm_config_spec.clone().unwrap_or_default()
    }

    /// Whether any record in the management cluster shows that `kubeadm init` once succeeded. Workers get their data
    /// only after that.
    pub fn was_initialized(&self) -> bool {
        self.control_plane.is_initialized()
            || self.cluster.as_ref().is_some_and(|cluster| cluster.control_plane_initialized())
            || self.workers.iter().any(|worker| holds_cluster_trust(worker))
    }

    pub fn external_etcd(&self) -> Option<&ExternalEtcd> {
        self.control_plane.spec.kubeadm_config_spec.as_ref()?.external_etcd()
    }

    pub fn has_stacked_etcd(&self) -> bool {
        self.external_etcd().is_none()
    }

    fn is_reached_directly(&self) -> bool {
        self.cluster.as_ref().is_none_or(|it| it.annotation(annotations::PROXY_URL).is_none())
    }

    pub fn place(&self, machine: &Machine) -> HostAddresses {
        HostAddresses::of(machine, self.is_reached_directly())
    }

    /// Where etcd's members are to be asked.
    pub fn etcd_places(&self) -> BTreeMap<String, HostAddresses> {
        let machines: Vec<&Machine> = self.machines.iter().map(|it| &*it.machine).collect();
        if let Some(etcd) = self.external_etcd() {
            return external::places(&etcd.endpoints, &machines, self.is_reached_directly());
        }
        let places = machines.iter().map(|machine| (machine.name().to_owned(), self.place(machine)));
        places.filter(|(_, place)| *place != HostAddresses::default()).collect()
    }

    pub fn machine_objects(&self) -> Vec<Arc<Machine>> {
        self.machines.iter().map(|observed| observed.machine.clone()).collect()
    }
}
