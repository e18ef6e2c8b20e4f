use super::{Check, Finding};
use ipnet::IpNet;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::meta::DNS_SUBDOMAIN;
use rudderpost_api::{Condition, apply, choice, kind, model, status};
use std::net::IpAddr;

use super::{Bastion, Bmc, CLAIM_ID, Leftover, Leftovers, rules};

/// Outlasts the slowest cleaning and an ordinary reboot.
const RELEASE_TIMEOUT_SECONDS: i32 = 300;

/// The longest list of paths in a claim.
pub const MAX_CLAIM_PATHS: usize = 500;

/// How to reach the host, and which SSHMachine has claimed it.
#[apply(kind)]
#[columns(
    text("Address", ".spec.address"),
    text("State", ".status.state"),
    READY_REASON,
    text("Cluster", ".spec.claim.cluster"),
    text("Machine", ".spec.claim.machine"),
    text("Reserved For", ".spec.reservedFor"),
    column("boolean", "Unclaimable", ".spec.unclaimable"),
    wide(text("Failure Domain", ".spec.failureDomain")),
    wide(text("OS", ".status.facts.os")),
    wide(integer("CPUs", ".status.facts.cpus")),
    wide(integer("Memory MiB", ".status.facts.memoryMiB")),
    AGE
)]
#[kube(group = "infrastructure.cluster.x-k8s.io", kind = "SSHHost", shortname = "sshh", status = "SSHHostStatus")]
#[kube(
    doc = "A Linux server in the namespace's pool. An SSHMachine claims the host. When that SSHMachine is deleted, the \
           host is cleaned and returns to the pool."
)]
#[x_kube(validation = Rule::new("(has(self.hostKeys) && size(self.hostKeys) > 0) || \
    (has(self.hostKeyPolicy) && self.hostKeyPolicy == 'TrustOnFirstUse')").field_path(".hostKeys")
    .message("give the host's public key in hostKeys, or set hostKeyPolicy to TrustOnFirstUse"))]
#[x_kube(validation = Rule::new("has(self.claim) || !has(oldSelf.claim) || oldSelf.claim.phase == 'Releasing'")
    .field_path(".claim").message("a held claim cannot be removed; delete its Machine to release the host"))]
pub struct SSHHostSpec {
    /// The IP address or DNS name that sshd answers at, without a port or brackets.
    #[schemars(length(min = 1, max = 253))]
    #[x_kube(validation = rules::address())]
    pub address: String,
    /// The host's SSH port. The default is 22.
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
    /// The user to log in as. The default is `root`; any other user goes through sudo.
    #[schemars(length(min = 1, max = 256), pattern(r"^[^\x00-\x20]+$"))]
    pub user: Option<String>,
    /// The Secret that holds `ssh-privatekey` or `password`, and if needed `passphrase` and `sudo-password`.
    pub credentials_ref: SecretRef,
    /// `Pinned` (the default) needs `hostKeys`. `TrustOnFirstUse` records the first key that the host presents in
    /// `hostKeys`, if that is empty.
    pub host_key_policy: Option<HostKeyPolicy>,
    /// The host's public keys, as in `/etc/ssh/ssh_host_*_key.pub`. The manager sends nothing to a server that presents
    /// none of these keys.
    #[schemars(length(max = 8), inner(length(max = 4096)))]
    #[x_kube(validation = rules::host_keys())]
    pub host_keys: Vec<String>,
    /// The SSH server to go through, if the manager cannot reach the host directly. Only SSH traffic goes through the
    /// bastion.
    pub bastion: Option<Bastion>,
    /// The IP address for cluster traffic, if it differs from the address that SSH connects to. Bootstrap data reads it
    /// as `{{ ds.meta_data.node_address }}`.
    #[schemars(length(min = 1, max = 45))]
    #[x_kube(validation = Rule::new("isIP(self)").message("nodeAddress must be an IP address"))]
    pub node_address: Option<String>,
    /// The host's failure domain, such as its rack.
    #[schemars(length(min = 1, max = 63), pattern(r"^([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$"))]
    pub failure_domain: Option<String>,
    /// The only Cluster that may claim the host. That Cluster prefers this host to hosts that are not reserved. An
    /// existing claim is not affected.
    #[schemars(length(min = 1, max = 63), pattern(DNS_SUBDOMAIN))]
    pub reserved_for: Option<String>,
    /// If true, no SSHMachine may claim the host, for example because it is to be retired. An existing claim is not
    /// affected.
    pub unclaimable: Option<bool>,
    /// The preflight checks whose findings do not keep the host from being claimed. `ForeignKubernetes` cannot be
    /// waived.
    #[schemars(length(max = 32))]
    #[x_kube(validation = Rule::new("self.all(check, check != 'ForeignKubernetes')")
        .message("ForeignKubernetes cannot be waived; if nobody needs that Kubernetes, remove it from the host"))]
    pub waived_checks: Vec<Check>,
    /// How many seconds the deletion of an SSHMachine waits for this host to be cleaned, if the host is quarantined.
    /// After that the SSHMachine is removed and the host stays quarantined. The default is 300 seconds.
    #[schemars(range(min = 0, max = 86400))]
    pub release_timeout_seconds: Option<i32>,
    /// The server's management controller, for `rudderpost host power` and for repairs.
    pub bmc: Option<Bmc>,
    /// Takes the host out of service for a time. Its Node is drained, health checks skip its Machine, and the host
    /// keeps its claim. An unclaimed host cannot be claimed during maintenance.
    pub maintenance: Option<Maintenance>,
    /// Lets any cluster claim the host although data or credentials of the previous cluster are still on the host. Give
    /// `status.leftovers.id`, which covers that one release, or `Always` for a pool whose clusters may read each
    /// other's data.
    #[schemars(length(max = 64), pattern(r"^(Always|[a-z0-9]{8,64})$"))]
    pub accept_leftovers: Option<String>,
    /// The SSHMachine that has claimed the host. The controllers write this field; leave it out of manifests.
    pub claim: Option<HostClaim>,
}

