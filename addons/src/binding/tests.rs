use serde_json::json;

use super::actual::{ActualState, Hold};
use super::fixtures::*;
use super::retry::FailedStep;
use super::snapshot::Observation;
use super::step::Step;
use crate::api::{ADDON_NAME, State};
use crate::fault::Fault;

fn with_a_dropped_service() -> ActualState {
    actual(&[object("v1", "ConfigMap")], &[object("v1", "Service")])
}

#[test]
fn an_object_is_recorded_before_it_is_applied() {
    let mut new = actual(&[object("v1", "ConfigMap")], &[]);
    new.items[0].live = None;
    let entries = std::mem::take(&mut new.inventory.entries);
    let mut snapshot = snapshot(new, json!({}));
    assert_eq!(pass(&mut snapshot, 0).1, "record 1");
    let Observation::Read(actual) = &mut snapshot.observation else { unreachable!() };
    actual.inventory.entries = entries;
    assert_eq!(pass(&mut snapshot, 0).1, "apply [0]");
}

#[test]
fn pruning_waits_out_the_grace_period_and_goes_from_users_to_what_they_use() {
    let dropped = [object("apps/v1", "Deployment"), object("x.io/v1", "Widget"), object("v1", "PersistentVolume")];
    let mut snapshot = snapshot(actual(&[object("v1", "ConfigMap")], &dropped), json!({}));
    let (status, step) = pass(&mut snapshot, 59);
    assert_eq!((status.state, status.leftovers.len(), step.as_str()), (Some(State::Ready), 3, ""));
    assert_eq!(pass(&mut snapshot, 60).1, "delete Widget");
}

#[test]
fn nothing_is_pruned_while_anything_is_in_doubt() {
    assert_eq!(pass(&mut snapshot(with_a_dropped_service(), json!({})), 100).1, "delete Service");
    let doubts: [fn(&mut ActualState); 5] = [
        |actual| actual.hold = Some(Hold::Fetching),
        |actual| actual.hold = Some(Hold::Blocked((&Fault::new("FetchFailed", "")).into())),
        |actual| actual.unserved.push(object("x.io/v1", "Widget").id()),
        |actual| {
            actual.items[0].live.as_mut().unwrap().0["status"] =
                json!({"conditions": [{"type": "Ready", "status": "False"}]})
        },
        |actual| actual.obsolete.clear(),
    ];
    for (index, doubt) in doubts.into_iter().enumerate() {
        let mut actual = with_a_dropped_service();
        doubt(&mut actual);
        let (status, step) = pass(&mut snapshot(actual, json!({})), 100);
        assert_eq!((step.as_str(), status.leftovers.len()), ("", 1), "doubt {index}");
    }
}

#[test]
fn what_another_has_taken_over_is_forgotten_rather_than_deleted() {
    let mut actual = with_a_dropped_service();
    actual.obsolete[0].live.as_mut().unwrap().1.annotate(ADDON_NAME, "other");
    assert_eq!(pass(&mut snapshot(actual, json!({})), 100).1, "record 1");
}

#[test]
fn progress_stalls_at_the_deadline_and_stays_so_without_new_times() {
    let mut deployment = object("apps/v1", "Deployment");
    deployment.0["metadata"]["generation"] = json!(1);
    let mut snapshot = snapshot(actual(&[deployment], &[]), json!({}));
    let mut state = |second| {
        let (status, _) = pass(&mut snapshot, second);
        (status.state.unwrap(), status.since.unwrap().0.as_second())
    };
    let expected = [(State::Progressing, 5), (State::Progressing, 5), (State::Stalled, 605), (State::Stalled, 605)];
    assert_eq!([5, 604, 605, 9000].map(&mut state), expected);
}

#[test]
fn a_refusal_is_reported_while_it_is_retried_but_not_held_against_new_content() {
    let mut missing = actual(&[object("v1", "ConfigMap")], &[]);
    missing.items[0].live = None;
    let mut snapshot = snapshot(missing, json!({}));
    let mut after = |digest: &str, second| {
        snapshot.retry.failure =
            Some(FailedStep { fault: Fault::new("Refused", "no"), digest: digest.into(), at: at(0), attempts: 4 });
        let (status, step) = pass(&mut snapshot, second);
        (status.state.unwrap(), !step.is_empty())
    };
    assert_eq!(
        [after("d", 7), after("d", 8), after("old", 1)],
        [(State::Failed, false), (State::Failed, true), (State::Progressing, true)]
    );
}

#[test]
fn no_workload_starts_while_its_policy_cannot_be_applied() {
    let mut actual = actual(&[object("v1", "ConfigMap"), object("apps/v1", "Deployment")], &[]);
    actual.items.iter_mut().for_each(|item| item.live = None);
    actual.unserved.push(object("networking.k8s.io/v0", "NetworkPolicy").id());
    assert_eq!(pass(&mut snapshot(actual, json!({})), 0).1, "apply [0]");
}

#[test]
fn what_undoes_a_repair_is_answered_once_an_interval() {
    let mut missing = actual(&[object("v1", "ConfigMap")], &[]);
    missing.items[0].live = None;
    let mut snapshot = snapshot(missing, json!({}));
    snapshot.retry.repaired = Some(at(0));
    let (status, step) = pass(&mut snapshot, 59);
    assert_eq!((status.reason.as_deref(), step.as_str()), (Some("Drifting"), ""));
    assert_eq!(pass(&mut snapshot, 60).1, "apply [0]");
}

#[test]
fn a_hook_replaces_only_what_its_own_addon_has_made() {
    let step = |annotation: &str, value: &str| {
        let mut actual = actual(&[object("v1", "Secret")], &[]);
        let mut hook = actual.items.remove(0);
        hook.live.as_mut().unwrap().annotate("helm.sh/hook", "pre-install");
        hook.live.as_mut().unwrap().0["metadata"]["annotations"][annotation] =
            json!(Some(value).filter(|it| !it.is_empty()));
        match super::hooks::next("it", &actual, &hook) {
            (Some(Step::Delete(_)), _) => "replaced",
            (Some(Step::FinishHook), _) => "left",
            (_, verdict) => verdict.reason,
        }
    };
    let turn = "rudderpost.cluster.x-k8s.io/hook-turn";
    assert_eq!(
        [step(turn, "it old"), step(turn, "other old"), step("helm.sh/hook", "")],
        ["replaced", "left", "Conflict"]
    );
}
