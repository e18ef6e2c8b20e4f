//! A user with some hosts and no Kubernetes yet. The first hosts are for the control plane.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rudderpost_tests::{Firmware, Lab, Management, PATIENCE, Run, artifacts, eventually, within};
use serde_json::{Value, json};

/// The version on the lab's hosts.
pub const KUBERNETES: &str = "v1.33.4";
/// The one that they can be upgraded to.
pub const NEXT: &str = "v1.34.3";

pub struct World {
    // Before the lab, so that it stops while its hosts are still there.
    pub management: Management,
    pub lab: Lab,
    pub hosts: u32,
    pub control_plane_hosts: u32,
    /// The artifact source of every command.
    pub artifacts: PathBuf,
    started: Instant,
}

impl World {
    pub fn new(hosts: u32) -> Self {
        Self::in_lab(Lab::start(hosts), hosts)
    }

    pub fn in_lab(lab: Lab, hosts: u32) -> Self {
        Self {
            started: Instant::now(),
            lab,
            management: Management::unstarted(),
            hosts,
            control_plane_hosts: 1,
            artifacts: artifacts().into(),
        }
    }

    pub fn step(&self, what: &str) {
        eprintln!("[{:3}s] {what}", self.started.elapsed().as_secs());
    }

    /// In these three, `line` is split at spaces.
    pub fn rudderpost(&self, line: &str) -> Run {
        self.management.rudderpost(line.split(' ')).env("RUDDERPOST_ARTIFACTS", &self.artifacts)
    }

    pub fn kubectl(&self, line: &str) -> Run {
        self.management.kubectl(line.split(' '))
    }

    /// kubectl for the cluster that [`World::use_cluster`] chose.
    pub fn workload(&self, line: &str) -> Run {
        self.kubectl(line).env("KUBECONFIG", self.workload_kubeconfig())
    }

    pub fn use_cluster(&self, name: &str) {
        std::fs::write(self.workload_kubeconfig(), self.rudderpost(&format!("get kubeconfig {name}")).ok()).unwrap();
    }

    pub fn workload_kubeconfig(&self) -> PathBuf {
        self.management.scratch().join("workload.kubeconfig")
    }

    #[track_caller]
    pub fn json(&self, command: Run) -> Value {
        serde_json::from_str(&command.args(["-o", "json"]).ok()).unwrap()
    }

    #[track_caller]
    pub fn items(&self, command: Run) -> Vec<Value> {
        self.json(command)["items"].as_array().unwrap().clone()
    }

    pub fn get(&self, what: &str, path: &str) -> String {
        self.kubectl(&format!("get {what} -o")).arg(format!("jsonpath={path}")).ok()
    }

    pub async fn waits_for(&self, what: &str, text: &str) {
        let says = || self.get(what, "{..conditions[?(@.type=='Waiting')].message}").contains(text);
        eventually(&format!("{what} to wait for {text}"), async || says().then_some(())).await;
    }

    pub async fn stalls_with(&self, what: &str, text: &str) -> String {
        let says = || self.get(what, "{..conditions[?(@.type=='Stalled')].message}");
        let stalled = async || Some(says()).filter(|message| message.contains(text));
        within(2 * PATIENCE, &format!("{what} to stall with {text}"), stalled).await
    }

    pub fn patch(&self, what: &str, spec: Value) {
        self.kubectl(&format!("patch {what} --type=merge -p")).arg(json!({"spec": spec}).to_string()).ok();
    }

    pub fn always_replace(&self) {
        self.patch("sshmachinetemplates first-control-plane first-md-0", json!({"updatePolicy": null}));
    }

    /// An unhealthy Machine is replaced at once: without a repair first, and without an approval.
    pub fn replace_unhealthy_machines(&self) {
        self.patch("sshmachinetemplates first-control-plane first-md-0", json!({"unhealthyReplacement": "Automatic"}));
        self.patch("mhc first-control-plane first-md-0", json!({"remediation": {"templateRef": null}}));
    }

    /// The supervisor starts another.
    pub fn kill_the_manager(&self) {
        self.step("killing the manager");
        let manager = self.json(self.rudderpost("local status"))["components"][3]["pid"].to_string();
        Run::new("kill", ["-KILL", &manager]).ok();
    }

