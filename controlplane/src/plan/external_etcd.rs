//! Which members of an external etcd run on the control plane's own servers. They are counted, and never changed.

use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_etcd::{Member, Survey, external};

pub struct ExternalMembers<'a> {
    endpoints: &'a [String],
    /// `None` if no member answers.
    pub survey: Option<&'a Survey>,
}

impl<'a> ExternalMembers<'a> {
    pub fn new(endpoints: &'a [String], survey: Option<&'a Survey>) -> Self {
        Self { endpoints, survey: survey.filter(|survey| !survey.members.is_empty()) }
    }

    pub fn sees_every_member(&self) -> bool {
        self.survey.is_some_and(|survey| external::reach_each(self.endpoints, survey.members.len()))
    }

    pub fn member_on(&self, machine: &Machine) -> Option<&'a Member> {
        let survey = self.survey?;
        let answered = survey.answers.get(machine.name()).and_then(|answer| answer.as_ref().ok());
        let answered = answered.filter(|_| external::has_endpoint_on(self.endpoints, machine));
        survey.members.iter().find(|member| {
            answered.is_some_and(|answer| answer.id == member.id)
                || member.hosts.iter().any(|it| machine.has_address(it))
        })
    }

    /// The spec counts too, since a member that is down may not be recognised.
    pub fn has_member_on(&self, machine: &Machine) -> bool {
        self.member_on(machine).is_some() || external::has_endpoint_on(self.endpoints, machine)
    }

    /// The error says that this cannot be told.
    pub fn running_member_on(&self, machine: &Machine) -> Result<Option<&'a Member>, String> {
        match self.survey {
            Some(survey) => Ok(self.member_on(machine).filter(|member| survey.is_up(member.id))),
            None if self.has_member_on(machine) => {
                Err("its server runs a member of the external etcd, and no member answers".into())
            }
            None => Ok(None),
        }
    }
}
