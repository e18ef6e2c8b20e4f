//! An add-on's CRDs go through the checks of `rudderpost upgrade`.

use std::time::Duration;

use rudderpost_crds::{
    Crd, Downgrade, Error, OWNER, Plan, RELEASE, Refusal, {self as crds},
};
use serde_json::json;

use super::{Address, Past, Session, fault};
use crate::fault::Fault;
use crate::manifest::{CRD, Object};

/// The owner of every Addon's CRDs, so that one can move between them.
const ADDONS: &str = "addons";
/// Includes a migration of all objects.
const DEADLINE: Duration = Duration::from_secs(600);
const COUNT_DEADLINE: Duration = Duration::from_secs(30);

fn typed(object: &Object) -> Result<Crd, Fault> {
    let invalid = |cause| Fault::new("InvalidManifest", format!("{} is no valid CRD: {cause}", object.id()));
    serde_json::from_value(object.0.clone()).map_err(invalid)
}

fn explain(error: Error) -> Fault {
    match error {
        Error::Api { action, source } => fault(&action, &source, false),
        Error::Overdue { .. } | Error::Unsettled(_) => Fault::passing(error.to_string()),
        other => Fault::new("CRDRefused", other.to_string()),
    }
}

async fn bounded<T>(deadline: Duration, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let overdue = || Fault::unreachable(format!("the work on its CRDs took more than {} s", deadline.as_secs()));
    tokio::time::timeout(deadline, work).await.unwrap_or_else(|_| Err(overdue()))
}

fn refuse(plans: &[Plan]) -> Result<(), Fault> {
    let line = |plan: &Plan, refusal: &Refusal| match refusal {
        Refusal::Foreign(owner) => {
            format!("CRD {} is another's ({owner}); to take it over, label it {OWNER}={ADDONS}", plan.name())
        }
        Refusal::Downgrade { .. } => format!("CRD {}: {refusal}; allowCRDDowngrade permits that", plan.name()),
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
    wanted: &[(Object, Past<'_>)],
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
            let mut plan = crds::review(client, crd.clone(), downgrade).await.map_err(explain)?;
            if plan.installed.as_ref().is_some_and(|installed| is_inherited(installed, &crd, past.released.is_some())) {
                session.merge(&address(object), &json!({"metadata": {"labels": {OWNER: ADDONS}}})).await?;
                plan = crds::review(client, crd, downgrade).await.map_err(explain)?;
            }
            plans.push(plan);
        }
        refuse(&plans)?;
        for plan in &mut plans {
            crds::try_rules(client, plan).await.map_err(explain)?;
        }
        refuse(&plans).map(|()| plans)
    };
    bounded(DEADLINE, async {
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
            crds::apply(client, plan).await.map_err(explain)?;
        }
        Ok(())
    })
    .await
}

pub async fn count_objects(session: &Session, live: &Object) -> Result<usize, Fault> {
    bounded(COUNT_DEADLINE, async {
        Ok(crds::census(&session.client, typed(live)?).await.map_err(explain)?.objects.len())
    })
    .await
}

/// Only if it has no objects.
pub async fn remove(session: &Session, live: &Object) -> Result<(), Fault> {
    let unlock = rudderpost_api::annotations::UNLOCKED;
    bounded(DEADLINE, async { crds::remove(&session.client, &typed(live)?, unlock).await.map_err(explain) }).await
}
