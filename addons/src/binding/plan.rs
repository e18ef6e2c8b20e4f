//! Decides a binding's next step and its state.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::MetaExt;
use rudderpost_apply::HELM_RELEASE;
use rudderpost_runtime::Plan;

use super::apply::{Action, Step};
use super::observe::{Scene, Snapshot};
use super::report::{Verdict, report};
use super::site::{Hold, Item, Site};
use super::{claims, hooks, prune};
use crate::api::{ADDON_NAME, AddonBinding, State};
use crate::desire::Unknown;
use crate::manifest::{Id, Object};
use crate::remote::drift;
use crate::remote::health::Health;
use crate::remote::inventory::{Applied, Entry, Inventory};
use crate::remote::releases::ReleaseName;
use crate::render::Rendered;

const LONGEST_RETRY: SignedDuration = SignedDuration::from_secs(60);
/// For waits that end with a wake-up anyway, or within moments.
const SOON: SignedDuration = SignedDuration::from_secs(2);

type Planned = Plan<AddonBinding, Action>;

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> Planned {
    let mut plan = Plan::new(&*snapshot.binding);
    let is_fetching = matches!(snapshot.desired, Err(Unknown::Fetching)) && !snapshot.binding.is_deleting();
    let verdict = match &snapshot.scene {
        Scene::Orphaned => {
            plan.release = true;
            return plan;
        }
        Scene::Idle(_) | Scene::Unread(_) if is_fetching && snapshot.binding.state().is_some() => None,
        Scene::Idle(verdict) => Some(verdict.clone()),
        Scene::Connecting => unless_reported(snapshot, "Connecting", "connecting to the cluster"),
        Scene::Unread(fault) => Some(fault.into()),
        Scene::Site(site) if snapshot.binding.is_deleting() => uninstall(&mut plan, snapshot, site, now),
        Scene::Site(site) => deliver(&mut plan, snapshot, site, now),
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
    site: &Site,
    step: Option<Step>,
    now: Timestamp,
) -> Option<Verdict> {
    let Some(step) = step else {
        plan.actions.extend(snapshot.memory.setback.as_ref().map(|_| Action::ForgetSetback));
        return None;
    };
    let setback = snapshot.memory.setback.as_ref().filter(|setback| setback.digest == site.run.digest);
    let due = setback.map_or(now, |setback| {
        let delay = SignedDuration::from_millis(500 << setback.attempts.min(10));
        setback.at + delay.min(LONGEST_RETRY).min(snapshot.addon.spec.interval())
    });
    if now >= due {
        plan.act(Action::Step(step));
    }
    plan.wake(due);
    setback.map(|setback| (&setback.fault).into())
}

fn deliver(plan: &mut Planned, snapshot: &Snapshot, site: &Site, now: Timestamp) -> Option<Verdict> {
    let own = site.rendered.as_ref().map(|rendered| {
        let (step, verdict) = advance(snapshot, site, rendered, now);
        let not_now = match verdict.state {
            _ if site.hold.is_some() => Some("newer content is on its way, or broken"),
            State::Ready => None,
            _ => Some("the Addon is not Ready"),
        };
        let pruning = prune::plan(snapshot, site, not_now, now);
        let step = step.or_else(|| pruning.step(site).filter(|_| not_now.is_none()));
        pruning.wake_at.into_iter().for_each(|at| plan.wake(at));
        if !rendered.is_only_crds {
            plan.status().leftovers = pruning.leftovers;
        }
        attempt(plan, snapshot, site, step, now).unwrap_or(verdict)
    });
    match &site.hold {
        Some(Hold::Fetching) => unless_reported(snapshot, "Fetching", "fetching the source"),
        Some(Hold::Because(verdict)) => Some(verdict.clone()),
        None => own,
    }
}

/// The inventory with this run's objects in it. Nothing ever leaves it here.
fn recorded(site: &Site, now: Timestamp) -> Inventory {
    let mut earlier: BTreeMap<_, _> = site.inventory.entries.iter().map(|entry| (&entry.id, entry)).collect();
    let wanted = |item: &Item| {
        let (id, api_version) = (item.address.id.clone(), item.address.api_version.clone());
        Entry {
            mark: earlier.remove(&id).and_then(|entry| entry.mark.clone()),
            id,
            api_version,
            dropped: None,
            inherited_from: None,
        }
    };
    let mut entries: Vec<_> = site.items.iter().map(wanted).collect();
    entries.extend(earlier.into_values().map(|entry| Entry { dropped: entry.dropped.or(Some(now)), ..entry.clone() }));
    // As in `helm upgrade`, what the release has and the chart no longer does is to go.
    if let Some(release) = site.own_release() {
        let known: BTreeSet<_> = entries.iter().map(|entry| entry.id.clone()).chain(site.unserved.clone()).collect();
        let dropped: BTreeMap<_, _> = release.objects.iter().map(|it| (it.id(), it.api_version())).collect();
        entries.extend(dropped.into_iter().filter(|(id, _)| !known.contains(id)).map(|(id, api_version)| Entry {
            id,
            api_version: api_version.into(),
            mark: None,
            dropped: Some(now),
            inherited_from: Some(release.name.clone()),
        }));
    }
    entries[site.items.len()..].sort_by(|a, b| a.id.cmp(&b.id));
    Inventory { run: site.run.clone(), applied: site.inventory.applied.clone(), entries }
}

/// The indices of the objects that are missing, outdated or have drifted.
fn outdated(snapshot: &Snapshot, site: &Site) -> Vec<usize> {
    let marks: BTreeMap<_, _> = site.inventory.entries.iter().map(|entry| (&entry.id, entry.mark.as_deref())).collect();
    let is_outdated = |item: &Item| {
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
    let is_free = |item: &Item| claims::obstacle(snapshot, site, &item.address.id).is_none();
    site.items
        .iter()
        .enumerate()
        .filter(|(_, item)| is_outdated(item) && is_free(item))
        .map(|(index, _)| index)
        .collect()
}

fn advance(snapshot: &Snapshot, site: &Site, rendered: &Rendered, now: Timestamp) -> (Option<Step>, Verdict) {
    let run = &site.run;
    let applying = |step| (Some(step), Verdict::progressing("Applying", format!("applying {}", run.revision)));
    let obstacles = site.items.iter().filter_map(|item| claims::obstacle(snapshot, site, &item.address.id));
    let obstacle = obstacles.max_by_key(|verdict| verdict.state == State::Failed);
    let (mut outdated, mut contested) = (outdated(snapshot, site), None);
    // Whatever undoes a repair at once would otherwise be answered at once, for ever.
    if snapshot.memory.repaired.is_some_and(|at| now < at + snapshot.addon.spec.interval()) {
        contested = outdated.extract_if(.., |index| site.is_repair(*index)).last();
    }
    if rendered.is_only_crds {
        return match (outdated.is_empty(), obstacle) {
            (false, _) => applying(Step::ApplyCrds(outdated)),
            (true, Some(obstacle)) => (None, obstacle),
            (true, None) => applying(Step::RenderAgain),
        };
    }
    let unserved = site.unserved.first().map(|id| {
        let advice = "If another Addon brings that CRD, name it in dependsOn";
        Verdict::progressing(
            "KindNotServed",
            format!("the cluster does not serve the kind and version of {id}. {advice}"),
        )
    });
    // Nothing has shown yet that the account may do anything here, so it gets no inventory either.
    if let Some(verdict) = unserved.clone().filter(|_| site.items.is_empty()) {
        return (None, verdict);
    }
    if let Some(verdict) = installs_over_release(site) {
        return (None, verdict);
    }
    let inventory = recorded(site, now);
    if inventory != site.inventory {
        return applying(Step::Record(inventory.into()));
    }
    // As after a refusal: no Pod starts without its policies.
    let contended = site.claims.keys().filter(|id| claims::obstacle(snapshot, site, id).is_some());
    let last_stage = contended.chain(&site.unserved).map(Id::stage).min().unwrap_or(usize::MAX);
    outdated.retain(|index| site.items[*index].address.id.stage() <= last_stage);
    let (crds, others): (Vec<usize>, Vec<usize>) =
        outdated.iter().partition(|index| site.items[**index].address.id.is_crd());
    if !crds.is_empty() {
        return applying(Step::ApplyCrds(crds));
    }
    if site.lacks_namespace && (!others.is_empty() || site.hook.is_some()) {
        return applying(Step::CreateNamespace(rendered.namespace.clone()));
    }
    let hook = || match (&site.hook, &unserved) {
        (Some(hook), _) => hooks::next(snapshot.addon.name(), site, hook),
        (None, verdict) => {
            (None, verdict.clone().unwrap_or_else(|| Verdict::progressing("RunningHook", "running a hook")))
        }
    };
    if run.hooks_done < rendered.hooks_before.len() {
        return hook();
    }
    let superseded = others
        .iter()
        .map(|index| &site.items[*index])
        .find_map(|it| Some((it.address.clone(), it.superseded()?.clone())));
    if let Some(job) = superseded {
        return applying(Step::Delete(vec![job]));
    }
    if !others.is_empty() {
        return applying(Step::Apply(others));
    }
    if let Some(verdict) = obstacle.or(unserved.clone()) {
        return (None, verdict);
    }
    if !site.releases.is_empty() {
        return applying(Step::RetireReleases);
    }
    if run.hooks_done < rendered.hooks_before.len() + rendered.hooks_after.len() {
        return hook();
    }
    if !run.is_applied {
        let mut inventory = inventory;
        inventory.run.is_applied = true;
        inventory.applied = Some(Applied { digest: run.digest.clone(), revision: run.revision.clone() });
        return applying(Step::Record(inventory.into()));
    }
    if let Some(id) = contested.map(|index| &site.items[index].address.id) {
        let message = format!(
            "{id} has been changed again since its repair; if a controller does that, list the field in ignore"
        );
        return (None, Verdict::progressing("Drifting", message));
    }
    (None, health_of(site))
}

/// The chart must not be installed anew over a release's objects, with new passwords.
fn installs_over_release(site: &Site) -> Option<Verdict> {
    site.run.own_release.as_ref().filter(|_| !site.run.is_upgrade)?;
    let message = match site.releases.first() {
        Some(release) => {
            let ReleaseName { name, namespace } = &release.name;
            format!(
                "its objects belong to {}; to take that over, set releaseName to {name} and namespace to {namespace}",
                release.name
            )
        }
        None => {
            // `helm uninstall` leaves such objects behind on purpose, and `helm install` takes them again.
            let is_left_behind = |item: &Item, live: &Object| {
                item.address.id.kind != "Secret" && (item.address.id.is_crd() || live.asks_to_be_kept())
            };
            let (id, release) = site.items.iter().find_map(|item| {
                let live = item.live.as_ref().filter(|live| !is_left_behind(item, live))?;
                Some((&item.address.id, ReleaseName::of(live)?))
            })?;
            format!(
                "{id} belongs to {release}, whose record is not among that namespace's Secrets; copy it there. To \
                 install the chart anew, with new passwords and without the release's values, remove the annotation \
                 {HELM_RELEASE} from the release's objects"
            )
        }
    };
    Some(Verdict::new(State::Failed, "Conflict", message))
}

fn health_of(site: &Site) -> Verdict {
    let mut unhealthy = site.items.iter().filter_map(|item| {
        let health = item.health()?;
        (health != Health::Healthy).then_some((&item.address.id, health))
    });
    let failure = unhealthy.clone().find(|(_, health)| matches!(health, Health::Failed(_)));
    match failure.or_else(|| unhealthy.next()) {
        Some((id, Health::Failed(cause))) => Verdict::new(State::Failed, "Unhealthy", format!("{id} {cause}")),
        Some((id, Health::NotYet(cause))) => {
            let trouble = site.pod_trouble.as_ref().map(|trouble| format!("; {trouble}")).unwrap_or_default();
            Verdict::progressing("WaitingForHealth", format!("{id} {cause}{trouble}"))
        }
        _ => Verdict::new(State::Ready, "Ready", ""),
    }
}

fn uninstall(plan: &mut Planned, snapshot: &Snapshot, site: &Site, now: Timestamp) -> Option<Verdict> {
    let name = snapshot.addon.name();
    let is_in_cycle = snapshot.graph.chain(name, name).is_some();
    let mut dependents =
        snapshot.neighbours.iter().filter(|(_, it)| it.addon.spec.depends_on.iter().any(|needed| needed == name));
    if let Some((other, _)) = dependents.find(|(_, it)| it.applied_digest().is_some() && !is_in_cycle) {
        let message = format!("Addon {other} depends on it; remove that first, or set onRemoval to Orphan");
        return Some(Verdict::new(State::Waiting, "WaitingForDependent", message).waiting_for(other));
    }
    let pruning = prune::plan(snapshot, site, None, now);
    pruning.wake_at.into_iter().for_each(|at| plan.wake(at));
    plan.status().leftovers = pruning.leftovers.clone();
    let step = pruning.step(site);
    if step.is_none() && pruning.pending.is_none() {
        if site.inventory != Inventory::default() && pruning.leftovers.is_empty() {
            return attempt(plan, snapshot, site, Some(Step::DeleteInventory), now);
        }
        let left: Vec<_> = pruning.leftovers.iter().map(|leftover| leftover.object.as_str()).collect();
        if !left.is_empty() {
            plan.warning("Leftovers", format!("Addon {name} has left these in the cluster: {}", left.join(", ")));
        }
        plan.release = true;
        return None;
    }
    let cause = pruning.pending.map(|it| format!(": {} {}", it.object, it.message)).unwrap_or_default();
    attempt(plan, snapshot, site, step, now)
        .or(Some(Verdict::progressing("Uninstalling", format!("uninstalling{cause}"))))
}
