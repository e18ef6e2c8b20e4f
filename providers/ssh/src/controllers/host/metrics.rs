//! The metrics about hosts.

use rudderpost_api::condition::READY;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_runtime::{Gauge, Samples};

use crate::api::HostState::{Available, Checking, Claimed, Cleaning, Maintenance, Quarantined, Retained};
use crate::api::SSHHost;

const HOSTS: Gauge = Gauge { name: "ssh_hosts", help: "The number of SSHHosts, by namespace and state." };
const QUARANTINED: Gauge =
    Gauge { name: "ssh_host_quarantined", help: "1 for an SSHHost in quarantine. Other hosts have no series." };

pub fn measure(host: &SSHHost, samples: &mut Samples) {
    let namespace = host.metadata.namespace.as_deref().unwrap_or_default();
    // An empty pool must read as 0, or no rule could compare it.
    for state in [Checking, Available, Claimed, Cleaning, Quarantined, Maintenance, Retained] {
        let labels = [("namespace", namespace), ("state", &format!("{state:?}"))];
        samples.add(HOSTS, &labels, (host.state() == state).into());
    }
    if host.state() == Quarantined {
        let reason = host.condition(READY).map_or("", |ready| &ready.reason);
        samples.add(QUARANTINED, &[("namespace", namespace), ("name", host.name()), ("reason", reason)], 1);
    }
}
