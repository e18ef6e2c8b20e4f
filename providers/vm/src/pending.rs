//! What an object has asked of its cloud that may still take effect. It is stored before the request is sent, so that
//! even after a crash no VM appears once its object has gone.

use jiff::{SignedDuration, Timestamp};
use kube::core::ObjectMeta;
use rudderpost_api::MetaExt;
use rudderpost_runtime::metadata::{remove_annotation, set_annotation};
use serde::{Deserialize, Serialize};

use crate::{Fault, Result};

pub const PENDING: &str = "rudderpost.cluster.x-k8s.io/pending";
const FORMAT: u32 = 1;
/// How long the calls of one action may take together.
pub const ACTION_LIMIT: SignedDuration = SignedDuration::from_secs(60);
/// That, and as long again for a request that waits in the cloud's own queues.
const MAY_LAND: SignedDuration = SignedDuration::from_secs(120);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    /// Until when a request to create something, which has had no definite answer, may land.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    #[serde(flatten)]
    pending: Pending,
}

impl Pending {
    pub fn of(object: &impl MetaExt) -> Result<Self> {
        let Some(text) = object.annotation(PENDING) else { return Ok(Self::default()) };
        let stored = serde_json::from_str::<Stored>(text).ok().filter(|stored| stored.format == FORMAT);
        stored.map(|stored| stored.pending).ok_or_else(|| {
            Fault::settings(format!(
                "its annotation {PENDING} cannot be read. Run the release that wrote it, or remove it"
            ))
        })
    }

    pub fn at(&self, now: Timestamp) -> Self {
        Self { until: self.until.filter(|until| now < *until), task: self.task.clone() }
    }

    pub fn creating(now: Timestamp) -> Self {
        Self { until: Some(now + MAY_LAND), task: None }
    }

    pub fn store(&self, metadata: &mut ObjectMeta) {
        if *self == Self::default() {
            return remove_annotation(metadata, PENDING);
        }
        let stored = serde_json::json!(Stored { format: FORMAT, pending: self.clone() });
        set_annotation(metadata, PENDING, &stored.to_string());
    }
}
