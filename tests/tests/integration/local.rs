//! `rudderpost local`.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use rudderpost_tests::{Management, Run, artifacts, eventually};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

fn status(local: &Management) -> Value {
    let output = local.rudderpost(["local", "status", "-o", "json"]).run();
    let status: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(output.succeeded(), status["state"] == "Running", "{output:?}");
    status
}

fn pids(status: &Value) -> Vec<u64> {
    let components = status["components"].as_array().unwrap().iter().map(|component| &component["pid"]);
    components.chain([&status["supervisorPid"]]).filter_map(Value::as_u64).collect()
}

fn kill(pid: &Value) {
    kill_process(Pid::from_raw(pid.as_i64().unwrap() as i32).unwrap(), Signal::KILL).unwrap();
}

/// Zombies have no command line.
fn processes_in(folder: &Path) -> usize {
    let lines =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    lines.filter(|line| String::from_utf8_lossy(line).contains(folder.to_str().unwrap())).count()
}

fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[track_caller]
fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "{text:?} does not say {expected:?}");
}

#[tokio::test]
async fn racing_starts_give_one_cluster_that_is_kept_alive() {
    let local = Management::unstarted();
    let start = || local.rudderpost(["local", "start"]);
    let mut interrupted = start().spawn();
    interrupted.wait_for_output("Starting");
    interrupted.kill();
    for mut racer in [start().spawn(), start().spawn(), start().spawn()] {
        racer.wait().ok();
    }
    let first = status(&local);
    assert_eq!(first["state"], "Running");
    assert_eq!((pids(&first).len(), processes_in(&local.state_dir())), (5, 5));
    start().ok();
    let copy = local.scratch().join("copy");
    fs::create_dir(&copy).unwrap();
    for name in ["format.json", "run.json"] {
        fs::copy(local.state_dir().join(name), copy.join(name)).unwrap();
    }
    local.rudderpost(["local", "stop", "--state-dir"]).arg(copy).ok();
    assert_eq!(pids(&status(&local)), pids(&first));

    kill(&first["components"][2]["pid"]);
    let restarted = |now: &Value| now["state"] == "Running" && now["components"][2]["restarts"] == 1;
    let second = eventually("a restart", async || Some(status(&local)).filter(restarted)).await;
    assert_eq!(second["components"][1], first["components"][1]);

    kill(&second["supervisorPid"]);
    eventually("no supervisor", async || (status(&local)["state"] == "Unsupervised").then_some(())).await;
    local.rudderpost(["local", "start", "--no-manager"]).ok();
    let third = status(&local);
    assert_eq!((pids(&third).len(), processes_in(&local.state_dir())), (4, 4));

    kill(&third["supervisorPid"]);
    local.rudderpost(["local", "stop"]).ok();
    assert_eq!(processes_in(&local.state_dir()), 0);
    assert_eq!(status(&local)["state"], "Stopped");
}

#[tokio::test]
async fn a_restart_keeps_objects_and_free_ports_and_repairs_programs() {
    let mut local = Management::start().await;
    let state = local.state_dir();
    local.kubectl(["create", "configmap", "kept"]).ok();
    let kubeconfig = local.rudderpost(["local", "kubeconfig"]).ok();
    assert_eq!(kubeconfig, fs::read_to_string(local.kubeconfig()).unwrap());
    assert_eq!(local.rudderpost(["local", "kubeconfig", "--path"]).ok().trim(), local.kubeconfig().to_str().unwrap());
    let before = read_json(state.join("ports.json"));

    local.rudderpost(["local", "stop"]).ok();
    assert_eq!(processes_in(&state), 0);
    assert_says(&local.rudderpost(["local", "stop"]).run().stderr, "No local management cluster is running");

    let _squatter = TcpListener::bind(format!("127.0.0.1:{}", before["etcdPeer"])).unwrap();
    fs::write(state.join("bin/etcd"), "damaged").unwrap();
    let output = local.rudderpost(["local", "start", "--no-manager"]).run();
    assert_eq!(output.stderr.matches("Getting ").count(), 1, "{output:?}");
    output.ok();
    assert_ne!(read_json(state.join("ports.json"))["etcdPeer"], before["etcdPeer"]);
    assert_eq!(local.rudderpost(["local", "kubeconfig"]).ok(), kubeconfig);
    local.connect().await;
    local.api::<ConfigMap>().get("kept").await.unwrap();
}

