//! One simulated cluster: the Nodes, static Pods and etcd members that its servers would produce.

pub mod etcd;
mod kubelet;
pub mod query;
pub mod store;

use std::collections::BTreeMap;

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use self::etcd::Etcd;
use self::store::Store;
use crate::api::Outage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Ready,
    NotReady,
    Off,
}

/// A server that has booted.
#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub name: String,
    pub provider_id: String,
    pub version: String,
    pub is_control_plane: bool,
    /// Its Machine is being deleted, and the control plane has removed its etcd member.
    pub has_left_etcd: bool,
    pub health: Health,
}

pub struct Simulator {
    state: Mutex<State>,
    /// `None` while the API answers.
    pub outage: watch::Sender<Option<Outage>>,
}

pub struct State {
    pub store: Store,
    /// `None` if it is external.
    pub etcd: Option<Etcd>,
    /// Includes deleted servers while their Nodes exist.
    servers: BTreeMap<String, Server>,
    requested_outage: Option<Outage>,
}

impl Default for Simulator {
    fn default() -> Self {
        let (store, etcd) = (Store::new(Timestamp::now()), Some(Etcd::default()));
        let state = Mutex::new(State { store, etcd, servers: BTreeMap::new(), requested_outage: None });
        Self { state, outage: watch::Sender::new(Some(Outage::Refuse)) }
    }
}

impl Simulator {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// A server that was here and is not among `servers` has been switched off.
    pub fn run(&self, servers: Vec<Server>, outage: Option<Outage>) {
        let mut guard = self.state();
        let state = &mut *guard;
        state.requested_outage = outage;
        let mut wanted: BTreeMap<String, Server> = servers.into_iter().map(|it| (it.name.clone(), it)).collect();
        state.servers.retain(|name, known| {
            let same = wanted.get(name).is_some_and(|it| it.provider_id == known.provider_id);
            let current = same.then(|| wanted.remove(name)).flatten();
            let health = current.map_or(Health::Off, |it| it.health);
            if std::mem::replace(&mut known.health, health) != health {
                kubelet::report(&mut state.store, known);
            }
            same || kubelet::is_registered(&state.store, known)
        });
        state.follow_members();
        // The first servers come all at once: one at `kubeadm init`, or all that there are after a restart.
        let is_first = state.servers.is_empty();
        let first = wanted.values().find(|it| it.is_control_plane).filter(|_| is_first);
        first.into_iter().for_each(|server| kubelet::initialize(&mut state.store, server));
        if first.is_some() || state.is_serving() {
            for (name, server) in wanted {
                kubelet::register(&mut state.store, &server, state.etcd.is_some());
                if let Some(etcd) = state.etcd.as_mut().filter(|_| server.is_control_plane && !server.has_left_etcd) {
                    etcd.add(&server);
                }
                state.servers.insert(name, server);
            }
        }
        kubelet::remove_expired_tokens(&mut state.store, Timestamp::now());
        self.update_health(state);
    }

    /// After a change to the servers or to etcd's members.
    pub fn update_health(&self, state: &mut State) {
        state.follow_members();
        for server in state.servers.values().filter(|server| server.is_control_plane) {
            let is_member = state.etcd.as_ref().is_none_or(|etcd| etcd.member(&server.name).is_some());
            kubelet::report_static_pods(&mut state.store, server, is_member);
        }
        let outage = state.requested_outage.or((!state.is_serving()).then_some(Outage::Refuse));
        self.outage.send_if_modified(|current| std::mem::replace(current, outage) != outage);
    }
}

impl State {
    pub fn is_on(&self, server: &str) -> bool {
        self.servers.get(server).is_some_and(|server| server.health != Health::Off)
    }

    /// The oldest Kubernetes version in the control plane.
    pub fn version(&self) -> Option<&str> {
        self.servers.values().filter(|it| it.is_control_plane).map(|it| it.version.as_str()).min()
    }

    fn follow_members(&mut self) {
        if let Some(etcd) = &mut self.etcd {
            etcd.follow(|name| self.servers.get(name).is_some_and(|server| server.health != Health::Off));
        }
    }

    fn is_serving(&self) -> bool {
        match &self.etcd {
            Some(etcd) => etcd.leader.is_some(),
            None => self.servers.values().any(|server| server.is_control_plane && server.health != Health::Off),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::store::{Key, NODES, PODS};
    use super::*;

    fn server(name: &str, health: Health) -> Server {
        let (name, is_control_plane) = (name.to_owned(), name.starts_with("cp"));
        Server {
            provider_id: name.clone(),
            name,
            version: "v1.34.3".into(),
            is_control_plane,
            has_left_etcd: false,
            health,
        }
    }

    fn well(names: &[&str]) -> Vec<Server> {
        names.iter().map(|name| server(name, Health::Ready)).collect()
    }

    fn readiness(simulator: &Simulator, key: Key) -> Option<String> {
        let object = simulator.state().store.get(&key)?;
        let ready = object["status"]["conditions"].as_array()?.iter().find(|it| it["type"] == "Ready")?;
        Some(ready["status"].as_str()?.to_owned())
    }

    #[test]
    fn the_api_answers_only_with_a_majority_and_nothing_joins_without_one() {
        let simulator = Simulator::default();
        let answers = |servers| {
            simulator.run(servers, None);
            simulator.outage.borrow().is_none()
        };
        assert!(!answers(well(&["worker"])));
        assert!(answers(well(&["cp1", "cp2", "cp3"])) && answers(well(&["cp2", "cp3"])));
        assert!(!answers(well(&["cp3", "cp4", "cp5"])));
        assert_eq!(readiness(&simulator, Key::new(NODES, "", "cp4")), None);
        assert!(answers(well(&["cp1", "cp3", "cp4"])));
        assert_eq!(readiness(&simulator, Key::new(NODES, "", "cp4")).unwrap(), "True");
    }

    #[test]
    fn a_server_that_goes_leaves_a_silent_node_and_a_deleted_node_stays_away() {
        let (simulator, node) = (Simulator::default(), |name| Key::new(NODES, "", name));
        simulator.run(well(&["cp", "a", "b", "c"]), None);
        simulator.state().store.remove(&node("b"));
        simulator.run([well(&["cp", "b"]), vec![server("c", Health::NotReady)]].concat(), None);
        let seen = ["a", "b", "c"].map(|name| readiness(&simulator, node(name)));
        assert_eq!(seen, [Some("Unknown".into()), None, Some("False".into())]);
    }

    #[test]
    fn after_a_restart_a_member_that_was_removed_is_not_back() {
        let simulator = Simulator::default();
        simulator.run(
            vec![Server { has_left_etcd: true, ..server("cp1", Health::Ready) }, server("cp2", Health::Ready)],
            None,
        );
        assert_eq!(simulator.state().etcd.as_ref().unwrap().members.len(), 1);
        let pods =
            ["etcd-cp1", "etcd-cp2"].map(|name| readiness(&simulator, Key::new(PODS, "kube-system", name)).unwrap());
        assert_eq!(pods, ["False", "True"]);
    }
}
