//! From an SSHCluster's proxy, authorities, mirrors and sandbox image to the text of files on a host.
//!
//! Every value that enters a file is checked here, whatever the schema lets through.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::Secret;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rudderpost_api::core::Cluster;
use rudderpost_runtime::secret_text;
use secrecy::{ExposeSecret, SecretString};

use crate::api::{Proxy, RegistryMirror, SSHClusterSpec, SecretRef, VirtualRouter};

/// The fields of an SSHCluster's spec that can be edited, and go to its hosts.
pub const SETTINGS_FIELDS: [&str; 4] = ["proxy", "extraCAs", "registryMirrors", "sandboxImage"];

#[derive(Clone, Debug, Default)]
pub struct ClusterSettings {
    /// An environment file that systemd and a shell read alike.
    pub(super) proxy: Option<SecretString>,
    /// One certificate each.
    pub(super) authorities: Vec<String>,
    pub(super) sandbox_image: Option<String>,
    /// `hosts.toml` by the name of its folder.
    pub(super) mirrors: BTreeMap<String, String>,
    /// `user:password` in base64, by the mirror's host and port.
    pub(super) logins: BTreeMap<String, SecretString>,
    pub(super) virtual_router: Option<VirtualRouter>,
}

/// What the settings depend on besides the SSHCluster.
pub struct SettingsContext<'a> {
    pub cluster: &'a Cluster,
    /// The host's own name and addresses.
    pub own: Vec<&'a str>,
    /// Those of [`secret_names`] that exist.
    pub secrets: &'a BTreeMap<String, Arc<Secret>>,
}

pub fn secret_names(spec: &SSHClusterSpec) -> BTreeSet<&str> {
    let of_mirrors = spec.registry_mirrors.iter().map(|mirror| &mirror.credentials_ref);
    let references = of_mirrors.chain(spec.proxy.as_ref().map(|proxy| &proxy.credentials_ref));
    references.flatten().map(|reference| reference.name.as_str()).collect()
}

/// The mirrors' hosts for which containerd gets credentials.
pub fn login_hosts(spec: &SSHClusterSpec) -> impl Iterator<Item = &str> {
    let with_login = spec.registry_mirrors.iter().filter(|mirror| mirror.credentials_ref.is_some());
    with_login.filter_map(|mirror| split_url(&mirror.url, "").ok()?.1.split('/').next())
}

impl ClusterSettings {
    /// The error names the field, and never holds a Secret's value.
    pub fn of(spec: &SSHClusterSpec, context: &SettingsContext) -> Result<Self, String> {
        let mut settings = Self {
            proxy: spec.proxy.as_ref().map(|proxy| environment(proxy, context)).transpose()?,
            virtual_router: spec.virtual_router(),
            sandbox_image: spec.sandbox_image.as_deref().map(|image| plain(image, "sandboxImage")).transpose()?,
            ..Default::default()
        };
        for (index, text) in spec.extra_cas.iter().enumerate() {
            settings.authorities.extend(certificates(text).ok_or_else(|| {
                format!("spec.extraCAs[{index}] must hold certificates in PEM and nothing else; copy the whole file")
            })?);
        }
        for (index, mirror) in spec.registry_mirrors.iter().enumerate() {
            settings.add_mirror(mirror, &format!("registryMirrors[{index}]"), context)?;
        }
        Ok(settings)
    }

    /// As far as containerd goes.
    pub(super) fn is_empty(&self) -> bool {
        self.proxy.is_none() && self.authorities.is_empty() && self.sandbox_image.is_none() && self.mirrors.is_empty()
    }

    fn add_mirror(&mut self, mirror: &RegistryMirror, field: &str, context: &SettingsContext) -> Result<(), String> {
        let url = plain(mirror.url.trim_end_matches('/'), &format!("{field}.url"))?;
        let (_, rest) = split_url(&url, &format!("{field}.url"))?;
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        let folder = match mirror.registry.as_str() {
            "*" => "_default".to_owned(),
            name if name.starts_with(|c: char| c.is_ascii_alphanumeric()) && !name.contains('/') => {
                plain(name, &format!("{field}.registry"))?
            }
            _ => return Err(format!("spec.{field}.registry must be a registry's host, such as docker.io, or *")),
        };
        // containerd adds /v2 to a path, unless it is told that the path has it already.
        let whole_path = if path.split('/').any(|part| part == "v2") { "  override_path = true\n" } else { "" };
        let (hosts, table) = (self.mirrors.entry(folder).or_default(), format!("[host.\"{url}\"]\n"));
        if hosts.contains(&table) {
            return Err(format!("spec.{field} repeats an earlier entry; remove it"));
        }
        *hosts += &format!("{table}  capabilities = [\"pull\", \"resolve\"]\n{whole_path}");

        let Some(reference) = &mirror.credentials_ref else { return Ok(()) };
        let (user, password) = credentials(reference, field, context)?;
        let login = BASE64_STANDARD.encode(format!("{user}:{password}"));
        match self.logins.insert(host.to_owned(), login.clone().into()) {
            Some(other) if other.expose_secret() != login => Err(format!(
                "spec.{field} gives {host} other credentials than an earlier entry, and containerd keeps only one \
                 login for each mirror host; refer to the same Secret in both entries"
            )),
            _ => Ok(()),
        }
    }
}

