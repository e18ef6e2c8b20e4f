//! Has systemd run the local management cluster, so that it outlasts a logout and returns after a reboot.

use std::path::PathBuf;

use anyhow::Result;
use rudderpost_ops_management::{ArtifactChoice, Invocation};

use crate::folder::Folder;
use crate::lifecycle;
use crate::record::Record;
use crate::service::{FILE, Scope, Service};

/// The path and the text of the unit that [`install`] would write.
pub fn unit(invocation: &Invocation) -> Result<(PathBuf, String)> {
    let service = Service::of(&Folder::new(invocation)?)?;
    Ok((service.file.clone(), service.text()?))
}

/// Returns the name of the unit.
pub async fn install(invocation: &Invocation) -> Result<String> {
    let (folder, args) = (&Folder::new(invocation)?, &invocation.artifacts);
    let service = Service::of(folder)?;
    // Fails early for a path that a unit cannot hold.
    service.text()?;
    service.prepare(&folder.ui).await?;
    let is_new = !service.file.exists();
    let installed = async {
        service.enable().await?;
        lifecycle::start(folder, args, None).await
    };
    match installed.await {
        Err(error) if is_new => {
            // The first error says more than any that follows from it.
            let _ = service.remove().await;
            Err(error.context("no service was installed"))
        }
        other => other.map(|()| service.name),
    }
}

pub async fn uninstall(invocation: &Invocation) -> Result<()> {
    let folder = &Folder::new(invocation)?;
    let Some(service) = Service::installed(folder) else {
        folder.ui.note(format_args!("No service is installed for {folder}."));
        return Ok(());
    };
    let lock = if folder.is_initialized() { Some(folder.lock().await?) } else { None };
    let running = Record::load_running(folder)?;
    // The folder may have been deleted under a service that still runs.
    if !lifecycle::end(folder).await? {
        service.stop().await?;
    }
    service.remove().await?;
    let _ = std::fs::remove_file(folder.join(FILE));
    drop(lock);
    folder.ui.note(format_args!("Removed {}. The local management cluster no longer starts at boot.", service.name));
    if service.scope == Scope::User {
        folder.ui.note("Lingering stays on, since other services may need it; `loginctl disable-linger` turns it off.");
    }
    match running {
        Some(record) => lifecycle::start(folder, &ArtifactChoice::default(), Some(record.settings)).await,
        None => Ok(()),
    }
}
