//! From one context to the settings of a client.

use std::collections::HashMap;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::Config;
use kube::config::{AuthInfo, ExecAuthCluster, ExecConfig};
use rudderpost_manifest::Node;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use crate::file::{Entry, Kubeconfig};
use crate::{Error, credentials, proxy, tls};

impl Kubeconfig {
    pub fn select(&self, context: &str) -> Result<Config, Error> {
        let context = self.find("context", context)?.ok_or_else(|| Error(format!("there is no context {context}")))?;
        let name = context.text("cluster").ok_or_else(|| context.error("names no cluster"))?;
        let cluster = self.find("cluster", name)?;
        let cluster =
            cluster.ok_or_else(|| context.error(format!("names the cluster {name}, which is not defined")))?;
        // Without one, kubectl calls anonymously.
        let user = context.text("user").map(|name| self.find("user", name)).transpose()?.flatten();

        let authority = cluster.content("certificate-authority")?;
        let mut auth_info = user.map(auth_info).transpose()?.unwrap_or_default();
        let accepts_any = cluster.flag("insecure-skip-tls-verify");
        let speaks_tls = authority.is_some() || accepts_any || auth_info.client_certificate_data.is_some();
        let server = match cluster.text("server").ok_or_else(|| cluster.error("has no server"))?.trim() {
            url if url.contains("://") => url.to_owned(),
            address => format!("{}://{address}", if speaks_tls { "https" } else { "http" }),
        };
        let url = server.parse::<http::Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let mut config = Config::new(url.ok_or_else(|| cluster.error("has a server that is not an http(s) URL"))?);
        if let Some(pem) = &authority {
            let found: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().map(|it| it.to_vec()).collect();
            let found = Some(found).filter(|found| !found.is_empty());
            config.root_cert = Some(found.ok_or_else(|| cluster.error("has a CA that holds no PEM certificate"))?);
        }
        if let Some(text) = cluster.text("proxy-url") {
            let problem = "has a proxy-url that is not an http://, https:// or socks5:// URL";
            config.proxy_url = Some(proxy::parse(text).ok_or_else(|| cluster.error(problem))?);
        }
        config.accept_invalid_certs = accepts_any;
        config.tls_server_name = cluster.text("tls-server-name").map(Into::into);
        config.default_namespace = context.text("namespace").unwrap_or("default").into();
        if let Some(exec) = auth_info.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
            exec.cluster = Some(ExecAuthCluster {
                server: Some(server),
                insecure_skip_tls_verify: Some(accepts_any),
                certificate_authority_data: authority,
                proxy_url: cluster.text("proxy-url").map(Into::into),
                tls_server_name: config.tls_server_name.clone(),
                config: plugin_settings(cluster),
            });
        }
        // kubectl sends no credential in the clear.
        if config.cluster_url.scheme_str() == Some("https") {
            config.auth_info = auth_info;
        }
        Ok(config)
    }
}

fn plugin_settings(cluster: &Entry) -> Option<serde_json::Value> {
    let is_for_plugin = |it: &&Node| it.text_at(&["name"]) == Some("client.authentication.k8s.io/exec");
    items(cluster.body.get("extensions")).iter().find(is_for_plugin)?.get("extension").map(Node::to_json)
}

fn items(list: Option<&Node>) -> &[Node] {
    list.map_or(&[], Node::items)
}

fn texts(list: Option<&Node>) -> Vec<String> {
    items(list).iter().map(|item| item.text_at(&[]).unwrap_or_default().to_owned()).collect()
}

