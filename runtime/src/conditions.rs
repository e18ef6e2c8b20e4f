//! Merging, summing up and collecting conditions. Every text is deterministic, or status writes would loop.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::condition::{AVAILABLE, DELETING, Gate, PAUSED, Polarity, READY, UP_TO_DATE};
use rudderpost_api::{Condition, ConditionStatus, Conditioned, MetaExt};

use crate::Object;

/// The schema's limit.
const MAX_MESSAGE_BYTES: usize = 32_768;
/// How many names, and how many different messages, a condition about many objects shows.
const SHOWN: usize = 3;

/// `existing` without the types in `dropped` and with `set` in place, in the order that people read them.
pub fn merge(
    existing: &[Condition],
    set: &[Condition],
    dropped: &[&str],
    generation: Option<i64>,
    now: Timestamp,
) -> Vec<Condition> {
    let is_kept = |old: &&Condition| set.condition(&old.type_).is_none() && !dropped.contains(&old.type_.as_str());
    let stamped = set.iter().map(|new| {
        let unchanged = existing.condition(&new.type_).filter(|old| old.status == new.status);
        Condition {
            last_transition_time: unchanged.map_or(Time(now), |old| old.last_transition_time.clone()),
            observed_generation: generation,
            message: new.message[..new.message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned(),
            ..new.clone()
        }
    });
    let mut merged: Vec<Condition> = existing.iter().filter(is_kept).cloned().chain(stamped).collect();
    let rank = |type_: &str| match type_ {
        AVAILABLE => 0,
        READY => 1,
        UP_TO_DATE => 2,
        PAUSED => 4,
        DELETING => 5,
        _ => 3,
    };
    merged.sort_by(|a, b| (rank(&a.type_), &a.type_).cmp(&(rank(&b.type_), &b.type_)));
    merged
}

/// The reasons of a derived condition.
#[derive(Clone, Copy, Debug)]
pub struct Reasons {
    pub good: &'static str,
    pub bad: &'static str,
    pub unknown: &'static str,
}

impl Reasons {
    pub const READY: Self = Self { good: "Ready", bad: "NotReady", unknown: "ReadyUnknown" };
    pub const AVAILABLE: Self = Self { good: "Available", bad: "NotAvailable", unknown: "AvailableUnknown" };
    pub const UP_TO_DATE: Self = Self { good: "UpToDate", bad: "NotUpToDate", unknown: "UpToDateUnknown" };
    pub const HEALTHY: Self = Self { good: "Healthy", bad: "NotHealthy", unknown: "HealthUnknown" };

    /// False if any finding is, else Unknown if there is any, else True. Findings that are False come first.
    pub fn verdict(self, type_: &str, mut findings: Vec<(ConditionStatus, String)>) -> Condition {
        findings.sort_by_key(|(status, _)| *status);
        let (status, reason) = match findings.first() {
            None => (ConditionStatus::True, self.good),
            Some((ConditionStatus::False, _)) => (ConditionStatus::False, self.bad),
            Some(_) => (ConditionStatus::Unknown, self.unknown),
        };
        let lines: Vec<String> = findings.into_iter().map(|(_, line)| line).collect();
        Condition::new(type_, status, reason).with_message(lines.join("\n"))
    }
}

/// One condition that goes into a summary.
#[derive(Clone, Copy, Debug)]
pub enum Part<'a> {
    /// Must be True.
    MustBeTrue(&'a str),
    /// Must be False.
    MustBeFalse(&'a str),
    /// Must be True if it is there.
    TrueIfPresent(&'a str),
}

impl<'a> From<&'a Gate> for Part<'a> {
    fn from(gate: &'a Gate) -> Self {
        match gate.polarity.unwrap_or_default() {
            Polarity::Positive => Self::MustBeTrue(&gate.condition_type),
            Polarity::Negative => Self::MustBeFalse(&gate.condition_type),
        }
    }
}

/// One condition from several of the same object, with a line for each that is not as it should be.
pub fn summarize<'a>(
    type_: &str,
    reasons: Reasons,
    source: &(impl Conditioned + ?Sized),
    parts: impl IntoIterator<Item = Part<'a>>,
) -> Condition {
    let finding = |part| {
        let (Part::MustBeTrue(name) | Part::MustBeFalse(name) | Part::TrueIfPresent(name)) = part;
        if matches!(part, Part::TrueIfPresent(_)) && source.condition(name).is_none() {
            return None;
        }
        let (status, text) = fault(source.condition(name), name, !matches!(part, Part::MustBeFalse(_)))?;
        Some((status, bullet(name, &text)))
    };
    reasons.verdict(type_, parts.into_iter().filter_map(finding).collect())
}

/// One condition from the condition `source` of many objects. Objects with the same message share a line.
pub fn aggregate<'a, K: Object + Conditioned>(
    type_: &str,
    reasons: Reasons,
    source: &str,
    objects: impl IntoIterator<Item = &'a K>,
) -> Condition {
    let mut groups = BTreeMap::<(ConditionStatus, String), Vec<&str>>::new();
    for object in objects {
        if let Some((status, text)) = fault(object.condition(source), source, true) {
            // Messages name their own object, which would keep like ones apart.
            groups.entry((status, text.replace(object.name(), "<name>"))).or_default().push(object.name());
        }
    }
    let kind = K::kind(&());
    let line = |((status, text), names): (&(ConditionStatus, String), &Vec<&str>)| {
        let text = if let [only] = names[..] { text.replace("<name>", only) } else { text.clone() };
        (*status, bullet(&name_list(&kind, names), &text))
    };
    let mut condition = reasons.verdict(type_, groups.iter().take(SHOWN).map(line).collect());
    let others: usize = groups.values().skip(SHOWN).map(Vec::len).sum();
    if others > 0 {
        condition.message += &format!("\nAnd {others} more {kind}s with other causes");
    }
    condition
}

