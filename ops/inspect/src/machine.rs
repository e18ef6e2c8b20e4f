//! What `up`, `diagnose` and `fleet status` all conclude about a Machine.

use rudderpost_api::Conditioned;
use rudderpost_api::condition::{NODE_READY, READY};
use rudderpost_ops_management::Flags;
use rudderpost_ops_providers::Provider;
use rudderpost_provider::ServerState;

use crate::tree::{Branch, Role};

/// What kubelet puts in a Node's Ready condition until a network plugin is installed.
const NO_NETWORK: [&str; 2] = ["NetworkPluginNotReady", "cni plugin not initialized"];

/// Whether Nodes have registered, and lack nothing but a CNI. Once one is Ready there is a CNI, and the rest can follow.
pub fn lacks_cni(cluster: &Branch) -> bool {
    let machines = cluster.machines();
    machines.iter().any(|machine| lacks_network(machine)) && !machines.iter().any(|machine| machine.is_true(NODE_READY))
}

pub fn lacks_network(machine: &Branch) -> bool {
    machine
        .condition(NODE_READY)
        .is_some_and(|it| it.is_false() && NO_NETWORK.iter().any(|sign| it.message.contains(sign)))
}

/// The commands that follow a failed bootstrap.
pub fn retry_advice(machine: &Branch, state: ServerState, cluster: &Branch, flags: &Flags) -> String {
    let Flags { rudderpost, kubectl } = flags;
    let name = &machine.reference.name;
    let namespace = machine.dynamic().and_then(|it| it.metadata.namespace.as_deref()).unwrap_or_default();
    let log = match state {
        ServerState::BootstrapImpossible(_) => String::new(),
        _ => format!("`rudderpost logs machine {name} -n {namespace}{rudderpost}` prints the whole log. "),
    };
    // A cluster that got far enough into kubeadm init holds on to its only control-plane Machine.

    let is_only = cluster.child(Role::ControlPlane).is_none_or(|control_plane| control_plane.children.len() < 2);
    let delete = match cluster.is_initialized() && is_only && machine.is_control_plane_machine() {
        true => format!("rudderpost down {} -n {namespace}{rudderpost}", cluster.reference.name),
        false => format!("kubectl{kubectl} -n {namespace} delete machine {name}"),
    };
    format!(
        "{log}This Machine keeps the bootstrap data that it was made with. To try again: correct the host, or apply a \
         corrected manifest with `up`; run `{delete}`; then run `up` once more."
    )
}

/// What a reason of an infrastructure machine means. A third party's provider that uses one of ours means the same.
pub fn server_state(reason: &str) -> Option<ServerState> {
    Provider::all().find_map(|provider| (provider.infrastructure()?.server_state)(reason))
}

/// The state of an infrastructure machine of a built-in provider.
pub fn own_server_state(server: &Branch) -> Option<ServerState> {
    (server.provider()?.infrastructure()?.server_state)(&server.condition(READY)?.reason)
}
