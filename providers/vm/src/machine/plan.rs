use jiff::Timestamp;
use kube::Resource;
use rudderpost_api::condition::{BOOTSTRAP_WITHHELD, CAPACITY_AVAILABLE, READY};
use rudderpost_api::core::{AddressType, MachineAddress};
use rudderpost_api::{Condition, Conditioned, MetaExt, ProviderId};
use rudderpost_machines::edits::{PendingEdits, Remedy};
use rudderpost_runtime::metadata::set_annotation;
use rudderpost_runtime::{Blocker, Outcome};

use super::{Action, Plan, Snapshot, Step, Work, addresses, node};
use crate::api::{Identity, Initialization, Kind, reasons};
use crate::metadata::{GUARD_VERSION, GUARDED, needs_guard};
use crate::pending::Pending;
use crate::session::{title, waiting};
use crate::{Cause, Cloud, Fault, Found, Parts, State, Vm};

const CREATING: &str = "CreatingInstance";
const DELETING: &str = "DeletingInstance";
const METADATA_GUARDED: &str = "MetadataGuarded";
const MAX_ADDRESSES: usize = 256;

pub fn copied(subject: &str) -> Outcome {
    let message =
        format!("{subject} has the ownerID of another object. Create it again without ownerID and providerID");
    Outcome::Stalled(Blocker::new("CopiedOwnerID", message))
}

pub fn in_doubt(subject: &str, until: Timestamp) -> Outcome {
    let message =
        format!("{subject} is waiting until {until:.0}: a request that had no answer may yet create something");
    waiting("RequestInDoubt", message)
}

/// Whether a VM that has failed so is deleted, to be created again when the cloud may have room.
pub fn is_discarded(object: &impl Kind<Shared = Identity>, fault: &Fault) -> bool {
    fault.cause == Cause::QuotaExceeded && object.shared().provider_id.is_none() && !object.is_deleting()
}

/// Its VM has not run yet, and nothing has come between that a user or an owner has to hear of at once.
pub fn is_on_its_way(object: &impl Kind<Shared = Identity>) -> bool {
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
    // A cloud that does not answer says nothing about its VMs, so the last word stands.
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
        (owner, _) if object.is_deleting() && owner.as_ref().is_none_or(|owner| !owner.is_of(object)) => {
            return plan.release = true;
        }
        (Some(owner), _) if !owner.is_of(object) => return plan.block(&copied(&subject)),
        (None, _) if is_unwanted => return withhold::<C>(plan),
        (None, Err(Outcome::Done)) => return plan.object.shared_mut().owner_id = Some(snapshot.new_id.clone()),
        (_, Err(outcome)) => return plan.block(outcome),
        (_, Ok(work)) => work,
    };
    let reading = &work.reading;
    reading.keep(plan, now);
    if let Some(fault) = reading.found.as_ref().err().or(reading.refusal.as_ref()) {
        refused::<C>(plan, fault);
    }
    let step = match &reading.found {
        Err(_) => None,
        Ok(None) => {
            let reason = if object.is_deleting() { DELETING } else { CREATING };
            wait::<C>(plan, reason, format!("is waiting for a task in {}", C::TITLE))
        }
        Ok(Some(found)) if object.is_deleting() => delete(plan, work, found, now),
        Ok(Some(found)) => match (own(found, work.order.id.as_deref()), &work.order.id) {
            (Some(vm), _) => {
                let step = follow(plan, work, vm).filter(|_| !is_unwanted);
                let twin = found.vms.iter().find(|other| other.id != vm.id && other.state != State::Deleting);
                twin.cloned().map(Step::Delete).or(step)
            }
            (None, Some(id)) => lost::<C>(plan, found, id),
            (None, None) if is_unwanted => {
                if reading.pending.at(now) == Pending::default() && !matches!(found.parts, Parts::Changing(_)) {
                    withhold::<C>(plan);
                }
                None
            }
            (None, None) => create(plan, work, found, now),
        },
    };
    if let Some(step) = step.filter(|_| reading.may_act) {
        let pending = if step == Step::Create { Pending::creating(now) } else { reading.pending.at(now) };
        pending.store(plan.object.meta_mut());
        if step == Step::Create && needs_guard(&work.order) {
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
    plan.set(Condition::new(READY, false, reason).with_message(&message));
    plan.stall(reason, message);
    None
}

fn refused<C: Cloud>(plan: &mut Plan<C>, fault: &Fault) {
    let outcome = fault.outcome(&title(&plan.object));
    if let Some(blocker) = outcome.blocker().filter(|_| is_discarded(&plan.object, fault)) {
        plan.set(Condition::new(CAPACITY_AVAILABLE, false, &blocker.reason).with_message(&blocker.message));
    }
    plan.block(&outcome);
}

fn withhold<C: Cloud>(plan: &mut Plan<C>) {
    plan.set(Condition::plain(BOOTSTRAP_WITHHELD, true));
    wait::<C>(plan, "MachineDeleting", "gets no VM, because its Machine is being deleted".into());
}

/// Of several that carry the mark, the one that has run, or else has come furthest.
fn own<'a>(found: &'a Found, id: Option<&str>) -> Option<&'a Vm> {
    let rank = |vm: &&'a Vm| match vm.state {
        State::Running => (0, &vm.id),
        State::Changing | State::Off => (1, &vm.id),
        State::Failed(_) | State::Deleting => (2, &vm.id),
    };
    found.vms.iter().filter(|vm| id.is_none_or(|id| vm.id == id)).min_by_key(rank)
}

