//! What the user asks of `init` and `upgrade`. What is left out stays as it is installed.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use kube::api::ListParams;
use kube::{Api, Client, CustomResourceExt};
use rudderpost_api::core::Cluster;
use rudderpost_api::{MetaExt, labels};
use rudderpost_crds::Crd;
use rudderpost_ops_management::Ui;
use rudderpost_ops_providers::Provider;

use super::third_party::ThirdParty;
use super::{Settings, manager};

const MAX_PROVIDERS: usize = 16;

#[derive(Default)]
pub struct Choices {
    pub image: Option<String>,
    pub artifacts: Option<String>,
    pub host_network: Option<bool>,
    pub split: Option<bool>,
    /// Each the name of a built-in provider, or a third party's `[NAME[:VERSION]=]FILE|URL`.
    pub infrastructure: Vec<String>,
}

/// What a cluster has of Rudderpost.
#[derive(Default)]
pub struct Installation {
    pub core: bool,
    pub infrastructure: BTreeSet<Provider>,
    pub manager: Option<manager::InstalledManager>,
}

impl Installation {
    pub async fn read(client: &Client) -> Result<Self> {
        let crds = Api::<Crd>::all(client.clone());
        let crds = crds.list_metadata(&ListParams::default()).await.context("cannot read the CRDs")?.items;
        let core = crds.iter().any(|crd| crd.name() == Cluster::crd_name());
        let is_there =
            |provider: &Provider| crds.iter().any(|crd| crd.label(labels::PROVIDER) == Some(provider.clusterctl_name));
        let infrastructure = Provider::of_infrastructure().filter(is_there).collect();
        Ok(Self { core, infrastructure, manager: manager::installed(client).await? })
    }
}

impl Choices {
    pub fn has_manager_flags(&self) -> bool {
        self.image.is_some() || self.artifacts.is_some() || self.host_network.is_some() || self.split.is_some()
    }

    /// Whether the manager would keep the image of another release.
    pub fn needs_new_image(&self, present: &Installation) -> bool {
        self.image.is_none() && present.manager.as_ref().is_some_and(|manager| manager.is_outdated)
    }

    pub async fn settings(&self, present: Installation, crds_only: bool, ui: &Ui) -> Result<Settings> {
        if self.infrastructure.len() > MAX_PROVIDERS {
            bail!("--infrastructure may be given at most {MAX_PROVIDERS} times");
        }
        let mut settings = self.merged_with(present, crds_only)?;
        let is_built_in = |name: &str| Provider::of_infrastructure().any(|it| it.name == name);
        for argument in self.infrastructure.iter().filter(|argument| !is_built_in(argument)) {
            settings.third_parties.push(ThirdParty::load(argument, ui).await?);
        }
        Ok(settings)
    }

    fn merged_with(&self, present: Installation, crds_only: bool) -> Result<Settings> {
        let installed = present.manager.map(|manager| manager.settings).unwrap_or_default();
        let image = self.image.clone().unwrap_or(installed.image);
        if image.is_empty() && !crds_only {
            bail!(
                "pass --image: no image of the manager is published. `hack/release` builds one for your own registry; \
                 `--crds-only` and `rudderpost local start` need none"
            );
        }
        let by_default = self.infrastructure.is_empty() && !present.core;
        let split = self.split.unwrap_or(installed.split);
        let is_asked_for = |provider: &Provider| self.infrastructure.iter().any(|argument| argument == provider.name);
        let mut infrastructure: BTreeSet<_> =
            Provider::of_infrastructure().filter(is_asked_for).chain(present.infrastructure).collect();
        infrastructure.extend(by_default.then_some(Provider::DEFAULT_INFRASTRUCTURE));
        let mut simulated = infrastructure.iter().filter(|it| it.infrastructure().is_some_and(|it| it.is_simulated));
        if let Some(provider) = simulated.next().filter(|_| split && !crds_only) {
            bail!(
                "simulated clusters listen on the manager's loopback address, so the {} provider needs all controllers in \
 one Pod; pass --split=false",
                provider.name
            );
        }
        Ok(Settings {
            image,
            artifacts: self.artifacts.clone().or(installed.artifacts).filter(|url| !url.is_empty()),
            host_network: self.host_network.unwrap_or(installed.host_network),
            split,
            infrastructure,
            crds_only,
            ..Default::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adding_a_provider_takes_nothing_away() {
        let [ssh, yandex, inmemory] = ["ssh", "yandex", "inmemory"].map(|name| Provider::named(name).unwrap());
        let present = |has_ssh: bool| {
            let artifacts = Some("https://a.invalid".into());
            let settings = Settings { image: "a".into(), artifacts, split: true, ..Default::default() };
            Installation {
                core: true,
                infrastructure: has_ssh.then_some(ssh).into_iter().chain([yandex]).collect(),
                manager: Some(manager::InstalledManager { settings, is_outdated: false }),
            }
        };
        let adding = Choices { infrastructure: vec!["box.yaml".into()], ..Default::default() };
        let kept = adding.merged_with(present(true), false).unwrap();
        assert!(kept.split && kept.artifacts.is_some() && kept.image == "a");
        assert!(adding.merged_with(Installation::default(), true).unwrap().infrastructure.is_empty());

        let simulating = Choices { infrastructure: vec!["inmemory".into()], ..Default::default() };
        assert_eq!(kept.infrastructure, [ssh, yandex].into());
        let both = [ssh, inmemory, yandex].into();
        assert!(simulating.merged_with(present(true), true).is_ok_and(|it| it.infrastructure == both));
        assert!(simulating.merged_with(present(true), false).is_err_and(|it| it.to_string().contains("--split=false")));

        let undoing = Choices { artifacts: Some(String::new()), split: Some(false), ..Default::default() };
        let undone = undoing.merged_with(present(false), false).unwrap();
        assert!(!undone.infrastructure.contains(&ssh) && !undone.split && undone.artifacts.is_none());
    }
}
