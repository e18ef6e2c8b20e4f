use rudderpost_api::annotations::{FAILED_STARTS, MAX_FAILED_STARTS, SKIP_REMEDIATION};
use rudderpost_api::local_volume::{APPROVE_DATA_LOSS, LOCAL_VOLUMES};
use rudderpost_api::operation::APPROVE_REPLACEMENT;
use serde_json::{Value, json};

use super::*;
use crate::fixtures::*;
use crate::machine_set::Action;

/// A Machine that was available until second 500, and whose remediation was asked for at second `asked`.
fn broken(name: &str, asked: i64, patch: Value) -> Arc<Machine> {
    with_availability(name, 500, asked, patch)
}

fn stillborn(name: &str, asked: i64) -> Arc<Machine> {
    with_availability(name, 0, asked, json!({}))
}

fn with_availability(name: &str, lost: i64, asked: i64, patch: Value) -> Arc<Machine> {
    let conditions = reporting(&[
        ("Available", "False", lost),
        ("Deleting", "False", 0),
        ("Paused", "False", 0),
        (HEALTH_CHECK_SUCCEEDED, "False", asked),
        (OWNER_REMEDIATED, "False", asked),
    ]);
    machine(name, merged(merged(conditions, controlled_by("MachineSet", "s")), patch))
}

struct Owner {
    set: MachineSet,
    template: Option<ProviderObject>,
    oversight: HealthCheckState,
    max_in_flight: Option<usize>,
    obstacle: Option<Outcome>,
}

impl Owner {
    fn new(patch: Value) -> Self {
        let spec = json!({"clusterName": "c", "template": {"spec": machine_spec("t", "Template")}});
        let checks = vec![object("h", json!({"spec": {"clusterName": "c", "selector": {}}}), json!({}))];
        let oversight = HealthCheckState { checks, since: Some(at(0)) };
        Self {
            set: object("s", json!({"spec": spec}), patch),
            template: None,
            oversight,
            max_in_flight: None,
            obstacle: None,
        }
    }

    /// The Machines that are deleted at `second`, and then the reason of any wait.
    fn pass(&mut self, machines: &[Arc<Machine>], second: i64) -> Vec<String> {
        let mut planned = Plan::<MachineSet, Action>::new(&self.set);
        let (oversight, obstacle) = (Some(&self.oversight), self.obstacle.as_ref());
        let group = Group {
            machines,
            current: &self.set,
            template: self.template.as_ref(),
            oversight,
            max_in_flight: self.max_in_flight,
            obstacle,
        };
        let deleted = plan(&mut planned, &group, at(second));
        let said = deleted.iter().map(|it| it.name()).chain(planned.outcome.reason()).map(str::to_owned).collect();
        self.set = planned.object;
        said
    }
}

#[test]
fn max_in_flight_counts_those_still_going_and_takes_the_annotated_and_then_the_newest_first() {
    let mut gone = broken("gone", 600, going());
    Arc::make_mut(&mut gone).status.as_mut().unwrap().conditions[4].reason = GRANTED.into();
    let machines = [
        broken("a", 600, json!({})),
        broken("b", 600, json!({"metadata": {"creationTimestamp": at(1)}})),
        broken("c", 600, annotated(REMEDIATE_MACHINE, "")),
        gone,
    ];
    let allowing = |limit| Owner { max_in_flight: limit, ..Owner::new(json!({})) }.pass(&machines, 1000);
    assert_eq!(allowing(None), ["c", "b", "a"]);
    assert_eq!(allowing(Some(3)), ["c", "b", DEFERRED]);
    assert_eq!(allowing(Some(1)), [DEFERRED]);
}

#[test]
fn a_request_is_void_if_it_is_from_before_an_outage_or_no_check_stands_behind_it() {
    let answered = |patch, edit: fn(&mut Owner)| {
        let mut owner = Owner::new(json!({}));
        edit(&mut owner);
        owner.pass(&[broken("a", 600, patch)], 1000)
    };
    assert_eq!(answered(json!({}), |it| it.oversight.since = Some(at(599))), ["a"]);
    assert!(answered(json!({}), |it| it.oversight.since = Some(at(600))).is_empty());
    assert!(answered(json!({}), |it| it.oversight.since = None).is_empty());
    assert!(answered(json!({}), |it| it.oversight.checks.clear()).is_empty());
    assert!(answered(annotated(SKIP_REMEDIATION, ""), |_| ()).is_empty());
    assert_eq!(answered(json!({}), |it| it.obstacle = Some(Outcome::waiting("No", "no"))), [DEFERRED]);
}

#[test]
fn failed_starts_are_replaced_ever_later_up_to_a_limit_until_one_comes_up() {
    let mut owner = Owner::new(annotated(MAX_FAILED_STARTS, "3"));
    for (name, asked, due) in [("a", 1000, 1000), ("b", 2000, 2010), ("c", 3000, 3040)] {
        if due > asked {
            assert_eq!(owner.pass(&[stillborn(name, asked)], due - 1), [DEFERRED]);
        }
        // The second time as after a crash between the count and the deletion.
        for _ in 0..2 {
            assert_eq!(owner.pass(&[stillborn(name, asked)], due), [name]);
        }
    }
    let (last, veteran) = (stillborn("d", 4000), broken("e", 4000, json!({})));
    assert_eq!(owner.pass(&[last.clone(), veteran], 99_999), ["e", "TooManyFailedStarts"]);

    let up = |born| {
        machine(
            "f",
            merged(reporting(&[("Available", "True", 0)]), json!({"metadata": {"creationTimestamp": at(born)}})),
        )
    };
    assert_eq!(owner.pass(&[last, up(3039)], 99_999), ["TooManyFailedStarts"]);
    owner.pass(&[up(3040)], 99_999);
    assert_eq!(owner.set.annotation(FAILED_STARTS), None);
}

#[test]
fn a_server_that_may_only_be_off_keeps_its_machine_until_that_is_approved() {
    let verdict = |policy: &str, patch: Value| {
        let mut owner = Owner::new(json!({}));
        owner.template = Some(provider("ServerTemplate", "t", json!({"spec": {"unhealthyReplacement": policy}})));
        owner.pass(&[broken("a", 600, merged(json!({"status": {"nodeRef": {"name": "n"}}}), patch))], 700).concat()
    };
    assert_eq!(verdict("AfterApproval", json!({})), WAITING_FOR_APPROVAL);
    assert_eq!(verdict("AfterApproval", annotated(APPROVE_REPLACEMENT, "")), "a");
    assert_eq!(verdict("AfterApproval", annotated(REMEDIATE_MACHINE, "")), "a");
    assert_eq!(verdict("AfterApproval", json!({"status": {"nodeRef": null}})), "a");
    assert_eq!(verdict("Automatic", json!({})), "a");

    let data = || annotated(LOCAL_VOLUMES, r#"{"format":1,"volumes":[{"claim":"db/data","name":"pv"}]}"#);
    for other in [APPROVE_REPLACEMENT, REMEDIATE_MACHINE] {
        assert_eq!(verdict("Automatic", merged(data(), annotated(other, ""))), WAITING_FOR_APPROVAL);
    }
    assert_eq!(verdict("Automatic", merged(data(), annotated(APPROVE_DATA_LOSS, "db/data"))), "a");
}
