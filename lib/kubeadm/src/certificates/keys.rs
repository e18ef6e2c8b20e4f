//! The CAs and the service-account key: when they may be made, and whether they can be used.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::core::ObjectMeta;
use rudderpost_api::MetaExt;
use rudderpost_api::bootstrap::{KubeadmConfig, KubeadmConfigSpec};
use rudderpost_api::core::Machine;
use rudderpost_api::secrets::{CERTIFICATE_KEY, PRIVATE_KEY_KEY, Purpose};
use rudderpost_pki::{
    Algorithm, Authority, BACKDATE, Certificates, ClusterKeys, Error, EtcdKeys, Identity, PrivateKey,
    ServiceAccountKeys,
};
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::{Blocker, Object};

use super::{ClusterSecrets, Content, SecretTask, algorithm, new_secret};

const DEFAULT_CA_DAYS: u32 = 3650;

/// The Secrets that a control plane with this spec needs.
pub fn purposes(spec: &KubeadmConfigSpec) -> &'static [Purpose] {
    use Purpose::{ApiServerEtcdClient, ClusterCa, EtcdCa, FrontProxyCa, ServiceAccount};
    match spec.external_etcd() {
        Some(_) => &[ClusterCa, FrontProxyCa, ServiceAccount, EtcdCa, ApiServerEtcdClient],
        None => &[ClusterCa, FrontProxyCa, ServiceAccount, EtcdCa],
    }
}

/// Whether the Secret is from whoever runs an external etcd.
pub fn is_for_external_etcd(purpose: Purpose, spec: &KubeadmConfigSpec) -> bool {
    spec.external_etcd().is_some() && matches!(purpose, Purpose::EtcdCa | Purpose::ApiServerEtcdClient)
}

/// Whether a Machine has been given data that ties it to the cluster's present CAs. While one has, there may be
/// neither a new CA nor another `kubeadm init`. Unlike any status, this survives a restore.
pub fn holds_cluster_trust(machine: &Machine) -> bool {
    let bootstrap = &machine.spec.bootstrap;
    // A KubeadmConfig's data has the config's name. Any other name is the user's, and proves nothing about a worker.
    let config = bootstrap.config_ref.as_ref().filter(|config| config.is::<KubeadmConfig>());
    bootstrap.data().is_some_and(|data| machine.is_control_plane() || config.is_some_and(|config| config.name == data))
}

#[derive(Debug)]
pub enum Keys {
    Ready(Box<ClusterKeys>),
    Generate(Vec<SecretTask>),
    /// Only the user can put it right.
    Unusable(Blocker),
}

impl ClusterSecrets {
    /// The cluster's CA, unless its Secret was stored within a minute of its making. Only a CA that has been imported or
    /// copied can have a running cluster already.
    pub fn imported_authority(&self) -> Option<Certificates> {
        let (secret, trusted) = (self.found.get(&Purpose::ClusterCa)?, self.certificates(Purpose::ClusterCa).ok()?);
        let age_when_stored = secret.created().duration_since(trusted.not_before()) - BACKDATE;
        (!super::is_generated(secret) || age_when_stored > SignedDuration::from_mins(1)).then_some(trusted)
    }

