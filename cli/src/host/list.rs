//! `rudderpost host list`.

use anyhow::Result;
use kube::api::{Api, ListParams};
use rudderpost_api::condition::READY;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_ssh::api::SSHHost;
use serde_json::json;

use super::{ROLE, enrolment};
use crate::flags::{Address, Namespace};
use crate::output::{self, Format};
use crate::target::{Connection, Fallback};
use crate::tree::says;

#[derive(clap::Args)]
pub struct Args {
    /// List the hosts of every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Only hosts whose labels match, such as role=worker
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Print the objects in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let target = args.connection.connect(Fallback::Home).await?;
    let (client, namespace) = (target.client.clone(), args.namespace.of(&target));
    let api: Api<SSHHost> = if args.all_namespaces { Api::all(client) } else { Api::namespaced(client, namespace) };
    let params = ListParams { label_selector: args.selector.clone(), ..Default::default() };
    let mut hosts = api.list(&params).await.map_err(|error| target.explain(error))?.items;
    if let Some(format) = args.output {
        hosts.iter_mut().for_each(|host| host.metadata.managed_fields = None);
        return output::print(format.render(&json!({"apiVersion": "v1", "kind": "List", "items": hosts}))?);
    }
    if hosts.is_empty() {
        let place = if args.all_namespaces { "any namespace".to_owned() } else { format!("namespace {namespace}") };
        output::note(format_args!("No hosts found in {place}; `rudderpost host add` adds some."));
        return Ok(());
    }
    let header = ["NAMESPACE", "NAME", "ADDRESS", "ROLE", "STATE", "CLUSTER", "MACHINE", "MESSAGE"].map(str::to_owned);
    let rows = std::iter::once(header).chain(hosts.iter().map(row));
    let rows: Vec<_> = rows.map(|row| row[usize::from(!args.all_namespaces)..].to_vec()).collect();
    output::print(output::table(&rows))
}

fn row(host: &SSHHost) -> [String; 8] {
    let cell = |text: Option<&str>| text.unwrap_or("-").to_owned();
    let claim = host.spec.claim.as_ref();
    let port = Some(enrolment::port_of(host)).filter(|port| *port != enrolment::SSH_PORT);
    let problem = host
        .condition(READY)
        .filter(|ready| !ready.is_true() || !ready.message.is_empty())
        .and_then(|ready| says(ready).lines().next());
    [
        cell(host.metadata.namespace.as_deref()),
        host.name().to_owned(),
        Address { host: host.spec.address.clone(), port }.to_string(),
        cell(host.label(ROLE)),
        format!("{:?}", host.state()),
        cell(claim.map(|claim| claim.cluster.as_str())),
        cell(claim.map(|claim| claim.machine.as_str())),
        output::printable(problem.unwrap_or_default()),
    ]
}
