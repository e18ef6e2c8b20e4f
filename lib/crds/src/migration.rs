//! Stores every object of a CRD again, so that its earlier versions can go.

use futures::{TryStreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry};
use kube::api::{Api, ApiResource, DynamicObject, Patch, PatchParams};
use kube::{Client, ResourceExt};
use serde_json::json;

use crate::objects::{Pages, api_for, key, read, resource, served_version, storage_version};
use crate::plan::{converts, has_version};
use crate::{Crd, Error, FIELD_MANAGER, REQUESTS_AT_ONCE, cannot, name};

/// A controller may write an object's status several times a second.
const ATTEMPTS: usize = 10;

/// Leaves nothing that names a version which `next` lacks, and only the storage version in `storedVersions`.
pub(crate) async fn migrate(client: &Client, crd: &Crd, next: &Crd) -> Result<Crd, Error> {
    let resource = resource(crd, served_version(crd)?);
    let mut pages = Pages::of(client, &resource);
    while let Some(page) = pages.next().await? {
        let objects = stream::iter(page.into_iter().map(Ok));
        objects.try_for_each_concurrent(REQUESTS_AT_ONCE, |it| rewrite(client, &resource, it, crd, next)).await?;
    }
    // With another storage version in between, some objects would not be in this one.
    let is_same = |now: &Crd| (now.uid(), now.metadata.generation) == (crd.uid(), crd.metadata.generation);
    let now = read(client, name(crd)).await?.filter(is_same).ok_or_else(|| Error::Unsettled(name(crd).into()))?;
    let trim = json!({
        "metadata": {"resourceVersion": now.resource_version()},
        "status": {"storedVersions": [storage_version(crd)]},
    });
    let trimmed = Api::<Crd>::all(client.clone()).patch_status(name(crd), &params(), &Patch::Merge(trim)).await;
    trimmed.map_err(cannot(format!("update status.storedVersions of CRD {}", name(crd))))
}

fn params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() }
}

/// The API server encodes an object anew for any write, even one that changes nothing.
async fn rewrite(
    client: &Client,
    resource: &ApiResource,
    mut object: DynamicObject,
    crd: &Crd,
    next: &Crd,
) -> Result<(), Error> {
    let (api, object_name) = (api_for(client, resource, &object.metadata), object.name_any());
    let action = format!("migrate {} {} to the storage version", resource.kind, key(&object.metadata));
    for _ in 0..ATTEMPTS {
        let patch = match cleaned(object.managed_fields(), crd, next) {
            Some(entries) => {
                json!({"metadata": {"resourceVersion": object.resource_version(), "managedFields": entries}})
            }
            None => json!({}),
        };
        match api.patch(&object_name, &params(), &Patch::Merge(patch)).await {
            Err(kube::Error::Api(status)) if status.is_conflict() => {}
            Err(kube::Error::Api(status)) if status.is_not_found() => return Ok(()),
            written => return written.map(drop).map_err(cannot(action)),
        }
        let Some(newer) = api.get_opt(&object_name).await.map_err(cannot(action.clone()))? else { return Ok(()) };
        object = newer;
    }
    Err(Error::Unsettled(name(crd).into()))
}

/// Server-side apply fails on an object whose `managedFields` name a version that is gone.
fn cleaned(entries: &[ManagedFieldsEntry], crd: &Crd, next: &Crd) -> Option<Vec<ManagedFieldsEntry>> {
    let stays = |entry: &ManagedFieldsEntry| {
        entry.api_version.as_deref().and_then(|it| it.rsplit('/').next()).is_some_and(|it| has_version(next, it))
    };
    let first_stale = entries.iter().find(|entry| !stays(entry))?;
    let api_version = Some(format!("{}/{}", crd.spec.group, storage_version(crd)));
    let renamed = |entry: &ManagedFieldsEntry| ManagedFieldsEntry { api_version: api_version.clone(), ..entry.clone() };
    // Where the fields are the same in every version, their owners keep them, and a later apply can still remove one.
    let mut kept: Vec<_> = entries.iter().filter(|entry| !stays(entry) && !converts(crd)).map(renamed).collect();
    kept.extend(entries.iter().filter(|entry| stays(entry)).cloned());
    if kept.is_empty() {
        // With no entry at all, the next apply would find every field to be someone else's.
        let name_only = FieldsV1(json!({"f:metadata": {"f:name": {}}}));
        kept.push(ManagedFieldsEntry { fields_v1: Some(name_only), ..renamed(first_stale) });
    }
    Some(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clean(strategy: &str, versions: &[&str]) -> Option<Vec<String>> {
        let crd: Crd = serde_json::from_value(json!({"spec": {
            "group": "a.io", "scope": "Cluster", "names": {"kind": "A", "plural": "as"},
            "versions": [{"name": "v2", "served": true, "storage": true}], "conversion": {"strategy": strategy},
        }}))
        .unwrap();
        let entry = |version: &&str| ManagedFieldsEntry {
            api_version: Some(format!("a.io/{version}")),
            fields_v1: Some(FieldsV1(json!(version))),
            ..Default::default()
        };
        let entries = cleaned(&versions.iter().map(entry).collect::<Vec<_>>(), &crd, &crd)?;
        Some(entries.into_iter().map(|it| format!("{} {}", it.api_version.unwrap(), it.fields_v1.unwrap().0)).collect())
    }

    #[test]
    fn owners_keep_their_fields_unless_a_webhook_may_have_moved_those() {
        assert_eq!(clean("None", &["v2"]), None);
        assert_eq!(clean("None", &["v1", "v2"]).unwrap(), [r#"a.io/v2 "v1""#, r#"a.io/v2 "v2""#]);
        assert_eq!(clean("Webhook", &["v1", "v2"]).unwrap(), [r#"a.io/v2 "v2""#]);
        assert_eq!(clean("Webhook", &["v1"]).unwrap(), [r#"a.io/v2 {"f:metadata":{"f:name":{}}}"#]);
    }
}
