//! Decides the next step in the life of a machine's VM.

use jiff::Timestamp;
use kube::Resource;
use rudderpost_api::condition::{BOOTSTRAP_WITHHELD, CAPACITY_AVAILABLE, READY};
use rudderpost_api::core::{AddressType, MachineAddress};
use rudderpost_api::{Condition, Conditioned, MetaExt, ProviderId};
use rudderpost_machines::edits::{PendingEdits, Remedy};
use rudderpost_runtime::metadata::set_annotation;
use rudderpost_runtime::{Blocker, Outcome};

use super::{Action, Observation, Plan, Snapshot, Step, addresses, node};
use crate::api::{Initialization, Kind, MachineIdentity, reasons};
use crate::blockers::{copied_owner_id, request_in_doubt, title};
use crate::metadata::{GUARD_VERSION, GUARDED, needs_guard};
use crate::pending::PendingRequest;
use crate::{Cause, Cloud, Fault, PortsAndDisks, Vm, VmLookup, VmState};

const CREATING: &str = "CreatingInstance";
const DELETING: &str = "DeletingInstance";
const METADATA_GUARDED: &str = "MetadataGuarded";
const MAX_ADDRESSES: usize = 256;

/// Whether a VM that has failed so is deleted, to be created again when the cloud may have room.
pub fn is_discarded(object: &impl Kind<Shared = MachineIdentity>, fault: &Fault) -> bool {
    fault.cause == Cause::QuotaExceeded && object.shared().provider_id.is_none() && !object.is_deleting()
}

/// Its VM has not run yet, and nothing has happened that a user or an owner must learn of at once.
pub fn is_provisioning_normally(object: &impl Kind<Shared = MachineIdentity>) -> bool {
    let has_outage = object.condition(READY).is_some_and(|ready| ready.reason == Cause::CloudUnavailable.reason());
    let is_held_up = has_outage || object.is_false(CAPACITY_AVAILABLE) || object.is_true(BOOTSTRAP_WITHHELD);
    object.shared().provider_id.is_none() && !is_held_up
}

pub fn plan<C: Cloud>(snapshot: &Snapshot<C>, now: Timestamp) -> Plan<C> {
    let mut plan = Plan::<C>::new(&*snapshot.object);
    decide(&mut plan, snapshot, now);
    let blocker = plan.outcome.blocker().cloned();
    let ready = |status: rudderpost_api::ConditionStatus, Blocker { reason, message }| {
        Condition::new(READY, status, &reason).with_message(message)
    };
    if plan.object.shared().provider_id.is_none() || plan.object.is_deleting() {
        blocker.into_iter().for_each(|blocker| plan.set(ready(false.into(), blocker)));
        return plan;
    }
    plan.status().initialization = Some(Initialization { provisioned: Some(true) });
    // A cloud that does not answer says nothing about its VMs, so the last known `Ready` stays.
    if let Some(blocker) = blocker.filter(|_| plan.condition(READY).is_none_or(|it| !it.is_true() && !it.is_false())) {
        plan.set(ready(Default::default(), blocker));
    }
    node::plan(&mut plan, snapshot);
    plan
}

fn decide<C: Cloud>(plan: &mut Plan<C>, snapshot: &Snapshot<C>, now: Timestamp) {
    let (object, subject) = (&*snapshot.object, title(&*snapshot.object));
    let is_unwanted = snapshot.machine.as_ref().is_some_and(|machine| machine.is_deleting());
    let work = match (&object.shared().owner_id, &snapshot.work) {
        (owner, _) if object.is_deleting() && owner.as_ref().is_none_or(|owner| !owner.belongs_to(object)) => {
            return plan.release = true;
        }
        (Some(owner), _) if !owner.belongs_to(object) => return plan.block(&copied_owner_id(&subject)),
        (None, _) if is_unwanted => return withhold_bootstrap::<C>(plan),
        (None, Err(Outcome::Done)) => return plan.object.shared_mut().owner_id = Some(snapshot.new_id.clone()),
        (_, Err(outcome)) => return plan.block(outcome),
        (_, Ok(work)) => work,
    };
    let reading = &work.reading;
    reading.record(plan, now);
    if let Some(fault) = reading.found.as_ref().err().or(reading.refusal.as_ref()) {
        report_fault::<C>(plan, fault);
    }
    let step = match &reading.found {
        Err(_) => None,
        Ok(None) => {
            let reason = if object.is_deleting() { DELETING } else { CREATING };
            wait::<C>(plan, reason, format!("is waiting for a task in {} to end", C::TITLE))
        }
        Ok(Some(found)) if object.is_deleting() => delete(plan, work, found, now),
        Ok(Some(found)) => match (primary_vm(found, work.desired.id.as_deref()), &work.desired.id) {
            (Some(vm), _) => {
                let step = follow_vm(plan, work, vm).filter(|_| !is_unwanted);
                let duplicate = found.vms.iter().find(|other| other.id != vm.id && other.state != VmState::Deleting);
                duplicate.cloned().map(Step::Delete).or(step)
            }
            (None, Some(id)) => report_lost::<C>(plan, found, id),
            (None, None) if is_unwanted => {
                let is_idle = reading.pending.at(now) == PendingRequest::default();
                if is_idle && !matches!(found.parts, PortsAndDisks::Changing(_)) {
                    withhold_bootstrap::<C>(plan);
                }
                None
            }
            (None, None) => create(plan, work, found, now),
        },
    };
    if let Some(step) = step.filter(|_| reading.may_act) {
        let pending = if step == Step::Create { PendingRequest::creating(now) } else { reading.pending.at(now) };
        pending.store(plan.object.meta_mut());
        if step == Step::Create && needs_guard(&work.desired) {
            set_annotation(plan.object.meta_mut(), GUARDED, GUARD_VERSION);
        }
        plan.act(Action::Call(step.into(), pending));
    }
}

