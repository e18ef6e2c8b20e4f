//! Two clusters of the built-in class, in two waves.

use rudderpost_tests::within;
use serde_json::json;

use crate::members::PATIENCE;
use crate::world::{KUBERNETES, NEXT, World, assert_says};

const GOOD_FLAG: &str = "--audit-log-maxage=7";
const BAD_FLAG: &str = "no-such-flag";

/// The class gives every API server this flag besides its others.
fn flag_patch(name: &str, value: &str) -> String {
    format!(
        "  - name: {name}
    definitions:
    - selector:
        apiVersion: controlplane.cluster.x-k8s.io/v1beta2
        kind: KubeadmControlPlaneTemplate
        matchResources: {{controlPlane: true}}
      jsonPatches:
      - op: add
        path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/apiServer/extraArgs/-
        value: {{name: {name}, value: '{value}'}}
"
    )
}

#[tokio::test]
async fn topology() {
    // The canary has host 1 and the worker 3. The other cluster has host 2, and begins without a class.
    let mut world = World::new(3);
    world.control_plane_hosts = 2;
    world.add_hosts();
    let generate = |name: &str, host: u32, workers: u32, flavors: &str| {
        let flags = format!("--kubernetes-version {KUBERNETES} --worker-machine-count {workers} --flavor {flavors}");
        world
            .rudderpost(&format!(
                "generate cluster {name} {flags} --control-plane-endpoint {}",
                world.lab.address(host)
            ))
            .ok()
    };
    let generated = generate("canary", 1, 1, "topology,no-cni");
    let (canary, class) = generated.split_at(generated.find("---\n").unwrap());
    let canary = canary.replacen("metadata:\n", "metadata:\n  labels: {wave: canary}\n", 1);
    let waves = "spec:\n  rollout: {waveLabel: wave, waves: [canary], minHealthySeconds: 20}\n";
    let class = class.replacen("spec:\n", waves, 1);
    let plain = generate("main", 2, 0, "no-cni");
    world.up(&[&canary, &class, "---\n", &plain].concat()).ok();
    for (name, nodes) in [("main", 1), ("canary", 2)] {
        world.use_cluster(name);
        world.workload("apply -f -").stdin(world.lab.cni()).ok();
        within(PATIENCE, "the Nodes", async || {
            (world.get(&format!("cluster {name}"), "{..conditions[?(@.type=='Available')].status}") == "True")
                .then_some(())
        })
        .await;
        assert_eq!(world.items(world.workload("get nodes")).len(), nodes);
    }
    let machines = || world.get("machines", "{range .items[*]}{.metadata.uid} {.spec.providerID} {end}");
    let (before, api_server) = (machines(), |host| world.command_line(host, "kube-apiserver"));

    world.step("putting the second cluster under the class");
    let (own, running) = (generate("main", 2, 0, "topology,no-class,no-cni"), api_server(2));
    let main = [&plain[..plain.find("---\n").unwrap()], &own[own.find("  topology:\n").unwrap()..]].concat();
    assert_says(&world.rudderpost("plan -f -").stdin(&main).ok(), "No Machine would change.");
    world.up(&main).ok();
    assert_eq!(api_server(2), running);

    world.step("a new variable, and a minor upgrade");
    let variable = "    variables:\n    - {name: apiServerArgs, value: [{name: audit-log-maxage, value: '7'}]}\n";
    let edited =
        [canary, main].map(|it| it.replace("    variables:\n", variable).replace(KUBERNETES, NEXT)).join("---\n");
    let plan = world.rudderpost("plan -f -").stdin(&edited).ok();
    eprintln!("{plan}");
    assert_says(&plan, "0 to create, 0 to replace, 3 to update in place");
    let mut up = world.rudderpost("up --timeout 40m -f -").stdin(&edited).patience(4 * PATIENCE).spawn();
    let state = |name: &str| {
        world.get(&format!("cluster {name}"), "{.status.topology.state} {.status.workers.versions[*].version}")
    };
    within(2 * PATIENCE, "the canary", async || (state("canary") == format!("Ready {NEXT}")).then_some(())).await;
    assert_eq!(api_server(2), running, "the second wave has not waited");
    up.wait().ok();
    assert_eq!(world.get("machines", "{..kubeletVersion}"), [NEXT; 3].join(" "));
    (1..=2).for_each(|host| assert_says(&api_server(host), GOOD_FLAG));

    world.step("a flag that stops the API server");
    let running = api_server(2);
    let broken = class.replacen("\n---\n", &format!("\n{}---\n", flag_patch(BAD_FLAG, "1")), 1);
    let stopped = world.rudderpost("up --timeout 20m -f -").stdin(&broken).patience(2 * PATIENCE).fails();
    eprintln!("{stopped}");
    assert_says(&stopped, "The change has failed on Cluster canary, and goes no further");
    assert_says(&stopped, "was rolled back");
    assert!(api_server(1).contains(GOOD_FLAG) && !api_server(1).contains(BAD_FLAG));
    assert_says(&world.rudderpost("fleet status").ok(), "ClusterClass ssh: 0 of 2 clusters are up to date");
    assert!(!world.get("kcp main-control-plane", "{.spec}").contains(BAD_FLAG));

    world.step("taking it back");
    world.up(&class).ok();
    assert_eq!((machines(), api_server(2)), (before, running));

    world.step("the checks of an upgrade");
    let budget = json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "dns", "namespace": "kube-system"},
        "spec": {"maxUnavailable": 0, "selector": {"matchLabels": {"k8s-app": "kube-dns"}}}});
    world.workload("apply -f -").stdin(budget.to_string()).ok();
    world.workload("wait -n kube-system pdb/dns --for=jsonpath={.status.currentHealthy}=2").ok();
    let checked = world.rudderpost("fleet upgrade --to v1.34.99 --dry-run").run().stdout;
    eprintln!("{checked}");
    assert_says(&checked, "failed: artifacts,budgets");
    assert_says(&checked, "PodDisruptionBudget kube-system/dns allows no disruption");
}
