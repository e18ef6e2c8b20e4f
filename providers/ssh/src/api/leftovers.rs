//! What a cluster has left on a host that is otherwise clean, and who may have such a host.

use rudderpost_api::annotations::ORIGINAL_UID;
use std::fmt;

use rudderpost_api::core::Cluster;
use rudderpost_api::{MetaExt, apply, choice, model};

use super::SSHHost;

/// As `spec.acceptLeftovers`: whatever any cluster leaves.
pub const ACCEPT_ALWAYS: &str = "Always";

/// How many leftovers a message names.
const NAMED: usize = 3;

/// What tells a cluster from a later one of the same name.
pub fn cluster_id(cluster: &Cluster) -> Option<&str> {
    cluster.annotation(ORIGINAL_UID).or(cluster.metadata.uid.as_deref()).filter(|id| is_cluster_id(id))
}

fn is_cluster_id(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// The data and credentials that are still on a released host.
#[apply(model)]
pub struct Leftovers {
    /// The value for `spec.acceptLeftovers`. It differs after each release.
    pub id: String,
    /// The namespace and name of the Cluster that the leftovers belong to, if known.
    pub cluster: Option<String>,
    /// That Cluster's original UID. Only a Cluster with the same original UID may claim the host.
    #[serde(rename = "clusterID")]
    pub cluster_id: Option<String>,
    /// The first 20 leftovers. Once those are removed from the host, any others are listed.
    #[schemars(length(max = 20))]
    pub items: Vec<Leftover>,
}

/// A path on a host that still holds data or credentials of a cluster.
#[apply(model)]
#[derive(Eq, PartialOrd, Ord)]
pub struct Leftover {
    /// `Volume` is a local or hostPath PersistentVolume, or the folder of a storage system. `CSIVolume` is one that a
    /// CSI driver keeps on the host. `DataDisk` is a disk that the cloud-config has mounted. `SecretFile` was written
    /// from `contentFrom`. `Credentials` is a copy of a key or kubeconfig, and `EtcdSnapshot` a copy of etcd's data.
    /// `Unsearched` means that the search for such copies could not be finished.
    pub kind: LeftoverKind,
    /// The file, folder or device. For a `DataDisk` it is the former mount point, and for a `CSIVolume` the
    /// PersistentVolume's name.
    #[schemars(length(min = 1, max = 4096))]
    pub path: String,
}

#[apply(choice)]
pub enum LeftoverKind {
    #[default]
    Volume,
    CSIVolume,
    DataDisk,
    SecretFile,
    Credentials,
    EtcdSnapshot,
    Unsearched,
}

impl fmt::Display for Leftover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.path;
        match self.kind {
            LeftoverKind::Volume => write!(f, "volume data in {path}"),
            LeftoverKind::CSIVolume => write!(f, "the data of PersistentVolume {path}"),
            LeftoverKind::DataDisk => write!(f, "files on the disk that was mounted on {path}"),
            LeftoverKind::SecretFile => write!(f, "a Secret's content in {path}"),
            LeftoverKind::Credentials => write!(f, "credentials in {path}"),
            LeftoverKind::EtcdSnapshot => write!(f, "an etcd snapshot in {path}"),
            LeftoverKind::Unsearched => write!(f, "files in {path} that could not be searched for credentials"),
        }
    }
}

impl Leftovers {
    pub fn are_accepted_by(&self, host: &SSHHost) -> bool {
        host.spec.accept_leftovers.as_deref().is_some_and(|accepted| accepted == self.id || accepted == ACCEPT_ALWAYS)
    }

    pub fn belong_to(&self, cluster: &Cluster) -> bool {
        // A copy of a Cluster's manifest has its `ORIGINAL_UID` too.
        let has_its_name = self.cluster.as_deref().is_none_or(|it| it.rsplit('/').next() == Some(cluster.name()));
        has_its_name && self.cluster_id.is_some() && self.cluster_id.as_deref() == cluster_id(cluster)
    }

    /// Whose they are, to follow "leftovers of".
    pub fn origin(&self) -> String {
        self.cluster.as_ref().map_or("an earlier cluster".into(), |name| format!("Cluster {name}"))
    }

    /// What the host holds and how it is freed, as sentences without a final stop.
    pub fn explain(&self, host: &str) -> String {
        let named: Vec<_> = self.items.iter().take(NAMED).map(Leftover::to_string).collect();
        let more = if self.items.len() > NAMED { ", and more" } else { "" };
        let who = match self.cluster_id {
            Some(_) => "Only that cluster may claim the host; a new Cluster of the same name may not",
            None => "No cluster may claim the host",
        };
        format!(
            "SSHHost {host} holds leftovers of {}: {}{more}. {who}. Remove the leftovers from the host, or let other \
             clusters claim it as it is with `rudderpost host accept {host}`",
            self.origin(),
            named.join(", ")
        )
    }
}

impl SSHHost {
    /// Accepted or not.
    pub fn leftovers(&self) -> Option<&Leftovers> {
        self.status.as_ref()?.leftovers.as_ref()
    }

    /// The leftovers that keep the host from other clusters.
    pub fn unaccepted_leftovers(&self) -> Option<&Leftovers> {
        self.leftovers().filter(|leftovers| !leftovers.are_accepted_by(self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_of_a_moved_cluster_under_another_name_is_another_cluster() {
        let (cluster, cluster_id) = (Some("default/prod".into()), Some("first".into()));
        let leftovers = Leftovers { cluster, cluster_id, ..Default::default() };
        let is_owner = |name| {
            let mut cluster = Cluster::new(name, Default::default());
            cluster.metadata.annotations = Some([(ORIGINAL_UID.into(), "first".into())].into());
            leftovers.belong_to(&cluster)
        };
        assert_eq!(["prod", "staging"].map(is_owner), [true, false]);
    }
}
