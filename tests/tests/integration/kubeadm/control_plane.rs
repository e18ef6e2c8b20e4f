//! The KubeadmControlPlane controller, through a cluster's whole life.

use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::bootstrap::KubeadmConfig;
use rudderpost_api::condition::{DELETING, PAUSED, STALLED, UP_TO_DATE, WAITING};
use rudderpost_api::controlplane::{COMPONENTS_HEALTHY, KubeadmControlPlane, PRE_TERMINATE_HOOK};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{Conditioned, MetaExt};
use serde_json::json;

use super::world::{INFRASTRUCTURE, World, control_plane, has_reason, object, text};

impl World {
    async fn blocked(&self, type_: &str, reason: &str) -> String {
        let blocked =
            self.0.wait_for::<KubeadmControlPlane>("prod", reason, |found| has_reason(found, type_, reason)).await;
        blocked.condition(type_).unwrap().message.clone()
    }

    async fn machine_names(&self) -> Vec<String> {
        self.0
            .api::<Machine>()
            .list(&Default::default())
            .await
            .unwrap()
            .iter()
            .map(|machine| machine.name().to_owned())
            .collect()
    }

    /// What kubeadm and the kubelet leave in a cluster.
    async fn finish_init(&self, machine: &str) {
        self.register_node(machine).await;
        self.apply([json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": "kube-system"}})]);
        for component in ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd"] {
            let name = format!("{component}-{machine}");
            let metadata = json!({"name": name, "namespace": "kube-system", "labels": {"tier": "control-plane"}});
            let spec = json!({"containers": [{"name": component, "image": "lab.invalid/none"}]});
            self.apply([json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})]);
            let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}).to_string();
            self.0
                .kubectl(["patch", "pod", &name, "--namespace=kube-system", "--subresource=status", "--patch", &ready])
                .ok();
        }
        self.0.kubectl(["create", "configmap", "kubeadm-config", "--namespace=kube-system"]).ok();
    }

    async fn with_first_machine(&self) -> String {
        self.apply([object(INFRASTRUCTURE, "SSHMachineTemplate", "prod", json!({"template": {"spec": {}}}))]);
        let name = self.0.wait_for_list::<Machine>("the first", |all| !all.is_empty()).await[0].name().to_owned();
        assert!(text(&self.data(&name).await, "value").contains("kubeadm init"));
        name
    }
}

#[tokio::test]
async fn initializes_once_changes_nothing_while_etcd_is_silent_and_deletes_in_order() {
    let world = World::start(true).await;
    let (management, secrets) = (&world.0, world.0.api::<Secret>());
    let _managers = [world.spawn("bootstrap", &[]), world.spawn("controlplane", &[])];
    world.apply([control_plane(json!({}))]);
    assert!(world.blocked(WAITING, "WaitingForTemplate").await.contains("SSHMachineTemplate prod"));
    assert!(text(&secrets.get("prod-kubeconfig").await.unwrap(), "value").contains("https://127.0.0.1:1"));

    // Before init is through, a deleted Machine is simply replaced.
    let failed = world.with_first_machine().await;
    management.kubectl(["delete", "machine", &failed]).ok();
    let first = world.with_first_machine().await;
    assert_ne!(first, failed);

    world.patch("cluster/prod", json!({"spec": {"paused": true}}));
    management.wait_for::<KubeadmControlPlane>("prod", "paused", |found| found.is_true(PAUSED)).await;
    management.kubectl(["delete", "secret", "prod-kubeconfig"]).ok();
    world.connect_workload();
    world.patch("cluster/prod", json!({"spec": {"paused": false}}));

    // Workers join although the control plane's Node is NotReady.
    world.apply(World::machine("worker", false, json!({})));
    world.finish_init(&first).await;
    world.blocked(WAITING, "EtcdUnreachable").await;
    let is_counted = |found: &KubeadmControlPlane| found.is_true(COMPONENTS_HEALTHY);
    let status = management.wait_for("prod", "healthy Pods", is_counted).await.status.unwrap();
    assert_eq!(
        (status.replicas, status.ready_replicas, status.version.as_deref()),
        (Some(1), Some(0), Some("v1.34.3"))
    );
    assert!(text(&world.data("worker").await, "value").contains("kubeadm join"));

    world.patch("kcp/prod", json!({"spec": {"machineTemplate": {"metadata": {"labels": {"tier": "gold"}}}}}));
    management.wait_for::<KubeadmConfig>(&first, "the label", |config| config.label("tier").is_some()).await;
    management
        .wait_for::<Machine>(&first, "the label", |machine| {
            machine.label("tier").is_some() && machine.is_true(UP_TO_DATE)
        })
        .await;

    management.kubectl(["scale", "kcp", "prod", "--replicas=3"]).ok();
    world.patch("kcp/prod", json!({"spec": {"version": "v1.34.4"}}));
    management.wait_for::<Machine>(&first, "outdated", |machine| machine.is_false(UP_TO_DATE)).await;
    world.patch("kcp/prod", json!({"spec": {"version": "v1.34.3"}}));
    assert_eq!(world.machine_names().await, [&first, "worker"]);

    // The only Machine is held, until the control plane itself goes; and that waits for the workers.
    management.kubectl(["delete", "machine", &first, "--wait=false"]).ok();
    let is_held = |machine: &Machine| has_reason(machine, DELETING, "WaitingForPreTerminateHook");
    management.wait_for(&first, "its hook", is_held).await;
    management.kubectl(["delete", "kcp", "prod", "--wait=false"]).ok();
    world.blocked(WAITING, "WaitingForWorkersDeletion").await;
    management.kubectl(["get", "sshmachine", &first]).ok();
    management.kubectl(["delete", "cluster", "prod", "--wait=false"]).ok();
    management.wait_gone::<Cluster>("prod").await;
    assert_eq!(world.machine_names().await, [""; 0]);
    assert!(secrets.get_opt("prod-ca").await.unwrap().is_none());
}

#[tokio::test]
async fn a_control_plane_that_lost_its_machine_its_ca_and_its_status_starts_nothing() {
    let world = World::start(true).await;
    let management = &world.0;
    world.connect_workload();
    let (_bootstrap, mut manager) = (world.spawn("bootstrap", &[]), world.spawn("controlplane", &[]));
    world.apply([control_plane(json!({}))]);
    let first = world.with_first_machine().await;
    world.finish_init(&first).await;
    management.wait_for::<Cluster>("prod", "initialized", Cluster::control_plane_initialized).await;

    manager.kill();
    management.kubectl(["delete", "configmap", "kubeadm-config", "--namespace=kube-system"]).ok();
    world.patch(&format!("machine/{first}"), json!({"metadata": {"annotations": {PRE_TERMINATE_HOOK: null}}}));
    management.kubectl(["delete", "machine", &first]).ok();
    world.set_status("kcp/prod", json!(null));
    world.set_status("cluster/prod", json!(null));
    let _manager = world.spawn("controlplane", &[]);
    world.blocked(STALLED, "ControlPlaneLost").await;

    management.kubectl(["delete", "secret", "prod-etcd"]).ok();
    assert!(world.blocked(STALLED, "CertificateMissing").await.contains("prod-etcd"));
    assert!(management.api::<Secret>().get_opt("prod-etcd").await.unwrap().is_none());
    assert_eq!(world.machine_names().await, [""; 0]);
}
