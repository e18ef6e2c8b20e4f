//! From a cluster's tree to rows: what is finished, and why the rest is not.

use rudderpost_api::Conditioned;
use rudderpost_api::condition::{AVAILABLE, DELETING, NODE_READY, READY, UP_TO_DATE, UPDATING, WAITING};
use rudderpost_ops_management::Flags;
use rudderpost_provider::ServerState;

use super::{Row, State};
use crate::machine::{lacks_cni, lacks_network, retry_advice, server_state};
use crate::tree::{Absence, Branch, Role, condition_message, unsupported};

/// Unless an Addon brings the network, Nodes that lack nothing else count as finished.
pub fn coming_up(cluster: &Branch, gets_network: bool, flags: &Flags) -> Vec<Row> {
    let without_cni = !gets_network && lacks_cni(cluster);
    let row = |branch: &Branch| {
        let (state, text) = match (blocked(branch, cluster, flags), branch.role) {
            (_, Role::BootstrapConfig | Role::MachineInfrastructure) => return None,
            // A cluster comes up without its health checks, but nobody should believe that they work.
            (blocked, Role::MachineHealthCheck) => (State::Warning, blocked?.1),
            (Some(blocked), _) => blocked,
            (None, Role::Machine) => machine(branch, without_cni),
            (None, _) if branch.is_deleting() => (State::Waiting, "is being deleted".to_owned()),
            (None, _) if branch.is_unobserved() => unseen(branch),
            (None, Role::Cluster) => cluster_itself(branch),
            (None, Role::ClusterInfrastructure) => match branch.found().is_some_and(|found| found.provisioned()) {
                true => return None,
                false => waiting(branch, "is being provisioned"),
            },
            // A MachineDeployment's row speaks for its MachineSets, unless they have something to add.
            (None, Role::MachineSet) if !cluster.children.iter().any(|child| std::ptr::eq(child, branch)) => {
                let short = branch.found()?.desired_replicas()? as usize > branch.children.len();
                (State::Waiting, branch.why_unfinished().filter(|_| short)?)
            }
            (None, Role::MachinePool) if branch.children.is_empty() => match branch.true_condition(AVAILABLE) {
                Some(_) => (State::Done, "has its Nodes".to_owned()),
                None => waiting(branch, "waiting for its Nodes"),
            },
            (None, _) => group(branch),
        };
        Some(Row::new(&branch.reference, state, text))
    };
    let all = cluster.all();
    let warnings =
        unsupported(&all).map(|(branch, it)| Row::new(&branch.reference, State::Warning, condition_message(it)));
    all.iter().copied().filter_map(row).chain(warnings).collect()
}

pub fn going_down(cluster: &Branch, flags: &Flags) -> Vec<Row> {
    let row = |branch: &Branch| {
        // A stall from before the deletion, such as a failed bootstrap, does not hold it up.
        let stall = branch.stall().filter(|_| branch.is_deleting()).map(|stall| condition_message(stall).to_owned());
        let (state, text) = match (branch.hold(flags).or(stall), branch.role) {
            (_, Role::MachineHealthCheck) => return None,
            (Some(text), _) => (State::Stalled, text),
            (None, Role::Machine) if branch.is_deleting() => machine_leaving(branch),
            (None, Role::Machine) => (State::Waiting, "waiting to be deleted".to_owned()),
            (None, Role::Cluster) if branch.is_unobserved() => unseen(branch),
            (None, Role::Cluster) => (State::Waiting, deletion(branch)),
            (None, _) => return None,
        };
        Some(Row::new(&branch.reference, state, text))
    };
    cluster.all().into_iter().filter_map(row).collect()
}

/// What needs the user. A Machine answers for its bootstrap and infrastructure objects too.
fn blocked(branch: &Branch, cluster: &Branch, flags: &Flags) -> Option<(State, String)> {
    let parts = if branch.role == Role::Machine { branch.children.as_slice() } else { &[] };
    // A corrected template replaces a Machine that has failed, once its owner's controller has seen it.
    let is_changing = |group: &Branch| {
        let mut machines = group.machines().into_iter();
        matches!(group.role, Role::MachineDeployment | Role::ControlPlane)
            && group.is_unobserved()
            && machines.any(|it| std::ptr::eq(it, branch))
    };
    let is_leaving = branch.is_deleting() || cluster.children.iter().any(is_changing);
    parts.iter().chain([branch]).find_map(|part| {
        let failure =
            part.condition(READY).zip(state_of(part)).filter(|(_, state)| state.is_bootstrap_failure() && !is_leaving);
        let prefix = if std::ptr::eq(part, branch) { String::new() } else { format!("its {} ", part.reference.kind) };
        match (&part.object, part.hold(flags), failure.filter(|_| part.role == Role::MachineInfrastructure)) {
            (Err(absence @ (Absence::NoCrd(_) | Absence::NoContract(_))), ..) => {
                Some((State::Stalled, absence.to_string()))
            }
            (_, Some(advice), _) => Some((State::Stalled, format!("{prefix}{advice}"))),
            (_, _, Some((failure, state))) => {
                let next = retry_advice(branch, state, cluster, flags);
                Some((State::Failed, format!("{}\n{next}", condition_message(failure).trim_end())))
            }
            _ => part.stall().map(|stall| (State::Stalled, condition_message(stall).to_owned())),
        }
    })
}

