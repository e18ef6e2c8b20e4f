//! SSHCluster: there is nothing to create, so it is provisioned as soon as its endpoint is known.

use ipnet::IpNet;
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::condition::{READY, UNSUPPORTED};
use rudderpost_api::core::Cluster;
use rudderpost_api::meta::{ApiEndpoint, FailureDomain};
use rudderpost_api::{Condition, Conditioned, MetaExt, annotations, labels};
use rudderpost_machines::edits::{self, PendingEdits, Remedy};
use rudderpost_runtime::{Controller, Plan, Result, View, Workload, Writer};

use super::{endpoint, ready};
use crate::api::{Initialization, SSHCluster, SSHHost, SSHMachine, reasons};

/// The limit of the Cluster's schema.
const MAX_FAILURE_DOMAINS: usize = 100;

/// True while a server of some other cluster answers at a new cluster's endpoint.
const ENDPOINT_IN_USE: &str = "EndpointInUse";

pub struct ClusterController;

pub struct Snapshot {
    object: Arc<SSHCluster>,
    cluster: Option<Arc<Cluster>>,
    hosts: Vec<Arc<SSHHost>>,
    /// The namespace's SSHClusters, while this one is new and has a virtual IP.
    others: Vec<Arc<SSHCluster>>,
    /// The control plane has never been up, and a server at the endpoint shows a certificate that is not this cluster's.
    has_foreign_certificate: bool,
    /// The cluster's machines whose hosts lack an edit to this spec.
    outdated: Vec<Arc<SSHMachine>>,
}

impl Controller for ClusterController {
    type Kind = SSHCluster;
    type Snapshot = Snapshot;
    type Action = Infallible;

    const FINALIZER: Option<&'static str> = None;

    async fn observe(&self, object: Arc<SSHCluster>, view: &View) -> Result<Snapshot> {
        let cluster = view.cluster();
        let new = cluster.as_ref().filter(|cluster| !cluster.control_plane_initialized());
        let workload = new.map(|cluster| view.workload(cluster));
        let has_foreign_certificate =
            matches!(workload, Some(Workload::Unreachable { is_certificate_invalid: true, .. }));
        let is_new = object.spec.virtual_ip.is_some() && new.is_some();
        let others = if is_new { view.list_all().await? } else { Vec::new() };
        let mut hosts = view.list_all::<SSHHost>().await?;
        hosts.retain(|host| host.spec.claim.is_some() || view.is_in_shard(&**host));
        let mut outdated = match &cluster {
            Some(cluster) => view.list::<SSHMachine>(cluster.name()).await?,
            None => Vec::new(),
        };
        outdated.retain(|machine| PendingEdits::of(&**machine).needs(Remedy::UpdateInPlace));
        Ok(Snapshot { object, cluster, hosts, others, has_foreign_certificate, outdated })
    }

