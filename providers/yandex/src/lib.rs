//! The infrastructure provider for Yandex Cloud: Compute Cloud's instances, behind a network load balancer.

pub mod api;
mod balancer;
mod client;
mod instances;
mod key;

use rudderpost_provider::{Descriptor, template};
use rudderpost_vm::http::Method;
use rudderpost_vm::{Capacity, Cloud, Credentials, Endpoint, Found, Front, Order, Progress, Result, Survey, Task, Vm};

use self::api::{Settings, Site};
use self::balancer::Present;
use self::client::{Client, INSTANCES};

pub static PROVIDER: Descriptor = rudderpost_vm::descriptor::<Yandex>("infrastructure-rudderpost-yandex", |request| {
    let (objects, flavors) = (template!("clouds/yandex"), &["ccm", "reserved-address"]);
    rudderpost_vm::ClusterTemplate { kind: "Yandex", objects, flavors, has_load_balancer: true }.render(request)
});

struct Yandex {
    client: Client,
    site: Site,
}

impl Cloud for Yandex {
    const NAME: &'static str = "yandex";
    const TITLE: &'static str = "Yandex Cloud";
    const PROVIDER_ID: &'static str = "yandex://";
    const FIXED: &'static [&'static str] = &["folderID", "loadBalancer"];
    const METADATA_ADDRESSES: &'static [&'static str] = &["169.254.169.254"];

    type Site = Site;
    type Settings = Settings;
    type Cluster = api::YandexCluster;
    type Machine = api::YandexMachine;
    type Template = api::YandexMachineTemplate;

    fn new(site: &Site, credentials: &Credentials) -> Result<Self> {
        Ok(Self { client: Client::new(site, credentials)?, site: site.clone() })
    }

    async fn site_id(&self) -> Result<String> {
        self.client.ensure_login().await.map(|()| self.site.folder_id.clone())
    }

    async fn find(&self, order: &Order<Self>) -> Result<Found> {
        instances::find(&self.client, order).await
    }

    async fn create(&self, order: &Order<Self>, data: &str) -> Result<Task> {
        let request = instances::request(&self.site.folder_id, &self.site.zones, order, data)?;
        self.client.change(Method::POST, INSTANCES, None, Some(request)).await
    }

    async fn start(&self, _: &Order<Self>, vm: &Vm, _: &str) -> Result<Task> {
        self.client
            .change(Method::POST, INSTANCES, Some(&format!("{}:start", vm.id)), Some(serde_json::json!({})))
            .await
    }

    async fn delete(&self, vm: &Vm) -> Result<Task> {
        self.client.delete(INSTANCES, &vm.id).await
    }

    async fn progress(&self, task: &str) -> Result<Progress> {
        self.client.progress(task).await
    }

    async fn capacity(&self, settings: &Settings) -> Result<Capacity> {
        let memory_mib = i64::from(settings.memory_gib) << 10;
        Ok(Capacity { cpus: settings.cores.into(), memory_mib, disk_gib: Some(settings.disk_gib.into()) })
    }

    fn pods_may_read_metadata(settings: &Settings) -> bool {
        settings.pod_metadata_access == Some(true)
    }

    async fn survey(&self, front: &Front) -> Result<Survey> {
        let endpoint = match self.site.load_balancer {
            Some(_) => Present::read(&self.client, front).await?.endpoint(front),
            None => Endpoint::Unmanaged,
        };
        Ok(Survey { endpoint, failure_domains: self.site.zones.iter().map(|zone| zone.name.clone()).collect() })
    }

    async fn build_endpoint(&self, front: &Front) -> Result<Task> {
        let settings = self.site.load_balancer.clone().unwrap_or_default();
        Present::read(&self.client, front).await?.build(&self.client, front, &settings).await
    }

    async fn delete_endpoint(&self, front: &Front) -> Result<Task> {
        Present::read(&self.client, front).await?.delete(&self.client).await
    }
}
