//! KubeadmConfig and KubeadmControlPlane.

use crate::cursor::Cursor;
use crate::machines::{deletion_timeouts, rollout_strategy};

pub(crate) fn config(spec: &mut Cursor) {
    spec.drop_lost("useExperimentalRetryJoin", "kubeadm retries a join by itself");
    for part in ["clusterConfiguration", "initConfiguration", "joinConfiguration"] {
        spec.drop_needless(&format!("{part}.apiVersion"));
        spec.drop_needless(&format!("{part}.kind"));
    }
    spec.at("clusterConfiguration", cluster_configuration);
    spec.each("initConfiguration.bootstrapTokens", |token| token.seconds("ttl", "ttlSeconds"));
    spec.arguments("initConfiguration.nodeRegistration.kubeletExtraArgs");
    spec.arguments("joinConfiguration.nodeRegistration.kubeletExtraArgs");
    spec.seconds("joinConfiguration.discovery.timeout", "joinConfiguration.timeouts.tlsBootstrapSeconds");
    // It held for both, and a control plane must have the same in both.
    if let Some(timeout) = spec.take_seconds("clusterConfiguration.apiServer.timeoutForControlPlane") {
        spec.put("initConfiguration.timeouts.controlPlaneComponentHealthCheckSeconds", timeout.clone());
        spec.put("joinConfiguration.timeouts.controlPlaneComponentHealthCheckSeconds", timeout);
    }
}

fn cluster_configuration(configuration: &mut Cursor) {
    for component in ["apiServer", "controllerManager", "scheduler", "etcd.local"] {
        configuration.arguments(&format!("{component}.extraArgs"));
    }
    for (field, source) in [
        ("clusterName", "the name of the Cluster"),
        ("kubernetesVersion", "the version of the control plane or Machine"),
        ("networking.podSubnet", "spec.clusterNetwork.pods.cidrBlocks of the Cluster"),
        ("networking.serviceSubnet", "spec.clusterNetwork.services.cidrBlocks of the Cluster"),
        ("networking.dnsDomain", "spec.clusterNetwork.serviceDomain of the Cluster"),
    ] {
        configuration.drop_lost(field, &format!("kubeadm now gets {source}, so make sure that it has this value"));
    }
}

pub(crate) fn control_plane(spec: &mut Cursor) {
    spec.at("kubeadmConfigSpec", config);
    spec.at("machineTemplate", |template| {
        template.reference("infrastructureRef");
        for key in ["infrastructureRef", "readinessGates", "taints"] {
            template.move_field(key, &format!("spec.{key}"));
        }
        deletion_timeouts(template, "spec.deletion");
    });
    rollout_strategy(spec, "rolloutStrategy");
    spec.move_field("rolloutBefore", "rollout.before");
    spec.move_field("rolloutAfter", "rollout.after");
    spec.at("remediationStrategy", |remediation| {
        remediation.seconds("retryPeriod", "retryPeriodSeconds");
        remediation.seconds("minHealthyPeriod", "minHealthyPeriodSeconds");
    });
    spec.move_field("remediationStrategy", "remediation");
    spec.move_field("machineNamingStrategy", "machineNaming");
}
