//! What keeps controllers off an object on purpose: a fence, or a pause.

use rudderpost_api::MetaExt;
use rudderpost_api::annotations::{FENCED, PAUSED};
use rudderpost_provider::hosts::Host;

use crate::diagnose::finding::{Finding, Layer, Link};
use crate::diagnose::snapshot::Snapshot;
use crate::tree::{Branch, FENCE_ADVICE};

fn hosts<'a>(snapshot: &'a Snapshot, scope: &[&Branch]) -> Vec<&'a Host> {
    scope.iter().filter_map(|branch| snapshot.host_of(branch)).collect()
}

pub fn fences(snapshot: &Snapshot, scope: &[&Branch]) -> Vec<Finding> {
    let fenced = |layer, object: String, why: &str| {
        Finding::broken(Link::Fenced, layer, &object, "is fenced, so this management cluster does not reconcile it")
            .because([format!("{object} has the annotation {FENCED}: {why}")])
            .fix(format!("{FENCE_ADVICE}."))
    };
    let objects = scope.iter().filter_map(|it| Some(fenced(Layer::of(it), it.reference.to_string(), it.fence()?)));
    let host = |host: &Host| Some(fenced(Layer::Infrastructure, host.to_string(), host.object.annotation(FENCED)?));
    objects.chain(hosts(snapshot, scope).into_iter().filter_map(host)).collect()
}

pub fn pauses(snapshot: &Snapshot, scope: &[&Branch]) -> Vec<Finding> {
    let annotated = |layer, kind: &str, name: &str| {
        let command = snapshot.kubectl(format_args!("annotate {} {name} {PAUSED}-", kind.to_lowercase()));
        Finding::broken(Link::Paused, layer, format_args!("{kind} {name}"), "is paused")
            .because([format!("{kind} {name} has the annotation {PAUSED}")])
            .fix(format!("Resume it with {command}."))
    };
    let mut findings = Vec::new();
    let cluster = &snapshot.cluster;
    if cluster.is_paused_cluster() {
        let command = snapshot.rudderpost(format_args!("resume cluster {}", cluster.reference.name));
        let finding = Finding::about(Link::Paused, cluster, "is paused")
            .because([format!("{} has spec.paused: true", cluster.reference)])
            .because(cluster.pause_reason().map(|reason| format!("The reason given: {reason}")));
        findings.push(finding.fix(format!("Resume it with {command}.")));
    }
    for branch in scope.iter().filter(|it| it.dynamic().is_some_and(MetaExt::has_paused_annotation)) {
        findings.push(annotated(Layer::of(branch), &branch.reference.kind, &branch.reference.name));
    }
    for host in hosts(snapshot, scope).into_iter().filter(|host| host.object.has_paused_annotation()) {
        findings.push(annotated(Layer::Infrastructure, host.kind(), host.name()));
    }
    findings
}
