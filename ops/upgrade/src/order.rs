//! Creates a FleetUpgrade, steers it and follows it.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use kube::api::{Patch, PatchParams};
use rudderpost_api::core::{ClusterUpgrade, FleetUpgrade};
use rudderpost_api::rollout::RolloutState;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_ops_inspect::progress::{self, Row, Show, State};
use rudderpost_ops_management::{Target, text};
use rudderpost_runtime::Outcome;
use serde_json::json;

use crate::survey::{Request, Survey, chosen};

const NOTHING_UPGRADED: &str = "nothing was upgraded";

async fn open_upgrades(target: &Target) -> Result<Vec<FleetUpgrade>> {
    let mut all: Vec<FleetUpgrade> = target.list(&target.namespace, None).await?;
    all.retain(FleetUpgrade::is_open);
    Ok(all)
}

/// The upgrade that an earlier run of the same command has ordered. Any other that has one of the clusters is an error.
pub async fn open_upgrade(target: &Target, request: &Request) -> Result<Option<String>> {
    let names = chosen(target, &request.choice).await?;
    let shared = |it: FleetUpgrade| Some((names.iter().find(|name| it.spec.clusters.contains(name))?, it));
    let Some((cluster, upgrade)) = open_upgrades(target).await?.into_iter().find_map(shared) else { return Ok(None) };
    let (name, version) = (upgrade.name(), &upgrade.spec.version);
    if *version != request.version {
        bail!(
            "FleetUpgrade {name} is taking Cluster {cluster} to {version}. Wait for it, or run `rudderpost fleet cancel {name}`"
        );
    }
    Ok(Some(name.into()))
}

/// Returns the name of the FleetUpgrade.
pub async fn start(target: &Target, survey: &Survey) -> Result<String> {
    let mut upgrade = survey.upgrade.clone();
    if survey.is_blocked() {
        bail!("mend what the checks have found, or leave those clusters out; {NOTHING_UPGRADED}");
    }
    let question =
        format!("Upgrade {} to {}?", text::count(upgrade.spec.clusters.len(), "cluster"), upgrade.spec.version);
    target.ui.require_consent(&question, NOTHING_UPGRADED)?;
    upgrade.metadata.generate_name = upgrade.metadata.name.take().map(|name| name + "-");
    let created = target.api(&target.namespace).create(&Default::default(), &upgrade).await;
    Ok(created.map_err(|error| target.explain(error)).context(NOTHING_UPGRADED)?.name().into())
}

/// A `timeout` of 0 is none.
pub async fn follow(target: &Target, name: &str, timeout: Duration, show: Show) -> Result<()> {
    let api = target.api::<FleetUpgrade>(&target.namespace);
    progress::follow(target, timeout, show, async || Ok(rows(name, api.get_opt(name).await?.as_ref()))).await
}

fn rows(name: &str, upgrade: Option<&FleetUpgrade>) -> Vec<Row> {
    let own = |state, text: &str| Row::new(format!("FleetUpgrade {name}"), state, text);
    let Some(upgrade) = upgrade else { return vec![own(State::Stalled, "has been deleted")] };
    let cluster = |ClusterUpgrade { name, state, .. }: &ClusterUpgrade| {
        let (state, text) = match state {
            _ if upgrade.is_completed() => (State::Done, "is upgraded"),
            RolloutState::Ready => (State::Done, "is upgraded"),
            RolloutState::Progressing => (State::Waiting, "is being upgraded"),
            RolloutState::Failed => (State::Waiting, "has failed"),
            RolloutState::Waiting | RolloutState::Creating => (State::Waiting, "waits for its turn"),
        };
        Row::new(format!("Cluster {name}"), state, text)
    };
    let summary = match Outcome::of(upgrade) {
        _ if upgrade.is_completed() => own(State::Done, "is completed"),
        _ if !upgrade.is_open() => own(State::Stalled, "has been called off"),
        _ if upgrade.observed_generation() != upgrade.metadata.generation => {
            own(State::Unseen, "waiting for its controller")
        }
        Outcome::Waiting(it) if upgrade.spec.paused != Some(true) => own(State::Waiting, &it.message),
        Outcome::Waiting(it) | Outcome::Stalled(it) => own(State::Stalled, &it.message),
        Outcome::Done => own(State::Waiting, "is running"),
    };
    upgrade.status.iter().flat_map(|it| &it.clusters).map(cluster).chain([summary]).collect()
}

#[derive(Clone, Copy)]
pub enum Control {
    Pause,
    Resume,
    Cancel,
}

/// Without a name, it acts on the namespace's only unfinished upgrade. Returns the name.
pub async fn control(target: &Target, name: Option<&str>, control: Control) -> Result<String> {
    let namespace = &target.namespace;
    let upgrade = match name {
        Some(name) => target.get::<FleetUpgrade>(namespace, name).await?,
        None => match &open_upgrades(target).await?[..] {
            [only] => only.clone(),
            [] => bail!("no upgrade is under way in namespace {namespace}"),
            several => bail!(
                "several upgrades are under way; name one of {}",
                Vec::from_iter(several.iter().map(|it| it.name())).join(", ")
            ),
        },
    };
    if !upgrade.is_open() {
        bail!("FleetUpgrade {} has ended. Start another with `rudderpost fleet upgrade`", upgrade.name());
    }
    let spec = match control {
        Control::Pause => json!({"paused": true}),
        Control::Resume => json!({"paused": null}),
        Control::Cancel => json!({"cancelled": true}),
    };
    let api = target.api::<FleetUpgrade>(namespace);
    let patched = api.patch(upgrade.name(), &PatchParams::default(), &Patch::Merge(json!({"spec": spec}))).await;
    Ok(patched.map_err(|error| target.explain(error))?.name().into())
}
