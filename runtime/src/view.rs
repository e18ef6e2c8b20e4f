//! Every read of a pass. Whatever is read here wakes the object again when it changes, appears or goes.

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::{ApiResource, DynamicObject, ObjectMeta};
use rudderpost_api::contract::{self, Contract, ProviderObject};
use rudderpost_api::core::Cluster;
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{MetaExt, labels};

use crate::cache::{Interest, Key, Waker, dynamic, shared_scope};
use crate::reader::{Reader, resource};
use crate::workload::Workloads;
use crate::{DryRun, Error, Object, Result, Workload, Writer};

/// The management cluster as one object sees it: only its own namespace.
///
/// A cached `None` may be out of date. Use a `_live` read before concluding that something is gone.
pub struct View {
    pub(crate) reader: Reader,
    pub(crate) writer: Writer,
    pub(crate) workloads: Arc<Workloads>,
    pub(crate) namespace: String,
    pub(crate) cluster: Option<Arc<Cluster>>,
    pub(crate) started: Timestamp,
    /// Set if a cluster was asked for that this process has only begun to connect to.
    pub(crate) first_probe_due: OnceLock<Timestamp>,
}

impl View {
    pub fn now(&self) -> Timestamp {
        self.reader.server.now()
    }

    /// When this controller began to work, or took its work up again after it had lost its lease.
    pub fn started(&self) -> Timestamp {
        self.started
    }

    /// The object's Cluster, if that exists. It is not paused.
    pub fn cluster(&self) -> Option<Arc<Cluster>> {
        self.cluster.clone()
    }

    /// From the cache, which of Secrets holds only those with the cluster-name label.
    pub async fn get<K: Object>(&self, name: &str) -> Result<Option<Arc<K>>> {
        self.reader.get(self.key(name)).await
    }

    /// The owner of kind `K`, from the cache.
    pub async fn owner<K: Object>(&self, owned: &impl MetaExt) -> Result<Option<Arc<K>>> {
        let Some(name) = owned.owner_name::<K>() else { return Ok(None) };
        self.get(name).await
    }

    /// The objects of one cluster, by `spec.clusterName` or else the cluster-name label, sorted by name.
    pub async fn list<K: Object>(&self, cluster: &str) -> Result<Vec<Arc<K>>> {
        self.reader.read(Interest::Indexed(self.key(cluster))).await
    }

    /// All objects of a kind in the namespace, sorted by name.
    pub async fn list_all<K: Object>(&self) -> Result<Vec<Arc<K>>> {
        self.reader.read(Interest::Namespace(self.namespace.clone())).await
    }

    /// Whether this manager's share includes a Cluster, or an object apart from any Cluster.
    pub fn is_in_shard(&self, object: &impl MetaExt) -> bool {
        self.writer.author.shard.takes(object, None)
    }

    /// From the API server. This alone starts no watch and wakes nothing: [`Self::get`] the object too for that.
    pub async fn get_live<K: Object>(&self, name: &str) -> Result<Option<Arc<K>>> {
        self.reader.get_live(&self.key(name)).await
    }

    /// Fails with [`Error::Stale`] unless the API server has the object exactly as it was read.
    pub async fn confirm<K: Object>(&self, object: &K) -> Result<()> {
        match self.get_live::<K>(object.name()).await? {
            Some(live) if live.meta().resource_version == object.meta().resource_version => Ok(()),
            _ => Err(Error::Stale(format!("{} {}", K::kind(&()), object.name()))),
        }
    }

    /// Like [`Self::list`], after asking the API server. For decisions to create or delete.
    pub async fn list_live<K: Object>(&self, cluster: &str) -> Result<Vec<Arc<K>>> {
        self.list::<K>(cluster).await?;
        self.reader.server.refresh(&resource::<K>(), &self.key(cluster)).await?;
        self.list(cluster).await
    }

    /// Like [`Self::list_all`], from the API server. This alone wakes nothing.
    pub async fn list_all_live<K: Object>(&self) -> Result<Vec<Arc<K>>> {
        self.reader.list_live(&self.namespace, &Default::default()).await
    }

    /// A Secret that the user wrote, labelled or not. It is read live; only its metadata is watched.
    pub async fn user_secret(&self, name: &str) -> Result<Option<Arc<Secret>>> {
        self.secret_metadata(name).await?;
        self.get_live(name).await
    }

    /// The cached metadata of any Secret, without its annotations.
    pub async fn secret_metadata(&self, name: &str) -> Result<Option<ObjectMeta>> {
        self.metadata::<Secret>(name).await
    }

    /// Likewise for any kind whose content is not worth a cache.
    pub async fn metadata<K: Object>(&self, name: &str) -> Result<Option<ObjectMeta>> {
        Ok(self.reader.metadata::<K>(Interest::Object(self.key(name))).await?.pop())
    }

    /// The cached metadata of all Secrets in the namespace, without their annotations.
    pub async fn all_secret_metadata(&self) -> Result<Vec<ObjectMeta>> {
        self.reader.metadata::<Secret>(Interest::Namespace(self.namespace.clone())).await
    }

