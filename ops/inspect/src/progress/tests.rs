use rudderpost_ops_management::Flags;
use serde_json::json;

use super::*;
use crate::tree::Branch;
use crate::tree::fixtures::*;

fn coming_up(tree: &Branch) -> Vec<Row> {
    assess::coming_up(tree, false, &Flags { rudderpost: " --state-dir s".into(), kubectl: " --kubeconfig k".into() })
}

fn verdict(tree: &Branch, quiet_seconds: u64) -> Verdict {
    judge(&coming_up(tree), Duration::from_secs(quiet_seconds))
}

fn row(rows: &[Row], name: &str) -> (State, String) {
    rows.iter().find(|row| row.name == name).map(|row| (row.state, row.text.clone())).unwrap()
}

fn not_ready(name: &str, message: &str) -> Branch {
    ready_machine(name).reporting(&[condition("NodeReady", "False", "NodeNotReady", message)])
}

fn without_network(name: &str) -> Branch {
    not_ready(name, "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady")
}

fn joining(name: &str, reason: &str, message: &str) -> Branch {
    machine(name, None).with(infrastructure(name, "False", reason, message))
}

#[test]
fn finishes_only_with_all_machines_of_the_latest_spec() {
    let two = || vec![ready_machine("a"), ready_machine("b")];
    assert_eq!(verdict(&cluster(vec![deployment(2, two())]), 0), Verdict::Finished);
    for group in [
        deployment(3, two()),
        deployment(1, two()),
        deployment(2, two()).patched(json!({"metadata": {"generation": 2}})),
        deployment(2, two()).patched(json!({"status": {"upToDateReplicas": 1}})),
    ] {
        assert_eq!(verdict(&cluster(vec![group]), 1000), Verdict::Continue);
    }
}

#[test]
fn registered_nodes_are_enough_only_while_there_is_no_cni() {
    let bare = cluster(vec![without_network("a"), without_network("b")]);
    assert!(lacks_cni(&bare));
    assert_eq!(verdict(&bare, 0), Verdict::Finished);
    let flags = Flags { rudderpost: String::new(), kubectl: String::new() };
    assert_eq!(judge(&assess::coming_up(&bare, true, &flags), Duration::ZERO), Verdict::Continue);
    assert_eq!(verdict(&cluster(vec![ready_machine("a"), without_network("b")]), 0), Verdict::Continue);
    assert_eq!(
        verdict(&cluster(vec![without_network("a"), not_ready("b", "PLEG is not healthy")]), 0),
        Verdict::Continue
    );
}

#[test]
fn a_waiting_machine_shows_its_providers_reason() {
    let tree = cluster(vec![joining("a", "NoHostAvailable", "no SSHHost matches \x1b[2Jrole=worker\x07")]);
    assert_eq!(row(&coming_up(&tree), "Machine a"), (State::Waiting, "no SSHHost matches role=worker".into()));
    assert_eq!(verdict(&tree, 1000), Verdict::Continue);
}

#[test]
fn a_failed_bootstrap_stops_at_once_with_its_log_tail() {
    let failed = joining("a", "BootstrapFailed", "step runcmd[0] exited with 7\nlast line");
    let tree = cluster(vec![failed, joining("b", "Bootstrapping", "running")]);
    assert_eq!(verdict(&tree, 0), Verdict::Stop("bootstrap failed", State::Failed));
    let (_, text) = row(&coming_up(&tree), "Machine a");
    assert!(text.starts_with("step runcmd[0] exited with 7\nlast line\n`rudderpost logs machine a"), "{text}");
}

#[test]
fn the_way_out_of_a_failure_leads_to_the_same_management_cluster() {
    let label = json!({"metadata": {"labels": {"cluster.x-k8s.io/control-plane": ""}}});
    for (initialized, expected) in [(false, "`kubectl --kubeconfig k -n "), (true, "`rudderpost down demo -n ")] {
        let status = json!({"status": {"initialization": {"controlPlaneInitialized": initialized}}});
        let tree = cluster(vec![joining("a", "BootstrapFailed", "failed").patched(label.clone())]).patched(status);
        let (_, text) = row(&coming_up(&tree), "Machine a");
        assert!(text.contains(expected) && text.contains(" --state-dir s` prints"), "{text}");
    }
}

