//! Every write of a pass. Each reply goes into the cache, so the next pass reads its own writes.

use std::sync::Arc;

use futures::FutureExt;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::DynamicObject;
use parking_lot::Mutex;
use rudderpost_api::MetaExt;
use serde_json::{Value, json};

use crate::cache::{Key, dynamic};
use crate::process::lease::Tenure;
use crate::server::Server;
use crate::{Change, Error, NewObject, Object, Result, Target};

/// A creation that got no definite answer. It is repeated, under the same name, before its maker plans again.
pub(crate) type Unsettled = Arc<Mutex<Option<NewObject>>>;

/// The object under the name that was asked for.
#[derive(Debug)]
pub enum Created<T> {
    New(T),
    /// It was there already, and may be someone else's.
    Existing(T),
}

impl<T> Created<T> {
    pub fn into_inner(self) -> T {
        match self {
            Self::New(object) | Self::Existing(object) => object,
        }
    }
}

#[derive(Clone)]
pub struct Writer {
    pub(crate) server: Arc<Server>,
    pub(crate) tenure: Tenure,
    pub(crate) manager: String,
    pub(crate) unsettled: Unsettled,
}

impl Writer {
    /// Fails once the lease may have passed to another manager. Every write asks; so should anything else that acts.
    pub fn check_leader(&self) -> Result<()> {
        self.tenure.check()
    }

    pub async fn create<K: Object>(&self, object: &K) -> Result<Created<Arc<K>>> {
        Ok(match self.create_any(&NewObject::of(object)).await? {
            Created::New(object) => Created::New(dynamic(object).into_typed()?),
            Created::Existing(object) => Created::Existing(dynamic(object).into_typed()?),
        })
    }

    pub async fn create_any(&self, new: &NewObject) -> Result<Created<DynamicObject>> {
        *self.unsettled.lock() = Some(new.clone());
        let result = self.send_create(new).await;
        if !matches!(result, Err(Error::Unsettled { .. } | Error::NotLeader)) {
            *self.unsettled.lock() = None;
        }
        result
    }

    async fn send_create(&self, new: &NewObject) -> Result<Created<DynamicObject>> {
        let key = Key::of(&new.object.metadata);
        let api = self.server.api(&new.resource, &key.namespace);
        let params = PostParams { field_manager: Some(self.manager.clone()), ..Default::default() };
        match self.send(format!("create {new}"), api.create(&params, &new.object)).await {
            Ok(object) => {
                tracing::info!("created {new}");
                self.server.note(&new.resource, &object);
                Ok(Created::New(object))
            }
            Err(error) if error.is_conflict() => {
                let existing = self.server.get(&new.resource, &key).await?;
                existing.map(Created::Existing).ok_or_else(|| Error::Stale(new.to_string()))
            }
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn settle(&self) -> Result<()> {
        let Some(new) = self.unsettled.lock().clone() else { return Ok(()) };
        self.create_any(&new).await.map(drop)
    }

    /// Fails with [`Error::Stale`] if the object has changed or gone since it was read.
    pub async fn change(&self, change: &Change) -> Result<()> {
        self.send_change(change).await.map(drop)
    }

    /// The object as it is afterwards, or `None` if the change took off its last finalizer.
    pub(crate) async fn send_change(&self, change: &Change) -> Result<Option<DynamicObject>> {
        let Change { target, patch, to_status } = change;
        let mut body = patch.clone();
        body["metadata"]["resourceVersion"] = json!(target.version);
        let (api, body) = (self.server.api(&target.resource, &target.key.namespace), Patch::Merge(body));
        let params = PatchParams { field_manager: Some(self.manager.clone()), ..Default::default() };
        let reply = if *to_status {
            self.send(format!("update the status of {target}"), api.patch_status(target.name(), &params, &body)).await
        } else {
            self.send(format!("update {target}"), api.patch(target.name(), &params, &body)).await
        };
        match reply {
            Ok(object) => {
                tracing::debug!(status = to_status, "updated {target}");
                Ok(self.note(target, object))
            }
            Err(error) if error.is_conflict() => Err(Error::Stale(target.to_string())),
            Err(error) if error.is_not_found() => match self.server.get(&target.resource, &target.key).await? {
                Some(_) => Err(error),
                None => Err(Error::Stale(target.to_string())),
            },
            Err(error) => Err(error),
        }
    }

    /// Deletes that very object, never a successor with its name. One that is already gone is no error.
    pub async fn delete(&self, target: &Target) -> Result<()> {
        let preconditions = Some(Preconditions { uid: target.uid.clone(), resource_version: None });
        let params = DeleteParams { preconditions, ..DeleteParams::background() };
        let api = self.server.api(&target.resource, &target.key.namespace);
        match self.send(format!("delete {target}"), api.delete(target.name(), &params)).await {
            Ok(reply) => {
                tracing::info!("deleted {target}");
                match reply.left().filter(MetaExt::is_deleting) {
                    Some(object) => drop(self.note(target, object)),
                    None => self.note_gone(target),
                }
                Ok(())
            }
            Err(error) if error.is_not_found() || error.is_conflict() => {
                let found = self.server.get(&target.resource, &target.key).await?;
                if found.is_some_and(|object| object.metadata.uid == target.uid) { Err(error) } else { Ok(()) }
            }
            Err(error) => Err(error),
        }
    }

    /// Asks for a Pod's eviction. A refusal by a PodDisruptionBudget is no error: the Pod stays, to be asked again.
    pub async fn evict(&self, pod: &Target, grace_seconds: Option<u32>) -> Result<()> {
        let body = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": pod.key.namespace, "name": pod.name()},
            "deleteOptions": {"gracePeriodSeconds": grace_seconds, "preconditions": {"uid": pod.uid}},
        });
        let (api, params) = (self.server.api(&pod.resource, &pod.key.namespace), PostParams::default());
        let call =
            api.create_subresource::<_, Value>("eviction", pod.name(), &params, &body).map(|reply| match reply {
                Err(kube::Error::Api(status)) if [404, 409, 429].contains(&status.code) => Ok(()),
                other => other.map(drop),
            });
        self.send(format!("evict {pod} in namespace {}", pod.key.namespace), call).await
    }

    async fn send<T>(&self, request: String, call: impl Future<Output = kube::Result<T>>) -> Result<T> {
        self.server.call_if(|| self.check_leader(), request, call).await
    }

    fn note(&self, target: &Target, object: DynamicObject) -> Option<DynamicObject> {
        if object.is_deleting() && object.metadata.finalizers.as_ref().is_none_or(Vec::is_empty) {
            self.note_gone(target);
            return None;
        }
        self.server.note(&target.resource, &object);
        Some(object)
    }

    fn note_gone(&self, target: &Target) {
        self.server.note_gone(&target.resource, &target.key, target.uid.as_deref().unwrap_or_default());
    }
}
