//! An owner's side of updates in place: whether an outdated Machine is updated or replaced, and the care of its update.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use kube::core::ObjectMeta;
use rudderpost_api::bootstrap::{KubeadmConfig, KubeadmConfigSpec};
use rudderpost_api::condition::{HEALTH_CHECK_SUCCEEDED, NODE_READY, STALLED, WAITING};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::Machine;
use rudderpost_api::local_volume::APPROVE_DATA_LOSS;
use rudderpost_api::meta::{ObjectRef, TemplateMetadata};
use rudderpost_api::operation::{
    APPLY_EDITS, APPROVE_REPLACEMENT, FOR_UPDATE, Kind, LAST_UPDATE, OVERWRITE_MANIFESTS, Operation, RETRY,
    ROLLED_BACK, ReplacementPolicy, Stage, Update, UpdatePolicy,
};
use rudderpost_api::{Conditioned, KubernetesVersion, MetaExt, annotations, labels};
use rudderpost_runtime::{Change, NewObject, Outcome, metadata};
use serde_json::json;

use super::{approval, child_metadata, operations};

/// The reason of an owner whose version cannot work with its settings or its servers.
pub const INCOMPATIBLE_VERSION: &str = "IncompatibleVersion";

/// An update's ID begins with the time of its grant.
const TIME_IN_ID: &str = "%Y%m%d%H%M%S";

/// What a Machine should be.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UpdateGoal {
    pub version: KubernetesVersion,
    pub spec: KubeadmConfigSpec,
    /// The bootstrap template that `spec` is from.
    pub template: Option<String>,
    pub renews: bool,
    pub only_renews: bool,
    pub applies_edits: bool,
}

/// What becomes of a Machine.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Decision {
    #[default]
    Current,
    Update(Box<UpdateGoal>),
    /// With the difference that cannot be seen to in place.
    AwaitApproval(String),
    /// Its bootstrap config has not been seen as it is now.
    Undecided,
    Replace,
}

impl Decision {
    /// For a Machine that has a difference which cannot be seen to in place.
    pub fn for_replacement(policy: &UpdatePolicy, machine: &Machine, cause: &str) -> Self {
        let is_approved = machine.annotation(APPROVE_REPLACEMENT).is_some();
        match policy.replacement.unwrap_or_default() {
            ReplacementPolicy::AfterApproval if !is_approved => Self::AwaitApproval(cause.into()),
            _ => Self::Replace,
        }
    }

    /// For a Machine that an upgrade has left half-way, if the version is then taken back. That is how people undo
    /// things, so it neither downgrades etcd nor costs the Machine unasked.
    pub fn for_reverted_version(machine: &Machine, wanted: &KubernetesVersion) -> Option<Self> {
        let left = left_behind(&machine.operation()?).filter(|left| left.minor() > wanted.minor())?;
        let policy = UpdatePolicy { replacement: Some(ReplacementPolicy::AfterApproval), ..Default::default() };
        let cause = format!("version is {wanted}, but the upgrade to {left} stopped half-way and cannot be reverted");
        Some(Self::for_replacement(&policy, machine, &cause))
    }

    /// Whatever the policy, a Machine that holds local volumes is replaced only once their loss is approved.
    pub fn guarding_data(self, machine: &Machine, cause: impl FnOnce() -> Option<String>) -> Self {
        match self {
            Self::Replace if machine.has_unapproved_data() => {
                Self::AwaitApproval(cause().unwrap_or_else(|| "the Machine is outdated".into()))
            }
            other => other,
        }
    }

    pub fn goal(&self) -> Option<&UpdateGoal> {
        if let Self::Update(goal) = self { Some(goal) } else { None }
    }

