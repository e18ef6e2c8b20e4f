//! Label keys, as Cluster API defines them.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
/// Marks a control-plane Machine, whatever its value.
pub const CONTROL_PLANE: &str = "cluster.x-k8s.io/control-plane";
pub const CONTROL_PLANE_NAME: &str = "cluster.x-k8s.io/control-plane-name";
pub const DEPLOYMENT_NAME: &str = "cluster.x-k8s.io/deployment-name";
pub const SET_NAME: &str = "cluster.x-k8s.io/set-name";
pub const POOL_NAME: &str = "cluster.x-k8s.io/pool-name";
/// Which manager looks after a Cluster, where several share a fleet.
pub const WATCH_FILTER: &str = "cluster.x-k8s.io/watch-filter";
/// Tells the MachineSets of one MachineDeployment apart.
pub const TEMPLATE_HASH: &str = "machine-template-hash";
/// On a Pod: `skip` or `wait-completed`, in place of eviction during a drain.
pub const DRAIN: &str = "cluster.x-k8s.io/drain";
pub const INTERRUPTIBLE: &str = "cluster.x-k8s.io/interruptible";
/// On a CRD: its versions that follow the current contract, joined by underscores.
pub const CONTRACT_V1BETA2: &str = "cluster.x-k8s.io/v1beta2";
/// On a CRD: its versions that follow the previous contract.
pub const CONTRACT_V1BETA1: &str = "cluster.x-k8s.io/v1beta1";
/// On a ClusterRole: adds its rules to the core controllers' role.
pub const AGGREGATE_TO_MANAGER: &str = "cluster.x-k8s.io/aggregate-to-manager";
/// On what clusterctl has installed, whatever its value. `move` looks only at the kinds whose CRDs have it.
pub const CLUSTERCTL: &str = "clusterctl.cluster.x-k8s.io";
/// On what is installed: the provider that it belongs to, such as `cluster-api` or `infrastructure-ssh`.
pub const PROVIDER: &str = "cluster.x-k8s.io/provider";
/// On an object or its CRD: `move` takes it though no Cluster owns it.
pub const MOVE: &str = "clusterctl.cluster.x-k8s.io/move";
/// Like [`MOVE`], and also all that the object owns.
pub const MOVE_HIERARCHY: &str = "clusterctl.cluster.x-k8s.io/move-hierarchy";
/// On a Pod of the manager, whatever its value: the drain for an operation leaves it, since it has to finish that.
pub const MANAGER: &str = "rudderpost.cluster.x-k8s.io/manager";

const MAX_VALUE_LENGTH: usize = 63;

/// An object's name as a label value. A name that is too long becomes the same hash as in upstream Cluster API, so
/// that either can take over the other's objects.
pub fn value_for_name(name: &str) -> String {
    if name.len() <= MAX_VALUE_LENGTH {
        return name.to_owned();
    }
    format!("hash_{}_z", BASE64_URL_SAFE_NO_PAD.encode(fnv1a(name.as_bytes()).to_be_bytes()))
}

/// The 32-bit FNV-1a hash. Unlike the standard library's hasher, it is the same in every release.
pub fn fnv1a(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_only_names_that_do_not_fit() {
        assert_eq!(value_for_name(&"a".repeat(63)), "a".repeat(63));
        let hashed = value_for_name(&"a".repeat(64));
        assert!(hashed.starts_with("hash_") && hashed.ends_with("_z") && hashed.len() == 13, "{hashed}");
    }

    #[test]
    fn matches_the_published_fnv_vector() {
        assert_eq!(fnv1a(b"foobar"), 0xbf9c_f968);
    }
}
