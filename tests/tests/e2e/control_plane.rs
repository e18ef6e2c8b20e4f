//! A control plane of several Machines behind a virtual IP, with real etcd.

use rudderpost_tests::{eventually, within};
use serde_json::json;

use crate::checks;
use crate::members::{CONTROL_PLANE, MACHINES, PATIENCE, VIRTUAL_IP};
use crate::world::{NEXT, World, assert_says};
use crate::writer::Writer;

#[tokio::test]
async fn ha() {
    let world = World::behind_a_virtual_ip(4, 0, 20).await;
    world.replace_unhealthy_machines();
    let writer = Writer::start(&world);
    world.scale_to(3).await;
    let (leader, tree) = (world.leader(), world.rudderpost("describe cluster first").ok());
    assert_says(&tree, "etcd tolerates 1 member failure");
    assert!(tree.lines().any(|line| line.starts_with(&format!("host{leader} ")) && line.ends_with("leader")), "{tree}");
    eventually("the expiry", async || {
        Some(world.get(CONTROL_PLANE, "{.status.certificatesExpiryDate}")).filter(|it| !it.is_empty())
    })
    .await;

    // The holder's facts are read again while the address is on its interface.
    let holders: Vec<u32> = (1..=4).filter(|host| world.holds_the_virtual_ip(*host)).collect();
    assert_eq!(holders.len(), 1);
    let name_of = |host| format!("sshhost {}", world.lab.address(host).replace('.', "-"));
    world.patch(&name_of(holders[0]), json!({"releaseTimeoutSeconds": 6}));
    let is_read = || {
        world.get(&name_of(holders[0]), "{.metadata.generation}")
            == world.get(&name_of(holders[0]), "{.status.observedGeneration}")
    };
    eventually("new facts", async || is_read().then_some(())).await;
    let addresses = [
        world.get("sshhosts,machines", "{..status}"),
        world.workload("get nodes -o jsonpath={..addresses}").ok(),
        world.listed_by_etcd(leader),
    ];
    assert!(!addresses.concat().contains(VIRTUAL_IP), "{addresses:?}");
    checks::provider_ids_agree(&world, 3);

    world.step(&format!("cutting the power of the leader, host{leader}; host{} has the virtual IP", holders[0]));
    // So that its keepalived and etcd have time to show themselves before the manager is back.
    world.lab.ssh(leader, "systemctl disable ssh && sync");
    world.lab.power_off(leader);
    world.has_members(3, || !world.members().contains(&leader)).await;
    assert_eq!(world.get(&name_of(leader), "{.status.state}"), "Quarantined");

    world.step("bringing its power back");
    world.lab.power_on(leader);
    let state = || {
        assert!(!world.holds_the_virtual_ip(leader));
        world.get(&name_of(leader), "{.status.state}")
    };
    // Its own etcd has then been told by the others that it is no member any more.
    let is_back = || {
        let script = "systemctl is-active keepalived && grep -r 'permanently removed' /var/log/pods/*etcd*";
        world.lab.try_console(leader, script).succeeded()
    };
    eventually("its old control plane", async || (state() == "Quarantined" && is_back()).then_some(())).await;
    world.lab.console(leader, "systemctl start ssh");
    eventually("it to be cleaned", async || (state() == "Available").then_some(())).await;
    assert_eq!(world.lab.console(leader, &format!("{}pgrep keepalived; true", include_str!("leftovers.sh"))), "");
    assert!(!world.lab.console(leader, "journalctl --boot --unit keepalived").contains("MASTER"));

    world.scale_to(1).await;
    assert_eq!(world.nodes(), format!("host{}", world.members()[0]));
    writer.finish(&world);
}

