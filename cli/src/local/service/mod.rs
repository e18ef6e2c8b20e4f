//! `install-service` and `uninstall-service`. While its unit file exists, systemd runs a folder's supervisor.

mod systemd;
mod unit;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::systemd::Service;
use self::unit::Scope;
use super::folder::Folder;
use super::record::{Record, Settings};
use super::{StartArgs, lifecycle};
use crate::output;

const FILE: &str = "service.json";
/// What the manager's downloads depend on, in upper or lower case.
const INHERITED: [&str; 6] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"];

pub type Environment = BTreeMap<String, String>;

/// `service.json`: what `start` hands to a supervisor that is not its child. A proxy's URL may hold a password, so this
/// is in the private folder and not in the unit.
#[derive(Default, Serialize, Deserialize)]
pub struct Launch {
    pub settings: Settings,
    pub environment: Environment,
}

impl Launch {
    fn from_here(settings: Settings) -> Self {
        let names = INHERITED.iter().flat_map(|name| [name.to_string(), name.to_lowercase()]);
        let environment = names.filter_map(|name| std::env::var(&name).ok().map(|value| (name, value))).collect();
        Self { settings, environment }
    }

    pub fn load(folder: &Folder) -> Result<Self> {
        Ok(folder.load(FILE)?.unwrap_or_default())
    }

    fn store(&self, folder: &Folder) -> Result<()> {
        folder.store(FILE, self)
    }
}

pub async fn install(folder: &Folder, args: &StartArgs, dry_run: bool) -> Result<()> {
    let service = Service::of(folder)?;
    let text = service.text()?;
    if dry_run {
        output::note(format_args!("The unit would be {}", service.file.display()));
        return output::print(text);
    }
    service.prepare().await?;
    let is_new = !service.file.exists();
    let installed = async {
        service.enable().await?;
        lifecycle::start(folder, args, None).await
    };
    if let Err(error) = installed.await {
        if is_new {
            // The first error says more than any that follows from it.
            let _ = service.remove().await;
            return Err(error.context("no service was installed"));
        }
        return Err(error);
    }
    output::note_lines(format!(
        "The local management cluster is running as {service}. It outlasts a logout, and starts at boot.\n\
         `rudderpost local start`, `stop` and `status` work as before; `rudderpost local uninstall-service` undoes this."
    ));
    Ok(())
}

pub async fn uninstall(folder: &Folder) -> Result<()> {
    let Some(service) = Service::installed(folder) else {
        output::note(format_args!("No service is installed for {folder}."));
        return Ok(());
    };
    let lock = if folder.is_initialized() { Some(folder.lock().await?) } else { None };
    let running = Record::load(folder)?.filter(|record| record.supervisor.is_alive());
    // The folder may have been deleted under a service that still runs.
    if !lifecycle::end(folder).await? {
        service.stop().await?;
    }
    service.remove().await?;
    let _ = std::fs::remove_file(folder.join(FILE));
    drop(lock);
    output::note(format_args!("Removed {service}. The local management cluster no longer starts at boot."));
    if service.scope == Scope::User {
        output::note("Lingering stays on, since other services may need it; `loginctl disable-linger` turns it off.");
    }
    match running {
        Some(record) => lifecycle::start(folder, &StartArgs::default(), Some(record.settings)).await,
        None => Ok(()),
    }
}
