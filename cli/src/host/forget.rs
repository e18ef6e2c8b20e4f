//! `rudderpost host forget`.

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> Result<()> {
    bail!("`rudderpost host forget` is not built yet")
}
