//! The infrastructure provider for vSphere. A VM's mark is its instance UUID, which a clone is given as it is made, and
//! which no copy of it inherits.
//!
//! ```text
//! clone --> size (CPU, memory, disk, adapters) --> guestinfo --> power on
//! power off --> detach others' disks --> destroy
//! ```

pub mod api;
mod config;
mod inventory;
mod soap;

use rudderpost_api::core::AddressType;
use rudderpost_provider::{Descriptor, template};
use rudderpost_vm::xml::Element;
use rudderpost_vm::{
    Capacity, Cloud, Credentials, DesiredVm, Fault, IpRange, OwnerId, PortsAndDisks, Result, Task, TaskState, Vm,
    VmLookup, VmState,
};

use self::api::{ClusterSettings, MachineSettings};
use self::config::Config;
use self::soap::{Client, Receiver, argument, reference};

pub static PROVIDER: Descriptor =
    rudderpost_vm::descriptor::<VSphere>("infrastructure-rudderpost-vsphere", |request| {
        let (objects, flavors) = (template!("clouds/vsphere"), &["ccm", "address-range"]);
        rudderpost_vm::ClusterTemplate { kind: "VSphere", objects, flavors, has_load_balancer: false }.render(request)
    });

const VM: &str = "VirtualMachine";
const POWER: &str = "runtime.powerState";
const CONNECTION: &str = "runtime.connectionState";
const INSTANCE_UUID: &str = "config.instanceUuid";
const STATE: &[&str] = &[INSTANCE_UUID, "config.uuid", POWER, CONNECTION, "guest.ipAddress", "guest.net"];

struct VSphere {
    client: Client,
    datacenter: String,
}

impl VSphere {
    async fn by_uuid(&self, uuid: &str, is_instance: bool) -> Result<Option<Element>> {
        let call =
            Element::new("FindByUuid").leaf("uuid", uuid).leaf("vmSearch", true).leaf("instanceUuid", is_instance);
        self.client.call(Receiver::Service("searchIndex"), call).await
    }

    async fn reconfigure(&self, vm: &Element, spec: Element) -> Result<Task> {
        self.client.start_task(vm, Element::new("ReconfigVM_Task").with([spec])).await
    }
}

fn to_vm(object: &Element, found: &Element) -> Vm {
    let (state, status) = match (found.text_at(CONNECTION), found.text_at(POWER)) {
        ("connected", power @ "poweredOn") => (VmState::Running, power),
        ("connected", power) => (VmState::Off, power),
        (connection, _) => (VmState::Changing, connection),
    };
    let mut vm =
        Vm { handle: object.text.clone(), ..Vm::new(&found.text_at("config.uuid").to_lowercase(), state, status) };
    // The others are the guest's own, such as those of the pod network.
    let adapters = found.at("guest.net").into_iter().flat_map(|all| &all.children);
    for adapter in adapters.filter(|adapter| !adapter.text_at("deviceConfigId").starts_with('-')) {
        adapter.all("ipAddress").for_each(|address| vm.add_address(AddressType::InternalIP, &address.text));
    }
    if vm.addresses.is_empty() {
        vm.add_address(AddressType::InternalIP, found.text_at("guest.ipAddress"));
    }
    vm
}

