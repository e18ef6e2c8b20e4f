//! Objects for the planners' tests.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Node, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use rudderpost_api::core::{Cluster, Machine, NodeRef};
use rudderpost_api::labels;
use rudderpost_api::operation::{Kind, Operation, Stage};
use rudderpost_machines::operations;
use rudderpost_runtime::Change;
use rudderpost_runtime::metadata::{add_finalizer, set_annotation, set_label};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::polling::Reading;
use crate::api::*;
use crate::host::{Inspection, Marker};
use crate::transport::Error;

pub const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
pub const LATER: Timestamp = Timestamp::constant(1_800_000_005, 0);
pub const CLAIM: &str = "claim0001";

pub fn from<K: DeserializeOwned>(json: Value) -> Arc<K> {
    Arc::new(serde_json::from_value(json).unwrap())
}

pub fn edit<K: Clone>(mut object: Arc<K>, edit: impl FnOnce(&mut K)) -> Arc<K> {
    edit(Arc::make_mut(&mut object));
    object
}

pub fn deleted<K: Clone + Resource>(object: Arc<K>, ago: SignedDuration) -> Arc<K> {
    edit(object, |object| object.meta_mut().deletion_timestamp = Some(Time(NOW - ago)))
}

pub fn facts(number: usize) -> Facts {
    Facts {
        hostname: format!("server{number}"),
        machine_id: format!("machine{number}"),
        boot_id: format!("boot{number}"),
        address: Some(format!("192.0.2.{number}")),
        architecture: "amd64".into(),
        ..Default::default()
    }
}

/// SSHHost `h<number>`, Available.
pub fn host(number: usize) -> Arc<SSHHost> {
    let ready = json!({"type": "Ready", "status": "True", "reason": "Available", "message": "",
        "lastTransitionTime": NOW, "observedGeneration": 1});
    from(json!({
        "metadata": {"name": format!("h{number}"), "generation": 1},
        "spec": {"address": format!("192.0.2.{number}"), "credentialsRef": {"name": "key"}},
        "status": {"state": "Available", "facts": facts(number), "conditions": [ready]},
    }))
}

/// Claimed by SSHMachine `m`, with its credentials held.
pub fn claimed(host: Arc<SSHHost>, id: &str, phase: ClaimPhase) -> Arc<SSHHost> {
    edit(host, |host| {
        host.spec.claim =
            Some(HostClaim { id: id.into(), machine: "m".into(), cluster: "c".into(), phase, ..Default::default() });
        host.status.get_or_insert_default().state = Some(HostState::Claimed);
        add_finalizer(&mut host.metadata, CLAIM_FINALIZER);
        set_annotation(&mut host.metadata, HELD_CREDENTIALS, "key");
    })
}

pub fn troubled(host: Arc<SSHHost>, state: HostState, reason: &str) -> Arc<SSHHost> {
    edit(host, |host| {
        let status = host.status.get_or_insert_default();
        status.state = Some(state);
        let ready = &mut status.conditions[0];
        (ready.status, ready.reason, ready.message) = (false.into(), reason.into(), "how to fix it".into());
    })
}

/// Released with data of the Cluster that has this UID.
pub fn retained(host: Arc<SSHHost>, cluster_id: Option<&str>) -> Arc<SSHHost> {
    edit(host, |host| {
        let status = host.status.get_or_insert_default();
        (status.state, status.leftovers) = (Some(HostState::Retained), Some(leftovers(cluster_id)));
    })
}

pub fn leftovers(cluster_id: Option<&str>) -> Leftovers {
    let items = vec![Leftover { kind: LeftoverKind::Volume, path: "/srv/data".into() }];
    Leftovers {
        id: "earlier01".into(),
        cluster: Some("default/c".into()),
        cluster_id: cluster_id.map(Into::into),
        items,
    }
}

pub fn cluster(endpoint: &str) -> Arc<Cluster> {
    from(json!({
        "metadata": {"name": "c", "uid": "uid-of-c"},
        "spec": {"controlPlaneEndpoint": {"host": endpoint, "port": 6443}},
        "status": {"initialization": {"infrastructureProvisioned": true}},
    }))
}

pub fn machine() -> Arc<Machine> {
    edit(Arc::new(Machine::new("m", Default::default())), |machine| {
        machine.spec.bootstrap.data_secret_name = Some("data".into());
    })
}

pub fn ssh_machine(name: &str) -> Arc<SSHMachine> {
    from(json!({"metadata": {"name": name, "finalizers": [MACHINE_FINALIZER]}, "spec": {}}))
}

/// SSHMachine `m`, which has chosen `h1`.
pub fn claimant(started: bool) -> Arc<SSHMachine> {
    let claim = MachineClaim { id: CLAIM.into(), host: "h1".into(), started: started.then_some(true) };
    edit(ssh_machine("m"), |object| object.spec.claim = Some(claim))
}

pub fn bootstrap_data(body: &str) -> Arc<Secret> {
    let value = ByteString(format!("## template: jinja\n#cloud-config\n{body}").into_bytes());
    Arc::new(Secret { data: Some([("value".into(), value)].into()), ..Default::default() })
}

pub fn credentials(name: &str, held: bool) -> Arc<Secret> {
    from(json!({"metadata": {"name": name, "finalizers": held.then_some([CLAIM_FINALIZER])}}))
}

pub fn reading(marker: Marker) -> Reading {
    Reading { result: Ok(Inspection { facts: facts(1), marker, system: None, leftovers: None }), due: LATER }
}

pub fn no_answer() -> Reading {
    Reading { result: Err(Error::Unreachable { endpoint: "192.0.2.1:22".into(), cause: "down".into() }), due: LATER }
}

/// A Ready Node.
pub fn node(name: &str, machine_id: &str, boot_id: &str, provider_id: Option<&str>) -> Arc<Node> {
    from(json!({
        "metadata": {"name": name},
        "spec": {"providerID": provider_id},
        "status": {
            "nodeInfo": {"machineID": machine_id, "bootID": boot_id},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }))
}

/// The object after a planned change.
pub fn changed<K: Serialize + DeserializeOwned>(object: &K, change: &Change) -> Arc<K> {
    let mut json = json!(object);
    json_patch::merge(&mut json, change.patch());
    from(json)
}

/// A Machine with a Node, whose operation has been granted and drained.
pub fn operated(machine: Arc<Machine>, kind: Kind, id: &str) -> Arc<Machine> {
    edit(machine, |machine| {
        machine.status.get_or_insert_default().node_ref = Some(NodeRef { name: "server1".into() });
        let operation = Operation::new(kind, id.into(), NOW).at(Stage::Running, NOW);
        operations::record(machine, &Operation { was_ready: true, ..operation });
    })
}

pub fn of_control_plane(machine: Arc<Machine>) -> Arc<Machine> {
    edit(machine, |machine| set_label(&mut machine.metadata, labels::CONTROL_PLANE, ""))
}
