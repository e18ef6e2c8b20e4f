//! The claim protocol between the two planners, under stale reads, crashes, requests that land late, servers that go
//! down and strangers that use them.
//!
//! `Server` follows the rules of the scripts in `host/scripts`, which the integration tests check on real hosts.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use jiff::SignedDuration;
use kube::Resource;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rudderpost_api::MetaExt;
use rudderpost_runtime::{Change, Controller, Plan, conditions};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::fixtures::{self, NOW, edit};
use super::host::credentials::Secrets;
use super::host::{self, Contact, HostController};
use super::machine::{self, Action, MachineController, Pool};
use super::polling::Reading;
use crate::api::{ClaimPhase, HostState, MachineClaim, SSHHost, SSHMachine};
use crate::host::{Marker, Run};

const HOSTS: usize = 8;
const MACHINES: usize = 8;
/// These two are shown as Available at first. Since then another management cluster has marked the one, and somebody
/// has run kubeadm on the other.
const MARKED: usize = 0;
const OCCUPIED: usize = 1;
/// The last SSHHost is a second entry for this server.
const ENROLLED_TWICE: usize = 2;
const USABLE: Range<usize> = 2..HOSTS - 1;
const STRANGER: &str = "stranger";

#[derive(Default)]
struct Server {
    marker: Option<String>,
    /// Whose Kubernetes is on the disk.
    kubernetes: Option<String>,
    has_run: bool,
    /// Lost at a boot.
    released: BTreeSet<String>,
    is_down: bool,
    boots: usize,
}

impl Server {
    fn inspect(&self, host: usize, claim: Option<&str>) -> Reading {
        if self.is_down {
            return fixtures::no_answer();
        }
        let mut reading = fixtures::reading(match (self.marker.as_deref(), &self.kubernetes) {
            (Some(id), _) if Some(id) == claim => {
                Marker::Ours(if self.has_run { Run::Succeeded } else { Run::NotStarted })
            }
            (Some(id), _) => Marker::Foreign { holder: id.into() },
            (None, Some(owner)) => Marker::Occupied { evidence: owner.clone() },
            _ if claim.is_some_and(|claim| self.released.contains(claim)) => Marker::Released,
            _ => Marker::Clean,
        });
        reading.result.as_mut().unwrap().facts = fixtures::facts(host);
        reading
    }
}

fn server_of(host: usize) -> usize {
    if host == HOSTS - 1 { ENROLLED_TWICE } else { host }
}

type Request = Box<dyn FnOnce(&mut World)>;

/// A crash loses the rest of the pass. A write is a change to an object or a server.
#[derive(Clone, Copy, PartialEq)]
enum Crashes {
    Never,
    AfterWrite(usize),
    AfterEveryWrite,
}

struct World {
    random: StdRng,
    /// The chance of each fault.
    chaos: f64,
    crashes: Crashes,
    writes: usize,
    /// In the present step.
    has_crashed: bool,
    /// Every version of each host, and how far the machines' cache has come.
    hosts: Vec<(Vec<Arc<SSHHost>>, usize)>,
    machines: BTreeMap<usize, Arc<SSHMachine>>,
    servers: Vec<Server>,
    in_flight: Vec<Request>,
    runs: Vec<String>,
}

fn index(name: &str) -> usize {
    name[1..].parse().unwrap()
}

fn patched<K: Serialize + DeserializeOwned>(object: &K, change: &Change) -> K {
    let mut json = json!(object);
    json_patch::merge(&mut json, change.patch());
    serde_json::from_value(json).unwrap()
}

impl World {
    fn new(seed: u64, crashes: Crashes) -> Self {
        let mut servers: Vec<_> = (0..HOSTS - 1).map(|_| Server::default()).collect();
        servers[MARKED].marker = Some(STRANGER.into());
        for number in [MARKED, OCCUPIED] {
            servers[number].kubernetes = Some(STRANGER.into());
        }
        Self {
            random: StdRng::seed_from_u64(seed),
            chaos: 0.25,
            crashes,
            writes: 0,
            has_crashed: false,
            hosts: (0..HOSTS).map(|number| (vec![fixtures::host(number)], 0)).collect(),
            machines: (0..MACHINES).map(|number| (number, fixtures::ssh_machine(&format!("m{number}")))).collect(),
            servers,
            in_flight: Vec::new(),
            runs: Vec::new(),
        }
    }

