//! The infrastructure provider for OpenStack: Nova's servers, Neutron's ports and Cinder's boot volumes.

pub mod api;
mod client;
mod clouds_yaml;
mod ports;
mod servers;
mod volumes;

use rudderpost_provider::{Descriptor, template};
use rudderpost_vm::http::Method;
use rudderpost_vm::{
    Capacity, Cloud, ClusterState, Credentials, DesiredEndpoint, DesiredVm, EndpointState, Result, Task, Vm, VmLookup,
};
use serde_json::{Value, json};

use self::api::{ClusterSettings, MachineSettings};
use self::client::{Client, Collection};

pub static PROVIDER: Descriptor =
    rudderpost_vm::descriptor::<OpenStack>("infrastructure-rudderpost-openstack", |request| {
        let (objects, flavors) = (template!("clouds/openstack"), &["ccm", "boot-volume"]);
        rudderpost_vm::ClusterTemplate { kind: "OpenStack", objects, flavors, has_load_balancer: false }.render(request)
    });

struct OpenStack {
    client: Client,
    site: ClusterSettings,
}

impl OpenStack {
    async fn zones(&self) -> Result<Vec<String>> {
        if !self.site.availability_zones.is_empty() {
            return Ok(self.site.availability_zones.clone());
        }
        let zones: Vec<Value> = self.client.list(Collection::ZONES, &[], &[]).await?;
        let available = zones.iter().filter(|zone| zone["zoneState"]["available"] == true);
        let mut names: Vec<String> = available.filter_map(|zone| zone["zoneName"].as_str().map(Into::into)).collect();
        names.sort();
        Ok(names)
    }
}

impl Cloud for OpenStack {
    const NAME: &'static str = "openstack";
    const TITLE: &'static str = "OpenStack";
    const PROVIDER_ID_PREFIX: &'static str = "openstack:///";
    const NAMES_ARE_UNIQUE: bool = false;
    const IMMUTABLE_FIELDS: &'static [&'static str] = &["virtualIP"];
    // They serve the user data of a server with a config drive too.
    const METADATA_ADDRESSES: &'static [&'static str] = &["169.254.169.254", "fe80::a9fe:a9fe"];

    type ClusterSettings = ClusterSettings;
    type MachineSettings = MachineSettings;
    type Cluster = api::OpenStackCluster;
    type Machine = api::OpenStackMachine;
    type Template = api::OpenStackMachineTemplate;

    fn new(site: &ClusterSettings, credentials: &Credentials) -> Result<Self> {
        Ok(Self { client: Client::new(credentials, site.cloud_name.as_deref())?, site: site.clone() })
    }

    async fn site_id(&self) -> Result<String> {
        Ok(format!("{}/{}", self.client.region().await?, self.client.project().await?))
    }

    async fn find(&self, desired: &DesiredVm<Self>) -> Result<VmLookup> {
        servers::find(&self.client, desired).await
    }

    async fn create(&self, desired: &DesiredVm<Self>, data: &str) -> Result<Task> {
        servers::create(&self.client, desired, self.site.virtual_ip.as_ref(), data).await.map(|()| None)
    }

    async fn start(&self, _: &DesiredVm<Self>, vm: &Vm, _: &str) -> Result<Task> {
        let (path, action) = ([&vm.id, "action"], json!({"os-start": null}));
        self.client.call(Method::POST, (Collection::SERVERS, &path), &[], Some(&action)).await.map(|_| None)
    }

    async fn delete(&self, vm: &Vm) -> Result<Task> {
        self.client.delete(Collection::SERVERS, &vm.id).await.map(|()| None)
    }

    async fn delete_ports_and_disks(&self, desired: &DesiredVm<Self>) -> Result<Task> {
        ports::delete(&self.client, &desired.owner).await?;
        for volume in volumes::marked(&self.client, desired).await? {
            self.client.delete(Collection::VOLUMES, &volume.id).await?;
        }
        Ok(None)
    }

    async fn capacity(&self, settings: &MachineSettings) -> Result<Capacity> {
        let flavor = servers::flavor(&self.client, &settings.flavor).await?;
        let disk = settings.boot_volume.as_ref().map_or(flavor.disk, |volume| volume.size_gib.into());
        Ok(Capacity { cpus: flavor.vcpus, memory_mib: flavor.ram, disk_gib: Some(disk).filter(|size| *size > 0) })
    }

    fn pods_may_read_metadata(settings: &MachineSettings) -> bool {
        settings.pod_metadata_access == Some(true)
    }

    async fn cluster_state(&self, desired: &DesiredEndpoint) -> Result<ClusterState> {
        let endpoint = match &self.site.virtual_ip {
            Some(virtual_ip) => ports::endpoint(&self.client, desired, virtual_ip).await?,
            None => EndpointState::Unmanaged,
        };
        Ok(ClusterState { endpoint, failure_domains: self.zones().await? })
    }

    async fn build_endpoint(&self, desired: &DesiredEndpoint) -> Result<Task> {
        if let Some(virtual_ip) = &self.site.virtual_ip {
            ports::build_endpoint(&self.client, desired, virtual_ip).await?;
        }
        Ok(None)
    }

    /// A floating IP is the user's, and only loses its port.
    async fn delete_endpoint(&self, desired: &DesiredEndpoint) -> Result<Task> {
        ports::delete(&self.client, &desired.owner).await.map(|()| None)
    }
}
