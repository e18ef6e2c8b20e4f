//! An add-on's CRDs go through the checks of `rudderpost upgrade`.

use std::time::Duration;

use rudderpost_crds::{self as crds, Crd, Downgrade, Error, OWNER, Plan, RELEASE, Refusal};
use serde_json::json;

use super::{Address, Provenance, Session, fault, within};
use crate::fault::Fault;
use crate::manifest::{CRD, Object};

/// The owner of every Addon's CRDs, so that one can move between them.
const ADDONS: &str = "addons";
/// Includes a migration of all objects.
const DEADLINE: Duration = Duration::from_secs(600);
const COUNT_DEADLINE: Duration = Duration::from_secs(30);

fn typed(object: &Object) -> Result<Crd, Fault> {
    let invalid = |cause| Fault::new("InvalidManifest", format!("{} is not a valid CRD: {cause}", object.id()));
    serde_json::from_value(object.0.clone()).map_err(invalid)
}

fn to_fault(error: Error) -> Fault {
    match error {
        Error::Api { action, source } => fault(&action, &source, false),
        Error::Overdue { .. } | Error::Unsettled(_) => Fault::transient(error.to_string()),
        other => Fault::new("CRDRefused", other.to_string()),
    }
}

fn refuse(plans: &[Plan]) -> Result<(), Fault> {
    let line = |plan: &Plan, refusal: &Refusal| match refusal {
        Refusal::Foreign(owner) => {
            format!("CRD {} has another owner ({owner}); to take it over, label it {OWNER}={ADDONS}", plan.name())
        }
        Refusal::Downgrade { .. } => format!("CRD {}: {refusal}; set allowCRDDowngrade to permit that", plan.name()),
        _ => format!("CRD {}: {refusal}", plan.name()),
    };
    let lines: Vec<_> = plans.iter().flat_map(|plan| plan.refusals.iter().map(|refusal| line(plan, refusal))).collect();
    if lines.is_empty() { Ok(()) } else { Err(Fault::new("CRDRefused", lines.join("\n"))) }
}

pub fn have_same_schemas(one: &Object, other: &Object) -> bool {
    typed(one).ok().zip(typed(other).ok()).is_some_and(|(one, other)| crds::have_same_schemas(&one, &other))
}

/// Whether a CRD that no Addon has may be taken without asking: it is in the manifest of a Helm release that is being
/// taken over, or kubectl, Helm or Flux has installed the very same schemas.
fn is_inherited(installed: &Crd, wanted: &Crd, is_released: bool) -> bool {
    !installed.metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(OWNER))
        && rudderpost_apply::has_installer(&json!({"metadata": installed.metadata}))
        && (is_released || crds::have_same_schemas(installed, wanted))
}

/// Checks all before it changes any, and waits until they are served. `release` is a chart's version.
pub async fn apply(
    session: &Session,
    wanted: &[(Object, Provenance<'_>)],
    release: Option<&str>,
    downgrade: Downgrade,
) -> Result<(), Fault> {
    let client = &session.client;
    let address = |object: &Object| Address::built_in("apiextensions.k8s.io/v1", CRD, "", &object.id().name);
    let check = async || {
        let mut plans = Vec::new();
        for (object, past) in wanted {
            let mut crd = typed(object)?;
            crd.metadata.labels.get_or_insert_default().insert(OWNER.into(), ADDONS.into());
            crd.metadata.annotations.get_or_insert_default().extend(release.map(|it| (RELEASE.into(), it.into())));
            crds::keep(&mut crd.metadata);
            let mut plan = crds::review(client, crd.clone(), downgrade).await.map_err(to_fault)?;
            if plan.installed.as_ref().is_some_and(|installed| is_inherited(installed, &crd, past.released.is_some())) {
                session.merge(&address(object), &json!({"metadata": {"labels": {OWNER: ADDONS}}})).await?;
                plan = crds::review(client, crd, downgrade).await.map_err(to_fault)?;
            }
            plans.push(plan);
        }
        refuse(&plans)?;
        for plan in &mut plans {
            crds::try_rules(client, plan).await.map_err(to_fault)?;
        }
        refuse(&plans).map(|()| plans)
    };
    within(DEADLINE, "apply the CRDs", async {
        let mut plans = check().await?;
        if wanted.iter().any(|(_, past)| past.live.is_some_and(|live| rudderpost_apply::has_installer(&live.0))) {
            for (object, past) in wanted {
                session.take_over(&address(object), object, crds::FIELD_MANAGER, *past).await?;
            }
            // A plan holds only for the very CRD that it has seen.
            plans = check().await?;
        }
        for plan in &plans {
            plan.changes().for_each(|(version, change)| tracing::info!(crd = plan.name(), version, "{change}"));
            crds::apply(client, plan).await.map_err(to_fault)?;
        }
        Ok(())
    })
    .await?
}

pub async fn count_objects(session: &Session, live: &Object) -> Result<usize, Fault> {
    let census =
        within(COUNT_DEADLINE, "count custom resources", crds::list_objects(&session.client, typed(live)?)).await?;
    Ok(census.map_err(to_fault)?.objects.len())
}

/// Only if it has no objects.
pub async fn remove(session: &Session, live: &Object) -> Result<(), Fault> {
    let unlock = rudderpost_api::annotations::UNLOCKED;
    within(DEADLINE, "delete the CRD", crds::remove(&session.client, &typed(live)?, unlock)).await?.map_err(to_fault)
}
