//! Reads the workload cluster: the inventory, the objects that are in force, and what is live.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use rudderpost_api::MetaExt;
use rudderpost_api::core::Cluster;
use rudderpost_runtime::{Connection, Waker};

use super::actual::{ActualState, DesiredObject, Hold, JOB_CONTENT, JOB_LIFETIME, ObsoleteObject};
use super::apply::ApplyContext;
use super::snapshot::Snapshot;
use super::verdict::Verdict;
use super::{flannel, network, takeover};
use crate::api::{ADDON_NAME, ADMINISTRATOR};
use crate::desired::Unresolved;
use crate::fault::{Fault, FaultKind};
use crate::manifest::{self, Id, Object, Rendered};
use crate::remote::health::{self, Health};
use crate::remote::inventory::{Inventory, InventorySecret, Run};
use crate::remote::releases::ReleaseName;
use crate::remote::volumes::DependentData;
use crate::remote::{READS_AT_ONCE, Session, crds, drift, health_rules};
use crate::render::{self, Renderer};
use crate::source::{Format, Sources};

pub const NAME_IN_USE: &str = "NameInUse";

pub struct ReadContext<'a> {
    pub cluster: &'a Cluster,
    pub connection: &'a Connection,
    pub sources: &'a Sources,
    pub renderer: &'a Renderer,
    pub waker: Waker,
}

pub async fn read(snapshot: &Snapshot, context: &ReadContext<'_>) -> Result<(ActualState, ApplyContext), Fault> {
    let (addon, account) = (&snapshot.addon, snapshot.addon.spec.account());
    let administrator = Session::new(context.connection, ADMINISTRATOR)?;
    let record = InventorySecret::read(&administrator, addon.name()).await?;
    let inventory = record.inventory()?.unwrap_or_default();
    refuse_foreign(snapshot, &inventory)?;
    let mut actual = ActualState { run: inventory.run.clone(), inventory, ..Default::default() };
    let mut render_key = None;
    if !snapshot.binding.is_deleting() {
        actual.is_back_in_helm = takeover::is_back_in_helm(&administrator, &actual).await?;
        render_key = choose_content(snapshot, context, &administrator, &record, &mut actual).await?;
        // What a tenant has rendered must never be applied with other rights.
        if actual.rendered.is_none() && actual.run.account == account && !actual.is_back_in_helm {
            actual.rendered = record.rendered()?.map(Arc::new);
        }
    }
    let rendered = actual.rendered.clone();
    let session = Session::new(context.connection, &account)?
        .with_secret_objects(rendered.as_ref().is_some_and(|it| it.is_secret));
    if let Some(rendered) = &rendered {
        read_wanted(snapshot, &session, rendered, &mut actual).await?;
        if addon.is_network() {
            flannel::use_node_addresses(&mut actual.items, context.cluster, context.connection).await?;
        }
        takeover::read_releases([&administrator, &session], &mut actual).await?;
        actual.claims = read_claims(snapshot, &administrator, &actual.items).await?;
        if rendered.is_chart {
            share_equal_crds(&session, &mut actual).await?;
        }
    }
    if rendered.is_some() || snapshot.binding.is_deleting() {
        actual.obsolete = read_obsolete(&session, &actual, snapshot.binding.is_deleting()).await?;
        find_dependent_data(&administrator, &mut actual.obsolete).await?;
    }
    Ok((actual, ApplyContext { administrator, session, record: record.into(), render_key }))
}

/// An orphaned inventory may hold another account's generated passwords. A tenant gets it only through a change to
/// the Addon that wrote it, which takes the right to both accounts.
fn refuse_foreign(snapshot: &Snapshot, inventory: &Inventory) -> Result<(), Fault> {
    let (writer, account) = (&inventory.run.account, snapshot.addon.spec.account());
    let known = snapshot.binding.status.as_ref().and_then(|status| status.applied_digest.as_ref());
    let is_carried_on = inventory.applied.as_ref().is_none_or(|applied| Some(&applied.digest) == known);
    if account == ADMINISTRATOR || *writer == account || is_carried_on {
        return Ok(());
    }
    let message =
        format!("an earlier Addon of this name left objects that it applied as account {writer}; choose another name");
    Err(Fault::new(NAME_IN_USE, message))
}

