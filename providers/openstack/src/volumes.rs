//! Boot volumes. They are created before the server and with the mark, because one that Nova makes is left behind when
//! its build fails.

use std::collections::BTreeMap;

use rudderpost_vm::{DesiredVm, Fault, Result};
use serde::Deserialize;
use serde_json::json;

use crate::OpenStack;
use crate::api::BootVolume;
use crate::client::{Client, Collection};

const MARK_KEY: &str = "rudderpost-owner";

#[derive(Deserialize)]
pub struct Volume {
    pub id: String,
    pub status: String,
    #[serde(default)]
    metadata: BTreeMap<String, String>,
}

impl Volume {
    pub fn is_changing(&self) -> bool {
        ["creating", "downloading", "deleting", "detaching"].contains(&self.status.as_str())
    }
}

/// Makes no call without `bootVolume`, because the cloud may have no Cinder.
pub async fn marked(client: &Client, desired: &DesiredVm<OpenStack>) -> Result<Vec<Volume>> {
    if desired.settings.boot_volume.is_none() {
        return Ok(Vec::new());
    }
    let filter = json!({MARK_KEY: desired.owner.mark()}).to_string();
    let mut volumes: Vec<Volume> = client.list(Collection::VOLUMES, &["detail"], &[("metadata", &filter)]).await?;
    volumes.retain(|volume| volume.metadata.get(MARK_KEY) == Some(&desired.owner.mark()));
    Ok(volumes)
}

/// The volume's ID, once the volume can be attached.
pub async fn ensure(
    client: &Client,
    desired: &DesiredVm<OpenStack>,
    wanted: &BootVolume,
    image: &str,
) -> Result<Option<String>> {
    let present = marked(client, desired).await?;
    if let Some(ready) = present.iter().find(|volume| volume.status == "available") {
        return Ok(Some(ready.id.clone()));
    }
    if let Some(Volume { id, status, .. }) = present.first() {
        if status == "error" {
            client.delete(Collection::VOLUMES, id).await?;
        }
        let message = format!("boot volume {id} is in the state {status}; `openstack volume message list` shows why");
        return Err(Fault::refused(message));
    }
    let volume = json!({
        "name": desired.name,
        "size": wanted.size_gib,
        "imageRef": image,
        "volume_type": wanted.volume_type,
        "availability_zone": desired.failure_domain.as_ref().filter(|_| wanted.in_failure_domain == Some(true)),
        "metadata": {MARK_KEY: desired.owner.mark()},
    });
    client.create(Collection::VOLUMES, "volume", volume).await.map(|_| None)
}
