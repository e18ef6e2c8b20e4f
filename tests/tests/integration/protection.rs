//! A protected cluster under the real controllers. `install::protection` has the policies without a manager.

use rudderpost_api::annotations::{PROTECTED, UNLOCKED};
use rudderpost_api::core::protection::PART_LABEL;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_tests::{Management, Run, eventually};
use serde_json::{Value, json};

use crate::commands::assert_says;

const SECRET: &str = "---\n{apiVersion: v1, kind: Secret, metadata: {name: motd}, stringData: {text: hello}}\n";

fn kubectl(management: &Management, line: &str) -> Run {
    management.kubectl(line.split(' '))
}

fn patch(management: &Management, object: &str, patch: Value) {
    kubectl(management, &format!("patch {object} --type=merge -p")).arg(patch.to_string()).ok();
}

/// The names of those that the API server would delete.
fn deletable(management: &Management, objects: &str) -> String {
    kubectl(management, &format!("delete --dry-run=server -o name {objects}")).run().stdout
}

async fn comes_to(management: &Management, objects: &str, expected: usize) {
    let count = async || (deletable(management, objects).lines().count() == expected).then_some(());
    eventually(&format!("{expected} of {objects} to be deletable"), count).await;
}

/// Their names, once they are `count`, all available and none of them among `gone`.
async fn workers(management: &Management, count: usize, gone: &[String]) -> Vec<String> {
    let of_workers = |all: &[Machine]| Vec::from_iter(all.iter().filter(|it| !it.is_control_plane()).cloned());
    let is_fine = |it: &Machine| it.is_true("Available") && !gone.iter().any(|name| name == it.name());
    let are_there = |all: &[Machine]| of_workers(all).len() == count && of_workers(all).iter().all(is_fine);
    let all = management.wait_for_list("the workers", are_there).await;
    of_workers(&all).iter().map(|it| it.name().to_owned()).collect()
}

#[tokio::test]
async fn a_protected_cluster_keeps_every_part_and_is_still_scaled_rolled_and_healed() {
    let management = Management::with_controllers("core,bootstrap,controlplane,inmemory").await;
    let generate = "generate cluster c -i inmemory --kubernetes-version=v1.33.4 --worker-machine-count=2";
    let manifest = management.rudderpost(generate.split(' ')).env("UNHEALTHY_SECONDS", "1").ok() + SECRET;
    let file = management.scratch().join("c.yaml");
    std::fs::write(&file, &manifest).unwrap();
    let whole = &format!("-f {}", file.display());
    management.apply(&manifest);
    let files = json!([{"path": "/etc/motd", "contentFrom": {"secret": {"name": "motd", "key": "text"}}}]);
    let next = json!({
        "apiVersion": "bootstrap.cluster.x-k8s.io/v1beta2",
        "kind": "KubeadmConfigTemplate",
        "metadata": {"name": "next"},
        "spec": {"template": {"spec": {"files": files}}},
    });
    management.apply(&next.to_string());
    let first = workers(&management, 2, &[]).await;
    let objects = deletable(&management, whole).lines().count();
    assert!(objects >= 8, "{objects}");

    kubectl(&management, &format!("annotate cluster c {PROTECTED}=true")).ok();
    // Nothing uses the Secret yet, nor the next template.
    comes_to(&management, whole, 1).await;
    comes_to(&management, "kubeadmconfigtemplate/next secret/c-ca secret/c-sa", 1).await;
    let bootstrap = json!({"bootstrap": {"configRef": {"name": "next"}}});
    patch(&management, "machinedeployment/c-md-0", json!({"spec": {"replicas": 1, "template": {"spec": bootstrap}}}));
    let second = workers(&management, 1, &first).await;
    comes_to(&management, "kubeadmconfigtemplate/next secret/motd", 0).await;
    comes_to(&management, "kubeadmconfigtemplate/c-md-0", 1).await;

    let refused = kubectl(&management, &format!("delete --wait=false {whole}")).run();
    assert_eq!(refused.stdout.lines().count(), 1, "{}", refused.stdout);
    assert_says(&refused.stdout, &["kubeadmconfigtemplate"]);
    assert_says(&refused.stderr, &["MachineDeployment c-md-0 is a part of Cluster c, which is protected"]);
    let made = "machines,machinesets,inmemorymachines,kubeadmconfigs --all";
    assert_eq!(deletable(&management, made), "");
    kubectl(&management, &format!("annotate machine {} {UNLOCKED}=true", second[0])).ok();
    assert_eq!(deletable(&management, made), format!("machine.cluster.x-k8s.io/{}\n", second[0]));
    kubectl(&management, &format!("annotate machine {} {UNLOCKED}-", second[0])).ok();
    patch(&management, &format!("inmemorymachine/{}", second[0]), json!({"spec": {"fault": "PoweredOff"}}));
    workers(&management, 1, &second).await;

    // To an API server that has just started, the parameters' kind is as unknown as this one.
    let parts = "machinedeployment/c-md-0 machinehealthcheck/c kubeadmconfigtemplate/next secret/motd secret/c-ca";
    let labelled = format!("get -o name -l {PART_LABEL} machinedeployments,machinehealthchecks,kubeadmconfigtemplates");
    eventually("the labels", async || (kubectl(&management, &labelled).ok().lines().count() == 3).then_some(())).await;
    kubectl(&management, "create namespace spare").ok();
    kubectl(&management, "create secret generic unrelated").ok();
    let read_parameters_from = |kind: &str| {
        for name in ["clusters", "parts", "namespaces"] {
            let policy = format!("validatingadmissionpolicy/rudderpost-protected-{name}");
            patch(&management, &policy, json!({"spec": {"paramKind": {"kind": kind}}}));
        }
    };
    read_parameters_from("NotKnownYet");
    comes_to(&management, "namespace/spare", 0).await;
    assert_eq!(deletable(&management, &format!("{parts} secret/unrelated")), "secret/unrelated\n");
    read_parameters_from("Cluster");
    comes_to(&management, "namespace/spare", 1).await;

    kubectl(&management, &format!("annotate machinedeployment c-md-0 {UNLOCKED}=true")).ok();
    comes_to(&management, parts, 3).await;
    kubectl(&management, &format!("annotate --overwrite cluster c {PROTECTED}=false")).ok();
    comes_to(&management, parts, 5).await;
    eventually("no labels", async || kubectl(&management, &labelled).ok().is_empty().then_some(())).await;
    management.rudderpost(["down", "c", "--yes"]).ok();
    management.wait_gone::<Cluster>("c").await;
}
