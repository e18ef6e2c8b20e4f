//! No owner removes a Machine that holds a bound local volume until that is approved.

use rudderpost_api::core::{Machine, MachineDeployment};
use rudderpost_api::local_volume::APPROVE_DATA_LOSS;
use serde_json::{Value, json};

use super::world::{World, health_check, says};

fn volume(node: &str, claim: &str) -> Value {
    let on_node = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [node]});
    let spec = json!({
        "capacity": {"storage": "1Mi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": "/srv"},
        "claimRef": {"namespace": "shop", "name": claim, "uid": claim},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
    });
    json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": claim}, "spec": spec})
}

impl World {
    fn bind_volume(&self, node: &str, claim: &str) {
        self.kubectl(&format!("label node {node} kubernetes.io/hostname={node} --overwrite"));
        self.apply(&[volume(node, claim)]);
        self.patch(&format!("pv/{claim} --subresource=status"), json!({"status": {"phase": "Bound"}}));
    }

    async fn asks_for_approval(&self, text: &str) {
        self.management.wait_for::<MachineDeployment>("pool", text, |pool| says(pool, "Stalled", text)).await;
    }
}

#[tokio::test]
async fn a_machine_with_a_local_volume_outlasts_a_scale_down_and_a_health_check_until_its_loss_is_approved() {
    let world = World::start().await;
    let _manager = world.management.spawn_manager(&["--controllers=core"]);
    let names = world.add_pool(3).await;
    let (first, second) = (&names[0], &names[1]);
    world.bind_volume(first, "orders");
    world.bind_volume(second, "stock");

    world.kubectl("scale md pool --replicas 2");
    assert_eq!(world.machines(2).await, names[..2]);
    // Choosing a Machine, as an autoscaler does, approves nothing.
    world.kubectl(&format!("annotate machine {first} cluster.x-k8s.io/delete-machine="));
    world.kubectl("scale md pool --replicas 1");
    world.asks_for_approval("shop/orders").await;

    // An approval holds for the claims that it names, and not for one that has been bound since.
    world.bind_volume(first, "invoices");
    world.kubectl(&format!("annotate machine {first} {APPROVE_DATA_LOSS}=shop/orders"));
    world.asks_for_approval("shop/invoices").await;
    assert!(!world.is_deleting(&format!("machine/{first}")));
    world.kubectl(&format!("annotate machine {first} {APPROVE_DATA_LOSS}=all --overwrite"));
    assert_eq!(world.machines(1).await, names[1..2]);

    world.apply(&[health_check(1, json!({}))]);
    world.set_node_ready(second, "Unknown");
    world.asks_for_approval("has failed its health check").await;
    world.set_node_ready(second, "True");
    world
        .management
        .wait_for::<Machine>(second, "healthy", |it| says(it, "HealthCheckSucceeded", "HealthCheckSucceeded"))
        .await;
    assert!(!world.is_deleting(&format!("machine/{second}")));
}
