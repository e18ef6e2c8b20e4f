//! A control plane with external etcd, which its controller can scale and roll without any member to ask.

use jiff::Timestamp;
use rudderpost_api::bootstrap::KubeadmConfig;
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::{MachineDeployment, MachineSet};
use rudderpost_api::{MetaExt, annotations, group};
use rudderpost_pki::Authority;
use rudderpost_tests::eventually;
use serde_json::{Value, json};

use super::stage::pool;
use crate::core::world::{World, core, provided, reference};

const MANAGER: [&str; 2] = ["--controllers", "core,bootstrap,controlplane"];

fn object(group: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("{group}/v1beta2"), "kind": kind, "metadata": {"name": "c"}, "spec": spec})
}

fn file(replicas: i32, version: &str, command: &str) -> Vec<Value> {
    let own = |group, kind| json!({"apiGroup": group, "kind": kind, "name": "c"});
    let external = json!({"endpoints": ["https://127.0.0.1:1"], "caFile": "/a", "certFile": "/b", "keyFile": "/c"});
    let plane = json!({
        "replicas": replicas,
        "version": version,
        "machineTemplate": {"spec": {"infrastructureRef": reference("ToyServerTemplate", "small")}},
        "kubeadmConfigSpec": {"clusterConfiguration": {"etcd": {"external": external}}, "preKubeadmCommands": [command]},
    });
    let mut pool = pool(1);
    let bootstrap = json!({"configRef": own(group::BOOTSTRAP, "KubeadmConfigTemplate")});
    pool["spec"]["template"]["spec"]["bootstrap"] = bootstrap;
    pool["spec"]["template"]["spec"]["version"] = json!(version);
    let plane_ref = own(group::CONTROL_PLANE, "KubeadmControlPlane");
    vec![
        provided("ToyServerTemplate", "small", json!({"updatePolicy": {"inPlace": true}, "template": {"spec": {}}})),
        object(group::BOOTSTRAP, "KubeadmConfigTemplate", json!({"template": {"spec": {}}})),
        object(group::CONTROL_PLANE, "KubeadmControlPlane", plane),
        core("Cluster", "c", json!({"infrastructureRef": reference("ToySite", "c"), "controlPlaneRef": plane_ref})),
        pool,
    ]
}

fn add_surroundings(world: &World) {
    let secret = |name: &str, data: Value| {
        let metadata = json!({"name": format!("c-{name}"), "labels": {"cluster.x-k8s.io/cluster-name": "c"}});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
    };
    let authority = Authority::generate("etcd", Default::default(), 1, Timestamp::now()).unwrap();
    let keys = json!({"tls.crt": authority.certificates().pem(), "tls.key": authority.key().expose_pem()});
    let mut site = provided("ToySite", "c", json!({"controlPlaneEndpoint": {"host": "127.0.0.1", "port": 1}}));
    site["status"] = json!({"initialization": {"provisioned": true}});
    world.apply(&[
        site,
        secret("kubeconfig", json!({"value": std::fs::read_to_string(world.management.kubeconfig()).unwrap()})),
        secret("etcd", keys.clone()),
        secret("apiserver-etcd-client", keys),
    ]);
    world.kubectl("create serviceaccount default --namespace=kube-system");
}

#[tokio::test]
async fn a_cluster_changes_as_planned_and_a_newer_manager_changes_no_machine() {
    let world = World::start().await;
    let mut manager = world.management.spawn_manager(&MANAGER);
    add_surroundings(&world);

    assert_eq!(world.plan_and_apply(&file(2, "v1.33.4", "a")).await.1, [3, 0, 0, 0]);
    assert_eq!(world.plan_and_apply(&file(1, "v1.33.4", "a")).await.1, [0, 0, 0, 1]);
    let (plan, counts) = world.plan_and_apply(&file(1, "v1.34.3", "a")).await;
    assert_eq!((counts, &plan["owners"][1]["after"]), ([0, 0, 2, 0], &json!("KubeadmControlPlane c")));
    let (plan, counts) = world.plan_and_apply(&file(1, "v1.34.3", "b")).await;
    assert_eq!(counts, [0, 1, 0, 0]);
    assert_eq!(plan["owners"][0]["changes"][0]["causes"][0]["field"], "spec.kubeadmConfigSpec.preKubeadmCommands");

    manager.kill();
    let before = world.census().await;
    make_the_objects_older_than_the_release(&world).await;
    let _manager = world.management.spawn_manager(&MANAGER);
    eventually("the newer manager to be at rest", async || {
        let is_at_rest = world.is_at_rest().await;
        assert_eq!(world.census().await, before);
        is_at_rest.then_some(())
    })
    .await;
    let (plan, _) = world.plan(&file(1, "v1.34.3", "b"));
    assert_eq!(plan["owners"], json!([]));
}

/// The owners get defaults that their children lack, and the children lose what the controllers fill in by now.
async fn make_the_objects_older_than_the_release(world: &World) {
    let add_to_schema = |crd: &str, field: &str, value: Value| {
        let path = format!("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/{field}");
        let patch = json!([{"op": "add", "path": path, "value": value}]).to_string();
        world.management.kubectl(["patch", "crd", crd, "--type=json", "-p", &patch]).ok();
    };
    let (planes, deployments) =
        ("kubeadmcontrolplanes.controlplane.cluster.x-k8s.io", "machinedeployments.cluster.x-k8s.io");
    add_to_schema(planes, "kubeadmConfigSpec/properties/format/default", json!("cloud-config"));
    add_to_schema(deployments, "template/properties/spec/properties/minReadySeconds/default", json!(0));
    let is_defaulted = |it: &KubeadmControlPlane| it.spec.kubeadm_config_spec.as_ref().unwrap().format.is_some();
    world.management.wait_for("c", "the default", is_defaulted).await;
    let is_defaulted = |it: &MachineDeployment| it.spec.template.spec.min_ready_seconds.is_some();
    world.management.wait_for("pool", "the default", is_defaulted).await;

    for config in world.all::<KubeadmConfig>().await.iter().filter(|it| it.spec.cluster_configuration.is_some()) {
        let patch = json!({"spec": {"clusterConfiguration": {"featureGates": null}}});
        world.patch(&format!("kubeadmconfig/{}", config.name()), patch);
    }
    for set in world.all::<MachineSet>().await {
        let notes = json!({annotations::DESIRED_REPLICAS: null, annotations::NEXT_MACHINE: null});
        world.patch(&format!("machineset/{}", set.name()), json!({"metadata": {"annotations": notes}}));
    }
    for owner in ["kcp/c", "machinedeployment/pool"] {
        world.patch(owner, json!({"spec": {"replicas": null}}));
    }
}
