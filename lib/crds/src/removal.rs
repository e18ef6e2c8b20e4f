//! Deleting a CRD deletes its objects straight from storage, past their admission rules, and then all that they own.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{Api, ApiResource, DeleteParams, ListParams, Patch, PatchParams, Preconditions};
use kube::core::ObjectMeta;
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use crate::objects::{Pages, key, resource, served_version, wait};
use crate::{Crd, Error, OWNER, cannot, name};

/// A CRD and its objects.
pub struct CrdWithObjects {
    pub crd: Crd,
    pub objects: Vec<ObjectMeta>,
}

impl CrdWithObjects {
    /// Each as `namespace/name`.
    pub fn names(&self) -> Vec<String> {
        self.objects.iter().map(key).collect()
    }
}

/// An object of another kind that the garbage collector would delete afterwards.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependent {
    pub kind: String,
    pub name: String,
}

/// The CRDs that these installations own.
pub async fn owned_by(client: &Client, owners: &[&str]) -> Result<Vec<Crd>, Error> {
    let params = ListParams::default().labels(&format!("{OWNER} in ({})", owners.join(",")));
    Ok(Api::all(client.clone()).list(&params).await.map_err(cannot("list CRDs".into()))?.items)
}

/// An error is never taken for "none".
pub async fn list_objects(client: &Client, crd: Crd) -> Result<CrdWithObjects, Error> {
    let objects = Pages::of(client, &resource(&crd, served_version(&crd)?)).all_metadata().await?;
    Ok(CrdWithObjects { crd, objects })
}

/// What would go with `doomed`, among Secrets, ConfigMaps and the objects of `others`.
pub async fn list_dependents(
    client: &Client,
    doomed: &[CrdWithObjects],
    others: &[Crd],
) -> Result<Vec<Dependent>, Error> {
    let mut kinds = vec![ApiResource::erase::<Secret>(&()), ApiResource::erase::<ConfigMap>(&())];
    for crd in others {
        kinds.push(resource(crd, served_version(crd)?));
    }
    let mut candidates = Vec::new();
    for kind in kinds {
        let objects = Pages::of(client, &kind).all_metadata().await?;
        candidates.extend(objects.into_iter().map(|object| (kind.kind.clone(), object)));
    }
    let roots = doomed.iter().flat_map(|it| it.objects.iter().chain([&it.crd.metadata]));
    Ok(dependents(roots.filter_map(|it| it.uid.as_deref()).collect(), &candidates))
}

/// An object goes once all of its owners have.
fn dependents<'a>(mut gone: Vec<&'a str>, candidates: &'a [(String, ObjectMeta)]) -> Vec<Dependent> {
    let owners = |object: &'a ObjectMeta| object.owner_references.iter().flatten().map(|owner| owner.uid.as_str());
    let mut left: Vec<HashSet<&str>> = candidates.iter().map(|(_, object)| owners(object).collect()).collect();
    let mut owned: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, owners) in left.iter().enumerate() {
        owners.iter().for_each(|uid| owned.entry(uid).or_default().push(index));
    }
    let mut found = Vec::new();
    while let Some(uid) = gone.pop() {
        for index in owned.remove(uid).unwrap_or_default() {
            if left[index].remove(uid) && left[index].is_empty() {
                let (kind, object) = &candidates[index];
                found.push(Dependent { kind: kind.clone(), name: key(object) });
                gone.extend(object.uid.as_deref());
            }
        }
    }
    found.sort();
    found
}

/// Deletes a CRD if it has no objects. `unlock` is the annotation that its guard asks for; a CRD that stays loses it again.
pub async fn remove(client: &Client, crd: &Crd, unlock: &str) -> Result<(), Error> {
    let api = Api::<Crd>::all(client.clone());
    let annotate = async |value: Value| {
        let patch = json!({"metadata": {"uid": crd.uid(), "annotations": {unlock: value}}});
        let patched = api.patch_metadata(name(crd), &PatchParams::default(), &Patch::Merge(patch)).await;
        patched.map(drop).map_err(cannot(format!("annotate CRD {}", name(crd))))
    };
    annotate(json!("true")).await?;
    // Counted last, because no precondition can say "while it is empty".
    let deleted = async {
        let count = list_objects(client, crd.clone()).await?.objects.len();
        if count > 0 {
            return Err(Error::NotEmpty { crd: name(crd).into(), count });
        }
        let params = DeleteParams::default().preconditions(Preconditions { uid: crd.uid(), resource_version: None });
        api.delete_opt(name(crd), &params).await.map(drop).map_err(cannot(format!("delete CRD {}", name(crd))))
    };
    if let Err(error) = deleted.await {
        return annotate(Value::Null).await.and(Err(error));
    }
    wait(client, name(crd), "gone", |now| now.is_none_or(|now| now.uid() != crd.uid())).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cascade_follows_owners_but_spares_what_has_another() {
        let object = |name: &str, owners: &[&str]| {
            let owners: Vec<_> = owners.iter().map(|uid| json!({"uid": uid})).collect();
            let metadata = json!({"name": name, "uid": name, "ownerReferences": owners});
            ("Secret".to_owned(), serde_json::from_value(metadata).unwrap())
        };
        let candidates = [
            object("grandchild", &["child", "root"]),
            object("child", &["root"]),
            object("shared", &["root", "other"]),
            object("free", &[]),
        ];
        let names: Vec<_> = dependents(vec!["root"], &candidates).into_iter().map(|it| it.name).collect();
        assert_eq!(names, ["child", "grandchild"]);
    }
}
