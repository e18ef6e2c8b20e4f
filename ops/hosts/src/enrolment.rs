//! What `host add` writes for each host, given the hosts that exist. Nothing here does I/O.

use std::collections::BTreeMap;
use std::net::IpAddr;

use rudderpost_api::MetaExt;
use rudderpost_ops_management::names::Address;
use rudderpost_ssh::api::{Bastion, Hop, SSHHost, SSHHostSpec};
use rudderpost_ssh::transport::{SSH_PORT, port_or_default};
use secrecy::SecretString;
use serde_json::{Value, json};

use super::destination::Destination;
use super::ssh_config::Route;
use super::{ROLE, WORKER};

/// Followed by the name of an inventory group that the host is in.
pub const GROUP_LABEL: &str = "rudderpost.cluster.x-k8s.io/group.";

/// What tells one SSH server from another, however its address is spelled.
fn server(address: &str, number: Option<i32>) -> (String, u16) {
    (address.parse::<Address>().map_or_else(|_| address.to_owned(), |address| address.host), port_or_default(number))
}

pub fn is_same_bastion(one: &Bastion, other: &Bastion) -> bool {
    one.via.len() == other.via.len() && shares_hop(one, &other.hops(), one.via.len())
}

/// Whether both chains lead through the same servers, up to the one that has `depth` others before it.
pub fn shares_hop(bastion: &Bastion, chain: &[Hop], depth: usize) -> bool {
    let servers =
        |hops: &[Hop]| Some(hops.get(..=depth)?.iter().map(|it| server(&it.address, it.port)).collect::<Vec<_>>());
    servers(chain).is_some() && servers(chain) == servers(&bastion.hops())
}

pub fn default_name(host: &str, port: Option<u16>) -> String {
    let host = host.to_ascii_lowercase().replace(['.', ':', '_'], "-");
    // An IPv6 address may start or end with `::`.
    let pad = |needed: bool| if needed { "0" } else { "" };
    let port = port.filter(|port| *port != SSH_PORT).map(|port| format!("-{port}")).unwrap_or_default();
    format!("{}{host}{}{port}", pad(host.starts_with('-')), pad(host.ends_with('-')))
}

/// What the flags and the inventory say about a host.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub destination: Destination,
    /// The name that the SSHHost must have.
    pub name: Option<String>,
    /// For a host from an inventory, the name that a new SSHHost gets otherwise.
    pub inventory_name: Option<String>,
    pub password: Option<SecretString>,
    pub sudo_password: Option<SecretString>,
    pub labels: BTreeMap<String, String>,
    pub failure_domain: Option<String>,
    pub node_address: Option<IpAddr>,
}

#[derive(Debug, Default)]
pub struct Enrolment {
    pub before: Option<SSHHost>,
    pub after: SSHHost,
}

