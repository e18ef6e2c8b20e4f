//! The claim protocol between the two planners, under stale reads, crashes and requests that land late.
//!
//! `Server` follows the rules of the scripts in `host/scripts`, which the integration tests check on real hosts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::SignedDuration;
use kube::Resource;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rudderpost_api::MetaExt;
use rudderpost_runtime::{Change, Controller, Plan, conditions};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::fixtures::{self, NOW, edit};
use super::host::{self, Contact, Hosts, credentials::Secrets};
use super::machine::{self, Action, Machines, Pool};
use super::readings::Reading;
use crate::api::{HostState, MachineClaim, SSHHost, SSHMachine};
use crate::host::{Marker, Run};

const HOSTS: usize = 6;
const MACHINES: usize = 8;
/// Shown as Available at first, but another management cluster has marked it since.
const FOREIGN: usize = 0;

#[derive(Default)]
struct Server {
    number: usize,
    marker: Option<String>,
    has_run: bool,
    released: BTreeSet<String>,
}

impl Server {
    fn inspect(&self, claim: Option<&str>) -> Reading {
        let mut reading = fixtures::reading(match self.marker.as_deref() {
            Some(id) if Some(id) == claim => Marker::Ours(if self.has_run { Run::Succeeded } else { Run::NotStarted }),
            Some(id) => Marker::Foreign { holder: id.into() },
            None if claim.is_some_and(|claim| self.released.contains(claim)) => Marker::Released,
            None => Marker::Clean,
        });
        reading.result.as_mut().unwrap().facts = fixtures::facts(self.number);
        reading
    }
}

type Request = Box<dyn FnOnce(&mut World)>;

struct World {
    random: StdRng,
    /// The chance of each fault.
    chaos: f64,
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
    fn new(seed: u64) -> Self {
        let mut servers: Vec<_> = (0..HOSTS).map(|number| Server { number, ..Default::default() }).collect();
        servers[FOREIGN].marker = Some("foreign".into());
        Self {
            random: StdRng::seed_from_u64(seed),
            chaos: 0.25,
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
        }
    }

