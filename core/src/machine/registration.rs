//! The kubelet's arguments that count only when it registers its Node. After an update, core does what they would have.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Node, Taint};
use rudderpost_api::MetaExt;
use rudderpost_api::bootstrap::KubeadmConfigSpec;
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{AddressType, Machine};
use rudderpost_jinja as jinja;
use rudderpost_jinja::Variables;
use rudderpost_kubeadm::reconfiguration::node_settings;
use rudderpost_runtime::metadata;

/// With `--cloud-provider=external` the kubelet leaves this for the cloud's controller to take off.
const CLOUD_TAINT: &str = "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule";

#[derive(Debug, Default, PartialEq)]
pub struct Registration {
    labels: BTreeMap<String, String>,
    taints: Vec<Taint>,
}

impl Registration {
    /// The error says why an argument's Jinja cannot be expanded.
    pub fn of(config: &ProviderObject, machine: &Machine) -> Result<Self, String> {
        let spec: KubeadmConfigSpec = config.field("/spec").unwrap_or_default();
        let arguments = node_settings(&spec).node_registration.unwrap_or_default().kubelet_extra_args;
        let entries = |name: &str| -> Result<Vec<String>, String> {
            let text = match arguments.iter().find(|argument| argument.name == name).map(|it| it.value.as_str()) {
                Some(text) if text.contains('{') => {
                    jinja::render(&format!("## template: jinja\n{text}"), &variables(machine))?
                }
                text => text.unwrap_or_default().to_owned(),
            };
            Ok(text.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(str::to_owned).collect())
        };
        let mut taints = entries("register-with-taints")?;
        taints.extend((entries("cloud-provider")? == ["external"]).then(|| CLOUD_TAINT.to_owned()));
        Ok(Self {
            labels: entries("node-labels")?.iter().map(|entry| key_and_value(entry)).collect(),
            taints: taints.iter().filter_map(|entry| taint(entry)).collect(),
        })
    }

    /// Only a taint that is new is added: one that the Node began with may have been meant to be taken off.
    pub fn apply(&self, before: &Self, node: &mut Node) {
        if let Some(labels) = &mut node.metadata.labels {
            labels.retain(|key, _| self.labels.contains_key(key) || !before.labels.contains_key(key));
        }
        self.labels.iter().for_each(|(key, value)| metadata::set_label(&mut node.metadata, key, value));

        let added = || self.taints.iter().filter(|taint| !before.taints.contains(taint));
        let removed = || before.taints.iter().filter(|taint| !self.taints.contains(taint));
        if added().chain(removed()).next().is_some() {
            let taints = node.spec.get_or_insert_default().taints.get_or_insert_default();
            taints.retain(|own| !added().chain(removed()).any(|it| (&it.key, &it.effect) == (&own.key, &own.effect)));
            taints.extend(added().cloned());
        }
    }

    pub fn labels_missing_from(&self, node: &Node) -> Vec<&str> {
        let missing = self.labels.iter().filter(|(key, value)| node.label(key) != Some(value));
        missing.map(|(key, _)| key.as_str()).collect()
    }
}

fn key_and_value(entry: &str) -> (String, String) {
    let (key, value) = entry.split_once('=').unwrap_or((entry, ""));
    (key.trim().into(), value.trim().into())
}

/// `key=value:Effect`, or `key:Effect`.
fn taint(entry: &str) -> Option<Taint> {
    let (pair, effect) = entry.rsplit_once(':')?;
    let (key, value) = key_and_value(pair);
    Some(Taint { key, value: Some(value).filter(|it| !it.is_empty()), effect: effect.into(), time_added: None })
}

/// What the provider has expanded the same arguments with on the server.
fn variables(machine: &Machine) -> Variables {
    let status = machine.status.clone().unwrap_or_default();
    let hostname = status.addresses.iter().find(|it| it.type_ == AddressType::Hostname).map(|it| it.address.as_str());
    let provider_id = machine.spec.provider_id.as_ref().map(ToString::to_string).unwrap_or_default();
    Variables {
        hostname: hostname.or(machine.node_name()).unwrap_or_default().into(),
        machine_id: status.node_info.map(|info| info.machine_id).unwrap_or_default(),
        instance_id: provider_id.rsplit('/').next().unwrap_or_default().into(),
        provider_id,
        node_address: machine.internal_addresses().next().map(str::to_owned),
        second_node_address: machine.internal_addresses().nth(1).and_then(|address| address.parse().ok()),
        failure_domain: status.failure_domain,
    }
}

#[cfg(test)]
mod tests {
    use kube::core::{ApiResource, DynamicObject};
    use rudderpost_api::bootstrap::KubeadmConfig;
    use rudderpost_api::contract::Contract;
    use serde_json::json;

    use super::*;
    use crate::fixtures::{machine, node};

    fn registration(labels: &str, taints: &str) -> Result<Registration, String> {
        let arguments =
            json!([{"name": "node-labels", "value": labels}, {"name": "register-with-taints", "value": taints}]);
        let spec = json!({"joinConfiguration": {"nodeRegistration": {"kubeletExtraArgs": arguments}}});
        let resource = ApiResource::erase::<KubeadmConfig>(&());
        let object = DynamicObject::new("m", &resource).data(json!({"spec": spec}));
        let machine = machine("m", json!({"status": {"failureDomain": "rack1"}}));
        Registration::of(&ProviderObject::new(resource, Contract::V1Beta2, object), &machine)
    }

    #[test]
    fn a_node_gets_what_a_new_one_would_register_with_and_keeps_what_others_gave_it() {
        let before = registration("old=1,tier=a", "gone=1:NoSchedule,at-start:NoExecute").unwrap();
        let labels = "tier=b, rack={{ ds.meta_data.failure_domain }}";
        let after = registration(labels, "at-start:NoExecute,gpu=yes:NoSchedule").unwrap();
        let taint = |key: &str| json!({"key": key, "effect": "NoSchedule"});
        let mut node = node(json!({
            "metadata": {"labels": {"old": "1", "tier": "a", "theirs": ""}},
            "spec": {"taints": [taint("gone"), taint("theirs")]},
        }));
        assert_eq!(after.labels_missing_from(&node), ["rack", "tier"]);
        after.apply(&before, &mut node);
        assert_eq!(json!(node.metadata.labels), json!({"rack": "rack1", "theirs": "", "tier": "b"}));
        let gpu = json!({"key": "gpu", "value": "yes", "effect": "NoSchedule"});
        assert_eq!(json!(node.spec.unwrap().taints), json!([taint("theirs"), gpu]));
        assert!(registration("a={{ unknown }}", "").is_err());
    }
}
