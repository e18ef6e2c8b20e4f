//! The patches of a ClusterClass.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::crd::any_value;
use crate::meta::{API_VERSION_PATTERN, KIND};
use crate::{apply, choice, model};

/// A change to some of the class's templates.
#[apply(model)]
pub struct ClassPatch {
    /// Its name, for messages.
    #[schemars(length(min = 1, max = 256))]
    pub name: String,
    /// What it is for.
    #[schemars(length(min = 1, max = 1024))]
    pub description: Option<String>,
    /// A Go template. If it is set, the patch applies only where it gives `true`.
    #[schemars(length(min = 1, max = 256))]
    pub enabled_if: Option<String>,
    /// The templates to change, each with its operations.
    #[schemars(length(max = 100))]
    pub definitions: Vec<PatchDefinition>,
    /// Not supported, since it needs a runtime extension.
    pub external: Option<ExternalPatch>,
}

/// Operations on the templates that a selector matches.
#[apply(model)]
pub struct PatchDefinition {
    /// Which templates to change. It must match one.
    pub selector: PatchSelector,
    /// The operations, as in RFC 6902.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 100))]
    pub json_patches: Vec<JsonPatch>,
}

/// Templates of one kind, by their place in the class.
#[apply(model)]
pub struct PatchSelector {
    /// The templates' API group and version, as the class refers to them.
    #[schemars(length(min = 1, max = 317), pattern(API_VERSION_PATTERN))]
    pub api_version: String,
    /// The templates' kind.
    #[schemars(length(min = 1, max = 63), pattern(KIND))]
    pub kind: String,
    /// The places. One match is enough.
    pub match_resources: PatchPlaces,
}

/// Places in a class.
#[apply(model)]
pub struct PatchPlaces {
    /// The control plane, and its Machines' infrastructure.
    pub control_plane: Option<bool>,
    /// The cluster's shared infrastructure.
    pub infrastructure_cluster: Option<bool>,
    /// Sorts of MachineDeployment.
    pub machine_deployment_class: Option<WorkerClassNames>,
    /// Sorts of MachinePool.
    pub machine_pool_class: Option<WorkerClassNames>,
}

/// Worker classes by name.
#[apply(model)]
pub struct WorkerClassNames {
    /// Their names. One may begin or end with `*`.
    #[schemars(length(max = 100), inner(length(min = 1, max = 256)))]
    pub names: Vec<String>,
}

/// One operation.
#[apply(model)]
pub struct JsonPatch {
    /// What to do. `add` also replaces a field that is there.
    pub op: PatchOperation,
    /// A JSON pointer such as `/spec/template/spec/files/-`. Only `add` may index a list, with `0` or `-`.
    #[schemars(length(min = 1, max = 512))]
    pub path: String,
    /// A fixed value.
    #[schemars(schema_with = "any_value")]
    pub value: Option<Value>,
    /// A value from the variables.
    pub value_from: Option<PatchValue>,
}

#[apply(choice)]
#[serde(rename_all = "lowercase")]
pub enum PatchOperation {
    #[default]
    Add,
    Replace,
    Remove,
}

/// Where a value comes from. Set one of the two.
#[apply(model)]
pub struct PatchValue {
    /// A variable or a part of one, such as `proxy.noProxy[0]`.
    #[schemars(length(min = 1, max = 256))]
    pub variable: Option<String>,
    /// A Go template, whose output is read as YAML.
    #[schemars(length(min = 1, max = 10240))]
    pub template: Option<String>,
}

/// A patch that runtime extensions compute.
#[apply(model)]
pub struct ExternalPatch {
    /// Not supported.
    #[schemars(length(min = 1, max = 512))]
    pub generate_patches_extension: Option<String>,
    /// Not supported.
    #[schemars(length(min = 1, max = 512))]
    pub validate_topology_extension: Option<String>,
    /// Not supported.
    #[schemars(length(min = 1, max = 512))]
    pub discover_variables_extension: Option<String>,
    /// Not supported.
    pub settings: BTreeMap<String, String>,
}
