//! Machines, the kinds that own them, and their health checks.

use crate::Node;
use crate::cursor::Cursor;

pub(crate) fn deletion_timeouts(spec: &mut Cursor, new_home: &str) {
    for step in ["nodeDrain", "nodeVolumeDetach", "nodeDeletion"] {
        spec.seconds(&format!("{step}Timeout"), &format!("{new_home}.{step}TimeoutSeconds"));
    }
}

pub(crate) fn machine(spec: &mut Cursor) {
    spec.reference("infrastructureRef");
    spec.reference("bootstrap.configRef");
    deletion_timeouts(spec, "deletion");
}

pub(crate) fn pool(spec: &mut Cursor) {
    spec.at("template.spec", machine);
    spec.move_field("minReadySeconds", "template.spec.minReadySeconds");
}

pub(crate) fn set(spec: &mut Cursor) {
    pool(spec);
    spec.move_field("deletePolicy", "deletion.order");
    spec.move_field("machineNamingStrategy", "machineNaming");
}

pub(crate) fn deployment(spec: &mut Cursor) {
    pool(spec);
    deployment_strategy(spec, "remediation");
    spec.move_field("rolloutAfter", "rollout.after");
    spec.move_field("machineNamingStrategy", "machineNaming");
    spec.drop_lost("revisionHistoryLimit", "v1beta2 keeps no old MachineSets");
    spec.drop_lost("progressDeadlineSeconds", "it had no effect");
}

pub(crate) fn deployment_strategy(spec: &mut Cursor, remediation: &str) {
    spec.move_field("strategy.rollingUpdate.deletePolicy", "deletion.order");
    spec.move_field("strategy.remediation.maxInFlight", &format!("{remediation}.maxInFlight"));
    rollout_strategy(spec, "strategy");
}

pub(crate) fn rollout_strategy(spec: &mut Cursor, from: &str) {
    spec.at(from, |strategy| {
        // A webhook used to fill it in; now it is required.
        let has_limits =
            ["maxSurge", "maxUnavailable"].iter().any(|key| strategy.get(&format!("rollingUpdate.{key}")).is_some());
        if has_limits && strategy.get("type").is_none() {
            let line = strategy.node.line;
            strategy.put("type", Node::plain(line, "RollingUpdate"));
        }
    });
    spec.move_field(from, "rollout.strategy");
}

pub(crate) fn health_check(spec: &mut Cursor) {
    for (from, to) in [
        ("unhealthyConditions", "checks.unhealthyNodeConditions"),
        ("unhealthyMachineConditions", "checks.unhealthyMachineConditions"),
    ] {
        spec.each(from, |condition| condition.seconds("timeout", "timeoutSeconds"));
        spec.move_field(from, to);
    }
    spec.seconds("nodeStartupTimeout", "checks.nodeStartupTimeoutSeconds");
    spec.move_field("maxUnhealthy", "remediation.triggerIf.unhealthyLessThanOrEqualTo");
    spec.move_field("unhealthyRange", "remediation.triggerIf.unhealthyInRange");
    spec.template_reference("remediationTemplate");
    spec.move_field("remediationTemplate", "remediation.templateRef");
}
