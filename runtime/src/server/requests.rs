//! A real API server as a [`Backend`].

use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::{ApiResource, DynamicObject};
use rudderpost_api::{MetaExt, labels};
use serde_json::{Value, json};

use super::{Account, Server};
use crate::backend::{Author, Backend, Reply};
use crate::cache::{Decoder, Interest, Key, LeanObject, Scope, Waker, dynamic};
use crate::{Change, DryRun, Error, NewObject, Result, Target};

impl Server {
    async fn items(&self, resource: &ApiResource, namespace: &str, params: &ListParams) -> Result<Vec<DynamicObject>> {
        let api = self.api(resource, namespace);
        let list = self.call(format!("list {}", resource.plural), api.list(params)).await?;
        Ok(list.into_iter().map(|LeanObject(object)| object).collect())
    }

    async fn send<T>(
        &self,
        author: &Author,
        request: String,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T> {
        self.call_if(|| author.leadership.check(), request, call).await
    }
}

#[async_trait]
impl Backend for Server {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn client(&self) -> Option<kube::Client> {
        Some(self.client.clone())
    }

    fn account(&self, account: &Account) -> Result<Option<Arc<dyn Backend>>> {
        Ok(Some(self.as_account(account)?))
    }

    fn forget_account(&self, namespace: &str, name: &str) {
        self.accounts.lock().retain(|account, _| (&*account.namespace, &*account.name) != (namespace, name));
    }

    fn status_delay(&self) -> SignedDuration {
        self.status_delay.lock().get().try_into().unwrap_or_default()
    }

    async fn cached(&self, scope: Scope, decoder: Decoder, interest: Interest, waker: &Waker) -> Result<Vec<Reply>> {
        let cache = self.cache(scope, decoder);
        if !cache.is_listed() {
            self.wait_for(cache.first_list()).await;
        }
        cache.read(interest, waker)
    }

    async fn get(&self, resource: &ApiResource, key: &Key) -> Result<Option<Reply>> {
        let cached = self.cached_uids(resource, &Interest::Object(key.clone()));
        let api = self.api(resource, &key.namespace);
        let found = match self.call(format!("read {} {}", resource.kind, key.name), api.get(&key.name)).await {
            Ok(LeanObject(object)) => Some(object),
            // A kind that is not served is a 404 too, but that answer does not name the object.
            Err(Error::Refused { code: 404, message, .. }) if message.contains(&format!("{:?}", key.name)) => None,
            Err(error) => return Err(error),
        };
        self.take_in(resource, cached, found.as_slice());
        Ok(found.map(dynamic))
    }

    async fn list(&self, resource: &ApiResource, namespace: &str, params: &ListParams) -> Result<Vec<Reply>> {
        Ok(self.items(resource, namespace, params).await?.into_iter().map(dynamic).collect())
    }

    async fn refresh(&self, resource: &ApiResource, cluster: &Key) -> Result<()> {
        let cached = self.cached_uids(resource, &Interest::Indexed(cluster.clone()));
        let params = ListParams::default().labels(&format!("{}={}", labels::CLUSTER_NAME, cluster.name));
        let found = self.items(resource, &cluster.namespace, &params).await?;
        self.take_in(resource, Vec::new(), &found);
        // What the list lacks is gone, or has only not been given its label yet.
        for (key, uid) in cached {
            if !found.iter().any(|object| object.metadata.uid.as_ref() == Some(&uid)) {
                self.get(resource, &key).await?;
            }
        }
        Ok(())
    }

    async fn dry_run(&self, write: DryRun<'_>, author: &Author) -> Result<Option<DynamicObject>> {
        let field_manager = Some(author.manager.clone());
        let LeanObject(object) = match write {
            DryRun::Create(new) => {
                let api = self.api(&new.resource, &Key::of(&new.object.metadata).namespace);
                let (params, body) = (PostParams { dry_run: true, field_manager }, LeanObject(new.object.clone()));
                self.call(format!("create {new}"), api.create(&params, &body)).await?
            }
            DryRun::Change(Change { target, patch, .. }) => {
                let api = self.api(&target.resource, &target.key.namespace);
                let params = PatchParams { dry_run: true, field_manager, ..Default::default() };
                self.call(format!("update {target}"), api.patch(target.name(), &params, &Patch::Merge(patch))).await?
            }
        };
        Ok(Some(object))
    }

    async fn create(&self, new: &NewObject, author: &Author) -> Result<Reply> {
        let api = self.api(&new.resource, &Key::of(&new.object.metadata).namespace);
        let params = PostParams { field_manager: Some(author.manager.clone()), ..Default::default() };
        let body = LeanObject(new.object.clone());
        let LeanObject(object) = self.send(author, format!("create {new}"), api.create(&params, &body)).await?;
        self.note(&new.resource, &object);
        Ok(dynamic(object))
    }

    async fn change(&self, Change { target, patch, to_status }: &Change, author: &Author) -> Result<Option<Reply>> {
        let mut body = patch.clone();
        body["metadata"]["resourceVersion"] = json!(target.version);
        let (api, body) = (self.api(&target.resource, &target.key.namespace), Patch::Merge(body));
        let params = PatchParams { field_manager: Some(author.manager.clone()), ..Default::default() };
        let LeanObject(object) = if *to_status {
            let request = format!("update the status of {target}");
            self.send(author, request, api.patch_status(target.name(), &params, &body)).await?
        } else {
            self.send(author, format!("update {target}"), api.patch(target.name(), &params, &body)).await?
        };
        Ok(self.note_written(target, object).map(dynamic))
    }

    async fn delete(&self, target: &Target, author: &Author) -> Result<()> {
        let resource_version = target.version.clone().filter(|_| target.only_unchanged);
        let preconditions = Some(Preconditions { uid: target.uid.clone(), resource_version });
        let params = DeleteParams { preconditions, ..DeleteParams::background() };
        let api = self.api(&target.resource, &target.key.namespace);
        let reply = self.send(author, format!("delete {target}"), api.delete(target.name(), &params)).await?;
        match reply.left().map(|LeanObject(object)| object).filter(MetaExt::is_deleting) {
            Some(object) => drop(self.note_written(target, object)),
            None => self.note_deleted(target),
        }
        Ok(())
    }

    async fn evict(&self, pod: &Target, grace_seconds: Option<u32>, author: &Author) -> Result<()> {
        let body = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": pod.key.namespace, "name": pod.name()},
            "deleteOptions": {"gracePeriodSeconds": grace_seconds, "preconditions": {"uid": pod.uid}},
        });
        let (api, params) = (self.api(&pod.resource, &pod.key.namespace), PostParams::default());
        let call =
            api.create_subresource::<_, Value>("eviction", pod.name(), &params, &body).map(|reply| match reply {
                Err(kube::Error::Api(status)) if [404, 409, 429].contains(&status.code) => Ok(()),
                other => other.map(drop),
            });
        self.send(author, format!("evict {pod} in namespace {}", pod.key.namespace), call).await
    }
}
