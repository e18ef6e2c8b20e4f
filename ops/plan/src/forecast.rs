//! Reports the part of a rehearsal that concerns the files, and what the rehearsal cannot know.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::core::DynamicObject;
use rudderpost_api::bootstrap::KubeadmConfigTemplate;
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_core::forecast::FastForward;
use rudderpost_machines::forecast::OwnerForecast;
use rudderpost_ops_management::Target;
use rudderpost_ops_providers::host_pool_of;
use rudderpost_runtime::Outcome;
use rudderpost_runtime::conditions::name_list;

use super::edits::Edit;
use super::rehearse::{Clock, Rehearsed, rehearse};
use super::report::{Action, Owner, Report, State};
use super::state::SimulatedState;
use super::{live, pending, topologies, versions};

/// Adds one namespace to the report.
pub async fn add(
    report: &mut Report,
    namespace: &str,
    live: &[DynamicObject],
    all_edits: &[&Edit],
    clock: Clock,
) -> Result<()> {
    let edits: Vec<&Edit> = all_edits.iter().copied().filter(|edit| edit.is_rehearsed()).collect();
    let objects: Vec<_> = live.iter().chain(edits.iter().map(|edit| &edit.after)).cloned().collect();
    let Rehearsed { owners, end } = rehearse(namespace, &objects, &FastForward::default(), clock).await?;
    let mut named = topologies::reached(&edits, &end);
    let has_reached_any = !named.is_empty();
    named.extend(edits.iter().filter_map(|edit| edit.cluster()));
    let is_named = |forecast: &OwnerForecast| {
        named.contains(&*forecast.cluster) || edits.iter().any(|edit| edit.reference() == forecast.owner)
    };
    // Another cluster shares the pool, and counts only if it would fare otherwise than without the files.
    let has_others =
        owners.iter().zip(&end.owner_forecasts).any(|(owner, it)| !is_named(it) && !owner.changes.is_empty());
    let anyway =
        if has_others { rehearse(namespace, live, &FastForward::default(), clock).await?.owners } else { Vec::new() };

    for (mut owner, forecast) in owners.into_iter().zip(&end.owner_forecasts) {
        if !is_named(forecast) && (owner.changes.is_empty() || anyway.iter().any(|it| has_same_changes(it, &owner))) {
            continue;
        }
        // What waits with nothing to do stands in nobody's way.
        let is_stalled = matches!(forecast.outcome, Outcome::Stalled(_));
        if !is_stalled && owner.changes.iter().all(|change| change.state == State::Proceeds) {
            owner.waits.clear();
        }
        report.unknown.extend(unknowns(&owner, forecast));
        let scheduled = forecast.scheduled.map(|time| {
            format!("{owner} will replace its Machines at {time} (spec.rollout.after). That is not in this plan")
        });
        let is_rescheduled = |edit: &&Edit| {
            let after = |object: &DynamicObject| object.data.pointer("/spec/rollout/after").cloned();
            edit.reference() == forecast.owner && edit.before.as_ref().is_some_and(|it| after(it) != after(&edit.after))
        };
        report.risks.extend(scheduled.clone().filter(|_| edits.iter().any(is_rescheduled)));
        report.risks.extend(unreadable(&owner, forecast));
        report.notes.extend(scheduled);
        if !owner.changes.is_empty() || !owner.waits.is_empty() {
            report.add(owner);
        }
    }
    if has_reached_any || end.clusters.iter().any(|it| it.spec.topology.is_some()) {
        report.owners.sort_by(|a, b| (&a.namespace, &a.cluster).cmp(&(&b.namespace, &b.cluster)));
    }
    topologies::add(report, namespace, live, &named, &end);
    let of_classes: Vec<_> =
        end.classes.iter().flat_map(|it| it.spec.template_refs()).map(|it| it.unversioned()).collect();
    for edit in edits.iter().filter(|edit| edit.is_change() && !of_classes.contains(&edit.reference())) {
        report.notes.extend(versions::notes(edit, &objects));
        let unknown = foreign_control_plane(edit, &end);
        report.risks.extend(unknown.clone().filter(|_| edit.fields().iter().any(|it| it.starts_with("spec"))));
        report.unknown.extend(unknown);
        // The edits to a KubeadmConfigTemplate are listed with their Machines.
        let is_unwatched = edit.key.kind.ends_with("Template") && !edit.reference().is::<KubeadmConfigTemplate>();
        if is_unwatched && edit.fields().iter().any(|it| it.starts_with("spec.template.")) {
            report.notes.push(format!(
                "The edit to {} applies only to Machines that are created later. To roll it out, give the template \
                 a new name",
                edit.reference()
            ));
        }
    }
    pending::add(report, namespace, live, all_edits);
    Ok(())
}

