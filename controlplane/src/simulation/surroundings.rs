//! All that acts on a Machine besides its control plane: the other controllers, kubeadm and the kubelet.

use rudderpost_api::condition::{
    BOOTSTRAP_WITHHELD, DELETING, HEALTH_CHECK_SUCCEEDED, INFRASTRUCTURE_READY, NODE_READY, OWNER_REMEDIATED, PAUSED,
    STALLED,
};
use rudderpost_api::controlplane::PRE_TERMINATE_HOOK;
use rudderpost_api::core::{Machine, WAITING_FOR_PRE_TERMINATE_HOOK};
use rudderpost_api::{Condition, Conditioned, MetaExt, annotations};
use rudderpost_etcd::MemberId;
use rudderpost_runtime::conditions;
use rudderpost_runtime::simulation::Verb;
use serde_json::json;

use super::etcd::{Health, address, node_name};
use super::{BROKEN, World};

const PODS: [&str; 4] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd"];

/// How far kubeadm has come on a host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Claimed,
    Registered,
    Learner(MemberId),
    Started(MemberId),
    Promoted,
    Done,
    Failed,
    /// It was deleted before it had a host.
    Withheld,
}

impl World {
    /// False if there is nothing to do.
    pub fn surroundings_act(&mut self) -> bool {
        let machines = self.machines();
        let first = self.sim.pick(machines.len().max(1));
        let mut turns = machines[first..].iter().chain(&machines[..first]);
        let has_acted = self.end_a_rest() || turns.any(|it| self.serve(it) || self.run_kubeadm(it) || self.operate(it));
        self.follow_quorum();
        has_acted
    }

    pub(super) fn report(&self, machine: &Machine, found: &[Condition]) {
        let all = conditions::merge(machine.conditions(), found, &[], machine.metadata.generation, self.sim.now());
        self.patch("Machine", machine.name(), json!({"status": {"conditions": all}}));
    }

    fn report_on_server(&self, name: &str, type_: &str) {
        let all = conditions::merge(&[], &[Condition::plain(type_, true)], &[], None, self.sim.now());
        self.patch("Server", name, json!({"status": {"conditions": all}}));
    }

    /// One step of the other controllers.
    fn serve(&mut self, machine: &Machine) -> bool {
        let name = machine.name();
        let exists = |kind| self.sim.management.entry(kind, name).is_some();
        let (is_complete, has_host) = (exists("Server") && exists("KubeadmConfig"), self.stages.contains_key(name));
        if machine.is_deleting() {
            if machine.annotation(PRE_TERMINATE_HOOK).is_none() {
                self.finish_off(name);
            } else if machine.condition(DELETING).is_none() {
                self.report(machine, &[Condition::new(DELETING, true, WAITING_FOR_PRE_TERMINATE_HOOK)]);
            } else if is_complete && !has_host {
                self.report_on_server(name, BOOTSTRAP_WITHHELD);
                self.stages.insert(name.into(), Stage::Withheld);
            } else {
                return false;
            }
        } else if machine.condition(PAUSED).is_none() {
            self.report(machine, &[Condition::plain(PAUSED, false)]);
        } else if self.condemned.contains(name) && machine.condition(OWNER_REMEDIATED).is_none() {
            self.report(machine, &[HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED].map(|it| Condition::plain(it, false)));
        } else if is_complete && machine.spec.bootstrap.data().is_none() {
            self.patch("Machine", name, json!({"spec": {"bootstrap": {"dataSecretName": name}}}));
        } else if is_complete && !has_host {
            let mut etcd = self.etcd.lock();
            let free = etcd.hosts.iter_mut().find(|host| host.machine.is_none() && host.health == Health::Fine);
            let Some(host) = free else { return false };
            host.machine = Some(name.into());
            self.stages.insert(name.into(), Stage::Claimed);
        } else {
            return false;
        }
        true
    }

