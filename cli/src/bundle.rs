//! `rudderpost bundle`.

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> Result<()> {
    bail!("`rudderpost bundle` is not built yet")
}