fn auth_info(user: &Entry) -> Result<AuthInfo, Error> {
    let text = |field: &str| user.text(field).map(str::to_owned);
    let mut info = AuthInfo {
        username: text("username"),
        password: text("password").map(Into::into),
        impersonate: text("as"),
        impersonate_uid: text("as-uid"),
        impersonate_groups: Some(texts(user.body.get("as-groups"))),
        impersonate_user_extra: user.body.get("as-user-extra").and_then(|it| serde_json::from_value(it.to_json()).ok()),
        ..Default::default()
    };
    if let Some(certificate) = user.content("client-certificate")? {
        let key = user.content("client-key")?.ok_or_else(|| user.error("has a client certificate, but no key"))?;
        tls::identity(&certificate, &key).map_err(|problem| user.error(format!("has {problem}")))?;
        info.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        info.client_key_data = Some(BASE64_STANDARD.encode(key).into());
    }
    let mut token = user.text("token");
    if let Some(provider) = user.body.get("auth-provider").filter(|it| !it.is_null()) {
        user.allows("auth-provider")?;
        let problem = "uses an auth-provider without an id-token; use a credential plugin in its place";
        token = Some(token.or(provider.text_at(&["config", "id-token"])).ok_or_else(|| user.error(problem))?);
    }
    if let Some(token) = token {
        credentials::bearer(token).map_err(|problem| user.error(format!("has {problem}")))?;
        info.token = Some(token.trim().into());
    }
    if let Some(path) = user.path("tokenFile")? {
        match credentials::from_file(&path) {
            Ok(_) => (info.token, info.token_file) = (None, Some(path.to_string_lossy().into())),
            Err(problem) if info.token.is_none() => return Err(user.error(format!("has {problem}"))),
            Err(_) => {}
        }
    }
    // As in kubectl, a plugin is not run where there is another credential.
    let has_login = info.token.is_some() || info.token_file.is_some() || info.username.is_some();
    if let Some(exec) = user.body.get("exec").filter(|it| !it.is_null()) {
        let plugin = plugin(user, exec)?;
        info.exec = Some(plugin).filter(|_| !has_login && info.client_certificate_data.is_none());
    }
    Ok(info)
}

fn plugin(user: &Entry, exec: &Node) -> Result<ExecConfig, Error> {
    let folder = user.allows("exec")?;
    let required = |field: &str| exec.text_at(&[field]).ok_or_else(|| user.error(format!("has no exec.{field}")));
    let command = match required("command")? {
        path if path.contains('/') => folder.join(path).to_string_lossy().into_owned(),
        name => name.to_owned(),
    };
    let variable = |it: &Node| {
        HashMap::from(["name", "value"].map(|key| (key, it.text_at(&[key]).unwrap_or_default().to_owned())))
    };
    let settings = json!({
        "apiVersion": required("apiVersion")?,
        "command": command,
        "args": texts(exec.get("args")),
        "env": items(exec.get("env")).iter().map(variable).collect::<Vec<_>>(),
        "installHint": exec.text_at(&["installHint"]),
        "interactiveMode": exec.text_at(&["interactiveMode"]),
        "provideClusterInfo": exec.get("provideClusterInfo").is_some_and(|it| it.to_json() == true),
    });
    serde_json::from_value(settings)
        .map_err(|_| user.error("has an interactiveMode other than Never, IfAvailable or Always"))
}

impl Entry {
    fn flag(&self, field: &str) -> bool {
        self.body.get(field).is_some_and(|it| it.to_json() == true)
    }

    /// Its folder, if it may use a field that reaches this machine's files or programs.
    fn allows(&self, field: &str) -> Result<&PathBuf, Error> {
        let refusal = || self.error(format!("uses {field}, which is refused; embed the certificates or a token"));
        self.folder.as_ref().ok_or_else(refusal)
    }

    fn path(&self, field: &str) -> Result<Option<PathBuf>, Error> {
        self.text(field).map(|path| Ok(self.allows(field)?.join(path))).transpose()
    }

    /// What `FIELD-data` holds, or else the file that `FIELD` names.
    fn content(&self, field: &str) -> Result<Option<Vec<u8>>, Error> {
        if let Some(data) = self.text(&format!("{field}-data")) {
            let bytes = BASE64_STANDARD.decode(data.split_whitespace().collect::<String>());
            return bytes.map(Some).map_err(|_| self.error(format!("has a {field}-data that is not base64")));
        }
        let read = |path: PathBuf| {
            std::fs::read(&path)
                .map_err(|cause| self.error(format!("has an unreadable {field} {}: {cause}", path.display())))
        };
        self.path(field)?.map(read).transpose()
    }
}
