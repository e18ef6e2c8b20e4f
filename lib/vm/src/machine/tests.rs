use std::collections::BTreeMap;

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::condition::{BOOTSTRAP_WITHHELD, CAPACITY_AVAILABLE, READY};
use rudderpost_api::{Conditioned, ProviderId};

use super::toy::{Toy, ToyMachine};
use super::*;
use crate::{Cause, Fault, PortsAndDisks};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

#[derive(Default)]
struct Case {
    found: VmLookup,
    /// The VM that has run.
    id: Option<&'static str>,
    /// In so many seconds.
    doubt_ends: Option<i64>,
    is_deleting: bool,
    machine_is_deleting: bool,
    is_stale: bool,
    refusal: Option<Cause>,
    annotations: Option<BTreeMap<String, String>>,
}

fn desired(owner: &OwnerId) -> DesiredVm<Toy> {
    DesiredVm {
        name: "m".into(),
        cluster: owner.clone(),
        owner: owner.clone(),
        id: None,
        settings: Default::default(),
        is_control_plane: false,
        failure_domain: None,
        endpoint: None,
        addresses: Vec::new(),
    }
}

impl Case {
    fn with(vms: &[(&str, VmState)]) -> Self {
        let vms = vms.iter().map(|(id, state)| Vm::new(id, state.clone(), "so")).collect();
        Self { found: VmLookup { vms, ..Default::default() }, ..Default::default() }
    }

    fn plan(self) -> Plan<Toy> {
        let (mut object, mut machine) = (ToyMachine::new("m", Default::default()), Machine::default());
        let owner = OwnerId::new(&object);
        object.spec.identity.owner_id = Some(owner.clone());
        object.spec.identity.provider_id = self.id.map(|id| ProviderId::new(format!("toy://{id}")));
        object.metadata.deletion_timestamp = self.is_deleting.then_some(Time(NOW));
        machine.metadata.deletion_timestamp = self.machine_is_deleting.then_some(Time(NOW));
        object.metadata.annotations = self.annotations;
        let desired = DesiredVm { id: self.id.map(Into::into), ..desired(&owner) };
        let until = self.doubt_ends.map(|seconds| NOW + SignedDuration::from_secs(seconds));
        let pending = PendingRequest { until, task: None };
        let refusal = self.refusal.map(|cause| Fault::new(cause, "no"));
        let reading = PollResult { found: Ok(Some(self.found)), refusal, may_act: !self.is_stale, pending, due: NOW };
        let session = Session { object: Arc::default(), cloud: Arc::new(Toy), serial: 0 };
        let snapshot = Snapshot {
            object: object.into(),
            machine: Some(machine.into()),
            new_id: owner,
            work: Ok(Observation { session, desired, reading, data: None, taken: Default::default() }),
            nodes: None,
            workload: None,
            waker: Waker::new(|| ()),
        };
        plan::plan(&snapshot, NOW)
    }
}

/// Such as `delete b`, or else the reason for waiting.
fn next(case: Case) -> String {
    let plan = case.plan();
    match &plan.actions[..] {
        [Action::Call(step, _)] => match &**step {
            Step::Create => "create".into(),
            Step::Start(vm) => format!("start {}", vm.id),
            Step::Delete(vm) => format!("delete {}", vm.id),
            Step::DeletePortsAndDisks => "sweep".into(),
        },
        [] if plan.release => "release".into(),
        [] => plan.outcome.reason().unwrap_or_default().into(),
        _ => panic!("more than one call"),
    }
}

#[test]
fn a_request_is_noted_before_it_is_sent_and_is_not_repeated_while_it_may_land() {
    assert!(PendingRequest::of(&Case::default().plan().object).unwrap().until > Some(NOW));
    assert_eq!(next(Case { doubt_ends: Some(1), ..Default::default() }), "RequestInDoubt");
    assert_eq!(next(Case { doubt_ends: Some(0), ..Default::default() }), "create");
    assert_eq!(next(Case { is_stale: true, ..Default::default() }), "CreatingInstance");
}

#[test]
fn of_two_vms_with_the_mark_the_one_that_has_run_stays() {
    let both = || Case::with(&[("a", VmState::Off), ("b", VmState::Running)]);
    assert_eq!(next(both()), "delete a");
    assert_eq!(next(Case { id: Some("a"), ..both() }), "delete b");
    assert_eq!(next(Case::with(&[("a", VmState::Deleting), ("b", VmState::Off)])), "start b");
}

#[test]
fn a_vm_that_has_run_is_neither_started_nor_created_again() {
    for (case, reason) in [
        (Case::with(&[("a", VmState::Off)]), "InstanceStopped"),
        (Case::default(), "InstanceDeleted"),
        (Case { found: VmLookup::foreign_vm("a"), ..Default::default() }, "MarkLost"),
    ] {
        let plan = Case { id: Some("a"), ..case }.plan();
        assert!(plan.actions.is_empty() && plan.is_false(READY));
        assert_eq!(plan.condition(READY).unwrap().reason, reason);
    }
}

