//! Corrects a backup by the evidence, so that resuming it changes nothing that runs.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Secret;
use kube::core::DynamicObject;
use rudderpost_addons::api::Addon;
use rudderpost_api::annotations::REMEDIATE_MACHINE;
use rudderpost_api::controlplane::{KubeadmControlPlane, RESTORE_ANNOTATION};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::local_volume::APPROVE_DATA_LOSS;
use rudderpost_api::operation::{APPLY_EDITS, APPROVE_REPLACEMENT, Kind, OPERATION, OVERWRITE_MANIFESTS, Operation};
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_ops_providers::host_pools;
use rudderpost_provider::hosts::{Marker, PoolKinds};
use serde_json::json;

use super::evidence::LiveState;
use crate::binding::{self, JoinedNode, LiveNode};
use crate::object::{Key, Movable};
use crate::object_set::{ObjectSet, provider_id, server_on};

const ONE_TIME_ANNOTATIONS: [&str; 6] =
    [REMEDIATE_MACHINE, APPROVE_REPLACEMENT, APPROVE_DATA_LOSS, APPLY_EDITS, OVERWRITE_MANIFESTS, RESTORE_ANNOTATION];

#[derive(Debug)]
pub struct Difference {
    pub text: String,
    /// Resuming could do harm, unless the user sees to it first.
    pub needs_action: bool,
}

struct Comparison<'a> {
    state: ObjectSet,
    evidence: &'a LiveState,
    differences: Vec<Difference>,
    /// The owners that have gained or lost a Machine.
    resized: BTreeSet<Key>,
}

pub fn correct(objects: &mut Vec<DynamicObject>, evidence: &LiveState) -> Vec<Difference> {
    let state = ObjectSet::from_iter(objects.drain(..));
    let mut comparison = Comparison { state, evidence, differences: Vec::new(), resized: BTreeSet::new() };
    comparison.drop_one_time_requests();
    comparison.hosts();
    comparison.clusters();
    comparison.sizes();
    comparison.versions();
    comparison.addons();
    objects.extend(comparison.state.0.into_values());
    comparison.differences
}

impl<'a> Comparison<'a> {
    fn note(&mut self, text: String) {
        self.differences.push(Difference { text, needs_action: false });
    }

    fn require_action(&mut self, text: String) {
        self.differences.push(Difference { text, needs_action: true });
    }

    fn keys<K: kube::Resource<DynamicType = ()>>(&self) -> Vec<Key> {
        self.state.all::<K>().map(Movable::key).collect()
    }

    fn node(&self, provider_id: &str) -> Option<(&'a str, &'a LiveNode)> {
        self.evidence.clusters.iter().find_map(|(cluster, nodes)| {
            Some((cluster.as_str(), nodes.as_ref().ok()?.iter().find(|node| node.provider_id == provider_id)?))
        })
    }

    /// An order that has been carried out or withdrawn since would reboot or wipe a host that runs.
    fn drop_one_time_requests(&mut self) {
        for PoolKinds { host, orders, order_annotation, .. } in host_pools().map(|pool| pool.kinds()) {
            for key in Vec::from_iter(self.state.0.keys().cloned()) {
                if orders.iter().any(|kind| key == Key::of_kind(kind, &key.name)) {
                    self.state.remove(&key);
                    self.note(format!("{key} is left out, so that nothing is rebooted twice"));
                } else if key == Key::of_kind(&host, &key.name) {
                    self.state.edit(&key, json!({"metadata": {"annotations": {order_annotation: null}}}));
                }
            }
        }
        for key in [self.keys::<Machine>(), self.keys::<KubeadmControlPlane>()].concat() {
            for order in ONE_TIME_ANNOTATIONS {
                if self.state.0[&key].annotation(order).is_some() {
                    self.state.edit(&key, json!({"metadata": {"annotations": {order: null}}}));
                    self.note(format!("{key} loses its annotation {order}; set it again if you still want it"));
                }
            }
        }
        let withdrawn = json!({Kind::Roll.request_key(): null, Kind::Repair.request_key(): null});
        for key in self.keys::<Machine>() {
            self.state.edit(&key, json!({"metadata": {"annotations": withdrawn}}));
        }
    }

    fn hosts(&mut self) {
        // A joined may need a Machine that has gone as its pattern.
        let before = ObjectSet(self.state.0.clone());
        let evidence = self.evidence;
        let marks = || before.hosts().filter_map(|host| Some((host, evidence.hosts.get(host.name())?)));
        for (host, mark) in marks() {
            match mark {
                Ok(Marker::Expected) => {}
                Ok(mark) => self.end_claim(host, mark),
                Err(cause) => self.unreachable_host(host, cause),
            }
        }
        for (host, mark) in marks() {
            match mark {
                Ok(Marker::Newer { claim, server: server_name }) => self.adopt(&before, host, claim, server_name),
                Ok(Marker::Foreign { holder }) => self.note(format!(
                    "{} has the marker of {holder}, which has no Node in these clusters. It will be quarantined, and \
                     never wiped",
                    host.key()
                )),
                _ => {}
            }
        }
    }