    fn finish_off(&mut self, name: &str) {
        let host = self.etcd.lock().host_of(name);
        if let Some(host) = host {
            self.etcd.lock().reset(host);
            self.sim.workload.write(Verb::Delete, "Node", &node_name(host), json!({}));
            for pod in PODS {
                self.sim.workload.write(Verb::Delete, "Pod", &format!("{pod}-{}", node_name(host)), json!({}));
            }
        }
        ["Server", "KubeadmConfig"].into_iter().for_each(|kind| self.delete(kind, name));
        self.patch("Machine", name, json!({"metadata": {"finalizers": null}}));
    }

    /// It goes on when its Machine is deleted, as the real one does.
    fn run_kubeadm(&mut self, machine: &Machine) -> bool {
        let name = machine.name();
        let (Some(stage), Some(host)) = (self.stages.get(name).copied(), self.etcd.lock().host_of(name)) else {
            return false;
        };
        if matches!(stage, Stage::Done | Stage::Failed) || (self.holds)(stage) {
            return false;
        }
        let metadata = |kind| self.sim.management.entry(kind, name).unwrap().json;
        let is_broken = metadata("Server")["metadata"]["annotations"][annotations::CLONED_FROM_NAME] == BROKEN;
        let is_init =
            metadata("KubeadmConfig")["spec"]["joinConfiguration"]["controlPlane"].is_null() || self.stages.len() == 1;
        let mut etcd = self.etcd.lock();
        assert!(!is_init || self.stages.len() == 1, "Machine {name} runs a second kubeadm init");
        let next = match stage {
            _ if etcd.hosts[host].health != Health::Fine || !(is_init || etcd.has_quorum()) => None,
            Stage::Claimed => Some(Stage::Registered),
            Stage::Registered => etcd.add_learner(host).map(Stage::Learner),
            Stage::Learner(_) if is_broken => None,
            Stage::Learner(id) => etcd.start(host, id).map(|()| Stage::Started(id)),
            Stage::Started(id) => etcd.promote(id).map(|()| Stage::Promoted),
            _ => Some(Stage::Done),
        };
        drop(etcd);
        self.log(format_args!("{name} on host {host}: {next:?}"));
        let Some(next) = next else {
            self.give_up(name);
            return true;
        };
        self.stages.insert(name.into(), next);
        if next == self.linked_at {
            self.link(machine, host);
        }
        if next == Stage::Done {
            self.register_pods(host);
        }
        true
    }

    pub fn give_up(&mut self, name: &str) {
        self.stages.insert(name.into(), Stage::Failed);
        self.report_on_server(name, STALLED);
    }

    fn link(&self, machine: &Machine, host: usize) {
        self.sim.workload.write(Verb::Create, "Node", &node_name(host), json!({}));
        self.report(machine, &[INFRASTRUCTURE_READY, NODE_READY].map(|it| Condition::plain(it, true)));
        self.patch("Server", machine.name(), json!({"status": {"operations": ["Update"]}}));
        let addresses = json!([{"type": "InternalIP", "address": address(host)}]);
        let status = json!({"nodeRef": {"name": node_name(host)}, "addresses": addresses});
        self.patch("Machine", machine.name(), json!({"spec": {"providerID": machine.name()}, "status": status}));
    }

    fn register_pods(&self, host: usize) {
        let metadata = json!({"namespace": "kube-system"});
        for pod in PODS {
            let body = json!({"metadata": metadata, "status": {"conditions": [{"type": "Ready", "status": "True"}]}});
            self.sim.workload.write(Verb::Create, "Pod", &format!("{pod}-{}", node_name(host)), body);
        }
        let configuration = json!({"metadata": metadata, "data": {"ClusterConfiguration": "{}"}});
        if self.sim.workload.write(Verb::Create, "ConfigMap", "kubeadm-config", configuration) {
            let done =
                conditions::merge(&[], &[Condition::plain("ControlPlaneInitialized", true)], &[], None, self.sim.now());
            let status = json!({"initialization": {"controlPlaneInitialized": true}, "conditions": done});
            self.patch("Cluster", "c", json!({"status": status}));
        }
    }
}
