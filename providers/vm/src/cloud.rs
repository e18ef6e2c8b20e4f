//! What a cloud's client has to do, and the words in which it answers.

use std::net::IpAddr;

use rudderpost_api::core::{AddressType, MachineAddress};

use crate::api::{Access, ClusterStatus, Identity, Kind, MachineStatus, TemplateStatus};
use crate::{Credentials, Fault, OwnerId, Range, Result};

/// The ID of work that goes on in the cloud after the call has returned.
pub type Task = Option<String>;

/// A client for one cluster's place in a cloud.
///
/// Each call that changes something may be cut off anywhere, and is made again for as long as [`Self::find`] or
/// [`Self::survey`] shows work left. So it may take one step only, and must look before it creates.
pub trait Cloud: Sized + Send + Sync + 'static {
    /// In `--controllers`.
    const NAME: &'static str;
    /// In messages.
    const TITLE: &'static str;
    /// A ProviderID is this, and the VM's ID.
    const PROVIDER_ID: &'static str;
    /// Whether the cloud refuses a second VM of the same name. If not, a request that may yet land is not repeated.
    const NAMES_ARE_UNIQUE: bool = true;
    /// The fields of `Site` that cannot change, because what was created could no longer be found.
    const FIXED: &'static [&'static str];
    /// Where a VM can read its user data over the network. Pods are kept from there.
    const METADATA_ADDRESSES: &'static [&'static str] = &[];

    /// The cloud's own part of its cluster kind.
    type Site: Clone + PartialEq + Send + Sync;
    /// The cloud's own part of its machine kind, and the spec in its template.
    type Settings: Clone + Send + Sync;
    type Cluster: Kind<Shared = Access, Own = Self::Site, Status = ClusterStatus>;
    type Machine: Kind<Shared = Identity, Own = Self::Settings, Status = MachineStatus>;
    type Template: Kind<Own = Self::Settings, Status = TemplateStatus>;

    /// Makes no call yet.
    fn new(site: &Self::Site, credentials: &Credentials) -> Result<Self>;

    /// Logs in if need be, and names where that leads. In another place, every VM would seem to have been deleted.
    fn site_id(&self) -> impl Future<Output = Result<String>> + Send;

    fn find(&self, order: &Order<Self>) -> impl Future<Output = Result<Found>> + Send;

    /// `data` is the cloud-config as the bootstrap provider wrote it, or with [`Self::METADATA_ADDRESSES`] a MIME
    /// document that holds it.
    fn create(&self, order: &Order<Self>, data: &str) -> impl Future<Output = Result<Task>> + Send;

    /// Brings a new VM that is [`State::Off`] to its first boot.
    fn start(&self, order: &Order<Self>, vm: &Vm, data: &str) -> impl Future<Output = Result<Task>> + Send;

    /// Disks that others have attached must outlast the VM.
    fn delete(&self, vm: &Vm) -> impl Future<Output = Result<Task>> + Send;

    /// Deletes the [`Parts`].
    fn sweep(&self, _order: &Order<Self>) -> impl Future<Output = Result<Task>> + Send {
        async { Ok(None) }
    }

    /// A task that the cloud has forgotten is done.
    fn progress(&self, _task: &str) -> impl Future<Output = Result<Progress>> + Send {
        async { Ok(Progress::Done) }
    }

    fn capacity(&self, settings: &Self::Settings) -> impl Future<Output = Result<Capacity>> + Send;

    /// For a user who has to restore it.
    fn describe_mark(owner: &OwnerId) -> String {
        owner.mark()
    }

    fn pods_may_read_metadata(_settings: &Self::Settings) -> bool {
        false
    }

    /// From each, the VM gets one of [`Order::addresses`].
    fn ranges(_settings: &Self::Settings) -> Result<Vec<Range>> {
        Ok(Vec::new())
    }

    fn survey(&self, _front: &Front) -> impl Future<Output = Result<Survey>> + Send {
        async { Ok(Survey::default()) }
    }

    fn build_endpoint(&self, _front: &Front) -> impl Future<Output = Result<Task>> + Send {
        async { Ok(None) }
    }

    fn delete_endpoint(&self, _front: &Front) -> impl Future<Output = Result<Task>> + Send {
        async { Ok(None) }
    }
}

/// The VM that a Machine asks for.
pub struct Order<C: Cloud> {
    /// Also its host name: 3 to 63 lower-case letters, digits and dashes.
    pub name: String,
    pub owner: OwnerId,
    pub cluster: OwnerId,
    /// Once it has run.
    pub id: Option<String>,
    pub settings: C::Settings,
    pub is_control_plane: bool,
    pub failure_domain: Option<String>,
    /// The host of the cluster's endpoint.
    pub endpoint: Option<String>,
    pub addresses: Vec<IpAddr>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Found {
    /// Those that carry the mark.
    pub vms: Vec<Vm>,
    /// This and `stranger` need only be known if there is no VM.
    pub parts: Parts,
    /// The ID of a VM without the mark that has the order's ID, or holds its name.
    pub stranger: Option<String>,
}

impl Found {
    pub fn vm(vm: Vm) -> Self {
        Self { vms: vec![vm], ..Self::default() }
    }

    pub fn stranger(id: impl Into<String>) -> Self {
        Self { stranger: Some(id.into()), ..Self::default() }
    }
}

/// Ports and disks that carry the mark.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Parts {
    #[default]
    None,
    /// In the cloud's words.
    Changing(String),
    Some,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Vm {
    /// As in its ProviderID.
    pub id: String,
    /// What the API's calls take.
    pub handle: String,
    pub state: State,
    /// The same in the cloud's word.
    pub status: String,
    pub addresses: Vec<MachineAddress>,
    pub failure_domain: Option<String>,
}

impl Vm {
    pub fn new(id: &str, state: State, status: &str) -> Self {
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
pub enum State {
    /// On its way to another state, or out of the cloud's own sight.
    Changing,
    Off,
    Running,
    Failed(Fault),
    Deleting,
}

pub enum Progress {
    Running,
    Done,
    Failed(Fault),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capacity {
    pub cpus: i64,
    pub memory_mib: i64,
    pub disk_gib: Option<i64>,
}

/// The endpoint that a cluster asks for.
pub struct Front {
    /// Fit for any cloud, and unique.
    pub name: String,
    pub owner: OwnerId,
    /// Unless the cloud has yet to choose it.
    pub host: Option<String>,
    pub port: i32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Survey {
    pub endpoint: Endpoint,
    pub failure_domains: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Endpoint {
    /// The cloud has no part in it.
    #[default]
    Unmanaged,
    Absent,
    /// In the cloud's words.
    Changing(String),
    Incomplete,
    /// With its host.
    Complete(String),
}
