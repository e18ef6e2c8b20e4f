//! The endpoint: a network load balancer, and a target group of the control plane's instances. Those are read from the
//! cloud, so that a management cluster which has lost its status never empties the group.

use std::collections::BTreeSet;

use rudderpost_vm::http::Method;
use rudderpost_vm::{DesiredEndpoint, EndpointState, Fault, Result, Task};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::LoadBalancer;
use crate::client::{BALANCERS, Client, Collection, INSTANCES, Labels, OWNER, TARGET_GROUPS};
use crate::instances::Instance;

const DEFAULT_TARGET_PORT: i32 = 6443;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource<T> {
    id: String,
    labels: Labels,
    #[serde(flatten)]
    own: T,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    targets: BTreeSet<Target>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Target {
    subnet_id: String,
    address: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Balancer {
    status: String,
    listeners: Vec<Value>,
    attached_target_groups: Vec<Value>,
}

pub struct EndpointResources {
    group: Option<Resource<Group>>,
    balancer: Option<Resource<Balancer>>,
    wanted: BTreeSet<Target>,
}

/// By its label, so that it is found after a change of its name too.
async fn marked<T: Default + DeserializeOwned>(
    client: &Client,
    collection: Collection,
    desired: &DesiredEndpoint,
) -> Result<Option<Resource<T>>> {
    let all: Vec<Resource<T>> = client.list(collection, None).await?;
    Ok(all.into_iter().find(|it| it.labels.get(OWNER) == Some(&desired.owner.mark())))
}

impl EndpointResources {
    pub async fn read(client: &Client, desired: &DesiredEndpoint) -> Result<Self> {
        let (group, balancer) =
            (marked(client, TARGET_GROUPS, desired).await?, marked(client, BALANCERS, desired).await?);
        let instances: Vec<Instance> = client.list(INSTANCES, None).await?;
        let members = instances.iter().filter(|it| it.is_control_plane_of(&desired.owner));
        let members = members.filter_map(|it| it.network_interfaces.first());
        let targets = members
            .map(|it| Target { subnet_id: it.subnet_id.clone(), address: it.primary_v4_address.address.clone() });
        Ok(Self { group, balancer, wanted: targets.filter(|target| !target.address.is_empty()).collect() })
    }

    pub fn endpoint(&self, desired: &DesiredEndpoint) -> EndpointState {
        let (group, balancer) = match (&self.group, &self.balancer) {
            (None, None) => return EndpointState::Absent,
            (Some(group), Some(balancer)) => (group, &balancer.own),
            _ => return EndpointState::Incomplete,
        };
        match (balancer.status.as_str(), balancer.address(desired)) {
            (status @ ("CREATING" | "STARTING" | "STOPPING" | "DELETING"), _) => {
                EndpointState::Changing(format!("the load balancer is {status}"))
            }
            // It is INACTIVE while it has no targets.
            ("ACTIVE" | "INACTIVE", Some(address))
                if group.own.targets == self.wanted && balancer.has_target_group(&group.id) =>
            {
                EndpointState::Complete(address.to_owned())
            }
            _ => EndpointState::Incomplete,
        }
    }

    pub async fn build(self, client: &Client, desired: &DesiredEndpoint, settings: &LoadBalancer) -> Result<Task> {
        let mut new = json!({"folderId": client.folder, "name": desired.name, "labels": {OWNER: desired.owner.mark()}});
        let Some(group) = self.group else {
            new["targets"] = json!(self.wanted);
            return client.change(Method::POST, TARGET_GROUPS, None, Some(new)).await;
        };
        if group.own.targets != self.wanted {
            let change = json!({"updateMask": "targets", "targets": self.wanted});
            return client.change(Method::PATCH, TARGET_GROUPS, Some(&group.id), Some(change)).await;
        }
        let port = settings.target_port.unwrap_or(DEFAULT_TARGET_PORT).to_string();
        // The load balancer has no health check over TLS.
        let check = json!({
            "name": "api",
            "interval": "2s",
            "timeout": "1s",
            "unhealthyThreshold": "2",
            "healthyThreshold": "2",
            "tcpOptions": {"port": port},
        });
        let attachment = json!({"targetGroupId": group.id, "healthChecks": [check]});
        let (verb, body) = match &self.balancer {
            None => {
                // An internal one would close the port to all but itself, and so to the Service `kubernetes`.
                new["type"] = json!("EXTERNAL");
                new["listenerSpecs"] = json!([listener(desired, &port)]);
                new["attachedTargetGroups"] = json!([attachment]);
                (None, Some(new))
            }
            Some(it) if !it.own.has_target_group(&group.id) => {
                (Some(format!("{}:attachTargetGroup", it.id)), Some(json!({"attachedTargetGroup": attachment})))
            }
            Some(it) if it.own.status == "STOPPED" => (Some(format!("{}:start", it.id)), None),
            Some(it) if it.own.address(desired).is_none() => {
                let (id, host) = (&it.id, desired.host.as_deref().unwrap_or("any address"));
                let message = format!("load balancer {id} has no listener on the endpoint ({host}); add a listener");
                return Err(Fault::settings(message));
            }
            Some(_) => return Ok(None),
        };
        client.change(Method::POST, BALANCERS, verb.as_deref(), body).await
    }

    pub async fn delete(self, client: &Client) -> Result<Task> {
        match (self.balancer, self.group) {
            (Some(balancer), _) => client.delete(BALANCERS, &balancer.id).await,
            (None, Some(group)) => client.delete(TARGET_GROUPS, &group.id).await,
            (None, None) => Ok(None),
        }
    }
}

impl Balancer {
    fn address(&self, desired: &DesiredEndpoint) -> Option<&str> {
        let mut addresses = self.listeners.iter().filter_map(|listener| listener["address"].as_str());
        addresses.find(|address| fixed_address(desired).is_none_or(|wanted| wanted == *address))
    }

    fn has_target_group(&self, group: &str) -> bool {
        self.attached_target_groups.iter().any(|attached| attached["targetGroupId"] == group)
    }
}

/// The endpoint's host may also be a name for the address.
fn fixed_address(desired: &DesiredEndpoint) -> Option<&str> {
    desired.host.as_deref().filter(|host| host.parse::<std::net::Ipv4Addr>().is_ok())
}

fn listener(desired: &DesiredEndpoint, target_port: &str) -> Value {
    let mut address = json!({"ipVersion": "IPV4"});
    if let Some(host) = fixed_address(desired) {
        address["address"] = json!(host);
    }
    let port = desired.port.to_string();
    json!({"name": "api", "protocol": "TCP", "port": port, "targetPort": target_port, "externalAddressSpec": address})
}