fn fault(condition: Option<&Condition>, type_: &str, wanted: bool) -> Option<(ConditionStatus, String)> {
    let Some(condition) = condition else {
        return Some((ConditionStatus::Unknown, format!("{type_} is not reported yet")));
    };
    let status = match condition.status {
        status if status == wanted.into() => return None,
        ConditionStatus::Unknown => ConditionStatus::Unknown,
        _ => ConditionStatus::False,
    };
    Some((status, if condition.message.is_empty() { &condition.reason } else { &condition.message }.clone()))
}

/// `* title: text`, with further lines indented below it.
pub fn bullet(title: &str, text: &str) -> String {
    let gap = if text.starts_with("* ") { "\n  " } else { " " };
    format!("* {title}:{gap}{}", text.replace('\n', "\n  "))
}

/// "Machine a", or "Machines a, b, c and 2 more".
pub fn name_list(kind: &str, names: &[impl AsRef<str>]) -> String {
    let mut sorted: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    sorted.sort_unstable();
    match sorted.len() {
        1 => format!("{kind} {}", sorted[0]),
        count if count <= SHOWN => format!("{kind}s {}", sorted.join(", ")),
        count => format!("{kind}s {} and {} more", sorted[..SHOWN].join(", "), count - SHOWN),
    }
}

#[cfg(test)]
mod tests {
    use rudderpost_api::core::{Machine, MachineStatus};

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn a_transition_time_moves_only_with_the_status() {
        let first =
            merge(&[], &[Condition::new(READY, false, "A"), Condition::plain("Other", true)], &[], Some(1), at(1));
        let second = merge(&first, &[Condition::new(READY, false, "B")], &[], Some(2), at(2));
        let third = merge(&second, &[Condition::new(READY, true, "B")], &["Other"], Some(2), at(3));
        assert_eq!((second[0].last_transition_time.0, second[0].observed_generation), (at(1), Some(2)));
        assert_eq!(second[1], first[1]);
        assert_eq!(third.iter().map(|condition| condition.last_transition_time.0).collect::<Vec<_>>(), [at(3)]);
    }

    #[test]
    fn a_problem_outranks_an_unknown_in_a_summary() {
        let source = [Condition::plain(DELETING, true).with_message("draining"), Condition::plain("Fine", true)];
        let parts = [
            Part::MustBeTrue("Gate"),
            Part::MustBeFalse(DELETING),
            Part::MustBeTrue("Fine"),
            Part::TrueIfPresent("Absent"),
        ];
        let summary = summarize(READY, Reasons::READY, &source[..], parts);
        assert_eq!((summary.status, summary.reason.as_str()), (ConditionStatus::False, "NotReady"));
        assert_eq!(summary.message, "* Deleting: draining\n* Gate: Gate is not reported yet");
        assert_eq!(
            summarize(READY, Reasons::READY, &source[..], [Part::MustBeTrue("Gate")]).status,
            ConditionStatus::Unknown
        );
    }

    #[test]
    fn machines_with_the_same_cause_share_a_line() {
        let machine = |name: &str| {
            let conditions = vec![Condition::plain(READY, false).with_message(format!("{name} has no host"))];
            Machine {
                status: Some(MachineStatus { conditions, ..Default::default() }),
                ..Machine::new(name, Default::default())
            }
        };
        let machines = ["m5", "m4", "m3", "m2", "m1"].map(machine);
        let message = |machines: &[Machine]| aggregate("MachinesReady", Reasons::READY, READY, machines).message;
        assert_eq!(message(&machines), "* Machines m1, m2, m3 and 2 more: <name> has no host");
        assert_eq!(message(&machines[..1]), "* Machine m5: m5 has no host");
    }
}
