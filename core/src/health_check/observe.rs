use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Node;
use rudderpost_api::condition::{EXTERNALLY_REMEDIATED, OWNER_REMEDIATED};
use rudderpost_api::core::{Cluster, Machine, MachineHealthCheck};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_machines::health::{covers, watching};
use rudderpost_runtime::{Connection, Result, View};

use super::judge::{self, Verdict};
use super::{External, Observation, Snapshot};
use crate::node::conditions;
use crate::ownership::observe_cluster;

pub async fn observe(check: Arc<MachineHealthCheck>, view: &View) -> Result<Snapshot> {
    let (name, cluster) = (&check.spec.cluster_name, observe_cluster(view, &*check).await?);
    let mut checks = view.list::<MachineHealthCheck>(name).await?;
    checks.iter_mut().filter(|other| other.name() == check.name()).for_each(|own| *own = check.clone());
    let mut machines = view.list::<Machine>(name).await?;
    let own: Vec<Arc<Machine>> = machines.iter().filter(|machine| covers(&check, machine)).cloned().collect();
    checks.retain(|other| other.name() == check.name() || own.iter().any(|machine| covers(other, machine)));
    machines.retain(|machine| checks.iter().any(|check| covers(check, machine)));

    let external = match check.spec.remediation.as_ref().and_then(|it| it.template_ref.as_ref()) {
        Some(template) => {
            Some(External::observe(template, &own.iter().map(Arc::as_ref).collect::<Vec<_>>(), view).await)
        }
        None => None,
    };
    let seen = match &cluster {
        Some(cluster) => observe_nodes(view, cluster, &checks, &machines).await?,
        None => Err("the Cluster does not exist".into()),
    };
    Ok(Snapshot { check, cluster, checks, machines, seen, external })
}

async fn observe_nodes(
    view: &View,
    cluster: &Cluster,
    checks: &[Arc<MachineHealthCheck>],
    machines: &[Arc<Machine>],
) -> Result<Result<Observation, String>> {
    let mut seen = match watching(view, cluster) {
        Ok(since) => Observation { since, at: view.now(), nodes: BTreeMap::new(), first_ready: None },
        Err(cause) => return Ok(Err(cause)),
    };
    let linked: Vec<(&Machine, &str)> = machines.iter().filter_map(|it| Some((&**it, it.node_name()?))).collect();
    if linked.is_empty() {
        return Ok(Ok(seen));
    }
    let workload = view.workload(cluster);
    let Some(connection) = workload.connection() else {
        return Ok(Err("the manager is not connected to the cluster".into()));
    };
    for (machine, name) in &linked {
        seen.note(machine, connection.node(name).await?);
    }
    if seen.nodes.values().any(|node| conditions(node).any(judge::lacks_network)) {
        seen.first_ready = first_ready(connection).await?;
    }
    // A watch can be silent for a while before the connection counts as lost, so no Machine is condemned on its word.
    for (machine, name) in linked {
        let is_condemned = |check: &Arc<MachineHealthCheck>| {
            covers(check, machine) && matches!(judge::judge(check, cluster, machine, &seen), Verdict::Unhealthy(_))
        };
        let is_requested = machine.is_false(OWNER_REMEDIATED) || machine.is_false(EXTERNALLY_REMEDIATED);
        if !machine.is_deleting() && !is_requested && checks.iter().any(is_condemned) {
            seen.note(machine, connection.get_live("", name).await?);
        }
    }
    Ok(Ok(seen))
}

impl Observation {
    /// A Node of that name with another ProviderID is another Machine's.
    fn note(&mut self, machine: &Machine, node: Option<Arc<Node>>) {
        let id = machine.spec.provider_id.as_ref().map(|id| id.as_str());
        match node.filter(|node| node.spec.as_ref().and_then(|spec| spec.provider_id.as_deref()) == id) {
            Some(node) => self.nodes.insert(machine.name().to_owned(), node),
            None => self.nodes.remove(machine.name()),
        };
    }
}

async fn first_ready(connection: &Connection) -> Result<Option<jiff::Timestamp>> {
    let nodes = connection.nodes().await?;
    let ready = nodes.iter().flat_map(|node| conditions(node)).filter(|it| it.type_ == "Ready" && it.status == "True");
    Ok(ready.map(|it| it.last_transition_time.as_ref().map_or(jiff::Timestamp::UNIX_EPOCH, |time| time.0)).min())
}
