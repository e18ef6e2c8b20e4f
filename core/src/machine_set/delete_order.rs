//! Which Machines go when there are too many.

use std::sync::Arc;

use rudderpost_api::condition::{HEALTH_CHECK_SUCCEEDED, NODE_HEALTHY};
use rudderpost_api::core::{DeletionOrder, Machine};
use rudderpost_api::{Conditioned, MetaExt, annotations};

/// Earlier variants go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    AlreadyGoing,
    Chosen,
    /// Before `Unhealthy`, since without a CNI every Node is unhealthy and yet may hold data.
    WithoutNode,
    Unhealthy,
    Serving,
}

pub fn standing(machine: &Machine) -> Standing {
    if machine.is_deleting() {
        Standing::AlreadyGoing
    } else if machine.annotation(annotations::DELETE_MACHINE).is_some() {
        Standing::Chosen
    } else if machine.node_name().is_none() {
        Standing::WithoutNode
    } else if machine.is_false(NODE_HEALTHY) || machine.is_false(HEALTH_CHECK_SUCCEEDED) {
        Standing::Unhealthy
    } else {
        Standing::Serving
    }
}

/// The Machines beyond `keep`, counting those that are being deleted already.
pub fn surplus(machines: &[Arc<Machine>], keep: usize, order: DeletionOrder) -> Vec<&Machine> {
    let mut ranked: Vec<&Machine> = machines.iter().map(Arc::as_ref).collect();
    ranked.sort_by_key(|machine| {
        let age = match order {
            // Names end in random characters.
            DeletionOrder::Random => 0,
            DeletionOrder::Oldest => machine.created().as_second(),
            DeletionOrder::Newest => -machine.created().as_second(),
        };
        (standing(machine), age, machine.name())
    });
    ranked.truncate(machines.len().saturating_sub(keep));
    ranked
}
