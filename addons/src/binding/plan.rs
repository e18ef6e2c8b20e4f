//! Decides a binding's next step and its state.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::MetaExt;
use rudderpost_apply::HELM_RELEASE;
use rudderpost_runtime::Plan;

use super::actual::{ActualState, DesiredObject, Hold};
use super::report::report;
use super::snapshot::{Observation, Snapshot};
use super::step::{Action, Step};
use super::verdict::Verdict;
use super::{claims, hooks, prune};
use crate::api::{ADDON_NAME, AddonBinding, State};
use crate::desired::Unresolved;
use crate::manifest::{Id, MISSING_CRD_ADVICE, Object, Rendered};
use crate::remote::drift;
use crate::remote::health::Health;
use crate::remote::inventory::{Applied, Entry, Inventory};
use crate::remote::releases::ReleaseName;

const LONGEST_RETRY: SignedDuration = SignedDuration::from_secs(60);
/// For waits that end with a wake-up anyway, or within moments.
const SOON: SignedDuration = SignedDuration::from_secs(2);

type Planned = Plan<AddonBinding, Action>;

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> Planned {
    let mut plan = Plan::new(&*snapshot.binding);
    let is_fetching = matches!(snapshot.desired, Err(Unresolved::Fetching)) && !snapshot.binding.is_deleting();
    let verdict = match &snapshot.observation {
        Observation::Orphaned => {
            plan.release = true;
            return plan;
        }
        Observation::Idle(_) | Observation::Unreadable(_) if is_fetching && snapshot.binding.state().is_some() => None,
        Observation::Idle(verdict) => Some(verdict.clone()),
        Observation::Connecting => unless_reported(snapshot, "Connecting", "connecting to the cluster"),
        Observation::Unreadable(fault) => Some(fault.into()),
        Observation::Read(actual) if snapshot.binding.is_deleting() => uninstall(&mut plan, snapshot, actual, now),
        Observation::Read(actual) => deliver(&mut plan, snapshot, actual, now),
    };
    match verdict {
        Some(verdict) => report(&mut plan, snapshot, verdict, now),
        None => {
            plan.hold_status = true;
            plan.wake(now + SOON);
        }
    }
    plan
}

/// A manager that has just started keeps what the last one has reported, until it knows better.
fn unless_reported(snapshot: &Snapshot, reason: &'static str, message: &str) -> Option<Verdict> {
    snapshot.binding.state().is_none().then(|| Verdict::progressing(reason, message))
}

/// Plans `step`, unless the last one has failed too recently. That failure is then the verdict, until one succeeds.
fn attempt(
    plan: &mut Planned,
    snapshot: &Snapshot,
    actual: &ActualState,
    step: Option<Step>,
    now: Timestamp,
) -> Option<Verdict> {
    let Some(step) = step else {
        plan.actions.extend(snapshot.retry.failure.as_ref().map(|_| Action::ForgetFailedStep));
        return None;
    };
    let failure = snapshot.retry.failure.as_ref().filter(|failure| failure.digest == actual.run.digest);
    let due = failure.map_or(now, |failure| {
        let delay = SignedDuration::from_millis(500 << failure.attempts.min(10));
        failure.at + delay.min(LONGEST_RETRY).min(snapshot.addon.spec.interval())
    });
    if now >= due {
        plan.act(Action::Step(step));
    }
    plan.wake(due);
    failure.map(|failure| (&failure.fault).into())
}

fn deliver(plan: &mut Planned, snapshot: &Snapshot, actual: &ActualState, now: Timestamp) -> Option<Verdict> {
    let own = actual.rendered.as_ref().map(|rendered| {
        let (step, verdict) = advance(snapshot, actual, rendered, now);
        let blocked_by = match verdict.state {
            _ if actual.hold.is_some() => Some("a newer revision is pending or has failed"),
            State::Ready => None,
            _ => Some("the Addon is not Ready"),
        };
        let pruning = prune::plan(snapshot, actual, blocked_by, now);
        let step = step.or_else(|| pruning.step(actual).filter(|_| blocked_by.is_none()));
        pruning.wake_at.into_iter().for_each(|at| plan.wake(at));
        if !rendered.is_only_crds {
            plan.status().leftovers = pruning.leftovers;
        }
        attempt(plan, snapshot, actual, step, now).unwrap_or(verdict)
    });
    match &actual.hold {
        Some(Hold::Fetching) => unless_reported(snapshot, "Fetching", "fetching the source"),
        Some(Hold::Blocked(verdict)) => Some(verdict.clone()),
        None => own,
    }
}

