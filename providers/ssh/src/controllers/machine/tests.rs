mod leftovers;

use jiff::SignedDuration;
use rudderpost_api::condition::READY;
use rudderpost_api::{Conditioned, ProviderId};
use rudderpost_runtime::{Outcome, metadata};
use secrecy::ExposeSecret;
use serde_json::json;

use super::*;
use crate::api::ClaimPhase::{Held, Releasing};
use crate::api::{Check, Finding, HELD_CREDENTIALS, HostState, KEPT_FOR, NODE_LINKED, Severity, VISITED_BY, reasons};
use crate::controllers::fixtures::*;
use crate::host::{Marker, Run};

const PROVIDER_ID: &str = "ssh://h1/claim0001";

fn choosing(endpoint: &str, hosts: impl IntoIterator<Item = Arc<SSHHost>>) -> Snapshot {
    Snapshot {
        object: ssh_machine("m"),
        machine: Some(machine()),
        cluster: Some(cluster(endpoint)),
        pool: Pool { hosts: hosts.into_iter().collect(), endpoints: vec![endpoint.into()] },
        bootstrap_data: Some(bootstrap_data("runcmd: ['echo {{ ds.meta_data.node_address }}']")),
        ..Default::default()
    }
}

fn holding(started: bool, marker: Marker) -> Snapshot {
    let host = Some(claimed(host(1), CLAIM, Held));
    Snapshot { object: claimant(started), host, reading: Some(reading(marker)), ..choosing("lb", []) }
}

fn provisioned(nodes: Option<Vec<Arc<Node>>>) -> Snapshot {
    let object = edit(claimant(true), |object| object.spec.provider_id = Some(ProviderId::new(PROVIDER_ID)));
    Snapshot { object, nodes, reading: None, ..holding(true, Marker::Clean) }
}

fn control_plane(snapshot: Snapshot) -> Snapshot {
    let label = |object: &mut SSHMachine| metadata::set_label(&mut object.metadata, labels::CONTROL_PLANE, "");
    Snapshot { object: edit(snapshot.object.clone(), label), ..snapshot }
}

fn deleting(host: Option<Arc<SSHHost>>, ago: SignedDuration) -> Snapshot {
    Snapshot { object: deleted(claimant(true), ago), host, ..choosing("lb", []) }
}

fn plan(snapshot: &Snapshot) -> MachinePlan {
    MachineController::plan(snapshot, NOW)
}

/// The actions in words, or else the reason for having none.
fn step(snapshot: &Snapshot) -> String {
    let plan = plan(snapshot);
    let words = plan.actions.iter().map(|action| match action {
        Action::Choose { host } => format!("choose {host}"),
        Action::ChangeHost(change) => format!("set {}", change.patch()["spec"]["claim"]["phase"].as_str().unwrap()),
        Action::Mark(_) => "mark".into(),
        Action::Preload | Action::Send => "send".into(),
        Action::Start { .. } => "start".into(),
        Action::Update(_) => "update".into(),
        Action::ChangeMachine(_) => "ask".into(),
        Action::DeleteNode(node) => format!("delete {}", node.name()),
        Action::ChangeNode(change) => format!("link {}", change.target().name()),
    });
    match words.collect::<Vec<_>>().join(", ") {
        words if words.is_empty() => plan.outcome.reason().unwrap_or("nothing").into(),
        words => words,
    }
}

fn message(snapshot: &Snapshot) -> String {
    plan(snapshot).condition(READY).unwrap().message.clone()
}

#[test]
fn chooses_no_host_without_bootstrap_data_that_can_run() {
    let ready = || choosing("lb", [host(1)]);
    assert_eq!(step(&ready()), "choose h1");
    for name in [None, Some(String::new())] {
        let machine = Some(edit(machine(), |machine| machine.spec.bootstrap.data_secret_name = name));
        assert_eq!(step(&Snapshot { machine, ..ready() }), reasons::WAITING_FOR_BOOTSTRAP_DATA);
    }
    assert_eq!(step(&Snapshot { bootstrap_data: None, ..ready() }), reasons::WAITING_FOR_BOOTSTRAP_DATA);
    let unsupported = Snapshot { bootstrap_data: Some(bootstrap_data("packages: []")), ..ready() };
    assert_eq!(step(&unsupported), reasons::INVALID_BOOTSTRAP_DATA);
    assert!(message(&unsupported).contains("uses packages"));
}

