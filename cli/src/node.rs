//! `rudderpost node`.

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> Result<()> {
    bail!("`rudderpost node` is not built yet")
}
