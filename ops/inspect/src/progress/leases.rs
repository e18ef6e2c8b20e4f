//! Tells from their leases which controllers have stopped.

use std::collections::BTreeMap;

use k8s_openapi::api::coordination::v1::Lease;
use kube::Client;
use kube::api::{Api, ListParams};
use rudderpost_api::MetaExt;
use rudderpost_runtime::{Shard, lease};
use tokio::time::Instant;

/// When each lease was last seen to change. Its own timestamps are from another machine's clock.
#[derive(Default)]
pub struct LeaseWatch(BTreeMap<String, (Option<String>, Instant)>);

impl LeaseWatch {
    /// Controllers without a lease, or one that may not be read, are not known to have stopped.
    pub async fn idle(&mut self, client: &Client) -> Vec<String> {
        let api = Api::<Lease>::namespaced(client.clone(), lease::DEFAULT_NAMESPACE);
        let Ok(leases) = api.list(&ListParams::default()).await else { return Vec::new() };
        let mut groups = BTreeMap::<&str, bool>::new();
        for lease in &leases {
            let Some((group, _)) = Shard::of_lease(lease) else { continue };
            let version = lease.metadata.resource_version.clone();
            let seen = self.0.entry(lease.name().to_owned()).or_insert((None, Instant::now()));
            if seen.0 != version {
                *seen = (version, Instant::now());
            }
            // A shard that has been given up leaves its Lease behind.
            *groups.entry(group).or_insert(true) &= seen.1.elapsed() > lease::DURATION;
        }
        groups.into_iter().filter(|(_, is_idle)| *is_idle).map(|(group, _)| group.to_owned()).collect()
    }
}
