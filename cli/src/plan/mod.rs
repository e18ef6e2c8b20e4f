//! `rudderpost plan`.

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> anyhow::Result<()> {
    anyhow::bail!("`rudderpost plan` is not built yet")
}
