//! A [`Store`] as a [`Backend`]. A pass gives way before each request and after each write, so anything can happen
//! between two of them, a crash included.

use std::task::Poll;

use async_trait::async_trait;
use jiff::Timestamp;
use kube::api::ListParams;
use kube::core::ApiResource;
use rand::RngExt;
use serde_json::Value;

use super::store::{Request, Verb};
use super::{Origin, Store};
use crate::backend::{Author, Backend, Reply};
use crate::cache::{Decoder, Interest, Key, Scope, Waker};
use crate::change::to_json;
use crate::{Change, Error, NewObject, Result, Target};

async fn give_way() {
    let mut is_back = false;
    std::future::poll_fn(|_| if std::mem::replace(&mut is_back, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}

fn no_answer() -> Error {
    Error::Unsettled {
        request: "reach the API server".into(),
        cause: "no answer".into(),
        is_certificate_invalid: false,
    }
}

impl Store {
    fn fails(&self) -> bool {
        let scheduler = &mut *self.scheduler.lock();
        scheduler.random.random_bool(scheduler.faults)
    }

    async fn ask(&self) -> Result<()> {
        give_way().await;
        let is_down = self.contents.lock().down;
        if is_down || self.fails() { Err(no_answer()) } else { Ok(()) }
    }

    async fn send(
        &self,
        verb: Verb,
        kind: &str,
        name: &str,
        body: Value,
        of: Option<&Target>,
    ) -> Result<Option<Reply>> {
        let origin = {
            let scheduler = self.scheduler.lock();
            let (kind, began) = scheduler.running.clone();
            Some(Origin { kind, began, sent: scheduler.step, saw_pause: scheduler.saw_pause, outlived: false })
        };
        let uid = of.and_then(|target| target.uid.clone());
        let version =
            of.filter(|target| verb != Verb::Delete || target.only_unchanged).and_then(|target| target.version.clone());
        let request = Request { origin, verb, kind: kind.into(), name: name.into(), body, uid, version };
        give_way().await;
        if self.contents.lock().down {
            return Err(no_answer());
        }
        if self.fails() {
            let fate = self.scheduler.lock().random.random_range(0..3);
            match fate {
                0 => drop(self.land(request)),
                1 => self.hold_back(request),
                _ => {}
            }
            return Err(no_answer());
        }
        let written = self.land(request)?;
        self.catch_up(kind, Some(name));
        give_way().await;
        Ok(written.map(|entry| entry.object))
    }
}

#[async_trait]
impl Backend for Store {
    fn now(&self) -> Timestamp {
        self.scheduler.lock().now
    }

    fn status_delay(&self) -> jiff::SignedDuration {
        jiff::SignedDuration::from_secs(1)
    }

    async fn cached(&self, scope: Scope, _: Decoder, interest: Interest, waker: &Waker) -> Result<Vec<Reply>> {
        // The manager has several threads, so even two reads of a cache need not see the same moment.
        if self.fails() {
            give_way().await;
        }
        Ok(self.read(scope.resource.kind, interest, waker))
    }

    async fn get(&self, resource: &ApiResource, key: &Key) -> Result<Option<Reply>> {
        self.ask().await?;
        self.catch_up(&resource.kind, Some(&key.name));
        Ok(self.entry(&resource.kind, &key.name).map(|entry| entry.object))
    }

    /// Selectors are not applied.
    async fn list(&self, resource: &ApiResource, _: &str, _: &ListParams) -> Result<Vec<Reply>> {
        self.ask().await?;
        Ok(self.entries(&resource.kind).into_iter().map(|entry| entry.object).collect())
    }

    async fn refresh(&self, resource: &ApiResource, _: &Key) -> Result<()> {
        self.ask().await?;
        self.catch_up(&resource.kind, None);
        Ok(())
    }

    async fn create(&self, new: &NewObject, _: &Author) -> Result<Reply> {
        let name = Key::of(&new.object.metadata).name;
        self.send(Verb::Create, &new.resource.kind, &name, to_json(&new.object), None).await?.ok_or_else(no_answer)
    }

    async fn change(&self, Change { target, patch, to_status }: &Change, _: &Author) -> Result<Option<Reply>> {
        let verb = if *to_status { Verb::PatchStatus } else { Verb::Patch };
        self.send(verb, target.kind(), target.name(), patch.clone(), Some(target)).await
    }

    async fn delete(&self, target: &Target, _: &Author) -> Result<()> {
        self.send(Verb::Delete, target.kind(), target.name(), Value::Null, Some(target)).await.map(drop)
    }

    /// There are no budgets.
    async fn evict(&self, pod: &Target, _: Option<u32>, author: &Author) -> Result<()> {
        self.delete(pod, author).await
    }
}