    fn plan(
        Snapshot { object, cluster, hosts, others, has_foreign_certificate, outdated }: &Snapshot,
        _now: Timestamp,
    ) -> Plan<SSHCluster, Infallible> {
        let mut plan = Plan::new(&**object);
        if object.annotation(annotations::MANAGED_BY).is_some() || object.is_deleting() {
            plan.hold_status = true;
            return plan;
        }
        let name = object.name();
        let Some(cluster) = cluster else {
            let message = format!("SSHCluster {name} is waiting for a Cluster to name it in spec.infrastructureRef");
            ready::wait(&mut plan, reasons::WAITING_FOR_CLUSTER, message);
            return plan;
        };
        let Some(endpoint) = endpoint::of(cluster).or(object.endpoint_host()) else {
            let message = format!(
                "SSHCluster {name} has no endpoint. Set spec.controlPlaneEndpoint to your load balancer, or to the \
                 address of the host for the control plane"
            );
            ready::stall(&mut plan, reasons::ENDPOINT_MISSING, message);
            return plan;
        };
        let host = hosts.iter().find(|host| object.spec.virtual_ip.is_some() && endpoint::is_at(endpoint, host));
        let is_older = |other: &SSHCluster| (other.created(), other.name()) < (object.created(), name);
        let older = others.iter().find(|other| other.endpoint_host() == Some(endpoint) && is_older(other));
        if let Some((kind, holder)) =
            host.map(|it| ("SSHHost", it.name())).or(older.map(|it| ("SSHCluster", it.name())))
        {
            let message = format!(
                "The virtual IP {endpoint} of SSHCluster {name} is the address of {kind} {holder}. Create the cluster \
                 again with an unused address"
            );
            ready::stall(&mut plan, reasons::VIRTUAL_IP_TAKEN, message);
            return plan;
        }
        let own = object.spec.control_plane_endpoint.as_ref().and_then(ApiEndpoint::authority);
        match own.zip(cluster.endpoint()).filter(|(own, used)| own != used) {
            Some((own, used)) => {
                plan.set(Condition::new(UNSUPPORTED, true, "EndpointOverridden").with_message(format!(
                    "spec.controlPlaneEndpoint ({own}) has no effect, because Cluster {} has the endpoint {used}. Set \
                     both to the same value",
                    cluster.name()
                )))
            }
            None => plan.dropped_conditions.push(UNSUPPORTED),
        }
        report_endpoint_in_use(&mut plan, endpoint, *has_foreign_certificate);
        report_edits(&mut plan, cluster, outdated);
        plan.status().failure_domains = failure_domains(endpoint, hosts);
        plan.status().node_networks = node_networks(cluster, hosts);
        plan.status().initialization = Some(Initialization { provisioned: Some(true) });
        plan.set(Condition::plain(READY, true));
        plan
    }

    async fn apply(&self, action: Infallible, _: &Snapshot, _: &Writer) -> Result<()> {
        match action {}
    }
}

/// A claim's record outlives the status, so a host that cannot be checked does not lose its place.
fn node_networks(cluster: &Cluster, hosts: &[Arc<SSHHost>]) -> Vec<String> {
    let own = hosts
        .iter()
        .filter_map(|host| Some((host, host.spec.claim.as_ref().filter(|it| it.cluster == cluster.name())?)));
    let addresses = own.flat_map(|(host, claim)| {
        claim.node_addresses.iter().filter_map(|it| it.parse().ok()).chain(host.node_addresses())
    });
    let networks: BTreeSet<IpNet> = addresses.map(|address| address.trunc()).collect();
    networks.iter().map(IpNet::to_string).collect()
}

fn report_edits(plan: &mut Plan<SSHCluster, Infallible>, cluster: &Cluster, outdated: &[Arc<SSHMachine>]) {
    let mut pending = PendingEdits::of_all(outdated.iter().map(Arc::as_ref));
    let namespace = cluster.metadata.namespace.as_deref().unwrap_or_default();
    let command = edits::apply_command(namespace, labels::CLUSTER_NAME, cluster.name());
    pending.advise(format!("To apply the settings in place, which drains each Node in turn: `{command}`"));
    pending.report(plan);
}

/// The connection that all controllers share trusts only the cluster's own CA, so this costs no traffic and sends no
/// credential. It holds nothing up: a load balancer without a backend may show a certificate of its own.
fn report_endpoint_in_use(plan: &mut Plan<SSHCluster, Infallible>, endpoint: &str, has_foreign_certificate: bool) {
    if !has_foreign_certificate {
        return plan.dropped_conditions.push(ENDPOINT_IN_USE);
    }
    let message = format!(
        "SSHCluster {}: a server already answers at the endpoint {endpoint}, with a certificate that is not this \
         cluster's. If that server belongs to another cluster, delete this Cluster and create it again with an unused \
         endpoint",
        plan.object.name()
    );
    if !plan.object.is_true(ENDPOINT_IN_USE) {
        plan.warning(ENDPOINT_IN_USE, &message);
    }
    plan.set(Condition::new(ENDPOINT_IN_USE, true, "ForeignCertificate").with_message(message));
}

