//! `source.json`: the artifact source of the local cluster's manager.
//!
//! It is remembered, so that a start without the flag does not send an offline site to the internet.

use anyhow::Result;
use rudderpost_ops_management::ArtifactChoice;
use serde::{Deserialize, Serialize};

use super::folder::Folder;

const FILE: &str = "source.json";

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// Empty for the official downloads.
    artifacts: String,
}

pub fn remembered(folder: &Folder) -> Result<String> {
    Ok(folder.load::<Stored>(FILE)?.unwrap_or_default().artifacts)
}

/// The source that the user has chosen, or else the remembered one.
pub fn choose(folder: &Folder, args: &ArtifactChoice) -> Result<ArtifactChoice> {
    let remembered = remembered(folder)?;
    Ok(ArtifactChoice(Some(args.absolute()?.unwrap_or(remembered))))
}

pub fn remember(folder: &Folder, chosen: &ArtifactChoice) -> Result<()> {
    folder.store(FILE, &Stored { artifacts: chosen.0.clone().unwrap_or_default() })
}
