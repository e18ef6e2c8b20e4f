//! The files that a new host needs in order to be like the present ones, and which of them go into a Secret.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use rudderpost_api::labels;
use rudderpost_kubeadm::reconfiguration::is_in_folder;
use rudderpost_ssh::adoption::{FileCopy, PATCHES_FOLDER};
use serde_json::{Value, json};

use crate::patches::{PatchFile, has_jinja};
use crate::static_pod::StaticPod;

/// The limit of `files[].content`.
const MAX_INLINE: usize = 10240;
/// They come with the operating system.
const SYSTEM_PATHS: [&str; 8] = [
    "/etc/ca-certificates",
    "/etc/hosts",
    "/etc/localtime",
    "/etc/machine-id",
    "/etc/os-release",
    "/etc/pki",
    "/etc/resolv.conf",
    "/etc/ssl",
];
const KUBEADMS_KEYS: [&str; 7] = [
    "apiserver",
    "apiserver-etcd-client",
    "apiserver-kubelet-client",
    "ca",
    "front-proxy-ca",
    "front-proxy-client",
    "sa",
];
const KUBEADMS_KUBECONFIGS: [&str; 6] =
    ["admin", "bootstrap-kubelet", "controller-manager", "kubelet", "scheduler", "super-admin"];
/// Any file that is not known to be of one of these kinds may hold a secret.
const PLAIN_KINDS: [&str; 7] = [
    "AdmissionConfiguration",
    "AuthenticationConfiguration",
    "AuthorizationConfiguration",
    "KubeSchedulerConfiguration",
    "Pod",
    "Policy",
    "TracingConfiguration",
];

/// The Pod's volumes that hold configuration. Anywhere else a volume holds data, logs or sockets.
pub fn configuration_paths(pod: &StaticPod) -> Vec<String> {
    let is_system = |path: &str| SYSTEM_PATHS.iter().any(|own| path == *own || is_in_folder(path, own));
    let paths = pod.host_mounts().into_iter().map(|it| it.host_path.trim_end_matches('/'));
    paths.filter(|path| is_in_folder(path, "/etc") && !is_system(path)).map(str::to_owned).collect()
}

/// Whether kubeadm makes the file on each host, or gets it from the cluster's own Secrets.
pub fn is_kubeadms(path: &str, certificates_folder: &str) -> bool {
    let in_folder = |folder: &str| path.strip_prefix(folder.trim_end_matches('/'))?.strip_prefix('/');
    let is_key = |name: &str| {
        name.starts_with("etcd/") || name.rsplit_once('.').is_some_and(|(stem, _)| KUBEADMS_KEYS.contains(&stem))
    };
    let is_kubeconfig = |name: &str| name.split_once(".conf").is_some_and(|it| KUBEADMS_KUBECONFIGS.contains(&it.0));
    [certificates_folder, "/etc/kubernetes/pki"].into_iter().filter_map(in_folder).any(is_key)
        || in_folder("/etc/kubernetes").is_some_and(is_kubeconfig)
}

