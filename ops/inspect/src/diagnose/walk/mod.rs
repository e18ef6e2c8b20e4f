//! From a snapshot to its findings, link by link. Nothing here reads, or looks at a clock.
//!
//! ```text
//! fence ─> manager ─> pause ─> cluster infrastructure ─> connection ─> control plane ─> workers ─> Cluster
//!                     each Machine: bootstrap data ─> host ─> steps ─> ProviderID ─> Node ─> CNI ─> Ready
//!                     each owner: could it replace a Machine?
//! ```
//!
//! What only waits for an earlier link is never broken itself, so the first broken link is a cause.

mod cluster;
mod holds;
mod infrastructure;
mod machine;
mod manager;
mod node;
mod replacement;
#[cfg(test)]
mod tests;

use jiff::SignedDuration;
use rudderpost_api::condition::{READY, WAITING};
use rudderpost_api::{Condition, Conditioned};
use rudderpost_ops_management::text;

use super::finding::{Diagnosis, FORMAT_VERSION, Finding, Layer, Link, State, Verdict};
use super::snapshot::{Snapshot, Subject};
use crate::tree::{Absence, Branch, PATIENCE, Role};

/// Longer than a controller takes to notice a change, or a connection to come up.
const MOMENT: SignedDuration = SignedDuration::from_secs(10);

pub fn diagnose(snapshot: &Snapshot) -> Diagnosis {
    let scope = scope(snapshot);
    let mut unchecked = snapshot.unchecked.clone();
    let mut findings = holds::fences(snapshot, &scope);
    // Behind a fence the manager may be meant to be off, and every condition is from before.
    if findings.is_empty() {
        findings = manager::check(snapshot, &scope, &mut unchecked);
        findings.extend(holds::pauses(snapshot, &scope));
        findings.extend(match snapshot.subject {
            Subject::Cluster => cluster::check(snapshot),
            Subject::Machine(_) => cluster::check_for_machine(snapshot),
        });
        if snapshot.subject == Subject::Cluster {
            findings.extend(replacement::check(snapshot));
        }
        findings.extend(cluster::warnings(snapshot, &scope));
    }
    let manager = manager::liveness(snapshot, &scope, &findings);
    findings.sort_by_key(|finding| finding.state);
    let (kind, name) = match &snapshot.subject {
        Subject::Cluster => ("Cluster", snapshot.cluster.reference.name.clone()),
        Subject::Machine(name) => ("Machine", name.clone()),
    };
    let verdict = match findings.first().map(|finding| finding.state) {
        Some(State::Broken) => Verdict::Broken,
        Some(State::Waiting) => Verdict::Waiting,
        _ => Verdict::Healthy,
    };
    let namespace = snapshot.namespace.clone();
    Diagnosis { format_version: FORMAT_VERSION, kind, namespace, name, verdict, manager, findings, unchecked }
}

/// The objects that the subject depends on.
fn scope(snapshot: &Snapshot) -> Vec<&Branch> {
    if snapshot.subject == Subject::Cluster {
        return snapshot.cluster.all();
    }
    let mut scope = vec![&snapshot.cluster];
    if cluster::holds_up_machine(snapshot) {
        scope.extend(cluster::foundation(snapshot).flat_map(Branch::all));
    }
    for branch in snapshot.machines().into_iter().flat_map(Branch::all) {
        if !scope.iter().any(|other| std::ptr::eq(*other, branch)) {
            scope.push(branch);
        }
    }
    scope
}

fn layer_of(branch: &Branch) -> Layer {
    match branch.role {
        Role::BootstrapConfig => Layer::Bootstrap,
        Role::ClusterInfrastructure | Role::MachineInfrastructure => Layer::Infrastructure,
        Role::ControlPlane => Layer::ControlPlane,
        _ => Layer::Core,
    }
}

/// A condition as evidence.
fn quote(object: impl std::fmt::Display, condition: &Condition) -> String {
    let Condition { type_, status, reason, message, .. } = condition;
    let gap = match message {
        _ if message.is_empty() => "",
        _ if message.starts_with("* ") => ":\n",
        _ => ": ",
    };
    format!("{object} has {type_}={status:?} ({reason}){gap}{message}")
}

fn quoted(branch: &Branch, type_: &str) -> Option<String> {
    branch.condition(type_).map(|condition| quote(&branch.reference, condition))
}

/// The condition in which it says why it is not finished.
fn complaint(branch: &Branch) -> Option<&Condition> {
    let waiting = || branch.condition(WAITING).filter(|it| it.is_true());
    branch.stall().or_else(waiting).or_else(|| branch.condition(READY).filter(|it| !it.is_true()))
}

fn own_words(branch: &Branch) -> Option<String> {
    let silence = || branch.conditions().is_empty().then(|| format!("{} reports no conditions", branch.reference));
    complaint(branch).map(|condition| quote(&branch.reference, condition)).or_else(silence)
}

/// Makes it a wait, unless nothing about the object has changed for too long.
fn unless_stuck(snapshot: &Snapshot, branch: &Branch, finding: Finding) -> Finding {
    let quiet = snapshot.quiet(branch.all());
    let is_stuck = quiet >= PATIENCE;
    let evidence = is_stuck.then(|| format!("Nothing has changed for {}", span(snapshot, quiet)));
    finding.because(evidence).waiting_if(!is_stuck)
}

fn span(snapshot: &Snapshot, duration: SignedDuration) -> String {
    text::age(snapshot.now.saturating_sub(duration).unwrap_or(snapshot.now), snapshot.now)
}

/// Where the controller of a stalled or waiting object says more.
fn as_it_says(snapshot: &Snapshot, branch: &Branch) -> String {
    let log = match branch.provider() {
        Some(_) => snapshot.rudderpost("logs manager"),
        None => format!("the log of the provider of {}", branch.reference.kind),
    };
    format!("Do what the evidence asks for, if anything; work resumes by itself. For more, see {log}.")
}

/// A reference that leads nowhere.
fn absent(snapshot: &Snapshot, branch: &Branch, referrer: &Branch) -> Option<Finding> {
    let (reference, absence) = (&branch.reference, branch.object.as_ref().err()?);
    let evidence = [format!("{} refers to it, in the API group {}", referrer.reference, reference.api_group)];
    let finding = match absence {
        // An owner creates a Machine a moment before its other objects.
        Absence::NotFound => Finding::broken(Link::ObjectMissing, layer_of(branch), reference, "does not exist")
            .fix(format!("Create it, or correct the reference in {}.", referrer.reference))
            .waiting_if(snapshot.quiet([referrer]) < MOMENT),
        _ => Finding::broken(
            Link::ProviderNotInstalled,
            layer_of(branch),
            reference,
            format!("cannot be read: {absence}"),
        )
        .fix("Correct the kind and apiGroup of the reference, or install that provider with `rudderpost init`."),
    };
    Some(finding.because(evidence))
}

fn stalled(snapshot: &Snapshot, branch: &Branch) -> Option<Finding> {
    let stall = branch.stall()?;
    let summary = format!("needs a change from you ({})", stall.reason);
    let finding = Finding::broken(Link::Stalled, layer_of(branch), &branch.reference, summary);
    Some(finding.because([quote(&branch.reference, stall)]).fix(as_it_says(snapshot, branch)))
}
