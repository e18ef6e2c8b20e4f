//! `start` and `stop`. Both are safe to repeat, to interrupt and to run at once.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rudderpost_ops_management::{ArtifactChoice, Invocation, files, text};
use rudderpost_ops_providers::Provider;
use tokio::time::{Instant, sleep};

use super::component::{Component, flag, this_program};
use super::folder::Folder;
use super::process::Process;
use super::record::{Phase, Record};
use super::service::Service;
use super::settings::Settings;
use super::{logs, programs, source, status};

const POLL: Duration = Duration::from_millis(50);
/// Above the supervisor's longest delay before a restart.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(60);
const RECOVERY_POLL: Duration = Duration::from_millis(250);
/// From systemd's answer to the supervisor's first record, which is the first thing that it writes.
const SERVICE_TIMEOUT: Duration = Duration::from_secs(30);

/// The optional providers that are among the default controllers here. Each has a file of its name, which holds its
/// format's version.
fn providers_in_use(folder: &Folder) -> Vec<Provider> {
    Provider::optional().filter(|provider| folder.join(provider.name).exists()).collect()
}

/// Has these providers run from now on, unless the user has chosen the controllers.
pub async fn start_with(folder: &Folder, args: &ArtifactChoice, providers: &[Provider]) -> Result<()> {
    let running = if folder.is_initialized() { Record::load_running(folder)? } else { None };
    let settings = running.map(|record| record.settings).unwrap_or_default();
    if settings.no_manager {
        return start(folder, args, Some(settings)).await;
    }

    let usual = Settings { controllers: Vec::new(), ..settings.clone() }.with(&providers_in_use(folder));
    if settings.controllers.is_empty() || settings == usual {
        return start(folder, args, Some(usual.with(providers))).await;
    }
    if let Some(name) = providers.iter().find(|provider| !settings.runs(**provider)).map(|provider| provider.name) {
        bail!(
            "the local manager does not run the {name} provider; add it to --controllers of `rudderpost local start`"
        );
    }
    start(folder, args, Some(settings)).await
}

/// With no `settings`, a running cluster keeps its own and a new one gets the defaults.
pub async fn start(folder: &Folder, args: &ArtifactChoice, settings: Option<Settings>) -> Result<()> {
    // Other commands take an existing folder to mean "use the local cluster", so a bad source must not leave one.
    if !folder.path().exists() {
        programs::check_source(&args.source()?).await?;
    }
    let _lock = folder.initialize().await?;
    let chosen = source::choose(folder, args)?;
    let is_other_source = chosen.0 != Some(source::remembered(folder)?);
    let artifacts = chosen.source()?;
    // A typo must not stop a running cluster, nor take the place of a source that works.
    if is_other_source && chosen.0.as_ref().is_some_and(|mirror| !mirror.is_empty()) {
        programs::check_source(&artifacts).await?;
    }

    let record = Record::load(folder)?;
    let last = record.as_ref().map(|record| record.supervisor.clone());
    let running = record.filter(|record| record.supervisor.is_alive());
    let mut settings = settings.or_else(|| running.as_ref().map(|record| record.settings.clone())).unwrap_or_default();
    // Their clusters would otherwise be on their own after the next start, and could not even be deleted.
    if !settings.no_manager && settings.controllers.is_empty() {
        settings = settings.with(&providers_in_use(folder));
    }
    for provider in Provider::optional().filter(|provider| settings.runs(*provider)) {
        files::write_private(&folder.join(provider.name), "1\n")?;
    }
    let service = Service::installed(folder);
    if let Some(record) = running {
        if record.settings != settings {
            folder.ui.note("Restarting the local management cluster with other settings");
        } else if service.is_some() && !record.is_service {
            folder.ui.note("Restarting the local management cluster as a service");
        } else if is_other_source {
            folder.ui.note("Restarting the local management cluster with another artifact source");
        } else if record.rudderpost_version != env!("CARGO_PKG_VERSION") || record.supervisor.runs_another_binary() {
            folder.ui.note(format_args!("Replacing Rudderpost {} in the local cluster", record.rudderpost_version));
        } else if matches!(record.phase, Phase::Starting | Phase::Running) {
            wait_for_supervisor(folder, record).await?;
            return wait_until_healthy(folder).await;
        }
        end(folder).await?;
    }

    source::remember(folder, &chosen)?;
    programs::install(folder, &artifacts, &programs::PROGRAMS).await?;
    if settings.runs(Provider::ADDONS)
        && let Err(error) = programs::install(folder, &artifacts, &programs::ADDON_PROGRAMS).await
    {
        folder.ui.warn(format_args!("Addons cannot use charts or kustomize: {}", text::explain(&error)));
    }
    folder.ui.note(format_args!("Starting the local management cluster in {folder}"));
    let Some(service) = service else {
        let record = spawn_supervisor(folder, &settings, last).await?;
        return wait_for_supervisor(folder, record).await;
    };
    let started = async { wait_for_supervisor(folder, start_service(folder, &service, settings).await?).await }.await;
    if started.is_err() {
        // Otherwise systemd would go on trying after the command has failed.
        let _ = service.stop().await;
    }
    started
}

