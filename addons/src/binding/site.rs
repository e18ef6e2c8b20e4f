//! Reads the workload cluster: the inventory, the objects that are in force, and what is live.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use rudderpost_api::MetaExt;
use rudderpost_api::core::Cluster;
use rudderpost_runtime::{Connection, Waker};

use super::apply::Hands;
use super::observe::Snapshot;
use super::report::Verdict;
use super::{flannel, network, takeover};
use crate::api::{ADDON_NAME, ADMINISTRATOR, State};
use crate::desire::Unknown;
use crate::fault::{Fault, Nature};
use crate::manifest::{
    Id, Object, {self},
};
use crate::remote::health::{
    Health, {self},
};
use crate::remote::inventory::{Inventory, Record, Run};
use crate::remote::releases::{Release, ReleaseName};
use crate::remote::volumes::Dependents;
use crate::remote::{Address, READS_AT_ONCE, Session, crds, drift, health_rules};
use crate::render::{
    Rendered, Renderer, {self},
};
use crate::source::{Format, Sources};

pub const NAME_IN_USE: &str = "NameInUse";
/// A Job that the cluster deletes when it ends would take its outcome along, so this field is never applied.
pub const JOB_LIFETIME: &str = "ttlSecondsAfterFinished";
/// On such a Job instead: a hash of it. It is replaced when that changes, as if it had gone meanwhile.
const JOB_CONTENT: &str = "rudderpost.cluster.x-k8s.io/job-content";

/// An object that is wanted.
pub struct Item {
    pub address: Address,
    pub wanted: Object,
    pub live: Option<Object>,
    pub ignored: Vec<String>,
    /// By the Addon's own rule for its kind.
    pub judged: Option<Health>,
}

impl Item {
    pub fn health(&self) -> Option<Health> {
        self.judged.clone().or_else(|| Some(health::of(&self.address.id, self.live.as_ref()?)))
    }

    /// The live Job, if that has to go before the wanted one can be applied.
    pub fn superseded(&self) -> Option<&Object> {
        let wanted = self.wanted.annotation(JOB_CONTENT)?;
        self.live.as_ref().filter(|live| live.annotation(JOB_CONTENT).is_some_and(|content| content != wanted))
    }
}

/// An object in the inventory that is not wanted.
pub struct Stray {
    pub id: Id,
    /// `None` if it is gone.
    pub live: Option<(Address, Object)>,
    /// Of a CRD: how many objects it has, if they can be listed.
    pub objects: Option<usize>,
    /// The data that would be deleted with it, in words.
    pub takes_along: Option<String>,
}

#[derive(Default)]
pub struct Site {
    pub inventory: Inventory,
    /// Why the desired content is not the one in force.
    pub hold: Option<Hold>,
    /// The content in force, and its run, which is not in the inventory yet if the content is new.
    pub rendered: Option<Arc<Rendered>>,
    pub run: Run,
    pub items: Vec<Item>,
    /// Objects whose kind the cluster does not serve.
    pub unserved: Vec<Id>,
    /// The hook whose turn it is.
    pub hook: Option<Item>,
    pub strays: Vec<Stray>,
    pub lacks_namespace: bool,
    /// The Helm releases that the run is taking objects from.
    pub releases: Vec<Arc<Release>>,
    pub is_helms_again: bool,
    /// For each wanted object that another Addon has and still wants: that one.
    pub claims: BTreeMap<Id, String>,
    /// Why the Pods of the first unhealthy object do not run.
    pub pod_trouble: Option<String>,
}

impl Site {
    /// Whether that item has been applied before, just as it is wanted now.
    pub fn is_repair(&self, index: usize) -> bool {
        let Item { address, wanted, .. } = &self.items[index];
        drift::was_applied(wanted, self.inventory.entry(&address.id).and_then(|entry| entry.mark.as_deref()))
    }
}

pub enum Hold {
    /// Nothing is known of the source yet, as just after a restart.
    Fetching,
    Because(Verdict),
}

pub struct Surroundings<'a> {
    pub cluster: &'a Cluster,
    pub connection: &'a Connection,
    pub sources: &'a Sources,
    pub renderer: &'a Renderer,
    pub waker: Waker,
}

