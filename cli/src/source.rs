//! The flags that choose the artifact source.

use std::path::PathBuf;

use anyhow::{Context, Result};
use rudderpost_artifacts::{Official, Source};
use rudderpost_ssh::install::Supply;

pub const VARIABLE: &str = "RUDDERPOST_ARTIFACTS";

#[derive(clap::Args, Clone, Debug, Default)]
pub struct SourceArgs {
    /// Folder or URL of a bundle or mirror with the programs; empty for the official downloads [default: the one that
    /// the local management cluster last had, or the official downloads]
    #[arg(long, env = VARIABLE, hide_env_values = true, value_name = "FOLDER|URL")]
    pub artifacts: Option<String>,
}

impl SourceArgs {
    pub fn source(&self) -> Result<Source> {
        match self.artifacts.as_deref().unwrap_or_default() {
            "" => Ok(Source::official(Official::default())),
            mirror => Source::mirror(mirror).context("bad --artifacts or RUDDERPOST_ARTIFACTS"),
        }
    }

    /// The same choice, for a process in another folder.
    pub fn absolute(&self) -> Result<Option<String>> {
        let Some(given) = self.artifacts.as_ref() else { return Ok(None) };
        if given.is_empty() || given.contains("://") {
            return Ok(Some(given.clone()));
        }
        let path = std::path::absolute(given)?.components().collect::<PathBuf>();
        path.to_str().map(|path| Some(path.to_owned())).context("the path of --artifacts must be UTF-8")
    }
}

/// For commands that put programs on hosts.
#[derive(clap::Args)]
pub struct SupplyArgs {
    /// Folder or URL of a bundle or mirror with the hosts' programs and images [default: the official downloads]
    #[arg(long, env = VARIABLE, hide_env_values = true, value_name = "FOLDER|URL")]
    artifacts: Option<String>,
}

impl SupplyArgs {
    pub fn supply(&self, cache: PathBuf) -> Result<Supply> {
        Ok(Supply::new(SourceArgs { artifacts: self.artifacts.clone() }.source()?, cache))
    }
}
