//! The interface that a cloud's client implements, and the types that it takes and returns.

use std::net::IpAddr;

use rudderpost_api::core::{AddressType, MachineAddress};

use crate::api::{CloudAccess, ClusterStatus, Kind, MachineIdentity, MachineStatus, TemplateStatus};
use crate::{Credentials, Fault, IpRange, OwnerId, Result};

/// The ID of work that goes on in the cloud after the call has returned.
pub type Task = Option<String>;

/// A client for the project, folder or datacenter of one cluster.
///
/// Each call that changes something may be cut off anywhere, and is made again for as long as [`Self::find`] or
/// [`Self::cluster_state`] shows work left. So it may take one step only, and must look before it creates.
pub trait Cloud: Sized + Send + Sync + 'static {
    /// In `--controllers`.
    const NAME: &'static str;
    /// In messages.
    const TITLE: &'static str;
    /// A ProviderID is this, and the VM's ID.
    const PROVIDER_ID_PREFIX: &'static str;
    /// Whether the cloud refuses a second VM of the same name. If not, a request in doubt is not repeated.
    const NAMES_ARE_UNIQUE: bool = true;
    /// The fields of `ClusterSettings` that cannot change, because what was created could no longer be found.
    const IMMUTABLE_FIELDS: &'static [&'static str];
    /// Where a VM can read its user data over the network. Pods are kept from there.
    const METADATA_ADDRESSES: &'static [&'static str] = &[];

    /// The cloud's own part of its cluster kind.
    type ClusterSettings: Clone + PartialEq + Send + Sync;
    /// The cloud's own part of its machine kind, and the spec in its template.
    type MachineSettings: Clone + Send + Sync;
    type Cluster: Kind<Shared = CloudAccess, Own = Self::ClusterSettings, Status = ClusterStatus>;
    type Machine: Kind<Shared = MachineIdentity, Own = Self::MachineSettings, Status = MachineStatus>;
    type Template: Kind<Own = Self::MachineSettings, Status = TemplateStatus>;

    /// Makes no call yet.
    fn new(settings: &Self::ClusterSettings, credentials: &Credentials) -> Result<Self>;

    /// Logs in if need be, and returns the value for `spec.siteID`. At another site, every VM would seem deleted.
    fn site_id(&self) -> impl Future<Output = Result<String>> + Send;

    fn find(&self, desired: &DesiredVm<Self>) -> impl Future<Output = Result<VmLookup>> + Send;

    /// `data` is the cloud-config as the bootstrap provider wrote it, or with [`Self::METADATA_ADDRESSES`] a MIME
    /// document that holds it.
    fn create(&self, desired: &DesiredVm<Self>, data: &str) -> impl Future<Output = Result<Task>> + Send;

    /// Brings a new VM that is [`VmState::Off`] to its first boot.
    fn start(&self, desired: &DesiredVm<Self>, vm: &Vm, data: &str) -> impl Future<Output = Result<Task>> + Send;

    /// Disks that others have attached must outlast the VM.
    fn delete(&self, vm: &Vm) -> impl Future<Output = Result<Task>> + Send;

    /// Deletes the [`PortsAndDisks`].
    fn delete_ports_and_disks(&self, _desired: &DesiredVm<Self>) -> impl Future<Output = Result<Task>> + Send {
        async { Ok(None) }
    }

    /// A task that the cloud has forgotten is done.
    fn task_state(&self, _task: &str) -> impl Future<Output = Result<TaskState>> + Send {
        async { Ok(TaskState::Done) }
    }

    fn capacity(&self, settings: &Self::MachineSettings) -> impl Future<Output = Result<Capacity>> + Send;

    /// Describes the ownership mark to a user who has to restore it.
    fn describe_mark(owner: &OwnerId) -> String {
        owner.mark()
    }

    fn pods_may_read_metadata(_settings: &Self::MachineSettings) -> bool {
        false
    }

    /// From each range, the VM gets one of [`DesiredVm::addresses`].
    fn ranges(_settings: &Self::MachineSettings) -> Result<Vec<IpRange>> {
        Ok(Vec::new())
    }

    fn cluster_state(&self, _desired: &DesiredEndpoint) -> impl Future<Output = Result<ClusterState>> + Send {
        async { Ok(ClusterState::default()) }
    }

    fn build_endpoint(&self, _desired: &DesiredEndpoint) -> impl Future<Output = Result<Task>> + Send {
        async { Ok(None) }
    }

    fn delete_endpoint(&self, _desired: &DesiredEndpoint) -> impl Future<Output = Result<Task>> + Send {
        async { Ok(None) }
    }
}

