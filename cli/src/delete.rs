//! `rudderpost delete`.

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> anyhow::Result<()> {
    anyhow::bail!("`rudderpost delete` is not built yet")
}
