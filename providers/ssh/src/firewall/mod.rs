//! Opens a cluster's ports in a host's firewalld or ufw. The installation does it first, the SSHHost controller keeps
//! it in step with the cluster, and cleaning takes it back.

mod openings;
mod rules;

use std::time::Duration;

pub use openings::{Opening, listening_ports, openings};
pub use rules::{ClusterRanges, Rules};

use crate::host::Host;
use crate::transport::Error;

/// Those in which ports are opened, as the survey names them.
pub const MANAGED: [&str; 2] = ["firewalld", "ufw"];

/// They need `host/scripts/detect.sh`.
pub(crate) const FUNCTIONS: &str =
    concat!(include_str!("firewalld.sh"), include_str!("ufw.sh"), include_str!("rules.sh"));

/// ufw takes one rule at a time.
const DEADLINE: Duration = Duration::from_secs(300);

impl Host {
    /// Makes these the claim's rules, on a host whose installation has opened the first ones.
    pub async fn open_ports(&mut self, claim_id: &str, rules: &Rules) -> Result<(), Error> {
        let script = [include_str!("../host/scripts/detect.sh"), FUNCTIONS, include_str!("main.sh")].concat();
        self.run(&script, &[claim_id, &rules.to_string()], DEADLINE).await?;
        // A success after which the rules are still outdated would be repeated without a pause.
        let system = self.survey(Some(claim_id)).await?.system.unwrap_or_default();
        match system.firewall.zip(system.opened_rules) {
            Some((firewall, sum)) if sum != rules.sum_in(&firewall) => {
                Err(Error::CommandFailed(format!("the host's record of its rules in {firewall} has not changed")))
            }
            _ => Ok(()),
        }
    }
}
