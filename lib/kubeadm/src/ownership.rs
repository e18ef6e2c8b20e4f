//! Whether the cluster that answers at a Cluster's endpoint is the one that its control-plane Machines have made.
//!
//! Nothing is stored for this check, so a move or a restore has nothing to carry along.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Secret};
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{MetaExt, ProviderId};
use rudderpost_pki::Certificates;
use rudderpost_runtime::ownership::{Inspection, Ownership, OwnershipCheck};
use rudderpost_runtime::{Credentials, Result, free_worker_if_slow};
use serde_json::json;

const CONTROL_PLANE_ROLE: &str = "node-role.kubernetes.io/control-plane";
/// A new cluster waits this long if its load balancer drops what it has no backend for.
const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(5);

pub const CHECK: OwnershipCheck = |inspection| Box::pin(check(inspection));

async fn check(inspection: Inspection) -> Result<Ownership> {
    let name = inspection.cluster_name();
    // Another provider's control plane may have no Machines, and answers for its own cluster.
    let reference = inspection.get::<Cluster>(name).await?.and_then(|it| it.spec.control_plane_ref.clone());
    if reference.as_ref().is_some_and(|it| !it.is::<KubeadmControlPlane>()) {
        return Ok(Ownership::Presumed);
    }
    // In this order: a Machine has its data before it has a Node.
    let nodes = inspection.nodes().await?;
    let machines = inspection.list::<Machine>().await?;
    // Without a control plane of ours, a kubeconfig that the user has stored names the cluster that is meant.
    if reference.is_none() && !machines.iter().any(|machine| machine.is_control_plane()) {
        let kubeconfig = inspection.get::<Secret>(&Purpose::Kubeconfig.secret_name(name)).await?;
        if kubeconfig.is_some_and(|secret| secret.controller().is_none()) {
            return Ok(Ownership::Presumed);
        }
    }
    let mut configured = None;
    if !nodes.iter().any(|node| is_control_plane(node)) && started(&machines).all(|it| it.spec.provider_id.is_none()) {
        let config = inspection.get_from_workload::<ConfigMap>("kube-system", "kubeadm-config").await?;
        configured = config.map(|config| config.created());
    }
    Ok(judge(&machines, &nodes, configured))
}

/// `configured` is when kubeadm stored its configuration, for a cluster that has no control-plane Node to go by.
fn judge(machines: &[Arc<Machine>], nodes: &[Arc<Node>], configured: Option<Timestamp>) -> Ownership {
    let has_node = |id: &&ProviderId| nodes.iter().any(|node| id.is_of(node));
    if let Some(id) = started(machines).filter_map(|machine| machine.spec.provider_id.as_ref()).find(has_node) {
        return Ownership::Proven(id.clone());
    }
    // A Node gets its ProviderID from a controller, which needs this connection for that.
    if started(machines).any(|machine| nodes.iter().any(|node| share_an_address(machine, node))) {
        return Ownership::Presumed;
    }
    let oldest = nodes.iter().filter(|node| is_control_plane(node)).min_by_key(|node| node.created());
    let Some(founded) = oldest.map(|node| node.created()).or(configured) else { return Ownership::Presumed };
    // A Machine may have no address until its bootstrap has ended. If its host's clock is behind, that ends the doubt.
    if started(machines).any(|machine| machine.node_name().is_none() && machine.created() <= founded) {
        return Ownership::Presumed;
    }
    let evidence = match oldest {
        Some(node) => format!("its control-plane Node {} belongs to no Machine of this Cluster", node.name()),
        None => "no Machine of this Cluster has created its ConfigMap kubeadm-config".into(),
    };
    let has_own_node = machines.iter().filter_map(|machine| machine.spec.provider_id.as_ref()).any(|id| has_node(&id));
    Ownership::Foreign { evidence, has_own_node }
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
    let secret_name = Purpose::ClusterCa.secret_name(cluster.name());
    let client = Credentials::new(cluster, &secret_name, kubeconfig.to_string().as_bytes()).client(None)?;
    // A company's CA may also have signed the certificate of a load balancer, which without a backend answers 5xx.
    Ok(match free_worker_if_slow(tokio::time::timeout(HANDSHAKE_DEADLINE, client.apiserver_version())).await {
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
        matches!(judge(machines, nodes, None), Ownership::Foreign { .. })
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
        assert!(matches!(judge(&[machine(json!({}))], &[], Some(at(99))), Ownership::Foreign { .. }));
    }

    #[test]
    fn a_foreign_cluster_says_whether_a_worker_of_ours_has_its_node_there() {
        let worker = |id| machine(json!({"metadata": {"labels": null}, "spec": {"providerID": id}}));
        for (id, expected) in [("ssh://h/1", true), ("ssh://h/2", false)] {
            let verdict = judge(&[worker(id)], &[node(200, Some("ssh://h/1"))], None);
            assert!(matches!(verdict, Ownership::Foreign { has_own_node, .. } if has_own_node == expected), "{id}");
        }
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
        let verdict = judge(&[moved], &[node(0, Some("ssh://h/0")), node(0, Some("ssh://h/1"))], None);
        assert_eq!(verdict, Ownership::Proven(ProviderId::new("ssh://h/1")));
    }
}
