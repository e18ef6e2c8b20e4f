use jiff::SignedDuration;
use rudderpost_api::condition::READY;
use rudderpost_api::{Conditioned, annotations};
use rudderpost_runtime::metadata;
use serde_json::json;

use super::credentials::Secrets;
use super::*;
use crate::api::ClaimPhase::{Held, Releasing};
use crate::api::HostState::{Available, Checking, Claimed, Cleaning, Quarantined};
use crate::api::{CLAIM_FINALIZER, HELD_CREDENTIALS, HostState, reasons};
use crate::controllers::fixtures::{self, *};
use crate::host::{Marker, Run};
use crate::transport;

fn snapshot(host: Arc<SSHHost>, reading: Reading) -> Snapshot {
    let credentials =
        Secrets { current: Some(fixtures::credentials("key", host.spec.claim.is_some())), unused: vec![] };
    let holder = Some(claimant(true));
    Snapshot {
        host,
        credentials,
        holder,
        contact: Contact::Read(reading),
        peers: vec![],
        outdated_firewall: None,
        failed_change: None,
        cleanup: None,
    }
}

fn ours() -> Reading {
    reading(Marker::Ours(Run::Succeeded))
}

fn cleanup() -> Arc<SSHHost> {
    troubled(claimed(host(1), CLAIM, Releasing), Cleaning, reasons::CLEANING_HOST)
}

fn cleans(snapshot: &Snapshot, now: Timestamp) -> bool {
    HostController::plan(snapshot, now).actions.iter().any(|action| matches!(action, Action::Clean(_)))
}

fn assert_shows(snapshot: &Snapshot, state: HostState, reason: &str) {
    let plan = HostController::plan(snapshot, NOW);
    assert_eq!((plan.object.state(), plan.condition(READY).unwrap().reason.as_str()), (state, reason));
    assert_eq!(plan.actions, []);
    assert_eq!(plan.object.spec, snapshot.host.spec);
}

#[test]
fn only_a_clean_host_that_answers_is_available() {
    assert_shows(&snapshot(host(1), reading(Marker::Clean)), Available, reasons::AVAILABLE);
    assert_shows(&snapshot(host(1), no_answer()), Checking, reasons::HOST_UNREACHABLE);
    let occupied = reading(Marker::Occupied { evidence: "x".into() });
    assert_shows(&snapshot(host(1), occupied), Quarantined, reasons::FOREIGN_KUBERNETES);
    assert_shows(
        &snapshot(host(1), reading(Marker::Foreign { holder: "x".into() })),
        Quarantined,
        reasons::FOREIGN_MARKER,
    );
}

#[test]
fn a_held_host_is_never_cleaned_even_if_it_is_deleted_or_its_machine_is_missing() {
    let held = || claimed(host(1), CLAIM, Held);
    assert_shows(&snapshot(deleted(held(), SignedDuration::ZERO), ours()), Claimed, reasons::CLAIMED);
    assert_shows(&Snapshot { holder: None, ..snapshot(held(), ours()) }, Claimed, reasons::CLAIM_ORPHANED);
    assert_shows(&Snapshot { holder: None, ..snapshot(held(), no_answer()) }, Claimed, reasons::HOST_UNREACHABLE);
}

#[test]
fn a_claim_that_landed_after_its_machine_gave_up_is_released() {
    let late =
        Snapshot { holder: Some(ssh_machine("m")), ..snapshot(claimed(host(1), CLAIM, Held), reading(Marker::Clean)) };
    assert_eq!(HostController::plan(&late, NOW).object.phase_of(CLAIM), Some(Releasing));
}

#[test]
fn shows_cleaning_and_then_cleans_unless_the_machine_is_paused() {
    assert_shows(&snapshot(claimed(host(1), CLAIM, Releasing), ours()), Cleaning, reasons::CLEANING_HOST);
    assert!(cleans(&snapshot(cleanup(), ours()), NOW));
    let paused = edit(claimant(true), |holder| metadata::set_annotation(&mut holder.metadata, annotations::PAUSED, ""));
    assert!(!cleans(&Snapshot { holder: Some(paused), ..snapshot(cleanup(), ours()) }, NOW));
}

#[test]
fn a_host_that_cannot_be_cleaned_keeps_its_claim_and_is_retried_by_the_clock() {
    assert_shows(&snapshot(cleanup(), no_answer()), Quarantined, reasons::HOST_UNREACHABLE);
    let failed = Reading { result: Err(transport::Error::CommandFailed("/x is still mounted".into())), due: LATER };
    let dirty = Snapshot { failed_change: Some(failed), ..snapshot(cleanup(), ours()) };
    assert_shows(&dirty, Quarantined, reasons::CLEANING_FAILED);
    assert!(cleans(&dirty, LATER));
}

#[test]
fn records_the_credentials_only_after_they_are_held() {
    let fresh = edit(claimed(host(1), CLAIM, Held), |host| host.metadata.annotations = None);
    let credentials = Secrets { current: Some(fixtures::credentials("key", false)), unused: vec![] };
    let plan = HostController::plan(&Snapshot { credentials, ..snapshot(fresh.clone(), ours()) }, NOW);
    assert!(
        matches!(&plan.actions[..], [Action::Change(change)] if change.patch()["metadata"]["finalizers"] == json!([CLAIM_FINALIZER]))
    );
    assert_eq!(plan.object.annotation(HELD_CREDENTIALS), None);
    assert_eq!(HostController::plan(&snapshot(fresh, ours()), NOW).object.annotation(HELD_CREDENTIALS), Some("key"));
}

