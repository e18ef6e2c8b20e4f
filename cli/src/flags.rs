//! Flags and values that several commands take.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rudderpost_ops_management::{ARTIFACTS_VARIABLE, Invocation, names};
use rudderpost_ops_manifest::Locations;
use rudderpost_ops_providers::Provider;
use rudderpost_runtime::lease;

/// Parses the value of `--reason`.
pub fn reason(text: &str) -> Result<String, String> {
    const MAX_CHARACTERS: usize = 256;
    match text.chars().count() <= MAX_CHARACTERS && !text.contains(char::is_control) {
        true => Ok(text.trim().to_owned()),
        false => Err(format!("give one line of at most {MAX_CHARACTERS} characters")),
    }
}

/// A duration such as `90s` or `1h30m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let span = if text == "0" { Some(jiff::Span::new()) } else { text.parse().ok() };
    let signed = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
    signed.and_then(|signed| signed.try_into().ok()).ok_or_else(|| "use a form such as 90s, 30m or 1h30m".to_owned())
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct StateDir {
    /// State folder of the local management cluster [default: $XDG_STATE_HOME/rudderpost]
    #[arg(long, env = "RUDDERPOST_STATE_DIR", value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
}

/// The flags that choose a management cluster.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Management cluster")]
pub struct Connection {
    /// Kubeconfig of the management cluster
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Context to use from the kubeconfig
    #[arg(long, alias = "kubeconfig-context", value_name = "NAME")]
    pub context: Option<String>,
    #[command(flatten)]
    pub state: StateDir,
}

impl StateDir {
    pub fn invocation(&self) -> Invocation {
        Invocation { state_dir: self.state_dir.clone(), ui: crate::terminal::ui(false), ..Default::default() }
    }
}

impl Connection {
    pub fn invocation(&self) -> Invocation {
        Invocation { kubeconfig: self.kubeconfig.clone(), context: self.context.clone(), ..self.state.invocation() }
    }
}

/// The flags that choose a management cluster, and a namespace in it.
#[derive(clap::Args)]
pub struct Scope {
    /// Namespace in the management cluster [default: the namespace of the kubeconfig's context]
    #[arg(short, long, value_parser = names::dns_label)]
    namespace: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Scope {
    pub fn invocation(&self) -> Invocation {
        Invocation { namespace: self.namespace.clone(), ..self.connection.invocation() }
    }
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Artifacts {
    /// Folder or URL of a bundle or mirror to get programs from; empty for the official downloads [default: the source
    /// that the local management cluster last used, or else the official downloads]
    #[arg(long, env = ARTIFACTS_VARIABLE, hide_env_values = true, value_name = "FOLDER|URL")]
    pub artifacts: Option<String>,
}

/// For commands that put programs on hosts.
#[derive(clap::Args)]
pub struct HostArtifacts {
    /// Folder or URL of a bundle or mirror with the hosts' programs and images [default: the official downloads]
    #[arg(long, env = ARTIFACTS_VARIABLE, hide_env_values = true, value_name = "FOLDER|URL")]
    pub artifacts: Option<String>,
}

#[derive(clap::Args, Clone, Debug)]
pub struct LeaseNamespace {
    /// Namespace of the controllers' Leases; use the value of the manager's --leader-elect-namespace
    #[arg(long, default_value = lease::DEFAULT_NAMESPACE, value_name = "NAMESPACE", value_parser = names::dns_label)]
    pub leader_elect_namespace: String,
}

#[derive(clap::Args)]
pub struct Timeout {
    /// Stop waiting after this long; 0 means no limit. The controllers continue after a timeout
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = duration)]
    pub timeout: Duration,
}

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("manifests").args(["filename", "kustomize"]).required(true))]
pub struct Files {
    /// Manifests in YAML or JSON, folders of them, or - for standard input; may be repeated
    #[arg(short, long, value_name = "FILE|FOLDER", num_args = 1..)]
    filename: Vec<PathBuf>,
    /// Also read the subfolders of the folders given with -f
    #[arg(short = 'R', long, requires = "filename")]
    recursive: bool,
    /// Build the kustomization in this folder, and use its output as the manifest
    #[arg(short, long, value_name = "FOLDER")]
    kustomize: Option<PathBuf>,
}

impl Files {
    pub fn locations(&self) -> Locations {
        Locations { paths: self.filename.clone(), recursive: self.recursive, kustomization: self.kustomize.clone() }
    }
}

/// Takes the name of one of `providers`.
pub fn provider(providers: impl Iterator<Item = Provider>) -> impl TypedValueParser<Value = Provider> {
    PossibleValuesParser::new(providers.map(|it| it.name))
        .try_map(|name| Provider::named(&name).ok_or("no such provider"))
}

pub fn unicast(text: &str) -> Result<IpAddr, &'static str> {
    match text.parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(IpAddr::V6(address)) if address.is_unicast_link_local() => Err("give an address that is not link-local"),
        Ok(address) if !(address.is_loopback() || address.is_unspecified() || address.is_multicast()) => Ok(address),
        _ => Err("give an IP address of the hosts' network, without a port or prefix length"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_written_as_for_kubectl() {
        assert_eq!(duration("1h30m"), Ok(Duration::from_secs(5400)));
        assert_eq!(duration("0"), Ok(Duration::ZERO));
        assert!(duration("30").is_err() && duration("-5s").is_err());
    }
}
