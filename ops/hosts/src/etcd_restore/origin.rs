//! Whether a snapshot is of this cluster.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::Secret;
use regex::bytes::Regex;
use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_api::secrets::Purpose;
use rudderpost_etcd::database::for_each_revision;
use rudderpost_kubeadm::certificates::ClusterSecrets;
use rudderpost_pki::Certificates;

use super::Recovery;

/// The API server's own keys, without its `--etcd-prefix`.
const CLUSTER_INFO: &str = "/configmaps/kube-public/cluster-info";
const NODES: &str = "/minions/";

/// Values are protocol buffers, in which text stays as it is.
static AUTHORITY: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new("certificate-authority-data: ([A-Za-z0-9+/=]+)").ok());
static SERVER: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new("server: https://([!-~]+)").ok());

/// What tells one cluster from another.
struct Identity {
    /// Of all its Machines.
    provider_ids: Vec<String>,
    authority: Certificates,
    /// As `host:port`. The kubeadm configuration may name another than the Cluster.
    endpoints: Vec<String>,
}

/// What a snapshot shows of itself.
#[derive(Default)]
struct Evidence {
    /// The cluster's ProviderIDs that its Nodes have.
    provider_ids: BTreeSet<String>,
    /// kubeadm's ConfigMap `cluster-info`.
    cluster_info: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
enum Origin {
    ThisCluster,
    OtherAuthority { endpoint: String },
    OtherEndpoint { endpoint: String },
    Unknown,
}

impl Evidence {
    fn add(&mut self, identity: &Identity, key: &[u8], value: &[u8]) {
        let key = String::from_utf8_lossy(key);
        if key.ends_with(CLUSTER_INFO) && !value.is_empty() {
            self.cluster_info = value.to_vec();
        } else if key.contains(NODES) {
            let node = String::from_utf8_lossy(value);
            self.provider_ids.extend(identity.provider_ids.iter().filter(|id| node.contains(*id)).cloned());
        }
    }

