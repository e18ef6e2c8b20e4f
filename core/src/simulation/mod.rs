//! The deployment, set, Machine and health-check controllers, under random edits, operations, failing Nodes, lagging caches, lost
//! and late writes, and crashes.

mod in_place;
mod invariants;
mod surroundings;
mod topology;
mod user;

use jiff::SignedDuration;
use k8s_openapi::api::core::v1::Node;
use rudderpost_api::core::{Cluster, MachineDeployment};
use rudderpost_runtime::simulation::{Simulation, Verb, play_seeds};
use serde_json::{Value, json};

use self::invariants::Referee;
use crate::fixtures::{self, GROUP};
use crate::{health_check, machine, machine_deployment, machine_set};

/// Many times what the longest seed takes.
const MOST_STEPS: u64 = 50_000;
/// Of a bad Node condition, and of a start.
const TIMEOUT: i64 = 60;
/// Its servers never register a Node.
const BROKEN: &str = "broken";
const TEMPLATES: [&str; 4] = ["a", "b", "c", BROKEN];

struct World {
    sim: Simulation,
    referee: Referee,
    /// The Machines whose server has registered its Node, which it does once.
    joined: Vec<String>,
    /// Whether its Machines have KubeadmConfigs, and its templates an update policy.
    is_in_place: bool,
    servers: in_place::Servers,
    is_verbose: bool,
    /// The chance that the manager dies after a write.
    crashes: f64,
}

impl World {
    fn new(seed: u64, is_verbose: bool) -> Self {
        let mut sim = Simulation::new(seed, fixtures::now());
        sim.run(machine_deployment::MachineDeploymentController);
        sim.run(machine_set::MachineSetController);
        sim.run(machine::MachineController { node_sync: Default::default() });
        sim.run(health_check::HealthCheckController);
        sim.workload.serve::<Node>();
        let (referee, is_in_place, (joined, servers)) = (Referee::new(sim.now()), seed % 2 == 1, Default::default());
        let mut world = Self { referee, sim, joined, is_in_place, servers, is_verbose, crashes: 0.0 };
        for plural in ["servers", "servertemplates", "configs", "configtemplates", "planes"] {
            let contract = json!({"metadata": {"labels": {"cluster.x-k8s.io/v1beta2": "v1"}}});
            world.create("CustomResourceDefinition", &format!("{plural}.{GROUP}"), contract);
        }
        TEMPLATES.iter().for_each(|name| world.create("ServerTemplate", name, json!({})));
        world.create("ConfigTemplate", "t", json!({}));
        let status = json!({"version": "v1.33.4", "externalManagedControlPlane": true});
        world.create("Plane", "c", json!({"spec": {"version": "v1.33.4"}, "status": status}));
        let up = fixtures::reporting(&[("InfrastructureReady", "True", 0), ("ControlPlaneInitialized", "True", 0)]);
        let spec = json!({"controlPlaneRef": fixtures::reference("Plane", "c")});
        let cluster = json!({"spec": spec, "status": {"initialization": {"controlPlaneInitialized": true}}});
        world.create("Cluster", "c", fixtures::merged(cluster, up));
        world.set_reachable(true);
        if is_in_place {
            world.allow_updates();
        }
        world.begin();
        world
    }

    fn create(&self, kind: &str, name: &str, body: Value) {
        let body = fixtures::merged(body, json!({"metadata": {"namespace": "ns"}}));
        self.sim.management.write(Verb::Create, kind, name, body);
    }

    fn patch(&self, kind: &str, name: &str, patch: Value) {
        self.sim.management.write(Verb::Patch, kind, name, patch);
    }

    fn deployment(&self) -> std::sync::Arc<MachineDeployment> {
        self.sim.management.all().remove(0)
    }

    fn set_reachable(&mut self, reachable: bool) {
        let cluster = self.sim.management.all::<Cluster>().remove(0);
        self.sim.set_reachable(&cluster, reachable);
        self.referee.note_link(reachable, self.sim.now());
        self.log(format_args!("reachable: {reachable}"));
    }

    fn crash(&mut self) {
        self.sim.crash(SignedDuration::from_secs(if self.sim.chance(0.2) { 2 * TIMEOUT } else { 1 }));
        self.referee.note_restart(self.sim.now());
        self.log(format_args!("the manager is restarted"));
    }

    fn log(&self, text: std::fmt::Arguments) {
        if self.is_verbose {
            eprintln!("{:5} {} {text}", self.sim.steps(), self.sim.now().strftime("%T%.3f"));
        }
    }

    /// One step of the manager or of its surroundings, with all invariants checked. False if neither has anything to do.
    fn step(&mut self) -> bool {
        assert!(self.sim.steps() < MOST_STEPS, "it never comes to rest");
        let is_busy = (self.sim.chance(0.1) && self.surroundings_act()) || self.sim.step() || self.surroundings_act();
        if self.review() > 0 && self.sim.chance(self.crashes) {
            self.crash();
        }
        is_busy
    }

    /// Returns how many of the writes were the manager's.
    fn review(&mut self) -> usize {
        let mut count = 0;
        for write in [self.sim.management.take_journal(), self.sim.workload.take_journal()].into_iter().flatten() {
            count += usize::from(write.origin.is_some());
            self.log(format_args!("{write}"));
            self.referee.judge(&write, &self.sim);
        }
        count
    }

    /// Until nothing is left to do within `seconds` from now.
    fn run_for(&mut self, seconds: i64) {
        let limit = self.sim.now() + SignedDuration::from_secs(seconds);
        while self.sim.now() < limit && (self.step() || self.sim.sleep(limit)) {}
    }

    fn play(&mut self) {
        if self.sim.chance(0.8) {
            self.run_for(20);
            self.referee.is_gentle = self.is_in_place && self.sim.chance(0.4);
        }
        self.sim.lag = [0.0, 0.9, 0.995][self.sim.pick(3)];
        self.sim.set_faults([0.0, 0.02, 0.1][self.sim.pick(3)]);
        self.crashes = [0.0, 0.01, 0.05][self.sim.pick(3)];
        for _ in 0..2 + self.sim.pick(5) {
            self.disturb();
            self.review();
            match self.sim.pick(16) {
                0 => self.run_for(5 * TIMEOUT),
                1..=3 => self.run_for(TIMEOUT + 10),
                _ => drop((0..self.sim.pick(80)).all(|_| self.step())),
            }
        }

        (self.sim.lag, self.crashes) = (0.0, 0.0);
        self.sim.set_faults(0.0);
        loop {
            self.put_things_right();
            self.review();
            self.run_for(3 * TIMEOUT);
            if !self.needs_the_user() {
                break;
            }
        }
        while self.step() || self.sim.sleep(self.sim.now() + SignedDuration::from_hours(2)) {}
        invariants::assert_converged(&self.sim);
        if self.is_in_place {
            self.assert_updated();
        }
        self.sim.resync();
        while self.sim.step() {}
        assert_eq!(self.review(), 0, "one more pass has written something");
    }
}

#[test]
fn workers_stay_within_their_bounds_and_converge_whatever_happens() {
    play_seeds(&invariants::SIGHTS, |seed, is_verbose| {
        let mut world = World::new(seed, is_verbose);
        world.play();
        world.referee.seen
    });
}
