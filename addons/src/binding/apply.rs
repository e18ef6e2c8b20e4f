//! Carries out one step in the workload cluster.

use rudderpost_api::MetaExt;
use rudderpost_crds::Downgrade;
use rudderpost_runtime::{Result, Writer};
use serde_json::json;
use tokio::sync::Mutex;

use super::hooks;
use super::observe::Snapshot;
use super::site::{Item, Site};
use crate::fault::{Fault, Nature};
use crate::manifest::Object;
use crate::remote::drift::{
    FIELD_MANAGER, {self},
};
use crate::remote::inventory::{Entry, Inventory, Record};
use crate::remote::{Address, Past, Session, crds};
use crate::render::{
    Rendered, Renderer, {self},
};

pub enum Action {
    Step(Step),
    /// What has failed no longer needs doing.
    ForgetSetback,
}

/// Numbers are indices of the site's items.
pub enum Step {
    Record(Box<Inventory>),
    /// Counts as a failure, so that it is not repeated at once.
    RenderAgain,
    ApplyCrds(Vec<usize>),
    CreateNamespace(String),
    StartHook(Address, Object),
    FinishHook,
    Apply(Vec<usize>),
    /// So that `helm uninstall` cannot delete what the Addon has.
    RetireReleases,
    /// Each with the object as it was seen.
    Delete(Vec<(Address, Object)>),
    DeleteInventory,
}

pub struct Hands {
    /// For the inventory alone.
    pub administrator: Session,
    /// As the Addon's account.
    pub session: Session,
    pub record: Mutex<Record>,
    /// Of content that is not in the inventory yet.
    pub render_key: Option<render::Key>,
}

enum Stop {
    Fault(Fault),
    /// A pause, or the loss of the lease.
    Pass(rudderpost_runtime::Error),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

type Done = std::result::Result<(), Stop>;

struct Worker<'a> {
    snapshot: &'a Snapshot,
    site: &'a Site,
    rendered: &'a Rendered,
    hands: &'a Hands,
    writer: &'a Writer,
}

pub async fn perform(
    step: &Step,
    snapshot: &Snapshot,
    site: &Site,
    hands: &Hands,
    writer: &Writer,
    renderer: &Renderer,
) -> Result<std::result::Result<(), Fault>> {
    let rendered = site.rendered.clone().unwrap_or_default();
    let done = Worker { snapshot, site, rendered: &rendered, hands, writer }.perform(step).await;
    // The inventory has the objects now, or they were only the first CRDs.
    if let Some(key) = hands.render_key.as_ref().filter(|_| done.is_ok() || matches!(step, Step::RenderAgain)) {
        renderer.forget(key);
    }
    match done {
        Ok(()) => Ok(Ok(())),
        Err(Stop::Fault(fault)) => Ok(Err(fault)),
        Err(Stop::Pass(error)) => Err(error),
    }
}

