//! The controller against a model of etcd, under random edits, operations, failing hosts, partitions, lagging caches, lost and
//! late writes, and crashes.

mod etcd;
mod operations;
mod random;
mod renewals;
mod scenarios;
mod surroundings;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod};
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use parking_lot::Mutex;
use rudderpost_api::bootstrap::KubeadmConfig;
use rudderpost_api::condition::{STALLED, WAITING};
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::{Cluster, Machine, MachineHealthCheck};
use rudderpost_api::operation::{Kind, Operation, Stage as OperationStage, Update};
use rudderpost_api::{Conditioned, MetaExt, annotations, group, labels};
use rudderpost_runtime::simulation::{AppliedWrite, Origin, Simulation, Verb};
use rudderpost_runtime::{Controller, Plan, Result, View, Writer};
use serde_json::{Value, json};

use self::etcd::{Etcd, Health, node_name};
use self::surroundings::Stage;
use crate::ControlPlane;
use crate::plan::{Action, plan_with};
use crate::snapshot::Snapshot;

const HOSTS: usize = 12;
/// Many times what the longest seed takes.
const MOST_STEPS: u64 = 200_000;
/// On its servers, kubeadm adds a learner that never starts.
const BROKEN: &str = "broken";

/// The real controller, but for the making and reading of keys.
struct Keyless(ControlPlane);

impl Controller for Keyless {
    type Kind = KubeadmControlPlane;
    type Snapshot = Snapshot;
    type Action = Action;

    const FINALIZER: Option<&'static str> = ControlPlane::FINALIZER;
    const COALESCE: std::time::Duration = ControlPlane::COALESCE;

    async fn observe(&self, control_plane: Arc<KubeadmControlPlane>, view: &View) -> Result<Snapshot> {
        self.0.observe(control_plane, view).await
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<KubeadmControlPlane, Action> {
        plan_with(snapshot, now, |_, _, _, _, _| true)
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot, writer: &Writer) -> Result<()> {
        self.0.apply(action, snapshot, writer).await
    }
}

struct World {
    sim: Simulation,
    etcd: Arc<Mutex<Etcd>>,
    /// Of each Machine that has ever had a host.
    stages: BTreeMap<String, Stage>,
    /// When a Machine gets its Node and its addresses: a cloud's before it joins etcd, an SSH host's after.
    linked_at: Stage,
    /// The stages at which kubeadm takes its time.
    holds: fn(Stage) -> bool,
    /// The Machines that the health check has given up on.
    condemned: BTreeSet<String>,
    is_reachable: Option<bool>,
    /// The step at which a host last failed.
    struck: u64,
    /// The chance that the manager dies after a write.
    crashes: f64,
    /// The chance that a host fails between a survey and what is done about it.
    ambushes: f64,
    /// The chance that an update fails, and that it is rolled back.
    mishaps: f64,
    /// By Machine: the step at which the pass began that last cleared it, and whether it is down for that.
    cleared: BTreeMap<String, u64>,
    resting: BTreeMap<String, operations::Rest>,
    is_verbose: bool,
}

impl World {
    /// A control plane that has come to rest at this size.
    fn new(seed: u64, replicas: usize, is_verbose: bool) -> Self {
        let (mut sim, etcd) = (Simulation::new(seed, Timestamp::UNIX_EPOCH), Arc::new(Mutex::new(Etcd::new(HOSTS))));
        sim.run(Keyless(ControlPlane::new(etcd.clone())));
        sim.management.serve::<Machine>();
        sim.management.serve::<MachineHealthCheck>();
        sim.management.serve::<KubeadmConfig>();
        sim.workload.serve::<Node>();
        sim.workload.serve::<Pod>();
        sim.workload.serve::<ConfigMap>();
        sim.workload.serve::<ClusterRoleBinding>();
        let mut world = Self {
            linked_at: [Stage::Registered, Stage::Done][seed as usize % 2],
            sim,
            etcd,
            stages: BTreeMap::new(),
            holds: |_| false,
            condemned: BTreeSet::new(),
            is_reachable: None,
            struck: 0,
            crashes: 0.0,
            ambushes: 0.0,
            mishaps: 0.0,
            cleared: BTreeMap::new(),
            resting: BTreeMap::new(),
            is_verbose,
        };
        world.create_cluster(replicas);
        world.converge();
        // The last member votes before its kubeadm has ended, and a scenario may hold that for good.
        assert!(world.run_until(60, |world| world.stages.values().all(|stage| *stage == Stage::Done)));
        world
    }

