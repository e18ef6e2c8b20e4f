//! Two clusters of one class, in two waves: the class and their topologies are edited in mid-upgrade, under lagging
//! caches, lost and late writes, and crashes.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::SignedDuration;
use k8s_openapi::api::core::v1::Node;
use rudderpost_api::core::topology::{DEFER_UPGRADE, DEPLOYMENT_NAME, OWNED, TOPOLOGY_RECONCILED};
use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachineHealthCheck, MachinePool, MachineSet};
use rudderpost_api::{Conditioned, KubernetesVersion, MetaExt, labels};
use rudderpost_runtime::simulation::{AppliedWrite, Simulation, Store, Verb, play_costly_seeds};
use serde_json::{Value, json};

use crate::fixtures::{self, GROUP};
use crate::{class, cluster, machine, machine_deployment, machine_set};

const MOST_STEPS: u64 = 100_000;
const VERSIONS: [&str; 7] = ["v1.30.2", "v1.31.7", "v1.32.5", "v1.33.1", "v1.34.0", "v1.34.3", UNRELEASED];
/// No server of a control plane ever runs it.
const UNRELEASED: &str = "v1.34.99";
const CLUSTERS: [&str; 2] = ["canary", "main"];
/// Its servers never register a Node.
const BROKEN: &str = "broken";
const MILESTONES: [&str; 5] = [
    "an edit in mid-upgrade",
    "workers stop on the way",
    "a step is taken back",
    "the canary breaks",
    "workers are removed",
];

struct World {
    sim: Simulation,
    workloads: Vec<Arc<Store>>,
    seen: BTreeSet<&'static str>,
    is_verbose: bool,
    crashes: f64,
}

fn version(json: &Value) -> Option<KubernetesVersion> {
    json.as_str()?.parse().ok()
}

fn class(servers: &str) -> Value {
    let template =
        |kind, name| json!({"templateRef": {"apiVersion": format!("{GROUP}/v1"), "kind": kind, "name": name}});
    let worker = json!({"class": "w", "bootstrap": template("ConfigTemplate", "t"), "infrastructure": template("ServerTemplate", servers)});
    let selector = json!({"apiVersion": format!("{GROUP}/v1"), "kind": "ConfigTemplate", "matchResources": {"machineDeploymentClass": {"names": ["w"]}}});
    let own_name = json!({"op": "add", "path": "/spec/template/spec/own", "valueFrom": {"variable": "builtin.machineDeployment.bootstrap.configRef.name"}});
    let motd = json!({"op": "add", "path": "/spec/template/spec/motd", "valueFrom": {"variable": "motd"}});
    json!({"spec": {
        "infrastructure": template("SiteTemplate", "t"),
        "controlPlane": template("PlaneTemplate", "t"),
        "workers": {"machineDeployments": [worker]},
        "variables": [{"name": "motd", "required": false, "schema": {"openAPIV3Schema": {"type": "integer", "default": 0}}}],
        "patches": [{"name": "p", "definitions": [{"selector": selector, "jsonPatches": [own_name, motd]}]}],
        "kubernetesVersions": VERSIONS,
        "rollout": {"waveLabel": "wave", "waves": ["canary"], "minHealthySeconds": 10},
    }})
}

impl World {
    fn new(seed: u64, is_verbose: bool) -> Self {
        let mut sim = Simulation::new(seed, fixtures::now());
        sim.run(cluster::ClusterController::default());
        sim.run(class::ClassController::default());
        sim.run(machine_deployment::MachineDeploymentController);
        sim.run(machine_set::MachineSetController);
        sim.run(machine::MachineController { node_sync: Default::default() });
        sim.management.serve::<MachinePool>();
        sim.management.serve::<MachineHealthCheck>();
        let mut world = Self { sim, workloads: Vec::new(), seen: BTreeSet::new(), is_verbose, crashes: 0.0 };
        for plural in
            ["site", "plane", "server", "config"].map(|it| [format!("{it}s"), format!("{it}templates")]).concat()
        {
            let contract = json!({"metadata": {"labels": {"cluster.x-k8s.io/v1beta2": "v1"}}});
            world.create("CustomResourceDefinition", &format!("{plural}.{GROUP}"), contract);
        }
        ["SiteTemplate", "PlaneTemplate", "ConfigTemplate"].iter().for_each(|kind| world.create(kind, "t", json!({})));
        for name in ["a", "b", BROKEN] {
            world.create("ServerTemplate", name, json!({"spec": {"template": {"spec": {"image": name}}}}));
        }
        world.create("ClusterClass", "k", class("a"));
        for name in CLUSTERS {
            let topology = json!({"classRef": {"name": "k"}, "version": VERSIONS[0], "workers": world.workers(false)});
            world.create(
                "Cluster",
                name,
                json!({"metadata": {"labels": {"wave": name}}, "spec": {"topology": topology}}),
            );
            let workload = world.sim.set_reachable(&world.cluster(name), true);
            workload.serve::<Node>();
            world.workloads.push(workload);
        }
        world
    }

