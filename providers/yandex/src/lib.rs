//! The infrastructure provider for Yandex Cloud: Compute Cloud's instances, behind a network load balancer.

pub mod api;
mod balancer;
mod client;
mod instances;
mod key;

use rudderpost_provider::{Descriptor, template};
use rudderpost_vm::http::Method;
use rudderpost_vm::{
    Capacity, Cloud, ClusterState, Credentials, DesiredEndpoint, DesiredVm, EndpointState, Result, Task, TaskState, Vm,
    VmLookup,
};

use self::api::{ClusterSettings, MachineSettings};
use self::balancer::EndpointResources;
use self::client::{Client, INSTANCES};

pub static PROVIDER: Descriptor = rudderpost_vm::descriptor::<Yandex>("infrastructure-rudderpost-yandex", |request| {
    let (objects, flavors) = (template!("clouds/yandex"), &["ccm", "reserved-address"]);
    rudderpost_vm::ClusterTemplate { kind: "Yandex", objects, flavors, has_load_balancer: true }.render(request)
});

struct Yandex {
    client: Client,
    site: ClusterSettings,
}

impl Cloud for Yandex {
    const NAME: &'static str = "yandex";
    const TITLE: &'static str = "Yandex Cloud";
    const PROVIDER_ID_PREFIX: &'static str = "yandex://";
    const IMMUTABLE_FIELDS: &'static [&'static str] = &["folderID", "loadBalancer"];
    const METADATA_ADDRESSES: &'static [&'static str] = &["169.254.169.254"];

    type ClusterSettings = ClusterSettings;
    type MachineSettings = MachineSettings;
    type Cluster = api::YandexCluster;
    type Machine = api::YandexMachine;
    type Template = api::YandexMachineTemplate;

    fn new(site: &ClusterSettings, credentials: &Credentials) -> Result<Self> {
        Ok(Self { client: Client::new(site, credentials)?, site: site.clone() })
    }

    async fn site_id(&self) -> Result<String> {
        self.client.ensure_login().await.map(|()| self.site.folder_id.clone())
    }

    async fn find(&self, desired: &DesiredVm<Self>) -> Result<VmLookup> {
        instances::find(&self.client, desired).await
    }

    async fn create(&self, desired: &DesiredVm<Self>, data: &str) -> Result<Task> {
        let request = instances::request(&self.site.folder_id, &self.site.zones, desired, data)?;
        self.client.change(Method::POST, INSTANCES, None, Some(request)).await
    }

    async fn start(&self, _: &DesiredVm<Self>, vm: &Vm, _: &str) -> Result<Task> {
        self.client
            .change(Method::POST, INSTANCES, Some(&format!("{}:start", vm.id)), Some(serde_json::json!({})))
            .await
    }

    async fn delete(&self, vm: &Vm) -> Result<Task> {
        self.client.delete(INSTANCES, &vm.id).await
    }

    async fn task_state(&self, task: &str) -> Result<TaskState> {
        self.client.task_state(task).await
    }

    async fn capacity(&self, settings: &MachineSettings) -> Result<Capacity> {
        let memory_mib = i64::from(settings.memory_gib) << 10;
        Ok(Capacity { cpus: settings.cores.into(), memory_mib, disk_gib: Some(settings.disk_gib.into()) })
    }

    fn pods_may_read_metadata(settings: &MachineSettings) -> bool {
        settings.pod_metadata_access == Some(true)
    }

    async fn cluster_state(&self, desired: &DesiredEndpoint) -> Result<ClusterState> {
        let endpoint = match self.site.load_balancer {
            Some(_) => EndpointResources::read(&self.client, desired).await?.endpoint(desired),
            None => EndpointState::Unmanaged,
        };
        Ok(ClusterState { endpoint, failure_domains: self.site.zones.iter().map(|zone| zone.name.clone()).collect() })
    }

    async fn build_endpoint(&self, desired: &DesiredEndpoint) -> Result<Task> {
        let settings = self.site.load_balancer.clone().unwrap_or_default();
        EndpointResources::read(&self.client, desired).await?.build(&self.client, desired, &settings).await
    }

    async fn delete_endpoint(&self, desired: &DesiredEndpoint) -> Result<Task> {
        EndpointResources::read(&self.client, desired).await?.delete(&self.client).await
    }
}
