//! What core and a provider do with a granted operation, and the check that it never costs the quorum.

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_api::operation::{Kind, LAST_UPDATE, OPERATION, Operation, RETRY, ROLLED_BACK, Stage};
use rudderpost_machines::operations;
use serde_json::{Value, json};

use super::World;
use super::etcd::Health;

/// A host that an operation has taken down.
pub struct Rest {
    host: usize,
    until: Timestamp,
}

impl World {
    pub fn annotate(&self, kind: &str, name: &str, annotations: Value) {
        self.patch(kind, name, json!({"metadata": {"annotations": annotations}}));
    }

    pub fn ask(&self, machine: &str, kind: Kind) {
        let request = json!({"format": 1, "id": format!("{kind}{}", self.sim.steps()), "by": "someone"});
        if self.machines().iter().any(|it| it.name() == machine && it.request(kind).is_none()) {
            self.annotate("Machine", machine, json!({kind.request_key(): request.to_string()}));
        }
    }

    pub fn retry_what_has_failed(&self) {
        for machine in self.machines().iter().filter(|it| it.annotation(RETRY).is_none()) {
            if machine.rollback().is_some() || machine.operation().is_some_and(|it| it.stage == Stage::Failed) {
                self.annotate("Machine", machine.name(), json!({RETRY: ""}));
            }
        }
    }

    fn enter(&self, machine: &Machine, operation: &Operation) {
        self.annotate("Machine", machine.name(), json!({OPERATION: json!(operation).to_string()}));
    }

    /// Brings a host back whose time has come, whatever has become of its Machine.
    pub fn end_a_rest(&mut self) -> bool {
        let Some((name, _)) = self.resting.iter().find(|(_, rest)| rest.until <= self.sim.now()) else { return false };
        let (name, Rest { host, .. }) = self.resting.remove_entry(&name.clone()).unwrap();
        self.set_health(host, Health::Fine);
        let machine = self.machines().into_iter().find(|it| it.name() == name && !it.is_deleting());
        if let Some((machine, operation)) = machine.and_then(|it| Some((it.clone(), it.operation()?))) {
            self.conclude(&machine, &operation);
        }
        true
    }

    fn conclude(&mut self, machine: &Machine, operation: &Operation) {
        let (name, verifying) = (machine.name(), operation.at(Stage::Verifying, self.sim.now()));
        self.etcd.lock().seen.insert(if operation.update.is_some() { "updated in place" } else { "rested" });
        match &operation.update {
            None => self.annotate(
                "Machine",
                name,
                json!({operation.kind.request_key(): null, OPERATION: json!(verifying).to_string()}),
            ),
            Some(_) if self.sim.chance(self.mishaps) => {
                self.enter(machine, &operation.at(Stage::Failed, self.sim.now()))
            }
            Some(update) if !update.upgrades && self.sim.chance(self.mishaps) => {
                let record = json!({"format": 1, "goal": update.goal, "failure": ""}).to_string();
                let over = json!(Operation { update: None, ..verifying }).to_string();
                self.annotate("Machine", name, json!({ROLLED_BACK: record, OPERATION: over}));
            }
            Some(update) => {
                let spec = &self.sim.management.entry("KubeadmConfig", &update.config.name).unwrap().json["spec"];
                let stamp = json!({"annotations": {LAST_UPDATE: operation.id}});
                self.patch("KubeadmConfig", name, json!({"spec": {"files": null}}));
                self.patch("KubeadmConfig", name, json!({"metadata": stamp, "spec": spec}));
                self.patch("Machine", name, json!({"metadata": stamp, "spec": {"version": update.version}}));
                self.enter(machine, &verifying);
            }
        }
    }

    /// False if there is nothing to do.
    pub fn operate(&mut self, machine: &Machine) -> bool {
        let (name, now) = (machine.name(), self.sim.now());
        let operation = machine.operation().filter(|_| !machine.is_deleting() && !self.resting.contains_key(name));
        let (Some(operation), Some(host)) = (operation, self.etcd.lock().host_of(name)) else { return false };
        let is_staged = operation
            .update
            .as_ref()
            .is_none_or(|it| self.sim.management.entry("KubeadmConfig", &it.config.name).is_some());
        let is_reachable = self.etcd.lock().hosts[host].health != Health::Down;
        match operation.stage {
            Stage::Preparing if is_staged && is_reachable => self.enter(machine, &operation.at(Stage::Draining, now)),
            Stage::Draining => self.enter(machine, &operation.at(Stage::Running, now)),
            Stage::Running if is_reachable || operation.kind == Kind::Repair => {
                match operations::may_disrupt(machine, &operation.id, now).map_err(|hold| hold.ask) {
                    Ok(()) => self.take_down(machine, &operation, host),
                    Err(Some(ask)) => self.patch("Machine", name, ask.patch().clone()),
                    Err(None) => return false,
                }
            }
            Stage::Verifying => self.annotate("Machine", name, json!({OPERATION: null})),
            _ => return false,
        }
        true
    }

    /// Only a failure since the survey behind the clearance can excuse the loss of a quorum.
    fn take_down(&mut self, machine: &Machine, operation: &Operation, host: usize) {
        if operation.is_renewal() {
            return self.conclude(machine, operation);
        }
        let (name, mut etcd) = (machine.name(), self.etcd.lock());
        let had_quorum = etcd.has_quorum();
        etcd.rest(host);
        let is_excused = etcd.voters().len() == 1 || self.cleared[name] <= self.struck;
        assert!(!had_quorum || etcd.has_quorum() || is_excused, "the {} of {name} costs the quorum", operation.kind);
        drop(etcd);
        if let Some(update) = &operation.update {
            let stored = self.sim.workload.entry("ConfigMap", "kubeadm-config").unwrap();
            let is_told =
                stored.json["data"]["ClusterConfiguration"].as_str().unwrap().contains(&update.version.to_string());
            assert!(is_told || update.resumes, "kubeadm would not upgrade {name} to {}", update.version);
        }
        self.log(format_args!("{name} on host {host} goes down for its {}", operation.kind));
        let until = self.sim.now() + SignedDuration::from_secs([0, 1, 5, 5][self.sim.pick(4)]);
        self.resting.insert(name.into(), Rest { host, until });
        self.follow_quorum();
    }
}