#[test]
fn a_stall_stops_once_it_has_lasted_and_nothing_else_is_under_way() {
    let stalled = || deployment(0, vec![]).reporting(&[condition("Stalled", "True", "Unsupported", "not supported")]);
    assert_eq!(verdict(&cluster(vec![stalled()]), 1), Verdict::Continue);
    assert_eq!(verdict(&cluster(vec![stalled(), joining("b", "Bootstrapping", "running")]), 100), Verdict::Continue);
    assert!(matches!(verdict(&cluster(vec![stalled()]), 100), Verdict::Stop(_, State::Stalled)));
}

#[test]
fn what_is_accepted_but_not_acted_on_is_a_warning() {
    let check = branch(crate::tree::Role::MachineHealthCheck, "MachineHealthCheck", "h", json!({}), vec![]);
    let check = check.reporting(&[condition("Stalled", "True", "NotSupported", "no checks")]);
    let group = || deployment(0, vec![]).reporting(&[condition("Unsupported", "True", "NotSupported", "no field")]);
    let tree = cluster(vec![check, group(), group()]);
    assert_eq!(verdict(&tree, 0), Verdict::Finished);
    let warnings: Vec<_> =
        coming_up(&tree).into_iter().filter(|row| row.state == State::Warning).map(|row| row.text).collect();
    assert_eq!(warnings, ["no checks", "no field"]);
}

#[test]
fn a_pause_is_named_with_the_way_to_resume() {
    let paused = cluster(vec![]).patched(json!({"spec": {"paused": true}}));
    let (state, text) = row(&coming_up(&paused), "Cluster demo");
    assert!(
        state == State::Stalled && text.contains("rudderpost resume cluster demo -n default --state-dir s"),
        "{text}"
    );
    let annotated = infrastructure("a", "True", "Provisioned", "")
        .patched(json!({"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}}));
    let (state, text) = row(&coming_up(&cluster(vec![machine("a", Some("a")).with(annotated)])), "Machine a");
    assert!(state == State::Stalled && text.starts_with("its SSHMachine is paused"), "{text}");
}

#[test]
fn a_failed_bootstrap_does_not_stop_a_deletion() {
    let deleting = json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}});
    let stalled = [
        condition("Ready", "False", "BootstrapFailed", "failed"),
        condition("Stalled", "True", "BootstrapFailed", "failed"),
    ];
    let failed = || machine("a", None).with(infrastructure("a", "False", "", "").reporting(&stalled));
    for machine in [failed(), failed().patched(deleting.clone())] {
        let rows = assess::going_down(&cluster(vec![machine]).patched(deleting.clone()), &Flags::default());
        assert_eq!(judge(&rows, Duration::from_secs(100)), Verdict::Continue, "{rows:?}");
    }
}

#[test]
fn an_update_in_place_is_shown_with_its_stage() {
    let updating = ready_machine("a").reporting(&[condition("Updating", "True", "Draining", "")]);
    let (state, text) = row(&coming_up(&cluster(vec![updating])), "Machine a");
    assert!(state == State::Waiting && text.ends_with("is being updated in place, at stage Draining"), "{text}");
}

#[test]
fn an_addons_connection_error_is_left_out_only_while_the_control_plane_is_updated() {
    let objects = crate::fleet::fixtures::objects(&[("app", "dev", json!({"state": "Unreachable", "message": "EOF"}))]);
    let mut cluster = crate::fleet::Fleet::of(&objects).clusters.remove(0);
    let awaited = [("fleet".to_owned(), "app".to_owned())].into();
    assert_eq!(row(&addons::rows(&cluster, &awaited), "Addon app in dev").1, "EOF");
    cluster.is_updating = true;
    assert_eq!(row(&addons::rows(&cluster, &awaited), "Addon app in dev").1, "waiting for the cluster's API server");
}
