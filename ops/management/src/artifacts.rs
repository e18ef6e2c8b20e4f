//! Where programs and images come from.

use std::path::PathBuf;

use anyhow::{Context, Result};
use rudderpost_artifacts::Source;

pub const ARTIFACTS_VARIABLE: &str = "RUDDERPOST_ARTIFACTS";

/// The folder or URL of a mirror; empty for the official downloads; `None` if the user has not chosen.
#[derive(Clone, Debug, Default)]
pub struct ArtifactChoice(pub Option<String>);

impl ArtifactChoice {
    pub fn source(&self) -> Result<Source> {
        Source::named(self.0.as_deref().unwrap_or_default()).context("bad --artifacts or RUDDERPOST_ARTIFACTS")
    }

    /// The same choice, for a process in another folder.
    pub fn absolute(&self) -> Result<Option<String>> {
        let Some(given) = self.0.as_ref() else { return Ok(None) };
        if given.is_empty() || given.contains("://") {
            return Ok(Some(given.clone()));
        }
        let path = std::path::absolute(given)?.components().collect::<PathBuf>();
        path.to_str().map(|path| Some(path.to_owned())).context("the path of --artifacts must be UTF-8")
    }
}
