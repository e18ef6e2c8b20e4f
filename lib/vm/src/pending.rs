//! What an object has asked of its cloud that may still take effect. It is stored before the request is sent, so that
//! even after a crash no VM appears once its object has gone.

use jiff::{SignedDuration, Timestamp};
use kube::core::ObjectMeta;
use rudderpost_api::MetaExt;
use rudderpost_runtime::metadata::{remove_annotation, set_annotation};
use serde::{Deserialize, Serialize};

use crate::{Fault, Result};

const PENDING: &str = "rudderpost.cluster.x-k8s.io/pending";
const FORMAT: u32 = 1;
/// How long the calls of one action may take together.
pub const ACTION_LIMIT: SignedDuration = SignedDuration::from_secs(60);
/// [`ACTION_LIMIT`], and as long again for a request that waits in the cloud's own queues.
const IN_DOUBT_FOR: SignedDuration = SignedDuration::from_secs(120);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PendingRequest {
    /// Until when a request to create something, which got no definite response, may take effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    #[serde(flatten)]
    pending: PendingRequest,
}

impl PendingRequest {
    pub fn of(object: &impl MetaExt) -> Result<Self> {
        let Some(text) = object.annotation(PENDING) else { return Ok(Self::default()) };
        let stored = serde_json::from_str::<Stored>(text).ok().filter(|stored| stored.format == FORMAT);
        stored.map(|stored| stored.pending).ok_or_else(|| {
            let advice = "Run the Rudderpost release that wrote it, or remove the annotation";
            Fault::settings(format!("the annotation {PENDING} cannot be parsed. {advice}"))
        })
    }

    pub fn at(&self, now: Timestamp) -> Self {
        Self { until: self.until.filter(|until| now < *until), task: self.task.clone() }
    }

    pub fn creating(now: Timestamp) -> Self {
        Self { until: Some(now + IN_DOUBT_FOR), task: None }
    }

    pub fn store(&self, metadata: &mut ObjectMeta) {
        if *self == Self::default() {
            return remove_annotation(metadata, PENDING);
        }
        let stored = serde_json::json!(Stored { format: FORMAT, pending: self.clone() });
        set_annotation(metadata, PENDING, &stored.to_string());
    }
}
