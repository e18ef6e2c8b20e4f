//! The names, type and keys of the Secrets that controllers leave for each other, and those that a spec names.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::Value;

use crate::meta::ObjectRef;

/// The type of every generated Secret.
pub const TYPE: &str = "cluster.x-k8s.io/secret";
/// Holds a kubeconfig, or bootstrap data.
pub const VALUE_KEY: &str = "value";
/// Beside bootstrap data: `cloud-config` or `ignition`.
pub const FORMAT_KEY: &str = "format";
pub const CERTIFICATE_KEY: &str = "tls.crt";
pub const PRIVATE_KEY_KEY: &str = "tls.key";

/// What a cluster's Secret is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Purpose {
    Kubeconfig,
    ClusterCa,
    EtcdCa,
    FrontProxyCa,
    ServiceAccount,
    ApiServerEtcdClient,
}

impl Purpose {
    pub const ALL: [Self; 6] = [
        Self::Kubeconfig,
        Self::ClusterCa,
        Self::EtcdCa,
        Self::FrontProxyCa,
        Self::ServiceAccount,
        Self::ApiServerEtcdClient,
    ];

    pub fn secret_name(self, cluster: &str) -> String {
        let suffix = match self {
            Self::Kubeconfig => "kubeconfig",
            Self::ClusterCa => "ca",
            Self::EtcdCa => "etcd",
            Self::FrontProxyCa => "proxy",
            Self::ServiceAccount => "sa",
            Self::ApiServerEtcdClient => "apiserver-etcd-client",
        };
        format!("{cluster}-{suffix}")
    }
}

/// The Secrets and ConfigMaps that a spec may name. No contract says where a provider names them, so this goes by the
/// names of the fields, and some of the results may name nothing.
pub fn named_in(spec: &Value) -> Vec<ObjectRef> {
    let mut found = Vec::new();
    collect_names(spec, "", &mut found);
    found
}

fn collect_names(value: &Value, field: &str, into: &mut Vec<ObjectRef>) {
    let has = |part: &str| field.to_lowercase().contains(part);
    let reference = |name: &str, kind: Option<&str>| match kind {
        Some("ConfigMap") => Some(ObjectRef::to::<ConfigMap>(name)),
        None if has("configmap") => Some(ObjectRef::to::<ConfigMap>(name)),
        Some("Secret") => Some(ObjectRef::to::<Secret>(name)),
        None if has("secret") || has("credential") || has("ref") => Some(ObjectRef::to::<Secret>(name)),
        _ => None,
    };
    match value {
        Value::String(name) => into.extend(reference(name, None)),
        Value::Array(items) => items.iter().for_each(|item| collect_names(item, field, into)),
        Value::Object(fields) => {
            into.extend(value["name"].as_str().and_then(|name| reference(name, value["kind"].as_str())));
            fields.iter().for_each(|(field, value)| collect_names(value, field, into));
        }
        _ => {}
    }
}
