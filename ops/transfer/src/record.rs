//! The ConfigMap in which a namespace remembers how far a move has come, and what has left it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::PostParams;
use kube::core::{DynamicObject, ObjectMeta};
use rudderpost_api::core::Cluster;
use rudderpost_ops_management::Target;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::object::Movable;

const NAME: &str = "rudderpost-move";
const DATA_KEY: &str = "record";
const FORMAT: u64 = 1;
/// The starts of the IDs of peers that are no management cluster. The Cluster's name follows.
const ADOPTION: &str = "adopt:";
const RELEASE: &str = "release:";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// No move is under way. An `id` is that of the last one to be completed.
    #[default]
    Settled,
    /// The other side has not been allowed to act, so this one can still take everything back.
    Leaving,
    /// The other side may be acting.
    HandedOver,
    /// The other side has confirmed. What is left here is only to be deleted.
    Delivered,
    /// All that has come is fenced.
    Arriving,
    /// The fences are being lifted.
    Starting,
}

/// The other end of a move.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    /// For a cluster, the UID of its namespace `kube-system`, which no address or kubeconfig changes.
    pub id: String,
    pub name: String,
}

impl Peer {
    pub fn adoption(cluster: &str) -> Self {
        Self { id: format!("{ADOPTION}{cluster}"), name: format!("the running cluster {cluster}") }
    }

    pub fn release(cluster: &str) -> Self {
        Self { id: format!("{RELEASE}{cluster}"), name: "no manager".into() }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    format: u64,
    pub id: String,
    pub stage: Stage,
    pub peer: Peer,
    /// Where each Cluster and host has gone.
    gone: BTreeMap<String, Vec<String>>,
    /// Of two commands that race, only one gets to write.
    #[serde(skip)]
    version: Option<String>,
}

impl Record {
    pub async fn load(target: &Target, namespace: &str) -> Result<Self> {
        let what = || format!("cannot read ConfigMap {NAME} in namespace {namespace} of {target}");
        let Some(map) = target.api::<ConfigMap>(namespace).get_opt(NAME).await.with_context(what)? else {
            return Ok(Self::default());
        };
        let text = map.data.as_ref().and_then(|data| data.get(DATA_KEY)).map_or("", String::as_str);
        Ok(Self { version: map.metadata.resource_version.clone(), ..Self::parse(text).with_context(what)? })
    }

    fn parse(text: &str) -> Result<Self> {
        let value: Value = serde_json::from_str(text)?;
        ensure!(value["format"] == FORMAT, "it has format {}; use the release that wrote it", value["format"]);
        Ok(serde_json::from_value(value)?)
    }

    pub async fn store(&mut self, target: &Target, namespace: &str, stage: Stage) -> Result<()> {
        (self.format, self.stage) = (FORMAT, stage);
        let metadata =
            ObjectMeta { name: Some(NAME.into()), resource_version: self.version.clone(), ..Default::default() };
        let data = Some([(DATA_KEY.into(), serde_json::to_string(self)?)].into());
        let map = ConfigMap { metadata, data, ..Default::default() };
        let (api, params) = (target.api::<ConfigMap>(namespace), PostParams::default());
        let stored = match self.version {
            Some(_) => api.replace(NAME, &params, &map).await,
            None => api.create(&params, &map).await,
        };
        match stored {
            Ok(map) => self.version = map.metadata.resource_version,
            Err(kube::Error::Api(status)) if status.code == 409 => {
                bail!(
                    "another move or restore is in progress in namespace {namespace} of {target}; wait until it has \
                     finished"
                )
            }
            Err(error) => return Err(error).with_context(|| format!("cannot write ConfigMap {NAME} in {target}")),
        }
        Ok(())
    }

    pub fn note_departure(&mut self, objects: &[DynamicObject]) {
        self.note_arrival(objects);
        self.gone.entry(self.peer.name.clone()).or_default().extend(cluster_and_host_titles(objects));
    }

    pub fn note_arrival(&mut self, objects: &[DynamicObject]) {
        let back: BTreeSet<String> = cluster_and_host_titles(objects).collect();
        self.gone.values_mut().for_each(|names| names.retain(|name| !back.contains(name)));
        self.gone.retain(|_, names| !names.is_empty());
    }

