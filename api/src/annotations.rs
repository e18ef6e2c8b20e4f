//! Annotation keys. Those under `rudderpost.cluster.x-k8s.io/` are ours; Cluster API defines the rest.

/// Stops the controller of this one object, whatever its value.
pub const PAUSED: &str = "cluster.x-k8s.io/paused";
/// On an infrastructure cluster: something other than its provider manages it.
pub const MANAGED_BY: &str = "cluster.x-k8s.io/managed-by";
pub const CLONED_FROM_NAME: &str = "cluster.x-k8s.io/cloned-from-name";
pub const CLONED_FROM_GROUP_KIND: &str = "cluster.x-k8s.io/cloned-from-groupkind";
/// On a Machine: scale-down takes it first.
pub const DELETE_MACHINE: &str = "cluster.x-k8s.io/delete-machine";
/// On a MachineSet, with the value `true`: it creates no Machines.
pub const DISABLE_MACHINE_CREATE: &str = "cluster.x-k8s.io/disable-machine-create";
/// On a Machine: its health check finds it unhealthy, whatever its state.
pub const REMEDIATE_MACHINE: &str = "cluster.x-k8s.io/remediate-machine";
/// On a Machine: no health check looks at it.
pub const SKIP_REMEDIATION: &str = "cluster.x-k8s.io/skip-remediation";
/// On a MachineDeployment, MachineSet or bootstrap template: the checks to leave out, joined by commas, or `All`.
pub const SKIP_PREFLIGHT_CHECKS: &str = "machineset.cluster.x-k8s.io/skip-preflight-checks";
pub const CERTIFICATES_EXPIRY: &str = "machine.cluster.x-k8s.io/certificates-expiry";
pub const EXCLUDE_NODE_DRAINING: &str = "machine.cluster.x-k8s.io/exclude-node-draining";
pub const EXCLUDE_VOLUME_DETACH: &str = "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach";
pub const PRE_DRAIN_HOOK_PREFIX: &str = "pre-drain.delete.hook.machine.cluster.x-k8s.io";
pub const PRE_TERMINATE_HOOK_PREFIX: &str = "pre-terminate.delete.hook.machine.cluster.x-k8s.io";

pub const REVISION: &str = "machinedeployment.clusters.x-k8s.io/revision";
/// On a MachineSet that has been current more than once: its earlier revisions, joined by commas.
pub const REVISION_HISTORY: &str = "machinedeployment.clusters.x-k8s.io/revision-history";
/// On a MachineSet: its deployment's size when that last wrote it, without and with the surge.
pub const DESIRED_REPLICAS: &str = "machinedeployment.clusters.x-k8s.io/desired-replicas";
pub const MAX_REPLICAS: &str = "machinedeployment.clusters.x-k8s.io/max-replicas";
pub const AUTOSCALER_MIN_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
pub const AUTOSCALER_MAX_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";

/// The label keys that an object's owner has put on it, sorted and joined by commas. Only these are ever removed.
pub const PROPAGATED_LABELS: &str = "rudderpost.cluster.x-k8s.io/propagated-labels";
/// Like [`PROPAGATED_LABELS`], for annotations.
pub const PROPAGATED_ANNOTATIONS: &str = "rudderpost.cluster.x-k8s.io/propagated-annotations";
/// On a MachineSet: the number from which the name of its next Machine follows.
pub const NEXT_MACHINE: &str = "rudderpost.cluster.x-k8s.io/next-machine";
/// On an outdated MachineSet: its deployment deletes its Machines, and its `replicas` only follows.
pub const RETIRED: &str = "rudderpost.cluster.x-k8s.io/retired";
/// On a MachineSet whose Machines are updated in place: they may differ from its template, so it is never current again.
pub const OUTGROWN: &str = "rudderpost.cluster.x-k8s.io/outgrown";
/// On a MachineSet: the updated Machines that it takes over from earlier sets, joined by commas. Its size counts them.
pub const INCOMING: &str = "rudderpost.cluster.x-k8s.io/incoming";
/// On a MachineSet: the `rollout.after` that had passed when it was made.
pub const MADE_AFTER: &str = "rudderpost.cluster.x-k8s.io/made-after";
/// On a MachineDeployment or MachineSet: its record of new Machines that never became available.
pub const FAILED_STARTS: &str = "rudderpost.cluster.x-k8s.io/failed-starts";
/// On a MachineDeployment or MachineSet: how many of those in a row are replaced.
pub const MAX_FAILED_STARTS: &str = "rudderpost.cluster.x-k8s.io/max-failed-starts";
/// On a Cluster: why it is paused.
pub const PAUSE_REASON: &str = "rudderpost.cluster.x-k8s.io/pause-reason";
/// Stops all work on this object, and on a Cluster all that belongs to it, because another management cluster has it or
/// may have it. Only `rudderpost move` and `rudderpost restore` set and remove it.
pub const FENCED: &str = "rudderpost.cluster.x-k8s.io/fenced";
/// On a Cluster: a number that rises each time a management cluster takes it over. Of two, the higher one acts.
pub const EPOCH: &str = "rudderpost.cluster.x-k8s.io/epoch";
/// On a Cluster that has been moved or restored: the UID that it had first.
pub const ORIGINAL_UID: &str = "rudderpost.cluster.x-k8s.io/original-uid";
/// Pauses a Cluster that another management cluster may have, until `rudderpost resume` has taken it over. Its value is
/// [`RESTORED`] or [`SUPERSEDED`].
pub const AWAITING_TAKEOVER: &str = "rudderpost.cluster.x-k8s.io/awaiting-takeover";
pub const RESTORED: &str = "Restored";
pub const SUPERSEDED: &str = "Superseded";
/// On the KubeadmConfig of an adopted Machine: `1`, the format, and then the SHA-256 sums of the static Pod manifests
/// whose hand edits the spec has taken on, joined by commas.
pub const ADOPTED_MANIFESTS: &str = "rudderpost.cluster.x-k8s.io/adopted-manifests";
/// On a Cluster, control plane, MachineDeployment or StretchSet, with any value but `false`: an admission policy refuses
/// to delete it.
pub const PROTECTED: &str = "rudderpost.cluster.x-k8s.io/protected";
/// On a CRD or a part of a protected cluster, with the value `true`: the admission policies let it be deleted.
pub const UNLOCKED: &str = "rudderpost.cluster.x-k8s.io/unlocked";
/// On a Cluster: the `http://` or `socks5://` proxy through which the controllers reach its API server.
pub const PROXY_URL: &str = "rudderpost.cluster.x-k8s.io/proxy-url";

/// Annotations on a workload cluster's Nodes.
pub mod node {
    pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
    pub const CLUSTER_NAMESPACE: &str = "cluster.x-k8s.io/cluster-namespace";
    pub const MACHINE: &str = "cluster.x-k8s.io/machine";
    /// An operation has cordoned the Node. One that somebody else has cordoned stays so.
    pub const CORDONED: &str = "rudderpost.cluster.x-k8s.io/cordoned";
    pub const OWNER_KIND: &str = "cluster.x-k8s.io/owner-kind";
    pub const OWNER_NAME: &str = "cluster.x-k8s.io/owner-name";
    pub const LABELS_FROM_MACHINE: &str = "cluster.x-k8s.io/labels-from-machine";
    pub const ANNOTATIONS_FROM_MACHINE: &str = "cluster.x-k8s.io/annotations-from-machine";
    pub const TAINTS_FROM_MACHINE: &str = "cluster.x-k8s.io/taints-from-machine";
}

/// On an object that a move has copied elsewhere and now deletes. clusterctl sets it too.
pub const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";
