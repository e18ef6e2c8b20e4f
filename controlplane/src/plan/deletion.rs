//! Workers first, then the control-plane Machines, then the Secrets.

use rudderpost_api::condition::DELETING;
use rudderpost_api::core::Machine;
use rudderpost_api::{Condition, MetaExt};
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::{Change, Target, metadata};

use super::machines::release_hook;
use super::{Action, Plan, change};
use crate::snapshot::Snapshot;

pub fn plan(plan: &mut Plan, snapshot: &Snapshot) {
    let control_plane = &*snapshot.control_plane;
    let machines = snapshot.machines.iter().map(|observed| &*observed.machine);
    let own: Vec<&Machine> = machines.filter(|machine| machine.is_controlled_by(control_plane)).collect();
    let names = |machines: &mut dyn Iterator<Item = &Machine>| {
        name_list("Machine", &machines.map(MetaExt::name).collect::<Vec<_>>())
    };

    let (reason, message) = if metadata::has_finalizer(&control_plane.metadata, "orphan") {
        ("WaitingForOrphaning", "The Machines and Secrets are being orphaned, and will not be deleted".into())
    } else if own.is_empty() {
        // Left to garbage collection, they could still be there for a new cluster of the same name, and then vanish.
        let secrets = snapshot.secrets.all().filter(|secret| secret.is_controlled_by(control_plane));
        plan.actions.extend(secrets.map(|secret| Action::Delete(Box::new(Target::of(secret)))));
        plan.release = true;
        return plan.set(Condition::new(DELETING, true, "DeletionCompleted"));
    } else if !snapshot.workers.is_empty() {
        let workers = names(&mut snapshot.workers.iter().map(AsRef::as_ref));
        let message =
            format!("Waiting for the workers to be deleted first ({workers}); deleting the Cluster removes them");
        ("WaitingForWorkersDeletion", message)
    } else {
        for machine in &own {
            change(plan, Change::of(*machine, release_hook));
            if !machine.is_deleting() {
                plan.act(Action::Delete(Box::new(Target::of(*machine))));
            }
        }
        ("WaitingForMachineDeletion", format!("Waiting for {} to be deleted", names(&mut own.iter().copied())))
    };
    plan.wait_with(DELETING, true, reason, message);
}