impl Worker<'_> {
    async fn perform(&self, step: &Step) -> Done {
        let Hands { administrator, session, record, .. } = self.hands;
        match step {
            Step::Record(inventory) => self.record(inventory).await?,
            Step::ApplyCrds(indices) => self.apply_crds(indices).await?,
            Step::RenderAgain => return Err(Fault::passing("waiting for the chart's own CRDs to be served").into()),
            Step::CreateNamespace(name) => {
                let namespace = Object(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
                session.create(&Address::new(namespace.id(), "v1", "namespaces"), &namespace, FIELD_MANAGER).await?;
            }
            Step::StartHook(address, hook) => {
                session.apply(address, hook, FIELD_MANAGER, Past { is_from_chart: true, ..Default::default() }).await?;
            }
            Step::RetireReleases => self.retire_releases().await?,
            Step::FinishHook => self.finish_hook().await?,
            Step::Apply(indices) => self.apply(indices).await?,
            Step::Delete(all) => self.delete(all).await?,
            Step::DeleteInventory => record.lock().await.delete(administrator).await?,
        }
        Ok(())
    }

    async fn record(&self, inventory: &Inventory) -> Done {
        if *inventory == self.site.inventory {
            return Ok(());
        }
        self.writer.check().await.map_err(Stop::Pass)?;
        let is_new = inventory.run.number != self.site.inventory.run.number;
        let nothing = Rendered::default();
        let rendered = if is_new { Some(self.rendered) } else { (inventory.run.number == 0).then_some(&nothing) };
        Ok(self.hands.record.lock().await.write(&self.hands.administrator, inventory, rendered).await?)
    }

    fn mark(inventory: &mut Inventory, item: &Item, live: &Object) {
        let (id, mark) = (item.address.id.clone(), Some(drift::mark(&item.wanted, live, &item.ignored)));
        match inventory.entries.iter_mut().find(|entry| entry.id == id) {
            Some(entry) => entry.mark = mark,
            None => inventory.entries.push(Entry {
                id,
                api_version: item.address.api_version.clone(),
                mark,
                dropped: None,
                inherited_from: None,
            }),
        }
    }

    fn past<'a>(&'a self, item: &'a Item) -> Past<'a> {
        let released = self.site.released(&item.address.id);
        Past { live: item.live.as_ref(), released, is_from_chart: self.rendered.is_chart }
    }

    /// A release that has other objects too lives on without the Addon's.
    async fn retire_releases(&self) -> Done {
        let (site, session) = (self.site, &self.hands.session);
        for release in &site.releases {
            self.writer.check().await.map_err(Stop::Pass)?;
            let is_own = Some(&release.name) == site.run.own_release.as_ref();
            match is_own || release.objects.iter().all(|object| site.has_item(&object.id())) {
                true => release.retire(session).await?,
                false => release.disown(session, |id| site.has_item(id)).await?,
            }
        }
        Ok(())
    }

    async fn apply_crds(&self, indices: &[usize]) -> Done {
        let (session, mut inventory) = (&self.hands.session, self.site.inventory.clone());
        let items: Vec<&Item> = indices.iter().map(|index| &self.site.items[*index]).collect();
        let wanted: Vec<_> = items.iter().map(|item| (item.to_apply(), self.past(item))).collect();
        let allowed = self.snapshot.addon.spec.allow_crd_downgrade == Some(true);
        let downgrade = if allowed { Downgrade::Allow } else { Downgrade::Refuse };
        crds::apply(session, &wanted, self.rendered.chart_version.as_deref(), downgrade).await?;
        for item in items {
            if let Some(live) = session.get_metadata(&item.address).await? {
                Self::mark(&mut inventory, item, &live);
            }
        }
        self.record(&inventory).await
    }

    /// A refusal lets the rest of its stage go on, but no later stage: no Pod starts without its policies.
    async fn apply(&self, indices: &[usize]) -> Done {
        let (mut inventory, mut failure) = (self.site.inventory.clone(), None::<(usize, Fault)>);
        for item in indices.iter().map(|index| &self.site.items[*index]) {
            let stage = item.address.id.stage();
            if failure.as_ref().is_some_and(|(failed, _)| *failed < stage) {
                break;
            }
            self.writer.check().await.map_err(Stop::Pass)?;
            match self.hands.session.apply(&item.address, &item.to_apply(), FIELD_MANAGER, self.past(item)).await {
                Ok(live) => Self::mark(&mut inventory, item, &live),
                Err(fault) if fault.nature == Nature::Unreachable => return Err(fault.into()),
                Err(fault) => drop(failure.get_or_insert((stage, fault))),
            }
        }
        self.record(&inventory).await?;
        failure.map_or(Ok(()), |(_, fault)| Err(fault.into()))
    }

    /// As with Helm, hooks that are to go after their success stay until the last of their kind has run.
    async fn finish_hook(&self) -> Done {
        let (session, Rendered { hooks_before, hooks_after, namespace, .. }) = (&self.hands.session, self.rendered);
        let mut inventory = self.site.inventory.clone();
        inventory.run.hooks_done += 1;
        self.record(&inventory).await?;
        let finished = match inventory.run.hooks_done {
            done if done == hooks_before.len() => hooks_before,
            done if done == hooks_before.len() + hooks_after.len() => hooks_after,
            _ => return Ok(()),
        };
        for hook in finished.iter().rev().filter(|hook| hooks::goes_after_success(hook)) {
            if let Some(address) = session.place(&mut hook.clone(), namespace).await?
                && let Some(live) = session.get_metadata(&address).await?
                && hooks::is_own(&live, self.snapshot.addon.name())
            {
                session.delete(&address, &live).await?;
            }
        }
        Ok(())
    }

    async fn delete(&self, all: &[(Address, Object)]) -> Done {
        self.writer.confirm().await.map_err(Stop::Pass)?;
        for (address, live) in all {
            self.writer.check().await.map_err(Stop::Pass)?;
            match address.id.is_crd() {
                true => crds::remove(&self.hands.session, live).await?,
                false => self.hands.session.delete(address, live).await?,
            }
        }
        Ok(())
    }
}

impl Item {
    fn to_apply(&self) -> Object {
        self.live
            .as_ref()
            .map_or_else(|| self.wanted.clone(), |live| drift::respecting_others(&self.wanted, live, &self.ignored))
    }
}