#[test]
fn a_released_host_keeps_its_finalizer_until_its_secret_is_free() {
    let released = edit(cleanup(), |host| host.spec.claim = None);
    assert_eq!(credentials::no_longer_needed(&released).collect::<Vec<_>>(), ["key"]);
    let keeps_finalizer = |held| {
        let credentials = Secrets { current: None, unused: vec![fixtures::credentials("key", held)] };
        let plan = HostController::plan(
            &Snapshot { credentials, contact: Contact::NotNeeded, ..snapshot(released.clone(), ours()) },
            NOW,
        );
        (metadata::has_finalizer(&plan.object.metadata, CLAIM_FINALIZER), plan.actions.len())
    };
    assert_eq!((keeps_finalizer(true), keeps_finalizer(false)), ((true, 1), (false, 0)));
}

#[test]
fn without_credentials_a_claim_goes_only_if_the_host_was_never_marked() {
    let keeps_claim = |host| {
        let plan =
            HostController::plan(&Snapshot { credentials: Secrets::default(), ..snapshot(host, no_answer()) }, NOW);
        plan.object.spec.claim.is_some()
    };
    assert!(keeps_claim(cleanup()));
    assert!(!keeps_claim(edit(cleanup(), |host| host.metadata.annotations = None)));
}

#[test]
fn a_host_that_cannot_go_names_the_way_out() {
    let advice = |snapshot: Snapshot| HostController::plan(&snapshot, NOW).outcome.blocker().unwrap().message.clone();
    let in_use = deleted(claimed(host(1), CLAIM, Held), SignedDuration::ZERO);
    assert!(advice(snapshot(in_use, ours())).contains("once SSHMachine m has released it"));
    assert!(advice(snapshot(cleanup(), no_answer())).ends_with("run `rudderpost host forget h1`"));
}

#[test]
fn a_preflight_error_keeps_a_host_out_of_the_pool_until_it_is_waived_and_never_disturbs_a_claimed_one() {
    let unfit = |marker| {
        let mut reading = reading(marker);
        reading.result.as_mut().unwrap().facts.memory_mib = Some(64);
        reading
    };
    assert_shows(&snapshot(host(1), unfit(Marker::Clean)), Checking, reasons::PREFLIGHT_FAILED);
    let waived = edit(host(1), |host| host.spec.waived_checks = vec![Check::Memory]);
    assert_shows(&snapshot(waived, unfit(Marker::Clean)), Available, reasons::AVAILABLE);

    let in_use = snapshot(claimed(host(1), CLAIM, Held), unfit(Marker::Ours(Run::Succeeded)));
    assert_shows(&in_use, Claimed, reasons::CLAIMED);
    assert_eq!(HostController::plan(&in_use, NOW).object.findings()[0].check, Check::Memory);
    assert!(cleans(&snapshot(cleanup(), unfit(Marker::Ours(Run::Succeeded))), NOW));
}

#[test]
fn says_who_may_claim_it() {
    let reserved = edit(host(1), |host| host.spec.reserved_for = Some("c".into()));
    assert_shows(&snapshot(reserved.clone(), reading(Marker::Clean)), Available, reasons::RESERVED);
    let retired = edit(reserved, |host| host.spec.unclaimable = Some(true));
    assert_shows(&snapshot(retired.clone(), reading(Marker::Clean)), Available, reasons::UNCLAIMABLE);
    assert_shows(&snapshot(claimed(retired, CLAIM, Held), ours()), Claimed, reasons::CLAIMED);
}

#[test]
fn a_host_is_in_maintenance_only_once_nothing_else_has_it_and_until_its_time_is_up() {
    let asking = |host, until| {
        edit(host, |it: &mut SSHHost| {
            it.spec.maintenance = Some(serde_json::from_value(json!({"until": until})).unwrap())
        })
    };
    assert_shows(&snapshot(asking(host(1), LATER), no_answer()), HostState::Maintenance, reasons::MAINTENANCE);
    let visited = edit(host(1), |host| metadata::set_annotation(&mut host.metadata, crate::api::VISITED_BY, "r"));
    for host in [asking(host(1), NOW), asking(visited, LATER)] {
        assert_shows(&snapshot(host, reading(Marker::Clean)), Available, reasons::AVAILABLE);
    }
    assert_shows(&snapshot(asking(claimed(host(1), CLAIM, Held), LATER), ours()), Claimed, reasons::CLAIMED);
}

#[test]
fn a_clean_host_with_leftovers_is_retained_until_they_are_accepted() {
    let mut found = reading(Marker::Clean);
    found.result.as_mut().unwrap().leftovers = Some(leftovers(Some("uid")));
    assert_shows(&snapshot(host(1), found.clone()), HostState::Retained, reasons::HOLDS_LEFTOVERS);
    let accepted = edit(host(1), |host| host.spec.accept_leftovers = Some("earlier01".into()));
    assert_shows(&snapshot(accepted, found), Available, reasons::AVAILABLE);
    assert_shows(&snapshot(retained(host(1), None), reading(Marker::Clean)), Available, reasons::AVAILABLE);
}
