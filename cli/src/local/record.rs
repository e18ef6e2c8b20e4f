//! `run.json`: what the supervisor runs, for the commands and for the supervisor after it.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::PossibleValuesParser;
use serde::{Deserialize, Serialize};

use super::component::Component;
use super::folder::Folder;
use super::process::Process;
use crate::install::Part;
use crate::manager::{DEFAULT_CONTROLLERS, DEFAULT_VERBOSITY};

const FILE: &str = "run.json";

#[derive(clap::Args, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    /// Run only the API, for a manager that you start yourself
    #[arg(long, conflicts_with = "controllers")]
    pub no_manager: bool,
    /// Controllers for the manager to run [default: the usual five, and each provider that has been used here]
    #[arg(long, value_delimiter = ',', value_parser = controller_names(), value_name = "NAME,...")]
    pub controllers: Vec<String>,
    /// How much the manager logs: 3 adds each write, 5 each request, 10 each SSH command and HTTP call [default: 2]
    #[arg(short = 'v', long = "v", value_name = "LEVEL", conflicts_with = "no_manager")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verbosity: Option<u8>,
}

/// A typo must be refused before a running cluster is stopped for it.
fn controller_names() -> PossibleValuesParser {
    PossibleValuesParser::new(Part::value_variants().iter().filter_map(ValueEnum::to_possible_value))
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

    pub fn runs(&self, part: Part) -> bool {
        let is_usual = DEFAULT_CONTROLLERS.split(',').any(|name| name == part.name());
        !self.no_manager
            && (self.controllers.iter().any(|name| name == part.name()) || (self.controllers.is_empty() && is_usual))
    }

    /// The same, with these providers beside whatever runs.
    pub fn with(mut self, providers: &[Part]) -> Self {
        if self.controllers.is_empty() && !providers.is_empty() {
            self.controllers = DEFAULT_CONTROLLERS.split(',').map(str::to_owned).collect();
        }
        self.controllers.extend(providers.iter().map(|part| part.name().into()));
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
