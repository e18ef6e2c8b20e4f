//! Requests for a CRD and its objects.

use std::time::Duration;

use kube::Client;
use kube::api::{Api, ApiResource, DynamicObject, ListParams, Patch, PatchParams};
use kube::core::{GroupVersionKind, ObjectMeta};
use kube::runtime::wait::{Condition, conditions};
use tokio::time::{Instant, sleep};

use crate::{Crd, DEADLINE, Error, FIELD_MANAGER, cannot, name};

const PAGE: u32 = 500;
const POLL: Duration = Duration::from_millis(100);

pub fn resource(crd: &Crd, version: &str) -> ApiResource {
    let gvk = GroupVersionKind::gvk(&crd.spec.group, version, &crd.spec.names.kind);
    ApiResource::from_gvk_with_plural(&gvk, &crd.spec.names.plural)
}

pub(crate) fn storage_version(crd: &Crd) -> &str {
    crd.spec.versions.iter().find(|version| version.storage).map_or("", |version| &version.name)
}

/// The storage version if it is served, since that needs no conversion.
pub(crate) fn served_version(crd: &Crd) -> Result<&str, Error> {
    let served = crd.spec.versions.iter().filter(|version| version.served).max_by_key(|version| version.storage);
    served.map(|version| version.name.as_str()).ok_or_else(|| Error::NotServed(name(crd).into()))
}

/// `namespace/name`, or the name alone.
pub(crate) fn key(metadata: &ObjectMeta) -> String {
    let name = metadata.name.as_deref().unwrap_or_default();
    metadata.namespace.as_ref().map_or_else(|| name.to_owned(), |namespace| format!("{namespace}/{name}"))
}

pub(crate) fn api_for(client: &Client, resource: &ApiResource, metadata: &ObjectMeta) -> Api<DynamicObject> {
    match &metadata.namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
        None => Api::all_with(client.clone(), resource),
    }
}

/// Lists a kind in all namespaces, a page at a time.
pub(crate) struct Pages {
    api: Api<DynamicObject>,
    action: String,
    next: Option<ListParams>,
}

impl Pages {
    pub fn of(client: &Client, resource: &ApiResource) -> Self {
        let action = format!("list {} ({})", resource.plural, resource.api_version);
        Self { api: Api::all_with(client.clone(), resource), action, next: Some(ListParams::default().limit(PAGE)) }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<DynamicObject>>, Error> {
        let Some(params) = self.next.take() else { return Ok(None) };
        let page = self.api.list(&params).await.map_err(cannot(self.action.clone()))?;
        self.continue_at(page.metadata.continue_);
        Ok(Some(page.items))
    }

    pub async fn all_metadata(mut self) -> Result<Vec<ObjectMeta>, Error> {
        let mut all = Vec::new();
        while let Some(params) = self.next.take() {
            let page = self.api.list_metadata(&params).await.map_err(cannot(self.action.clone()))?;
            all.extend(page.iter().map(|object| ObjectMeta { managed_fields: None, ..object.metadata.clone() }));
            self.continue_at(page.metadata.continue_);
        }
        Ok(all)
    }

    fn continue_at(&mut self, token: Option<String>) {
        let token = token.filter(|token| !token.is_empty());
        self.next = token.map(|token| ListParams::default().limit(PAGE).continue_token(&token));
    }
}

pub(crate) async fn read(client: &Client, name: &str) -> Result<Option<Crd>, Error> {
    Api::all(client.clone()).get_opt(name).await.map_err(cannot(format!("read CRD {name}")))
}

/// Takes fields from other writers only in the very CRD that was checked.
pub(crate) async fn write(client: &Client, wanted: &Crd, replaces: Option<&Crd>) -> Result<Crd, Error> {
    let mut body = Crd { status: None, ..wanted.clone() };
    body.metadata.resource_version = replaces.and_then(|crd| crd.metadata.resource_version.clone());
    let params = PatchParams { force: replaces.is_some(), ..PatchParams::apply(FIELD_MANAGER) };
    let written = Api::<Crd>::all(client.clone()).patch(name(wanted), &params, &Patch::Apply(body)).await;
    written.map_err(cannot(format!("apply CRD {}", name(wanted))))
}

pub(crate) async fn wait(
    client: &Client,
    name: &str,
    state: &'static str,
    is_reached: impl Fn(Option<&Crd>) -> bool,
) -> Result<Option<Crd>, Error> {
    let deadline = Instant::now() + DEADLINE;
    while Instant::now() < deadline {
        sleep(POLL).await;
        let crd = read(client, name).await?;
        if is_reached(crd.as_ref()) {
            return Ok(crd);
        }
    }
    Err(Error::Overdue { crd: name.into(), state })
}

pub(crate) fn is_established(crd: Option<&Crd>) -> bool {
    conditions::is_crd_established().matches_object(crd)
}
