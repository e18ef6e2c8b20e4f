//! Leader election on a Lease. A leader stops acting before any other manager can take over.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::api::{ListParams, PostParams};
use kube::{Api, Client};
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use rudderpost_api::MetaExt;
use tokio::time::error::Elapsed;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::error::root_cause;
pub use crate::shard::group_name as name;
use crate::{Error, Result, Shard};

/// The same wherever a manager runs, so that one on a laptop and one in the cluster exclude each other.
pub const DEFAULT_NAMESPACE: &str = "kube-system";
/// How long a candidate must see a lease unchanged before it takes it.
pub const DURATION: Duration = Duration::from_secs(15);
/// How long a leader goes on without a renewal. The rest of [`DURATION`] is for its last requests to land.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const PERIOD: Duration = Duration::from_secs(2);
const CALL_DEADLINE: Duration = Duration::from_secs(4);

/// Who holds the Lease, or last did without giving it up.
pub fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

/// When a renewal was sent. The monotonic clock stands still while a laptop sleeps, so the wall clock counts too.
#[derive(Clone, Copy)]
struct RenewalTime(Instant, SystemTime);

impl RenewalTime {
    fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

/// The right to act. It is checked before each write, because a process that was frozen may run any of its tasks
/// before the one that notices the lost lease.
#[derive(Clone)]
pub(crate) struct Leadership(Option<Arc<Mutex<RenewalTime>>>);

impl Leadership {
    pub fn unlimited() -> Self {
        Self(None)
    }

    pub fn check(&self) -> Result<()> {
        let expired = self.0.as_ref().is_some_and(|renewed| renewed.lock().elapsed() >= RENEW_DEADLINE);
        if expired { Err(Error::NotLeader) } else { Ok(()) }
    }
}

pub(crate) struct Elector {
    api: Api<Lease>,
    group: &'static str,
    shard: Shard,
    name: String,
    identity: String,
    /// The Lease as we last wrote it.
    held: Option<Lease>,
    /// Others' Leases, and since when each has looked like that. Their own times come from a clock that we cannot trust.
    seen: HashMap<String, (LeaseSpec, Instant)>,
    last_report: String,
}

impl Elector {
    pub fn new(client: Client, namespace: &str, group: &'static str, shard: Shard, identity: &str) -> Self {
        let (api, name, identity) = (Api::namespaced(client, namespace), shard.lease_name(group), identity.to_owned());
        Self { api, group, shard, name, identity, held: None, seen: HashMap::new(), last_report: String::new() }
    }

    /// Runs `work` whenever we lead, and drops it when we no longer do. It must end by itself after `stop`.
    pub async fn run<F: Future<Output = ()>>(
        mut self,
        work: impl Fn(Leadership) -> F,
        leading: &Gauge,
        stop: &CancellationToken,
    ) {
        while let Some(since) = stop.run_until_cancelled(self.acquire()).await {
            self.report("holding the lease".into());
            leading.set(1);
            let renewed = Arc::new(Mutex::new(since));
            let finished = tokio::select! {
                biased;
                () = self.keep(&renewed) => false,
                () = work(Leadership(Some(renewed.clone()))) => true,
            };
            leading.set(0);
            if finished {
                break;
            }
            tracing::warn!(lease = self.name, "lost the lease; the controllers stop until it is regained");
        }
        drop(timeout(CALL_DEADLINE, self.release()).await);
    }

    /// Of two managers whose shards overlap, each writes its Lease before it looks for the other's. So at most one goes
    /// on, and one that leads need never look again.
    async fn acquire(&mut self) -> RenewalTime {
        loop {
            if self.is_alone().await {
                let sent = RenewalTime::now();
                if self.attempt().await == Some(true) {
                    if self.is_alone().await {
                        return sent;
                    }
                    drop(timeout(CALL_DEADLINE, self.release()).await);
                    sleep(PERIOD.mul_f64(rand::random())).await;
                }
            }
            sleep(PERIOD / 2).await;
        }
    }

    /// Whether it is certain that no manager works on some of our objects under another Lease.
    async fn is_alone(&mut self) -> bool {
        let listed = timeout(CALL_DEADLINE, self.api.list(&ListParams::default())).await;
        let Some(leases) = self.answer(listed) else { return false };
        let mut is_alone = true;
        for lease in &leases {
            let (Some((group, shard)), Some(holder)) = (Shard::of_lease(lease), holder(lease)) else { continue };
            let is_rival = group == self.group && lease.name() != self.name && shard.overlaps(&self.shard);
            // The clock of each starts now, not after that of the one before has run out.
            if is_rival && !self.has_lapsed(lease) && std::mem::take(&mut is_alone) {
                self.report(format!(
                    "standing by, because {holder} holds the lease {} for {shard}, which overlaps {}. Give the managers \
                     the same --namespace and --watch-filter, or ones that exclude each other",
                    lease.name(),
                    self.shard
                ));
            }
        }
        is_alone
    }