    /// Why the namespace takes nothing new, if it is in the middle of something.
    pub fn describe_unfinished_move(&self, namespace: &str) -> Option<String> {
        let peer = &self.peer.name;
        match self.stage {
            Stage::Settled => None,
            _ if let Some(cluster) = self.peer.id.strip_prefix(ADOPTION) => Some(format!(
                "Cluster {cluster} in namespace {namespace} is half adopted. Run `rudderpost adopt {cluster}` again, \
                 with the same hosts"
            )),
            _ if let Some(cluster) = self.peer.id.strip_prefix(RELEASE) => Some(format!(
                "Cluster {cluster} in namespace {namespace} is half released. Run `rudderpost release {cluster}` again"
            )),
            Stage::Leaving | Stage::HandedOver | Stage::Delivered => Some(format!(
                "namespace {namespace} is being moved to {peer}. Run that command again to finish{}",
                if self.stage == Stage::Leaving { ", or `rudderpost move --abort` to keep it here" } else { "" }
            )),
            Stage::Arriving | Stage::Starting => Some(format!(
                "namespace {namespace} is receiving objects from {peer}. Run that command again to finish{}",
                match self.stage {
                    Stage::Arriving => ", or `rudderpost move --abort` here to drop the copies",
                    _ => "; if its source is lost, run `rudderpost move --take-over` here",
                }
            )),
        }
    }
}

pub fn cluster_and_host_titles(objects: &[DynamicObject]) -> impl Iterator<Item = String> {
    objects.iter().filter(|it| it.is::<Cluster>() || it.is_host()).map(|it| it.key().to_string())
}

/// A user who may not read the record cannot be told of it. The fences hold either way.
async fn load_if_permitted(target: &Target, namespace: &str) -> Result<Record> {
    Record::load(target, namespace).await.or_else(|error| match error.downcast_ref() {
        Some(kube::Error::Api(status)) if status.code == 403 => Ok(Record::default()),
        _ => Err(error),
    })
}

pub async fn is_leaving(target: &Target, namespace: &str) -> Result<bool> {
    Ok(matches!(
        load_if_permitted(target, namespace).await?.stage,
        Stage::Leaving | Stage::HandedOver | Stage::Delivered
    ))
}

/// For commands that would create these Clusters and hosts, each as `KIND NAME`, which another management cluster may have by now.
pub async fn refuse_if_moved(
    target: &Target,
    namespace: &str,
    objects: impl IntoIterator<Item = String>,
) -> Result<()> {
    let record = load_if_permitted(target, namespace).await?;
    if let Some(cause) = record.describe_unfinished_move(namespace) {
        bail!("nothing was changed: {cause}");
    }
    refuse_if_gone(&record, namespace, objects)
}

pub fn refuse_if_gone(record: &Record, namespace: &str, objects: impl IntoIterator<Item = String>) -> Result<()> {
    for key in objects {
        if let Some((peer, _)) = record.gone.iter().find(|(_, names)| names.contains(&key)) {
            bail!(
                "nothing was changed: {key} was moved from here to {peer}. Run this command there, with --kubeconfig. \
                 If it exists nowhere any more, delete ConfigMap {NAME} in namespace {namespace}"
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::object;

    const STORED: &str = r#"{"format":1,"id":"k3","stage":"HandedOver","peer":{"id":"u","name":"B"},"gone":{"A":["Cluster old","SSHHost h"]}}"#;

    #[test]
    fn reads_the_stored_format_and_no_other() {
        let record = Record::parse(STORED).unwrap();
        assert_eq!((record.stage, serde_json::to_string(&record).unwrap()), (Stage::HandedOver, STORED.into()));
        assert!(Record::parse(&STORED.replace(":1,", ":2,")).unwrap_err().to_string().contains("format 2"));
    }

    #[test]
    fn remembers_only_the_last_place_of_what_has_not_come_back() {
        let mut record = Record::parse(STORED).unwrap();
        record.note_departure(&[object("SSHHost", "h", json!({})), object("Machine", "m", json!({}))]);
        record.note_arrival(&[object("Cluster", "old", json!({}))]);
        assert_eq!(json!(record.gone), json!({"B": ["SSHHost h"]}));
    }
}
