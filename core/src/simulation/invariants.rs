//! What must hold after every write, worked out from the stored objects alone and with none of the planners' code.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachineSet};
use rudderpost_api::operation::Kind;
use rudderpost_api::{Condition, Conditioned, MetaExt, annotations, finalizers};
use rudderpost_runtime::simulation::{AppliedWrite, Entry, Origin, Simulation, Verb};
use serde_json::{Value, json};

use super::TIMEOUT;

/// What some seed must get to.
pub const SIGHTS: [&str; 15] = [
    "full surge",
    "deletion down to the bound",
    "remediation",
    "remediation of an old revision",
    "chosen Machine deleted",
    "write while paused",
    "write of a dead manager",
    "too many failed starts",
    "Succeeded",
    "RolledBack",
    "Failed",
    "update called off",
    "operation down to the bound",
    "updated Machine moved",
    "WaitingForApproval",
];

/// The most Machines and the fewest available ones that the deployment allowed, from a step on.
struct Bounds {
    from: u64,
    most: usize,
    fewest: usize,
    /// How many may be worked on at a time, and how many must stay available then.
    at_once: usize,
    fewest_for_work: usize,
}

pub struct Referee {
    pub seen: BTreeSet<&'static str>,
    /// Nothing has been done that could cost a Machine.
    pub is_gentle: bool,
    /// The Machines that have been the only one, and so may have gone without a drain.
    pub was_alone: BTreeSet<String>,
    bounds: Vec<Bounds>,
    /// The steps at which a Machine stopped being available, other than by a rollout's or a scale-down's deletion.
    losses: Vec<u64>,
    /// When each Machine last became available.
    gains: BTreeMap<String, u64>,
    /// Each write of a set's size: the set, the step, and when that pass began.
    sized: Vec<(String, u64, u64)>,
    /// When each Machine was marked for deletion.
    chosen: BTreeMap<String, u64>,
    /// Since when the manager could have watched the Nodes, unless it cannot now.
    reachable: Option<Timestamp>,
    undisturbed: Timestamp,
    /// When the Cluster was paused, and whether the manager has shown that it knows.
    paused: Option<(u64, bool)>,
}

fn is_available(machine: &Machine) -> bool {
    machine.is_true("Available")
        && !machine.is_deleting()
        && !machine.has_operation()
        && !machine.is_false("HealthCheckSucceeded")
}

fn is_granted(machine: &Machine) -> bool {
    machine.condition("OwnerRemediated").is_some_and(|request| request.reason == "MachineDeleting")
}

fn bounds(deployment: &Value, from: u64) -> Option<Bounds> {
    let (size, strategy) = (deployment["spec"]["replicas"].as_f64()?, &deployment["spec"]["rollout"]["strategy"]);
    let amount = |field: &str, default, round: fn(f64) -> f64| match &strategy["rollingUpdate"][field] {
        Value::String(text) => round(text.trim_end_matches('%').parse::<f64>().unwrap() * size / 100.0),
        other => other.as_f64().unwrap_or(default),
    };
    let (surge, unavailable) = match (amount("maxSurge", 1.0, f64::ceil), amount("maxUnavailable", 0.0, f64::floor)) {
        _ if strategy["type"] == "OnDelete" => (0.0, 0.0),
        (0.0, 0.0) => (0.0, 1.0),
        other => other,
    };
    let at_once = if strategy["rollingUpdate"]["maxUnavailable"] == 0 { unavailable } else { unavailable.max(1.0) };
    let [most, fewest, at_once, fewest_for_work] =
        [size + surge, size - unavailable, at_once, size - at_once].map(|it| it.max(0.0) as usize);
    Some(Bounds { from, most, fewest, at_once, fewest_for_work })
}

impl Referee {
    pub fn new(now: Timestamp) -> Self {
        let (seen, sized, chosen, is_gentle, was_alone, gains) = Default::default();
        Self {
            seen,
            is_gentle,
            was_alone,
            gains,
            bounds: vec![],
            losses: vec![],
            sized,
            chosen,
            reachable: None,
            undisturbed: now,
            paused: None,
        }
    }

    pub fn is_reachable(&self) -> bool {
        self.reachable.is_some()
    }

    pub fn note_link(&mut self, reachable: bool, now: Timestamp) {
        self.reachable = reachable.then_some(now);
    }

    pub fn note_restart(&mut self, now: Timestamp) {
        self.undisturbed = now;
    }

