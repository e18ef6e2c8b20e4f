//! The health of a Machine's static Pods. It does not depend on the Node being Ready, which needs a CNI.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Node, Pod};
use rudderpost_api::controlplane::{
    API_SERVER_POD_HEALTHY, CONTROLLER_MANAGER_POD_HEALTHY, ETCD_MEMBER_HEALTHY, ETCD_POD_HEALTHY, KubeadmControlPlane,
    SCHEDULER_POD_HEALTHY,
};
use rudderpost_api::core::Machine;
use rudderpost_api::{Condition, Conditioned, MetaExt};

use super::Plan;
use crate::snapshot::{Snapshot, WorkloadState};

/// For this long after the connection is lost, the last findings stand.
const GRACE: SignedDuration = SignedDuration::from_mins(5);
const RETRY: SignedDuration = SignedDuration::from_secs(10);

pub struct Component {
    /// The Pod's name, without the Node's.
    pub name: &'static str,
    pub condition: &'static str,
}

static COMPONENTS: [Component; 4] = [
    Component { name: "kube-apiserver", condition: API_SERVER_POD_HEALTHY },
    Component { name: "kube-controller-manager", condition: CONTROLLER_MANAGER_POD_HEALTHY },
    Component { name: "kube-scheduler", condition: SCHEDULER_POD_HEALTHY },
    Component { name: "etcd", condition: ETCD_POD_HEALTHY },
];

pub fn components(control_plane: &KubeadmControlPlane) -> &'static [Component] {
    let external = control_plane.spec.kubeadm_config_spec.as_ref().is_some_and(|spec| spec.external_etcd().is_some());
    if external { &COMPONENTS[..3] } else { &COMPONENTS }
}

/// The conditions that the control plane sets on each Machine, and that its readiness depends on.
pub fn gates(control_plane: &KubeadmControlPlane) -> impl Iterator<Item = &'static str> + Clone + use<> {
    let components = components(control_plane);
    let member = (components.len() == COMPONENTS.len()).then_some(ETCD_MEMBER_HEALTHY);
    member.into_iter().chain(components.iter().map(|component| component.condition))
}

/// By its Pods alone.
pub fn is_healthy(control_plane: &KubeadmControlPlane, machine: &Machine) -> bool {
    components(control_plane).iter().all(|component| machine.is_true(component.condition))
}

/// The conditions to set. Those that are left out keep their value.
pub fn conditions(plan: &mut Plan, snapshot: &Snapshot, machine: &Machine, now: Timestamp) -> Vec<Condition> {
    let components = components(&snapshot.control_plane).iter();
    let all = |pattern: Condition| -> Vec<Condition> {
        components.clone().map(|component| Condition { type_: component.condition.into(), ..pattern.clone() }).collect()
    };
    let unknown = |reason, message: &str| all(Condition::unknown("", reason).with_message(message));
    let Some(name) = machine.node_name() else { return unknown("InspectionFailed", "Waiting for the Machine's Node") };
    let (nodes, pods) = match &snapshot.workload {
        WorkloadState::Running { nodes, pods } => (nodes, pods),
        WorkloadState::Connecting => return Vec::new(),
        WorkloadState::Unreachable { since, .. } if now < *since + GRACE => {
            plan.wake(*since + GRACE);
            return Vec::new();
        }
        WorkloadState::Unreachable { cause, .. } => return unknown("ConnectionDown", cause),
        WorkloadState::Initializing => return unknown("InspectionFailed", "Waiting for kubeadm init"),
        WorkloadState::Unreadable { cause } => {
            plan.wake(now + RETRY);
            return unknown("InspectionFailed", cause);
        }
    };
    match nodes.iter().find(|node| node.name() == name) {
        None => unknown("InspectionFailed", &format!("Node {name} does not exist")),
        Some(node) if is_silent(node) => {
            unknown("InspectionFailed", &format!("The kubelet of Node {name} has stopped reporting"))
        }
        Some(_) => {
            let judge = |component: &Component| {
                let name = format!("{}-{name}", component.name);
                of_pod(component.condition, &name, pods.iter().map(AsRef::as_ref).find(|pod: &&Pod| pod.name() == name))
            };
            components.clone().map(judge).collect()
        }
    }
}

/// A silent kubelet leaves its Pods' status as it last was.
fn is_silent(node: &Node) -> bool {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let mut taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "Unknown")
        || taints.any(|taint| taint.key == "node.kubernetes.io/unreachable")
}

fn of_pod(type_: &str, name: &str, pod: Option<&Pod>) -> Condition {
    let bad = |reason, what: &str| {
        Condition::new(type_, false, reason).with_message(format!("Pod kube-system/{name} {what}"))
    };
    let Some(pod) = pod else { return bad("DoesNotExist", "does not exist") };
    let status = pod.status.clone().unwrap_or_default();
    if status.conditions.iter().flatten().any(|condition| condition.type_ == "Ready" && condition.status == "True") {
        return Condition::new(type_, true, "Running");
    }
    let waiting =
        status.container_statuses.iter().flatten().filter_map(|container| container.state.as_ref()?.waiting.as_ref());
    let mut reasons = waiting.filter_map(|waiting| waiting.reason.as_deref());
    match (reasons.find(|reason| !["ContainerCreating", "PodInitializing"].contains(reason)), status.phase.as_deref()) {
        (Some(reason), _) => bad("Failed", &format!("is in {reason}; see its logs and Events")),
        (None, Some("Failed" | "Succeeded")) => bad("Failed", "has terminated; see its logs"),
        (None, _) => bad("Provisioning", "is not ready"),
    }
}
