//! `up` with files that would cost Machines.

use rudderpost_tests::{Management, eventually, rudderpost};

use super::{assert_says, edited};

pub fn simulated(workers: u32) -> String {
    let flags = format!("--infrastructure inmemory --kubernetes-version v1.33.4 --worker-machine-count {workers}");
    rudderpost(["generate", "cluster", "trial"]).args(flags.split(' ')).ok()
}

#[tokio::test]
async fn up_removes_no_machine_without_a_yes_and_an_export_outlives_its_owners() {
    let management = Management::unstarted();
    let up = |manifest: &str| management.rudderpost(["up", "-f", "-"]).stdin(manifest);
    let get = |what: &str, path: &str| management.kubectl(["get", what, "-o", &format!("jsonpath={path}")]).ok();
    up(&simulated(2)).ok();
    up(&simulated(3)).ok();
    let machines = || get("machines", "{..metadata.uid}{..metadata.deletionTimestamp}");
    let before = machines();

    let labelled =
        edited(&simulated(1), "kind: Cluster\nmetadata:\n", "kind: Cluster\nmetadata:\n  annotations: {stale: x}\n");
    let refusal = up(&labelled).fails();
    assert_says(&refusal, &["MachineDeployment trial-md-0", "from 3 to 1 Machine", "--yes"]);
    assert_eq!(refusal.matches("delete trial-md-0-").count(), 2, "{refusal}");
    assert_says(&up(&simulated(3).replace("v1.33.4", "v1.33.5")).fails(), &["replace trial-control-plane-"]);
    assert_eq!((machines(), get("cluster/trial", "{.metadata.annotations.stale}")), (before, String::new()));

    up(&labelled).arg("--yes").ok();
    let count = || get("machines", "{.items[*].metadata.name}").split_whitespace().count();
    eventually("two Machines", async || (count() == 2).then_some(())).await;

    let key = || get("secret/trial-ca", r"{.data.tls\.key}");
    let (own, another) = (key(), get("secret/trial-etcd", r"{.data.tls\.key}"));
    let secret = management.kubectl(["get", "secret/trial-ca", "-o", "yaml"]).ok();
    assert_says(&up(&secret.replace(&own, &another)).fails(), &["The key in Secret trial-ca", "--yes"]);
    assert_eq!(key(), own);
    up(&labelled.replace("stale: x", "rudderpost.cluster.x-k8s.io/protected: 'true'")).ok();
    assert_says(&up(&simulated(1)).run().stderr, &["Cluster trial is no longer protected"]);
    management.rudderpost(["fleet", "status", "--check", "-l", "env=typo"]).fails();

    let kinds = "clusters,inmemoryclusters,kcp,md,inmemorymachinetemplates,kubeadmconfigtemplates";
    let export = management.kubectl(["get", kinds, "-o", "yaml"]).ok();
    assert_says(&export, &["ownerReferences"]);
    management.rudderpost(["down", "trial", "--yes"]).ok();
    let is_empty = || get(kinds, "{.items[*].metadata.name}").is_empty();
    eventually("all of it to go", async || is_empty().then_some(())).await;
    up(&export).ok();
    assert_eq!(count(), 2);
}
