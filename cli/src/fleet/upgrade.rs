//! `rudderpost fleet upgrade`, `pause`, `resume` and `cancel`, and `rudderpost upgrade cluster`.

use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use rudderpost_api::KubernetesVersion;
use rudderpost_api::rollout::Rollout;
use rudderpost_ops_management::{names, text};
use rudderpost_ops_upgrade::{Check, Choice, ClusterSurvey, Control, Request, Survey};

use crate::flags::{Scope, duration};
use crate::output;
use crate::output::Format;

/// As `plan --detailed-exitcode` has it.
const EXIT_BLOCKED: i32 = 3;

#[derive(clap::Args)]
pub struct Upgrade {
    /// Kubernetes version to reach
    #[arg(long, value_name = "VERSION")]
    to: KubernetesVersion,
    /// One version of each minor version in between, joined by commas [default: the class's kubernetesVersions]
    #[arg(long, value_name = "VERSIONS", value_delimiter = ',')]
    through: Vec<KubernetesVersion>,
    /// Only check, and show what would happen; exit with 3 if a check fails
    #[arg(long)]
    dry_run: bool,
    /// With --dry-run, print the result in a machine-readable format
    #[arg(short, long, value_name = "FORMAT", requires = "dry_run")]
    output: Option<Format>,
    /// Go on in spite of what these checks find
    #[arg(long, value_name = "CHECKS", value_delimiter = ',', value_parser = check())]
    ignore: Vec<Check>,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    /// Return once the upgrade has been ordered
    #[arg(long)]
    no_wait: bool,
    /// Stop waiting after this long; 0 means no limit. The upgrade continues after a timeout
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = duration)]
    timeout: Duration,
    /// The manager's artifact source, to check that it has the versions [default: that of the local manager]
    #[arg(long, value_name = "SOURCE", env = rudderpost_ops_management::ARTIFACTS_VARIABLE)]
    artifacts: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

fn check() -> impl TypedValueParser<Value = Check> {
    let named = |name: String| Check::IGNORABLE.into_iter().find(|it| it.to_string() == name).ok_or("no such check");
    PossibleValuesParser::new(["hosts", "artifacts", "budgets", "apis", "git"]).try_map(named)
}

