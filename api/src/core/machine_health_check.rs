use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::rules;
use crate::meta::VersionedRef;
use crate::selector::LabelSelector;
use crate::{Condition, ConditionStatus, apply, kind, model, status};

/// What counts as unhealthy, and what to do about it.
#[apply(kind)]
#[columns(
    CLUSTER,
    integer("Replicas", ".status.expectedMachines"),
    integer("Healthy", ".status.currentHealthy"),
    wide(PAUSED),
    AGE
)]
#[kube(group = "cluster.x-k8s.io", kind = "MachineHealthCheck")]
#[kube(shortname = "mhc", shortname = "mhcs", status = "MachineHealthCheckStatus")]
#[kube(
    doc = "Says when a Machine is unhealthy. The Machine's owner then replaces it, or an external remediator is asked."
)]
#[x_kube(validation = Rule::new(
    "!has(self.selector.matchLabels) || !('cluster.x-k8s.io/cluster-name' in self.selector.matchLabels) || \
     self.selector.matchLabels['cluster.x-k8s.io/cluster-name'] == self.clusterName"
).field_path(".selector").message("the selector names another cluster than clusterName; remove that label from it"))]
pub struct MachineHealthCheckSpec {
    /// The Cluster whose Machines are checked. It cannot change.
    #[schemars(length(min = 1, max = 63))]
    #[x_kube(validation = rules::fixed_cluster_name())]
    pub cluster_name: String,
    /// Which of that cluster's Machines are checked. It must not be empty.
    #[x_kube(validation = Rule::new(
        "has(self.matchLabels) && size(self.matchLabels) > 0 || has(self.matchExpressions) && size(self.matchExpressions) > 0"
    ).message("name at least one label; to check every Machine, select cluster.x-k8s.io/cluster-name"))]
    pub selector: LabelSelector,
    /// What makes a Machine unhealthy.
    pub checks: Option<HealthChecks>,
    /// When and how unhealthy Machines are remediated.
    pub remediation: Option<HealthRemediation>,
}

/// What makes a Machine unhealthy.
#[apply(model)]
pub struct HealthChecks {
    /// How many seconds a new Machine may be without a Node. The default is 600; 0 means no limit. Time spent waiting
    /// for a free host does not count.
    #[schemars(range(min = 0))]
    #[x_kube(validation = Rule::new("self == 0 || self >= 30").message("give at least 30 seconds, or 0 for no limit"))]
    pub node_startup_timeout_seconds: Option<i32>,
    /// Node conditions that make the Machine unhealthy. One match is enough.
    #[schemars(length(min = 1, max = 100))]
    pub unhealthy_node_conditions: Vec<UnhealthyNodeCondition>,
    /// Machine conditions that make the Machine unhealthy. One match is enough.
    #[schemars(length(min = 1, max = 100))]
    pub unhealthy_machine_conditions: Vec<UnhealthyMachineCondition>,
}

/// An unhealthy state of a Node.
#[apply(model)]
pub struct UnhealthyNodeCondition {
    /// The condition's type, such as `Ready`.
    #[serde(rename = "type")]
    #[schemars(length(min = 1))]
    pub type_: String,
    /// The status that counts as unhealthy, such as `"False"`.
    #[schemars(length(min = 1, max = 64))]
    #[x_kube(validation = Rule::new("self in ['True', 'False', 'Unknown']")
        .message("a condition's status is \"True\", \"False\" or Unknown, with a capital"))]
    pub status: String,
    /// How many seconds the condition must have this status before the Machine is unhealthy.
    #[schemars(range(min = 0))]
    pub timeout_seconds: i32,
}

/// An unhealthy state of a Machine.
#[apply(model)]
pub struct UnhealthyMachineCondition {
    /// The condition's type. It cannot be a condition that depends on the result of a health check.
    #[serde(rename = "type")]
    #[schemars(length(min = 1, max = 316))]
    #[x_kube(validation = Rule::new(
        "!(self in ['Ready', 'Available', 'HealthCheckSucceeded', 'OwnerRemediated', 'ExternallyRemediated'])"
    ).message("this condition follows from the health check itself; name another, such as NodeReady"))]
    pub type_: String,
    /// The status that counts as unhealthy.
    pub status: ConditionStatus,
    /// How many seconds the condition must have this status before the Machine is unhealthy.
    #[schemars(range(min = 0))]
    pub timeout_seconds: i32,
}

/// When and how to remediate.
#[apply(model)]
pub struct HealthRemediation {
    /// Stops remediation while many Machines are unhealthy at once.
    pub trigger_if: Option<RemediationTrigger>,
    /// A template for a request to an external remediator, which then acts in place of the Machine's owner.
    pub template_ref: Option<VersionedRef>,
}

/// The numbers of unhealthy Machines at which remediation is allowed.
#[apply(model)]
pub struct RemediationTrigger {
    /// At most this many: a number, or a percentage that is rounded down. Machines that are starting, being deleted or
    /// within a timeout count too. The default is 100%.
    #[schemars(extend("maxLength" = 16))]
    #[x_kube(validation = rules::number_or_percentage())]
    pub unhealthy_less_than_or_equal_to: Option<IntOrString>,
    /// Within this range, ends included, written as `[1-3]`. It overrides `unhealthyLessThanOrEqualTo`.
    #[schemars(length(min = 1, max = 32), pattern(r"^\[[0-9]+-[0-9]+\]$"))]
    #[x_kube(validation = Rule::new(
        "!self.matches('^.[0-9]+-[0-9]+.$') || self.matches('^.[0-9]{1,9}-[0-9]{1,9}.$') && \
         int(self.substring(1, self.indexOf('-'))) <= int(self.substring(self.indexOf('-') + 1, size(self) - 1))"
    ).message("give the lower number first, and at most nine digits for each"))]
    pub unhealthy_in_range: Option<String>,
}

/// What the controller last observed.
#[apply(status)]
pub struct MachineHealthCheckStatus {
    /// `RemediationAllowed` is False while too many Machines are unhealthy; `Waiting` names a Machine within a timeout.
    pub conditions: Vec<Condition>,
    /// How many Machines are checked.
    #[schemars(range(min = 0))]
    pub expected_machines: Option<i32>,
    /// How many of the checked Machines are healthy.
    #[schemars(range(min = 0))]
    pub current_healthy: Option<i32>,
    /// How many more may turn unhealthy before remediation stops.
    #[schemars(range(min = 0))]
    pub remediations_allowed: Option<i32>,
    /// The names of the checked Machines.
    #[schemars(length(max = 10000), inner(length(min = 1, max = 253)))]
    pub targets: Vec<String>,
}