    fn fault(&mut self) -> bool {
        self.random.random_bool(self.chaos)
    }

    fn wrote(&mut self) {
        self.writes += 1;
        self.has_crashed |= [Crashes::AfterWrite(self.writes), Crashes::AfterEveryWrite].contains(&self.crashes);
    }

    fn live(&self, number: usize) -> Arc<SSHHost> {
        self.hosts[number].0.last().unwrap().clone()
    }

    fn cached(&mut self, number: usize) -> Arc<SSHHost> {
        let lags = self.fault() || self.fault() || self.fault();
        let (versions, seen) = &mut self.hosts[number];
        *seen = if lags { *seen } else { versions.len() - 1 };
        versions[*seen].clone()
    }

    /// Compare-and-swap against the version that was read.
    fn write_host(&mut self, read: &Arc<SSHHost>, mut wanted: SSHHost) {
        let number = index(read.name());
        if Arc::ptr_eq(read, &self.live(number)) && wanted != **read {
            wanted.metadata.generation = read.metadata.generation.map(|old| old + i64::from(wanted.spec != read.spec));
            self.hosts[number].0.push(Arc::new(wanted));
            self.wrote();
        }
    }

    /// A crash loses the request; a timeout lets it land at any later time.
    fn send(&mut self, request: impl FnOnce(&mut Self) + 'static) {
        match (self.has_crashed || self.fault(), self.fault()) {
            (true, _) => {}
            (_, true) => self.in_flight.push(Box::new(request)),
            _ => request(self),
        }
    }

    /// A connection does not outlive a boot.
    fn call(&mut self, server: usize, request: impl FnOnce(&mut Self) + 'static) {
        let boots = self.servers[server].boots;
        self.send(move |world| {
            if world.servers[server].boots == boots && !world.servers[server].is_down {
                request(world);
            }
        });
    }

    fn machine_pass(&mut self, number: usize) {
        let Some(object) = self.machines.get(&number).cloned() else { return };
        let claim = object.spec.claim.clone();
        let host = claim.as_ref().map(|claim| {
            let cached = self.cached(index(&claim.host));
            if cached.phase_of(&claim.id).is_some() { cached } else { self.live(index(&claim.host)) }
        });
        let snapshot = machine::Snapshot {
            object,
            machine: Some(fixtures::machine()),
            cluster: Some(fixtures::cluster("lb")),
            host: host.clone(),
            pool: Pool { hosts: (0..HOSTS).map(|number| self.cached(number)).collect(), endpoints: Vec::new() },
            bootstrap_data: Some(fixtures::bootstrap_data("")),
            reading: claim.as_ref().map(|claim| {
                let host = index(&claim.host);
                self.servers[server_of(host)].inspect(host, Some(&claim.id))
            }),
            ..Default::default()
        };
        let Plan { object, actions, release, .. } = MachineController::plan(&snapshot, NOW);
        if object.spec != snapshot.object.spec {
            self.wrote();
        }
        self.machines.insert(number, Arc::new(object));
        for action in actions {
            let (host, id) = (host.clone(), format!("claim{}", self.random.random::<u64>()));
            let server = host.as_ref().map_or(0, |host| server_of(index(host.name())));
            match action {
                _ if self.has_crashed => {}
                Action::Update(_) | Action::ChangeMachine(_) => panic!("nothing here asks for an operation"),
                Action::Choose { host } => {
                    let claim = Some(MachineClaim { id, host, started: None });
                    Arc::make_mut(self.machines.get_mut(&number).unwrap()).spec.claim = claim;
                    self.wrote();
                }
                Action::ChangeHost(change) => {
                    let read = host.unwrap();
                    self.send(move |world| world.write_host(&read, patched(&*read, &change)));
                }
                Action::Mark(claim) => self.call(server, move |world| {
                    let server = &mut world.servers[server];
                    if server.marker.is_none() && server.kubernetes.is_none() && !server.released.contains(&claim.id) {
                        server.marker = Some(claim.id);
                        world.wrote();
                    }
                }),
                Action::Preload | Action::Send => unreachable!("these hosts need no files"),
                Action::Start { claim_id, .. } => self.call(server, move |world| {
                    let server = &mut world.servers[server];
                    let is_ours = server.marker.as_ref() == Some(&claim_id) && !server.released.contains(&claim_id);
                    if is_ours && !std::mem::replace(&mut server.has_run, true) {
                        assert_eq!(server.kubernetes.replace(claim_id), None, "m{number} ran on a dirty server");
                        assert!(!world.runs.contains(&format!("m{number}")), "m{number} ran twice");
                        world.runs.push(format!("m{number}"));
                        world.wrote();
                    }
                }),
                Action::DeleteNode(_) | Action::ChangeNode(_) => unreachable!("there are no Nodes"),
            }
        }
        if release && !self.has_crashed {
            self.machines.remove(&number);
            self.wrote();
        }
    }

