//! The manager as a process: leases, probes, metrics, logs and shutdown.

use std::io::{Read, Write};
use std::net::TcpStream;

use rudderpost_api::Conditioned;
use rudderpost_api::core::Machine;
use rudderpost_tests::{Management, Process, eventually};
use serde_json::{Value, json};

use crate::core::world::{core, machine_spec, reference};

fn start(management: &Management) -> Process {
    let listen = ["--health-addr=127.0.0.1:0", "--diagnostics-address=127.0.0.1:0"];
    let mut manager = management
        .spawn_manager(&[&listen[..], &["--controllers=core", "--leader-elect", "--logging-format=json"]].concat());
    manager.wait_for_output("--diagnostics-address");
    manager
}

fn log(manager: &Process) -> Vec<Value> {
    let text = manager.stderr();
    let whole_lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn get(manager: &Process, path: &str) -> String {
    let flag = if path == "/metrics" { "--diagnostics-address" } else { "--health-addr" };
    let line = log(manager).into_iter().find(|line| line["flag"] == flag).unwrap();
    let mut stream = TcpStream::connect(line["address"].as_str().unwrap()).unwrap();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

async fn serves(manager: &Process, path: &str, text: &str) {
    eventually(&format!("{text} in {path}"), async || get(manager, path).contains(text).then_some(())).await;
}

async fn leads(manager: &Process, leading: bool) {
    serves(manager, "/metrics", &format!("rudderpost_leader{{controller=\"core\"}} {}", u8::from(leading))).await;
}

fn add_machine(management: &Management, name: &str) {
    management.apply(&core("Machine", name, machine_spec(reference("SSHMachine", name))).to_string());
}

async fn reconciled(management: &Management, name: &str) {
    management.wait_for::<Machine>(name, "a status", |machine| machine.condition("Waiting").is_some()).await;
}

fn mentions(manager: &Process, machine: &str) -> bool {
    log(manager).iter().any(|line| line["span"]["machine"] == machine && line["span"]["cluster"] == "c")
}

#[tokio::test]
async fn only_the_leader_acts_and_it_hands_over_at_shutdown() {
    let management = Management::start().await;
    let mut first = start(&management);
    leads(&first, true).await;
    let mut second = start(&management);
    second.wait_for_output("standing by");
    serves(&second, "/readyz", "200 OK").await;
    assert!(get(&first, "/healthz").contains("200 OK"));

    add_machine(&management, "early");
    reconciled(&management, "early").await;
    serves(&first, "/metrics", "rudderpost_reconcile_total{kind=\"Machine\",result=\"waiting\"}").await;
    assert!(mentions(&first, "early") && !get(&second, "/metrics").contains("rudderpost_reconcile_total{"));

    first.terminate().ok();
    let holder = management
        .kubectl(["-n=kube-system", "get", "lease/rudderpost-core", "-o=jsonpath={.spec.holderIdentity}"])
        .ok();
    assert!(!holder.contains(&format!("_{}_", first.pid())), "the lease was not given up: {holder}");
    add_machine(&management, "late");
    reconciled(&management, "late").await;
    eventually("the standby's log", async || mentions(&second, "late").then_some(())).await;
}

#[tokio::test]
async fn a_leader_that_cannot_renew_stops_acting_until_it_can() {
    let management = Management::start().await;
    let mut manager = start(&management);
    leads(&manager, true).await;

    // Only the Lease is out of reach, so nothing but the election can keep the manager from writing.
    let rules = json!([{"apiGroups": ["coordination.k8s.io"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["leases"]}]);
    let policy = json!({
        "matchConstraints": {"resourceRules": rules},
        "validations": [{"expression": "object.metadata.name != 'rudderpost-core'"}],
    });
    let binding = json!({"policyName": "freeze", "validationActions": ["Deny"]});
    for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)] {
        let object = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "freeze"}, "spec": spec});
        management.apply(&object.to_string());
    }
    manager.wait_for_output("lost the lease");
    leads(&manager, false).await;
    add_machine(&management, "m");
    let refusals = || {
        let metrics = management.kubectl(["get", "--raw=/metrics"]).ok();
        let is_refusal =
            |line: &&str| line.starts_with("apiserver_request_total{code=\"422\"") && line.contains("\"leases\"");
        metrics.lines().find(is_refusal).unwrap().rsplit(' ').next().unwrap().parse::<u32>().unwrap()
    };
    let before = refusals();
    eventually("two more attempts at the lease", async || (refusals() >= before + 2).then_some(())).await;
    assert_eq!(management.api::<Machine>().get("m").await.unwrap().status, None);

    management.kubectl(["delete", "validatingadmissionpolicybinding", "freeze"]).ok();
    reconciled(&management, "m").await;

    let unlock = "rudderpost.cluster.x-k8s.io/unlocked=true";
    management.kubectl(["annotate", "crd", "machinehealthchecks.cluster.x-k8s.io", unlock]).ok();
    management.kubectl(["delete", "crd", "machinehealthchecks.cluster.x-k8s.io"]).ok();
    serves(&manager, "/readyz", "cannot watch machinehealthchecks").await;
    assert!(get(&manager, "/readyz").contains("503"));
}
