//! Whether the spec's version can work. All of it is known before the first Machine is drained.

use rudderpost_api::KubernetesVersion;
use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_kubeadm::compatibility::{check_etcd_step, check_settings, etcd_version};
use rudderpost_machines::updates::{self, INCOMPATIBLE_VERSION};
use rudderpost_runtime::Outcome;

use super::roster::{ControlPlaneMachine, Roster};
use super::{Done, Plan, Step};
use crate::snapshot::Snapshot;

pub fn require(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster) -> Step {
    let Some(refusal) = refusal(snapshot, roster) else { return Ok(()) };
    plan.block(&refusal);
    Err(Done)
}

pub fn refusal(snapshot: &Snapshot, roster: &Roster) -> Option<Outcome> {
    let server = |it: &ControlPlaneMachine| {
        updates::upgrade_blocker(it.stored, it.observed.infrastructure.as_ref(), &it.decision.goal()?.version)
    };
    (check_skew(snapshot, roster).err().map(|message| Outcome::stalled("VersionSkew", message)))
        .or_else(|| check_components(snapshot, roster).err().map(|it| Outcome::stalled(INCOMPATIBLE_VERSION, it)))
        .or_else(|| roster.staying().find_map(server))
}

fn incompatible(snapshot: &Snapshot, cause: String) -> String {
    format!("spec.version {} cannot work with spec.kubeadmConfigSpec: {cause}", snapshot.control_plane.spec.version)
}

/// Whether the components of a new Machine would start at all.
pub fn check_spec(snapshot: &Snapshot, roster: &Roster) -> Result<(), String> {
    let members = roster.machines.iter().filter(|machine| machine.has_vote());
    let oldest = members.filter_map(|machine| machine.stored.spec.version.as_ref()).min();
    check_settings(&snapshot.config_spec(), oldest, &snapshot.control_plane.spec.version)
        .map_err(|cause| incompatible(snapshot, cause))
}

fn check_components(snapshot: &Snapshot, roster: &Roster) -> Result<(), String> {
    check_spec(snapshot, roster)?;
    let (spec, wanted) = (snapshot.config_spec(), &snapshot.control_plane.spec.version);
    let members = || roster.machines.iter().filter(|machine| machine.has_vote());
    let etcd_of =
        |it: &ControlPlaneMachine| etcd_version(&it.observed.config.as_ref()?.spec, it.stored.spec.version.as_ref()?);
    // While one member is of the older series, the cluster has not left it.
    match members().filter_map(etcd_of).min().zip(etcd_version(&spec, wanted)) {
        Some((running, next)) => check_etcd_step(&running, &next).map_err(|cause| incompatible(snapshot, cause)),
        None => Ok(()),
    }
}

/// Compares with the versions that run, whatever the spec has said in between.
fn check_skew(snapshot: &Snapshot, roster: &Roster) -> Result<(), String> {
    let wanted = &snapshot.control_plane.spec.version;
    let running = |machine: &Machine| {
        Some((machine.kubelet_version().or(machine.spec.version.clone())?, machine.name().to_owned()))
    };
    let members =
        || roster.machines.iter().filter(|machine| machine.has_vote()).filter_map(|machine| running(&machine.current));
    if let Some((oldest, name)) = members().min()
        && (oldest.major() != wanted.major() || !(oldest.minor()..=oldest.minor() + 1).contains(&wanted.minor()))
    {
        let (major, minor) = (oldest.major(), oldest.minor());
        return Err(format!(
            "spec.version is {wanted}, but Machine {name} runs {oldest}. kubeadm can neither skip a minor version nor \
             go back one; use v{major}.{minor} or v{major}.{}",
            minor + 1
        ));
    }
    let is_ahead = members().all(|(version, _)| version.minor() < wanted.minor());
    match snapshot.workers.iter().filter_map(|worker| running(worker)).min() {
        Some((oldest, name)) if is_ahead && oldest.minor() + KubernetesVersion::KUBELET_SKEW < wanted.minor() => {
            Err(format!(
                "spec.version {wanted} would be more than 3 minor versions ahead of Machine {name}, which runs {oldest}. \
             Upgrade the workers first"
            ))
        }
        _ => Ok(()),
    }
}
