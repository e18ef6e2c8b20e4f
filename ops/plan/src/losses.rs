//! The part of a plan that `up` asks about: the Machines that would be deleted or replaced.

use rudderpost_api::group;
use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use kube::api::{Api, ListParams};
use rudderpost_api::core::Machine;
use rudderpost_api::core::protection::is_protected;
use rudderpost_ops_management::Target;
use rudderpost_ops_manifest::Manifest;

use super::edits;
use super::forecast::of_edits;
use super::report::{Action, Change, Owner, Report};

/// How long `up` may work on its plan. It is also the default of `plan --timeout`.
const LONGEST: Duration = Duration::from_mins(10);

#[derive(Debug, Default)]
pub struct Losses {
    /// The owners that lose Machines, each with only the changes that delete or replace one.
    pub owners: Vec<Owner>,
    /// Changes that cost a cluster's keys, or that may cost Machines and that the plan cannot follow.
    pub risks: Vec<String>,
    /// What is worth knowing, and no cause for a question.
    pub warnings: Vec<String>,
    /// For each Cluster whose topology the files would make invalid: its name and why.
    pub refusals: Vec<String>,
}

impl Losses {
    /// Files that change nothing cause nothing, whatever is under way, and neither do files for an empty namespace.
    /// Those are spared the rehearsal, unless it has a topology to check.
    pub async fn of(manifest: &Manifest, target: &Target) -> Result<Self> {
        let default = manifest.default_namespace(target.client.default_namespace());
        let mut namespaces: BTreeSet<String> = manifest.objects.iter().map(|it| it.key(default).namespace).collect();
        namespaces.remove("");
        let spares_machines =
            manifest.objects.iter().all(|it| [group::ADDONS, group::STRETCH].contains(&it.gvk().group.as_str()));
        if spares_machines
            || !(manifest.has_topology()
                || try_join_all(namespaces.iter().map(|it| has_machines(target, it))).await?.contains(&true))
        {
            return Ok(Self::default());
        }
        let edits = edits::previewed(manifest, &target.client, default).await?;
        if !edits.iter().any(edits::Edit::is_change) {
            return Ok(Self::default());
        }
        let mut losses = Self::from(of_edits(&edits, Some(target), LONGEST).await?);
        losses.warnings.extend(edits.iter().filter_map(ends_protection));
        Ok(losses)
    }

    pub fn is_empty(&self) -> bool {
        self.owners.is_empty() && self.risks.is_empty()
    }

    /// Whether whoever has agreed to `agreed` has seen all of these.
    pub fn is_within(&self, agreed: &Self) -> bool {
        let mut unmatched: Vec<_> = agreed.entries().collect();
        let mut take = |entry| unmatched.iter().position(|it| *it == entry).map(|index| unmatched.swap_remove(index));
        self.entries().all(|entry| take(entry).is_some()) && self.risks.iter().all(|risk| agreed.risks.contains(risk))
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &str, &Option<String>, &[String])> {
        self.owners.iter().flat_map(|owner| {
            owner.changes.iter().map(|it| (&*owner.namespace, &*owner.name, &it.machine, &it.claims[..]))
        })
    }
}

impl From<Report> for Losses {
    fn from(Report { mut owners, risks, pending, refused_topologies, .. }: Report) -> Self {
        let is_loss = |change: &Change| {
            matches!(change.action, Action::Delete | Action::Replace | Action::Undecided) && !change.is_under_way
        };
        owners.iter_mut().for_each(|owner| owner.changes.retain(is_loss));
        owners.retain(|owner| !owner.changes.is_empty());
        let warnings = pending.pending_edits.iter().map(|edit| {
            format!(
                "{}. The edit is not applied to existing Machines automatically; see `rudderpost describe cluster`",
                edit.message
            )
        });
        let refusals = refused_topologies
            .iter()
            .filter(|it| it.is_new)
            .map(|it| format!("Cluster {}: {}", it.cluster, it.message));
        Self { owners, risks, warnings: warnings.collect(), refusals: refusals.collect() }
    }
}

fn ends_protection(edit: &edits::Edit) -> Option<String> {
    let has_ended = edit.before.as_ref().is_some_and(is_protected) && !is_protected(&edit.after);
    has_ended.then(|| format!("{} is no longer protected with these files", edit.reference()))
}

async fn has_machines(target: &Target, namespace: &str) -> Result<bool> {
    let machines = Api::<Machine>::namespaced(target.client.clone(), namespace);
    let first = machines.list_metadata(&ListParams::default().limit(1)).await;
    Ok(!first.with_context(|| format!("cannot list the Machines in namespace {namespace}"))?.items.is_empty())
}
