//! Keeps one cluster's connection, and decides when it counts as up or down.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Secret};
use rudderpost_api::core::Cluster;
use rudderpost_api::labels;
use rudderpost_api::secrets::{self, Purpose};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::epoch::{EpochRecord, READ_INTERVAL};
use super::kubeconfig::Credentials;
use super::ownership::{Inspection, Ownership, OwnershipCheck};
use super::{ClusterId, Link, Workloads};
use crate::cache::{Interest, Key, Waker};
use crate::reader::Reader;
use crate::retry::Retry;
use crate::server::Server;
use crate::{Error, Result, secret_value};

const DEADLINE: Duration = Duration::from_secs(10);
/// Short, because a new cluster's first answer is what every other Machine waits for.
const LONGEST_RETRY: Duration = Duration::from_secs(3);
/// A restarting API server should not count as an outage.
const FAILURES_TO_DISCONNECT: u32 = 5;

struct Probe {
    workloads: Arc<Workloads>,
    id: ClusterId,
    management: Reader,
    /// With its address.
    server: Option<(Arc<Server>, String)>,
    failures: u32,
    last_success: Timestamp,
    check: OwnershipCheck,
    ownership: Ownership,
    published: Option<ProbeResult>,
}

enum ProbeResult {
    Up(Arc<Server>),
    Down(Error),
    Foreign(String),
}

#[tracing::instrument(name = "connection", parent = None, skip_all, fields(namespace = id.0.namespace, cluster = id.0.name))]
pub(super) async fn run(workloads: Arc<Workloads>, id: ClusterId, check: OwnershipCheck, expected: Arc<Notify>) {
    let changed = Arc::new(Notify::new());
    let notify = changed.clone();
    let management = Reader { server: workloads.management.clone(), waker: Waker::new(move || notify.notify_one()) };
    let last_success = Timestamp::now();
    let (server, ownership, published) = (None, Ownership::Presumed, None);
    let mut probe = Probe { workloads, id, management, server, failures: 0, last_success, check, ownership, published };
    let (mut in_use, mut due) = (None, Instant::now());
    let mut retry = Retry::new(Duration::from_millis(250), LONGEST_RETRY);
    let mut has_changed = false;
    loop {
        if has_changed || in_use.is_none() {
            match probe.credentials().await {
                Ok(None) => return probe.workloads.forget(&probe.id),
                Ok(found) if found == in_use => {}
                Ok(found) => (in_use, probe.server, probe.failures, due) = (found, None, 0, Instant::now()),
                Err(error) => {
                    probe.publish(ProbeResult::Down(error));
                    (in_use, due) = (None, Instant::now() + READ_INTERVAL);
                }
            }
        }
        if let Some(credentials) = in_use.as_ref().filter(|_| Instant::now() >= due) {
            let up = probe.attempt(credentials).await;
            if up {
                retry.reset();
            }
            due = Instant::now() + if up { READ_INTERVAL } else { retry.next_delay() };
        }
        has_changed = tokio::select! {
            woken = tokio::time::timeout_at(due, changed.notified()) => woken.is_ok(),
            () = expected.notified() => {
                due = due.min(Instant::now());
                false
            }
        };
    }
}

impl Probe {
    /// `None` once the Cluster is gone, or is another manager's.
    async fn credentials(&self) -> Result<Option<Credentials>> {
        let (key, uid) = &self.id;
        let cluster = self.management.get::<Cluster>(key.clone()).await?;
        let is_ours = |it: &Arc<Cluster>| it.metadata.uid == *uid && self.workloads.shard.takes(&**it, None);
        let Some(cluster) = cluster.filter(is_ours) else { return Ok(None) };
        let secret_name = Purpose::Kubeconfig.secret_name(&key.name);
        let secret = self.management.get::<Secret>(Key::new(&key.namespace, &secret_name)).await?;
        let kubeconfig =
            secret.as_deref().and_then(|secret| secret_value(secret, secrets::VALUE_KEY)).ok_or_else(|| {
                let (value, label) = (secrets::VALUE_KEY, labels::CLUSTER_NAME);
                Error::other(format!("there is no Secret {secret_name} with the key {value} and the label {label}"))
            })?;
        Ok(Some(Credentials::new(&cluster, &secret_name, kubeconfig)))
    }