    /// A decision answers to the bounds that have held since its pass began. A set's goes back to the deployment's.
    fn window(&self, origin: &Origin, machine: &Machine) -> (u64, &[Bounds]) {
        let set = machine.owner_name::<MachineSet>().filter(|_| &*origin.kind == "MachineSet");
        let sized = self.sized.iter().rfind(|(name, step, _)| Some(name.as_str()) == set && *step < origin.began);
        let began = sized.map_or(origin.began, |(.., began)| *began);
        (began, &self.bounds[self.bounds.iter().rposition(|it| it.from < began).unwrap_or(0)..])
    }

    pub fn judge(&mut self, write: &AppliedWrite, sim: &Simulation) {
        let AppliedWrite { origin, verb, kind, name, before, after } = write;
        let step = sim.steps();
        if let Some(origin) = origin {
            self.judge_pause(write, origin);
            self.seen.extend(origin.outlived.then_some("write of a dead manager"));
        }
        let json = |entry: &Option<Entry>| entry.as_ref().map(|entry| entry.json.clone()).unwrap_or_default();
        let (old, new) = (json(before), json(after));
        match kind.as_str() {
            "Cluster" if new["spec"]["paused"] == true => self.paused = self.paused.or(Some((step, false))),
            "Cluster" if self.paused.take().is_some_and(|(_, is_known)| is_known) => self.undisturbed = sim.now(),
            "MachineDeployment" if old["spec"] != new["spec"] => self.bounds.extend(bounds(&new, step)),
            "MachineDeployment" => {
                let deployment = after.as_ref().and_then(Entry::typed::<MachineDeployment>).unwrap();
                let stalled = deployment.condition("Stalled").map(|it| it.reason.as_str());
                self.seen.extend(stalled.and_then(|reason| match reason {
                    "TooManyFailedStarts" => Some("too many failed starts"),
                    "WaitingForApproval" => Some("WaitingForApproval"),
                    "UpdateFailed" | "UpdateRolledBack" | "WaitingForOperation" => None,
                    _ => panic!("stalled: {reason}"),
                }));
            }
            "MachineSet" if old["spec"]["replicas"] != new["spec"]["replicas"] => {
                self.sized.push((name.clone(), step, origin.as_ref().unwrap().began));
            }
            "Machine" => self.judge_machine(write, sim),
            "Server" | "Config" if *verb == Verb::Delete => {
                let machine = sim.management.entry("Machine", name).and_then(|it| it.typed::<Machine>());
                assert!(
                    origin.is_none() || machine.is_none_or(|it| it.is_deleting()),
                    "a living Machine lost its {kind}"
                );
            }
            _ => {}
        }
        if kind == "MachineSet" && after.is_none() {
            let is_its = |machine: &Arc<Machine>| machine.owner_name::<MachineSet>() == Some(name);
            assert!(!sim.management.all::<Machine>().iter().any(is_its), "MachineSet {name} has left orphans");
        }
    }

    fn judge_pause(&mut self, write: &AppliedWrite, origin: &Origin) {
        let is_sent_in_pause = self.paused.is_some_and(|(since, _)| origin.sent > since);
        assert!(write.verb != Verb::Delete || !is_sent_in_pause, "deleted while paused: {write}");
        if !origin.saw_pause {
            return;
        }
        self.seen.insert("write while paused");
        if write.kind == "MachineHealthCheck" && is_sent_in_pause {
            self.paused = self.paused.map(|(since, _)| (since, true));
        }
        let [before, after] = [&write.before, &write.after].map(|entry| {
            let mut json = (*entry.as_ref().expect("created or removed while paused").json).clone();
            json_patch::merge(&mut json, &json!({"metadata": {"resourceVersion": null, "finalizers": null}}));
            let conditions = serde_json::from_value::<Vec<Condition>>(json["status"]["conditions"].take());
            (json, conditions.unwrap_or_default().into_iter().filter(|it| it.type_ != "Paused").collect::<Vec<_>>())
        });
        assert_eq!(before, after, "written while paused");
    }

