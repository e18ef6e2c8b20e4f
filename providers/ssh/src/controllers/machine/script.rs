//! Compiles a machine's bootstrap data, or the steps of its update, into the script for its host.

use rudderpost_api::secrets;
use rudderpost_runtime::secret_value;
use secrecy::SecretString;

use super::{MachinePlan, Snapshot};
use crate::api::{Facts, MachineClaim, SSHHost, reasons};
use crate::cloud_config::{self, Options, Variables};
use crate::controllers::ready::{stall, wait};

/// Whether the bootstrap data can run on this host. If not, the plan says why.
pub fn compiles(
    plan: &mut MachinePlan,
    snapshot: &Snapshot,
    claim: &MachineClaim,
    host: &SSHHost,
    facts: &Facts,
) -> bool {
    compile(plan, snapshot, claim, host, facts, SecretString::default()).is_some()
}

pub fn compile(
    plan: &mut MachinePlan,
    snapshot: &Snapshot,
    claim: &MachineClaim,
    host: &SSHHost,
    facts: &Facts,
    installation: SecretString,
) -> Option<SecretString> {
    let name = snapshot.data_secret_name().unwrap_or_default();
    let Some(secret) = &snapshot.bootstrap_data else {
        let message =
            format!("The Machine's bootstrap data, Secret {name}, does not exist. Create it, or correct the name");
        wait(plan, reasons::WAITING_FOR_BOOTSTRAP_DATA, message);
        return None;
    };
    let variables = Variables {
        hostname: facts.hostname.clone(),
        machine_id: facts.machine_id.clone(),
        instance_id: claim.id.clone(),
        provider_id: claim.provider_id().to_string(),
        node_address: host.spec.node_address.clone().or_else(|| facts.address.clone()),
        second_node_address: host.second_node_address(),
        failure_domain: host.spec.failure_domain.clone(),
    };
    // An update's steps build on each other.
    let policy =
        snapshot.object.spec.command_failure_policy.filter(|_| snapshot.update().is_none()).unwrap_or_default();
    let options = Options { policy, installation, login: host.spec.user.clone() };
    let compiled = match secret_value(secret, secrets::VALUE_KEY) {
        Some(data) => cloud_config::compile(data, &variables, &options).map_err(|error| error.to_string()),
        None => Err(format!("the Secret has no key {}", secrets::VALUE_KEY)),
    };
    let refuse = |cause| {
        let message = format!("The bootstrap data in Secret {name} is refused, and nothing has run: {cause}");
        stall(plan, reasons::INVALID_BOOTSTRAP_DATA, message);
    };
    compiled.map_err(refuse).ok()
}
