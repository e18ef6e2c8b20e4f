//! Makes a plan against a cluster, and carries it out.

use std::collections::BTreeSet;
use std::time::Duration;

use kube::Client;
use tokio::time::sleep;

use crate::migration::migrate;
use crate::objects::{Pages, is_established, read, resource, served_version, storage_version, wait, write};
use crate::{Action, Crd, Downgrade, Error, Plan, name};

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

    if !is_established(current.as_ref()) {
        current = wait(client, plan.name(), "served", is_established).await?;
    }
    if let (Some(version), Some(before), Some(current)) = (plan.migrates_to(), &plan.installed, &current) {
        if storage_version(before) != version {
            sleep(SETTLING).await;
        }
        migrate(client, current, &plan.wanted).await?;
    }
    Ok(())
}
