//! `rudderpost etcd`.

mod restore;
mod snapshot;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, ListParams};
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{MetaExt, annotations, labels};
use rudderpost_etcd::{Dialer, Place, Survey};
use rudderpost_runtime::certificates::ClusterSecrets;

use crate::target::Target;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Save a verified snapshot of a cluster's etcd to a file; it needs no quorum
    Snapshot(snapshot::Args),
    /// Rebuild a control plane that has lost its quorum for good, from a snapshot
    Restore(restore::Args),
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Snapshot(args) => snapshot::run(args).await,
        Command::Restore(args) => restore::run(args).await,
    }
}

/// A cluster's etcd, as this machine reaches it.
struct Etcd {
    cluster: Cluster,
    control_plane: KubeadmControlPlane,
    machines: Vec<Machine>,
    dialer: Dialer,
    places: BTreeMap<String, Place>,
    survey: Survey,
}

async fn control_plane_machines(target: &Target, namespace: &str, cluster: &str) -> Result<Vec<Machine>> {
    let selector = format!("{}={cluster},{}", labels::CLUSTER_NAME, labels::CONTROL_PLANE);
    let listed = Api::namespaced(target.client.clone(), namespace).list(&ListParams::default().labels(&selector)).await;
    Ok(listed.map_err(|error| target.explain(error))?.items)
}

impl Etcd {
    async fn find(target: &Target, namespace: &str, name: &str) -> Result<Self> {
        let cluster: Cluster = target.get(namespace, name).await?;
        let reference = cluster.spec.control_plane_ref.as_ref().filter(|it| it.is::<KubeadmControlPlane>());
        let reference = reference.with_context(|| format!("Cluster {name} has no KubeadmControlPlane"))?;
        let control_plane: KubeadmControlPlane = target.get(namespace, &reference.name).await?;
        if control_plane.spec.kubeadm_config_spec.as_ref().is_some_and(|spec| spec.external_etcd().is_some()) {
            bail!("Cluster {name} uses an external etcd; save and restore that with its own tools");
        }
        let secret = async |purpose: Purpose| target.get::<Secret>(namespace, &purpose.secret_name(name)).await;
        let secrets = ClusterSecrets::new(name, [(Purpose::EtcdCa, secret(Purpose::EtcdCa).await?.into())]);
        let authority = secrets.authority(Purpose::EtcdCa).map_err(|blocker| anyhow::anyhow!(blocker.message))?;
        let api = rudderpost_runtime::client_for(&cluster, &secret(Purpose::Kubeconfig).await?).await?;
        let dialer = Dialer::new(&authority, Some(api), Timestamp::now())?;

        let machines = control_plane_machines(target, namespace, name).await?;
        let is_direct = cluster.annotation(annotations::PROXY_URL).is_none();
        let place = |machine: &Machine| Place {
            node: machine.node_name().map(str::to_owned),
            addresses: machine.internal_addresses().filter(|_| is_direct).map(str::to_owned).collect(),
        };
        let places = machines.iter().map(|machine| (machine.name().to_owned(), place(machine))).collect();
        let survey = Survey::take(&dialer, &places).await;
        Ok(Self { cluster, control_plane, machines, dialer, places, survey })
    }
}