#[derive(clap::Args)]
pub struct FleetArgs {
    /// Upgrade only the clusters with these labels, such as env=prod
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    #[command(flatten)]
    upgrade: Upgrade,
    #[command(flatten)]
    waves: Waves,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Waves [default: those of the clusters' class, or else one cluster at a time]")]
struct Waves {
    /// Label that names a cluster's wave
    #[arg(long, value_name = "LABEL", requires = "waves")]
    wave_label: Option<String>,
    /// That label's values in order, joined by commas; the other clusters come last
    #[arg(long, value_name = "VALUES", value_delimiter = ',', requires = "wave_label")]
    waves: Vec<String>,
    /// How many clusters are upgraded at once [default: a whole wave; 1 without --waves]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(i32).range(1..))]
    max_concurrent: Option<i32>,
    /// How long a wave must have been healthy before the next begins
    #[arg(long, value_name = "DURATION", requires = "waves", value_parser = duration)]
    min_healthy: Option<Duration>,
    /// Waves that begin only after an approval, joined by commas
    #[arg(long, value_name = "VALUES", value_delimiter = ',', requires = "waves")]
    approve_before: Vec<String>,
}

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// Name of the cluster
    #[arg(value_parser = names::object_name)]
    name: String,
    #[command(flatten)]
    upgrade: Upgrade,
}

#[derive(clap::Args)]
pub struct ControlArgs {
    /// Name of the FleetUpgrade [default: the only one that is under way]
    #[arg(value_parser = names::object_name)]
    name: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

pub async fn fleet(FleetArgs { selector, upgrade, waves }: FleetArgs) -> Result<()> {
    let Waves { wave_label, waves, max_concurrent, min_healthy, approve_before } = waves;
    let min_healthy_seconds = min_healthy.map(|it| it.as_secs().try_into()).transpose()?;
    let rollout = Rollout { wave_label, waves, max_concurrent, min_healthy_seconds, approve_before, window: None };
    run(Choice::Selected(selector), Some(rollout).filter(|it| *it != Rollout::default()), upgrade).await
}

pub async fn cluster(ClusterArgs { name, upgrade }: ClusterArgs) -> Result<()> {
    run(Choice::Named(name), None, upgrade).await
}

async fn run(choice: Choice, rollout: Option<Rollout>, args: Upgrade) -> Result<()> {
    let invocation = args.scope.invocation().with_artifacts(args.artifacts).assuming_yes(args.yes);
    let target = if args.dry_run { invocation.connect_to_read().await? } else { invocation.connect_to_write().await? };
    let request = Request { version: args.to, through: args.through, choice, rollout, ignored: args.ignore };
    let name = match rudderpost_ops_upgrade::open_upgrade(&target, &request).await?.filter(|_| !args.dry_run) {
        Some(name) => name,
        None => {
            let survey = rudderpost_ops_upgrade::survey(&invocation, &target, &request).await?;
            let printed = output::report(args.output, &survey, render);
            if args.dry_run || survey.clusters.is_empty() {
                return output::exit_after(printed, if survey.is_blocked() { EXIT_BLOCKED } else { 0 });
            }
            rudderpost_ops_upgrade::start(&target, &survey).await?
        }
    };
    output::note(format_args!("FleetUpgrade {name} is under way, and goes on without this command."));
    if args.no_wait {
        return Ok(());
    }
    rudderpost_ops_upgrade::follow(&target, &name, args.timeout, crate::progress::display()).await?;
    output::print(format!("The upgrade is completed. Write {} into the manifests that you keep.\n", request.version))
}

fn render(Survey { clusters, current, plan, unchecked, upgrade }: &Survey) -> String {
    let version = &upgrade.spec.version;
    if clusters.is_empty() {
        return format!("Nothing to upgrade: no chosen cluster is below {version}.\n");
    }
    let row = |it: &ClusterSurvey| {
        let path = it.version.iter().chain(&it.steps).join(" -> ");
        let failed = it.findings.iter().filter(|it| !it.ignored).map(|it| it.check).dedup().join(",");
        let checks = if failed.is_empty() { "passed".into() } else { format!("failed: {failed}") };
        vec![it.name.clone(), it.wave.clone().unwrap_or("-".into()), path, checks]
    };
    let head = ["CLUSTER", "WAVE", "CONTROL PLANE", "CHECKS"].map(String::from).to_vec();
    let mut text = output::table(&[head].into_iter().chain(clusters.iter().map(row)).collect_vec());
    for cluster in clusters.iter().filter(|it| !it.findings.is_empty()) {
        text += &format!("\n{}:\n", cluster.name);
        for finding in &cluster.findings {
            let ignored = if finding.ignored { " (ignored)" } else { "" };
            text += &format!("  {}{ignored}: {}\n", finding.check, finding.message.replace('\n', "\n    "));
        }
    }
    text += "\n";
    text.extend(
        (!current.is_empty()).then(|| {
            format!("Left out, since they have {version} already: {}.\n", text::count(current.len(), "cluster"))
        }),
    );
    text.extend(unchecked.iter().map(|what| format!("Not checked: {what}.\n")));
    text + &rudderpost_ops_plan::verdict(plan) + "\n"
}

pub async fn control(ControlArgs { name, scope }: ControlArgs, control: Control) -> Result<()> {
    let name = rudderpost_ops_upgrade::control(&scope.invocation().connect_to_write().await?, name.as_deref(), control)
        .await?;
    let stop = "No further cluster begins, and those that have begun stop after their present step.";
    output::print(match control {
        Control::Pause => format!("FleetUpgrade {name} is paused. {stop}\n"),
        Control::Resume => format!("FleetUpgrade {name} goes on.\n"),
        Control::Cancel => format!("FleetUpgrade {name} is called off. {stop}\n"),
    })
}