/// Text that means itself inside the quotes of TOML, systemd and a shell.
fn plain(text: &str, field: &str) -> Result<String, String> {
    match !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:/@*[]~+".contains(&byte)) {
        true => Ok(text.to_owned()),
        false => Err(format!("spec.{field} may hold only letters, digits and -._:/@*[]~+")),
    }
}

fn split_url<'a>(url: &'a str, field: &str) -> Result<(&'a str, &'a str), String> {
    let parts =
        url.split_once("://").filter(|(scheme, rest)| ["http", "https"].contains(scheme) && !rest.contains('@'));
    parts.ok_or_else(|| format!("spec.{field} must be an http or https URL; credentials go into credentialsRef"))
}

fn credentials<'a>(
    reference: &SecretRef,
    field: &str,
    context: &SettingsContext<'a>,
) -> Result<(&'a str, &'a str), String> {
    let about = format!("Secret {}, which spec.{field}.credentialsRef names,", reference.name);
    let secret = context.secrets.get(&reference.name).ok_or_else(|| format!("{about} does not exist. Create it"))?;
    let value = |key| {
        let text = secret_text(secret, key).filter(|text| !text.is_empty());
        text.ok_or_else(|| format!("{about} has no text in its key {key}. It needs username and password"))
    };
    Ok((value("username")?, value("password")?))
}

fn environment(proxy: &Proxy, context: &SettingsContext) -> Result<SecretString, String> {
    let login = proxy.credentials_ref.as_ref().map(|reference| credentials(reference, "proxy", context)).transpose()?;
    let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
    let login = login.map(|(user, password)| format!("{}:{}@", encode(user), encode(password))).unwrap_or_default();

    let mut variables = Vec::new();
    for (name, url, field) in
        [("HTTP_PROXY", &proxy.http_proxy, "proxy.httpProxy"), ("HTTPS_PROXY", &proxy.https_proxy, "proxy.httpsProxy")]
    {
        if let Some(url) = url {
            let url = plain(url, field)?;
            let (scheme, rest) = split_url(&url, field)?;
            variables.push((name, format!("{scheme}://{login}{rest}")));
        }
    }
    variables.push(("NO_PROXY", no_proxy(proxy, context)?.join(",")));
    // Go reads either case; curl and apt, for which users' commands may load the file, only the lower.
    let lines = variables.iter().map(|(name, value)| format!("{name}='{value}'\n{}='{value}'", name.to_lowercase()));
    Ok(lines.collect::<Vec<_>>().join("\n").into())
}

fn no_proxy(proxy: &Proxy, context: &SettingsContext) -> Result<Vec<String>, String> {
    let spec = &context.cluster.spec;
    let network = spec.cluster_network.as_ref();
    let domain = network.and_then(|network| network.service_domain.as_deref()).unwrap_or("cluster.local");
    let ranges = |ranges: Option<&rudderpost_api::core::NetworkRanges>| ranges.map(|it| it.cidr_blocks.clone());
    let services = ranges(network.and_then(|network| network.services.as_ref()));

    let mut entries: Vec<String> = ["localhost", "127.0.0.1", "::1", ".svc"].map(Into::into).into();
    entries.push(format!(".{domain}"));
    entries.extend(spec.control_plane_endpoint.as_ref().and_then(|endpoint| endpoint.host.clone()));
    entries.extend(context.own.iter().map(|own| (*own).to_owned()));
    entries.extend(ranges(network.and_then(|network| network.pods.as_ref())).into_iter().flatten());
    // kubeadm's default.
    entries.extend(services.unwrap_or_else(|| vec!["10.96.0.0/12".into()]));
    entries.extend(proxy.no_proxy.iter().cloned());

    let mut seen = BTreeSet::new();
    entries.retain(|entry| seen.insert(entry.clone()));
    entries.iter().map(|entry| plain(entry, "proxy.noProxy, and the Cluster's network,")).collect()
}

