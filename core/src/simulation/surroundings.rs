//! The providers, the kubelets and the garbage collector.

use rudderpost_api::MetaExt;
use rudderpost_api::annotations::CLONED_FROM_NAME;
use rudderpost_api::core::{Machine, MachineSet};
use rudderpost_runtime::simulation::Verb;
use serde_json::{Value, json};

use super::{BROKEN, World};

impl World {
    /// Does one thing that is due, and says whether there was any.
    pub(super) fn surroundings_act(&mut self) -> bool {
        let machines = self.sim.management.all::<Machine>();
        let first = self.sim.pick(machines.len().max(1));
        let mut turns = machines.iter().cycle().skip(first).take(machines.len());
        turns.any(|machine| !machine.is_deleting() && (self.provide(machine) || self.serve_update(machine)))
            || self.collect(&machines)
            || self.collect_machines(&machines)
            || self.discard_steps()
    }

    fn provide(&mut self, machine: &Machine) -> bool {
        let (name, store) = (machine.name(), &self.sim.management);
        if self.joined.iter().any(|joined| joined == name) {
            return false;
        }
        let kind = if self.is_in_place { "KubeadmConfig" } else { "Config" };
        if store.entry(kind, name).is_some_and(|config| config.json["status"].is_null()) {
            let status = json!({"dataSecretName": name, "initialization": {"dataSecretCreated": true}});
            return store.write(Verb::PatchStatus, kind, name, json!({"status": status}));
        }
        let Some(server) = store.entry("Server", name).filter(|_| machine.spec.bootstrap.data().is_some()) else {
            return false;
        };
        let spec = json!({"providerID": format!("test://{name}")});
        store.write(
            Verb::Patch,
            "Server",
            name,
            json!({"spec": spec, "status": {"initialization": {"provisioned": true}, "operations": ["Update"]}}),
        );
        if server.json["metadata"]["annotations"][CLONED_FROM_NAME] != BROKEN {
            self.sim.workload.write(
                Verb::Create,
                "Node",
                name,
                json!({"spec": spec, "status": self.node_status("True")}),
            );
        }
        self.servers.insert(
            name.into(),
            store.entry(kind, name).map(|it| (json!(machine.spec.version), it.json["spec"].clone())),
        );
        self.joined.push(name.to_owned());
        true
    }

    pub(super) fn node_status(&self, ready: &str) -> Value {
        let since = jiff::Timestamp::from_second(self.sim.now().as_second()).unwrap();
        let states =
            [("Ready", ready), ("MemoryPressure", "False"), ("DiskPressure", "False"), ("PIDPressure", "False")];
        json!({"conditions": states.map(|(type_, status)| json!({"type": type_, "status": status, "lastTransitionTime": since}))})
    }

    /// A Machine whose creation, by a manager that has died since, landed after its MachineSet had gone.
    fn collect_machines(&self, machines: &[std::sync::Arc<Machine>]) -> bool {
        let store = &self.sim.management;
        let is_left_over = |machine: &Machine| {
            let set = machine.owner_name::<MachineSet>();
            !machine.is_deleting() && set.is_some_and(|name| store.entry("MachineSet", name).is_none())
        };
        machines.iter().any(|it| is_left_over(it) && store.write(Verb::Delete, "Machine", it.name(), Value::Null))
    }

    /// A provider object whose creation landed after its Machine had gone.
    fn collect(&self, machines: &[std::sync::Arc<Machine>]) -> bool {
        ["Server", "Config", "KubeadmConfig"].into_iter().any(|kind| {
            self.sim.management.entries(kind).iter().any(|object| {
                let owner = &object.metadata().owner_references.as_ref().unwrap()[0];
                !machines.iter().any(|machine| machine.metadata.uid.as_ref() == Some(&owner.uid))
                    && self.sim.management.write(
                        Verb::Delete,
                        kind,
                        object.metadata().name.as_ref().unwrap(),
                        Value::Null,
                    )
            })
        })
    }
}
