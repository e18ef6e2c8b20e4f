//! What an owner of Machines makes of them at one moment of a rehearsal.

use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::local_volume::APPROVE_DATA_LOSS;
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::operation::{APPROVE_REPLACEMENT, ReplacementPolicy};
use rudderpost_api::{MetaExt, annotations};
use rudderpost_runtime::rehearsal::Rehearsal;
use rudderpost_runtime::{Outcome, Result, metadata};
use serde::Serialize;
use serde_json::json;

use crate::health::is_requested;
use crate::updates::Decision;

#[derive(Clone, Debug, Default)]
pub struct OwnerForecast {
    /// A Machine that has none is its own.
    pub owner: ObjectRef,
    pub cluster: String,
    pub desired: usize,
    pub machines: Vec<MachineForecast>,
    pub outcome: Outcome,
    /// The control plane that it has had to wait for.
    pub followed: Option<ObjectRef>,
    /// A `rollout.after` that is still to come.
    pub scheduled: Option<Timestamp>,
    /// Why its controller could not read what it needs. Nothing else is known then.
    pub unreadable: Option<String>,
}

#[derive(Clone, Debug)]
pub struct MachineForecast {
    pub machine: Arc<Machine>,
    pub decision: Decision,
    pub causes: Vec<Cause>,
    /// What rules an update out, where the policy allows updates.
    pub not_in_place: Option<String>,
}

impl MachineForecast {
    pub fn current(machine: Arc<Machine>) -> Self {
        Self { machine, decision: Decision::Current, causes: Vec::new(), not_in_place: None }
    }
}

/// It names fields and objects, and of values only versions, names and numbers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cause {
    /// Of the owner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    pub message: String,
}

impl Cause {
    pub fn pending_edits() -> Self {
        Self { field: None, message: "the Machine is annotated to apply its pending edits".into() }
    }
}

/// A planner says what rules an update out only where it asks for approval. So this makes an infrastructure template
/// demand that, and says whether it allows updates at all.
pub fn demand_approval(template: &mut ProviderObject) -> bool {
    let allows_updates = template.update_policy().in_place == Some(true);
    if allows_updates {
        template.object.data["spec"]["updatePolicy"]["replacement"] = json!(ReplacementPolicy::AfterApproval);
    }
    allows_updates
}

/// What rules an update out, by a planner whose template [demands approval](demand_approval).
pub fn as_if_unapproved(machine: &Machine, decision: impl FnOnce(Arc<Machine>) -> Decision) -> Option<String> {
    let mut machine = machine.clone();
    metadata::remove_annotation(&mut machine.metadata, APPROVE_REPLACEMENT);
    if let Decision::AwaitApproval(cause) = decision(machine.into()) { Some(cause) } else { None }
}

/// Ends the pauses of these owners and of their Clusters, and gives every approval. Says whether there were any.
pub fn unpause_and_approve(rehearsal: &Rehearsal, owner_forecasts: &[OwnerForecast]) -> Result<bool> {
    let before = rehearsal.writes();
    for OwnerForecast { owner, cluster, machines, .. } in owner_forecasts {
        for reference in [owner, &ObjectRef::to::<Cluster>(cluster)] {
            let Some(object) = rehearsal.object(reference) else { continue };
            if object.has_paused_annotation() {
                rehearsal.patch(reference, &json!({"metadata": {"annotations": {annotations::PAUSED: null}}}))?;
            }
            if object.data["spec"]["paused"] == true {
                rehearsal.patch(reference, &json!({"spec": {"paused": null}}))?;
            }
        }
        let is_held = |MachineForecast { machine, decision, .. }: &&MachineForecast| {
            matches!(decision, Decision::AwaitApproval(_)) || is_requested(machine) || machine.has_unapproved_data()
        };
        for MachineForecast { machine, .. } in machines.iter().filter(is_held) {
            let approval = json!({"metadata": {"annotations": {APPROVE_REPLACEMENT: "", APPROVE_DATA_LOSS: ""}}});
            rehearsal.patch(&ObjectRef::to::<Machine>(machine.name()), &approval)?;
        }
    }
    Ok(rehearsal.writes() > before)
}