/// Makes the desired content the one in force, if it is new and may be. Otherwise it says why not.
async fn choose_content(
    snapshot: &Snapshot,
    context: &ReadContext<'_>,
    administrator: &Session,
    record: &InventorySecret,
    actual: &mut ActualState,
) -> Result<Option<render::Key>, Fault> {
    let hold = |actual: &mut ActualState, hold| {
        actual.hold = Some(hold);
        Ok(None)
    };
    let desired = match &snapshot.desired {
        Ok(desired) if desired.digest == actual.run.digest && !actual.is_back_in_helm => return Ok(None),
        Ok(desired) => desired,
        Err(Unresolved::Fetching) => return hold(actual, Hold::Fetching),
        Err(Unresolved::Fault(fault)) => return hold(actual, Hold::Blocked(fault.into())),
    };
    if let Some(verdict) = snapshot.blocker(desired) {
        return hold(actual, Hold::Blocked(verdict));
    }
    let account = snapshot.addon.spec.account();
    let session = Arc::new(Session::new(context.connection, &account)?);
    let (history, release) = match takeover::history(desired, [administrator, &session], record, &account, actual).await
    {
        Err(fault) if !fault.is_unreachable() => return hold(actual, Hold::Blocked((&fault).into())),
        other => other?,
    };
    let (addon, cluster, chart_revision) = (&snapshot.addon.metadata, &context.cluster.metadata, history.revision);
    let key = (addon.uid.clone(), cluster.uid.clone(), desired.digest.clone(), chart_revision);
    match context.renderer.get(&key, desired, history, &session, context.sources, &context.waker) {
        None => {
            hold(actual, Hold::Blocked(Verdict::progressing("Rendering", format!("rendering {}", desired.revision))))
        }
        Some(Err(fault)) => hold(actual, Hold::Blocked((&fault).into())),
        Some(Ok(rendered)) => {
            if let Some(verdict) = network::refuse_exchange(&snapshot.addon, &actual.inventory, &rendered) {
                return hold(actual, Hold::Blocked(verdict));
            }
            let (digest, revision) = (desired.digest.clone(), desired.revision.clone());
            actual.run = Run {
                number: actual.run.number + 1,
                digest,
                revision,
                account,
                is_upgrade: chart_revision > 1 || actual.inventory.applied.is_some(),
                hooks_done: 0,
                is_applied: false,
                chart_revision: Some(chart_revision).filter(|revision| *revision > 1),
                own_release: (desired.format == Format::Helm)
                    .then(|| ReleaseName { namespace: desired.namespace.clone(), name: desired.release.clone() }),
                releases: std::mem::take(&mut actual.run.releases),
            };
            actual.rendered = Some(rendered);
            actual.releases.extend(release);
            Ok(Some(key))
        }
    }
}

async fn read_wanted(
    snapshot: &Snapshot,
    session: &Session,
    rendered: &Rendered,
    actual: &mut ActualState,
) -> Result<(), Fault> {
    let spec = &snapshot.addon.spec;
    let read = async |object: &Object| {
        let mut wanted = object.clone();
        let Some(address) = session.place(&mut wanted, &rendered.namespace).await? else { return Ok(Err(object.id())) };
        if address.id.group == "batch"
            && wanted.0.get_mut("spec").and_then(|it| manifest::remove(it, JOB_LIFETIME)).is_some()
        {
            wanted.annotate(JOB_CONTENT, &crate::digest(wanted.0.clone()));
        }
        wanted.annotate(ADDON_NAME, snapshot.addon.name());
        let ignored = drift::ignored_paths(&spec.ignore, &wanted);
        let rule = health_rules::find(&spec.health_check_exprs, &address.id);
        let live = match health::has_no_status(&address.id) && ignored.is_empty() && rule.is_none() {
            true => session.get_metadata(&address).await?,
            false => session.get(&address).await?,
        };
        let mut custom_health = None;
        if let Some((rule, live)) = rule.cloned().zip(rule.and(live.as_ref()).cloned()) {
            let verdict = tokio::task::spawn_blocking(move || health_rules::judge(&rule, &live)).await;
            custom_health = Some(verdict.map_err(|_| Fault::transient("the manager is stopping"))?);
        }
        Ok::<_, Fault>(Ok(DesiredObject { address, wanted, live, ignored, custom_health }))
    };
    let reads: Vec<_> = rendered.objects.iter().map(&read).collect();
    let mut positions = BTreeMap::new();
    for found in stream::iter(reads).buffered(READS_AT_ONCE).try_collect::<Vec<_>>().await? {
        match found {
            // Of an object that is in the source twice, the last counts, as it does for kubectl.
            Ok(item) => match *positions.entry(item.address.id.clone()).or_insert(actual.items.len()) {
                earlier if earlier < actual.items.len() => actual.items[earlier] = item,
                _ => actual.items.push(item),
            },
            Err(id) => actual.unserved.push(id),
        }
    }
    if let Some(hook) = rendered.hooks().nth(actual.run.hooks_done) {
        match read(hook).await? {
            Ok(item) => actual.hook = Some(item),
            Err(id) => actual.unserved.push(id),
        }
    }
    let is_missing = |item: &DesiredObject| item.live.is_none() && item.address.id.namespace == rendered.namespace;
    if spec.service_account.is_none() && actual.items.iter().chain(&actual.hook).any(is_missing) {
        actual.lacks_namespace = session.fetch(&format!("/api/v1/namespaces/{}", rendered.namespace)).await?.is_none();
    }
    let is_unhealthy = |item: &&DesiredObject| item.health().is_some_and(|health| health != Health::Healthy);
    if let Some(live) = actual.hook.iter().chain(&actual.items).find(is_unhealthy).and_then(|item| item.live.as_ref()) {
        actual.pod_problem = health::pod_problem(session, live).await;
    }
    Ok(())
}

