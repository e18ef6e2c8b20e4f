//! What an adoption would do, and what stands in its way.

use rudderpost_runtime::conditions::name_list;
use serde::Serialize;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub cluster: String,
    pub version: Option<String>,
    pub endpoint: Option<String>,
    pub hosts: Vec<HostSummary>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostSummary {
    pub name: String,
    pub role: &'static str,
    pub node: String,
    pub kubelet: String,
    pub kubeadm: Option<String>,
    pub runtime: String,
    pub etcd_member: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub topic: Topic,
    /// The names of the SSHHosts that it is about, unless it is about the cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Topic {
    TakenOver,
    LeftAlone,
    NotExpressed,
    AtResume,
    FirstUpgrade,
    /// Nothing is written while there is one.
    Obstacle,
}

impl Report {
    pub(crate) fn add(&mut self, topic: Topic, message: impl Into<String>) {
        self.findings.push(Finding { topic, hosts: Vec::new(), message: message.into() });
    }

    /// Hosts with the same message share a finding.
    pub(crate) fn add_for(&mut self, host: &str, topic: Topic, message: impl Into<String>) {
        let message = message.into();
        match self.findings.iter_mut().find(|it| it.topic == topic && it.message == message) {
            Some(same) => same.hosts.push(host.into()),
            None => self.findings.push(Finding { topic, hosts: vec![host.into()], message }),
        }
    }

    pub fn obstacles(&self) -> usize {
        self.findings.iter().filter(|it| it.topic == Topic::Obstacle).count()
    }
}

impl Finding {
    pub fn text(&self) -> String {
        match self.hosts.is_empty() {
            true => self.message.clone(),
            false => format!("{}: {}", name_list("Host", &self.hosts), self.message),
        }
    }
}
