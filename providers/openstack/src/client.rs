//! Keystone's token and catalogue, and the calls that all services take alike.

use std::sync::Arc;
use std::time::Duration;

use rudderpost_vm::http::{self, Http, MAX_PAGES, Method, Reply, Url};
use rudderpost_vm::{Cause, Credentials, Fault, Result, TokenCache};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::clouds_yaml::{self, Account};

const SECRET_FIELDS: &[&str] = &["password", "secret", "user_data", "OS-EXT-SRV-ATTR:user_data", "adminPass"];
/// Half of Keystone's default. One that ends sooner is renewed when it is refused.
const TOKEN_LIFETIME: Duration = Duration::from_secs(1800);
/// Pike's, the first in which a server is created with its tags.
const NOVA_VERSION: &str = "2.52";

/// A collection of one service.
#[derive(Clone, Copy)]
pub struct Collection {
    /// Its service's types in the catalogue.
    types: &'static [&'static str],
    /// What the catalogue's URL may lack.
    version: &'static str,
    path: &'static str,
    /// The field that holds a list.
    key: &'static str,
}

impl Collection {
    const fn of(types: &'static [&'static str], version: &'static str, path: &'static str, key: &'static str) -> Self {
        Self { types, version, path, key }
    }

    const fn neutron(path: &'static str, key: &'static str) -> Self {
        Self::of(&["network"], "v2.0", path, key)
    }

    pub const SERVERS: Self = Self::of(&["compute"], "v2.1", "servers", "servers");
    pub const FLAVORS: Self = Self::of(&["compute"], "v2.1", "flavors", "flavors");
    pub const ZONES: Self = Self::of(&["compute"], "v2.1", "os-availability-zone", "availabilityZoneInfo");
    pub const IMAGES: Self = Self::of(&["image"], "v2", "images", "images");
    pub const VOLUMES: Self = Self::of(&["volumev3", "block-storage"], "v3", "volumes", "volumes");
    pub const NETWORKS: Self = Self::neutron("networks", "networks");
    pub const PORTS: Self = Self::neutron("ports", "ports");
    pub const SECURITY_GROUPS: Self = Self::neutron("security-groups", "security_groups");
    pub const FLOATING_IPS: Self = Self::neutron("floatingips", "floatingips");
}

#[derive(Deserialize)]
pub struct Resource {
    pub id: String,
}

#[derive(Deserialize)]
struct Issued {
    token: Token,
}

#[derive(Deserialize)]
struct Token {
    #[serde(skip)]
    value: String,
    project: Resource,
    catalog: Vec<Service>,
}

#[derive(Deserialize)]
struct Service {
    #[serde(rename = "type")]
    type_: String,
    endpoints: Vec<ServiceEndpoint>,
}

#[derive(Deserialize)]
struct ServiceEndpoint {
    interface: String,
    region_id: Option<String>,
    url: String,
}

pub struct Client {
    http: Http,
    account: Account,
    login: TokenCache<Token>,
}

impl Client {
    pub fn new(credentials: &Credentials, cloud: Option<&str>) -> Result<Self> {
        let account = clouds_yaml::read(credentials, cloud)?;
        Ok(Self { http: credentials.http(SECRET_FIELDS)?, account, login: TokenCache::new(TOKEN_LIFETIME) })
    }

    async fn log_in(&self) -> Result<Token> {
        let url = versioned(&self.account.auth_url, "v3", &["auth", "tokens"], &[])?;
        let request = self.http.request(Method::POST, url).json(&self.account.request);
        let reply = self.http.send(request).await?.error_for_status(classify)?;
        let value = reply.headers.get("x-subject-token").and_then(|value| value.to_str().ok());
        Ok(Token { value: value.ok_or_else(|| reply.unreadable())?.into(), ..reply.json::<Issued>()?.token })
    }

    pub async fn project(&self) -> Result<String> {
        Ok(self.login.token(self.log_in()).await?.project.id.clone())
    }

    pub async fn region(&self) -> Result<String> {
        let token = self.login.token(self.log_in()).await?;
        Ok(self.endpoint(&token, Collection::SERVERS)?.region_id.clone().unwrap_or_default())
    }

