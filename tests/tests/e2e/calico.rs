//! The flavor calico, with Calico's real agent, CNI plugin and controllers. Its own manifest stands in for its operator.

use rudderpost_tests::{Forge, eventually};
use serde_json::{Value, json};

use crate::world::{KUBERNETES, World, assert_says};
use crate::{built, checks};

/// All that a CNI may leave in the kernel or on the disk.
const NETWORK_STATE: &str = "ip -o link | cut -d: -f2; ip route show table all; ip rule; ipset list -name; \
    iptables-save | grep -i cali; nft list tables | grep -i cali; grep -i calico /proc/mounts; \
    find /var/lib/calico /run/calico /var/log/calico ! -type d 2>/dev/null; true";

/// What the flavor's values ask the operator for.
const AS_IN_THE_FLAVOR: &str = "
resources: [calico.yaml]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: calico-node, namespace: kube-system}
      spec:
        template:
          spec:
            containers:
              - name: calico-node
                env:
                  - {name: CALICO_IPV4POOL_VXLAN, value: Always}
                  - {name: IP_AUTODETECTION_METHOD, value: kubernetes-internal-ip}
";

#[tokio::test]
async fn calico() {
    let folder = built::folder("RUDDERPOST_TEST_CALICO", &["calico-vxlan.yaml", "images"]);
    let (world, forge) = (World::new(3), Forge::start());
    let manifest = std::fs::read_to_string(folder.join("calico-vxlan.yaml")).unwrap();
    forge.commit(&[("calico/calico.yaml", &manifest), ("calico/kustomization.yaml", AS_IN_THE_FLAVOR)]);
    world.step("loading Calico's images");
    std::fs::read_dir(folder.join("images")).unwrap().for_each(|it| built::load_image(&world, &it.unwrap().path()));
    world.remove_pod_routes(1..=3);
    world.lab.console(2, "systemctl start firewalld");
    world.lab.console(3, "ufw allow 22/tcp && ufw --force enable");
    let state = || [1, 2, 3].map(|host| world.lab.console(host, NETWORK_STATE));
    let before = state();

    world.add_hosts();
    let flags = format!("--kubernetes-version {KUBERNETES} --worker-machine-count 2 --flavor calico");
    let mut objects: Vec<Value> =
        serde_saphyr::from_multiple(&world.rudderpost(&format!("generate cluster first {flags}")).ok()).unwrap();
    let addon = objects.iter_mut().find(|object| object["kind"] == "Addon").unwrap();
    let source = json!({"git": {"url": forge.url("fleet"), "path": "calico"}});
    addon["spec"] = json!({"clusterSelector": {}, "source": source});
    world.up(&String::from_iter(objects.iter().map(|object| format!("---\n{object}\n")))).ok();
    checks::nodes_are_ready_already(&world, "first", 3).await;
    checks::every_pod_reaches_every_other(&world, 1).await;
    assert_says(&world.lab.console(2, "ip route"), "dev vxlan.calico");

    world.step("enforcing a NetworkPolicy");
    let on = |host: u32, field: &str| {
        world
            .workload(&format!(
                "get pods -l app=mesh --field-selector spec.nodeName=host{host} -o jsonpath={{.items[0]{field}}}"
            ))
            .ok()
    };
    world.workload(&format!("label pod {} friend=yes", on(2, ".metadata.name"))).ok();
    let from_friends = json!([{"from": [{"podSelector": {"matchLabels": {"friend": "yes"}}}]}]);
    let spec = json!({"podSelector": {}, "ingress": from_friends});
    let policy = json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "friends"}, "spec": spec});
    world.workload("apply -f -").stdin(policy.to_string()).ok();
    let call = |from: u32| {
        format!("exec {} -- timeout 3 wget -qO- http://{}:8080/", on(from, ".metadata.name"), on(3, ".status.podIP"))
    };
    let reaches = |from| world.workload(&call(from)).run().succeeded();
    eventually("only the friend to get through", async || (!reaches(1) && reaches(2)).then_some(())).await;
    world.workload("delete networkpolicy friends").ok();
    checks::every_pod_reaches_every_other(&world, 1).await;

    world.rudderpost("down first --yes").ok();
    checks::hosts_become_available(&world).await;
    checks::hosts_are_clean(&world);
    assert_eq!(state(), before);
    world.step("done");
}
