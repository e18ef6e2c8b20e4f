//! The commands that change which hosts the pool has and trusts.

use anyhow::Result;

use rudderpost_ops_hosts::{accept, forget, retrust, trust};
use rudderpost_ops_management::names;

use crate::flags::{Artifacts, Scope};
use crate::output;

#[derive(clap::Args)]
pub struct AcceptArgs {
    /// The SSHHosts that any cluster may claim, together with the data that is left on them
    #[arg(value_name = "HOST", required = true, value_parser = names::object_name)]
    names: Vec<String>,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
pub struct ForgetArgs {
    /// The SSHHost to delete
    #[arg(value_name = "HOST", value_parser = names::object_name)]
    name: String,
    /// Forget the host even if it still answers. The host is not cleaned
    #[arg(long)]
    force: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    start: Artifacts,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
pub struct TrustArgs {
    /// Name of the SSHHost
    #[arg(value_name = "HOST", value_parser = names::object_name)]
    name: String,
    /// Accept a new key, without asking, only if it has this fingerprint; repeat it for a bastion's key
    #[arg(long, value_name = "SHA256:...", value_parser = trust::fingerprint)]
    fingerprint: Vec<String>,
    /// Accept whatever key is presented, without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    scope: Scope,
}

pub async fn accept(AcceptArgs { names, yes, scope }: AcceptArgs) -> Result<()> {
    let target = scope.invocation().assuming_yes(yes).connect_to_write().await?;
    let report = |name: &str, leftovers: Option<&str>| match leftovers {
        Some(id) => output::print(format!("SSHHost {name} accepted (spec.acceptLeftovers: {id:?})\n")),
        None => output::print(format!("SSHHost {name} has no leftovers to accept.\n")),
    };
    accept::accept(&target, &names, report).await
}

pub async fn forget(ForgetArgs { name, force, yes, start, scope }: ForgetArgs) -> Result<()> {
    let secret =
        forget::forget(&scope.invocation().with_artifacts(start.artifacts).assuming_yes(yes), &name, force).await?;
    output::print(format!("SSHHost {name} is forgotten.\n"))?;
    output::note(format_args!("This does not delete its Secret {secret}, which other hosts may use."));
    Ok(())
}

pub async fn trust(TrustArgs { name, fingerprint, yes, scope }: TrustArgs) -> Result<()> {
    let target = scope.invocation().assuming_yes(yes).connect_to_write().await?;
    let report = |retrust::Pinned { host, fingerprint, is_for_bastion }: retrust::Pinned| {
        output::print(format!(
            "SSHHost {host} trusts {fingerprint}{}\n",
            if is_for_bastion { " for its bastion" } else { "" }
        ))
    };
    if !retrust::trust(&target, &name, &fingerprint, report).await? {
        output::print(format!("SSHHost {name} unchanged: it presents a key that is pinned\n"))?;
    }
    Ok(())
}