fn waiting(branch: &Branch, otherwise: &str) -> (State, String) {
    (State::Waiting, branch.why_unfinished().unwrap_or_else(|| otherwise.to_owned()))
}

fn unseen(branch: &Branch) -> (State, String) {
    (State::Unseen, branch.why_unfinished().unwrap_or_else(|| "waiting for its controller".to_owned()))
}

fn cluster_itself(cluster: &Branch) -> (State, String) {
    if !cluster.is_provisioned() {
        waiting(cluster, "waiting for its infrastructure")
    } else if !cluster.is_initialized() {
        waiting(cluster, "waiting for its control plane")
    } else {
        (State::Done, "the control plane is initialized".to_owned())
    }
}

/// A control plane, MachineDeployment or MachineSet. The rows of its Machines say how far each has come.
fn group(group: &Branch) -> (State, String) {
    let Some(found) = group.found() else { return waiting(group, "does not exist") };
    let done_if =
        |is_done, done: &str, otherwise| if is_done { (State::Done, done.into()) } else { waiting(group, otherwise) };
    if found.externally_managed() {
        return done_if(found.control_plane_initialized(), "is initialized", "is starting");
    }
    let machines = group.machines();
    let Some(desired) = found.desired_replicas() else {
        return done_if(!machines.is_empty(), "has its Machines", "has no Machines yet");
    };
    let joined = machines.iter().filter(|machine| machine.node_name().is_some()).count();
    let count = format!("{joined} of {desired} Machines have a Node");
    if Ok(machines.len()) != usize::try_from(desired) {
        waiting(group, &format!("has {} of {desired} desired Machines", machines.len()))
    } else if joined < machines.len() {
        (State::Waiting, count)
    } else if let Some(current) = found.up_to_date_replicas().filter(|current| *current < desired) {
        (State::Waiting, format!("{current} of {desired} Machines are up to date"))
    } else {
        (State::Done, count)
    }
}

fn machine(machine: &Branch, without_cni: bool) -> (State, String) {
    if machine.is_deleting() {
        return machine_leaving(machine);
    }
    let Some(node) = machine.node_name() else { return machine_joining(machine) };
    if let Some(updating) = machine.true_condition(UPDATING) {
        return (State::Waiting, format!("Node {node} is being updated in place, at stage {}", updating.reason));
    }
    match (machine.condition(NODE_READY), machine.condition(UP_TO_DATE).filter(|it| it.is_false())) {
        (_, Some(outdated)) => {
            (State::Waiting, format!("Node {node} is not up to date: {}", condition_message(outdated)))
        }
        (Some(ready), _) if ready.is_true() => (State::Done, format!("Node {node} is Ready")),
        _ if without_cni && lacks_network(machine) => (State::Done, format!("Node {node} has registered")),
        _ if lacks_network(machine) => (State::Waiting, format!("Node {node} waits for the CNI to start on it")),
        (Some(ready), _) => (State::Waiting, format!("Node {node} is not Ready: {}", condition_message(ready))),
        (None, _) => (State::Waiting, format!("Node {node} has not reported yet")),
    }
}

fn machine_joining(machine: &Branch) -> (State, String) {
    let infrastructure = machine.child(Role::MachineInfrastructure);
    // A Machine is created a moment before its other objects.
    if machine.is_unobserved() && machine.conditions().is_empty() {
        return (State::Unseen, "waiting for its controller".to_owned());
    }
    if machine.data_secret_name().is_none() {
        return waiting(machine.child(Role::BootstrapConfig).unwrap_or(machine), "waiting for its bootstrap data");
    }
    match infrastructure.filter(|it| !it.found().is_some_and(|found| found.provisioned())) {
        Some(infrastructure) => {
            let busy =
                matches!(state_of(infrastructure), Some(ServerState::ReceivingFiles | ServerState::Bootstrapping));
            let (state, text) = waiting(infrastructure, "waiting for its infrastructure");
            (if busy { State::Busy } else { state }, text)
        }
        None => {
            let why = machine.condition(WAITING).map(condition_message);
            (State::Waiting, why.unwrap_or("waiting for its Node to register").to_owned())
        }
    }
}

fn machine_leaving(machine: &Branch) -> (State, String) {
    match machine.child(Role::MachineInfrastructure).filter(|infrastructure| infrastructure.is_deleting()) {
        // What it last said may be about the bootstrap.
        Some(infrastructure) if infrastructure.is_unobserved() => (State::Waiting, deletion(machine)),
        Some(infrastructure) => {
            let busy = state_of(infrastructure) == Some(ServerState::Cleaning);
            let (state, text) = waiting(infrastructure, "its infrastructure is being deleted");
            (if busy { State::Busy } else { state }, text)
        }
        None => (State::Waiting, deletion(machine)),
    }
}

fn deletion(branch: &Branch) -> String {
    branch.true_condition(DELETING).map_or("is being deleted", condition_message).to_owned()
}

fn state_of(server: &Branch) -> Option<ServerState> {
    server_state(&server.condition(READY)?.reason)
}
