//! ClusterClasses, waves, fleet upgrades and MachinePools, on simulated clusters under the real controllers.

use rudderpost_api::core::{ClusterClass, FleetUpgrade, Machine, MachinePool, UpgradePhase};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_tests::{Management, Run, eventually};
use serde_json::{Value, json};

fn generate(management: &Management, name: &str, flavor: &str) -> String {
    let command = management.rudderpost(["generate", "cluster", name, "-i", "inmemory", "--worker-machine-count=1"]);
    command.arg("--kubernetes-version=v1.32.4").args((!flavor.is_empty()).then(|| format!("--flavor={flavor}"))).ok()
}

fn run(management: &Management, line: &str) -> Run {
    management.rudderpost(line.split(' '))
}

fn get(management: &Management, what: &str, path: &str) -> String {
    management.kubectl(format!("get {what} -o").split(' ')).arg(format!("jsonpath={path}")).ok()
}

fn patch(management: &Management, object: &str, spec: Value) {
    management.kubectl(["patch", object, "--type=merge", "--patch", &json!({"spec": spec}).to_string()]).ok();
}

#[track_caller]
fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}

#[tokio::test]
async fn a_class_changes_its_clusters_in_waves_and_a_fleet_upgrade_takes_them_over_two_minor_versions() {
    let mut management = Management::unstarted();
    let (first, plain) = (generate(&management, "a", "topology"), generate(&management, "c", ""));
    assert_says(&run(&management, "plan -f -").stdin(&first).ok(), "Machines: 2 to create");
    let second = generate(&management, "b", "topology,no-class");
    run(&management, "up -f -").stdin([&*first, &second, &plain].join("---\n")).ok();
    management.connect().await;
    let machines = |cluster: &str| {
        get(&management, &format!("machines -l cluster.x-k8s.io/cluster-name={cluster}"), "{.items[*].metadata.name}")
    };
    management.kubectl(["label", "cluster", "b", "wave=canary"]).ok();
    management.kubectl(["label", "cluster", "a", "wave=main"]).ok();
    let rollout = json!({"waveLabel": "wave", "waves": ["canary", "main"], "approveBefore": ["main"]});
    patch(&management, "clusterclass/inmemory", json!({"rollout": rollout}));

    // A mistake in a variable stops at the command line.
    let mistaken =
        second.replace("    controlPlane:", "    variables: [{name: server, value: {bootSecs: 1}}]\n    controlPlane:");
    assert_says(&run(&management, "up -f -").stdin(mistaken).fails(), "variables[server].value.bootSecs is not in");

    let class = &first[first.find("---\n").unwrap()..];
    let edited =
        class.replace("name: '{{ local_hostname }}'", "name: '{{ local_hostname }}'\n      preKubeadmCommands: [date]");
    let plan = run(&management, "plan -f -").stdin(&edited).ok();
    for expected in
        ["they differ in preKubeadmCommands", "changes Cluster b in its wave canary", "0 to create, 2 to replace"]
    {
        assert_says(&plan, expected);
    }
    let before = ["a", "b"].map(machines);
    management.apply(&edited);
    let needs_approval =
        |it: &ClusterClass| it.condition("Stalled").is_some_and(|it| it.reason == "WaitingForApproval");
    let stalled = management.wait_for("inmemory", "the approval", needs_approval).await;
    assert!(machines("a") == before[0] && machines("b") != before[1]);
    assert_says(&run(&management, "fleet status").ok(), "ClusterClass inmemory: 1 of 2 clusters are up to date");
    let command = stalled.condition("Stalled").unwrap().message.split('`').nth(1).unwrap().to_owned();
    management.kubectl(command.split(' ').skip(1)).ok();
    assert_says(&run(&management, "up -f -").stdin(&edited).ok(), "All clusters of ClusterClass inmemory");
    assert_ne!(machines("a"), before[0]);

    // A change that fails in the second wave is taken back without another approval.
    let set_fault = |fault: Value| patch(&management, "cluster/a", json!({"topology": {"variables": fault}}));
    set_fault(json!([{"name": "server", "value": {"fault": "ProvisioningFails"}}]));
    let stalled = management.wait_for("inmemory", "the approval", needs_approval).await;
    management
        .kubectl(stalled.condition("Stalled").unwrap().message.split('`').nth(1).unwrap().split(' ').skip(1))
        .ok();
    let has_state = async |state: &str| {
        eventually(state, async || (get(&management, "cluster a", "{.status.topology.state}") == state).then_some(()))
            .await;
    };
    has_state("Failed").await;
    set_fault(Value::Null);
    has_state("Ready").await;

    patch(&management, "clusterclass/inmemory", json!({"rollout": {"waveLabel": "Wave"}}));
    management
        .wait_for("inmemory", "the typo", |it: &ClusterClass| {
            it.condition("Stalled").is_some_and(|it| it.reason == "InvalidWaves")
        })
        .await;
    patch(&management, "clusterclass/inmemory", json!({"rollout": null}));

    assert_says(
        &run(&management, "fleet upgrade --to v1.34.3 --dry-run").run().stdout,
        "Name a version of 1.33 in --through",
    );
    let upgrade = "fleet upgrade --to v1.34.3 --through v1.33.4 --yes --wave-label wave --waves canary,main --approve-before main";
    assert_says(&run(&management, &format!("{upgrade} --no-wait")).ok(), "v1.32.4 -> v1.33.4 -> v1.34.3");
    let is_stalled =
        |all: &[FleetUpgrade]| all[0].status.as_ref().is_some_and(|it| it.phase == Some(UpgradePhase::Stalled));
    management.wait_for_list("the approval", is_stalled).await;
    let versions = || get(&management, "machines", "{.items[*].status.nodeInfo.kubeletVersion}");
    assert_eq!(versions(), "v1.32.4 v1.32.4 v1.34.3 v1.34.3 v1.32.4 v1.32.4");
    assert_says(&run(&management, "upgrade cluster a --to v1.33.4").fails(), "is taking Cluster a to v1.34.3");
    run(&management, "fleet pause").ok();
    eventually("the pause", async || {
        run(&management, "fleet status").ok().contains("The upgrade is paused").then_some(())
    })
    .await;
    run(&management, "fleet cancel").ok();
    run(&management, "fleet upgrade --to v1.34.3 --through v1.33.4 --max-concurrent 2 --yes").ok();
    assert_eq!(versions(), ["v1.34.3"; 6].join(" "));
    assert_says(&run(&management, "up -f -").stdin(&first).fails(), "Kubernetes cannot be downgraded");

    // The cluster without a class is put under it.
    let topology = json!({"classRef": {"name": "inmemory"}, "version": "v1.34.3", "workers": {"machineDeployments": [{"name": "md-0", "class": "worker"}]}});
    let (before, own) = (machines("c"), format!("{}  topology: {topology}\n", &plain[..plain.find("---\n").unwrap()]));
    assert_says(
        &run(&management, "up -f -").stdin(&own).fails(),
        "* KubeadmConfigTemplate c-md-0: spec.template.spec.preKubeadmCommands",
    );
    run(&management, "up --yes -f -").stdin(format!("{own}{class}")).ok();
    assert_eq!(
        (machines("c"), get(&management, "cluster c", "{.spec.controlPlaneRef.name}")),
        (before, "c-control-plane".into())
    );

    management.kubectl(["delete", "clusterclass", "inmemory", "--wait=false"]).ok();
    management.wait_for("inmemory", "its clusters", |it: &ClusterClass| it.is_true("Deleting")).await;
    ["a", "b", "c"].iter().for_each(|name| drop(run(&management, &format!("down {name} --yes")).ok()));
    management.wait_gone::<ClusterClass>("inmemory").await;
}

