//! Decides which host a roll visits next, and the next step on that host.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use kube::core::SelectorExt;
use rudderpost_api::condition::{NODE_READY, READY};
use rudderpost_api::core::Machine;
use rudderpost_api::operation::{Kind, RETRY};
use rudderpost_api::{Condition, Conditioned, MetaExt, labels};
use rudderpost_machines::health::{after, watched_since};
use rudderpost_machines::operations;
use rudderpost_runtime::{Change, Outcome, Plan, metadata};

use super::{Action, Snapshot};
use crate::api::{COMPLETE, ClaimPhase, HostState, RollProgress, SSHHost, SSHHostRoll, VISITED_BY, Visit, VisitStep};
use crate::host::{Marker, Run, log_advice};
use crate::{cloud_config, shell};

type RollPlan = Plan<SSHHostRoll, Action>;

const TIMEOUT_SECONDS: i32 = 1800;
/// A Node stays Ready for 30 seconds without its runtime, and for 50 without its kubelet.
const READY_CHECK_DURATION: SignedDuration = SignedDuration::from_secs(60);

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> RollPlan {
    let roll = &*snapshot.roll;
    let mut plan = Plan::new(roll);
    let record = roll.spec.progress.clone().unwrap_or_default();
    let selector = roll.spec.host_selector.clone().unwrap_or_default().compile();
    let is_due = |host: &&SSHHost| {
        selector.as_ref().is_ok_and(|it| it.matches(host.labels()))
            && !record.done.iter().any(|done| done == host.name())
    };
    let due: Vec<&SSHHost> = snapshot.hosts.iter().map(|host| &**host).filter(is_due).collect();
    match (&record.visit, &selector) {
        (Some(visit), _) => VisitPlanner { plan: &mut plan, snapshot, visit, now }.plan(),
        _ if roll.is_deleting() => plan.release = true,
        _ if record.complete == Some(true) => {}
        (None, Err(error)) => plan.stall("InvalidSelector", format!("Correct spec.hostSelector: {error}")),
        (None, Ok(_)) if due.is_empty() && record.done.is_empty() => {
            plan.stall("NoHosts", "No SSHHost matches spec.hostSelector. Correct it, or delete the roll");
        }
        (None, Ok(_)) => choose(&mut plan, &due, now),
    }
    let (done, is_complete) = (record.done.len() as i32, record.complete == Some(true));
    (plan.status().done, plan.status().hosts) = (Some(done), Some(done + due.len() as i32));
    let reason = match &plan.outcome {
        _ if is_complete => COMPLETE,
        Outcome::Stalled(_) => "Stopped",
        _ => "Rolling",
    };
    plan.set(Condition::new(COMPLETE, is_complete, reason));
    plan
}

fn progress(plan: &mut RollPlan) -> &mut RollProgress {
    plan.object.spec.progress.get_or_insert_default()
}

/// Why the host cannot be visited now.
fn wait_cause(host: &SSHHost, now: Timestamp) -> Option<String> {
    Some(match host.annotation(VISITED_BY) {
        Some(other) => format!("SSHHostRoll {other} is patching it"),
        None if host.has_paused_annotation() => "it has the paused annotation".into(),
        None if host.maintenance_until(now).is_some() => "it is in maintenance".into(),
        None if host.state() == HostState::Quarantined => "it is quarantined".into(),
        None if host.spec.claim.as_ref().is_some_and(|it| it.phase == ClaimPhase::Releasing) => {
            "it is being cleaned".into()
        }
        None => return None,
    })
}

