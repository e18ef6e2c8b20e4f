//! The objects of each cluster that can be stalled or paused, besides the Cluster and its Machines.

use itertools::Itertools;
use kube::api::{ApiResource, ListParams};
use kube::{Client, Resource};
use rudderpost_api::contract::{Contract, ProviderObject};
use rudderpost_api::core::{Cluster, MachineDeployment, MachineHealthCheck, MachineSet};
use rudderpost_api::meta::ObjectRef;
use rudderpost_runtime::dynamic_api;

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
        let kind = |it: &ObjectRef| (it.api_group.clone(), it.kind.clone());
        let infrastructure = clusters.iter().flat_map(|it| &it.spec.infrastructure_ref).map(kind).sorted().dedup();
        let control_planes = clusters.iter().flat_map(|it| &it.spec.control_plane_ref).map(kind).sorted().dedup();
        for (group, kind) in infrastructure.chain(control_planes) {
            // A Cluster itself reports a kind that is not served.
            if let Some(resource) = crate::tree::discover(client, &group, &kind).await? {
                members.list(client, namespace, resource).await?;
            }
        }
        for resource in [erased::<MachineDeployment>(), erased::<MachineSet>(), erased::<MachineHealthCheck>()] {
            members.list(client, namespace, resource).await?;
        }
        Ok(members)
    }

    async fn list(&mut self, client: &Client, namespace: Option<&str>, resource: ApiResource) -> kube::Result<()> {
        match dynamic_api(client, &resource, namespace).list(&ListParams::default()).await {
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
