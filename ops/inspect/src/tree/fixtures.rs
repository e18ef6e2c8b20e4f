//! Trees for unit tests.

use kube::core::{ApiResource, GroupVersionKind};
use rudderpost_api::contract::{Contract, ProviderObject};
use serde_json::{Value, json};

use super::{Branch, Role};

pub fn branch(role: Role, kind: &str, name: &str, fields: Value, children: Vec<Branch>) -> Branch {
    let mut object = json!({"metadata": {"name": name, "namespace": "default", "generation": 1}, "status": {"observedGeneration": 1}});
    json_patch::merge(&mut object, &fields);
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("cluster.x-k8s.io", "v1beta2", kind));
    Branch::of(
        role,
        ProviderObject::new(resource, Contract::V1Beta2, serde_json::from_value(object).unwrap()),
        children,
    )
}

impl Branch {
    pub fn with(mut self, child: Branch) -> Self {
        self.children.push(child);
        self
    }

    pub fn patched(self, patch: Value) -> Self {
        let mut fields = json!(self.dynamic().unwrap());
        json_patch::merge(&mut fields, &patch);
        branch(self.role, &self.reference.kind, &self.reference.name, fields, self.children)
    }

    pub fn reporting(self, conditions: &[Value]) -> Self {
        self.patched(json!({"status": {"conditions": conditions}}))
    }
}

pub fn condition(type_: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({"type": type_, "status": status, "reason": reason, "message": message, "lastTransitionTime": "2030-01-01T00:00:00Z"})
}

pub fn cluster(children: Vec<Branch>) -> Branch {
    let status = json!({"initialization": {"infrastructureProvisioned": true, "controlPlaneInitialized": true}});
    branch(Role::Cluster, "Cluster", "demo", json!({"status": status}), children)
}

pub fn deployment(replicas: i32, machines: Vec<Branch>) -> Branch {
    let spec = json!({"spec": {"replicas": replicas}});
    let set = branch(Role::MachineSet, "MachineSet", "md-1", spec.clone(), machines);
    branch(Role::MachineDeployment, "MachineDeployment", "md", spec, vec![set])
}

pub fn machine(name: &str, node: Option<&str>) -> Branch {
    let fields = json!({
        "spec": {"bootstrap": {"dataSecretName": name}},
        "status": {"nodeRef": node.map(|node| json!({"name": node}))},
    });
    branch(Role::Machine, "Machine", name, fields, Vec::new())
}

pub fn infrastructure(name: &str, status: &str, reason: &str, message: &str) -> Branch {
    let fields = json!({"status": {"initialization": {"provisioned": status == "True"}}});
    branch(Role::MachineInfrastructure, "SSHMachine", name, fields, Vec::new())
        .reporting(&[condition("Ready", status, reason, message)])
}

pub fn ready_machine(name: &str) -> Branch {
    machine(name, Some(name))
        .reporting(&[condition("Ready", "True", "Ready", ""), condition("NodeReady", "True", "NodeReady", "")])
        .with(infrastructure(name, "True", "Provisioned", ""))
}
