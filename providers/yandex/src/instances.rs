//! Compute Cloud's instances. Labels cannot be searched for, so one is found by its name, which is unique in a folder.

use rudderpost_api::core::AddressType;
use rudderpost_vm::{DesiredVm, Fault, OwnerId, Result, Vm, VmLookup, VmState, user_data};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Yandex;
use crate::api::Zone;
use crate::client::{Client, INSTANCES, Labels, OWNER};

/// On a control-plane instance: the mark of the cluster whose load balancer leads to it.
const CONTROL_PLANE_OF: &str = "rudderpost-control-plane-of";
const MAX_USER_DATA: usize = 256 << 10;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Instance {
    id: String,
    status: String,
    zone_id: String,
    labels: Labels,
    pub network_interfaces: Vec<Interface>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Interface {
    pub subnet_id: String,
    pub primary_v4_address: Address,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Address {
    pub address: String,
    one_to_one_nat: Option<Box<Address>>,
}

impl Instance {
    pub fn is_control_plane_of(&self, cluster: &OwnerId) -> bool {
        self.labels.get(CONTROL_PLANE_OF) == Some(&cluster.mark()) && self.status != "DELETING"
    }

    fn to_vm(&self) -> Vm {
        let state = match self.status.as_str() {
            "RUNNING" => VmState::Running,
            "STOPPED" => VmState::Off,
            "DELETING" => VmState::Deleting,
            "ERROR" => VmState::Failed(Fault::refused("Yandex Cloud reports the state ERROR")),
            // One that has CRASHED is restarted by the cloud.
            _ => VmState::Changing,
        };
        let mut vm = Vm::new(&self.id, state, &self.status);
        for Address { address, one_to_one_nat } in self.network_interfaces.iter().map(|it| &it.primary_v4_address) {
            vm.add_address(AddressType::InternalIP, address);
            one_to_one_nat.iter().for_each(|public| vm.add_address(AddressType::ExternalIP, &public.address));
        }
        Vm { failure_domain: Some(self.zone_id.clone()).filter(|zone| !zone.is_empty()), ..vm }
    }
}

pub async fn find(client: &Client, desired: &DesiredVm<Yandex>) -> Result<VmLookup> {
    let instance: Option<Instance> = match &desired.id {
        Some(id) => client.get(INSTANCES, id).await?,
        None => client.list(INSTANCES, Some(&desired.name)).await?.pop(),
    };
    Ok(match instance {
        Some(instance) if instance.labels.get(OWNER) == Some(&desired.owner.mark()) => VmLookup::vm(instance.to_vm()),
        Some(instance) => VmLookup::foreign_vm(instance.id),
        None => VmLookup::default(),
    })
}

/// The boot disk is made with the instance, and goes with it.
pub fn request(folder: &str, zones: &[Zone], desired: &DesiredVm<Yandex>, data: &str) -> Result<Value> {
    let zone = match &desired.failure_domain {
        Some(name) => zones.iter().find(|zone| zone.name == *name),
        None => zones.get(desired.owner.seed() as usize % zones.len().max(1)),
    };
    let zone = zone.ok_or_else(|| {
        let name = desired.failure_domain.as_deref().unwrap_or_default();
        Fault::settings(format!("the YandexCluster has no zone {name}; add it to spec.zones"))
    })?;
    let (settings, bytes) = (&desired.settings, |gib: i32| (i64::from(gib) << 30).to_string());
    let address =
        if settings.public_ip == Some(true) { json!({"oneToOneNatSpec": {"ipVersion": "IPV4"}}) } else { json!({}) };
    let mut request = json!({
        "folderId": folder,
        "name": desired.name,
        "hostname": desired.name,
        "labels": {OWNER: desired.owner.mark()},
        "zoneId": zone.name,
        "platformId": settings.platform_id.as_deref().unwrap_or("standard-v3"),
        "resourcesSpec": {
            "cores": settings.cores.to_string(),
            "coreFraction": settings.core_fraction.unwrap_or(100).to_string(),
            "memory": bytes(settings.memory_gib),
        },
        "bootDiskSpec": {
            "autoDelete": true,
            "diskSpec": {
                "typeId": settings.disk_type.as_deref().unwrap_or("network-ssd"),
                "size": bytes(settings.disk_gib),
                "imageId": settings.image_id,
            },
        },
        "networkInterfaceSpecs": [
            {"subnetId": zone.subnet_id, "primaryV4AddressSpec": address, "securityGroupIds": settings.security_group_ids},
        ],
        "metadata": {"user-data": user_data::plain(data, MAX_USER_DATA)?},
    });
    if desired.is_control_plane {
        request["labels"][CONTROL_PLANE_OF] = json!(desired.cluster.mark());
    }
    if let Some(account) = &settings.service_account_id {
        request["serviceAccountId"] = json!(account);
    }
    Ok(request)
}
