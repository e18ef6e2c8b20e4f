//! A config that has no data yet: whether it is its turn, and with what.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::bootstrap::{CERTIFICATES_AVAILABLE, KubeadmConfig, KubeadmConfigSpec, SecretKey};
use rudderpost_api::condition::{FOREIGN_CLUSTER, STALLED};
use rudderpost_api::controlplane::Restore;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::secrets::{FORMAT_KEY, Purpose, VALUE_KEY};
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_kubeadm::certificates::{self, Keys};
use rudderpost_runtime::{Blocker, Outcome, secret_value};
use secrecy::{ExposeSecret, SecretSlice, SecretString};

use super::{Action, Plan};
use crate::delivered::{self, DeliveryRecord};
use crate::observe::{Snapshot, Sources};
use crate::render::{self, Input, Role};
use crate::{lock, token};

/// The lock is not watched, so one that is removed by hand is noticed this late.
const LOCK_POLL: SignedDuration = SignedDuration::from_secs(30);

pub fn plan(plan: &mut Plan, snapshot: &Snapshot, machine: &Machine, cluster: &Cluster, now: Timestamp) {
    if let Err(outcome) = try_plan(plan, snapshot, machine, cluster, now) {
        // A Machine that cannot go on must not take the lock from one that can.
        plan.actions.clear();
        plan.outcome = outcome;
    }
}

fn try_plan(
    plan: &mut Plan,
    snapshot: &Snapshot,
    machine: &Machine,
    cluster: &Cluster,
    now: Timestamp,
) -> Result<(), Outcome> {
    let (config, spec) = (&*snapshot.config, &snapshot.config.spec);
    let no_version =
        || stalled("NoVersion", format!("Machine {} has no spec.version, which kubeadm needs; set it", machine.name()));
    let version = machine.spec.version.as_ref().ok_or_else(no_version)?;
    render::check(spec, version, machine.is_control_plane()).map_err(|error| refused(config, error))?;
    if !cluster.infrastructure_provisioned() {
        let message = format!("Waiting for the infrastructure of Cluster {}", cluster.name());
        return Err(waiting("WaitingForClusterInfrastructure", message));
    }
    let Some(sources) = &snapshot.sources else {
        let message = format!("Waiting for the control plane of Cluster {} to be initialized", cluster.name());
        return Err(waiting("WaitingForControlPlane", message));
    };
    let secrets = secret_values(config, sources)?;

    // The control plane orders a restore for one Machine only, so that needs no lock.
    let restores = machine.is_control_plane() && Restore::of(machine).is_some();
    let initializes = restores || !cluster.control_plane_initialized();
    if initializes && !restores {
        // Without an endpoint, kubeadm would make a cluster that no other Machine could be pointed at.
        let own_endpoint = spec.cluster_configuration.as_ref().and_then(|own| own.control_plane_endpoint.clone());
        own_endpoint.or(cluster.endpoint()).ok_or_else(|| refused(config, render::Error::NoEndpoint))?;
        refuse_foreign_cluster(config, machine, cluster, sources)?;
        let step = lock::plan(cluster, machine, &sources.machines, sources.lock.as_deref());
        let step = step.inspect_err(|_| plan.wake(now + LOCK_POLL)).map_err(Outcome::Waiting)?;
        plan.actions.extend(step.map(Action::Lock));
    }
    let (keys, trusted);
    let role = if machine.is_control_plane() {
        keys = match control_plane_keys(spec, sources, cluster, now) {
            Keys::Ready(keys) => keys,
            Keys::Unusable(blocker) => return Err(no_certificates(plan, blocker)),
            Keys::Generate(tasks) => {
                plan.actions.extend(tasks.into_iter().map(|task| Action::Generate(Box::new(task))));
                return Ok(());
            }
        };
        if initializes { Role::Init(&keys) } else { Role::JoinControlPlane(&keys) }
    } else {
        trusted = sources
            .cluster_secrets
            .certificates(Purpose::ClusterCa)
            .map_err(|blocker| no_certificates(plan, blocker))?;
        Role::JoinWorker(&trusted)
    };
    plan.set(Condition::new(CERTIFICATES_AVAILABLE, true, "Available"));

    let token = (!initializes && render::needs_token(spec)).then(|| sources.new_token.text());
    let control_plane_version = sources.control_plane_version.as_ref();
    let input = Input { spec, cluster, version, control_plane_version, role, token, secrets: &secrets };
    // The other cluster may be away for a moment, or be within the host's reach and not the manager's.
    let is_in_doubt = initializes && !restores && sources.cluster_secrets.imported_authority().is_some();
    let document =
        if is_in_doubt { render::cloud_config_checking_endpoint(&input) } else { render::cloud_config(&input) };
    let document = document.map_err(|error| refused(config, error))?;
    let mut record = DeliveryRecord::of_document(&render::from_secrets(&input));
    record.fields = delivered::field_digests(spec);
    plan.act(data_secret(config, cluster, &document, &record, token));
    Ok(())
}

