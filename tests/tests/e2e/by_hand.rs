//! A cluster that Rudderpost has not made, and the commands that adopt and release it.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use rudderpost_tests::{Run, eventually, within};
use serde_json::json;

use crate::checks;
use crate::members::{CONTROL_PLANE, PATIENCE};
use crate::world::{KUBERNETES, NEXT, World, assert_says};

impl World {
    pub fn by_hand(&self, host: u32, step: &str) -> String {
        self.on_console(host, &format!("bash -s {step}")).stdin(include_str!("by-hand.sh")).ok()
    }

    /// On host 1. Its administrator's kubeconfig then serves [`World::workload`].
    pub fn kubeadm_init(&self, flags: &str) {
        self.step("kubeadm init");
        let init = format!("kubeadm init --kubernetes-version {KUBERNETES} --pod-network-cidr 10.244.0.0/16 {flags}");
        self.on_console(1, &init).patience(PATIENCE).ok();
        self.use_admin_conf(1);
        self.workload("apply -f -").stdin(self.lab.cni()).ok();
    }

    pub fn use_admin_conf(&self, host: u32) {
        std::fs::write(self.workload_kubeconfig(), self.lab.console(host, "cat /etc/kubernetes/admin.conf")).unwrap();
    }

    pub fn kubeadm_join(&self, host: u32, flags: &str) {
        self.step(&format!("kubeadm join on host{host}"));
        let join = self.lab.console(1, "kubeadm token create --print-join-command");
        self.on_console(host, &format!("{} {flags}", join.trim())).patience(PATIENCE).ok();
    }

    pub async fn all_pods_are_ready(&self) {
        let wait =
            |what: &str| self.workload(&format!("wait --for=condition=Ready --timeout 10s {what} --all -A")).run();
        let are_ready = || wait("nodes").succeeded() && wait("pods").succeeded();
        within(PATIENCE, "all Nodes and Pods to be Ready", async || are_ready().then_some(())).await;
    }

    pub fn fingerprints(&self, hosts: RangeInclusive<u32>) -> Vec<String> {
        hosts.map(|host| self.by_hand(host, "fingerprint")).collect()
    }

    pub fn adopted_manifest(&self) -> PathBuf {
        self.management.scratch().join("adopted.yaml")
    }

    pub fn with_login(&self, command: Run, hosts: impl IntoIterator<Item = u32>) -> Run {
        let command = command.args(hosts.into_iter().map(|host| self.lab.address(host)));
        command.arg("--identity-file").arg(self.lab.key_path()).arg("--known-hosts").arg(self.lab.known_hosts())
    }

    pub fn adopt(&self, hosts: impl IntoIterator<Item = u32>) -> Run {
        self.with_login(self.rudderpost("adopt first --yes --to").arg(self.adopted_manifest()), hosts)
    }

    /// The report of an adoption that must be refused.
    #[track_caller]
    pub fn obstacles(&self, adopt: Run) -> String {
        let output = adopt.run();
        assert!(
            !output.succeeded() && output.stderr.contains("nothing was changed"),
            "{}{}",
            output.stdout,
            output.stderr
        );
        output.stdout.split_once("Obstacles:").unwrap_or_else(|| panic!("{}", output.stdout)).1.to_owned()
    }

    #[track_caller]
    pub fn plan_is_empty(&self) {
        assert_says(&self.rudderpost("plan -f").arg(self.adopted_manifest()).ok(), "Nothing would change.");
    }

    pub async fn resume_adopted(&self, machines: usize) {
        self.step("resuming");
        self.rudderpost("resume cluster first").ok();
        checks::machines_and_nodes_become_ready(self, machines).await;
        self.kubectl("wait --for=condition=Available --timeout=2m cluster/first").ok();
        let pending = "{..conditions[?(@.type=='EditsPending')].message}{..conditions[?(@.type=='Stalled')].message}";
        assert_eq!(self.get("machines,kcp,md", pending), "");
    }

    /// Edits the manifest as its user would, and waits until all Machines have followed.
    pub async fn upgrade_adopted(&self, machines: usize) {
        self.step("upgrading");
        let manifest = std::fs::read_to_string(self.adopted_manifest()).unwrap().replace(KUBERNETES, NEXT);
        std::fs::write(self.adopted_manifest(), &manifest).unwrap();
        self.rudderpost("up --yes --timeout 40m -f").arg(self.adopted_manifest()).patience(4 * PATIENCE).ok();
        let versions = || self.workload("get nodes --request-timeout 5s -o jsonpath={..kubeletVersion}").run().stdout;
        eventually("the Nodes' versions", async || (versions() == vec![NEXT; machines].join(" ")).then_some(())).await;
    }

    pub async fn add_worker(&self, host: u32, deployment: &str, machines: usize) {
        self.step("adding a worker");
        self.with_login(self.rudderpost("host add"), [host]).ok();
        let replicas: u32 = self.get(&format!("md {deployment}"), "{.spec.replicas}").parse().unwrap();
        self.patch(&format!("md {deployment}"), json!({"replicas": replicas + 1}));
        checks::machines_and_nodes_become_ready(self, machines).await;
    }

    pub fn machine_on(&self, host: u32) -> String {
        self.get(&format!("sshhost {}", self.host_name(host)), "{.spec.claim.machine}")
    }

    pub async fn etcd_tolerates(&self, failures: &str) {
        let tolerated = || self.get(CONTROL_PLANE, "{.status.etcd.failuresTolerated}");
        within(PATIENCE, &format!("etcd to tolerate {failures}"), async || (tolerated() == failures).then_some(()))
            .await;
    }

    /// Neither the management cluster, nor these hosts, nor their cluster has anything of Rudderpost's.
    pub fn is_released(&self, hosts: impl Iterator<Item = u32>) {
        for host in hosts {
            self.lab.console(host, "! ls -d /var/lib/rudderpost && ! ls -d /run/rudderpost");
        }
        let kinds = "clusters,kcp,md,machinesets,machines,kubeadmconfigs,kubeadmconfigtemplates,sshclusters,sshmachines,\
                     sshmachinetemplates,sshhosts,secrets";
        checks::nothing_is_left(self, kinds);
        let left = "get nodes,configmaps,secrets -n kube-system -o jsonpath={.items[*].metadata.name}{..annotations}{..labels}";
        let left = self.workload(left).ok();
        assert!(!left.contains("rudderpost") && !left.contains("cluster.x-k8s.io"), "{left}");
        let token_writers = "get secrets -n kube-system --field-selector type=bootstrap.kubernetes.io/token";
        let token_writers = self.workload(&format!("{token_writers} -o jsonpath={{..manager}}")).ok();
        assert!(token_writers.contains("kubeadm") && !token_writers.contains("rudderpost"), "{token_writers}");
    }
}