fn create<C: Cloud>(plan: &mut Plan<C>, work: &Work<C>, found: &Found, now: Timestamp) -> Option<Step> {
    let (name, doubt) = (&work.order.name, work.reading.pending.at(now).until);
    if let Some(id) = &found.stranger {
        let what = format!("cannot create the VM {name}: {id} has that name, and is not its own. Delete the Machine");
        return fail::<C>(plan, "NameTaken", format!("{what}, or rename that VM"));
    }
    if let Parts::Changing(what) = &found.parts {
        return wait::<C>(plan, CREATING, format!("is waiting: {what}"));
    }
    if let Some(until) = doubt.filter(|_| !C::NAMES_ARE_UNIQUE) {
        plan.block(&in_doubt(&title(&plan.object), until));
        return None;
    }
    // What a request in doubt was sent with must stay.
    if doubt.is_none() && !addresses::settle(plan, work) {
        return None;
    }
    wait::<C>(plan, CREATING, format!("is creating the VM {name}"));
    Some(Step::Create)
}

fn follow<C: Cloud>(plan: &mut Plan<C>, work: &Work<C>, vm: &Vm) -> Option<Step> {
    let (name, status, has_run) = (&work.order.name, &vm.status, work.order.id.is_some());
    plan.status().instance_state = Some(status.clone());
    match &vm.state {
        State::Running => {
            report(plan, work, vm);
            None
        }
        State::Off if has_run => {
            let what = format!("finds the VM {name} {status}. Start it, or delete the Machine to have it replaced");
            fail::<C>(plan, reasons::INSTANCE_STOPPED, what)
        }
        State::Off => {
            wait::<C>(plan, CREATING, format!("is starting the VM {name}"));
            Some(Step::Start(vm.clone()))
        }
        State::Failed(fault) if is_discarded(&plan.object, fault) => {
            refused::<C>(plan, fault);
            Some(Step::Delete(vm.clone()))
        }
        State::Failed(fault) => {
            let said = fault.to_string();
            let what = format!(
                "finds the VM {name} failed: {}. Delete the Machine to have it replaced",
                said.trim_end_matches('.')
            );
            fail::<C>(plan, reasons::INSTANCE_FAILED, what)
        }
        State::Changing | State::Deleting => {
            let reason = if has_run { "InstanceChanging" } else { CREATING };
            wait::<C>(plan, reason, format!("is waiting for the VM {name}, which is {status}"))
        }
    }
}

