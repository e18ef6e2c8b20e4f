//! `rudderpost init`, `upgrade` and `delete`.

use rudderpost_ops_providers::Provider;
use std::time::Duration;

use anyhow::Result;
use clap::ArgAction;
use rudderpost_crds::{Action, CrdWithObjects, Difference, Plan};
use rudderpost_ops_install::changes::Changes;
use rudderpost_ops_install::report::{crd_title, objects, some_of};
use rudderpost_ops_install::{RELEASE, choices, delete, init, manager, third_party, upgrade};

use crate::flags::Connection;
use crate::output::Format;
use crate::{flags, output};

#[derive(clap::Args, Default)]
pub struct Choices {
    /// Manager image of this release. No image is published; `hack/release` builds one [default: the installed image]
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
    #[arg(short, long, value_name = "PROVIDER", help = infrastructure_help())]
    infrastructure: Vec<String>,
}

fn infrastructure_help() -> String {
    let names = Vec::from_iter(Provider::of_infrastructure().map(|provider| provider.name)).join(", ");
    let default = Provider::DEFAULT_INFRASTRUCTURE.name;
    format!("{names}, or a third party's components as [NAME[:VERSION]=]FILE|URL; may be repeated [default: {default}]")
}

impl Choices {
    fn into_request(self) -> choices::Choices {
        let Self { image, artifacts, host_network, split, infrastructure } = self;
        choices::Choices { image, artifacts, host_network, split, infrastructure }
    }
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

#[derive(clap::Args)]
pub struct InitArgs {
    #[command(flatten)]
    choices: Choices,
    /// Install only the CRDs and their admission policies, for a manager that you run yourself
    #[arg(long, conflicts_with_all = ["image", "artifacts", "host_network", "split"])]
    crds_only: bool,
    /// List the objects of a new installation; needs no cluster
    #[arg(long)]
    dry_run: bool,
    /// With --dry-run, print the objects in this format
    #[arg(short, long, value_name = "FORMAT", requires = "dry_run")]
    output: Option<Format>,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
pub enum UpgradeCommand {
    /// Check a cluster, and upgrade its Kubernetes, over several minor versions if needed
    Cluster(Box<crate::fleet::upgrade::ClusterArgs>),
    /// Compare the installation with this release; change nothing
    Plan(UpgradeArgs),
    /// Show the upgrade plan, and apply it
    Apply {
        /// Do not ask for confirmation
        #[arg(short, long)]
        yes: bool,
        #[command(flatten)]
        waiting: Waiting,
        #[command(flatten)]
        args: UpgradeArgs,
    },
}

#[derive(clap::Args)]
pub struct UpgradeArgs {
    #[command(flatten)]
    choices: Choices,
    /// Allow a downgrade from a newer release, if no stored object would lose a field or become invalid
    #[arg(long)]
    allow_downgrade: bool,
    /// Delete the CRDs that this release no longer has, if they have no objects
    #[arg(long)]
    remove_leftovers: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct DeleteArgs {
    /// Delete this third party's provider, and not Rudderpost; may be repeated
    #[arg(short, long, value_name = "NAME", value_parser = third_party::provider)]
    infrastructure: Vec<String>,
    /// Delete Rudderpost and every provider that it has installed
    #[arg(long, conflicts_with = "infrastructure")]
    all: bool,
    /// Delete the CRDs too. Refused while objects of their kinds exist
    #[arg(long)]
    include_crd: bool,
    /// Only show what would be deleted
    #[arg(long)]
    dry_run: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn init(args: InitArgs) -> Result<()> {
    let (invocation, choices, wait) = (args.connection.invocation(), args.choices.into_request(), args.waiting.limit());
    if args.dry_run {
        let objects = init::preview(&choices, args.crds_only, &invocation.ui).await?;
        return output::print(match args.output {
            Some(Format::Json) => Format::Json.render(&output::list(objects))?,
            Some(Format::Yaml) => {
                objects.iter().map(|it| Format::Yaml.render(it)).collect::<Result<Vec<_>>>()?.join("---\n")
            }
            None => objects.iter().map(|object| format!("{object} would be installed\n")).collect(),
        });
    }
    init::init(&invocation.connect_to_write().await?, &choices, args.crds_only, wait).await?;
    output::print(match wait {
        _ if args.crds_only => {
            format!("The CRDs of Rudderpost {RELEASE} are installed; `rudderpost manager` runs its controllers.\n")
        }
        None => format!("Rudderpost {RELEASE} is installed; its manager may not be running yet.\n"),
        Some(_) => format!("Rudderpost {RELEASE} is installed, and its controllers are running.\n"),
    })
}

pub async fn upgrade(command: UpgradeCommand) -> Result<()> {
    let (args, yes, waiting) = match command {
        UpgradeCommand::Cluster(args) => return crate::fleet::upgrade::cluster(*args).await,
        UpgradeCommand::Plan(args) => (args, false, None),
        UpgradeCommand::Apply { yes, waiting, args } => (args, yes, Some(waiting)),
    };
    let UpgradeArgs { choices, allow_downgrade, remove_leftovers, connection } = args;
    let target = connection.invocation().assuming_yes(yes).connect_to_write().await?;
    let request = upgrade::Request { choices: choices.into_request(), allow_downgrade, remove_leftovers };
    let mut upgrade = upgrade::Upgrade::survey(&target, &request).await?;
    output::print(plan(&upgrade.changes) + &leftovers(&upgrade.leftovers, remove_leftovers))?;
    let (is_current, matches) = (upgrade.is_current(), format!("The installation matches Rudderpost {RELEASE}.\n"));
    let Some(waiting) = waiting else {
        upgrade.check()?;
        return output::print(match (is_current, upgrade.needs_image) {
            (true, _) => matches,
            (_, true) => {
                format!("`rudderpost upgrade apply --image IMAGE` makes these changes, with an image of {RELEASE}.\n")
            }
            (_, false) => "`rudderpost upgrade apply` with the same flags makes these changes.\n".to_owned(),
        });
    };
    upgrade.apply(&target, waiting.limit()).await?;
    if upgrade.settings.crds_only && !is_current {
        output::note(match target.is_local() {
            true => "`rudderpost local stop` and `rudderpost local start` bring the manager to this release too.",
            false => "No manager is installed in this cluster; restart yours with this release.",
        });
    }
    output::print(matches)
}

pub async fn delete(
    DeleteArgs { infrastructure, all, include_crd, dry_run, yes, connection }: DeleteArgs,
) -> Result<()> {
    let target = connection.invocation().assuming_yes(yes).connect_to_write().await?;
    let deletion = delete::Deletion::survey(&target, &delete::Request { infrastructure, all, include_crd }).await?;
    let titles = deletion.crds.iter().map(crd_title).chain(deletion.components.iter().map(ToString::to_string));
    let titles: Vec<_> = titles.map(|title| format!("  {title}\n")).collect();
    if titles.is_empty() {
        let rest = if deletion.keeps_crds { " but CRDs, which --include-crd deletes" } else { "" };
        return output::print(format!("There is nothing to delete{rest}.\n"));
    }
    let others =
        if deletion.keeps_crds { ", and so do the CRDs, their objects and the admission policies" } else { "" };
    let mut summary = format!("This deletes:\n{}Namespaces stay{others}.\n", titles.concat());
    if !deletion.unmanaged.is_empty() {
        summary += &format!(
            "These clusters keep running, but nothing scales, heals or deletes them until `rudderpost init`: {}\n",
            some_of(&deletion.unmanaged)
        );
    }
    if dry_run {
        return output::print(summary);
    }
    output::note_lines(summary.trim_end());
    deletion.apply(&target).await?;
    output::print(format!("Deleted {}.\n", objects(titles.len())))
}

/// All that [`Changes::apply`] would do.
fn plan(changes: &Changes) -> String {
    let mut text: String = changes.crds.iter().filter(|plan| plan.writes()).map(crd).collect();
    for step in &changes.steps {
        text += &match step.action {
            Action::Create => format!("install  {}\n", step.component),
            Action::Update => format!("update   {}: {}\n", step.component, some_of(&step.fields)),
            Action::Keep => continue,
        };
    }
    text.extend(changes.obsolete.iter().map(|installed| format!("delete   {installed}\n")));
    text
}

fn crd(plan: &Plan) -> String {
    let verb = match plan.action {
        _ if !plan.refusals.is_empty() => "refuse",
        Action::Create => "install",
        Action::Update => "update",
        Action::Keep => "migrate",
    };
    let mut facts = Vec::from_iter(plan.release_change().map(|(from, to)| format!("{from} to {to}")));
    if facts.is_empty() && plan.action == Action::Update && plan.refusals.is_empty() {
        facts.push("differs from this release's".into());
    }
    facts.extend(plan.objects.map(objects));
    let facts = if facts.is_empty() { String::new() } else { format!(": {}", facts.join(", ")) };

    let dropped =
        plan.dropped_versions().into_iter().map(|it| format!("{it} is dropped, after every object is stored again"));
    let mut details: Vec<_> = dropped.filter(|_| plan.refusals.is_empty()).collect();
    details.extend(plan.migrates_to().map(|version| format!("every object is stored again as {version}")));
    details.extend(plan.changes().map(|(version, change)| match change.difference {
        Difference::Added => format!("{version}: {change}"),
        _ if change.needs_trial() => format!("{version}: {change} (`upgrade apply` first tries this on the objects)"),
        _ => format!("warning: {version}: {change}"),
    }));
    let details: String = details.iter().map(|line| format!("           {line}\n")).collect();
    format!("{verb:8} {}{facts}\n{details}", crd_title(&plan.wanted))
}

/// CRDs that an earlier release installed and this one lacks.
fn leftovers(leftovers: &[CrdWithObjects], remove: bool) -> String {
    let line = |leftover: &CrdWithObjects| {
        let (title, count) = (crd_title(&leftover.crd), objects(leftover.objects.len()));
        match leftover.objects.is_empty() {
            true if remove => format!("delete   {title}: left over, {count}\n"),
            true => format!("keep     {title}: left over, {count}; --remove-leftovers deletes it\n"),
            false => format!("keep     {title}: left over, {count} ({})\n", some_of(&leftover.names())),
        }
    };
    leftovers.iter().map(line).collect()
}
