//! Reads a cluster's tree with one list per kind.

use std::collections::HashMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Api, ApiResource, DynamicObject, ListParams};
use kube::{Client, Resource, ResourceExt, Result};
use rudderpost_api::contract::{Contract, ProviderObject};
use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachineHealthCheck, MachinePool, MachineSet};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{MetaExt, contract, labels};
use rudderpost_ops_management::Target;

use super::{Absence, Branch, Role};

/// Reads one Cluster repeatedly, and resolves each kind only once.
pub struct Reader {
    client: Client,
    pub namespace: String,
    pub name: String,
    /// By CRD. The contract is unknown to a user who may not read CRDs.
    resolved: HashMap<String, (Option<Contract>, ApiResource)>,
    /// The provider objects with the cluster's label, by kind and name, as of this pass.
    listed: HashMap<String, HashMap<String, DynamicObject>>,
}

impl Reader {
    pub fn new(client: &Client, namespace: &str, name: &str) -> Self {
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        Self { client: client.clone(), namespace, name, resolved: HashMap::new(), listed: HashMap::new() }
    }

    fn api(&self, resource: &ApiResource) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.namespace, resource)
    }

    /// The tree, or `None` if there is no such Cluster.
    pub async fn read(&mut self) -> Result<Option<Branch>> {
        self.listed.clear();
        let resource = ApiResource::erase::<Cluster>(&());
        // A list, because a 404 from a get would not tell a missing Cluster from a missing CRD.
        let by_name = ListParams::default().fields(&format!("metadata.name={}", self.name));
        let Some(cluster) = self.api(&resource).list(&by_name).await?.items.pop() else { return Ok(None) };
        let cluster = ProviderObject::new(resource, Contract::V1Beta2, cluster);
        let (deployments, sets, machines) = tokio::try_join!(
            self.members::<MachineDeployment>(),
            self.members::<MachineSet>(),
            self.members::<Machine>()
        )?;

        let mut loose = Vec::new();
        for machine in machines {
            let bootstrap = self.follow(Role::BootstrapConfig, machine.field("/spec/bootstrap/configRef")).await?;
            let infrastructure =
                self.follow(Role::MachineInfrastructure, machine.field("/spec/infrastructureRef")).await?;
            loose.push(Branch::of(Role::Machine, machine, bootstrap.into_iter().chain(infrastructure).collect()));
        }
        let mut children =
            Vec::from_iter(self.follow(Role::ClusterInfrastructure, cluster.field("/spec/infrastructureRef")).await?);
        if let Some(mut control_plane) = self.follow(Role::ControlPlane, cluster.field("/spec/controlPlaneRef")).await?
        {
            control_plane.children = loose.extract_if(.., |it| it.is_control_plane_machine()).collect();
            children.push(control_plane);
        }
        let mut sets: Vec<_> = sets.into_iter().map(|set| adopt(Role::MachineSet, set, &mut loose)).collect();
        children
            .extend(deployments.into_iter().map(|deployment| adopt(Role::MachineDeployment, deployment, &mut sets)));
        let pools = crate::fleet::unless_refused(self.members::<MachinePool>().await)?;
        children.extend(pools.into_iter().map(|pool| adopt(Role::MachinePool, pool, &mut loose)));
        children.extend(sets.into_iter().chain(loose));
        let checks = self.members::<MachineHealthCheck>().await?;
        children.extend(checks.into_iter().map(|check| Branch::of(Role::MachineHealthCheck, check, Vec::new())));
        Ok(Some(Branch::of(Role::Cluster, cluster, children)))
    }

    /// Chosen by `spec.clusterName`, since the label is missing until a controller has seen the object.
    async fn members<K: Resource<DynamicType = ()>>(&self) -> Result<Vec<ProviderObject>> {
        let resource = ApiResource::erase::<K>(&());
        let all = self.api(&resource).list(&ListParams::default()).await?;
        let members = all.into_iter().filter(|object| object.data["spec"]["clusterName"] == self.name);
        Ok(members.map(|object| ProviderObject::new(resource.clone(), Contract::V1Beta2, object)).collect())
    }

    async fn follow(&mut self, role: Role, reference: Option<ObjectRef>) -> Result<Option<Branch>> {
        let Some(reference) = reference else { return Ok(None) };
        let object = self.get(&reference).await?;
        Ok(Some(Branch { role, reference, object, children: Vec::new() }))
    }

    /// Any provider's object, through the contract.
    pub async fn get(&mut self, reference: &ObjectRef) -> Result<Result<ProviderObject, Absence>> {
        let crd_name = contract::crd_name(reference);
        if !self.resolved.contains_key(&crd_name) {
            let crds = Api::<CustomResourceDefinition>::all(self.client.clone());
            let found = match crds.get_metadata_opt(&crd_name).await {
                Ok(Some(crd)) => contract::resolve(reference, crd.labels()).map(|(known, api)| (Some(known), api)),
                Ok(None) => return Ok(Err(Absence::NoCrd(crd_name))),
                Err(kube::Error::Api(status)) if status.code == 403 => {
                    match discover(&self.client, &reference.api_group, &reference.kind).await? {
                        Some(api) => Some((None, api)),
                        None => return Ok(Err(Absence::NoCrd(crd_name))),
                    }
                }
                Err(error) => return Err(error),
            };
            self.resolved.extend(found.map(|found| (crd_name.clone(), found)));
        }
        let Some((contract, resource)) = self.resolved.get(&crd_name).cloned() else {
            return Ok(Err(Absence::NoContract(crd_name)));
        };
        let api = self.api(&resource);
        if !self.listed.contains_key(&crd_name) {
            let labelled =
                api.list(&ListParams::default().labels(&format!("{}={}", labels::CLUSTER_NAME, self.name))).await?;
            self.listed
                .insert(crd_name.clone(), labelled.into_iter().map(|object| (object.name_any(), object)).collect());
        }
        let object = match self.listed.get_mut(&crd_name).and_then(|listed| listed.remove(&reference.name)) {
            Some(object) => Some(object),
            None => api.get_opt(&reference.name).await?,
        };
        let Some(object) = object else { return Ok(Err(Absence::NotFound)) };
        Ok(Ok(ProviderObject::new(resource, contract.unwrap_or_else(|| apparent_contract(&object)), object)))
    }
}

