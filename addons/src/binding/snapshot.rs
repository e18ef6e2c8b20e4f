//! All that the planner of one binding knows.

use std::collections::BTreeMap;
use std::sync::Arc;

use rudderpost_api::MetaExt;

use super::actual::ActualState;
use super::retry::RetryState;
use super::verdict::Verdict;
use crate::api::{Addon, AddonBinding, DEPENDENCY_MISSING, State, WAITING_FOR_TURN};
use crate::desired::{DesiredContent, DesiredResult};
use crate::fault::Fault;
use crate::graph::DependencyGraph;

pub struct Snapshot {
    pub binding: Arc<AddonBinding>,
    pub addon: Arc<Addon>,
    pub graph: DependencyGraph,
    /// The other Addons that select the cluster or are still in it.
    pub neighbours: BTreeMap<String, Neighbour>,
    pub desired: DesiredResult,
    pub observation: Observation,
    pub retry: RetryState,
}

pub struct Neighbour {
    pub addon: Arc<Addon>,
    pub binding: Option<Arc<AddonBinding>>,
    pub is_selected: bool,
    /// The digest of its current content. It is worked out only for those that matter to this Addon.
    pub digest: Option<String>,
}

impl Neighbour {
    /// Its state, unless that is about earlier content.
    pub fn state(&self) -> Option<State> {
        self.binding.as_ref()?.state_at(self.digest.as_deref()?)
    }

    pub fn applied_digest(&self) -> Option<&String> {
        self.binding.as_ref()?.status.as_ref()?.applied_digest.as_ref()
    }

    pub fn has_applied_its_content(&self) -> bool {
        self.digest.is_some() && self.applied_digest() == self.digest.as_ref()
    }
}

pub enum Observation {
    /// The binding is being deleted, and its objects stay.
    Orphaned,
    /// The cluster is left alone, for this reason.
    Idle(Verdict),
    /// No verdict on the connection yet.
    Connecting,
    /// The cluster could not be read.
    Unreadable(Fault),
    Read(Box<ActualState>),
}

impl Snapshot {
    pub fn actual(&self) -> Option<&ActualState> {
        if let Observation::Read(actual) = &self.observation { Some(actual) } else { None }
    }

    pub fn secrets(&self) -> &[String] {
        self.desired.as_ref().map_or(&[], |desired| &desired.secrets)
    }

    /// Whether both Addons use one Git repository, so that one commit can move a file between them.
    pub fn shares_commits_with(&self, other: &Addon) -> bool {
        let place = |addon: &Addon| {
            let git = addon.spec.source.git.as_ref()?;
            Some(git.url.trim_end_matches('/').trim_end_matches(".git").to_owned())
        };
        place(&self.addon).is_some() && place(&self.addon) == place(other)
    }

    /// The dependency or rollout that keeps new content out of the cluster, if any.
    pub fn blocker(&self, desired: &DesiredContent) -> Option<Verdict> {
        let (name, cluster) = (self.addon.name(), &self.binding.spec.cluster_name);
        if let Some(cycle) = self.graph.chain(name, name) {
            let message = format!("dependsOn has a cycle: {}. Remove one of those entries", cycle.join(" -> "));
            return Some(Verdict::failed("DependencyCycle", message));
        }
        for needed in &self.addon.spec.depends_on {
            let problem = match self.neighbours.get(needed).filter(|it| it.is_selected) {
                Some(neighbour) if neighbour.state() == Some(State::Ready) => continue,
                Some(_) => {
                    let message = format!("waiting for Addon {needed} to be Ready");
                    return Some(Verdict::waiting("WaitingForDependency", message).waiting_for(needed));
                }
                None if self.graph.get(needed).is_none() => "and there is no such Addon",
                None => &format!("which does not select Cluster {cluster} or is being deleted"),
            };
            return Some(Verdict::waiting(DEPENDENCY_MISSING, format!("dependsOn names {needed}, {problem}")));
        }
        let has_turn =
            self.addon.spec.rollout.is_none() || self.binding.spec.admitted_digest.as_ref() == Some(&desired.digest);
        let message = || format!("waiting for its turn in the rollout; `kubectl describe addon {name}` shows why");
        (!has_turn).then(|| Verdict::waiting(WAITING_FOR_TURN, message()))
    }
}
