//! Gives a worker the images of its control plane's newer version. kube-proxy and CoreDNS change to them before the
//! worker is upgraded, and a worker without a registry could not pull them.

use std::time::Duration;

use rudderpost_api::KubernetesVersion;

use super::{ArtifactCache, FIRST_PIECE, FileKind, FileTransfer, Survey, TransferError, import_image};
use crate::host::Host;
use crate::transport::Error;

pub enum Preloaded {
    All,
    Partly,
    /// The source has no control-plane images of that version. A bundle may still get them.
    NotOffered,
}

/// The host is only logged in to if the source has any image.
pub async fn preload_images(
    connect: impl Future<Output = Result<Host, Error>>,
    claim_id: &str,
    (version, architecture): (&KubernetesVersion, &str),
    supply: &ArtifactCache,
    budget: Duration,
) -> Result<Preloaded, TransferError> {
    let (mut files, pause_image) = supply.images(version, architecture, false).await?;
    if files.is_empty() {
        return Ok(Preloaded::NotOffered);
    }
    let mut host = connect.await?;
    let survey = Survey::take(&mut host).await?;
    files.retain(|file| survey.lacks_image(file));
    let mut transfer = FileTransfer { survey, files, sandbox_image: None, piece: FIRST_PIECE };
    transfer.send(&mut host, claim_id, supply, budget).await?;
    if transfer.outstanding().next().is_some() {
        return Ok(Preloaded::Partly);
    }
    for file in &transfer.files {
        if let FileKind::Image(reference) = &file.content {
            import_image(&mut host, claim_id, reference, file.sha256()).await?;
        }
    }
    Ok(if pause_image.is_some() { Preloaded::All } else { Preloaded::NotOffered })
}