/// Each on its own, because Debian's store takes one to a file. A key that was pasted along must not reach a host.
fn certificates(text: &str) -> Option<Vec<String>> {
    let blocks = pem::parse_many(text).ok().filter(|blocks| !blocks.is_empty())?;
    let unix = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    let encode = |block: &pem::Pem| {
        let is_certificate =
            block.tag() == "CERTIFICATE" && x509_parser::parse_x509_certificate(block.contents()).is_ok();
        is_certificate.then(|| pem::encode_config(block, unix).trim_end().to_owned())
    };
    blocks.iter().map(encode).collect()
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;
    use serde_json::{Value, json};

    use super::*;

    fn settings(spec: Value) -> Result<ClusterSettings, String> {
        let cluster = json!({"metadata": {}, "spec": {
            "controlPlaneEndpoint": {"host": "192.0.2.10", "port": 6443},
            "clusterNetwork": {"pods": {"cidrBlocks": ["10.244.0.0/16", "fd00::/56"]}},
        }});
        let secret = |password: &str| {
            let data = [("username", "me"), ("password", password)];
            let data = data.map(|(key, value)| (key.to_owned(), ByteString(value.into())));
            Arc::new(Secret { data: Some(data.into()), ..Default::default() })
        };
        let secrets =
            [("a".into(), secret("p@ss'w$rd\n")), ("b".into(), secret("other")), ("empty".into(), secret(""))];
        let (cluster, own) = (serde_json::from_value(cluster).unwrap(), vec!["node1", "192.0.2.10"]);
        let context = SettingsContext { cluster: &cluster, own, secrets: &secrets.into() };
        ClusterSettings::of(&serde_json::from_value(spec).unwrap(), &context)
    }

    #[test]
    fn nothing_of_the_cluster_goes_through_the_proxy_and_a_password_stays_text() {
        let proxy = json!({"httpsProxy": "http://proxy:3128", "noProxy": [".corp"], "credentialsRef": {"name": "a"}});
        let environment = settings(json!({"proxy": proxy})).unwrap().proxy.unwrap();
        assert_eq!(
            environment.expose_secret().lines().step_by(2).collect::<Vec<_>>(),
            [
                "HTTPS_PROXY='http://me:p%40ss%27w%24rd@proxy:3128'",
                "NO_PROXY='localhost,127.0.0.1,::1,.svc,.cluster.local,192.0.2.10,node1,10.244.0.0/16,fd00::/56,\
                 10.96.0.0/12,.corp'"
            ]
        );
    }

    #[test]
    fn mirrors_of_one_registry_keep_their_order() {
        let mirrors = json!([
            {"registry": "docker.io", "url": "https://z.example/v2/hub/", "credentialsRef": {"name": "b"}},
            {"registry": "docker.io", "url": "http://a.example:5000"},
            {"registry": "*", "url": "https://z.example"},
        ]);
        let settings = settings(json!({"registryMirrors": mirrors})).unwrap();
        let lines: Vec<_> =
            settings.mirrors["docker.io"].lines().filter(|line| !line.contains("capabilities")).collect();
        assert_eq!(
            lines,
            [r#"[host."https://z.example/v2/hub"]"#, "  override_path = true", r#"[host."http://a.example:5000"]"#]
        );
        assert!(settings.mirrors.contains_key("_default"));
        assert_eq!(settings.logins["z.example"].expose_secret(), "bWU6b3RoZXI=");
    }

    #[test]
    fn a_bad_value_is_refused_by_its_field_and_no_secret_is_repeated() {
        let mirror = |registry: &str, url: &str, secret: &str| json!({"registry": registry, "url": url, "credentialsRef": {"name": secret}});
        let mirrors = |list: &[Value]| json!({"registryMirrors": list});
        let key = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n";
        for (spec, expected) in [
            (mirrors(&[mirror("..", "https://m", "a")]), "registryMirrors[0].registry"),
            (mirrors(&[mirror("r", "https://m\"]\nx", "a")]), "registryMirrors[0].url"),
            (mirrors(&[mirror("r", "https://me:w0rd@m", "a")]), "credentials go into credentialsRef"),
            (mirrors(&[mirror("r", "https://m", "gone")]), "Secret gone"),
            (mirrors(&[mirror("r", "https://m", "empty")]), "its key password"),
            (mirrors(&[mirror("r", "https://m", "a"), mirror("s", "https://m", "b")]), "other credentials"),
            (mirrors(&[mirror("r", "https://m", "a"), mirror("r", "https://m/", "a")]), "repeats"),
            (json!({"proxy": {"httpProxy": "http://p", "noProxy": ["a'b"]}}), "proxy.noProxy"),
            (json!({"sandboxImage": "pause\"\n"}), "sandboxImage"),
            (json!({"extraCAs": [key]}), "extraCAs[0]"),
            (json!({"extraCAs": [key.replace("PRIVATE KEY", "CERTIFICATE")]}), "extraCAs[0]"),
        ] {
            let error = settings(spec).unwrap_err();
            assert!(error.contains(expected) && !error.contains("rd@") && !error.contains("p@ss"), "{error}");
        }
    }
}
