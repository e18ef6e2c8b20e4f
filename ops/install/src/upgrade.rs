//! Brings an installation up to this release.

use anyhow::{Result, bail};
use rudderpost_api::MetaExt;
use rudderpost_api::annotations::UNLOCKED;
use rudderpost_crds::{CrdWithObjects, Downgrade};
use rudderpost_ops_management::Target;

use crate::changes::Changes;
use crate::choices::{Choices, Installation};
use crate::{DesiredObjects, RELEASE, Settings, report, third_party, wait};

const NOTHING_CHANGED: &str = "Nothing was changed";

pub struct Request {
    pub choices: Choices,
    pub allow_downgrade: bool,
    pub remove_leftovers: bool,
}

/// The difference between an installation and this release.
pub struct Upgrade {
    pub settings: Settings,
    pub changes: Changes,
    /// The CRDs that an earlier release installed, and that this one lacks.
    pub leftovers: Vec<CrdWithObjects>,
    /// The manager's image is of another release, and the user has named none.
    pub needs_image: bool,
    remove_leftovers: bool,
}

impl Upgrade {
    /// Changes nothing.
    pub async fn survey(target: &Target, args: &Request) -> Result<Self> {
        let client = &target.client;
        let present = Installation::read(client).await?;
        if !present.core {
            return Err(target.lacks_crds());
        }
        let (crds_only, needs_image) = (present.manager.is_none(), args.choices.needs_new_image(&present));
        if crds_only && args.choices.has_manager_flags() {
            bail!(
                "{target} has no manager to change. Upgrade without --image, --artifacts, --host-network and --split; \
                 then run `rudderpost init` to install a manager"
            );
        }
        let settings = args.choices.settings(present, crds_only, &target.ui).await?;
        let wanted = DesiredObjects::of(&settings)?;
        third_party::warn(Some(client), &settings, &wanted.crds, &target.ui).await?;

        let owners: Vec<_> = wanted.owners.iter().map(String::as_str).collect();
        let mut leftovers = Vec::new();
        for crd in rudderpost_crds::owned_by(client, &owners).await? {
            if wanted.crds.iter().all(|wanted| wanted.name() != crd.name()) {
                leftovers.push(rudderpost_crds::list_objects(client, crd).await?);
            }
        }
        let downgrade = if args.allow_downgrade { Downgrade::Allow } else { Downgrade::Refuse };
        Ok(Self {
            changes: Changes::survey(client, wanted, downgrade).await?,
            needs_image,
            remove_leftovers: args.remove_leftovers,
            settings,
            leftovers,
        })
    }

    fn removals(&self) -> impl Iterator<Item = &CrdWithObjects> {
        self.leftovers.iter().filter(|leftover| self.remove_leftovers && leftover.objects.is_empty())
    }

    /// Fails if a CRD cannot be changed safely.
    pub fn check(&self) -> Result<()> {
        self.changes.check(NOTHING_CHANGED)
    }

    pub fn is_current(&self) -> bool {
        self.changes.is_empty() && self.removals().next().is_none()
    }

    /// `wait` is as in [`Settings`].
    pub async fn apply(&mut self, Target { client, ui, .. }: &Target, wait: Option<std::time::Duration>) -> Result<()> {
        self.check()?;
        if self.needs_image {
            bail!(
                "nothing was changed: the manager must be of the same release as its CRDs. Pass --image with an image \
                 of {RELEASE}"
            );
        }
        if !self.is_current() {
            ui.require_consent("Apply?", "nothing was changed")?;
        }
        self.settings.wait = wait;
        self.changes.try_rules(client, NOTHING_CHANGED).await?;
        self.changes.apply(client, |line| ui.note(line)).await?;
        // Until it is replaced, the earlier manager watches the kinds that are left over.
        wait::until_ready(client, &self.changes, &self.settings, ui).await?;
        for leftover in self.removals() {
            rudderpost_crds::remove(client, &leftover.crd, UNLOCKED).await?;
            ui.note(format_args!("{} deleted", report::crd_title(&leftover.crd)));
        }
        Ok(())
    }
}
