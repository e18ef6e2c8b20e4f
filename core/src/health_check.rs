//! MachineHealthChecks are not acted on yet. This controller makes each one say so, and ties it to its Cluster.

use std::convert::Infallible;
use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::MetaExt;
use rudderpost_api::core::{Cluster, MachineHealthCheck};
use rudderpost_runtime::{Controller, Plan, Result, View, Writer};

use crate::ownership::{join_cluster, observe_cluster};

pub struct HealthCheckController;

impl Controller for HealthCheckController {
    type Kind = MachineHealthCheck;
    type Snapshot = (Arc<MachineHealthCheck>, Option<Arc<Cluster>>);
    type Action = Infallible;
    const FINALIZER: Option<&'static str> = None;

    fn cluster_name(check: &MachineHealthCheck) -> Option<&str> {
        Some(&check.spec.cluster_name)
    }

    async fn observe(&self, check: Arc<MachineHealthCheck>, view: &View) -> Result<Self::Snapshot> {
        let cluster = observe_cluster(view, &*check).await?;
        Ok((check, cluster))
    }

    fn plan((check, cluster): &Self::Snapshot, _: Timestamp) -> Plan<MachineHealthCheck, Infallible> {
        let mut plan = Plan::new(&**check);
        join_cluster(&mut plan, &check.spec.cluster_name, cluster.as_deref());
        let message = format!(
            "MachineHealthCheck {} has no effect: health checks are not supported yet. Delete an unhealthy worker \
             Machine to have it replaced",
            check.name()
        );
        plan.stall("NotSupported", message);
        plan
    }

    async fn apply(&self, action: Infallible, _: &Self::Snapshot, _: &Writer) -> Result<()> {
        match action {}
    }
}
