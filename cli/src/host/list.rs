//! `rudderpost host list`.

use anyhow::Result;
use futures::{StreamExt, stream};
use kube::api::{Api, ListParams};
use rudderpost_api::condition::READY;
use rudderpost_api::core::Machine;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_ssh::api::{SSHHost, SSHMachine};
use serde_json::json;

use super::standing::{
    Contact, Standing, {self},
};
use super::{ROLE, enrolment};
use crate::flags::{Address, Namespace};
use crate::install::Part;
use crate::liveness::{
    LeaseNamespace, ManagerState, {self},
};
use crate::output::{
    Format, {self},
};
use crate::target::{Connection, Fallback, Target};

/// A dead host takes up its place for seconds, and a rack of them should cost that only once.
const LOGINS_AT_ONCE: usize = 128;

#[derive(clap::Args)]
pub struct Args {
    /// List the hosts of every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Only hosts whose labels match, such as role=worker
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Do not log in to the hosts to see that they are alive; go by the manager's last checks
    #[arg(long)]
    no_login: bool,
    /// Print the objects in this format, as they are stored
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    leases: LeaseNamespace,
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
    let liveness = liveness::check(&target, &args.leases, Part::Ssh, &hosts).await;
    liveness.say_first(args.output.is_none())?;
    if let Some(format) = args.output {
        hosts.iter_mut().for_each(|host| host.metadata.managed_fields = None);
        return output::print(format.render(&json!({"apiVersion": "v1", "kind": "List", "items": hosts}))?);
    }
    if hosts.is_empty() {
        let place = if args.all_namespaces { "any namespace".to_owned() } else { format!("namespace {namespace}") };
        output::note(format_args!("No hosts found in {place}; `rudderpost host add` adds some."));
        return Ok(());
    }
    let contact = async |host| if args.no_login { Contact::NotTried } else { standing::contact(&target, host).await };
    let contacts: Vec<_> = stream::iter(&hosts).map(contact).buffered(LOGINS_AT_ONCE).collect().await;
    let is_unasked = |(host, contact): (&SSHHost, &Contact)| *contact == Contact::NotTried && host.is_true(READY);
    let mut machines = Vec::new();
    if std::iter::zip(&hosts, &contacts).any(is_unasked) {
        let why = if args.no_login { "" } else { ", since their Secrets cannot be read" };
        output::note(format_args!("Hosts are shown as the manager last saw them{why}. It checks every 5 minutes."));
        machines = list_machines(&target, Some(namespace).filter(|_| !args.all_namespaces)).await;
    }
    let judged = std::iter::zip(&hosts, &contacts).map(|(host, contact)| {
        let machine = machines.iter().find(|machine| is_on(machine, host));
        row(host, standing::judge(host, machine, contact, liveness.state != ManagerState::NotRunning))
    });
    let header = ["NAMESPACE", "NAME", "ADDRESS", "ROLE", "STATE", "CLUSTER", "MACHINE", "MESSAGE"].map(str::to_owned);
    let rows = std::iter::once(header).chain(judged);
    let rows: Vec<_> = rows.map(|row| row[usize::from(!args.all_namespaces)..].to_vec()).collect();
    output::print(output::table(&rows))
}

/// They only add evidence, and a user who looks after hosts need not be allowed to see them.
async fn list_machines(target: &Target, namespace: Option<&str>) -> Vec<Machine> {
    let client = target.client.clone();
    let api = namespace.map_or_else(|| Api::all(client.clone()), |it| Api::namespaced(client.clone(), it));
    api.list(&ListParams::default()).await.map(|list| list.items).unwrap_or_default()
}

fn is_on(machine: &Machine, host: &SSHHost) -> bool {
    let server = &machine.spec.infrastructure_ref;
    machine.metadata.namespace == host.metadata.namespace
        && server.is::<SSHMachine>()
        && host.spec.claim.as_ref().is_some_and(|claim| claim.machine == server.name)
}

fn row(host: &SSHHost, standing: Standing) -> [String; 8] {
    let cell = |text: Option<&str>| text.unwrap_or("-").to_owned();
    let claim = host.spec.claim.as_ref();
    let port = Some(enrolment::port_of(host)).filter(|port| *port != enrolment::SSH_PORT);
    [
        cell(host.metadata.namespace.as_deref()),
        host.name().to_owned(),
        Address { host: host.spec.address.clone(), port }.to_string(),
        cell(host.label(ROLE)),
        standing.state,
        cell(claim.map(|claim| claim.cluster.as_str())),
        cell(claim.map(|claim| claim.machine.as_str())),
        standing.message.lines().next().unwrap_or_default().to_owned(),
    ]
}
