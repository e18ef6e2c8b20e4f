//! The running cluster: its keys, from a control-plane host, and what its API server says.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::FutureExt;
use futures::future::select_ok;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Secret};
use kube::{Api, Client};
use rudderpost_api::bootstrap::ExternalEtcd;
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::Cluster;
use rudderpost_api::meta::ApiEndpoint;
use rudderpost_api::secrets::{CERTIFICATE_KEY, PRIVATE_KEY_KEY, Purpose};
use rudderpost_api::{KubernetesVersion, MetaExt, annotations};
use rudderpost_controlplane::KubeadmObjects;
use rudderpost_kubeadm::certificates::{ClusterSecrets, Kubeconfig, new_secret, secret_metadata};
use rudderpost_ops_hosts::add::Logins;
use rudderpost_ops_management::names::Address;
use rudderpost_ops_management::text;
use rudderpost_pki::{Algorithm, Certificates};
use rudderpost_runtime::{Blocker, metadata};
use serde_json::Value;

use crate::Request;
use crate::host::{API_SERVER, ExaminedHost};

pub const SYSTEM_NAMESPACE: &str = "kube-system";
const API_SERVER_PORT: u16 = 6443;
const DEADLINE: Duration = Duration::from_secs(10);

pub struct RunningCluster {
    /// With its endpoint and its networks.
    pub cluster: Cluster,
    pub control_plane_name: String,
    pub secrets: ClusterSecrets,
    pub kubeconfig: Secret,
    pub trusted: Certificates,
    pub client: Client,
    pub version: KubernetesVersion,
    /// kubeadm's ClusterConfiguration and KubeletConfiguration.
    pub stored: Value,
    pub kubelet_config: Value,
    pub add_ons: KubeadmObjects,
    pub nodes: Vec<Node>,
}

fn unusable(blocker: Blocker) -> anyhow::Error {
    anyhow!(blocker.message)
}

pub fn api_server_port(host: &ExaminedHost) -> u16 {
    host.component(API_SERVER).and_then(|it| it.flag("secure-port")?.parse().ok()).unwrap_or(API_SERVER_PORT)
}

fn own_endpoint(host: &ExaminedHost) -> Option<Address> {
    let address = host.component(API_SERVER)?.flag("advertise-address")?.to_owned();
    Some(Address { host: address, port: Some(api_server_port(host)) })
}

pub fn server_address(url: &str) -> Option<Address> {
    url.trim_start_matches("https://").trim_end_matches('/').parse().ok()
}

pub fn is_loopback(address: &Address) -> bool {
    address.host == "localhost" || address.host.parse().is_ok_and(|it: std::net::IpAddr| it.is_loopback())
}

