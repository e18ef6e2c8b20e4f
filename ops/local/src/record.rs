//! `run.json`: what the supervisor runs, for the commands and for the supervisor after it.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::component::Component;
use super::folder::Folder;
use super::process::Process;
use super::settings::Settings;

const FILE: &str = "run.json";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Starting,
    /// Everything has started once. A component may be down at this moment.
    Running,
    Stopping,
    Failed(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Child {
    pub process: Option<Process>,
    pub restarts: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// See [`Folder::identity`].
    pub folder: (u64, u64),
    pub supervisor: Process,
    pub rudderpost_version: String,
    pub settings: Settings,
    /// Whether systemd has started the supervisor.
    #[serde(default)]
    pub is_service: bool,
    pub phase: Phase,
    pub children: BTreeMap<Component, Child>,
}

impl Record {
    /// A copy of a running cluster's folder names processes that are not its own, and so has no record.
    pub fn load(folder: &Folder) -> Result<Option<Self>> {
        let Some(record) = folder.load::<Self>(FILE)? else { return Ok(None) };
        Ok((record.folder == folder.identity()?).then_some(record))
    }

    /// `None` unless its supervisor is alive.
    pub fn load_running(folder: &Folder) -> Result<Option<Self>> {
        Ok(Self::load(folder)?.filter(|record| record.supervisor.is_alive()))
    }

    pub fn store(&self, folder: &Folder) -> Result<()> {
        folder.store(FILE, self)
    }

    pub fn live_process(&self, component: Component) -> Option<&Process> {
        self.children.get(&component)?.process.as_ref().filter(|process| process.is_alive())
    }

    /// Whether the supervisor or any of its children is alive.
    pub fn has_live_process(&self) -> bool {
        self.supervisor.is_alive() || self.children.keys().any(|component| self.live_process(*component).is_some())
    }

    /// Ends the children, last started first: the API server cannot stop cleanly without etcd.
    pub async fn end_children(&self) -> Result<()> {
        for process in self.children.values().rev().filter_map(|child| child.process.as_ref()) {
            process.end(Component::GRACE).await?;
        }
        Ok(())
    }
}
