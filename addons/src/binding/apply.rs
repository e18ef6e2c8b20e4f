//! Carries out one step in the workload cluster.

use rudderpost_api::MetaExt;
use rudderpost_crds::Downgrade;
use rudderpost_runtime::Writer;
use serde_json::json;
use tokio::sync::Mutex;

use super::actual::{ActualState, DesiredObject};
use super::hooks;
use super::snapshot::Snapshot;
use super::step::Step;
use crate::fault::Fault;
use crate::manifest::{Object, Rendered};
use crate::remote::drift::{self, FIELD_MANAGER};
use crate::remote::inventory::{Entry, Inventory, InventorySecret};
use crate::remote::{Address, Provenance, Session, crds};
use crate::render::{self, Renderer};

pub struct ApplyContext {
    /// For the inventory alone.
    pub administrator: Session,
    /// As the Addon's account.
    pub session: Session,
    pub record: Mutex<InventorySecret>,
    /// Of content that is not in the inventory yet.
    pub render_key: Option<render::Key>,
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub enum StepError {
    Fault(#[from] Fault),
    /// A pause, or the loss of the lease.
    Runtime(#[from] rudderpost_runtime::Error),
}

type StepResult = Result<(), StepError>;

struct StepRunner<'a> {
    snapshot: &'a Snapshot,
    actual: &'a ActualState,
    rendered: &'a Rendered,
    context: &'a ApplyContext,
    writer: &'a Writer,
}

pub async fn perform(
    step: &Step,
    snapshot: &Snapshot,
    actual: &ActualState,
    context: &ApplyContext,
    writer: &Writer,
    renderer: &Renderer,
) -> StepResult {
    let rendered = actual.rendered.clone().unwrap_or_default();
    let done = StepRunner { snapshot, actual, rendered: &rendered, context, writer }.perform(step).await;
    // The inventory has the objects now, or they were only the first CRDs.
    if let Some(key) = context.render_key.as_ref().filter(|_| done.is_ok() || matches!(step, Step::RenderAgain)) {
        renderer.forget(key);
    }
    done
}

impl StepRunner<'_> {
    async fn perform(&self, step: &Step) -> StepResult {
        let ApplyContext { administrator, session, record, .. } = self.context;
        match step {
            Step::WriteInventory(inventory) => self.record(inventory).await?,
            Step::ApplyCrds(indices) => self.apply_crds(indices).await?,
            Step::RenderAgain => return Err(Fault::transient("waiting for the chart's own CRDs to be served").into()),
            Step::CreateNamespace(name) => {
                let namespace = Object(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
                session.create(&Address::new(namespace.id(), "v1", "namespaces"), &namespace, FIELD_MANAGER).await?;
            }
            Step::StartHook(address, hook) => {
                session
                    .apply(address, hook, FIELD_MANAGER, Provenance { is_from_chart: true, ..Default::default() })
                    .await?;
            }
            Step::RetireReleases => self.retire_releases().await?,
            Step::FinishHook => self.finish_hook().await?,
            Step::Apply(indices) => self.apply(indices).await?,
            Step::Delete(all) => self.delete(all).await?,
            Step::DeleteInventory => record.lock().await.delete(administrator).await?,
        }
        Ok(())
    }

    async fn record(&self, inventory: &Inventory) -> StepResult {
        if *inventory == self.actual.inventory {
            return Ok(());
        }
        self.writer.check().await?;
        let is_new = inventory.run.number != self.actual.inventory.run.number;
        let nothing = Rendered::default();
        let rendered = if is_new { Some(self.rendered) } else { (inventory.run.number == 0).then_some(&nothing) };
        Ok(self.context.record.lock().await.write(&self.context.administrator, inventory, rendered).await?)
    }

    fn mark(inventory: &mut Inventory, item: &DesiredObject, live: &Object) {
        let mark = Some(drift::mark(&item.wanted, live, &item.ignored));
        match inventory.entries.iter_mut().find(|entry| entry.id == item.address.id) {
            Some(entry) => entry.mark = mark,
            None => inventory.entries.push(Entry::new(&item.address, mark)),
        }
    }

    fn provenance<'a>(&'a self, item: &'a DesiredObject) -> Provenance<'a> {
        let released = self.actual.released(&item.address.id);
        Provenance { live: item.live.as_ref(), released, is_from_chart: self.rendered.is_chart }
    }

    /// A release that has other objects too lives on without the Addon's.
    async fn retire_releases(&self) -> StepResult {
        let (actual, session) = (self.actual, &self.context.session);
        for release in &actual.releases {
            self.writer.check().await?;
            let is_own = Some(&release.name) == actual.run.own_release.as_ref();
            match is_own || release.objects.iter().all(|object| actual.has_item(&object.id())) {
                true => release.retire(session).await?,
                false => release.disown(session, |id| actual.has_item(id)).await?,
            }
        }
        Ok(())
    }

    async fn apply_crds(&self, indices: &[usize]) -> StepResult {
        let (session, mut inventory) = (&self.context.session, self.actual.inventory.clone());
        let items: Vec<&DesiredObject> = indices.iter().map(|index| &self.actual.items[*index]).collect();
        let wanted: Vec<_> = items.iter().map(|item| (item.to_apply(), self.provenance(item))).collect();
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
    async fn apply(&self, indices: &[usize]) -> StepResult {
        let (mut inventory, mut failure) = (self.actual.inventory.clone(), None::<(usize, Fault)>);
        for item in indices.iter().map(|index| &self.actual.items[*index]) {
            let stage = item.address.id.stage();
            if failure.as_ref().is_some_and(|(failed, _)| *failed < stage) {
                break;
            }
            self.writer.check().await?;
            match self
                .context
                .session
                .apply(&item.address, &item.to_apply(), FIELD_MANAGER, self.provenance(item))
                .await
            {
                Ok(live) => Self::mark(&mut inventory, item, &live),
                Err(fault) if fault.is_unreachable() => return Err(fault.into()),
                Err(fault) => drop(failure.get_or_insert((stage, fault))),
            }
        }
        self.record(&inventory).await?;
        failure.map_or(Ok(()), |(_, fault)| Err(fault.into()))
    }

    /// As with Helm, hooks that are to go after their success stay until the last of their kind has run.
    async fn finish_hook(&self) -> StepResult {
        let (session, Rendered { hooks_before, hooks_after, namespace, .. }) = (&self.context.session, self.rendered);
        let mut inventory = self.actual.inventory.clone();
        inventory.run.hooks_done += 1;
        self.record(&inventory).await?;
        let finished = match inventory.run.hooks_done {
            done if done == hooks_before.len() => hooks_before,
            done if done == hooks_before.len() + hooks_after.len() => hooks_after,
            _ => return Ok(()),
        };
        for hook in finished.iter().rev().filter(|hook| hooks::is_deleted_after_success(hook)) {
            if let Some(address) = session.place(&mut hook.clone(), namespace).await?
                && let Some(live) = session.get_metadata(&address).await?
                && hooks::is_own(&live, self.snapshot.addon.name())
            {
                session.delete(&address, &live).await?;
            }
        }
        Ok(())
    }

    async fn delete(&self, all: &[(Address, Object)]) -> StepResult {
        self.writer.confirm().await?;
        for (address, live) in all {
            self.writer.check().await?;
            match address.id.is_crd() {
                true => crds::remove(&self.context.session, live).await?,
                false => self.context.session.delete(address, live).await?,
            }
        }
        Ok(())
    }
}
