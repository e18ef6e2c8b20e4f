//! A cluster's CA Secrets and its kubeconfig Secret.
//!
//! These follow the shape of a controller: [`ClusterSecrets::observe`], then the pure `plan_` methods, then
//! [`SecretTask::apply`], which alone makes keys.

mod keys;
mod kubeconfig;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::core::ObjectMeta;
use rudderpost_api::bootstrap::{EncryptionAlgorithm, KubeadmConfigSpec};
use rudderpost_api::secrets::{self, Purpose};
use rudderpost_api::{MetaExt, labels};
use rudderpost_pki::{Algorithm, Authority};
use rudderpost_runtime::{
    Blocker, Change, Error, Object, Result, View, Writer, free_worker_if_slow, metadata, secret_value,
};
use tokio::sync::Semaphore;

pub use self::keys::{Keys, holds_cluster_trust, is_for_external_etcd, purposes};
pub use self::kubeconfig::Kubeconfig;

/// Making a key takes a core. More at a time would be no faster, and would starve the threads that renew the leases.
static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)));

/// Some of one cluster's Secrets. One that is absent here was absent on the API server, not only from a cache.
#[derive(Clone, Default)]
pub struct ClusterSecrets {
    cluster: String,
    found: BTreeMap<Purpose, Arc<Secret>>,
}

impl ClusterSecrets {
    /// The user's own Secrets are found with or without the cluster-name label.
    pub async fn observe(view: &View, cluster: &str, purposes: &[Purpose]) -> Result<Self> {
        let mut found = BTreeMap::new();
        for &purpose in purposes {
            let name = purpose.secret_name(cluster);
            let secret = match view.get::<Secret>(&name).await? {
                Some(cached) => Some(cached),
                None => view.user_secret(&name).await?,
            };
            found.extend(secret.map(|secret| (purpose, secret)));
        }
        Ok(Self::new(cluster, found))
    }

    pub fn new(cluster: &str, found: impl IntoIterator<Item = (Purpose, Arc<Secret>)>) -> Self {
        Self { cluster: cluster.to_owned(), found: found.into_iter().collect() }
    }

    pub fn all(&self) -> impl Iterator<Item = &Secret> {
        self.found.values().map(Arc::as_ref)
    }

    /// Ties Secrets of the generated type to `owner`, as after a restore. Any other type stays the user's.
    pub fn plan_adoption<K: Object>(&self, owner: &K) -> Vec<Change> {
        let adoptable = |secret: &&Secret| {
            is_generated(secret) && (secret.controller().is_none() || secret.is_controlled_by(owner))
        };
        let adopt =
            |secret| Change::of(secret, |secret: &mut Secret| metadata::set_controller(&mut secret.metadata, owner));
        self.all().filter(adoptable).filter_map(adopt).collect()
    }

    fn value(&self, purpose: Purpose, key: &str) -> Result<&[u8], Blocker> {
        let name = purpose.secret_name(&self.cluster);
        let Some(secret) = self.found.get(&purpose) else {
            let message = format!("Secret {name} does not exist; create it, or restore it from a backup");
            return Err(Blocker::new("CertificateMissing", message));
        };
        secret_value(secret, key).ok_or_else(|| self.invalid(purpose, format!("it has no key {key}")))
    }

    fn invalid(&self, purpose: Purpose, cause: impl std::fmt::Display) -> Blocker {
        let name = purpose.secret_name(&self.cluster);
        Blocker::new("CertificateInvalid", format!("Secret {name} cannot be used: {cause}. Correct the Secret"))
    }

    pub fn authority(&self, purpose: Purpose) -> Result<Authority, Blocker> {
        let certificates = self.value(purpose, secrets::CERTIFICATE_KEY)?;
        let key = self.value(purpose, secrets::PRIVATE_KEY_KEY)?;
        Authority::from_pem(certificates, key).map_err(|cause| self.invalid(purpose, cause))
    }

    fn new_metadata<K: Object>(&self, purpose: Purpose, owner: &K) -> ObjectMeta {
        secret_metadata(&purpose.secret_name(&self.cluster), &self.cluster, owner)
    }
}

