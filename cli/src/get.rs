//! `rudderpost get kubeconfig`.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use rudderpost_api::core::Cluster;
use rudderpost_api::secrets::{CERTIFICATE_KEY, PRIVATE_KEY_KEY, Purpose, VALUE_KEY};
use rudderpost_pki::{Algorithm, Authority, ExposeSecret, Request};
use rudderpost_runtime::secret_value;

use crate::flags::{
    Namespace, {self},
};
use crate::output;
use crate::target::{Connection, Fallback, Target};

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
    /// Name of the cluster
    #[arg(value_parser = flags::object_name)]
    name: String,
    /// Issue a certificate for this user, who has only the rights that the cluster's RBAC gives
    #[arg(long, value_name = "NAME", value_parser = subject)]
    user: Option<String>,
    /// A group of the user's; may be repeated
    #[arg(long, value_name = "NAME", value_parser = subject, requires = "user")]
    group: Vec<String>,
    /// How long the certificate is valid, from 1m to 30d. It cannot be revoked
    #[arg(long, value_name = "DURATION", default_value = "8h", value_parser = ttl, requires = "user")]
    ttl: SignedDuration,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    connection: Connection,
}

fn subject(text: &str) -> Result<String, String> {
    if !(1..=MAX_NAME).contains(&text.chars().count()) || text.contains(char::is_control) || text.trim() != text {
        return Err(format!("give 1 to {MAX_NAME} characters on one line, without spaces around them"));
    }
    if text.starts_with("system:") {
        return Err(
            "names that start with system: are Kubernetes' own, with rights that no binding can take away".into()
        );
    }
    Ok(text.to_owned())
}

fn ttl(text: &str) -> Result<SignedDuration, String> {
    let ttl = Some(flags::duration(text)?).filter(|ttl| (MIN_TTL..=MAX_TTL).contains(ttl));
    ttl.and_then(|ttl| ttl.try_into().ok()).ok_or_else(|| "give a time from 1m to 30d".into())
}

pub async fn run(Command::Kubeconfig(args): Command) -> Result<()> {
    if args.group.len() > MAX_GROUPS {
        bail!("--group may be given at most {MAX_GROUPS} times");
    }
    let target = args.connection.connect(Fallback::Home).await?;
    if let Some(user) = &args.user {
        return issue(&target, &args, user).await;
    }
    let secret = secret(&target, &args, Purpose::Kubeconfig, "kubeconfig").await?;
    match secret_value(&secret, VALUE_KEY) {
        Some(kubeconfig) => output::print_file(kubeconfig),
        None => bail!(
            "Secret {} has no key {VALUE_KEY:?}, where the kubeconfig belongs",
            Purpose::Kubeconfig.secret_name(&args.name)
        ),
    }
}

async fn secret(target: &Target, args: &Args, purpose: Purpose, what: &str) -> Result<Secret> {
    let (namespace, name) = (args.namespace.of(target), &args.name);
    let api = Api::<Secret>::namespaced(target.client.clone(), namespace);
    let Some(secret) = api.get_opt(&purpose.secret_name(name)).await? else {
        target.get::<Cluster>(namespace, name).await?;
        bail!(
            "Cluster {name} has no {what} yet; `rudderpost describe cluster {name} -n {namespace}` shows what it waits for"
        );
    };
    Ok(secret)
}

async fn issue(target: &Target, args: &Args, user: &str) -> Result<()> {
    let (namespace, name) = (args.namespace.of(target), &args.name);
    let endpoint = target.get::<Cluster>(namespace, name).await?.spec.control_plane_endpoint;
    let endpoint = endpoint.and_then(|endpoint| endpoint.authority()).with_context(|| {
        format!("Cluster {name} has no endpoint yet; `rudderpost describe cluster {name} -n {namespace}` shows what it waits for")
    })?;
    let (ca, ca_name) = (secret(target, args, Purpose::ClusterCa, "CA").await?, Purpose::ClusterCa.secret_name(name));
    let (Some(certificate), Some(key)) = (secret_value(&ca, CERTIFICATE_KEY), secret_value(&ca, PRIVATE_KEY_KEY))
    else {
        bail!(
            "Secret {ca_name} lacks {CERTIFICATE_KEY} or {PRIVATE_KEY_KEY}; have whoever holds the CA's key sign for {user}"
        );
    };
    let cannot_sign = || format!("cannot sign with the CA in Secret {ca_name}");
    let authority = Authority::from_pem(certificate, key).with_context(cannot_sign)?;
    let request = Request::client(user, None).in_groups(&args.group).valid_for(args.ttl);
    let identity = authority.issue(&request, Algorithm::EcdsaP256, Timestamp::now()).with_context(cannot_sign)?;
    let server = format!("https://{endpoint}");
    let kubeconfig = rudderpost_pki::kubeconfig(name, &server, authority.certificates(), user, &identity)?;
    output::note(format_args!(
        "Valid until {}. {user} may do what the RBAC bindings in Cluster {name} allow.",
        identity.certificate.not_after()
    ));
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
