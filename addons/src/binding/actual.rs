//! One Addon's objects in one workload cluster, as a pass has read them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::verdict::Verdict;
use crate::manifest::{Id, Object, Rendered};
use crate::remote::health::{self, Health};
use crate::remote::inventory::{Inventory, Run};
use crate::remote::releases::Release;
use crate::remote::{Address, drift};

/// A Job that the cluster deletes when it ends would take its outcome along, so this field is never applied.
pub const JOB_LIFETIME: &str = "ttlSecondsAfterFinished";
/// On such a Job instead: a hash of it. It is replaced when that changes, as if it had gone meanwhile.
pub const JOB_CONTENT: &str = "rudderpost.cluster.x-k8s.io/job-content";

/// An object that is wanted.
pub struct DesiredObject {
    pub address: Address,
    pub wanted: Object,
    pub live: Option<Object>,
    pub ignored: Vec<String>,
    /// By the Addon's own rule for its kind.
    pub custom_health: Option<Health>,
}

impl DesiredObject {
    pub fn to_apply(&self) -> Object {
        let Self { wanted, live, ignored, .. } = self;
        live.as_ref().map_or_else(|| wanted.clone(), |live| drift::respecting_others(wanted, live, ignored))
    }

    pub fn health(&self) -> Option<Health> {
        self.custom_health.clone().or_else(|| Some(health::of(&self.address.id, self.live.as_ref()?)))
    }

    /// The live Job, if that has to go before the wanted one can be applied.
    pub fn superseded(&self) -> Option<&Object> {
        let wanted = self.wanted.annotation(JOB_CONTENT)?;
        self.live.as_ref().filter(|live| live.annotation(JOB_CONTENT).is_some_and(|content| content != wanted))
    }
}

/// An object in the inventory that is not wanted.
pub struct ObsoleteObject {
    pub id: Id,
    /// `None` if it is gone.
    pub live: Option<(Address, Object)>,
    /// Of a CRD: how many objects it has, if they can be listed.
    pub objects: Option<usize>,
    /// The data that would be deleted with it, in words.
    pub dependent_data: Option<String>,
}

#[derive(Default)]
pub struct ActualState {
    pub inventory: Inventory,
    /// Why the desired content is not the one in force.
    pub hold: Option<Hold>,
    /// The content in force, and its run, which is not in the inventory yet if the content is new.
    pub rendered: Option<Arc<Rendered>>,
    pub run: Run,
    pub items: Vec<DesiredObject>,
    /// Objects whose kind the cluster does not serve.
    pub unserved: Vec<Id>,
    /// The hook whose turn it is.
    pub hook: Option<DesiredObject>,
    pub obsolete: Vec<ObsoleteObject>,
    pub lacks_namespace: bool,
    /// The Helm releases that the run is taking objects from.
    pub releases: Vec<Arc<Release>>,
    pub is_back_in_helm: bool,
    /// For each wanted object that another Addon has and still wants: that one.
    pub claims: BTreeMap<Id, String>,
    /// Why the Pods of the first unhealthy object do not run.
    pub pod_problem: Option<String>,
}

impl ActualState {
    /// Whether that item has been applied before, just as it is wanted now.
    pub fn is_repair(&self, index: usize) -> bool {
        let DesiredObject { address, wanted, .. } = &self.items[index];
        drift::was_applied(wanted, self.inventory.entry(&address.id).and_then(|entry| entry.mark.as_deref()))
    }

    pub fn has_item(&self, id: &Id) -> bool {
        self.items.iter().any(|item| item.address.id == *id)
    }

    /// The release that has the name and namespace of the Addon's chart.
    pub fn own_release(&self) -> Option<&Release> {
        self.releases.iter().map(|it| &**it).find(|release| Some(&release.name) == self.run.own_release.as_ref())
    }

    /// An object as the Helm release that has it applied it.
    pub fn released(&self, id: &Id) -> Option<&Object> {
        self.releases.iter().flat_map(|release| &release.objects).find(|object| object.id() == *id)
    }
}

pub enum Hold {
    /// Nothing is known of the source yet, as just after a restart.
    Fetching,
    Blocked(Verdict),
}
