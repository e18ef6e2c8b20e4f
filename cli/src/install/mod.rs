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
mod part;
pub mod policies;
mod protection;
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
pub use self::part::Part;
use self::third_party::ThirdParty;

pub const NAMESPACE: &str = "rudderpost-system";
/// The owner of all that is not a third party's.
pub const RUDDERPOST: &str = "rudderpost";
pub const RELEASE: &str = concat!("v", env!("CARGO_PKG_VERSION"));

#[derive(Clone)]
pub struct Settings {
    pub image: String,
    /// The URL of a mirror, which may hold a password.
    pub artifacts: Option<String>,
    pub host_network: bool,
    /// One Deployment for each part.
    pub split: bool,
    pub ssh: bool,
    /// Of [`Part::OPTIONAL`].
    pub optional: BTreeSet<Part>,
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
            optional: BTreeSet::new(),
            third_parties: Vec::new(),
            crds_only: false,
            wait: Some(Duration::from_secs(600)),
        }
    }
}

impl Settings {
    pub fn parts(&self) -> Vec<Part> {
        let usual = Part::USUAL.into_iter().filter(|part| self.ssh || *part != Part::Ssh);
        usual.chain(self.optional.iter().copied()).collect()
    }

    pub fn crds(&self) -> Vec<Crd> {
        let (mut crds, parts) = (crds(), self.parts());
        crds.retain(|crd| parts.iter().any(|part| crd.label(labels::PROVIDER) == Some(part.provider())));
        crds
    }
}

/// The CRDs that this binary serves.
pub fn crds() -> Vec<Crd> {
    let all = [rudderpost_api::crds(), rudderpost_addons::crds(), rudderpost_ssh::crds(), rudderpost_inmemory::crds()];
    let clouds = Part::OPTIONAL.into_iter().filter_map(Part::cloud).map(|cloud| (cloud.crds)());
    marked(all.into_iter().chain(clouds).flatten().collect())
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
pub async fn install_crds(client: &Client, mut optional: BTreeSet<Part>) -> Result<()> {
    optional.extend(choices::Present::read(client).await?.optional);
    let wanted = Wanted::of(&Settings { crds_only: true, optional, ..Default::default() })?;
    let mut changes = Changes::survey(client, wanted, Downgrade::Refuse).await?;
    let advice = "Nothing was changed, so the release of Rudderpost that last ran here still starts";
    report::refuse(&changes, advice)?;
    changes.try_rules(client).await?;
    report::refuse(&changes, advice)?;
    changes.apply(client, |_| {}).await
}