impl RunningCluster {
    /// The error is an obstacle to the adoption.
    pub async fn read(logins: &Logins, control_planes: &[&ExaminedHost], request: &Request) -> Result<Self> {
        let name = request.name.as_str();
        let owner = KubeadmControlPlane::new(&format!("{name}-control-plane"), Default::default());
        let secrets = read_keys(logins, control_planes, name, &owner).await?;
        let mut cluster = Cluster::new(name, Default::default());
        request
            .proxy_url
            .iter()
            .for_each(|url| metadata::set_annotation(&mut cluster.metadata, annotations::PROXY_URL, url));

        let of_kubelets = control_planes.iter().filter_map(|host| server_address(host.found.server.as_deref()?));
        let found = control_planes.iter().filter_map(|host| own_endpoint(host)).chain(of_kubelets);
        let doors =
            request.endpoint.clone().map_or_else(|| found.filter(|it| !is_loopback(it)).collect(), |it| vec![it]);
        anyhow::ensure!(!doors.is_empty(), "No API server has an address. Give one with --control-plane-endpoint");
        let attempts = doors.iter().map(|door| connect(&cluster, &secrets, &owner, door).boxed_local());
        let ((_, first), _) = select_ok(attempts).await?;
        let stored = stored_document(&first, "kubeadm-config", "ClusterConfiguration").await?;

        let configured = stored["controlPlaneEndpoint"].as_str().and_then(server_address);
        let endpoint =
            request.endpoint.clone().or(configured).or_else(|| doors.first().cloned()).filter(|it| !is_loopback(it));
        let endpoint = endpoint.context(
            "The cluster's controlPlaneEndpoint is a loopback address. Give one that the manager can reach with \
             --control-plane-endpoint",
        )?;
        let port = endpoint.port.or_else(|| Some(api_server_port(control_planes.first()?)));
        let endpoint = Address { port, ..endpoint };
        let (kubeconfig, client) = connect(&cluster, &secrets, &owner, &endpoint).await?;
        cluster.spec.control_plane_endpoint = Some(api_endpoint(&endpoint));
        cluster.spec.cluster_network = serde_json::from_value(crate::manifest::cluster_network(&stored))?;
        let version = stored["kubernetesVersion"].as_str().and_then(|it| it.parse().ok());
        let add_ons = KubeadmObjects {
            kube_proxy: Api::namespaced(client.clone(), SYSTEM_NAMESPACE).get_opt("kube-proxy").await?.map(Arc::new),
            coredns: Api::namespaced(client.clone(), SYSTEM_NAMESPACE).get_opt("coredns").await?.map(Arc::new),
            ..Default::default()
        };
        Ok(Self {
            version: version.context("ConfigMap kube-system/kubeadm-config has no kubernetesVersion. Correct it")?,
            kubelet_config: stored_document(&client, "kubelet-config", "kubelet").await?,
            add_ons,
            nodes: Api::<Node>::all(client.clone()).list(&Default::default()).await?.items,
            trusted: secrets.certificates(Purpose::ClusterCa).map_err(unusable)?,
            control_plane_name: owner.name().into(),
            cluster,
            secrets,
            kubeconfig,
            client,
            stored,
        })
    }

    pub fn external_etcd(&self) -> Option<ExternalEtcd> {
        serde_json::from_value(self.stored["etcd"].get("external")?.clone()).ok()
    }

    pub fn certificates_folder(&self) -> &str {
        self.stored["certificatesDir"].as_str().unwrap_or("/etc/kubernetes/pki")
    }

    pub fn endpoint_host(&self) -> &str {
        self.cluster.spec.control_plane_endpoint.as_ref().and_then(|it| it.host.as_deref()).unwrap_or_default()
    }
}

fn api_endpoint(address: &Address) -> ApiEndpoint {
    ApiEndpoint { host: Some(address.host.clone()), port: Some(address.port.unwrap_or(API_SERVER_PORT).into()) }
}

/// With the kubeconfig that the control plane would issue.
async fn connect(
    cluster: &Cluster,
    secrets: &ClusterSecrets,
    owner: &KubeadmControlPlane,
    address: &Address,
) -> Result<(Secret, Client)> {
    let endpoint = api_endpoint(address).authority().unwrap_or_default();
    let kubeconfig = match secrets.plan_kubeconfig(&endpoint, owner, Algorithm::EcdsaP256, Timestamp::now()) {
        Kubeconfig::Issue(task) => task.make()?,
        Kubeconfig::Unusable(blocker) => return Err(unusable(blocker)),
        Kubeconfig::Current { .. } => bail!("no kubeconfig could be issued"),
    };
    let client = rudderpost_runtime::client_for(cluster, &kubeconfig)?;
    let cause = match tokio::time::timeout(DEADLINE, client.list_core_api_versions()).await {
        Ok(Ok(_)) => return Ok((kubeconfig, client)),
        Ok(Err(error)) => text::explain(&error.into()),
        Err(_) => format!("no answer within {} s", DEADLINE.as_secs()),
    };
    bail!(
        "The API server at {endpoint} cannot be used from this machine: {cause}. Give another of its certificate's \
         names with --control-plane-endpoint, or a proxy with --proxy-url"
    )
}

