//! A workload cluster as one account sees it, for objects of any kind.

pub mod crds;
pub mod drift;
mod gzip_json;
pub mod health;
pub mod health_rules;
pub mod inventory;
pub mod releases;
pub mod volumes;

use std::collections::HashMap;
use std::time::Duration;

use http::HeaderValue;
use kube::api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::client::Body;
use kube::core::Request;
use kube::{Client, Error};
use rudderpost_apply::Apply;
use rudderpost_runtime::{Connection, root_cause};
use serde::Deserialize;
use serde_json::Value;

use crate::api::ADMINISTRATOR;
use crate::fault::Fault;
use crate::manifest::{self, Id, Object};

/// An API server gives its admission webhooks up to 30 s.
const WRITE_DEADLINE: Duration = Duration::from_secs(35);
const READ_DEADLINE: Duration = Duration::from_secs(15);
pub const READS_AT_ONCE: usize = 8;

/// Where an object is served.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub id: Id,
    pub api_version: String,
    plural: String,
}

impl Address {
    pub fn new(id: Id, api_version: &str, plural: &str) -> Self {
        Self { id, api_version: api_version.into(), plural: plural.into() }
    }

    /// Of a kind that every cluster serves. An empty name makes it the address of a list.
    pub fn built_in(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let group = rudderpost_api::meta::group_of(api_version).into();
        let id = Id { group, kind: kind.into(), namespace: namespace.into(), name: name.into() };
        Self::new(id, api_version, &format!("{}s", kind.to_lowercase()))
    }

    fn request(&self) -> Request {
        let within = match self.id.namespace.as_str() {
            "" => String::new(),
            namespace => format!("/namespaces/{namespace}"),
        };
        Request::new(format!("{}{within}/{}", root(&self.api_version), self.plural))
    }
}

fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

#[derive(Clone, Copy)]
pub enum ListDetail {
    Metadata,
    Whole,
}

/// Where an object that is to be applied comes from.
#[derive(Clone, Copy, Default)]
pub struct Provenance<'a> {
    /// At least its metadata. Without it, the object is not taken over from its installer.
    pub live: Option<&'a Object>,
    /// As a Helm release has it.
    pub released: Option<&'a Object>,
    pub is_from_chart: bool,
}

#[derive(Clone, Deserialize)]
struct ServedKind {
    name: String,
    kind: String,
    namespaced: bool,
}

/// It remembers which kinds are served, so it lasts for one pass.
pub struct Session {
    pub client: Client,
    /// The objects are secret as a whole, so no refusal may quote them.
    has_secret_objects: bool,
    served: tokio::sync::Mutex<HashMap<String, Vec<ServedKind>>>,
}

impl Session {
    /// On the connection that all controllers share.
    pub fn new(connection: &Connection, account: &str) -> Result<Self, Fault> {
        let shared = connection.client().ok_or_else(|| Fault::unreachable("there is no connection to the cluster"))?;
        let client = if account == ADMINISTRATOR {
            shared
        } else {
            let user = HeaderValue::try_from(format!("system:serviceaccount:{account}"));
            let user = user.map_err(|_| Fault::new("InvalidSpec", "serviceAccount is not a valid name"))?;
            let impersonate = move |mut request: http::Request<Body>| {
                request.headers_mut().insert("impersonate-user", user.clone());
                let shared = shared.clone();
                async move { shared.send(request).await }
            };
            Client::new(tower::service_fn(impersonate), "default")
        };
        Ok(Self { client, has_secret_objects: false, served: Default::default() })
    }

    pub fn with_secret_objects(self, has_secret_objects: bool) -> Self {
        Self { has_secret_objects, ..self }
    }

    /// `None` for an answer whose code is in `expected`. `action` completes the sentence "cannot …".
    async fn call(
        &self,
        action: String,
        request: Result<http::Request<Vec<u8>>, impl std::fmt::Display>,
        expected: &[u16],
    ) -> Result<Option<Value>, Fault> {
        let request = request.map_err(|cause| Fault::new("InvalidManifest", format!("cannot {action}: {cause}")))?;
        let is_read = request.method() == http::Method::GET;
        let deadline = if is_read { READ_DEADLINE } else { WRITE_DEADLINE };
        tracing::trace!("{action}");
        match within(deadline, &action, self.client.request(request)).await? {
            Ok(answer) => Ok(Some(answer)),
            Err(Error::Api(status)) if expected.contains(&status.code) => Ok(None),
            Err(error) => Err(fault(&action, &error, self.has_secret_objects && !is_read)),
        }
    }

