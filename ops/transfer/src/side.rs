//! One namespace of one management cluster.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{Api, ListParams, Patch, PatchParams};
use kube::core::{ApiResource, DynamicObject, TypeMeta};
use rudderpost_api::core::Cluster;
use rudderpost_ops_management::Target;
use serde_json::Value;

use super::kinds::Kinds;
use super::object::Movable;
use super::record::{Peer, Record, Stage};

/// Owns the fences, so that its entries in `managedFields` can be left behind.
pub const FIELD_MANAGER: &str = "rudderpost-move";
const IN_FLIGHT: usize = 8;
const PAGE: u32 = 500;

pub struct MoveEndpoint<'a> {
    pub target: &'a Target,
    pub namespace: String,
    /// How the other side knows this one.
    pub(super) peer: Peer,
    pub(super) kinds: Kinds,
}

impl<'a> MoveEndpoint<'a> {
    pub async fn open(target: &'a Target, namespace: &str) -> Result<Self> {
        let system = Api::<Namespace>::all(target.client.clone()).get("kube-system").await;
        let id = system.with_context(|| format!("cannot identify {target}"))?.metadata.uid.unwrap_or_default();
        let kinds = Kinds::discover(target).await?;
        let cluster = ApiResource::erase::<Cluster>(&());
        ensure!(kinds.namespaced.iter().any(|kind| kind.resource == cluster), target.lacks_crds());
        Ok(Self { target, namespace: namespace.into(), peer: Peer { id, name: target.to_string() }, kinds })
    }

    pub(super) async fn record(&self) -> Result<Record> {
        Record::load(self.target, &self.namespace).await
    }

    pub(super) async fn store_stage(&self, record: &mut Record, stage: Stage) -> Result<()> {
        record.store(self.target, &self.namespace, stage).await
    }

    /// Every object of every kind that a move may take.
    pub(super) async fn read(&self) -> Result<Vec<DynamicObject>> {
        let lists = each(&self.kinds.namespaced, async |kind| self.list(&kind.resource).await).await?;
        let mut all: Vec<_> = lists.into_iter().flatten().collect();
        all.sort_by_cached_key(Movable::key);
        Ok(all)
    }

    async fn list(&self, resource: &ApiResource) -> Result<Vec<DynamicObject>> {
        let api = Api::<DynamicObject>::namespaced_with(self.target.client.clone(), &self.namespace, resource);
        let types = TypeMeta { api_version: resource.api_version.clone(), kind: resource.kind.clone() };
        let (mut all, mut params) = (Vec::new(), ListParams::default().limit(PAGE));
        loop {
            let page = api.list(&params).await;
            let page = page.with_context(|| format!("cannot list the {} of {}", resource.plural, self.target))?;
            all.extend(page.items.into_iter().map(|it| DynamicObject { types: Some(types.clone()), ..it }));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(all);
            }
        }
    }

    pub(super) fn api_in(&self, namespace: &str, object: &DynamicObject) -> Result<Api<DynamicObject>> {
        let resource = self.kinds.resource_of(object);
        let resource = resource.with_context(|| format!("{} does not serve {}", self.target, object.key()))?;
        Ok(Api::namespaced_with(self.target.client.clone(), namespace, &resource))
    }

    pub(super) fn api(&self, object: &DynamicObject) -> Result<Api<DynamicObject>> {
        self.api_in(&self.namespace, object)
    }

    /// An object that has gone is no error.
    pub(super) async fn patch(&self, object: &DynamicObject, patch: Value) -> Result<()> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
        match self.api(object)?.patch(&object.key().name, &params, &Patch::Merge(patch)).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            other => other.map(drop).with_context(|| format!("cannot change {} in {}", object.key(), self.target)),
        }
    }
}

/// A few at a time, in order, up to the first failure.
pub async fn each<T, R>(items: impl IntoIterator<Item = T>, work: impl AsyncFn(T) -> Result<R>) -> Result<Vec<R>> {
    stream::iter(items).map(|item| work(item)).buffered(IN_FLIGHT).try_collect().await
}