    /// A ProviderID has a random part, and settles it. But every Machine may have been replaced since the snapshot, and
    /// several clusters may share a CA, so without one both the CA and the endpoint must agree.
    fn origin(&self, identity: &Identity) -> Origin {
        if !self.provider_ids.is_empty() {
            return Origin::ThisCluster;
        }
        let find = |pattern: &Option<Regex>| Some(pattern.as_ref()?.captures(&self.cluster_info)?.get(1)?.as_bytes());
        let authority =
            find(&AUTHORITY).and_then(|data| Certificates::from_pem(BASE64_STANDARD.decode(data).ok()?).ok());
        let Some((authority, endpoint)) = authority.zip(find(&SERVER)) else { return Origin::Unknown };
        let endpoint = String::from_utf8_lossy(endpoint).into_owned();
        // kubeadm adds the port to an endpoint that has none.
        let is_same = |own: &String| *own == endpoint || endpoint.rsplit_once(':').is_some_and(|(host, _)| host == own);
        if !authority.ca_cert_hashes().iter().any(|hash| identity.authority.ca_cert_hashes().contains(hash)) {
            Origin::OtherAuthority { endpoint }
        } else if !identity.endpoints.iter().any(is_same) {
            Origin::OtherEndpoint { endpoint }
        } else {
            Origin::ThisCluster
        }
    }
}

impl Recovery<'_> {
    /// Fails unless the snapshot is this cluster's. Returns the workers that have joined since it was taken.
    pub(super) async fn check_origin(&self) -> Result<Vec<String>> {
        let name = self.etcd.cluster.name();
        let mut machines = self.target.list::<Machine>(self.namespace, None).await?;
        machines.retain(|machine| machine.spec.cluster_name == name);
        let secret: Secret = self.target.get(self.namespace, &Purpose::ClusterCa.secret_name(name)).await?;
        let authority =
            ClusterSecrets::new(name, [(Purpose::ClusterCa, secret.into())]).certificates(Purpose::ClusterCa);
        let configured = self.etcd.cluster_configuration().control_plane_endpoint;
        let provider_id = |machine: &Machine| Some(machine.spec.provider_id.as_ref()?.to_string());
        let identity = Identity {
            provider_ids: machines.iter().filter_map(provider_id).collect(),
            authority: authority.map_err(|blocker| anyhow::anyhow!(blocker.message))?,
            endpoints: self.etcd.cluster.endpoint().into_iter().chain(configured).collect(),
        };
        let mut evidence = Evidence::default();
        for_each_revision(&self.args.from, |key, value| evidence.add(&identity, key, value))?;

        match evidence.origin(&identity) {
            Origin::ThisCluster => {}
            Origin::OtherAuthority { endpoint } => bail!(
                "it is a snapshot of another cluster, which had the endpoint {endpoint} and another CA than Cluster {name}"
            ),
            Origin::OtherEndpoint { endpoint } => bail!(
                "it is a snapshot of another cluster, which shares the CA of Cluster {name} but had the endpoint {endpoint}"
            ),
            Origin::Unknown if self.args.accept_unknown_origin => return Ok(Vec::new()),
            Origin::Unknown => bail!(
                "nothing shows that it is a snapshot of Cluster {name}: it has neither a Node of that cluster nor a \
                 readable ConfigMap kube-public/cluster-info. If the cluster encrypts those at rest and you are sure of \
                 the file, pass --accept-unknown-origin"
            ),
        }
        let is_missing = |it: &&Machine| provider_id(it).is_some_and(|id| !evidence.provider_ids.contains(&id));
        Ok(machines.iter().filter(|it| !it.is_control_plane()).filter(is_missing).map(|it| it.name().into()).collect())
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use rudderpost_pki::{Algorithm, Authority};

    use super::*;

    fn authority() -> Certificates {
        Authority::generate("ca", Algorithm::EcdsaP256, 1, Timestamp::now()).unwrap().certificates().clone()
    }

    #[test]
    fn a_node_settles_the_origin_and_otherwise_the_ca_and_the_endpoint_must_both_agree() {
        let (own, other) = (authority(), authority());
        let identity = Identity {
            provider_ids: vec!["ssh://h1/0123".into()],
            authority: own.clone(),
            endpoints: vec!["192.0.2.1:6443".into(), "api.example.com".into()],
        };
        let origin = |info: Option<(&Certificates, &str)>, provider_id: &str| {
            let info = info.map_or("k8s:enc:aescbc:v1:key1:".into(), |(authority, server)| {
                let data = BASE64_STANDARD.encode(authority.pem());
                format!("k8s\0\n\x0fcertificate-authority-data: {data}\n    server: https://{server}\n\x1a\0")
            });
            let mut evidence = Evidence::default();
            evidence.add(&identity, format!("/registry{CLUSTER_INFO}").as_bytes(), info.as_bytes());
            evidence.add(&identity, b"/registry/minions/host1", format!("\x1a\x0d{provider_id}\x20").as_bytes());
            // A management cluster holds the ProviderIDs of the clusters that it manages.
            evidence.add(&identity, b"/registry/cluster.x-k8s.io/machines/default/m", b"ssh://h1/0123");
            evidence.origin(&identity)
        };
        let (earlier, endpoint) = ("ssh://h1/9999", "192.0.2.1:6443");
        assert_eq!(origin(None, "ssh://h1/0123"), Origin::ThisCluster);
        assert_eq!(origin(None, earlier), Origin::Unknown);
        assert_eq!(origin(Some((&own, endpoint)), earlier), Origin::ThisCluster);
        assert_eq!(origin(Some((&own, "api.example.com:6443")), earlier), Origin::ThisCluster);
        assert_eq!(origin(Some((&other, endpoint)), earlier), Origin::OtherAuthority { endpoint: endpoint.into() });
        let twin = "192.0.2.1:7443";
        assert_eq!(origin(Some((&own, twin)), earlier), Origin::OtherEndpoint { endpoint: twin.into() });
    }
}