fn choose(plan: &mut RollPlan, due: &[&SSHHost], now: Timestamp) {
    due.iter().filter_map(|host| host.maintenance_until(now)).for_each(|until| plan.wake(until));
    // Spare hosts come first, where a bad patch costs nothing, and those that are out of order last.
    let rank = |host: &&&SSHHost| (wait_cause(host, now).is_some(), !host.is_true(READY), host.spec.claim.is_some());
    let Some(host) = due.iter().min_by_key(rank) else { return progress(plan).complete = Some(true) };
    if let Some(cause) = wait_cause(host, now) {
        let advice = "To skip the host, change its labels or spec.hostSelector";
        return plan
            .wait("WaitingForHost", format!("SSHHost {} cannot be patched yet: {cause}. {advice}", host.name()));
    }
    let (claim, unique) = (host.spec.claim.as_ref(), format!("{} {}", plan.object.name(), host.name()));
    progress(plan).visit = Some(Visit {
        id: format!("{}{:08x}", now.strftime("%Y%m%d%H%M%S"), labels::fnv1a(unique.as_bytes())),
        host: host.name().into(),
        claim: claim.map(|claim| claim.id.clone()),
        cluster: claim.map(|claim| claim.cluster.clone()),
        machine: claim.map(|claim| claim.machine.clone()),
        since: Some(Time(now)),
        ..Default::default()
    });
    plan.wait("Drain", format!("SSHHost {} is next", host.name()));
}

/// One pass at the host that is being visited.
struct VisitPlanner<'a> {
    plan: &'a mut RollPlan,
    snapshot: &'a Snapshot,
    visit: &'a Visit,
    now: Timestamp,
}