impl Cloud for VSphere {
    const NAME: &'static str = "vsphere";
    const TITLE: &'static str = "vSphere";
    const PROVIDER_ID_PREFIX: &'static str = "vsphere://";
    const IMMUTABLE_FIELDS: &'static [&'static str] = &["datacenter"];

    type ClusterSettings = ClusterSettings;
    type MachineSettings = MachineSettings;
    type Cluster = api::VSphereCluster;
    type Machine = api::VSphereMachine;
    type Template = api::VSphereMachineTemplate;

    fn new(site: &ClusterSettings, credentials: &Credentials) -> Result<Self> {
        Ok(Self { client: Client::new(&site.server, credentials)?, datacenter: site.datacenter.clone() })
    }

    async fn site_id(&self) -> Result<String> {
        self.client.instance_uuid().await
    }

    async fn find(&self, desired: &DesiredVm<Self>) -> Result<VmLookup> {
        let mark = desired.owner.uuid();
        let object = match (self.by_uuid(&mark, true).await?, &desired.id) {
            (Some(object), _) => Some(object),
            (None, Some(id)) => self.by_uuid(id, false).await?,
            (None, None) => self.at_path(&format!("{}/{}", self.folder_path(&desired.settings), desired.name)).await?,
        };
        let Some(object) = object else {
            // To an account without rights there, every VM is gone.
            if desired.id.is_some() {
                self.resolve(&self.folder_path(&desired.settings), &["Folder"]).await?;
            }
            return Ok(VmLookup::default());
        };
        if object.attribute("type") != VM {
            return Ok(VmLookup::foreign_vm(object.text));
        }
        let Some(found) = self.client.properties(&object, STATE).await? else { return Ok(VmLookup::default()) };
        Ok(match found.text_at(INSTANCE_UUID) {
            uuid if uuid.eq_ignore_ascii_case(&mark) => VmLookup::vm(to_vm(&object, &found)),
            // A clone has its name before it has a configuration.
            "" if found.text_at(CONNECTION) == "connected" && desired.id.is_none() => VmLookup {
                parts: PortsAndDisks::Changing(format!("VM {} is being cloned", desired.name)),
                ..Default::default()
            },
            "" => {
                let (name, state) = (&desired.name, found.text_at(CONNECTION));
                let message = format!("vSphere reports VM {name} as {state}, and cannot read its configuration");
                return Err(Fault::unavailable(message));
            }
            _ => VmLookup::foreign_vm(desired.id.clone().unwrap_or(object.text)),
        })
    }

    /// All that the later steps need is checked first, so that a typo clones nothing.
    async fn create(&self, desired: &DesiredVm<Self>, data: &str) -> Result<Task> {
        let settings = &desired.settings;
        desired.reject_failure_domain()?;
        config::packed(data)?;
        let template = self.resolve(&self.path("vm", &settings.template), &[VM]).await?;
        Config(self.read(&template, Config::PATHS).await?).disk_resize(settings)?;
        self.backings(settings).await?;
        let folder = self.resolve(&self.folder_path(settings), &["Folder"]).await?;
        let mut location = Element::new("location");
        if let Some(name) = &settings.datastore {
            location = location
                .with([argument("datastore", &self.resolve(&self.path("datastore", name), &["Datastore"]).await?)]);
        }
        let location = location.with([argument("pool", &self.resource_pool(settings).await?)]);
        let mark = Element::new("config").leaf("instanceUuid", desired.owner.uuid());
        let mark = mark.with([config::setting(config::STAGE, config::CLONED)]);
        let spec = Element::new("spec").with([location]).leaf("template", false).with([mark]).leaf("powerOn", false);
        let call =
            Element::new("CloneVM_Task").with([argument("folder", &folder)]).leaf("name", &desired.name).with([spec]);
        self.client.start_task(&template, call).await
    }

    async fn start(&self, desired: &DesiredVm<Self>, vm: &Vm, data: &str) -> Result<Task> {
        let (object, settings) = (reference(VM, &vm.handle), &desired.settings);
        let config = Config(self.read(&object, Config::PATHS).await?);
        let spec = match config.setting(config::STAGE) {
            Some(config::CONFIGURED) => return self.client.start_task(&object, Element::new("PowerOnVM_Task")).await,
            Some(config::SIZED) => config.guestinfo(&desired.name, settings, &desired.addresses, data)?,
            _ => config.hardware_spec(settings, self.backings(settings).await?)?,
        };
        self.reconfigure(&object, spec).await
    }

    async fn delete(&self, vm: &Vm) -> Result<Task> {
        let object = reference(VM, &vm.handle);
        let config = Config(self.read(&object, &[Config::PATHS, &[POWER]].concat()).await?);
        match config.detach_spec() {
            _ if config.0.text_at(POWER) != "poweredOff" => {
                self.client.start_task(&object, Element::new("PowerOffVM_Task")).await
            }
            Some(spec) => self.reconfigure(&object, spec).await,
            None => self.client.start_task(&object, Element::new("Destroy_Task")).await,
        }
    }

    async fn task_state(&self, task: &str) -> Result<TaskState> {
        self.client.task_state(task).await
    }

    async fn capacity(&self, settings: &MachineSettings) -> Result<Capacity> {
        Self::ranges(settings)?;
        let (cpus, memory_mib) = (settings.cpus().into(), settings.memory_mib.into());
        Ok(Capacity { cpus, memory_mib, disk_gib: settings.disk_gib.map(Into::into) })
    }

    fn describe_mark(owner: &OwnerId) -> String {
        format!("the instance UUID {}", owner.uuid())
    }

    fn ranges(settings: &MachineSettings) -> Result<Vec<IpRange>> {
        let ranges = settings.networks.iter().filter_map(|network| network.range.as_ref());
        ranges.map(|it| IpRange::new(&it.start, &it.end, it.prefix, it.gateway.as_deref())).collect()
    }
}
