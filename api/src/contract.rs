//! How core reads any provider's objects, without knowing their types.

use crate::operation::VersionObstacle;
use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::core::{ApiResource, DynamicObject, GroupVersionKind, Version};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::core::MachineAddress;
use crate::meta::{ApiEndpoint, FailureDomain, ObjectRef, VersionCount};
use crate::operation::{Kind, ReplacementPolicy, UpdatePolicy, UpdateProgress};
use crate::{Condition, Conditioned, KubernetesVersion, ProviderId, labels};

/// Decides which fields of a provider's object mean what. It is independent of the object's own API version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contract {
    V1Beta1,
    V1Beta2,
}

/// The name of the CRD that serves a reference.
pub fn crd_name(reference: &ObjectRef) -> String {
    format!("{}.{}", resource(reference, "").plural, reference.api_group)
}

/// From the labels of a reference's CRD: its contract and the API to call. `None` if it declares no contract.
pub fn resolve(reference: &ObjectRef, crd_labels: &BTreeMap<String, String>) -> Option<(Contract, ApiResource)> {
    [(Contract::V1Beta2, labels::CONTRACT_V1BETA2), (Contract::V1Beta1, labels::CONTRACT_V1BETA1)].into_iter().find_map(
        |(contract, label)| {
            let versions = crd_labels.get(label)?.split('_').filter(|version| !version.is_empty());
            let newest = versions.max_by_key(|version| Version::parse(version).priority())?;
            Some((contract, resource(reference, newest)))
        },
    )
}

/// The contract that one version of a CRD follows.
pub fn of_version(version: &str, crd_labels: &BTreeMap<String, String>) -> Contract {
    let lists = |label| crd_labels.get(label).is_some_and(|all| all.split('_').any(|it| it == version));
    if lists(labels::CONTRACT_V1BETA1) && !lists(labels::CONTRACT_V1BETA2) {
        Contract::V1Beta1
    } else {
        Contract::V1Beta2
    }
}

pub fn resource(reference: &ObjectRef, version: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(&reference.api_group, version, &reference.kind))
}

/// An infrastructure, bootstrap or control-plane object, or a template for one. A field of the wrong type reads as
/// unset.
#[derive(Clone, Debug)]
pub struct ProviderObject {
    pub resource: ApiResource,
    pub contract: Contract,
    pub object: DynamicObject,
    conditions: Vec<Condition>,
}

impl ProviderObject {
    pub fn new(resource: ApiResource, contract: Contract, object: DynamicObject) -> Self {
        let listed = ["/status/v1beta2/conditions", "/status/conditions"]
            .iter()
            .find_map(|path| object.data.pointer(path)?.as_array());
        let conditions = listed.into_iter().flatten().filter_map(read_condition).collect();
        Self { resource, contract, object, conditions }
    }

    pub fn metadata(&self) -> &ObjectMeta {
        &self.object.metadata
    }

    pub fn reference(&self) -> ObjectRef {
        ObjectRef {
            api_group: self.resource.group.clone(),
            kind: self.resource.kind.clone(),
            name: self.object.metadata.name.clone().unwrap_or_default(),
        }
    }

    /// The value at a JSON pointer, such as `/spec/version`.
    pub fn field<T: DeserializeOwned>(&self, pointer: &str) -> Option<T> {
        T::deserialize(self.object.data.pointer(pointer)?).ok()
    }

    fn text(&self, pointer: &str) -> Option<String> {
        self.field(pointer).filter(|text: &String| !text.is_empty())
    }

    fn by_contract<T: DeserializeOwned>(&self, current: &str, legacy: &str) -> Option<T> {
        self.field(if self.contract == Contract::V1Beta2 { current } else { legacy })
    }

    /// For an infrastructure cluster or machine.
    pub fn provisioned(&self) -> bool {
        self.by_contract("/status/initialization/provisioned", "/status/ready").unwrap_or(false)
    }

    /// For a bootstrap config: its Secret's name, once it says that the Secret exists.
    pub fn data_secret_name(&self) -> Option<String> {
        let created = self.by_contract("/status/initialization/dataSecretCreated", "/status/ready").unwrap_or(false);
        self.text("/status/dataSecretName").filter(|_| created)
    }

    pub fn control_plane_initialized(&self) -> bool {
        self.by_contract("/status/initialization/controlPlaneInitialized", "/status/initialized").unwrap_or(false)
    }

