//! Updates in place and other operations: what users ask for, what providers do, and what must hold.

use std::collections::BTreeMap;

use rudderpost_api::annotations::node::CORDONED;
use rudderpost_api::core::Machine;
use rudderpost_api::operation::{APPROVE_REPLACEMENT, FOR_UPDATE, Kind, RETRY, Stage};
use rudderpost_api::{MetaExt, group};
use rudderpost_runtime::simulation::Verb;
use serde_json::{Value, json};

use super::{TEMPLATES, World};
use crate::fixtures::annotated;

/// The first two work. Then one is rolled back, one stops half-way, and one needs a new Machine.
const CONFIGS: [&str; 5] = ["plain", "files", "undone", "fails", "commands"];
const VERSIONS: [&str; 3] = ["v1.33.4", "v1.33.5", "v1.33.6"];

/// The version and the spec that each server really has. `None` after an update has stopped half-way.
pub type Servers = BTreeMap<String, Option<(Value, Value)>>;

pub fn template(name: &str) -> Value {
    json!({"apiGroup": group::BOOTSTRAP, "kind": "KubeadmConfigTemplate", "name": name})
}

impl World {
    pub(super) fn allow_updates(&self) {
        for plural in ["kubeadmconfigs", "kubeadmconfigtemplates"] {
            let contract = json!({"metadata": {"labels": {"cluster.x-k8s.io/v1beta2": "v1beta2"}}});
            self.create("CustomResourceDefinition", &format!("{plural}.{}", group::BOOTSTRAP), contract);
        }
        for name in CONFIGS {
            let spec = match name {
                "plain" => json!({}),
                "commands" => json!({"preKubeadmCommands": ["true"]}),
                _ => json!({"files": [{"path": name}]}),
            };
            self.create("KubeadmConfigTemplate", name, json!({"spec": {"template": {"spec": spec}}}));
        }
        self.set_policy(true);
    }

    fn set_policy(&self, in_place: bool) {
        let policy =
            json!({"inPlace": in_place, "replacement": self.one_of(&["Automatic", "Automatic", "AfterApproval"])});
        TEMPLATES.iter().for_each(|name| self.patch("ServerTemplate", name, json!({"spec": {"updatePolicy": policy}})));
    }

    fn use_config(&self, name: &str) {
        self.edit(json!({"template": {"spec": {"bootstrap": {"configRef": template(name)}}}}));
    }

    fn ask(&self, machine: &str, kind: Kind, is_wanted: bool) {
        let request = is_wanted.then(|| json!({"format": 1, "id": kind.to_string(), "by": "someone"}).to_string());
        self.patch("Machine", machine, json!({"metadata": {"annotations": {kind.request_key(): request}}}));
    }

    /// While `is_gentle`, nothing that could cost a Machine.
    pub(super) fn disturb_in_place(&mut self, machine: &str) {
        match self.sim.pick(if self.referee.is_gentle { 11 } else { 13 }) {
            0..=2 => self.edit(json!({"template": {"spec": {"version": self.one_of(&VERSIONS)}}})),
            3..=5 => self.use_config(self.one_of(&CONFIGS[..4])),
            6 | 7 => self.ask(machine, self.one_of(&Kind::REQUESTED), true),
            8 => self.ask(machine, self.one_of(&Kind::REQUESTED), false),
            9 => self.patch("Machine", machine, annotated(RETRY, "")),
            10 => self.crash(),
            11 => self.use_config("commands"),
            _ => self.set_policy(self.sim.chance(0.5)),
        }
    }

