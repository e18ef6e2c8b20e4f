//! Where the members of an external etcd are, going by the URLs that the API servers use.

use std::collections::BTreeMap;
use std::net::IpAddr;

use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;

use crate::HostAddresses;
use crate::dial::CLIENT_PORT;

pub fn host_and_port(endpoint: &str) -> Option<(String, u16)> {
    let url = endpoint.parse::<http::Uri>().ok()?;
    Some((url.host()?.trim_matches(['[', ']']).to_owned(), url.port_u16().unwrap_or(CLIENT_PORT)))
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Whether one of the endpoints is at this Machine's own address. A loopback address may be a proxy's.
pub fn has_endpoint_on(endpoints: &[String], machine: &Machine) -> bool {
    endpoints.iter().filter_map(|it| host_and_port(it)).any(|(host, _)| machine.has_address(&host))
}

/// Whether each of so many members can be asked for itself, and not only through a proxy or a load balancer.
pub fn reach_each(endpoints: &[String], members: usize) -> bool {
    endpoints.iter().filter_map(|it| host_and_port(it)).filter(|(host, _)| !is_loopback(host)).count() >= members
}

/// A member on a control-plane Machine's server goes by the Machine's name, and any other by its endpoint.
pub fn places(endpoints: &[String], machines: &[&Machine], is_direct: bool) -> BTreeMap<String, HostAddresses> {
    let mut places = BTreeMap::new();
    for (endpoint, (host, port)) in endpoints.iter().filter_map(|it| Some((it, host_and_port(it)?))) {
        let own: Vec<_> = machines.iter().filter(|it| is_loopback(&host) || it.has_address(&host)).collect();
        let addresses = Vec::from_iter((is_direct && !is_loopback(&host)).then(|| host.clone()));
        let external = Some((host, port));
        if own.is_empty() {
            places.insert(endpoint.clone(), HostAddresses { node: None, addresses, external });
            continue;
        }
        for machine in own {
            let mut place = HostAddresses { external: external.clone(), ..HostAddresses::of(machine, is_direct) };
            place
                .addresses
                .extend(addresses.iter().filter(|it| !place.addresses.contains(it)).cloned().collect::<Vec<_>>());
            places.insert(machine.name().to_owned(), place);
        }
    }
    places
}

/// A member away from the Machines goes by its endpoint.
pub fn place_title(key: &str) -> String {
    if key.contains("://") { key.into() } else { format!("Machine {key}") }
}
