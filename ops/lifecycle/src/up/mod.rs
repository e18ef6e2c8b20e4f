//! `up` takes a manifest through each of these steps once. A dry run stops after the check, and `plan` after the plan.
//!
//! ```text
//! read --> check --> plan --> apply --> follow
//! ```

mod apply;
mod check;
mod follow;
mod plan;

use std::time::Duration;

use anyhow::Result;
use rudderpost_ops_inspect::progress::Show;
use rudderpost_ops_management::{Invocation, Target};
use rudderpost_ops_manifest::{Locations, Manifest, NOTHING_APPLIED};
use rudderpost_ops_plan::Report;

pub use self::follow::{Ready, RunningCluster};
use crate::self_hosting;
use crate::self_hosting::SelfHosted;

pub struct Request {
    pub files: Locations,
    /// How long to follow; 0 is for ever.
    pub timeout: Duration,
    pub self_hosting: Option<self_hosting::Request>,
}

pub enum Outcome {
    /// The manifest has no Cluster, Addon or StretchSet to wait for.
    Applied,
    Ready(Ready),
    SelfHosted(SelfHosted),
}

/// Also returns the management cluster, which may have been started for this.
pub async fn up(invocation: &Invocation, request: &Request, show: Show) -> Result<(Target, Outcome)> {
    let mut manifest = read(invocation, &request.files).await?;

    let handover = self_hosting::prepare(request.self_hosting.as_ref(), invocation, &manifest)?;
    let target = check::start_management(invocation, &mut manifest).await?;
    // The check would refuse a Cluster that an earlier run has begun to move.
    if let Some(handover) = &handover
        && let Some(finished) = handover.finish_if_begun(&target, &manifest).await?
    {
        return Ok((target, Outcome::SelfHosted(finished)));
    }
    check::against(&target, &mut manifest, NOTHING_APPLIED).await?;

    plan::confirm_losses(&target, &manifest).await?;

    apply::objects(invocation, &target, &manifest).await?;

    let ready = follow::until_ready(&target, &manifest, request.timeout, show).await?;
    let outcome = match handover {
        Some(handover) => Outcome::SelfHosted(handover.run(&target, &manifest).await?),
        None => ready.map_or(Outcome::Applied, Outcome::Ready),
    };
    Ok((target, outcome))
}

/// Returns the manifest once it has passed every check. Nothing is started or changed.
pub async fn dry_run(invocation: &Invocation, request: &Request) -> Result<Manifest> {
    let mut manifest = read(invocation, &request.files).await?;
    self_hosting::prepare(request.self_hosting.as_ref(), invocation, &manifest)?;
    let target = check::without_changes(invocation, &mut manifest, NOTHING_APPLIED).await?;
    if manifest.has_topology() {
        plan::refuse_invalid_topologies(
            &rudderpost_ops_plan::plan(&manifest, target.as_ref(), request.timeout).await?.into(),
        )?;
    }
    Ok(manifest)
}

/// What [`up`] would do to the Machines. Nothing is started or changed. A `timeout` of 0 is none.
pub async fn plan(invocation: &Invocation, files: &Locations, timeout: Duration) -> Result<Report> {
    let mut manifest = read(invocation, files).await?;
    let target = check::without_changes(invocation, &mut manifest, "no plan was made").await?;
    rudderpost_ops_plan::plan(&manifest, target.as_ref(), timeout).await
}

pub(crate) async fn read(invocation: &Invocation, files: &Locations) -> Result<Manifest> {
    let inputs = files.read(async |scratch| rudderpost_ops_local::kustomize(invocation, scratch).await).await?;
    Manifest::read(&inputs, invocation.namespace.as_deref())
}
