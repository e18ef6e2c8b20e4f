//! The entries of `write_files`.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rudderpost_api::bootstrap::{ContentFormat, Encoding, File, KubeadmConfigSpec, User};
use rudderpost_pki::EtcdKeys;
use serde_json::{Value, json};

use super::{Error, Input, MAX_DOCUMENT_BYTES, Role, template, unless_empty, yaml};

const DEFAULT_CERTIFICATES_DIR: &str = "/etc/kubernetes/pki";

pub fn of_root(path: &str, permissions: &str, content: &str) -> Value {
    json!({"path": path, "owner": "root:root", "permissions": permissions, "content": content})
}

pub fn certificates_folder(spec: &KubeadmConfigSpec) -> &str {
    let folder = spec.cluster_configuration.as_ref().and_then(|config| config.certificates_dir.as_deref());
    folder.unwrap_or(DEFAULT_CERTIFICATES_DIR).trim_end_matches('/')
}

/// The cluster's CAs and keys. A worker gets none.
pub fn certificates(input: &Input) -> Vec<Value> {
    let (Role::Init(keys) | Role::JoinControlPlane(keys)) = input.role else { return Vec::new() };
    let folder = certificates_folder(input.spec);

    let mut authorities = vec![("ca", &keys.cluster), ("front-proxy-ca", &keys.front_proxy)];
    let mut files = vec![
        of_root(&format!("{folder}/sa.pub"), "0640", &keys.service_account.public),
        of_root(&format!("{folder}/sa.key"), "0600", keys.service_account.key.expose_pem()),
    ];
    match &keys.etcd {
        EtcdKeys::Stacked(authority) => authorities.push(("etcd/ca", authority)),
        EtcdKeys::External { trusted, client } => {
            files.extend(input.spec.external_etcd().into_iter().flat_map(|etcd| {
                [
                    of_root(&etcd.ca_file, "0640", trusted.pem()),
                    of_root(&etcd.cert_file, "0640", client.certificate.pem()),
                    of_root(&etcd.key_file, "0600", client.key.expose_pem()),
                ]
            }))
        }
    }
    for (name, authority) in authorities {
        files.push(of_root(&format!("{folder}/{name}.crt"), "0640", authority.certificates().pem()));
        files.push(of_root(&format!("{folder}/{name}.key"), "0600", authority.key().expose_pem()));
    }
    files
}

/// `spec.files`.
pub fn of_user(input: &Input) -> Result<Vec<Value>, Error> {
    let mut total = 0;
    let mut deferred = BTreeSet::new();
    let entries = input.spec.files.iter().map(|file| {
        let (encoding, content) = content(file, input)?;
        // Counted as they come: 200 files can each name the same large Secret.
        total += content.len();
        if total > MAX_DOCUMENT_BYTES {
            return Err(Error::TooLarge);
        }
        if file.owner.as_deref().is_some_and(|owner| comes_with_users(owner, &input.spec.users)) {
            deferred.insert(&file.path);
        }
        Ok(json!({
            "path": file.path,
            "owner": file.owner,
            "permissions": file.permissions,
            "append": file.append,
            // Later entries for the same path wait too, or they would be overwritten.
            "defer": deferred.contains(&file.path).then_some(true),
            "encoding": encoding,
            "content": content,
        }))
    });
    entries.collect()
}

/// cloud-init writes files before it creates users, and gives up on all the rest at the first owner that it cannot find.
fn comes_with_users(owner: &str, users: &[User]) -> bool {
    let (name, group) = owner.split_once(':').unwrap_or((owner, ""));
    let has_group = |user: &User| {
        let further = user.groups.iter().flat_map(|groups| groups.split(',')).map(str::trim);
        further.chain([user.primary_group.as_deref().unwrap_or(&user.name)]).any(|its| its == group)
    };
    users
        .iter()
        .any(|user| (name != "root" && user.name == name) || (!["", "root"].contains(&group) && has_group(user)))
}

fn content(file: &File, input: &Input) -> Result<(Option<Encoding>, String), Error> {
    let is_template = file.content_format == Some(ContentFormat::Template);
    let bytes = match &file.content_from {
        Some(source) if is_template => input.secret_text(&source.secret, "contentFormat: Template")?.as_bytes(),
        Some(source) => input.secret(&source.secret)?,
        None => file.content.as_deref().unwrap_or_default().as_bytes(),
    };
    let mut text = match (str::from_utf8(bytes), file.encoding) {
        (Ok(text), _) => text.to_owned(),
        // YAML holds only text, so raw bytes from a Secret travel as base64.
        (Err(_), None) => return Ok((Some(Encoding::Base64), BASE64_STANDARD.encode(bytes))),
        (Err(_), Some(Encoding::Gzip)) => return Ok((Some(Encoding::GzipBase64), BASE64_STANDARD.encode(bytes))),
        (Err(_), Some(Encoding::Base64 | Encoding::GzipBase64)) => {
            let key = file.content_from.clone().unwrap_or_default().secret;
            return Err(Error::NotText { key, what: "an encoding with base64".into() });
        }
    };
    if is_template {
        let version = input.control_plane_version.map(ToString::to_string);
        text = template::expand(&text, version.as_deref())
            .map_err(|cause| Error::Template { path: file.path.clone(), cause })?;
    }
    // Manifests count on this, as upstream Cluster API does it too: cron, for one, ignores an unfinished last line.
    if file.encoding.is_none() && !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    Ok((file.encoding, text))
}

/// The kubeconfig that `discovery.file.kubeConfig` asks for.
pub fn discovery_kubeconfig(input: &Input) -> Result<Option<Value>, Error> {
    let join = input.spec.join_configuration.as_ref().filter(|_| !matches!(input.role, Role::Init(_)));
    let Some(file) = join.and_then(|join| join.discovery.as_ref()?.file.as_ref()) else { return Ok(None) };
    let Some(parts) = &file.kube_config else { return Ok(None) };

    let cluster = parts.cluster.clone().unwrap_or_default();
    let server = cluster.server.or_else(|| Some(format!("https://{}", input.cluster.endpoint()?)));
    // Clients refuse a CA together with insecure-skip-tls-verify.
    let verifies = cluster.insecure_skip_tls_verify != Some(true);
    let default_ca = verifies.then(|| BASE64_STANDARD.encode(input.role.trusted().pem()));
    let exec = parts.user.exec.as_ref().map(|exec| {
        json!({
            "apiVersion": exec.api_version.as_deref().unwrap_or("client.authentication.k8s.io/v1"),
            "command": exec.command,
            "args": unless_empty(&exec.args),
            "env": unless_empty(&exec.env),
            "provideClusterInfo": exec.provide_cluster_info,
            "interactiveMode": "Never",
        })
    });
    let kubeconfig = yaml::to_string(&json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "default", "cluster": {
            "server": server.ok_or(Error::NoEndpoint)?,
            "tls-server-name": cluster.tls_server_name,
            "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
            "certificate-authority-data": cluster.certificate_authority_data.or(default_ca),
            "proxy-url": cluster.proxy_url,
        }}],
        "users": [{"name": "default", "user": {"auth-provider": parts.user.auth_provider, "exec": exec}}],
        "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
        "current-context": "default",
    }))?;
    Ok(Some(of_root(&file.kube_config_path, "0640", &kubeconfig)))
}
