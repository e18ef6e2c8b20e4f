//! Addons that bring the Pod network.

use super::*;

fn daemon_set(name: &str, command: &str) -> String {
    let mut template = pod_template(name, "Always");
    template["spec"]["containers"][0]["command"] = json!([command]);
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
    object("apps/v1", "DaemonSet", name, json!({"spec": spec})).to_string()
}

#[tokio::test]
async fn flannel_gets_the_nodes_addresses_where_no_tunnel_moves_and_is_not_exchanged_unasked() {
    let world = World::start("network").await;
    let flannel = |key: &str, address: &str| json!({"metadata": {"annotations": {format!("flannel.alpha.coreos.com/{key}"): address}}});
    let status = json!({"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.11"}]}});
    world.prod.apply(object("v1", "Node", "one", flannel("public-ip", "198.51.100.11"))).await;
    world.prod.patch("Node/one/status", status).await;
    world.forge.commit(&[("cni/a.yaml", &daemon_set("flannel", "/opt/bin/flanneld"))]);
    let mut addon = world.manifest("cni", &[world.git("cni")]);
    addon["metadata"]["labels"] = json!({"rudderpost.cluster.x-k8s.io/network": ""});
    world.home.apply(addon).await;

    let variable = |daemon_set: &Value| daemon_set["spec"]["template"]["spec"]["containers"][0]["env"][0].clone();
    let in_dev = variable(&world.dev.until("DaemonSet/flannel", |_| true).await);
    assert_eq!(
        [&in_dev["name"], &in_dev["valueFrom"]["fieldRef"]["fieldPath"]],
        ["FLANNELD_PUBLIC_IP", "status.hostIP"]
    );
    assert_eq!(variable(&world.prod.until("DaemonSet/flannel", |_| true).await), Value::Null);
    world.prod.patch("Node/one", flannel("node-public-ip", "192.0.2.11")).await;
    world.prod.until("DaemonSet/flannel", |it| variable(it) == in_dev).await;

    world.status("cni", "dev", |status| status["appliedRevision"].is_string()).await;
    world.forge.commit(&[("cni/a.yaml", &daemon_set("other", "agent"))]);
    world.shows("cni", "dev", "Failed", "list DaemonSet/network/flannel in approvedDeletions").await;
    assert_eq!(world.dev.get("DaemonSet/other").await, None);
    world.change("cni", json!({"approvedDeletions": ["DaemonSet/network/flannel"]})).await;
    world.dev.until("DaemonSet/other", |_| true).await;
}
