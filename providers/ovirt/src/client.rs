//! The engine's REST API, version 4, in XML.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rudderpost_vm::http::{self, Http, Method, Reply};
use rudderpost_vm::xml::Element;
use rudderpost_vm::{Cause, Credentials, Fault, Result, Task, TaskState, TokenCache};
use serde_json::Value;

const SECRET_FIELDS: &[&str] = &["password", "access_token", "custom_script", "root_password"];
/// A token lasts for as long as it is used, and is renewed when it is refused.
const TOKEN_LIFETIME: Duration = Duration::from_secs(365 * 86400);
/// The engine has no codes for these.
const OUT_OF_CAPACITY: [&str; 3] = ["quota", "low disk space", "no host that satisfies"];

pub struct Client {
    http: Http,
    pub origin: String,
    form: String,
    login: TokenCache<String>,
}

impl Client {
    pub fn new(url: &str, credentials: &Credentials) -> Result<Self> {
        let field =
            |key| credentials.text(key).map(|text| format!("{key}={}", utf8_percent_encode(text, NON_ALPHANUMERIC)));
        Ok(Self {
            http: credentials.http(SECRET_FIELDS)?,
            origin: http::url(url, &[], &[])?.origin().ascii_serialization(),
            form: format!("grant_type=password&scope=ovirt-app-api&{}&{}", field("username")?, field("password")?),
            login: TokenCache::new(TOKEN_LIFETIME),
        })
    }

    async fn log_in(&self) -> Result<String> {
        let url = http::url(&self.origin, &["ovirt-engine", "sso", "oauth", "token"], &[])?;
        let request = self.http.request(Method::POST, url).header("Accept", "application/json");
        let request = request.header("Content-Type", "application/x-www-form-urlencoded").body(self.form.clone());
        let reply = self.http.send(request).await?;
        let answer: Value = reply.json().unwrap_or_default();
        match (answer["access_token"].as_str(), answer["error_description"].as_str().or(answer["error"].as_str())) {
            (Some(token), _) => self.check_rights(token).await.map(|()| token.to_owned()),
            (None, detail @ Some(_)) if reply.status < 500 => {
                Err(reply.fault(detail).with_cause(Cause::InvalidCredentials))
            }
            (None, detail) => Err(if reply.is_success() { reply.unreadable() } else { reply.fault(detail) }),
        }
    }

    /// Only an administrator sees failed jobs, and can tell a hidden VM from a deleted one.
    async fn check_rights(&self, token: &str) -> Result<()> {
        let reply = self.send(token, Method::GET, &["jobs"], &[("search", "correlation_id=rudderpost")], None).await?;
        if !reply.is_success() && error_detail(&reply).is_some_and(|detail| detail.contains("permission")) {
            let message =
                format!("the account needs an administrator role, such as ClusterAdmin. {}", classify(&reply));
            return Err(Fault::new(Cause::InvalidCredentials, message));
        }
        reply.error_for_status(classify).map(drop)
    }

    pub async fn ensure_login(&self) -> Result<()> {
        self.login.token(self.log_in()).await.map(drop)
    }

    pub async fn call(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<&Element>,
    ) -> Result<Reply> {
        let method = &method;
        let send = |token: Arc<String>| async move {
            self.send(&token, method.clone(), path, query, body).await?.error_for_status(classify)
        };
        self.login.call(|| self.log_in(), send).await
    }

    async fn send(
        &self,
        token: &str,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<&Element>,
    ) -> Result<Reply> {
        let url = http::url(&self.origin, &[&["ovirt-engine", "api"], path].concat(), query)?;
        let request = self.http.request(method, url).bearer_auth(token).header("Version", "4");
        let mut request = request.header("Accept", "application/xml");
        if let Some(body) = body {
            request = request.header("Content-Type", "application/xml").body(body.to_string());
        }
        self.http.send(request).await
    }

    /// The engine gives all at once. `kind` is the element of one, such as `vm`.
    pub async fn list(&self, kind: &str, path: &[&str], search: Option<&str>) -> Result<Vec<Element>> {
        let reply = self.call(Method::GET, path, search.map(|search| ("search", search)).as_slice(), None).await?;
        let list =
            Some(reply.xml()?).filter(|list| list.name == format!("{kind}s")).ok_or_else(|| reply.unreadable())?;
        Ok(list.all(kind).cloned().collect())
    }

    /// A search ignores case, and takes `_` for any character.
    pub async fn named(&self, kind: &str, name: &str) -> Result<Option<Element>> {
        let found = self.list(kind, &[&format!("{kind}s")], Some(&format!("name={name}"))).await?;
        Ok(found.into_iter().find(|it| it.text_at("name").eq_ignore_ascii_case(name)))
    }

    /// The task is an ID by which the engine's job and events are found.
    pub async fn start_job(&self, method: Method, path: &[&str], body: Option<&Element>) -> Result<Task> {
        let id = format!("rudderpost-{:016x}", rand::random::<u64>());
        self.call(method, path, &[("correlation_id", &id)], body).await.map(|_| Some(id))
    }

    pub async fn task_state(&self, task: &str) -> Result<TaskState> {
        let search = format!("correlation_id={task}");
        let jobs = self.list("job", &["jobs"], Some(&search)).await?;
        let with = |states: &[&str]| jobs.iter().find(|job| states.contains(&job.text_at("status")));
        let Some(failed) = with(&["failed", "aborted"]) else {
            return Ok(if with(&["started"]).is_some() { TaskState::Running } else { TaskState::Done });
        };
        let events = self.list("event", &["events"], Some(&search)).await?;
        let errors = events.iter().filter(|event| event.text_at("severity") == "error");
        let detail = errors.map(|event| event.text_at("description")).collect::<Vec<_>>().join(" ");
        let message = format!("oVirt job \"{}\" failed. {detail}", failed.text_at("description"));
        let cause = if is_out_of_capacity(&detail) { Cause::QuotaExceeded } else { Cause::CloudRefused };
        Ok(TaskState::Failed(Fault::new(cause, message)))
    }
}

fn is_out_of_capacity(detail: &str) -> bool {
    OUT_OF_CAPACITY.iter().any(|words| detail.to_lowercase().contains(words))
}

fn error_detail(reply: &Reply) -> Option<String> {
    // The response to an action has the fault inside.
    let answer = reply.xml().ok()?;
    let fault = answer.at("fault").unwrap_or(&answer);
    Some(fault.at("detail").or(fault.at("reason"))?.text.trim_matches(['[', ']']).to_owned())
}

fn classify(reply: &Reply) -> Fault {
    let detail = error_detail(reply);
    let fault = reply.fault(detail.as_deref());
    if detail.as_deref().is_some_and(is_out_of_capacity) { fault.with_cause(Cause::QuotaExceeded) } else { fault }
}
