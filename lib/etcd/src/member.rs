//! One entry of the member list.

use crate::messages;

/// Shown in hexadecimal, as by etcdctl.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display("{_0:x}")]
pub struct MemberId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub id: MemberId,
    /// Empty until it has started. kubeadm gives it its Node's.
    pub name: String,
    /// Where its peers reach it, without the port.
    pub hosts: Vec<String>,
    pub is_learner: bool,
}

impl From<messages::Member> for Member {
    fn from(member: messages::Member) -> Self {
        let host = |url: &String| Some(url.parse::<http::Uri>().ok()?.host()?.trim_matches(['[', ']']).to_owned());
        let hosts = member.peer_urls.iter().filter_map(host).collect();
        Self { id: MemberId(member.id), name: member.name, hosts, is_learner: member.is_learner }
    }
}