#[tokio::test]
async fn upgrade() {
    let world = World::behind_a_virtual_ip(4, 1, 600).await;
    world.scale_to(3).await;
    let writer = Writer::start(&world);
    let edit = |version| {
        world.kubectl(&format!("patch {CONTROL_PLANE} --type=merge -p {}", json!({"spec": {"version": version}})))
    };

    world.step("upgrading");
    world.always_replace();
    edit(NEXT).ok();
    assert_says(&edit("v1.35.0").fails(), "neither skip a minor version");
    let no_surge = json!({"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}});
    let is_removing = || world.kubectl("events").ok().contains("Removed etcd member");
    within(PATIENCE, "a member's removal", async || is_removing().then_some(())).await;
    world.kill_the_manager();
    world.has_members(3, || true).await;
    assert_eq!(world.kubectl("events").ok().matches("Created Machine first-control-plane").count(), 6);

    world.step("upgrading the worker");
    world.patch("md first-md-0", json!({"rollout": no_surge, "template": {"spec": {"version": NEXT}}}));
    let kubelets = || world.workload("get nodes -o jsonpath={..kubeletVersion}").run().stdout;
    eventually("new kubelets", async || (kubelets() == [NEXT; 4].join(" ")).then_some(())).await;
    checks::machines_and_nodes_become_ready(&world, 4).await;
    for host in world.members() {
        assert_says(
            &world.workload(&format!("get --raw /version --server https://{}:6443", world.lab.address(host))).ok(),
            NEXT,
        );
    }
    assert_says(&world.workload("-n kube-system get daemonset kube-proxy -o jsonpath={..image}").ok(), NEXT);
    world.workload("-n kube-system rollout status daemonset kube-proxy --timeout 2m").ok();
    assert_says(&world.workload("-n kube-system get configmap kubeadm-config -o jsonpath={.data}").ok(), NEXT);
    writer.finish(&world);
}

#[tokio::test]
async fn partition() {
    let world = World::behind_a_virtual_ip(3, 0, 600).await;
    world.scale_to(3).await;
    let writer = Writer::start(&world);
    let machines = || world.get(MACHINES, "{..metadata.uid} {..metadata.deletionTimestamp}");
    let (before, first) = (machines(), world.leader());
    let others: Vec<u32> = (1..=3).filter(|host| *host != first).collect();

    world.step(&format!("cutting host{first} off"));
    world.lab.unplug(first);
    eventually("a member to be missed", async || (world.etcd()["failuresTolerated"] == 0).then_some(())).await;
    // A second Machine that is given up on must stay, since the first is missing.
    let second =
        world.get(MACHINES, &format!("{{.items[?(@.status.nodeRef.name=='host{}')].metadata.name}}", others[0]));
    world.kubectl(&format!("annotate machine {second} cluster.x-k8s.io/remediate-machine=")).ok();
    let refusal = || world.get(&format!("machine {second}"), "{..conditions[?(@.type=='OwnerRemediated')].message}");
    eventually("the refusal", async || {
        refusal().contains("would need 2 for a quorum, but only 1 would be available").then_some(())
    })
    .await;

    world.step(&format!("cutting host{} off too, and asking for one Machine", others[0]));
    world.lab.unplug(others[0]);
    world.waits_for(CONTROL_PLANE, "etcd has no quorum: it needs 2 of its 3 members").await;
    world.kubectl(&format!("scale {CONTROL_PLANE} --replicas 1")).ok();
    let is_seen = || {
        world.get(CONTROL_PLANE, "{.metadata.generation}") == world.get(CONTROL_PLANE, "{.status.observedGeneration}")
    };
    eventually("the new size to be seen", async || is_seen().then_some(())).await;
    assert_says(&world.rudderpost("describe cluster first").ok(), "etcd has no quorum.");
    assert_eq!((machines(), world.members().len()), (before.clone(), 3));

    world.step("taking both requests back, and mending the links");
    world.kubectl(&format!("annotate machine {second} cluster.x-k8s.io/remediate-machine-")).ok();
    world.kubectl(&format!("scale {CONTROL_PLANE} --replicas 3")).ok();
    [first, others[0]].into_iter().for_each(|host| world.lab.plug(host));
    world.has_members(3, || world.etcd()["failuresTolerated"] == 1).await;
    assert_eq!(machines(), before);
    eventually("one holder", async || {
        ((1..=3).filter(|host| world.holds_the_virtual_ip(*host)).count() == 1).then_some(())
    })
    .await;
    writer.finish(&world);
}
