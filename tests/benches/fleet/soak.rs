//! A hundred clusters under random edits, manager kills and API server restarts.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Api, ListParams};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{MetaExt, labels};
use rudderpost_inmemory::api::{InMemoryCluster, InMemoryMachine};
use rudderpost_tests::Process;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::audit;
use crate::fleet::{Fleet, Part, Shape, insist, is_settled, resource};
use crate::meter::mebibytes;
use crate::phases::{Phase, change};
use crate::rig::Rig;

const SHAPE: Shape = Shape { clusters: 100, control_planes: 1, workers: 3 };
const BETWEEN_EDITS: Duration = Duration::from_secs(2);
/// In twentieths of the run. The kills end early, so that one process is there long enough to show a leak.
const STEPS: u32 = 20;
const MANAGER_KILLS: [u32; 4] = [1, 3, 5, 7];
const API_SERVER_KILLS: [u32; 4] = [2, 6, 10, 15];
/// How much the manager may grow over the second half of the run, in which the fleet grows too.
const GROWTH: f64 = 1.1;

struct User {
    fleet: Fleet,
    random: SmallRng,
    clusters: Vec<String>,
    /// How many edits have been made, of each sort. Their sum also numbers new names and versions.
    edits: BTreeMap<&'static str, usize>,
    /// Those that are paused or in an outage.
    disturbed: Vec<String>,
    /// Those in which a control-plane server has been switched off. A second could cost the quorum.
    bereaved: Vec<String>,
}

pub async fn run(minutes: u32) {
    let seed = std::env::var("BENCH_SEED").ok().and_then(|seed| seed.parse().ok()).unwrap_or(1);
    let mut rig = Rig::start().await;
    let (fleet, random) = (Fleet::new(&rig.management, SHAPE), SmallRng::seed_from_u64(seed));
    change(&fleet, Phase::Burst, &SHAPE.names()).await;
    let mut user =
        User { fleet, random, clusters: SHAPE.names(), edits: BTreeMap::new(), disturbed: vec![], bereaved: vec![] };
    let (mut standby, mut memory, began) = (Some(rig.spawn_manager()), Vec::new(), Instant::now());
    for step in 1..=STEPS {
        while began.elapsed() < Duration::from_secs(60) * minutes * step / STEPS {
            user.edit().await;
            sleep(BETWEEN_EDITS).await;
        }
        user.calm().await;
        // A restart of the API server may have cost it the lease.
        if let Some(other) = &mut standby
            && leads(&rig, other).await
        {
            std::mem::swap(&mut rig.manager, other);
        }
        memory.push(mebibytes(rig.manager.pid(), "VmRSS"));
        let machines = user.fleet.api(&resource::<Machine>());
        let machines = insist(async || machines.list_metadata(&ListParams::default()).await).await.items.len();
        eprintln!("{step} of {STEPS}: the manager has {:.1} MiB, for {machines} Machines", memory[memory.len() - 1]);
        if let Some(successor) = standby.take_if(|_| MANAGER_KILLS.contains(&step)) {
            std::mem::replace(&mut rig.manager, successor).kill();
            standby = (MANAGER_KILLS.last() != Some(&step)).then(|| rig.spawn_manager());
        }
        if API_SERVER_KILLS.contains(&step) {
            let pid = Pid::from_raw(rig.api_server() as i32).expect("a process");
            kill_process(pid, Signal::KILL).expect("to end the API server");
        }
    }
    let ended = Instant::now();
    audit::require(&user.fleet, &user.clusters).await;
    println!("Seed {seed}, {minutes} minutes, {} edits: {:?}", user.edits.values().sum::<usize>(), user.edits);
    println!("{:.0} s after the last, no object was surplus, missing or waiting.", ended.elapsed().as_secs_f64());
    println!("The manager's memory at each twentieth, in MiB: {memory:.1?}");
    let (earlier, last) = (memory[memory.len() / 2 - 1], mebibytes(rig.manager.pid(), "VmRSS"));
    assert!(last <= earlier * GROWTH, "the manager has grown from {earlier:.1} to {last:.1} MiB");
}

