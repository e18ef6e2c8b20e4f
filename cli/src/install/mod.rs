//! What an installation consists of, and how a cluster is brought to it. `init`, `upgrade`, `delete`, the local
//! management cluster and the files under `config/` all come from here.
//!
//! ```text
//! choices --> Settings --> Wanted: CRDs, policies, roles, manager, inventory, third parties' components
//!                            '--> Changes::survey (reads) --> report --> Changes::apply --> wait
//! ```

pub mod changes;
pub mod choices;
pub mod component;
pub mod inventory;
pub mod manager;
pub mod policies;
pub mod report;
pub mod roles;
pub mod third_party;
pub mod wait;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};
use kube::Client;
use rudderpost_api::{MetaExt, labels};
use rudderpost_crds::{Crd, Downgrade};
use serde_json::json;

use self::changes::Changes;
use self::component::Component;
use self::third_party::ThirdParty;

pub const NAMESPACE: &str = "rudderpost-system";
/// The owner of all that is not a third party's.
pub const RUDDERPOST: &str = "rudderpost";
pub const RELEASE: &str = concat!("v", env!("CARGO_PKG_VERSION"));

/// A group of controllers, and the provider that clusterctl knows it as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Core,
    Bootstrap,
    ControlPlane,
    Ssh,
    Addons,
    InMemory,
}

impl Part {
    pub const ALL: [Self; 6] =
        [Self::Core, Self::Bootstrap, Self::ControlPlane, Self::Ssh, Self::Addons, Self::InMemory];

    /// Its name in `--controllers`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Core => "core",
            Self::Bootstrap => "bootstrap",
            Self::ControlPlane => "controlplane",
            Self::Ssh => "ssh",
            Self::Addons => "addons",
            Self::InMemory => "inmemory",
        }
    }

    pub fn provider(self) -> &'static str {
        match self {
            Self::Core | Self::Addons => "cluster-api",
            Self::Bootstrap => "bootstrap-kubeadm",
            Self::ControlPlane => "control-plane-kubeadm",
            Self::Ssh => "infrastructure-ssh",
            Self::InMemory => "infrastructure-inmemory",
        }
    }

    /// The infrastructure provider in this binary that clusterctl knows by that name.
    pub fn built_in(provider: &str) -> Option<Self> {
        [Self::Ssh, Self::InMemory].into_iter().find(|part| part.provider() == provider)
    }
}

#[derive(Clone)]
pub struct Settings {
    pub image: String,
    /// The URL of a mirror, which may hold a password.
    pub artifacts: Option<String>,
    pub host_network: bool,
    /// One Deployment for each part.
    pub split: bool,
    pub ssh: bool,
    pub in_memory: bool,
    pub third_parties: Vec<ThirdParty>,
    /// Only the CRDs and their admission policies.
    pub crds_only: bool,
    /// How long to wait for the managers; zero is for ever.
    pub wait: Option<Duration>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            image: String::new(),
            artifacts: None,
            host_network: false,
            split: false,
            ssh: true,
            in_memory: false,
            third_parties: Vec::new(),
            crds_only: false,
            wait: Some(Duration::from_secs(600)),
        }
    }
}

impl Settings {
    pub fn parts(&self) -> Vec<Part> {
        let is_wanted = |part: &Part| match part {
            Part::Ssh => self.ssh,
            Part::InMemory => self.in_memory,
            _ => true,
        };
        Part::ALL.into_iter().filter(is_wanted).collect()
    }

    pub fn crds(&self) -> Vec<Crd> {
        let (mut crds, parts) = (crds(), self.parts());
        crds.retain(|crd| parts.iter().any(|part| crd.label(labels::PROVIDER) == Some(part.provider())));
        crds
    }
}

/// The CRDs that this binary serves.
pub fn crds() -> Vec<Crd> {
    marked(
        [rudderpost_api::crds(), rudderpost_addons::crds(), rudderpost_ssh::crds(), rudderpost_inmemory::crds()]
            .concat(),
    )
}

pub fn marked(mut crds: Vec<Crd>) -> Vec<Crd> {
    crds.iter_mut().for_each(|crd| rudderpost_crds::mark(crd, RUDDERPOST, RELEASE));
    crds
}

/// Everything that an installation has.
pub struct Wanted {
    pub crds: Vec<Crd>,
    /// In the order in which they are applied.
    pub components: Vec<Component>,
    pub owners: Vec<String>,
    pub crds_only: bool,
}

impl Wanted {
    pub fn of(settings: &Settings) -> Result<Self> {
        let mut crds = settings.crds();
        let (mut components, mut owners) = (policies::all(), vec![RUDDERPOST.to_owned()]);
        if !settings.crds_only {
            components.extend(settings.parts().into_iter().flat_map(roles::of_part));
            components.extend(roles::for_people());
            components.extend(manager::all(settings)?);
            components.extend(settings.parts().into_iter().filter_map(inventory::of_part));
        }
        for party in &settings.third_parties {
            owners.push(party.provider.clone());
            crds.extend(party.crds.iter().cloned());
            components.extend(party.components.iter().filter(|_| !settings.crds_only).cloned());
        }
        components.sort_by_key(Component::rank);
        let mut seen = BTreeSet::new();
        let names = crds.iter().map(report::crd_title).chain(components.iter().map(Component::to_string));
        if let Some(twice) = names.into_iter().find(|name| !seen.insert(name.clone())) {
            bail!("{twice} would be installed twice; remove it from the components of --infrastructure");
        }
        Ok(Self { crds, components, owners, crds_only: settings.crds_only })
    }

    /// For `kubectl apply`, in order.
    pub fn documents(&self) -> Vec<serde_json::Value> {
        let inventory = (!self.crds_only).then(inventory::crd);
        let crds = self.crds.iter().chain(&inventory).map(|crd| json!(crd));
        crds.chain(self.components.iter().map(|component| component.0.clone())).collect()
    }
}

/// Brings the CRDs and their admission policies to this release, unless that would lose or invalidate an object.
pub async fn install_crds(client: &Client, in_memory: bool) -> Result<()> {
    let in_memory = in_memory || choices::Present::read(client).await?.in_memory;
    let wanted = Wanted::of(&Settings { crds_only: true, in_memory, ..Default::default() })?;
    let mut changes = Changes::survey(client, wanted, Downgrade::Refuse).await?;
    let advice = "Nothing was changed, so the release of Rudderpost that last ran here still starts";
    report::refuse(&changes, advice)?;
    changes.try_rules(client).await?;
    report::refuse(&changes, advice)?;
    changes.apply(client, |_| {}).await
}