    fn judge_machine(
        &mut self,
        AppliedWrite { origin, verb, name, before, after, .. }: &AppliedWrite,
        sim: &Simulation,
    ) {
        let [before, after] = [before, after].map(|entry| entry.as_ref().and_then(Entry::typed::<Machine>));
        if after.as_ref().is_some_and(|it| it.annotation(annotations::DELETE_MACHINE).is_some()) {
            self.chosen.entry(name.clone()).or_insert(sim.steps());
        }
        if after.as_deref().is_some_and(is_available) && !before.as_deref().is_some_and(is_available) {
            self.gains.insert(name.clone(), sim.steps());
        }
        if let [only] = &sim.management.all::<Machine>()[..] {
            self.was_alone.insert(only.name().into());
        }
        if let (Some(origin), Some(old), Some(new)) = (origin, &before, &after) {
            self.judge_operation(origin, old, new, sim);
        }
        assert!(
            !self.is_gentle
                || origin.is_none()
                || !matches!(verb, Verb::Create | Verb::Delete)
                || self.is_on_delete(sim),
            "Machine {name} is replaced for nothing"
        );
        match (origin, verb, &before, &after) {
            (Some(origin), Verb::Create, _, Some(machine)) => self.judge_creation(origin, machine, sim),
            (Some(origin), Verb::Delete, Some(machine), _) if !is_granted(machine) => {
                self.judge_removal(origin, machine, sim)
            }
            (Some(_), Verb::Delete, Some(machine), _) => self.judge_remediation(machine, sim),
            (_, _, Some(old), new) if is_available(old) && !new.as_deref().is_some_and(is_available) => {
                self.losses.push(sim.steps());
            }
            _ => {}
        }
        // A write that lands late is judged by a world that has moved on.
        let is_prompt = origin.as_ref().is_some_and(|origin| origin.sent + 10 > sim.steps());
        if let Some(machine) =
            after.filter(|new| is_prompt && is_granted(new) && !before.as_deref().is_some_and(is_granted))
        {
            self.judge_verdict(&machine, sim);
        }
    }

    fn is_on_delete(&self, sim: &Simulation) -> bool {
        sim.management.entry("MachineDeployment", "d").unwrap().json["spec"]["rollout"]["strategy"]["type"]
            == "OnDelete"
    }

    fn judge_operation(&mut self, origin: &Origin, old: &Machine, new: &Machine, sim: &Simulation) {
        self.seen.extend((old.owners() != new.owners()).then_some("updated Machine moved"));
        assert!(
            !old.skips_health_checks() || is_granted(old) || !is_granted(new),
            "a Machine is remediated while it is worked on"
        );
        let has_update = |machine: &Machine| machine.operation().map(|it| it.update.is_some());
        let is_called_off = has_update(old) == Some(true) && has_update(new) == Some(false) && new.rollback().is_none();
        self.seen.extend(is_called_off.then_some("update called off"));
        let is_work =
            |machine: &Machine| machine.operation().is_some_and(|it| it.kind != Kind::Repair) && !machine.is_deleting();
        // Nobody can know of a dead manager's grant.
        if old.has_operation() || !new.has_operation() || origin.outlived {
            return;
        }
        let (machines, (began, bounds)) = (sim.management.all::<Machine>(), self.window(origin, new));
        let (at_once, fewest) =
            (bounds.iter().map(|it| it.at_once).max(), bounds.iter().map(|it| it.fewest_for_work).min());
        let busy = machines.iter().filter(|it| is_work(it)).count();
        assert!(!is_work(new) || Some(busy) <= at_once, "{busy} Machines are worked on, and {at_once:?} may be");
        if is_available(old) {
            let left = machines.iter().filter(|it| is_available(it)).count();
            let lost = self.losses.iter().filter(|step| **step >= began).count();
            assert!(Some(left + lost) >= fewest, "{left} Machines are left available, and {fewest:?} must be");
            self.seen.extend((Some(left) == fewest).then_some("operation down to the bound"));
        }
    }

    fn judge_creation(&mut self, origin: &Origin, machine: &Machine, sim: &Simulation) {
        assert_eq!(machine.metadata.finalizers, Some(vec![finalizers::MACHINE.into()]));
        let (count, most) =
            (sim.management.all::<Machine>().len(), self.window(origin, machine).1.iter().map(|it| it.most).max());
        // Nobody can know of a dead manager's request, if the size has changed since so that it is not repeated.
        assert!(Some(count) <= most || origin.outlived, "{count} Machines, and at most {most:?} are allowed");
        self.seen.extend((Some(count) == most && sim.management.all::<MachineSet>().len() > 1).then_some("full surge"));
    }