fn has_same_changes(a: &Owner, b: &Owner) -> bool {
    let gist = |owner: &Owner| -> Vec<_> { owner.changes.iter().map(|it| (it.action, it.state)).collect() };
    (&a.kind, &a.name) == (&b.kind, &b.name) && gist(a) == gist(b)
}

fn unreadable(owner: &Owner, forecast: &OwnerForecast) -> Option<String> {
    forecast.unreadable.as_ref().map(|cause| format!("What {owner} would do: {cause}"))
}

fn unknowns(owner: &Owner, forecast: &OwnerForecast) -> Vec<String> {
    let mut found = Vec::from_iter(unreadable(owner, forecast));
    let does = |action| owner.changes.iter().any(|change| change.action == action);
    if forecast.owner.is::<KubeadmControlPlane>() && does(Action::Delete) {
        found.push(format!(
            "Which Machines {owner} deletes. A Machine whose etcd member or Pods are unhealthy by then is deleted first"
        ));
    }
    let mut servers = forecast.machines.iter().map(|it| &it.machine.spec.infrastructure_ref);
    if let Some(server) = servers
        .find(|it| host_pool_of(&it.api_group, &it.kind).is_none())
        .filter(|_| does(Action::Create) || does(Action::Replace))
    {
        found.push(format!("Whether the provider of {} has servers for {owner}. The plan assumes so", server.kind));
    }
    let Some(hosts) = &owner.hosts else { return found };
    if !hosts.contested_by.is_empty() {
        found.push(format!(
            "Whether {owner} gets its hosts: they also match {}, and whichever claims a host first gets it. Make the \
             hostSelectors \
             exclude each other, or add hosts",
            hosts.contested_by.join(" and ")
        ));
    }
    if !hosts.unchecked.is_empty() {
        let mut servers = forecast.machines.iter().map(|it| &it.machine.spec.infrastructure_ref);
        let kind = servers.find_map(|it| host_pool_of(&it.api_group, &it.kind)).map(|pool| pool.kinds().host.kind);
        let names = name_list(kind.as_deref().unwrap_or("host"), &hosts.unchecked);
        found.push(format!("Whether {names} will pass the first check. The plan for {owner} assumes so"));
    }
    found
}

fn foreign_control_plane(edit: &Edit, end: &SimulatedState) -> Option<String> {
    let reference = Some(edit.reference()).filter(|it| !it.is::<KubeadmControlPlane>())?;
    let is_in_use = end.clusters.iter().any(|cluster| cluster.spec.control_plane_ref.as_ref() == Some(&reference));
    is_in_use.then(|| {
        format!(
            "What {reference} does to its Machines: it belongs to another provider. The plan assumes that it \
            reaches its spec.version"
        )
    })
}

/// `target` is `None` before there is a management cluster. A `timeout` of 0 is none.
pub async fn of_edits(edits: &[Edit], target: Option<&Target>, timeout: Duration) -> Result<Report> {
    let deadline = Instant::now().checked_add(timeout).filter(|_| !timeout.is_zero());
    let mut report = Report::of_edits(edits);
    let is_planned =
        |edit: &&Edit| edit.is_rehearsed() || (edit.is_secret && edit.before.is_some() && edit.is_change());
    let namespaces: BTreeSet<&str> = edits.iter().filter(is_planned).map(|it| &*it.key.namespace).collect();
    for namespace in namespaces {
        let own: Vec<&Edit> = edits.iter().filter(is_planned).filter(|it| it.key.namespace == namespace).collect();
        let live = match target {
            Some(target) => live::read(target, namespace, &own).await?,
            None => Vec::new(),
        };
        let added = add(&mut report, namespace, &live, &own, Clock { now: Timestamp::now(), deadline });
        added.await.with_context(|| format!("cannot plan for namespace {namespace}"))?;
    }
    Ok(report)
}
