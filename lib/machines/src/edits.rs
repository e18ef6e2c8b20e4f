//! The condition `EditsPending`: edits that the API server has accepted, and that have not reached the servers.
//!
//! ```text
//! KubeadmConfig, infrastructure machine --lists edits--> Machine --adds the command--> owner, which sums them up
//! ```

use std::collections::BTreeMap;

use aws_lc_rs::{digest, hmac};
use kube::core::object::HasStatus;
use rudderpost_api::condition::EDITS_PENDING;
use rudderpost_api::condition::edits::{
    CANNOT_TAKE_EFFECT, NEEDS_REPLACEMENT, SOME_NEED_REPLACEMENT, WAITING_TO_BE_APPLIED,
};
use rudderpost_api::operation::{APPLY_EDITS, EDITS_PENDING_LABEL};
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_runtime::conditions::{bullet, name_list};
use rudderpost_runtime::{Object, Plan};

/// How many different lists of edits an owner shows.
const GROUPS_SHOWN: usize = 5;

/// What brings an edit about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Remedy {
    UpdateInPlace,
    NewMachine,
    NewCluster,
}

/// The edits that one object has to report.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PendingEdits {
    lines: Vec<String>,
    remedies: Vec<Remedy>,
}

impl PendingEdits {
    /// `description` names objects and fields, and never holds a value from a Secret.
    pub fn add(&mut self, remedy: Remedy, description: &str) {
        let limit = if remedy == Remedy::NewMachine { " (needs a new Machine)" } else { "" };
        self.lines.push(format!("* {description}{limit}"));
        self.remedies.push(remedy);
    }

    /// Says what to do about the edits listed so far.
    pub fn advise(&mut self, advice: String) {
        self.lines.push(advice);
    }

    pub fn extend(&mut self, other: Self) {
        self.lines.extend(other.lines);
        self.remedies.extend(other.remedies);
    }

    /// What the object reports.
    pub fn of(object: &impl Conditioned) -> Self {
        let Some(condition) = object.condition(EDITS_PENDING).filter(|it| it.is_true()) else { return Self::default() };
        let remedies = match condition.reason.as_str() {
            WAITING_TO_BE_APPLIED => vec![Remedy::UpdateInPlace],
            SOME_NEED_REPLACEMENT => vec![Remedy::UpdateInPlace, Remedy::NewMachine],
            CANNOT_TAKE_EFFECT => vec![Remedy::NewCluster],
            _ => vec![Remedy::NewMachine],
        };
        Self { lines: vec![condition.message.clone()], remedies }
    }

    /// What many objects report. Those with the same edits share an entry.
    pub fn of_all<'a, K: Object + Conditioned>(objects: impl IntoIterator<Item = &'a K>) -> Self {
        let (mut sum, mut groups) = (Self::default(), BTreeMap::<String, Vec<&str>>::new());
        for object in objects.into_iter().filter(|it| it.is_true(EDITS_PENDING) && !it.is_deleting()) {
            let own = Self::of(object);
            groups.entry(own.lines.join("\n")).or_default().push(object.name());
            sum.remedies.extend(own.remedies);
        }
        let entry = |(text, names): (&String, &Vec<&str>)| bullet(&name_list(&K::kind(&()), names), text);
        sum.lines = groups.iter().take(GROUPS_SHOWN).map(entry).collect();
        let others: usize = groups.values().skip(GROUPS_SHOWN).map(Vec::len).sum();
        sum.lines.extend((others > 0).then(|| format!("And {others} more with other edits")));
        sum
    }

    pub fn needs(&self, remedy: Remedy) -> bool {
        self.remedies.contains(&remedy)
    }

    /// For a server that cannot be updated in place.
    pub fn rule_out_updates(&mut self) {
        self.remedies.iter_mut().filter(|it| **it == Remedy::UpdateInPlace).for_each(|it| *it = Remedy::NewMachine);
    }

    pub fn condition(&self) -> Option<Condition> {
        let reason = match [Remedy::NewCluster, Remedy::NewMachine, Remedy::UpdateInPlace].map(|it| self.needs(it)) {
            [true, _, _] => CANNOT_TAKE_EFFECT,
            [false, true, true] => SOME_NEED_REPLACEMENT,
            [false, true, false] => NEEDS_REPLACEMENT,
            [false, false, true] => WAITING_TO_BE_APPLIED,
            [false, false, false] => return None,
        };
        Some(Condition::new(EDITS_PENDING, true, reason).with_message(self.lines.join("\n")))
    }

    pub fn report<K: Clone + HasStatus<Status: Default>, A>(&self, plan: &mut Plan<K, A>) {
        match self.condition() {
            Some(condition) => plan.set(condition),
            None => plan.dropped_conditions.push(EDITS_PENDING),
        }
    }
}

/// The command that has the pending edits applied to the Machines with this label.
pub fn apply_command(namespace: &str, label: &str, value: &str) -> String {
    format!("kubectl annotate machines -n {namespace} -l {label}={value},{EDITS_PENDING_LABEL} {APPLY_EDITS}=")
}

/// SHA-256. It lets anybody test a guess, so that of a secret may be stored only in a Secret.
pub fn sha256(content: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, content))
}

/// Tells two contents apart, and tells nothing about them to somebody who lacks the key.
pub fn keyed_digest(key: &[u8], content: &[u8]) -> String {
    hex::encode(&hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), content).as_ref()[..16])
}

#[cfg(test)]
mod tests {
    use rudderpost_api::core::{Machine, MachineStatus};

    use super::*;

    fn machine(name: &str, edits: &[(Remedy, &str)]) -> Machine {
        let mut pending = PendingEdits::default();
        edits.iter().for_each(|(remedy, description)| pending.add(*remedy, description));
        let status = MachineStatus { conditions: Vec::from_iter(pending.condition()), ..Default::default() };
        Machine { status: Some(status), ..Machine::new(name, Default::default()) }
    }

    #[test]
    fn an_owner_groups_its_machines_and_keeps_what_each_edit_needs() {
        let (file, user) = ((Remedy::UpdateInPlace, "A file"), (Remedy::NewMachine, "A user"));
        let machines = [machine("a", &[file]), machine("b", &[]), machine("c", &[file]), machine("d", &[user])];
        let sum = |machines: &[Machine]| PendingEdits::of_all(machines).condition();
        assert_eq!(sum(&machines[1..2]), None);
        assert_eq!(sum(&machines[..3]).unwrap().reason, WAITING_TO_BE_APPLIED);
        assert_eq!(sum(&machines[3..]).unwrap().reason, NEEDS_REPLACEMENT);
        let all = sum(&machines).unwrap();
        assert_eq!(all.reason, SOME_NEED_REPLACEMENT);
        assert_eq!(all.message, "* Machines a, c:\n  * A file\n* Machine d:\n  * A user (needs a new Machine)");
    }
}