    fn judge_removal(&mut self, origin: &Origin, machine: &Machine, sim: &Simulation) {
        let (machines, (began, bounds)) = (sim.management.all::<Machine>(), self.window(origin, machine));
        if self.chosen.contains_key(machine.name()) {
            self.losses.push(sim.steps());
            self.seen.insert("chosen Machine deleted");
            return;
        }
        let was_chosen =
            |it: &&Arc<Machine>| !it.is_deleting() && self.chosen.get(it.name()).is_some_and(|at| *at < origin.began);
        // Work on a server is seen through, and a rollout goes on meanwhile.
        let is_free = |it: &&Arc<Machine>| !it.has_operation() || sim.management.all::<MachineSet>().len() == 1;
        let passed_over = machines.iter().filter(was_chosen).filter(is_free).find(|it| it.owners() == machine.owners());
        assert!(
            passed_over.is_none() || !is_available(machine),
            "{} went, and not the Machine that was chosen",
            machine.name()
        );
        // One that was given up before it served was never counted on.
        if is_available(machine) && self.gains[machine.name()] < began {
            let left = machines.iter().filter(|it| is_available(it)).count();
            let lost = self.losses.iter().filter(|step| **step >= began).count();
            let fewest = bounds.iter().map(|it| it.fewest).min().unwrap();
            assert!(left + lost >= fewest, "{left} Machines are left available, and {fewest} must be");
            self.seen.extend((left == fewest).then_some("deletion down to the bound"));
        }
    }

    fn judge_remediation(&mut self, machine: &Machine, sim: &Simulation) {
        self.seen.insert("remediation");
        self.seen.extend(machine.is_false("UpToDate").then_some("remediation of an old revision"));
        let deployment = sim.management.entry("MachineDeployment", "d").unwrap();
        let in_flight =
            sim.management.all::<Machine>().iter().filter(|it| it.is_deleting() && is_granted(it)).count() as u64;
        let limit = deployment.json["spec"]["remediation"]["maxInFlight"].as_u64();
        assert!(limit.is_none_or(|limit| in_flight <= limit), "{in_flight} remediations at once");
    }

    fn judge_verdict(&self, machine: &Machine, sim: &Simulation) {
        assert!(machine.annotation(annotations::SKIP_REMEDIATION).is_none(), "an exempt Machine is remediated");
        if machine.annotation(annotations::REMEDIATE_MACHINE).is_none() {
            let asked = machine.condition("OwnerRemediated").unwrap().last_transition_time.0;
            let watched = self.reachable.map_or(self.undisturbed, |since| since.max(self.undisturbed));
            let is_new = sim.now() < watched + SignedDuration::from_secs(1);
            assert!(is_new || asked >= watched + SignedDuration::from_secs(TIMEOUT), "watched only since {watched}");
        }
    }
}

pub fn assert_converged(sim: &Simulation) {
    let (deployment, sets) = (sim.management.all::<MachineDeployment>().remove(0), sim.management.all::<MachineSet>());
    let (machines, size) = (sim.management.all::<Machine>(), deployment.spec.replicas.unwrap());
    assert!(!sim.management.all::<Cluster>()[0].is_paused());
    assert_eq!((sets.len(), sets[0].spec.replicas, machines.len()), (1, Some(size), size as usize));
    let status = deployment.status.as_ref().unwrap();
    assert_eq!([status.replicas, status.available_replicas, status.up_to_date_replicas], [Some(size); 3]);
    assert!(deployment.condition("Waiting").or(deployment.condition("Stalled")).is_none(), "{status:?}");

    let template = &deployment.spec.template;
    let names = |entries: Vec<Entry>| entries.iter().map(|it| it.metadata().name.clone()).collect::<Vec<_>>();
    let wanted = names(sim.management.entries("Machine"));
    let servers = sim.management.entries("Server");
    for (machine, server) in machines.iter().zip(&servers) {
        assert!(is_available(machine) && machine.is_controlled_by(&*sets[0]));
        assert_eq!(
            server.json["metadata"]["annotations"][annotations::CLONED_FROM_NAME],
            template.spec.infrastructure_ref.name
        );
        assert_eq!(
            machine.label("tier"),
            template.metadata.as_ref().and_then(|it| it.labels.get("tier")).map(String::as_str)
        );
    }
    assert_eq!((names(servers), names(sim.workload.entries("Node"))), (wanted.clone(), wanted.clone()));
    let configs = if template.spec.bootstrap.config_ref.is_some() { wanted } else { Vec::new() };
    assert_eq!(names([sim.management.entries("Config"), sim.management.entries("KubeadmConfig")].concat()), configs);
}