    fn create_cluster(&mut self, replicas: usize) {
        let create = |kind: &str, name: &str, mut body: Value| {
            body["metadata"]["namespace"] = json!("ns");
            self.sim.management.write(Verb::Create, kind, name, body);
        };
        for plural in ["servers", "servertemplates"] {
            let contract = json!({"metadata": {"labels": {"cluster.x-k8s.io/v1beta2": "v1"}}});
            create("CustomResourceDefinition", &format!("{plural}.{}", group::INFRASTRUCTURE), contract);
        }
        ["a", "b", BROKEN].into_iter().for_each(|name| create("ServerTemplate", name, json!({})));
        let own = json!({"apiGroup": "controlplane.cluster.x-k8s.io", "kind": "KubeadmControlPlane", "name": "cp"});
        let domains = ["x", "y", "z"].map(|name| json!({"name": name, "controlPlane": true}));
        let status = json!({"initialization": {"infrastructureProvisioned": true}, "failureDomains": domains});
        create("Cluster", "c", json!({"spec": {"controlPlaneRef": own}, "status": status}));
        let selector = json!({"matchLabels": {labels::CONTROL_PLANE: ""}});
        create("MachineHealthCheck", "all", json!({"spec": {"clusterName": "c", "selector": selector}}));

        let uid = self.sim.management.all::<Cluster>()[0].metadata.uid.clone();
        let owner = json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "name": "c", "uid": uid});
        let metadata = json!({"labels": {labels::CLUSTER_NAME: "c"}, "ownerReferences": [owner]});
        let template = json!({"apiGroup": group::INFRASTRUCTURE, "kind": "ServerTemplate", "name": "a"});
        let spec = json!({"version": "v1.33.4", "replicas": replicas, "machineTemplate": {"spec": {"infrastructureRef": template}}});
        create("KubeadmControlPlane", "cp", json!({"metadata": metadata, "spec": spec}));
        self.follow_quorum();
    }

    fn patch(&self, kind: &str, name: &str, patch: Value) {
        self.sim.management.write(Verb::Patch, kind, name, patch);
    }

    fn delete(&self, kind: &str, name: &str) {
        self.sim.management.write(Verb::Delete, kind, name, Value::Null);
    }

    fn edit(&self, spec: Value) {
        self.patch("KubeadmControlPlane", "cp", json!({"spec": spec}));
    }

    fn use_template(&self, name: &str) {
        self.edit(json!({"machineTemplate": {"spec": {"infrastructureRef": {"name": name}}}}));
    }

    fn control_plane(&self) -> Arc<KubeadmControlPlane> {
        self.sim.management.all().remove(0)
    }

    fn machines(&self) -> Vec<Arc<Machine>> {
        self.sim.management.all()
    }

    /// The reason for which the control plane waits or has stalled.
    fn blocker(&self) -> Option<String> {
        let control_plane = self.control_plane();
        [STALLED, WAITING].into_iter().find_map(|type_| Some(control_plane.condition(type_)?.reason.clone()))
    }

    fn set_health(&mut self, host: usize, health: Health) {
        self.log(format_args!("host {host}: {health:?}"));
        self.etcd.lock().set_health(host, health);
        self.struck = self.sim.steps();
        let ready = json!({"type": "Ready", "status": if health == Health::Fine { "True" } else { "Unknown" }});
        self.sim.workload.write(
            Verb::PatchStatus,
            "Node",
            &node_name(host),
            json!({"status": {"conditions": [ready]}}),
        );
        self.follow_quorum();
    }

    fn follow_quorum(&mut self) {
        let has_quorum = self.etcd.lock().has_quorum();
        if self.is_reachable.replace(has_quorum) != Some(has_quorum) {
            let cluster = self.sim.management.all::<Cluster>().remove(0);
            self.sim.set_reachable(&cluster, has_quorum);
        }
    }

    fn crash(&mut self) {
        self.sim.crash(SignedDuration::from_secs(1));
        self.log(format_args!("the manager is restarted"));
    }

    fn set_ready(&self, pod: &str, is_ready: bool) {
        let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
        self.sim.workload.write(Verb::PatchStatus, "Pod", pod, json!({"status": {"conditions": [ready]}}));
    }

    fn log(&self, text: std::fmt::Arguments) {
        if self.is_verbose {
            eprintln!("{:5} {} {text}", self.sim.steps(), self.sim.now().strftime("%T%.3f"));
        }
    }

    /// One step of the manager or of its surroundings. False if neither has anything to do.
    fn step(&mut self) -> bool {
        assert!(self.sim.steps() < MOST_STEPS, "it never comes to rest");
        let before = self.etcd.lock().orders.len();
        let surveys = self.etcd.lock().surveys;
        let is_busy = (self.sim.chance(0.2) && self.surroundings_act()) || self.sim.step() || self.surroundings_act();
        let order = self.etcd.lock().orders.get(before).copied();
        order.inspect(|order| self.log(format_args!("{order}")));
        if (self.review() > 0 || order.is_some()) && self.sim.chance(self.crashes) {
            self.crash();
        }
        if self.etcd.lock().surveys > surveys && self.sim.chance(self.ambushes) {
            self.set_health(self.sim.pick(5), Health::Down);
        }
        is_busy
    }

    /// Returns how many of the writes were the manager's.
    fn review(&mut self) -> usize {
        let writes = [self.sim.management.take_journal(), self.sim.workload.take_journal()];
        writes.iter().flatten().inspect(|write| self.judge(write)).filter(|write| write.origin.is_some()).count()
    }

    /// The model of etcd judges what is done to members and hosts; this, what is done to Machines.
    fn judge(&mut self, write: &AppliedWrite) {
        self.log(format_args!("{write}"));
        let Some(origin) = write.origin.as_ref().filter(|_| write.kind == "Machine") else { return };
        let [old, new] = [&write.before, &write.after].map(|it| it.as_ref()?.typed::<Machine>()?.operation());
        if let Some(new) = new.filter(|new| old.as_ref() != Some(new)) {
            self.judge_operation(write, origin, old.is_none(), &new);
        }
        if !matches!(write.verb, Verb::Create | Verb::Delete) || self.stages.is_empty() {
            return;
        }
        let etcd = self.etcd.lock();
        // The only member may be switched off for its maintenance at any time.
        assert!(
            etcd.has_quorum() || origin.began <= self.struck || (etcd.voters().len() == 1 && !self.resting.is_empty()),
            "without a quorum: {write}"
        );
        if write.verb == Verb::Create {
            let machines = self.machines();
            let others = || machines.iter().filter(|machine| machine.name() != write.name);
            let has_joined =
                |it: &Machine| etcd.host_of(it.name()).is_some_and(|host| etcd.hosts[host].member.is_some());
            assert!(others().all(|it| it.is_deleting() || has_joined(it)), "two Machines join at once: {write}");
            let minors = || machines.iter().filter_map(|it| Some(it.spec.version.as_ref()?.minor()));
            assert!(minors().max().unwrap() - minors().min().unwrap() <= 1, "a minor version is skipped: {write}");
        }
    }

    fn judge_operation(&mut self, write: &AppliedWrite, origin: &Origin, is_grant: bool, operation: &Operation) {
        if operation.cleared_until.is_some() {
            self.cleared.insert(write.name.clone(), origin.began);
        }
        let left = write
            .before
            .as_ref()
            .and_then(|it| it.typed::<Machine>()?.operation())
            .filter(|it| it.stage == OperationStage::Failed);
        if let Some((old, new)) = left.and_then(|it| it.update).zip(operation.update.as_ref()) {
            assert!(new.version.minor() >= old.version.minor(), "a failed upgrade is followed by a downgrade: {write}");
        }
        let machines = self.machines();
        let busy = machines.iter().filter(|it| it.operation().is_some_and(|it| it.kind != Kind::Repair)).count();
        assert!(!is_grant || busy <= 1 || origin.outlived || operation.kind == Kind::Repair, "two at once: {write}");
        let minors =
            machines.iter().filter(|it| !it.is_deleting()).filter_map(|it| Some(it.spec.version.as_ref()?.minor()));
        let skips = |update: &Update| minors.min().is_some_and(|oldest| update.version.minor() > oldest + 1);
        assert!(!operation.update.as_ref().is_some_and(skips), "a minor version is skipped: {write}");
    }

    /// Whether `is_done` came to hold within that time.
    fn run_until(&mut self, seconds: i64, is_done: impl Fn(&Self) -> bool) -> bool {
        let limit = self.sim.now() + SignedDuration::from_secs(seconds);
        while !is_done(self) && self.sim.now() < limit && (self.step() || self.sim.sleep(limit)) {}
        is_done(self)
    }

    fn run_for(&mut self, seconds: i64) {
        self.run_until(seconds, |_| false);
    }

    /// As many Machines as are wanted, all as the spec has them, each with a vote, and no other member.
    fn has_converged(&self) -> bool {
        let (control_plane, machines, etcd) = (self.control_plane(), self.machines(), self.etcd.lock());
        let is_right = |machine: &Arc<Machine>| {
            let server = self.sim.management.entry("Server", machine.name());
            let template = &control_plane.spec.machine_template.spec.infrastructure_ref.name;
            let member = etcd.host_of(machine.name()).and_then(|host| etcd.member_on(host));
            member.is_some_and(|it| !it.is_learner && etcd.takes_part(it.id))
                && server
                    .is_some_and(|it| it.json["metadata"]["annotations"][annotations::CLONED_FROM_NAME] == **template)
                && machine.spec.version.as_ref() == Some(&control_plane.spec.version)
                && !machine.is_deleting()
                && !machine.has_operation()
                && machine.open_request().is_none()
                && self.sim.management.entry("KubeadmConfig", machine.name()).is_some_and(|it| {
                    it.json["spec"]["files"] == json!(control_plane.spec)["kubeadmConfigSpec"]["files"]
                })
                && !self.condemned.contains(machine.name())
        };
        control_plane.spec.replicas == Some(machines.len() as i32)
            && etcd.members.len() == machines.len()
            && control_plane.observed_generation() == control_plane.metadata.generation
            && self.blocker().is_none()
            && machines.iter().all(is_right)
    }

    fn converge(&mut self) {
        assert!(self.run_until(1800, Self::has_converged), "it is stuck with {:?}", self.blocker());
    }
}
