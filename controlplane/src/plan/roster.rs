//! Which etcd member is which Machine's, and whether etcd keeps its quorum without one.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::condition::{BOOTSTRAP_WITHHELD, CAPACITY_AVAILABLE, INFRASTRUCTURE_READY, STALLED};
use rudderpost_api::controlplane::{ETCD_MEMBER_ANNOTATION, PINNED_ADDRESSES};
use rudderpost_api::core::Machine;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_etcd::{Member, MemberId, Survey, majority};
use rudderpost_machines::forecast::Cause;
use rudderpost_machines::updates::Decision;

use super::external_etcd::ExternalMembers;
use super::outdated;
use crate::snapshot::{ObservedMachine, Snapshot};

/// How long after its server is up, or its deletion is asked for, kubeadm may still add a Machine's member. Its own
/// timeouts for the kubelet and for etcd add up to less.
pub const JOIN_WINDOW: SignedDuration = SignedDuration::from_mins(10);

const NO_OTHER: &str = "no other Machine has a healthy API server, controller manager and scheduler";

/// A control-plane Machine with its etcd member.
pub struct ControlPlaneMachine<'a> {
    /// With the conditions that this pass finds.
    pub current: Arc<Machine>,
    /// As it was read, for a write.
    pub stored: &'a Machine,
    pub member: Option<&'a Member>,
    /// Whether its member votes and answers. With external etcd: whether it has a Node.
    pub is_up: bool,
    pub are_pods_healthy: bool,
    /// Until when kubeadm may still add or promote its member; `Timestamp::MAX` if that cannot be told yet.
    pub joining_until: Option<Timestamp>,
    /// How the Machine differs from the spec.
    pub differences: Vec<Cause>,
    pub decision: Decision,
    pub observed: &'a ObservedMachine,
}

impl ControlPlaneMachine<'_> {
    pub fn name(&self) -> &str {
        self.current.name()
    }

    pub fn is_deleting(&self) -> bool {
        self.current.is_deleting()
    }

    pub fn is_healthy(&self) -> bool {
        self.is_up && self.are_pods_healthy
    }

    pub fn has_vote(&self) -> bool {
        self.is_up || self.member.is_some_and(|member| !member.is_learner)
    }

    /// Whether it is to be replaced.
    pub fn is_outdated(&self) -> bool {
        self.decision == Decision::Replace
    }

    /// Whether an operation may take it down at any moment, also while it is being deleted.
    pub fn is_under_way(&self) -> bool {
        self.stored.has_operation() && self.stored.operation().is_none_or(|operation| operation.is_under_way())
    }

    pub fn lacks_capacity(&self) -> bool {
        !self.has_vote() && self.current.is_false(CAPACITY_AVAILABLE)
    }

    /// The first message among these conditions, after a colon; empty if they have none.
    pub fn condition_message(&self, types: &[&str]) -> String {
        let conditions = types.iter().filter_map(|type_| self.current.condition(type_));
        conditions.map(|it| &it.message).find(|it| !it.is_empty()).map(|it| format!(": {it}")).unwrap_or_default()
    }

    /// Where it really is, or else where it should be.
    pub fn domain(&self) -> Option<&str> {
        let actual = self.current.status.as_ref().and_then(|status| status.failure_domain.as_deref());
        actual.or(self.current.spec.failure_domain.as_deref())
    }
}

/// All control-plane Machines, matched with etcd's member list.
pub struct Roster<'a> {
    /// Oldest first.
    pub machines: Vec<ControlPlaneMachine<'a>>,
    /// `None` with external etcd, or if no member could be asked.
    pub survey: Option<&'a Survey>,
    pub external: Option<ExternalMembers<'a>>,
    pinned_addresses: &'a str,
}

impl<'a> Roster<'a> {
    pub fn new(snapshot: &'a Snapshot, now: Timestamp) -> Self {
        let polled = snapshot.reading.as_ref().and_then(|it| it.survey.as_deref().ok());
        let survey = polled.filter(|_| snapshot.has_stacked_etcd());
        let external = snapshot.external_etcd().map(|etcd| ExternalMembers::new(&etcd.endpoints, polled));
        let machines: Vec<&Machine> = snapshot.machines.iter().map(|member| &*member.machine).collect();
        let members = survey.map_or_else(|| vec![None; machines.len()], |survey| assign(survey, &machines));
        let machine = |(own, member): (&'a ObservedMachine, Option<&'a Member>)| {
            let votes = member.filter(|member| !member.is_learner);
            let is_up = match snapshot.has_stacked_etcd() {
                true => votes.zip(survey).is_some_and(|(member, survey)| survey.is_up(member.id)),
                false => own.machine.node_name().is_some(),
            };
            let differences = outdated::differences(&snapshot.control_plane, own, now);
            ControlPlaneMachine {
                decision: outdated::decision(snapshot, own, &differences, now)
                    .guarding_data(&own.machine, || differences.first().map(|it| it.message.clone())),
                differences,
                observed: own,
                current: own.machine.clone(),
                stored: &own.machine,
                member,
                is_up,
                are_pods_healthy: false,
                joining_until: joining_until(own)
                    .filter(|until| votes.is_none() && snapshot.has_stacked_etcd() && now < *until),
            }
        };
        let pinned_addresses = snapshot.control_plane.annotation(PINNED_ADDRESSES).unwrap_or_default();
        let machines = snapshot.machines.iter().zip(members).map(machine).collect();
        Self { machines, survey, external, pinned_addresses }
    }

