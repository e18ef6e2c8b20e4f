//! `fleet status`, `describe` and `diagnose` on a simulated cluster that is broken in one way after another.

use rudderpost_api::core::Machine;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_tests::{Management, Output, Run, eventually};
use serde_json::{Value, json};

use crate::commands::assert_says;

const HEALTHY: i32 = 0;
const BROKEN: i32 = 3;
const CONTROLLERS: &str = "--controllers=core,bootstrap,controlplane,inmemory";

struct World(Management);

impl World {
    fn kubectl(&self, line: &str) -> Run {
        self.0.kubectl(line.split(' '))
    }

    fn patch(&self, object: &str, patch: Value) {
        self.kubectl(&format!("patch {object} --type=merge -p")).arg(patch.to_string()).ok();
    }

    /// What the command prints, once it exits with `code` and says all of `said`.
    async fn comes_to(&self, line: &str, code: i32, said: &[&str]) -> String {
        let mut last = String::new();
        eventually(&format!("`{line}` to exit with {code} and say {said:?}"), async || {
            let Output { code: ended, stdout, stderr, .. } = self.0.rudderpost(line.split(' ')).run();
            assert_ne!(ended, Some(2), "{stderr}");
            if std::mem::replace(&mut last, stdout.clone()) != stdout {
                eprintln!("{line}: {ended:?}\n{stdout}{stderr}");
            }
            (ended == Some(code) && said.iter().all(|it| stdout.contains(it))).then_some(stdout)
        })
        .await
    }

    async fn fleet(&self, code: i32, said: &[&str]) -> String {
        self.comes_to("fleet status --check", code, said).await
    }

    /// The cluster at rest must be called broken while the object is gone.
    async fn cannot_replace_without(&self, object: &str, said: &str) {
        let mut saved: Value = serde_json::from_str(&self.kubectl(&format!("get {object} -o json")).ok()).unwrap();
        self.kubectl(&format!("delete {object}")).ok();
        self.comes_to("diagnose cluster c -o json", BROKEN, &["CannotReplace", said]).await;
        saved["metadata"] = json!({"name": saved["metadata"]["name"], "labels": saved["metadata"]["labels"]});
        self.0.apply(&saved.to_string());
        self.comes_to("diagnose cluster c", HEALTHY, &["Cluster c is healthy."]).await;
    }
}

#[tokio::test]
async fn the_fleet_and_the_diagnosis_say_what_is_wrong_and_exit_accordingly() {
    let world = World(Management::start().await);
    world.0.rudderpost(["init", "--crds-only", "--infrastructure=inmemory"]).ok();
    let generate = "generate cluster c -i inmemory --kubernetes-version=v1.33.4 --control-plane-machine-count=3";
    let generate = world.0.rudderpost(generate.split(' ')).arg("--worker-machine-count=1");
    world.0.apply(&generate.env("UNHEALTHY_SECONDS", "3600").ok());
    world.kubectl("create secret generic motd --from-literal=text=hello").ok();
    let files = json!([{"path": "/etc/motd", "contentFrom": {"secret": {"name": "motd", "key": "text"}}}]);
    world.patch("kubeadmconfigtemplate/c-md-0", json!({"spec": {"template": {"spec": {"files": files}}}}));
    assert!(world.fleet(BROKEN, &[]).await.starts_with("No manager is running"));

    let mut manager = world.0.spawn_manager(&[CONTROLLERS, "--leader-elect=true"]);
    world.fleet(HEALTHY, &["4/4", "Healthy"]).await;
    world.comes_to("diagnose cluster c", HEALTHY, &["Cluster c is healthy."]).await;
    let dates =
        world.kubectl("get kubeadmcontrolplane c-control-plane -o jsonpath={..certificates[*].expiryDate}").ok();
    let earliest = &dates.split(' ').min().unwrap()[..10];
    world.fleet(HEALTHY, &[earliest]).await;
    assert_says(&world.0.rudderpost(["describe", "cluster", "c"]).ok(), &[earliest, "ClusterCA", "Kubeconfig"]);

    world.cannot_replace_without("inmemorymachinetemplate/c", "InMemoryMachineTemplate c, which does not exist").await;
    world.cannot_replace_without("secret/motd", "refers to Secret motd").await;
    world.cannot_replace_without("secret/c-sa", "Secret c-sa does not exist").await;
    world.patch("secret/motd", json!({"data": {"text": null}}));
    world.comes_to("diagnose cluster c", BROKEN, &["Secret motd has no key text"]).await;
    world.patch("secret/motd", json!({"stringData": {"text": "hello"}}));

    world.0.rudderpost(["pause", "cluster", "c", "--reason", "new disks"]).ok();
    world.fleet(BROKEN, &["Paused", "new disks"]).await;
    world.0.rudderpost(["fleet", "status"]).ok();
    world.0.rudderpost(["resume", "cluster", "c"]).ok();
    world.patch("machinehealthcheck/c", json!({"spec": {"remediation": {"templateRef": missing_template()}}}));
    world.fleet(BROKEN, &["Stalled", "MachineHealthCheck c"]).await;
    world.patch("machinehealthcheck/c", json!({"spec": {"remediation": null}}));

    // The workers stay a minor version behind, where kubeadm cannot join them.
    world.patch("kubeadmcontrolplane/c-control-plane", json!({"spec": {"version": "v1.34.3"}}));
    let is_upgraded = |it: &&Machine| it.is_true("Available") && it.spec.version.as_ref().unwrap().minor() == 34;
    let is_done = |all: &[Machine]| all.len() == 4 && all.iter().filter(is_upgraded).count() == 3;
    let machines = world.0.wait_for_list("the upgrade", is_done).await;
    world
        .comes_to(
            "diagnose cluster c",
            BROKEN,
            &["MachineDeployment c-md-0 would fail to replace", "KubeadmVersionSkew"],
        )
        .await;

    let member = format!("inmemorymachine/{}", machines.iter().find(is_upgraded).unwrap().name());
    world.patch(&member, json!({"spec": {"fault": "PoweredOff"}}));
    world.fleet(BROKEN, &["EtcdAtRisk", "2 of 3 etcd members"]).await;
    world.patch("inmemorycluster/c", json!({"spec": {"outage": "Refuse"}}));
    world.fleet(BROKEN, &["Unreachable", "The API server does not answer"]).await;

    manager.terminate().ok();
    for command in ["fleet status --check", "diagnose cluster c"] {
        assert!(world.comes_to(command, BROKEN, &[]).await.starts_with("No manager is running"), "{command}");
    }
    let report: Value = serde_json::from_str(&world.0.rudderpost(["fleet", "status", "-o", "json"]).ok()).unwrap();
    assert_eq!([&report["manager"]["state"], &report["clusters"][0]["verdict"]], ["NotRunning", "NeedsAttention"]);
}

fn missing_template() -> Value {
    json!({"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2", "kind": "SSHRemediationTemplate", "name": "typo"})
}
