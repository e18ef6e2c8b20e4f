//! Makes a Machine, and in a later pass its provider objects.

use jiff::Timestamp;
use kube::core::ObjectMeta;
use rudderpost_api::bootstrap::KubeadmConfig;
use rudderpost_api::controlplane::{
    NEXT_MACHINE_ANNOTATION, REMEDIATION_FOR, REMEDIATION_IN_PROGRESS, RESTORE_ANNOTATION, Restore,
};
use rudderpost_api::core::{Cluster, Machine, MachineNaming};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{MetaExt, labels};
use rudderpost_machines::{
    Naming, child_metadata, clone_template, lacks_bootstrap_config, lacks_infrastructure, suffix,
};
use rudderpost_runtime::{NewObject, metadata};

use super::roster::Roster;
use super::{Action, Done, Plan, Step, machines, placement, settle, stall, wait};
use crate::bootstrap_spec;
use crate::snapshot::{ObservedMachine, Snapshot};

/// How to name a new Machine, once it is clear that one could be made.
pub fn prerequisites(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster) -> Result<Naming, Done> {
    let control_plane = &*snapshot.control_plane;
    if snapshot.template.is_none() {
        wait_for_template(plan, snapshot)?;
    }
    let pattern = MachineNaming { template: control_plane.spec.machine_naming.clone().and_then(|it| it.template) };
    Naming::new(Some(&pattern), ".kubeadmControlPlane.name", control_plane.name(), cluster.name()).map_err(|message| {
        let _ = stall(plan, "InvalidMachineNaming", message);
        Done
    })
}

pub fn create(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, roster: &Roster, now: Timestamp) -> Step {
    let (control_plane, naming) = (&*snapshot.control_plane, prerequisites(plan, snapshot, cluster)?);
    let ObjectMeta { uid, resource_version, namespace, .. } = &control_plane.metadata;
    let fresh = || naming.name(&suffix(labels::fnv1a(format!("{uid:?}{resource_version:?}").as_bytes())));
    let name = plan.object.annotation(NEXT_MACHINE_ANNOTATION).map_or_else(fresh, str::to_owned);
    metadata::set_annotation(&mut plan.object.metadata, NEXT_MACHINE_ANNOTATION, &name);

    let mut machine = Machine::new(&name, Default::default());
    machine.metadata.namespace = namespace.clone();
    machine.spec.cluster_name = cluster.name().to_owned();
    machine.spec.version = Some(control_plane.spec.version.normalized());
    machine.spec.infrastructure_ref = control_plane.spec.machine_template.spec.infrastructure_ref.clone_named(&name);
    machine.spec.bootstrap.config_ref = Some(ObjectRef::to::<KubeadmConfig>(&name));
    machine.spec.failure_domain = placement::domain_for_new_machine(cluster, roster);
    machines::sync_from_spec(&mut machine, control_plane, cluster);
    metadata::add_finalizer(&mut machine.metadata, rudderpost_api::finalizers::MACHINE);
    for (from, to) in [(REMEDIATION_IN_PROGRESS, REMEDIATION_FOR), (RESTORE_ANNOTATION, RESTORE_ANNOTATION)] {
        if let Some(value) = control_plane.annotation(from) {
            metadata::set_annotation(&mut machine.metadata, to, value);
        }
    }
    plan.act(Action::CreateMachine(machine.into()));
    plan.event("MachineCreated", format!("Created Machine {name}"));
    settle(plan, now);
    Err(Done)
}

/// Creates the provider objects that Machines still lack. An adopted Machine with other names brings its own.
pub fn complete(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, initialized: bool, now: Timestamp) -> Step {
    let (control_plane, before) = (&*snapshot.control_plane, plan.actions.len());
    for ObservedMachine { machine, config, infrastructure, .. } in &snapshot.machines {
        let (name, wanted) = (machine.name(), || machines::metadata_for(control_plane, cluster));
        let own_config = machine.spec.bootstrap.config_ref == Some(ObjectRef::to::<KubeadmConfig>(name));
        if config.is_none() && own_config && lacks_bootstrap_config(machine) {
            let version = machine.spec.version.as_ref().unwrap_or(&control_plane.spec.version);
            let spec = match Restore::of(&**machine) {
                Some(restore) => bootstrap_spec::for_restore(control_plane, version, &restore),
                None if initialized => bootstrap_spec::for_join(control_plane, version),
                None => bootstrap_spec::for_init(control_plane, version),
            };
            let config = KubeadmConfig { metadata: child_metadata(machine, name, &wanted()), spec, status: None };
            plan.act(Action::Create(NewObject::of(&config).into()));
        }
        let reference = control_plane.spec.machine_template.spec.infrastructure_ref.clone_named(name);
        if infrastructure.is_none() && machine.spec.infrastructure_ref == reference && lacks_infrastructure(machine) {
            match &snapshot.template {
                Some(template) => plan.act(Action::Create(clone_template(template, machine, name, &wanted()).into())),
                None => drop(wait_for_template(plan, snapshot)),
            }
        }
    }
    if plan.actions.len() == before {
        return Ok(());
    }
    settle(plan, now);
    Err(Done)
}

fn wait_for_template(plan: &mut Plan, snapshot: &Snapshot) -> Step {
    let template = &snapshot.control_plane.spec.machine_template.spec.infrastructure_ref;
    let message =
        format!("{template} does not exist; create it, or correct spec.machineTemplate.spec.infrastructureRef");
    wait(plan, "WaitingForTemplate", message)
}
