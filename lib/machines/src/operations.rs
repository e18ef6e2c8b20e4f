//! The writes of the request-and-grant protocol, which [`rudderpost_api::operation`] describes.

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::core::Machine;
use rudderpost_api::operation::{FORMAT, Kind, OPERATION, OPERATION_ALLOWED, Operation, Request, Stage};
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_runtime::{Change, metadata};
use serde_json::json;

/// How long a control plane's clearance is valid: long enough for an SSH login, and shorter than a pause or a restart.
pub const CLEARANCE: SignedDuration = SignedDuration::from_secs(20);

pub fn record(machine: &mut Machine, operation: &Operation) {
    metadata::set_annotation(&mut machine.metadata, OPERATION, &json!(operation).to_string());
}

pub fn advance(machine: &Machine, operation: &Operation) -> Option<Change> {
    Change::of(machine, |machine| record(machine, operation))
}

pub fn request(machine: &Machine, kind: Kind, id: &str, by: String) -> Option<Change> {
    let request = json!(Request { format: FORMAT, id: id.into(), by }).to_string();
    Change::of(machine, |machine| metadata::set_annotation(&mut machine.metadata, &kind.request_key(), &request))
}

pub fn withdraw(machine: &Machine, kind: Kind) -> Option<Change> {
    Change::of(machine, |machine| metadata::remove_annotation(&mut machine.metadata, &kind.request_key()))
}

/// The owner's answer to a request or a disruption that has to wait. `cause` ends a sentence.
pub fn defer(machine: &Machine, reason: &str, cause: &str, now: Timestamp) -> Option<Change> {
    Change::conditions(machine, &[Condition::new(OPERATION_ALLOWED, false, reason).with_message(cause)], now)
}

/// Why the owner lets the Machine wait, as far as it has said.
pub fn deferral(machine: &Machine) -> String {
    match (machine.condition(OPERATION_ALLOWED).filter(|answer| answer.is_false()), machine.controller()) {
        (Some(answer), _) => answer.message.clone(),
        (None, Some(_)) => "the Machine's owner has not allowed it yet".into(),
        (None, None) if machine.is_control_plane() => "no control plane owns it to check etcd's quorum".into(),
        (None, None) => "the Machine has no Node yet".into(),
    }
}

/// What keeps the holder of a request from taking the server down.
#[derive(Debug)]
pub struct Hold {
    /// A sentence about the Machine.
    pub message: String,
    /// To be written, so that the control plane answers.
    pub ask: Option<Box<Change>>,
}

/// Whether the operation has been granted, and its Node drained.
pub fn running(machine: &Machine, id: &str) -> Result<Operation, Hold> {
    let name = machine.name();
    let message = match machine.operation() {
        _ if machine.is_deleting() => format!("Machine {name} is being deleted"),
        _ if machine.has_paused_annotation() => format!("Machine {name} has the paused annotation"),
        Some(operation) if operation.id != id => format!("The {} of Machine {name} must end first", operation.kind),
        Some(operation) if operation.stage == Stage::Running => return Ok(operation),
        Some(_) => match machine.condition(rudderpost_api::condition::WAITING) {
            Some(waiting) => format!("Machine {name}: {}", waiting.message),
            None => format!("Machine {name} is being drained"),
        },
        None => format!("Machine {name} is waiting for its turn: {}", deferral(machine)),
    };
    Err(Hold { message, ask: None })
}

/// Whether the server may be taken down now. A drain or a script may have taken hours since the grant, so a control
/// plane looks at etcd again before each disruption.
pub fn may_disrupt(machine: &Machine, id: &str, now: Timestamp) -> Result<(), Hold> {
    let operation = running(machine, id)?;
    if !machine.is_control_plane() || (!operation.asks && operation.cleared_until.is_some_and(|until| now < until)) {
        return Ok(());
    }
    Err(Hold {
        message: format!("Machine {} is kept running for now: {}", machine.name(), deferral(machine)),
        ask: advance(machine, &Operation { asks: true, ..operation }).map(Box::new),
    })
}

#[cfg(test)]
mod tests {
    use rudderpost_api::labels;

    use super::*;

    #[test]
    fn a_control_plane_is_asked_again_once_its_word_is_old() {
        let now = Timestamp::UNIX_EPOCH;
        let mut machine = Machine::default();
        let granted = Operation::new(Kind::Roll, "a".into(), now);
        record(&mut machine, &granted);
        assert!(may_disrupt(&machine, "a", now).unwrap_err().ask.is_none());
        let running = granted.at(Stage::Running, now);
        record(&mut machine, &running);
        assert!(may_disrupt(&machine, "a", now).is_ok() && may_disrupt(&machine, "b", now).is_err());

        metadata::set_label(&mut machine.metadata, labels::CONTROL_PLANE, "");
        assert!(may_disrupt(&machine, "a", now).unwrap_err().ask.is_some());
        record(&mut machine, &Operation { cleared_until: Some(now + CLEARANCE), ..running });
        assert!(may_disrupt(&machine, "a", now).is_ok());
        assert!(may_disrupt(&machine, "a", now + CLEARANCE).unwrap_err().ask.is_some());
    }
}