    /// For an infrastructure cluster or a control plane: its endpoint, if that is complete.
    pub fn control_plane_endpoint(&self) -> Option<ApiEndpoint> {
        self.field("/spec/controlPlaneEndpoint").filter(|endpoint: &ApiEndpoint| endpoint.authority().is_some())
    }

    /// For an infrastructure cluster, sorted by name.
    pub fn failure_domains(&self) -> Vec<FailureDomain> {
        let mut domains: Vec<FailureDomain> = match self.contract {
            Contract::V1Beta2 => self.field("/status/failureDomains").unwrap_or_default(),
            Contract::V1Beta1 => {
                let by_name: BTreeMap<String, Value> = self.field("/status/failureDomains").unwrap_or_default();
                let named = |(name, domain): (String, Value)| FailureDomain {
                    name,
                    control_plane: Some(domain["controlPlane"] == true),
                    attributes: serde_json::from_value(domain["attributes"].clone()).unwrap_or_default(),
                };
                by_name.into_iter().map(named).collect()
            }
        };
        domains.sort_by(|a, b| a.name.cmp(&b.name));
        domains
    }

    pub fn provider_id(&self) -> Option<ProviderId> {
        self.text("/spec/providerID").map(ProviderId::new)
    }

    /// For an infrastructure machine. Entries that a Machine could not hold are left out.
    pub fn addresses(&self) -> Vec<MachineAddress> {
        let listed: Vec<Value> = self.field("/status/addresses").unwrap_or_default();
        let readable = listed.into_iter().filter_map(|entry| serde_json::from_value::<MachineAddress>(entry).ok());
        readable.filter(|entry| !entry.address.is_empty()).collect()
    }

    /// For an infrastructure machine: where it was really placed.
    pub fn failure_domain(&self) -> Option<String> {
        self.text("/status/failureDomain").or_else(|| self.text("/spec/failureDomain"))
    }

    pub fn interruptible(&self) -> bool {
        self.field("/status/interruptible").unwrap_or(false)
    }

    /// For an infrastructure template. It is in the spec, because losing it with the status would replace Machines.
    pub fn update_policy(&self) -> UpdatePolicy {
        self.field("/spec/updatePolicy").unwrap_or_default()
    }

    /// For an infrastructure template: whether replacing a Machine that has failed its health check needs approval.
    pub fn unhealthy_replacement(&self) -> ReplacementPolicy {
        self.field("/spec/unhealthyReplacement").unwrap_or_default()
    }

    /// For an infrastructure machine: whether it supports this operation.
    pub fn offers(&self, kind: Kind) -> bool {
        self.field::<Vec<String>>("/status/operations").is_some_and(|all| all.contains(&format!("{kind:?}")))
    }

    /// For an infrastructure machine: why its server cannot be upgraded to some Kubernetes versions.
    pub fn version_obstacles(&self) -> Vec<VersionObstacle> {
        self.field("/status/versionObstacles").unwrap_or_default()
    }

    /// For an infrastructure machine: its progress with the update with this ID.
    pub fn update_progress(&self, id: &str) -> Option<UpdateProgress> {
        self.field("/status/update").filter(|update_progress: &UpdateProgress| update_progress.id == id)
    }

    /// For a control plane: whether it runs without Machines.
    pub fn externally_managed(&self) -> bool {
        self.field("/status/externalManagedControlPlane").unwrap_or(false)
    }

    pub fn desired_version(&self) -> Option<KubernetesVersion> {
        self.field("/spec/version")
    }

    /// For a control plane: the versions that it runs.
    pub fn versions(&self) -> Vec<VersionCount> {
        let lowest = || Some(vec![VersionCount { version: self.text("/status/version")?, replicas: None }]);
        self.field("/status/versions").or_else(lowest).unwrap_or_default()
    }

    pub fn desired_replicas(&self) -> Option<i32> {
        self.field("/spec/replicas")
    }

    pub fn replicas(&self) -> Option<i32> {
        self.field("/status/replicas")
    }

    pub fn ready_replicas(&self) -> Option<i32> {
        self.field("/status/readyReplicas")
    }

    pub fn up_to_date_replicas(&self) -> Option<i32> {
        self.by_contract("/status/upToDateReplicas", "/status/updatedReplicas")
    }

