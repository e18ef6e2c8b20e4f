use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::{apply, model};

const QUANTITY: &str = r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$";

/// An environment variable, as in a Pod.
#[apply(model)]
pub struct EnvVar {
    /// The variable's name.
    pub name: String,
    /// Its value.
    pub value: Option<String>,
    /// Where the kubelet finds the value instead.
    pub value_from: Option<EnvSource>,
}

/// The source of a variable's value. Set one member.
#[apply(model)]
pub struct EnvSource {
    /// A field of the Pod.
    pub field_ref: Option<PodFieldSource>,
    /// A resource request or limit of a container.
    pub resource_field_ref: Option<ResourceSource>,
    /// A key of a ConfigMap. Kubernetes does not let a static Pod refer to one.
    pub config_map_key_ref: Option<KeySource>,
    /// A key of a Secret. Kubernetes does not let a static Pod refer to one.
    pub secret_key_ref: Option<KeySource>,
    /// An entry of an environment file in one of the Pod's volumes.
    pub file_key_ref: Option<EnvFileSource>,
}

/// A field of a Pod.
#[apply(model)]
pub struct PodFieldSource {
    /// The API version that the path is written for. The default is `v1`.
    pub api_version: Option<String>,
    /// The field's path, such as `status.hostIP`.
    pub field_path: String,
}

/// A container's request or limit.
#[apply(model)]
pub struct ResourceSource {
    /// The container. The default is the one that has the variable.
    pub container_name: Option<String>,
    /// Which figure, such as `limits.memory`.
    pub resource: String,
    /// The unit to express it in, such as `1Mi`. The default is 1.
    #[schemars(extend("pattern" = QUANTITY))]
    pub divisor: Option<IntOrString>,
}

/// A key of an object in the workload cluster.
#[apply(model)]
pub struct KeySource {
    /// The object's name.
    #[serde(default)]
    pub name: String,
    /// The key.
    pub key: String,
    /// Whether the container may start without it.
    pub optional: Option<bool>,
}

/// An entry of an environment file.
#[apply(model)]
pub struct EnvFileSource {
    /// The volume that holds the file.
    pub volume_name: String,
    /// The file's path within that volume.
    pub path: String,
    /// The entry's name.
    pub key: String,
    /// Whether the container may start without it.
    #[serde(default)]
    pub optional: bool,
}
