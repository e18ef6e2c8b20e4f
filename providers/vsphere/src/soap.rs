//! The vSphere Web Services API: a session, method calls, properties and tasks.
//!
//! vCenter insists on the order of elements that its schema gives.

use std::sync::Arc;
use std::time::Duration;

use rudderpost_vm::http::{self, Http, Method, Reply, Url};
use rudderpost_vm::xml::Element;
use rudderpost_vm::{Cause, Credentials, Fault, Result, Task, TaskState, TokenCache};

/// `value` holds each setting of `extraConfig`, the bootstrap data among them.
const SECRET_FIELDS: &[&str] = &["password", "value"];
const ACTION: &str = "urn:vim25/6.7";
/// A session lasts for as long as it is used, and is renewed when it is refused.
const SESSION_LIFETIME: Duration = Duration::from_secs(365 * 86400);
const NOT_FOUND: &str = "ManagedObjectNotFound";

struct Session {
    cookie: String,
    /// The `ServiceContent`.
    content: Element,
}

pub struct Client {
    http: Http,
    url: Url,
    username: String,
    password: String,
    login: TokenCache<Session>,
}

/// The object whose method is called.
#[derive(Clone, Copy)]
pub enum Receiver<'a> {
    /// A field of the `ServiceContent`.
    Service(&'a str),
    Object(&'a Element),
}

pub fn reference(type_: &str, id: &str) -> Element {
    Element::new("obj").with_attribute("type", type_).with_text(id)
}

/// The same reference, as the argument `name`.
pub fn argument(name: &str, object: &Element) -> Element {
    reference(object.attribute("type"), &object.text).renamed(name)
}

impl Client {
    pub fn new(server: &str, credentials: &Credentials) -> Result<Self> {
        let host = server.trim_start_matches("https://").trim_end_matches('/').trim_end_matches("/sdk");
        Ok(Self {
            http: credentials.http(SECRET_FIELDS)?,
            url: http::url(&format!("https://{host}"), &["sdk"], &[])?,
            username: credentials.text("username")?.into(),
            password: credentials.text("password")?.into(),
            login: TokenCache::new(SESSION_LIFETIME),
        })
    }

    /// The answer's element holds any number of `returnval`.
    async fn send(&self, cookie: Option<&str>, this: &Element, call: &Element) -> Result<(Element, Reply)> {
        let method = Element::new(&call.name).with_attribute("xmlns", "urn:vim25");
        let method = method.with([argument("_this", this)]).with(call.children.clone());
        let envelope = Element::new("soapenv:Envelope")
            .with_attribute("xmlns:soapenv", "http://schemas.xmlsoap.org/soap/envelope/")
            .with_attribute("xmlns:xsd", "http://www.w3.org/2001/XMLSchema")
            .with_attribute("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance")
            .with([Element::new("soapenv:Body").with([method])]);
        let request = self.http.request(Method::POST, self.url.clone()).header("SOAPAction", ACTION);
        let request = request.header("Content-Type", "text/xml; charset=utf-8").body(envelope.to_string());
        let request = cookie.into_iter().fold(request, |request, cookie| request.header("Cookie", cookie));
        let is_write = call.name.ends_with("_Task");
        let mut reply = self.http.send(request).await.map_err(|mut fault| {
            fault.in_doubt &= is_write;
            fault
        })?;
        (reply.call, reply.is_write) = (call.name.clone(), is_write);
        let body = reply.xml().ok().and_then(|envelope| envelope.at("Body")?.children.first().cloned());
        match body {
            Some(fault) if fault.name == "Fault" => {
                let detail = fault.at("detail").and_then(|detail| detail.children.first()).cloned().unwrap_or_default();
                let mut refusal =
                    reply.fault(Some(&describe(&detail, fault.text_at("faultstring")))).with_cause(cause(&detail));
                refusal.in_doubt =
                    is_write && refusal.cause == Cause::CloudUnavailable && fault_type(&detail) == "SystemError";
                Err(refusal.with_status((fault_type(&detail) == NOT_FOUND).then_some(404)))
            }
            // Not `Some(404)`: only vCenter's own fault says that an object is gone.
            _ if !reply.is_success() => Err(reply.fault(None).with_status(None)),
            Some(answer) if answer.name == format!("{}Response", call.name) => Ok((answer, reply)),
            _ => Err(reply.unreadable()),
        }
    }

    async fn log_in(&self) -> Result<Session> {
        let instance = reference("ServiceInstance", "ServiceInstance");
        let (answer, reply) = self.send(None, &instance, &Element::new("RetrieveServiceContent")).await?;
        let content = answer.at("returnval").cloned().unwrap_or_default();
        let manager = content.at("sessionManager").ok_or_else(|| reply.unreadable())?;
        let login = Element::new("Login").leaf("userName", &self.username).leaf("password", &self.password);
        let (_, reply) = self.send(None, manager, &login).await?;
        let cookies =
            reply.headers.get_all("set-cookie").iter().filter_map(|value| value.to_str().ok()?.split(';').next());
        Ok(Session { cookie: cookies.collect::<Vec<_>>().join("; "), content })
    }

    pub async fn instance_uuid(&self) -> Result<String> {
        match self.login.token(self.log_in()).await?.content.text_at("about/instanceUuid") {
            "" => Err(Fault::settings("spec.server must be a vCenter; a standalone ESXi host cannot clone VMs")),
            uuid => Ok(uuid.to_owned()),
        }
    }

    /// The first value that the method returns.
    pub async fn call(&self, this: Receiver<'_>, call: Element) -> Result<Option<Element>> {
        let call = &call;
        let send = |session: Arc<Session>| async move {
            let this = match this {
                Receiver::Object(object) => object.clone(),
                Receiver::Service(name) => session.content.at(name).cloned().unwrap_or_default(),
            };
            let (answer, _) = self.send(Some(&session.cookie), &this, call).await?;
            // A read without a session succeeds, and has the fault in the place of each property.
            match answer.at("returnval/objects/missingSet/fault/fault") {
                Some(fault) => Err(Fault::new(
                    cause(fault),
                    format!("vSphere refused to return a property: {}", describe(fault, "")),
                )),
                None => Ok(answer.at("returnval").cloned()),
            }
        };
        self.login.call(|| self.log_in(), send).await
    }

    pub async fn start_task(&self, object: &Element, call: Element) -> Result<Task> {
        Ok(self.call(Receiver::Object(object), call).await?.map(|task| task.text))
    }

    /// An element with a child for each property that is set, named by its path. `None` if the object is gone.
    pub async fn properties(&self, object: &Element, paths: &[&str]) -> Result<Option<Element>> {
        let wanted = Element::new("propSet").leaf("type", object.attribute("type"));
        let wanted = paths.iter().fold(wanted, |wanted, path| wanted.leaf("pathSet", path));
        let spec = Element::new("specSet").with([wanted, Element::new("objectSet").with([argument("obj", object)])]);
        let call = Element::new("RetrievePropertiesEx").with([spec, Element::new("options")]);
        let answer = http::optional(self.call(Receiver::Service("propertyCollector"), call).await)?;
        Ok(answer.map(|result| {
            let result = result.unwrap_or_default();
            let set = result.all("objects").flat_map(|object| object.all("propSet"));
            Element::new("").with(set.filter_map(|it| Some(it.at("val")?.renamed(it.text_at("name")))))
        }))
    }

    pub async fn task_state(&self, task: &str) -> Result<TaskState> {
        let Some(found) = self.properties(&reference("Task", task), &["info"]).await? else {
            return Ok(TaskState::Done);
        };
        Ok(match found.text_at("info/state") {
            "queued" | "running" => TaskState::Running,
            "error" => {
                let fault = found.at("info/error/fault").cloned().unwrap_or_default();
                let detail = describe(&fault, found.text_at("info/error/localizedMessage"));
                let message = format!("vSphere task {} failed: {detail}", found.text_at("info/descriptionId"));
                TaskState::Failed(Fault::new(cause(&fault), message))
            }
            _ => TaskState::Done,
        })
    }
}

fn fault_type(fault: &Element) -> &str {
    match fault.attribute("xsi:type") {
        "" => fault.name.strip_suffix("Fault").unwrap_or(&fault.name),
        type_ => type_,
    }
}

fn describe(fault: &Element, message: &str) -> String {
    let privilege = fault.at("privilegeId").filter(|_| fault_type(fault) == "NoPermission");
    let privilege = privilege.map(|it| format!(" for {}", it.text)).unwrap_or_default();
    format!("{message} ({}{privilege})", fault_type(fault)).trim().to_owned()
}

fn cause(fault: &Element) -> Cause {
    match fault_type(fault) {
        "NotAuthenticated" | "InvalidLogin" => Cause::InvalidCredentials,
        "NoDiskSpace" => Cause::QuotaExceeded,
        type_ if type_.starts_with("Insufficient") => Cause::QuotaExceeded,
        // Most of these come of a call that was made twice, and the next reading shows the first one's work.
        "ConcurrentAccess" | "DuplicateName" | "HostCommunication" | "HostNotConnected" | "InvalidPowerState"
        | "InvalidState" | "SystemError" | "TaskInProgress" | "Timedout" | NOT_FOUND => Cause::CloudUnavailable,
        _ => Cause::CloudRefused,
    }
}