    fn host_pass(&mut self, number: usize) {
        let host = self.live(number);
        let claim = host.spec.claim.as_ref();
        let snapshot = host::Snapshot {
            host: host.clone(),
            credentials: Secrets { current: Some(fixtures::credentials("key", true)), unused: Vec::new() },
            holder: claim.and_then(|claim| self.machines.get(&index(&claim.machine)).cloned()),
            contact: Contact::Read(self.servers[server_of(number)].inspect(number, claim.map(|claim| &*claim.id))),
            peers: Vec::new(),
            outdated_firewall: None,
            failed_change: None,
            cleanup: None,
        };
        let mut plan = HostController::plan(&snapshot, NOW);
        self.write_host(&host, SSHHost { status: host.status.clone(), ..plan.object.clone() });
        let written = self.live(number);
        if let Some(host::Action::Clean(claim)) = plan.actions.pop() {
            self.call(server_of(number), move |world| world.clean(&host, claim.id));
        }
        if !plan.hold_status && !self.has_crashed {
            plan.status().conditions = conditions::merge(&[], &plan.conditions, &[], written.meta().generation, NOW);
            self.write_host(&written, SSHHost { status: plan.object.status, ..(*written).clone() });
        }
    }

    fn clean(&mut self, host: &Arc<SSHHost>, claim: String) {
        let fails_halfway = self.fault();
        let server = &mut self.servers[server_of(index(host.name()))];
        server.released.insert(claim.clone());
        if server.marker.as_ref() == Some(&claim) {
            assert!(server.kubernetes.take().is_none_or(|owner| owner == claim), "{claim} wiped another's Kubernetes");
            if fails_halfway {
                return;
            }
            (server.marker, server.has_run) = (None, false);
            self.wrote();
        }
        let (host, unclaimed) = (host.clone(), Arc::unwrap_or_clone(edit(host.clone(), |host| host.spec.claim = None)));
        self.send(move |world| world.write_host(&host, unclaimed));
    }

    /// A server goes down or comes back, or a stranger puts Kubernetes on it or removes that.
    fn disturb(&mut self) {
        let server = &mut self.servers[self.random.random_range(USABLE)];
        if self.random.random_bool(0.5) {
            (server.is_down, server.boots) = (!server.is_down, server.boots + 1);
            server.released.clear();
        } else if server.marker.is_none() {
            server.kubernetes = server.kubernetes.is_none().then(|| STRANGER.into());
        }
    }

