//! Seeded runs, in which a user and the hosts do anything at any moment.

use std::collections::BTreeSet;

use rudderpost_api::MetaExt;
use rudderpost_api::condition::{HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED};
use rudderpost_api::operation::Kind;
use rudderpost_runtime::simulation::play_seeds;
use serde_json::json;

use super::etcd::Health;
use super::surroundings::Stage;
use super::{BROKEN, HOSTS, World};

/// What some seed must get to.
const SIGHTS: [&str; 12] = [
    "leadership moved",
    "live member removed",
    "dead member removed",
    "learner removed",
    "order overtaken by a failure",
    "QuorumLost",
    "WouldLoseQuorum",
    "CannotBeRemediated",
    "updated in place",
    "rested",
    "UpdateFailed",
    "UpdateRolledBack",
];

impl World {
    fn disturb(&mut self, is_in_place: bool) {
        let machines = self.machines();
        let machine = machines[self.sim.pick(machines.len())].name();
        let host = self.etcd.lock().host_of(machine).unwrap_or(0);
        match self.sim.pick(if is_in_place { 26 } else { 14 }) {
            14..=17 => self.ask(machine, Kind::REQUESTED[self.sim.pick(3)]),
            18..=20 => self.edit(json!({"kubeadmConfigSpec": {"files": [{"path": self.sim.pick(3).to_string()}]}})),
            21..=24 => self.edit(json!({"version": format!("v1.{}.{}", 33 + self.sim.pick(2), 4 + self.sim.pick(2))})),
            25 => self.retry_what_has_failed(),
            0 | 1 => {
                let replicas = [1, 3, 3, 5][self.sim.pick(4)];
                let surge = if replicas == 1 { 1 } else { self.sim.pick(2) };
                self.edit(
                    json!({"replicas": replicas, "rollout": {"strategy": {"rollingUpdate": {"maxSurge": surge}}}}),
                );
            }
            2 => self.use_template(["a", "b", BROKEN, BROKEN][self.sim.pick(4)]),
            3 => self.edit(json!({"version": format!("v1.{}.4", self.control_plane().spec.version.minor() + 1)})),
            4..=6 => self.delete("Machine", machine),
            7 | 8 => drop(self.condemned.insert(machine.into())),
            9..=12 => {
                self.set_health(
                    host,
                    [Health::Down, Health::Down, Health::Partitioned, Health::NoKubelet][self.sim.pick(4)],
                );
                self.condemned.extend(self.sim.chance(0.5).then(|| machine.to_owned()));
            }
            _ => self.set_health(host, Health::Fine),
        }
    }

    /// What no controller could do: mend hosts and the spec.
    fn put_things_right(&mut self) {
        (0..HOSTS).for_each(|host| self.set_health(host, Health::Fine));
        self.edit(json!({"version": self.machines().iter().flat_map(|it| [it.spec.version.clone(), it.operation().and_then(|it| Some(it.update?.version))]).max()}));
        if self.control_plane().spec.machine_template.spec.infrastructure_ref.name == BROKEN {
            self.use_template("a");
        }
    }

    /// As a health check would: what has failed to start is given up on, and what has recovered is not.
    fn judge_health(&mut self) {
        let has_failed = |name: &str| self.stages.get(name) == Some(&Stage::Failed);
        for machine in self.machines().iter().filter(|it| !it.is_deleting()) {
            if has_failed(machine.name()) {
                self.condemned.insert(machine.name().into());
            } else if self.condemned.remove(machine.name()) {
                let all = machine.status.iter().flat_map(|status| &status.conditions);
                let rest: Vec<_> =
                    all.filter(|it| ![OWNER_REMEDIATED, HEALTH_CHECK_SUCCEEDED].contains(&&*it.type_)).collect();
                self.patch("Machine", machine.name(), json!({"status": {"conditions": rest}}));
            }
        }
    }
}

fn play(seed: u64, is_verbose: bool) -> BTreeSet<&'static str> {
    let mut world = World::new(seed, [1, 3, 3, 3, 5][seed as usize % 5], is_verbose);
    world.sim.lag = [0.0, 0.9, 0.995][world.sim.pick(3)];
    world.sim.set_faults([0.0, 0.0, 0.02, 0.05][world.sim.pick(4)]);
    world.crashes = [0.0, 0.01, 0.05][world.sim.pick(3)];
    world.ambushes = [0.0, 0.0, 0.05][world.sim.pick(3)];
    let (mut seen, is_in_place) = (BTreeSet::new(), seed % 4 >= 2);
    for name in ["a", "b", BROKEN].into_iter().filter(|_| is_in_place) {
        world.patch("ServerTemplate", name, json!({"spec": {"updatePolicy": {"inPlace": true}}}));
        world.mishaps = 0.2;
    }
    for _ in 0..2 + world.sim.pick(5) {
        world.disturb(is_in_place);
        world.etcd.lock().loses_replies = world.sim.chance(0.2);
        match world.sim.pick(4) {
            0 => world.run_for(5),
            _ => drop((0..world.sim.pick(120)).all(|_| world.step())),
        }
        seen.extend(SIGHTS.into_iter().filter(|sight| world.blocker().as_deref() == Some(sight)));
    }

    (world.sim.lag, world.crashes, world.ambushes, world.etcd.lock().loses_replies) = (0.0, 0.0, 0.0, false);
    world.sim.set_faults(0.0);
    world.mishaps = 0.0;
    world.put_things_right();
    for _ in 0..3 {
        world.judge_health();
        world.retry_what_has_failed();
        world.run_until(30, World::has_converged);
    }
    world.converge();
    while world.step() {}
    world.sim.resync();
    while world.sim.step() {}
    assert_eq!(world.review(), 0, "one more pass has written something");
    seen.extend(&world.etcd.lock().seen);
    seen
}

#[test]
fn no_action_takes_a_quorum_away_and_the_control_plane_converges_whatever_happens() {
    play_seeds(&SIGHTS, play);
}
