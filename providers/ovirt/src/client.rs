//! The engine's REST API, version 4, in XML.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rudderpost_vm::http::{
    Http, Method, Reply, {self},
};
use rudderpost_vm::xml::Element;
use rudderpost_vm::{Cause, Credentials, Fault, Login, Progress, Result, Task};
use serde_json::Value;

use crate::OVirt;

const HIDDEN: &[&str] = &["password", "access_token", "custom_script", "root_password"];
/// A token lasts for as long as it is used, and is renewed when it is refused.
const TOKEN_LIFETIME: Duration = Duration::from_secs(365 * 86400);
/// The engine has no codes for these.
const NO_ROOM: [&str; 3] = ["quota", "low disk space", "no host that satisfies"];

pub struct Client {
    http: Http,
    pub origin: String,
    form: String,
    login: Login<String>,
}

impl Client {
    pub fn new(url: &str, credentials: &Credentials) -> Result<Self> {
        let field =
            |key| credentials.text(key).map(|text| format!("{key}={}", utf8_percent_encode(text, NON_ALPHANUMERIC)));
        Ok(Self {
            http: credentials.http::<OVirt>(HIDDEN)?,
            origin: http::url(url, &[], &[])?.origin().ascii_serialization(),
            form: format!("grant_type=password&scope=ovirt-app-api&{}&{}", field("username")?, field("password")?),
            login: Login::new(TOKEN_LIFETIME),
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
            (None, said @ Some(_)) if reply.status < 500 => Err(reply.fault(said).because(Cause::InvalidCredentials)),
            (None, said) => Err(if reply.is_success() { reply.unreadable() } else { reply.fault(said) }),
        }
    }

    /// Any other account hears of no failed job, and takes a VM that is hidden from it for one that is gone.
    async fn check_rights(&self, token: &str) -> Result<()> {
        match self.send(token, Method::GET, &["jobs"], &[("search", "correlation_id=rudderpost")], None).await {
            Err(fault) if fault.to_string().contains("permission") => Err(Fault::new(
                Cause::InvalidCredentials,
                format!("the account needs an administrator's role, such as ClusterAdmin. {fault}"),
            )),
            other => other.map(drop),
        }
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
        let send = |token: Arc<String>| async move { self.send(&token, method.clone(), path, query, body).await };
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
        checked(self.http.send(request).await?)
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

    pub async fn progress(&self, task: &str) -> Result<Progress> {
        let search = format!("correlation_id={task}");
        let jobs = self.list("job", &["jobs"], Some(&search)).await?;
        let with = |states: &[&str]| jobs.iter().find(|job| states.contains(&job.text_at("status")));
        let Some(failed) = with(&["failed", "aborted"]) else {
            return Ok(if with(&["started"]).is_some() { Progress::Running } else { Progress::Done });
        };
        let events = self.list("event", &["events"], Some(&search)).await?;
        let errors = events.iter().filter(|event| event.text_at("severity") == "error");
        let said = errors.map(|event| event.text_at("description")).collect::<Vec<_>>().join(" ");
        let message = format!("oVirt's job \"{}\" has failed. {said}", failed.text_at("description"));
        Ok(Progress::Failed(Fault::new(
            if has_no_room(&said) { Cause::QuotaExceeded } else { Cause::CloudRefused },
            message,
        )))
    }
}

fn has_no_room(said: &str) -> bool {
    NO_ROOM.iter().any(|words| said.to_lowercase().contains(words))
}

fn checked(reply: Reply) -> Result<Reply> {
    if reply.is_success() {
        return Ok(reply);
    }
    // The answer to an action has the fault inside.
    let answer = reply.xml().unwrap_or_default();
    let fault = answer.at("fault").unwrap_or(&answer);
    let said = fault.at("detail").or(fault.at("reason")).map(|it| it.text.trim_matches(['[', ']']));
    let fault = reply.fault(said);
    Err(if said.is_some_and(has_no_room) { fault.because(Cause::QuotaExceeded) } else { fault })
}