async fn read_claims(
    snapshot: &Snapshot,
    administrator: &Session,
    items: &[DesiredObject],
) -> Result<BTreeMap<Id, String>, Fault> {
    let mut by_holder = BTreeMap::<&str, Vec<&Id>>::new();
    for item in items {
        // Whoever has left the cluster has orphaned its objects.
        let holder = item.live.as_ref().and_then(|live| live.annotation(ADDON_NAME));
        if let Some(holder) = holder.filter(|holder| snapshot.neighbours.get(*holder).is_some_and(|it| it.is_selected))
        {
            by_holder.entry(holder).or_default().push(&item.address.id);
        }
    }
    let mut claims = BTreeMap::new();
    for (holder, ids) in by_holder {
        let theirs = InventorySecret::read(administrator, holder).await?.inventory()?.unwrap_or_default();
        claims.extend(ids.into_iter().filter(|id| theirs.wants(id)).map(|id| (id.clone(), holder.to_owned())));
    }
    Ok(claims)
}

/// Two releases of one chart bring the same CRDs. The Addon that has one keeps it, and the other does without.
async fn share_equal_crds(session: &Session, actual: &mut ActualState) -> Result<(), Fault> {
    let mut shared = BTreeSet::new();
    for item in actual.items.iter().filter(|it| it.address.id.is_crd() && actual.claims.contains_key(&it.address.id)) {
        if session.get(&item.address).await?.is_some_and(|live| crds::have_same_schemas(&live, &item.wanted)) {
            shared.insert(item.address.id.clone());
        }
    }
    actual.items.retain(|item| !shared.contains(&item.address.id));
    actual.claims.retain(|id, _| !shared.contains(id));
    Ok(())
}

async fn read_obsolete(
    session: &Session,
    actual: &ActualState,
    is_last_chance: bool,
) -> Result<Vec<ObsoleteObject>, Fault> {
    let wanted: BTreeSet<&Id> = actual.items.iter().map(|item| &item.address.id).collect();
    let mut obsolete = Vec::new();
    for entry in actual.inventory.entries.iter().filter(|entry| !wanted.contains(&entry.id)) {
        let found = async {
            let Some(address) = session.locate(&entry.id, &entry.api_version).await? else { return Ok(None) };
            Ok::<_, Fault>(session.get(&address).await?.map(|live| (address, live)))
        };
        let live = match found.await {
            Ok(live) => live,
            Err(fault) if fault.is_unreachable() || is_last_chance && fault.kind == FaultKind::Transient => {
                return Err(fault);
            }
            // It stays in the inventory, and must not keep the wanted objects from being applied.
            Err(_) => continue,
        };
        let objects = match live.as_ref().filter(|_| entry.id.is_crd()) {
            Some((_, crd)) => crds::count_objects(session, crd).await.ok(),
            None => None,
        };
        obsolete.push(ObsoleteObject { id: entry.id.clone(), live, objects, dependent_data: None });
    }
    Ok(obsolete)
}

/// As the administrator, since the garbage collector does not stop at what the Addon's account may see.
async fn find_dependent_data(administrator: &Session, obsolete: &mut [ObsoleteObject]) -> Result<(), Fault> {
    let is_in_doubt = |it: &ObsoleteObject| it.live.is_some() && !it.id.holds_data();
    let namespaces = obsolete.iter().filter(|it| is_in_doubt(it)).map(|it| it.id.namespace.as_str()).collect();
    let dependents = match DependentData::read(administrator, namespaces).await {
        Err(fault) if fault.is_unreachable() => return Err(fault),
        other => other,
    };
    for object in obsolete.iter_mut().filter(|it| is_in_doubt(it)) {
        object.dependent_data = match &dependents {
            Ok(dependents) => object.live.as_ref().and_then(|(_, live)| dependents.of(live)),
            Err(fault) => Some(format!("volumes whose owners are not known ({fault})")),
        };
    }
    Ok(())
}
