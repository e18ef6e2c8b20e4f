//! The manager process: groups of controllers, each behind its own lease.

mod access;
mod admin;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use jiff::Timestamp;
use kube::Config;
use kube::runtime::events::Reporter;
use rudderpost_api::core::Cluster;
use secrecy::SecretString;
use tokio_util::sync::CancellationToken;

use crate::backend::Author;
use crate::cache::{Cache, shared_scope, typed};
use crate::controller::{self, AnyController, Shared};
use crate::lease::{self, Elector, Leadership};
use crate::metrics::Metrics;
use crate::ownership::OwnershipCheck;
use crate::reader::resource;
use crate::server::Server;
use crate::workload::Workloads;
use crate::{Controller, Result, Shard};

/// Longer than the API server's own limit of 34 s for a write, so that nearly every write gets an answer.
const REQUEST_DEADLINE: Duration = Duration::from_secs(35);
/// How long passes under way get to finish at shutdown. Every action is safe to cut off.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

fn start_cache(controller: &AnyController, server: &Server) -> Arc<Cache> {
    server.cache(shared_scope(&controller.resource), controller.decoder)
}

/// Controllers that share one name in `--controllers`, one lease and one role.
pub struct Group {
    name: &'static str,
    controllers: Vec<Arc<AnyController>>,
}

impl Group {
    pub fn new(name: &'static str) -> Self {
        Self { name, controllers: Vec::new() }
    }

    pub fn with(mut self, controller: impl Controller) -> Self {
        self.controllers.push(AnyController::new(controller));
        self
    }

    async fn run(&self, server: &Server, shared: Shared, metrics: &Metrics, stop: &CancellationToken) {
        let clusters = server.cache(shared_scope(&resource::<Cluster>()), typed::<Cluster>);
        let start = |it: &Arc<AnyController>| {
            controller::run(
                it.clone(),
                start_cache(it, server),
                clusters.clone(),
                shared.clone(),
                metrics.clone(),
                stop.clone(),
            )
        };
        let all = join_all(self.controllers.iter().map(start));
        let overdue = stop.cancelled().then(|()| tokio::time::sleep(SHUTDOWN_GRACE));
        tokio::select! {
            _ = all => {}
            () = overdue => tracing::warn!(controller = self.name, "aborting the reconciles that are still running"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub shard: Shard,
    /// The namespace of the leases. `None` turns leader election off.
    pub lease_namespace: Option<String>,
    /// Serves `/healthz` and `/readyz`.
    pub health_address: Option<SocketAddr>,
    /// Serves `/metrics`.
    pub metrics_address: Option<SocketAddr>,
    /// With it, both addresses answer only this user, root, and requests that bear it.
    pub access_token: Option<SecretString>,
}

pub struct Manager {
    pub config: Config,
    pub settings: Settings,
    pub groups: Vec<Group>,
    /// No workload cluster counts as connected unless it passes.
    pub ownership_check: OwnershipCheck,
}

impl Manager {
    /// Runs until `shutdown` completes, then finishes the passes under way and gives up the leases.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<()> {
        let server = Server::management(self.config, REQUEST_DEADLINE, self.settings.shard.namespace.clone())?;
        let shard = Arc::new(self.settings.shard.clone());
        let workloads = Workloads::new(server.clone(), shard.clone(), Some(self.ownership_check));
        let (metrics, registry) = Metrics::new();
        let controllers = self.groups.iter().flat_map(|group| &group.controllers);
        let caches = controllers.map(|controller| start_cache(controller, &server)).collect();
        let _admin = admin::serve(&self.settings, caches, registry).await?;

        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let identity = format!("{}_{}_{:08x}", host.trim(), std::process::id(), rand::random::<u32>());
        let stop = CancellationToken::new();
        let groups = self.groups.iter().map(|group| async {
            let manager = lease::name(group.name);
            let reporter = Reporter { controller: manager.clone(), instance: Some(identity.clone()) };
            let work = |leadership| {
                let shared = Shared {
                    server: server.clone(),
                    workloads: workloads.clone(),
                    reporter: Some((server.client.clone(), reporter.clone())),
                    author: Author { leadership, manager: manager.clone(), shard: shard.clone() },
                    started: Timestamp::now(),
                };
                group.run(&server, shared, &metrics, &stop)
            };
            let leading = metrics.leading(group.name);
            match &self.settings.lease_namespace {
                Some(namespace) => {
                    Elector::new(server.client.clone(), namespace, group.name, (*shard).clone(), &identity)
                        .run(work, &leading, &stop)
                        .await;
                }
                None => {
                    leading.set(1);
                    work(Leadership::unlimited()).await;
                }
            }
        });
        let stopping = async {
            shutdown.await;
            tracing::info!("shutting down");
            stop.cancel();
        };
        tokio::join!(join_all(groups), stopping);
        Ok(())
    }
}
