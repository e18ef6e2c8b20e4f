//! A host's current state. Its status alone does not tell: a claimed host stays `Claimed` when it dies, a host at rest is
//! checked only every 5 minutes, and without a manager or during a pause it is not checked at all.

use std::time::Duration;

use rudderpost_api::annotations::FENCED;
use rudderpost_api::condition::{NODE_READY, PAUSED, READY};
use rudderpost_api::core::Machine;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_ops_inspect::tree::condition_message;
use rudderpost_ops_management::Target;
use rudderpost_ssh::api::{HostState, SSHHost, reasons};
use rudderpost_ssh::stored;
use rudderpost_ssh::transport::{Connection, Error};

/// Far more than a login takes, and short enough for a list.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(5);

const UNREACHABLE: &str = "Unreachable";
const UNKNOWN: &str = "Unknown";

/// What a login from this machine has shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoginResult {
    /// It was not asked for or not needed, or the user may not read the host's Secret.
    NotTried,
    Answers,
    Failed(Error),
}

#[derive(Debug, PartialEq, Eq)]
pub struct LiveState {
    pub state: String,
    pub message: String,
}

/// A real login, because sshd penalises an address that connects without one, and the manager may have the same.
pub async fn try_login(target: &Target, host: &SSHHost) -> LoginResult {
    // A login that is known to be refused would only bring the manager's address nearer to a ban.
    if !host.is_true(READY) {
        return LoginResult::NotTried;
    }
    let Ok((server, credentials)) = stored::login(&target.client, host).await else { return LoginResult::NotTried };
    let login = Connection::open(&server, &credentials);
    // Hosts behind a bastion wait for their turn there, within deadlines of their own.
    let timeout = if server.bastion.is_some() { Duration::MAX } else { LOGIN_TIMEOUT };
    match tokio::time::timeout(timeout, login).await {
        Ok(Ok(_)) => LoginResult::Answers,
        Ok(Err(error)) => LoginResult::Failed(error),
        Err(_) => {
            let cause = format!("no answer within {} seconds", LOGIN_TIMEOUT.as_secs());
            LoginResult::Failed(Error::Unreachable { endpoint: server.endpoint(), cause })
        }
    }
}

/// `machine` is the one on the host.
pub fn live_state(host: &SSHHost, machine: Option<&Machine>, contact: &LoginResult, has_manager: bool) -> LiveState {
    let (state, ready) = (format!("{:?}", host.state()), host.condition(READY));
    let shown = |state: &str, message: &str| LiveState { state: state.into(), message: message.into() };
    let not_ready = format!("{state},NotReady");
    if let Some(problem) = ready.filter(|ready| !ready.is_true()) {
        return match host.state() {
            HostState::Claimed | HostState::Checking if problem.reason == reasons::HOST_UNREACHABLE => {
                shown(UNREACHABLE, condition_message(problem))
            }
            HostState::Claimed => shown(&not_ready, condition_message(problem)),
            _ => shown(&state, condition_message(problem)),
        };
    }
    let node = machine.filter(|it| it.node_name().is_some()).and_then(|it| it.condition(NODE_READY));
    let silent_node = node.filter(|ready| !ready.is_true() && !ready.is_false());
    match (contact, why_stale(host, has_manager), silent_node) {
        (LoginResult::Failed(error), ..) => {
            let message = format!("It was {state} at the manager's last check, but from this machine now: {error}");
            shown(if matches!(error, Error::Unreachable { .. }) { UNREACHABLE } else { &not_ready }, &message)
        }
        (LoginResult::NotTried, Some(cause), _) if ready.is_some() => {
            shown(UNKNOWN, &format!("It was {state} at its last check, and is not being checked: {cause}"))
        }
        (LoginResult::NotTried, None, Some(node)) => shown(
            UNKNOWN,
            &format!("It was {state} at its last check, but its Node does not report: {}", condition_message(node)),
        ),
        _ => shown(&state, ready.map_or("", |ready| &ready.message)),
    }
}

fn why_stale(host: &SSHHost, has_manager: bool) -> Option<&'static str> {
    if !has_manager {
        Some("no manager is running")
    } else if host.has_paused_annotation() || host.annotation(FENCED).is_some() || host.is_true(PAUSED) {
        Some("it is paused")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::LoginResult::*;
    use super::*;

    fn condition(type_: &str, status: &str, reason: &str) -> Value {
        json!({"type": type_, "status": status, "reason": reason, "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"})
    }

    fn host(state: &str, conditions: &[Value]) -> SSHHost {
        let spec = json!({"address": "a", "credentialsRef": {"name": "k"}});
        from_value(json!({"metadata": {}, "spec": spec, "status": {"state": state, "conditions": conditions}})).unwrap()
    }

    #[test]
    fn a_host_that_is_dead_or_unchecked_is_never_shown_as_fine() {
        let fine = [condition("Ready", "True", "Claimed")];
        let failing = |reason| [condition("Ready", "False", reason)];
        let paused = [fine[0].clone(), condition("Paused", "True", "Paused")];
        let silent = || Failed(Error::Unreachable { endpoint: "a:22".into(), cause: "down".into() });
        for (host, contact, has_manager, expected) in [
            (host("Claimed", &fine), Answers, true, "Claimed"),
            (host("Claimed", &fine), NotTried, true, "Claimed"),
            (host("Claimed", &fine), Answers, false, "Claimed"),
            (host("Claimed", &fine), silent(), true, "Unreachable"),
            (host("Available", &fine), silent(), false, "Unreachable"),
            (host("Available", &fine), Failed(Error::InvalidHostKey("x")), true, "Available,NotReady"),
            (host("Available", &fine), NotTried, false, "Unknown"),
            (host("Claimed", &paused), NotTried, true, "Unknown"),
            (host("Claimed", &failing("HostUnreachable")), NotTried, true, "Unreachable"),
            (host("Claimed", &failing("HostKeyMismatch")), NotTried, true, "Claimed,NotReady"),
            (host("Quarantined", &failing("HostUnreachable")), NotTried, true, "Quarantined"),
            (host("Maintenance", &failing("Maintenance")), NotTried, true, "Maintenance"),
            (host("Checking", &[]), NotTried, false, "Checking"),
        ] {
            assert_eq!(live_state(&host, None, &contact, has_manager).state, expected, "{:?} {contact:?}", host.status);
        }
    }

    #[test]
    fn without_a_login_a_node_that_has_stopped_reporting_casts_doubt_on_its_host() {
        let host = host("Claimed", &[condition("Ready", "True", "Claimed")]);
        let state = |status, node: Value, contact| {
            let mut machine = Machine::default();
            let status = json!({"nodeRef": node, "conditions": [condition("NodeReady", status, "x")]});
            machine.status = from_value(status).unwrap();
            live_state(&host, Some(&machine), &contact, true).state
        };
        let node = || json!({"name": "n"});
        assert_eq!(state("Unknown", node(), NotTried), "Unknown");
        assert_eq!(state("Unknown", node(), Answers), "Claimed");
        assert_eq!(state("Unknown", Value::Null, NotTried), "Claimed");
        assert_eq!(state("False", node(), NotTried), "Claimed");
    }
}
