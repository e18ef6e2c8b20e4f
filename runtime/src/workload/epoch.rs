//! The ConfigMap in a workload cluster that says which management cluster acts on it: the one whose Cluster has the
//! highest epoch. A restored copy and its original share nothing else.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, Patch, PatchParams, PostParams};
use kube::core::ObjectMeta;

const NAMESPACE: &str = "kube-system";
const NAME: &str = "rudderpost-manager";
const FORMAT: &str = "1";

/// How often the probe of a reachable cluster reads the record.
pub(super) const READ_INTERVAL: Duration = Duration::from_secs(10);
/// Within this time, every manager that reaches the cluster has read a new epoch.
pub const NOTICED_WITHIN: Duration = READ_INTERVAL.saturating_add(Duration::from_secs(2));

/// The record as it was read.
pub struct EpochRecord {
    api: Api<ConfigMap>,
    stored: Option<ConfigMap>,
}

impl EpochRecord {
    pub async fn read(client: kube::Client) -> kube::Result<Self> {
        let api = Api::namespaced(client, NAMESPACE);
        Ok(Self { stored: api.get_opt(NAME).await?, api })
    }

    /// 0 if the cluster has never been taken over.
    pub fn epoch(&self) -> i64 {
        let text = self.stored.as_ref().and_then(|map| map.data.as_ref()?.get("epoch"));
        text.and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    pub async fn delete(&self) -> kube::Result<()> {
        match self.stored {
            Some(_) => self.api.delete(NAME, &Default::default()).await.map(drop),
            None => Ok(()),
        }
    }

    /// Fails if another has written the record since it was read.
    pub async fn write(&self, epoch: i64) -> kube::Result<()> {
        let resource_version = self.stored.as_ref().and_then(|map| map.metadata.resource_version.clone());
        let map = ConfigMap {
            metadata: ObjectMeta { name: Some(NAME.into()), resource_version, ..Default::default() },
            data: Some([("format".into(), FORMAT.into()), ("epoch".into(), epoch.to_string())].into()),
            ..Default::default()
        };
        match self.stored {
            Some(_) => self.api.patch(NAME, &PatchParams::default(), &Patch::Merge(&map)).await.map(drop),
            None => self.api.create(&PostParams::default(), &map).await.map(drop),
        }
    }
}
