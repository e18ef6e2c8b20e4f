//! What `up` accepts and refuses, against a real API server.

use rudderpost_tests::Management;
use serde_json::Value;

use super::{assert_says, edited, generated};

const KINDS: &str = "clusters,sshclusters,kubeadmcontrolplanes,machinedeployments,machinehealthchecks,\
    sshmachinetemplates,kubeadmconfigtemplates";
const NAMESPACE: &str = "apiVersion: v1\nkind: Namespace\nmetadata: {name: prod}\n---\n";

fn specs(management: &Management, namespace: &str) -> Vec<Value> {
    let list: Value =
        serde_json::from_str(&management.kubectl(["get", KINDS, "-o", "json", "-n", namespace]).ok()).unwrap();
    list["items"].as_array().unwrap().iter().map(|object| object["spec"].clone()).collect()
}

#[tokio::test]
async fn up_applies_all_of_a_file_as_kubectl_would_or_none_of_it() {
    let management = Management::start().await;
    let shell = "kubeadmConfigSpec:\n    preKubeadmCommands:\n    - echo ${HOME} $$\n";
    let good = edited(&generated("demo", "127.0.0.1", 1), "kubeadmConfigSpec:\n", shell);
    let up = |manifest: &str| management.rudderpost(["up", "-f", "-", "-n", "prod", "--timeout", "2s"]).stdin(manifest);

    // Mistakes that only the server finds come together with the others, in a namespace that is yet to be created.
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ntype: kubernetes.io/dockerconfigjson\n\
        stringData: {.dockerconfigjson: hunter2}\n---\n";
    let bad = edited(&good, "port: 6443", "port: 70000");
    let bad = edited(&bad, "clusterName: demo", "clusterName: dmeo");
    let bad = edited(&bad, "kind: KubeadmConfigTemplate\nmetadata", "kind: KubeadmConfigTemplat\nmetadata");
    let error = up(&format!("{NAMESPACE}{secret}{bad}")).fails();
    assert_says(
        &error,
        &[
            "Using the local management cluster",
            "SSHCluster demo: spec.controlPlaneEndpoint.port: 70000",
            "MachineDeployment demo-md-0: spec.clusterName: Cluster dmeo is neither",
            "did you mean KubeadmConfigTemplate?",
            "Secret s: ",
        ],
    );
    assert!(!error.contains("hunter2") && !error.contains("'h'"), "{error}");
    management.kubectl(["get", "namespace", "prod"]).fails();
    assert_says(&up(&good).fails(), &["Namespace prod is neither"]);

    let windows = format!("\u{feff}{NAMESPACE}{good}").replace('\n', "\r\n");
    assert_says(&up(&windows).arg("--dry-run").ok(), &["Cluster demo is valid"]);
    management.kubectl(["get", "namespace", "prod"]).fails();
    assert_says(&up(&windows).fails(), &["Cluster demo created", "gave up after 2s", "waiting for its controller"]);
    management.apply(&good);
    assert_eq!(specs(&management, "prod").len(), 9);
    assert_eq!(specs(&management, "prod"), specs(&management, "default"));

    // A reference may lead to the cluster instead of the file, and the file wins over `kubectl scale`.
    management.kubectl(["-n", "prod", "scale", "machinedeployment", "demo-md-0", "--replicas=5"]).ok();
    let workers = good.split("---\n").find(|document| document.contains("kind: MachineDeployment")).unwrap();
    assert_says(&up(workers).fails(), &["MachineDeployment demo-md-0 configured"]);
    let again = up(&good).fails();
    assert!(again.matches(" unchanged").count() == 10, "{again}");
    assert_eq!(specs(&management, "prod"), specs(&management, "default"));

    // What the server holds can be exported and applied again.
    let exported = management.kubectl(["get", KINDS, "-o", "yaml", "-n", "prod"]).ok();
    up(&exported).arg("--dry-run").ok();

    let mut waiting = management.rudderpost(["up", "-f", "-"]).stdin(&good).spawn();
    waiting.wait_for_output("no manager seems to be running");
    assert_says(&waiting.interrupt().fails(), &["interrupted", "run the same command"]);

    assert_says(&management.rudderpost(["get", "kubeconfig", "demo"]).fails(), &["has no kubeconfig yet"]);
    assert_says(&management.rudderpost(["get", "kubeconfig", "dmeo"]).fails(), &["no Cluster dmeo", "it has demo"]);
    let unlock = "rudderpost.cluster.x-k8s.io/unlocked=true";
    management.kubectl(["annotate", "crd", "machinesets.cluster.x-k8s.io", unlock]).ok();
    management.kubectl(["delete", "crd", "machinesets.cluster.x-k8s.io"]).ok();
    assert_says(&management.rudderpost(["describe", "cluster", "demo"]).fails(), &["lacks Rudderpost's CRDs"]);
    let repaired = management.rudderpost(["init", "--crds-only"]).run();
    assert_says(&repaired.stderr, &["machinesets.cluster.x-k8s.io installed"]);
    repaired.ok();
}

const OTHER_PROVIDER: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: boxclusters.example.com
  labels: {cluster.x-k8s.io/v1beta1: v1alpha1}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: BoxCluster, plural: boxclusters}
  versions:
    - {name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
";

#[tokio::test]
async fn describe_and_down_work_for_any_provider_and_respect_a_pause() {
    let management = Management::start().await;
    management.apply(OTHER_PROVIDER);
    management.kubectl(["wait", "--for=condition=Established", "crd/boxclusters.example.com"]).ok();
    let manifest = "
apiVersion: example.com/v1alpha1
kind: BoxCluster
metadata: {name: box}
status: {conditions: [{type: Ready, status: 'False', reason: NoBoxes, message: out of boxes}]}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: boxed}
spec:
  paused: true
  infrastructureRef: {apiGroup: example.com, kind: BoxCluster, name: box}
  controlPlaneRef: {apiGroup: example.com, kind: Absent, name: gone}
";
    management.apply(manifest);
    let describe = || management.rudderpost(["describe", "cluster", "boxed"]);
    assert_says(
        &describe().ok(),
        &["├─BoxCluster/box", "NoBoxes", "out of boxes", "there is no CRD absents.example.com"],
    );
    let tree: Value = serde_json::from_str(&describe().args(["-o", "json"]).ok()).unwrap();
    assert_eq!(tree["children"][0]["conditions"][0]["reason"], "NoBoxes");

    let down = || management.rudderpost(["down"]);
    assert_says(&down().arg("--yes").fails(), &["nothing was deleted", "is paused"]);
    management.apply(&edited(manifest, "paused: true", "paused: false"));
    assert_says(&down().fails(), &["This deletes Cluster boxed", "Pass --yes"]);
    management.apply(&generated("demo", "127.0.0.1", 0));
    assert_says(&down().arg("--yes").fails(), &["several Clusters", "boxed, demo"]);
    assert_says(&down().args(["--yes", "boxed", "typo"]).fails(), &["there is no Cluster typo"]);
    describe().ok();
    assert_says(&down().args(["--yes", "-f", "-"]).stdin(manifest).ok(), &["Cluster boxed is deleted"]);
    assert_eq!(management.kubectl(["get", "clusters", "-o", "name"]).ok(), "cluster.cluster.x-k8s.io/demo\n");
}
