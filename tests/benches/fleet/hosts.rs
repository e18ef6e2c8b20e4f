//! The workloads on lab hosts, over SSH.

use std::time::{Duration, Instant};

use rudderpost_api::core::Machine;
use rudderpost_tests::{Lab, Management, Run, System, artifacts, within};
use serde_json::{Value, json};

use crate::fleet::VERSION;
use crate::meter::{cpu_seconds, mebibytes};

/// Each host's cloud-config takes so long, so that runs which follow one another cannot pass for concurrent ones.
const RUN_SECONDS: u64 = 30;
const ROUNDS: usize = 3;
const CORE: &str = "cluster.x-k8s.io";
const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";

fn object(group: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("{group}/v1beta2"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

/// Bare hosts, from SSHHosts that have never been checked to Machines with a ProviderID.
pub async fn provision(count: u32) {
    let lab = Lab::start_with(count, System::Debian13);
    let management = Management::start().await;
    let mut manager = management.spawn_manager(&["--controllers=core,ssh", "--leader-elect"]);
    manager.wait_for_output("holding the lease");
    let reference = |kind: &str, name: &str| json!({"apiGroup": INFRASTRUCTURE, "kind": kind, "name": name});
    let data = format!("#cloud-config\nruncmd: ['date +%s >>/root/began', 'sleep {RUN_SECONDS}']");
    let mut items = vec![
        secret("key", json!({"ssh-privatekey": lab.private_key()})),
        secret("data", json!({"value": data})),
        object(CORE, "Cluster", "c", json!({"infrastructureRef": reference("SSHCluster", "c")})),
        object(INFRASTRUCTURE, "SSHCluster", "c", json!({"controlPlaneEndpoint": {"host": "127.0.0.1", "port": 1}})),
    ];
    for number in 1..=count {
        let (address, key, name) = (lab.address(number), lab.host_key(number), format!("m{number}"));
        let host = json!({"address": address, "credentialsRef": {"name": "key"}, "hostKeys": [key]});
        let machine = json!({
            "clusterName": "c", "bootstrap": {"dataSecretName": "data"}, "infrastructureRef": reference("SSHMachine", &name),
        });
        items.push(object(INFRASTRUCTURE, "SSHHost", &format!("h{number}"), host));
        items.extend([object(INFRASTRUCTURE, "SSHMachine", &name, json!({})), object(CORE, "Machine", &name, machine)]);
    }
    let (list, began) = (json!({"apiVersion": "v1", "kind": "List", "items": items}), Instant::now());
    management.kubectl(["create", "-f", "-"]).stdin(list.to_string()).ok();
    within(Duration::from_secs(900), "every ProviderID", async || {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let machines = management.api::<Machine>().list(&Default::default()).await.ok()?;
        machines.iter().all(|machine| machine.spec.provider_id.is_some()).then_some(())
    })
    .await;
    let (took, cpu, memory) = (began.elapsed(), cpu_seconds(manager.pid()), mebibytes(manager.pid(), "VmHWM"));

    let start_of = |host| lab.console(host, "cat /root/began").trim().parse().expect("exactly one run on each host");
    let starts: Vec<u64> = (1..=count).map(start_of).collect();
    let running_at = |time: &u64| starts.iter().filter(|start| (**start..**start + RUN_SECONDS).contains(time)).count();
    println!(
        "{count} hosts with a cloud-config of {RUN_SECONDS} s were provisioned in {:.0} s, up to {} at once. The manager \
         took {cpu:.1} s of CPU and {memory:.0} MiB.",
        took.as_secs_f64(),
        starts.iter().map(running_at).max().unwrap_or(0)
    );
}

/// One control plane and two workers, in turns by a script and by `up`, each time on new hosts.
pub fn against_kubeadm() {
    println!("| Round | Script, s | `up`, s |\n|---|--:|--:|");
    let (mut scripted, mut managed) = (0.0, 0.0);
    for round in 1..=ROUNDS {
        let [script, up] = [by_script, by_up].map(|way| way(&Lab::start(3)).as_secs_f64());
        println!("| {round} | {script:.1} | {up:.1} |");
        (scripted, managed) = (scripted + script, managed + up);
    }
    println!("\nIn sum, `up` takes {:+.0}%.", (managed / scripted - 1.0) * 100.0);
}

fn by_script(lab: &Lab) -> Duration {
    let script = Run::new("bash", ["-c", include_str!("kubeadm.sh"), "kubeadm.sh", VERSION]);
    let script = script.arg(lab.key_path()).arg(lab.known_hosts()).args([1, 2, 3].map(|host| lab.address(host)));
    let began = Instant::now();
    script.ok();
    began.elapsed()
}

fn by_up(lab: &Lab) -> Duration {
    let management = Management::unstarted();
    let rudderpost = |line: String| management.rudderpost(line.split(' ')).env("RUDDERPOST_ARTIFACTS", artifacts());
    for (role, host) in [("control-plane", 1), ("worker", 2), ("worker", 3)] {
        let add = rudderpost(format!("host add --role {role} {}", lab.address(host)));
        add.arg("--identity-file").arg(lab.key_path()).arg("--known-hosts").arg(lab.known_hosts()).ok();
    }
    let generate =
        format!("generate cluster c --kubernetes-version {VERSION} --worker-machine-count 2 --flavor no-cni");
    let (manifest, began) = (rudderpost(generate).ok(), Instant::now());
    rudderpost("up -f -".into()).stdin(manifest).ok();
    let took = began.elapsed();
    if std::env::var_os("BENCH_DETAIL").is_some() {
        eprintln!("{}", rudderpost("logs manager".into()).ok());
    }
    took
}
