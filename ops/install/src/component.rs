//! One installed object other than a CRD.

use rudderpost_runtime::dynamic_api;
use std::fmt;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use kube::api::{ApiResource, DeleteParams, ListParams, Preconditions};
use kube::core::{GroupVersionKind, ObjectMeta};
use kube::{Client, ResourceExt};
use rudderpost_api::labels;
use rudderpost_crds::OWNER;
use rudderpost_ops_providers::Provider;
use serde::Serialize;
use serde_json::{Value, json};

use super::RUDDERPOST;

pub const RBAC: &str = "rbac.authorization.k8s.io/v1";
pub const ADMISSION: &str = "admissionregistration.k8s.io/v1";
pub const INVENTORY: &str = "clusterctl.cluster.x-k8s.io/v1alpha3";
const CERT_MANAGER: &str = "cert-manager.io/v1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    api_version: &'static str,
    pub name: &'static str,
    plural: &'static str,
    pub namespaced: bool,
}

const fn kind(api_version: &'static str, name: &'static str, plural: &'static str, namespaced: bool) -> Kind {
    Kind { api_version, name, plural, namespaced }
}

/// The kinds that are looked through for what an installation owns, each after those that it needs.
pub const KINDS: [Kind; 21] = [
    kind("v1", "Namespace", "namespaces", false),
    kind(ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", false),
    kind(ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", false),
    kind("v1", "ServiceAccount", "serviceaccounts", true),
    kind(RBAC, "ClusterRole", "clusterroles", false),
    kind(RBAC, "Role", "roles", true),
    kind(RBAC, "ClusterRoleBinding", "clusterrolebindings", false),
    kind(RBAC, "RoleBinding", "rolebindings", true),
    kind("v1", "Secret", "secrets", true),
    kind("v1", "ConfigMap", "configmaps", true),
    kind("v1", "Service", "services", true),
    kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", true),
    kind(CERT_MANAGER, "Issuer", "issuers", true),
    kind(CERT_MANAGER, "Certificate", "certificates", true),
    kind("apps/v1", "Deployment", "deployments", true),
    kind("apps/v1", "StatefulSet", "statefulsets", true),
    kind("apps/v1", "DaemonSet", "daemonsets", true),
    kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", true),
    kind(INVENTORY, "Provider", "providers", true),
    // Last: until their server runs, they refuse every write that they match.
    kind(ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", false),
    kind(ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", false),
];

impl Kind {
    pub fn resource(self) -> ApiResource {
        ApiResource::from_gvk_with_plural(&gvk(self.api_version, self.name), self.plural)
    }

    pub fn is_policy(self) -> bool {
        self.name.starts_with("ValidatingAdmissionPolicy")
    }

    /// Whether a cluster may lack it even after `init`.
    pub fn is_optional(self) -> bool {
        self.api_version == CERT_MANAGER
    }
}

fn gvk(api_version: &str, kind: &str) -> GroupVersionKind {
    let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
    GroupVersionKind::gvk(group, version, kind)
}

type Identity<'a> = (&'a str, Option<&'a str>, &'a str);

#[derive(Clone, Serialize)]
pub struct Component(pub Value);

impl Component {
    pub fn of(provider: Provider, object: Value) -> Self {
        Self(object).owned_by(RUDDERPOST, provider.clusterctl_name)
    }

    pub fn owned_by(mut self, owner: &str, provider: &str) -> Self {
        for (key, value) in [(OWNER, owner), (labels::PROVIDER, provider), (labels::CLUSTERCTL, "")] {
            self.0["metadata"]["labels"][key] = json!(value);
        }
        self
    }

    pub fn gvk(&self) -> GroupVersionKind {
        gvk(self.0["apiVersion"].as_str().unwrap_or_default(), self.kind())
    }

    pub fn kind(&self) -> &str {
        self.0["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.0["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.0["metadata"]["namespace"].as_str()
    }

    pub fn identity(&self) -> Identity<'_> {
        (self.kind(), self.namespace(), self.name())
    }

    pub fn known_kind(&self) -> Option<Kind> {
        KINDS.into_iter().find(|kind| self.0["apiVersion"] == kind.api_version && self.kind() == kind.name)
    }

    /// Its position in the order of application. Unknown kinds come just before the webhooks.
    pub fn rank(&self) -> usize {
        let name = self.known_kind().map_or("Provider", |kind| kind.name);
        KINDS.iter().take_while(|kind| kind.name != name).count()
    }
}

fn title(f: &mut fmt::Formatter<'_>, (kind, namespace, name): Identity<'_>) -> fmt::Result {
    match namespace {
        Some(namespace) => write!(f, "{kind} {namespace}/{name}"),
        None => write!(f, "{kind} {name}"),
    }
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        title(f, self.identity())
    }
}

/// For a read where a kind that is not served means that there is no such object.
pub fn none_if_not_found<T>(read: kube::Result<T>) -> kube::Result<Option<T>> {
    match read {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        other => other.map(Some),
    }
}

/// An object in the cluster that an installation owns.
pub struct InstalledComponent {
    pub kind: Kind,
    pub metadata: ObjectMeta,
}

impl InstalledComponent {
    /// In the order in which they are deleted. Namespaces are left out, because users keep things in them.
    pub async fn find(client: &Client, owners: &[&str], is_sought: impl Fn(Kind) -> bool) -> Result<Vec<Self>> {
        let params = &ListParams::default().labels(&format!("{OWNER} in ({})", owners.join(",")));
        let kinds = KINDS.into_iter().rev().filter(|kind| kind.name != "Namespace" && is_sought(*kind));
        let lists = kinds.map(|kind| async move {
            let listed = none_if_not_found(dynamic_api(client, &kind.resource(), None).list_metadata(params).await);
            let listed = listed.with_context(|| format!("cannot list {}", kind.plural))?;
            // Controllers copy labels to what they make.
            let own = listed.into_iter().flatten().filter(|object| object.owner_references().is_empty());
            anyhow::Ok(own.map(|object| Self { kind, metadata: object.metadata }).collect::<Vec<_>>())
        });
        Ok(try_join_all(lists).await?.into_iter().flatten().collect())
    }

    pub fn identity(&self) -> Identity<'_> {
        (self.kind.name, self.metadata.namespace.as_deref(), self.metadata.name.as_deref().unwrap_or_default())
    }

    pub async fn delete(&self, client: &Client) -> Result<()> {
        let uid = self.metadata.uid.clone();
        let params = DeleteParams::background().preconditions(Preconditions { uid, resource_version: None });
        let (_, namespace, name) = self.identity();
        let deleted = dynamic_api(client, &self.kind.resource(), namespace).delete_opt(name, &params).await;
        deleted.map(drop).with_context(|| format!("cannot delete {self}"))
    }
}

impl fmt::Display for InstalledComponent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        title(f, self.identity())
    }
}
