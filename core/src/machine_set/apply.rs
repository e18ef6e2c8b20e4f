use kube::core::ObjectMeta;
use rudderpost_api::core::{Machine, MachineSet};
use rudderpost_api::{KubernetesVersion, finalizers};
use rudderpost_machines::clone_template;
use rudderpost_runtime::{Created, Error, Result, Writer, metadata};

use super::Snapshot;
use super::plan::machine_metadata;

pub async fn create_machine(Snapshot { set, sources, .. }: &Snapshot, name: &str, writer: &Writer) -> Result<()> {
    let Created::New(machine) = writer.create(&new_machine(set, name)).await? else {
        return Err(Error::Stale(format!("Machine {name}")));
    };
    for template in sources.templates.iter() {
        writer.create_any(&clone_template(template, &machine, name, &machine_metadata(set))).await?;
    }
    Ok(())
}

pub fn new_machine(set: &MachineSet, name: &str) -> Machine {
    let mut spec = set.spec.template.spec.clone();
    spec.version = spec.version.as_ref().map(KubernetesVersion::normalized);
    spec.infrastructure_ref = spec.infrastructure_ref.clone_named(name);
    spec.bootstrap.config_ref = spec.bootstrap.config_ref.map(|template| template.clone_named(name));
    let mut meta =
        ObjectMeta { name: Some(name.to_owned()), namespace: set.metadata.namespace.clone(), ..Default::default() };
    metadata::propagate(&mut meta, &machine_metadata(set));
    metadata::set_controller(&mut meta, set);
    metadata::add_finalizer(&mut meta, finalizers::MACHINE);
    Machine { metadata: meta, spec, status: None }
}
