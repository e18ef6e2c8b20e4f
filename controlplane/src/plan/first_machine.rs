//! The Machine that runs `kubeadm init`. Nothing here is reached once a cluster has been initialised.

use jiff::{SignedDuration, Timestamp};
use kube::core::ObjectMeta;
use rudderpost_api::bootstrap::KubeadmConfig;
use rudderpost_api::controlplane::NEXT_MACHINE_ANNOTATION;
use rudderpost_api::core::{Cluster, Machine, MachineNaming};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{MetaExt, labels};
use rudderpost_runtime::machines::{
    Naming, child_metadata, clone_template, lacks_bootstrap_config, lacks_infrastructure, suffix,
};
use rudderpost_runtime::{NewObject, metadata};

use super::{Action, Plan, members, settle};
use crate::bootstrap_spec;
use crate::observe::{Member, Snapshot, WorkloadState};

/// kubeadm's ConfigMap is read, not watched, and every other Machine waits for it.
const INIT_POLL: SignedDuration = SignedDuration::from_secs(1);

pub fn plan(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, now: Timestamp) {
    match snapshot.members.first() {
        None => create(plan, snapshot, cluster, now),
        Some(first) if first.machine.is_deleting() => {
            plan.wait(
                "WaitingForMachineDeletion",
                format!("Machine {} must be gone before another runs kubeadm init", first.machine.name()),
            );
        }
        Some(first) => {
            complete(plan, snapshot, cluster, first, now);
            report_progress(plan, snapshot, &first.machine, now);
        }
    }
}

fn create(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, now: Timestamp) {
    let control_plane = &*snapshot.control_plane;
    let pattern =
        MachineNaming { template: control_plane.spec.machine_naming.clone().and_then(|naming| naming.template) };
    let naming = match Naming::new(Some(&pattern), ".kubeadmControlPlane.name", control_plane.name(), cluster.name()) {
        Ok(naming) => naming,
        Err(message) => return plan.stall("InvalidMachineNaming", message),
    };
    if snapshot.template.is_none() {
        return wait_for_template(plan, snapshot);
    }
    let mut machine = Machine::default();
    machine.metadata.namespace = control_plane.metadata.namespace.clone();
    machine.spec.cluster_name = cluster.name().to_owned();
    machine.spec.version = Some(control_plane.spec.version.normalized());
    machine.spec.infrastructure_ref = control_plane.spec.machine_template.spec.infrastructure_ref.clone_named("");
    let domains = cluster.status.iter().flat_map(|status| &status.failure_domains);
    machine.spec.failure_domain =
        domains.filter(|domain| domain.control_plane == Some(true)).map(|domain| domain.name.clone()).min();
    members::conform(&mut machine, control_plane, cluster);
    let ObjectMeta { uid, resource_version, .. } = &control_plane.metadata;
    let fresh = || naming.name(&suffix(labels::fnv1a(format!("{uid:?}{resource_version:?}").as_bytes())));
    let name = control_plane.annotation(NEXT_MACHINE_ANNOTATION).map_or_else(fresh, str::to_owned);
    metadata::set_annotation(&mut plan.object.metadata, NEXT_MACHINE_ANNOTATION, &name);
    plan.act(Action::CreateMachine(Box::new(named(machine, &name))));
    plan.event("MachineCreated", "Created the Machine that will run kubeadm init");
    settle(plan, now);
}

/// Gives a new Machine its name, which its provider objects share.
fn named(mut machine: Machine, name: &str) -> Machine {
    machine.metadata.name = Some(name.to_owned());
    machine.spec.infrastructure_ref.name = name.to_owned();
    machine.spec.bootstrap.config_ref = Some(ObjectRef::to::<KubeadmConfig>(name));
    machine
}

/// Creates the provider objects that the Machine still lacks. An adopted Machine with other names brings its own.
fn complete(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, member: &Member, now: Timestamp) {
    let (control_plane, machine) = (&*snapshot.control_plane, &*member.machine);
    let (name, wanted) = (machine.name(), members::metadata_for(control_plane, cluster));
    let own_config = machine.spec.bootstrap.config_ref == Some(ObjectRef::to::<KubeadmConfig>(name));
    if member.config.is_none() && own_config && lacks_bootstrap_config(machine) {
        let spec = bootstrap_spec::for_init(
            control_plane,
            machine.spec.version.as_ref().unwrap_or(&control_plane.spec.version),
        );
        let config = KubeadmConfig { metadata: child_metadata(machine, name, &wanted), spec, status: None };
        plan.act(Action::Create(Box::new(NewObject::of(&config))));
        settle(plan, now);
    }
    let own_infrastructure = machine.spec.infrastructure_ref
        == control_plane.spec.machine_template.spec.infrastructure_ref.clone_named(name);
    if member.infrastructure.is_none() && own_infrastructure && lacks_infrastructure(machine) {
        let Some(template) = &snapshot.template else { return wait_for_template(plan, snapshot) };
        plan.act(Action::Create(Box::new(clone_template(template, machine, name, &wanted))));
        settle(plan, now);
    }
}

fn wait_for_template(plan: &mut Plan, snapshot: &Snapshot) {
    let template = &snapshot.control_plane.spec.machine_template.spec.infrastructure_ref;
    let message =
        format!("{template} does not exist; create it, or correct spec.machineTemplate.spec.infrastructureRef");
    plan.wait("WaitingForTemplate", message);
}

fn report_progress(plan: &mut Plan, snapshot: &Snapshot, machine: &Machine, now: Timestamp) {
    let detail = match &snapshot.workload {
        WorkloadState::Initializing => "; the API server answers".to_owned(),
        WorkloadState::Unreadable { cause } => format!("; {cause}"),
        // Until the provider is done, an API server that does not answer is no news.
        WorkloadState::Unreachable { cause, .. } if machine.spec.provider_id.is_some() => format!("; {cause}"),
        _ => String::new(),
    };
    if matches!(snapshot.workload, WorkloadState::Initializing | WorkloadState::Unreadable { .. }) {
        plan.wake(now + INIT_POLL);
    }
    plan.wait("WaitingForKubeadmInit", format!("Waiting for kubeadm init on Machine {}{detail}", machine.name()));
}
