//! The management cluster's side of a release. It is a move of one cluster to nowhere:
//!
//! ```text
//! Leaving: fence --> HandedOver: the caller removes its marks --> Delivered: delete the objects --> Settled
//! ```

use anyhow::{Result, bail};
use jiff::Timestamp;
use kube::ResourceExt;
use kube::core::DynamicObject;
use rudderpost_ops_management::Target;
use serde_json::json;

use super::archive::Archive;
use super::departure::{take_back, unsettled_objects};
use super::object::Movable;
use super::record::{Peer, Record, Stage};
use super::selection::{holds_credentials, references_of, select_cluster};
use super::side::MoveEndpoint;
use super::{arrival, fence, settle};

const NOTHING_DONE: &str = "nothing was released";

pub struct Release<'a> {
    side: MoveEndpoint<'a>,
    cluster: &'a str,
    record: Record,
}

impl<'a> Release<'a> {
    pub async fn open(target: &'a Target, cluster: &'a str) -> Result<Self> {
        let side = MoveEndpoint::open(target, &target.namespace).await?;
        let record = side.record().await?;
        let other = record.describe_unfinished_move(&side.namespace);
        if let Some(cause) = other.filter(|_| record.peer != Peer::release(cluster)) {
            bail!("{NOTHING_DONE}: {cause}");
        }
        Ok(Self { side, cluster, record })
    }

    /// Whether an earlier run has come so far that there is no way back.
    pub fn is_committed(&self) -> bool {
        matches!(self.record.stage, Stage::HandedOver | Stage::Delivered)
    }

    /// Whether the last thing that the namespace has seen was this release, to its end.
    pub fn has_just_ended(&self) -> bool {
        self.record.stage == Stage::Settled && self.record.peer == Peer::release(self.cluster)
    }

    pub fn are_marks_removed(&self) -> bool {
        self.record.stage == Stage::Delivered
    }

    /// What would be deleted. It fails if some of that is in the middle of something.
    pub async fn objects(&self) -> Result<Vec<DynamicObject>> {
        let all = self.side.read().await?;
        if self.is_committed() {
            return Ok(all.into_iter().filter(fence::is_fenced).collect());
        }
        let objects = select_cluster(all, self.cluster).objects;
        if self.record.stage == Stage::Settled {
            arrival::refuse(unsettled_objects(&objects, Timestamp::MIN), NOTHING_DONE)?;
        }
        Ok(objects)
    }

    /// Stops the controllers for good, and returns the objects as they then stand.
    pub async fn commit(&mut self) -> Result<Vec<DynamicObject>> {
        if self.is_committed() {
            return self.objects().await;
        }
        (self.record.id, self.record.peer) = (Archive::new_id(), Peer::release(self.cluster));
        self.side.store_stage(&mut self.record, Stage::Leaving).await?;
        let (why, cluster) = ("Being released", self.cluster);
        let objects = settle::fence_and_settle(&self.side, why, |all| select_cluster(all, cluster)).await?.objects;
        // Behind the fences none of this would ever end.
        if let Err(cause) = arrival::refuse(unsettled_objects(&objects, Timestamp::MIN), NOTHING_DONE) {
            take_back(&self.side, &mut self.record).await?;
            return Err(cause);
        }
        self.side.store_stage(&mut self.record, Stage::HandedOver).await?;
        Ok(objects)
    }

    pub async fn note_marks_removed(&mut self) -> Result<()> {
        self.side.store_stage(&mut self.record, Stage::Delivered).await
    }

    pub async fn delete_objects(mut self) -> Result<()> {
        self.free_shared_credentials().await?;
        fence::purge(&self.side).await?;
        self.side.store_stage(&mut self.record, Stage::Settled).await
    }

    /// A Secret that only unclaimed hosts go on using would keep a finalizer that nothing removes.
    async fn free_shared_credentials(&self) -> Result<()> {
        let (leaving, staying): (Vec<_>, Vec<_>) = self.side.read().await?.into_iter().partition(fence::is_fenced);
        let of_claimed_hosts = |all: &[DynamicObject]| {
            references_of(all.iter().filter(|it| it.is_host() && it.text("/spec/claim/id").is_some()))
        };
        let (freed, held) = (of_claimed_hosts(&leaving), of_claimed_hosts(&staying));
        for secret in staying.iter().filter(|it| freed.contains(&it.key()) && !held.contains(&it.key())) {
            let finalizers: Vec<_> = secret.finalizers().iter().filter(|name| !holds_credentials(name)).collect();
            let metadata = json!({"resourceVersion": secret.metadata.resource_version, "finalizers": finalizers});
            self.side.patch(secret, json!({"metadata": metadata})).await?;
        }
        Ok(())
    }
}