    fn create(&self, kind: &str, name: &str, body: Value) {
        self.sim.management.write(
            Verb::Create,
            kind,
            name,
            fixtures::merged(body, json!({"metadata": {"namespace": "ns"}})),
        );
    }

    fn cluster(&self, name: &str) -> Arc<Cluster> {
        self.sim.management.entry("Cluster", name).unwrap().typed().unwrap()
    }

    fn edit(&self, cluster: &str, topology: Value) {
        self.sim.management.write(Verb::Patch, "Cluster", cluster, json!({"spec": {"topology": topology}}));
    }

    fn workers(&self, may_hold: bool) -> Value {
        let group = |name| {
            let annotations = if may_hold && self.sim.chance(0.3) { json!({DEFER_UPGRADE: ""}) } else { json!({}) };
            json!({"name": name, "class": "w", "replicas": 1 + self.sim.pick(2), "metadata": {"annotations": annotations}})
        };
        json!({"machineDeployments": Vec::from_iter(["first", "second"].into_iter().take(1 + self.sim.pick(2)).map(group))})
    }

    fn of_cluster(&self, kind: &str, cluster: &str) -> Vec<Arc<Value>> {
        let all = self.sim.management.entries(kind).into_iter().map(|it| it.json);
        all.filter(|it| it["metadata"]["labels"][labels::CLUSTER_NAME] == cluster).collect()
    }

    /// The providers and the kubelets do one thing that is due.
    fn surroundings_act(&self) -> bool {
        let store = &self.sim.management;
        let report = |kind: &str, object: &Value, status: Value| {
            let is_news = fixtures::merged(object["status"].clone(), status.clone()) != object["status"];
            is_news
                && store.write(
                    Verb::PatchStatus,
                    kind,
                    object["metadata"]["name"].as_str().unwrap(),
                    json!({"status": status}),
                )
        };
        let upgrade = |plane: &Value| {
            let (wanted, running) = (&plane["spec"]["version"], &plane["status"]["versions"]);
            // First one of its servers, and then all.
            let is_beginning = running.as_array().is_some_and(|it| it.len() == 1 && it[0]["version"] != *wanted);
            let versions =
                if is_beginning { json!([running[0], {"version": wanted}]) } else { json!([{"version": wanted}]) };
            let status = json!({"versions": versions, "externalManagedControlPlane": true, "initialization": {"controlPlaneInitialized": true}});
            wanted != UNRELEASED && report("Plane", plane, status)
        };
        let provide = |machine: &Machine| {
            let (name, spec) = (machine.name(), json!({"providerID": format!("test://{}", machine.name())}));
            let data = json!({"dataSecretName": name, "initialization": {"dataSecretCreated": true}});
            if store.entry("Config", name).is_some_and(|it| report("Config", &it.json, data)) {
                return true;
            }
            let Some(server) = store.entry("Server", name).filter(|it| it.json["status"].is_null()) else {
                return false;
            };
            if server.json["spec"]["image"] != BROKEN {
                let states = [
                    ("Ready", "True"),
                    ("MemoryPressure", "False"),
                    ("DiskPressure", "False"),
                    ("PIDPressure", "False"),
                ];
                let status =
                    json!({"conditions": states.map(|(type_, status)| json!({"type": type_, "status": status}))});
                let workload = &self.workloads[usize::from(machine.spec.cluster_name != CLUSTERS[0])];
                workload.write(Verb::Create, "Node", name, json!({"spec": spec, "status": status}));
            }
            store.write(
                Verb::Patch,
                "Server",
                name,
                json!({"spec": spec, "status": {"initialization": {"provisioned": true}}}),
            )
        };
        // What was created after its owner had gone.
        let collect = |kind: &str| {
            let is_left = |object: &kube::core::ObjectMeta| {
                let owners = object.owner_references.iter().flatten().filter(|it| it.controller == Some(true));
                let is_gone = |it: &k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference| {
                    store.entry(&it.kind, &it.name).is_none_or(|owner| owner.metadata().uid.as_ref() != Some(&it.uid))
                };
                object.deletion_timestamp.is_none() && owners.into_iter().any(is_gone)
            };
            store
                .entries(kind)
                .iter()
                .map(|it| it.metadata())
                .any(|it| is_left(it) && store.write(Verb::Delete, kind, it.name.as_ref().unwrap(), Value::Null))
        };
        store.entries("Site").iter().any(|it| {
            report("Site", &it.json, json!({"initialization": {"provisioned": true}})) || {
                let endpoint = json!({"spec": {"controlPlaneEndpoint": {"host": "h", "port": 1}}});
                it.json["spec"]["controlPlaneEndpoint"].is_null()
                    && store.write(Verb::Patch, "Site", it.metadata().name.as_ref().unwrap(), endpoint)
            }
        }) || store.all::<Machine>().iter().any(|it| !it.is_deleting() && provide(it))
            || store.entries("Plane").iter().any(|it| upgrade(&it.json))
            || ["MachineSet", "Machine", "Server", "Config"].into_iter().any(collect)
    }

