//! Makes this management cluster the one that acts on a restored cluster, whether or not the original still runs.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::MetaExt;
use rudderpost_api::annotations::{AWAITING_TAKEOVER, SUPERSEDED};
use rudderpost_api::core::Cluster;
use rudderpost_api::secrets::Purpose;
use rudderpost_ops_management::Target;
use rudderpost_runtime::epoch::{EpochRecord, NOTICED_WITHIN};

const API_DEADLINE: Duration = Duration::from_secs(20);

/// Returns the Cluster's new epoch, once any other manager has had the time to stop.
pub async fn take_over(target: &Target, cluster: &Cluster, is_forced: bool) -> Result<i64> {
    let name = cluster.name();
    ensure!(
        is_forced || cluster.annotation(AWAITING_TAKEOVER) != Some(SUPERSEDED),
        "another management cluster has taken Cluster {name} over, and the objects here lack what it has changed \
         since. Restore a backup of that management cluster, or pass --force to take the Cluster back with the \
         outdated objects here"
    );
    // By the clock, so that two takeovers which cannot see each other still get different epochs.
    let lowest = Timestamp::now().as_millisecond().max(cluster.epoch().saturating_add(1));
    let recorded = tokio::time::timeout(API_DEADLINE, record(target, cluster, lowest)).await;
    match recorded.context("its API server does not answer").flatten() {
        Ok(epoch) => {
            let seconds = NOTICED_WITHIN.as_secs();
            target.ui.note(format_args!("Taking Cluster {name} over; any other manager has {seconds} s to notice and stop"));
            tokio::time::sleep(NOTICED_WITHIN).await;
            Ok(epoch)
        }
        Err(_) if is_forced => Ok(lowest),
        Err(error) => Err(error.context(format!(
            "Cluster {name} stays paused, since no other manager can be told to stop. If you are sure that none runs, pass \
             --force"
        ))),
    }
}

async fn record(target: &Target, cluster: &Cluster, lowest: i64) -> Result<i64> {
    let namespace = cluster.metadata.namespace.as_deref().unwrap_or_default();
    let kubeconfig: Secret = target.get(namespace, &Purpose::Kubeconfig.secret_name(cluster.name())).await?;
    let record = EpochRecord::read(rudderpost_runtime::client_for(cluster, &kubeconfig)?).await?;
    let epoch = lowest.max(record.epoch().saturating_add(1));
    record.write(epoch).await?;
    Ok(epoch)
}
