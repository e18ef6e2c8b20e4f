//! The groups of controllers in this binary.

use rudderpost_api::{crd, group};
use rudderpost_vm::Provider;

/// A group of controllers, and the provider that clusterctl knows it as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub enum Part {
    Core,
    Bootstrap,
    ControlPlane,
    Ssh,
    Addons,
    InMemory,
    OpenStack,
    VSphere,
    Yandex,
    OVirt,
}

impl Part {
    pub const USUAL: [Self; 5] = [Self::Core, Self::Bootstrap, Self::ControlPlane, Self::Ssh, Self::Addons];
    /// Installed and run only where they are asked for.
    pub const OPTIONAL: [Self; 5] = [Self::InMemory, Self::OpenStack, Self::VSphere, Self::Yandex, Self::OVirt];

    /// Its name in `--controllers`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Core => "core",
            Self::Bootstrap => "bootstrap",
            Self::ControlPlane => "controlplane",
            Self::Ssh => "ssh",
            Self::Addons => "addons",
            Self::InMemory => "inmemory",
            Self::OpenStack => "openstack",
            Self::VSphere => "vsphere",
            Self::Yandex => "yandex",
            Self::OVirt => "ovirt",
        }
    }

    /// The clouds leave their plain names to upstream's providers.
    pub fn provider(self) -> &'static str {
        match self {
            Self::Core | Self::Addons => "cluster-api",
            Self::Bootstrap => "bootstrap-kubeadm",
            Self::ControlPlane => "control-plane-kubeadm",
            Self::Ssh => "infrastructure-ssh",
            Self::InMemory => "infrastructure-inmemory",
            Self::OpenStack => "infrastructure-rudderpost-openstack",
            Self::VSphere => "infrastructure-rudderpost-vsphere",
            Self::Yandex => "infrastructure-rudderpost-yandex",
            Self::OVirt => "infrastructure-rudderpost-ovirt",
        }
    }

    pub fn cloud(self) -> Option<&'static Provider> {
        match self {
            Self::OpenStack => Some(&rudderpost_openstack::PROVIDER),
            Self::VSphere => Some(&rudderpost_vsphere::PROVIDER),
            Self::Yandex => Some(&rudderpost_yandex::PROVIDER),
            Self::OVirt => Some(&rudderpost_ovirt::PROVIDER),
            _ => None,
        }
    }

    pub fn infrastructure() -> impl Iterator<Item = Self> {
        [Self::Ssh].into_iter().chain(Self::OPTIONAL)
    }

    /// The infrastructure provider in this binary that clusterctl knows by that name.
    pub fn built_in(provider: &str) -> Option<Self> {
        Self::infrastructure().find(|part| part.provider() == provider)
    }

    /// The one that looks after a kind. `None` for a third party's.
    pub fn of_kind(group: &str, kind: &str) -> Option<Self> {
        match group {
            group::CORE => Some(Self::Core),
            group::ADDONS => Some(Self::Addons),
            group::BOOTSTRAP if kind.starts_with("Kubeadm") => Some(Self::Bootstrap),
            group::CONTROL_PLANE if kind.starts_with("Kubeadm") => Some(Self::ControlPlane),
            group::INFRASTRUCTURE if kind.starts_with("SSH") => Some(Self::Ssh),
            group::INFRASTRUCTURE if kind.starts_with("InMemory") => Some(Self::InMemory),
            group::CLOUDS => Self::OPTIONAL.into_iter().find(|part| part.name() == crd::cloud_of(kind)),
            _ => None,
        }
    }
}
