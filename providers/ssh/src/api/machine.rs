use std::collections::BTreeMap;

use rudderpost_api::core::MachineAddress;
use rudderpost_api::meta::{DNS_SUBDOMAIN, TemplateMetadata};
use rudderpost_api::operation::{Kind, ReplacementPolicy, UpdatePolicy, UpdateProgress, VersionObstacle};
use rudderpost_api::selector::LabelSelector;
use rudderpost_api::{Condition, ProviderId, apply, choice, kind, model, status};

use super::{CLAIM_ID, Initialization};

/// Which host to claim, and how to run the bootstrap data there.
#[apply(kind)]
#[columns(
    CLUSTER_LABEL,
    text("Host", ".spec.claim.host"),
    READY,
    READY_REASON,
    wide(text("Provider ID", ".spec.providerID")),
    AGE
)]
#[kube(group = "infrastructure.cluster.x-k8s.io", kind = "SSHMachine", shortname = "sshm", status = "SSHMachineStatus")]
#[kube(
    doc = "The infrastructure of one Machine. An SSHMachine claims an SSHHost and runs the Machine's bootstrap data \
           there. When the SSHMachine is deleted, the host is cleaned."
)]
#[x_kube(validation = Rule::new("!has(oldSelf.providerID) || \
    (has(self.providerID) && self.providerID == oldSelf.providerID && \
    (!has(oldSelf.claim) || (has(self.claim) && self.claim == oldSelf.claim)))")
    .message("providerID and claim cannot change once the machine is provisioned"))]
pub struct SSHMachineSpec {
    /// Selects the SSHHosts that may be claimed, by their labels. If unset, every SSHHost in the namespace matches.
    pub host_selector: Option<LabelSelector>,
    /// What happens when a `bootcmd` or `runcmd` entry fails. `Fail` (the default) ends the bootstrap. `Continue`
    /// carries on as cloud-init would, unless the entry runs kubeadm.
    pub command_failure_policy: Option<CommandFailurePolicy>,
    /// `IfNeeded` (the default) installs what the host lacks to run the Machine's `version`. `Never` leaves programs,
    /// packages, images, kernel settings, swap and the firewall to you.
    pub install_policy: Option<InstallPolicy>,
    /// `TurnOff` (the default) turns the host's swap off for good. `NoSwap` and `LimitedSwap` leave it on, and give the
    /// kubelet that `swapBehavior`: with `NoSwap` no Pod swaps, and with `LimitedSwap` Burstable Pods may.
    pub swap: Option<SwapPolicy>,
    /// The SSHHost that this SSHMachine has chosen. The controller writes this field.
    pub claim: Option<MachineClaim>,
    /// How many times a worker's bootstrap was restarted after an interruption. The controller writes this field.
    #[schemars(range(min = 0))]
    pub retries: Option<i32>,
    /// `ssh://<SSHHost>/<claim ID>`. The controller writes it once the bootstrap data has run.
    #[serde(rename = "providerID")]
    pub provider_id: Option<ProviderId>,
}

#[apply(choice)]
pub enum CommandFailurePolicy {
    #[default]
    Fail,
    Continue,
}

#[apply(choice)]
pub enum InstallPolicy {
    #[default]
    IfNeeded,
    Never,
}

#[apply(choice)]
#[derive(derive_more::Display)]
pub enum SwapPolicy {
    #[default]
    TurnOff,
    NoSwap,
    LimitedSwap,
}

/// An SSHMachine's record of its claim on an SSHHost.
#[apply(model)]
pub struct MachineClaim {
    /// A random value. The SSHMachine holds the host while the SSHHost's `spec.claim.id` has the same value.
    #[schemars(length(max = 64), pattern(CLAIM_ID))]
    pub id: String,
    /// The SSHHost's name.
    #[schemars(length(min = 1, max = 253), pattern(DNS_SUBDOMAIN))]
    pub host: String,
    /// True if the bootstrap data may have started to run on the host.
    pub started: Option<bool>,
}

impl MachineClaim {
    pub fn provider_id(&self) -> ProviderId {
        ProviderId::new(format!("ssh://{}/{}", self.host, self.id))
    }

    /// Whether `provider_id` comes from any claim on this SSHHost.
    pub fn is_on_host(provider_id: &str, host: &str) -> bool {
        provider_id.starts_with(&format!("ssh://{host}/"))
    }

    pub fn has_started(&self) -> bool {
        self.started == Some(true)
    }
}