/// A maintenance window for a host.
#[apply(model)]
pub struct Maintenance {
    /// When the maintenance ends, unless `spec.maintenance` is removed earlier. After this time `spec.maintenance` has
    /// no effect.
    #[serde_with(skip_apply)]
    #[schemars(required)]
    pub until: Option<Time>,
    /// The reason for the maintenance, shown in the `Ready` condition.
    #[schemars(length(min = 1, max = 256))]
    pub reason: Option<String>,
}

/// A Secret in the same namespace.
#[apply(model)]
pub struct SecretRef {
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
}

#[apply(choice)]
pub enum HostKeyPolicy {
    #[default]
    Pinned,
    TrustOnFirstUse,
}

/// An SSHMachine's claim on a host.
#[apply(model)]
#[x_kube(validation = Rule::new("self.id == oldSelf.id").message("the host is claimed already"))]
#[x_kube(validation = Rule::new("self.phase == 'Releasing' || oldSelf.phase == 'Held'")
    .message("a release cannot be undone"))]
pub struct HostClaim {
    /// A random value that is also on the SSHMachine and in the claim marker on the host, the file
    /// `/var/lib/rudderpost/claim`.
    #[schemars(length(max = 64), pattern(CLAIM_ID))]
    pub id: String,
    /// The SSHMachine's name.
    #[schemars(length(min = 1, max = 253), pattern(DNS_SUBDOMAIN))]
    pub machine: String,
    /// The Cluster's name.
    #[schemars(length(min = 1, max = 63), pattern(DNS_SUBDOMAIN))]
    pub cluster: String,
    /// `Held` while the SSHMachine uses the host. `Releasing` makes the controller clean the host.
    pub phase: ClaimPhase,
    /// The Cluster's original UID, from before any move or restore. It tells the Cluster from a later Cluster of the
    /// same name.
    #[serde(rename = "clusterID")]
    #[schemars(length(max = 64), pattern(r"^[-A-Za-z0-9]+$"))]
    pub cluster_id: Option<String>,
    /// The Machine's local volumes, and the files that were written from Secrets. Cleaning reports those that still
    /// hold data as leftovers.
    #[schemars(length(max = MAX_CLAIM_PATHS))]
    pub expected_leftovers: Vec<Leftover>,
    /// The paths of all local and hostPath PersistentVolumes of the cluster. Cleaning reports those that have been
    /// written to since the claim.
    #[schemars(length(max = MAX_CLAIM_PATHS), inner(length(max = 4096)))]
    pub cluster_volume_paths: Vec<String>,
    /// The host's `status.nodeAddresses` at the claim. The firewalls of the cluster's hosts admit their networks.
    #[schemars(length(max = 2), inner(length(max = 64)))]
    pub node_addresses: Vec<String>,
}

#[apply(choice)]
pub enum ClaimPhase {
    #[default]
    Held,
    Releasing,
}

/// What the controller last observed.
#[apply(status)]
pub struct SSHHostStatus {
    /// `Ready` says whether the host is usable, and if not, what to do.
    pub conditions: Vec<Condition>,
    /// `Checking` until a check passes, then `Available`, `Claimed` and `Cleaning` in turn. A host is `Quarantined`
    /// while it has a Kubernetes installation or a claim marker that this management cluster did not create, or while
    /// cleaning fails. The state is `Maintenance` once the host may be switched off. The state is `Retained` instead of
    /// `Available` while it has leftovers that nobody has accepted.
    pub state: Option<HostState>,
    /// The facts that the host reported at its last successful check.
    pub facts: Option<Facts>,
    /// The address for cluster traffic, and then the address of the other IP family on the same interface, each with
    /// its prefix length.
    #[schemars(length(max = 2), inner(length(max = 64)))]
    pub node_addresses: Vec<String>,
    /// The preflight findings of the last successful check, the most severe first.
    #[schemars(length(max = 64))]
    pub findings: Vec<Finding>,
    /// The volume data and credentials of the previous cluster that are still on a released host.
    pub leftovers: Option<Leftovers>,
}