    fn step(&mut self) {
        self.has_crashed = false;
        let pick = self.random.random_range(0..MACHINES + HOSTS + 2);
        if pick < MACHINES {
            self.machine_pass(pick);
        } else if pick < MACHINES + HOSTS {
            self.host_pass(pick - MACHINES);
        } else if pick == MACHINES + HOSTS && self.fault() {
            self.disturb();
        } else if !self.in_flight.is_empty() {
            let late = self.random.random_range(..self.in_flight.len());
            self.in_flight.swap_remove(late)(self);
        }

        assert_eq!(self.servers[MARKED].marker.as_deref(), Some(STRANGER));
        assert_eq!(self.servers[OCCUPIED].marker, None);
        assert!([MARKED, OCCUPIED].iter().all(|it| self.servers[*it].kubernetes.as_deref() == Some(STRANGER)));
        for machine in self.machines.values().filter(|machine| !machine.is_deleting()) {
            if let Some(claim) = machine.spec.claim.as_ref().filter(|claim| claim.has_started()) {
                let (name, host) = (machine.name(), index(&claim.host));
                assert_eq!(self.servers[server_of(host)].marker.as_ref(), Some(&claim.id), "{name} lost its server");
                assert_eq!(self.live(host).phase_of(&claim.id), Some(ClaimPhase::Held), "{name} lost its claim");
            }
        }
        for (number, server) in self.servers.iter().enumerate() {
            let Some(id) = server.marker.as_ref().filter(|id| *id != STRANGER) else { continue };
            let is_claimed = (0..HOSTS).any(|host| server_of(host) == number && self.live(host).phase_of(id).is_some());
            assert!(is_claimed, "server {number} lost its claim before it was clean");
        }
    }

    /// Some are past the deadline at once, and so go without a host that is quarantined.
    fn delete(&mut self, number: usize) {
        let ago = SignedDuration::from_hours(self.random.random_range(0..2));
        if let Some(machine) = self.machines.get_mut(&number).filter(|machine| !machine.is_deleting()) {
            *machine = fixtures::deleted(machine.clone(), ago);
        }
    }

    /// All faults end but the crashes.
    fn settle(&mut self, what: &str, done: impl Fn(&Self) -> bool) {
        let chaos = std::mem::take(&mut self.chaos);
        for server in &mut self.servers[USABLE] {
            server.is_down = false;
            server.kubernetes.take_if(|owner| owner == STRANGER);
        }
        let mut steps = 0..5000;
        while !(self.in_flight.is_empty() && done(self)) {
            assert!(steps.next().is_some(), "never reached: {what}");
            self.step();
        }
        self.chaos = chaos;
    }

    /// Eight machines come and go. Returns the number of writes.
    fn live_through(mut self) -> usize {
        for number in 0..2 {
            (0..self.random.random_range(0..150)).for_each(|_| self.step());
            self.delete(number);
        }
        (0..100).for_each(|_| self.step());
        self.settle("five of the six machines that are left have a host", |world| {
            let provisioned = world.machines.values().filter(|machine| machine.spec.provider_id.is_some());
            (world.machines.len(), provisioned.count()) == (MACHINES - 2, USABLE.len())
        });

        (0..MACHINES).for_each(|number| self.delete(number));
        (0..150).for_each(|_| self.step());
        self.settle("the pool is as it was", |world| {
            let is_back = |number| {
                let (host, server) = (world.live(number), &world.servers[server_of(number)]);
                host.state() == HostState::Available
                    && host.spec.claim.is_none()
                    && (&server.marker, &server.kubernetes) == (&None, &None)
            };
            world.machines.is_empty() && (USABLE.start..HOSTS).all(is_back)
        });
        self.writes
    }
}

#[test]
fn no_host_goes_to_two_machines_and_every_host_comes_back() {
    for seed in 0..40 {
        println!("seed {seed}");
        World::new(seed, Crashes::Never).live_through();
    }
}

#[test]
fn the_same_holds_with_a_crash_after_every_write() {
    for seed in 40..80 {
        println!("seed {seed}");
        World::new(seed, Crashes::AfterEveryWrite).live_through();
    }
}

#[test]
fn the_same_holds_with_one_crash_after_each_write_in_turn() {
    let calm = |crashes| World { chaos: 0.0, ..World::new(80, crashes) };
    let writes = calm(Crashes::Never).live_through();
    assert!(writes > 50, "{writes}");
    for write in 1..=writes {
        println!("crash after write {write}");
        calm(Crashes::AfterWrite(write)).live_through();
    }
}
