//! The operations on a host. Each is a script in `scripts/` that runs as root and is safe to repeat.
//!
//! Those that change anything take the host's lock and check the marker inside it, so they are safe whatever the
//! caller believes about the host.

mod channel;
mod inspection;
mod leftovers;
mod log;
pub mod redact;
mod reply;
mod system;
mod trace;

use std::net::IpAddr;
use std::time::Duration;

pub use inspection::{Inspection, Marker, Run};
use jiff::Timestamp;
pub use log::{BOOTSTRAP_RUN, CLEANING_RUN, LogChunk, RunKind};
pub(crate) use log::{LOG_CHUNK, log_advice};
use secrecy::{ExposeSecret, SecretString};
pub(crate) use system::release_in;
pub use system::{Disk, InterfaceAddress, SystemState, VirtualIp};

use self::channel::Channel;
pub(crate) use self::reply::Reply;
use crate::api::HostClaim;
use crate::transport::{Connection, Credentials, Error, Target};

const INSPECT: &str = concat!(
    include_str!("scripts/detect.sh"),
    include_str!("scripts/survey.sh"),
    include_str!("scripts/leftovers.sh"),
    include_str!("scripts/inspect.sh")
);
const VIRTUAL_IP: &str = include_str!("scripts/virtual_ip.sh");
const MARK: &str = concat!(
    include_str!("scripts/network.sh"),
    include_str!("scripts/leftovers.sh"),
    include_str!("scripts/baseline.sh"),
    include_str!("scripts/mark.sh")
);
const START: &str = concat!(include_str!("scripts/launch.sh"), include_str!("scripts/start.sh"));
const OPERATE: &str = concat!(include_str!("scripts/launch.sh"), include_str!("scripts/operate.sh"));
const CLEAN: &str = concat!(
    include_str!("scripts/units.sh"),
    include_str!("../cloud_config/undo.sh"),
    include_str!("../install/scripts/undo.sh"),
    include_str!("scripts/detect.sh"),
    include_str!("../firewall/firewalld.sh"),
    include_str!("../firewall/ufw.sh"),
    include_str!("../firewall/rules.sh"),
    include_str!("scripts/network.sh"),
    include_str!("scripts/leftovers.sh"),
    include_str!("scripts/search.sh"),
    include_str!("scripts/clean.sh")
);

const READ_DEADLINE: Duration = Duration::from_secs(20);
/// Covers the wait for the lock and an upload over a slow link.
const WRITE_DEADLINE: Duration = Duration::from_secs(60);
/// Covers systemd's 90 seconds for a unit that ignores SIGTERM, and the limits in clean.sh and search.sh.
const CLEAN_DEADLINE: Duration = Duration::from_secs(400);

/// A connection to a host.
pub struct Host(Channel);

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

    /// As [`Host::inspect`], and with its [`SystemState`] even if it has a marker.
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
    pub async fn probe_address(&mut self, address: IpAddr, port: u16) -> Result<VirtualIp, Error> {
        let reply = self.run(VIRTUAL_IP, &[&address.to_string(), &port.to_string()], READ_DEADLINE).await?;
        VirtualIp::read(&reply)
            .ok_or_else(|| Error::CommandFailed(format!("the host did not report whether {address} is in use")))
    }

    /// Creates the marker. Refused unless the host is clean, has no other, and holds no other cluster's leftovers.
    pub async fn mark(&mut self, namespace: &str, claim: &HostClaim) -> Result<(), Error> {
        self.mark_accepting(namespace, claim, None).await
    }

    /// As [`Host::mark`], with the SSHHost's `acceptLeftovers`.
    pub async fn mark_accepting(
        &mut self,
        namespace: &str,
        claim: &HostClaim,
        accepted: Option<&str>,
    ) -> Result<(), Error> {
        let (machine, cluster) = (format!("{namespace}/{}", claim.machine), format!("{namespace}/{}", claim.cluster));
        let (cluster_id, accepted) = (claim.cluster_id.as_deref().unwrap_or_default(), accepted.unwrap_or_default());
        self.run(MARK, &[&claim.id, &machine, &cluster, cluster_id, accepted], WRITE_DEADLINE).await.map(drop)
    }

    /// Starts a compiled cloud-config, unless a run has begun under this claim. The run outlives the connection.
    pub async fn start(&mut self, claim_id: &str, script: &SecretString) -> Result<(), Error> {
        self.run(START, &[claim_id, script.expose_secret()], WRITE_DEADLINE).await.map(drop)
    }

    /// Removes what the claim put on the host, records the data and credentials that stay, and then removes its marker.
    /// A host without that marker is left as it is.
    pub async fn release(&mut self, claim: &HostClaim) -> Result<(), Error> {
        let arguments = [&claim.id, claim.cluster_id.as_deref().unwrap_or_default(), &leftovers::expected_by(claim)];
        self.run(CLEAN, &arguments, CLEAN_DEADLINE).await.map(drop)
    }

    /// As [`Host::release`], for a claim of which only the ID is known. Any leftovers are then no cluster's own.
    pub async fn clean(&mut self, claim_id: &str) -> Result<(), Error> {
        self.release(&HostClaim { id: claim_id.into(), ..Default::default() }).await
    }

    pub(crate) async fn run(
        &mut self,
        operation: &str,
        arguments: &[&str],
        deadline: Duration,
    ) -> Result<Reply, Error> {
        self.exchange(operation, arguments, None, deadline).await
    }
}