#[test]
fn passes_over_hosts_that_are_taken_going_or_not_checked_since_they_changed() {
    let changed = edit(host(3), |host| host.metadata.generation = Some(2));
    let snapshot = choosing("lb", [claimed(host(1), "other", Held), deleted(host(2), SignedDuration::ZERO), changed]);
    assert_eq!(step(&snapshot), reasons::NO_HOST_AVAILABLE);
    assert!(message(&snapshot).contains("(1 being checked, 1 being deleted, 1 claimed). Add a host"));
}

#[test]
fn reports_the_problem_of_the_host_that_it_could_have_had() {
    let broken = troubled(host(2), HostState::Checking, reasons::AUTHENTICATION_FAILED);
    let snapshot = choosing("lb", [claimed(host(1), "other", Held), broken]);
    assert_eq!(step(&snapshot), reasons::AUTHENTICATION_FAILED);
    assert!(message(&snapshot).ends_with("how to fix it"));
}

#[test]
fn a_reserved_host_goes_to_its_cluster_first_and_to_no_other() {
    let reserved = |number, cluster: &str| edit(host(number), |host| host.spec.reserved_for = Some(cluster.into()));
    for number in 1..=3 {
        assert_eq!(step(&choosing("lb", [host(4), reserved(number, "c"), host(5)])), format!("choose h{number}"));
    }
    let broken = troubled(reserved(1, "other"), HostState::Checking, reasons::SUDO_FAILED);
    let retired = edit(reserved(2, "c"), |host| host.spec.unclaimable = Some(true));
    let snapshot = choosing("lb", [broken, retired.clone(), reserved(3, "other")]);
    assert_eq!(step(&snapshot), reasons::NO_HOST_AVAILABLE);
    let expected = "(2 reserved for another cluster, 1 unclaimable). Add a host with `rudderpost host add`, or clear \
                    spec.reservedFor of SSHHost h1";
    assert!(message(&snapshot).ends_with(expected), "{}", message(&snapshot));
    let pinned = control_plane(choosing("192.0.2.2", [retired]));
    assert!(message(&pinned).ends_with("which is unclaimable. Clear its spec.unclaimable"));
}

#[test]
fn a_host_that_is_too_small_for_a_control_plane_says_so_and_still_serves_a_worker() {
    let finding = Finding { check: Check::CPU, severity: Severity::ControlPlaneError, ..Default::default() };
    let small = edit(host(1), |host| host.status.get_or_insert_default().findings = vec![finding]);
    assert_eq!(step(&choosing("lb", [small.clone()])), "choose h1");
    for endpoint in ["lb", "192.0.2.1"] {
        let snapshot = control_plane(choosing(endpoint, [small.clone()]));
        assert_eq!(step(&snapshot), reasons::PREFLIGHT_FAILED);
        assert!(message(&snapshot).contains("SSHHost h1: CPU: "));
    }
}

#[test]
fn a_host_that_was_reserved_or_became_unfit_since_the_choice_is_not_claimed() {
    let chosen = |host| Snapshot { host: Some(host), ..holding(false, Marker::Clean) };
    let plan = plan(&chosen(edit(host(1), |host| host.spec.reserved_for = Some("other".into()))));
    assert!(plan.actions.is_empty() && plan.object.spec.claim.is_none());

    let mut shrunk = chosen(host(1));
    shrunk.reading.as_mut().unwrap().result.as_mut().unwrap().facts.cpus = Some(1);
    assert_eq!(step(&shrunk), "set Held");
    assert_eq!(step(&control_plane(shrunk)), reasons::CLAIMING_HOST);
}

