//! The REST form of Yandex Cloud's API, in which every change is an operation. Its JSON is protobuf's: what is empty is
//! left out, and large numbers are text.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rudderpost_vm::http::{self, Http, MAX_PAGES, Method, Reply};
use rudderpost_vm::{Cause, Credentials, Fault, Result, Task, TaskState, TokenCache};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::api::ClusterSettings;
use crate::key::Key;

const DEFAULT_URL: &str = "https://{service}.api.cloud.yandex.net";
const SECRET_FIELDS: &[&str] = &["jwt", "iamToken", "user-data"];
/// A token is valid for up to 12 hours, and the cloud recommends a new one every hour.
const TOKEN_LIFETIME: Duration = Duration::from_secs(3600);
const PAGE_SIZE: &str = "1000";

/// A service, and the name of one of its collections.
pub type Collection = (&'static str, &'static str);
pub const INSTANCES: Collection = ("compute", "instances");
pub const BALANCERS: Collection = ("load-balancer", "networkLoadBalancers");
pub const TARGET_GROUPS: Collection = ("load-balancer", "targetGroups");

/// The label that holds the mark.
pub const OWNER: &str = "rudderpost-owner";
pub type Labels = BTreeMap<String, String>;

#[derive(Deserialize)]
struct Operation {
    id: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    done: bool,
    error: Option<Status>,
}

/// As in gRPC.
#[derive(Deserialize)]
struct Status {
    code: i32,
    #[serde(default)]
    message: String,
}

impl Status {
    /// Where the code says more than the HTTP status.
    fn cause(&self) -> Option<Cause> {
        match self.code {
            // ALREADY_EXISTS, FAILED_PRECONDITION and ABORTED come of an operation that is still running.
            6 | 9 | 10 => Some(Cause::CloudUnavailable),
            8 if self.message.to_lowercase().contains("resources") => Some(Cause::QuotaExceeded),
            16 => Some(Cause::InvalidCredentials),
            _ => None,
        }
    }
}

pub struct Client {
    http: Http,
    url: String,
    pub folder: String,
    key: Key,
    login: TokenCache<String>,
}

impl Client {
    pub fn new(site: &ClusterSettings, credentials: &Credentials) -> Result<Self> {
        Ok(Self {
            http: credentials.http(SECRET_FIELDS)?,
            url: site.api_url.as_deref().unwrap_or(DEFAULT_URL).to_owned(),
            folder: site.folder_id.clone(),
            key: Key::read(credentials)?,
            login: TokenCache::new(TOKEN_LIFETIME),
        })
    }

    fn url(&self, service: &str, path: &[&str], query: &[(&str, &str)]) -> Result<http::Url> {
        http::url(&self.url.replace("{service}", service), path, query)
    }

    async fn log_in(&self) -> Result<String> {
        let url = self.url("iam", &["iam", "v1", "tokens"], &[])?;
        let body = json!({"jwt": self.key.sign(url.as_str(), Timestamp::now())?});
        let reply =
            self.http.send(self.http.request(Method::POST, url).json(&body)).await?.error_for_status(classify)?;
        reply.json::<Value>()?["iamToken"].as_str().map(Into::into).ok_or_else(|| reply.unreadable())
    }

    pub async fn ensure_login(&self) -> Result<()> {
        self.login.token(self.log_in()).await.map(drop)
    }

    async fn call(&self, method: Method, url: http::Url, body: Option<&Value>) -> Result<Reply> {
        let (method, url) = (&method, &url);
        let send = |token: Arc<String>| async move {
            let request = self.http.request(method.clone(), url.clone()).bearer_auth(token);
            self.http.send_json(request, body).await?.error_for_status(classify)
        };
        self.login.call(|| self.log_in(), send).await
    }

    fn locate(&self, (service, name): Collection, id: Option<&str>, query: &[(&str, &str)]) -> Result<http::Url> {
        self.url(service, &[&[service, "v1", name], id.as_slice()].concat(), query)
    }

    pub async fn get<T: DeserializeOwned>(&self, collection: Collection, id: &str) -> Result<Option<T>> {
        let reply = http::optional(self.call(Method::GET, self.locate(collection, Some(id), &[])?, None).await)?;
        reply.map(|reply| reply.json()).transpose()
    }

    /// Those in the folder. A `name` must need no quoting.
    pub async fn list<T: DeserializeOwned>(&self, collection: Collection, name: Option<&str>) -> Result<Vec<T>> {
        let (mut all, mut token) = (Vec::new(), String::new());
        let filter = name.map(|name| format!("name=\"{name}\"")).unwrap_or_default();
        for _ in 0..MAX_PAGES {
            let mut query =
                vec![("folderId", &*self.folder), ("pageSize", PAGE_SIZE), ("filter", &filter), ("pageToken", &token)];
            query.retain(|(_, value)| !value.is_empty());
            let reply = self.call(Method::GET, self.locate(collection, None, &query)?, None).await?;
            let page: Map<String, Value> = reply.json()?;
            if let Some(items) = page.get(collection.1) {
                all.extend(Vec::<T>::deserialize(items).map_err(|_| reply.unreadable())?);
            }
            token = page.get("nextPageToken").and_then(Value::as_str).unwrap_or_default().to_owned();
            if token.is_empty() {
                return Ok(all);
            }
        }
        Err(Fault::unavailable(format!("Yandex Cloud's list of {} has more than {MAX_PAGES} pages", collection.1)))
    }

    /// `id` may end in a verb, as in `ID:start`.
    pub async fn change(
        &self,
        method: Method,
        collection: Collection,
        id: Option<&str>,
        body: Option<Value>,
    ) -> Result<Task> {
        let reply = self.call(method, self.locate(collection, id, &[])?, body.as_ref()).await?;
        Ok(Some(reply.json::<Operation>()?.id))
    }

    pub async fn delete(&self, collection: Collection, id: &str) -> Result<Task> {
        Ok(http::optional(self.change(Method::DELETE, collection, Some(id), None).await)?.flatten())
    }

    pub async fn task_state(&self, id: &str) -> Result<TaskState> {
        let reply =
            http::optional(self.call(Method::GET, self.url("operation", &["operations", id], &[])?, None).await)?;
        Ok(match reply.map(|reply| reply.json::<Operation>()).transpose()? {
            Some(Operation { done: false, .. }) => TaskState::Running,
            Some(Operation { error: Some(error), description, .. }) => {
                let cause = match error.code {
                    8 => Cause::QuotaExceeded,
                    // DEADLINE_EXCEEDED, INTERNAL and UNAVAILABLE.
                    4 | 13 | 14 => Cause::CloudUnavailable,
                    _ => error.cause().unwrap_or(Cause::CloudRefused),
                };
                let message = format!("Yandex Cloud operation \"{description}\" failed: {}", error.message);
                TaskState::Failed(Fault::new(cause, message))
            }
            _ => TaskState::Done,
        })
    }
}

fn classify(reply: &Reply) -> Fault {
    // A proxy's 404 does not say that anything is gone.
    let Ok(status) = reply.json::<Status>() else { return reply.fault(None).with_status(None) };
    status.cause().into_iter().fold(reply.fault(Some(&status.message)), Fault::with_cause)
}
