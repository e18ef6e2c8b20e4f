//! From bootstrap data to a provisioned server: by the contract for any provider, and by their reasons for
//! our own.

use rudderpost_api::annotations::FENCED;
use rudderpost_api::condition::{CAPACITY_AVAILABLE, READY, REMOTE_CONNECTION_PROBE};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{Condition, Conditioned, MetaExt, group};
use rudderpost_ssh::api::{HostState, SSHHost, SSHMachine, reasons};
use rudderpost_vm::api::reasons as vm;

use super::{Finding, Layer, Link, Snapshot, as_it_says, cluster, own_words, quote, quoted, unless_stuck};
use crate::progress::assess::way_out;
use crate::tree::{Branch, Role};

const HOSTS_SHOWN: usize = 10;
const HOST_PROBLEMS: [&str; 13] = [
    reasons::HOST_UNREACHABLE,
    reasons::HOST_KEY_MISMATCH,
    reasons::INVALID_HOST_KEY,
    reasons::INVALID_CREDENTIALS,
    reasons::AUTHENTICATION_FAILED,
    reasons::SUDO_FAILED,
    reasons::HOST_COMMAND_FAILED,
    reasons::PREFLIGHT_FAILED,
    reasons::FOREIGN_KUBERNETES,
    reasons::FOREIGN_MARKER,
    reasons::CLEANING_FAILED,
    reasons::HOST_REINSTALLED,
    reasons::CLAIM_ORPHANED,
];

pub fn check(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    let server = machine.child(Role::MachineInfrastructure)?;
    let broken = |link, summary: &str| Finding::broken(link, Layer::Infrastructure, &machine.reference, summary);
    if let Some(finding) = terminal_failure(server, &machine.reference) {
        let delete = snapshot.kubectl(format_args!("delete machine {}", machine.reference.name));
        return Some(finding.fix(format!("Mend the cause, and have the Machine replaced with {delete}.")));
    }
    let reason =
        server.condition(READY).filter(|_| server.reference.is::<SSHMachine>()).map_or("", |it| it.reason.as_str());
    if reasons::is_failure(reason) {
        let finding = match reason {
            reasons::BOOTSTRAP_FAILED => broken(Link::StepFailed, "has a bootstrap step that failed"),
            reasons::INTERRUPTED => broken(Link::StepFailed, "has a bootstrap step that was cut short"),
            reasons::INVALID_BOOTSTRAP_DATA => broken(Link::ProvisioningFailed, "has bootstrap data that cannot run"),
            _ => broken(Link::ProvisioningFailed, "has lost its host"),
        };
        let fix = way_out(machine.dynamic()?, reason, &snapshot.cluster, &snapshot.flags);
        return Some(finding.because(quoted(server, READY)).fix(fix));
    }
    if let Some(summary) = lost_vm(server) {
        let delete = snapshot.kubectl(format_args!("delete machine {}", machine.reference.name));
        let fix = format!("Do what the evidence asks for. To have the Machine replaced, run {delete}.");
        return Some(broken(Link::ProvisioningFailed, summary).because(quoted(server, READY)).fix(fix));
    }
    let found = server.found()?;
    if found.provisioned() && found.provider_id().is_some() {
        return None;
    }
    if let Some(shortage) = server.condition(CAPACITY_AVAILABLE).filter(|it| it.is_false()) {
        return Some(no_host(snapshot, machine, server, shortage));
    }
    if let Some(host) = snapshot.host_of(machine).filter(|_| HOST_PROBLEMS.contains(&reason)) {
        let finding = broken(Link::HostUnusable, &format!("cannot use its SSHHost {}", host.name()));
        return Some(finding.because(quoted(server, READY)).fix(mend(snapshot, host)));
    }
    let data: String = machine.field("/spec/bootstrap/dataSecretName").unwrap_or_default();
    // The provider says so too for a moment, before it has seen the name.
    if reason == reasons::WAITING_FOR_BOOTSTRAP_DATA && server.why().is_some_and(|why| why.contains("does not exist")) {
        let summary = format!("names the Secret {data} as its bootstrap data, and that does not exist");
        let finding = Finding::broken(Link::NoBootstrapData, Layer::Bootstrap, &machine.reference, summary);
        return Some(finding.because(quoted(server, READY)).fix("Create the Secret, or correct the name."));
    }
    let summary = if found.provisioned() { "has a server without a spec.providerID" } else { "has no server yet" };
    let finding = broken(Link::MachineNotProvisioned, summary).because(own_words(server));
    let follows = !cluster::has_reached(&snapshot.cluster, "infrastructureProvisioned")
        || (reason == reasons::WAITING_FOR_WORKLOAD_CLUSTER && snapshot.cluster.is_false(REMOTE_CONNECTION_PROBE));
    let finding = finding.fix(match reason {
        reasons::BOOTSTRAPPING => {
            format!(
                "Follow it with {}.",
                snapshot.rudderpost(format_args!("logs machine {} -f", machine.reference.name))
            )
        }
        _ => as_it_says(snapshot, server),
    });
    Some(match server.stall().is_some() || reason == reasons::NODE_NAME_TAKEN {
        true => finding,
        false if follows => finding.waiting_if(true),
        false => unless_stuck(snapshot, machine, finding),
    })
}

