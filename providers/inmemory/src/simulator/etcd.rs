//! Who is in etcd, and who leads. It holds no data.

use std::hash::{DefaultHasher, Hash, Hasher};

use rudderpost_etcd::majority;

use super::Server;

pub struct Member {
    pub id: u64,
    pub name: String,
    pub is_up: bool,
}

#[derive(Default)]
pub struct Etcd {
    pub members: Vec<Member>,
    /// `None` without a majority.
    pub leader: Option<u64>,
}

impl Etcd {
    /// The ID is the same after a restart.
    pub fn add(&mut self, server: &Server) {
        let mut hasher = DefaultHasher::new();
        server.provider_id.hash(&mut hasher);
        self.members.push(Member { id: hasher.finish() | 1, name: server.name.clone(), is_up: false });
    }

    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }

    /// Notes which servers are on, and holds an election if need be.
    pub fn follow(&mut self, is_on: impl Fn(&str) -> bool) {
        self.members.iter_mut().for_each(|member| member.is_up = is_on(&member.name));
        let up: Vec<u64> = self.members.iter().filter(|member| member.is_up).map(|member| member.id).collect();
        let leader = self.leader.filter(|leader| up.contains(leader)).or(up.first().copied());
        self.leader = leader.filter(|_| up.len() >= majority(self.members.len()));
    }
}