#[tokio::test]
async fn it_serves_only_its_owner_and_collects_garbage_of_our_kinds() {
    let local = Management::start().await;
    let state = local.state_dir();
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&state), mode(&local.kubeconfig())), (0o700, 0o600));

    let sockets = Run::new("ss", ["--no-header", "--listening", "--tcp", "--numeric", "--processes"]).ok();
    let ours = pids(&status(&local));
    let ours = sockets.lines().filter(|line| ours.iter().any(|pid| line.contains(&format!("pid={pid},"))));
    let addresses: Vec<_> = ours.map(|line| line.split_whitespace().nth(3).unwrap()).collect();
    assert_eq!(addresses.len(), 3, "{sockets}");
    assert!(addresses.iter().all(|address| address.starts_with("127.0.0.1:")), "{addresses:?}");

    let ports = read_json(state.join("ports.json"));
    let get = |port: &str, identity: Option<&str>| {
        let url = format!("https://127.0.0.1:{}/version", ports[port]);
        let file = |extension| Some(state.join(format!("pki/{}.{extension}", identity?)));
        let identity = file("crt").zip(file("key")).map(|(crt, key)| ["--cert".into(), crt, "--key".into(), key]);
        Run::new("curl", ["--silent", "--fail", "--insecure", "--http1.1", &url])
            .args(identity.into_iter().flatten())
            .run()
    };
    for (port, right, wrong) in
        [("apiServer", "admin", "etcd-client"), ("etcd", "etcd-client", "admin"), ("etcdPeer", "etcd", "admin")]
    {
        get(port, Some(right)).ok();
        get(port, Some(wrong)).fails();
        get(port, None).fails();
    }
    assert_says(&local.kubectl(["get", "secrets", "--as", "nobody"]).fails(), "Forbidden");

    let (version, kind) = ("cluster.x-k8s.io/v1beta2", "Cluster");
    let infrastructure = json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "SSHCluster", "name": "a"});
    let spec = json!({"infrastructureRef": infrastructure});
    local.apply(&json!({"apiVersion": version, "kind": kind, "metadata": {"name": "a"}, "spec": spec}).to_string());
    let uid = local.api::<rudderpost_api::core::Cluster>().get("a").await.unwrap().uid();
    let owner = json!({"apiVersion": version, "kind": kind, "name": "a", "uid": uid});
    let metadata = json!({"name": "owned", "ownerReferences": [owner]});
    local.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).to_string());
    local.kubectl(["delete", "cluster", "a"]).ok();
    local.wait_gone::<ConfigMap>("owned").await;
}

#[test]
fn the_managers_ports_answer_another_user_only_with_the_token() {
    let local = Management::unstarted();
    local.rudderpost(["local", "start", "--controllers", "core"]).ok();
    let metrics = status(&local)["metrics"].as_str().unwrap().to_owned();
    let health = format!("http://127.0.0.1:{}", read_json(local.state_dir().join("ports.json"))["managerHealth"]);
    let code = |user: &str, url: &str, token: &str| {
        let curl = Run::new("setpriv", ["--reuid", user, "curl", "--silent", "--output", "/dev/null", url]);
        curl.args(["--write-out", "%{http_code}", "--header", &format!("Authorization: Bearer {token}")]).ok()
    };
    for url in [&metrics, &format!("{health}/readyz"), &format!("{health}/healthz")] {
        assert_eq!([code("0", url, ""), code("65534", url, ""), code("65534", url, "wrong")], ["200", "403", "403"]);
    }
    let token = fs::read_to_string(local.state_dir().join("metrics-token")).unwrap();
    assert_eq!(code("65534", &metrics, &token), "200");
}

#[tokio::test]
async fn a_copy_of_the_folder_does_not_start_beside_the_original() {
    let (original, copy) = (Management::start().await, Management::unstarted());
    Run::new("cp", ["--archive"]).args([original.state_dir(), copy.state_dir()]).ok();
    assert_says(&copy.rudderpost(["local", "start", "--no-manager"]).fails(), "both would manage the same hosts");
    assert_eq!(processes_in(&copy.state_dir()), 0);
    assert_eq!(status(&original)["state"], "Running");
}

#[test]
fn a_component_that_cannot_start_is_reported_and_nothing_stays_behind() {
    let local = Management::unstarted();
    let error = local.rudderpost(["local", "start", "--controllers", "core,typo"]).fails();
    assert_says(&error, "typo");
    assert_eq!(processes_in(&local.state_dir()), 0);

    let mirror = local.scratch().join("mirror");
    let mut manifest = read_json(artifacts().join("manifest.json"));
    fs::create_dir(&mirror).unwrap();
    fs::write(mirror.join("broken"), "#!/bin/sh\necho 'the disk is on fire' >&2\nexit 3\n").unwrap();
    let sum = Run::new("sha256sum", [mirror.join("broken")]).ok();
    for entry in manifest["artifacts"].as_array_mut().unwrap() {
        (entry["path"], entry["sha256"]) = ("broken".into(), sum[..64].into());
    }
    fs::write(mirror.join("manifest.json"), manifest.to_string()).unwrap();
    let local = Management::unstarted();
    let error = local.rudderpost(["local", "start", "--artifacts"]).arg(&mirror).fails();
    assert_says(&error, "etcd ended with exit status: 3");
    assert_says(&error, "the disk is on fire");
    assert_eq!(processes_in(&local.state_dir()), 0);
}

