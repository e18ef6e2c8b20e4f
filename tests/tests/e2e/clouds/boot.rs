//! Lab hosts play a stand's VMs: each is prepared as a node image, and Debian's cloud-init runs what the stand was given.

use std::net::{Shutdown, TcpListener, TcpStream};

use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_tests::{Lab, Run, eventually, tool};

use super::metadata;
use super::world::{VERSION, World, list, secret};
use crate::cloud_config::run_cloud_init;

/// The lab's own address.
pub const BALANCER: &str = "10.77.0.1";

/// Leads to host 1, and like Yandex Cloud's is of no use to that host itself.
pub fn start_balancer(lab: &Lab) {
    let (listener, target) = (TcpListener::bind((BALANCER, 6443)).unwrap(), lab.address(1));
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let is_other = client.peer_addr().is_ok_and(|peer| peer.ip().to_string() != target);
            let Some(server) = TcpStream::connect((&*target, 6443)).ok().filter(|_| is_other) else { continue };
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                std::thread::spawn(move || {
                    let _ = std::io::copy(&mut from, &mut to);
                    to.shutdown(Shutdown::Both)
                });
            }
        }
    });
}

/// One control-plane Machine and one worker. The endpoint must lead to host 1.
pub async fn run(lab: &Lab, world: World) {
    let version = VERSION.trim_start_matches('v');
    for host in [1, 2] {
        lab.put_rudderpost(host);
        lab.put(host, "/root/source/manifest.json", r#"{"formatVersion": 1, "artifacts": []}"#);
        let prepare =
            format!("host prepare --kubernetes-version {VERSION} --artifacts /root/source --keep-cloud --yes");
        lab.console(host, &format!("use-kubernetes {version} && rudderpost {prepare} && ssh-keygen -A"));
        lab.power_off(host);
        lab.power_on(host);
    }
    let (management, objects) = (&world.management, world.generate("demo"));
    management.apply(&list(objects.into_iter().chain([secret(world.cloud.name, &world.setup["secret"])])));
    for (host, is_control_plane) in [(1, true), (2, false)] {
        let machines = management.wait_for_list("both", |all: &[Machine]| all.len() == 2).await;
        let name = machines.iter().find(|it| it.is_control_plane() == is_control_plane).unwrap().name();
        let log = run_cloud_init(lab, host, name, world.provisioned(name).await["userData"].as_str().unwrap());
        assert!(lab.try_console(host, "test -e /run/cluster-api/bootstrap-success.complete").succeeded(), "{log}");
        management.wait_for(name, "its Node", |it: &Machine| it.node_name() == Some(name)).await;
    }
    let kubeconfig = management.scratch().join("demo.kubeconfig");
    std::fs::write(&kubeconfig, management.rudderpost(["get", "kubeconfig", "demo"]).ok()).unwrap();
    let kubectl = |line: &str| Run::new(tool("kubectl"), line.split(' ')).env("KUBECONFIG", &kubeconfig);
    kubectl("apply -f -").stdin(lab.cni()).ok();
    management.wait_for("demo", "Available", |it: &Cluster| it.is_true("Available")).await;
    management.wait_for_list("both to be Ready", |all: &[Machine]| all.iter().all(|it| it.is_true("Ready"))).await;

    let has_metadata_service = world.cloud.name == "yandex";
    if has_metadata_service {
        metadata::is_guarded(lab, 2);
        metadata::only_root_on_the_host_gets_through(lab, 2, kubectl);
    }

    lab.power_off(1);
    lab.power_on(1);
    let reaches_endpoint =
        || lab.try_console(1, "kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes").succeeded();
    eventually("the endpoint, from the restarted host", async || reaches_endpoint().then_some(())).await;
    if has_metadata_service {
        metadata::is_guarded(lab, 1);
    }
    management.rudderpost(["down", "demo", "--yes"]).ok();
    assert_eq!(world.inventory().await, [""; 0]);
}
