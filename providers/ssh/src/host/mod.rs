//! The operations on a host. Each is a script in `scripts/` that runs as root and is safe to repeat.
//!
//! Those that change anything take the host's lock and check the marker inside it, so they are safe whatever the
//! caller believes about the host.

mod channel;
mod inspection;
pub mod redact;
mod reply;
mod trace;
mod vitals;

use std::net::IpAddr;
use std::time::Duration;

pub use inspection::{Inspection, Marker, Run};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
pub use vitals::{Disk, VirtualIp, Vitals};

use self::channel::Channel;
pub(crate) use self::reply::Reply;
use crate::api::HostClaim;
use crate::shell;
use crate::transport::{Connection, Credentials, Error, Payload, Target};

const COMMON: &str = include_str!("scripts/common.sh");
const INSPECT: &str = concat!(include_str!("scripts/survey.sh"), include_str!("scripts/inspect.sh"));
const VIRTUAL_IP: &str = include_str!("scripts/virtual_ip.sh");
const MARK: &str = concat!(include_str!("scripts/network.sh"), include_str!("scripts/mark.sh"));
const START: &str = concat!(include_str!("scripts/launch.sh"), include_str!("scripts/start.sh"));
const OPERATE: &str = concat!(include_str!("scripts/launch.sh"), include_str!("scripts/operate.sh"));
const LOG: &str = include_str!("scripts/log.sh");
const CLEAN: &str = concat!(
    include_str!("scripts/units.sh"),
    include_str!("../cloud_config/undo.sh"),
    include_str!("../install/scripts/undo.sh"),
    include_str!("scripts/network.sh"),
    include_str!("scripts/clean.sh")
);

const READ_DEADLINE: Duration = Duration::from_secs(20);
/// Covers the wait for the lock and an upload over a slow link.
const WRITE_DEADLINE: Duration = Duration::from_secs(60);
/// Covers systemd's 90 seconds for a unit that ignores SIGTERM, and the limits in clean.sh.
const CLEAN_DEADLINE: Duration = Duration::from_secs(240);

pub(crate) const LOG_CHUNK: usize = 256 << 10;

/// Where a host keeps the whole log of an operation's run.
pub fn log_path(run: &str) -> String {
    format!("/var/lib/rudderpost/runs/{run}/log")
}

/// A connection to a host.
pub struct Host(Channel);

/// A piece of the bootstrap log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogChunk {
    /// Whole lines, with tokens and keys taken out.
    pub text: String,
    pub next_offset: u64,
    /// The run is over and this is the last of its log.
    pub ended: bool,
}

impl Host {
    pub async fn connect(target: &Target, credentials: &Credentials) -> Result<Self, Error> {
        Connection::open(target, credentials).await.map(Channel::Ssh).map(Self)
    }

    /// The machine that this process runs on, as root.
    pub fn local() -> Self {
        Self(Channel::Local)
    }

    /// Reads the host's facts, and its marker as the claim with this ID sees it. Changes nothing.
    pub async fn inspect(&mut self, claim_id: Option<&str>) -> Result<Inspection, Error> {
        self.inspect_with(&[claim_id.unwrap_or_default()]).await
    }

    /// As [`Host::inspect`], and with its [`Vitals`] even if it has a marker.
    pub async fn survey(&mut self, claim_id: Option<&str>) -> Result<Inspection, Error> {
        self.inspect_with(&[claim_id.unwrap_or_default(), "survey"]).await
    }

    /// As [`Host::inspect`], with an operation's run in place of the bootstrap. Without a claim, a clean host counts
    /// as ours.
    pub async fn inspect_run(&mut self, claim_id: Option<&str>, run: &str) -> Result<Inspection, Error> {
        self.inspect_with(&[claim_id.unwrap_or_default(), "", run]).await
    }

    /// Starts an operation's run, unless that has begun. One that was cut short begins anew, up to `tries` in all.
    pub async fn operate(
        &mut self,
        claim_id: Option<&str>,
        run: &str,
        script: &SecretString,
        tries: u32,
    ) -> Result<(), Error> {
        let arguments = [claim_id.unwrap_or_default(), run, script.expose_secret(), &tries.to_string()];
        self.run(OPERATE, &arguments, WRITE_DEADLINE).await.map(drop)
    }

    async fn inspect_with(&mut self, arguments: &[&str]) -> Result<Inspection, Error> {
        let asked = Timestamp::now().as_second();
        let reply = self.run(INSPECT, arguments, READ_DEADLINE).await?;
        Inspection::read(&reply, asked..=Timestamp::now().as_second())
    }