#[test]
fn refuses_a_bad_source_a_foreign_folder_and_a_newer_format() {
    let local = Management::unstarted();
    let state = local.state_dir();
    let start = || local.rudderpost(["local", "start"]);
    assert_says(&start().arg("--artifacts").arg(local.scratch()).fails(), "manifest.json");
    assert_says(&local.rudderpost(["local", "kubeconfig"]).fails(), "rudderpost local start");
    assert_eq!(status(&local)["state"], "Stopped");
    local.rudderpost(["local", "stop"]).ok();
    assert!(!state.exists());

    fs::create_dir(&state).unwrap();
    fs::write(state.join("kubeconfig"), "the user's own").unwrap();
    assert_says(&start().fails(), "is not a Rudderpost state folder");
    fs::write(state.join("format.json"), r#"{"formatVersion": 2}"#).unwrap();
    assert_says(&start().fails(), "has formatVersion 2");
    assert_eq!(fs::read_to_string(state.join("kubeconfig")).unwrap(), "the user's own");
}

#[test]
fn the_manager_keeps_its_artifact_source_until_it_is_given_another_that_works() {
    let local = Management::unstarted();
    let source_of_manager = || {
        let environment = fs::read(format!("/proc/{}/environ", status(&local)["components"][3]["pid"])).unwrap();
        let variables = String::from_utf8(environment).unwrap();
        variables.split('\0').find_map(|it| it.strip_prefix("RUDDERPOST_ARTIFACTS=").map(str::to_owned)).unwrap()
    };
    let (start, other) = (["local", "start", "--controllers", "ssh"], local.scratch().join("other"));
    local.rudderpost(start).ok();
    assert_says(&local.rudderpost(start).arg("--artifacts").arg(&other).fails(), "manifest.json");
    assert_eq!(Path::new(&source_of_manager()), artifacts());

    std::os::unix::fs::symlink(artifacts(), &other).unwrap();
    local.rudderpost(start).arg("--artifacts").arg(&other).ok();
    assert_eq!(Path::new(&source_of_manager()), other);
    local.rudderpost(["local", "stop"]).ok();
    Run::new(rudderpost_tests::rudderpost_path(), start).arg("--state-dir").arg(local.state_dir()).ok();
    assert_eq!(Path::new(&source_of_manager()), other);
}

fn etcd_call(local: &Management, path: &str, body: Value) -> Value {
    let (pki, port) = (local.state_dir().join("pki"), read_json(local.state_dir().join("ports.json"))["etcd"].clone());
    let curl = Run::new("curl", ["-sS", "--noproxy", "*", "-d", "@-", &format!("https://127.0.0.1:{port}/v3/{path}")]);
    let files = [("--cacert", "etcd-ca.crt"), ("--cert", "etcd-client.crt"), ("--key", "etcd-client.key")];
    let curl = files.into_iter().fold(curl, |curl, (flag, file)| curl.arg(flag).arg(pki.join(file)));
    serde_json::from_str(&curl.stdin(body.to_string()).ok()).unwrap()
}

#[tokio::test]
async fn it_comes_back_from_an_etcd_that_is_full_or_slow_to_start() {
    let local = Management::unstarted();
    let start = || local.rudderpost(["local", "start", "--no-manager"]);
    start().ok();
    let status = || etcd_call(&local, "maintenance/status", json!({}));
    let size = || status()["dbSize"].as_str().unwrap().parse::<u64>().unwrap();
    let fill = || {
        (0..30).for_each(|_| {
            drop(etcd_call(&local, "kv/put", json!({"key": "anVuaw==", "value": "QUFB".repeat(300_000)})))
        });
        // What etcd does at its quota, without two gigabytes of writes.
        let alarm = json!({"action": "ACTIVATE", "alarm": "NOSPACE", "memberID": status()["header"]["member_id"]});
        etcd_call(&local, "maintenance/alarm", alarm);
    };
    let write = |name: &str| local.kubectl(["create", "configmap", name]).run();
    fill();
    eventually("the supervisor to make room", async || write("running").succeeded().then_some(())).await;
    fill();
    local.rudderpost(["local", "stop"]).ok();

    let etcd = || read_json(local.state_dir().join("run.json"))["children"]["etcd"]["process"]["pid"].as_i64();
    let port = read_json(local.state_dir().join("ports.json"))["etcd"].as_u64().unwrap() as u16;
    let (earlier, mut starting) = (etcd(), start().spawn());
    while etcd() == earlier || etcd().is_none() || std::net::TcpStream::connect(("127.0.0.1", port)).is_err() {
        assert!(starting.is_running());
    }
    let etcd = Pid::from_raw(etcd().unwrap() as i32).unwrap();
    kill_process(etcd, Signal::STOP).unwrap();
    // Longer than an API server waits for etcd.
    tokio::time::sleep(std::time::Duration::from_secs(25)).await;
    kill_process(etcd, Signal::CONT).unwrap();
    starting.wait().ok();
    write("restarted").ok();
    local.kubectl(["get", "configmap", "running"]).ok();
    assert!(size() < 20 << 20, "{} bytes", size());
}
