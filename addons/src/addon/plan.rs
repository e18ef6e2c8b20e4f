//! Decides which bindings an Addon has, and sums them up.

use jiff::Timestamp;
use rudderpost_api::condition::READY;
use rudderpost_api::core::protection;
use rudderpost_api::{Condition, MetaExt, labels};
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::{Change, Plan, Target, metadata};

use super::{Action, SelectedCluster, Snapshot, waves};
use crate::api::{ADDON_NAME, Addon, AddonBinding, AddonBindingSpec, State};
use crate::desired::Unresolved;

impl SelectedCluster {
    /// `None` until the Cluster's binding has reported on the current revision.
    pub(super) fn state(&self) -> Option<State> {
        match &self.desired {
            Ok(wanted) => self.binding.as_ref()?.state_at(&wanted.digest),
            Err(Unresolved::Fault(_)) => Some(State::Failed),
            Err(Unresolved::Fetching) => None,
        }
    }

    fn cause(&self) -> &str {
        match (&self.desired, &self.binding) {
            _ if self.cluster.is_paused() => "the Cluster is paused",
            (Err(Unresolved::Fault(fault)), _) => &fault.message,
            (_, Some(binding)) if self.state().is_some() => binding.message(),
            _ => "the AddonBinding has not reported on the current revision yet",
        }
    }
}

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<Addon, Action> {
    let Snapshot { addon, members, surplus, owner } = snapshot;
    let mut plan = Plan::new(&**addon);
    if let Some(cluster) = owner.as_ref().filter(|cluster| !cluster.is_deleting()) {
        metadata::set_owner(&mut plan.object.metadata, &**cluster);
    }
    protection::mark(&mut plan.object.metadata, owner.as_deref().is_some_and(protection::is_protected));
    for (binding, _) in surplus.iter().filter(|(binding, is_paused)| !binding.is_deleting() && !is_paused) {
        plan.act(Action::Delete(Target::of(&**binding)));
    }
    if addon.is_deleting() {
        plan.release = surplus.is_empty();
        if let Some((binding, is_paused)) = surplus.first() {
            let cause = if *is_paused { "the Cluster is paused" } else { binding.message() };
            plan.wait(
                "Uninstalling",
                format!("Waiting for the Addon to be removed from Cluster {}: {cause}", binding.spec.cluster_name),
            );
        }
        return plan;
    }
    // Git is asked again only when a pass wants to know.
    plan.wake(now + addon.spec.interval());

    let turns = addon
        .spec
        .rollout
        .as_ref()
        .filter(|_| addon.spec.suspend != Some(true))
        .map(|it| waves::plan(addon, it, members, now));
    let turns = turns.unwrap_or_default();
    for member in members.iter().filter(|member| !member.cluster.is_paused()) {
        let name = member.cluster.name();
        let admitted = member.desired.as_ref().ok().filter(|_| turns.admit.contains(&name)).map(|it| it.digest.clone());
        match &member.binding {
            None => plan.act(Action::Create(new_binding(addon, name, admitted).into())),
            Some(binding) if admitted.is_some() && !binding.is_deleting() => {
                plan.actions.extend(Change::of(&**binding, |it| it.spec.admitted_digest = admitted).map(Action::Admit));
            }
            Some(_) => {}
        }
    }
    // As just after a restart: what was reported before still stands.
    plan.hold_status =
        addon.status.is_some() && members.iter().any(|it| matches!(it.desired, Err(Unresolved::Fetching)));
    turns.report(&mut plan);
    summarize(&mut plan, members, turns.waits_for);
    plan
}

fn new_binding(addon: &Addon, cluster: &str, admitted_digest: Option<String>) -> AddonBinding {
    let spec = AddonBindingSpec { addon_name: addon.name().into(), cluster_name: cluster.into(), admitted_digest };
    let mut binding = AddonBinding::new(&AddonBinding::name_for(addon.name(), cluster), spec);
    binding.metadata.namespace = addon.metadata.namespace.clone();
    metadata::set_label(&mut binding.metadata, ADDON_NAME, addon.name());
    metadata::set_label(&mut binding.metadata, labels::CLUSTER_NAME, cluster);
    metadata::add_finalizer(&mut binding.metadata, crate::binding::FINALIZER);
    metadata::set_controller(&mut binding.metadata, addon);
    binding
}

fn summarize(plan: &mut Plan<Addon, Action>, members: &[SelectedCluster], waits_for: Option<&str>) {
    let count = |count: usize| i32::try_from(count).ok();
    let unready: Vec<_> = members.iter().filter(|member| member.state() != Some(State::Ready)).collect();
    let mut revisions = members.iter().filter_map(|member| Some(&member.desired.as_ref().ok()?.revision));
    let status = plan.status();
    status.revision = revisions.next().filter(|first| revisions.all(|other| other == *first)).cloned();
    (status.clusters, status.ready_clusters) = (count(members.len()), count(members.len() - unready.len()));
    status.rollout_waits_for = waits_for.map(str::to_owned);

    let is_broken = |member: &SelectedCluster| member.state().is_some_and(State::is_failing);
    let rank = |member: &&&SelectedCluster| {
        (!is_broken(member), Some(member.cluster.name()) != waits_for, member.state() == Some(State::Waiting))
    };
    let Some(first) = unready.iter().min_by_key(rank) else {
        return plan.set(Condition::new(READY, true, if members.is_empty() { "NoClusters" } else { READY }));
    };
    let names: Vec<_> = unready.iter().map(|member| member.cluster.name()).collect();
    plan.set(Condition::plain(READY, false).with_message(format!("Not Ready in {}", name_list("Cluster", &names))));
    let state = first.state().unwrap_or(State::Progressing).to_string();
    let rollout = if waits_for == Some(first.cluster.name()) { ", which blocks the rollout" } else { "" };
    let message = format!("{state} in Cluster {}{rollout}: {}", first.cluster.name(), first.cause());
    if is_broken(first) { plan.stall(&state, message) } else { plan.wait(&state, message) }
}
