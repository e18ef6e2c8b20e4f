//! `run.json`: what the supervisor runs, for the commands and for the supervisor after it.

use std::collections::BTreeMap;

use anyhow::Result;
use rudderpost_ops_providers::Provider;
use serde::{Deserialize, Serialize};

use super::component::Component;
use super::folder::Folder;
use super::process::Process;

const FILE: &str = "run.json";

pub const DEFAULT_VERBOSITY: u8 = 2;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub no_manager: bool,
    /// Empty for the default ones.
    pub controllers: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verbosity: Option<u8>,
}

impl Settings {
    /// So that the same choice, spelled differently, restarts nothing.
    pub fn normalized(mut self) -> Self {
        self.controllers.sort();
        self.controllers.dedup();
        self.verbosity = self.verbosity.filter(|level| *level != DEFAULT_VERBOSITY);
        self
    }

    /// The flags that the supervisor and the manager take alike.
    pub fn manager_flags(&self) -> Vec<String> {
        let controllers =
            (!self.controllers.is_empty()).then(|| format!("--controllers={}", self.controllers.join(",")));
        controllers.into_iter().chain(self.verbosity.map(|level| format!("--v={level}"))).collect()
    }

    pub fn runs(&self, part: Provider) -> bool {
        !self.no_manager
            && (self.controllers.iter().any(|name| name == part.name)
                || (self.controllers.is_empty() && part.is_default))
    }

    /// The same, with these providers beside whatever runs.
    pub fn with(mut self, providers: &[Provider]) -> Self {
        if self.controllers.is_empty() && !providers.is_empty() {
            self.controllers = Provider::defaults().map(|it| it.name.to_owned()).collect();
        }
        self.controllers.extend(providers.iter().map(|part| part.name.into()));
        self.normalized()
    }

    /// In the order in which they start.
    pub fn components(&self) -> Vec<Component> {
        let api = [Component::Etcd, Component::KubeApiserver, Component::KubeControllerManager];
        api.into_iter().chain((!self.no_manager).then_some(Component::Manager)).collect()
    }
}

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

    pub fn store(&self, folder: &Folder) -> Result<()> {
        folder.store(FILE, self)
    }

    pub fn living(&self, component: Component) -> Option<&Process> {
        self.children.get(&component)?.process.as_ref().filter(|process| process.is_alive())
    }

    pub fn has_living_children(&self) -> bool {
        self.children.keys().any(|component| self.living(*component).is_some())
    }

    /// Ends the children, last started first: the API server cannot stop cleanly without etcd.
    pub async fn end_children(&self) -> Result<()> {
        for process in self.children.values().rev().filter_map(|child| child.process.as_ref()) {
            process.end(Component::GRACE).await?;
        }
        Ok(())
    }
}
