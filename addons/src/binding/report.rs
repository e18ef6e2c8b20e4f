//! From a verdict to a binding's status.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::condition::READY;
use rudderpost_api::{Condition, MetaExt};
use rudderpost_runtime::Plan;

use super::snapshot::Snapshot;
use super::step::Action;
use super::verdict::Verdict;
use crate::api::{AddonBinding, REFRESH, State};
use crate::fault::Fault;

const DEFAULT_DEADLINE_SECONDS: i32 = 600;
/// Health is asked for often at first, and less as the wait grows.
const POLL: (SignedDuration, SignedDuration) = (SignedDuration::from_secs(1), SignedDuration::from_secs(15));

/// Sets the status, and the time of the next look.
pub fn report(plan: &mut Plan<AddonBinding, Action>, snapshot: &Snapshot, verdict: Verdict, now: Timestamp) {
    let before = snapshot.binding.status.clone().unwrap_or_default();
    let Verdict { mut state, reason, message, waits_for } = verdict;
    let mut message = Fault::new(reason, message).hiding(snapshot.secrets()).message;
    let desired = snapshot.desired.as_ref().ok();
    let digest = desired.map(|desired| desired.digest.clone());
    let began = |state| {
        before.since.as_ref().filter(|_| before.state == Some(state) && before.desired_digest == digest).map(|it| it.0)
    };

    let spec = &snapshot.addon.spec;
    let seconds = spec.progress_deadline_seconds.unwrap_or(DEFAULT_DEADLINE_SECONDS);
    if state == State::Progressing {
        let began_progress = began(State::Progressing).unwrap_or(now);
        let deadline = began_progress + SignedDuration::from_secs(seconds.into());
        if now >= deadline || began(State::Stalled).is_some() {
            (state, message) = (State::Stalled, format!("not Ready within {seconds} s: {message}"));
            plan.wake(now + POLL.1);
        } else {
            plan.wake(deadline.min(now + (now.duration_since(began_progress) / 8).clamp(POLL.0, POLL.1)));
        }
    }
    let polls = matches!(state, State::Failed | State::Unreachable);
    plan.wake(now + if polls { POLL.1.min(spec.interval()) } else { spec.interval() });

    let status = plan.status();
    // The API server keeps whole seconds, and a time that differs would be a write.
    status.since = Some(Time(began(state).or(Timestamp::from_second(now.as_second()).ok()).unwrap_or(now)));
    (status.state, status.reason, status.waits_for_addon) = (Some(state), Some(reason.into()), waits_for);
    status.message = Some(message.clone()).filter(|message| !message.is_empty());
    status.desired_revision = desired.map(|desired| desired.revision.clone());
    if let Some(actual) = snapshot.actual() {
        let applied = actual.inventory.applied.as_ref();
        status.applied_digest = applied.map(|applied| applied.digest.clone());
        // A commit that changes other folders is applied without a write to the cluster.
        status.applied_revision = match &status.applied_digest {
            None => None,
            same if *same == digest => status.desired_revision.clone(),
            same if *same == before.applied_digest => before.applied_revision,
            _ => applied.map(|applied| applied.revision.clone()),
        };
    }
    (status.desired_digest, status.addon_generation) = (digest, snapshot.addon.metadata.generation);
    status.refresh = snapshot.addon.annotation(REFRESH).map(str::to_owned);

    plan.set(Condition::new(READY, state == State::Ready, &state.to_string()));
    match state {
        State::Ready => {}
        State::Failed | State::Stalled => plan.stall(reason, message),
        State::Waiting | State::Progressing | State::Unreachable => plan.wait(reason, message),
    }
}