#[tokio::test]
async fn a_pool_of_a_topology_gets_machines_is_upgraded_and_leaves_no_node() {
    let mut management = Management::unstarted();
    let manifest = generate(&management, "p", "topology").replacen("machineDeployments:", "machinePools:", 1);
    let manifest = manifest.replacen("class: worker", "class: pool", 1);
    run(&management, "up -f -").stdin(&manifest).ok();
    management.connect().await;
    let kubeconfig = management.scratch().join("p.kubeconfig");
    std::fs::write(&kubeconfig, run(&management, "get kubeconfig p").ok()).unwrap();
    let nodes = || {
        management.kubectl(["get", "nodes", "-o", "jsonpath={..kubeletVersion}"]).env("KUBECONFIG", &kubeconfig).ok()
    };
    let of_pool = |all: &[Machine]| {
        all.iter().filter(|it| it.owner_name::<MachinePool>().is_some() && it.is_true("UpToDate")).count()
    };
    management.wait_for_list("a pool Machine", |all: &[Machine]| of_pool(all) == 1).await;
    assert_says(&run(&management, "describe cluster p").ok(), "MachinePool/p-md-0-");

    let edit = |metadata: Value| {
        let patch = json!({"metadata": metadata, "spec": {"template": {"spec": {"bootSeconds": 1}}}}).to_string();
        management.kubectl(["patch", "inmemorymachinetemplate/inmemory", "--type=merge", "--patch", &patch])
    };
    let marked = json!({"annotations": {"topology.cluster.x-k8s.io/dry-run": ""}});
    edit(marked.clone()).arg("--dry-run=server").ok();
    for refused in [edit(marked), edit(json!({})).arg("--dry-run=server")] {
        assert_says(&refused.fails(), "spec.template.spec cannot change");
    }

    let workers = json!({"machinePools": [{"name": "md-0", "class": "pool", "replicas": 2}]});
    patch(&management, "cluster/p", json!({"topology": {"version": "v1.33.4", "workers": workers}}));
    let is_ready =
        || get(&management, "cluster p", "{.status.topology.state} {.status.workers.upToDateReplicas}") == "Ready 2";
    eventually("the upgrade", async || (is_ready() && nodes() == ["v1.33.4"; 3].join(" ")).then_some(())).await;

    patch(&management, "cluster/p", json!({"topology": {"workers": null}}));
    management.wait_for_list("its end", |all: &[MachinePool]| all.is_empty()).await;
    assert_eq!((nodes(), get(&management, "inmemorymachinepools", "{.items}")), ("v1.33.4".into(), "[]".into()));
}