    pub fn others<'b>(&'b self, machine: &'b ControlPlaneMachine) -> impl Iterator<Item = &'b ControlPlaneMachine<'a>> {
        self.machines.iter().filter(move |other| other.name() != machine.name())
    }

    /// The Machines that are not being deleted.
    pub fn staying(&self) -> impl Iterator<Item = &ControlPlaneMachine<'a>> {
        self.machines.iter().filter(|machine| !machine.is_deleting())
    }

    pub fn deleting(&self) -> impl Iterator<Item = &ControlPlaneMachine<'a>> {
        self.machines.iter().filter(|machine| machine.is_deleting())
    }

    pub fn machine_of(&self, member: &Member) -> Option<&ControlPlaneMachine<'a>> {
        let member_of = |machine: &ControlPlaneMachine<'a>| match &self.external {
            Some(external) => external.member_on(machine.stored),
            None => machine.member,
        };
        self.machines.iter().find(|machine| member_of(machine).is_some_and(|own| own.id == member.id))
    }

    /// The etcd members that belong to no Machine.
    pub fn strays(&self) -> impl Iterator<Item = &'a Member> {
        let members = self.survey.into_iter().flat_map(|survey| &survey.members);
        members.filter(|member| self.machine_of(member).is_none())
    }

    /// Whether the others keep a majority without this member. The error gives the numbers.
    pub fn can_remove_member(&self, member: MemberId) -> Result<(), String> {
        let Some(survey) = self.survey.filter(|survey| survey.has_quorum()) else {
            return Err("etcd has no quorum".into());
        };
        let rest: Vec<&Member> = survey.voters().filter(|voter| voter.id != member).collect();
        // Removing a member that is down costs nothing that an operation was counting on.
        let counts =
            |voter: &&Member| if survey.is_up(member) { self.is_reliable(voter) } else { survey.is_up(voter.id) };
        let (up, down): (Vec<&Member>, Vec<_>) = rest.iter().partition(|voter| counts(voter));
        if rest.is_empty() {
            return Err("it runs the only etcd member".into());
        }
        if up.len() < majority(rest.len()) {
            let down: Vec<String> = down.into_iter().map(describe).collect();
            let (count, needed) = (rest.len(), majority(rest.len()));
            return Err(format!(
                "the other {count} etcd members would need {needed} for a quorum, but only {} would be available \
                 (unavailable: {})",
                up.len(),
                down.join(", ")
            ));
        }
        Ok(())
    }

    /// A joining member changes the size of the quorum at a moment that the controller does not choose.
    pub fn no_join_under_way(&self, machine: &ControlPlaneMachine) -> Result<(), String> {
        match self.machines.iter().find(|other| other.joining_until.is_some() && !other.lacks_capacity()) {
            Some(other) if machine.is_up => Err(format!("Machine {} has to join etcd first", other.name())),
            _ => Ok(()),
        }
    }

    fn is_reliable(&self, member: &Member) -> bool {
        let is_under_way = self.machine_of(member).is_some_and(ControlPlaneMachine::is_under_way);
        self.any_survey().is_some_and(|survey| survey.is_up(member.id)) && !is_under_way
    }

    /// Of stacked or external etcd.
    pub fn any_survey(&self) -> Option<&'a Survey> {
        self.survey.or_else(|| self.external.as_ref()?.survey)
    }

    /// The member that would stop with the Machine's server, unless that is down already.
    fn member_at_stake(&self, machine: &ControlPlaneMachine<'a>) -> Result<Option<&'a Member>, String> {
        match &self.external {
            Some(external) => external.running_member_on(machine.stored),
            None => Ok(machine.member.filter(|_| machine.is_up)),
        }
    }

    /// Whether the Machine may go down while it remains a member. A sole Machine may, since there is no alternative.
    pub fn can_go_down(&self, machine: &ControlPlaneMachine<'a>) -> Result<(), String> {
        if self.others(machine).next().is_none() {
            return Ok(());
        }
        let has_others = |survey: &&Survey| self.external.is_none() || survey.voters().count() > 1;
        if let Some((survey, own)) = self.any_survey().filter(has_others).zip(self.member_at_stake(machine)?) {
            let others = survey.voters().filter(|voter| own != *voter);
            let (up, down): (Vec<&Member>, Vec<_>) = others.partition(|voter| self.is_reliable(voter));
            let (count, needed) = (survey.voters().count(), majority(survey.voters().count()));
            if up.len() < needed {
                let down: Vec<String> = down.into_iter().map(describe).collect();
                let down = if down.is_empty() { String::new() } else { format!(" (unavailable: {})", down.join(", ")) };
                return Err(format!(
                    "etcd needs {needed} of its {count} members for a quorum, but only {} would be available{down}",
                    up.len()
                ));
            }
        }
        match !machine.is_healthy() || self.others(machine).any(|other| other.is_healthy() && !other.is_under_way()) {
            true => Ok(()),
            false => Err(NO_OTHER.into()),
        }
    }

    /// Why the Machine has to stay whatever its health, if something that no new Machine would get is on its server.
    pub fn irreplaceable(&self, machine: &ControlPlaneMachine) -> Option<String> {
        machine.stored.spec.provider_id.as_ref()?;
        if self.external.as_ref().is_some_and(|external| external.has_member_on(machine.stored)) {
            return Some(
                "its server runs a member of the external etcd. Remove that member with etcdctl, and its endpoint from \
                 clusterConfiguration.etcd.external.endpoints"
                    .into(),
            );
        }
        let address = self.pinned_addresses.split(',').map(str::trim).find(|it| machine.stored.has_address(it))?;
        Some(format!(
            "Nodes reach the API server at its address {address}. Point them elsewhere, and then take that address \
             out of the control plane's annotation {PINNED_ADDRESSES}"
        ))
    }

    /// Like [`Self::can_remove_member`] for a whole Machine, after which some other must serve the API.
    pub fn can_remove(&self, machine: &ControlPlaneMachine) -> Result<(), String> {
        self.irreplaceable(machine).map_or(Ok(()), Err)?;
        if !machine.has_vote() {
            return Ok(());
        }
        machine.member.map_or(Ok(()), |member| self.can_remove_member(member.id))?;
        match self.others(machine).any(|other| other.is_healthy() && !(machine.is_up && other.is_under_way())) {
            true => Ok(()),
            false => Err(NO_OTHER.into()),
        }
    }
}