    /// What the owner says of a Machine that is neither updated nor replaced.
    pub fn blocker(&self, machine: &Machine) -> Option<Outcome> {
        let name = machine.name();
        match self {
            Self::AwaitApproval(cause) => Some(Outcome::Stalled(approval::for_rollout(machine, cause))),
            Self::Undecided => Some(Outcome::waiting(
                "WaitingForBootstrapConfig",
                format!("Waiting for the bootstrap config of Machine {name}. If it was deleted, delete the Machine"),
            )),
            _ => None,
        }
    }
}

/// Whether the config has all that the Machine's last update has put there.
pub fn has_last_update(machine: &Machine, config: &ObjectMeta) -> bool {
    let own = config.annotations.as_ref().and_then(|all| all.get(LAST_UPDATE));
    machine.has_operation() || own.map(String::as_str) == machine.annotation(LAST_UPDATE)
}

/// When the last update that has succeeded was granted.
pub fn last_began(machine: &Machine) -> Option<Timestamp> {
    let (time, _) = machine.annotation(LAST_UPDATE)?.split_once('-')?;
    DateTime::strptime(TIME_IN_ID, time).and_then(|time| Offset::UTC.to_timestamp(time)).ok()
}

/// Whether the user has asked for the Machine's pending edits. An update that has begun to bring them must be finished.
pub fn wants_edits(machine: &Machine) -> bool {
    let is_bringing_them = || machine.operation().and_then(|it| it.update).is_some_and(|it| it.applies_edits);
    machine.annotation(APPLY_EDITS).is_some() || (is_half_done(machine) && is_bringing_them())
}

/// Whether an update has left the server somewhere between two states, so that it matches no spec. A renewal changes
/// nothing that a spec describes.
pub fn is_half_done(machine: &Machine) -> bool {
    machine.operation().filter(|operation| !operation.is_renewal()).is_some_and(|operation| match operation.stage {
        Stage::Failed => true,
        Stage::Verifying => false,
        _ => operation.update.is_some_and(|update| update.resumes),
    })
}

fn left_behind(operation: &Operation) -> Option<KubernetesVersion> {
    let update = operation.update.clone()?;
    match operation.stage {
        Stage::Failed => Some(update.version),
        Stage::Verifying => None,
        _ => update.left,
    }
}

/// Why the version cannot be reached in place. `minors` is how many the Machine may go up at once.
pub fn version_obstacle(machine: &Machine, wanted: &KubernetesVersion, minors: u64) -> Option<String> {
    let own = machine.spec.version.as_ref()?;
    let fits = own.major() == wanted.major() && (own.minor()..=own.minor() + minors).contains(&wanted.minor());
    (!fits).then(|| format!("version is {wanted}, and kubeadm cannot upgrade to that version from {own}"))
}

impl UpdateGoal {
    pub fn digest(&self) -> String {
        let mut text = json!([self.version.normalized(), self.spec, self.renews]).to_string();
        // Appended, so that the digests which are stored with updates and rollbacks stay valid.
        text.extend(
            [self.only_renews.then_some("only renews"), self.applies_edits.then_some("edits")].into_iter().flatten(),
        );
        format!("{:08x}", labels::fnv1a(text.as_bytes()))
    }

    pub fn is_that_of(&self, operation: &Operation) -> bool {
        operation.update.as_ref().is_some_and(|update| update.goal == self.digest())
    }

