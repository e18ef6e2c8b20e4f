//! The systemd service. While its unit file exists, systemd runs a folder's supervisor.

mod systemd;
mod unit;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::systemd::Service;
pub use self::unit::Scope;
use super::folder::Folder;
use super::settings::Settings;

pub const FILE: &str = "service.json";
/// What the manager's downloads depend on, in upper or lower case.
const INHERITED: [&str; 6] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"];

pub type Environment = BTreeMap<String, String>;

/// `service.json`: what `start` hands to a supervisor that is not its child. A proxy's URL may hold a password, so this
/// is in the private folder and not in the unit.
#[derive(Default, Serialize, Deserialize)]
pub struct LaunchSettings {
    pub settings: Settings,
    pub environment: Environment,
}

impl LaunchSettings {
    fn with_current_environment(settings: Settings) -> Self {
        let names = INHERITED.iter().flat_map(|name| [name.to_string(), name.to_lowercase()]);
        let environment = names.filter_map(|name| std::env::var(&name).ok().map(|value| (name, value))).collect();
        Self { settings, environment }
    }

    pub fn load(folder: &Folder) -> Result<Self> {
        Ok(folder.load(FILE)?.unwrap_or_default())
    }
}