pub fn describe(member: &Member) -> String {
    if member.name.is_empty() { member.id.to_string() } else { member.name.clone() }
}

/// Each Machine's member. The ID is tried first, since a host's next Machine has the same name and address.
fn assign<'a>(survey: &'a Survey, machines: &[&Machine]) -> Vec<Option<&'a Member>> {
    let recorded = |machine: &Machine| machine.annotation(ETCD_MEMBER_ANNOTATION).map(str::to_owned);
    // A Machine that has had a member and is going has lost it for good. One that stays may have been restored by hand.
    let is_open = |machine: &Machine| recorded(machine).is_none() || !machine.is_deleting();
    type Matcher<'a> = &'a dyn Fn(&Machine, &Member) -> bool;
    let matchers: [Matcher; 3] = [
        &|machine, member| recorded(machine) == Some(member.id.to_string()),
        &|machine, member| is_open(machine) && machine.node_name() == Some(&member.name),
        &|machine, member| {
            is_open(machine) && machine.internal_addresses().any(|own| member.hosts.iter().any(|it| it == own))
        },
    ];
    let mut assigned: Vec<Option<&Member>> = vec![None; machines.len()];
    for matches in matchers {
        for (index, machine) in machines.iter().enumerate() {
            let is_free = |member: &&Member| !assigned.iter().flatten().any(|taken| taken.id == member.id);
            assigned[index] =
                assigned[index].or_else(|| survey.members.iter().filter(is_free).find(|it| matches(machine, it)));
        }
    }
    assigned
}

fn joining_until(ObservedMachine { machine, infrastructure, .. }: &ObservedMachine) -> Option<Timestamp> {
    if machine.annotation(ETCD_MEMBER_ANNOTATION).is_some() {
        return None;
    }
    let deleted = machine.metadata.deletion_timestamp.as_ref().map(|time| time.0);
    // A Machine that is going never gets its data, nor a server that it lacks.
    if deleted.is_some() && (machine.spec.bootstrap.data().is_none() || infrastructure.is_none()) {
        return None;
    }
    if infrastructure.as_ref().is_some_and(|it| it.is_true(BOOTSTRAP_WITHHELD) || has_failed(it)) {
        return None;
    }
    let is_up = machine.condition(INFRASTRUCTURE_READY).filter(|it| it.is_true()).map(|it| it.last_transition_time.0);
    Some(is_up.or(deleted).map_or(Timestamp::MAX, |start| start + JOIN_WINDOW))
}

/// Whether its provider has given up on it as it is.
pub fn has_failed(server: &impl Conditioned) -> bool {
    server.is_true(STALLED)
}
