//! The hosts of the pool, and how each stands now.

use anyhow::Result;
use futures::{StreamExt, stream};
use kube::api::{Api, ListParams};
use rudderpost_api::condition::READY;
use rudderpost_api::core::Machine;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_ops_inspect::liveness;
use rudderpost_ops_inspect::liveness::{Liveness, ManagerState};
use rudderpost_ops_management::Target;
use rudderpost_ops_providers::Provider;
use rudderpost_ssh::api::{SSHHost, SSHMachine};

use super::standing;
use super::standing::Contact;
pub use super::standing::Standing;

/// A dead host takes up its place for seconds, and a rack of them should cost that only once.
const LOGINS_AT_ONCE: usize = 128;

pub struct Query {
    pub all_namespaces: bool,
    pub selector: Option<String>,
    pub lease_namespace: String,
}

/// The hosts as they are stored, and whether a manager keeps their status current.
pub async fn list(target: &Target, query: &Query) -> Result<(Vec<SSHHost>, Liveness)> {
    let api: Api<SSHHost> =
        if query.all_namespaces { Api::all(target.client.clone()) } else { target.api(&target.namespace) };
    let params = ListParams { label_selector: query.selector.clone(), ..Default::default() };
    let mut hosts = api.list(&params).await.map_err(|error| target.explain(error))?.items;
    let liveness = liveness::check(target, &query.lease_namespace, Provider::DEFAULT_INFRASTRUCTURE, &hosts).await;
    hosts.iter_mut().for_each(|host| host.metadata.managed_fields = None);
    Ok((hosts, liveness))
}

/// How each of the hosts stands now. Unless `no_login`, this logs in to each.
pub async fn standings(
    target: &Target,
    query: &Query,
    hosts: &[SSHHost],
    liveness: &Liveness,
    no_login: bool,
) -> Vec<Standing> {
    let contact = async |host| if no_login { Contact::NotTried } else { standing::contact(target, host).await };
    let contacts: Vec<_> = stream::iter(hosts).map(contact).buffered(LOGINS_AT_ONCE).collect().await;
    let is_unasked = |(host, contact): (&SSHHost, &Contact)| *contact == Contact::NotTried && host.is_true(READY);
    let mut machines = Vec::new();
    if std::iter::zip(hosts, &contacts).any(is_unasked) {
        let why = if no_login { "" } else { ", since their Secrets cannot be read" };
        target.ui.note(format_args!("Hosts are shown as the manager last saw them{why}. It checks every 5 minutes."));
        machines = list_machines(target, Some(&*target.namespace).filter(|_| !query.all_namespaces)).await;
    }
    let judged = std::iter::zip(hosts, &contacts).map(|(host, contact)| {
        let machine = machines.iter().find(|machine| is_on(machine, host));
        standing::judge(host, machine, contact, liveness.state != ManagerState::NotRunning)
    });
    judged.collect()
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
