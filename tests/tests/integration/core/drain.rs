use rudderpost_api::core::Machine;
use serde_json::{Value, json};

use super::world::{World, core, says};

fn pod(name: &str, node: &str, volumes: Value) -> Value {
    let containers = json!([{"name": "c", "image": "example.invalid/none"}]);
    let spec =
        json!({"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": containers, "volumes": volumes});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}}, "spec": spec})
}

/// A CSI volume with its claim and its attachment, all of one name.
fn volume(name: &str, node: &str) -> [Value; 3] {
    let object =
        |version, kind, spec| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let (modes, size, driver) = (["ReadWriteOnce"], json!({"storage": "1Gi"}), "csi.example.com");
    let attachment = json!({"attacher": driver, "nodeName": node, "source": {"persistentVolumeName": name}});
    [
        object(
            "v1",
            "PersistentVolume",
            json!({"accessModes": modes, "capacity": size, "csi": {"driver": driver, "volumeHandle": name}}),
        ),
        object(
            "v1",
            "PersistentVolumeClaim",
            json!({"accessModes": modes, "resources": {"requests": size}, "volumeName": name}),
        ),
        object("storage.k8s.io/v1", "VolumeAttachment", attachment),
    ]
}

#[tokio::test]
async fn a_drain_follows_rules_and_budgets_and_then_waits_for_volumes() {
    let world = World::start().await;
    let (management, _manager) = (&world.management, world.management.spawn_manager(&["--controllers=core"]));
    let name = &world.add_pool(1).await[0];
    let rule = |app: &str, drain, namespace: &str| {
        let namespace = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
        let pods = json!([{"selector": {"matchLabels": {"app": app}}, "namespaceSelector": namespace}]);
        core("MachineDrainRule", app, json!({"drain": drain, "pods": pods}))
    };
    world.kubectl("create serviceaccount default");
    world.apply(&[
        rule("storage", json!({"behavior": "Drain", "order": 10}), "default"),
        rule("logger", json!({"behavior": "Skip"}), "default"),
        rule("job", json!({"behavior": "WaitCompleted"}), "default"),
        rule("web", json!({"behavior": "Skip"}), "elsewhere"),
        pod("logger", name, json!([{"name": "v", "persistentVolumeClaim": {"claimName": "logs"}}])),
    ]);
    world.apply(&["database", "job", "storage", "web"].map(|app| pod(app, name, Value::Null)));
    let set_status =
        |object: &str, status| world.patch(&format!("{object} --subresource=status"), json!({"status": status}));
    set_status("pod/database", json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}));
    world.kubectl("create poddisruptionbudget quorum --selector=app=database --min-available=1");
    let allow =
        |count| json!({"observedGeneration": 1, "disruptionsAllowed": count, "currentHealthy": 1, "desiredHealthy": 1});
    set_status("pdb/quorum", allow(0));
    for volume_name in ["data", "logs"] {
        world.apply(&volume(volume_name, name));
        set_status(&format!("volumeattachment/{volume_name}"), json!({"attached": true}));
    }
    let reported =
        ["kubernetes.io/csi/csi.example.com^data", "kubernetes.io/csi/csi.example.com^logs", "kubernetes.io/iscsi/old"];
    let attached = |names: &[&str]| json!({"volumesAttached": names.iter().map(|it| json!({"name": it, "devicePath": ""})).collect::<Vec<_>>()});
    set_status(&format!("node/{name}"), attached(&reported));
    let waits =
        async |text: &str| drop(management.wait_for::<Machine>(name, text, |it| says(it, "Deleting", text)).await);

    world.kubectl(&format!("delete machine {name} --wait=false"));
    waits("Pod default/database: PodDisruptionBudget quorum allows no eviction (healthy Pods: 1, needed: 1). Pod default/job: waiting for completion. Other Pods left: 1").await;
    assert_eq!(world.names("pods"), ["database", "job", "logger", "storage"]);
    set_status("pdb/quorum", allow(1));
    waits("drained. Pod default/job: waiting for completion. Other Pods left: 1").await;
    set_status("pod/job", json!({"phase": "Succeeded"}));
    waits("Waiting for volumes data, kubernetes.io/iscsi/old to detach").await;
    assert_eq!(world.names("pods"), ["logger"]);

    // The Node no longer lists it, and its driver has yet to finish.
    set_status(&format!("node/{name}"), attached(&reported[1..2]));
    waits("Waiting for volume data to detach").await;
    assert!(!world.is_deleting(&format!("toyserver {name}")));
    world
        .patch("md/pool", json!({"spec": {"template": {"spec": {"deletion": {"nodeVolumeDetachTimeoutSeconds": 1}}}}}));
    management.wait_gone::<Machine>(name).await;
}