pub async fn read(snapshot: &Snapshot, around: &Surroundings<'_>) -> Result<(Site, Hands), Fault> {
    let (addon, account) = (&snapshot.addon, snapshot.addon.spec.account());
    let administrator = Session::new(around.connection, ADMINISTRATOR)?;
    let record = Record::read(&administrator, addon.name()).await?;
    let inventory = record.inventory()?.unwrap_or_default();
    refuse_foreign(snapshot, &inventory)?;
    let mut site = Site { run: inventory.run.clone(), inventory, ..Default::default() };
    let mut render_key = None;
    if !snapshot.binding.is_deleting() {
        site.is_helms_again = takeover::is_helms_again(&administrator, &site).await?;
        render_key = choose(snapshot, around, &administrator, &record, &mut site).await?;
        // What a tenant has rendered must never be applied with other rights.
        if site.rendered.is_none() && site.run.account == account && !site.is_helms_again {
            site.rendered = record.rendered()?.map(Arc::new);
        }
    }
    let rendered = site.rendered.clone();
    let session = Session::new(around.connection, &account)?.discreet(rendered.as_ref().is_some_and(|it| it.is_secret));
    if let Some(rendered) = &rendered {
        read_wanted(snapshot, &session, rendered, &mut site).await?;
        if addon.is_network() {
            flannel::use_node_addresses(&mut site.items, around).await?;
        }
        takeover::read_releases([&administrator, &session], &mut site).await?;
        site.claims = read_claims(snapshot, &administrator, &site.items).await?;
        if rendered.is_chart {
            share_equal_crds(&session, &mut site).await?;
        }
    }
    if rendered.is_some() || snapshot.binding.is_deleting() {
        site.strays = read_strays(&session, &site, snapshot.binding.is_deleting()).await?;
        find_dependent_data(&administrator, &mut site.strays).await?;
    }
    Ok((site, Hands { administrator, session, record: record.into(), render_key }))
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
        format!("an earlier Addon of this name has left objects as the account {writer}; choose another name");
    Err(Fault::new(NAME_IN_USE, message))
}

/// Makes the desired content the one in force, if it is new and may be. Otherwise it says why not.
async fn choose(
    snapshot: &Snapshot,
    around: &Surroundings<'_>,
    administrator: &Session,
    record: &Record,
    site: &mut Site,
) -> Result<Option<render::Key>, Fault> {
    let hold = |site: &mut Site, hold| {
        site.hold = Some(hold);
        Ok(None)
    };
    let desire = match &snapshot.desired {
        Ok(desire) if desire.digest == site.run.digest && !site.is_helms_again => return Ok(None),
        Ok(desire) => desire,
        Err(Unknown::Fetching) => return hold(site, Hold::Fetching),
        Err(Unknown::Fault(fault)) => return hold(site, Hold::Because(fault.into())),
    };
    if let Some(verdict) = snapshot.gate(desire) {
        return hold(site, Hold::Because(verdict));
    }
    let account = snapshot.addon.spec.account();
    let session = Arc::new(Session::new(around.connection, &account)?);
    let (history, release) = match takeover::history(desire, [administrator, &session], record, &account, site).await {
        Err(fault) if fault.nature != Nature::Unreachable => return hold(site, Hold::Because((&fault).into())),
        other => other?,
    };
    let (addon, cluster, chart_revision) = (&snapshot.addon.metadata, &around.cluster.metadata, history.revision);
    let key = (addon.uid.clone(), cluster.uid.clone(), desire.digest.clone(), chart_revision);
    match around.renderer.get(&key, desire, history, &session, around.sources, &around.waker) {
        None => hold(
            site,
            Hold::Because(Verdict::new(State::Progressing, "Rendering", format!("rendering {}", desire.revision))),
        ),
        Some(Err(fault)) => hold(site, Hold::Because((&fault).into())),
        Some(Ok(rendered)) => {
            if let Some(verdict) = network::refuse_exchange(&snapshot.addon, &site.inventory, &rendered) {
                return hold(site, Hold::Because(verdict));
            }
            let (digest, revision) = (desire.digest.clone(), desire.revision.clone());
            site.run = Run {
                number: site.run.number + 1,
                digest,
                revision,
                account,
                is_upgrade: chart_revision > 1 || site.inventory.applied.is_some(),
                hooks_done: 0,
                is_applied: false,
                chart_revision: Some(chart_revision).filter(|revision| *revision > 1),
                own_release: (desire.format == Format::Helm)
                    .then(|| ReleaseName { namespace: desire.namespace.clone(), name: desire.release.clone() }),
                releases: std::mem::take(&mut site.run.releases),
            };
            site.rendered = Some(rendered);
            site.releases.extend(release);
            Ok(Some(key))
        }
    }
}

