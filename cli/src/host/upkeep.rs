//! `rudderpost host maintenance`, `host roll` and `host power`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use rudderpost_ops_hosts::{maintenance, power, roll};
use rudderpost_ops_management::names;

use crate::flags::Scope;
use crate::{flags, output};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct MaintenanceArgs {
    /// The SSHHost
    #[arg(value_name = "HOST", value_parser = names::object_name)]
    name: String,
    /// How long the maintenance lasts from now, such as 2h. Run the command again to extend it
    #[arg(long = "for", value_name = "DURATION", value_parser = length, group = "what")]
    length: Option<Duration>,
    /// What is being done, for `host list` to show
    #[arg(long, value_name = "TEXT", value_parser = flags::reason, conflicts_with = "end")]
    reason: Option<String>,
    /// End the maintenance. The Node is uncordoned once it is Ready
    #[arg(long, group = "what")]
    end: bool,
    /// Return once the request is stored
    #[arg(long)]
    no_wait: bool,
    /// How long to wait for the drain, or for the Node to return; 0 waits without limit
    #[arg(long, value_name = "DURATION", value_parser = flags::duration, default_value = "30m")]
    timeout: Duration,
    #[command(flatten)]
    scope: Scope,
}

const LONGEST: Duration = Duration::from_hours(366 * 24);

fn length(text: &str) -> Result<Duration, String> {
    let length = Some(flags::duration(text)?).filter(|length| (Duration::from_secs(1)..=LONGEST).contains(length));
    length.ok_or_else(|| "give between a second and 366d".into())
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct RollArgs {
    /// Label selector for the hosts, claimed or not: role=worker, rack!=a, 'rack in (a,b)', role or '!role', joined by commas
    #[arg(short = 'l', long, value_parser = roll::selector)]
    selector: roll::Selector,
    /// A file to run as root on each host, of at most 64 KiB; - reads standard input
    #[arg(long, value_name = "SCRIPT", group = "what")]
    run: Option<PathBuf>,
    /// Reboot each host, after the script
    #[arg(long, group = "what")]
    reboot: bool,
    /// How long the script may run, and how long a host may take to come back [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = step_timeout)]
    step_timeout: Option<i32>,
    /// Return once the roll is stored
    #[arg(long)]
    no_wait: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    scope: Scope,
}

fn step_timeout(text: &str) -> Result<i32, String> {
    let seconds = flags::duration(text)?.as_secs().try_into().ok().filter(|seconds| (1..=86400).contains(seconds));
    seconds.ok_or_else(|| "give between 1s and 24h".into())
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    /// Print On, Off or Changing
    Status,
    /// Switch the host on
    On,
    /// Cut the host's power
    Off,
    /// Cut the host's power, and switch it on again
    Cycle,
}

#[derive(clap::Args)]
pub struct PowerArgs {
    #[arg(value_name = "VERB")]
    action: Action,
    /// The SSHHost
    #[arg(value_name = "HOST", value_parser = names::object_name)]
    name: String,
    /// Ask the operating system to shut down, in place of cutting the power
    #[arg(long)]
    soft: bool,
    /// Switch off a claimed host that is not in maintenance, even if etcd then loses its quorum
    #[arg(long)]
    force: bool,
    /// How long to wait for the BMC to confirm each change; 0 waits without limit
    #[arg(long, value_name = "DURATION", value_parser = flags::duration, default_value = "5m")]
    timeout: Duration,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    scope: Scope,
}

pub async fn maintenance(
    MaintenanceArgs { name, length, reason, no_wait, timeout, scope, .. }: MaintenanceArgs,
) -> Result<()> {
    let request = maintenance::Request { length, reason, wait: (!no_wait).then_some(timeout) };
    let until = maintenance::set(&scope.invocation().connect_to_write().await?, &name, request).await?;
    output::print(match (until, no_wait) {
        (Some(_), true) => {
            format!("SSHHost {name} asks for maintenance. Leave it on until `host list` shows it in that state.\n")
        }
        (None, true) => format!("The maintenance of SSHHost {name} is ending.\n"),
        (Some(until), false) => format!("SSHHost {name} is in maintenance until {until}, and may be switched off.\n"),
        (None, false) => format!("The maintenance of SSHHost {name} is over.\n"),
    })
}

pub async fn roll(RollArgs { selector, run, reboot, step_timeout, no_wait, yes, scope }: RollArgs) -> Result<()> {
    let request = roll::Request { selector, run, reboot, step_timeout, no_wait };
    output::print(match roll::roll(&scope.invocation().assuming_yes(yes), request).await? {
        (name, None) => format!("SSHHostRoll {name} has begun.\n"),
        (name, Some(done)) => format!("SSHHostRoll {name} is complete. Hosts done: {done}.\n"),
    })
}

pub async fn power(PowerArgs { action, name, soft, force, timeout, yes, scope }: PowerArgs) -> Result<()> {
    let target = scope.invocation().assuming_yes(yes).connect_to_read().await?;
    let (action, state) = match action {
        Action::Status => return output::print(format!("{:?}\n", power::status(&target, &name).await?)),
        Action::On => (power::Action::On, "on"),
        Action::Off => (power::Action::Off, "off"),
        Action::Cycle => (power::Action::Cycle, "on"),
    };
    power::switch(&target, &name, &power::Request { action, soft, force, timeout }).await?;
    output::print(format!("SSHHost {name} is {state}.\n"))
}