#[test]
fn takes_only_hosts_that_match_the_selector() {
    let selector = serde_json::from_value(json!({"matchLabels": {"role": "worker"}})).ok();
    let object = edit(ssh_machine("m"), |object| object.spec.host_selector = selector);
    let worker = edit(host(2), |host| metadata::set_label(&mut host.metadata, "role", "worker"));
    assert_eq!(step(&Snapshot { object: object.clone(), ..choosing("lb", [host(1), worker]) }), "choose h2");
    assert!(message(&Snapshot { object, ..choosing("lb", [host(1)]) }).contains("no SSHHost with role=worker"));
}

#[test]
fn an_endpoint_on_a_host_pins_the_control_plane_and_keeps_workers_off() {
    for number in 1..=3 {
        let pinned = control_plane(choosing(&format!("192.0.2.{number}"), (1..=3).map(host)));
        assert_eq!(step(&pinned), format!("choose h{number}"));
    }
    assert_eq!(step(&choosing("192.0.2.1", [host(1)])), reasons::NO_HOST_AVAILABLE);
    let second = control_plane(choosing("192.0.2.1", [claimed(host(1), "other", Held), host(2)]));
    assert_eq!(step(&second), reasons::ENDPOINT_HOST_UNAVAILABLE);
    assert!(message(&second).contains("room for one control-plane Machine"));
}

#[test]
fn a_failure_domain_binds_a_worker_and_guides_a_control_plane() {
    let placed = edit(machine(), |machine| machine.spec.failure_domain = Some("a".into()));
    let standalone = Snapshot { machine: Some(placed.clone()), ..choosing("lb", [host(4)]) };
    assert_eq!(step(&control_plane(standalone)), reasons::NO_HOST_AVAILABLE);
    let owner = json!([{"apiVersion": "example.com/v1", "kind": "Plane", "name": "p", "uid": "p", "controller": true}]);
    let owned = edit(placed, |machine| machine.metadata.owner_references = serde_json::from_value(owner).ok());
    let machine = || Some(owned.clone());
    for number in 1..=3 {
        let in_a = edit(host(number), |host| host.spec.failure_domain = Some("a".into()));
        let snapshot = Snapshot { machine: machine(), ..choosing("lb", [host(4), in_a, host(5)]) };
        assert_eq!(step(&control_plane(snapshot)), format!("choose h{number}"));
    }
    let elsewhere = || Snapshot { machine: machine(), ..choosing("lb", [host(4)]) };
    assert_eq!(step(&elsewhere()), reasons::NO_HOST_AVAILABLE);
    assert_eq!(step(&control_plane(elsewhere())), "choose h4");
}

#[test]
fn claims_only_a_host_that_has_just_been_seen_clean() {
    let chosen = |marker| Snapshot { host: Some(host(1)), ..holding(false, marker) };
    assert_eq!(step(&chosen(Marker::Clean)), "set Held");
    assert_eq!(step(&chosen(Marker::Foreign { holder: "x".into() })), reasons::CLAIMING_HOST);
    assert_eq!(step(&chosen(Marker::Occupied { evidence: "x".into() })), reasons::CLAIMING_HOST);
    assert_eq!(step(&Snapshot { reading: Some(no_answer()), ..chosen(Marker::Clean) }), reasons::HOST_UNREACHABLE);
}

#[test]
fn the_loser_of_a_race_chooses_again_and_leaves_the_host_alone() {
    let plan = plan(&Snapshot { host: Some(claimed(host(1), "other", Held)), ..holding(false, Marker::Clean) });
    assert!(plan.actions.is_empty() && plan.object.spec.claim.is_none());
}

#[test]
fn marks_once_the_credentials_are_held_and_starts_once_marked() {
    assert_eq!(step(&holding(false, Marker::Clean)), "mark");
    let unheld = edit(claimed(host(1), CLAIM, Held), |host| drop(host.annotations_mut().remove(HELD_CREDENTIALS)));
    assert_eq!(step(&Snapshot { host: Some(unheld), ..holding(false, Marker::Clean) }), reasons::CLAIMING_HOST);

    let host = edit(claimed(host(1), CLAIM, Held), |host| host.spec.node_address = Some("198.51.100.1".into()));
    let plan = plan(&Snapshot { host: Some(host), ..holding(false, Marker::Ours(Run::NotStarted)) });
    assert!(plan.object.spec.claim.unwrap().has_started());
    assert!(
        matches!(&plan.actions[..], [Action::Start { script, .. }] if script.expose_secret().contains("echo 198.51.100.1"))
    );
}

