//! The ConfigMap `<cluster>-lock`, which names the one Machine that may run `kubeadm init`.
//!
//! It is never deleted, and passes on only when its holder's Machine is gone: until then that host may be running.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{MetaExt, labels};
use rudderpost_kubeadm::certificates::holds_cluster_trust;
use rudderpost_runtime::{Blocker, Change, Created, Error, Result, Writer, metadata};
use serde_json::{Value, json};

const KEY: &str = "lock-information";

pub fn name(cluster: &Cluster) -> String {
    format!("{}-lock", cluster.name())
}

#[derive(Debug)]
pub enum Step {
    Create(Box<ConfigMap>),
    TakeOver(Box<Change>),
}

/// What `machine` must write before it may initialize, or why it may not. `machines` and `lock` come from live reads.
pub fn plan(
    cluster: &Cluster,
    machine: &Machine,
    machines: &[Arc<Machine>],
    lock: Option<&ConfigMap>,
) -> Result<Option<Step>, Blocker> {
    let holder = lock.and_then(holder);
    let mut others = machines.iter().filter(|other| other.name() != machine.name());
    // The Machines count even without the lock, which a restore may have lost together with the Cluster's status.
    if let Some(other) = others.find(|other| holder.as_deref() == Some(other.name()) || holds_cluster_trust(other)) {
        let name = other.name();
        let message = match other.is_deleting() {
            true => format!("Waiting for Machine {name} to be deleted, because it may already have run kubeadm"),
            false => format!("Waiting for Machine {name} to initialize the cluster; this Machine then joins it"),
        };
        return Err(Blocker::new("WaitingForControlPlane", message));
    }
    let claim = |lock: &mut ConfigMap| {
        metadata::set_label(&mut lock.metadata, labels::CLUSTER_NAME, cluster.name());
        metadata::set_owner(&mut lock.metadata, cluster);
        lock.data.get_or_insert_default().insert(KEY.into(), json!({"machineName": machine.name()}).to_string());
    };
    Ok(match lock {
        Some(lock) => Change::of(lock, claim).map(|change| Step::TakeOver(Box::new(change))),
        None => {
            let mut lock = ConfigMap::default();
            (lock.metadata.name, lock.metadata.namespace) = (Some(name(cluster)), cluster.metadata.namespace.clone());
            claim(&mut lock);
            Some(Step::Create(Box::new(lock)))
        }
    })
}

fn holder(lock: &ConfigMap) -> Option<String> {
    let information: Value = serde_json::from_str(lock.data.as_ref()?.get(KEY)?).ok()?;
    information["machineName"].as_str().map(str::to_owned)
}

impl Step {
    /// Fails if another Machine was quicker, so that no later action of the pass is performed.
    pub async fn apply(self, writer: &Writer) -> Result<()> {
        match self {
            Self::TakeOver(change) => writer.change(&change).await,
            Self::Create(lock) => match writer.create(&*lock).await? {
                Created::New(_) => Ok(()),
                Created::Existing(_) => Err(Error::Stale(format!("ConfigMap {}", lock.name()))),
            },
        }
    }
}
