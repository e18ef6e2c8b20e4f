//! Simulated clusters under the real controllers, and fleets that are divided between managers.

use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{Conditioned, MetaExt, labels};
use rudderpost_tests::{Management, Process, Run, eventually, tool};

fn manifest(management: &Management, name: &str, control_planes: u8) -> String {
    let flags = format!("--kubernetes-version=v1.33.4 --control-plane-machine-count={control_planes}");
    let generate = management.rudderpost(["generate", "cluster", name, "-i", "inmemory", "--worker-machine-count=1"]);
    generate.args(flags.split(' ')).env("UNHEALTHY_SECONDS", "1").ok()
}

fn patch(management: &Management, object: &str, patch: &str) {
    management.kubectl(["patch", object, "--type=merge", "--patch", patch]).ok();
}

/// Their names, once they are `count`, all available and none of them among `gone`.
async fn machines(management: &Management, count: usize, gone: &[String]) -> Vec<String> {
    let is_fine = |it: &Machine| it.is_true("Available") && !gone.iter().any(|name| name == it.name());
    let all =
        management.wait_for_list("all available", |all: &[Machine]| all.len() == count && all.iter().all(is_fine));
    all.await.iter().map(|machine| machine.name().to_owned()).collect()
}

#[tokio::test]
async fn a_simulated_cluster_comes_up_rolls_out_heals_and_outlasts_a_restart() {
    let mut management = Management::unstarted();
    let said = management.rudderpost(["up", "-f", "-"]).stdin(manifest(&management, "c", 3)).ok();
    assert!(said.contains("Cluster c is up with 4 Nodes Ready.\nIt runs Kubernetes v1."), "{said}");
    management.connect().await;
    let first = machines(&management, 4, &[]).await;

    patch(&management, "kubeadmcontrolplane/c-control-plane", r#"{"spec": {"version": "v1.34.3"}}"#);
    let second = machines(&management, 4, &first[..3]).await;
    patch(&management, &format!("inmemorymachine/{}", second[0]), r#"{"spec": {"fault": "PoweredOff"}}"#);
    let third = machines(&management, 4, &second[..1]).await;
    assert!(second[1..].iter().all(|name| third.contains(name)), "{second:?} became {third:?}");
    let members = |it: &KubeadmControlPlane| {
        let members = it.status.iter().flat_map(|status| &status.etcd).flat_map(|etcd| &etcd.members);
        members.filter_map(|member| member.machine.clone()).collect::<Vec<_>>()
    };
    management.wait_for("c-control-plane", "a member for each Machine", |it| members(it) == third[..3]).await;

    management.rudderpost(["local", "stop"]).ok();
    management.rudderpost(["local", "start"]).ok();
    management.connect().await;
    let kubeconfig = management.scratch().join("c.kubeconfig");
    std::fs::write(&kubeconfig, management.rudderpost(["get", "kubeconfig", "c"]).ok()).unwrap();
    let get_nodes = || Run::new(tool("kubectl"), ["get", "nodes", "-o", "name"]).env("KUBECONFIG", &kubeconfig).run();
    let nodes = eventually("the endpoint", async || Some(get_nodes()).filter(|run| run.succeeded())).await.stdout;
    assert_eq!(nodes, third.iter().map(|name| format!("node/{name}\n")).collect::<String>());
    let workers = r#"{"spec": {"replicas": 2, "template": {"spec": {"version": "v1.34.3"}}}}"#;
    patch(&management, "machinedeployment/c-md-0", workers);
    assert_eq!(machines(&management, 5, &third[3..]).await[..3], third[..3]);

    management.rudderpost(["down", "c", "--yes"]).ok();
    machines(&management, 0, &[]).await;
    assert!(!get_nodes().succeeded());
}

#[tokio::test]
async fn managers_divide_a_fleet_and_never_share_a_cluster() {
    let management = Management::start().await;
    management.rudderpost(["init", "--crds-only", "--infrastructure=inmemory"]).ok();
    management.kubectl(["create", "namespace", "other"]).ok();
    let start = |shard: &str| {
        let flags = ["--controllers=core,bootstrap,controlplane", "--leader-elect"];
        management.spawn_manager(&flags.into_iter().chain(shard.split_whitespace()).collect::<Vec<_>>())
    };
    let _provider = management.spawn_manager(&["--controllers=inmemory"]);
    let shards =
        ["--namespace=default --watch-filter=Blue", "--namespace=default --watch-filter=red", "--namespace=other"];
    let mut managers = shards.map(start);
    for manager in &mut managers {
        eventually("its three leases", async || {
            (manager.stderr().matches("holding the lease").count() == 3).then_some(())
        })
        .await;
    }
    let mut whole = start("");
    whole.wait_for_output("which overlaps the whole fleet");

    let label = |cluster: &str, value: &str| {
        management
            .kubectl(["label", "--overwrite", "cluster", cluster, &format!("{}={value}", labels::WATCH_FILTER)])
            .ok()
    };
    ["nobodys", "blue", "red"].into_iter().for_each(|name| management.apply(&manifest(&management, name, 1)));
    management.kubectl(["apply", "-n=other", "-f", "-"]).stdin(manifest(&management, "elsewhere", 1)).ok();
    label("blue", "Blue");
    label("red", "red");
    machines(&management, 4, &[]).await;
    management.kubectl(["wait", "-n=other", "cluster/elsewhere", "--for=condition=Available", "--timeout=170s"]).ok();
    let served = |manager: &Process| {
        let clusters = ["nobodys", "blue", "red", "elsewhere"];
        let said = manager.stderr();
        let passes = || said.lines().filter(|line| line.contains(" reconcile{"));
        let is_named = |name: &&str| passes().any(|line| line.contains(&format!(r#"cluster="{name}""#)));
        clusters.into_iter().filter(is_named).collect::<Vec<_>>()
    };
    assert_eq!(managers.each_ref().map(served), [["blue"], ["red"], ["elsewhere"]]);
    let unlabelled = management.api::<Cluster>().get("nobodys").await.unwrap();
    assert_eq!((unlabelled.status, unlabelled.metadata.finalizers), (None, None));
    let diagnosis = || management.rudderpost(["diagnose", "cluster", "nobodys"]).run().stdout;
    let names_the_shares =
        || diagnosis().contains("--namespace=default --watch-filter=red, and with --namespace=other");
    eventually("the diagnosis", async || names_the_shares().then_some(())).await;
    assert!(!whole.stderr().contains("holding the lease"));

    // One dies with its leases held, and the others give theirs up.
    managers[0].kill();
    managers[1..].iter_mut().for_each(|manager| drop(manager.terminate().ok()));
    machines(&management, 6, &[]).await;
    assert_eq!(served(&whole), ["nobodys"], "taking a settled cluster over is no news");
}
