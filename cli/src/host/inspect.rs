//! `rudderpost host list` and `host check`.

use std::net::IpAddr;

use anyhow::{Result, bail};

use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_ops_hosts::list::LiveState;
use rudderpost_ops_hosts::{ROLE, check, list};
use rudderpost_ops_management::names;
use rudderpost_ops_management::names::Address;
use rudderpost_ssh::api::SSHHost;
use rudderpost_ssh::transport::{SSH_PORT, port_or_default};
use serde_json::json;

use crate::flags::{LeaseNamespace, Scope};
use crate::output;
use crate::output::Format;

#[derive(clap::Args)]
pub struct ListArgs {
    /// List the hosts of every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Only hosts whose labels match, such as role=worker
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Do not log in to the hosts to check that they answer; show the results of the manager's last checks
    #[arg(long)]
    no_login: bool,
    /// Print the objects in this format, as they are stored
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    leases: LeaseNamespace,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
pub struct CheckArgs {
    /// SSHHosts to check [default: all in the namespace]
    #[arg(value_name = "HOST", value_parser = names::object_name, conflicts_with = "selector")]
    names: Vec<String>,
    /// Only hosts whose labels match, such as role=worker
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Also check from each host that this address is unused, so that it can be a new cluster's virtual IP
    #[arg(long, value_name = "IP", value_parser = crate::flags::unicast)]
    virtual_ip: Option<IpAddr>,
    /// Check for this Kubernetes version, such as v1.34.3 [default: report what any version would need]
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<KubernetesVersion>,
    /// Print the facts and findings in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    scope: Scope,
}

pub async fn list(ListArgs { all_namespaces, selector, no_login, output, leases, scope }: ListArgs) -> Result<()> {
    let target = scope.invocation().connect_to_read().await?;
    let query = list::Query { all_namespaces, selector, lease_namespace: leases.leader_elect_namespace };
    let (hosts, liveness) = list::list(&target, &query).await?;
    output::liveness(&liveness, output.is_none())?;
    if let Some(format) = output {
        return output::print(format.render(&output::list(hosts))?);
    }
    if hosts.is_empty() {
        let place = if all_namespaces { "any namespace".to_owned() } else { format!("namespace {}", target.namespace) };
        output::note(format_args!("No hosts found in {place}; `rudderpost host add` adds some."));
        return Ok(());
    }
    let live_states = list::live_states(&target, &query, &hosts, &liveness, no_login).await;
    let header = ["NAMESPACE", "NAME", "ADDRESS", "ROLE", "STATE", "CLUSTER", "MACHINE", "MESSAGE"].map(str::to_owned);
    let rows = std::iter::once(header).chain(hosts.iter().zip(live_states).map(|(host, live)| row(host, live)));
    let rows: Vec<_> = rows.map(|row| row[usize::from(!all_namespaces)..].to_vec()).collect();
    output::print(output::table(&rows))
}

fn row(host: &SSHHost, live: LiveState) -> [String; 8] {
    let cell = |text: Option<&str>| text.unwrap_or("-").to_owned();
    let claim = host.spec.claim.as_ref();
    let port = Some(port_or_default(host.spec.port)).filter(|port| *port != SSH_PORT);
    [
        cell(host.metadata.namespace.as_deref()),
        host.name().to_owned(),
        Address { host: host.spec.address.clone(), port }.to_string(),
        cell(host.label(ROLE)),
        live.state,
        cell(claim.map(|claim| claim.cluster.as_str())),
        cell(claim.map(|claim| claim.machine.as_str())),
        live.message.lines().next().unwrap_or_default().to_owned(),
    ]
}

pub async fn check(
    CheckArgs { names, selector, virtual_ip, kubernetes_version, output, scope }: CheckArgs,
) -> Result<()> {
    let reports = check::check(
        &scope.invocation().connect_to_read().await?,
        &check::Query { names, selector, virtual_ip, kubernetes_version },
    )
    .await?;
    output::report(output, &json!({"hosts": reports}), |_| reports.iter().map(check::Report::text).collect())?;
    match reports.iter().filter(|report| !report.passed).count() {
        0 => Ok(()),
        failed => bail!("{failed} of {} hosts did not pass", reports.len()),
    }
}
