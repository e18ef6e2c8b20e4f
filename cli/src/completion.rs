//! `rudderpost completion`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: clap::Command) -> anyhow::Result<()> {
    anyhow::bail!("`rudderpost completion` is not built yet")
}
