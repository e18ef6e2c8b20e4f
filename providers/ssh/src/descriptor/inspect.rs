//! SSHHosts and SSHMachines, as `up`, `down` and `diagnose` see them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kube::ResourceExt;
use kube::core::{DynamicObject, SelectorExt};
use rudderpost_api::annotations::FENCED;
use rudderpost_api::condition::READY;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_provider::ServerState;
use rudderpost_provider::hosts::{Cleaning, Host, Replacement, Shortage};

use crate::api::{HostState, SSHHost, SSHMachine, SSHMachineTemplate, VISITED_BY, reasons};
use crate::forecast::{HostAvailability, Role};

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

pub fn server_state(reason: &str) -> Option<ServerState> {
    Some(match reason {
        reasons::WAITING_FOR_BOOTSTRAP_DATA => ServerState::WaitingForBootstrapData,
        reasons::WAITING_FOR_WORKLOAD_CLUSTER => ServerState::WaitingForWorkloadCluster,
        reasons::SENDING_FILES => ServerState::ReceivingFiles,
        reasons::BOOTSTRAPPING => ServerState::Bootstrapping,
        reasons::CLEANING_HOST => ServerState::Cleaning,
        reasons::BOOTSTRAP_FAILED => ServerState::StepFailed("has a bootstrap step that failed"),
        reasons::INTERRUPTED => ServerState::StepFailed("has a bootstrap step that was interrupted"),
        reasons::INVALID_BOOTSTRAP_DATA => ServerState::BootstrapImpossible("has bootstrap data that cannot run"),
        reasons::CLAIM_LOST => ServerState::BootstrapImpossible("has lost its host"),
        reasons::NODE_NAME_TAKEN => ServerState::NodeNameTaken,
        reasons::PROVIDER_ID_MISMATCH => ServerState::ProviderIdMismatch,
        _ if HOST_PROBLEMS.contains(&reason) => ServerState::HostUnusable,
        _ => return None,
    })
}

pub fn describe_host(host: &SSHHost) -> kube::Result<Host> {
    let (spec, ready) = (&host.spec, host.condition(READY));
    let why = |otherwise: &str| {
        let why =
            ready.filter(|it| !it.is_true()).map(|it| if it.message.is_empty() { &it.reason } else { &it.message });
        why.map_or(otherwise, |why| host.problem_cause(why)).to_owned()
    };
    let cleaning = match (host.status.as_ref().and_then(|status| status.state), &spec.claim) {
        (Some(HostState::Quarantined), Some(_)) => Cleaning::Quarantined(why("is quarantined")),
        (Some(HostState::Cleaning), Some(_)) => Cleaning::Running(why("is being cleaned")),
        (Some(HostState::Claimed | HostState::Cleaning), None) => Cleaning::Ending,
        (Some(HostState::Quarantined), None) if host.observed_generation() != host.metadata.generation => {
            Cleaning::Ending
        }
        _ => Cleaning::NotBegun,
    };
    Ok(Host {
        object: serde_json::to_value(host).and_then(serde_json::from_value).map_err(kube::Error::SerdeError)?,
        address: spec.address.clone(),
        node_address: spec.node_address.as_ref().unwrap_or(&spec.address).clone(),
        claimed_by: spec.claim.as_ref().map(|claim| claim.cluster.clone()),
        reserved_for: spec.reserved_for.clone(),
        is_claimable: !host.is_unclaimable(),
        cleaning,
        maintenance_until: host.maintenance_until(Timestamp::MIN),
        problem: ready.filter(|ready| HOST_PROBLEMS.contains(&ready.reason.as_str())).cloned(),
        leftovers: host.unaccepted_leftovers().map(|leftovers| leftovers.explain(host.name())),
        summary: summary(host),
    })
}

fn summary(host: &SSHHost) -> String {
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

fn typed(hosts: &[Host]) -> Vec<SSHHost> {
    hosts.iter().filter_map(|host| host.object.clone().try_parse().ok()).collect()
}

pub fn expects_host(server: &DynamicObject, hosts: &[Host]) -> bool {
    let server = server.clone().try_parse::<SSHMachine>().ok();
    let Some(Ok(selector)) = server.map(|it| it.spec.host_selector.unwrap_or_default().compile()) else { return false };
    let is_becoming_free = |host: &SSHHost| match host.state() {
        HostState::Cleaning => true,
        HostState::Checking => host.condition(READY).is_none_or(|ready| ready.reason == reasons::CHECKING),
        _ => host.spec.claim.is_none() && host.annotation(VISITED_BY).is_some(),
    };
    typed(hosts).iter().any(|host| selector.matches(host.labels()) && !host.is_unclaimable() && is_becoming_free(host))
}

/// A replacement takes a spare host, or else the one that its predecessor leaves.
pub fn shortage(
    &Replacement { cluster, template, is_control_plane, failure_domain, hosts, held, now }: &Replacement,
) -> Option<Shortage> {
    let (template, hosts) = (template.clone().try_parse::<SSHMachineTemplate>().ok()?, typed(hosts));
    let role = if is_control_plane { Role::ControlPlane } else { Role::Worker { failure_domain } };
    let clusters = std::slice::from_ref(cluster);
    let shortage = |hosts: &[SSHHost], released: &BTreeSet<&str>| {
        HostAvailability { role, cluster, template: &template, clusters, hosts }.shortage(released, now)
    };
    let no_spare = format!("For a new Machine, {}", shortage(&hosts, &BTreeSet::new())?);
    let no_reuse = hosts.iter().filter(|host| held.contains(&host.name())).find_map(|host| {
        let cause = shortage(std::slice::from_ref(host), &[host.name()].into())?;
        Some(format!("SSHHost {} could not be claimed again; with it alone, {cause}", host.name()))
    });
    Some(Shortage { no_spare, no_reuse })
}