/// Returns the first record of the supervisor that systemd starts.
async fn start_service(folder: &Folder, service: &Service, settings: Settings) -> Result<Record> {
    // systemd may be about to restart a supervisor that has died, with the settings of that one.
    service.stop().await?;
    let last = Record::load(folder)?.map(|record| record.supervisor);
    service.start(folder, settings).await?;
    let deadline = Instant::now() + SERVICE_TIMEOUT;
    while Instant::now() < deadline {
        if let Some(record) = Record::load(folder)?.filter(|record| Some(&record.supervisor) != last.as_ref()) {
            return Ok(record);
        }
        sleep(POLL).await;
    }
    bail!("{} did not start the supervisor; see `{}`", service.name, service.status_command())
}

/// Returns the first record of a supervisor other than the `last` one.
async fn spawn_supervisor(folder: &Folder, settings: &Settings, last: Option<Process>) -> Result<Record> {
    let log = logs::path(folder, "supervisor");
    let mut command = Command::new(this_program()?);
    command.args(["local", "supervise"]).arg(flag("state-dir", folder.path())).current_dir("/");
    command.args(settings.no_manager.then_some("--no-manager")).args(settings.manager_flags());
    logs::attach(&mut command, &log)?;
    let mut child = command.spawn().context("cannot start the supervisor")?;
    loop {
        let exited = child.try_wait()?;
        // An interrupted command may have started a supervisor a moment before; that one serves as well.
        let is_new = |record: &Record| Some(&record.supervisor) != last.as_ref();
        match (Record::load(folder)?.filter(is_new), exited) {
            (Some(record), _) => return Ok(record),
            (None, Some(status)) => bail!("the supervisor ended with {status}. {}", logs::tail(&log)),
            (None, None) => sleep(POLL).await,
        }
    }
}

/// Waits for the end of the supervisor's start, each step of which has a deadline.
async fn wait_for_supervisor(folder: &Folder, record: Record) -> Result<()> {
    loop {
        let alive = record.supervisor.is_alive();
        match (Record::load(folder)?.map(|record| record.phase), alive) {
            (Some(Phase::Running), true) => return Ok(()),
            (_, true) => sleep(POLL).await,
            (Some(Phase::Failed(cause)), false) => bail!("the local management cluster did not start: {cause}"),
            (_, false) => bail!("the supervisor has ended. {}", logs::tail(&logs::path(folder, "supervisor"))),
        }
    }
}

/// Gives the supervisor time to restart a component that has just exited.
async fn wait_until_healthy(folder: &Folder) -> Result<()> {
    let deadline = Instant::now() + RECOVERY_TIMEOUT;
    let mut announced = None;
    while let Some(component) = status::observe(folder).await?.first_unhealthy() {
        let name = component.name();
        if Instant::now() > deadline {
            bail!(
                "{name} of the local management cluster is not ready; `rudderpost local stop` and `start` restart it. \
                 {}",
                logs::tail(&logs::path(folder, name))
            );
        }
        if announced.replace(component) != Some(component) {
            folder.ui.note(format_args!("Waiting for {name} of the local management cluster"));
        }
        sleep(RECOVERY_POLL).await;
    }
    Ok(())
}

pub struct Stopped {
    pub folder: std::path::PathBuf,
    pub was_running: bool,
    pub starts_at_boot: bool,
}

pub async fn stop(invocation: &Invocation) -> Result<Stopped> {
    let folder = &Folder::new(invocation)?;
    let was_running = folder.is_initialized() && {
        let _lock = folder.lock().await?;
        end(folder).await?
    };
    Ok(Stopped { folder: folder.path().into(), was_running, starts_at_boot: Service::installed(folder).is_some() })
}

/// Returns whether anything ran.
pub async fn end(folder: &Folder) -> Result<bool> {
    let Some(record) = Record::load(folder)? else { return Ok(false) };
    let was_running = record.has_live_process();
    // Without systemd's help the signal below still ends it, and a clean exit is not restarted.
    if let Some(service) = Service::installed(folder)
        && let Err(error) = service.stop().await
    {
        folder.ui.note(text::explain(&error));
    }
    // Time for the supervisor to give each of four children its grace.
    record.supervisor.end(Component::GRACE * 5).await?;
    // Read again: it may have restarted a child meanwhile.
    Record::load(folder)?.unwrap_or(record).end_children().await?;
    Ok(was_running)
}
