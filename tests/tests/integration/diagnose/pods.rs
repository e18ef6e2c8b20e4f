//! `logs manager` for a manager in Pods. The API server is real, and the test plays the kubelet behind it.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use rudderpost_pki::{Algorithm, Authority};
use rudderpost_tests::tls::{server_config, server_identity};

use super::*;
use crate::core::world::World;

/// By Pod. Each request gets the whole log, and then its end.
#[derive(Clone, Default)]
struct Kubelet(Arc<Mutex<BTreeMap<String, String>>>);

impl Kubelet {
    fn listen(&self) -> u16 {
        let authority = Authority::generate("kubelet", Algorithm::default(), 1, jiff::Timestamp::now()).unwrap();
        let tls = server_config(&server_identity(&authority, "127.0.0.1"));
        let (listener, logs) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.0.clone());
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let session = rustls::ServerConnection::new(tls.clone()).unwrap();
                let mut stream = BufReader::new(rustls::StreamOwned::new(session, socket));
                let head: String =
                    (&mut stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
                let logs = logs.lock().unwrap();
                let asked = logs.iter().find(|(pod, _)| head.contains(&format!("/rudderpost-system/{pod}/manager?")));
                let log = asked.map_or("", |(_, log)| log);
                let length = log.len();
                let _ = write!(
                    stream.get_mut(),
                    "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{log}"
                );
            }
        });
        port
    }

    fn log(&self, pod: &str, second: u32, line: &str) {
        *self.0.lock().unwrap().entry(pod.into()).or_default() += &format!("2030-01-01T00:00:{second:02}.5Z {line}\n");
    }
}

fn pod(name: &str) -> Value {
    let containers =
        json!([{"name": "other", "image": "lab.invalid/a"}, {"name": "manager", "image": "lab.invalid/a"}]);
    let mut pod = object("v1", "Pod", name, json!({"nodeName": "pods", "containers": containers}));
    pod["metadata"]["namespace"] = json!("rudderpost-system");
    pod["metadata"]["labels"] = json!({"app.kubernetes.io/name": "rudderpost"});
    pod
}

pub async fn reads_and_follows_the_pods_of_an_installed_manager(world: &World) {
    let kubeconfig = kubeconfig_as(&world.management, None);
    let logs =
        |flags: &[&str]| world.management.rudderpost(["logs", "manager", "--kubeconfig"]).arg(&kubeconfig).args(flags);
    assert_says(&logs(&[]).fails(), &["has no Pod", "rudderpost init"]);

    let kubelet = Kubelet::default();
    let mut node = object("v1", "Node", "pods", json!({}));
    node["status"] = json!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.listen()}},
    });
    world.apply(&[object("v1", "Namespace", "rudderpost-system", json!({})), node, pod("core"), pod("ssh")]);
    let text =
        |machine: &str, said: &str| format!("2030-01-01T00:00:00.5Z  INFO reconcile{{machine=\"{machine}\"}}: {said}");
    let json = r#"{"timestamp":"2030-01-01T00:00:00.5Z","message":"second","span":{"machine":"a"}}"#;
    kubelet.log("core", 1, &text("a", "first"));
    kubelet.log("ssh", 2, json);
    kubelet.log("core", 3, &text("b", "another"));
    kubelet.log("core", 4, &text("a", "third"));
    let history = format!("[core] {}\n{json}\n[core] {}\n", text("a", "first"), text("a", "third"));
    assert_eq!(logs(&["--machine", "a"]).ok(), history);
    assert_eq!(logs(&["--tail", "1"]).ok(), format!("[core] {}\n", text("a", "third")));

    let mut follower = logs(&["--machine", "a", "-f"]).spawn();
    follower.wait_for_output("third");
    kubelet.log("core", 5, &text("a", "fourth"));
    kubelet.log("next", 6, &text("a", "fifth"));
    world.apply(&[pod("next")]);
    follower.wait_for_output("fourth");
    follower.wait_for_output("[next] ");
    let followed = follower.kill().stdout;
    assert!(followed.starts_with(&history) && followed.lines().count() == 5, "{followed}");
}
