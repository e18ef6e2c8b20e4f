//! The management cluster's side of an adoption. The objects arrive as in a restore: behind fences, and paused.

use anyhow::{Context, Result};
use kube::core::{DynamicObject, Request};
use rudderpost_api::MetaExt;
use rudderpost_apply::Apply;
use rudderpost_ops_management::Target;
use serde_json::json;

use super::archive::Archive;
use super::object::Movable;
use super::record::{Peer, Stage, refuse_if_gone};
use super::selection::Selection;
use super::side::{MoveEndpoint, each};
use super::{arrival, fence, restore};

/// The reason of the pause in which a Cluster arrives.
pub const ADOPTED: &str = "adopted, and not yet resumed";

pub struct Adoption<'a> {
    side: MoveEndpoint<'a>,
    peer: Peer,
    /// An earlier run has created fenced objects, and may have marked hosts.
    pub is_resumed: bool,
}

/// Objects that are stored, and that no controller acts on yet.
pub struct Staged(Archive);

impl<'a> Adoption<'a> {
    /// Fails if the namespace is in the middle of anything else, or if the Cluster has been moved away from it.
    pub async fn open(target: &'a Target, cluster: &str) -> Result<Self> {
        let side = MoveEndpoint::open(target, &target.namespace).await?;
        let (record, peer) = (side.record().await?, Peer::adoption(cluster));
        let is_resumed = record.stage != Stage::Settled && record.peer.id == peer.id;
        let other = record.describe_unfinished_move(&side.namespace).filter(|_| !is_resumed);
        arrival::refuse(other.into_iter().collect(), "nothing was changed")?;
        refuse_if_gone(&record, &side.namespace, [format!("Cluster {cluster}")])?;
        Ok(Self { side, peer, is_resumed })
    }

    /// Finishes a run that was cut off while it lifted the fences, after which the objects must not be made anew.
    pub async fn finish_earlier_run(&mut self) -> Result<()> {
        if self.is_resumed && self.side.record().await?.stage == Stage::Starting {
            arrival::lift(&self.side, &[]).await?;
            self.is_resumed = false;
        }
        Ok(())
    }

    /// The namespace's objects, without those that an earlier run has left behind fences.
    pub async fn settled_objects(&self) -> Result<Vec<DynamicObject>> {
        let is_starting = self.side.record().await?.stage == Stage::Starting;
        Ok(self.side.read().await?.into_iter().filter(|it| is_starting || !fence::is_fenced(it)).collect())
    }

    fn archive(&self, objects: Vec<DynamicObject>) -> Archive {
        Archive::new(&Archive::new_id(), &self.side.namespace, &Selection { objects, shared: Vec::new() })
    }

    /// Why the objects could not be stored. It changes nothing.
    pub async fn obstacles(&self, objects: &[DynamicObject]) -> Result<Vec<String>> {
        match self.side.record().await?.stage {
            Stage::Starting => Ok(Vec::new()),
            _ => arrival::obstacles(&self.side, &self.peer, &self.archive(objects.to_vec())).await,
        }
    }

    /// `manifest` are those of the objects that the user keeps. `manager` gets their fields, so that a field which is
    /// later taken out of the manifest is removed.
    pub async fn stage(
        &self,
        objects: Vec<DynamicObject>,
        manifest: &[DynamicObject],
        manager: &str,
    ) -> Result<Staged> {
        let mut archive = self.archive(objects);
        restore::pause(&mut archive, ADOPTED);
        arrival::stage(&self.side, &self.peer, &archive).await?;
        each(manifest, async |object| {
            let api = self.side.api(object)?;
            let (live, wanted) = (json!(api.get(object.name()).await?), &json!(object));
            let (client, collection) = (&self.side.target.client, Request::new(api.resource_url()));
            let apply =
                Apply { client, collection, wanted, manager, earlier: None, spared: &[], allows_unknown_fields: false };
            apply.run(Some(&live)).await.with_context(|| format!("cannot apply {}", object.key()))
        })
        .await?;
        Ok(Staged(archive))
    }

    pub async fn start(&self, Staged(archive): &Staged) -> Result<()> {
        arrival::start(&self.side, archive).await
    }
}
