//! The ConfigMaps and Secrets that users point to. Their metadata is watched, and they are read once per change.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::core::ObjectMeta;
use parking_lot::Mutex;
use rudderpost_api::MetaExt;
use rudderpost_runtime::{Result, View};
use tokio::time::Instant;

use crate::api::{ACCOUNTS, ADMINISTRATOR, RESOURCE_SET_SECRET_TYPE, ResourceKind, SECRET_TYPE};
use crate::fault::Fault;
use crate::jobs::KEEP;

const SWEEP: Duration = Duration::from_secs(60);

pub struct Input {
    pub kind: ResourceKind,
    /// Without annotations.
    pub metadata: ObjectMeta,
    pub secret_type: String,
    accounts: String,
    /// Empty for a Secret that is not meant for add-ons.
    pub data: BTreeMap<String, Vec<u8>>,
}

impl Input {
    pub fn of_config_map(map: &ConfigMap) -> Self {
        let data = map.data.iter().flatten().map(|(key, text)| (key.clone(), text.clone().into_bytes()));
        let binary = map.binary_data.iter().flatten().map(|(key, bytes)| (key.clone(), bytes.0.clone()));
        let (metadata, data) = (ObjectMeta { annotations: None, ..map.metadata.clone() }, data.chain(binary).collect());
        Self { kind: ResourceKind::ConfigMap, metadata, secret_type: String::new(), accounts: String::new(), data }
    }

    pub fn of_secret(secret: &Secret) -> Self {
        let secret_type = secret.type_.clone().unwrap_or_default();
        let is_ours = [SECRET_TYPE, RESOURCE_SET_SECRET_TYPE].contains(&secret_type.as_str());
        let data = secret.data.iter().flatten().filter(|_| is_ours).map(|(key, bytes)| (key.clone(), bytes.0.clone()));
        Self {
            kind: ResourceKind::Secret,
            metadata: ObjectMeta { annotations: None, ..secret.metadata.clone() },
            accounts: secret.annotation(ACCOUNTS).unwrap_or_default().into(),
            data: data.collect(),
            secret_type,
        }
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn title(&self) -> String {
        format!("{:?} {}", self.kind, self.name())
    }

    pub fn is_secret(&self) -> bool {
        self.kind == ResourceKind::Secret
    }

    /// Whether an Addon that applies as `account` may read it.
    pub fn admit(&self, account: &str) -> Result<(), Fault> {
        let refuse = |why: String| Err(Fault::new("SecretNotAllowed", format!("{} {why}", self.title())));
        if self.is_secret() && self.secret_type != SECRET_TYPE {
            return refuse(format!("is not of the type {SECRET_TYPE}, the only type that Addons read"));
        }
        if self.is_secret() && account != ADMINISTRATOR && !self.accounts.split(',').any(|it| it.trim() == account) {
            return refuse(format!("is not for the account {account}; add the account to its annotation {ACCOUNTS}"));
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Inputs(Mutex<InputCache>);

#[derive(Default)]
struct InputCache {
    /// By UID, with the time at which each was read.
    inputs: HashMap<Option<String>, (Arc<Input>, Instant)>,
    swept: Option<Instant>,
}

impl Inputs {
    /// `None` only if the API server says so too.
    pub async fn read(
        &self,
        view: &View,
        kind: ResourceKind,
        name: &str,
        not_before: Option<Instant>,
    ) -> Result<Option<Arc<Input>>> {
        let watched = match kind {
            ResourceKind::ConfigMap => view.metadata::<ConfigMap>(name).await?,
            ResourceKind::Secret => view.metadata::<Secret>(name).await?,
        };
        if let Some(known) = watched.and_then(|metadata| self.known(&metadata, not_before)) {
            return Ok(Some(known));
        }
        let now = Instant::now();
        let input = match kind {
            ResourceKind::ConfigMap => view.get_live(name).await?.as_deref().map(Input::of_config_map),
            ResourceKind::Secret => view.get_live(name).await?.as_deref().map(Input::of_secret),
        };
        let input = input.map(Arc::new);
        self.0.lock().inputs.extend(input.clone().map(|input| (input.metadata.uid.clone(), (input, now))));
        Ok(input)
    }

    fn known(&self, watched: &ObjectMeta, not_before: Option<Instant>) -> Option<Arc<Input>> {
        let mut known = self.0.lock();
        if known.swept.is_none_or(|at| at.elapsed() > SWEEP) {
            known.inputs.retain(|_, (_, read)| read.elapsed() < KEEP);
            known.swept = Some(Instant::now());
        }
        let (input, _) = known.inputs.get(&watched.uid).filter(|(_, read)| Some(*read) >= not_before)?;
        (input.metadata.resource_version == watched.resource_version).then(|| input.clone())
    }
}