    fn endpoint<'a>(&self, token: &'a Token, collection: Collection) -> Result<&'a ServiceEndpoint> {
        let Account { region, interface, .. } = &self.account;
        let services = token.catalog.iter().filter(|service| collection.types.contains(&service.type_.as_str()));
        let fits = |it: &&ServiceEndpoint| it.interface == *interface && (region.is_none() || it.region_id == *region);
        let found: Vec<_> = services.flat_map(|service| &service.endpoints).filter(fits).collect();
        match found.first() {
            Some(first) if found.iter().all(|other| other.region_id == first.region_id) => Ok(first),
            Some(_) => Err(Fault::settings("OpenStack has several regions; set region_name in clouds.yaml")),
            None => Err(Fault::settings(format!(
                "OpenStack's service catalog has no {interface} endpoint of type {}; check region_name and interface \
                 in clouds.yaml",
                collection.types[0]
            ))),
        }
    }

    pub async fn call(
        &self,
        method: Method,
        (collection, path): (Collection, &[&str]),
        query: &[(&str, &str)],
        body: Option<&Value>,
    ) -> Result<Reply> {
        let (method, path) = (&method, &[&[collection.path], path].concat());
        let send = |token: Arc<Token>| async move {
            let url = versioned(&self.endpoint(&token, collection)?.url, collection.version, path, query)?;
            let request = self.http.request(method.clone(), url).header("X-Auth-Token", &token.value);
            let request =
                request.header("Accept", "application/json").header("X-OpenStack-Nova-API-Version", NOVA_VERSION);
            self.http.send_json(request, body).await?.error_for_status(classify)
        };
        self.login.call(|| self.log_in(), send).await
    }

    /// Every page. The links to them are not followed, since they often name a host behind a proxy.
    pub async fn list<T: DeserializeOwned>(
        &self,
        collection: Collection,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Vec<T>> {
        let (mut all, mut marker) = (Vec::new(), None::<String>);
        for _ in 0..MAX_PAGES {
            let query: Vec<_> = query.iter().copied().chain(marker.as_deref().map(|last| ("marker", last))).collect();
            let reply = self.call(Method::GET, (collection, path), &query, None).await?;
            let page: Value = reply.json()?;
            let items = &page[collection.key];
            all.extend(Vec::<T>::deserialize(items).map_err(|_| reply.unreadable())?);
            let mut links = page[format!("{}_links", collection.key)].as_array().into_iter().flatten();
            let has_more = page["next"].is_string() || links.any(|link| link["rel"] == "next");
            marker = items.as_array().and_then(|items| items.last()?["id"].as_str()).map(Into::into);
            if !has_more || marker.is_none() {
                return Ok(all);
            }
        }
        Err(Fault::unavailable(format!("OpenStack's list of {} has more than {MAX_PAGES} pages", collection.path)))
    }

    /// The one resource that has this ID or name. `scope` narrows a search by name.
    pub async fn resolve<T: DeserializeOwned>(
        &self,
        collection: Collection,
        what: &str,
        scope: &[(&str, &str)],
    ) -> Result<T> {
        let is_id = what.len() == 36 && what.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
        let query = if is_id { vec![("id", what)] } else { [&[("name", what)], scope].concat() };
        exactly_one(self.list(collection, &[], &query).await?, collection, what)
    }

    /// Returns the new ID. `kind` is the field around the resource, in the request and in the response.
    pub async fn create(&self, collection: Collection, kind: &str, resource: Value) -> Result<String> {
        let reply = self.call(Method::POST, (collection, &[]), &[], Some(&serde_json::json!({kind: resource}))).await?;
        reply.json::<Value>()?[kind]["id"].as_str().map(Into::into).ok_or_else(|| reply.unreadable())
    }

    pub async fn delete(&self, collection: Collection, id: &str) -> Result<()> {
        http::optional(self.call(Method::DELETE, (collection, &[id]), &[], None).await).map(drop)
    }
}

pub fn exactly_one<T>(mut found: Vec<T>, collection: Collection, what: &str) -> Result<T> {
    let refusal = match (found.pop(), found.len()) {
        (Some(one), 0) => return Ok(one),
        (Some(_), _) => format!("several OpenStack {} are named {what}; use the ID instead", collection.path),
        (None, _) => format!("OpenStack has no {what} among the {} visible to this project", collection.path),
    };
    Err(Fault::refused(refusal))
}

fn versioned(base: &str, version: &str, path: &[&str], query: &[(&str, &str)]) -> Result<Url> {
    let has_version = base.split('/').skip(3).any(|segment| segment.starts_with(&version[..2]));
    http::url(base, &[if has_version { &[][..] } else { std::slice::from_ref(&version) }, path].concat(), query)
}

fn classify(reply: &Reply) -> Fault {
    // Each service wraps its message in a field of another name.
    let answer: Value = reply.json().unwrap_or_default();
    let mut places = [&answer].into_iter().chain(answer.as_object().into_iter().flat_map(|fields| fields.values()));
    let detail = places.find_map(|place| place["message"].as_str());
    let fault = reply.fault(detail);
    let is_full = reply.status == 413 || detail.is_some_and(|detail| detail.contains("No more IP addresses"));
    if is_full && detail.is_some() { fault.with_cause(Cause::QuotaExceeded) } else { fault }
}
