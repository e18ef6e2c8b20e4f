//! The state of a whole etcd cluster. Every member is asked for itself, since one that is switched off is still listed
//! by the others, and has no alarm.

use std::collections::BTreeMap;

use futures::future::join_all;

use crate::{Dialer, Error, HostAddresses, Member, MemberId};

/// A join changes the list three times, and none of them must pass for a lost quorum.
const ROUNDS: usize = 4;

/// The member that answered at a place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberStatus {
    pub id: MemberId,
    pub revision: i64,
    /// Whether a majority confirmed its view just now.
    pub has_quorum: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    /// By ID. Without a quorum, as one member last knew them.
    pub members: Vec<Member>,
    pub leader: Option<MemberId>,
    pub alarms: Vec<(MemberId, &'static str)>,
    /// By the key of the place.
    pub answers: BTreeMap<String, Result<MemberStatus, Error>>,
}

pub fn majority(voters: usize) -> usize {
    voters / 2 + 1
}

struct MemberReport {
    answer: MemberStatus,
    cluster: u64,
    leader: u64,
    members: Vec<Member>,
    alarms: Vec<(MemberId, &'static str)>,
}

impl Survey {
    pub async fn take(dialer: &Dialer, places: &BTreeMap<String, HostAddresses>) -> Self {
        Self::take_with(places, |place| ask(dialer, place)).await
    }

    async fn take_with<'a, F: Future<Output = Result<MemberReport, Error>>>(
        places: &'a BTreeMap<String, HostAddresses>,
        ask: impl Fn(&'a HostAddresses) -> F,
    ) -> Self {
        let mut reports = Vec::new();
        for _ in 0..ROUNDS {
            reports = join_all(places.values().map(&ask)).await;
            if !is_split(&reports) {
                break;
            }
        }
        let all = || reports.iter().flatten();
        let agreed: Vec<&MemberReport> = all().filter(|report| report.answer.has_quorum).collect();
        let is_split = is_split(&reports);
        let best =
            agreed.first().copied().or_else(|| all().max_by_key(|it| (!it.members.is_empty(), it.answer.revision)));
        let answer = |report: &Result<MemberReport, Error>| match report {
            Ok(report) if is_split && report.answer.has_quorum => {
                Err(Error("the etcd members report different member lists or cluster IDs".into()))
            }
            other => other.as_ref().map(|report| report.answer.clone()).map_err(Error::clone),
        };
        Self {
            members: best.map(|it| it.members.clone()).unwrap_or_default(),
            leader: agreed.first().map(|it| MemberId(it.leader)),
            alarms: agreed.first().map(|it| it.alarms.clone()).unwrap_or_default(),
            answers: places.keys().cloned().zip(reports.iter().map(answer)).collect(),
        }
    }

    /// Whether the cluster can take a write, and `members` is current.
    pub fn has_quorum(&self) -> bool {
        self.answers.values().flatten().any(|answer| answer.has_quorum)
    }

    pub fn voters(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| !member.is_learner)
    }

    /// Whether that member has answered, with a majority behind it.
    pub fn is_up(&self, member: MemberId) -> bool {
        self.answers.values().flatten().any(|answer| answer.id == member && answer.has_quorum)
    }

    /// How many more voters may fail.
    pub fn failures_tolerated(&self) -> usize {
        self.voters().filter(|voter| self.is_up(voter.id)).count().saturating_sub(majority(self.voters().count()))
    }
}

/// Two clusters, or a change between two answers: neither list can be relied on.
fn is_split(reports: &[Result<MemberReport, Error>]) -> bool {
    let mut views = reports.iter().flatten().filter(|it| it.answer.has_quorum).map(|it| (it.cluster, &it.members));
    views.next().is_some_and(|first| views.any(|other| other != first))
}

async fn ask(dialer: &Dialer, place: &HostAddresses) -> Result<MemberReport, Error> {
    let mut client = dialer.connect(place).await?;
    let status = client.status().await?;
    let header = status.header.unwrap_or_default();
    let (mut members, mut alarms, mut has_quorum) = (Vec::new(), Vec::new(), false);
    // A learner takes no other request.
    if !status.is_learner {
        if status.leader != 0
            && let Ok(agreed) = client.members(true).await
        {
            (members, alarms, has_quorum) = (agreed, client.alarms().await?, true);
        } else {
            members = client.members(false).await?;
        }
    }
    members.sort_by_key(|member| member.id);
    let answer = MemberStatus { id: MemberId(header.member_id), revision: header.revision, has_quorum };
    Ok(MemberReport { answer, cluster: header.cluster_id, leader: status.leader, members, alarms })
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::FutureExt;

    use super::*;

    #[test]
    fn members_that_disagree_are_asked_again_and_have_no_quorum_only_if_that_lasts() {
        let has_quorum = |changes_until: u64| {
            let (places, asked) = (["a", "b"].map(|name| (name.into(), HostAddresses::default())).into(), Cell::new(0));
            let ask = |_| {
                let id = MemberId(asked.replace(asked.get() + 1).min(changes_until));
                let members = vec![Member { id, name: String::new(), hosts: Vec::new(), is_learner: false }];
                let answer = MemberStatus { id, revision: 1, has_quorum: true };
                std::future::ready(Ok(MemberReport { answer, cluster: 1, leader: 1, members, alarms: Vec::new() }))
            };
            Survey::take_with(&places, ask).now_or_never().unwrap().has_quorum()
        };
        assert_eq!([0, 5, 100].map(has_quorum), [true, true, false]);
    }
}