    /// The request and the grant at once, since both are the owner's.
    pub fn grant(&self, machine: &Machine, now: Timestamp) -> Option<Change> {
        let ObjectMeta { uid, resource_version, .. } = &machine.metadata;
        let unique = labels::fnv1a(format!("{uid:?}{resource_version:?}").as_bytes());
        let (id, earlier) = (format!("{}-{unique:08x}", now.strftime(TIME_IN_ID)), machine.operation());
        // A renewal has neither drained the Node nor looked for hand edits, so another kind of update begins afresh.
        let earlier = earlier.filter(|earlier| self.only_renews || !earlier.is_renewal());
        // A renewal must not lift the stop of another update.
        let is_aside = self.only_renews && machine.rollback().is_some_and(|it| it.goal != self.digest());
        let used_up = [
            (!is_aside || earlier.is_some()).then_some(RETRY),
            (!is_aside).then_some(ROLLED_BACK),
            (!self.only_renews).then_some(OVERWRITE_MANIFESTS),
        ];
        let was_upgrade = earlier.as_ref().and_then(|it| it.update.as_ref()).is_some_and(|it| it.upgrades);
        let update = Update {
            goal: self.digest(),
            version: self.version.normalized(),
            config: ObjectRef::to::<KubeadmConfig>(&format!("{}-{unique:08x}", machine.name())),
            upgrades: was_upgrade || machine.spec.version.as_ref() != Some(&self.version),
            renews: self.renews,
            only_renews: self.only_renews,
            applies_edits: self.applies_edits,
            overwrites_manifests: !self.only_renews && machine.annotation(OVERWRITE_MANIFESTS).is_some(),
            resumes: earlier.is_some(),
            left: earlier.as_ref().and_then(left_behind),
        };
        let (was_ready, failure) = earlier.map(|it| (it.was_ready, it.failure)).unwrap_or_default();
        let operation = Operation { update: Some(update), was_ready, failure, ..Operation::new(Kind::Update, id, now) };
        Change::of(machine, |machine| {
            operations::record(machine, &operation);
            used_up.into_iter().flatten().for_each(|key| metadata::remove_annotation(&mut machine.metadata, key));
        })
    }

    fn config(&self, machine: &Machine, id: &str, name: &str) -> NewObject {
        let labels = [(labels::CLUSTER_NAME.to_owned(), machine.spec.cluster_name.clone())].into();
        let mut meta = child_metadata(machine, name, &TemplateMetadata { labels, ..Default::default() });
        metadata::set_annotation(&mut meta, FOR_UPDATE, id);
        self.template.iter().for_each(|it| metadata::set_annotation(&mut meta, annotations::CLONED_FROM_NAME, it));
        NewObject::of(&KubeadmConfig { metadata: meta, spec: self.spec.clone(), status: None })
    }

    /// Why this goal is tried on no further Machine, if it has been rolled back on this one.
    pub fn stop(&self, machine: &Machine) -> Option<Outcome> {
        let may_overwrite = !self.only_renews && machine.annotation(OVERWRITE_MANIFESTS).is_some();
        let is_tried_again = may_overwrite || machine.annotation(RETRY).is_some();
        let rollback = machine.rollback().filter(|it| it.goal == self.digest() && !is_tried_again)?;
        Some(stopped(machine, "UpdateRolledBack", "was rolled back", &rollback.failure))
    }
}

fn stopped(machine: &Machine, reason: &str, what: &str, failure: &str) -> Outcome {
    let name = machine.name();
    let message = format!(
        "The update of Machine {name} {what}, so no other Machine is updated. Correct the spec, or repair the server \
         and run \
         `kubectl annotate machine {name} {RETRY}=`. {failure}"
    );
    Outcome::stalled(reason, message)
}

/// What is said of an update that has stopped half-way.
pub fn failure(machine: &Machine) -> Option<Outcome> {
    let operation = machine.operation().filter(|operation| operation.stage == Stage::Failed)?;
    Some(stopped(machine, "UpdateFailed", "has failed", &operation.failure.unwrap_or_default()))
}

/// Likewise, unless the way out that the user has chosen needs approval.
pub fn failure_blocker(machine: &Machine, decision: &Decision) -> Option<Outcome> {
    failure(machine)
        .map(|failure| decision.blocker(machine).filter(|_| *decision != Decision::Undecided).unwrap_or(failure))
}

