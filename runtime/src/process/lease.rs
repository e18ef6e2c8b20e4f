//! Leader election on a Lease. A leader stops acting before any other manager can take over.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::api::PostParams;
use kube::{Api, Client};
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::error::root_cause;
use crate::{Error, Result};

/// The same wherever a manager runs, so that one on a laptop and one in the cluster exclude each other.
pub const DEFAULT_NAMESPACE: &str = "kube-system";
/// How long a candidate must see a lease unchanged before it takes it.
pub const DURATION: Duration = Duration::from_secs(15);
/// How long a leader goes on without a renewal. The rest of [`DURATION`] is for its last requests to land.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const PERIOD: Duration = Duration::from_secs(2);
const CALL_DEADLINE: Duration = Duration::from_secs(4);

/// The name of a controller group's Lease, role and field manager.
pub fn name(group: &str) -> String {
    format!("rudderpost-{group}")
}

/// When a renewal was sent. The monotonic clock stands still while a laptop sleeps, so the wall clock counts too.
#[derive(Clone, Copy)]
struct Moment(Instant, SystemTime);

impl Moment {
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
pub(crate) struct Tenure(Option<Arc<Mutex<Moment>>>);

impl Tenure {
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
    name: String,
    identity: String,
    /// The Lease as we last wrote it.
    held: Option<Lease>,
    /// Another's Lease, and since when it has looked like that. Its own times come from a clock that we cannot trust.
    seen: Option<(LeaseSpec, Instant)>,
    last_report: String,
}

impl Elector {
    pub fn new(client: Client, namespace: &str, name: &str, identity: &str) -> Self {
        let (api, name, identity) = (Api::namespaced(client, namespace), name.to_owned(), identity.to_owned());
        Self { api, name, identity, held: None, seen: None, last_report: String::new() }
    }

    /// Runs `work` whenever we lead, and drops it when we no longer do. It must end by itself after `stop`.
    pub async fn run<F: Future<Output = ()>>(
        mut self,
        work: impl Fn(Tenure) -> F,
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
                () = work(Tenure(Some(renewed.clone()))) => true,
            };
            leading.set(0);
            if finished {
                break;
            }
            tracing::warn!(lease = self.name, "lost the lease; its controllers stop until it is regained");
        }
        drop(timeout(CALL_DEADLINE, self.release()).await);
    }

    async fn acquire(&mut self) -> Moment {
        loop {
            let sent = Moment::now();
            if self.attempt().await == Some(true) {
                return sent;
            }
            sleep(PERIOD / 2).await;
        }
    }

    /// Returns once the lease is another's, or has gone too long without a renewal.
    async fn keep(&mut self, renewed: &Mutex<Moment>) {
        loop {
            let deadline = Instant::now() + RENEW_DEADLINE.saturating_sub(renewed.lock().elapsed());
            let renewal = async {
                sleep(PERIOD).await;
                (Moment::now(), self.attempt().await)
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
        let cause = match timeout(CALL_DEADLINE, self.claim()).await {
            Ok(Ok(ours)) => return Some(ours),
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
        if !holder.is_empty() && holder != self.identity && !self.has_lapsed(&old) {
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
                let metadata = ObjectMeta { name: Some(self.name.clone()), ..Default::default() };
                self.api.create(&params, &Lease { metadata, spec }).await?
            }
        });
        Ok(true)
    }

    fn has_lapsed(&mut self, spec: &LeaseSpec) -> bool {
        let unchanged = self.seen.take().filter(|(seen, _)| seen == spec);
        let (_, since) = self.seen.insert(unchanged.unwrap_or_else(|| (spec.clone(), Instant::now())));
        let stated = spec.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok()).map(Duration::from_secs);
        since.elapsed() >= stated.unwrap_or(DURATION)
    }

    /// Lets a standby take over at once.
    async fn release(&mut self) -> kube::Result<()> {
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
        let tenure = Tenure(Some(Arc::new(Mutex::new(Moment::now()))));
        sleep(2 * PERIOD).await;
        assert!(tenure.check().is_ok());
        sleep(DURATION - CALL_DEADLINE - 2 * PERIOD).await;
        assert!(matches!(tenure.check(), Err(Error::NotLeader)));
    }

    #[tokio::test(start_paused = true)]
    async fn time_spent_suspended_counts() {
        let before_sleep = Moment(Instant::now(), SystemTime::now() - DURATION);
        assert!(Tenure(Some(Arc::new(Mutex::new(before_sleep)))).check().is_err());
    }
}
