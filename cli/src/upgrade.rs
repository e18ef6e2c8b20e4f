//! `rudderpost upgrade`.

use anyhow::{Result, bail};
use rudderpost_api::MetaExt;
use rudderpost_api::annotations::UNLOCKED;
use rudderpost_crds::{Census, Downgrade};

use crate::install::changes::Changes;
use crate::install::choices::{Choices, Present, Waiting};
use crate::install::{RELEASE, Settings, Wanted, report, third_party, wait};
use crate::output;
use crate::target::{Connection, Fallback, Source, Target};

const NOTHING_CHANGED: &str = "Nothing was changed";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Compare the installation with this release; change nothing
    Plan(Args),
    /// Show that plan, and carry it out
    Apply {
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
        #[command(flatten)]
        waiting: Waiting,
        #[command(flatten)]
        args: Args,
    },
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choices: Choices,
    /// Go back from a newer release, if no object loses by it
    #[arg(long)]
    allow_downgrade: bool,
    /// Delete the CRDs that this release no longer has, if they have no objects
    #[arg(long)]
    remove_leftovers: bool,
    #[command(flatten)]
    connection: Connection,
}

struct Upgrade {
    settings: Settings,
    changes: Changes,
    leftovers: Vec<Census>,
    remove_leftovers: bool,
    needs_image: bool,
}

pub async fn run(command: Command) -> Result<()> {
    let (Command::Plan(args) | Command::Apply { args, .. }) = &command;
    let target = args.connection.connect(Fallback::Home).await?;
    target.announce();
    let mut upgrade = Upgrade::survey(&target, args).await?;
    let plan = report::plan(&upgrade.changes) + &report::leftovers(&upgrade.leftovers, args.remove_leftovers);
    output::print(plan)?;
    report::refuse(&upgrade.changes, NOTHING_CHANGED)?;
    let is_current = upgrade.changes.is_empty() && upgrade.removals().next().is_none();
    let Command::Apply { yes, waiting, .. } = &command else {
        return output::print(match (is_current, upgrade.needs_image) {
            (true, _) => format!("The installation matches Rudderpost {RELEASE}.\n"),
            (_, true) => format!("`rudderpost upgrade apply --image IMAGE` does this, with an image of {RELEASE}.\n"),
            (_, false) => "`rudderpost upgrade apply` with the same flags does this.\n".to_owned(),
        });
    };
    if upgrade.needs_image {
        bail!(
            "nothing was changed: the manager must be of the same release as its CRDs. Pass --image with one of {RELEASE}"
        );
    }
    if !is_current && !yes && !output::confirm("Apply?")? {
        bail!("nothing was changed");
    }
    upgrade.settings.wait = waiting.limit();
    upgrade.apply(&target).await?;
    if upgrade.settings.crds_only && !is_current {
        output::note(match target.source {
            Source::Local(_) => {
                "`rudderpost local stop` and `rudderpost local start` bring the manager to this release too."
            }
            _ => "No manager is installed in this cluster; restart yours with this release.",
        });
    }
    output::print(format!("The installation matches Rudderpost {RELEASE}.\n"))
}

impl Upgrade {
    async fn survey(target: &Target, args: &Args) -> Result<Self> {
        let client = &target.client;
        let present = Present::read(client).await?;
        if !present.core {
            return Err(target.lacks_crds());
        }
        let (crds_only, needs_image) = (present.manager.is_none(), args.choices.lack_image(&present));
        if crds_only && args.choices.concern_the_manager() {
            bail!("{target} has no manager to change. Upgrade without its flags; `rudderpost init` then installs one");
        }
        let settings = args.choices.settings(present, crds_only).await?;
        let wanted = Wanted::of(&settings)?;
        third_party::warn(Some(client), &settings, &wanted.crds).await?;

        let owners: Vec<_> = wanted.owners.iter().map(String::as_str).collect();
        let mut leftovers = Vec::new();
        for crd in rudderpost_crds::owned_by(client, &owners).await? {
            if wanted.crds.iter().all(|wanted| wanted.name() != crd.name()) {
                leftovers.push(rudderpost_crds::census(client, crd).await?);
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

    fn removals(&self) -> impl Iterator<Item = &Census> {
        self.leftovers.iter().filter(|leftover| self.remove_leftovers && leftover.objects.is_empty())
    }

    async fn apply(&mut self, Target { client, .. }: &Target) -> Result<()> {
        self.changes.try_rules(client).await?;
        report::refuse(&self.changes, NOTHING_CHANGED)?;
        self.changes.apply(client, output::note).await?;
        // Until it is replaced, the earlier manager watches the kinds that are left over.
        wait::until_it_works(client, &self.changes, &self.settings).await?;
        for leftover in self.removals() {
            rudderpost_crds::remove(client, &leftover.crd, UNLOCKED).await?;
            output::note(format_args!("{} deleted", report::crd_title(&leftover.crd)));
        }
        Ok(())
    }
}
