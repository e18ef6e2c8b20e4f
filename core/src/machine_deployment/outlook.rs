//! What a deployment makes of each of its Machines, for a forecast.

use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::MetaExt;
use rudderpost_api::bootstrap::KubeadmConfigTemplate;
use rudderpost_api::core::{Machine, MachineDeployment, MachineSet, RolloutStrategyType};
use rudderpost_kubeadm::reconfiguration::differing_fields;
use rudderpost_machines::forecast::{Cause, MachineForecast, OwnerForecast, as_if_unapproved, demand_approval};
use rudderpost_machines::updates::{Decision, wants_edits};
use rudderpost_runtime::{Result, View};
use serde_json::json;

use super::in_place::fate_in;
use super::pace::Pace;
use super::{Snapshot, decision, observe, sets};
use crate::creation::Providers;
use crate::replicas;

pub async fn outlook(deployment: &MachineDeployment, view: &View) -> Result<OwnerForecast> {
    // While it is paused, an outdated set counts as current.
    let mut deployment = deployment.clone();
    deployment.spec.paused = None;
    let (deployment, now) = (Arc::new(deployment), view.now());
    let mut snapshot = observe::observe(deployment.clone(), view).await?;
    let last = sets::last_desired(&snapshot.sets);
    let size = deployment.spec.replicas.unwrap_or_else(|| replicas::default_size(&*deployment, last));
    let (pace, all) = (Pace::of(&deployment, size), snapshot.sets.clone());
    let current = sets::current(&deployment, &all, now).map(MetaExt::name);
    let earlier = |machine: &Machine| {
        all.iter().find(|set| Some(set.name()) != current && machine.is_controlled_by(&***set)).map(Arc::as_ref)
    };

    let mut machines: Vec<MachineForecast> = snapshot.machines.iter().cloned().map(MachineForecast::current).collect();
    for MachineForecast { machine, decision, causes, .. } in &mut machines {
        let Some(set) = earlier(machine) else {
            if let Some(set) = all.iter().find(|set| wants_edits(machine) && machine.is_controlled_by(&***set)) {
                *decision = decision::for_edits(&snapshot, set, machine);
                *causes = vec![Cause::pending_edits()];
            }
            continue;
        };
        *decision = match fate_in(&snapshot, set, machine, now) {
            Decision::Current => continue,
            // No update begins, and nothing is deleted unasked.
            _ if pace.strategy == RolloutStrategyType::OnDelete => Decision::Replace,
            decision => decision,
        };
        *causes = causes_for(&snapshot, set, &Providers::observe(&machine.spec, view).await?, now);
    }
    if snapshot.sources.templates.infrastructure.as_mut().is_some_and(demand_approval) {
        for prospect in machines.iter_mut().filter(|it| it.decision.goal().is_none()) {
            let judge =
                |set| as_if_unapproved(&prospect.machine, |machine| decision::of(&snapshot, set, &machine, now));
            prospect.not_in_place = earlier(&prospect.machine).and_then(judge);
        }
    }
    let scheduled = sets::rollout_after(&deployment).filter(|after| now < *after);
    Ok(OwnerForecast { desired: pace.desired, machines, scheduled, ..Default::default() })
}

fn causes_for(snapshot: &Snapshot, set: &MachineSet, own: &Providers, now: Timestamp) -> Vec<Cause> {
    let deployment = &*snapshot.deployment;
    let cause = |(field, text): (&str, String)| {
        let fields = if field == "bootstrap.configRef" { bootstrap_fields(snapshot, own) } else { Vec::new() };
        let detail = if fields.is_empty() { String::new() } else { format!("; they differ in {}", fields.join(", ")) };
        Cause { field: Some(format!("spec.template.spec.{field}")), message: format!("{text}{detail}") }
    };
    let mut causes: Vec<Cause> = sets::changed_fields(deployment, set).map(cause).collect();
    // The fields come first among the differences.
    let field = sets::is_due(deployment, set, now).then(|| "spec.rollout.after".to_owned());
    let others = sets::differences(deployment, set, now).into_iter().skip(causes.len());
    causes.extend(others.map(|message| Cause { field: field.clone(), message }));
    causes
}

/// Other providers' templates are not compared: their keys may be anything.
fn bootstrap_fields(snapshot: &Snapshot, own: &Providers) -> Vec<String> {
    let template = snapshot.sources.templates.config.as_ref().filter(|it| it.reference().is::<KubeadmConfigTemplate>());
    let wanted = template.and_then(|it| decision::spec_at(it, "/spec/template/spec"));
    let actual = own.config.as_ref().and_then(|it| decision::spec_at(it, "/spec"));
    actual.zip(wanted).map(|(actual, wanted)| differing_fields(&json!(actual), &json!(wanted))).unwrap_or_default()
}