fn wait<C: Cloud>(plan: &mut Plan<C>, reason: &str, what: String) -> Option<Step> {
    plan.wait(reason, format!("{} {what}", title(&plan.object)));
    None
}

fn fail<C: Cloud>(plan: &mut Plan<C>, reason: &str, what: String) -> Option<Step> {
    let message = format!("{} {what}", title(&plan.object));
    plan.stall_with(READY, reason, message);
    None
}

fn report_fault<C: Cloud>(plan: &mut Plan<C>, fault: &Fault) {
    let outcome = fault.outcome(&title(&plan.object));
    if let Some(blocker) = outcome.blocker().filter(|_| is_discarded(&plan.object, fault)) {
        plan.set(Condition::new(CAPACITY_AVAILABLE, false, &blocker.reason).with_message(&blocker.message));
    }
    plan.block(&outcome);
}

fn withhold_bootstrap<C: Cloud>(plan: &mut Plan<C>) {
    plan.set(Condition::plain(BOOTSTRAP_WITHHELD, true));
    wait::<C>(plan, "MachineDeleting", "will not create a VM, because its Machine is being deleted".into());
}

/// Of several VMs that carry the mark, the one that has run, or else has come furthest.
fn primary_vm<'a>(found: &'a VmLookup, id: Option<&str>) -> Option<&'a Vm> {
    let rank = |vm: &&'a Vm| match vm.state {
        VmState::Running => (0, &vm.id),
        VmState::Changing | VmState::Off => (1, &vm.id),
        VmState::Failed(_) | VmState::Deleting => (2, &vm.id),
    };
    found.vms.iter().filter(|vm| id.is_none_or(|id| vm.id == id)).min_by_key(rank)
}

fn create<C: Cloud>(plan: &mut Plan<C>, work: &Observation<C>, found: &VmLookup, now: Timestamp) -> Option<Step> {
    let (name, doubt) = (&work.desired.name, work.reading.pending.at(now).until);
    if let Some(id) = &found.foreign_vm {
        let what = format!("cannot create VM {name}: the name is taken by {id}, which lacks the ownership mark");
        return fail::<C>(plan, "NameTaken", format!("{what}. Delete the Machine, or rename the other VM"));
    }
    if let PortsAndDisks::Changing(what) = &found.parts {
        return wait::<C>(plan, CREATING, format!("is waiting: {what}"));
    }
    if let Some(until) = doubt.filter(|_| !C::NAMES_ARE_UNIQUE) {
        plan.block(&request_in_doubt(&title(&plan.object), until));
        return None;
    }
    // What a request in doubt was sent with must stay.
    if doubt.is_none() && !addresses::allocate(plan, work) {
        return None;
    }
    wait::<C>(plan, CREATING, format!("is creating VM {name}"));
    Some(Step::Create)
}