#[test]
fn a_missing_marker_never_leads_to_a_second_run() {
    let foreign = || Marker::Foreign { holder: "x".into() };
    assert_eq!(step(&holding(false, foreign())), "set Releasing");
    assert_eq!(step(&holding(true, foreign())), reasons::CLAIM_LOST);
    assert_eq!(step(&holding(true, Marker::Clean)), reasons::CLAIM_LOST);
    assert_eq!(
        step(&Snapshot { reading: Some(no_answer()), ..holding(true, Marker::Clean) }),
        reasons::HOST_UNREACHABLE
    );
}

#[test]
fn deletes_its_hosts_old_node_before_joining_but_never_another_servers() {
    let with = |node| step(&Snapshot { nodes: Some(vec![node]), ..holding(false, Marker::Ours(Run::NotStarted)) });
    assert_eq!(with(node("server1", "reinstalled", "old", Some("ssh://h1/earlier"))), "delete server1");
    assert_eq!(with(node("custom", "machine1", "boot1", None)), "delete custom");
    assert_eq!(with(node("server2", "machine1", "boot2", None)), "start");
    assert_eq!(with(node("server1", "machine1", "boot2", None)), reasons::NODE_NAME_TAKEN);
    assert_eq!(with(node("server1", "machine1", "boot2", Some("ssh://h10/twin"))), reasons::NODE_NAME_TAKEN);
    let just_joined = Some(vec![node("server1", "machine1", "boot1", None)]);
    assert_eq!(step(&Snapshot { nodes: just_joined, ..holding(true, Marker::Ours(Run::NotStarted)) }), "start");
}

#[test]
fn does_not_join_a_cluster_that_does_not_answer() {
    let status = serde_json::from_value(
        json!({"initialization": {"infrastructureProvisioned": true, "controlPlaneInitialized": true}}),
    );
    let cluster = Some(edit(cluster("lb"), |cluster| cluster.status = status.ok()));
    let snapshot = Snapshot { cluster, ..holding(false, Marker::Ours(Run::NotStarted)) };
    assert_eq!(step(&snapshot), reasons::WAITING_FOR_WORKLOAD_CLUSTER);
}

#[test]
fn a_failed_step_stalls_with_its_name_and_code_and_says_where_its_log_is() {
    let snapshot = holding(true, Marker::Ours(Run::Failed { step: "runcmd[2]".into(), exit_code: 7 }));
    assert!(
        matches!(plan(&snapshot).outcome, Outcome::Stalled(blocker) if blocker.reason == reasons::BOOTSTRAP_FAILED)
    );
    let message = message(&snapshot);
    assert!(
        message.starts_with("Step runcmd[2] failed with exit code 7")
            && message.contains("`rudderpost logs machine m`"),
        "{message}"
    );
}

#[test]
fn an_interrupted_worker_begins_anew_twice_and_a_control_plane_never() {
    let interrupted = |retries| Snapshot {
        object: edit(claimant(true), |object| object.spec.retries = retries),
        ..holding(true, Marker::Ours(Run::Interrupted { step: "runcmd[0]".into(), rebooted: true }))
    };
    assert_eq!(step(&interrupted(Some(1))), "set Releasing");
    assert_eq!(step(&interrupted(Some(2))), reasons::INTERRUPTED);
    assert_eq!(step(&control_plane(interrupted(None))), reasons::INTERRUPTED);

    let released = || Snapshot { host: Some(claimed(host(1), CLAIM, Releasing)), ..interrupted(None) };
    let spec = plan(&released()).object.spec;
    assert_eq!((spec.claim, spec.retries), (None, Some(1)));
    assert_eq!(step(&control_plane(released())), reasons::CLAIM_LOST);
}

