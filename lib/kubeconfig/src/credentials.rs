//! What a user shows the API server, for as long as that holds.

use std::io::{ErrorKind, IsTerminal};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use rustls::sign::CertifiedKey;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::{Error, tls};

/// The kubelet replaces a Pod's token long before it expires.
const TOKEN_FILE_LIFE: SignedDuration = SignedDuration::from_secs(60);

#[derive(Default)]
pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    /// From a plugin.
    pub identity: Option<Arc<CertifiedKey>>,
    pub expires: Option<Timestamp>,
}

/// It blocks while a plugin runs, which may wait for the user.
pub fn obtain(user: &AuthInfo) -> Result<Credentials, Error> {
    let of_user = |problem: String| Error(format!("the user has {problem}"));
    let (authorization, expires) = match user {
        AuthInfo { token_file: Some(path), .. } => (from_file(path.as_ref()), Some(Timestamp::now() + TOKEN_FILE_LIFE)),
        AuthInfo { token: Some(token), .. } => (bearer(token.expose_secret()), None),
        AuthInfo { username: Some(name), password, .. } => {
            let password = password.as_ref().map_or("", ExposeSecret::expose_secret);
            (header("Basic", &BASE64_STANDARD.encode(format!("{name}:{password}"))), None)
        }
        AuthInfo { exec: Some(plugin), .. } => {
            let command = plugin.command.as_deref().unwrap_or_default();
            return run(command, plugin).map_err(|problem| Error(format!("the credential plugin {command} {problem}")));
        }
        _ => return Ok(Credentials::default()),
    };
    Ok(Credentials { authorization: Some(authorization.map_err(of_user)?), identity: None, expires })
}

/// This error and the next complete the sentence "it has …".
pub fn bearer(token: &str) -> Result<HeaderValue, String> {
    header("Bearer", token.trim())
}

pub fn from_file(path: &Path) -> Result<HeaderValue, String> {
    bearer(
        &std::fs::read_to_string(path)
            .map_err(|cause| format!("an unreadable tokenFile {}: {cause}", path.display()))?,
    )
}

fn header(scheme: &str, secret: &str) -> Result<HeaderValue, String> {
    let value = HeaderValue::try_from(format!("{scheme} {secret}"));
    let mut value = value.map_err(|_| "a token with a line break or a control character in it")?;
    value.set_sensitive(true);
    Ok(value)
}

/// No error quotes the plugin's output, which holds the credential. What it has to say goes to standard error.
fn run(program: &str, plugin: &ExecConfig) -> Result<Credentials, String> {
    let has_terminal = std::io::stdin().is_terminal();
    let is_interactive = match plugin.interactive_mode {
        Some(ExecInteractiveMode::Always) if !has_terminal => return Err("needs a terminal, and there is none".into()),
        Some(ExecInteractiveMode::Never) => false,
        _ => has_terminal,
    };
    let mut spec = json!({"interactive": is_interactive});
    plugin.cluster.iter().for_each(|cluster| spec["cluster"] = json!(cluster));
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let variables = plugin.env.iter().flatten().filter_map(|it| it.get("name").zip(it.get("value")));
    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", request.to_string());
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() }).stderr(Stdio::inherit());
    let output = command.output().map_err(|cause| match (cause.kind(), &plugin.install_hint) {
        (ErrorKind::NotFound, Some(hint)) => {
            format!("is not installed. {}", hint.split_whitespace().collect::<Vec<_>>().join(" "))
        }
        (ErrorKind::NotFound, None) => "is not installed".into(),
        _ => format!("does not start: {cause}"),
    })?;
    if !output.status.success() {
        return Err(format!("ended with {}", output.status));
    }
    let answer = rudderpost_manifest::decode(&output.stdout).ok();
    let answer =
        answer.and_then(|text| Some(rudderpost_manifest::documents(&text).into_iter().next()?.ok()?.to_json()));
    let status = &answer.unwrap_or(Value::Null)["status"];
    let text = |field: &str| status[field].as_str().filter(|text| !text.is_empty());
    let pair = text("clientCertificateData").zip(text("clientKeyData"));
    if pair.is_none() && text("token").is_none() {
        return Err("has printed no ExecCredential with a token or a certificate".into());
    }
    let identity = pair.map(|(certificate, key)| tls::identity(certificate.as_bytes(), key.as_bytes())).transpose();
    let expires = text("expirationTimestamp").map(str::parse).transpose();
    Ok(Credentials {
        authorization: text("token").map(bearer).transpose().map_err(|problem| format!("has printed {problem}"))?,
        identity: identity.map_err(|problem| format!("has printed {problem}"))?,
        expires: expires.map_err(|_| "has printed an expirationTimestamp that is not an RFC 3339 time")?,
    })
}
