//! The objects of each cluster that can be stalled or paused, besides the Cluster and its Machines.

use std::collections::BTreeSet;

use kube::api::{Api, ApiResource, DynamicObject, ListParams};
use kube::{Client, Resource};
use rudderpost_api::contract::{Contract, ProviderObject};
use rudderpost_api::core::{Cluster, MachineDeployment, MachineHealthCheck, MachineSet};

#[derive(Default)]
pub struct Members {
    /// Infrastructure clusters, control planes, deployments, sets and health checks, in that order.
    pub objects: Vec<ProviderObject>,
    /// The kinds that this user may not list, each with the refusal.
    pub unchecked: Vec<String>,
}

impl Members {
    /// `None` is all namespaces.
    pub async fn read(client: &Client, namespace: Option<&str>, clusters: &[Cluster]) -> kube::Result<Self> {
        let mut members = Self::default();
        let infrastructure = clusters.iter().map(|it| &it.spec.infrastructure_ref);
        for references in
            [Vec::from_iter(infrastructure), clusters.iter().map(|it| &it.spec.control_plane_ref).collect()]
        {
            let kinds: BTreeSet<_> = references.into_iter().flatten().map(|it| (&it.api_group, &it.kind)).collect();
            for (group, kind) in kinds {
                // A Cluster itself reports a kind that is not served.
                if let Some(resource) = crate::tree::discover(client, group, kind).await? {
                    members.list(client, namespace, resource).await?;
                }
            }
        }
        for resource in [erased::<MachineDeployment>(), erased::<MachineSet>(), erased::<MachineHealthCheck>()] {
            members.list(client, namespace, resource).await?;
        }
        Ok(members)
    }

    async fn list(&mut self, client: &Client, namespace: Option<&str>, resource: ApiResource) -> kube::Result<()> {
        let api: Api<DynamicObject> = match namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
            None => Api::all_with(client.clone(), &resource),
        };
        match api.list(&ListParams::default()).await {
            Ok(listed) => {
                let wrap = |object| ProviderObject::new(resource.clone(), Contract::V1Beta2, object);
                self.objects.extend(listed.into_iter().map(wrap));
            }
            Err(kube::Error::Api(status)) if status.is_forbidden() => {
                self.unchecked.push(format!("{}: {}", resource.plural, status.message));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

fn erased<K: Resource<DynamicType = ()>>() -> ApiResource {
    ApiResource::erase::<K>(&())
}
