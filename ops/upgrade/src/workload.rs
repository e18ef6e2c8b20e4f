//! What in a cluster itself stands in the way of an upgrade: budgets that allow no drain, and APIs that are removed.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::{Api, Client, ResourceExt};
use rudderpost_api::core::Cluster;
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_ops_management::{Target, text};

use crate::survey::Check;

const PATIENCE: Duration = Duration::from_secs(20);
/// The API server has one such sample for each deprecated API that has been called since it started.
const DEPRECATED: &str = "apiserver_requested_deprecated_apis{";

/// What cannot be checked is a finding too.
pub async fn check(target: &Target, cluster: &Cluster, version: &KubernetesVersion) -> Vec<(Check, String)> {
    let connect = async {
        let secret =
            target.api::<Secret>(&target.namespace).get_opt(&Purpose::Kubeconfig.secret_name(cluster.name())).await?;
        anyhow::Ok(rudderpost_runtime::client_for(cluster, &secret.context("the Cluster has no kubeconfig")?)?)
    };
    let client = match connect.await {
        Ok(client) => client,
        Err(error) => return [Check::Budgets, Check::Apis].map(|check| unanswered(check, &error)).into(),
    };
    let (budgets, apis) =
        tokio::join!(run(Check::Budgets, blocking_budgets(&client)), run(Check::Apis, removed_apis(&client, version)));
    [budgets, apis].concat()
}

fn unanswered(check: Check, error: &anyhow::Error) -> (Check, String) {
    (check, format!("The cluster cannot be asked from here: {}", text::explain(error)))
}

async fn run(check: Check, work: impl Future<Output = kube::Result<Vec<String>>>) -> Vec<(Check, String)> {
    let answer: Result<_> = tokio::time::timeout(PATIENCE, work).await.context("it does not answer");
    match answer {
        Ok(Ok(found)) => found.iter().map(|it| (check, text::one_line(it))).collect(),
        // A cluster that does not serve it has none.
        Ok(Err(kube::Error::Api(status))) if status.code == 404 => Vec::new(),
        Ok(Err(error)) => vec![unanswered(check, &error.into())],
        Err(error) => vec![unanswered(check, &error)],
    }
}

async fn blocking_budgets(client: &Client) -> kube::Result<Vec<String>> {
    let budgets = Api::<PodDisruptionBudget>::all(client.clone()).list(&Default::default()).await?;
    let blocks = |it: &&PodDisruptionBudget| {
        it.status.as_ref().is_some_and(|it| it.disruptions_allowed == 0 && it.current_healthy > 0)
    };
    let finding = |it: &PodDisruptionBudget| {
        let (namespace, name) = (it.namespace().unwrap_or_default(), it.name_any());
        format!(
            "PodDisruptionBudget {namespace}/{name} allows no disruption, so a drain would wait. Add a replica, or loosen it"
        )
    };
    Ok(budgets.iter().filter(blocks).map(finding).collect())
}

async fn removed_apis(client: &Client, version: &KubernetesVersion) -> kube::Result<Vec<String>> {
    let metrics =
        client.request_text(http::Request::get("/metrics").body(Vec::new()).map_err(kube::Error::HttpError)?).await?;
    Ok(metrics.lines().filter_map(|line| removed_api(line, version)).collect())
}

fn removed_api(sample: &str, version: &KubernetesVersion) -> Option<String> {
    let labels = sample.strip_prefix(DEPRECATED)?.split_once('}')?.0;
    let label =
        |name: &str| labels.split(',').find_map(|it| Some(it.strip_prefix(name)?.strip_prefix('=')?.trim_matches('"')));
    let release = label("removed_release")?;
    let removal: KubernetesVersion = format!("{release}.0-0").parse().ok()?;
    let api = format!("{}/{}", label("group")?, label("version")?);
    let advice = "The audit log names the caller; a restart of the API server clears this";
    (removal <= *version).then_some(format!(
        "Something has called {} of {}, which {release} removes. {advice}",
        label("resource")?,
        api.trim_start_matches('/')
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_api_that_the_version_lacks_is_a_finding() {
        let sample = |release| {
            let labels = format!(
                r#"group="flowcontrol.apiserver.k8s.io",removed_release="{release}",resource="flowschemas",subresource="",version="v1beta3""#
            );
            removed_api(&format!("{DEPRECATED}{labels}}} 1"), &"v1.32.1".parse().unwrap())
        };
        assert!(
            sample("1.32").unwrap().contains("flowschemas of flowcontrol.apiserver.k8s.io/v1beta3, which 1.32 removes")
        );
        assert_eq!([sample("1.33"), sample("")], [None, None]);
    }
}