#[test]
fn success_sets_the_provider_id_and_addresses() {
    let host = edit(claimed(host(1), CLAIM, Held), |host| host.spec.node_address = Some("198.51.100.1".into()));
    let plan = plan(&Snapshot { host: Some(host), ..holding(true, Marker::Ours(Run::Succeeded)) });
    assert!(plan.is_true(READY));
    assert_eq!(plan.object.spec.provider_id.unwrap().as_str(), PROVIDER_ID);
    let expected = json!([
        {"type": "Hostname", "address": "server1"},
        {"type": "InternalIP", "address": "198.51.100.1"},
        {"type": "ExternalIP", "address": "192.0.2.1"},
    ]);
    assert_eq!(json!(plan.object.status.unwrap().addresses), expected);
}

#[test]
fn links_its_own_node_once_and_never_a_clones() {
    let with = |nodes: &[&Arc<Node>]| provisioned(Some(nodes.iter().map(|node| Arc::clone(node)).collect()));
    let (clone, own) = (node("server2", "machine1", "boot2", None), node("custom", "machine1", "boot1", None));
    assert_eq!(step(&with(&[&clone])), reasons::WAITING_FOR_NODE);
    assert_eq!(step(&with(&[&clone, &own])), "link custom");
    assert_eq!(step(&with(&[&node("server1", "machine1", "boot1", Some("aws:///x"))])), reasons::PROVIDER_ID_MISMATCH);
    let linked = plan(&with(&[&node("server1", "machine1", "boot1", Some(PROVIDER_ID))]));
    assert!(linked.is_true(NODE_LINKED) && linked.actions.is_empty());
}

#[test]
fn a_provisioned_machine_rebuilds_its_status_without_its_host_or_cluster_answering() {
    let host = troubled(claimed(host(1), CLAIM, Held), HostState::Claimed, reasons::HOST_UNREACHABLE);
    let plan = plan(&Snapshot { host: Some(host), ..provisioned(None) });
    assert!(plan.is_true(READY) && plan.actions.is_empty());
    assert_eq!(plan.object.status.unwrap().initialization.unwrap().provisioned, Some(true));
}

#[test]
fn deletion_releases_only_its_own_claim() {
    let now = SignedDuration::ZERO;
    assert_eq!(step(&deleting(Some(claimed(host(1), CLAIM, Held)), now)), "set Releasing");
    assert!(!plan(&deleting(Some(claimed(host(1), CLAIM, Releasing)), now)).release);
    for host in [None, Some(host(1)), Some(claimed(host(1), "other", Held))] {
        let plan = plan(&deleting(host, now));
        assert!(plan.release && plan.actions.is_empty());
    }
}

#[test]
fn deletion_leaves_a_dead_host_behind_unless_it_may_be_running_kubeadm_init() {
    let dead = || Some(troubled(claimed(host(1), CLAIM, Releasing), HostState::Quarantined, reasons::HOST_UNREACHABLE));
    let deadline = SignedDuration::from_mins(5);
    let impatient = dead().map(|host| edit(host, |host| host.spec.release_timeout_seconds = Some(10)));
    assert!(message(&deleting(impatient.clone(), SignedDuration::from_secs(9))).ends_with("10s after its deletion"));
    assert!(plan(&deleting(impatient, SignedDuration::from_secs(10))).release);
    let waiting = plan(&deleting(dead(), SignedDuration::ZERO));
    assert_eq!((waiting.release, waiting.wake_at), (false, Some(NOW + deadline)));
    assert!(plan(&deleting(dead(), deadline)).release);
    assert!(!plan(&control_plane(deleting(dead(), deadline))).release);
    assert!(!plan(&deleting(Some(claimed(host(1), CLAIM, Held)), deadline)).release);
}

