//! Reaches a cluster's etcd from this machine.

pub mod snapshot;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::Api;
use rudderpost_api::bootstrap::ClusterConfiguration;
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{MetaExt, annotations, labels};
use rudderpost_etcd::{Dialer, HostAddresses, MemberStatus, Survey, external};
use rudderpost_kubeadm::certificates::ClusterSecrets;
use rudderpost_ops_management::Target;
use rudderpost_runtime::Blocker;

/// An API server with a quorum behind it answers in milliseconds.
const READ_DEADLINE: Duration = Duration::from_secs(5);

/// A cluster's etcd, as this machine reaches it.
pub struct Etcd {
    pub cluster: Cluster,
    pub control_plane: KubeadmControlPlane,
    pub machines: Vec<Machine>,
    pub api: kube::Client,
    pub dialer: Dialer,
    pub addresses: BTreeMap<String, HostAddresses>,
    pub survey: Survey,
}

pub async fn control_plane_machines(target: &Target, namespace: &str, cluster: &str) -> Result<Vec<Machine>> {
    target.list(namespace, Some(&format!("{}={cluster},{}", labels::CLUSTER_NAME, labels::CONTROL_PLANE))).await
}

pub fn dialer(secrets: &ClusterSecrets, is_external: bool, api: kube::Client) -> Result<Dialer> {
    let unusable = |blocker: Blocker| anyhow!(blocker.message);
    if !is_external {
        return Ok(Dialer::new(&secrets.authority(Purpose::EtcdCa).map_err(unusable)?, Some(api), Timestamp::now())?);
    }
    let trusted = secrets.certificates(Purpose::EtcdCa).map_err(unusable)?;
    Ok(Dialer::with_identity(&trusted, &secrets.etcd_client().map_err(unusable)?, Some(api))?)
}

impl Etcd {
    pub async fn find(target: &Target, namespace: &str, name: &str) -> Result<Self> {
        let cluster: Cluster = target.get(namespace, name).await?;
        let reference = cluster.spec.control_plane_ref.as_ref().filter(|it| it.is::<KubeadmControlPlane>());
        let reference = reference.with_context(|| format!("Cluster {name} has no KubeadmControlPlane"))?;
        let control_plane: KubeadmControlPlane = target.get(namespace, &reference.name).await?;
        let spec = control_plane.spec.kubeadm_config_spec.clone().unwrap_or_default();
        let secret = async |purpose: Purpose| target.get::<Secret>(namespace, &purpose.secret_name(name)).await;
        let mut found = vec![(Purpose::EtcdCa, secret(Purpose::EtcdCa).await?.into())];
        if spec.external_etcd().is_some() {
            found.push((Purpose::ApiServerEtcdClient, secret(Purpose::ApiServerEtcdClient).await?.into()));
        }
        let api = rudderpost_runtime::client_for(&cluster, &secret(Purpose::Kubeconfig).await?)?;
        let dialer = dialer(&ClusterSecrets::new(name, found), spec.external_etcd().is_some(), api.clone())?;

        let machines = control_plane_machines(target, namespace, name).await?;
        let is_direct = cluster.annotation(annotations::PROXY_URL).is_none();
        let addresses = match spec.external_etcd() {
            Some(etcd) => external::places(&etcd.endpoints, &Vec::from_iter(&machines), is_direct),
            None => machines.iter().map(|it| (it.name().to_owned(), HostAddresses::of(it, is_direct))).collect(),
        };
        let survey = Survey::take(&dialer, &addresses).await;
        Ok(Self { cluster, control_plane, machines, api, dialer, addresses, survey })
    }

    /// The members that have a vote and answer, by the name of their Machine, or else by their endpoint.
    pub fn voters(&self) -> impl Iterator<Item = (&str, &MemberStatus)> {
        let answers = self.survey.answers.iter().filter_map(|(name, it)| Some((name.as_str(), it.as_ref().ok()?)));
        answers.filter(|(_, answer)| self.survey.voters().any(|voter| voter.id == answer.id))
    }

    /// The manager may reach members that this machine does not.
    pub async fn has_quorum(&self) -> bool {
        let reported = self.control_plane.status.as_ref().and_then(|status| status.etcd.as_ref()?.failures_tolerated);
        self.survey.has_quorum() || reported.is_some() || self.serves_reads().await
    }

    /// Whatever serves a read at the endpoint has a quorum, even if none of these Machines is behind it.
    pub async fn serves_reads(&self) -> bool {
        let namespaces = Api::<Namespace>::all(self.api.clone());
        matches!(tokio::time::timeout(READ_DEADLINE, namespaces.get("kube-system")).await, Ok(Ok(_)))
    }

    pub fn cluster_configuration(&self) -> ClusterConfiguration {
        let spec = self.control_plane.spec.kubeadm_config_spec.as_ref();
        spec.and_then(|spec| spec.cluster_configuration.clone()).unwrap_or_default()
    }
}