/// The inventory with this run's objects in it. Nothing ever leaves it here.
fn recorded(actual: &ActualState, now: Timestamp) -> Inventory {
    let mut earlier: BTreeMap<_, _> = actual.inventory.entries.iter().map(|entry| (&entry.id, entry)).collect();
    let wanted = |item: &DesiredObject| {
        Entry::new(&item.address, earlier.remove(&item.address.id).and_then(|entry| entry.mark.clone()))
    };
    let mut entries: Vec<_> = actual.items.iter().map(wanted).collect();
    entries.extend(earlier.into_values().map(|entry| Entry { dropped: entry.dropped.or(Some(now)), ..entry.clone() }));
    // As in `helm upgrade`, what the release has and the chart no longer does is to go.
    if let Some(release) = actual.own_release() {
        let known: BTreeSet<_> = entries.iter().map(|entry| entry.id.clone()).chain(actual.unserved.clone()).collect();
        let dropped: BTreeMap<_, _> = release.objects.iter().map(|it| (it.id(), it.api_version())).collect();
        entries.extend(dropped.into_iter().filter(|(id, _)| !known.contains(id)).map(|(id, api_version)| Entry {
            id,
            api_version: api_version.into(),
            mark: None,
            dropped: Some(now),
            inherited_from: Some(release.name.clone()),
        }));
    }
    entries[actual.items.len()..].sort_by(|a, b| a.id.cmp(&b.id));
    Inventory { run: actual.run.clone(), applied: actual.inventory.applied.clone(), entries }
}

/// The indices of the objects that are missing, outdated or have drifted.
fn outdated(snapshot: &Snapshot, actual: &ActualState) -> Vec<usize> {
    let marks: BTreeMap<_, _> =
        actual.inventory.entries.iter().map(|entry| (&entry.id, entry.mark.as_deref())).collect();
    let is_outdated = |item: &DesiredObject| {
        let mark = marks.get(&item.address.id).copied().flatten();
        match &item.live {
            Some(live) if live.is_deleting() => false,
            Some(live) => {
                live.annotation(ADDON_NAME) != Some(snapshot.addon.name())
                    || !drift::is_current(&item.wanted, live, &item.ignored, mark)
            }
            None => true,
        }
    };
    let is_free = |item: &DesiredObject| claims::conflict(snapshot, actual, &item.address.id).is_none();
    let due = actual.items.iter().enumerate().filter(|(_, item)| is_outdated(item) && is_free(item));
    due.map(|(index, _)| index).collect()
}

fn advance(snapshot: &Snapshot, actual: &ActualState, rendered: &Rendered, now: Timestamp) -> (Option<Step>, Verdict) {
    let run = &actual.run;
    let applying = |step| (Some(step), Verdict::progressing("Applying", format!("applying {}", run.revision)));
    let conflicts = actual.items.iter().filter_map(|item| claims::conflict(snapshot, actual, &item.address.id));
    let conflict = conflicts.max_by_key(|verdict| verdict.state == State::Failed);
    let (mut outdated, mut contested) = (outdated(snapshot, actual), None);
    // Whatever undoes a repair at once would otherwise be answered at once, for ever.
    if snapshot.retry.repaired.is_some_and(|at| now < at + snapshot.addon.spec.interval()) {
        contested = outdated.extract_if(.., |index| actual.is_repair(*index)).last();
    }
    if rendered.is_only_crds {
        return match (outdated.is_empty(), conflict) {
            (false, _) => applying(Step::ApplyCrds(outdated)),
            (true, Some(conflict)) => (None, conflict),
            (true, None) => applying(Step::RenderAgain),
        };
    }
    let not_served = |id: &Id| format!("{}. {MISSING_CRD_ADVICE}", id.not_served());
    let unserved = actual.unserved.first().map(|id| Verdict::progressing("KindNotServed", not_served(id)));
    // Nothing has shown yet that the account may do anything here, so it gets no inventory either.
    if let Some(verdict) = unserved.clone().filter(|_| actual.items.is_empty()) {
        return (None, verdict);
    }
    if let Some(verdict) = installs_over_release(actual) {
        return (None, verdict);
    }
    let inventory = recorded(actual, now);
    if inventory != actual.inventory {
        return applying(Step::WriteInventory(inventory.into()));
    }
    // As after a refusal: no Pod starts without its policies.
    let contended = actual.claims.keys().filter(|id| claims::conflict(snapshot, actual, id).is_some());
    let last_stage = contended.chain(&actual.unserved).map(Id::stage).min().unwrap_or(usize::MAX);
    outdated.retain(|index| actual.items[*index].address.id.stage() <= last_stage);
    let (crds, others): (Vec<usize>, Vec<usize>) =
        outdated.iter().partition(|index| actual.items[**index].address.id.is_crd());
    if !crds.is_empty() {
        return applying(Step::ApplyCrds(crds));
    }
    if actual.lacks_namespace && (!others.is_empty() || actual.hook.is_some()) {
        return applying(Step::CreateNamespace(rendered.namespace.clone()));
    }
    let hook = || match (&actual.hook, &unserved) {
        (Some(hook), _) => hooks::next(snapshot.addon.name(), actual, hook),
        (None, verdict) => {
            (None, verdict.clone().unwrap_or_else(|| Verdict::progressing("RunningHook", "running a hook")))
        }
    };
    if run.hooks_done < rendered.hooks_before.len() {
        return hook();
    }
    let mut due = others.iter().map(|index| &actual.items[*index]);
    if let Some(job) = due.find_map(|it| Some((it.address.clone(), it.superseded()?.clone()))) {
        return applying(Step::Delete(vec![job]));
    }
    if !others.is_empty() {
        return applying(Step::Apply(others));
    }
    if let Some(verdict) = conflict.or(unserved.clone()) {
        return (None, verdict);
    }
    if !actual.releases.is_empty() {
        return applying(Step::RetireReleases);
    }
    if run.hooks_done < rendered.hooks_before.len() + rendered.hooks_after.len() {
        return hook();
    }
    if !run.is_applied {
        let mut inventory = inventory;
        inventory.run.is_applied = true;
        inventory.applied = Some(Applied { digest: run.digest.clone(), revision: run.revision.clone() });
        return applying(Step::WriteInventory(inventory.into()));
    }
    if let Some(id) = contested.map(|index| &actual.items[index].address.id) {
        let message = format!(
            "{id} drifted again after it was corrected; if a controller changes it, add the field to spec.ignore"
        );
        return (None, Verdict::progressing("Drifting", message));
    }
    (None, health_of(actual))
}

