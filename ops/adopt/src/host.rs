//! A host that has been examined, and the same with its Node.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Node, NodeSystemInfo};
use rudderpost_api::MetaExt;
use rudderpost_kubeadm::static_pods::COMPONENTS;
use rudderpost_ops_hosts::add::{Logins, concurrently};
use rudderpost_ssh::adoption::{Examination, FileCopy};
use rudderpost_ssh::api::{Facts, SSHHost};
use rudderpost_ssh::host::Inspection;

use crate::static_pod::StaticPod;

pub const API_SERVER: &str = "kube-apiserver";

#[derive(Clone, Debug, Default)]
pub struct ExaminedHost {
    pub object: SSHHost,
    pub facts: Facts,
    pub firewall: Option<String>,
    pub found: Examination,
}

#[derive(Clone, Debug, Default)]
pub struct NodeHost {
    pub host: ExaminedHost,
    pub node: Node,
    /// The ID and name of the etcd member that runs on it.
    pub etcd_member: Option<(String, String)>,
}

pub async fn examine_all(logins: &Logins) -> Result<Vec<ExaminedHost>> {
    let examine = async |(object, inspection): (&SSHHost, &Inspection)| {
        let found = async { anyhow::Ok(logins.connect(object.name()).await?.examine().await?) };
        let found = found.await.with_context(|| format!("cannot examine host {}", object.name()))?;
        let firewall = inspection.system.as_ref().and_then(|system| system.firewall.clone());
        Ok(ExaminedHost { object: object.clone(), facts: inspection.facts.clone(), firewall, found })
    };
    concurrently(logins.hosts(), examine).await.into_iter().collect()
}

impl ExaminedHost {
    pub fn name(&self) -> &str {
        self.object.name()
    }

    pub fn manifest_of(&self, component: &str) -> Option<&FileCopy> {
        self.found.static_pods.iter().find(|file| file.name().strip_suffix(".yaml") == Some(component))
    }

    pub fn component(&self, component: &str) -> Option<StaticPod> {
        StaticPod::parse(&self.manifest_of(component)?.content)
    }

    pub fn is_control_plane(&self) -> bool {
        self.manifest_of(API_SERVER).is_some()
    }

    /// The manifests that kubeadm has not written.
    pub fn other_static_pods(&self) -> impl Iterator<Item = (&FileCopy, StaticPod)> {
        let is_kubeadms = |pod: &StaticPod| COMPONENTS.iter().any(|(name, _)| pod.name() == *name);
        let parsed = self.found.static_pods.iter().filter_map(|file| Some((file, StaticPod::parse(&file.content)?)));
        parsed.filter(move |(_, pod)| !is_kubeadms(pod))
    }
}

impl NodeHost {
    pub fn name(&self) -> &str {
        self.host.name()
    }

    pub fn info(&self) -> NodeSystemInfo {
        node_info(&self.node).cloned().unwrap_or_default()
    }

    pub fn internal_addresses(&self) -> Vec<&str> {
        let all = self.node.status.iter().flat_map(|status| status.addresses.iter().flatten());
        all.filter(|it| it.type_ == "InternalIP").map(|it| it.address.as_str()).collect()
    }

    /// What bootstrap data reads as `node_address`.
    pub fn address(&self) -> String {
        let advertised = self.host.component(API_SERVER).and_then(|it| it.flag("advertise-address").map(str::to_owned));
        let of_node = || self.internal_addresses().first().map(|address| (*address).to_owned());
        advertised.or_else(of_node).or_else(|| self.host.facts.address.clone()).unwrap_or_default()
    }

    pub fn has_address(&self, address: &str) -> bool {
        [&self.address(), &self.host.facts.hostname, &self.host.object.spec.address].iter().any(|it| *it == address)
            || self.internal_addresses().contains(&address)
    }

    pub fn runs_containerd(&self) -> bool {
        self.info().container_runtime_version.starts_with("containerd:")
    }
}

pub fn node_info(node: &Node) -> Option<&NodeSystemInfo> {
    node.status.as_ref()?.node_info.as_ref()
}
