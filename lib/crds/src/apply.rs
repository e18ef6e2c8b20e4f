//! Makes a plan against a cluster, and carries it out.

use std::collections::BTreeSet;
use std::time::Duration;

use kube::api::{Patch, PatchParams};
use kube::runtime::wait::{Condition, conditions};
use kube::{Api, Client};
use tokio::time::{Instant, sleep};

use crate::migration::migrate;
use crate::objects::{Pages, resource, served_version, storage_version};
use crate::{Action, Crd, DEADLINE, Downgrade, Error, FIELD_MANAGER, Plan, cannot, name};

const POLL: Duration = Duration::from_millis(100);
/// An API server that has not seen the new CRD yet would store objects in the old version again. Nothing tells when all
/// have; this is the time that they allow each other for a new CRD.
const SETTLING: Duration = Duration::from_secs(5);

/// Compares `wanted` with what is installed, and tests the live objects. It writes nothing.
pub async fn review(client: &Client, wanted: Crd, downgrade: Downgrade) -> Result<Plan, Error> {
    let mut plan = Plan::new(read(client, name(&wanted)).await?, wanted, downgrade);
    let Some(installed) = plan.installed.clone().filter(|_| plan.refusals.is_empty()) else { return Ok(plan) };
    let mut versions: BTreeSet<_> = plan.comparisons.iter().map(|it| it.read_as.clone()).collect();
    if versions.is_empty() && (plan.migrates_to().is_some() || !plan.dropped_versions().is_empty()) {
        versions.insert(served_version(&installed)?.to_owned());
    }
    for version in versions {
        let (mut pages, mut count) = (Pages::of(client, &resource(&installed, &version)), 0);
        while let Some(page) = pages.next().await? {
            count += page.len();
            page.iter().for_each(|object| plan.test(&version, object));
        }
        plan.objects = Some(count);
    }
    Ok(plan)
}

/// Carries out a plan without refusals. Wherever it is cut off, a new plan carries on.
pub async fn apply(client: &Client, plan: &Plan) -> Result<(), Error> {
    if let Some(refusal) = plan.refusals.first() {
        return Err(Error::Refused { crd: plan.name().into(), refusal: Box::new(refusal.clone()) });
    }
    let mut current = match &plan.installed {
        Some(installed) if !plan.dropped_versions().is_empty() => Some(migrate(client, installed, &plan.wanted).await?),
        installed => installed.clone(),
    };
    if plan.action != Action::Keep {
        current = Some(write(client, &plan.wanted, current.as_ref()).await?);
    }
    let is_established = conditions::is_crd_established();
    if !is_established.matches_object(current.as_ref()) {
        current = wait(client, plan.name(), "served", |crd| is_established.matches_object(crd)).await?;
    }
    if let (Some(version), Some(before), Some(current)) = (plan.migrates_to(), &plan.installed, &current) {
        if storage_version(before) != version {
            sleep(SETTLING).await;
        }
        migrate(client, current, &plan.wanted).await?;
    }
    Ok(())
}

/// Takes fields from other writers only in the very CRD that was checked.
pub(crate) async fn write(client: &Client, wanted: &Crd, replaces: Option<&Crd>) -> Result<Crd, Error> {
    let mut body = Crd { status: None, ..wanted.clone() };
    body.metadata.resource_version = replaces.and_then(|crd| crd.metadata.resource_version.clone());
    let params = PatchParams { force: replaces.is_some(), ..PatchParams::apply(FIELD_MANAGER) };
    let written = Api::<Crd>::all(client.clone()).patch(name(wanted), &params, &Patch::Apply(body)).await;
    written.map_err(cannot(format!("apply CRD {}", name(wanted))))
}

pub(crate) async fn read(client: &Client, name: &str) -> Result<Option<Crd>, Error> {
    Api::all(client.clone()).get_opt(name).await.map_err(cannot(format!("read CRD {name}")))
}

pub(crate) async fn wait(
    client: &Client,
    name: &str,
    state: &'static str,
    is_reached: impl Fn(Option<&Crd>) -> bool,
) -> Result<Option<Crd>, Error> {
    let deadline = Instant::now() + DEADLINE;
    while Instant::now() < deadline {
        sleep(POLL).await;
        let crd = read(client, name).await?;
        if is_reached(crd.as_ref()) {
            return Ok(crd);
        }
    }
    Err(Error::Overdue { crd: name.into(), state })
}
