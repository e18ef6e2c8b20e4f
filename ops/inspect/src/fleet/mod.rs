//! The state of many clusters and their add-ons at once.

#[cfg(any(test, feature = "fixtures"))]
#[allow(clippy::unwrap_used)]
pub mod fixtures;
mod members;
mod problems;
mod report;
mod rollouts;
mod survey;
#[cfg(test)]
mod tests;

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use kube::api::{Api, ListParams};
use kube::{Client, Resource};
use rudderpost_ops_management::Target;
use serde::de::DeserializeOwned;

use self::members::Members;
pub use self::problems::{Problem, ProblemType};
use self::report::Observation;
pub use self::report::{ClusterReport, Report, Verdict};
pub use self::rollouts::Rollout;
pub use self::survey::{AddonCell, Blocker, ClusterRow, Fleet, Objects};
use crate::liveness::Leases;

/// `None` is all namespaces.
pub(crate) async fn list<K>(client: &Client, namespace: Option<&str>, params: &ListParams) -> kube::Result<Vec<K>>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned,
{
    let api =
        namespace.map_or_else(|| Api::all(client.clone()), |namespace| Api::namespaced(client.clone(), namespace));
    Ok(api.list(params).await?.items)
}

/// For what a tenant may not read, or a cluster under another core does not serve.
pub(crate) fn unless_refused<K>(listed: kube::Result<Vec<K>>) -> kube::Result<Vec<K>> {
    match listed {
        Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => Ok(Vec::new()),
        other => other,
    }
}

impl Objects {
    pub async fn read(client: &Client, namespace: Option<&str>) -> kube::Result<Self> {
        let all = ListParams::default();
        let (stretch_sets, clusters, machines, addons, bindings) = tokio::join!(
            crate::stretch::read_all(client, namespace),
            list(client, namespace, &all),
            list(client, namespace, &all),
            list(client, namespace, &all),
            list(client, namespace, &all)
        );
        Ok(Self {
            clusters: clusters?,
            machines: unless_refused(machines)?,
            addons: addons?,
            bindings: bindings?,
            stretch_sets: stretch_sets?,
        })
    }

    /// Like [`Self::read`] for a command that can do without add-ons.
    pub async fn read_if_allowed(client: &Client, namespace: &str) -> kube::Result<Self> {
        let read = Self::read(client, Some(namespace)).await.map(|objects| vec![objects]);
        Ok(unless_refused(read)?.pop().unwrap_or_default())
    }
}

pub struct Query {
    pub all_namespaces: bool,
    /// Only the Clusters with these labels are reported.
    pub selector: Option<String>,
    pub lease_namespace: String,
}

pub async fn status(target: &Target, args: &Query) -> kube::Result<Report> {
    let (client, namespace) = (&target.client, (!args.all_namespaces).then_some(target.namespace.as_str()));
    let objects = Objects::read(client, namespace).await?;
    let members = Members::read(client, namespace, &objects.clusters).await?;
    let chosen: Option<Vec<rudderpost_api::core::Cluster>> = match &args.selector {
        Some(selector) => Some(list(client, namespace, &ListParams::default().labels(selector)).await?),
        None => None,
    };
    let (leases, is_local) = (Leases::read(target, &args.lease_namespace).await, target.is_local());
    let is_shown = |row: &ClusterRow| chosen.as_ref().is_none_or(|chosen| chosen.iter().any(|cluster| row.is(cluster)));
    let rollouts = rollouts::read(client, namespace).await?;
    Ok(Report { rollouts, ..Report::of(&Observation { objects, members, leases, is_local }, is_shown) })
}
