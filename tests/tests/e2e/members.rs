//! Setting up and watching a control plane of several Machines.

use std::time::Duration;

use rudderpost_tests::within;
use serde_json::{Value, json};

use crate::checks;
use crate::world::{KUBERNETES, World};

pub const VIRTUAL_IP: &str = "10.77.0.2";
pub const CONTROL_PLANE: &str = "kcp first-control-plane";
pub const MACHINES: &str = "machines -l cluster.x-k8s.io/control-plane";
/// Several Machines in a row, on two cores.
pub const PATIENCE: Duration = Duration::from_secs(600);

pub fn number(node: &str) -> u32 {
    node["host".len()..].parse().unwrap()
}

impl World {
    /// Cluster `first` with a CNI and one control-plane Machine. Hosts that are down are given up at once.
    pub async fn behind_a_virtual_ip(control_plane_hosts: u32, workers: u32, timeout_seconds: u32) -> Self {
        let mut world = Self::new(control_plane_hosts + workers);
        world.control_plane_hosts = control_plane_hosts;
        world.add_hosts();
        for host in world.get("sshhosts", "{..metadata.name}").split(' ') {
            world.patch(&format!("sshhost {host}"), json!({"releaseTimeoutSeconds": 5}));
        }
        let flags =
            format!("--kubernetes-version {KUBERNETES} --worker-machine-count {workers} --virtual-ip {VIRTUAL_IP}");
        let manifest = world.rudderpost(&format!("generate cluster first {flags} --flavor no-cni")).ok();
        world.up(&manifest.replace("timeoutSeconds: 600", &format!("timeoutSeconds: {timeout_seconds}"))).ok();
        checks::nodes_turn_ready_with_a_cni(&world, "first", workers as usize + 1).await;
        world
    }

    /// For a cluster that has its size: on a loaded machine, a join alone can outlast a short timeout.
    pub fn shorten_health_checks(&self, seconds: u32) {
        let bad =
            ["False", "Unknown"].map(|status| json!({"type": "Ready", "status": status, "timeoutSeconds": seconds}));
        self.patch("mhc first-control-plane first-md-0", json!({"checks": {"unhealthyNodeConditions": bad}}));
    }

    pub fn etcd(&self) -> Value {
        self.json(self.kubectl(&format!("get {CONTROL_PLANE}")))["status"]["etcd"].take()
    }

    /// The lab hosts of the members.
    pub fn members(&self) -> Vec<u32> {
        self.get(CONTROL_PLANE, "{.status.etcd.members[*].name}").split_whitespace().map(number).collect()
    }

    pub fn leader(&self) -> u32 {
        number(self.etcd()["leader"].as_str().unwrap())
    }

    pub fn holds_the_virtual_ip(&self, host: u32) -> bool {
        self.lab.console(host, "ip -o address").contains(&format!(" {VIRTUAL_IP}/"))
    }

    /// Waits until there are so many Machines and members, all healthy and up to date, and `also` holds.
    pub async fn has_members(&self, count: usize, also: impl Fn() -> bool) {
        let mut said = String::new();
        let is_there = async || {
            let control_plane = self.json(self.kubectl(&format!("get {CONTROL_PLANE}")));
            let (status, conditions) = (&control_plane["status"], control_plane["status"]["conditions"].as_array()?);
            let blocker = conditions.iter().find(|it| it["type"] == "Waiting" || it["type"] == "Stalled");
            if let Some(reason) = blocker.and_then(|it| it["reason"].as_str()).filter(|reason| *reason != said) {
                said = reason.to_owned();
                self.step(&format!("  {}", blocker?["message"].as_str()?.lines().next()?));
            }
            let counts = ["replicas", "readyReplicas", "upToDateReplicas"].iter().all(|key| status[key] == count);
            let is_seen = status["observedGeneration"] == control_plane["metadata"]["generation"];
            (is_seen && blocker.is_none() && counts && status["etcd"]["members"].as_array()?.len() == count && also())
                .then_some(())
        };
        within(PATIENCE, &format!("{count} healthy members"), is_there).await;
        // etcd's own word, which does not pass through the product.
        assert_eq!(self.listed_by_etcd(self.members()[0]).matches(", started, ").count(), count);
    }

    pub fn listed_by_etcd(&self, host: u32) -> String {
        let files = "--cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key";
        self.lab.console(host, &format!("cd /etc/kubernetes/pki/etcd && etcdctl {files} member list"))
    }

    pub async fn scale_to(&self, count: usize) {
        self.step(&format!("scaling to {count}"));
        self.kubectl(&format!("scale {CONTROL_PLANE} --replicas {count}")).ok();
        self.has_members(count, || true).await;
    }
}