impl VisitPlanner<'_> {
    fn plan(&mut self) {
        let (roll, visit) = (&*self.snapshot.roll, self.visit);
        let is_as_found = |host: &&SSHHost| match &visit.claim {
            Some(id) => host.is_held_by(id),
            None => host.spec.claim.is_none(),
        };
        let Some(host) = self.snapshot.host.as_deref().filter(is_as_found) else { return self.leave(false) };
        if roll.is_deleting() && !self.is_busy() {
            return self.leave(false);
        }
        if host.annotation(VISITED_BY) != Some(roll.name()) {
            if visit.step == VisitStep::Uncordon || wait_cause(host, self.now).is_some() {
                return self.leave(visit.step == VisitStep::Uncordon);
            }
            self.change(Change::of(host, |host| metadata::set_annotation(&mut host.metadata, VISITED_BY, roll.name())));
            return self.wait("is next");
        }
        match visit.step {
            VisitStep::Drain => self.drain(),
            VisitStep::Script | VisitStep::Reboot => self.run(host),
            VisitStep::Verify => self.verify(),
            VisitStep::Uncordon => self.leave(true),
        }
    }

    fn change(&mut self, change: Option<Change>) {
        self.plan.actions.extend(change.map(|change| Action::Change(change.into())));
    }

    fn wait(&mut self, what: &str) {
        self.plan.wait(&format!("{:?}", self.visit.step), format!("SSHHost {} {what}", self.visit.host));
    }

    fn enter(&mut self, step: VisitStep, boot_id: Option<String>) {
        progress(self.plan).visit = Some(Visit { step, since: Some(Time(self.now)), boot_id, ..self.visit.clone() });
        self.plan.hold_status = true;
    }

    fn timeout(&self) -> i32 {
        self.snapshot.roll.spec.timeout_seconds.unwrap_or(TIMEOUT_SECONDS)
    }

    fn is_overdue(&mut self) -> bool {
        let since = self.visit.since.as_ref().map_or(self.now, |since| since.0);
        let due = after(watched_since(since, &*self.snapshot.roll, self.now), self.timeout());
        if self.now < due {
            self.plan.wake(due);
        }
        self.now >= due
    }

    fn stop(&mut self, reason: &str, what: &str, log: &str) {
        let (roll, host) = (self.snapshot.roll.name(), &self.visit.host);
        if self.snapshot.roll.annotation(RETRY).is_some() {
            metadata::remove_annotation(&mut self.plan.object.metadata, RETRY);
            let retries = Some(self.visit.retries.unwrap_or(0).saturating_add(1));
            progress(self.plan).visit = Some(Visit { retries, since: Some(Time(self.now)), ..self.visit.clone() });
            return self.plan.hold_status = true;
        }
        let message = format!(
            "SSHHost {host} {what}, so the roll has stopped with that host out of service. Fix the host and run \
             `kubectl annotate sshhostroll {roll} {RETRY}=`, or end the roll with `kubectl delete sshhostroll \
             {roll}`{log}"
        );
        self.plan.stall(reason, message);
    }

    fn run_state(&self) -> Option<(&Run, &str)> {
        let inspection = self.snapshot.reading.as_ref()?.result.as_ref().ok()?;
        if let Marker::Ours(run) = &inspection.marker { Some((run, &inspection.facts.boot_id)) } else { None }
    }

    /// Whether the host is seen to be at work, or on its way down.
    fn is_busy(&mut self) -> bool {
        match self.run_state() {
            Some((Run::Running { .. }, _)) => true,
            Some((Run::Succeeded, boot_id)) => self.visit.boot_id.as_deref() == Some(boot_id) && !self.is_overdue(),
            _ => false,
        }
    }

    /// `Err` for a claimed host without a Machine.
    fn machine(&mut self) -> Result<Option<std::sync::Arc<Machine>>, ()> {
        match (&self.visit.machine, &self.snapshot.machine) {
            (Some(name), None) => {
                self.wait(&format!("is held by SSHMachine {name}, which has no Machine that could be drained"));
                Err(())
            }
            (_, machine) => Ok(machine.clone()),
        }
    }

    fn drain(&mut self) {
        let Ok(machine) = self.machine() else { return };
        if let Some(machine) = machine {
            let by = format!("SSHHostRoll {}", self.snapshot.roll.name());
            self.change(operations::request(&machine, Kind::Roll, &self.visit.id, by));
            if let Err(hold) = operations::running(&machine, &self.visit.id) {
                return self.wait(&format!("is not drained yet. {}", hold.message));
            }
        }
        self.enter(VisitStep::Script, None);
    }

    fn run(&mut self, host: &SSHHost) {
        let (spec, visit) = (&self.snapshot.roll.spec, self.visit);
        let Some(reading) = &self.snapshot.reading else { return };
        self.plan.wake(reading.due);
        let is_reboot = visit.step == VisitStep::Reboot;
        let Some((run, boot_id)) = self.run_state().map(|(run, boot_id)| (run.clone(), boot_id.to_owned())) else {
            let cause = reading.result.as_ref().map_or_else(ToString::to_string, |_| {
                "its claim marker is missing or another claim's, or it has a foreign Kubernetes".into()
            });
            return match is_reboot {
                false if self.is_overdue() => self.stop("HostUnreachable", &format!("cannot be patched ({cause})"), ""),
                true if self.is_overdue() => {
                    self.stop("RebootFailed", &format!("is not back from its reboot ({cause})"), "")
                }
                true if reading.result.is_err() => self.wait("is rebooting"),
                _ => self.wait(&format!("cannot be patched: {cause}")),
            };
        };
        match run {
            _ if is_reboot && visit.boot_id.as_ref() != Some(&boot_id) => self.enter(VisitStep::Verify, Some(boot_id)),
            Run::NotStarted if is_reboot => self.start(host, vec!["systemctl reboot".into()]),
            Run::NotStarted if spec.script.is_some() => {
                let script = BASE64_STANDARD.encode(spec.script.as_deref().unwrap_or_default());
                let call = shell::line(["patch_host", &script, &self.timeout().to_string()]);
                self.start(host, vec![include_str!("patch.sh").into(), call]);
            }
            Run::Failed { exit_code, .. } => {
                let (reason, what) = if is_reboot {
                    ("RebootFailed", "refused to reboot")
                } else {
                    ("ScriptFailed", "has failed the script")
                };
                let log = format!(". {}", log_advice(host.name(), &visit.run_name()));
                self.stop(reason, &format!("{what} with exit code {exit_code}"), &log);
            }
            _ if is_reboot && self.is_overdue() => self.stop("RebootFailed", "did not shut down in time", ""),
            _ if is_reboot => self.wait("is rebooting"),
            Run::Running { .. } => self.wait("is running the script"),
            Run::Interrupted { .. } => self.stop("ScriptFailed", "had its script interrupted by a reboot or kill", ""),
            Run::NotStarted | Run::Succeeded if spec.reboot == Some(true) => {
                self.enter(VisitStep::Reboot, Some(boot_id))
            }
            Run::NotStarted | Run::Succeeded => self.enter(VisitStep::Verify, None),
        }
    }

    fn start(&mut self, host: &SSHHost, commands: Vec<String>) {
        let Ok(machine) = self.machine() else { return };
        if host.has_paused_annotation() {
            return self.wait("has the paused annotation");
        }
        if let Some(Err(hold)) = machine.map(|machine| operations::may_disrupt(&machine, &self.visit.id, self.now)) {
            self.wait(&format!("cannot be patched yet. {}", hold.message));
            return self.change(hold.ask.map(|ask| *ask));
        }
        // The wait for its turn is no part of the step's time.
        self.enter(self.visit.step, self.visit.boot_id.clone());
        self.plan.act(Action::Run(cloud_config::compile_commands(commands, &self.visit.id)));
        self.plan.wake(self.now);
    }

    /// The request stands until the Node serves, so that a bad patch stops the roll and no health check hides it.
    fn verify(&mut self) {
        let Ok(machine) = self.machine() else { return };
        let since = self.visit.since.as_ref().map_or(self.now, |since| since.0);
        let settled = watched_since(since, &*self.snapshot.roll, self.now) + READY_CHECK_DURATION;
        if machine.is_some() && self.visit.boot_id.is_none() && self.now < settled {
            self.plan.wake(settled);
            return self.wait("is being watched for 60 seconds, to check that its Node stays Ready");
        }
        let is_back = machine.is_none_or(|machine| {
            let info = machine.status.as_ref().and_then(|status| status.node_info.as_ref());
            let was_ready = machine.operation().is_none_or(|operation| operation.was_ready);
            self.visit.boot_id.as_ref().is_none_or(|id| info.is_some_and(|info| info.boot_id == *id))
                && (machine.is_true(NODE_READY) || (!was_ready && machine.is_false(NODE_READY)))
        });
        match is_back {
            true => self.enter(VisitStep::Uncordon, None),
            false if self.is_overdue() => self.stop("NodeNotReady", "has a Node that has not become Ready again", ""),
            false => self.wait("is waiting for its Node to be Ready"),
        }
    }

    /// A host that is left undone, as when its Machine has gone, is visited again.
    fn leave(&mut self, is_done: bool) {
        let (roll, visit) = (&*self.snapshot.roll, self.visit);
        let machine = self.snapshot.machine.as_deref().filter(|machine| !machine.is_deleting());
        if let Some(machine) = machine.filter(|it| it.request(Kind::Roll).is_some_and(|it| it.id == visit.id)) {
            self.change(operations::withdraw(machine, Kind::Roll));
        } else if is_done && machine.and_then(Machine::operation).is_some_and(|it| it.id == visit.id) {
        } else if let Some(host) =
            self.snapshot.host.as_deref().filter(|it| it.annotation(VISITED_BY) == Some(roll.name()))
        {
            self.change(Change::of(host, |host| metadata::remove_annotation(&mut host.metadata, VISITED_BY)));
        } else {
            progress(self.plan).visit = None;
            progress(self.plan).done.extend(is_done.then(|| visit.host.clone()));
            if is_done {
                self.plan.event("HostDone", format!("SSHHost {} is done", visit.host));
            }
        }
        self.wait("is returning to service");
    }
}
