//! Following add-ons.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use kube::Client;
use kube::api::{Api, Patch, PatchParams};
use rudderpost_addons::api::{Addon, REFRESH, State as Delivery};
use serde_json::json;

use super::{Row, State};
use crate::fleet::ClusterRow;

/// Without this, an Addon could still be Ready with the commit or ConfigMap from before.
pub async fn refresh(client: &Client, addons: &BTreeSet<(String, String)>) -> Result<()> {
    let patch = Patch::Merge(json!({"metadata": {"annotations": {REFRESH: jiff::Timestamp::now()}}}));
    for (namespace, name) in addons {
        let api = Api::<Addon>::namespaced(client.clone(), namespace);
        api.patch_metadata(name, &PatchParams::default(), &patch)
            .await
            .with_context(|| format!("cannot annotate Addon {name}"))?;
    }
    Ok(())
}

/// The network and the Addons in `awaited` are waited for. Of the others, only trouble is shown.
pub fn rows(cluster: &ClusterRow, awaited: &BTreeSet<(String, String)>) -> Vec<Row> {
    let row = |addon: &crate::fleet::AddonCell| {
        let is_awaited = addon.is_network || awaited.contains(&(cluster.namespace.clone(), addon.name.clone()));
        let is_broken = |state| matches!(state, Delivery::Failed | Delivery::Stalled);
        let root = addon
            .blocker
            .as_ref()
            .filter(|root| root.kind == "Addon" && (&root.name, &root.cluster) != (&addon.name, &cluster.name));
        let text = match root {
            Some(root) => format!("waiting for Addon {} in {}: {}", root.name, root.cluster, root.message),
            None => addon.message.clone(),
        };
        let (state, text) = match addon.state {
            state if !is_awaited => is_broken(state).then_some((State::Warning, text))?,
            _ if cluster.paused => (State::Warning, "is left as it is, because the Cluster is paused".into()),
            _ if !addon.is_seen => (State::Unseen, "waiting for its controller".into()),
            Delivery::Ready => {
                (State::Done, format!("{} is Ready", addon.applied_revision.as_deref().unwrap_or_default()))
            }
            _ if addon.blocker.as_ref().is_some_and(|root| root.needs_you) => (State::Stalled, text),
            _ => (State::Waiting, text),
        };
        Some(Row::new(format!("Addon {} in {}", addon.name, cluster.name), state, text))
    };
    cluster.addons.iter().filter_map(row).collect()
}
