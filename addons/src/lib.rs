//! Delivers objects to workload clusters: Addon, AddonBinding and ClusterResourceSet.
//!
//! ```text
//! Addon --------> one AddonBinding per selected Cluster; admits each in its turn                      addon/
//! AddonBinding -> desired revision, values  -> render -> inventory -> CRDs -> hooks -> apply          binding/
//!                       source/                render/                    -> hooks -> health -> prune
//! ClusterResourceSet -> the same parsing and applying, and nothing else                               resource_set/
//! ```
//!
//! Any pass can work out what any Addon should be in any cluster, from sources that all share. So a dependency or an
//! earlier wave is judged by its current content, even before its own pass has seen that.
//!
//! Fetching and rendering run in the background, so that a slow repository occupies no worker.

mod addon;
pub mod api;
mod binding;
mod desired;
mod fault;
mod graph;
mod jobs;
mod manifest;
mod program;
mod remote;
mod render;
mod resource_set;
mod scratch;
mod source;
mod template;

use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::api::rbac::v1::PolicyRule;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use rudderpost_api::{crd, group};
use rudderpost_runtime::{Group, rbac};

use self::api::{Addon, AddonBinding, AddonSourceGrant, ClusterResourceSet, ClusterResourceSetBinding};
use self::source::Sources;
pub use self::template::resolve_input_names;

pub fn group() -> Group {
    scratch::sweep(&std::env::temp_dir());
    let sources = Arc::new(Sources::default());
    Group::new("addons")
        .with(addon::Addons(sources.clone()))
        .with(binding::Bindings::new(sources.clone()))
        .with(resource_set::ResourceSets(sources))
}

pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        crd::moved_without_owner(crd::of::<Addon>()),
        crd::of::<AddonBinding>(),
        crd::moved_without_owner(crd::of::<AddonSourceGrant>()),
        crd::moved_without_owner(crd::of::<ClusterResourceSet>()),
        crd::of::<ClusterResourceSetBinding>(),
    ]
}

/// The right to write Addons that apply as these accounts, or with none named, as any. Only the admission policy asks
/// for it; there is no such kind.
pub fn use_accounts_rule() -> PolicyRule {
    rbac::rule(group::ADDONS, &["accounts"], &["use"])
}

pub fn rules() -> Vec<PolicyRule> {
    let own = [
        rbac::read_and::<AddonBinding>(&["create", "patch", "delete"]),
        rbac::write_status::<AddonBinding>(),
        rbac::read::<AddonSourceGrant>(),
        rbac::read_and::<ClusterResourceSetBinding>(&["create", "patch", "delete"]),
        // A ClusterResourceSet becomes an owner of its resources.
        rbac::read_and::<ConfigMap>(&["patch"]),
        rbac::read_and::<Secret>(&["patch"]),
        use_accounts_rule(),
    ];
    let kinds = [rbac::reconcile::<Addon>(), rbac::reconcile::<ClusterResourceSet>()].concat();
    rbac::common().into_iter().chain(kinds).chain(own).collect()
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes.as_ref()))
}

/// 128 bits of a value's hash. It is stored, so it must be the same in every release: keys are hashed in order.
fn digest(mut value: serde_json::Value) -> String {
    value.sort_all_objects();
    sha256(value.to_string())[..32].to_owned()
}
