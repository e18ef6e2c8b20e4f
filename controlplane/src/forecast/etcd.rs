//! Stands in for etcd. It begins as the control plane last reported it; each Machine that starts then joins it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;
use rudderpost_api::controlplane::{ETCD_MEMBER_ANNOTATION, EtcdMemberState, KubeadmControlPlane};
use rudderpost_api::core::Machine;
use rudderpost_api::{MetaExt, labels};
use rudderpost_etcd::{Error, HostAddresses, Member, MemberId, MemberStatus, Survey};

use crate::hosts::{EtcdCommand, HostClient};
use crate::snapshot::Snapshot;

const ALARMS: [&str; 2] = ["NOSPACE", "CORRUPT"];

pub struct Etcd {
    /// By the name of the control plane. None has a leader, so none has to be moved.
    surveys: Mutex<BTreeMap<String, Survey>>,
    /// The Machines that had a Node before the rehearsal. They have the member that was reported, or none.
    preexisting: BTreeSet<String>,
}

impl Etcd {
    pub fn new(machines: &[Arc<Machine>]) -> Self {
        let preexisting =
            machines.iter().filter(|it| it.node_name().is_some()).map(|it| it.name().to_owned()).collect();
        Self { surveys: Mutex::default(), preexisting }
    }
}

/// Learners are left out: their Machines join like new ones.
fn last_reported(control_plane: &KubeadmControlPlane) -> Survey {
    let mut survey = Survey::default();
    let is_external = control_plane.spec.kubeadm_config_spec.as_ref().is_some_and(|it| it.external_etcd().is_some());
    let listed = control_plane.status.iter().flat_map(|status| &status.etcd).flat_map(|etcd| &etcd.members);
    for member in listed.filter(|member| member.state != EtcdMemberState::Learner) {
        let Ok(id) = u64::from_str_radix(&member.id, 16).map(MemberId) else { continue };
        add(&mut survey, id, member.name.as_deref().unwrap_or_default(), member.state);
        // An external member is known as a Machine's by the key of its answer.
        let answer = survey.answers.get(&id.to_string()).cloned().filter(|_| is_external);
        survey.answers.extend(member.machine.clone().zip(answer));
        let alarm = |name: &String| (id, ALARMS.into_iter().find(|known| known == name).unwrap_or("UNKNOWN"));
        survey.alarms.extend(member.alarms.iter().map(alarm));
    }
    survey
}

fn add(survey: &mut Survey, id: MemberId, name: &str, state: EtcdMemberState) {
    survey.members.push(Member { id, name: name.into(), hosts: Vec::new(), is_learner: false });
    if state != EtcdMemberState::Unreachable {
        let has_quorum = state == EtcdMemberState::Healthy;
        survey.answers.insert(id.to_string(), Ok(MemberStatus { id, revision: 0, has_quorum }));
    }
}

#[async_trait]
impl HostClient for Etcd {
    async fn survey(&self, snapshot: &Snapshot, _: &BTreeMap<String, HostAddresses>) -> Result<Survey, Error> {
        let (mut all, control_plane) = (self.surveys.lock(), &*snapshot.control_plane);
        let survey = all.entry(control_plane.name().into()).or_insert_with(|| last_reported(control_plane));
        let joins = |it: &&Arc<Machine>| !self.preexisting.contains(it.name()) && !it.is_deleting();
        for machine in snapshot.machine_objects().iter().filter(joins).filter(|_| snapshot.has_stacked_etcd()) {
            let node = machine.node_name().filter(|_| machine.annotation(ETCD_MEMBER_ANNOTATION).is_none());
            if let Some(node) = node.filter(|node| survey.members.iter().all(|member| member.name != *node)) {
                add(survey, MemberId(labels::fnv1a(node.as_bytes()).into()), node, EtcdMemberState::Healthy);
            }
        }
        Ok(survey.clone())
    }

    async fn execute(&self, snapshot: &Snapshot, _: &HostAddresses, command: EtcdCommand) -> Result<(), Error> {
        if let (Some(survey), EtcdCommand::Remove(id)) =
            (self.surveys.lock().get_mut(snapshot.control_plane.name()), command)
        {
            survey.members.retain(|member| member.id != id);
            survey.answers.remove(&id.to_string());
            survey.alarms.retain(|(member, _)| *member != id);
        }
        Ok(())
    }

    async fn certificate_expiry(&self, _: &Snapshot, _: &HostAddresses, _: u16) -> Result<Timestamp, Error> {
        Err(Error("a rehearsal reads no certificates".into()))
    }
}
