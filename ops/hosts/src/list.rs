//! The hosts of the pool, and the current state of each.

use anyhow::Result;
use futures::{StreamExt, stream};
use kube::api::{Api, ListParams};
use rudderpost_api::Conditioned;
use rudderpost_api::condition::READY;
use rudderpost_api::core::Machine;
use rudderpost_ops_inspect::liveness;
use rudderpost_ops_inspect::liveness::{Liveness, ManagerState};
use rudderpost_ops_management::{Namespaced, Target};
use rudderpost_ops_providers::Provider;
use rudderpost_ssh::api::{SSHHost, SSHMachine};

use super::live_state;
pub use super::live_state::LiveState;
use super::live_state::LoginResult;

/// A dead host takes up its place for seconds, and a rack of them should cost that only once.
const LOGINS_AT_ONCE: usize = 128;

pub struct Query {
    pub all_namespaces: bool,
    pub selector: Option<String>,
    pub lease_namespace: String,
}

impl Query {
    fn api<K: Namespaced>(&self, target: &Target) -> Api<K> {
        if self.all_namespaces { Api::all(target.client.clone()) } else { target.api(&target.namespace) }
    }
}

/// The hosts as they are stored, and whether a manager keeps their status current.
pub async fn list(target: &Target, query: &Query) -> Result<(Vec<SSHHost>, Liveness)> {
    let params = ListParams { label_selector: query.selector.clone(), ..Default::default() };
    let mut hosts = query.api::<SSHHost>(target).list(&params).await.map_err(|error| target.explain(error))?.items;
    let liveness = liveness::check(target, &query.lease_namespace, Provider::DEFAULT_INFRASTRUCTURE, &hosts).await;
    hosts.iter_mut().for_each(|host| host.metadata.managed_fields = None);
    Ok((hosts, liveness))
}

/// The current state of each host. Unless `no_login`, this logs in to each.
pub async fn live_states(
    target: &Target,
    query: &Query,
    hosts: &[SSHHost],
    liveness: &Liveness,
    no_login: bool,
) -> Vec<LiveState> {
    let contact = async |host| if no_login { LoginResult::NotTried } else { live_state::try_login(target, host).await };
    let contacts: Vec<_> = stream::iter(hosts).map(contact).buffered(LOGINS_AT_ONCE).collect().await;
    let is_unasked =
        |(host, contact): (&SSHHost, &LoginResult)| *contact == LoginResult::NotTried && host.is_true(READY);
    let mut machines = Vec::new();
    if std::iter::zip(hosts, &contacts).any(is_unasked) {
        let why = if no_login { "" } else { ", since their Secrets cannot be read" };
        target.ui.note(format_args!(
            "Hosts are shown as the manager last saw them{why}. The manager checks each host every 5 minutes."
        ));
        // Machines only add evidence, and a user who looks after hosts need not be allowed to list them.
        machines = query.api(target).list(&ListParams::default()).await.map(|list| list.items).unwrap_or_default();
    }
    let judged = std::iter::zip(hosts, &contacts).map(|(host, contact)| {
        let machine = machines.iter().find(|machine| is_on(machine, host));
        live_state::live_state(host, machine, contact, liveness.state != ManagerState::NotRunning)
    });
    judged.collect()
}

fn is_on(machine: &Machine, host: &SSHHost) -> bool {
    let server = &machine.spec.infrastructure_ref;
    machine.metadata.namespace == host.metadata.namespace
        && server.is::<SSHMachine>()
        && host.spec.claim.as_ref().is_some_and(|claim| claim.machine == server.name)
}