    /// Needs [`purposes`] to have been observed. `in_use` must be true if the cluster was ever initialized, or if a
    /// Machine, by a live read, [holds its trust](holds_cluster_trust).
    pub fn plan_keys<K: Object>(&self, spec: &KubeadmConfigSpec, owner: &K, in_use: bool, now: Timestamp) -> Keys {
        let missing: Vec<Purpose> = purposes(spec)
            .iter()
            .copied()
            .filter(|purpose| !self.found.contains_key(purpose))
            .filter(|purpose| !is_for_external_etcd(*purpose, spec))
            .collect();
        if missing.is_empty() {
            return self.keys(spec, now).map_or_else(Keys::Unusable, |keys| Keys::Ready(Box::new(keys)));
        }
        if in_use {
            let names: Vec<String> = missing.iter().map(|purpose| purpose.secret_name(&self.cluster)).collect();
            let names = name_list("Secret", &names);
            let message = format!(
                "{names} cannot be found, and new keys would not be trusted by the Machines of Cluster {}. Restore \
                 the keys from a backup, or from /etc/kubernetes/pki on a control-plane host",
                self.cluster
            );
            return Keys::Unusable(Blocker::new("CertificateMissing", message));
        }
        let days = spec.cluster_configuration.as_ref().and_then(|config| config.ca_certificate_validity_period_days);
        let days = days.map_or(DEFAULT_CA_DAYS, i32::unsigned_abs);
        let task = |purpose| SecretTask {
            metadata: self.new_metadata(purpose, owner),
            algorithm: algorithm(spec),
            now,
            content: if purpose == Purpose::ServiceAccount {
                Content::ServiceAccount
            } else {
                Content::Authority { days }
            },
            replaces: None,
        };
        Keys::Generate(missing.into_iter().map(task).collect())
    }

    /// The whole set, for a control-plane Machine.
    pub fn keys(&self, spec: &KubeadmConfigSpec, now: Timestamp) -> Result<ClusterKeys, Blocker> {
        let authority = |purpose| {
            let authority = self.authority(purpose)?;
            let expiry = authority.certificates().not_after();
            if expiry <= now { Err(self.invalid(purpose, Error::Expired(expiry))) } else { Ok(authority) }
        };
        Ok(ClusterKeys {
            cluster: authority(Purpose::ClusterCa)?,
            front_proxy: authority(Purpose::FrontProxyCa)?,
            service_account: ServiceAccountKeys {
                public: String::from_utf8_lossy(self.value(Purpose::ServiceAccount, CERTIFICATE_KEY)?).into_owned(),
                key: self.key(Purpose::ServiceAccount)?,
            },
            etcd: match spec.external_etcd() {
                None => EtcdKeys::Stacked(authority(Purpose::EtcdCa)?),
                Some(_) => {
                    EtcdKeys::External { trusted: self.certificates(Purpose::EtcdCa)?, client: self.etcd_client()? }
                }
            },
        })
    }

    /// The API servers' certificate for an external etcd.
    pub fn etcd_client(&self) -> Result<Identity, Blocker> {
        let purpose = Purpose::ApiServerEtcdClient;
        Ok(Identity { certificate: self.certificates(purpose)?, key: self.key(purpose)? })
    }

    /// The certificates in one Secret, which need not hold their key. It is all that a worker needs.
    pub fn certificates(&self, purpose: Purpose) -> Result<Certificates, Blocker> {
        Certificates::from_pem(self.value(purpose, CERTIFICATE_KEY)?).map_err(|cause| self.invalid(purpose, cause))
    }

    fn key(&self, purpose: Purpose) -> Result<PrivateKey, Blocker> {
        PrivateKey::from_pem(self.value(purpose, PRIVATE_KEY_KEY)?).map_err(|cause| self.invalid(purpose, cause))
    }
}

pub(super) fn new_authority(
    metadata: ObjectMeta,
    algorithm: Algorithm,
    days: u32,
    now: Timestamp,
) -> Result<Secret, Error> {
    let ca = Authority::generate("kubernetes", algorithm, days, now)?;
    Ok(new_secret(metadata, [(CERTIFICATE_KEY, ca.certificates().pem()), (PRIVATE_KEY_KEY, ca.key().expose_pem())]))
}

pub(super) fn new_service_account(metadata: ObjectMeta, algorithm: Algorithm) -> Result<Secret, Error> {
    let key = PrivateKey::generate(algorithm)?;
    Ok(new_secret(metadata, [(CERTIFICATE_KEY, key.public_pem().as_str()), (PRIVATE_KEY_KEY, key.expose_pem())]))
}
