//! What users, the autoscaler and bad luck do.

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::condition::UP_TO_DATE;
use rudderpost_api::core::{Cluster, Machine, RolloutStrategyType};
use rudderpost_api::{Conditioned, MetaExt, annotations};
use rudderpost_runtime::simulation::Verb;
use serde_json::{Value, json};

use super::{BROKEN, TEMPLATES, TIMEOUT, World};
use crate::fixtures::{annotated, reference};

const LARGEST: usize = 3;

impl World {
    pub(super) fn one_of<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.sim.pick(choices.len())].clone()
    }

    fn strategy(&self) -> Value {
        let rolling = |surge: Value, unavailable: Value| json!({"type": null, "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
        self.one_of(&[
            Value::Null,
            Value::Null,
            rolling(json!(0), json!(1)),
            rolling(json!(2), json!(0)),
            rolling(json!("50%"), json!("50%")),
            rolling(json!("0%"), json!("10%")),
            json!({"type": "OnDelete", "rollingUpdate": null}),
        ])
    }

    pub(super) fn begin(&mut self) {
        let bootstrap = match self.sim.chance(0.2) {
            _ if self.is_in_place => json!({"configRef": super::in_place::template("plain")}),
            true => json!({"configRef": reference("ConfigTemplate", "t")}),
            false => json!({"dataSecretName": "own"}),
        };
        let machine = json!({
            "clusterName": "c",
            "version": "v1.33.4",
            "bootstrap": bootstrap,
            "infrastructureRef": reference("ServerTemplate", "a"),
            "deletion": {"nodeDeletionTimeoutSeconds": 0},
            "minReadySeconds": self.one_of(&[0, 0, 0, 5]),
        });
        let spec = json!({
            "clusterName": "c",
            "replicas": 1 + self.sim.pick(LARGEST),
            "template": {"spec": machine},
            "rollout": {"strategy": self.strategy()},
            "remediation": {"maxInFlight": self.one_of(&[None, Some(1)])},
        });
        self.create("MachineDeployment", "d", json!({"spec": spec}));
        self.patch("MachineDeployment", "d", annotated(annotations::MAX_FAILED_STARTS, "2"));
        for name in ["h", "i"].into_iter().take(self.one_of(&[0, 1, 1, 1, 2])) {
            let bad = json!([{"type": "Ready", "status": "Unknown", "timeoutSeconds": TIMEOUT}]);
            let spec = json!({
                "clusterName": "c",
                "selector": {"matchLabels": {"cluster.x-k8s.io/deployment-name": "d"}},
                "checks": {"nodeStartupTimeoutSeconds": TIMEOUT, "unhealthyNodeConditions": bad},
                "remediation": {"triggerIf": {"unhealthyLessThanOrEqualTo": self.one_of(&[None, None, Some(1)])}},
            });
            self.create("MachineHealthCheck", name, json!({"spec": spec}));
        }
    }

    pub(super) fn edit(&self, spec: Value) {
        self.patch("MachineDeployment", "d", json!({"spec": spec}));
    }

    fn use_template(&self, name: &str) {
        self.edit(json!({"template": {"spec": {"infrastructureRef": {"name": name}}}}));
    }

    fn set_node(&self, name: &str, ready: &str) {
        self.sim.workload.write(Verb::PatchStatus, "Node", name, json!({"status": self.node_status(ready)}));
    }

    fn is_paused(&self) -> bool {
        self.sim.management.all::<Cluster>()[0].is_paused()
    }

    pub(super) fn disturb(&mut self) {
        let machines: Vec<_> =
            self.sim.management.all::<Machine>().into_iter().filter(|it| !it.is_deleting()).collect();
        let name = if machines.is_empty() { String::new() } else { self.one_of(&machines).name().to_owned() };
        let deployment = self.deployment();
        if self.referee.is_gentle || (self.is_in_place && self.sim.chance(0.5)) {
            return self.disturb_in_place(&name);
        }
        match self.sim.pick(24) {
            0..=4 => self.use_template(self.one_of(&TEMPLATES)),
            5 | 6 => self.edit(json!({"replicas": self.sim.pick(LARGEST + 2)})),
            7 => self.edit(json!({"rollout": {"strategy": self.strategy()}})),
            8 => {
                let after = self.sim.now() + SignedDuration::from_secs(self.one_of(&[0, 30]));
                self.edit(json!({"rollout": {"after": Timestamp::from_second(after.as_second()).unwrap()}}));
            }
            9 => self.edit(json!({"template": {"metadata": {"labels": {"tier": self.sim.steps().to_string()}}}})),
            10 => self.edit(json!({"paused": deployment.spec.paused != Some(true)})),
            11 => self.edit(json!({"replicas": null})),
            12 | 13 => {
                if let Some(size @ 1..) = deployment.spec.replicas.filter(|_| !name.is_empty()) {
                    self.patch("Machine", &name, annotated(annotations::DELETE_MACHINE, ""));
                    self.edit(json!({"replicas": size - 1}));
                }
            }
            14 => drop(self.sim.management.write(Verb::Delete, "Machine", &name, Value::Null)),
            15..=17 => self.set_node(&name, "Unknown"),
            18 => self.set_node(&name, "True"),
            19 => {
                let key = self.one_of(&[annotations::REMEDIATE_MACHINE, annotations::SKIP_REMEDIATION]);
                self.patch("Machine", &name, annotated(key, ""));
            }
            20 | 21 => self.patch("Cluster", "c", json!({"spec": {"paused": !self.is_paused()}})),
            22 => self.set_reachable(!self.referee.is_reachable()),
            _ => self.crash(),
        }
    }

    /// Ends all that rightly keeps the controllers from converging. A failed Node is left to a health check, if one
    /// would remediate it.
    pub(super) fn put_things_right(&mut self) {
        let deployment = self.deployment();
        if self.is_paused() {
            self.patch("Cluster", "c", json!({"spec": {"paused": false}}));
        }
        if !self.referee.is_reachable() {
            self.set_reachable(true);
        }
        if deployment.spec.paused == Some(true) {
            self.edit(json!({"paused": false}));
        }
        if deployment.spec.template.spec.infrastructure_ref.name == BROKEN {
            self.use_template("c");
        }
        if self.is_in_place {
            self.let_operations_end();
        }
        self.left_to_the_user().iter().for_each(|(name, delete)| match delete {
            true => drop(self.sim.management.write(Verb::Delete, "Machine", name, Value::Null)),
            false => self.set_node(name, "True"),
        });
    }

    pub(super) fn needs_the_user(&self) -> bool {
        let is_unapproved = self.deployment().condition("Stalled").is_some_and(|it| it.reason != "TooManyFailedStarts");
        is_unapproved || !self.left_to_the_user().is_empty()
    }

    /// Machines, and whether to delete them or else to repair their Node.
    fn left_to_the_user(&self) -> Vec<(String, bool)> {
        let deployment = self.deployment();
        let strategy = deployment.spec.rollout.as_ref().and_then(|rollout| rollout.strategy.as_ref()?.type_);
        let checks = self.sim.management.entries("MachineHealthCheck");
        let is_unlimited =
            checks.iter().any(|it| it.json["spec"]["remediation"]["triggerIf"]["unhealthyLessThanOrEqualTo"].is_null());
        let has_given_up = deployment.is_true("Stalled");
        let task = |machine: &Machine| {
            let is_down = self
                .sim
                .workload
                .entry("Node", machine.name())
                .is_some_and(|it| it.json["status"]["conditions"][0]["status"] != "True");
            let heals = is_unlimited
                && !machine.skips_health_checks()
                && !has_given_up
                && machine.annotation(annotations::SKIP_REMEDIATION).is_none();
            let delete = (strategy == Some(RolloutStrategyType::OnDelete) && machine.is_false(UP_TO_DATE))
                || (!heals && machine.annotation(annotations::REMEDIATE_MACHINE).is_some());
            (delete || (is_down && !heals)).then(|| (machine.name().to_owned(), delete))
        };
        self.sim.management.all::<Machine>().iter().filter(|it| !it.is_deleting()).filter_map(|it| task(it)).collect()
    }
}