    /// Kills the manager, and waits until each controller of the next has been at work for a while.
    pub async fn restart_the_manager(&self) {
        let leases = || {
            self.items(self.kubectl("get leases --all-namespaces"))
                .into_iter()
                .filter(|it| it["metadata"]["name"].as_str().unwrap().starts_with("rudderpost"))
        };
        let holders: Vec<Value> = leases().map(|lease| lease["spec"]["holderIdentity"].clone()).collect();
        let is_at_work = |lease: Value| {
            let time = |key: &str| lease["spec"][key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
            !holders.contains(&lease["spec"]["holderIdentity"])
                && time("renewTime").duration_since(time("acquireTime")).as_secs() >= 10
        };
        assert_eq!(holders.len(), 6);
        self.kill_the_manager();
        eventually("a new manager", async || leases().all(is_at_work).then_some(())).await;
    }

    /// Waits until the Node has been without its kubelet for so long.
    pub async fn is_silent_for(&self, node: &str, seconds: u32) {
        let silence = || {
            let ready =
                self.workload(&format!("get node {node} -o jsonpath={{..conditions[?(@.type=='Ready')]}}")).run();
            let ready: Value = serde_json::from_str(&ready.stdout).ok()?;
            let since: jiff::Timestamp = ready["lastTransitionTime"].as_str()?.parse().ok()?;
            (ready["status"] == "Unknown").then(|| jiff::Timestamp::now().duration_since(since).as_secs())
        };
        eventually("the time to pass", async || silence().filter(|lasted| *lasted > seconds.into())).await;
    }

    /// The name of a lab host's SSHHost.
    pub fn host_name(&self, host: u32) -> String {
        self.lab.address(host).replace('.', "-")
    }

    /// Changes if any Machine is replaced, or any Node registers anew.
    pub fn identities(&self) -> [String; 2] {
        let path = "{range .items[*]}{.metadata.uid} {.metadata.deletionTimestamp} {.spec.providerID} {end}";
        [self.get("machines", path), self.workload("get nodes -o").arg(format!("jsonpath={path}")).ok()]
    }

    pub fn cordoned(&self) -> String {
        self.workload("get nodes -o jsonpath={.items[?(@.spec.unschedulable)].metadata.name}").ok()
    }

    pub fn boot_id(&self, host: u32) -> String {
        self.lab.console(host, "cat /proc/sys/kernel/random/boot_id")
    }

    /// Gives each host a BMC, and has it come back from a reboot.
    pub fn firmware(&self) -> Firmware {
        let firmware = Firmware::start(&self.lab, self.hosts);
        self.kubectl("create secret generic bmc --from-literal username=admin --from-literal password=secret").ok();
        for host in 1..=self.hosts {
            self.patch(&format!("sshhost {}", self.host_name(host)), json!({"bmc": firmware.bmc(host, "bmc")}));
        }
        firmware
    }

    /// The lab's own Pod network has routes that would compete with a CNI's.
    pub fn remove_pod_routes(&self, hosts: impl Iterator<Item = u32>) {
        hosts.for_each(|host| drop(self.lab.console(host, "ip route flush root 10.244.0.0/16")));
    }

    pub fn holders_of(&self, address: &str, hosts: impl Iterator<Item = u32>) -> Vec<u32> {
        hosts.filter(|host| self.lab.console(*host, "ip -o address").contains(&format!(" {address}/"))).collect()
    }

    pub fn nodes(&self) -> String {
        self.workload("get nodes -o jsonpath={..metadata.name}").ok()
    }

    /// This starts the local management cluster, unless it runs.
    pub fn add_hosts(&self) {
        self.step("adding hosts");
        for command in self.host_add_commands() {
            command.ok();
        }
    }

    /// The same SSHHosts and their Secret, as a manifest.
    pub fn hosts_as_yaml(&self) -> String {
        let mut documents: Vec<String> = Vec::new();
        for command in self.host_add_commands() {
            let yaml = command.args(["--dry-run", "-o", "yaml"]).ok();
            for document in yaml.split("---\n").filter(|document| !document.is_empty()) {
                // Each command prints the Secret that they share.
                if !documents.iter().any(|known| known == document) {
                    documents.push(document.to_owned());
                }
            }
        }
        documents.join("---\n")
    }

    fn host_add_commands(&self) -> Vec<Run> {
        let add = |role: &str, hosts: std::ops::RangeInclusive<u32>| {
            let command = self.rudderpost(&format!("host add --role {role}"));
            let command = command.args(hosts.map(|host| self.lab.address(host)));
            command.arg("--identity-file").arg(self.lab.key_path()).arg("--known-hosts").arg(self.lab.known_hosts())
        };
        let workers =
            (self.hosts > self.control_plane_hosts).then(|| add("worker", self.control_plane_hosts + 1..=self.hosts));
        [add("control-plane", 1..=self.control_plane_hosts)].into_iter().chain(workers).collect()
    }

    pub fn generate(&self, name: &str, workers: u32) -> String {
        let flags = format!("--kubernetes-version {KUBERNETES} --worker-machine-count {workers} --flavor no-cni");
        self.rudderpost(&format!("generate cluster {name} {flags}")).ok()
    }

    /// The manifest with the lab's CNI as an Addon.
    pub fn with_cni(&self, manifest: &str) -> String {
        format!("{manifest}---\n{}", self.lab.cni_addon())
    }

    pub fn up(&self, manifest: &str) -> Run {
        self.step("rudderpost up");
        let file = self.management.scratch().join("cluster.yaml");
        std::fs::write(&file, manifest).unwrap();
        self.rudderpost("up --timeout 8m -f").arg(file).patience(Duration::from_secs(540))
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        if self.workload_kubeconfig().exists() {
            let overview = self.workload("get nodes,pods --all-namespaces -o wide --request-timeout 5s");
            eprintln!("--- workload cluster\n{}", overview.best_effort());
        }
        for host in 1..=self.hosts {
            let journal = self.lab.command(["console", &host.to_string(), "journalctl --no-pager --lines 15"]);
            eprintln!("--- host{host}\n{}", journal.best_effort());
        }
    }
}

#[track_caller]
pub fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "this does not say {expected:?}:\n{text}");
}