/// `kubeadm init` writes through the endpoint, and would replace that cluster's configuration and add-ons. A refusal
/// stands, since an outage of that cluster is no sign that it is gone.
fn refuse_foreign_cluster(
    config: &KubeadmConfig,
    machine: &Machine,
    cluster: &Cluster,
    sources: &Sources,
) -> Result<(), Outcome> {
    if !sources.is_endpoint_taken && config.condition(STALLED).is_none_or(|it| it.reason != FOREIGN_CLUSTER) {
        return Ok(());
    }
    let message = format!(
        "Another cluster answers at {} with the CA of Cluster {}, so kubeadm init is not run. Create the Cluster \
         again with another endpoint. If the other cluster is gone for good, delete Machine {}",
        cluster.endpoint().unwrap_or_default(),
        cluster.name(),
        machine.name()
    );
    Err(stalled(FOREIGN_CLUSTER, message))
}

pub fn data_secret(
    config: &KubeadmConfig,
    cluster: &Cluster,
    document: &SecretString,
    record: &DeliveryRecord,
    token: Option<&SecretString>,
) -> Action {
    let record = record.text();
    let data = [(VALUE_KEY, document.expose_secret()), (FORMAT_KEY, "cloud-config"), (delivered::DATA_KEY, &record)];
    let data = data.into_iter().chain(token.map(|token| (token::DATA_KEY, token.expose_secret())));
    let secret = certificates::new_secret(certificates::secret_metadata(config.name(), cluster.name(), config), data);
    Action::CreateData(Box::new(secret))
}

/// A cluster without a control-plane object gets its keys from the Machine that initializes it. They belong to the
/// Cluster, so that they outlive that Machine.
fn control_plane_keys(spec: &KubeadmConfigSpec, sources: &Sources, cluster: &Cluster, now: Timestamp) -> Keys {
    let secrets = &sources.cluster_secrets;
    match cluster.spec.control_plane_ref {
        Some(_) => secrets.keys(spec, now).map_or_else(Keys::Unusable, |keys| Keys::Ready(Box::new(keys))),
        None => secrets.plan_keys(spec, cluster, cluster.control_plane_initialized(), now),
    }
}

/// A Secret that is missing may be about to come from another controller, so that is a wait.
pub fn secret_values(
    config: &KubeadmConfig,
    sources: &Sources,
) -> Result<BTreeMap<SecretKey, SecretSlice<u8>>, Outcome> {
    let mut values = BTreeMap::new();
    for key in render::secret_keys(&config.spec) {
        let secret = sources.user_secrets.get(&key.name).ok_or_else(|| {
            let (config, secret) = (config.name(), &key.name);
            let message = format!("KubeadmConfig {config} refers to Secret {secret}, which does not exist; create it");
            waiting("WaitingForSecret", message)
        })?;
        values.extend(secret_value(secret, &key.key).map(|value| (key.clone(), value.to_vec().into())));
    }
    Ok(values)
}

fn no_certificates(plan: &mut Plan, blocker: Blocker) -> Outcome {
    plan.set(Condition::new(CERTIFICATES_AVAILABLE, false, "NotAvailable").with_message(&blocker.message));
    Outcome::Stalled(blocker)
}

pub fn refused(config: &KubeadmConfig, error: render::Error) -> Outcome {
    let message = format!("Cannot generate bootstrap data for KubeadmConfig {}: {error}", config.name());
    match error {
        render::Error::NoEndpoint => waiting("WaitingForEndpoint", message),
        render::Error::Ignition | render::Error::UnsupportedVersion(_) => stalled("NotSupported", message),
        _ => stalled("InvalidConfig", message),
    }
}

pub fn waiting(reason: &str, message: String) -> Outcome {
    Outcome::Waiting(Blocker::new(reason, message))
}

fn stalled(reason: &str, message: String) -> Outcome {
    Outcome::Stalled(Blocker::new(reason, message))
}