/// The chart must not be installed anew over a release's objects, with new passwords.
fn installs_over_release(actual: &ActualState) -> Option<Verdict> {
    actual.run.own_release.as_ref().filter(|_| !actual.run.is_upgrade)?;
    let message = match actual.releases.first() {
        Some(release) => {
            let ReleaseName { name, namespace } = &release.name;
            format!(
                "the Addon's objects belong to {}; to adopt that release, set releaseName to {name} and namespace to \
                    {namespace}",
                release.name
            )
        }
        None => {
            // `helm uninstall` leaves such objects behind on purpose, and `helm install` takes them again.
            let is_left_behind = |item: &DesiredObject, live: &Object| {
                item.address.id.kind != "Secret" && (item.address.id.is_crd() || live.asks_to_be_kept())
            };
            let (id, release) = actual.items.iter().find_map(|item| {
                let live = item.live.as_ref().filter(|live| !is_left_behind(item, live))?;
                Some((&item.address.id, ReleaseName::of(live)?))
            })?;
            format!(
                "{id} belongs to {release}, whose record is not among that namespace's Secrets; copy the record there. \
                    To reinstall the chart, with new passwords and without the release's values, remove the annotation \
                 {HELM_RELEASE} from the release's objects"
            )
        }
    };
    Some(Verdict::failed("Conflict", message))
}

fn health_of(actual: &ActualState) -> Verdict {
    let mut unhealthy = actual.items.iter().filter_map(|item| {
        let health = item.health()?;
        (health != Health::Healthy).then_some((&item.address.id, health))
    });
    let failure = unhealthy.clone().find(|(_, health)| matches!(health, Health::Failed(_)));
    match failure.or_else(|| unhealthy.next()) {
        Some((id, Health::Failed(cause))) => Verdict::failed("Unhealthy", format!("{id} {cause}")),
        Some((id, Health::NotYet(cause))) => {
            let trouble = actual.pod_problem.as_ref().map(|trouble| format!("; {trouble}")).unwrap_or_default();
            Verdict::progressing("WaitingForHealth", format!("{id} {cause}{trouble}"))
        }
        _ => Verdict::new(State::Ready, "Ready", ""),
    }
}

fn uninstall(plan: &mut Planned, snapshot: &Snapshot, actual: &ActualState, now: Timestamp) -> Option<Verdict> {
    let name = snapshot.addon.name();
    let is_in_cycle = snapshot.graph.chain(name, name).is_some();
    let mut dependents =
        snapshot.neighbours.iter().filter(|(_, it)| it.addon.spec.depends_on.iter().any(|needed| needed == name));
    if let Some((other, _)) = dependents.find(|(_, it)| it.applied_digest().is_some() && !is_in_cycle) {
        let message = format!("Addon {other} depends on this Addon; remove {other} first, or set onRemoval to Orphan");
        return Some(Verdict::waiting("WaitingForDependent", message).waiting_for(other));
    }
    let pruning = prune::plan(snapshot, actual, None, now);
    pruning.wake_at.into_iter().for_each(|at| plan.wake(at));
    plan.status().leftovers = pruning.leftovers.clone();
    let step = pruning.step(actual);
    if step.is_none() && pruning.pending.is_none() {
        if actual.inventory != Inventory::default() && pruning.leftovers.is_empty() {
            return attempt(plan, snapshot, actual, Some(Step::DeleteInventory), now);
        }
        let left: Vec<_> = pruning.leftovers.iter().map(|leftover| leftover.object.as_str()).collect();
        if !left.is_empty() {
            plan.warning("Leftovers", format!("Addon {name} left these objects in the cluster: {}", left.join(", ")));
        }
        plan.release = true;
        return None;
    }
    let cause = pruning.pending.map(|it| format!(": {} {}", it.object, it.message)).unwrap_or_default();
    attempt(plan, snapshot, actual, step, now)
        .or(Some(Verdict::progressing("Uninstalling", format!("uninstalling{cause}"))))
}
