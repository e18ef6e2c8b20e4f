//! What `docker login` and `podman login` have stored.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use secrecy::SecretString;
use serde::Deserialize;
use tokio::io::AsyncWriteExt;

use crate::reference::DOCKER_HUB;

/// Long enough to unlock a keyring.
const HELPER_TIMEOUT: Duration = Duration::from_secs(60);
/// The name under which Docker stores Docker Hub.
const DOCKER_HUB_SERVER: &str = "https://index.docker.io/v1/";

pub(super) enum Credentials {
    Password {
        user: String,
        password: SecretString,
    },
    /// An OAuth 2 refresh token.
    IdentityToken(SecretString),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AuthFile {
    auths: BTreeMap<String, Login>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Login {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
}

/// Those of Podman, then Docker's. They need not exist.
pub fn default_auth_files() -> Vec<PathBuf> {
    let folder = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let in_home = |name| folder("HOME").map(|home| home.join(name));
    let podman = [folder("XDG_RUNTIME_DIR"), folder("XDG_CONFIG_HOME").or_else(|| in_home(".config"))];
    let docker = folder("DOCKER_CONFIG").or_else(|| in_home(".docker"));
    let podman = podman.into_iter().flatten().map(|folder| folder.join("containers/auth.json"));
    podman.chain(docker.map(|folder| folder.join("config.json"))).collect()
}

pub(super) fn canonical_host(host: &str) -> &str {
    if matches!(host, "index.docker.io" | "registry-1.docker.io") { DOCKER_HUB } else { host }
}

/// With the file that they come from.
pub(super) async fn find<'a>(
    files: &'a [PathBuf],
    host: &str,
    repository: &str,
) -> Result<Option<(Credentials, &'a Path)>, String> {
    for path in files {
        let found = match std::fs::read(path) {
            Ok(bytes) => find_in(&bytes, canonical_host(host), repository).await,
            Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
            Err(cause) => Err(cause.to_string()),
        };
        if let Some(credentials) = found.map_err(|cause| format!("{}: {cause}", path.display()))? {
            return Ok(Some((credentials, path)));
        }
    }
    Ok(None)
}

async fn find_in(bytes: &[u8], host: &str, repository: &str) -> Result<Option<Credentials>, String> {
    // serde's own message would quote the value.
    let file: AuthFile = serde_json::from_slice(bytes)
        .map_err(|cause| format!("line {} is not in the format that `docker login` writes", cause.line()))?;
    let own_helper = file.cred_helpers.iter().find(|(key, _)| match_length(key, host, repository).is_some());
    let helper = own_helper.map_or(&file.creds_store, |(_, helper)| helper);
    let logins = file.auths.iter().filter_map(|(key, login)| Some((match_length(key, host, repository)?, login)));
    let stored = logins.max_by_key(|(length, _)| *length).map(|(_, login)| login.credentials()).transpose()?.flatten();
    if helper.is_empty() || (stored.is_some() && own_helper.is_none()) {
        return Ok(stored);
    }
    let program = format!("docker-credential-{helper}");
    let server = if host == DOCKER_HUB { DOCKER_HUB_SERVER } else { host };
    let answer = tokio::time::timeout(HELPER_TIMEOUT, run_helper(&program, server)).await;
    let answer = answer.unwrap_or_else(|_| Err(format!("timed out after {HELPER_TIMEOUT:?}")));
    Ok(answer.map_err(|cause| format!("the credential helper {program} failed: {cause}"))?.or(stored))
}

/// How closely a key matches, if it does. Podman's keys may name a part of a registry; Docker's may be URLs.
fn match_length(key: &str, host: &str, repository: &str) -> Option<usize> {
    let (key_host, prefix) = match key.split_once("://") {
        Some((_, url)) => (url.split('/').next()?, ""),
        None => key.trim_end_matches('/').split_once('/').unwrap_or((key.trim_end_matches('/'), "")),
    };
    let is_below = prefix.is_empty() || Path::new(repository).starts_with(prefix);
    (canonical_host(key_host) == host && is_below).then_some(prefix.len())
}

impl Login {
    fn credentials(&self) -> Result<Option<Credentials>, String> {
        let password =
            |user: &str, password: &str| Credentials::Password { user: user.into(), password: password.into() };
        if !self.identitytoken.is_empty() {
            return Ok(Some(Credentials::IdentityToken(self.identitytoken.as_str().into())));
        }
        if self.auth.is_empty() {
            return Ok((!self.username.is_empty()).then(|| password(&self.username, &self.password)));
        }
        let decoded = BASE64_STANDARD.decode(self.auth.trim()).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let pair = decoded.as_deref().and_then(|text| text.split_once(':'));
        let (user, secret) = pair.ok_or("`auth` must be USER:PASSWORD in base64")?;
        Ok(Some(password(user, secret)))
    }
}

async fn run_helper(program: &str, server: &str) -> Result<Option<Credentials>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }

    let mut command = tokio::process::Command::new(program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().map_err(|cause| cause.to_string())?;
    if let Some(mut input) = child.stdin.take() {
        // If it has ended already, its status says why.
        let _ = input.write_all(server.as_bytes()).await;
    }
    let output = child.wait_with_output().await.map_err(|cause| cause.to_string())?;
    if !output.status.success() {
        let has_none = String::from_utf8_lossy(&output.stdout).contains("credentials not found");
        return if has_none { Ok(None) } else { Err(output.status.to_string()) };
    }
    let Answer { username, secret } =
        serde_json::from_slice(&output.stdout).map_err(|_| "its output is not JSON with Username and Secret")?;
    Ok(match username.as_str() {
        _ if secret.is_empty() => None,
        "<token>" => Some(Credentials::IdentityToken(secret.into())),
        _ => Some(Credentials::Password { user: username, password: secret.into() }),
    })
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn the_closest_key_gives_the_login_and_no_other_registry_gets_it() {
        let file = json!({"auths": {
            "https://index.docker.io/v1/": {"auth": BASE64_STANDARD.encode("hub:a:b")},
            "r.example.com": {"username": "all", "password": "p"},
            "r.example.com/team": {"username": "team", "password": "p"},
            "t.example.com": {"auth": BASE64_STANDARD.encode("0:"), "identitytoken": "refresh"},
            "empty.example.com": {},
        }});
        for (host, repository, expected) in [
            ("registry-1.docker.io", "library/nginx", "hub a:b"),
            ("r.example.com", "team/app", "team p"),
            ("r.example.com", "teams/app", "all p"),
            ("t.example.com", "app", "refresh"),
            ("r.example.com:5000", "app", "none"),
            ("example.com", "app", "none"),
            ("empty.example.com", "app", "none"),
        ] {
            let found = match find_in(file.to_string().as_bytes(), canonical_host(host), repository).await.unwrap() {
                Some(Credentials::Password { user, password }) => format!("{user} {}", password.expose_secret()),
                Some(Credentials::IdentityToken(token)) => token.expose_secret().into(),
                None => "none".into(),
            };
            assert_eq!(found, expected, "{host}/{repository}");
        }
    }

    #[tokio::test]
    async fn errors_do_not_quote_the_file() {
        for (file, expected) in [
            ("{\n\"auths\": {\"r\": \"hunter2\"}}", "line 2 is not"),
            (r#"{"auths": {"r": {"auth": "me:hunter2"}}}"#, "in base64"),
        ] {
            let error = find_in(file.as_bytes(), "r", "app").await.err().unwrap();
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
    }
}
