//! `rudderpost manager`: runs controllers until it is told to stop.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use clap::ArgAction;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use regex::Regex;
use rudderpost_ops_management::{Fallback, names};
use rudderpost_ops_providers::Provider;
use rudderpost_pki::SecretString;
use rudderpost_runtime::{Manager, Settings, Shard, lease, logging};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::flags;
use crate::flags::{Connection, HostArtifacts};

static DEFAULT_CONTROLLERS: LazyLock<String> =
    LazyLock::new(|| Vec::from_iter(Provider::defaults().map(|it| it.name)).join(","));

/// Where to listen, if anywhere.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Listen(Option<SocketAddr>);

#[derive(clap::Args)]
pub struct Args {
    /// The controllers to run in this process
    #[arg(long, value_delimiter = ',', default_value = DEFAULT_CONTROLLERS.as_str(), value_name = "NAME,...")]
    #[arg(value_parser = flags::provider(Provider::all()))]
    controllers: Vec<Provider>,
    /// Reconcile only the objects in this namespace [default: all]
    #[arg(long, value_parser = names::dns_label)]
    namespace: Option<String>,
    /// Reconcile only the Clusters whose label cluster.x-k8s.io/watch-filter has this value
    #[arg(long, value_name = "VALUE", value_parser = names::label_value)]
    watch_filter: Option<String>,
    /// Run each controller only while holding its Lease; set it to false only if no second manager can run
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, value_name = "BOOL")]
    #[arg(default_value_t = true, default_missing_value = "true")]
    leader_elect: bool,
    /// Namespace of the Leases; all managers of one management cluster must use the same namespace
    #[arg(long, default_value = lease::DEFAULT_NAMESPACE, value_name = "NAMESPACE")]
    leader_elect_namespace: String,
    /// Address to serve /healthz and /readyz on; 0 turns them off
    #[arg(long, default_value = "127.0.0.1:9440", value_parser = parse_listen, value_name = "[HOST]:PORT")]
    health_addr: Listen,
    /// Address to serve /metrics on, without TLS; 0 turns it off
    #[arg(long, default_value = "127.0.0.1:8080", value_parser = parse_listen, value_name = "[HOST]:PORT")]
    diagnostics_address: Listen,
    /// Require the bearer token in FILE for health and metrics requests, except those from the manager's user or root
    /// on this machine
    #[arg(long, value_name = "FILE")]
    diagnostics_token_file: Option<PathBuf>,
    /// How long a Machine's bootstrap token stays valid after its last refresh
    #[arg(long, default_value = "15m", value_name = "DURATION")]
    bootstrap_token_ttl: rudderpost_bootstrap::TokenTtl,
    /// Also copy Machine labels to the Node if their keys match REGEX; may be repeated
    #[arg(long, value_name = "REGEX")]
    additional_sync_machine_labels: Vec<Regex>,
    /// Also copy Machine annotations to the Node if their keys match REGEX; may be repeated
    #[arg(long, value_name = "REGEX")]
    additional_sync_machine_annotations: Vec<Regex>,
    #[command(flatten)]
    source: HostArtifacts,
    /// Folder that caches the downloads for hosts; it may be emptied at any time [default: ~/.cache/rudderpost]
    #[arg(long, value_name = "FOLDER")]
    artifact_cache: Option<PathBuf>,
    /// The format of the log on standard error
    #[arg(long, default_value = "text", value_name = "FORMAT")]
    #[arg(value_parser = PossibleValuesParser::new(["text", "json"]).map(log_format))]
    logging_format: logging::Format,
    /// Log verbosity: 3 adds each write to the API server, 5 each request to it, 10 each SSH command and HTTP call
    #[arg(short = 'v', long = "v", default_value_t = rudderpost_ops_local::DEFAULT_VERBOSITY, value_name = "LEVEL")]
    verbosity: u8,
    #[command(flatten)]
    connection: Connection,
}

fn log_format(name: String) -> logging::Format {
    if name == "json" { logging::Format::Json } else { logging::Format::Text }
}

fn parse_listen(text: &str) -> Result<Listen, String> {
    let address = match text.strip_prefix(':').map(str::parse) {
        _ if text == "0" => return Ok(Listen(None)),
        Some(Ok(port)) => Some(SocketAddr::new(Ipv4Addr::UNSPECIFIED.into(), port)),
        _ => text.to_socket_addrs().ok().and_then(|mut found| found.next()),
    };
    address.map(|address| Listen(Some(address))).ok_or_else(|| "give HOST:PORT, :PORT for every interface, or 0".into())
}

fn read_token(token_file: &Path) -> Result<SecretString> {
    let token = std::fs::read_to_string(token_file).with_context(|| format!("cannot read {}", token_file.display()))?;
    ensure!(!token.trim().is_empty(), "{} is empty; write a random token into it", token_file.display());
    Ok(token.trim().into())
}

pub async fn run(args: Args) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    logging::init(args.logging_format, args.verbosity);
    // Each workload cluster takes about four connections, and the usual limit is 1,024 files.
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("cannot raise the limit of open files: {error}");
    }
    rudderpost_artifacts::observe_calls(|call| logging::trace_http(&call.method, &call.url, call.status, call.took));
    let (source, config) = args.connection.invocation().config(Fallback::HomeOrPod)?;
    let server = logging::without_login(&config.cluster_url.to_string());
    tracing::info!(version = env!("CARGO_PKG_VERSION"), %server, "managing {source}");

    let chosen: BTreeSet<Provider> = args.controllers.iter().copied().collect();
    let xdg = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let usual_cache = xdg.or_else(|| Some(std::env::home_dir()?.join(".cache"))).map(|path| path.join("rudderpost"));
    let settings = rudderpost_provider::ManagerSettings {
        node_labels: args.additional_sync_machine_labels,
        node_annotations: args.additional_sync_machine_annotations,
        bootstrap_token_ttl: args.bootstrap_token_ttl.0,
        artifacts: args.source.artifacts.unwrap_or_default(),
        artifact_cache: args.artifact_cache.or(usual_cache),
    };
    let groups = chosen.into_iter().map(|provider| (provider.controllers)(&settings)).collect::<Result<_>>()?;
    let settings = Settings {
        shard: Shard { namespace: args.namespace, filter: args.watch_filter },
        lease_namespace: args.leader_elect.then_some(args.leader_elect_namespace),
        health_address: args.health_addr.0,
        metrics_address: args.diagnostics_address.0,
        access_token: args.diagnostics_token_file.as_deref().map(read_token).transpose()?,
    };
    let shutdown = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    Ok(Manager { config, settings, groups, ownership_check: rudderpost_kubeadm::ownership::CHECK }
        .run(shutdown)
        .await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_addresses_as_upstream_writes_them() {
        assert_eq!(parse_listen("0"), Ok(Listen(None)));
        assert_eq!(parse_listen(":9440"), Ok(Listen("0.0.0.0:9440".parse().ok())));
        assert_eq!(parse_listen("[::1]:80"), Ok(Listen("[::1]:80".parse().ok())));
        assert!(parse_listen("9440").is_err());
    }
}