#[test]
fn a_running_host_is_kept_until_its_machine_has_let_it_go() {
    let with = |machine| Snapshot {
        machine: Some(machine),
        ..deleting(Some(claimed(host(1), CLAIM, Held)), SignedDuration::ZERO)
    };
    let at_step = |reason| {
        let step = rudderpost_api::Condition::new("Deleting", true, reason);
        edit(deleted(machine(), SignedDuration::ZERO), |it| it.status.get_or_insert_default().conditions = vec![step])
    };
    let hook = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/etcd";
    let hooked = edit(machine(), |machine| metadata::set_annotation(&mut machine.metadata, hook, ""));
    assert_eq!(step(&with(hooked)), reasons::WAITING_FOR_MACHINE);
    assert_eq!(step(&with(at_step("DrainingNode"))), reasons::WAITING_FOR_MACHINE);
    assert_eq!(step(&with(at_step("WaitingForInfrastructureDeletion"))), "set Releasing");
}

#[test]
fn of_two_hosts_with_one_name_only_one_joins() {
    let beside = |number, siblings| {
        let twin = edit(claimed(host(number), "other", Held), |twin| {
            twin.status.get_or_insert_default().facts = Some(facts(1))
        });
        Snapshot {
            pool: Pool { hosts: vec![twin], endpoints: vec![] },
            siblings,
            ..holding(false, Marker::Ours(Run::NotStarted))
        }
    };
    assert_eq!(step(&beside(0, vec![])), reasons::NODE_NAME_TAKEN);
    assert_eq!(step(&beside(2, vec![])), "start");
    let running = edit(claimant(true), |other| other.spec.claim.as_mut().unwrap().id = "other".into());
    assert_eq!(step(&beside(2, vec![running])), reasons::NODE_NAME_TAKEN);
}

#[test]
fn a_replacement_waits_for_its_predecessors_host_which_others_leave_alone_for_a_while() {
    let of = |deployment: &str, snapshot: Snapshot| {
        let label =
            |object: &mut SSHMachine| metadata::set_label(&mut object.metadata, labels::DEPLOYMENT_NAME, deployment);
        Snapshot { object: edit(snapshot.object.clone(), label), ..snapshot }
    };
    let mut leaving = of("d", provisioned(None));
    leaving.object =
        deleted(edit(leaving.object, |it| it.spec.claim.as_mut().unwrap().started = None), SignedDuration::ZERO);
    let released = |snapshot: &Snapshot| match &plan(snapshot).actions[..] {
        [Action::ChangeHost(change)] => changed(snapshot.host.as_deref().unwrap(), change),
        other => panic!("{other:?}"),
    };
    let cleaning = released(&leaving);
    let clean = edit(host(1), |host| host.metadata.annotations = cleaning.metadata.annotations.clone());
    let pool = |own: &Arc<SSHHost>| choosing("lb", (2..9).map(host).chain([own.clone()]));
    assert_eq!([&cleaning, &clean].map(|own| step(&of("d", pool(own)))), [reasons::CLEANING_HOST, "choose h1"]);
    let broken = troubled(cleaning, HostState::Quarantined, reasons::HOST_UNREACHABLE);
    assert!(step(&of("d", pool(&broken))).starts_with("choose"));

    let other = of("e", choosing("lb", [clean]));
    let later = plan(&other).wake_at.unwrap();
    assert_eq!(
        (step(&other), MachineController::plan(&other, later).actions.len()),
        (reasons::NO_HOST_AVAILABLE.into(), 1)
    );

    let verdict = json!({"conditions": [rudderpost_api::Condition::plain("HealthCheckSucceeded", false)]});
    leaving.machine = Some(edit(machine(), |machine| machine.status = serde_json::from_value(verdict).unwrap()));
    assert_eq!(released(&leaving).annotation(KEPT_FOR), None);
    leaving.host = leaving.host.map(|host| troubled(host, HostState::Claimed, reasons::HOST_REINSTALLED));
    assert_eq!(released(&leaving).annotation(KEPT_FOR), Some("c/d"));
}

#[test]
fn a_host_that_a_roll_is_at_is_not_chosen() {
    let visited = edit(host(1), |host| metadata::set_annotation(&mut host.metadata, VISITED_BY, "r"));
    assert_eq!(step(&choosing("lb", [visited])), reasons::NO_HOST_AVAILABLE);
}
