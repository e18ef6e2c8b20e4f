//! How a provider describes itself. The operations in `ops/` know a provider only by its [`Descriptor`].

pub mod hosts;
pub mod template;

use std::path::PathBuf;

use anyhow::Result;
use jiff::SignedDuration;
use k8s_openapi::api::rbac::v1::PolicyRule;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use regex::Regex;
use rudderpost_runtime::Group;

/// A group of controllers in the binary, and all that commands need to know about it.
pub struct Descriptor {
    /// Its name in `--controllers` and `--infrastructure`, and in the names of its Lease and roles.
    pub name: &'static str,
    /// Its name for clusterctl, which its CRDs have in the label `cluster.x-k8s.io/provider`.
    pub clusterctl_name: &'static str,
    /// Whether it is installed and run without being asked for.
    pub is_default: bool,
    /// Whether its controllers reconcile the kind with this API group and name.
    pub owns: fn(&str, &str) -> bool,
    pub crds: fn() -> Vec<CustomResourceDefinition>,
    /// The least that its controllers need in the management cluster.
    pub rules: fn() -> Vec<PolicyRule>,
    pub controllers: fn(&ManagerSettings) -> Result<Group>,
    /// `None` unless it is an infrastructure provider.
    pub infrastructure: Option<Infrastructure>,
}

/// What an infrastructure provider adds to `generate`, `up`, `diagnose`, `plan`, `move` and `restore`.
pub struct Infrastructure {
    /// The clusterctl template for `generate cluster`.
    pub template: fn(&template::Request) -> Result<String>,
    /// How its finalizer on a Secret with credentials begins. Such a Secret moves with the clusters.
    pub credentials_finalizer: Option<&'static str>,
    /// What a reason in the `Ready` condition of its infrastructure machine means.
    pub server_state: fn(&str) -> Option<ServerState>,
    /// The condition in which its infrastructure machine says why it has no Node.
    pub node_condition: Option<&'static str>,
    /// Whether its clusters exist only inside the manager's process.
    pub is_simulated: bool,
    /// `None` if it creates a server for each Machine.
    pub hosts: Option<&'static dyn hosts::HostPool>,
}

/// The state of an infrastructure machine. Each text completes a sentence that begins with the Machine's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerState {
    WaitingForBootstrapData,
    WaitingForWorkloadCluster,
    ReceivingFiles,
    Bootstrapping,
    Cleaning,
    /// A bootstrap step has failed, and has left a log.
    StepFailed(&'static str),
    /// The bootstrap cannot succeed, and has left no log.
    BootstrapImpossible(&'static str),
    /// The server was provisioned, and is gone or broken.
    Lost(&'static str),
    HostUnusable,
    NodeNameTaken,
    ProviderIdMismatch,
}

impl ServerState {
    /// Whether waiting longer for the bootstrap cannot help.
    pub fn is_bootstrap_failure(self) -> bool {
        matches!(self, Self::StepFailed(_) | Self::BootstrapImpossible(_))
    }
}

/// The flags of `rudderpost manager` that controllers read.
pub struct ManagerSettings {
    /// The keys of further Machine labels and annotations to copy to Nodes.
    pub node_labels: Vec<Regex>,
    pub node_annotations: Vec<Regex>,
    pub bootstrap_token_ttl: SignedDuration,
    /// The folder or URL of a mirror; empty for the official downloads.
    pub artifacts: String,
    pub artifact_cache: Option<PathBuf>,
}
