//! Runs a cloud-config on this machine, once.

use rudderpost_ops_management::input;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use aws_lc_rs::digest;
use rudderpost_ops_management::Ui;
use rudderpost_ssh::api::{CommandFailurePolicy, Facts};
use rudderpost_ssh::cloud_config;
use rudderpost_ssh::cloud_config::local::{FOLDER, LocalRunStatus};
use rudderpost_ssh::cloud_config::{Options, Variables, local};
use rudderpost_ssh::host::{Host, Marker, Run};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub struct Init {
    /// The cloud-config, or `-` for standard input.
    pub file: PathBuf,
    pub dry_run: bool,
    /// Run every step from the top, although a run has been here before.
    pub again: bool,
    pub continue_on_error: bool,
    pub node_address: Option<IpAddr>,
    pub failure_domain: Option<String>,
    pub provider_id: Option<String>,
    pub instance_id: Option<String>,
}

/// What to do, given the last run.
#[derive(Debug, PartialEq, Eq)]
enum Next {
    Start,
    Follow,
    Nothing,
}

/// `print` gets the run's log, or in a dry run the steps.
pub async fn init(args: &Init, ui: &Ui, print: impl Fn(&str) -> Result<()>) -> Result<()> {
    let is_root = rustix::process::geteuid().is_root();
    if !is_root && !args.dry_run {
        bail!("nothing was changed: `node init` needs root. Run it with sudo, or pass --dry-run to check the file");
    }
    let source = if args.file == Path::new("-") { "standard input".into() } else { args.file.display().to_string() };
    let data = input::read_bytes(&args.file, cloud_config::MAX_SIZE as u64)
        .with_context(|| format!("cannot read {source}"))?;
    let mut host = Host::local();
    let inspection = host.inspect(None).await.context("cannot examine this host")?;
    let name = &inspection.facts.hostname;
    if let Marker::Foreign { holder } = &inspection.marker {
        bail!("nothing was changed: {name} is claimed by Machine {holder}. Delete that Machine to release the host");
    }
    let policy = if args.continue_on_error { CommandFailurePolicy::Continue } else { CommandFailurePolicy::Fail };
    let options = Options { policy, login: std::env::var("SUDO_USER").ok(), ..Default::default() };
    let compiled = cloud_config::compile_unclaimed(&data, &args.variables(&inspection.facts), &options)
        .with_context(|| format!("{source} is refused, and nothing has run"))?;
    if args.dry_run {
        ui.note(format_args!("{source} is valid. On {name}, it has these steps:"));
        return print(&compiled.steps.iter().map(|step| format!("{step}\n")).collect::<String>());
    }

    let digest = args.digest(&data);
    let last = local::read(&mut host, 0).await.context("cannot read the last run")?;
    match next(&last.run, last.digest.as_ref() == Some(&digest), args.again)? {
        Next::Nothing => {
            ui.note(format_args!("{source} has run on {name} already. Pass --again to run it once more"));
            return Ok(());
        }
        Next::Follow => ui.note(format_args!("{source} is running on {name} already; following it")),
        Next::Start => {
            ui.note(format_args!("These steps will run as root on {name}, and cannot be undone:"));
            compiled.steps.iter().for_each(|step| ui.note(format_args!("  {step}")));
            if let Marker::Occupied { evidence } = &inspection.marker {
                ui.note(format_args!("{name} has Kubernetes already: {evidence}"));
            }
            ui.require_consent("Go ahead?", "nothing was changed")?;
            local::start(&mut host, &digest, &compiled.script, args.again).await.context("cannot start the run")?;
            ui.note("The run goes on if this command is interrupted; the same command follows it again");
        }
    }
    follow(&mut host, ui, print).await
}

impl Init {
    fn variables(&self, facts: &Facts) -> Variables {
        Variables {
            hostname: facts.hostname.clone(),
            machine_id: facts.machine_id.clone(),
            instance_id: self.instance_id.clone().unwrap_or_else(|| facts.machine_id.clone()),
            provider_id: self.provider_id.clone().unwrap_or_default(),
            node_address: self.node_address.map(|address| address.to_string()).or_else(|| facts.address.clone()),
            second_node_address: None,
            failure_domain: self.failure_domain.clone(),
        }
    }

    /// Of what the user gave. The host's facts stay out, because the run itself may change them.
    fn digest(&self, data: &[u8]) -> String {
        let address = self.node_address.map(|address| address.to_string());
        let mut context = digest::Context::new(&digest::SHA256);
        for value in [&address, &self.failure_domain, &self.provider_id, &self.instance_id] {
            context.update(value.as_deref().unwrap_or_default().as_bytes());
            context.update(b"\0");
        }
        context.update(data);
        hex::encode(context.finish())
    }
}

fn next(last: &Run, same_input: bool, again: bool) -> Result<Next> {
    let before = match last {
        Run::NotStarted => return Ok(Next::Start),
        Run::Running { .. } if same_input => return Ok(Next::Follow),
        Run::Running { step } => {
            bail!("nothing was changed: another cloud-config is at step {step}. Wait until it ends")
        }
        _ if again => return Ok(Next::Start),
        Run::Succeeded if same_input => return Ok(Next::Nothing),
        Run::Succeeded => "another cloud-config, or this one with other flags, has run here".to_owned(),
        Run::Failed { step, .. } => format!("the last run failed at step {step}"),
        Run::Interrupted { step, .. } => format!("the last run was interrupted at step {step}"),
    };
    bail!("nothing was changed: {before}; its log is {FOLDER}/log. Pass --again to run every step from the top")
}

async fn follow(host: &mut Host, ui: &Ui, print: impl Fn(&str) -> Result<()>) -> Result<()> {
    let mut offset = 0;
    loop {
        let LocalRunStatus { run, log, .. } = local::read(host, offset).await.context("cannot follow the run")?;
        print(&log.text)?;
        let advice = format!("The log is {FOLDER}/log. Correct the cause, and pass --again to run from the top");
        match run {
            _ if !log.ended && log.next_offset == offset => tokio::time::sleep(POLL_INTERVAL).await,
            _ if !log.ended => offset = log.next_offset,
            Run::Succeeded => {
                ui.note("The cloud-config has run");
                return Ok(());
            }
            Run::Failed { step, exit_code, .. } => bail!("step {step} failed with exit code {exit_code}. {advice}"),
            Run::Interrupted { step, .. } => bail!("the run was killed during step {step}. {advice}"),
            Run::NotStarted | Run::Running { .. } => bail!("the run's journal has been removed from {FOLDER}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_runs_twice_unless_the_user_says_so() {
        let step = || "runcmd[0]".to_owned();
        let running = Run::Running { step: step() };
        let interrupted = Run::Interrupted { step: step(), rebooted: true };
        for (last, same_input, again, expected) in [
            (&Run::NotStarted, false, false, Some(Next::Start)),
            (&running, true, true, Some(Next::Follow)),
            (&running, false, true, None),
            (&Run::Succeeded, true, false, Some(Next::Nothing)),
            (&Run::Succeeded, false, false, None),
            (&Run::Succeeded, true, true, Some(Next::Start)),
            (&interrupted, true, false, None),
            (&interrupted, false, true, Some(Next::Start)),
        ] {
            assert_eq!(next(last, same_input, again).ok(), expected, "{last:?} {same_input} {again}");
        }
    }
}