    pub(super) fn let_operations_end(&self) {
        let deployment = self.deployment();
        if deployment
            .spec
            .template
            .spec
            .bootstrap
            .config_ref
            .as_ref()
            .is_some_and(|it| CONFIGS[2..4].contains(&&*it.name))
        {
            self.use_config(self.one_of(&CONFIGS[..2]));
        }
        if deployment
            .spec
            .rollout
            .as_ref()
            .is_some_and(|it| json!(it)["strategy"]["rollingUpdate"]["maxUnavailable"] == 0)
        {
            self.edit(json!({"rollout": {"strategy": {"rollingUpdate": {"maxUnavailable": null}}}}));
        }
        for machine in self.sim.management.all::<Machine>() {
            Kind::REQUESTED
                .into_iter()
                .filter(|kind| machine.request(*kind).is_some())
                .for_each(|kind| self.ask(machine.name(), kind, false));
            if machine.operation().is_some_and(|it| it.stage == Stage::Failed) {
                self.patch("Machine", machine.name(), annotated(RETRY, ""));
            }
            if machine.annotation(APPROVE_REPLACEMENT).is_none() {
                self.patch("Machine", machine.name(), annotated(APPROVE_REPLACEMENT, ""));
            }
        }
    }

    /// One step of the bootstrap and infrastructure providers.
    pub(super) fn serve_update(&mut self, machine: &Machine) -> bool {
        let (name, store) = (machine.name(), self.sim.management.clone());
        let Some((operation, update)) = machine.operation().and_then(|it| Some((it.clone(), it.update?))) else {
            return false;
        };
        let (Some(config), Some(server)) =
            (store.entry("KubeadmConfig", &update.config.name), store.entry("Server", name))
        else {
            return false;
        };
        let echo = &server.json["status"]["update"];
        let state = match (operation.stage, echo["state"].as_str().filter(|_| echo["id"] == operation.id)) {
            (_, None) => "Prepared",
            (Stage::Running, Some("Prepared")) => {
                let is_drained =
                    self.sim.workload.entry("Node", name).is_some_and(|it| it.json["spec"]["unschedulable"] == true);
                assert!(is_drained || self.referee.was_alone.contains(name), "{name} is updated while it takes Pods");
                "Running"
            }
            (Stage::Running, Some("Running")) => {
                let (spec, server) = (&config.json["spec"], self.servers.entry(name.into()).or_default());
                match spec["files"][0]["path"].as_str() {
                    Some("undone") if !update.upgrades && server.is_some() => "RolledBack",
                    Some("undone" | "fails") => (server.take(), "Failed").1,
                    _ => (server.replace((json!(update.version), spec.clone())), "Succeeded").1,
                }
            }
            _ => return false,
        };
        self.referee.seen.insert(state);
        store.write(
            Verb::PatchStatus,
            "Server",
            name,
            json!({"status": {"update": {"id": operation.id, "state": state}}}),
        )
    }

    /// As the bootstrap controller does.
    pub(super) fn discard_steps(&self) -> bool {
        self.sim.management.entries("KubeadmConfig").iter().any(|config| {
            let (meta, store) = (config.metadata(), &self.sim.management);
            let Some(id) = meta.annotations.as_ref().and_then(|all| all.get(FOR_UPDATE)) else { return false };
            !store.all::<Machine>().iter().any(|machine| machine.operation().is_some_and(|it| it.id == *id))
                && store.write(Verb::Delete, "KubeadmConfig", meta.name.as_ref().unwrap(), Value::Null)
        })
    }

    /// Each server really is what its Machine, its config and the deployment say.
    pub(super) fn assert_updated(&self) {
        let (wanted, store) = (self.deployment().spec.template.spec.clone(), &self.sim.management);
        let template = store.entry("KubeadmConfigTemplate", &wanted.bootstrap.config_ref.unwrap().name).unwrap();
        let wanted = Some((json!(wanted.version), template.json["spec"]["template"]["spec"].clone()));
        for machine in store.all::<Machine>() {
            let (name, node) = (machine.name(), self.sim.workload.entry("Node", machine.name()).unwrap());
            let recorded =
                (json!(machine.spec.version), store.entry("KubeadmConfig", name).unwrap().json["spec"].clone());
            assert_eq!((&self.servers[name], &Some(recorded)), (&wanted, &wanted), "{name}");
            assert!(
                node.json["spec"]["unschedulable"].is_null()
                    && node.json["metadata"]["annotations"][CORDONED].is_null()
            );
            assert!(machine.rollback().is_none());
        }
    }
}
