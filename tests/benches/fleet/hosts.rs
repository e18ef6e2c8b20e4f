//! The workloads on lab hosts, over SSH.

use std::time::{Duration, Instant};

use rudderpost_api::Conditioned;
use rudderpost_api::condition::WAITING;
use rudderpost_api::core::Machine;
use rudderpost_tests::{Lab, Management, Run, System, artifacts, within};
use serde_json::{Value, json};

use crate::fleet::VERSION;
use crate::meter::{cpu_seconds, mebibytes};

/// No host may finish before all have begun, so runs that follow one another cannot pass for concurrent ones.
const CLOUD_CONFIG: &str = "#cloud-config\nruncmd: ['echo >>/root/runs', 'until test -e /root/go; do sleep 5; done']";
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
    let mut items = vec![
        secret("key", json!({"ssh-privatekey": lab.private_key()})),
        secret("data", json!({"value": CLOUD_CONFIG})),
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
    let all = async |what, holds: fn(&Machine) -> bool| {
        within(Duration::from_secs(900), what, async || {
            tokio::time::sleep(Duration::from_secs(2)).await;
            management.api::<Machine>().list(&Default::default()).await.ok()?.iter().all(holds).then_some(())
        })
        .await;
        began.elapsed().as_secs_f64()
    };
    let is_running = |it: &Machine| it.condition(WAITING).is_some_and(|it| it.message.contains("runcmd[1]"));
    let running = all("a run on every host", is_running).await;
    for host in 1..=count {
        assert_eq!(lab.console(host, "touch /root/go; wc -l </root/runs").trim(), "1", "runs on host {host}");
    }
    let provisioned = all("every ProviderID", |machine| machine.spec.provider_id.is_some()).await;
    println!(
        "{count} hosts ran their cloud-config at once after {running:.0} s, and were provisioned after {provisioned:.0} s. \
         The manager took {:.1} s of CPU and {:.0} MiB.",
        cpu_seconds(manager.pid()),
        mebibytes(manager.pid(), "VmHWM")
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