    async fn attempt(&mut self, credentials: &Credentials) -> bool {
        match self.reach(credentials).await {
            Ok((_, address)) if let Ownership::Foreign { evidence, .. } = &self.ownership => {
                self.publish(ProbeResult::Foreign(format!("another cluster answers at {address}: {evidence}")));
                return false;
            }
            Ok((server, _)) => {
                (self.failures, self.last_success) = (0, Timestamp::now());
                self.publish(ProbeResult::Up(server));
            }
            Err(error) => {
                self.failures = self.failures.saturating_add(1);
                if self.failures >= FAILURES_TO_DISCONNECT {
                    // The next connection lists the Nodes afresh before it counts as up.
                    self.server = None;
                }
                if self.failures >= FAILURES_TO_DISCONNECT || matches!(self.published, Some(ProbeResult::Down(_))) {
                    self.publish(ProbeResult::Down(error));
                }
            }
        }
        self.failures == 0
    }

    /// Returns the server with its address, and finds out whose cluster it is.
    async fn reach(&mut self, credentials: &Credentials) -> Result<(Arc<Server>, String)> {
        let (server, address) = match &self.server {
            Some(made) => made.clone(),
            None => {
                let config = credentials.config().map_err(Error::Other)?;
                let url = &config.cluster_url;
                let address = format!("{}:{}", url.host().unwrap_or_default(), url.port_u16().unwrap_or(443));
                self.server.insert((Server::workload(config, DEADLINE)?, address)).clone()
            }
        };
        let read = async {
            match EpochRecord::read(server.client.clone()).await {
                // A kubeconfig of the user's own may have fewer rights.
                Err(kube::Error::Api(status)) if status.code == 403 => Ok(None),
                read => read.map(Some),
            }
        };
        let record = server.call(format!("reach the API server at {address}"), read).await?;
        let workload = Reader { server: server.clone(), waker: Waker::new(|| ()) };
        let proof = if let Ownership::Proven(id) = &self.ownership { id.as_str() } else { "" };
        // Whatever is asked for, this read fails until the Nodes have been listed.
        if workload.read::<Node>(Interest::Indexed(Key::new("", proof))).await?.is_empty() || proof.is_empty() {
            let inspection = Inspection { management: self.management.clone(), workload, cluster: self.id.0.clone() };
            self.ownership = (self.check)(inspection).await?;
        }
        match (record, &self.ownership) {
            (None, _) | (_, Ownership::Foreign { has_own_node: false, .. }) => {}
            // Whoever has taken it over may have replaced the whole control plane since.
            (Some(record), Ownership::Foreign { .. }) => self.workloads.note_epoch(&self.id, record.epoch()),
            (Some(record), _) => self.compare_epochs(&server, &record).await?,
        }
        server.pack_unused();
        Ok((server, address))
    }

    /// The record falls behind after a takeover during an outage, and when etcd is restored from an older snapshot.
    async fn compare_epochs(&self, server: &Server, record: &EpochRecord) -> Result<()> {
        self.workloads.note_epoch(&self.id, record.epoch());
        match self.management.get::<Cluster>(self.id.0.clone()).await? {
            Some(cluster) if cluster.epoch() > record.epoch() && !cluster.is_paused() => {
                server.call("record the takeover in the cluster".into(), record.write(cluster.epoch())).await
            }
            _ => Ok(()),
        }
    }

    fn publish(&mut self, verdict: ProbeResult) {
        let link = match (&self.published, &verdict) {
            (Some(ProbeResult::Up(old)), ProbeResult::Up(new)) if Arc::ptr_eq(old, new) => {
                return self.workloads.renew(&self.id);
            }
            (Some(ProbeResult::Down(old)), ProbeResult::Down(new)) if old.to_string() == new.to_string() => return,
            (Some(ProbeResult::Foreign(old)), ProbeResult::Foreign(new)) if old == new => return,
            (_, ProbeResult::Up(server)) => {
                tracing::info!("connected to the workload cluster");
                Link::Up { server: server.clone(), since: self.last_success, answered: self.last_success }
            }
            (_, ProbeResult::Foreign(cause)) => {
                tracing::warn!("not using the connection to the workload cluster: {cause}");
                Link::Foreign { since: self.last_success, cause: cause.clone() }
            }
            (_, ProbeResult::Down(cause)) => {
                tracing::info!("not connected to the workload cluster: {cause}");
                let is_certificate_invalid = matches!(cause, Error::Unsettled { is_certificate_invalid: true, .. });
                Link::Down { since: self.last_success, cause: cause.to_string(), is_certificate_invalid }
            }
        };
        self.workloads.publish(&self.id, link);
        self.published = Some(verdict);
    }
}