    /// What a path such as `/version` answers, unless that is 404.
    pub async fn fetch(&self, path: &str) -> Result<Option<Value>, Fault> {
        self.call(format!("read {path}"), http::Request::get(path).body(Vec::new()), &[404]).await
    }

    async fn served(&self, api_version: &str, kind: &str) -> Result<Option<ServedKind>, Fault> {
        let mut known = self.served.lock().await;
        if !known.contains_key(api_version) {
            let mut list = self.fetch(&root(api_version)).await?.unwrap_or_default();
            let served = manifest::remove(&mut list, "resources").and_then(|all| serde_json::from_value(all).ok());
            known.insert(api_version.into(), served.unwrap_or_default());
        }
        Ok(known[api_version].iter().find(|served| served.kind == kind && !served.name.contains('/')).cloned())
    }

    pub async fn serves(&self, api_version: &str, kind: &str) -> Result<bool, Fault> {
        let is_plain = api_version.chars().all(|c| c.is_ascii_alphanumeric() || "-./".contains(c));
        Ok(is_plain && self.served(api_version, kind).await?.is_some())
    }

    /// Gives the object the namespace that its kind calls for. `None` if the cluster does not serve that kind.
    pub async fn place(&self, object: &mut Object, default_namespace: &str) -> Result<Option<Address>, Fault> {
        let Some(served) = self.served(object.api_version(), object.text("/kind")).await? else { return Ok(None) };
        if !served.namespaced {
            manifest::remove(&mut object.0["metadata"], "namespace");
        } else if object.text("/metadata/namespace").is_empty() {
            object.0["metadata"]["namespace"] = default_namespace.into();
        }
        Ok(Some(Address::new(object.id(), object.api_version(), &served.name)))
    }

    /// For an object from an inventory, whose version may have gone since.
    pub async fn locate(&self, id: &Id, api_version: &str) -> Result<Option<Address>, Fault> {
        let mut versions = vec![api_version.to_owned()];
        if self.served(api_version, &id.kind).await?.is_none() && !id.group.is_empty() {
            let group = self.fetch(&format!("/apis/{}", id.group)).await?.unwrap_or_default();
            let all = group["versions"].as_array().into_iter().flatten();
            versions.extend(all.filter_map(|version| Some(version["groupVersion"].as_str()?.to_owned())));
        }
        for version in versions {
            if let Some(served) = self.served(&version, &id.kind).await? {
                return Ok(Some(Address::new(id.clone(), &version, &served.name)));
            }
        }
        Ok(None)
    }

    pub async fn get(&self, address: &Address) -> Result<Option<Object>, Fault> {
        let request = address.request().get(&address.id.name, &GetParams::default());
        Ok(self.call(format!("read {}", address.id), request, &[404]).await?.map(Object))
    }

    pub async fn get_metadata(&self, address: &Address) -> Result<Option<Object>, Fault> {
        let request = address.request().get_metadata(&address.id.name, &GetParams::default());
        Ok(self.call(format!("read {}", address.id), request, &[404]).await?.map(Object))
    }

    /// The objects of the address's kind and namespace, or of all namespaces. `selector` is for their labels.
    pub async fn list(&self, address: &Address, selector: &str, part: ListDetail) -> Result<Vec<Object>, Fault> {
        let (mut params, mut objects) = (ListParams::default().labels(selector).limit(500), Vec::new());
        loop {
            let request = match part {
                ListDetail::Metadata => address.request().list_metadata(&params),
                ListDetail::Whole => address.request().list(&params),
            };
            let mut page = self.call(format!("list {}", address.plural), request, &[]).await?.unwrap_or_default();
            objects.extend(page["items"].as_array_mut().into_iter().flatten().map(|item| Object(item.take())));
            match page["metadata"]["continue"].as_str() {
                None | Some("") => return Ok(objects),
                Some(token) => params = params.continue_token(token),
            }
        }
    }

