//! A cluster's objects as a tree, for any provider. `describe` prints it; `up` and `down` follow it.

#[cfg(any(test, feature = "fixtures"))]
#[allow(clippy::unwrap_used)]
pub mod fixtures;
mod read;

use itertools::Itertools;
use jiff::SignedDuration;
use kube::core::{DynamicObject, ObjectMeta};
use rudderpost_api::annotations::{AWAITING_TAKEOVER, FENCED, PAUSE_REASON, SUPERSEDED};
use rudderpost_api::condition::{READY, STALLED, UNSUPPORTED, WAITING};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::controlplane::CertificateStatus;
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{Condition, Conditioned, MetaExt, labels};
use rudderpost_ops_management::Flags;
use rudderpost_ops_providers::Provider;
use serde::Serialize;

pub use self::read::{Reader, discover, read};

pub const FENCE_ADVICE: &str = "If `rudderpost move` has finished, use the management cluster that it moved the \
    objects to. \
    Otherwise run that `rudderpost move`, `restore`, `adopt` or `release` again; `rudderpost resume` does not remove a fence";

/// A wait in which nothing changes for this long needs the user.
pub const STUCK_AFTER: SignedDuration = SignedDuration::from_mins(10);

/// Reasons of `Waiting` that only the user can resolve.
pub const NEEDS_THE_USER: [&str; 9] = [
    "MachineSetPaused",
    "NoSpareCapacity",
    "RolloutPaused",
    "TemplateNotFound",
    "TemplateUnreadable",
    "TooManyUnhealthy",
    "WaitingForApproval",
    "WaitingForEndpoint",
    "WaitingForSecret",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Role {
    Cluster,
    ClusterInfrastructure,
    ControlPlane,
    MachineDeployment,
    MachineSet,
    MachinePool,
    Machine,
    BootstrapConfig,
    MachineInfrastructure,
    MachineHealthCheck,
    /// No part of a tree: `diagnose` reads these beside it.
    Template,
}

#[derive(Clone, Debug)]
pub struct Branch {
    pub role: Role,
    pub reference: ObjectRef,
    pub object: Result<ProviderObject, Absence>,
    pub children: Vec<Branch>,
}

/// Why a reference leads to no object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Absence {
    #[error("does not exist")]
    NotFound,
    #[error("its provider is not installed: there is no CRD {0}")]
    NoCrd(String),
    #[error("CRD {0} has no Cluster API contract label")]
    NoContract(String),
}

impl Branch {
    pub fn of(role: Role, object: ProviderObject, children: Vec<Branch>) -> Self {
        Self { role, reference: object.reference(), object: Ok(object), children }
    }

    /// This branch and all below it, parents first.
    pub fn all(&self) -> Vec<&Branch> {
        std::iter::once(self).chain(self.children.iter().flat_map(Branch::all)).collect()
    }

    pub fn machines(&self) -> Vec<&Branch> {
        self.all().into_iter().filter(|branch| branch.role == Role::Machine).collect()
    }

    pub fn child(&self, role: Role) -> Option<&Branch> {
        self.children.iter().find(|child| child.role == role)
    }

    pub fn found(&self) -> Option<&ProviderObject> {
        self.object.as_ref().ok()
    }

    pub fn dynamic(&self) -> Option<&DynamicObject> {
        self.found().map(|found| &found.object)
    }

    pub fn field<T: serde::de::DeserializeOwned>(&self, pointer: &str) -> Option<T> {
        self.found()?.field(pointer)
    }

    pub fn typed<K: serde::de::DeserializeOwned>(&self) -> Option<K> {
        serde_json::from_value(serde_json::to_value(self.dynamic()?).ok()?).ok()
    }

    /// The built-in provider that reconciles it. `None` for a third party's kind.
    pub fn provider(&self) -> Option<Provider> {
        Provider::of_kind(&self.reference.api_group, &self.reference.kind)
    }

    pub fn node_name(&self) -> Option<String> {
        self.field("/status/nodeRef/name")
    }

    /// The Secret with a Machine's bootstrap data.
    pub fn data_secret_name(&self) -> Option<String> {
        self.field("/spec/bootstrap/dataSecretName")
    }

    pub fn is_control_plane_machine(&self) -> bool {
        self.dynamic().is_some_and(|it| it.label(labels::CONTROL_PLANE).is_some())
    }

    /// Whether a Cluster's infrastructure is provisioned.
    pub fn is_provisioned(&self) -> bool {
        self.field("/status/initialization/infrastructureProvisioned") == Some(true)
    }

    /// Whether a Cluster's control plane is initialized.
    pub fn is_initialized(&self) -> bool {
        self.field("/status/initialization/controlPlaneInitialized") == Some(true)
    }

    pub fn true_condition(&self, type_: &str) -> Option<&Condition> {
        self.condition(type_).filter(|it| it.is_true())
    }

    pub fn is_deleting(&self) -> bool {
        self.dynamic().is_some_and(MetaExt::is_deleting)
    }

