//! Work on the hosts themselves: a maintenance window, and a round of patching.

use rudderpost_tests::{eventually, within};

use crate::checks;
use crate::members::{CONTROL_PLANE, PATIENCE};
use crate::world::{World, assert_says};
use crate::writer::Writer;

const TIMEOUT_SECONDS: u32 = 45;
/// It fails on a host with /root/fail, and does not end while there is /root/hold.
const SCRIPT: &str = "echo 'ran {{ once }}' >>/root/runs\n[ ! -e /root/fail ] || { echo 'no space left'; exit 3; }\n\
                      while [ -e /root/hold ]; do sleep 0.2; done\n";

#[tokio::test]
async fn maintenance() {
    let world = World::behind_a_virtual_ip(3, 1, 600).await;
    world.scale_to(3).await;
    world.shorten_health_checks(TIMEOUT_SECONDS);
    let (firmware, before, writer) = (world.firmware(), world.identities(), Writer::start(&world));
    let [first, second] = [world.leader(), world.leader() % 3 + 1];
    let [one, two] = [first, second].map(|host| world.host_name(host));
    let state = |name: &str| world.get(&format!("sshhost {name}"), "{.status.state}");

    world.step(&format!("taking the leader, host{first}, out of service"));
    assert_says(&world.rudderpost(&format!("host power off {one} --yes")).fails(), "host maintenance");
    let said = world.rudderpost(&format!("host maintenance {one} --for 2h --reason")).arg("new memory").ok();
    assert_says(&said, "may be switched off");
    assert_eq!(world.cordoned(), format!("host{first}"));
    assert_says(&world.rudderpost("host list").ok(), ": new memory");
    world.rudderpost(&format!("host power off {one} --yes")).ok();
    assert_eq!(world.rudderpost(&format!("host power status {one}")).ok(), "Off\n");

    world.step(&format!("asking for host{second} too"));
    let refusal = world.rudderpost(&format!("host maintenance {two} --for 2h --timeout 15s")).fails();
    assert_says(&refusal, "the maintenance of Machine first-control-plane");
    world.is_silent_for(&format!("host{first}"), 2 * TIMEOUT_SECONDS).await;
    assert_eq!([state(&one), state(&two), world.cordoned()], ["Maintenance", "Claimed", &format!("host{first}")]);

    // Ending it before the host is back is the harder case: only a timeout that starts anew saves the Machine.
    world.step("ending it, and bringing the power back");
    world.rudderpost(&format!("host maintenance {one} --end --no-wait")).ok();
    world.waits_for("mhc first-control-plane", &format!("Node host{first} has Ready=Unknown")).await;
    world.rudderpost(&format!("host power on {one}")).ok();
    eventually("the second host's turn", async || (state(&two) == "Maintenance").then_some(())).await;
    assert_eq!(world.cordoned(), format!("host{second}"));
    world.step("letting the second one's time run out");
    world.rudderpost(&format!("host maintenance {two} --for 3s --no-wait")).ok();
    world.has_members(3, || world.cordoned().is_empty()).await;

    world.step("patching and rebooting every host");
    let boots = || [1, 2, 3, 4].map(|host| world.boot_id(host));
    let first_boots = boots();
    world.lab.console(1, "touch /root/fail /root/hold");
    let failure = world.rudderpost("host roll -l role --run - --reboot --yes").stdin(SCRIPT).fails();
    assert_says(&failure, "has failed the script with exit code 3");
    assert_says(&failure, "no space left");
    let runs = |host| world.lab.console(host, "cat /root/runs 2>/dev/null || true");
    assert_eq!((world.cordoned(), runs(2)), ("host1".into(), String::new()));

    world.step("mending the host, and pausing in the middle of its script");
    world.lab.console(1, "rm /root/fail");
    world.kubectl("annotate sshhostrolls --all rudderpost.cluster.x-k8s.io/retry=").ok();
    eventually("the second run", async || (runs(1).lines().count() == 2).then_some(())).await;
    assert_says(&world.rudderpost("pause cluster first").run().stderr, "the script of SSHHostRoll roll-");
    assert_says(&world.rudderpost(&format!("host power cycle {one} --force --yes")).fails(), "is paused");
    world.lab.console(1, "rm /root/hold");
    let has_ended =
        || world.lab.try_console(1, "grep 'end success' /var/lib/rudderpost/runs/roll-*-script-1/journal").succeeded();
    eventually("the script to end", async || has_ended().then_some(())).await;
    // A new manager takes its first look at everything.
    world.restart_the_manager().await;
    assert_eq!((boots(), runs(2)), (first_boots.clone(), String::new()));

    world.step("resuming");
    world.rudderpost("resume cluster first").ok();
    let is_complete = || {
        let cordoned = world.workload("get nodes -o jsonpath={..unschedulable} --request-timeout 3s").run().stdout;
        assert!(cordoned.matches("true").count() <= 1, "several Nodes are cordoned");
        world.get("sshhostrolls", "{..conditions[?(@.type=='Complete')].status}") == "True"
    };
    within(2 * PATIENCE, "the roll to end", async || is_complete().then_some(())).await;
    assert!(std::iter::zip(boots(), first_boots).all(|(now, first)| now != first));
    assert_eq!([2, 3, 4].map(runs), ["ran {{ once }}\n"; 3]);
    world.has_members(3, || true).await;
    checks::machines_and_nodes_become_ready(&world, 4).await;
    assert_eq!((world.identities(), world.cordoned()), (before, String::new()));
    assert_eq!(firmware.orders(), [format!("{first} ForceOff"), format!("{first} On")]);
    assert_eq!(world.get(CONTROL_PLANE, "{.status.etcd.failuresTolerated}"), "1");
    writer.finish(&world);
}