    fn judge(&mut self, write: &AppliedWrite) {
        let (before, after) = (write.before.as_ref().map(|it| &*it.json), write.after.as_ref().map(|it| &*it.json));
        let Some(cluster) = before.or(after).and_then(|it| it["metadata"]["labels"][labels::CLUSTER_NAME].as_str())
        else {
            return;
        };
        let planes = self.of_cluster("Plane", cluster);
        let running: Vec<_> = planes
            .iter()
            .filter_map(|it| it["status"]["versions"].as_array())
            .flatten()
            .filter_map(|it| version(&it["version"]))
            .collect();
        let machines = self.of_cluster("Machine", cluster);
        let [earlier, next] = [before, after].map(|it| {
            it.and_then(|it| version(&it["spec"]["version"]).or(version(&it["spec"]["template"]["spec"]["version"])))
        });
        match (write.kind.as_str(), next.filter(|it| Some(it) != earlier.as_ref())) {
            ("Plane", Some(next)) => {
                assert!(
                    planes.len() == 1 && running.iter().all(|it| next.minor() <= it.minor() + 1),
                    "a minor version is skipped"
                );
                let oldest = machines.iter().filter_map(|it| version(&it["spec"]["version"])).min();
                assert!(oldest.is_none_or(|it| next.minor() <= it.minor() + 3), "the workers are left too far behind");
                self.seen.extend(earlier.filter(|it| next < *it).map(|_| MILESTONES[2]));
            }
            ("MachineDeployment", Some(next)) if earlier.is_some() => {
                assert!(
                    running.iter().all(|it| next.minor() <= it.minor()),
                    "the workers are ahead of the control plane"
                );
                let target = self.cluster(cluster).spec.topology.as_ref().unwrap().version.clone();
                self.seen.extend((next.minor() < version(&json!(target)).unwrap().minor()).then_some(MILESTONES[1]));
            }
            ("MachineDeployment", _) if after.is_none() => drop(self.seen.insert(MILESTONES[4])),
            ("Server", _) if after.is_some_and(|it| it["spec"]["image"] == BROKEN) => {
                assert_eq!(cluster, CLUSTERS[0], "what has broken the first wave has reached the second");
                self.seen.insert(MILESTONES[3]);
            }
            _ => {}
        }
        let names = Vec::from_iter(
            self.of_cluster("MachineDeployment", cluster)
                .iter()
                .map(|it| it["metadata"]["labels"][DEPLOYMENT_NAME].to_string()),
        );
        assert_eq!(names.len(), BTreeSet::from_iter(&names).len(), "a group of workers exists twice");
    }

    fn step(&mut self) -> bool {
        assert!(self.sim.steps() < MOST_STEPS, "it never comes to rest");
        let is_busy = (self.sim.chance(0.03) && self.surroundings_act()) || self.sim.step() || self.surroundings_act();
        if self.review() > 0 && self.sim.chance(self.crashes) {
            self.sim.crash(SignedDuration::from_secs(1));
        }
        is_busy
    }

    /// Returns how many of the writes were the manager's.
    fn review(&mut self) -> usize {
        let journal = self.sim.management.take_journal();
        for write in &journal {
            if self.is_verbose {
                eprintln!("{:5} {write}", self.sim.steps());
            }
            self.judge(write);
        }
        journal.iter().filter(|it| it.origin.is_some()).count()
    }

