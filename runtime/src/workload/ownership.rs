//! Whether the cluster that answers at a Cluster's endpoint is the one that its control-plane Machines have made.
//!
//! Credentials that work do not show that: CA Secrets can be imported, and annotations can be copied. Nothing is stored
//! for it either, so a move or a restore has nothing to carry along.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Secret};
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{MetaExt, ProviderId, annotations};
use rudderpost_pki::Certificates;
use serde_json::json;

use super::kubeconfig::Credentials;
use crate::cache::{Interest, Key};
use crate::view::Reader;
use crate::{Error, Result, aside};

const CONTROL_PLANE_ROLE: &str = "node-role.kubernetes.io/control-plane";
/// A new cluster waits this long if its load balancer drops what it has no backend for.
const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Ownership {
    /// For as long as it has a Node with this ProviderID, which is a control-plane Machine's.
    Proven(ProviderId),
    /// As far as can be told while it is being made.
    Presumed,
    /// With the evidence.
    Foreign(String),
}

impl Ownership {
    /// `last` spares the look at all Machines and Nodes while it holds. `key` is the Cluster's.
    pub async fn observe(management: &Reader, key: &Key, workload: &Reader, last: &Self) -> Result<Self> {
        if let Self::Proven(id) = last
            && !workload.read::<Node>(Interest::Indexed(Key::new("", id.as_str()))).await?.is_empty()
        {
            return Ok(last.clone());
        }
        // Another provider's control plane may have no Machines, and answers for its own cluster.
        let reference = management.get::<Cluster>(key.clone()).await?.and_then(|it| it.spec.control_plane_ref.clone());
        if reference.as_ref().is_some_and(|it| !it.is::<KubeadmControlPlane>()) {
            return Ok(Self::Presumed);
        }
        // In this order: a Machine has its data before it has a Node.
        let nodes = workload.read::<Node>(Interest::Namespace(String::new())).await?;
        let machines = management.read::<Machine>(Interest::Indexed(key.clone())).await?;
        // Without a control plane of ours, a kubeconfig that the user has stored names the cluster that is meant.
        if reference.is_none() && !machines.iter().any(|machine| machine.is_control_plane()) {
            let name = Purpose::Kubeconfig.secret_name(&key.name);
            let kubeconfig = management.get::<Secret>(Key::new(&key.namespace, &name)).await?;
            if kubeconfig.is_some_and(|secret| secret.controller().is_none()) {
                return Ok(Self::Presumed);
            }
        }
        let mut configured = None;
        if !nodes.iter().any(|node| is_control_plane(node))
            && started(&machines).all(|it| it.spec.provider_id.is_none())
        {
            let config = workload.get_live::<ConfigMap>(&Key::new("kube-system", "kubeadm-config")).await?;
            configured = config.map(|config| config.created());
        }
        Ok(Self::judge(&machines, &nodes, configured))
    }

    /// `configured` is when kubeadm stored its configuration, for a cluster that has no control-plane Node to go by.
    fn judge(machines: &[Arc<Machine>], nodes: &[Arc<Node>], configured: Option<Timestamp>) -> Self {
        let has_node = |id: &&ProviderId| {
            nodes.iter().any(|node| node.spec.as_ref().and_then(|it| it.provider_id.as_deref()) == Some(id.as_str()))
        };
        if let Some(id) = started(machines).filter_map(|machine| machine.spec.provider_id.as_ref()).find(has_node) {
            return Self::Proven(id.clone());
        }
        // A Node gets its ProviderID from a controller, which needs this connection for that.
        if started(machines).any(|machine| nodes.iter().any(|node| share_an_address(machine, node))) {
            return Self::Presumed;
        }
        let oldest = nodes.iter().filter(|node| is_control_plane(node)).min_by_key(|node| node.created());
        let Some(founded) = oldest.map(|node| node.created()).or(configured) else { return Self::Presumed };
        // A Machine may have no address until its bootstrap has ended. If its host's clock is behind, that ends the doubt.
        if started(machines).any(|machine| machine.node_name().is_none() && machine.created() <= founded) {
            return Self::Presumed;
        }
        Self::Foreign(match oldest {
            Some(node) => format!("its control-plane Node {} is of no Machine of this Cluster", node.name()),
            None => "no Machine of this Cluster has made its ConfigMap kubeadm-config".into(),
        })
    }
}