fn failure_domains(endpoint: &str, hosts: &[Arc<SSHHost>]) -> Vec<FailureDomain> {
    let pinned = hosts.iter().find(|host| endpoint::is_at(endpoint, host));
    let names: BTreeSet<_> = hosts.iter().filter_map(|host| host.spec.failure_domain.as_ref()).collect();
    let domain = |name: &String| FailureDomain {
        name: name.clone(),
        control_plane: Some(pinned.is_none_or(|host| host.spec.failure_domain.as_ref() == Some(name))),
        ..Default::default()
    };
    names.into_iter().take(MAX_FAILURE_DOMAINS).map(domain).collect()
}

#[cfg(test)]
mod tests {
    use rudderpost_runtime::metadata;

    use super::super::fixtures::{NOW, cluster, edit, host};
    use super::*;

    fn snapshot(endpoint: &str) -> Snapshot {
        let in_rack = |number, rack: &str| edit(host(number), |host| host.spec.failure_domain = Some(rack.into()));
        let hosts = vec![in_rack(1, "b"), in_rack(2, "a"), in_rack(3, "a"), host(4)];
        Snapshot {
            object: Arc::default(),
            cluster: Some(cluster(endpoint)),
            hosts,
            others: Vec::new(),
            has_foreign_certificate: false,
            outdated: Vec::new(),
        }
    }

    fn domains(endpoint: &str) -> Vec<(String, bool)> {
        let mut plan = ClusterController::plan(&snapshot(endpoint), NOW);
        assert!(plan.is_true(READY));
        plan.status().failure_domains.drain(..).map(|domain| (domain.name, domain.control_plane.unwrap())).collect()
    }

    #[test]
    fn offers_the_hosts_domains_and_to_a_pinned_control_plane_only_its_own() {
        assert_eq!(domains("lb.example.com"), [("a".into(), true), ("b".into(), true)]);
        assert_eq!(domains("192.0.2.1"), [("a".into(), false), ("b".into(), true)]);
    }

    #[test]
    fn says_when_the_cluster_overrides_its_endpoint() {
        let own = cluster("mine").spec.control_plane_endpoint.clone();
        let object = edit(Arc::default(), |object: &mut SSHCluster| object.spec.control_plane_endpoint = own);
        let overridden = |used| {
            ClusterController::plan(&Snapshot { object: object.clone(), ..snapshot(used) }, NOW).is_true(UNSUPPORTED)
        };
        assert_eq!((overridden("mine"), overridden("typo")), (false, true));
    }

    #[test]
    fn a_virtual_ip_that_a_host_or_an_older_cluster_has_is_refused() {
        let with = |name: &str, address: &str| {
            edit(Arc::default(), |object: &mut SSHCluster| {
                object.metadata.name = Some(name.into());
                object.spec.control_plane_endpoint = cluster(address).spec.control_plane_endpoint.clone();
                object.spec.virtual_ip = Some(Default::default());
            })
        };
        let is_refused = |name, address| {
            let others = vec![with("a", "192.0.2.99"), with("b", "192.0.2.99")];
            let plan =
                ClusterController::plan(&Snapshot { object: with(name, address), others, ..snapshot(address) }, NOW);
            plan.outcome.reason() == Some(reasons::VIRTUAL_IP_TAKEN)
        };
        let cases = [("a", "192.0.2.99"), ("b", "192.0.2.99"), ("c", "192.0.2.98"), ("c", "192.0.2.1")];
        assert_eq!(cases.map(|(name, address)| is_refused(name, address)), [false, true, false, true]);
    }

    #[test]
    fn is_not_provisioned_without_an_endpoint() {
        let plan = ClusterController::plan(&Snapshot { cluster: Some(Arc::default()), ..snapshot("x") }, NOW);
        assert_eq!((plan.outcome.reason(), plan.object.status), (Some(reasons::ENDPOINT_MISSING), None));
    }

    #[test]
    fn stands_aside_when_something_else_manages_it() {
        let mark =
            |object: &mut SSHCluster| metadata::set_annotation(&mut object.metadata, annotations::MANAGED_BY, "");
        let plan = ClusterController::plan(&Snapshot { object: edit(Arc::default(), mark), ..snapshot("x") }, NOW);
        assert!(plan.hold_status && plan.object.status.is_none());
    }
}