    fn run_for(&mut self, seconds: i64) {
        let limit = self.sim.now() + SignedDuration::from_secs(seconds);
        while self.sim.now() < limit && (self.step() || self.sim.sleep(limit)) {}
    }

    fn disturb(&mut self) {
        let is_upgrading =
            |it: &Arc<Cluster>| it.condition(TOPOLOGY_RECONCILED).is_some_and(|it| it.reason == "ClusterUpgrading");
        self.seen.extend(self.sim.management.all::<Cluster>().iter().any(is_upgrading).then_some(MILESTONES[0]));
        let one = CLUSTERS[self.sim.pick(2)];
        match self.sim.pick(8) {
            0 | 1 => drop(self.sim.management.write(
                Verb::Patch,
                "ClusterClass",
                "k",
                class(["a", "b", BROKEN][self.sim.pick(3)]),
            )),
            2 | 3 => self.edit(one, json!({"version": VERSIONS[self.sim.pick(VERSIONS.len())]})),
            4 => self.edit(one, json!({"variables": [{"name": "motd", "value": self.sim.pick(3)}]})),
            5 => self.edit(one, json!({"variables": [{"name": "motd", "value": "no number"}]})),
            _ => self.edit(one, json!({"workers": self.workers(true)})),
        }
    }

    fn play(&mut self) {
        self.run_for(60);
        self.sim.lag = [0.0, 0.9, 0.995][self.sim.pick(3)];
        self.sim.set_faults([0.0, 0.02, 0.1][self.sim.pick(3)]);
        self.crashes = [0.0, 0.01, 0.05][self.sim.pick(3)];
        let goal = VERSIONS[1 + self.sim.pick(VERSIONS.len() - 1)];
        CLUSTERS.iter().for_each(|name| self.edit(name, json!({"version": goal})));
        for _ in 0..2 + self.sim.pick(5) {
            match self.sim.pick(6) {
                0 => self.run_for(40),
                _ => drop((0..self.sim.pick(150)).all(|_| self.step())),
            }
            self.disturb();
        }
        self.run_for(self.sim.pick(2) as i64 * 60);

        (self.sim.lag, self.crashes) = (0.0, 0.0);
        self.sim.set_faults(0.0);
        self.sim.management.write(Verb::Patch, "ClusterClass", "k", class("b"));
        let last = json!({"version": VERSIONS[5], "variables": [{"name": "motd", "value": 1}], "workers": self.workers(false)});
        CLUSTERS.iter().for_each(|name| self.edit(name, last.clone()));
        while self.step() || self.sim.sleep(self.sim.now() + SignedDuration::from_hours(2)) {}
        self.assert_converged(&last["workers"]["machineDeployments"]);
        self.sim.resync();
        while self.sim.step() {}
        assert_eq!(self.review(), 0, "one more pass has written something");
    }

    fn assert_converged(&self, groups: &Value) {
        let (store, groups) = (&self.sim.management, groups.as_array().unwrap());
        for name in CLUSTERS {
            let cluster = self.cluster(name);
            assert!(cluster.is_true(TOPOLOGY_RECONCILED) && cluster.is_true("Available"), "{:#?}", cluster.status);
            let count = |kind| self.of_cluster(kind, name).len() as u64;
            assert_eq!(count("Machine"), groups.iter().map(|it| it["replicas"].as_u64().unwrap()).sum::<u64>());
            assert_eq!(["Site", "Plane"].map(count), [1; 2]);
            assert_eq!(["MachineDeployment", "ServerTemplate", "ConfigTemplate"].map(count), [groups.len() as u64; 3]);
        }
        assert!(
            store
                .all::<Machine>()
                .iter()
                .all(|it| it.spec.version == version(&json!(VERSIONS[5])) && it.label(OWNED).is_some())
        );
        assert!(store.entries("Server").iter().all(|it| it.json["spec"]["image"] == "b"));
        assert!(store.entries("Config").iter().all(|it| it.json["spec"]["motd"] == 1));
        assert_eq!(store.all::<MachineSet>().len(), store.all::<MachineDeployment>().len());
    }
}

#[test]
fn topologies_keep_the_order_of_versions_and_waves_whatever_happens() {
    play_costly_seeds(16, &MILESTONES, |seed, is_verbose| {
        let mut world = World::new(seed, is_verbose);
        world.play();
        world.seen
    });
}
