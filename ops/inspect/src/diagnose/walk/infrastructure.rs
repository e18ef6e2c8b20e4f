//! From bootstrap data to a provisioned server: by the contract for any provider, and by their reasons for
//! our own.

use rudderpost_api::condition::{CAPACITY_AVAILABLE, READY, REMOTE_CONNECTION_PROBE};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{Condition, Conditioned, group};
use rudderpost_ops_providers::Provider;
use rudderpost_provider::ServerState;
use rudderpost_provider::hosts::Host;

use super::evidence::{general_fix, host_problem, quote, quoted, unless_stuck, why_unfinished};
use crate::diagnose::finding::{Finding, Layer, Link};
use crate::diagnose::snapshot::Snapshot;
use crate::machine::{own_server_state, retry_advice};
use crate::tree::{Branch, Role};

const HOSTS_SHOWN: usize = 10;

pub fn check(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    let server = machine.child(Role::MachineInfrastructure)?;
    let broken = |link, summary: &str| Finding::broken(link, Layer::Infrastructure, &machine.reference, summary);
    let delete = snapshot.delete_command(machine);
    if let Some(finding) = terminal_failure(server, &machine.reference) {
        return Some(finding.fix(format!("Fix the cause, then replace the Machine with {delete}.")));
    }
    let state = own_server_state(server);
    if let Some(failure @ (ServerState::StepFailed(summary) | ServerState::BootstrapImpossible(summary))) = state {
        let link =
            if matches!(failure, ServerState::StepFailed(_)) { Link::StepFailed } else { Link::ProvisioningFailed };
        let fix = retry_advice(machine, failure, &snapshot.cluster, &snapshot.flags);
        return Some(broken(link, summary).because(quoted(server, READY)).fix(fix));
    }
    if let Some(ServerState::Lost(summary)) = state {
        let fix = format!("Restore the server as the evidence describes, or replace the Machine with {delete}.");
        return Some(broken(Link::ProvisioningFailed, summary).because(quoted(server, READY)).fix(fix));
    }
    let found = server.found()?;
    if found.provisioned() && found.provider_id().is_some() {
        return None;
    }
    if let Some(shortage) = server.condition(CAPACITY_AVAILABLE).filter(|it| it.is_false()) {
        return Some(no_host(snapshot, machine, server, shortage));
    }
    if let Some(host) = snapshot.host_of(machine).filter(|_| state == Some(ServerState::HostUnusable)) {
        let finding = broken(Link::HostUnusable, &format!("cannot use its {host}"));
        return Some(finding.because(quoted(server, READY)).fix(host_fix(snapshot, host)));
    }
    let data: String = machine.data_secret_name().unwrap_or_default();
    if snapshot.sources.missing_bootstrap_data.contains(&data) {
        let summary = format!("takes its bootstrap data from Secret {data}, which does not exist");
        let finding = Finding::broken(Link::NoBootstrapData, Layer::Bootstrap, &machine.reference, summary);
        return Some(
            finding.because(quoted(server, READY)).fix("Create the Secret, or correct spec.bootstrap.dataSecretName."),
        );
    }
    let summary = if found.provisioned() { "has a server without a spec.providerID" } else { "has no server yet" };
    let finding = broken(Link::MachineNotProvisioned, summary).because(why_unfinished(server));
    let waits_for_cluster = !snapshot.cluster.is_provisioned()
        || (state == Some(ServerState::WaitingForWorkloadCluster)
            && snapshot.cluster.is_false(REMOTE_CONNECTION_PROBE));
    let follow = snapshot.rudderpost(format_args!("logs machine {} -f", machine.reference.name));
    let finding = finding.fix(match state {
        Some(ServerState::Bootstrapping) => format!("Follow the bootstrap with {follow}."),
        _ => general_fix(snapshot, server),
    });
    Some(match server.stall().is_some() || state == Some(ServerState::NodeNameTaken) {
        true => finding,
        false if waits_for_cluster => finding.waiting_if(true),
        false => unless_stuck(snapshot, machine, finding),
    })
}

/// The way in which providers of the `v1beta1` contract give up.
pub fn terminal_failure(branch: &Branch, object: &ObjectRef) -> Option<Finding> {
    let field = |name| {
        Some(format!("{} has status.{name}: {}", branch.reference, branch.field::<String>(&format!("/status/{name}"))?))
    };
    let evidence: Vec<String> = ["failureReason", "failureMessage"].into_iter().filter_map(field).collect();
    let finding = Finding::broken(Link::ProvisioningFailed, Layer::Infrastructure, object, "has failed permanently");
    (!evidence.is_empty()).then(|| finding.because(evidence))
}

fn no_host(snapshot: &Snapshot, machine: &Branch, server: &Branch, shortage: &Condition) -> Finding {
    let summary =
        if server.reference.api_group == group::CLOUDS { "has no capacity in its cloud" } else { "has no host" };
    let finding = Finding::broken(Link::NoHost, Layer::Infrastructure, &machine.reference, summary)
        .because([quote(&server.reference, shortage)]);
    let Some(pool) = server.provider().and_then(Provider::host_pool) else {
        return finding.fix("Give the provider more capacity, or lower spec.replicas.");
    };
    let mut hosts: Vec<_> = snapshot.hosts.iter().collect();
    hosts.sort_by_key(|host| host.claimed_by.is_some());
    let more = (hosts.len() > HOSTS_SHOWN).then(|| format!("{} lists the rest", snapshot.rudderpost("host list")));
    let finding =
        finding.because(hosts.iter().take(HOSTS_SHOWN).map(|host| host.summary.clone())).because(more).fix(format!(
            "Add a host that matches the hostSelector with {}, repair or free an existing host, or lower \
             spec.replicas.",
            snapshot.rudderpost("host add ADDRESS")
        ));
    let is_coming = crate::machine::server_state(&shortage.reason) == Some(ServerState::Cleaning)
        || server.dynamic().is_some_and(|server| pool.expects_host(server, &snapshot.hosts));
    if is_coming { unless_stuck(snapshot, machine, finding) } else { finding }
}

/// For the host of a Machine that works.
pub fn unusable_host(snapshot: &Snapshot, host: &Host) -> Option<Finding> {
    let summary = "cannot be updated or cleaned now, although its Node works";
    let finding = Finding::broken(Link::HostUnusable, Layer::Infrastructure, host, summary);
    Some(finding.because([host_problem(host)?]).fix(host_fix(snapshot, host)))
}

fn host_fix(snapshot: &Snapshot, host: &Host) -> String {
    let check = snapshot.rudderpost(format_args!("host check {}", host.name()));
    format!("Fix the host's problem, and confirm that with {check}. The controller then continues by itself.")
}
