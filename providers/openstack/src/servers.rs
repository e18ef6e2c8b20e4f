//! Nova's servers. Names need not be unique, so only the tag identifies the owner of a server.

use std::collections::BTreeMap;

use rudderpost_api::core::AddressType;
use rudderpost_vm::http::{Method, optional};
use rudderpost_vm::{Cause, DesiredVm, Fault, PortsAndDisks, Result, Vm, VmLookup, VmState, user_data};
use serde::Deserialize;
use serde_json::json;

use crate::api::VirtualIp;
use crate::client::{Client, Collection, Resource, exactly_one};
use crate::{OpenStack, ports, volumes};

const MAX_USER_DATA: usize = 65535;

#[derive(Deserialize)]
struct Server {
    id: String,
    status: String,
    #[serde(default)]
    tags: Vec<String>,
    #[serde(default)]
    addresses: BTreeMap<String, Vec<Address>>,
    fault: Option<Failure>,
    #[serde(rename = "OS-EXT-STS:task_state")]
    task_state: Option<String>,
    #[serde(rename = "OS-EXT-AZ:availability_zone")]
    zone: Option<String>,
}

#[derive(Deserialize)]
struct One {
    server: Server,
}

#[derive(Deserialize)]
struct Address {
    addr: String,
    #[serde(rename = "OS-EXT-IPS:type")]
    type_: Option<String>,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

#[derive(Deserialize)]
pub struct Flavor {
    id: String,
    name: String,
    pub vcpus: i64,
    pub ram: i64,
    pub disk: i64,
}

pub async fn flavor(client: &Client, wanted: &str) -> Result<Flavor> {
    let mut all: Vec<Flavor> = client.list(Collection::FLAVORS, &["detail"], &[]).await?;
    let by_id = all.iter().any(|flavor| flavor.id == wanted);
    all.retain(|flavor| if by_id { flavor.id == wanted } else { flavor.name == wanted });
    exactly_one(all, Collection::FLAVORS, wanted)
}

impl Server {
    fn state(&self) -> VmState {
        match self.status.as_str() {
            _ if self.task_state.as_deref() == Some("deleting") => VmState::Deleting,
            "ACTIVE" | "MIGRATING" | "PASSWORD" | "VERIFY_RESIZE" => VmState::Running,
            "SHUTOFF" | "PAUSED" | "SUSPENDED" | "SHELVED" | "SHELVED_OFFLOADED" | "RESCUE" => VmState::Off,
            "ERROR" => {
                let detail = self.fault.as_ref().map_or("no cause was given", |fault| &fault.message);
                let has_no_host = detail.starts_with("No valid host");
                let cause = if has_no_host { Cause::QuotaExceeded } else { Cause::CloudRefused };
                VmState::Failed(Fault::new(cause, format!("Nova reports: {detail}")))
            }
            _ => VmState::Changing,
        }
    }

    fn to_vm(&self) -> Vm {
        let mut vm = Vm::new(&self.id, self.state(), &self.status);
        for address in self.addresses.values().flatten() {
            let is_floating = address.type_.as_deref() == Some("floating");
            vm.add_address(if is_floating { AddressType::ExternalIP } else { AddressType::InternalIP }, &address.addr);
        }
        Vm { failure_domain: self.zone.clone().filter(|zone| !zone.is_empty()), ..vm }
    }
}

async fn get(client: &Client, id: &str) -> Result<Option<Server>> {
    let reply = optional(client.call(Method::GET, (Collection::SERVERS, &[id]), &[], None).await)?;
    reply.map(|reply| Ok(reply.json::<One>()?.server)).transpose()
}

pub async fn find(client: &Client, desired: &DesiredVm<OpenStack>) -> Result<VmLookup> {
    let mark = desired.owner.mark();
    let mut listed: Vec<Server> = client.list(Collection::SERVERS, &["detail"], &[("tags", &mark)]).await?;
    listed.retain(|server| server.tags.contains(&mark));
    // A list lacks the fault of a server that has found no host.
    for server in listed.iter_mut().filter(|server| server.status == "ERROR" && server.fault.is_none()) {
        server.fault = get(client, &server.id).await?.and_then(|server| server.fault);
    }
    let mut found = VmLookup { vms: listed.iter().map(Server::to_vm).collect(), ..Default::default() };
    if found.vms.iter().any(|vm| desired.id.as_ref().is_none_or(|id| vm.id == *id)) {
        return Ok(found);
    }
    // A list leaves out the servers of a cell that is down, where a read of one fails.
    let ports = ports::marked(client, &desired.owner).await?;
    let attached = ports.iter().map(|port| &port.device_id).filter(|id| !id.is_empty());
    for id in desired.id.iter().chain(attached).collect::<std::collections::BTreeSet<_>>() {
        match get(client, id).await? {
            Some(server) if server.status.ends_with("DELETED") || found.vms.iter().any(|vm| vm.id == *id) => {}
            Some(server) if server.tags.contains(&mark) => found.vms.push(server.to_vm()),
            Some(server) => found.foreign_vm = Some(server.id),
            None => {}
        }
    }
    let volumes = volumes::marked(client, desired).await?;
    found.parts = match volumes.iter().find(|volume| volume.is_changing()) {
        Some(volume) => PortsAndDisks::Changing(format!("boot volume {} is in the state {}", volume.id, volume.status)),
        None if ports.is_empty() && volumes.is_empty() => PortsAndDisks::None,
        None => PortsAndDisks::Some,
    };
    Ok(found)
}

/// Every name is looked up first, so that a typo creates nothing.
pub async fn create(
    client: &Client,
    desired: &DesiredVm<OpenStack>,
    virtual_ip: Option<&VirtualIp>,
    data: &str,
) -> Result<()> {
    let (settings, data) = (&desired.settings, user_data::packed(data, MAX_USER_DATA)?);
    let flavor = flavor(client, &settings.flavor).await?;
    let image: Resource = client.resolve(Collection::IMAGES, &settings.image, &[]).await?;
    let ports = ports::wanted(client, desired, virtual_ip).await?;
    let mut server =
        json!({"name": desired.name, "flavorRef": flavor.id, "user_data": data, "tags": [desired.owner.mark()]});
    match &settings.boot_volume {
        None => server["imageRef"] = json!(image.id),
        Some(wanted) => {
            let Some(volume) = volumes::ensure(client, desired, wanted, &image.id).await? else { return Ok(()) };
            server["block_device_mapping_v2"] = json!([{
                "boot_index": 0,
                "uuid": volume,
                "source_type": "volume",
                "destination_type": "volume",
                "delete_on_termination": true,
            }]);
        }
    }
    let ports = ports::ensure(client, &desired.owner, ports).await?;
    server["networks"] = ports.iter().map(|id| json!({"port": id})).collect();
    let optional = [
        ("availability_zone", json!(desired.failure_domain)),
        ("key_name", json!(settings.key_name)),
        ("config_drive", json!(settings.config_drive)),
    ];
    optional.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(name, value)| server[name] = value);
    client.create(Collection::SERVERS, "server", server).await.map(drop)
}