async fn stored_document(client: &Client, name: &str, key: &str) -> Result<Value> {
    let map = Api::<ConfigMap>::namespaced(client.clone(), SYSTEM_NAMESPACE).get_opt(name).await?;
    let document = map.and_then(|map| serde_saphyr::from_str::<Value>(map.data?.get(key)?).ok());
    document.filter(Value::is_object).with_context(|| {
        format!(
            "ConfigMap kube-system/{name} is missing or damaged, and kubeadm can neither join nor upgrade without it. \
             Create it with `kubeadm init phase upload-config all`"
        )
    })
}

/// From the first host that has them all.
async fn read_keys(
    logins: &Logins,
    control_planes: &[&ExaminedHost],
    cluster: &str,
    owner: &KubeadmControlPlane,
) -> Result<ClusterSecrets> {
    let mut missing = Vec::new();
    for host in control_planes {
        let wanted = key_paths(host).with_context(|| {
            format!("The manifest of kube-apiserver on host {} is not kubeadm's, or uses etcd without TLS", host.name())
        })?;
        let paths: Vec<&str> = wanted.iter().flat_map(|(_, files)| files).map(|(_, path)| path.as_str()).collect();
        let (files, _) = logins.connect(host.name()).await?.copy_files(&paths).await?;
        let content = |path: &str| str::from_utf8(&files.iter().find(|file| file.path == path)?.content).ok();
        missing = paths.iter().filter(|path| content(path).is_none()).map(|path| (*path).to_owned()).collect();
        if missing.is_empty() {
            let secret = |(purpose, files): &(Purpose, Vec<(&str, String)>)| {
                let data = files.iter().filter_map(|(key, path)| Some((*key, content(path)?)));
                (*purpose, Arc::new(new_secret(secret_metadata(&purpose.secret_name(cluster), cluster, owner), data)))
            };
            return Ok(ClusterSecrets::new(cluster, wanted.iter().map(secret)));
        }
    }
    bail!(
        "No control-plane host has {}. Rudderpost signs certificates with the CAs' keys, so it cannot manage a \
         cluster with an external CA. If you have the files, put them there",
        missing.join(" and ")
    )
}

type KeyPaths = Vec<(Purpose, Vec<(&'static str, String)>)>;

fn key_paths(host: &ExaminedHost) -> Option<KeyPaths> {
    let api_server = host.component(API_SERVER)?;
    // Of all its files in that folder, this one is the least likely to have been moved.
    let folder = api_server.file_of_flag("kubelet-client-key")?.rsplit_once('/')?.0.to_owned();
    let pair = |public: &str, private: &str| {
        vec![(CERTIFICATE_KEY, format!("{folder}/{public}")), (PRIVATE_KEY_KEY, format!("{folder}/{private}"))]
    };
    let mut paths = vec![
        (Purpose::ClusterCa, pair("ca.crt", "ca.key")),
        (Purpose::FrontProxyCa, pair("front-proxy-ca.crt", "front-proxy-ca.key")),
        (Purpose::ServiceAccount, pair("sa.pub", "sa.key")),
    ];
    if host.manifest_of("etcd").is_some() {
        paths.push((Purpose::EtcdCa, pair("etcd/ca.crt", "etcd/ca.key")));
    } else {
        let [ca, certificate, key] =
            ["etcd-cafile", "etcd-certfile", "etcd-keyfile"].map(|it| api_server.file_of_flag(it));
        paths.push((Purpose::EtcdCa, vec![(CERTIFICATE_KEY, ca?)]));
        paths.push((Purpose::ApiServerEtcdClient, vec![(CERTIFICATE_KEY, certificate?), (PRIVATE_KEY_KEY, key?)]));
    }
    Some(paths)
}