    /// Any provider's object, from the cache. A missing CRD is an error, never `None`.
    pub async fn provider(&self, reference: &ObjectRef) -> Result<Option<ProviderObject>> {
        let (contract, resource) = self.resolve(reference).await?;
        self.cached_as(contract, resource, &reference.name).await
    }

    /// Like [`Self::provider`] at the API version that the user gives. The kind may be outside the contract.
    pub async fn versioned(&self, reference: &ObjectRef, version: &str) -> Result<Option<ProviderObject>> {
        let contract = contract::of_version(version, &self.crd(reference).await?.labels.unwrap_or_default());
        self.cached_as(contract, contract::resource(reference, version), &reference.name).await
    }

    /// One cluster's objects of the kind that `reference` has, from the cache.
    pub async fn providers(&self, reference: &ObjectRef, cluster: &str) -> Result<Vec<ProviderObject>> {
        let ((contract, resource), Reader { server, waker }) = (self.resolve(reference).await?, &self.reader);
        let found =
            server.cached(shared_scope(&resource), dynamic, Interest::Indexed(self.key(cluster)), waker).await?;
        found.into_iter().map(|it| Ok(ProviderObject::new(resource.clone(), contract, it.to_dynamic()?))).collect()
    }

    /// Has the API server check a write without storing it, and returns what it would store. `None` in a rehearsal.
    pub async fn dry_run(&self, write: DryRun<'_>) -> Result<Option<DynamicObject>> {
        self.reader.server.dry_run(write, &self.writer.author).await
    }

    async fn cached_as(&self, contract: Contract, resource: ApiResource, name: &str) -> Result<Option<ProviderObject>> {
        let (Reader { server, waker }, interest) = (&self.reader, Interest::Object(self.key(name)));
        let found = server.cached(shared_scope(&resource), dynamic, interest, waker).await?.pop();
        found.map(|object| Ok(ProviderObject::new(resource, contract, object.to_dynamic()?))).transpose()
    }

    /// Like [`Self::provider`], but `None` only if the API server says so too.
    pub async fn provider_confirmed(&self, reference: &ObjectRef) -> Result<Option<ProviderObject>> {
        if let Some(cached) = self.provider(reference).await? {
            return Ok(Some(cached));
        }
        self.provider_live(reference).await
    }

    /// Any provider's object, from the API server. Like [`Self::get_live`], this alone wakes nothing.
    pub async fn provider_live(&self, reference: &ObjectRef) -> Result<Option<ProviderObject>> {
        let (contract, resource) = self.resolve(reference).await?;
        let found = self.reader.server.get(&resource, &self.key(&reference.name)).await?;
        found.map(|object| Ok(ProviderObject::new(resource, contract, object.to_dynamic()?))).transpose()
    }

    async fn crd(&self, reference: &ObjectRef) -> Result<ObjectMeta> {
        let name = contract::crd_name(reference);
        let crd = self.reader.metadata::<CustomResourceDefinition>(Interest::Object(Key::new("", &name))).await?.pop();
        crd.ok_or_else(|| {
            Error::other(format!(
                "{reference} cannot be read, because there is no CRD {name}. Install its provider, or correct the \
                 reference's kind and apiGroup"
            ))
        })
    }

    /// The newest version of a kind that follows the contract.
    pub async fn resolve(&self, reference: &ObjectRef) -> Result<(Contract, ApiResource)> {
        let crd = self.crd(reference).await?;
        contract::resolve(reference, &crd.labels.unwrap_or_default()).ok_or_else(|| {
            let name = crd.name.unwrap_or_default();
            Error::other(format!(
                "{reference} cannot be read, because CRD {name} has no {} label. Install a release of its provider \
                 that follows the Cluster API contract",
                labels::CONTRACT_V1BETA2
            ))
        })
    }

    /// The connection to a cluster's own API server, which all controllers in the process share.
    pub fn workload(&self, cluster: &Cluster) -> Workload {
        // An object that belongs to no Cluster may write to several, and each one's pause stops the writes to it.
        let mut writer = self.writer.clone();
        writer.cluster.get_or_insert_with(|| (self.reader.clone(), self.key(cluster.name())));
        let (workload, first_probe_due) = self.workloads.get(cluster, &self.reader.waker, &writer);
        if let Some(due) = first_probe_due {
            self.first_probe_due.get_or_init(|| due);
        }
        workload
    }

    /// Why the cluster that answers at the endpoint is not this Cluster's, if that is why [`Self::workload`] calls it
    /// unreachable.
    pub fn foreign_workload(&self, cluster: &Cluster) -> Option<String> {
        self.workloads.foreign(cluster)
    }

    /// Whether another management cluster has taken the cluster over. It is known once [`Self::workload`] has connected.
    pub fn is_superseded(&self, cluster: &Cluster) -> bool {
        self.workloads.is_superseded(cluster)
    }

    /// There is reason to think that a cluster which has not answered so far now does, so it is tried at once.
    pub fn expect_workload(&self, cluster: &Cluster) {
        self.workloads.expect(cluster);
    }

    pub fn waker(&self) -> Waker {
        self.reader.waker.clone()
    }

    fn key(&self, name: &str) -> Key {
        Key::new(&self.namespace, name)
    }
}