#[test]
fn a_failed_vm_is_kept_to_be_looked_at_unless_it_only_found_no_room() {
    let failed = |cause| Case::with(&[("a", VmState::Failed(Fault::new(cause, "no")))]);
    assert_eq!(next(failed(Cause::CloudRefused)), "InstanceFailed");
    assert_eq!(next(failed(Cause::QuotaExceeded)), "delete a");
    assert!(failed(Cause::QuotaExceeded).plan().is_false(CAPACITY_AVAILABLE));
    assert_eq!(next(Case { id: Some("a"), ..failed(Cause::QuotaExceeded) }), "InstanceFailed");
}

#[test]
fn a_machine_that_is_going_gets_no_vm_and_says_so_only_when_none_can_come() {
    let going = |case| Case { machine_is_deleting: true, ..case }.plan();
    let plans =
        [Case::default(), Case { doubt_ends: Some(1), ..Default::default() }, Case::with(&[("a", VmState::Off)])];
    let plans = plans.map(going);
    assert!(plans.iter().all(|plan| plan.actions.is_empty()));
    assert_eq!(plans.map(|plan| plan.is_true(BOOTSTRAP_WITHHELD)), [true, false, false]);
}

#[test]
fn the_object_goes_only_after_a_fresh_look_has_found_nothing_of_its_own() {
    let parts = |parts| Case { found: VmLookup { parts, ..Default::default() }, ..Default::default() };
    for (case, expected) in [
        (Case::with(&[("a", VmState::Deleting), ("b", VmState::Running)]), "delete b"),
        (Case::with(&[("a", VmState::Deleting)]), "DeletingInstance"),
        (parts(PortsAndDisks::Changing("busy".into())), "DeletingInstance"),
        (parts(PortsAndDisks::Some), "sweep"),
        (Case { doubt_ends: Some(1), ..Default::default() }, "RequestInDoubt"),
        (Case { doubt_ends: Some(0), ..Default::default() }, ""),
        (Case { is_stale: true, ..Default::default() }, ""),
        (Case { id: Some("a"), found: VmLookup::foreign_vm("a"), ..Default::default() }, "MarkLost"),
        (Case { id: Some("a"), found: VmLookup::foreign_vm("namesake"), ..Default::default() }, "release"),
        (Case::default(), "release"),
    ] {
        assert_eq!(next(Case { is_deleting: true, ..case }), expected);
    }
}

#[test]
fn a_fault_and_its_end_are_not_kept_back_as_progress() {
    let written = |case: Case| {
        let mut plan = case.plan();
        plan.status().conditions = plan.conditions.clone();
        plan.object
    };
    let (creating, starting) = (written(Case::default()), written(Case::with(&[("a", VmState::Off)])));
    assert!(MachineController::<Toy>::is_progress(&creating, &starting));
    for case in [
        Case { refusal: Some(Cause::CloudUnavailable), ..Default::default() },
        Case { refusal: Some(Cause::QuotaExceeded), ..Default::default() },
        Case { machine_is_deleting: true, ..Default::default() },
    ] {
        let held_up = written(case);
        assert!(!MachineController::<Toy>::is_progress(&creating, &held_up), "{:?}", held_up.conditions());
        assert!(!MachineController::<Toy>::is_progress(&held_up, &creating));
    }
}

#[test]
fn a_vm_says_so_if_it_was_created_without_the_metadata_guard() {
    let is_exposed = |annotations| {
        let case = Case { id: Some("a"), annotations, ..Case::with(&[("a", VmState::Running)]) };
        let plan = case.plan();
        (plan.is_false("MetadataGuarded"), plan.is_true("EditsPending"))
    };
    let at_creation = Case::default().plan().object.metadata.annotations;
    assert_eq!([None, at_creation].map(is_exposed), [(true, true), (false, false)]);
}

#[test]
fn only_a_worker_can_do_without_the_metadata_guard() {
    let is_guarded = |(is_control_plane, pod_metadata_access)| {
        let owner = OwnerId::new(&ToyMachine::new("m", Default::default()));
        let desired =
            DesiredVm { is_control_plane, settings: toy::MachineSettings { pod_metadata_access }, ..desired(&owner) };
        metadata::user_data(&desired, "data").map(|data| data.contains("192.0.2.254")).map_err(|fault| fault.cause)
    };
    assert_eq!(
        [(true, None), (false, None), (false, Some(true)), (true, Some(true))].map(is_guarded),
        [Ok(true), Ok(true), Ok(false), Err(Cause::InvalidSettings)]
    );
}
