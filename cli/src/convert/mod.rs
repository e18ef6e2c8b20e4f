//! `rudderpost convert`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<()> {
    anyhow::bail!("`rudderpost convert` is not built yet")
}