    /// Returns once the lease is another's, or has gone too long without a renewal.
    async fn keep(&mut self, renewed: &Mutex<RenewalTime>) {
        loop {
            let deadline = Instant::now() + RENEW_DEADLINE.saturating_sub(renewed.lock().elapsed());
            let renewal = async {
                sleep(PERIOD).await;
                (RenewalTime::now(), self.attempt().await)
            };
            let Ok((sent, verdict)) = timeout_at(deadline, renewal).await else { return };
            if verdict == Some(false) || renewed.lock().elapsed() >= RENEW_DEADLINE {
                return;
            }
            if verdict == Some(true) {
                *renewed.lock() = sent;
            }
        }
    }

    /// Whether the lease is now ours. `None` if there is no telling.
    async fn attempt(&mut self) -> Option<bool> {
        let claimed = timeout(CALL_DEADLINE, self.claim()).await;
        self.answer(claimed)
    }

    fn answer<T>(&mut self, reply: Result<kube::Result<T>, Elapsed>) -> Option<T> {
        let cause = match reply {
            Ok(Ok(answer)) => return Some(answer),
            Ok(Err(kube::Error::Api(status))) if status.code == 403 => {
                format!("{}. The manager's Role must have {} among the resourceNames", status.message, self.name)
            }
            Ok(Err(error)) => root_cause(&error),
            Err(_) => "the API server did not answer".into(),
        };
        self.report(format!("cannot take or renew the lease: {cause}"));
        None
    }

    async fn claim(&mut self) -> kube::Result<bool> {
        let current = match self.held.take() {
            Some(lease) => Some(lease),
            None => self.api.get_opt(&self.name).await?,
        };
        let old = current.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        let holder = old.holder_identity.clone().unwrap_or_default();
        if !holder.is_empty() && holder != self.identity && current.as_ref().is_some_and(|it| !self.has_lapsed(it)) {
            self.report(format!("standing by, because {holder} holds the lease"));
            return Ok(false);
        }
        let (now, is_new) = (Some(MicroTime(Timestamp::now())), holder != self.identity);
        let spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(DURATION.as_secs() as i32),
            acquire_time: if is_new { now.clone() } else { old.acquire_time },
            renew_time: now,
            lease_transitions: Some(old.lease_transitions.map_or(0, |count| count.saturating_add(is_new.into()))),
            ..old
        });
        let params = PostParams::default();
        self.held = Some(match current {
            Some(lease) => self.api.replace(&self.name, &params, &Lease { spec, ..lease }).await?,
            None => {
                let annotations = Some(self.shard.annotations());
                let metadata = ObjectMeta { name: Some(self.name.clone()), annotations, ..Default::default() };
                self.api.create(&params, &Lease { metadata, spec }).await?
            }
        });
        Ok(true)
    }

    fn has_lapsed(&mut self, lease: &Lease) -> bool {
        let spec = lease.spec.clone().unwrap_or_default();
        let unchanged = self.seen.get(lease.name()).filter(|(seen, _)| *seen == spec);
        let since = unchanged.map_or_else(Instant::now, |(_, since)| *since);
        self.seen.insert(lease.name().to_owned(), (spec.clone(), since));
        let stated = spec.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok()).map(Duration::from_secs);
        since.elapsed() >= stated.unwrap_or(DURATION)
    }

    /// Lets a standby take over at once.
    async fn release(&mut self) -> kube::Result<()> {
        self.held = None;
        let mut lease = self.api.get(&self.name).await?;
        if let Some(spec) = lease.spec.as_mut().filter(|spec| spec.holder_identity.as_ref() == Some(&self.identity)) {
            spec.holder_identity = None;
            self.api.replace(&self.name, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }

    fn report(&mut self, state: String) {
        if state != self.last_report {
            tracing::info!(lease = self.name, "{state}");
            self.last_report = state;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_right_to_act_ends_before_the_lease_can_be_taken() {
        let leadership = Leadership(Some(Arc::new(Mutex::new(RenewalTime::now()))));
        sleep(2 * PERIOD).await;
        assert!(leadership.check().is_ok());
        sleep(DURATION - CALL_DEADLINE - 2 * PERIOD).await;
        assert!(matches!(leadership.check(), Err(Error::NotLeader)));
    }

    #[tokio::test(start_paused = true)]
    async fn time_spent_suspended_counts() {
        let before_sleep = RenewalTime(Instant::now(), SystemTime::now() - DURATION);
        assert!(Leadership(Some(Arc::new(Mutex::new(before_sleep)))).check().is_err());
    }
}
