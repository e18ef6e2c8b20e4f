//! Which objects would take data with them, through the garbage collector or through their operator.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::json;

use super::{Address, ListDetail, Session};
use crate::fault::Fault;
use crate::manifest::{Id, Object};

/// For the UID of each object, one holder of data that it owns, directly or through others.
#[derive(Default)]
pub struct DependentData {
    /// Deleting the owner deletes it.
    collected: HashMap<String, Id>,
    /// A StatefulSet that keeps its claims. The operator behind a finalizer may delete them all the same.
    retaining: HashMap<String, Id>,
}

fn deletes_its_claims(stateful_set: &Object) -> bool {
    has_claims(stateful_set) && stateful_set.text("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted") == "Delete"
}

fn has_claims(stateful_set: &Object) -> bool {
    stateful_set.0["spec"]["volumeClaimTemplates"].as_array().is_some_and(|claims| !claims.is_empty())
}

impl DependentData {
    /// Looks in these namespaces. The empty name, which cluster-wide owners have, stands for all.
    pub async fn read(administrator: &Session, mut namespaces: BTreeSet<&str>) -> Result<Self, Fault> {
        let mut lists = Vec::new();
        if namespaces.contains("") {
            namespaces = [""].into();
            lists.extend(["PersistentVolume", "Namespace"].map(|kind| Address::built_in("v1", kind, "", "")));
        }
        for namespace in namespaces {
            lists.push(Address::built_in("v1", "PersistentVolumeClaim", namespace, ""));
            lists.push(Address::built_in("apps/v1", "StatefulSet", namespace, ""));
        }
        let (mut found, mut walked) = (Self::default(), [HashSet::new(), HashSet::new()]);
        for list in lists {
            let is_stateful_set = list.id.kind == "StatefulSet";
            for object in administrator
                .list(&list, "", if is_stateful_set { ListDetail::Whole } else { ListDetail::Metadata })
                .await?
            {
                let id = Id { group: list.id.group.clone(), kind: list.id.kind.clone(), ..object.id() };
                let (owners, walked) = match is_stateful_set && !deletes_its_claims(&object) {
                    false => (&mut found.collected, &mut walked[0]),
                    true if has_claims(&object) => (&mut found.retaining, &mut walked[1]),
                    true => continue,
                };
                for uid in owners_of(administrator, object, walked).await? {
                    owners.entry(uid).or_insert_with(|| id.clone());
                }
            }
        }
        Ok(found)
    }

    /// What would go with `live`, in words.
    pub fn of(&self, live: &Object) -> Option<String> {
        let (id, uid) = (live.id(), live.text("/metadata/uid"));
        let has_finalizer = live.0["metadata"]["finalizers"].as_array().is_some_and(|all| !all.is_empty());
        match self.collected.get(uid).or(self.retaining.get(uid).filter(|_| has_finalizer)) {
            Some(id) if id.kind == "StatefulSet" => Some(format!("the claims of {id}")),
            Some(id) => Some(id.to_string()),
            None => (id.group == "apps" && deletes_its_claims(live)).then(|| "its claims".into()),
        }
    }
}

/// The UIDs of the object's owners and of theirs, except for those in `walked`.
async fn owners_of(session: &Session, object: Object, walked: &mut HashSet<String>) -> Result<Vec<String>, Fault> {
    let (mut owners, mut open) = (Vec::new(), vec![object]);
    while let Some(object) = open.pop() {
        for reference in object.0["metadata"]["ownerReferences"].as_array().into_iter().flatten() {
            let text = |field: &str| reference[field].as_str().unwrap_or_default();
            // A claim that a Pod owns is its scratch space.
            if (text("apiVersion"), text("kind")) == ("v1", "Pod") || !walked.insert(text("uid").into()) {
                continue;
            }
            owners.push(text("uid").to_owned());
            let metadata = json!({"name": text("name"), "namespace": object.text("/metadata/namespace")});
            let mut owner =
                Object(json!({"apiVersion": text("apiVersion"), "kind": text("kind"), "metadata": metadata}));
            if crate::manifest::normalize(&mut owner).is_ok()
                && let Some(served) = session.locate(&owner.id(), text("apiVersion")).await?
            {
                owner.0["apiVersion"] = served.api_version.into();
                if let Some(address) = session.place(&mut owner, "default").await? {
                    open.extend(session.get_metadata(&address).await?);
                }
            }
        }
    }
    Ok(owners)
}
