//! The background process that starts the components in order, and restarts those that exit.

use std::collections::BTreeMap;
use std::fs::File;
use std::process::Child;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rudderpost_ops_management::text;
use rudderpost_ops_providers::Provider;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, sleep_until};

use super::component::Component;
use super::folder::Folder;
use super::ports::Ports;
use super::process::Process;
use super::record::{Phase, Record};
use super::service::Environment;
use super::settings::Settings;
use super::{certificates, database, health, logs};

/// For each step. The API server takes 5 s on an idle machine.
const START_TIMEOUT: Duration = Duration::from_secs(120);
/// etcd reads its whole log and database first, and ending it would only make it begin again.
const ETCD_START_TIMEOUT: Duration = Duration::from_mins(30);
/// The API server gives up if etcd stalls for 20 s during its start. A mistake in its flags or files ends it sooner.
const API_SERVER_PATIENCE: Duration = Duration::from_secs(15);
const API_SERVER_ATTEMPTS: u32 = 3;
const START_POLL: Duration = Duration::from_millis(100);
/// Another program can take a port between its choice and its use.
const PORT_ATTEMPTS: u32 = 3;
const FIRST_RESTART_DELAY: Duration = Duration::from_millis(500);
const MAX_RESTART_DELAY: Duration = Duration::from_secs(30);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(30);

/// `environment` is for the manager of a service, which inherits nothing from the user's shell.
pub async fn run(folder: Folder, settings: Settings, environment: Option<Environment>) -> Result<()> {
    // Leaves the terminal. This fails only for a group leader, which a service manager has detached already.
    let _ = rustix::process::setsid();
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let lock = File::create(folder.join("supervisor.lock")).with_context(|| format!("cannot write in {folder}"))?;
    lock.try_lock().with_context(|| format!("another supervisor is running in {folder}"))?;

    let record = Record {
        folder: folder.identity()?,
        supervisor: Process::with_pid(std::process::id()).context("cannot read /proc")?,
        rudderpost_version: env!("CARGO_PKG_VERSION").into(),
        settings,
        is_service: environment.is_some(),
        phase: Phase::Starting,
        // Those that a killed supervisor left behind.
        children: Record::load(&folder)?.map(|last| last.children).unwrap_or_default(),
    };
    record.store(&folder)?;
    let environment = environment.unwrap_or_default();
    let mut supervisor = Supervisor { folder, record, environment, ports: Ports::default(), slots: BTreeMap::new() };
    let outcome = tokio::select! {
        outcome = supervisor.start_and_supervise() => outcome,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };

    log(&supervisor.folder, "stopping");
    supervisor.record.phase = match &outcome {
        Ok(()) => Phase::Stopping,
        Err(error) => Phase::Failed(text::explain(error)),
    };
    supervisor.store_record();
    supervisor.end_children().await?;
    outcome
}

fn log(folder: &Folder, text: impl std::fmt::Display) {
    folder.ui.note(format_args!("{:.3} {text}", jiff::Timestamp::now()));
}

struct Supervisor {
    folder: Folder,
    record: Record,
    environment: Environment,
    ports: Ports,
    slots: BTreeMap<Component, Supervised>,
}

struct Supervised {
    /// `None` while it waits for its restart.
    child: Option<Child>,
    /// When it last started or exited.
    since: Instant,
    delay: Duration,
}

impl Supervisor {
    async fn start_and_supervise(&mut self) -> Result<()> {
        self.end_children().await?;
        self.refuse_running_copy().await?;
        let mut attempt = 1;
        while let Err(error) = self.start().await {
            self.end_children().await?;
            if attempt == PORT_ATTEMPTS || self.ports == Ports::default() || self.ports.are_free() {
                return Err(error);
            }
            log(&self.folder, "another program took one of the ports; choosing again");
            attempt += 1;
        }
        self.record.phase = Phase::Running;
        self.record.store(&self.folder)?;
        log(&self.folder, "running");
        self.restart_on_exit().await
    }

