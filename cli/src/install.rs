//! The CRDs that this binary serves, and their installation.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::future::try_join_all;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Patch, PatchParams};
use kube::runtime::wait::{Condition, await_condition, conditions};
use kube::{Api, Client};
use rudderpost_api::MetaExt;

/// The API server compiles every CEL rule of a CRD before it answers.
const DEADLINE: Duration = Duration::from_secs(120);

pub fn crds() -> Vec<CustomResourceDefinition> {
    [rudderpost_api::crds(), rudderpost_ssh::crds()].concat()
}

/// Applies every CRD and waits until it is served. Safe to repeat.
pub async fn install_crds(client: &Client) -> Result<()> {
    let api = Api::all(client.clone());
    let installing = crds().into_iter().map(|crd| {
        let api = api.clone();
        async move {
            let installed = tokio::time::timeout(DEADLINE, install(api, &crd)).await;
            let installed = installed.unwrap_or_else(|_| Err(anyhow!("it was not served after {DEADLINE:?}")));
            installed.with_context(|| format!("cannot install the CRD {}", crd.name()))
        }
    });
    try_join_all(installing).await.map(drop)
}

async fn install(api: Api<CustomResourceDefinition>, crd: &CustomResourceDefinition) -> Result<()> {
    // Not forced: a CRD whose fields belong to another installer is refused rather than taken over.
    let applied = api.patch(crd.name(), &PatchParams::apply("rudderpost"), &Patch::Apply(crd)).await;
    let applied = applied.map_err(|error| match error {
        kube::Error::Api(status) if status.is_conflict() => anyhow!(
            "something else has installed a different one ({}). Use a cluster without Cluster API, or update the CRD \
             with the tool that installed it",
            status.message.lines().next().unwrap_or_default()
        ),
        kube::Error::Api(status) => anyhow!(status.message),
        other => other.into(),
    })?;
    if !conditions::is_crd_established().matches_object(Some(&applied)) {
        await_condition(api, crd.name(), conditions::is_crd_established()).await?;
    }
    Ok(())
}
