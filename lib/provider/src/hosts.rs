//! A provider whose Machines claim hosts from a pool, and give them back.
//!
//! A restore edits claims in a backup, so their place is fixed: a host has `spec.claim` with `id`, `machine`, `cluster`
//! and `phase` (`Held` or `Releasing`), and an infrastructure machine has `spec.claim` with `id`, `host` and `started`.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use kube::core::{ApiResource, DynamicObject};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{Condition, MetaExt};
use rudderpost_artifacts::ImageArchive;
use rudderpost_runtime::rehearsal::Rehearsal;

#[async_trait]
pub trait HostPool: Sync {
    fn kinds(&self) -> PoolKinds;

    async fn list(&self, client: &Client, namespace: &str) -> kube::Result<Vec<Host>>;

    /// For `diagnose`: whether a host that suits this infrastructure machine becomes free without the user's help.
    fn expects_host(&self, server: &DynamicObject, hosts: &[Host]) -> bool;

    /// For `diagnose`: why a replacement would find no spare host.
    fn shortage(&self, replacement: &Replacement) -> Option<Shortage>;

    /// For `up`, `down` and `diagnose`: the logs of failed runs on a cluster's hosts, or on the host of one Machine.
    async fn failed_runs(
        &self,
        client: &Client,
        namespace: &str,
        cluster: &str,
        machine: Option<&str>,
    ) -> Vec<LogExcerpt>;

    /// For `pause`: the steps on a cluster's hosts that have begun, and that a pause cannot stop.
    async fn running_steps(&self, client: &Client, namespace: &str, cluster: &str) -> kube::Result<Vec<String>>;

    /// For `plan`: adds the provider's controllers, or stand-ins for them.
    fn join_rehearsal(&self, rehearsal: &mut Rehearsal);

    async fn forecast(&self, rehearsal: &Rehearsal) -> rudderpost_runtime::Result<Box<dyn PoolForecast>>;

    /// For `plan`: the edits to an infrastructure cluster that reach its hosts only through an update in place.
    /// `is_edited` takes an object's kind and name, and a JSON pointer into it.
    fn edited_settings(&self, cluster: &DynamicObject, is_edited: &dyn Fn(&str, &str, &str) -> bool) -> Vec<String>;

    /// For `restore`: the ProviderID of the Node that runs on `host` under this claim.
    fn provider_id(&self, host: &str, claim: &str) -> String;

    /// For `restore`: reads the claim that a host itself records. `secret` reads from the backup, and `provider_ids`
    /// are those of all Nodes.
    async fn read_marker(
        &self,
        host: &DynamicObject,
        secret: &(dyn for<'a> Fn(&'a str) -> Result<Secret> + Sync),
        namespace: &str,
        provider_ids: &[&str],
    ) -> Result<Marker>;

    /// For `up --self-hosted`: puts an image on all hosts of a cluster.
    async fn load_image(&self, client: &Client, namespace: &str, cluster: &str, image: &ImageArchive) -> Result<()>;
}

pub struct PoolKinds {
    pub host: ApiResource,
    /// The infrastructure machine.
    pub server: ApiResource,
    /// The infrastructure cluster.
    pub cluster: ApiResource,
    /// Orders to reboot or repair hosts, which a restore must not repeat.
    pub orders: Vec<ApiResource>,
    /// On a host, names the order that is being carried out there.
    pub order_annotation: &'static str,
}

/// One host, as commands show it.
#[derive(derive_more::Display)]
#[display("{} {}", self.kind(), self.name())]
pub struct Host {
    /// With its `apiVersion` and `kind`.
    pub object: DynamicObject,
    pub address: String,
    /// The address for cluster traffic.
    pub node_address: String,
    /// The Cluster that has claimed it.
    pub claimed_by: Option<String>,
    pub reserved_for: Option<String>,
    pub is_claimable: bool,
    pub cleaning: Cleaning,
    pub maintenance_until: Option<Timestamp>,
    /// The `Ready` condition, if that reports a fault which the user has to fix.
    pub problem: Option<Condition>,
    /// A sentence on the data that an earlier cluster has left on it.
    pub leftovers: Option<String>,
    /// Its state and labels, in one sentence.
    pub summary: String,
}

/// How far a host is with cleaning up after a claim.
pub enum Cleaning {
    NotBegun,
    /// Each text says why, and is shown after the host's name, so it does not repeat the name.
    Running(String),
    Quarantined(String),
    /// The claim is gone, and the status does not show that yet.
    Ending,
}

impl Host {
    pub fn name(&self) -> &str {
        self.object.name()
    }

    pub fn kind(&self) -> &str {
        self.object.types.as_ref().map_or("", |types| &types.kind)
    }
}

/// A Machine that an owner would create in place of one that has failed.
pub struct Replacement<'a> {
    pub cluster: &'a Cluster,
    pub template: &'a DynamicObject,
    pub is_control_plane: bool,
    pub failure_domain: Option<&'a str>,
    /// All hosts of the namespace.
    pub hosts: &'a [Host],
    /// The names of the hosts that the owner's Machines have.
    pub held: &'a [&'a str],
    pub now: Timestamp,
}

pub struct Shortage {
    pub no_spare: String,
    /// Why a host that the owner has could not be claimed again either.
    pub no_reuse: Option<String>,
}

/// What one failed run has printed last. No condition or Event holds this, since viewers can read those.
pub struct LogExcerpt {
    /// `KIND NAME`.
    pub host: String,
    /// The Machine on that host.
    pub machine: Option<String>,
    /// Such as `bootstrap` or `cleaning`.
    pub run: String,
    /// The lines, or why they cannot be read.
    pub tail: Result<String, String>,
}

impl fmt::Display for LogExcerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, run, .. } = self;
        match &self.tail {
            Ok(tail) => write!(f, "The {run} log of {host} ends:\n{tail}"),
            Err(cause) => write!(f, "The {run} log of {host} cannot be read: {cause}"),
        }
    }
}

/// A namespace's hosts at one moment of a rehearsal.
#[async_trait]
pub trait PoolForecast: Send + Sync {
    fn host_of(&self, machine: &Machine) -> Option<&str>;

    /// Whether the host is only presumed to be in order.
    fn is_unchecked(&self, host: &str) -> bool;

    /// The hosts that a Machine from later in the rehearsal could have had at this moment. `None` if it is another
    /// provider's.
    async fn claimable_by(
        &self,
        machine: &Arc<Machine>,
        rehearsal: &Rehearsal,
    ) -> rudderpost_runtime::Result<Option<BTreeSet<String>>>;

    /// What that Machine's installation would change on this host, besides programs and images.
    async fn preparation(
        &self,
        machine: &Arc<Machine>,
        host: &str,
        rehearsal: &Rehearsal,
    ) -> rudderpost_runtime::Result<Vec<String>>;
}

/// The claim that a host itself records, compared with a backup.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Marker {
    /// No marker of any claim.
    None,
    /// That of the backup's claim.
    Expected,
    /// That of a claim which a Node has in its ProviderID. `server` names the infrastructure machine.
    Newer {
        claim: String,
        server: String,
    },
    Foreign {
        holder: String,
    },
}
