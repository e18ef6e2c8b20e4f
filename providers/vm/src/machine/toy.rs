//! A cloud that is only planned for, and so never called.

use rudderpost_api::{apply, model};

use crate::{Capacity, Cloud, Credentials, Found, Order, Result, Task, Vm};

crate::kinds! {
    ToyCluster(ToyClusterSpec, "ToyCluster", "tc", ""),
    ToyMachine(ToyMachineSpec, "ToyMachine", "tm", ""),
    ToyMachineTemplate(ToyMachineTemplateSpec, "ToyMachineTemplate", "tmt", ""),
}

#[apply(model)]
pub struct Site {}

#[apply(model)]
pub struct Settings {
    pub pod_metadata_access: Option<bool>,
}

pub struct Toy;

impl Cloud for Toy {
    const NAME: &'static str = "toy";
    const TITLE: &'static str = "Toy";
    const PROVIDER_ID: &'static str = "toy://";
    const NAMES_ARE_UNIQUE: bool = false;
    const FIXED: &'static [&'static str] = &[];
    const METADATA_ADDRESSES: &'static [&'static str] = &["192.0.2.254"];

    type Site = Site;
    type Settings = Settings;
    type Cluster = ToyCluster;
    type Machine = ToyMachine;
    type Template = ToyMachineTemplate;

    fn new(_: &Site, _: &Credentials) -> Result<Self> {
        unreachable!()
    }

    fn pods_may_read_metadata(settings: &Settings) -> bool {
        settings.pod_metadata_access == Some(true)
    }

    async fn site_id(&self) -> Result<String> {
        unreachable!()
    }

    async fn find(&self, _: &Order<Self>) -> Result<Found> {
        unreachable!()
    }

    async fn create(&self, _: &Order<Self>, _: &str) -> Result<Task> {
        unreachable!()
    }

    async fn start(&self, _: &Order<Self>, _: &Vm, _: &str) -> Result<Task> {
        unreachable!()
    }

    async fn delete(&self, _: &Vm) -> Result<Task> {
        unreachable!()
    }

    async fn capacity(&self, _: &Settings) -> Result<Capacity> {
        unreachable!()
    }
}
