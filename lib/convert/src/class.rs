//! Cluster with its topology, and ClusterClass, whose parts mirror each other.

use crate::cursor::Cursor;
use crate::machines::{deletion_timeouts, deployment_strategy, health_check};
use crate::metadata::follow_conversion;
use crate::{Node, new_api_version};

pub(crate) fn cluster(spec: &mut Cursor) {
    spec.reference("infrastructureRef");
    spec.reference("controlPlaneRef");
    spec.at("topology", topology);
}

fn topology(topology: &mut Cursor) {
    topology.move_field("class", "classRef.name");
    topology.move_field("classNamespace", "classRef.namespace");
    topology.drop_lost("rolloutAfter", "it had no effect");
    let variable = |variable: &mut Cursor| variable.drop_lost("definitionFrom", "a variable has only one definition");
    topology.each("variables", variable);
    let part = |part: &mut Cursor| {
        part.each("variables.overrides", variable);
        machines(part);
    };
    topology.at("controlPlane", part);
    topology.each("workers.machineDeployments", part);
    topology.each("workers.machinePools", part);
}

/// The settings of a control plane, deployment or pool. Each has only some of them.
fn machines(part: &mut Cursor) {
    deletion_timeouts(part, "deletion");
    part.at("machineHealthCheck", |check| {
        check.move_field("enable", "enabled");
        health_check(check);
    });
    part.move_field("machineHealthCheck", "healthCheck");
    deployment_strategy(part, "healthCheck.remediation");
    part.move_field("namingStrategy", "naming");
}

/// Whether a patch may address the fields of a `v1beta1` template.
fn depends_on_old_templates(patch: &Node) -> bool {
    let selects_old = |definition: &Node| {
        let text = |key| definition.text_at(&["selector", key]).unwrap_or_default();
        new_api_version(text("apiVersion"), text("kind")).is_some()
    };
    patch.get("external").is_some() || patch.get("definitions").is_some_and(|all| all.items().iter().any(selects_old))
}

pub(crate) fn cluster_class(spec: &mut Cursor) {
    // A patch is applied to the version that the reference names.
    let pinned = spec.get("patches").is_some_and(|patches| patches.items().iter().any(depends_on_old_templates));
    if pinned {
        spec.warn(
            "patches",
            "their paths and values cannot be converted, so the class still names its kubeadm templates as v1beta1. \
             Rewrite the patches, then their selectors and each templateRef",
        );
    }
    let template = |holder: &mut Cursor| {
        holder.template_reference("ref");
        if !pinned {
            holder.at("ref", follow_conversion);
        }
        holder.move_field("ref", "templateRef");
    };
    spec.at("infrastructure", template);
    spec.move_field("infrastructureNamingStrategy", "infrastructure.naming");
    spec.at("controlPlane", |control_plane| {
        template(control_plane);
        control_plane.at("machineInfrastructure", template);
        machines(control_plane);
    });
    let workers = |class: &mut Cursor| {
        class.at("template.bootstrap", template);
        class.at("template.infrastructure", template);
        for key in ["metadata", "bootstrap", "infrastructure"] {
            class.move_field(&format!("template.{key}"), key);
        }
        machines(class);
    };
    spec.each("workers.machineDeployments", workers);
    spec.each("workers.machinePools", workers);
    spec.each("variables", |variable| variable.move_field("metadata", "deprecatedV1Beta1Metadata"));
    spec.each("patches", |patch| {
        patch.move_field("external.generateExtension", "external.generatePatchesExtension");
        patch.move_field("external.validateExtension", "external.validateTopologyExtension");
    });
}
