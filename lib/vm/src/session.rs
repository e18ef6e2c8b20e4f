//! One client, and so one login, for each cluster.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Secret;
use parking_lot::Mutex;
use rudderpost_api::MetaExt;
use rudderpost_runtime::View;

use crate::api::Kind;
use crate::blockers::{OrBlocked, title, waiting};
use crate::{Cause, Cloud, Credentials, Fault, Result};

const DEFAULT_INTERVAL_SECONDS: i32 = 60;
const FORGOTTEN_AFTER: Duration = Duration::from_secs(7200);

/// An infrastructure cluster, and the client for its cloud.
pub struct Session<C: Cloud> {
    pub object: Arc<C::Cluster>,
    pub cloud: Arc<C>,
    /// Differs from one client to the next.
    pub serial: u64,
}

impl<C: Cloud> Session<C> {
    pub fn interval(&self) -> Duration {
        let seconds = self.object.shared().poll_interval_seconds.unwrap_or(DEFAULT_INTERVAL_SECONDS);
        Duration::from_secs(seconds.unsigned_abs().into())
    }

    pub fn version(&self) -> String {
        format!("{} {:?} {:?}", self.serial, self.interval(), self.object.shared().site_id)
    }

    /// Logs in, and checks that the credentials still point to `spec.siteID`.
    pub async fn check(&self) -> Result<()> {
        let secret = &self.object.shared().credentials_ref.name;
        match (self.cloud.site_id().await.map_err(|fault| fault.with_secret(secret))?, &self.object.shared().site_id) {
            (now, Some(before)) if now != *before => Err(Fault::new(
                Cause::SiteChanged,
                format!(
                    "the cluster was created in {before}, but its credentials and settings now point to {now}. Correct \
                     them or, if the VMs really have moved, set spec.siteID of {} to the new value",
                    title(&*self.object)
                ),
            )),
            _ => Ok(()),
        }
    }
}

struct Cached<C: Cloud> {
    object: Arc<C::Cluster>,
    secret: Arc<Secret>,
    cloud: Result<Arc<C>>,
    serial: u64,
    used: Instant,
}

impl<C: Cloud> Cached<C> {
    fn has_settings_of(&self, object: &C::Cluster) -> bool {
        let (own, other) = (self.object.shared(), object.shared());
        self.object.own() == object.own()
            && (&own.ca_bundle, &own.certificate_sha256) == (&other.ca_bundle, &other.certificate_sha256)
    }
}

/// By the UID of the cluster's object.
pub struct Sessions<C: Cloud>(Mutex<HashMap<Option<String>, Cached<C>>>);

impl<C: Cloud> Default for Sessions<C> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<C: Cloud> Sessions<C> {
    /// The session of the Cluster that `subject` belongs to.
    pub async fn of_cluster(&self, subject: &str, view: &View) -> OrBlocked<Session<C>> {
        let kind = <C::Cluster as kube::Resource>::kind(&());
        let Some(cluster) = view.cluster() else {
            return Ok(Err(waiting("WaitingForCluster", format!("{subject} does not belong to a Cluster yet"))));
        };
        let Some(reference) = cluster.spec.infrastructure_ref.as_ref().filter(|it| it.is::<C::Cluster>()) else {
            let cause = format!("spec.infrastructureRef of Cluster {} must name a Rudderpost {kind}", cluster.name());
            return Ok(Err(Fault::settings(cause).outcome(subject)));
        };
        match view.get::<C::Cluster>(&reference.name).await?.filter(|object| object.shared().site_id.is_some()) {
            Some(object) => Ok(self.open(object, view).await?.map_err(|fault| fault.outcome(subject))),
            None => {
                let message = format!("{subject} is waiting for {reference} to exist and to log in to the cloud");
                Ok(Err(waiting("WaitingForClusterInfrastructure", message)))
            }
        }
    }

    pub async fn open(&self, object: Arc<C::Cluster>, view: &View) -> rudderpost_runtime::Result<Result<Session<C>>> {
        let (name, uid) = (&object.shared().credentials_ref.name, &object.object_meta().uid);
        let version = view.secret_metadata(name).await?.and_then(|metadata| metadata.resource_version);
        let known = self.0.lock().get(uid).map(|entry| entry.secret.clone());
        let secret = match known.filter(|secret| secret.name() == name && secret.metadata.resource_version == version) {
            Some(secret) => Some(secret),
            None => view.user_secret(name).await?,
        };
        let Some(secret) = secret else {
            let message = format!("Secret {name} does not exist. Create it with the cloud's credentials");
            return Ok(Err(Fault::settings(message)));
        };
        let mut all = self.0.lock();
        let kept = all.remove(uid).filter(|entry| entry.has_settings_of(&object) && entry.secret.data == secret.data);
        let (cloud, serial) = kept.map(|entry| (entry.cloud, entry.serial)).unwrap_or_else(|| {
            all.retain(|_, entry| entry.used.elapsed() < FORGOTTEN_AFTER);
            let credentials = Credentials { cloud: C::TITLE, secret: &secret, access: object.shared() };
            (C::new(object.own(), &credentials).map(Arc::new), rand::random())
        });
        let entry = Cached { object: object.clone(), secret, cloud: cloud.clone(), serial, used: Instant::now() };
        all.insert(uid.clone(), entry);
        Ok(cloud.map(|cloud| Session { object, cloud, serial }))
    }

    pub fn close(&self, object: &C::Cluster) {
        self.0.lock().remove(&object.object_meta().uid);
    }
}
