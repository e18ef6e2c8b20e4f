//! Sends an operation, and traces it without its secrets.

use std::time::{Duration, Instant};

use rudderpost_runtime::logging::WIRE;

use super::channel::Channel;
use super::{Host, Reply};
use crate::shell;
use crate::transport::{Error, Payload};

const COMMON: &str = include_str!("scripts/common.sh");
/// A SHA-256 sum fits.
const MAX_SHOWN: usize = 64;

impl Host {
    /// An operation that is given a `payload` must read it to its end, whatever it then does with it.
    pub(crate) async fn exchange(
        &mut self,
        operation: &str,
        arguments: &[&str],
        payload: Option<Payload>,
        deadline: Duration,
    ) -> Result<Reply, Error> {
        // A shell parses a group to its end before it runs any of it, so an upload that is cut short runs nothing.
        let input = if payload.is_some() { "" } else { " </dev/null" };
        let script = format!("{{\n{COMMON}\n{operation}\nmain \"$1\" {}finish\n}}{input}\n", shell::line(arguments));
        let peer = match &self.0 {
            Channel::Ssh(connection) => connection.peer(),
            Channel::Local => "localhost".to_owned(),
        };
        tracing::trace!(target: WIRE, "SSH {peer}: script that {}", describe((operation, arguments)));
        let sent = Instant::now();
        let reply = self.0.run(script.into(), payload, deadline).await.and_then(|output| Reply::parse(&output));
        let took = sent.elapsed().as_millis();
        match &reply {
            Ok(_) => tracing::trace!(target: WIRE, "SSH {peer}: finished after {took} ms"),
            Err(error) => tracing::trace!(target: WIRE, "SSH {peer}: failed after {took} ms: {error}"),
        }
        reply
    }
}

/// The start of the operation's usage line, and its arguments. A compiled cloud-config is one of those, and holds CA
/// keys, so only single plain words are shown.
fn describe((operation, arguments): (&str, &[&str])) -> String {
    let usage = operation.lines().find_map(|line| line.strip_prefix("# main ")?.split_once(": "));
    let purpose = usage.and_then(|(_, purpose)| purpose.split([',', '.']).next()).unwrap_or("has no usage line");
    let show = |word: &&str| {
        let is_plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-./:_".contains(&byte));
        if is_plain && word.len() <= MAX_SHOWN { format!("'{word}'") } else { format!("<{} bytes>", word.len()) }
    };
    format!("{purpose} [{}]", arguments.iter().map(show).collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use super::super::log::LOG;
    use super::super::{CLEAN, INSPECT, MARK, OPERATE, START, VIRTUAL_IP};
    use super::*;

    #[test]
    fn names_every_operation_and_withholds_the_script_that_it_carries() {
        let line = describe((START, &["claim001", "echo hunter2\n"]));
        assert_eq!(line, "starts SCRIPT as a transient unit ['claim001' <13 bytes>]");
        for operation in [CLEAN, INSPECT, LOG, MARK, OPERATE, VIRTUAL_IP] {
            assert!(!describe((operation, &[])).contains("no usage line"), "{operation}");
        }
    }
}
