//! Which Machines go when there are too many.

use std::sync::Arc;

use rudderpost_api::condition::{AVAILABLE, HEALTH_CHECK_SUCCEEDED, NODE_HEALTHY};
use rudderpost_api::core::{DeletionOrder, Machine, MachineSet};
use rudderpost_api::{Conditioned, MetaExt, annotations};

/// Earlier variants go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeleteRank {
    AlreadyGoing,
    Chosen,
    /// Before `Unhealthy`, since without a CNI every Node is unhealthy and yet may hold data.
    WithoutNode,
    Unhealthy,
    Unavailable,
    Serving,
    /// It holds local volumes, whose loss is approved.
    ServingData,
    /// It holds local volumes, and will not go without approval.
    Guarded,
}

pub fn delete_rank(machine: &Machine) -> DeleteRank {
    if machine.is_deleting() {
        DeleteRank::AlreadyGoing
    } else if machine.annotation(annotations::DELETE_MACHINE).is_some() {
        // Even with data on it. cluster-autoscaler has drained this one, so no other may go in its place.
        DeleteRank::Chosen
    } else if machine.has_unapproved_data() {
        DeleteRank::Guarded
    } else if machine.node_name().is_none() {
        DeleteRank::WithoutNode
    } else if machine.is_false(NODE_HEALTHY) || machine.is_false(HEALTH_CHECK_SUCCEEDED) {
        DeleteRank::Unhealthy
    } else if !is_available(machine) {
        DeleteRank::Unavailable
    } else if machine.has_local_volumes() {
        DeleteRank::ServingData
    } else {
        DeleteRank::Serving
    }
}

/// `Available` follows a deletion, a grant or a health check's verdict only after a moment.
pub fn is_available(machine: &Machine) -> bool {
    machine.is_true(AVAILABLE)
        && !machine.is_deleting()
        && !machine.has_operation()
        && !machine.is_false(HEALTH_CHECK_SUCCEEDED)
}

/// A set's Machines in the order in which it gives them up.
pub fn ranked<'a>(set: &MachineSet, machines: impl IntoIterator<Item = &'a Arc<Machine>>) -> Vec<&'a Machine> {
    let order = set.spec.deletion.as_ref().and_then(|deletion| deletion.order).unwrap_or_default();
    let mut ranked: Vec<&Machine> = machines.into_iter().map(Arc::as_ref).collect();
    ranked.sort_by_cached_key(|machine| {
        let age = match order {
            // Names end in random characters.
            DeletionOrder::Random => 0,
            DeletionOrder::Oldest => machine.created().as_second(),
            DeletionOrder::Newest => -machine.created().as_second(),
        };
        (delete_rank(machine), age, machine.name())
    });
    ranked
}
