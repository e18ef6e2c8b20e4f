//! References, template metadata and other small types that many kinds share.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::Resource;

use crate::{annotations, apply, model};

pub const DNS_LABEL: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
pub const DNS_SUBDOMAIN: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
pub const KIND: &str = r"^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$";
pub const API_VERSION_PATTERN: &str =
    r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$";

/// An object in the same namespace. Its API version comes from the contract label on its CRD.
#[apply(model)]
#[derive(Eq, Hash, PartialOrd, Ord, derive_more::Display)]
#[display("{kind} {name}")]
pub struct ObjectRef {
    /// The object's API group, without a version.
    #[schemars(length(min = 1, max = 253), pattern(DNS_SUBDOMAIN))]
    pub api_group: String,
    /// The object's kind.
    #[schemars(length(min = 1, max = 63), pattern(KIND))]
    pub kind: String,
    /// The object's name.
    #[schemars(length(min = 1, max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
}

impl ObjectRef {
    /// A reference to the object of kind `K` with this name.
    pub fn to<K: Resource<DynamicType = ()>>(name: impl Into<String>) -> Self {
        Self { api_group: K::group(&()).into_owned(), kind: K::kind(&()).into_owned(), name: name.into() }
    }

    pub fn is<K: Resource<DynamicType = ()>>(&self) -> bool {
        self.api_group == K::group(&()) && self.kind == K::kind(&())
    }

    /// For a reference to a template: the reference to its clone with this name.
    pub fn clone_named(&self, name: &str) -> Self {
        let kind = self.kind.strip_suffix("Template").unwrap_or(&self.kind);
        Self { api_group: self.api_group.clone(), kind: kind.to_owned(), name: name.to_owned() }
    }

    /// `Kind.group`, as in the `cloned-from-groupkind` annotation.
    pub fn group_kind(&self) -> String {
        format!("{}.{}", self.kind, self.api_group)
    }
}

/// A template in the same namespace, at one API version.
#[apply(model)]
#[derive(Eq, PartialOrd, Ord, derive_more::Display)]
#[display("{kind} {name}")]
pub struct VersionedRef {
    /// The template's API group and version.
    #[schemars(length(min = 1, max = 317), pattern(API_VERSION_PATTERN))]
    pub api_version: String,
    /// The template's kind.
    #[schemars(length(min = 1, max = 63), pattern(KIND))]
    pub kind: String,
    /// The template's name.
    #[schemars(length(min = 1, max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
}

impl VersionedRef {
    pub fn unversioned(&self) -> ObjectRef {
        ObjectRef { api_group: group_of(&self.api_version).into(), kind: self.kind.clone(), name: self.name.clone() }
    }

    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }
}

/// Labels and annotations for the objects that are made from a template.
#[apply(model)]
pub struct TemplateMetadata {
    /// Labels to put on each object.
    pub labels: BTreeMap<String, String>,
    /// Annotations to put on each object.
    pub annotations: BTreeMap<String, String>,
}

/// Where a Kubernetes API server is reached.
#[apply(model)]
pub struct ApiEndpoint {
    /// A DNS name or an IP address, without brackets.
    #[schemars(length(min = 1, max = 512))]
    pub host: Option<String>,
    /// The TCP port.
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
}

impl ApiEndpoint {
    /// `host:port`, with an IPv6 address in brackets. `None` until both parts are set.
    pub fn authority(&self) -> Option<String> {
        let host = self.host.as_deref().filter(|host| !host.is_empty())?;
        let port = self.port.filter(|port| *port > 0)?;
        Some(if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
    }
}

/// A group of machines that can fail together, such as a rack or a zone.
#[apply(model)]
pub struct FailureDomain {
    /// The name that Machines give in `spec.failureDomain`.
    #[schemars(length(min = 1, max = 256))]
    pub name: String,
    /// Whether control-plane Machines may be placed here.
    pub control_plane: Option<bool>,
    /// Free-form facts from the infrastructure provider.
    pub attributes: BTreeMap<String, String>,
}

/// How many Machines run one Kubernetes version.
#[apply(model)]
pub struct VersionCount {
    /// The version.
    #[schemars(length(min = 1, max = 256))]
    pub version: String,
    /// The number of Machines that run it.
    #[schemars(range(min = 1))]
    pub replicas: Option<i32>,
}

/// Questions that controllers ask of any object's metadata.
pub trait MetaExt {
    fn object_meta(&self) -> &ObjectMeta;

    fn name(&self) -> &str {
        self.object_meta().name.as_deref().unwrap_or_default()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.object_meta().labels.as_ref()?.get(key).map(String::as_str)
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.object_meta().annotations.as_ref()?.get(key).map(String::as_str)
    }

    fn created(&self) -> Timestamp {
        self.object_meta().creation_timestamp.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0)
    }

    fn is_deleting(&self) -> bool {
        self.object_meta().deletion_timestamp.is_some()
    }

    /// A fence counts as one.
    fn has_paused_annotation(&self) -> bool {
        self.annotation(annotations::PAUSED).or(self.annotation(annotations::FENCED)).is_some()
    }

    fn owners(&self) -> &[OwnerReference] {
        self.object_meta().owner_references.as_deref().unwrap_or_default()
    }

    /// The owner that is this object's controller.
    fn controller(&self) -> Option<&OwnerReference> {
        self.owners().iter().find(|owner| owner.controller == Some(true))
    }

    /// The name of the owner of kind `K`, whatever its API version.
    fn owner_name<K: Resource<DynamicType = ()>>(&self) -> Option<&str> {
        self.owners().iter().find(|owner| is_kind::<K>(owner)).map(|owner| owner.name.as_str())
    }

    /// Compares kind and name, not the UID, which a move or a restore changes.
    fn is_controlled_by<K: Resource<DynamicType = ()>>(&self, owner: &K) -> bool {
        self.controller().is_some_and(|controller| is_kind::<K>(controller) && controller.name == owner.name())
    }
}

impl<K: Resource> MetaExt for K {
    fn object_meta(&self) -> &ObjectMeta {
        self.meta()
    }
}

/// The group in an `apiVersion`.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Whether an owner is of kind `K`, whatever its API version.
pub fn is_kind<K: Resource<DynamicType = ()>>(owner: &OwnerReference) -> bool {
    owner.kind == K::kind(&()) && group_of(&owner.api_version) == K::group(&())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_needs_both_parts_and_brackets_ipv6() {
        let endpoint = |host: &str, port| ApiEndpoint { host: Some(host.into()), port }.authority();
        assert_eq!(endpoint("2001:db8::1", Some(6443)).unwrap(), "[2001:db8::1]:6443");
        assert_eq!(endpoint("api.example.com", Some(443)).unwrap(), "api.example.com:443");
        assert_eq!(endpoint("", Some(6443)), None);
        assert_eq!(endpoint("api.example.com", None), None);
    }
}
