use jiff::SignedDuration;
use rudderpost_api::condition::{HEALTH_CHECK_SUCCEEDED, PAUSED};
use rudderpost_api::operation::{Kind, REPLACEMENT_REQUESTED};
use rudderpost_api::{Condition, Conditioned};
use serde_json::{Value, json};

use super::*;
use crate::api::ClaimPhase;
use crate::controllers::fixtures::*;
use crate::host::{Marker, Run};

/// A granted repair of a host that does not answer, with this spec.
fn repairing(spec: Value) -> Snapshot {
    let machine = edit(operated(machine(), Kind::Repair, REQUEST), |machine| {
        machine.status.get_or_insert_default().conditions = vec![Condition::plain(HEALTH_CHECK_SUCCEEDED, false)];
    });
    Snapshot {
        remediation: from(
            json!({"metadata": {"name": "m"}, "spec": spec, "status": {"conditions": [Condition::plain(PAUSED, false)]}}),
        ),
        machine: Some(machine),
        host: Some(claimed(host(1), CLAIM, ClaimPhase::Held)),
        is_cluster_reachable: true,
        reading: Some(no_answer()),
        power: Some(Ok(Power::On)),
        node: Some(node("server1", "machine1", "boot1", None)),
        ..Default::default()
    }
}

impl Snapshot {
    /// What passes at that second do to the host and its Node, until they have nothing more to write.
    fn at(&mut self, second: i64) -> Vec<String> {
        let (now, mut done) = (NOW + SignedDuration::from_secs(second), Vec::new());
        loop {
            let plan = plan::plan(self, now, now);
            let is_settled = plan.actions.is_empty() && plan.object.spec == self.remediation.spec;
            self.remediation = plan.object.clone().into();
            for action in &plan.actions {
                match action {
                    Action::ChangeMachine(change) => {
                        self.machine = Some(changed(self.machine.as_deref().unwrap(), change))
                    }
                    Action::ChangeNode(change) => {
                        self.node = Some(changed(self.node.as_deref().unwrap(), change));
                        done.push(
                            if change.patch().to_string().contains("out-of-service") { "mark" } else { "unmark" }
                                .into(),
                        );
                    }
                    Action::Switch(reset) => done.push(format!("{reset:?}")),
                    Action::Run(_) => {
                        done.push(format!("{:?}", plan.object.spec.progress.unwrap().action));
                        return done;
                    }
                }
            }
            if is_settled {
                done.extend(plan.is_true(REPLACEMENT_REQUESTED).then(|| "replace".into()));
                done.extend(plan.release.then(|| "release".into()));
                return done;
            }
        }
    }

    fn notes(&self) -> String {
        self.remediation.spec.progress.as_ref().unwrap().notes.join("\n")
    }
}

const NOTHING: [&str; 0] = [];

#[test]
fn a_node_is_out_of_service_only_between_the_bmcs_word_and_the_order_to_switch_on() {
    let mut snapshot = repairing(json!({}));
    assert_eq!(snapshot.at(0), ["ForceOff"]);
    for power in [Ok(Power::On), Ok(Power::Changing), Err(redfish::Error::Failed("no answer".into()))] {
        snapshot.power = Some(power);
        assert_eq!(snapshot.at(5), NOTHING);
    }
    (snapshot.power, snapshot.has_terminating_pods) = (Some(Ok(Power::Off)), true);
    assert_eq!([snapshot.at(10), snapshot.at(30)].concat(), ["mark"]);
    snapshot.has_terminating_pods = false;
    assert_eq!(snapshot.at(31), ["unmark", "On"]);
    snapshot.power = Some(Ok(Power::On));
    assert_eq!([snapshot.at(35), snapshot.at(630)].concat(), NOTHING);
    assert_eq!(snapshot.at(640), ["replace"]);
}

#[test]
fn a_host_that_answers_while_its_bmc_says_off_keeps_its_volumes() {
    let mut snapshot = repairing(json!({"steps": [{"action": "PowerCycle", "attempts": 3}], "whenExhausted": "Stop"}));
    snapshot.reading = Some(reading(Marker::Ours(Run::NotStarted)));
    assert_eq!(snapshot.at(0), ["ForceOff"]);
    snapshot.power = Some(Ok(Power::Off));
    assert_eq!(snapshot.at(5), ["On"]);
    assert!(snapshot.notes().contains("spec.bmc is this server's"));
    assert_eq!(plan::plan(&snapshot, LATER, LATER).outcome.reason(), Some("RepairFailed"));
}

#[test]
fn a_bmc_that_hangs_uses_the_attempts_up_and_a_refused_login_is_not_repeated() {
    let steps = json!({"steps": [{"action": "PowerCycle", "attempts": 2, "timeoutSeconds": 60}]});
    let mut hanging =
        Snapshot { power: Some(Err(redfish::Error::Failed("it hangs".into()))), ..repairing(steps.clone()) };
    assert_eq!([0, 70, 120].map(|second| hanging.at(second)).concat(), NOTHING);
    assert_eq!((hanging.at(140), hanging.notes().matches("it hangs").count()), (vec!["replace".into()], 2));
    let mut refused = Snapshot { power: Some(Err(redfish::Error::Settings("401".into()))), ..repairing(steps) };
    assert_eq!((refused.at(0), refused.notes()), (vec!["replace".into()], "PowerCycle was skipped: 401".into()));
}

#[test]
fn a_host_is_not_left_off_when_its_repair_is_deleted() {
    let mut snapshot = Snapshot { power: Some(Ok(Power::Off)), ..repairing(json!({})) };
    assert_eq!(snapshot.at(0), ["mark"]);
    snapshot.remediation = deleted(snapshot.remediation, SignedDuration::ZERO);
    assert_eq!(snapshot.at(1), ["unmark", "On"]);
    snapshot.power = Some(Ok(Power::On));
    assert_eq!(snapshot.at(2), ["release"]);
    assert_eq!(snapshot.machine.unwrap().request(Kind::Repair), None);
}

#[test]
fn nothing_is_done_without_a_clearance_a_verdict_or_our_marker() {
    let answering = || Snapshot { reading: Some(reading(Marker::Ours(Run::NotStarted))), ..repairing(json!({})) };
    assert_eq!(answering().at(0), ["RestartKubelet"]);
    for snapshot in [answering, || repairing(json!({}))] {
        let mut member = Snapshot { machine: snapshot().machine.map(of_control_plane), ..snapshot() };
        assert!(member.at(0).is_empty() && member.machine.unwrap().operation().unwrap().asks);
        assert_eq!(Snapshot { is_cluster_reachable: false, ..snapshot() }.at(0), NOTHING);
        assert_eq!(Snapshot { machine: Some(operated(machine(), Kind::Repair, REQUEST)), ..snapshot() }.at(0), NOTHING);
    }
    assert_eq!(Snapshot { machine: Some(machine()), ..answering() }.at(0), NOTHING, "it has lost its status");
    assert_eq!(Snapshot { reading: Some(reading(Marker::Clean)), ..answering() }.at(0), ["replace"]);
}

#[test]
fn a_machine_that_is_marked_for_remediation_is_replaced_without_a_reboot() {
    let mut snapshot = repairing(json!({}));
    snapshot.machine = snapshot.machine.map(|machine| {
        edit(machine, |it| {
            rudderpost_runtime::metadata::set_annotation(
                &mut it.metadata,
                rudderpost_api::annotations::REMEDIATE_MACHINE,
                "",
            )
        })
    });
    assert_eq!(snapshot.at(0), ["replace"]);
    assert_eq!(snapshot.remediation.spec.progress, None);
}
