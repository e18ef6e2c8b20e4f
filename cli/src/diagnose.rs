//! `rudderpost diagnose`.

#[derive(clap::Subcommand)]
pub enum Command {
    Plan,
}

pub async fn run(_: Command) -> anyhow::Result<()> {
    anyhow::bail!("`rudderpost diagnose` is not built yet")
}