/// Whether any Machine of the Cluster, be it a worker, has its Node there.
pub(super) async fn has_node_of_ours(management: &Reader, key: &Key, workload: &Reader) -> Result<bool> {
    let machines = management.read::<Machine>(Interest::Indexed(key.clone())).await?;
    for id in machines.iter().filter_map(|machine| machine.spec.provider_id.as_ref()) {
        if !workload.read::<Node>(Interest::Indexed(Key::new("", id.as_str()))).await?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The control-plane Machines on which kubeadm may have run.
fn started(machines: &[Arc<Machine>]) -> impl Iterator<Item = &Machine> {
    let has_started = |it: &&Machine| it.spec.bootstrap.data().is_some() || it.spec.provider_id.is_some();
    machines.iter().map(Arc::as_ref).filter(|machine| machine.is_control_plane()).filter(has_started)
}

fn is_control_plane(node: &Node) -> bool {
    node.label(CONTROL_PLANE_ROLE).is_some()
}

/// The host name is one of the addresses.
fn share_an_address(machine: &Machine, node: &Node) -> bool {
    let of_node = || node.status.iter().flat_map(|status| status.addresses.iter().flatten());
    let mut of_machine = machine.status.iter().flat_map(|status| &status.addresses);
    of_machine.any(|own| of_node().any(|other| other.address == own.address))
}

/// Whether an API server answers at the Cluster's endpoint with a certificate from this CA. It is sent no credential.
pub async fn has_api_server(cluster: &Cluster, trusted: &Certificates) -> Result<bool> {
    let Some(endpoint) = cluster.endpoint() else { return Ok(false) };
    let server = json!({"server": format!("https://{endpoint}"), "certificate-authority-data": BASE64_STANDARD.encode(trusted.pem())});
    let kubeconfig = json!({
        "current-context": "anonymous",
        "clusters": [{"name": "anonymous", "cluster": server}],
        "contexts": [{"name": "anonymous", "context": {"cluster": "anonymous", "user": "anonymous"}}],
        "users": [{"name": "anonymous", "user": {}}],
    });
    let credentials = Credentials {
        secret_name: Purpose::ClusterCa.secret_name(cluster.name()),
        kubeconfig: kubeconfig.to_string().into(),
        proxy: cluster.annotation(annotations::PROXY_URL).map(str::to_owned),
    };
    let client = crate::client(credentials.config().map_err(Error::Other)?, None).map_err(Error::other)?;
    // A company's CA may also have signed the certificate of a load balancer, which without a backend answers 5xx.
    Ok(match aside(tokio::time::timeout(HANDSHAKE_DEADLINE, client.apiserver_version())).await {
        Ok(Ok(_)) => true,
        Ok(Err(kube::Error::Api(status))) => [401, 403, 429].contains(&status.code),
        Ok(Err(_)) | Err(_) => false,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::constant(1_800_000_000 + second, 0)
    }

    /// A control-plane Machine that was created at second 100.
    fn machine(patch: Value) -> Arc<Machine> {
        let mut machine = json!({
            "metadata": {"name": "m", "creationTimestamp": at(100), "labels": {"cluster.x-k8s.io/control-plane": ""}},
            "spec": {
                "clusterName": "c",
                "bootstrap": {"dataSecretName": "m"},
                "infrastructureRef": {"apiGroup": "example.com", "kind": "Server", "name": "m"},
            },
        });
        json_patch::merge(&mut machine, &patch);
        Arc::new(serde_json::from_value(machine).unwrap())
    }

    fn node(created: i64, provider_id: Option<&str>) -> Arc<Node> {
        let node = json!({
            "metadata": {"name": "n", "creationTimestamp": at(created), "labels": {CONTROL_PLANE_ROLE: ""}},
            "spec": {"providerID": provider_id},
            "status": {"addresses": [{"type": "Hostname", "address": "n"}]},
        });
        Arc::new(serde_json::from_value(node).unwrap())
    }

    fn is_foreign(machines: &[Arc<Machine>], nodes: &[Arc<Node>]) -> bool {
        matches!(Ownership::judge(machines, nodes, None), Ownership::Foreign(_))
    }

    #[test]
    fn a_cluster_that_no_control_plane_machine_can_have_made_is_foreign() {
        let without_data = machine(json!({"spec": {"bootstrap": {"dataSecretName": null}}}));
        let worker = machine(json!({"metadata": {"labels": null}, "spec": {"providerID": "ssh://h/1"}}));
        let elsewhere = machine(json!({"spec": {"providerID": "ssh://h/2"}, "status": {"nodeRef": {"name": "other"}}}));
        for machines in [vec![], vec![without_data], vec![worker], vec![elsewhere]] {
            assert!(is_foreign(&machines, &[node(200, Some("ssh://h/1"))]), "{machines:?}");
        }
        assert!(is_foreign(&[machine(json!({}))], &[node(200, None), node(99, None)]));
        assert!(matches!(Ownership::judge(&[machine(json!({}))], &[], Some(at(99))), Ownership::Foreign(_)));
    }

    #[test]
    fn a_cluster_that_is_being_made_is_ours_even_if_its_hosts_clock_is_behind() {
        assert!(!is_foreign(&[], &[]) && !is_foreign(&[machine(json!({}))], &[node(100, None)]));
        let booted = machine(json!({"status": {"addresses": [{"type": "Hostname", "address": "n"}]}}));
        assert!(!is_foreign(&[booted], &[node(0, None)]));
    }

    #[test]
    fn a_machine_that_a_move_has_left_younger_than_its_node_and_without_status_still_proves_it() {
        let moved = machine(json!({"spec": {"providerID": "ssh://h/1"}}));
        let verdict = Ownership::judge(&[moved], &[node(0, Some("ssh://h/0")), node(0, Some("ssh://h/1"))], None);
        assert_eq!(verdict, Ownership::Proven(ProviderId::new("ssh://h/1")));
    }
}
