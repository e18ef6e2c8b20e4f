//! `rudderpost host trust`.

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> Result<()> {
    bail!("`rudderpost host trust` is not built yet")
}
