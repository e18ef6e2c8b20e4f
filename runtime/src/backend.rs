//! All that a pass can ask of the world outside it, so that a simulation can run the very code that the manager runs.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use kube::api::ListParams;
use kube::core::{ApiResource, DynamicObject};

use crate::cache::{Decoder, Interest, Key, Scope, Stored, Waker};
use crate::lease::Leadership;
use crate::{Account, Change, DryRun, NewObject, Result, Shard, Target};

pub(crate) type Reply = Arc<dyn Stored>;

/// On whose behalf a write is made.
#[derive(Clone)]
pub(crate) struct Author {
    pub leadership: Leadership,
    pub manager: String,
    pub shard: Arc<Shard>,
}

/// One API server with its caches. Every reply also goes into the cache of its kind, so a pass reads its own writes.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    fn now(&self) -> Timestamp;

    fn client(&self) -> Option<kube::Client> {
        None
    }

    /// `None` where there are no accounts, as in a simulation.
    fn account(&self, _: &Account) -> Result<Option<Arc<dyn Backend>>> {
        Ok(None)
    }

    fn forget_account(&self, _namespace: &str, _name: &str) {}

    /// How long a status that only shows progress may be kept back.
    fn status_delay(&self) -> SignedDuration {
        SignedDuration::ZERO
    }

    /// `waker` is woken once, when the answer may have changed.
    async fn cached(&self, scope: Scope, decoder: Decoder, interest: Interest, waker: &Waker) -> Result<Vec<Reply>>;

    async fn get(&self, resource: &ApiResource, key: &Key) -> Result<Option<Reply>>;

    /// Bypasses the cache.
    async fn list(&self, resource: &ApiResource, namespace: &str, params: &ListParams) -> Result<Vec<Reply>>;

    /// Brings the cache up to date with one cluster's objects.
    async fn refresh(&self, resource: &ApiResource, cluster: &Key) -> Result<()>;

    /// `None` where nothing checks a write, as in a rehearsal.
    async fn dry_run(&self, _: DryRun<'_>, _: &Author) -> Result<Option<DynamicObject>> {
        Ok(None)
    }

    async fn create(&self, new: &NewObject, author: &Author) -> Result<Reply>;

    /// `None` if the change took off the object's last finalizer.
    async fn change(&self, change: &Change, author: &Author) -> Result<Option<Reply>>;

    async fn delete(&self, target: &Target, author: &Author) -> Result<()>;

    async fn evict(&self, pod: &Target, grace_seconds: Option<u32>, author: &Author) -> Result<()>;
}