    /// A crash loses the request; a timeout lets it land at any later time.
    fn send(&mut self, request: impl FnOnce(&mut Self) + 'static) {
        match (self.fault(), self.fault()) {
            (true, _) => {}
            (_, true) => self.in_flight.push(Box::new(request)),
            _ => request(self),
        }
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
            reading: claim.as_ref().map(|claim| self.servers[index(&claim.host)].inspect(Some(&claim.id))),
            ..Default::default()
        };
        let Plan { object, actions, release, .. } = Machines::plan(&snapshot, NOW);
        self.machines.insert(number, Arc::new(object));
        if release {
            self.machines.remove(&number);
        }
        for action in actions {
            let (host, id) = (host.clone(), format!("claim{}", self.random.random::<u64>()));
            let server = host.as_ref().map_or(0, |host| index(host.name()));
            match action {
                Action::Choose { host } => {
                    let claim = Some(MachineClaim { id, host, started: None });
                    Arc::make_mut(self.machines.get_mut(&number).unwrap()).spec.claim = claim;
                }
                Action::ChangeHost(change) => {
                    let read = host.unwrap();
                    self.send(move |world| world.write_host(&read, patched(&*read, &change)));
                }
                Action::Mark(claim) => self.send(move |world| {
                    let server = &mut world.servers[server];
                    if server.marker.is_none() && !server.released.contains(&claim.id) {
                        server.marker = Some(claim.id);
                    }
                }),
                Action::Send => unreachable!("these hosts need no files"),
                Action::Start { claim_id, .. } => self.send(move |world| {
                    let server = &mut world.servers[server];
                    if server.marker == Some(claim_id) && !std::mem::replace(&mut server.has_run, true) {
                        assert!(!world.runs.contains(&format!("m{number}")), "m{number} ran twice");
                        world.runs.push(format!("m{number}"));
                    }
                }),
                Action::DeleteNode(_) | Action::ChangeNode(_) => unreachable!("there are no Nodes"),
            }
        }
    }

    fn host_pass(&mut self, number: usize) {
        let host = self.live(number);
        let claim = host.spec.claim.as_ref();
        let snapshot = host::Snapshot {
            host: host.clone(),
            credentials: Secrets { current: Some(fixtures::credentials("key", true)), unused: Vec::new() },
            holder: claim.and_then(|claim| self.machines.get(&index(&claim.machine)).cloned()),
            contact: Contact::Read(self.servers[number].inspect(claim.map(|claim| &*claim.id))),
            peers: Vec::new(),
            failed_cleaning: None,
            means: None,
        };
        let mut plan = Hosts::plan(&snapshot, NOW);
        plan.status().conditions = conditions::merge(&[], &plan.conditions, &[], host.meta().generation, NOW);
        if plan.hold_status {
            plan.object.status = host.status.clone();
        }
        self.write_host(&host, plan.object);
        if let Some(host::Action::Clean(claim)) = plan.actions.pop() {
            self.send(move |world| {
                let server = &mut world.servers[number];
                if server.marker.take_if(|marker| *marker == claim.id).is_some() {
                    server.has_run = false;
                }
                server.released.insert(claim.id);
                let unclaimed = Arc::unwrap_or_clone(edit(host.clone(), |host| host.spec.claim = None));
                world.send(move |world| world.write_host(&host, unclaimed));
            });
        }
    }

    fn step(&mut self) {
        let pick = self.random.random_range(0..MACHINES + HOSTS + 1);
        if pick < MACHINES {
            self.machine_pass(pick);
        } else if pick < MACHINES + HOSTS {
            self.host_pass(pick - MACHINES);
        } else if !self.in_flight.is_empty() {
            let late = self.random.random_range(..self.in_flight.len());
            self.in_flight.swap_remove(late)(self);
        }

        assert_eq!(self.servers[FOREIGN].marker.as_deref(), Some("foreign"));
        for machine in self.machines.values().filter(|machine| !machine.is_deleting()) {
            if let Some(claim) = machine.spec.claim.as_ref().filter(|claim| claim.has_started()) {
                let number = index(&claim.host);
                assert_eq!(self.servers[number].marker.as_ref(), Some(&claim.id), "{} lost its server", machine.name());
                assert!(self.live(number).phase_of(&claim.id).is_some(), "{} lost its claim", machine.name());
            }
        }
    }

    fn delete(&mut self, number: usize) {
        self.machines
            .entry(number)
            .and_modify(|machine| *machine = fixtures::deleted(machine.clone(), SignedDuration::ZERO));
    }

    fn settle(&mut self, what: &str, done: impl Fn(&Self) -> bool) {
        let chaos = std::mem::take(&mut self.chaos);
        let mut steps = 0..5000;
        while !(self.in_flight.is_empty() && done(self)) {
            assert!(steps.next().is_some(), "never reached: {what}");
            self.step();
        }
        self.chaos = chaos;
    }
}

#[test]
fn no_host_goes_to_two_machines_and_every_host_comes_back() {
    for seed in 0..40 {
        println!("seed {seed}");
        let mut world = World::new(seed);
        for number in 0..2 {
            (0..world.random.random_range(0..150)).for_each(|_| world.step());
            world.delete(number);
        }
        (0..100).for_each(|_| world.step());
        world.settle("five of the six machines that are left have a host", |world| {
            let provisioned = world.machines.values().filter(|machine| machine.spec.provider_id.is_some());
            (world.machines.len(), provisioned.count()) == (MACHINES - 2, HOSTS - 1)
        });

        (0..MACHINES).for_each(|number| world.delete(number));
        (0..150).for_each(|_| world.step());
        world.settle("the pool is as it was", |world| {
            let is_back = |number| {
                let host = world.live(number);
                host.state() == HostState::Available
                    && host.spec.claim.is_none()
                    && world.servers[number].marker.is_none()
            };
            world.machines.is_empty() && (1..HOSTS).all(is_back)
        });
    }
}
