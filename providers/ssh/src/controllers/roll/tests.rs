use jiff::SignedDuration;
use rudderpost_api::Condition;
use rudderpost_api::condition::{NODE_READY, PAUSED};
use rudderpost_api::core::NodeInfo;
use rudderpost_api::operation::{Kind, OPERATION};
use rudderpost_runtime::metadata;
use serde_json::json;

use super::*;
use crate::api::{ClaimPhase, VISITED_BY};
use crate::controllers::fixtures::*;
use crate::host::{Marker, Run};

fn rolling(hosts: Vec<Arc<SSHHost>>) -> Snapshot {
    let spec = json!({"hostSelector": {}, "script": "true", "reboot": true});
    let roll = from(
        json!({"metadata": {"name": "r"}, "spec": spec, "status": {"conditions": [Condition::plain(PAUSED, false)]}}),
    );
    Snapshot { roll, hosts, machine: Some(machine()), ..Default::default() }
}

impl Snapshot {
    /// Where passes come to rest or start a run, while the host says `run` of the present step.
    fn with(&mut self, run: Run) -> String {
        let step = self.roll.visit().map(|visit| visit.step);
        loop {
            let visit = self.roll.visit().cloned().unwrap_or_default();
            self.host = self.hosts.iter().find(|host| host.name() == visit.host).cloned();
            self.reading =
                Some(reading(Marker::Ours(if Some(visit.step) == step { run.clone() } else { Run::NotStarted })));
            let machine = self.machine.take();
            self.machine = machine.clone().filter(|_| visit.machine.is_some());
            let plan = plan::plan(self, NOW);
            let is_settled = plan.actions.is_empty() && plan.object.spec == self.roll.spec;
            (self.machine, self.roll) = (machine, plan.object.into());
            for action in plan.actions {
                let Action::Change(change) = action else { return format!("{:?} on {}", visit.step, visit.host) };
                match self.hosts.iter_mut().find(|host| host.name() == change.target().name()) {
                    Some(host) => *host = changed(&**host, &change),
                    None => self.machine = Some(changed(self.machine.as_deref().unwrap(), &change)),
                }
            }
            if is_settled {
                return plan.outcome.reason().unwrap_or(if plan.release { "released" } else { "complete" }).into();
            }
        }
    }

    fn grant(&mut self) {
        self.machine = self.machine.take().map(|machine| operated(machine, Kind::Roll, &self.roll.visit().unwrap().id));
    }

    fn edit_machine(&mut self, change: impl FnOnce(&mut Machine)) {
        self.machine = self.machine.take().map(|machine| edit(machine, change));
    }
}

fn serving() -> Arc<SSHHost> {
    claimed(host(1), CLAIM, ClaimPhase::Held)
}

#[test]
fn a_spare_host_comes_first_and_is_not_on_offer_meanwhile() {
    let mut snapshot = rolling(vec![serving(), host(2)]);
    assert_eq!(snapshot.with(Run::NotStarted), "Script on h2");
    assert_eq!(snapshot.hosts[1].annotation(VISITED_BY), Some("r"));
    let failed = Run::Failed { step: String::new(), exit_code: 1 };
    let cut_short = Run::Interrupted { step: String::new(), rebooted: true };
    assert_eq!([failed, cut_short].map(|run| snapshot.with(run)), ["ScriptFailed"; 2]);
    assert_eq!(snapshot.with(Run::Succeeded), "Reboot on h2");
    assert_eq!(snapshot.with(Run::Succeeded), "Reboot", "the boot ID has not changed");
}

#[test]
fn the_next_host_waits_until_the_node_is_back_from_this_boot_and_uncordoned() {
    let mut snapshot = rolling(vec![serving()]);
    assert_eq!(snapshot.with(Run::NotStarted), "Drain");
    snapshot.grant();
    assert_eq!([Run::NotStarted, Run::Succeeded].map(|run| snapshot.with(run)), ["Script on h1", "Reboot on h1"]);
    Arc::make_mut(&mut snapshot.roll).spec.progress.as_mut().unwrap().visit.as_mut().unwrap().boot_id =
        Some("boot0".into());
    for (boot_id, is_ready, reason) in
        [("boot0", true, "Verify"), ("boot1", false, "Verify"), ("boot1", true, "Uncordon")]
    {
        snapshot.edit_machine(|machine| {
            let status = machine.status.get_or_insert_default();
            status.node_info = Some(NodeInfo { boot_id: boot_id.into(), ..Default::default() });
            status.conditions = vec![Condition::plain(NODE_READY, is_ready)];
        });
        assert_eq!(snapshot.with(Run::Succeeded), reason);
    }
    snapshot.edit_machine(|machine| metadata::remove_annotation(&mut machine.metadata, OPERATION));
    assert_eq!((snapshot.with(Run::Succeeded), snapshot.hosts[0].annotation(VISITED_BY)), ("complete".into(), None));
}

#[test]
fn a_control_plane_host_is_not_rebooted_on_the_word_that_let_its_script_run() {
    let mut snapshot = rolling(vec![serving()]);
    snapshot.with(Run::NotStarted);
    snapshot.grant();
    assert_eq!(snapshot.with(Run::NotStarted), "Script on h1");
    snapshot.machine = snapshot.machine.map(of_control_plane);
    assert_eq!(snapshot.with(Run::Succeeded), "Reboot");
    assert!(snapshot.machine.unwrap().operation().unwrap().asks);
}

#[test]
fn a_roll_that_is_deleted_keeps_the_node_drained_while_its_script_runs() {
    let mut snapshot = rolling(vec![serving()]);
    snapshot.with(Run::NotStarted);
    snapshot.grant();
    snapshot.with(Run::NotStarted);
    snapshot.roll = deleted(snapshot.roll, SignedDuration::ZERO);
    assert_eq!(
        [Run::Running { step: String::new() }, Run::Succeeded].map(|run| snapshot.with(run)),
        ["Script", "released"]
    );
    assert_eq!((snapshot.machine.unwrap().request(Kind::Roll), snapshot.hosts[0].annotation(VISITED_BY)), (None, None));
}

#[test]
fn without_a_reboot_the_node_has_to_stay_ready_and_a_host_that_falls_silent_stops_the_roll() {
    let mut snapshot = rolling(vec![serving()]);
    Arc::make_mut(&mut snapshot.roll).spec.reboot = None;
    snapshot.with(Run::NotStarted);
    snapshot.grant();
    snapshot.edit_machine(|it| it.status.get_or_insert_default().conditions = vec![Condition::plain(NODE_READY, true)]);
    snapshot.with(Run::NotStarted);
    let later = |snapshot: &Snapshot, seconds| plan::plan(snapshot, NOW + SignedDuration::from_secs(seconds));
    snapshot.reading = Some(no_answer());
    assert_eq!(
        [60, 2000].map(|it| later(&snapshot, it).outcome.reason().unwrap().to_owned()),
        ["Script", "HostUnreachable"]
    );
    assert_eq!(snapshot.with(Run::Succeeded), "Verify");
    assert_eq!(
        [50, 70].map(|it| later(&snapshot, it).object.visit().unwrap().step),
        [VisitStep::Verify, VisitStep::Uncordon]
    );
}