/// A role that is bound in one namespace cannot give the right to read CRDs, but everyone may use discovery.
pub async fn discover(client: &Client, group: &str, kind: &str) -> Result<Option<ApiResource>> {
    let group = match kube::discovery::group(client, group).await {
        Err(kube::Error::Discovery(_)) => return Ok(None),
        other => other?,
    };
    let mut served = group.resources_by_stability().into_iter().map(|(resource, _)| resource);
    Ok(served.find(|resource| resource.kind == kind))
}

fn apparent_contract(object: &DynamicObject) -> Contract {
    let status = &object.data["status"];
    let is_older = status.get("initialization").is_none() && status.get("ready").is_some();
    if is_older { Contract::V1Beta1 } else { Contract::V1Beta2 }
}

/// Makes a branch of `owner`, and moves under it those of `candidates` that it controls.
fn adopt(role: Role, owner: ProviderObject, candidates: &mut Vec<Branch>) -> Branch {
    let ObjectRef { kind, name, .. } = owner.reference();
    let controlled = |child: &mut Branch| {
        child.dynamic().and_then(MetaExt::controller).is_some_and(|it| it.kind == kind && it.name == name)
    };
    Branch::of(role, owner, candidates.extract_if(.., controlled).collect())
}

/// The tree of a Cluster in the target's namespace.
pub async fn read(target: &Target, name: &str) -> anyhow::Result<Branch> {
    match Reader::new(&target.client, &target.namespace, name).read().await.map_err(|error| target.explain(error))? {
        Some(tree) => Ok(tree),
        None => Err(target.not_found::<Cluster>(&target.namespace, name).await),
    }
}
