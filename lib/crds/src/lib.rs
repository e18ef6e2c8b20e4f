//! Checks and makes changes to CRDs without losing their objects.
//!
//! ```text
//! installed, wanted --> Plan::new --> Plan::test, for each live object      pure: diff, conformance
//!                       review         does both against a cluster, and writes nothing
//!                       try_rules      asks the API server about what only it can evaluate
//!                       apply          migrates, applies, and waits until the CRD is served
//! census --> remove     what deleting CRDs would take along; only an empty CRD is ever deleted
//! ```

mod apply;
mod conformance;
mod diff;
mod migration;
mod objects;
mod plan;
mod removal;
mod trial;

use std::time::Duration;

pub use apply::{apply, review};
pub use conformance::{Problem, Violation};
pub use diff::{Change, Difference};
pub use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::core::ObjectMeta;
pub use objects::resource;
pub use plan::{Action, Downgrade, Plan, Refusal, have_same_schemas};
pub use removal::{CrdWithObjects, Dependent, list_dependents, list_objects, owned_by, remove};
pub use trial::try_rules;

/// A label: the installation that an object belongs to. No other may change it.
pub const OWNER: &str = "rudderpost.cluster.x-k8s.io/owner";
/// An annotation: the version of its owner that wrote a CRD, such as `v1.2.3`.
pub const RELEASE: &str = "rudderpost.cluster.x-k8s.io/release";
pub const FIELD_MANAGER: &str = "rudderpost";

/// The API server compiles every CEL rule of a CRD before it answers.
const DEADLINE: Duration = Duration::from_secs(120);
const REQUESTS_AT_ONCE: usize = 8;

/// Marks a CRD as one release's, and as something to keep.
pub fn mark(crd: &mut Crd, owner: &str, release: &str) {
    crd.metadata.labels.get_or_insert_default().insert(OWNER.into(), owner.into());
    crd.metadata.annotations.get_or_insert_default().insert(RELEASE.into(), release.into());
    keep(&mut crd.metadata);
}

/// Tells Argo CD, Flux and Helm to leave an object when it is no longer in their source.
pub fn keep(metadata: &mut ObjectMeta) {
    let annotations = metadata.annotations.get_or_insert_default();
    for (key, value) in [
        ("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
        ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
        ("helm.sh/resource-policy", "keep"),
    ] {
        annotations.insert(key.into(), value.into());
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action}")]
    Api { action: String, source: kube::Error },
    #[error("CRD {crd}: {refusal}")]
    Refused { crd: String, refusal: Box<Refusal> },
    #[error("the objects of CRD {0} cannot be listed, because it serves no version; set `served` on one")]
    NotServed(String),
    #[error("CRD {crd} is not {state} after {} s; `kubectl describe crd {crd}` shows why", DEADLINE.as_secs())]
    Overdue { crd: String, state: &'static str },
    #[error("CRD {0} or its objects kept changing during the storage migration; run the command again")]
    Unsettled(String),
    #[error("CRD {crd} has {count} object(s), which would be deleted with it; delete them first")]
    NotEmpty { crd: String, count: usize },
}

fn cannot(action: String) -> impl FnOnce(kube::Error) -> Error {
    |source| Error::Api { action, source }
}

fn name(crd: &Crd) -> &str {
    crd.metadata.name.as_deref().unwrap_or_default()
}
