//! Which processes of the local management cluster run and serve.

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::component::Component;
use super::folder::Folder;
use super::ports::Ports;
use super::record::{Phase, Record};
use super::service::Service;
use super::{health, logs};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum State {
    Running,
    Starting,
    /// A component is down or not ready.
    Degraded,
    /// Components run, but their supervisor has gone.
    Unsupervised,
    #[default]
    Stopped,
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub state: State,
    pub state_dir: PathBuf,
    pub server: Option<String>,
    pub metrics: Option<String>,
    pub supervisor_pid: Option<u32>,
    /// Empty when the manager runs the default ones, or does not run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub controllers: Vec<String>,
    pub verbosity: Option<u8>,
    /// The systemd unit that starts it at boot.
    pub service: Option<String>,
    pub components: Vec<ComponentStatus>,
}

#[skip_serializing_none]
#[derive(Serialize)]
pub struct ComponentStatus {
    pub name: Component,
    pub ready: bool,
    pub pid: Option<u32>,
    pub restarts: u32,
    pub log: PathBuf,
}

pub async fn observe(folder: &Folder) -> Result<Status> {
    let service = Service::installed(folder).map(|service| service.name);
    let mut status = Status { state_dir: folder.path().to_owned(), service, ..Default::default() };
    let record = Record::load(folder)?.filter(Record::has_live_process);
    let Some(record) = record else { return Ok(status) };
    let ports = Ports::load(folder)?.unwrap_or_default();
    for component in Component::enabled(&record.settings) {
        let pid = record.live_process(component).map(|process| process.pid);
        status.components.push(ComponentStatus {
            name: component,
            ready: pid.is_some() && health::serves(component, folder, &ports).await,
            pid,
            restarts: record.children.get(&component).map_or(0, |child| child.restarts),
            log: logs::path(folder, component.name()),
        });
    }
    status.server = record.live_process(Component::KubeApiserver).map(|_| ports.server());
    status.metrics = record
        .live_process(Component::Manager)
        .map(|_| format!("http://127.0.0.1:{}/metrics", ports.manager_diagnostics));
    status.supervisor_pid = record.supervisor.is_alive().then_some(record.supervisor.pid);
    status.verbosity = record.settings.verbosity;
    status.controllers = record.settings.controllers;
    status.state = match record.phase {
        _ if status.supervisor_pid.is_none() => State::Unsupervised,
        Phase::Starting => State::Starting,
        Phase::Running if status.first_unhealthy().is_none() => State::Running,
        _ => State::Degraded,
    };
    Ok(status)
}

impl Status {
    pub fn first_unhealthy(&self) -> Option<Component> {
        self.components.iter().find(|row| !row.ready).map(|row| row.name)
    }

    /// Fails, with the cause, unless everything is running.
    pub fn check(&self) -> Result<()> {
        match (self.state, self.components.iter().find(|row| !row.ready)) {
            (State::Running, _) => Ok(()),
            (State::Starting, _) => {
                bail!("the local management cluster is starting; `rudderpost local start` waits for it")
            }
            (State::Unsupervised, _) => {
                bail!("the supervisor has exited, so nothing restarts these components; run `rudderpost local start`")
            }
            (State::Degraded, Some(row)) => bail!("{} is not ready. {}", row.name.name(), logs::tail(&row.log)),
            _ => bail!("the local management cluster is not running. Start it with `rudderpost local start`"),
        }
    }
}
