//! What an Addon has put into a cluster. It lives in that cluster, so it survives a move, and a new cluster has none.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::drift::FIELD_MANAGER;
use super::gzip_json::{pack, unpack};
use super::releases::ReleaseName;
use super::{Address, Session};
use crate::api::ADDON_NAME;
use crate::fault::Fault;
use crate::manifest::{Id, Object, Rendered, exceeds};

const FORMAT_VERSION: u64 = 1;
const NAMESPACE: &str = "kube-system";
const TYPE: &str = "addons.cluster.x-k8s.io/inventory";
const INVENTORY: &str = "inventory.json.gz";
const OBJECTS: &str = "objects.json.gz";
/// A Secret holds 1 MiB. The rest is for the entries.
const MAX_RENDERED_BYTES: usize = 896 << 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inventory {
    /// What the stored objects were made from.
    pub run: Run,
    /// The last run that was applied in full.
    pub applied: Option<Applied>,
    pub entries: Vec<Entry>,
}

/// The delivery of one digest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// Tells a return to earlier content from that content's first run.
    pub number: u64,
    pub digest: String,
    pub revision: String,
    /// No other account may apply the stored objects.
    pub account: String,
    pub is_upgrade: bool,
    /// How many of its hooks have succeeded.
    pub hooks_done: usize,
    pub is_applied: bool,
    /// A chart's `.Release.Revision`, once that is above 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chart_revision: Option<u64>,
    /// The name and namespace that the chart was rendered with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_release: Option<ReleaseName>,
    /// The Helm releases that still list some of its objects as their own.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub releases: BTreeSet<ReleaseName>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Applied {
    pub digest: String,
    pub revision: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub id: Id,
    pub api_version: String,
    /// See [`super::drift::mark`].
    pub mark: Option<String>,
    /// When it left the source.
    pub dropped: Option<Timestamp>,
    /// The Helm release that it was part of, if the Addon has taken that over and never had the object itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited_from: Option<ReleaseName>,
}

impl Entry {
    pub fn new(address: &Address, mark: Option<String>) -> Self {
        let (id, api_version) = (address.id.clone(), address.api_version.clone());
        Self { id, api_version, mark, dropped: None, inherited_from: None }
    }
}

impl Inventory {
    pub fn entry(&self, id: &Id) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.id == *id)
    }

    pub fn wants(&self, id: &Id) -> bool {
        self.entry(id).is_some_and(|entry| entry.dropped.is_none())
    }
}

/// One Addon's Secret, as it was last read or written.
pub struct InventorySecret {
    address: Address,
    addon: String,
    secret: Option<Object>,
}

impl InventorySecret {
    /// `session` is the administrator's: a tenant must neither read nor forge this.
    pub async fn read(session: &Session, addon: &str) -> Result<Self, Fault> {
        let address = Address::built_in("v1", "Secret", NAMESPACE, &format!("rudderpost-addon-{addon}"));
        Ok(Self { secret: session.get(&address).await?, addon: addon.into(), address })
    }

    fn unreadable(&self, why: &str) -> Fault {
        Fault::new("InventoryUnreadable", format!("the inventory, {} in the workload cluster, {why}", self.address.id))
    }

    fn unpack<T: serde::de::DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Fault> {
        let Some(secret) = &self.secret else { return Ok(None) };
        let unpacked = secret.0["data"][key].as_str().and_then(|text| unpack(text.as_bytes()));
        let advice = "is damaged. Delete it to start over: nothing is pruned, and a chart is reinstalled";
        unpacked.map(Some).ok_or_else(|| self.unreadable(advice))
    }

    pub fn inventory(&self) -> Result<Option<Inventory>, Fault> {
        let Some(stored) = self.unpack::<Value>(INVENTORY)? else { return Ok(None) };
        if stored["formatVersion"] != FORMAT_VERSION {
            return Err(self.unreadable("has a later format; use the release of Rudderpost that wrote it"));
        }
        serde_json::from_value(stored).map(Some).map_err(|_| self.unreadable("is damaged"))
    }

    pub fn rendered(&self) -> Result<Option<Rendered>, Fault> {
        self.unpack(OBJECTS)
    }

    /// Fails if another has written it since it was read.
    pub async fn write(
        &mut self,
        session: &Session,
        inventory: &Inventory,
        rendered: Option<&Rendered>,
    ) -> Result<(), Fault> {
        let mut stored = json!(inventory);
        stored["formatVersion"] = json!(FORMAT_VERSION);
        let mut body = json!({"data": {INVENTORY: BASE64_STANDARD.encode(pack(&stored)?)}});
        if let Some(packed) = rendered.map(pack).transpose()? {
            if packed.len() > MAX_RENDERED_BYTES {
                return Err(exceeds(&format!("{} KiB, compressed", MAX_RENDERED_BYTES >> 10)));
            }
            body["data"][OBJECTS] = json!(BASE64_STANDARD.encode(packed));
        }
        self.secret = Some(if let Some(secret) = &self.secret {
            body["metadata"] = json!({"resourceVersion": secret.text("/metadata/resourceVersion")});
            session.merge(&self.address, &body).await?
        } else {
            (body["apiVersion"], body["kind"], body["type"]) = (json!("v1"), json!("Secret"), json!(TYPE));
            body["metadata"] = json!({"name": self.address.id.name, "labels": {ADDON_NAME: self.addon}});
            let created = session.create(&self.address, &Object(body), FIELD_MANAGER).await?;
            created.ok_or_else(|| Fault::transient("another writer created the inventory Secret first"))?
        });
        Ok(())
    }

    pub async fn delete(&self, session: &Session) -> Result<(), Fault> {
        match &self.secret {
            Some(secret) => session.delete(&self.address, secret).await,
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(stored: Value) -> InventorySecret {
        let secret = Object(json!({"data": {INVENTORY: BASE64_STANDARD.encode(pack(&stored).unwrap())}}));
        InventorySecret { address: Address::new(secret.id(), "v1", "secrets"), addon: "a".into(), secret: Some(secret) }
    }

    #[test]
    fn version_1_opens_and_nothing_unreadable_counts_as_empty() {
        let mut stored = json!({
            "formatVersion": 1,
            "run": {"number": 2, "digest": "d", "revision": "r", "account": "a:b", "isUpgrade": true, "hooksDone": 1, "isApplied": false},
            "applied": {"digest": "c", "revision": "q"},
            "entries": [{"group": "", "kind": "Pod", "namespace": "n", "name": "p", "apiVersion": "v1", "mark": "m", "dropped": "2026-01-01T00:00:00Z"}],
        });
        let mut read = json!(record(stored.clone()).inventory().unwrap());
        read["formatVersion"] = json!(1);
        assert_eq!(read, stored);
        assert!(record(stored.clone()).rendered().is_err());
        stored["formatVersion"] = json!(2);
        assert!(record(stored).inventory().unwrap_err().message.contains("later format"));
    }

    #[test]
    fn a_digest_is_the_same_in_every_release() {
        assert_eq!(crate::digest(json!({"b": 1, "a": [true]})), crate::sha256(r#"{"a":[true],"b":1}"#)[..32]);
    }
}
