//! The end of the log of each step that has failed on a cluster's hosts.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, anyhow};
use rudderpost_ops_management::{Target, text};
use rudderpost_ops_providers::host_pools;
use rudderpost_provider::hosts::LogExcerpt;

/// The management cluster's silence may be the very error.
const LIMIT: Duration = Duration::from_secs(40);

/// For the cluster's hosts, or only for that of one of its Machines.
pub async fn of_cluster(target: &Target, namespace: &str, cluster: &str, machine: Option<&str>) -> Vec<LogExcerpt> {
    let mut excerpts = Vec::new();
    for pool in host_pools() {
        excerpts.extend(pool.failed_runs(&target.client, namespace, cluster, machine).await);
    }
    excerpts
}

/// Adds the excerpts of these clusters, each a namespace and a name, to the error of a command that has followed them.
pub async fn add_to(outcome: Result<()>, target: &Target, clusters: &BTreeSet<(String, String)>) -> Result<()> {
    let Err(error) = outcome else { return Ok(()) };
    let mut logs = String::new();
    for (namespace, name) in clusters {
        let excerpts = tokio::time::timeout(LIMIT, of_cluster(target, namespace, name, None)).await;
        logs.extend(excerpts.iter().flatten().map(|it| format!("\n{}", it.to_string().replace('\n', "\n    "))));
    }
    Err(if logs.is_empty() { error } else { anyhow!("{}{logs}", text::explain(&error)) })
}
