//! `rudderpost get kubeconfig`.

use std::time::Duration;

use anyhow::{Result, bail};
use jiff::SignedDuration;
use rudderpost_ops_lifecycle::kubeconfig;
use rudderpost_ops_management::names;
use rudderpost_pki::ExposeSecret;

use crate::flags::Scope;
use crate::{flags, output};

/// The limit of X.509 for a common name and for an organization.
const MAX_NAME: usize = 64;
const MAX_GROUPS: usize = 16;
const MIN_TTL: Duration = Duration::from_secs(60);
/// Kubernetes cannot revoke a certificate.
const MAX_TTL: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a cluster's administrator kubeconfig, or issue a short-lived one for a user
    Kubeconfig(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// Name of the Cluster
    #[arg(value_parser = names::object_name)]
    name: String,
    /// Issue a certificate for this user, who has only the rights that the cluster's RBAC gives
    #[arg(long, value_name = "NAME", value_parser = subject)]
    user: Option<String>,
    /// Put the user in this group; may be repeated
    #[arg(long, value_name = "NAME", value_parser = subject, requires = "user")]
    group: Vec<String>,
    /// How long the certificate is valid, from 1m to 30d. It cannot be revoked
    #[arg(long, value_name = "DURATION", default_value = "8h", value_parser = ttl, requires = "user")]
    ttl: SignedDuration,
    #[command(flatten)]
    scope: Scope,
}

fn subject(text: &str) -> Result<String, String> {
    if !(1..=MAX_NAME).contains(&text.chars().count()) || text.contains(char::is_control) || text.trim() != text {
        return Err(format!("give 1 to {MAX_NAME} characters on one line, without spaces around them"));
    }
    if text.starts_with("system:") {
        return Err(
            "names that start with system: are reserved by Kubernetes, and carry rights that RBAC cannot remove".into(),
        );
    }
    Ok(text.to_owned())
}

fn ttl(text: &str) -> Result<SignedDuration, String> {
    let ttl = Some(flags::duration(text)?).filter(|ttl| (MIN_TTL..=MAX_TTL).contains(ttl));
    ttl.and_then(|ttl| ttl.try_into().ok()).ok_or_else(|| "give a duration from 1m to 30d".into())
}

pub async fn run(Command::Kubeconfig(args): Command) -> Result<()> {
    if args.group.len() > MAX_GROUPS {
        bail!("--group may be given at most {MAX_GROUPS} times");
    }
    let (target, name) = (args.scope.invocation().connect_to_read().await?, &args.name);
    let Some(user) = &args.user else { return output::print_file(kubeconfig::stored(&target, name).await?) };
    let (kubeconfig, expiry) = kubeconfig::issue(&target, name, user, &args.group, args.ttl).await?;
    output::note(format_args!("Valid until {expiry}. {user} may do what the RBAC bindings in Cluster {name} allow."));
    output::print(kubeconfig.expose_secret())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn issues_nothing_that_lasts_or_that_rbac_cannot_rein_in() {
        assert!(subject("ana@example.com").is_ok() && ttl("30d").is_ok());
        assert!(["system:masters", "", "a\nb", &"a".repeat(65)].iter().all(|name| subject(name).is_err()));
        assert!(ttl("31d").is_err() && ttl("0").is_err());
    }
}