/// What the controller last observed.
#[apply(status)]
pub struct SSHMachineStatus {
    /// `Ready` gives the current step, or what went wrong. `NodeLinked` says whether the Node has the ProviderID.
    /// `CapacityAvailable` is False while the SSHMachine waits for a host. `InMaintenance` is present while the SSHHost
    /// has an active `spec.maintenance`.
    pub conditions: Vec<Condition>,
    /// Whether the bootstrap data has run.
    pub initialization: Option<Initialization>,
    /// The host's name and addresses.
    #[schemars(length(max = 256))]
    pub addresses: Vec<MachineAddress>,
    /// The host's failure domain.
    #[schemars(length(min = 1, max = 256))]
    pub failure_domain: Option<String>,
    /// The in-place operations that the host supports.
    #[schemars(length(max = 16))]
    pub operations: Vec<Kind>,
    /// The progress of the Machine's in-place update.
    pub update: Option<UpdateProgress>,
    /// Why the host cannot be upgraded in place to some Kubernetes versions.
    #[schemars(length(max = 64))]
    pub version_obstacles: Vec<VersionObstacle>,
}

/// The template for SSHMachines, and the policies for updating and replacing their Machines.
#[apply(kind)]
#[columns(text("Host Labels", ".spec.template.spec.hostSelector.matchLabels"), AGE)]
#[kube(group = "infrastructure.cluster.x-k8s.io", kind = "SSHMachineTemplate")]
#[kube(shortname = "sshmt", status = "SSHMachineTemplateStatus")]
#[kube(doc = "The template from which a MachineDeployment or control plane creates its SSHMachines.")]
pub struct SSHMachineTemplateSpec {
    /// The metadata and spec of each new SSHMachine.
    pub template: MachineTemplate,
    /// Whether Machines from this template are updated in place, and whether replacing a Machine needs approval. This
    /// field can be changed at any time.
    pub update_policy: Option<UpdatePolicy>,
    /// What happens to a Machine that has had a Node and fails its health check. `AfterApproval` (the default) keeps
    /// the Machine until its host recovers or the Machine has the annotation
    /// `rudderpost.cluster.x-k8s.io/approve-replacement`. `Automatic` deletes the Machine, and its host is wiped even
    /// if the host was only switched off. This field can be changed at any time.
    // The API server fills the default in, also for stored templates, since owners read it without knowing this type.
    #[schemars(extend("default" = "AfterApproval"))]
    pub unhealthy_replacement: Option<ReplacementPolicy>,
}

/// What a Node from this template would be like, so that cluster-autoscaler can scale a node group up from zero.
#[apply(status)]
pub struct SSHMachineTemplateStatus {
    /// `Waiting` says why there is no capacity.
    pub conditions: Vec<Condition>,
    /// The smallest `cpu`, `memory` and `ephemeral-storage` among the hosts that the template selects, claimed or not.
    pub capacity: BTreeMap<String, String>,
    /// The architecture and operating system that the selected hosts have in common.
    pub node_info: Option<TemplateNodeInfo>,
}

/// The platform of a Node from this template.
#[apply(model)]
pub struct TemplateNodeInfo {
    /// The CPU architecture, such as `amd64`. Unset if the hosts differ.
    pub architecture: Option<String>,
    /// Always `linux`.
    pub operating_system: Option<String>,
}

/// The metadata and spec of a new SSHMachine.
#[apply(model)]
pub struct MachineTemplate {
    /// Labels and annotations for each SSHMachine.
    pub metadata: Option<TemplateMetadata>,
    /// The spec of each SSHMachine. It cannot change: create another template and refer to that.
    #[serde(default)]
    pub spec: MachineSettings,
}

/// The part of an SSHMachine's spec that users write.
#[apply(model)]
pub struct MachineSettings {
    /// Selects the SSHHosts that may be claimed, by their labels. If unset, every SSHHost in the namespace matches.
    pub host_selector: Option<LabelSelector>,
    /// What happens when a `bootcmd` or `runcmd` entry fails. `Fail` (the default) ends the bootstrap. `Continue`
    /// carries on as cloud-init would, unless the entry runs kubeadm.
    pub command_failure_policy: Option<CommandFailurePolicy>,
    /// `IfNeeded` (the default) installs what the host lacks to run the Machine's `version`. `Never` leaves programs,
    /// packages, images, kernel settings, swap and the firewall to you.
    pub install_policy: Option<InstallPolicy>,
    /// `TurnOff` (the default) turns the host's swap off for good. `NoSwap` and `LimitedSwap` leave it on, and give the
    /// kubelet that `swapBehavior`: with `NoSwap` no Pod swaps, and with `LimitedSwap` Burstable Pods may.
    pub swap: Option<SwapPolicy>,
}
