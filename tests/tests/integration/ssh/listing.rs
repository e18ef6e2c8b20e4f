//! What `host list` says of a host that has died, and what a failed cleaning shows to whom.

use rudderpost_api::core::Machine;
use rudderpost_ssh::api::HostState;
use rudderpost_tests::Management;

use super::access::says;
use super::controllers::{cluster, data, host, host_shows, machine};
use super::*;

#[tokio::test]
async fn host_list_shows_a_claimed_host_as_dead_before_its_next_check_and_says_first_that_no_manager_runs() {
    let lab = Lab::start(1);
    let management = Management::start().await;
    let mut manager = management.spawn_manager(&["--controllers=core,ssh", "--leader-elect=true"]);
    management.apply(&(cluster(&lab) + &host(&lab, 1) + &data("runcmd: []") + &machine("m")));
    management.wait_for::<Machine>("m", "a host", |machine| machine.spec.provider_id.is_some()).await;
    host_shows(&management, "h1", HostState::Claimed, "Claimed").await;
    let list = |flags: &[&str]| management.rudderpost(["host", "list"]).args(flags).ok();
    let state = |text: &str| text.lines().last().unwrap().split_whitespace().nth(3).unwrap().to_owned();
    let alive = list(&[]);
    assert_eq!((alive.starts_with("NAME"), state(&alive)), (true, "Claimed".into()), "{alive}");

    lab.unplug(1);
    assert_eq!(state(&list(&[])), "Unreachable");
    lab.plug(1);
    manager.terminate();
    let unmanaged = eventually("the lease to end", async || {
        Some(list(&["--no-login"])).filter(|text| text.starts_with("No manager is running"))
    });
    assert_ne!(state(&unmanaged.await), "Claimed");
}

#[tokio::test]
async fn what_a_failed_cleaning_prints_stays_on_the_host_and_logs_host_fetches_it() {
    let lab = Lab::start(1);
    let management = Management::start().await;
    let mut manager = super::controllers::manager(&management);
    management.apply(&(cluster(&lab) + &host(&lab, 1) + &data("users: [{name: app}]") + &machine("m")));
    management.wait_for::<Machine>("m", "a host", |machine| machine.spec.provider_id.is_some()).await;
    lab.put(1, "/usr/local/sbin/usermod", "#!/bin/sh\necho PLANTED; echo PLANTED >&2; exit 9\n");
    lab.ssh(1, "chmod +x /usr/local/sbin/usermod");
    management.kubectl(["delete", "machine", "m", "--wait=false"]).ok();
    host_shows(&management, "h1", HostState::Quarantined, "CleaningFailed").await;

    let log = manager.terminate().stderr;
    let visible = management.kubectl(["get", "machines,sshmachines,sshhosts,events", "--output=json"]).ok();
    says(&visible, &["exit code 9", "rudderpost logs host h1 --run cleaning"]);
    assert!(!visible.contains("PLANTED") && !log.contains("PLANTED"), "{visible}");
    let logs = |run| management.rudderpost(["logs", "host", "h1", "--run", run]);
    eventually("the log", async || (logs("latest").ok() == "PLANTED\n").then_some(())).await;
    says(&logs("../baseline").fails(), &["has no run ../baseline; it has bootstrap, cleaning"]);
}
