//! A namespace as it is now, for commands that plan without files.

use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use kube::core::DynamicObject;
use rudderpost_api::MetaExt;
use rudderpost_api::core::FleetUpgrade;
use rudderpost_ops_management::Target;
use rudderpost_ops_manifest::object::Key;
use rudderpost_runtime::rehearsal::Rehearsal;
use rudderpost_runtime::{NewObject, View};

use super::edits::Edit;
use super::rehearse::Clock;
use super::{Report, forecast, live};

pub struct Namespace {
    name: String,
    objects: Vec<DynamicObject>,
}

impl Namespace {
    pub async fn read(target: &Target) -> Result<Self> {
        Ok(Self { objects: live::read(target, &target.namespace, &[]).await?, name: target.namespace.clone() })
    }

    /// The objects as controllers see them.
    pub async fn view(&self) -> Result<View> {
        let objects = live::own_crds().chain(self.objects.iter().cloned()).collect();
        Ok(Rehearsal::new(&self.name, objects, Timestamp::now()).await?.view())
    }

    pub async fn plan_upgrade(&self, upgrade: &FleetUpgrade, timeout: Duration) -> Result<Report> {
        let NewObject { resource, object: mut after } = NewObject::of(upgrade);
        after.metadata.namespace = Some(self.name.clone());
        let key = Key {
            group: resource.group,
            kind: resource.kind,
            namespace: self.name.clone(),
            name: upgrade.name().into(),
        };
        let (edit, mut report) = (Edit { key, before: None, after, is_secret: false }, Report::default());
        let clock = Clock { now: Timestamp::now(), deadline: Instant::now().checked_add(timeout) };
        forecast::add(&mut report, &self.name, &self.objects, &[&edit], clock).await?;
        Ok(report)
    }
}
