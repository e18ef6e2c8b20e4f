//! Decides a config's next step.

mod create;
mod pool;
mod update;
mod upkeep;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::bootstrap::{CERTIFICATES_AVAILABLE, DATA_SECRET_AVAILABLE, KubeadmConfig};
use rudderpost_api::condition::{READY, UNSUPPORTED};
use rudderpost_api::operation::FOR_UPDATE;
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_kubeadm::certificates::SecretTask;
use rudderpost_runtime::{Change, Target};

use crate::observe::Snapshot;
use crate::{lock, render, token};

type Plan = rudderpost_runtime::Plan<KubeadmConfig, Action>;

#[derive(derive_more::Debug)]
pub enum Action {
    Lock(lock::Step),
    Generate(Box<SecretTask>),
    #[debug("CreateData({})", _0.name())]
    CreateData(Box<Secret>),
    Adopt(Box<Change>),
    /// Adds what an update has delivered to the Machine's own data Secret, or gives a pool's its new content.
    Record(Box<Change>),
    PutToken(token::TokenWrite),
    /// The config itself, once its update is over.
    Delete(Box<Target>),
}

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan {
    let mut plan = Plan::new(&*snapshot.config);
    if snapshot.config.is_deleting() || snapshot.machine.as_ref().is_some_and(|machine| machine.is_deleting()) {
        return plan;
    }
    let mut available = snapshot.published();
    match (&snapshot.machine, &snapshot.cluster) {
        _ if snapshot.config.annotation(FOR_UPDATE).is_some() => available = update::plan(&mut plan, snapshot, now),
        (None, _) => plan.wait(
            "WaitingForMachine",
            "No Machine owns this KubeadmConfig yet; name it in a Machine's spec.bootstrap.configRef",
        ),
        (Some(machine), None) => {
            plan.wait("WaitingForCluster", format!("Waiting for Cluster {} to exist", machine.spec.cluster_name))
        }
        (Some(machine), Some(cluster)) if let Some(pool) = &snapshot.pool => {
            available = pool::plan(&mut plan, snapshot, pool, machine, cluster, now);
        }
        (Some(machine), Some(_)) if available.is_some() || snapshot.data.is_some() => {
            available = upkeep::plan(&mut plan, snapshot, machine, now);
        }
        (Some(machine), Some(cluster)) => create::plan(&mut plan, snapshot, machine, cluster, now),
    }
    snapshot.pending.iter().for_each(|pending| pending.report(&mut plan));

    match available {
        Some(name) => report_available(&mut plan, snapshot, name),
        None => {
            let message = plan.outcome.blocker().map(|blocker| blocker.message.clone()).unwrap_or_default();
            plan.set(Condition::new(DATA_SECRET_AVAILABLE, false, "NotAvailable").with_message(&message));
            plan.set(Condition::plain(READY, false).with_message(message));
            // The next pass sees these writes and has something lasting to report.
            if !plan.actions.is_empty() {
                plan.hold_status = true;
                plan.wake(now + SignedDuration::from_secs(1));
            }
        }
    }
    plan
}

fn report_available(plan: &mut Plan, snapshot: &Snapshot, name: &str) {
    plan.status().data_secret_name = Some(name.to_owned());
    plan.status().initialization.get_or_insert_default().data_secret_created = Some(true);
    plan.set(Condition::plain(READY, true));
    plan.set(Condition::new(CERTIFICATES_AVAILABLE, true, "Available"));
    plan.set(Condition::new(DATA_SECRET_AVAILABLE, true, "Available"));

    let version = snapshot.machine.as_ref().and_then(|machine| machine.spec.version.as_ref());
    let omitted = version.map(|version| render::omitted_fields(&snapshot.config.spec, version)).unwrap_or_default();
    if omitted.is_empty() {
        plan.dropped_conditions.push(UNSUPPORTED);
    } else {
        let message =
            format!("The bootstrap data omits what kubeadm before 1.31 does not support: {}", omitted.join(", "));
        if !snapshot.config.is_true(UNSUPPORTED) {
            plan.warning("FieldsNotSupported", &message);
        }
        plan.set(Condition::new(UNSUPPORTED, true, "FieldsNotSupported").with_message(message));
    }
}

#[cfg(test)]
mod tests;
