//! A model of the hosts and of etcd on them. It judges each order, with none of the planner's arithmetic.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;
use rudderpost_etcd::{Error, HostAddresses, Member, MemberId, MemberStatus, Survey};

use crate::hosts::{EtcdCommand, HostClient};
use crate::snapshot::Snapshot;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Health {
    #[default]
    Fine,
    /// Switched off, or cut off from everybody.
    Down,
    /// It answers the manager, but not its peers.
    Partitioned,
    /// Its etcd runs on.
    NoKubelet,
}

#[derive(Clone, Default)]
pub struct Host {
    pub health: Health,
    pub machine: Option<String>,
    /// The member that has been started on it.
    pub member: Option<MemberId>,
}

#[derive(Default)]
pub struct Etcd {
    pub hosts: Vec<Host>,
    pub members: Vec<Member>,
    pub leader: Option<MemberId>,
    /// Those that took effect.
    pub orders: Vec<EtcdCommand>,
    pub surveys: u64,
    pub loses_replies: bool,
    pub seen: BTreeSet<&'static str>,
    added: u64,
    /// Whether the leader answered the last survey. If not, it cannot be told to hand over.
    is_leader_known: bool,
    /// Whether a host has failed since the last survey, which the controller cannot know.
    is_survey_stale: bool,
}

pub fn node_name(host: usize) -> String {
    format!("h{host}")
}

pub fn address(host: usize) -> String {
    format!("192.0.2.{host}")
}

impl Etcd {
    pub fn new(hosts: usize) -> Self {
        Self { hosts: vec![Host::default(); hosts], ..Default::default() }
    }

    pub fn host_of(&self, machine: &str) -> Option<usize> {
        self.hosts.iter().position(|host| host.machine.as_deref() == Some(machine))
    }

    pub fn member_on(&self, host: usize) -> Option<&Member> {
        self.members.iter().find(|member| Some(member.id) == self.hosts[host].member)
    }

    pub fn voters(&self) -> Vec<MemberId> {
        self.members.iter().filter(|member| !member.is_learner).map(|member| member.id).collect()
    }

    pub fn takes_part(&self, id: MemberId) -> bool {
        self.hosts.iter().any(|it| it.member == Some(id) && matches!(it.health, Health::Fine | Health::NoKubelet))
    }

    fn has_quorum_without(&self, gone: Option<MemberId>) -> bool {
        let voters = || self.voters().into_iter().filter(|id| Some(*id) != gone);
        2 * voters().filter(|id| self.takes_part(*id)).count() > voters().count()
    }

    pub fn has_quorum(&self) -> bool {
        self.has_quorum_without(None)
    }

    pub fn set_health(&mut self, host: usize, health: Health) {
        self.hosts[host].health = health;
        self.is_survey_stale |= health != Health::Fine;
        self.elect();
    }

    /// An operation is no surprise to the controller, and excuses nothing.
    pub fn rest(&mut self, host: usize) {
        self.hosts[host].health = Health::Down;
        self.elect();
    }

    fn elect(&mut self) {
        let able = self.voters().into_iter().filter(|id| self.has_quorum() && self.takes_part(*id));
        self.leader = able.max_by_key(|id| Some(*id) == self.leader);
    }

    /// etcd takes one learner at a time, and one member at an address.
    pub fn add_learner(&mut self, host: usize) -> Option<MemberId> {
        if self.members.iter().any(|member| member.is_learner || member.hosts == [address(host)]) {
            return None;
        }
        self.added += 1;
        let id = MemberId(self.added);
        self.members.push(Member { id, name: String::new(), hosts: vec![address(host)], is_learner: true });
        Some(id)
    }

    pub fn start(&mut self, host: usize, id: MemberId) -> Option<()> {
        self.members.iter_mut().find(|member| member.id == id)?.name = node_name(host);
        self.hosts[host].member = Some(id);
        Some(())
    }

    pub fn promote(&mut self, id: MemberId) -> Option<()> {
        self.members.iter_mut().find(|member| member.id == id)?.is_learner = false;
        self.elect();
        Some(())
    }

    pub fn reset(&mut self, host: usize) {
        assert!(self.member_on(host).is_none_or(|it| it.is_learner), "host {host} is reset while its member votes");
        (self.hosts[host].machine, self.hosts[host].member) = (None, None);
    }

    fn ask(&self, place: &HostAddresses) -> Result<MemberStatus, Error> {
        let is_it = |host: &usize| place.node == Some(node_name(*host)) || place.addresses.contains(&address(*host));
        let host = (0..self.hosts.len()).find(is_it).filter(|host| self.hosts[*host].health != Health::Down);
        let member = host.and_then(|host| self.member_on(host)).ok_or_else(|| Error("no answer".into()))?;
        let has_quorum = !member.is_learner && self.takes_part(member.id) && self.has_quorum();
        Ok(MemberStatus { id: member.id, revision: 1, has_quorum })
    }

    /// What only a failure since the survey can excuse, the real etcd refuses too.
    fn carry_out(&mut self, through: &HostAddresses, order: EtcdCommand) -> Result<(), Error> {
        let asked = self.ask(through).ok().filter(|answer| answer.has_quorum).map(|answer| answer.id);
        let is_sound = match order {
            EtcdCommand::MoveLeader(heir) => {
                asked == self.leader && self.voters().contains(&heir) && self.takes_part(heir)
            }
            EtcdCommand::Remove(id) => {
                self.has_quorum_without(Some(id)) && !(self.is_leader_known && self.leader == Some(id))
            }
        };
        if asked.is_none() || !is_sound {
            assert!(self.is_survey_stale, "it would lose the quorum or the leader to {order}");
            self.seen.insert("order overtaken by a failure");
            return Err(Error("refused".into()));
        }
        let sight = match order {
            EtcdCommand::MoveLeader(heir) => {
                self.leader = Some(heir);
                "leadership moved"
            }
            EtcdCommand::Remove(id) => {
                let (is_voter, is_up) = (self.voters().contains(&id), self.takes_part(id));
                self.members.retain(|member| member.id != id);
                match (is_voter, is_up) {
                    (false, _) => "learner removed",
                    (true, false) => "dead member removed",
                    (true, true) => "live member removed",
                }
            }
        };
        self.seen.insert(sight);
        self.orders.push(order);
        if self.loses_replies { Err(Error("no answer".into())) } else { Ok(()) }
    }
}

#[async_trait]
impl HostClient for Mutex<Etcd> {
    async fn survey(&self, _: &Snapshot, places: &BTreeMap<String, HostAddresses>) -> Result<Survey, Error> {
        let mut etcd = self.lock();
        (etcd.is_survey_stale, etcd.surveys) = (false, etcd.surveys + 1);
        let answers: BTreeMap<_, _> = places.iter().map(|(name, place)| (name.clone(), etcd.ask(place))).collect();
        etcd.is_leader_known = answers.values().flatten().any(|answer| Some(answer.id) == etcd.leader);
        let members = if answers.values().any(Result::is_ok) { etcd.members.clone() } else { Vec::new() };
        Ok(Survey { members, leader: etcd.leader, alarms: Vec::new(), answers })
    }

    async fn execute(&self, _: &Snapshot, through: &HostAddresses, order: EtcdCommand) -> Result<(), Error> {
        self.lock().carry_out(through, order)
    }

    async fn certificate_expiry(&self, _: &Snapshot, _: &HostAddresses, _: u16) -> Result<Timestamp, Error> {
        Err(Error("there are no certificates".into()))
    }
}