impl Enrolment {
    /// A known address keeps its object, and every field that the request leaves out.
    pub fn plan(request: &Request, route: &Route, existing: &[SSHHost]) -> Result<Self, String> {
        let name = request.name.clone().or(request.inventory_name.clone());
        let name = name.unwrap_or_else(|| default_name(&request.destination.host, request.destination.port));
        let hop = |it: &Route| Hop {
            address: it.address.clone(),
            port: it.port.map(i32::from),
            user: it.user.clone(),
            host_keys: Vec::new(),
        };
        let bastion = route.bastion.as_ref().map(|_| Bastion::from_hops(route.hops().into_iter().map(hop).collect()));
        let port = route.port.map(i32::from);
        let wanted = server(&route.address, port);
        // Sites behind different bastions may use the same private addresses.
        let is_elsewhere = |host: &SSHHost| match (&host.spec.bastion, &bastion) {
            (Some(old), Some(Some(new))) => !is_same_bastion(old, new) && host.name() != name,
            _ => false,
        };
        let there = existing.iter().filter(|host| server(&host.spec.address, host.spec.port) == wanted);
        let before = there.filter(|host| !is_elsewhere(host)).min_by_key(|host| host.name() != name);
        let mut after = match (before, existing.iter().find(|host| host.name() == name)) {
            (Some(host), _) if request.name.as_ref().is_some_and(|name| name != host.name()) => {
                return Err(format!("it is SSHHost {} already; leave --name out to change that SSHHost", host.name()));
            }
            (Some(host), _) if host.is_deleting() => {
                return Err(format!("SSHHost {} is being deleted; add it again once it is gone", host.name()));
            }
            (Some(host), _) => host.clone(),
            (None, Some(other)) => {
                let address = &other.spec.address;
                return Err(format!(
                    "SSHHost {name} is another host, at {address}. To change that SSHHost, give its address; to add \
                     this host, choose a name with --name"
                ));
            }
            (None, None) if request.inventory_name.is_some() && !request.labels.contains_key(ROLE) => {
                return Err("none of its groups says whether it is a control plane or a worker. Name the groups with \
                            --control-plane-groups and --worker-groups, or give --role"
                    .into());
            }
            (None, None) => {
                let spec = SSHHostSpec { address: route.address.clone(), port, ..Default::default() };
                let mut host = SSHHost::new(&name, spec);
                host.metadata.labels = Some([(ROLE.to_owned(), WORKER.to_owned())].into());
                host
            }
        };
        if let Some(labels) = after.metadata.labels.as_mut().filter(|_| request.inventory_name.is_some()) {
            labels.retain(|key, _| !key.starts_with(GROUP_LABEL));
        }
        if !request.labels.is_empty() {
            after.metadata.labels.get_or_insert_default().extend(request.labels.clone());
        }
        let spec = &mut after.spec;
        spec.user = route.user.clone().or(spec.user.take());
        spec.failure_domain = request.failure_domain.clone().or(spec.failure_domain.take());
        spec.node_address = request.node_address.map(|address| address.to_string()).or(spec.node_address.take());
        if let Some(bastion) = bastion {
            spec.bastion = bastion.and_then(|new| keep_known(new, spec.bastion.as_ref(), existing));
        }
        Ok(Self { before: before.cloned(), after })
    }

    /// A merge patch of the fields that `host add` sets. Only an adoption changes the claim, so one that is made or
    /// released meanwhile stands.
    pub fn patch(&self, before: &SSHHost) -> Value {
        let spec = &self.after.spec;
        let mut patch = json!({
            "metadata": {"uid": before.metadata.uid, "labels": self.after.metadata.labels},
            "spec": {
                "credentialsRef": spec.credentials_ref,
                "user": spec.user,
                "failureDomain": spec.failure_domain,
                "nodeAddress": spec.node_address,
            },
        });
        for key in before.metadata.labels.iter().flat_map(BTreeMap::keys).filter(|key| self.after.label(key).is_none())
        {
            patch["metadata"]["labels"][key] = Value::Null;
        }
        if spec.claim != before.spec.claim {
            patch["spec"]["claim"] = json!(spec.claim);
        }
        if spec.bastion != before.spec.bastion {
            let whole = |it: &Bastion| json!({"address": it.address, "port": it.port, "user": it.user, "hostKeys": it.host_keys, "via": Some(&it.via).filter(|via| !via.is_empty())});
            patch["spec"]["bastion"] = json!(spec.bastion.as_ref().map(whole));
        }
        if before.spec.host_keys.is_empty() {
            // The controller may pin a first key at the same moment.
            patch["metadata"]["resourceVersion"] = json!(before.metadata.resource_version);
            patch["spec"]["hostKeys"] = json!(spec.host_keys);
        }
        patch
    }

    pub fn outcome(&self) -> &'static str {
        match &self.before {
            None => "created",
            Some(before) if *before == self.after => "unchanged",
            Some(_) => "configured",
        }
    }
}

