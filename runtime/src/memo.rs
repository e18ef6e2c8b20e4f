//! What has been worked out for an object, so that it is worked out again only when its inputs have changed.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use kube::core::ObjectMeta;
use parking_lot::Mutex;

use crate::{Result, View};

/// Nothing tells a memo that its object is gone, so a result that has not been asked for is dropped after this long.
const KEPT: SignedDuration = SignedDuration::from_hours(1);

struct Entry<V> {
    inputs: Vec<String>,
    value: V,
    used: Timestamp,
}

/// One result for each object. It must hold nothing of a Secret's content.
pub struct Memo<V>(Mutex<HashMap<Option<String>, Entry<V>>>);

impl<V> Default for Memo<V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<V: Clone> Memo<V> {
    /// The result of `work`, unless the object's spec, the Secrets and `other_inputs` are as they were last time. A
    /// change to one of the Secrets wakes the caller.
    pub async fn get(
        &self,
        view: &View,
        object: &ObjectMeta,
        secrets: &[String],
        other_inputs: String,
        work: impl Future<Output = Result<V>>,
    ) -> Result<V> {
        let mut inputs = vec![format!("{:?}", object.generation), other_inputs];
        for name in secrets {
            inputs.push(view.secret_metadata(name).await?.and_then(|it| it.resource_version).unwrap_or_default());
        }
        let now = view.now();
        if let Some(entry) = self.0.lock().get_mut(&object.uid).filter(|entry| entry.inputs == inputs) {
            entry.used = now;
            return Ok(entry.value.clone());
        }
        let value = work.await?;
        let mut all = self.0.lock();
        all.retain(|_, entry| now.duration_since(entry.used) < KEPT);
        all.insert(object.uid.clone(), Entry { inputs, value: value.clone(), used: now });
        Ok(value)
    }

    pub fn forget(&self, object: &ObjectMeta) {
        self.0.lock().remove(&object.uid);
    }
}