fn lost_vm(server: &Branch) -> Option<&'static str> {
    let ready = server.condition(READY).filter(|_| server.reference.api_group == group::CLOUDS)?;
    match ready.reason.as_str() {
        vm::INSTANCE_DELETED => Some("has lost its VM"),
        vm::INSTANCE_STOPPED => Some("has a VM that does not run"),
        vm::INSTANCE_FAILED => Some("has a VM that has failed"),
        vm::MARK_LOST => Some("has a VM that is no longer marked as its own"),
        vm::KUBELET_VERSION_MISMATCH => Some("runs another version than it asks for"),
        _ => None,
    }
}

/// The way in which providers of the `v1beta1` contract give up.
pub fn terminal_failure(branch: &Branch, object: &ObjectRef) -> Option<Finding> {
    let field = |name| {
        Some(format!("{} has status.{name}: {}", branch.reference, branch.field::<String>(&format!("/status/{name}"))?))
    };
    let evidence: Vec<String> = ["failureReason", "failureMessage"].into_iter().filter_map(field).collect();
    let finding = Finding::broken(Link::ProvisioningFailed, Layer::Infrastructure, object, "has failed for good");
    (!evidence.is_empty()).then(|| finding.because(evidence))
}

fn no_host(snapshot: &Snapshot, machine: &Branch, server: &Branch, shortage: &Condition) -> Finding {
    let summary = if server.reference.api_group == group::CLOUDS { "has no room in its cloud" } else { "has no host" };
    let finding = Finding::broken(Link::NoHost, Layer::Infrastructure, &machine.reference, summary)
        .because([quote(&server.reference, shortage)]);
    if !server.reference.is::<SSHMachine>() {
        return finding.fix("Give the provider more capacity, or ask for fewer Machines.");
    }
    let mut hosts: Vec<_> = snapshot.hosts.iter().collect();
    hosts.sort_by_key(|host| host.spec.claim.is_some());
    let more = (hosts.len() > HOSTS_SHOWN).then(|| format!("{} lists the rest", snapshot.rudderpost("host list")));
    let finding =
        finding.because(hosts.iter().take(HOSTS_SHOWN).map(|host| standing(host))).because(more).fix(format!(
            "Add a host whose labels match with {}, mend or free one that is there, or ask for fewer Machines.",
            snapshot.rudderpost("host add ADDRESS")
        ));
    let is_coming = shortage.reason == reasons::CLEANING_HOST
        || ["being checked", "being cleaned", "being patched"].iter().any(|words| shortage.message.contains(words));
    if is_coming { unless_stuck(snapshot, machine, finding) } else { finding }
}

fn standing(host: &SSHHost) -> String {
    let state = match (&host.spec.claim, host.condition(READY)) {
        _ if host.annotation(FENCED).is_some() => "fenced".to_owned(),
        (Some(claim), _) if host.state() == HostState::Claimed => format!("Claimed by {}", claim.machine),
        (_, Some(ready)) if ready.reason != format!("{:?}", host.state()) => {
            format!("{:?} ({})", host.state(), ready.reason)
        }
        _ => format!("{:?}", host.state()),
    };
    let labels: Vec<_> = host.metadata.labels.iter().flatten().map(|(key, value)| format!("{key}={value}")).collect();
    let labels = if labels.is_empty() { "no labels".to_owned() } else { labels.join(",") };
    format!("SSHHost {} is {state}, with {labels}", host.name())
}

pub fn host_trouble(host: &SSHHost) -> Option<String> {
    let ready = host.condition(READY).filter(|ready| HOST_PROBLEMS.contains(&ready.reason.as_str()))?;
    Some(quote(format_args!("SSHHost {}", host.name()), ready))
}

/// For the host of a Machine that works.
pub fn troubled_host(snapshot: &Snapshot, host: &SSHHost) -> Option<Finding> {
    let summary = "could be neither updated nor cleaned now, though its Node works";
    let finding =
        Finding::broken(Link::HostUnusable, Layer::Infrastructure, format_args!("SSHHost {}", host.name()), summary);
    Some(finding.because([host_trouble(host)?]).fix(mend(snapshot, host)))
}

fn mend(snapshot: &Snapshot, host: &SSHHost) -> String {
    let check = snapshot.rudderpost(format_args!("host check {}", host.name()));
    format!("Do what the evidence asks for, and confirm it with {check}; work resumes by itself.")
}