/// A bastion that any host goes through already keeps its pins: only `host trust` changes them.
fn keep_known(new: Bastion, own: Option<&Bastion>, existing: &[SSHHost]) -> Option<Bastion> {
    let chain = new.hops();
    let keep = |(depth, new): (usize, &Hop)| {
        let same_hop = |other: &Bastion| shares_hop(other, &chain, depth).then(|| other.hops().swap_remove(depth));
        if let Some(own) = own.and_then(same_hop) {
            return Hop { user: new.user.clone().or(own.user), ..own };
        }
        let known = existing.iter().filter_map(|host| host.spec.bastion.as_ref()).find_map(same_hop);
        Hop { host_keys: known.map(|known| known.host_keys).unwrap_or_default(), ..new.clone() }
    };
    Bastion::from_hops(chain.iter().enumerate().map(keep).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(destination: &Destination) -> Route {
        let Destination { host, port, user, .. } = destination.clone();
        Route { address: host.to_lowercase(), port, user, ..Default::default() }
    }

    fn plan_via(
        destination: &str,
        bastion: Option<&str>,
        request: &Request,
        existing: &[SSHHost],
    ) -> Result<Enrolment, String> {
        let request = Request { destination: destination.parse().unwrap(), ..request.clone() };
        let bastion = bastion.map(|name| (name != "none").then(|| route(&name.parse().unwrap()).into()));
        Enrolment::plan(&request, &Route { bastion, ..route(&request.destination) }, existing)
    }

    fn plan(destination: &str, request: &Request, existing: &[SSHHost]) -> Result<Enrolment, String> {
        plan_via(destination, None, request, existing)
    }

    fn named(name: &str) -> Request {
        Request { name: Some(name.into()), ..Default::default() }
    }

    fn claimed() -> SSHHost {
        serde_json::from_value(json!({
            "metadata": {"name": "rack1", "labels": {"role": "control-plane", format!("{GROUP_LABEL}old"): "true"}},
            "spec": {
                "address": "192.0.2.1", "user": "ops", "failureDomain": "a", "credentialsRef": {"name": "old"},
                "hostKeys": ["pinned"], "claim": {"id": "1", "machine": "m", "cluster": "c", "phase": "Held"},
                "bastion": {"address": "gate", "user": "jump", "hostKeys": ["gate's"]},
            },
        }))
        .unwrap()
    }

    #[test]
    fn a_new_host_is_a_worker_named_after_its_address() {
        for (destination, name) in [
            ("root@192.0.2.1", "192-0-2-1"),
            ("me@corp@Rack1.example:2222", "rack1-example-2222"),
            ("[::1]:22", "0--1"),
        ] {
            let host = plan(destination, &Request::default(), &[]).unwrap().after;
            assert_eq!((host.name(), host.label(ROLE)), (name, Some("worker")));
        }
    }

    #[test]
    fn adding_again_keeps_the_name_role_user_keys_bastion_and_claim_but_not_the_groups_that_it_left() {
        let labels = [("disk".into(), "ssd".into())].into();
        let request = Request { inventory_name: Some("other".into()), labels, ..Default::default() };
        let enrolment = plan("192.0.2.1:22", &request, &[claimed()]).unwrap();
        assert_eq!(enrolment.after.name(), "rack1");
        let labels = json!({"role": "control-plane", "disk": "ssd", format!("{GROUP_LABEL}old"): null});
        assert_eq!(
            enrolment.patch(&claimed()),
            json!({
                "metadata": {"uid": null, "labels": labels},
                "spec": {"credentialsRef": {"name": "old"}, "user": "ops", "failureDomain": "a", "nodeAddress": null},
            })
        );
    }

    #[test]
    fn one_host_never_gets_two_objects_nor_one_object_another_host() {
        assert!(plan("192.0.2.1", &named("other"), &[claimed()]).unwrap_err().contains("SSHHost rack1 already"));
        assert!(plan("192.0.2.2", &named("rack1"), &[claimed()]).unwrap_err().contains("another host"));
    }

    #[test]
    fn a_known_bastion_keeps_its_pins_and_another_leads_to_other_hosts() {
        let via = |host, bastion, name| plan_via(host, Some(bastion), &named(name), &[claimed()]).unwrap();
        assert_eq!(via("192.0.2.1", "gate:22", "rack1").outcome(), "unchanged");
        assert_eq!(via("192.0.2.2", "gate", "rack2").after.spec.bastion.unwrap().host_keys, ["gate's"]);
        assert_eq!(via("192.0.2.1", "far", "far1").outcome(), "created");
        let bastion = |enrolment: Enrolment| enrolment.patch(&claimed())["spec"].get("bastion").cloned();
        let moved = json!({"address": "far", "port": null, "user": null, "hostKeys": [], "via": null});
        assert_eq!(bastion(via("192.0.2.1", "far", "rack1")), Some(moved));
        assert_eq!(bastion(via("192.0.2.1", "none", "rack1")), Some(Value::Null));
    }
}