    fn claimed_node(&self, host: &DynamicObject) -> Option<&'a LiveNode> {
        self.node(&provider_id(host, host.text("/spec/claim/id")?)?).map(|(_, node)| node)
    }

    fn unreachable_host(&mut self, host: &DynamicObject, cause: &str) {
        let is_held = host.text("/spec/claim/phase") == Some("Held");
        match is_held && self.claimed_node(host).is_none() {
            true => self.require_action(format!(
                "{} is claimed in the backup, and neither the host nor a Node confirms that: {cause}",
                host.key()
            )),
            false => self.note(format!("{} could not be checked: {cause}", host.key())),
        }
    }

    /// The backup's claim, if it has one, is not on the host.
    fn end_claim(&mut self, host: &DynamicObject, mark: &Marker) {
        let Some(holder) = host.text("/spec/claim/machine").and_then(|name| server_on(host, name)) else { return };
        let has_started = self.state.0.get(&holder).is_some_and(|it| it.data["spec"]["claim"]["started"] == true);
        if *mark == Marker::None && !has_started {
            return;
        }
        if let Some(node) = self.claimed_node(host).filter(|_| !matches!(mark, Marker::Newer { .. })) {
            let (host, node) = (host.key(), &node.name);
            return self
                .note(format!("{host} has lost its marker, but Node {node} is still there. Delete its Machine, unless the cluster has been released"));
        }
        self.state.edit(&host.key(), json!({"spec": {"claim": null}}));
        match self.state.machine_on(&holder).map(Movable::key) {
            Some(machine) => {
                self.drop_machine(&machine);
                self.note(format!("{machine} has left {} since the backup, and is left out", host.key()));
            }
            None => self.state.remove(&holder),
        }
    }

    fn drop_machine(&mut self, key: &Key) {
        self.resized.extend(self.state.0.get(key).into_iter().flat_map(|machine| self.state.owners_of(machine)));
        self.state.remove(key);
    }

    fn adopt(&mut self, before: &ObjectSet, host: &DynamicObject, claim: &str, server_name: &str) {
        let Some((cluster, node)) = provider_id(host, claim).and_then(|id| self.node(&id)) else { return };
        let joined = JoinedNode { cluster, node, host, claim, server_name };
        let Some(objects) = binding::objects(before, &joined) else { return };
        // One that was waiting for a host then is this very Machine. Any other of the name is not to be lost.
        let machine = objects[0].key();
        if objects.iter().filter_map(|it| self.state.0.get(&it.key())).any(|it| it.text("/spec/providerID").is_some()) {
            return;
        }
        self.drop_machine(&machine);
        self.resized.extend(self.state.owners_of(&objects[0]));
        objects.into_iter().for_each(|object| self.state.add(object));
        let claim = json!({"id": claim, "machine": server_name, "cluster": cluster, "phase": "Held"});
        self.state.edit(&host.key(), json!({"spec": {"claim": claim}}));
        self.note(format!(
            "Node {} on {} has joined Cluster {cluster} since the backup, and is adopted as {machine}",
            node.name,
            host.key()
        ));
    }

    fn clusters(&mut self) {
        for key in self.keys::<Cluster>() {
            let is_here = |it: &&DynamicObject| it.text("/spec/clusterName") == Some(&key.name);
            let machines: Vec<DynamicObject> = self.state.all::<Machine>().filter(is_here).cloned().collect();
            if !machines.iter().any(|it| it.text("/spec/providerID").is_some())
                && self.evidence.clusters.get(&key.name).is_none_or(Result::is_err)
            {
                self.require_action(format!(
                    "{key} has no Machine that runs; it may have been deleted, or come up since"
                ));
                continue;
            }
            let ca = Key::to::<Secret>(&Purpose::ClusterCa.secret_name(&key.name));
            let has_kubeadm = self.state.0[&key].text("/spec/controlPlaneRef/kind") == Some("KubeadmControlPlane");
            if has_kubeadm && !self.state.0.contains_key(&ca) {
                self.require_action(format!(
                    "{ca} is not in the backup. The control plane stops until you create it again"
                ));
            }
            match self.evidence.clusters.get(&key.name) {
                Some(Ok(nodes)) => self.nodes(&key, nodes, &machines),
                Some(Err(cause)) => self.require_action(format!("the Nodes of {key} could not be read: {cause}")),
                None => {}
            }
        }
    }

    fn nodes(&mut self, cluster: &Key, nodes: &[LiveNode], machines: &[DynamicObject]) {
        let claimed: BTreeSet<&str> =
            self.state.hosts().filter_map(|host| Some(self.claimed_node(host)?.name.as_str())).collect();
        let has_machine =
            |node: &LiveNode| machines.iter().any(|it| it.text("/spec/providerID") == Some(&node.provider_id));
        for node in nodes.iter().filter(|node| !has_machine(node) && !claimed.contains(node.name.as_str())) {
            let text = format!("Node {} of {cluster} has no Machine in the backup, and cannot be adopted", node.name);
            match node.is_control_plane {
                true => self.require_action(format!("{text}. Its etcd member would be removed")),
                false => self.note(format!("{text}. It keeps running, unmanaged")),
            }
        }
        for machine in machines {
            let operation = machine.annotation(OPERATION).and_then(|it| serde_json::from_str::<Operation>(it).ok());
            if operation.is_some_and(|operation| operation.kind == Kind::Update) {
                self.require_action(format!(
                    "{} was being updated, and its update would continue from the step in the backup",
                    machine.key()
                ));
            }
            if machine.text("/spec/providerID").is_some_and(|id| !nodes.iter().any(|node| node.provider_id == id)) {
                self.note(format!("{} has no Node; a health check would replace it", machine.key()));
            }
        }
    }

    /// A size below the number of Machines would have a running one deleted.
    fn sizes(&mut self) {
        for key in std::mem::take(&mut self.resized) {
            let Some(owner) = self.state.0.get(&key) else { continue };
            let (before, mut count) = (owner.data["spec"]["replicas"].clone(), self.state.machines_of(&key).len());
            if owner.is::<KubeadmControlPlane>() && count % 2 == 0 {
                self.require_action(format!("{key} has {count} Machines, and would add one"));
                count += 1;
            }
            if before != count {
                self.state.edit(&key, json!({"spec": {"replicas": count}}));
                if key.kind != "MachineSet" || self.state.owners_of(&self.state.0[&key]).is_empty() {
                    self.note(format!(
                        "{key} gets replicas {count} in place of {before}; put that in your manifest too"
                    ));
                }
            }
        }
    }

    /// An older chart or commit would downgrade what runs, and prune what has been added since.
    fn addons(&mut self) {
        for key in self.keys::<Addon>().into_iter().filter(|key| self.evidence.newer_addons.contains(&key.name)) {
            self.state.edit(&key, json!({"spec": {"suspend": true}}));
            self.note(format!(
                "{key} has delivered newer content since the backup, and is suspended. Apply its current manifest, and \
                 then remove spec.suspend"
            ));
        }
    }

    /// An older version in a spec would take Nodes and add-ons back to it.
    fn versions(&mut self) {
        let version = |object: &DynamicObject, at: &str| object.text(at)?.parse::<KubernetesVersion>().ok();
        let mut owners = BTreeSet::new();
        for key in self.keys::<Machine>() {
            let machine = &self.state.0[&key];
            owners.extend(self.state.owners_of(machine));
            let node = machine.text("/spec/providerID").and_then(|id| self.node(id));
            let running = node.and_then(|(_, node)| node.version.parse::<KubernetesVersion>().ok());
            if let (Some(stored), Some(running)) = (version(machine, "/spec/version"), running)
                && stored.semver().cmp_precedence(running.semver()).is_ne()
            {
                self.state.edit(&key, json!({"spec": {"version": running}}));
                self.note(format!("{key} runs {running}, not {stored}"));
            }
        }
        for key in owners {
            let owner = &self.state.0[&key];
            let is_control_plane = owner.text("/spec/version").is_some();
            let Some(stored) =
                version(owner, if is_control_plane { "/spec/version" } else { "/spec/template/spec/version" })
            else {
                continue;
            };
            let machines = self.state.machines_of(&key);
            let running: Vec<_> = machines.iter().filter_map(|machine| version(machine, "/spec/version")).collect();
            let Some(newest) = running.iter().max_by_key(|it| it.semver().clone()) else { continue };
            if newest.semver().cmp_precedence(stored.semver()).is_le() {
                continue;
            }
            let spec = json!({"version": newest});
            self.state
                .edit(&key, json!({"spec": if is_control_plane { spec } else { json!({"template": {"spec": spec}}) }}));
            if running.iter().any(|it| it != newest) {
                self.require_action(format!(
                    "{key} is in the middle of an upgrade to {newest}; only some of its Machines have it"
                ));
            } else if key.kind != "MachineSet" {
                self.note(format!("{key} gets version {newest} in place of {stored}; put that in your manifest too"));
            }
        }
    }
}
