//! Whether the cluster that answers at a Cluster's endpoint is that Cluster's own. Credentials that work do not show
//! it, since CA Secrets can be imported. So each probe asks the manager's [`OwnershipCheck`].

use std::sync::Arc;

use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::Node;
use rudderpost_api::ProviderId;

use crate::cache::{Interest, Key};
use crate::reader::Reader;
use crate::{Object, Result};

pub type OwnershipCheck = fn(Inspection) -> BoxFuture<'static, Result<Ownership>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// The check is not repeated while the cluster has a Node with this ProviderID.
    Proven(ProviderId),
    /// Nothing speaks against it, as while the cluster is being created.
    Presumed,
    /// `has_own_node` if one of its Nodes belongs to the Cluster nonetheless, as after a takeover.
    Foreign { evidence: String, has_own_node: bool },
}

/// What a check may read: the Cluster's namespace, and the cluster that answers.
pub struct Inspection {
    pub(super) management: Reader,
    pub(super) workload: Reader,
    pub(super) cluster: Key,
}

impl Inspection {
    pub fn cluster_name(&self) -> &str {
        &self.cluster.name
    }

    pub async fn get<K: Object>(&self, name: &str) -> Result<Option<Arc<K>>> {
        self.management.get(Key::new(&self.cluster.namespace, name)).await
    }

    /// The Cluster's objects of one kind.
    pub async fn list<K: Object>(&self) -> Result<Vec<Arc<K>>> {
        self.management.read(Interest::Indexed(self.cluster.clone())).await
    }

    pub async fn nodes(&self) -> Result<Vec<Arc<Node>>> {
        self.workload.read(Interest::Namespace(String::new())).await
    }

    pub async fn get_from_workload<K: Object>(&self, namespace: &str, name: &str) -> Result<Option<Arc<K>>> {
        self.workload.get_live(&Key::new(namespace, name)).await
    }
}
