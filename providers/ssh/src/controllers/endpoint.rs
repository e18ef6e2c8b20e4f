//! A control-plane endpoint that is a host's own address ties the control plane to that host.

use std::net::IpAddr;

use rudderpost_api::core::Cluster;

use crate::api::SSHHost;

/// The name or address in the cluster's endpoint.
pub fn of(cluster: &Cluster) -> Option<&str> {
    cluster.spec.control_plane_endpoint.as_ref()?.host.as_deref()
}

/// Whether `endpoint` is the host's address or name. The host's other addresses do not count: a virtual IP is one
/// of them while the host happens to hold it.
pub fn is_at(endpoint: &str, host: &SSHHost) -> bool {
    let facts = host.facts();
    let own = [
        Some(host.spec.address.as_str()),
        host.spec.node_address.as_deref(),
        facts.and_then(|facts| facts.address.as_deref()),
        facts.map(|facts| facts.hostname.as_str()),
    ];
    own.into_iter().flatten().any(|address| match (address.parse::<IpAddr>(), endpoint.parse::<IpAddr>()) {
        (Ok(address), Ok(endpoint)) => address == endpoint,
        _ => address.trim_end_matches('.').eq_ignore_ascii_case(endpoint.trim_end_matches('.')),
    })
}
