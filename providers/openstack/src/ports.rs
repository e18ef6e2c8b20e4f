//! Neutron's ports: a server's, and the one that reserves the virtual IP. The mark is their description, because a
//! port cannot be created with a tag.

use rudderpost_vm::http::Method;
use rudderpost_vm::{DesiredEndpoint, DesiredVm, EndpointState, Fault, OwnerId, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::OpenStack;
use crate::api::VirtualIp;
use crate::client::{Client, Collection, Resource};

#[derive(Deserialize)]
pub struct Port {
    pub id: String,
    pub name: String,
    description: String,
    /// The ID of its server, or empty.
    pub device_id: String,
}

#[derive(Deserialize)]
struct Network {
    id: String,
    port_security_enabled: Option<bool>,
}

#[derive(Deserialize)]
struct FloatingIp {
    id: String,
    port_id: Option<String>,
}

pub async fn marked(client: &Client, owner: &OwnerId) -> Result<Vec<Port>> {
    let mut ports: Vec<Port> = client.list(Collection::PORTS, &[], &[("description", &owner.mark())]).await?;
    // Neutron ignores a filter that it does not know.
    ports.retain(|port| port.description == owner.mark());
    Ok(ports)
}

pub async fn delete(client: &Client, owner: &OwnerId) -> Result<()> {
    for port in marked(client, owner).await? {
        client.delete(Collection::PORTS, &port.id).await?;
    }
    Ok(())
}

/// The ports that a server needs, in the form in which they are asked for. Nothing is created yet.
pub async fn wanted(client: &Client, vm: &DesiredVm<OpenStack>, virtual_ip: Option<&VirtualIp>) -> Result<Vec<Value>> {
    let (project, mut groups, mut ports) = (client.project().await?, Vec::new(), Vec::new());
    for name in &vm.settings.security_groups {
        groups
            .push(client.resolve::<Resource>(Collection::SECURITY_GROUPS, name, &[("project_id", &project)]).await?.id);
    }
    let shared = match virtual_ip.filter(|_| vm.is_control_plane) {
        Some(it) => Some((client.resolve::<Resource>(Collection::NETWORKS, &it.network, &[]).await?.id, it)),
        None => None,
    };
    for (index, name) in vm.settings.networks.iter().enumerate() {
        let network: Network = client.resolve(Collection::NETWORKS, name, &[]).await?;
        let name = format!("{}-{index}", vm.name);
        let mut port = json!({"name": name, "description": vm.owner.mark(), "network_id": network.id});
        if network.port_security_enabled != Some(false) {
            if !groups.is_empty() {
                port["security_groups"] = json!(groups);
            }
            if let Some((_, it)) = shared.as_ref().filter(|(id, _)| *id == network.id) {
                port["allowed_address_pairs"] = json!([{"ip_address": it.address}]);
            }
        }
        ports.push(port);
    }
    match shared {
        Some((id, it)) if ports.iter().all(|port| port["network_id"] != id) => Err(Fault::settings(format!(
            "a control plane server must be on {}, the virtual IP's network; add it to the machine template's networks",
            it.network
        ))),
        _ => Ok(ports),
    }
}

/// Creates the ports that are missing, and returns the IDs of all.
pub async fn ensure(client: &Client, owner: &OwnerId, wanted: Vec<Value>) -> Result<Vec<String>> {
    let (present, mut ids) = (marked(client, owner).await?, Vec::new());
    for port in wanted {
        ids.push(match present.iter().find(|it| port["name"] == it.name) {
            Some(present) => present.id.clone(),
            None => client.create(Collection::PORTS, "port", port).await?,
        });
    }
    Ok(ids)
}

/// The endpoint's host, if that is not the virtual IP itself.
fn floating_host<'a>(desired: &'a DesiredEndpoint, virtual_ip: &VirtualIp) -> Option<&'a str> {
    desired.host.as_deref().filter(|host| *host != virtual_ip.address && host.parse::<std::net::Ipv4Addr>().is_ok())
}

async fn floating_ip(client: &Client, host: &str) -> Result<Option<FloatingIp>> {
    Ok(client.list(Collection::FLOATING_IPS, &[], &[("floating_ip_address", host)]).await?.pop())
}

pub async fn endpoint(client: &Client, desired: &DesiredEndpoint, virtual_ip: &VirtualIp) -> Result<EndpointState> {
    let Some(port) = marked(client, &desired.owner).await?.pop() else { return Ok(EndpointState::Absent) };
    if let Some(host) = floating_host(desired, virtual_ip)
        && floating_ip(client, host).await?.and_then(|it| it.port_id) != Some(port.id)
    {
        return Ok(EndpointState::Incomplete);
    }
    Ok(EndpointState::Complete(virtual_ip.address.clone()))
}

pub async fn build_endpoint(client: &Client, desired: &DesiredEndpoint, virtual_ip: &VirtualIp) -> Result<()> {
    let network: Resource = client.resolve(Collection::NETWORKS, &virtual_ip.network, &[]).await?;
    let port = json!({
        "name": desired.name,
        "description": desired.owner.mark(),
        "network_id": network.id,
        "fixed_ips": [{"ip_address": virtual_ip.address}],
    });
    let ports = ensure(client, &desired.owner, vec![port]).await?;
    let Some(host) = floating_host(desired, virtual_ip) else { return Ok(()) };
    let refusal = match floating_ip(client, host).await? {
        Some(FloatingIp { id, port_id }) if port_id.as_ref().is_none_or(|port| ports.contains(port)) => {
            let change = json!({"floatingip": {"port_id": ports.first()}});
            return client.call(Method::PUT, (Collection::FLOATING_IPS, &[&id]), &[], Some(&change)).await.map(drop);
        }
        Some(_) => format!("the floating IP {host} is in use by another port"),
        None => format!("the endpoint {host} is neither virtualIP.address nor a floating IP of this project"),
    };
    Err(Fault::refused(refusal))
}