async fn leads(rig: &Rig, manager: &Process) -> bool {
    let leases = Api::<Lease>::namespaced(rig.management.client(), "kube-system");
    let lease = insist(async || leases.get("rudderpost-core").await).await;
    lease.spec.and_then(|spec| spec.holder_identity).is_some_and(|it| it.contains(&format!("_{}_", manager.pid())))
}

impl User {
    async fn edit(&mut self) {
        let (index, number) = (self.random.random_range(..self.clusters.len()), self.edits.values().sum::<usize>());
        let (fleet, cluster) = (&self.fleet, self.clusters[index].clone());
        let one = std::slice::from_ref(&cluster);
        let sort = match self.random.random_range(0..12) {
            0..3 => {
                fleet.edit(Part::Workers, one, json!({"replicas": self.random.random_range(1..=5)})).await;
                "scale workers"
            }
            3 => {
                let replicas = [1, 3].choose(&mut self.random);
                fleet.edit(Part::ControlPlane, one, json!({"replicas": replicas})).await;
                "scale the control plane"
            }
            4 => {
                let version = format!("v1.33.{}", 5 + number);
                fleet.edit(Part::ControlPlane, one, json!({"version": version})).await;
                fleet.edit(Part::Workers, one, json!({"template": {"spec": {"version": version}}})).await;
                "upgrade"
            }
            5 => {
                let labels = json!({"node.cluster.x-k8s.io/edit": number.to_string()});
                fleet.edit(Part::Workers, one, json!({"template": {"metadata": {"labels": labels}}})).await;
                "relabel"
            }
            6 => {
                if let Some(machine) = self.machine(&cluster, "").await {
                    self.fleet.delete(&resource::<Machine>(), &machine).await;
                }
                "delete a Machine"
            }
            7 | 8 => self.switch_off(&cluster).await,
            9 => {
                fleet.patch(&resource::<Cluster>(), &cluster, &json!({"spec": {"paused": true}})).await;
                self.disturbed.push(cluster);
                "pause"
            }
            10 => {
                let outage = ["Hang", "Refuse"].choose(&mut self.random);
                fleet.patch(&resource::<InMemoryCluster>(), &cluster, &json!({"spec": {"outage": outage}})).await;
                self.disturbed.push(cluster);
                "outage"
            }
            _ => {
                fleet.delete(&resource::<Cluster>(), &cluster).await;
                self.clusters[index] = format!("r{number:04}");
                fleet.create(&self.clusters[index..=index]).await;
                "replace a cluster"
            }
        };
        *self.edits.entry(sort).or_default() += 1;
    }

    /// `more` is a further requirement on its labels, with its comma.
    async fn machine(&mut self, cluster: &str, more: &str) -> Option<String> {
        let api = self.fleet.api(&resource::<Machine>());
        let params = ListParams::default().labels(&format!("{}={cluster}{more}", labels::CLUSTER_NAME));
        let mut machines = insist(async || api.list(&params).await).await.items;
        machines.retain(|machine| machine.data["status"]["nodeRef"].is_object());
        machines.choose(&mut self.random).map(|machine| machine.name().to_owned())
    }

    async fn switch_off(&mut self, cluster: &str) -> &'static str {
        let can_spare_one = !self.bereaved.iter().chain(&self.disturbed).any(|name| name == cluster)
            && self.fleet.holds(Part::ControlPlane, cluster, |it| {
                it.is_some_and(|it| is_settled(it) && it.data["spec"]["replicas"] == 3)
            });
        let more = format!(",{}{}", if can_spare_one { "" } else { "!" }, labels::CONTROL_PLANE);
        if let Some(machine) = self.machine(cluster, &more).await {
            self.fleet.patch(&resource::<InMemoryMachine>(), &machine, &json!({"spec": {"fault": "PoweredOff"}})).await;
        }
        self.bereaved.extend(can_spare_one.then(|| cluster.to_owned()));
        if can_spare_one { "switch off a control plane's server" } else { "switch off a worker" }
    }

    async fn calm(&mut self) {
        for cluster in std::mem::take(&mut self.disturbed) {
            self.fleet.patch(&resource::<Cluster>(), &cluster, &json!({"spec": {"paused": Value::Null}})).await;
            self.fleet.patch(&resource::<InMemoryCluster>(), &cluster, &json!({"spec": {"outage": Value::Null}})).await;
        }
    }
}