    /// Has the host look for a server at `address`: by ARP on its own networks, and otherwise at the TCP port.
    pub async fn look_for(&mut self, address: IpAddr, port: u16) -> Result<VirtualIp, Error> {
        let reply = self.run(VIRTUAL_IP, &[&address.to_string(), &port.to_string()], READ_DEADLINE).await?;
        VirtualIp::read(&reply).ok_or_else(|| Error::CommandFailed(format!("it did not say what is at {address}")))
    }

    /// Creates the marker. Refused unless the host is clean and has no other.
    pub async fn mark(&mut self, namespace: &str, claim: &HostClaim) -> Result<(), Error> {
        let (machine, cluster) = (format!("{namespace}/{}", claim.machine), format!("{namespace}/{}", claim.cluster));
        self.run(MARK, &[&claim.id, &machine, &cluster], WRITE_DEADLINE).await.map(drop)
    }

    /// Starts a compiled cloud-config, unless a run has begun under this claim. The run outlives the connection.
    pub async fn start(&mut self, claim_id: &str, script: &SecretString) -> Result<(), Error> {
        self.run(START, &[claim_id, script.expose_secret()], WRITE_DEADLINE).await.map(drop)
    }

    /// Reads the claim's bootstrap log from `offset` on. Before the run begins, the log is empty.
    pub async fn read_log(&mut self, claim_id: &str, offset: u64) -> Result<LogChunk, Error> {
        let reply = self.run(LOG, &[claim_id, &offset.to_string(), &LOG_CHUNK.to_string()], READ_DEADLINE).await?;
        let over = !matches!(Run::read(&reply)?, Run::NotStarted | Run::Running { .. });
        Ok(LogChunk::cut(&reply.bytes("log")?, offset, over))
    }

    /// Removes what the claim put on the host, and then its marker. A host without that marker is left as it is.
    pub async fn clean(&mut self, claim_id: &str) -> Result<(), Error> {
        self.run(CLEAN, &[claim_id], CLEAN_DEADLINE).await.map(drop)
    }

    pub(crate) async fn run(
        &mut self,
        operation: &str,
        arguments: &[&str],
        deadline: Duration,
    ) -> Result<Reply, Error> {
        // A shell parses a group to its end before it runs any of it, so an upload that is cut short runs nothing.
        let words = shell::line(arguments);
        let script = format!("{{\n{COMMON}\n{operation}\nmain \"$1\" {words}finish\n}} </dev/null\n");
        self.exchange((operation, arguments), script, None, deadline).await
    }

    /// As [`Host::run`], for an operation that reads `payload` to its end, whatever it then does with it.
    pub(crate) async fn feed(
        &mut self,
        operation: &str,
        arguments: &[&str],
        payload: Payload,
        deadline: Duration,
    ) -> Result<Reply, Error> {
        let script = format!("{{\n{COMMON}\n{operation}\nmain \"$1\" {}finish\n}}\n", shell::line(arguments));
        self.exchange((operation, arguments), script, Some(payload), deadline).await
    }
}

impl LogChunk {
    /// Holds an unfinished line back, because half a token would not be recognised.
    pub(crate) fn cut(bytes: &[u8], offset: u64, run_is_over: bool) -> Self {
        let full = bytes.len() >= LOG_CHUNK;
        let ended = run_is_over && !full;
        let length = match bytes.iter().rposition(|byte| *byte == b'\n') {
            _ if ended => bytes.len(),
            Some(newline) => newline + 1,
            None if full => bytes.len(),
            None => 0,
        };
        Self { text: redact::text(&bytes[..length]), next_offset: offset + length as u64, ended }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_is_still_being_written_waits_for_the_next_read() {
        let chunk = LogChunk::cut(b"one\n--token abcdef.0123", 100, false);
        assert_eq!(chunk, LogChunk { text: "one\n".into(), next_offset: 104, ended: false });
        let last = LogChunk::cut(b"one\ntwo", 100, true);
        assert_eq!(last, LogChunk { text: "one\ntwo".into(), next_offset: 107, ended: true });
    }

    #[test]
    fn a_full_chunk_is_never_the_last_and_always_advances() {
        let chunk = LogChunk::cut(&[b'.'; LOG_CHUNK], 0, true);
        assert_eq!((chunk.next_offset, chunk.ended), (LOG_CHUNK as u64, false));
    }
}
