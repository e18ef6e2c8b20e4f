//! Machines, the kinds that own them, and their health checks.

use crate::Node;
use crate::place::Place;

pub(crate) fn deletion_timeouts(spec: &mut Place, new_home: &str) {
    for step in ["nodeDrain", "nodeVolumeDetach", "nodeDeletion"] {
        spec.seconds(&format!("{step}Timeout"), &format!("{new_home}.{step}TimeoutSeconds"));
    }
}

pub(crate) fn machine(spec: &mut Place) {
    spec.reference("infrastructureRef");
    spec.reference("bootstrap.configRef");
    deletion_timeouts(spec, "deletion");
}

pub(crate) fn pool(spec: &mut Place) {
    spec.at("template.spec", machine);
    spec.shift("minReadySeconds", "template.spec.minReadySeconds");
}

pub(crate) fn set(spec: &mut Place) {
    pool(spec);
    spec.shift("deletePolicy", "deletion.order");
    spec.shift("machineNamingStrategy", "machineNaming");
}

pub(crate) fn deployment(spec: &mut Place) {
    pool(spec);
    deployment_strategy(spec, "remediation");
    spec.shift("rolloutAfter", "rollout.after");
    spec.shift("machineNamingStrategy", "machineNaming");
    spec.drop_lost("revisionHistoryLimit", "v1beta2 keeps no old MachineSets");
    spec.drop_lost("progressDeadlineSeconds", "it had no effect");
}

pub(crate) fn deployment_strategy(spec: &mut Place, remediation: &str) {
    spec.shift("strategy.rollingUpdate.deletePolicy", "deletion.order");
    spec.shift("strategy.remediation.maxInFlight", &format!("{remediation}.maxInFlight"));
    rollout_strategy(spec, "strategy");
}

pub(crate) fn rollout_strategy(spec: &mut Place, from: &str) {
    spec.at(from, |strategy| {
        // A webhook used to fill it in; now it is required.
        let has_limits =
            ["maxSurge", "maxUnavailable"].iter().any(|key| strategy.get(&format!("rollingUpdate.{key}")).is_some());
        if has_limits && strategy.get("type").is_none() {
            let line = strategy.node.line;
            strategy.put("type", Node::plain(line, "RollingUpdate"));
        }
    });
    spec.shift(from, "rollout.strategy");
}

pub(crate) fn health_check(spec: &mut Place) {
    for (from, to) in [
        ("unhealthyConditions", "checks.unhealthyNodeConditions"),
        ("unhealthyMachineConditions", "checks.unhealthyMachineConditions"),
    ] {
        spec.each(from, |condition| condition.seconds("timeout", "timeoutSeconds"));
        spec.shift(from, to);
    }
    spec.seconds("nodeStartupTimeout", "checks.nodeStartupTimeoutSeconds");
    spec.shift("maxUnhealthy", "remediation.triggerIf.unhealthyLessThanOrEqualTo");
    spec.shift("unhealthyRange", "remediation.triggerIf.unhealthyInRange");
    spec.template_reference("remediationTemplate");
    spec.shift("remediationTemplate", "remediation.templateRef");
}