    pub fn available_replicas(&self) -> Option<i32> {
        match self.contract {
            Contract::V1Beta2 => self.field("/status/availableReplicas"),
            Contract::V1Beta1 => {
                let unavailable = self.field("/status/unavailableReplicas").unwrap_or(0);
                Some(self.desired_replicas()?.saturating_sub(unavailable).max(0))
            }
        }
    }
}

impl Conditioned for ProviderObject {
    fn conditions(&self) -> &[Condition] {
        &self.conditions
    }

    fn observed_generation(&self) -> Option<i64> {
        self.field("/status/observedGeneration")
    }
}

/// Older providers leave out the reason and the message, or write reasons that our own schemas would refuse.
fn read_condition(value: &Value) -> Option<Condition> {
    let text = |key: &str| value[key].as_str().unwrap_or_default();
    let status: crate::ConditionStatus = serde_json::from_value(value["status"].clone()).ok()?;
    let type_ = value["type"].as_str()?;
    let word = text("reason").trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    let mut reason: String = word.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(1024).collect();
    if reason.is_empty() {
        reason = if status == true.into() { type_ } else { "NoReasonReported" }.to_owned();
    }
    let mut condition = Condition::new(type_, status, &reason).with_message(text("message"));
    if let Ok(time) = text("lastTransitionTime").parse() {
        condition.last_transition_time = Time(time);
    }
    condition.observed_generation = value["observedGeneration"].as_i64();
    Some(condition)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn reference() -> ObjectRef {
        ObjectRef { api_group: "example.com".into(), kind: "ProxyCluster".into(), name: "a".into() }
    }

    fn object(contract: Contract, data: Value) -> ProviderObject {
        let resource = resource(&reference(), "v1");
        ProviderObject::new(resource.clone(), contract, DynamicObject::new("a", &resource).data(data))
    }

    fn resolved(current: &str, legacy: &str) -> Option<(Contract, String)> {
        let labels = [(labels::CONTRACT_V1BETA2, current), (labels::CONTRACT_V1BETA1, legacy)];
        let labels = labels.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        resolve(&reference(), &labels).map(|(contract, resource)| (contract, resource.version))
    }

    #[test]
    fn takes_the_newest_contract_and_its_highest_version() {
        assert_eq!(crd_name(&reference()), "proxyclusters.example.com");
        assert_eq!(resolved("v1beta1_v1_v1alpha9", "v2"), Some((Contract::V1Beta2, "v1".into())));
        assert_eq!(resolved("", "v1alpha10_v1alpha9"), Some((Contract::V1Beta1, "v1alpha10".into())));
        assert_eq!(resolved("", ""), None);
    }

    #[test]
    fn reads_only_the_fields_of_its_own_contract() {
        let legacy = json!({"status": {"ready": true, "failureDomains": {"b": {}, "a": {"controlPlane": true}}}});
        assert!(!object(Contract::V1Beta2, legacy.clone()).provisioned());
        let legacy = object(Contract::V1Beta1, legacy);
        assert!(legacy.provisioned());
        let domains: Vec<_> = legacy.failure_domains().into_iter().map(|d| (d.name, d.control_plane)).collect();
        assert_eq!(domains, [("a".into(), Some(true)), ("b".into(), Some(false))]);
    }

    #[test]
    fn a_secret_name_counts_only_once_the_secret_exists() {
        let config =
            |created| json!({"status": {"dataSecretName": "s", "initialization": {"dataSecretCreated": created}}});
        assert_eq!(object(Contract::V1Beta2, config(false)).data_secret_name(), None);
        assert_eq!(object(Contract::V1Beta2, config(true)).data_secret_name().unwrap(), "s");
    }

    #[test]
    fn repairs_the_reasons_of_older_providers() {
        let provider = object(
            Contract::V1Beta1,
            json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}], "v1beta2": {"conditions": [
                {"type": "Ready", "status": "True"},
                {"type": "A", "status": "False"},
                {"type": "B", "status": "False", "reason": "Waiting @ Machine/a"},
            ]}}}),
        );
        let reasons: Vec<_> = provider.conditions().iter().map(|condition| condition.reason.as_str()).collect();
        assert_eq!(reasons, ["Ready", "NoReasonReported", "WaitingMachinea"]);
    }
}
