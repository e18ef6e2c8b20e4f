//! Which processes of the local management cluster run and serve.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::Serialize;

use super::component::Component;
use super::folder::Folder;
use super::ports::Ports;
use super::record::{Phase, Record};
use super::service::Service;
use super::{health, logs};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum State {
    Running,
    Starting,
    /// A component is down or not ready.
    Degraded,
    /// Components run, but their supervisor has gone.
    Unsupervised,
    Stopped,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub state: State,
    pub state_dir: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metrics: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supervisor_pid: Option<u32>,
    /// Empty when the manager runs the default ones, or does not run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub controllers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verbosity: Option<u8>,
    /// The systemd unit that starts it at boot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    pub components: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    pub name: Component,
    pub ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    pub restarts: u32,
    pub log: PathBuf,
}

pub async fn observe(folder: &Folder) -> Result<Status> {
    let mut status = Status {
        state: State::Stopped,
        state_dir: folder.path().to_owned(),
        server: None,
        metrics: None,
        supervisor_pid: None,
        controllers: Vec::new(),
        verbosity: None,
        service: Service::installed(folder).map(|service| service.name),
        components: Vec::new(),
    };
    let record = Record::load(folder)?.filter(|record| record.supervisor.is_alive() || record.has_living_children());
    let Some(record) = record else { return Ok(status) };
    let ports = Ports::load(folder)?.unwrap_or_default();
    for component in record.settings.components() {
        let pid = record.living(component).map(|process| process.pid);
        status.components.push(Row {
            name: component,
            ready: pid.is_some() && health::serves(component, folder, &ports).await,
            pid,
            restarts: record.children.get(&component).map_or(0, |child| child.restarts),
            log: logs::path(folder, component.name()),
        });
    }
    status.server = record.living(Component::KubeApiserver).map(|_| ports.server());
    status.metrics =
        record.living(Component::Manager).map(|_| format!("http://127.0.0.1:{}/metrics", ports.manager_diagnostics));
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
            (State::Unsupervised, _) => bail!("nothing restarts these components; run `rudderpost local start`"),
            (State::Degraded, Some(row)) => bail!("{} is not ready. {}", row.name.name(), logs::tail(&row.log)),
            _ => bail!("the local management cluster is not running. Start it with `rudderpost local start`"),
        }
    }
}
