//! `rudderpost upgrade`.

#[derive(clap::Subcommand)]
pub enum Command {
    Plan,
}

pub async fn run(_: Command) -> anyhow::Result<()> {
    anyhow::bail!("`rudderpost upgrade` is not built yet")
}