    /// Whether its controller has yet to report on the latest spec. Providers need not report a generation.
    pub fn is_unobserved(&self) -> bool {
        let core = matches!(
            self.role,
            Role::Cluster | Role::MachineDeployment | Role::MachinePool | Role::MachineSet | Role::Machine
        );
        let generation = self.dynamic().and_then(|object| object.metadata.generation);
        match self.field::<i64>("/status/observedGeneration") {
            Some(observed) => Some(observed) < generation,
            None => core,
        }
    }

    pub fn sums_up_edits(&self) -> bool {
        self.dynamic().is_some_and(|object| sums_up_edits(&self.reference.kind, &object.metadata))
    }

    pub fn is_paused_cluster(&self) -> bool {
        let awaits_takeover = self.dynamic().is_some_and(|it| it.annotation(AWAITING_TAKEOVER).is_some());
        self.role == Role::Cluster && (self.field("/spec/paused") == Some(true) || awaits_takeover)
    }

    pub fn pause_reason(&self) -> Option<&str> {
        self.dynamic()?.annotation(PAUSE_REASON).filter(|reason| self.is_paused_cluster() && !reason.is_empty())
    }

    /// How to resume it, if it is paused.
    pub fn pause(&self, flags: &Flags) -> Option<String> {
        let ObjectRef { kind, name, .. } = &self.reference;
        let kind = kind.to_lowercase();
        let object = self.dynamic()?;
        let namespace = object.metadata.namespace.as_deref().unwrap_or_default();
        let kubectl = format!("kubectl{} -n {namespace}", flags.kubectl);
        if object.has_paused_annotation() {
            Some(format!("is paused. Resume it with `{kubectl} annotate {kind} {name} cluster.x-k8s.io/paused-`"))
        } else if object.annotation(AWAITING_TAKEOVER) == Some(SUPERSEDED) {
            Some(
                "is paused here, because another management cluster has taken it over. Use that management cluster"
                    .into(),
            )
        } else if self.is_paused_cluster() {
            let reason = self.pause_reason().map(|reason| format!(" ({reason})")).unwrap_or_default();
            let flags = &flags.rudderpost;
            Some(format!("is paused{reason}. Resume it with `rudderpost resume cluster {name} -n {namespace}{flags}`"))
        } else {
            None
        }
    }

    /// Why `move` or `restore` has stopped all work on it, if one has.
    pub fn fence(&self) -> Option<&str> {
        self.dynamic()?.annotation(FENCED)
    }

    /// The fence or the pause that keeps controllers off it, and how to end that.
    pub fn hold(&self, flags: &Flags) -> Option<String> {
        self.fence().map(|why| format!("is fenced ({why}). {FENCE_ADVICE}")).or_else(|| self.pause(flags))
    }

    /// `Stalled`, unless it is about a spec that has changed since.
    pub fn stall(&self) -> Option<&Condition> {
        let generation = self.dynamic()?.metadata.generation;
        self.true_condition(STALLED).filter(|it| it.observed_generation.is_none_or(|seen| Some(seen) >= generation))
    }

    pub fn needs_the_user(&self) -> bool {
        self.stall().is_some() || self.condition(WAITING).is_some_and(|it| NEEDS_THE_USER.contains(&it.reason.as_str()))
    }

    /// The condition that says why the object is not finished.
    pub fn blocking_condition(&self) -> Option<&Condition> {
        self.stall()
            .or_else(|| self.true_condition(WAITING))
            .or_else(|| self.condition(READY).filter(|it| !it.is_true()))
    }

    pub fn why_unfinished(&self) -> Option<String> {
        match &self.object {
            Err(absence) => Some(format!("{}: {absence}", self.reference)),
            Ok(_) => self.blocking_condition().map(|condition| condition_message(condition).to_owned()),
        }
    }
}

/// The `Unsupported` conditions. All Machines of a template have the same message, so each message comes once.
pub fn unsupported<'a>(branches: &[&'a Branch]) -> impl Iterator<Item = (&'a Branch, &'a Condition)> {
    let found = branches.iter().filter_map(|branch| Some((*branch, branch.true_condition(UNSUPPORTED)?)));
    found.unique_by(|(_, condition)| condition_message(condition))
}

/// The certificates that a control plane reports, CAs and kubeconfig included, the first to expire first.
pub fn certificates(control_plane: &ProviderObject) -> Vec<CertificateStatus> {
    let mut all: Vec<CertificateStatus> = control_plane.field("/status/certificates").unwrap_or_default();
    all.retain(|certificate| certificate.expiry_date.is_some());
    all.sort_by_key(|certificate| certificate.expiry_date.clone());
    all
}

/// Whether its `EditsPending` is the one to show: that of the outermost owner repeats those of its Machines, of their
/// provider objects and of the infrastructure cluster.
pub fn sums_up_edits(kind: &str, metadata: &ObjectMeta) -> bool {
    let is_owned = metadata.owner_references.iter().flatten().any(|owner| owner.controller == Some(true));
    kind.ends_with("ControlPlane") || (kind.starts_with("Machine") && !is_owned)
}

/// A condition's message, or without one its reason.
pub fn condition_message(condition: &Condition) -> &str {
    if condition.message.is_empty() { &condition.reason } else { &condition.message }
}

impl Conditioned for Branch {
    fn conditions(&self) -> &[Condition] {
        self.found().map_or(&[], Conditioned::conditions)
    }
}
