//! `move`, between two management clusters whose managers both run, and reach the same hosts.

use rudderpost_api::annotations::FENCED;
use rudderpost_api::annotations::ORIGINAL_UID;
use rudderpost_api::core::Machine;
use rudderpost_ssh::api::HostState;
use rudderpost_tests::{Management, Proxy, System};
use serde_json::{Value, json};

use super::controllers::*;
use super::*;
use crate::commands::assert_says;

const KINDS: &str = "clusters,machines,sshclusters,sshmachines,sshhosts";

fn objects(side: &Management) -> Vec<Value> {
    let list: Value = serde_json::from_str(&side.kubectl(["get", KINDS, "-o", "json"]).ok()).unwrap();
    list["items"].as_array().unwrap().clone()
}

fn acts(side: &Management) -> bool {
    objects(side).iter().any(|object| object["metadata"]["annotations"].get(FENCED).is_none())
}

/// What must survive.
fn essence(side: &Management) -> Vec<Value> {
    let owners = |it: &Value| {
        Vec::from_iter(it["ownerReferences"].as_array().into_iter().flatten().map(|it| it["name"].clone()))
    };
    let of = |mut it: Value| {
        // A Cluster's first UID moves into an annotation.
        let noted = it["metadata"]["annotations"].as_object_mut().and_then(|all| all.remove(ORIGINAL_UID));
        let first_uid = (it["kind"] == "Cluster").then(|| noted.unwrap_or(it["metadata"]["uid"].clone()));
        json!([it["metadata"]["name"], first_uid, it["metadata"]["annotations"], owners(&it["metadata"]), it["spec"]])
    };
    objects(side).into_iter().map(of).collect()
}

async fn has_the_pool(side: &Management) {
    host_shows(side, "h1", HostState::Claimed, "Claimed").await;
    host_shows(side, "h2", HostState::Available, "Available").await;
    host_shows(side, "h3", HostState::Quarantined, "CleaningFailed").await;
    shows(side, "m1", "Provisioned", "").await;
}

#[tokio::test]
async fn a_move_that_is_cut_off_again_and_again_keeps_pins_claims_and_quarantine_and_never_lets_both_sides_act() {
    let lab = Lab::start_with(3, System::Debian13);
    let (old, new) = (Management::with_controllers("core,ssh").await, Management::with_controllers("core,ssh").await);
    old.apply(&(cluster(&lab) + &data("runcmd: ['echo run >>/root/runs']") + &secret("unrelated", "a", "b")));
    for number in [1, 3] {
        let name = format!("m{number}");
        old.apply(&(host(&lab, number) + &machine(&name)));
        old.wait_for::<Machine>(&name, "a ProviderID", |it| it.spec.provider_id.is_some()).await;
    }
    old.apply(&host(&lab, 2));
    lab.ssh(3, "mkdir -p /var/lib/kubelet/busy && mount -t tmpfs none /var/lib/kubelet/busy");
    lab.ssh(3, "systemd-run --working-directory /var/lib/kubelet/busy sleep infinity");
    patch(&old, "sshhost/h3", json!({"releaseTimeoutSeconds": 0}));
    old.kubectl(["delete", "machine", "m3"]).ok();
    has_the_pool(&old).await;
    let on_hosts = || [1, 2, 3].map(|host| lab.ssh(host, "cat /root/runs /var/lib/rudderpost/claim 2>&1 || true"));
    let (before, untouched) = (essence(&old), on_hosts());

    let (from, to) = (Proxy::start(&old, "none"), Proxy::start(&new, "none"));
    let r#move = || old.rudderpost(["move", "--kubeconfig", &from.kubeconfig, "--to-kubeconfig", &to.kubeconfig]);
    new.apply(&secret("key", "password", "other"));
    assert_says(&r#move().fails(), &["nothing was moved", "the target has another Secret key"]);
    new.kubectl(["delete", "secret", "key"]).ok();

    to.allow_writes(6);
    assert_says(&r#move().fails(), &["Run that command again", "--abort"]);
    assert_says(&old.rudderpost(["resume", "cluster", "c"]).fails(), &["is fenced"]);
    for side in [&old, &new] {
        side.rudderpost(["move", "--abort", "--yes"]).ok();
    }
    assert_eq!((essence(&old), objects(&new)), (before.clone(), vec![]));

    let is_cut_at = |stage: &str, source_writes, target_writes| {
        from.allow_writes(source_writes);
        to.allow_writes(target_writes);
        r#move().fails();
        assert!(!(acts(&old) && acts(&new)), "both sides act");
        assert_says(&old.kubectl(["get", "configmap", "rudderpost-move", "-o", "yaml"]).ok(), &[stage]);
    };
    let all = usize::MAX;
    is_cut_at("Leaving", 3, all);
    // Neither this deletion nor the next may reach a host.
    old.kubectl(["delete", "cluster", "c", "--wait=false"]).ok();
    assert_says(&old.rudderpost(["move", "--abort"]).fails(), &["Cluster c was deleted"]);
    is_cut_at("Leaving", all, 10);
    is_cut_at("Leaving", all, 5);
    // The write that hands over lands after the command has given up on it.
    from.restore();
    is_cut_at("Leaving", 0, all);
    assert_eq!(from.deliver(&from.restore()[0]), "200");
    is_cut_at("HandedOver", all, 0);
    is_cut_at("HandedOver", all, 4);
    assert_says(&old.rudderpost(["move", "--abort"]).fails(), &["may be acting"]);
    new.kubectl(["delete", "cluster", "c", "--wait=false"]).ok();
    assert_says(&new.rudderpost(["move", "--take-over"]).fails(), &["Cluster c was deleted"]);
    is_cut_at("HandedOver", all, 12);
    is_cut_at("HandedOver", 0, all);
    is_cut_at("Delivered", 9, 0);
    is_cut_at("Delivered", 2, 0);
    from.allow_writes(all);
    r#move().ok();
    has_the_pool(&new).await;
    assert_eq!((essence(&new), objects(&old), on_hosts()), (before.clone(), vec![], untouched.clone()));
    assert_eq!(old.kubectl(["get", "secrets", "-o", "name"]).ok(), "secret/data\nsecret/unrelated\n");
    assert_says(&old.rudderpost(["up", "-f", "-"]).stdin(cluster(&lab)).fails(), &["Cluster c was moved from here"]);

    let refusal =
        old.rudderpost(["up", "-n", "default", "-f", "-"]).stdin(host(&lab, 2) + &secret("key", "a", "b")).fails();
    assert_says(&refusal, &["SSHHost h2 was moved from here"]);

    let folder = old.scratch().join("folder");
    assert_says(&new.rudderpost(["move", "--delete-source", "--to-directory"]).arg(&folder).fails(), &["--yes"]);
    new.rudderpost(["move", "--yes", "--delete-source", "--to-directory"]).arg(&folder).ok();
    old.rudderpost(["move", "--from-directory"]).arg(&folder).ok();
    assert_says(&new.rudderpost(["move", "--from-directory"]).arg(&folder).fails(), &["has been moved into"]);
    has_the_pool(&old).await;
    assert_eq!((essence(&old), objects(&new), on_hosts()), (before, vec![], untouched));
}
