//! Compiles the decoders and encoders of the kinds that most crates read.
//!
//! A crate reuses the generic code that one of its dependencies has compiled. Without this list, which nothing calls,
//! each controller's crate would compile its own copies.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Result, Value};

use crate::bootstrap::{KubeadmConfig, KubeadmConfigTemplate};
use crate::controlplane::KubeadmControlPlane;
use crate::core::{Machine, MachineDeployment, MachineSet};

pub static SHARED: &[fn(Value) -> Result<Value>] = &[
    round_trip::<ConfigMap>,
    round_trip::<KubeadmConfig>,
    round_trip::<KubeadmConfigTemplate>,
    round_trip::<KubeadmControlPlane>,
    round_trip::<Machine>,
    round_trip::<MachineDeployment>,
    round_trip::<MachineSet>,
    round_trip::<Secret>,
];

fn round_trip<K: DeserializeOwned + Serialize>(value: Value) -> Result<Value> {
    serde_json::to_value::<&K>(&serde_json::from_value(value)?)
}
