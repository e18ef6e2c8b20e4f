//! Workers first, then the control-plane Machines, then the Secrets.

use rudderpost_api::condition::DELETING;
use rudderpost_api::core::Machine;
use rudderpost_api::{Condition, MetaExt};
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::{Change, Target, metadata};

use super::members::release_hook;
use super::{Action, Plan, change};
use crate::observe::Snapshot;

pub fn plan(plan: &mut Plan, snapshot: &Snapshot) {
    let control_plane = &*snapshot.control_plane;
    let members = snapshot.members.iter().map(|member| &*member.machine);
    let own: Vec<&Machine> = members.filter(|machine| machine.is_controlled_by(control_plane)).collect();
    let names = |machines: &mut dyn Iterator<Item = &Machine>| {
        name_list("Machine", &machines.map(MetaExt::name).collect::<Vec<_>>())
    };

    let (reason, message) = if metadata::has_finalizer(&control_plane.metadata, "orphan") {
        ("WaitingForOrphaning", "The Machines and Secrets are being detached, and will stay".into())
    } else if own.is_empty() {
        // Left to garbage collection, they could still be there for a new cluster of the same name, and then vanish.
        let secrets = snapshot.secrets.all().filter(|secret| secret.is_controlled_by(control_plane));
        plan.actions.extend(secrets.map(|secret| Action::Delete(Box::new(Target::of(secret)))));
        plan.release = true;
        return plan.set(Condition::new(DELETING, true, "DeletionCompleted"));
    } else if !snapshot.workers.is_empty() {
        let workers = names(&mut snapshot.workers.iter().map(AsRef::as_ref));
        (
            "WaitingForWorkersDeletion",
            format!("The workers must go first ({workers}); deleting the Cluster removes them"),
        )
    } else {
        for machine in &own {
            change(plan, Change::of(*machine, release_hook));
            if !machine.is_deleting() {
                plan.act(Action::Delete(Box::new(Target::of(*machine))));
            }
        }
        ("WaitingForMachineDeletion", format!("Waiting for {} to go", names(&mut own.iter().copied())))
    };
    plan.set(Condition::new(DELETING, true, reason).with_message(&message));
    plan.wait(reason, message);
}
