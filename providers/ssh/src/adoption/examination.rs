//! What a host says about the Kubernetes that runs on it.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::host::{Reply, redact};
use crate::transport::Error;

#[derive(Clone, Debug, Default)]
pub struct Examination {
    /// A Kubernetes that does not use kubeadm, such as `k3s`.
    pub distribution: Option<String>,
    pub marker: Option<FoundMarker>,
    pub kubelet: Option<RunningKubelet>,
    /// The URL of the API server, as the kubelet reaches it.
    pub server: Option<String>,
    /// The CA that the kubelet trusts, in PEM.
    pub authority: Vec<u8>,
    pub kubeadm_version: Option<String>,
    pub has_kubectl: bool,
    pub has_etcdctl: bool,
    pub static_pods: Vec<FileCopy>,
    /// Those of keepalived, haproxy and nginx that run as systemd units.
    pub services: Vec<String>,
    /// etcd runs outside any Pod.
    pub runs_etcd_service: bool,
    /// The VRRP router ID, if Rudderpost has set keepalived up.
    pub our_router_id: Option<i32>,
    /// Rudderpost has given the host a proxy, authorities, mirrors or a sandbox image.
    pub has_our_settings: bool,
    pub has_our_firewall_rules: bool,
    pub has_unfinished_operation: bool,
}

/// A claim marker. In a format that this version does not know, it has no ID.
#[derive(Clone, Debug, Default)]
pub struct FoundMarker {
    pub claim_id: Option<String>,
    /// Each is `NAMESPACE/NAME`.
    pub machine: String,
    pub cluster: String,
}

#[derive(Clone, Debug, Default)]
pub struct RunningKubelet {
    pub program: String,
    /// The distribution's package that has the program.
    pub package: Option<String>,
    /// The words of its command line.
    pub arguments: Vec<String>,
    /// The unit's `ExecStart`, with its variables not expanded.
    pub unit_command: String,
    pub config: Option<FileCopy>,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, derive_more::Debug)]
pub struct FileCopy {
    pub path: String,
    /// In octal.
    pub mode: String,
    /// `USER:GROUP`.
    pub owner: String,
    #[debug(skip)]
    pub content: Vec<u8>,
}

impl FileCopy {
    pub(super) fn all(reply: &Reply, key: &str) -> Result<Vec<Self>, Error> {
        let read = |line: &str| {
            let mut words = line.split(' ');
            let (mode, owner) = (format!("{:0>4}", words.next()?), words.next()?.to_owned());
            let path = String::from_utf8(BASE64_STANDARD.decode(words.next()?).ok()?).ok()?;
            Some(Self { path, mode, owner, content: BASE64_STANDARD.decode(words.next()?).ok()? })
        };
        let damaged = || Error::CommandFailed("the host sent a damaged file".into());
        reply.all(key).map(|line| read(line).ok_or_else(damaged)).collect()
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

impl Examination {
    pub(super) fn read(reply: &Reply) -> Result<Self, Error> {
        let text = |key| reply.get(key).filter(|it| !it.is_empty()).map(str::to_owned);
        let marked = |key: &str| reply.all("marker").find_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
        let marker = reply.get("marker").map(|_| FoundMarker {
            claim_id: marked("id").filter(|_| marked("format") == Some("1")).map(str::to_owned),
            machine: marked("machine").map(redact::line).unwrap_or_default(),
            cluster: marked("cluster").map(redact::line).unwrap_or_default(),
        });
        let config = FileCopy::all(reply, "kubelet-config")?.pop();
        let kubelet = text("kubelet-program").map(|program| RunningKubelet {
            program,
            package: text("package"),
            arguments: reply.all("kubelet-argument").map(str::to_owned).collect(),
            unit_command: text("kubelet-unit").unwrap_or_default(),
            config,
        });
        Ok(Self {
            distribution: text("distribution"),
            marker,
            kubelet,
            server: text("server"),
            authority: reply.bytes("authority")?,
            kubeadm_version: text("kubeadm"),
            has_kubectl: reply.get("lacks-kubectl").is_none(),
            has_etcdctl: reply.get("etcdctl").is_some(),
            static_pods: FileCopy::all(reply, "static-pod")?,
            services: reply.all("service").map(str::to_owned).collect(),
            runs_etcd_service: reply.get("etcd-service").is_some(),
            our_router_id: reply.get("our-router").and_then(|id| id.parse().ok()),
            has_our_settings: reply.get("our-settings").is_some(),
            has_our_firewall_rules: reply.get("our-firewall").is_some(),
            has_unfinished_operation: reply.get("unfinished-operation").is_some(),
        })
    }
}