/// The metadata of a generated Secret.
pub fn secret_metadata<K: Object>(name: &str, cluster: &str, owner: &K) -> ObjectMeta {
    let mut meta =
        ObjectMeta { name: Some(name.to_owned()), namespace: owner.meta().namespace.clone(), ..Default::default() };
    metadata::set_label(&mut meta, labels::CLUSTER_NAME, cluster);
    metadata::set_controller(&mut meta, owner);
    meta
}

/// A Secret of the generated type.
pub fn new_secret<'a>(metadata: ObjectMeta, data: impl IntoIterator<Item = (&'a str, &'a str)>) -> Secret {
    let data = data.into_iter().map(|(key, value)| (key.to_owned(), ByteString(value.into()))).collect();
    Secret { metadata, type_: Some(secrets::TYPE.into()), data: Some(data), ..Default::default() }
}

pub fn is_generated(secret: &Secret) -> bool {
    secret.type_.as_deref() == Some(secrets::TYPE)
}

/// The type of key that a spec asks for.
pub fn algorithm(spec: &KubeadmConfigSpec) -> Algorithm {
    match spec.cluster_configuration.as_ref().and_then(|config| config.encryption_algorithm).unwrap_or_default() {
        EncryptionAlgorithm::Rsa2048 => Algorithm::Rsa2048,
        EncryptionAlgorithm::Rsa3072 => Algorithm::Rsa3072,
        EncryptionAlgorithm::Rsa4096 => Algorithm::Rsa4096,
        EncryptionAlgorithm::EcdsaP256 => Algorithm::EcdsaP256,
        EncryptionAlgorithm::EcdsaP384 => Algorithm::EcdsaP384,
    }
}

/// The type of the administrator's key. Unless the spec asks for one it is ECDSA, which costs a thousandth to make.
pub fn client_algorithm(spec: &KubeadmConfigSpec) -> Algorithm {
    let asked = spec.cluster_configuration.as_ref().and_then(|config| config.encryption_algorithm);
    asked.map_or(Algorithm::EcdsaP256, |_| algorithm(spec))
}

/// A Secret to write, for which a key must be made first.
#[derive(derive_more::Debug)]
#[debug("Task(Secret {})", self.secret_name())]
pub struct SecretTask {
    metadata: ObjectMeta,
    algorithm: Algorithm,
    now: Timestamp,
    content: Content,
    /// The Secret whose data to replace. Without it, an existing Secret is left as it is.
    replaces: Option<Arc<Secret>>,
}

enum Content {
    Authority { days: u32 },
    ServiceAccount,
    Kubeconfig { cluster: String, server: String, authority: Box<Authority> },
}

impl SecretTask {
    pub fn secret_name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// The Secret, with a new key. This can take seconds.
    pub fn make(&self) -> Result<Secret, rudderpost_pki::Error> {
        let metadata = self.metadata.clone();
        match &self.content {
            Content::Authority { days } => keys::new_authority(metadata, self.algorithm, *days, self.now),
            Content::ServiceAccount => keys::new_service_account(metadata, self.algorithm),
            Content::Kubeconfig { cluster, server, authority } => {
                kubeconfig::issue(metadata, cluster, server, authority, self.algorithm, self.now)
            }
        }
    }

    pub async fn apply(self, writer: &Writer) -> Result<()> {
        let (name, replaces) = (self.secret_name().to_owned(), self.replaces.clone());
        let core = free_worker_if_slow(CORES.acquire()).await;
        let made = tokio::task::spawn_blocking(move || self.make()).await.map_err(Error::other)?;
        drop(core);
        let secret = made.map_err(|cause| Error::other(format!("could not generate Secret {name}: {cause}")))?;
        let Some(old) = replaces else { return writer.create(&secret).await.map(drop) };
        match Change::of(&*old, |old| old.data.get_or_insert_default().extend(secret.data.into_iter().flatten())) {
            Some(change) => writer.change(&change).await,
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests;
