//! The infrastructure provider for oVirt. A VM's mark is its description, because a tag would take a second call.
//!
//! ```text
//! add --> adapters, record of its disks --> start once with cloud-init
//! stop --> detach others' disks --> remove
//! ```

pub mod api;
mod client;
mod devices;
mod script;

use rudderpost_jinja::Variables;
use rudderpost_provider::{Descriptor, template};
use rudderpost_vm::http::{Method, optional};
use rudderpost_vm::xml::Element;
use rudderpost_vm::{Capacity, Cloud, Credentials, DesiredVm, Result, Task, TaskState, Vm, VmLookup, VmState};

use self::api::{ClusterSettings, MachineSettings};
use self::client::Client;

pub static PROVIDER: Descriptor = rudderpost_vm::descriptor::<OVirt>("infrastructure-rudderpost-ovirt", |request| {
    let (objects, flavors) = (template!("clouds/ovirt"), &["ccm"]);
    rudderpost_vm::ClusterTemplate { kind: "OVirt", objects, flavors, has_load_balancer: false }.render(request)
});

struct OVirt(Client);

fn custom_script(desired: &DesiredVm<OVirt>, id: &str, data: &str) -> Result<String> {
    let variables = Variables {
        hostname: desired.name.clone(),
        machine_id: id.into(),
        instance_id: id.into(),
        provider_id: format!("{}{id}", OVirt::PROVIDER_ID_PREFIX),
        ..Default::default()
    };
    script::custom_script(data, &variables)
}

fn state(status: &str) -> VmState {
    match status {
        "up" | "migrating" => VmState::Running,
        "down" | "paused" | "suspended" => VmState::Off,
        _ => VmState::Changing,
    }
}

impl Cloud for OVirt {
    const NAME: &'static str = "ovirt";
    const TITLE: &'static str = "oVirt";
    const PROVIDER_ID_PREFIX: &'static str = "ovirt://";
    const IMMUTABLE_FIELDS: &'static [&'static str] = &[];

    type ClusterSettings = ClusterSettings;
    type MachineSettings = MachineSettings;
    type Cluster = api::OVirtCluster;
    type Machine = api::OVirtMachine;
    type Template = api::OVirtMachineTemplate;

    fn new(site: &ClusterSettings, credentials: &Credentials) -> Result<Self> {
        Client::new(&site.url, credentials).map(Self)
    }

    async fn site_id(&self) -> Result<String> {
        self.0.ensure_login().await.map(|()| self.0.origin.clone())
    }

    async fn find(&self, desired: &DesiredVm<Self>) -> Result<VmLookup> {
        let mut found = None;
        if let Some(id) = &desired.id {
            found =
                optional(self.0.call(Method::GET, &["vms", id], &[], None).await)?.map(|it| it.xml()).transpose()?;
        }
        // The engine's 404 looks like any proxy's, so a search has to agree.
        if found.is_none() {
            found = self.0.named("vm", &desired.name).await?;
        }
        let Some(found) = found else { return Ok(VmLookup::default()) };
        if !found.text_at("description").contains(&desired.owner.mark()) {
            return Ok(VmLookup::foreign_vm(found.attribute("id")));
        }
        let mut vm = Vm::new(found.attribute("id"), state(found.text_at("status")), found.text_at("status"));
        if vm.state == VmState::Running {
            devices::add_addresses(&self.0, &mut vm).await?;
        }
        Ok(VmLookup::vm(vm))
    }

    /// All that the start needs is checked first, so that a typo creates nothing.
    async fn create(&self, desired: &DesiredVm<Self>, data: &str) -> Result<Task> {
        let settings = &desired.settings;
        desired.reject_failure_domain()?;
        custom_script(desired, &desired.owner.uuid(), data)?;
        let cluster = devices::cluster_id(&self.0, settings).await?;
        devices::profiles(&self.0, &cluster, settings).await?;
        let ([sockets, cores, threads], memory) = (settings.topology(), i64::from(settings.memory_mib) << 20);
        let topology = Element::new("topology").leaf("cores", cores).leaf("sockets", sockets).leaf("threads", threads);
        let vm = Element::new("vm").leaf("name", &desired.name).leaf("description", desired.owner.mark());
        let vm = vm.leaf("comment", devices::NEW).leaf("memory", memory).leaf("delete_protected", false).with([
            Element::new("cluster").with_attribute("id", &cluster),
            Element::new("template").leaf("name", &settings.template),
            Element::new("cpu").with([topology]),
            Element::new("memory_policy").leaf("guaranteed", memory).leaf("max", memory),
        ]);
        self.0.start_job(Method::POST, &["vms"], Some(&vm)).await
    }

    /// Given with the start, the bootstrap data is not kept in the VM's settings.
    async fn start(&self, desired: &DesiredVm<Self>, vm: &Vm, data: &str) -> Result<Task> {
        let settings = &desired.settings;
        if !settings.network_profiles.is_empty() {
            let profiles = devices::profiles(&self.0, &devices::cluster_id(&self.0, settings).await?, settings).await?;
            devices::connect(&self.0, &vm.id, &profiles).await?;
        }
        devices::record_disks(&self.0, &vm.id).await?;
        let initialization = Element::new("initialization").leaf("host_name", &desired.name);
        let initialization = initialization.leaf("custom_script", custom_script(desired, &vm.id, data)?);
        let action =
            Element::new("action").leaf("use_cloud_init", true).with([Element::new("vm").with([initialization])]);
        self.0.start_job(Method::POST, &["vms", &vm.id, "start"], Some(&action)).await
    }

    async fn delete(&self, vm: &Vm) -> Result<Task> {
        match vm.status.as_str() {
            "image_locked" => Ok(None),
            "down" => {
                devices::detach_foreign_disks(&self.0, &vm.id).await?;
                self.0.start_job(Method::DELETE, &["vms", &vm.id], None).await
            }
            _ => self.0.start_job(Method::POST, &["vms", &vm.id, "stop"], Some(&Element::new("action"))).await,
        }
    }

    async fn task_state(&self, task: &str) -> Result<TaskState> {
        self.0.task_state(task).await
    }

    async fn capacity(&self, settings: &MachineSettings) -> Result<Capacity> {
        let cpus = settings.topology().map(i64::from).iter().product();
        Ok(Capacity { cpus, memory_mib: settings.memory_mib.into(), disk_gib: None })
    }
}