/// The VM that a Machine asks for.
pub struct DesiredVm<C: Cloud> {
    /// Also its host name: 3 to 63 lower-case letters, digits and dashes.
    pub name: String,
    pub owner: OwnerId,
    pub cluster: OwnerId,
    /// The VM's ID, once the VM has run.
    pub id: Option<String>,
    pub settings: C::MachineSettings,
    pub is_control_plane: bool,
    pub failure_domain: Option<String>,
    /// The host of the cluster's endpoint.
    pub endpoint: Option<String>,
    pub addresses: Vec<IpAddr>,
}

impl<C: Cloud> DesiredVm<C> {
    /// For a cloud that has no zones.
    pub fn reject_failure_domain(&self) -> Result<()> {
        let Some(name) = &self.failure_domain else { return Ok(()) };
        Err(Fault::settings(format!(
            "{} has no failure domains; remove failureDomain {name} from the Machine",
            C::TITLE
        )))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct VmLookup {
    /// The VMs that carry the ownership mark.
    pub vms: Vec<Vm>,
    /// This and `foreign_vm` need only be known if there is no VM.
    pub parts: PortsAndDisks,
    /// The ID of a VM without the mark that has the desired VM's ID or name.
    pub foreign_vm: Option<String>,
}

impl VmLookup {
    pub fn vm(vm: Vm) -> Self {
        Self { vms: vec![vm], ..Self::default() }
    }

    pub fn foreign_vm(id: impl Into<String>) -> Self {
        Self { foreign_vm: Some(id.into()), ..Self::default() }
    }
}

/// Ports and disks that carry the mark.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum PortsAndDisks {
    #[default]
    None,
    /// With a description for the user.
    Changing(String),
    Some,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Vm {
    /// As in its ProviderID.
    pub id: String,
    /// What the API's calls take.
    pub handle: String,
    pub state: VmState,
    /// The state as the cloud names it.
    pub status: String,
    pub addresses: Vec<MachineAddress>,
    pub failure_domain: Option<String>,
}

impl Vm {
    pub fn new(id: &str, state: VmState, status: &str) -> Self {
        Self { id: id.into(), handle: id.into(), state, status: status.into(), addresses: vec![], failure_domain: None }
    }

    /// Leaves out what no other host could use.
    pub fn add_address(&mut self, type_: AddressType, text: &str) {
        let is_usable = |address: IpAddr| match address {
            IpAddr::V4(v4) => !v4.is_link_local() && !v4.is_loopback(),
            IpAddr::V6(v6) => !v6.is_unicast_link_local() && !v6.is_loopback(),
        };
        if text.parse().is_ok_and(is_usable) && self.addresses.iter().all(|known| known.address != text) {
            self.addresses.push(MachineAddress { type_, address: text.to_owned() });
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum VmState {
    /// On its way to another state, or unknown to the cloud.
    Changing,
    Off,
    Running,
    Failed(Fault),
    Deleting,
}

pub enum TaskState {
    Running,
    Done,
    Failed(Fault),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Capacity {
    pub cpus: i64,
    pub memory_mib: i64,
    pub disk_gib: Option<i64>,
}

/// The endpoint that a cluster asks for.
pub struct DesiredEndpoint {
    /// Unique, and valid in every cloud.
    pub name: String,
    pub owner: OwnerId,
    /// `None` if the cloud has yet to choose it.
    pub host: Option<String>,
    pub port: i32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterState {
    pub endpoint: EndpointState,
    pub failure_domains: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum EndpointState {
    /// The user provides the endpoint.
    #[default]
    Unmanaged,
    Absent,
    /// With a description for the user.
    Changing(String),
    Incomplete,
    /// With its host.
    Complete(String),
}