#[apply(choice)]
pub enum HostState {
    #[default]
    Checking,
    Available,
    Claimed,
    Cleaning,
    Quarantined,
    Maintenance,
    Retained,
}

/// The facts that a host reports about itself.
#[apply(model)]
pub struct Facts {
    /// The kernel's host name in lower case, which is the Node's name by default.
    pub hostname: String,
    /// The content of `/etc/machine-id`.
    #[serde(rename = "machineID")]
    pub machine_id: String,
    /// The kernel's boot ID, which changes at each boot.
    #[serde(rename = "bootID")]
    pub boot_id: String,
    /// The host's own address on which it received the SSH connection. It is used for cluster traffic unless
    /// `spec.nodeAddress` is set.
    pub address: Option<String>,
    /// The distribution's name and release.
    pub os: String,
    /// The CPU architecture, such as `amd64`.
    pub architecture: String,
    /// The kernel's release.
    pub kernel: Option<String>,
    /// The number of logical processors.
    pub cpus: Option<i32>,
    /// The memory that the kernel can use, in MiB.
    #[serde(rename = "memoryMiB")]
    pub memory_mib: Option<i64>,
    /// The size of the file system that holds `/var/lib/kubelet`, in whole GiB.
    #[serde(rename = "diskGiB")]
    pub disk_gib: Option<i64>,
}

impl SSHHost {
    /// The message of the `Ready` condition for a problem. [`Self::problem_cause`] is its inverse.
    pub fn problem_message(&self, cause: &str) -> String {
        format!("SSHHost {}: {cause}", self.metadata.name.as_deref().unwrap_or_default())
    }

    /// A message of the `Ready` condition without the host's name, for output that names the host already.
    pub fn problem_cause<'a>(&self, message: &'a str) -> &'a str {
        message.strip_prefix(&self.problem_message("")).unwrap_or(message)
    }

    pub fn state(&self) -> HostState {
        self.status.as_ref().and_then(|status| status.state).unwrap_or_default()
    }

    pub fn facts(&self) -> Option<&Facts> {
        self.status.as_ref()?.facts.as_ref()
    }

    pub fn findings(&self) -> &[Finding] {
        self.status.as_ref().map_or(&[], |status| &status.findings)
    }

    pub fn is_unclaimable(&self) -> bool {
        self.spec.unclaimable == Some(true)
    }

    /// The end of the maintenance that is asked for now.
    pub fn maintenance_until(&self, now: Timestamp) -> Option<Timestamp> {
        Some(self.spec.maintenance.as_ref()?.until.as_ref()?.0).filter(|until| now < *until)
    }

    pub fn release_timeout(&self) -> SignedDuration {
        SignedDuration::from_secs(self.spec.release_timeout_seconds.unwrap_or(RELEASE_TIMEOUT_SECONDS).into())
    }

    /// The address for cluster traffic, once it is known.
    pub fn node_address(&self) -> Option<&str> {
        self.spec.node_address.as_deref().or_else(|| self.facts()?.address.as_deref())
    }

    /// Those of the last check.
    pub fn node_addresses(&self) -> impl Iterator<Item = IpNet> {
        self.status.iter().flat_map(|status| &status.node_addresses).filter_map(|text| text.parse().ok())
    }

    /// Of the IP family that [`Self::node_address`] is not of. A claim keeps the one that it began with.
    pub fn second_node_address(&self) -> Option<IpAddr> {
        let of_claim = self.spec.claim.as_ref().map(|claim| &claim.node_addresses);
        let all = of_claim.or(self.status.as_ref().map(|status| &status.node_addresses))?;
        Some(all.get(1)?.parse::<IpNet>().ok()?.addr())
    }

    pub fn is_waived(&self, check: Check) -> bool {
        self.spec.waived_checks.contains(&check)
    }

    pub fn claim_id(&self) -> Option<&str> {
        self.spec.claim.as_ref().map(|claim| claim.id.as_str())
    }

    pub fn is_held_by(&self, claim_id: &str) -> bool {
        self.phase_of(claim_id) == Some(ClaimPhase::Held)
    }

    /// The phase of the claim with this ID, if that is the host's claim.
    pub fn phase_of(&self, claim_id: &str) -> Option<ClaimPhase> {
        self.spec.claim.as_ref().filter(|claim| claim.id == claim_id).map(|claim| claim.phase)
    }
}
