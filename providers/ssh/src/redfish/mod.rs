//! Reads and switches a server's power through its BMC. The password goes to that one address, and only over verified TLS.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Secret;
use reqwest::{RequestBuilder, StatusCode, Url, redirect};
use rudderpost_https as https;
use rudderpost_runtime::{logging, root_cause, secret_text};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::api::Bmc;
use crate::host::redact;

/// For each request, from connecting to the last byte. BMCs are slow, but not this slow.
const DEADLINE: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const SYSTEMS: &str = "/redfish/v1/Systems";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Trying again cannot help, and may lock the account.
    #[error("{0}")]
    Settings(String),
    #[error("{0}")]
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    On,
    Off,
    /// On its way from one to the other. It may still be running.
    Changing,
}

/// By their names in Redfish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reset {
    On,
    ForceOff,
    GracefulShutdown,
}

pub struct Redfish {
    http: reqwest::Client,
    address: Url,
    username: String,
    password: SecretString,
    secret_name: String,
}

impl Redfish {
    /// `secret` is the one that `credentialsRef` names, if that exists.
    pub fn new(bmc: &Bmc, secret: Option<&Secret>) -> Result<Self, Error> {
        let invalid = |cause: &str| Error::Settings(format!("the SSHHost's spec.bmc cannot be used: {cause}"));
        let address = Url::parse(&bmc.address).ok().filter(|url| url.scheme() == "https");
        let address = address.ok_or_else(|| invalid("address is not an https:// URL"))?;
        let secret_name = bmc.credentials_ref.name.clone();
        let secret = secret.ok_or_else(|| invalid(&format!("Secret {secret_name} does not exist. Create it")))?;
        let text = |key| {
            let value = secret_text(secret, key).map(str::to_owned);
            value.ok_or_else(|| invalid(&format!("Secret {secret_name} has no text under the key {key}. Add it")))
        };
        let origin = address.origin();
        let redirects = redirect::Policy::custom(move |attempt| {
            if attempt.url().origin() == origin && attempt.previous().len() < 4 {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        let builder = reqwest::Client::builder().no_proxy().timeout(DEADLINE).redirect(redirects);
        let builder = https::trust(builder, bmc.ca_bundle.as_deref(), bmc.certificate_sha256.as_deref());
        let builder = builder.map_err(|cause| invalid(&cause))?;
        let http = builder.build().map_err(|error| invalid(&root_cause(&error)))?;
        Ok(Self { http, address, username: text("username")?, password: text("password")?.into(), secret_name })
    }

    pub async fn power(&self) -> Result<Power, Error> {
        match self.system().await?.1["PowerState"].as_str() {
            Some("On") => Ok(Power::On),
            Some("Off") => Ok(Power::Off),
            Some(_) => Ok(Power::Changing),
            None => Err(self.failed("reports no PowerState; check that bmc.address names a system")),
        }
    }

    /// Returns once the BMC has taken the order. Only [`Self::power`] says whether it has been carried out.
    pub async fn reset(&self, reset: Reset) -> Result<(), Error> {
        let (url, system) = self.system().await?;
        let usual = format!("{}/Actions/ComputerSystem.Reset", url.path().trim_end_matches('/'));
        let target = self.link(system["Actions"]["#ComputerSystem.Reset"]["target"].as_str().unwrap_or(&usual))?;
        self.send(self.http.post(target).json(&json!({"ResetType": format!("{reset:?}")}))).await.map(drop)
    }

    async fn system(&self) -> Result<(Url, Value), Error> {
        let mut url = self.address.clone();
        if ["", "/redfish", "/redfish/v1", SYSTEMS].contains(&url.path().trim_end_matches('/')) {
            let listed = self.send(self.http.get(self.link(SYSTEMS)?)).await?;
            let members = listed["Members"].as_array().into_iter().flatten();
            url = match members.filter_map(|member| member["@odata.id"].as_str()).collect::<Vec<_>>()[..] {
                [only] => self.link(only)?,
                [] => return Err(self.failed("lists no system")),
                // A guess could switch off another server.
                [first, ..] => {
                    let advice = format!("Add this server's path to bmc.address, such as {}", redact::line(first));
                    return Err(Error::Settings(self.message(&format!("manages several systems. {advice}"))));
                }
            };
        }
        Ok((url.clone(), self.send(self.http.get(url)).await?))
    }

    fn link(&self, path: &str) -> Result<Url, Error> {
        let url = self.address.join(path).ok().filter(|url| url.origin() == self.address.origin());
        url.ok_or_else(|| self.failed("returned a link to another server, which Rudderpost does not follow"))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Value, Error> {
        let request = request.basic_auth(&self.username, Some(self.password.expose_secret()));
        let request = request.header("Accept", "application/json").build().map_err(|it| self.request_error(&it))?;
        let (method, sent) = (request.method().clone(), Instant::now());
        let url = format!("{}{}", request.url().origin().ascii_serialization(), request.url().path());
        let answer = self.http.execute(request).await;
        logging::trace_http(method.as_str(), url, answer.as_ref().ok().map(|it| it.status().as_u16()), sent.elapsed());
        let mut response = answer.map_err(|it| self.request_error(&it))?;
        let (status, mut body) = (response.status(), Vec::new());
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let advice =
                format!("Correct Secret {}, or give that account the right to switch the power", self.secret_name);
            return Err(Error::Settings(self.message(&format!("refuses the login ({status}). {advice}"))));
        }
        while let Some(chunk) = response.chunk().await.map_err(|error| self.request_error(&error))? {
            body.extend(chunk);
            if body.len() > MAX_ANSWER_BYTES {
                return Err(self.failed("sends an answer of more than 1 MiB"));
            }
        }
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        if status.is_success() {
            return Ok(answer);
        }
        let said =
            answer["error"]["@Message.ExtendedInfo"][0]["Message"].as_str().or(answer["error"]["message"].as_str());
        let detail = said.map(|it| format!(": {}", redact::line(it))).unwrap_or_default();
        Err(self.failed(&format!("answers {status}{detail}")))
    }

    fn request_error(&self, error: &reqwest::Error) -> Error {
        match https::certificate_rejection(error) {
            _ if error.is_timeout() => self.failed(&format!("does not answer within {} seconds", DEADLINE.as_secs())),
            Some(cause) => {
                let advice = "Set bmc.caBundle or bmc.certificateSHA256 to match the BMC's certificate";
                Error::Settings(self.message(&format!("is not trusted: {cause}. {advice}")))
            }
            None => self.failed(&format!("cannot be reached: {}", root_cause(error))),
        }
    }

    fn message(&self, what: &str) -> String {
        format!("the BMC at {} {what}", self.address.origin().ascii_serialization())
    }

    fn failed(&self, what: &str) -> Error {
        Error::Failed(self.message(what))
    }
}

#[cfg(test)]
mod tests;
