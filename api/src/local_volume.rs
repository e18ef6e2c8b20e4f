//! The PersistentVolumes whose data lie on one Machine's own disks, and the approval of their loss.
//!
//! The record is an annotation, because it cannot always be observed again: the Node may have been deleted, and the
//! Pod that showed where a volume lies may have been evicted.

use serde::{Deserialize, Serialize};

use crate::MetaExt;
use crate::core::Machine;
use crate::operation::{FORMAT, read};

/// On a Machine: the [`Record`] that the Machine controller keeps.
pub const LOCAL_VOLUMES: &str = "rudderpost.cluster.x-k8s.io/local-volumes";
/// Set by the user on a Machine: the claims whose data may be lost with it, joined by commas, or [`ALL_CLAIMS`].
pub const APPROVE_DATA_LOSS: &str = "rudderpost.cluster.x-k8s.io/approve-data-loss";
pub const ALL_CLAIMS: &str = "all";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LocalVolume {
    /// The PersistentVolumeClaim, as `NAMESPACE/NAME`.
    pub claim: String,
    /// The PersistentVolume.
    pub name: String,
    /// Where the data lie on the server. A CSI driver does not tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    volumes: Vec<LocalVolume>,
}

impl Record {
    pub fn of(volumes: Vec<LocalVolume>) -> Self {
        Self { format: FORMAT, volumes }
    }
}

impl Machine {
    /// As last seen by the Machine controller.
    pub fn local_volumes(&self) -> Vec<LocalVolume> {
        read::<Record>(self, LOCAL_VOLUMES).map(|record| record.volumes).unwrap_or_default()
    }

    pub fn has_local_volumes(&self) -> bool {
        self.annotation(LOCAL_VOLUMES).is_some()
    }

    /// An annotation without a value, or with `true`, is how people write a plain yes.
    pub fn may_lose_any_data(&self) -> bool {
        self.annotation(APPROVE_DATA_LOSS).is_some_and(|value| ["", "true", ALL_CLAIMS].contains(&value.trim()))
    }

    /// An approval that names claims does not cover one that is bound later.
    pub fn may_lose(&self, volumes: &[LocalVolume]) -> bool {
        let approved = self.annotation(APPROVE_DATA_LOSS).unwrap_or_default();
        self.may_lose_any_data() || volumes.iter().all(|it| approved.split(',').any(|claim| claim.trim() == it.claim))
    }

    /// Whether it holds data whose loss nobody has approved.
    pub fn has_unapproved_data(&self) -> bool {
        !self.may_lose(&self.local_volumes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_approval_covers_the_claims_that_it_names_or_all() {
        let stored = r#"{"format":1,"volumes":[{"claim":"db/a","name":"x","path":"/x"},{"claim":"db/b","name":"y"}]}"#;
        let is_guarded = |approval: Option<&str>| {
            let pairs = [(LOCAL_VOLUMES, stored)].into_iter().chain(approval.map(|value| (APPROVE_DATA_LOSS, value)));
            let mut machine = Machine::default();
            machine.metadata.annotations = Some(pairs.map(|(key, text)| (key.into(), text.into())).collect());
            machine.has_unapproved_data()
        };
        for refusal in [None, Some("false"), Some("db/a"), Some("a,b"), Some("db/a,db/bb")] {
            assert!(is_guarded(refusal), "{refusal:?}");
        }
        for approval in ["", "all", "true", "db/b,db/a", "db/a, db/b, db/c"] {
            assert!(!is_guarded(Some(approval)), "{approval:?}");
        }
    }
}
