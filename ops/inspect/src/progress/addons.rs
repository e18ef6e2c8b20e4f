//! Following add-ons.

use std::collections::BTreeSet;

use rudderpost_addons::api::State as Delivery;

use super::{Row, State};
use crate::fleet::ClusterRow;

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
            _ if addon.blocker.as_ref().is_some_and(|root| root.needs_the_user) => (State::Stalled, text),
            // Which error a restarting API server gives changes by the second, and the Machines' rows tell why.
            Delivery::Unreachable if cluster.is_updating => {
                (State::Waiting, "waiting for the cluster's API server".into())
            }
            _ => (State::Waiting, text),
        };
        Some(Row::new(format!("Addon {} in {}", addon.name, cluster.name), state, text))
    };
    cluster.addons.iter().filter_map(row).collect()
}