fn report<C: Cloud>(plan: &mut Plan<C>, Work { order, .. }: &Work<C>, vm: &Vm) {
    if order.id.is_none() {
        plan.object.shared_mut().provider_id = Some(ProviderId::new(format!("{}{}", C::PROVIDER_ID, vm.id)));
        plan.event("InstanceRunning", format!("The VM {} runs, as {}", order.name, vm.id));
    }
    if plan.is_false(CAPACITY_AVAILABLE) {
        plan.set(Condition::plain(CAPACITY_AVAILABLE, true));
    }
    plan.set(Condition::new(READY, true, "Provisioned"));
    let mut pending = PendingEdits::default();
    if needs_guard(order) && plan.object.annotation(GUARDED).is_none() {
        let message = format!(
            "Pods on the VM {} can read its bootstrap data from the metadata service, because an earlier release of \
             Rudderpost created it. Replace the Machine",
            order.name
        );
        plan.set(Condition::new(METADATA_GUARDED, false, "CreatedWithoutGuard").with_message(message));
        // This condition is the one that reaches the Machine, its owner and the commands.
        pending.add(Remedy::NewMachine, "The guard that keeps Pods from the metadata service is missing");
    }
    pending.report(plan);
    let host = MachineAddress { type_: AddressType::Hostname, address: order.name.clone() };
    // The virtual IP is only passing through.
    let own = vm.addresses.iter().filter(|it| Some(&it.address) != order.endpoint.as_ref()).cloned();
    plan.status().addresses = [host].into_iter().chain(own).take(MAX_ADDRESSES).collect();
    plan.status().failure_domain = vm.failure_domain.clone().or(order.failure_domain.clone());
}

/// A VM that has run is never created again: its bootstrap data is spent.
fn lost<C: Cloud>(plan: &mut Plan<C>, found: &Found, id: &str) -> Option<Step> {
    if found.stranger.as_deref() == Some(id) {
        let mark = plan.object.shared().owner_id.as_ref().map(C::describe_mark).unwrap_or_default();
        let what = format!(
            "finds the VM {id} without its mark, {mark}, and will not touch it. Restore the mark, or delete the VM yourself"
        );
        return fail::<C>(plan, reasons::MARK_LOST, what);
    }
    plan.status().instance_state = None;
    let what =
        format!("finds that the VM {id} has been deleted in {}. Delete the Machine to have it replaced", C::TITLE);
    fail::<C>(plan, reasons::INSTANCE_DELETED, what)
}

fn delete<C: Cloud>(plan: &mut Plan<C>, work: &Work<C>, found: &Found, now: Timestamp) -> Option<Step> {
    let name = &work.order.name;
    if !found.vms.is_empty() {
        wait::<C>(plan, DELETING, format!("is deleting the VM {name}"));
        return found.vms.iter().find(|vm| vm.state != State::Deleting).cloned().map(Step::Delete);
    }
    match (&found.parts, work.reading.pending.at(now).until) {
        _ if let Some(id) = work.order.id.as_ref().filter(|id| found.stranger.as_ref() == Some(id)) => {
            lost::<C>(plan, found, id)
        }
        (Parts::Changing(what), _) => wait::<C>(plan, DELETING, format!("is waiting: {what}")),
        (Parts::Some, _) => {
            wait::<C>(plan, DELETING, format!("is deleting the ports and disks of the VM {name}"));
            Some(Step::Sweep)
        }
        (Parts::None, Some(until)) => {
            plan.block(&in_doubt(&title(&plan.object), until));
            None
        }
        (Parts::None, None) => {
            // Only a reading from after the doubt has ended proves anything.
            plan.release = work.reading.may_act && work.reading.pending == Pending::default();
            None
        }
    }
}