async fn read_wanted(
    snapshot: &Snapshot,
    session: &Session,
    rendered: &Rendered,
    site: &mut Site,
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
        let mut judged = None;
        if let Some((rule, live)) = rule.cloned().zip(rule.and(live.as_ref()).cloned()) {
            let verdict = tokio::task::spawn_blocking(move || health_rules::judge(&rule, &live)).await;
            judged = Some(verdict.map_err(|_| Fault::passing("the manager is stopping"))?);
        }
        Ok::<_, Fault>(Ok(Item { address, wanted, live, ignored, judged }))
    };
    let reads: Vec<_> = rendered.objects.iter().map(&read).collect();
    let mut positions = BTreeMap::new();
    for found in stream::iter(reads).buffered(READS_AT_ONCE).try_collect::<Vec<_>>().await? {
        match found {
            // Of an object that is in the source twice, the last counts, as it does for kubectl.
            Ok(item) => match *positions.entry(item.address.id.clone()).or_insert(site.items.len()) {
                earlier if earlier < site.items.len() => site.items[earlier] = item,
                _ => site.items.push(item),
            },
            Err(id) => site.unserved.push(id),
        }
    }
    if let Some(hook) = rendered.hooks_before.iter().chain(&rendered.hooks_after).nth(site.run.hooks_done) {
        match read(hook).await? {
            Ok(item) => site.hook = Some(item),
            Err(id) => site.unserved.push(id),
        }
    }
    let is_missing = |item: &Item| item.live.is_none() && item.address.id.namespace == rendered.namespace;
    if spec.service_account.is_none() && site.items.iter().chain(&site.hook).any(is_missing) {
        site.lacks_namespace = session.fetch(&format!("/api/v1/namespaces/{}", rendered.namespace)).await?.is_none();
    }
    let is_unhealthy = |item: &&Item| item.health().is_some_and(|health| health != Health::Healthy);
    if let Some(live) = site.hook.iter().chain(&site.items).find(is_unhealthy).and_then(|item| item.live.as_ref()) {
        site.pod_trouble = health::pod_trouble(session, live).await;
    }
    Ok(())
}

async fn read_claims(
    snapshot: &Snapshot,
    administrator: &Session,
    items: &[Item],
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
        let theirs = Record::read(administrator, holder).await?.inventory()?.unwrap_or_default();
        claims.extend(ids.into_iter().filter(|id| theirs.wants(id)).map(|id| (id.clone(), holder.to_owned())));
    }
    Ok(claims)
}

/// Two releases of one chart bring the same CRDs. The Addon that has one keeps it, and the other does without.
async fn share_equal_crds(session: &Session, site: &mut Site) -> Result<(), Fault> {
    let mut shared = BTreeSet::new();
    for item in site.items.iter().filter(|it| it.address.id.is_crd() && site.claims.contains_key(&it.address.id)) {
        if session.get(&item.address).await?.is_some_and(|live| crds::have_same_schemas(&live, &item.wanted)) {
            shared.insert(item.address.id.clone());
        }
    }
    site.items.retain(|item| !shared.contains(&item.address.id));
    site.claims.retain(|id, _| !shared.contains(id));
    Ok(())
}

async fn read_strays(session: &Session, site: &Site, is_last_chance: bool) -> Result<Vec<Stray>, Fault> {
    let wanted: BTreeSet<&Id> = site.items.iter().map(|item| &item.address.id).collect();
    let mut strays = Vec::new();
    for entry in site.inventory.entries.iter().filter(|entry| !wanted.contains(&entry.id)) {
        let found = async {
            let Some(address) = session.locate(&entry.id, &entry.api_version).await? else { return Ok(None) };
            Ok::<_, Fault>(session.get(&address).await?.map(|live| (address, live)))
        };
        let live = match found.await {
            Ok(live) => live,
            Err(fault) if fault.nature == Nature::Unreachable || is_last_chance && fault.nature == Nature::Passing => {
                return Err(fault);
            }
            // It stays in the inventory, and must not keep the wanted objects from being applied.
            Err(_) => continue,
        };
        let objects = match live.as_ref().filter(|_| entry.id.is_crd()) {
            Some((_, crd)) => crds::count_objects(session, crd).await.ok(),
            None => None,
        };
        strays.push(Stray { id: entry.id.clone(), live, objects, takes_along: None });
    }
    Ok(strays)
}

/// As the administrator, since the garbage collector does not stop at what the Addon's account may see.
async fn find_dependent_data(administrator: &Session, strays: &mut [Stray]) -> Result<(), Fault> {
    let is_in_doubt = |stray: &Stray| stray.live.is_some() && !stray.id.is_precious();
    let namespaces = strays.iter().filter(|it| is_in_doubt(it)).map(|stray| stray.id.namespace.as_str()).collect();
    let dependents = match Dependents::read(administrator, namespaces).await {
        Err(fault) if fault.nature == Nature::Unreachable => return Err(fault),
        other => other,
    };
    for stray in strays.iter_mut().filter(|it| is_in_doubt(it)) {
        stray.takes_along = match &dependents {
            Ok(dependents) => stray.live.as_ref().and_then(|(_, live)| dependents.of(live)),
            Err(fault) => Some(format!("volumes whose owners are not known ({fault})")),
        };
    }
    Ok(())
}
