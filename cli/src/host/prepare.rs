//! `rudderpost host prepare`.

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> Result<()> {
    bail!("`rudderpost host prepare` is not built yet")
}
