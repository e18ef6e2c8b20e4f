//! A cloud that is only planned for, and so never called.

use rudderpost_api::{apply, model};

use crate::{Capacity, Cloud, Credentials, DesiredVm, Result, Task, Vm, VmLookup};

crate::kinds! {
    ToyCluster(ToyClusterSpec, "ToyCluster", "tc", ""),
    ToyMachine(ToyMachineSpec, "ToyMachine", "tm", ""),
    ToyMachineTemplate(ToyMachineTemplateSpec, "ToyMachineTemplate", "tmt", ""),
}

#[apply(model)]
pub struct ClusterSettings {}

#[apply(model)]
pub struct MachineSettings {
    pub pod_metadata_access: Option<bool>,
}

pub struct Toy;

impl Cloud for Toy {
    const NAME: &'static str = "toy";
    const TITLE: &'static str = "Toy";
    const PROVIDER_ID_PREFIX: &'static str = "toy://";
    const NAMES_ARE_UNIQUE: bool = false;
    const IMMUTABLE_FIELDS: &'static [&'static str] = &[];
    const METADATA_ADDRESSES: &'static [&'static str] = &["192.0.2.254"];

    type ClusterSettings = ClusterSettings;
    type MachineSettings = MachineSettings;
    type Cluster = ToyCluster;
    type Machine = ToyMachine;
    type Template = ToyMachineTemplate;

    fn new(_: &ClusterSettings, _: &Credentials) -> Result<Self> {
        unreachable!()
    }

    fn pods_may_read_metadata(settings: &MachineSettings) -> bool {
        settings.pod_metadata_access == Some(true)
    }

    async fn site_id(&self) -> Result<String> {
        unreachable!()
    }

    async fn find(&self, _: &DesiredVm<Self>) -> Result<VmLookup> {
        unreachable!()
    }

    async fn create(&self, _: &DesiredVm<Self>, _: &str) -> Result<Task> {
        unreachable!()
    }

    async fn start(&self, _: &DesiredVm<Self>, _: &Vm, _: &str) -> Result<Task> {
        unreachable!()
    }

    async fn delete(&self, _: &Vm) -> Result<Task> {
        unreachable!()
    }

    async fn capacity(&self, _: &MachineSettings) -> Result<Capacity> {
        unreachable!()
    }
}
