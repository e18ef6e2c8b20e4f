//! Evidence and findings that several links share.

use jiff::SignedDuration;
use rudderpost_api::condition::REMOTE_CONNECTION_PROBE;
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{Condition, Conditioned};
use rudderpost_ops_management::text;
use rudderpost_provider::hosts::Host;

use crate::diagnose::finding::{Finding, Layer, Link};
use crate::diagnose::snapshot::Snapshot;
use crate::tree::{Absence, Branch, STUCK_AFTER};

/// Longer than a controller takes to notice a change, or a connection to come up.
pub const SETTLE_TIME: SignedDuration = SignedDuration::from_secs(10);

/// A condition as evidence.
pub fn quote(object: impl std::fmt::Display, condition: &Condition) -> String {
    let Condition { type_, status, reason, message, .. } = condition;
    let gap = match message {
        _ if message.is_empty() => "",
        _ if message.starts_with("* ") => ":\n",
        _ => ": ",
    };
    format!("{object} has {type_}={status:?} ({reason}){gap}{message}")
}

pub fn quoted(branch: &Branch, type_: &str) -> Option<String> {
    branch.condition(type_).map(|condition| quote(&branch.reference, condition))
}

pub fn why_unfinished(branch: &Branch) -> Option<String> {
    let silence = || branch.conditions().is_empty().then(|| format!("{} reports no conditions", branch.reference));
    branch.blocking_condition().map(|condition| quote(&branch.reference, condition)).or_else(silence)
}

/// Marks the finding as waiting, unless nothing about the object has changed for too long.
pub fn unless_stuck(snapshot: &Snapshot, branch: &Branch, finding: Finding) -> Finding {
    let quiet = snapshot.unchanged_for(branch.all());
    let is_stuck = quiet >= STUCK_AFTER;
    let evidence = is_stuck.then(|| format!("Nothing has changed for {}", age_text(snapshot, quiet)));
    finding.because(evidence).waiting_if(!is_stuck)
}

pub fn age_text(snapshot: &Snapshot, duration: SignedDuration) -> String {
    text::age(snapshot.now.saturating_sub(duration).unwrap_or(snapshot.now), snapshot.now)
}

/// The fix where only the object's own controller knows the cause.
pub fn general_fix(snapshot: &Snapshot, branch: &Branch) -> String {
    let ObjectRef { api_group, kind, name } = &branch.reference;
    let describe = snapshot.kubectl(format_args!("describe {}.{api_group} {name}", kind.to_lowercase()));
    let log = match branch.provider() {
        Some(_) => snapshot.rudderpost("logs manager"),
        None => format!("the log of the controller for {kind}"),
    };
    format!(
        "If the evidence names a command or a field, run or correct it; the controller then continues by itself. \
         For details, see {describe} and {log}."
    )
}

/// A reference that leads to no object.
pub fn absent(snapshot: &Snapshot, branch: &Branch, referrer: &Branch) -> Option<Finding> {
    let (reference, absence) = (&branch.reference, branch.object.as_ref().err()?);
    let evidence = [format!("{} refers to {reference} in the API group {}", referrer.reference, reference.api_group)];
    let finding = match absence {
        // An owner creates a Machine a moment before its other objects.
        Absence::NotFound => Finding::about(Link::ObjectMissing, branch, "does not exist")
            .fix(format!("Create {reference}, or correct the reference in {}.", referrer.reference))
            .waiting_if(snapshot.unchanged_for([referrer]) < SETTLE_TIME),
        _ => Finding::about(Link::ProviderNotInstalled, branch, format!("cannot be read: {absence}"))
            .fix("Correct the kind and apiGroup of the reference, or install that provider with `rudderpost init`."),
    };
    Some(finding.because(evidence))
}

pub fn stalled(snapshot: &Snapshot, branch: &Branch) -> Option<Finding> {
    let stall = branch.stall()?;
    let summary = format!("needs a change from you ({})", stall.reason);
    let finding = Finding::about(Link::Stalled, branch, summary);
    Some(finding.because([quote(&branch.reference, stall)]).fix(general_fix(snapshot, branch)))
}

pub fn unreachable(snapshot: &Snapshot) -> Finding {
    let cluster = &snapshot.cluster;
    let endpoint = cluster.found().and_then(|it| it.control_plane_endpoint()?.authority());
    let members = cluster.machines().into_iter().filter(|machine| machine.is_control_plane_machine());
    let hosts = members.filter_map(|machine| host_problem(snapshot.host_of(machine)?));
    let summary = "has an API server that the manager cannot reach";
    Finding::broken(Link::ClusterUnreachable, Layer::ControlPlane, &cluster.reference, summary)
        .because(quoted(cluster, REMOTE_CONNECTION_PROBE))
        .because(hosts)
        .because(snapshot.nodes.as_ref().map(|_| {
            "The API server is reachable from the machine that runs this \
            command"
                .to_owned()
        }))
        .fix(format!(
            "Check that the control plane's servers are up, that {} forwards to them, and that the manager has a \
             route to that address.",
            endpoint.as_deref().unwrap_or("the Cluster's endpoint")
        ))
}

pub fn host_problem(host: &Host) -> Option<String> {
    Some(quote(host, host.problem.as_ref()?))
}

pub fn finalizers(branch: &Branch) -> Option<String> {
    let names = branch.dynamic()?.metadata.finalizers.as_ref().filter(|names| !names.is_empty())?;
    Some(format!("{} is held by the finalizers {}", branch.reference, names.join(", ")))
}
