//! What an installation consists of, and how a cluster is brought to it. `init`, `upgrade`, `delete`, the local
//! management cluster and the files under `config/` all come from here.
//!
//! ```text
//! choices --> Settings --> DesiredObjects: CRDs, policies, roles, manager, inventory, third parties' components
//!                            '--> Changes::survey (reads) --> check --> Changes::apply --> wait
//! ```

mod admission;
pub mod changes;
pub mod choices;
pub mod component;
pub mod delete;
pub mod init;
pub mod inventory;
pub mod manager;
pub mod policies;
mod protection;
pub mod report;
pub mod roles;
pub mod third_party;
pub mod upgrade;
mod wait;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};
use kube::Client;
use rudderpost_crds::{Crd, Downgrade};
use rudderpost_ops_providers::Provider;
use serde_json::json;

use self::changes::Changes;
use self::component::Component;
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
    /// One Deployment for each provider.
    pub split: bool,
    /// The built-in infrastructure providers.
    pub infrastructure: BTreeSet<Provider>,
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
            infrastructure: [Provider::DEFAULT_INFRASTRUCTURE].into(),
            third_parties: Vec::new(),
            crds_only: false,
            wait: Some(Duration::from_secs(600)),
        }
    }
}

impl Settings {
    pub fn providers(&self) -> Vec<Provider> {
        Provider::all().filter(|it| it.infrastructure.is_none() || self.infrastructure.contains(it)).collect()
    }

    pub fn crds(&self) -> Vec<Crd> {
        with_release_marks(self.providers().into_iter().flat_map(|provider| provider.labelled_crds()).collect())
    }
}

/// The CRDs that this binary serves.
pub fn crds() -> Vec<Crd> {
    with_release_marks(Provider::all().flat_map(|provider| provider.labelled_crds()).collect())
}

pub fn with_release_marks(mut crds: Vec<Crd>) -> Vec<Crd> {
    crds.iter_mut().for_each(|crd| rudderpost_crds::mark(crd, RUDDERPOST, RELEASE));
    crds
}

/// Everything that an installation has.
pub struct DesiredObjects {
    pub crds: Vec<Crd>,
    /// In the order in which they are applied.
    pub components: Vec<Component>,
    pub owners: Vec<String>,
    pub crds_only: bool,
}

impl DesiredObjects {
    pub fn of(settings: &Settings) -> Result<Self> {
        let mut crds = settings.crds();
        let (mut components, mut owners) = (policies::all(), vec![RUDDERPOST.to_owned()]);
        if !settings.crds_only {
            components.extend(settings.providers().into_iter().flat_map(roles::of_provider));
            components.extend(roles::for_people());
            components.extend(manager::all(settings)?);
            components.extend(settings.providers().into_iter().filter_map(inventory::of_provider));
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
pub async fn install_crds(client: &Client, optional: impl Iterator<Item = Provider>) -> Result<()> {
    let mut settings = Settings { crds_only: true, ..Default::default() };
    settings.infrastructure.extend(optional.chain(choices::Installation::read(client).await?.infrastructure));
    let wanted = DesiredObjects::of(&settings)?;
    let mut changes = Changes::survey(client, wanted, Downgrade::Refuse).await?;
    let advice = "Nothing was changed, so the release of Rudderpost that last ran here still starts";
    changes.check(advice)?;
    changes.try_rules(client, advice).await?;
    changes.apply(client, |_| {}).await
}