    /// A copy of the folder has the same ports and certificates, so only its API server accepts this kubeconfig.
    async fn refuse_running_copy(&self) -> Result<()> {
        if let Some(ports) = Ports::load(&self.folder)?
            && health::serves(Component::KubeApiserver, &self.folder, &ports).await
        {
            bail!(
                "a copy of {} runs at {}, and both would manage the same hosts. Stop the copy with `rudderpost local \
                 stop --state-dir FOLDER`",
                self.folder,
                ports.server()
            );
        }
        Ok(())
    }

    async fn start(&mut self) -> Result<()> {
        self.ports = Ports::choose(&self.folder)?;
        certificates::prepare(&self.folder, &self.ports.server())?;
        for component in Component::enabled(&self.record.settings) {
            self.start_component(component).await?;
            if component == Component::Etcd {
                self.check_quota().await;
                self.wait_until_it_serves(component).await?;
            }
            // The garbage collector would notice later CRDs only at its next look, up to 30 s on.
            if component == Component::KubeApiserver {
                let client = health::client(&self.folder)?;
                let optional = Provider::optional().filter(|provider| self.record.settings.runs(*provider));
                let installed =
                    tokio::time::timeout(START_TIMEOUT, rudderpost_ops_install::install_crds(&client, optional)).await;
                installed.map_err(anyhow::Error::from).flatten().context("cannot install the CRDs")?;
            }
        }
        Ok(())
    }

    async fn start_component(&mut self, component: Component) -> Result<()> {
        let mut attempt = 1;
        loop {
            let began = Instant::now();
            self.spawn(component)?;
            self.record.store(&self.folder)?;
            let Err(error) = self.wait_until_it_serves(component).await else { return Ok(()) };
            let has_given_up = component == Component::KubeApiserver
                && began.elapsed() > API_SERVER_PATIENCE
                && self.slots.iter().all(|(it, slot)| slot.child.is_none() == (*it == component));
            if !has_given_up || attempt == API_SERVER_ATTEMPTS {
                return Err(error);
            }
            self.wait_until_it_serves(Component::Etcd).await?;
            attempt += 1;
        }
    }

    async fn check_quota(&mut self) {
        if let Err(error) = self.reclaim_space().await {
            log(&self.folder, format_args!("cannot check etcd's quota or reclaim space: {}", text::explain(&error)));
        }
    }

    /// Lets an etcd that has reached its quota take writes again.
    async fn reclaim_space(&mut self) -> Result<()> {
        let Some(bytes) = database::connect(&self.folder, &self.ports).await?.reclaim_space_if_full().await? else {
            return Ok(());
        };
        log(&self.folder, format_args!("etcd had reached its quota; it is compacted to {} MiB", bytes >> 20));
        let running = self.record.children.get(&Component::Etcd).and_then(|child| child.process.clone());
        if let Some(etcd) = running.filter(|_| 2 * bytes > database::LEAST_QUOTA_BYTES) {
            log(&self.folder, "restarting etcd with a higher quota");
            etcd.end(Component::GRACE).await?;
            self.reap();
            self.spawn(Component::Etcd)?;
            self.store_record();
        }
        Ok(())
    }

    async fn wait_until_it_serves(&mut self, component: Component) -> Result<()> {
        let patience = if component == Component::Etcd { ETCD_START_TIMEOUT } else { START_TIMEOUT };
        let deadline = Instant::now() + patience;
        loop {
            let serves = health::serves(component, &self.folder, &self.ports).await;
            if let Some((exited, status)) = self.reap().first() {
                bail!("{} ended with {status}. {}", exited.name(), self.log_tail(*exited));
            }
            if serves {
                return Ok(());
            }
            if Instant::now() > deadline {
                let seconds = patience.as_secs();
                bail!("{} is not ready after {seconds} s. {}", component.name(), self.log_tail(component));
            }
            sleep(START_POLL).await;
        }
    }