/// What the owner says while one of its Machines has an operation.
pub fn progress(machine: &Machine) -> Outcome {
    let what = machine.operation().map_or("operation".into(), |operation| operation.kind.to_string());
    let said = |type_| machine.condition(type_).map(|it| format!(": {}", it.message));
    let message = |said| format!("Waiting for the {what} of Machine {}{said}", machine.name());
    failure(machine).unwrap_or_else(|| match said(STALLED) {
        Some(said) => Outcome::stalled("WaitingForOperation", message(said)),
        None => Outcome::waiting("WaitingForOperation", message(said(WAITING).unwrap_or_default())),
    })
}

#[derive(Debug)]
pub enum UpdateWrite {
    Change(Box<Change>),
    Create(Box<NewObject>),
}

/// The next write for a Machine's update. One that may have begun is always seen through to its own goal; one that has
/// not, or has failed, follows the spec. `has_config` is whether the update's own config exists.
pub fn next_write(
    machine: &Machine,
    goal: Option<&UpdateGoal>,
    has_config: bool,
    now: Timestamp,
) -> Option<UpdateWrite> {
    let operation = machine.operation().filter(|_| !machine.is_deleting())?;
    let update = operation.update.as_ref()?;
    let is_open = match operation.stage {
        Stage::Preparing | Stage::Draining => true,
        Stage::Running => machine.is_control_plane() && operation.cleared_until.is_none(),
        Stage::Verifying | Stage::Failed => false,
    };
    let change = match goal {
        Some(goal) if operation.stage == Stage::Failed => {
            goal.grant(machine, now).filter(|_| !goal.is_that_of(&operation) || machine.annotation(RETRY).is_some())
        }
        Some(goal) if goal.is_that_of(&operation) => {
            let is_needed = !has_config && operation.stage != Stage::Verifying;
            return is_needed
                .then(|| UpdateWrite::Create(goal.config(machine, &operation.id, &update.config.name).into()));
        }
        _ if !is_open => None,
        Some(goal) if update.resumes => goal.grant(machine, now),
        None if update.resumes => {
            let version = update.left.clone().unwrap_or_else(|| update.version.clone());
            let failed = Some(Update { version, goal: String::new(), ..update.clone() });
            operations::advance(machine, &Operation { update: failed, ..operation.at(Stage::Failed, now) })
        }
        _ => operations::advance(machine, &Operation { update: None, ..operation.at(Stage::Verifying, now) }),
    };
    change.map(|change| UpdateWrite::Change(change.into()))
}

/// Takes off what was about a change that the spec no longer asks for: a rollback would block that change for good, and
/// an approval would hold for the next. That of an unhealthy Machine's replacement lasts until the Machine recovers.
pub fn clear_stale_annotations(machine: &Machine, decision: &Decision) -> Option<Change> {
    let is_wanted = |goal: &UpdateGoal| machine.rollback().is_some_and(|it| it.goal == goal.digest());
    let is_inherited = |key| machine.annotation(annotations::PROPAGATED_ANNOTATIONS).is_some_and(|it| it.contains(key));
    let is_unhealthy = machine.condition(HEALTH_CHECK_SUCCEEDED).is_some_and(|verdict| !verdict.is_true());
    let lapses = *decision == Decision::Current
        && !is_unhealthy
        && machine.annotation(APPROVE_REPLACEMENT).is_some()
        && !is_inherited(APPROVE_REPLACEMENT);
    // The loss of its data was approved for that replacement.
    let approval = [APPROVE_REPLACEMENT, APPROVE_DATA_LOSS].into_iter().filter(|key| lapses && !is_inherited(key));
    let keys: Vec<&str> =
        [RETRY, ROLLED_BACK].into_iter().chain(approval).filter(|it| machine.annotation(it).is_some()).collect();
    if keys.is_empty()
        || machine.has_operation()
        || *decision == Decision::Undecided
        || decision.goal().is_some_and(is_wanted)
    {
        return None;
    }
    Change::of(machine, |machine| keys.iter().for_each(|key| metadata::remove_annotation(&mut machine.metadata, key)))
}

