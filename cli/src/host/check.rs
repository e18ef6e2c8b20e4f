//! `rudderpost host check`.

use anyhow::{Context, Result, bail};
use rudderpost_ssh::api::{Facts, SSHHost};
use rudderpost_ssh::host::Host;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> Result<()> {
    bail!("`rudderpost host check` is not built yet")
}

/// What a host says about itself.
pub struct Survey {
    pub facts: Facts,
}

pub async fn survey(connection: &mut Host) -> Result<Survey> {
    Ok(Survey { facts: connection.inspect(None).await.context("cannot inspect it")?.facts })
}

/// Tells the user, on stderr, the findings about hosts that are being added to the `existing` ones.
pub fn report_enrolled(_hosts: &[(&SSHHost, &Survey)], _existing: &[SSHHost]) {}