/// A value that is a path, or true or false, is none.
pub fn mentions_a_secret(text: &str) -> bool {
    const PATTERN: &str = r#"(?ix) PRIVATE\ KEY | ://[^/\s]*:[^/\s]*@
        | (?:secret|pass|token|credential|api_?key|bgp_?peers) [\w-]* "? (?: = | :\ + | ,\s*"?value"?:\s* | \s+value:\s* )
          ['"]? ([^\s'"/\[{]+)"#;
    thread_local!(static SECRET: Option<Regex> = Regex::new(PATTERN).ok());
    let is_secret = |found: regex::Captures| found.get(1).is_none_or(|it| !["true", "false"].contains(&it.as_str()));
    SECRET.with(|secret| secret.as_ref().is_none_or(|secret| secret.captures_iter(text).any(is_secret)))
}

/// Any variable of a container may be a password, whatever its name.
fn may_hold_a_secret(text: &str) -> bool {
    text.contains("env:") || text.contains("\"env\"") || mentions_a_secret(text)
}

fn is_plain(file: &FileCopy, text: &str) -> bool {
    let kind = serde_saphyr::from_str::<Value>(text).ok().and_then(|it| it.get("kind")?.as_str().map(str::to_owned));
    let is_known = kind.is_some_and(|kind| PLAIN_KINDS.contains(&kind.as_str()))
        || file.name() == "nginx.conf"
        || text.starts_with("-----BEGIN CERTIFICATE");
    is_known && !may_hold_a_secret(text)
}

/// `files` of one KubeadmConfig spec, with the content of its Secret.
#[derive(Default)]
pub struct CarriedFiles {
    pub secret_name: String,
    pub entries: Vec<Value>,
    pub secret_data: BTreeMap<String, String>,
}

impl CarriedFiles {
    pub fn new(secret_name: String) -> Self {
        Self { secret_name, ..Default::default() }
    }

    pub fn add(&mut self, file: &FileCopy) {
        let mut entry = json!({"path": file.path, "permissions": file.mode});
        if file.owner != "root:root" && !file.owner.contains("UNKNOWN") {
            entry["owner"] = json!(file.owner);
        }
        // Any other text would come out of Jinja changed, or get a final line break.
        match str::from_utf8(&file.content).ok().filter(|text| !has_jinja(text) && text.ends_with('\n')) {
            Some(text) => self.push(entry, text, is_plain(file, text)),
            None if file.content.is_empty() => self.entries.push(entry),
            None => {
                entry["encoding"] = json!("base64");
                self.push(entry, &BASE64_STANDARD.encode(&file.content), false);
            }
        }
    }

    pub fn add_patch(&mut self, patch: &PatchFile) {
        let entry = json!({"path": format!("{PATCHES_FOLDER}/{}", patch.name), "permissions": "0600"});
        self.push(entry, &patch.template, !may_hold_a_secret(&patch.template));
    }

    fn push(&mut self, mut entry: Value, text: &str, is_plain: bool) {
        if is_plain && text.len() <= MAX_INLINE {
            entry["content"] = json!(text);
        } else {
            let path = entry["path"].as_str().unwrap_or_default();
            let name = path.rsplit('/').next().unwrap_or_default();
            let mut key = name.replace(|it: char| !it.is_ascii_alphanumeric() && !"-_.".contains(it), "-");
            if self.secret_data.contains_key(&key) || key.starts_with("..") {
                key = format!("{:08x}-{key}", labels::fnv1a(path.as_bytes()));
            }
            entry["contentFrom"] = json!({"secret": {"name": self.secret_name, "key": key}});
            self.secret_data.insert(key, text.into());
        }
        self.entries.push(entry);
    }

    pub fn describe(&self) -> Vec<String> {
        let describe = |entry: &Value| {
            let path = entry["path"].as_str().filter(|path| !is_in_folder(path, PATCHES_FOLDER))?;
            let is_secret = entry.get("contentFrom").is_some();
            Some(if is_secret { format!("{path} (in Secret {})", self.secret_name) } else { path.to_owned() })
        };
        self.entries.iter().filter_map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_in_the_manifest_only_if_it_is_known_to_hold_no_secret() {
        for (name, content, is_inline) in [
            ("audit.yaml", "kind: Policy\nrules:\n- resources: [{resources: [secrets, tokenreviews]}]\n", true),
            ("oidc.pem", "-----BEGIN CERTIFICATE-----\nx\n", true),
            ("both.pem", "-----BEGIN CERTIFICATE-----\nx\n-----BEGIN PRIVATE KEY-----\n", false),
            ("keys.yaml", "kind: EncryptionConfiguration\n", false),
            ("tokens.csv", "abc,admin,1\n", false),
            ("vip.yaml", "kind: Pod\nenv:\n- name: bgp_password\n  value: x\n", false),
            ("proxy.yaml", "kind: Pod\nenv:\n- {name: HTTPS_PROXY, value: 'http://a:b@proxy'}\n", false),
            ("flag.yaml", "kind: Pod\ncommand: [x, --peer-pass=y]\n", false),
            ("flags.yaml", "kind: Pod\ncommand:\n- --token-file=/a\n- --use-token=true\n", true),
            ("haproxy.cfg", "listen stats\n  stats auth a:b\n", false),
            ("nginx.conf", "server 192.0.2.1:6443;\n", true),
            ("nginx.conf", "# {{ not ours }}\n", false),
        ] {
            let mut files = CarriedFiles::new("s".into());
            files.add(&FileCopy { path: format!("/etc/{name}"), content: content.into(), ..Default::default() });
            assert_eq!(
                (files.entries[0]["content"] == content, files.secret_data.is_empty()),
                (is_inline, is_inline),
                "{content}"
            );
        }
    }

    #[test]
    fn kubeadms_own_files_are_told_from_those_beside_them() {
        let is_own = |name: &str| is_kubeadms(&format!("/etc/kubernetes/{name}"), "/etc/kubernetes/ssl");
        assert!(
            ["ssl/ca.key", "pki/etcd/peer.crt", "ssl/sa.pub", "admin.conf", "kubelet.conf.1.bak"].map(is_own)
                == [true; 5]
        );
        assert!(["ssl/secrets_encryption.yaml", "pki/oidc-ca.crt", "webhook.conf"].map(is_own) == [false; 3]);
    }
}