/// Notes on the Machine that its server has become what the update wanted.
pub fn note_success(machine: &mut Machine, id: &str, update: &Update) {
    machine.spec.version = Some(update.version.clone());
    metadata::set_annotation(&mut machine.metadata, LAST_UPDATE, id);
    if update.renews || update.upgrades {
        metadata::remove_annotation(&mut machine.metadata, annotations::CERTIFICATES_EXPIRY);
    }
    if update.applies_edits {
        metadata::remove_annotation(&mut machine.metadata, APPLY_EDITS);
    }
}

/// Why the Machine's server is in no state to be updated.
pub fn readiness_blocker(machine: &Machine, server: Option<&ProviderObject>) -> Option<Outcome> {
    let cause = if !server.is_some_and(|server| server.offers(Kind::Update)) {
        format!("{} does not offer in-place updates", machine.spec.infrastructure_ref)
    } else if !(machine.is_true(NODE_READY) || machine.is_false(NODE_READY)) {
        "its Node is not reporting a status".into()
    } else if machine.is_false(HEALTH_CHECK_SUCCEEDED) {
        "it has failed its health check".into()
    } else if machine.has_paused_annotation() {
        "it has the paused annotation".into()
    } else {
        return None;
    };
    let message = format!("Machine {} is not updated in place while {cause}", machine.name());
    Some(Outcome::waiting("WaitingForMachine", message))
}

/// Why the Machine's server cannot run `wanted`. An owner asks this of all its Machines before it drains the first.
pub fn upgrade_blocker(
    machine: &Machine,
    server: Option<&ProviderObject>,
    wanted: &KubernetesVersion,
) -> Option<Outcome> {
    // A server that runs a version of the range has been set up for it.
    let is_new =
        |range: &str| wanted.is_in(range) && !machine.spec.version.as_ref().is_some_and(|own| own.is_in(range));
    let obstacle = server?.version_obstacles().into_iter().find(|obstacle| is_new(&obstacle.versions))?;
    let message =
        format!("Machine {} cannot be upgraded to {wanted}, so no Machine is. {}", machine.name(), obstacle.message);
    Some(Outcome::stalled(INCOMPATIBLE_VERSION, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The annotations that the change takes off a Machine with these.
    fn removed(annotations: &[(&str, &str)], change: impl Fn(&Machine) -> Option<Change>) -> Vec<String> {
        let mut machine = Machine::new("m", Default::default());
        annotations.iter().for_each(|(key, value)| metadata::set_annotation(&mut machine.metadata, key, value));
        let mut after = json!(machine);
        change(&machine).into_iter().for_each(|change| json_patch::merge(&mut after, change.patch()));
        let keys = annotations.iter().map(|(key, _)| (*key).to_owned());
        keys.filter(|key| after["metadata"]["annotations"][key].is_null()).collect()
    }

    #[test]
    fn the_approval_of_lost_data_lapses_with_that_of_the_replacement() {
        let taken_back = |machine: &Machine| clear_stale_annotations(machine, &Decision::Current);
        let both = [(APPROVE_REPLACEMENT, ""), (APPROVE_DATA_LOSS, "db/a")];
        assert_eq!(removed(&both, taken_back), [APPROVE_REPLACEMENT, APPROVE_DATA_LOSS]);
        assert_eq!(removed(&both[1..], taken_back), [""; 0]);
    }

    #[test]
    fn a_renewal_leaves_the_stop_of_another_update_in_place() {
        let renewal = UpdateGoal { renews: true, only_renews: true, ..Default::default() };
        let after_rollback_of = |goal: &str| {
            let record = json!({"format": 1, "goal": goal, "failure": ""}).to_string();
            removed(&[(ROLLED_BACK, &record)], |machine| renewal.grant(machine, Timestamp::UNIX_EPOCH))
        };
        assert_eq!(after_rollback_of("another"), [""; 0]);
        assert_eq!(after_rollback_of(&renewal.digest()), [ROLLED_BACK]);
    }
}
