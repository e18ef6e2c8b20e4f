//! The flags of `init` and `upgrade`. What one leaves out stays as it is installed.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::ArgAction;
use kube::api::ListParams;
use kube::{Api, Client, CustomResourceExt};
use rudderpost_api::core::Cluster;
use rudderpost_api::{MetaExt, labels};
use rudderpost_crds::Crd;
use rudderpost_ssh::api::SSHHost;

use super::third_party::ThirdParty;
use super::{Part, Settings, manager};
use crate::flags;

const MAX_PROVIDERS: usize = 16;

#[derive(clap::Args, Default)]
pub struct Choices {
    /// The manager's image, of this release. None is published; `hack/release` builds one [default: the installed one]
    #[arg(long, value_parser = manager::check_image)]
    image: Option<String>,
    /// Mirror from which the manager takes the hosts' programs and images; empty for the official downloads
    #[arg(long, value_name = "URL")]
    artifacts: Option<String>,
    /// Run the manager on the host's network, so that it needs no CNI
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, value_name = "BOOL")]
    #[arg(default_missing_value = "true")]
    host_network: Option<bool>,
    /// Give each controller its own Deployment and account
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, value_name = "BOOL")]
    #[arg(default_missing_value = "true")]
    split: Option<bool>,
    /// ssh, openstack, vsphere, yandex, ovirt, inmemory, or a third party's components as [NAME[:VERSION]=]FILE|URL;
    /// may be repeated [default: ssh]
    #[arg(short, long, value_name = "PROVIDER")]
    infrastructure: Vec<String>,
}

#[derive(clap::Args)]
pub struct Waiting {
    /// Give up waiting for the managers after this long; 0 waits for ever
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = flags::duration)]
    timeout: Duration,
    /// Do not wait for the managers
    #[arg(long, conflicts_with = "timeout")]
    no_wait: bool,
}

impl Waiting {
    pub fn limit(&self) -> Option<Duration> {
        (!self.no_wait).then_some(self.timeout)
    }
}

/// What a cluster has of Rudderpost.
#[derive(Default)]
pub struct Present {
    pub core: bool,
    pub ssh: bool,
    pub optional: BTreeSet<Part>,
    pub manager: Option<manager::Installed>,
}

impl Present {
    pub async fn read(client: &Client) -> Result<Self> {
        let crds = Api::<Crd>::all(client.clone());
        let crds = crds.list_metadata(&ListParams::default()).await.context("cannot read the CRDs")?.items;
        let [core, ssh] =
            [Cluster::crd_name(), SSHHost::crd_name()].map(|name| crds.iter().any(|crd| crd.name() == name));
        let is_there = |part: &Part| crds.iter().any(|crd| crd.label(labels::PROVIDER) == Some(part.provider()));
        let optional = Part::OPTIONAL.into_iter().filter(is_there).collect();
        Ok(Self { core, ssh, optional, manager: manager::installed(client).await? })
    }
}

impl Choices {
    pub fn concern_the_manager(&self) -> bool {
        self.image.is_some() || self.artifacts.is_some() || self.host_network.is_some() || self.split.is_some()
    }

    /// Whether the manager would keep the image of another release.
    pub fn lack_image(&self, present: &Present) -> bool {
        self.image.is_none() && present.manager.as_ref().is_some_and(|manager| manager.is_outdated)
    }

    pub async fn settings(&self, present: Present, crds_only: bool) -> Result<Settings> {
        if self.infrastructure.len() > MAX_PROVIDERS {
            bail!("--infrastructure may be given at most {MAX_PROVIDERS} times");
        }
        let mut settings = self.over(present, crds_only)?;
        for argument in
            self.infrastructure.iter().filter(|argument| Part::infrastructure().all(|it| it.name() != *argument))
        {
            settings.third_parties.push(ThirdParty::load(argument).await?);
        }
        Ok(settings)
    }

    fn over(&self, present: Present, crds_only: bool) -> Result<Settings> {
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
        let is_asked_for = |part: &Part| self.infrastructure.iter().any(|argument| argument == part.name());
        let optional: BTreeSet<_> = Part::OPTIONAL.into_iter().filter(is_asked_for).chain(present.optional).collect();
        if split && optional.contains(&Part::InMemory) && !crds_only {
            bail!(
                "simulated clusters listen on the manager's loopback address, so the inmemory provider needs all \
                 controllers in one Pod; pass --split=false"
            );
        }
        Ok(Settings {
            image,
            artifacts: self.artifacts.clone().or(installed.artifacts).filter(|url| !url.is_empty()),
            host_network: self.host_network.unwrap_or(installed.host_network),
            split,
            optional,
            ssh: present.ssh || by_default || is_asked_for(&Part::Ssh),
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
        let present = |ssh| {
            let artifacts = Some("https://a.invalid".into());
            let settings = Settings { image: "a".into(), artifacts, split: true, ..Default::default() };
            Present {
                core: true,
                ssh,
                optional: [Part::Yandex].into(),
                manager: Some(manager::Installed { settings, is_outdated: false }),
            }
        };
        let adding = Choices { infrastructure: vec!["box.yaml".into()], ..Default::default() };
        let kept = adding.over(present(true), false).unwrap();
        assert!(kept.ssh && kept.split && kept.artifacts.is_some() && kept.image == "a");
        assert!(!adding.over(Present::default(), true).unwrap().ssh);

        let simulating = Choices { infrastructure: vec!["inmemory".into()], ..Default::default() };
        assert_eq!(kept.optional, [Part::Yandex].into());
        let both = [Part::InMemory, Part::Yandex].into();
        assert!(simulating.over(present(true), true).is_ok_and(|it| it.optional == both && it.ssh));
        assert!(simulating.over(present(true), false).is_err_and(|it| it.to_string().contains("--split=false")));

        let undoing = Choices { artifacts: Some(String::new()), split: Some(false), ..Default::default() };
        let undone = undoing.over(present(false), false).unwrap();
        assert!(!undone.ssh && !undone.split && undone.artifacts.is_none());
    }
}