    fn applier<'a>(
        &'a self,
        address: &Address,
        object: &'a Object,
        manager: &'a str,
        past: Provenance<'a>,
    ) -> Apply<'a> {
        Apply {
            client: &self.client,
            collection: address.request(),
            wanted: &object.0,
            manager,
            earlier: past.released.map(|it| &it.0),
            spared: &[],
            allows_unknown_fields: past.is_from_chart,
        }
    }

    /// Takes fields from whoever has them.
    pub async fn apply(
        &self,
        address: &Address,
        object: &Object,
        manager: &str,
        past: Provenance<'_>,
    ) -> Result<Object, Fault> {
        let apply = self.applier(address, object, manager, past);
        let applied = self.write(&format!("apply {}", address.id), apply.run(past.live.map(|it| &it.0))).await?;
        tracing::debug!("applied {}", address.id);
        Ok(Object(applied))
    }

    /// For an object that is applied by other means.
    pub async fn take_over(
        &self,
        address: &Address,
        object: &Object,
        manager: &str,
        past: Provenance<'_>,
    ) -> Result<(), Fault> {
        let (apply, Some(live)) = (self.applier(address, object, manager, past), past.live) else { return Ok(()) };
        self.write(&format!("take over {}", address.id), apply.take_over(&live.0)).await
    }

    async fn write<T>(&self, action: &str, work: impl Future<Output = kube::Result<T>>) -> Result<T, Fault> {
        tracing::trace!("{action}");
        within(WRITE_DEADLINE, action, work).await?.map_err(|error| fault(action, &error, self.has_secret_objects))
    }

    /// `None` if there is such an object already.
    pub async fn create(&self, address: &Address, object: &Object, manager: &str) -> Result<Option<Object>, Fault> {
        let params = PostParams { field_manager: Some(manager.into()), ..Default::default() };
        let request = address.request().create(&params, object.0.to_string().into_bytes());
        Ok(self.call(format!("create {}", address.id), request, &[409]).await?.map(Object))
    }

    pub async fn merge(&self, address: &Address, patch: &Value) -> Result<Object, Fault> {
        let request = address.request().patch(&address.id.name, &PatchParams::default(), &Patch::Merge(patch));
        Ok(Object(self.call(format!("update {}", address.id), request, &[]).await?.unwrap_or_default()))
    }

    /// Only if it is still as `live` shows it: another add-on may just have taken it over.
    pub async fn delete(&self, address: &Address, live: &Object) -> Result<(), Fault> {
        let [uid, resource_version] =
            ["/metadata/uid", "/metadata/resourceVersion"].map(|it| Some(live.text(it).into()));
        let params = DeleteParams::background().preconditions(Preconditions { uid, resource_version });
        let request = address.request().delete(&address.id.name, &params);
        if self.call(format!("delete {}", address.id), request, &[404, 409]).await?.is_some() {
            tracing::info!("deleted {}", address.id);
        }
        Ok(())
    }
}

async fn within<T>(deadline: Duration, action: &str, work: impl Future<Output = T>) -> Result<T, Fault> {
    let timed_out = |_| Fault::unreachable(format!("cannot {action}: timed out after {} s", deadline.as_secs()));
    tokio::time::timeout(deadline, work).await.map_err(timed_out)
}

fn fault(action: &str, error: &Error, has_secret_objects: bool) -> Fault {
    let Error::Api(status) = error else {
        return Fault::unreachable(format!("cannot {action}: {}", root_cause(error)));
    };
    let detail = if has_secret_objects && status.code != 403 {
        let causes = status.details.iter().flat_map(|details| &details.causes);
        let fields: String = causes.filter(|it| !it.field.is_empty()).map(|it| format!(", {}", it.field)).collect();
        format!("error {}{fields}; details are hidden as they may quote a Secret; use kubectl to see them", status.code)
    } else {
        status.message.clone()
    };
    let message = format!("cannot {action}: {detail}");
    match status.code {
        _ if rudderpost_apply::is_schema_mismatch(status) => Fault::new("Refused", message),
        401 | 408 | 409 | 429 | 500.. => Fault::transient(message),
        403 => Fault::new("Forbidden", message),
        _ => Fault::new("Refused", message),
    }
}