    /// Restarts what exits. Nothing that goes wrong here, such as a full disk, may end the cluster.
    async fn restart_on_exit(&mut self) -> Result<()> {
        let mut child_exited = signal(SignalKind::child())?;
        let mut upkeep = Instant::now() + UPKEEP_INTERVAL;
        loop {
            let mut changed = !self.reap().is_empty();
            let due = self.slots.iter().filter(|(_, slot)| slot.restart_at().is_some_and(|at| at <= Instant::now()));
            for component in due.map(|(component, _)| *component).collect::<Vec<_>>() {
                changed = true;
                self.record.children.entry(component).or_default().restarts += 1;
                if let Err(error) = self.spawn(component) {
                    log(&self.folder, text::explain(&error));
                    self.slots.entry(component).and_modify(Supervised::mark_exited);
                }
            }
            if changed {
                self.store_record();
            }
            for name in self.slots.keys().map(|component| component.name()).chain(["supervisor"]) {
                // A log that the user deleted is no concern.
                let _ = logs::rotate(&logs::path(&self.folder, name));
            }
            let restarts = self.slots.values().filter_map(Supervised::restart_at);
            tokio::select! {
                _ = child_exited.recv() => {}
                () = sleep_until(restarts.fold(upkeep, Instant::min)) => {}
            }
            if Instant::now() >= upkeep {
                self.check_quota().await;
                upkeep = Instant::now() + UPKEEP_INTERVAL;
            }
        }
    }

    fn spawn(&mut self, component: Component) -> Result<()> {
        let slot = Supervised { child: None, since: Instant::now(), delay: Duration::ZERO };
        let slot = self.slots.entry(component).or_insert(slot);
        slot.since = Instant::now();
        let mut command = component.command(&self.folder, &self.ports, &self.record.settings)?;
        if component == Component::Manager {
            command.envs(&self.environment);
        }
        logs::attach(&mut command, &logs::path(&self.folder, component.name()))?;
        let child = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        log(&self.folder, format_args!("started {} as process {}", component.name(), child.id()));
        self.record.children.entry(component).or_default().process = Process::with_pid(child.id());
        slot.child = Some(child);
        Ok(())
    }

    /// The children that have exited since the last call.
    fn reap(&mut self) -> Vec<(Component, std::process::ExitStatus)> {
        let mut exited = Vec::new();
        for (component, slot) in &mut self.slots {
            if let Some(Ok(Some(status))) = slot.child.as_mut().map(Child::try_wait) {
                log(&self.folder, format_args!("{} ended with {status}", component.name()));
                slot.mark_exited();
                exited.push((*component, status));
            }
        }
        exited
    }

    async fn end_children(&mut self) -> Result<()> {
        self.record.end_children().await?;
        self.reap();
        self.slots.clear();
        self.record.children.clear();
        Ok(())
    }

    fn store_record(&self) {
        if let Err(error) = self.record.store(&self.folder) {
            log(&self.folder, text::explain(&error));
        }
    }

    fn log_tail(&self, component: Component) -> String {
        logs::tail(&logs::path(&self.folder, component.name()))
    }
}

impl Supervised {
    fn mark_exited(&mut self) {
        self.delay = restart_delay(self.delay, self.since.elapsed());
        self.since = Instant::now();
        self.child = None;
    }

    fn restart_at(&self) -> Option<Instant> {
        self.child.is_none().then(|| self.since + self.delay)
    }
}

fn restart_delay(last_delay: Duration, ran_for: Duration) -> Duration {
    if ran_for > MAX_RESTART_DELAY {
        FIRST_RESTART_DELAY
    } else {
        (last_delay * 2).clamp(FIRST_RESTART_DELAY, MAX_RESTART_DELAY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn restarts_slow_down_in_a_crash_loop_and_are_quick_again_after_a_good_run() {
        let delays = std::iter::successors(Some(Duration::ZERO), |last| Some(restart_delay(*last, Duration::ZERO)));
        let delays: Vec<_> = delays.skip(1).take(8).map(|delay| delay.as_millis()).collect();
        assert_eq!(delays, [500, 1000, 2000, 4000, 8000, 16000, 30000, 30000]);
        assert_eq!(restart_delay(MAX_RESTART_DELAY, Duration::from_secs(31)), FIRST_RESTART_DELAY);
    }
}
