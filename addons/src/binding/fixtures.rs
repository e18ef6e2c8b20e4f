//! A binding with a cluster in memory, for the planner's tests.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, from_value, json};

use super::actual::{ActualState, DesiredObject, ObsoleteObject};
use super::snapshot::{Observation, Snapshot};
use super::step::{Action, Step};
use crate::api::{ADDON_NAME, AddonBindingStatus};
use crate::desired::Unresolved;
use crate::manifest::Object;
use crate::manifest::Rendered;
use crate::remote::inventory::{Applied, Entry, Inventory, Run};
use crate::remote::{Address, drift};

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

pub fn object(api_version: &str, kind: &str) -> Object {
    Object(
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "x", "annotations": {ADDON_NAME: "it"}}}),
    )
}

/// `wanted` are live and as applied; `dropped` left the source at second 0, and are still there.
pub fn actual(wanted: &[Object], dropped: &[Object]) -> ActualState {
    let address = |object: &Object| Address::new(object.id(), object.api_version(), "");
    let entry = |object: &Object, dropped| {
        let mark = Some(drift::mark(object, object, &[]));
        Entry { id: object.id(), api_version: object.api_version().into(), mark, dropped, inherited_from: None }
    };
    let run = Run { number: 1, digest: "d".into(), revision: "r".into(), is_applied: true, ..Default::default() };
    let mut gone: Vec<_> = dropped.iter().map(|it| entry(it, Some(at(0)))).collect();
    gone.sort_by(|a, b| a.id.cmp(&b.id));
    let entries = wanted.iter().map(|it| entry(it, None)).chain(gone).collect();
    let item = |it: &Object| DesiredObject {
        address: address(it),
        wanted: it.clone(),
        live: Some(it.clone()),
        ignored: Vec::new(),
        custom_health: None,
    };
    ActualState {
        inventory: Inventory {
            run: run.clone(),
            applied: Some(Applied { digest: "d".into(), revision: "r".into() }),
            entries,
        },
        rendered: Some(Arc::new(Rendered::default())),
        run,
        items: wanted.iter().map(item).collect(),
        obsolete: dropped
            .iter()
            .map(|it| ObsoleteObject {
                id: it.id(),
                live: Some((address(it), it.clone())),
                objects: None,
                dependent_data: None,
            })
            .collect(),
        ..Default::default()
    }
}

pub fn snapshot(actual: ActualState, spec: Value) -> Snapshot {
    let mut addon = json!({"metadata": {"name": "it"}, "spec": spec});
    addon["spec"]["source"] = json!({});
    Snapshot {
        binding: Arc::default(),
        addon: Arc::new(from_value(addon).unwrap()),
        graph: Default::default(),
        neighbours: Default::default(),
        desired: Err(Unresolved::Fetching),
        observation: Observation::Read(actual.into()),
        retry: Default::default(),
    }
}

/// Plans a pass and keeps its status. Returns that, and its step in a word or two.
pub fn pass(snapshot: &mut Snapshot, second: i64) -> (AddonBindingStatus, String) {
    let plan = super::plan::plan(snapshot, at(second));
    let step = match plan.actions.first() {
        Some(Action::Step(Step::Delete(all))) => {
            all.iter().fold("delete".into(), |text, (it, _)| format!("{text} {}", it.id.kind))
        }
        Some(Action::Step(Step::Apply(indices))) => format!("apply {indices:?}"),
        Some(Action::Step(Step::WriteInventory(inventory))) => format!("record {}", inventory.entries.len()),
        Some(_) => "other".into(),
        None => String::new(),
    };
    snapshot.binding = Arc::new(plan.object.clone());
    (plan.object.status.unwrap_or_default(), step)
}