fn follow_vm<C: Cloud>(plan: &mut Plan<C>, work: &Observation<C>, vm: &Vm) -> Option<Step> {
    let (name, status, has_run) = (&work.desired.name, &vm.status, work.desired.id.is_some());
    plan.status().instance_state = Some(status.clone());
    match &vm.state {
        VmState::Running => {
            report_running(plan, work, vm);
            None
        }
        VmState::Off if has_run => {
            let what = format!("has a stopped VM: {name} is {status}. Start it, or delete the Machine to replace it");
            fail::<C>(plan, reasons::INSTANCE_STOPPED, what)
        }
        VmState::Off => {
            wait::<C>(plan, CREATING, format!("is starting VM {name}"));
            Some(Step::Start(vm.clone()))
        }
        VmState::Failed(fault) if is_discarded(&plan.object, fault) => {
            report_fault::<C>(plan, fault);
            Some(Step::Delete(vm.clone()))
        }
        VmState::Failed(fault) => {
            let cause = fault.message.trim_end_matches('.');
            let what = format!("has a failed VM, {name}: {cause}. Delete the Machine to replace it");
            fail::<C>(plan, reasons::INSTANCE_FAILED, what)
        }
        VmState::Changing | VmState::Deleting => {
            let reason = if has_run { "InstanceChanging" } else { CREATING };
            wait::<C>(plan, reason, format!("is waiting for VM {name} to leave the state {status}"))
        }
    }
}

fn report_running<C: Cloud>(plan: &mut Plan<C>, Observation { desired, .. }: &Observation<C>, vm: &Vm) {
    if desired.id.is_none() {
        plan.object.shared_mut().provider_id = Some(ProviderId::new(format!("{}{}", C::PROVIDER_ID_PREFIX, vm.id)));
        plan.event("InstanceRunning", format!("VM {} is running with ID {}", desired.name, vm.id));
    }
    if plan.is_false(CAPACITY_AVAILABLE) {
        plan.set(Condition::plain(CAPACITY_AVAILABLE, true));
    }
    plan.set(Condition::new(READY, true, "Provisioned"));
    let mut pending = PendingEdits::default();
    if needs_guard(desired) && plan.object.annotation(GUARDED).is_none() {
        let message = format!(
            "Pods on VM {} can read the bootstrap data from the metadata service, because the VM was created by an \
             earlier Rudderpost release. Replace the Machine",
            desired.name
        );
        plan.set(Condition::new(METADATA_GUARDED, false, "CreatedWithoutGuard").with_message(message));
        // This condition is the one that reaches the Machine, its owner and the commands.
        pending.add(Remedy::NewMachine, "The VM lacks the rules that block Pods from the metadata service");
    }
    pending.report(plan);
    let host = MachineAddress { type_: AddressType::Hostname, address: desired.name.clone() };
    // The virtual IP moves between VMs, so it is not this VM's address.
    let own = vm.addresses.iter().filter(|it| Some(&it.address) != desired.endpoint.as_ref()).cloned();
    plan.status().addresses = [host].into_iter().chain(own).take(MAX_ADDRESSES).collect();
    plan.status().failure_domain = vm.failure_domain.clone().or(desired.failure_domain.clone());
}

/// A VM that has run is never created again: its bootstrap data is spent.
fn report_lost<C: Cloud>(plan: &mut Plan<C>, found: &VmLookup, id: &str) -> Option<Step> {
    if found.foreign_vm.as_deref() == Some(id) {
        let mark = plan.object.shared().owner_id.as_ref().map(C::describe_mark).unwrap_or_default();
        let what = format!(
            "will not change or delete VM {id}, because the VM has lost its ownership mark ({mark}). Restore the mark, \
             or delete the VM yourself"
        );
        return fail::<C>(plan, reasons::MARK_LOST, what);
    }
    plan.status().instance_state = None;
    let what = format!("has lost its VM: {id} was deleted in {}. Delete the Machine to replace it", C::TITLE);
    fail::<C>(plan, reasons::INSTANCE_DELETED, what)
}

fn delete<C: Cloud>(plan: &mut Plan<C>, work: &Observation<C>, found: &VmLookup, now: Timestamp) -> Option<Step> {
    let name = &work.desired.name;
    if !found.vms.is_empty() {
        wait::<C>(plan, DELETING, format!("is deleting VM {name}"));
        return found.vms.iter().find(|vm| vm.state != VmState::Deleting).cloned().map(Step::Delete);
    }
    match (&found.parts, work.reading.pending.at(now).until) {
        _ if let Some(id) = work.desired.id.as_ref().filter(|id| found.foreign_vm.as_ref() == Some(id)) => {
            report_lost::<C>(plan, found, id)
        }
        (PortsAndDisks::Changing(what), _) => wait::<C>(plan, DELETING, format!("is waiting: {what}")),
        (PortsAndDisks::Some, _) => {
            wait::<C>(plan, DELETING, format!("is deleting the ports and disks of VM {name}"));
            Some(Step::DeletePortsAndDisks)
        }
        (PortsAndDisks::None, Some(until)) => {
            plan.block(&request_in_doubt(&title(&plan.object), until));
            None
        }
        (PortsAndDisks::None, None) => {
            // Only a reading from after the doubt has ended proves anything.
            plan.release = work.reading.may_act && work.reading.pending == PendingRequest::default();
            None
        }
    }
}
