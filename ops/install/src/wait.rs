//! Waits until an installation works, and says why it does not yet.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, ListParams};
use kube::core::Selector;
use kube::{Client, Resource};
use rudderpost_api::MetaExt;
use rudderpost_api::annotations::UNLOCKED;
use rudderpost_crds::Crd;
use rudderpost_ops_management::{Ui, text};
use rudderpost_ops_providers::Provider;
use rudderpost_runtime::lease;
use tokio::time::{Instant, sleep};

use super::Settings;
use super::changes::Changes;
use super::policies::CRD_GUARD;

const POLL: Duration = Duration::from_secs(1);
const HEARTBEAT: Duration = Duration::from_secs(60);
/// An API server loads policies every second.
const GUARD_DEADLINE: Duration = Duration::from_secs(30);
const MAX_MESSAGE: usize = 400;

pub async fn until_ready(client: &Client, changes: &Changes, settings: &Settings, ui: &Ui) -> Result<()> {
    until_guarded(client, changes).await?;
    let Some(limit) = settings.wait.filter(|_| !settings.crds_only) else { return Ok(()) };
    let mut watcher = RolloutWatcher { client, changes, providers: settings.providers(), leases: BTreeMap::new() };
    let (started, mut said, mut reported_at) = (Instant::now(), Vec::new(), Instant::now());
    loop {
        let reasons = watcher.reasons().await;
        let reasons = reasons.unwrap_or_else(|error| vec![format!("the API server: {}", text::explain(&error.into()))]);
        if reasons.is_empty() {
            return Ok(());
        }
        if !limit.is_zero() && started.elapsed() >= limit {
            bail!(
                "gave up after {:#}. Everything is installed; run the same command to wait again\n  {}",
                jiff::SignedDuration::try_from(limit)?,
                reasons.join("\n  ")
            );
        }
        if reported_at.elapsed() >= HEARTBEAT {
            said.clear();
        }
        for reason in reasons.iter().filter(|reason| !said.contains(*reason)) {
            ui.note(format_args!("Waiting for {reason}"));
            reported_at = Instant::now();
        }
        said = reasons;
        sleep(POLL).await;
    }
}

/// Nothing reports that a policy is in force, so this tries one with a dry run.
async fn until_guarded(client: &Client, changes: &Changes) -> Result<()> {
    let is_unlocked = |crd: &Crd| crd.annotation(UNLOCKED).is_some();
    let Some(plan) = changes.crds.iter().find(|plan| !plan.installed.as_ref().is_some_and(is_unlocked)) else {
        return Ok(());
    };
    // In the URL, not the body, which a proxy may drop from a DELETE.
    let url = format!("{}/{}?dryRun=All", Crd::url_path(&(), None), plan.name());
    let deadline = Instant::now() + GUARD_DEADLINE;
    while Instant::now() < deadline {
        match client.request_text(http::Request::delete(&url).body(Vec::new())?).await {
            // Someone who may not delete CRDs at all has no way to tell.
            Err(kube::Error::Api(status)) if status.is_forbidden() => return Ok(()),
            _ => sleep(POLL / 4).await,
        }
    }
    bail!(
        "everything is installed, but the admission policy {CRD_GUARD} has no effect, so nothing guards against \
         deletions. Enable the API server's admission plugin ValidatingAdmissionPolicy"
    )
}

struct RolloutWatcher<'a> {
    client: &'a Client,
    changes: &'a Changes,
    providers: Vec<Provider>,
    /// As first seen. Their times are from another machine's clock, so only a change proves that a manager runs.
    leases: BTreeMap<&'static str, Option<LeaseSpec>>,
}

impl RolloutWatcher<'_> {
    async fn reasons(&mut self) -> kube::Result<Vec<String>> {
        let mut reasons = Vec::new();
        for component in self.changes.steps.iter().map(|step| &step.component).filter(|it| it.kind() == "Deployment") {
            let namespace = component.namespace().unwrap_or_default();
            let deployment =
                Api::<Deployment>::namespaced(self.client.clone(), namespace).get(component.name()).await?;
            let selector = deployment.spec.as_ref().and_then(|spec| Selector::try_from(spec.selector.clone()).ok());
            let params = ListParams::default().labels_from(&selector.unwrap_or_default());
            let pods = Api::<Pod>::namespaced(self.client.clone(), namespace).list(&params).await?;
            reasons.extend(
                why_unavailable(&deployment, &pods.items).map(|why| format!("{component}: {}", one_line(&why))),
            );
        }
        if !reasons.is_empty() {
            return Ok(reasons);
        }
        let api = Api::<Lease>::namespaced(self.client.clone(), lease::DEFAULT_NAMESPACE);
        let mut idle = Vec::new();
        for name in self.providers.iter().map(|provider| provider.name) {
            let lease = api.get_opt(&lease::name(name)).await?;
            let is_held = lease.as_ref().and_then(lease::holder).is_some();
            let spec = lease.and_then(|lease| lease.spec);
            if *self.leases.entry(name).or_insert_with(|| spec.clone()) == spec || !is_held {
                idle.push(name);
            }
        }
        Ok(Vec::from_iter((!idle.is_empty()).then(|| {
            format!(
                "a manager to renew the Leases of {}; if this persists, see `rudderpost logs manager`",
                idle.join(", ")
            )
        })))
    }
}

fn one_line(text: &str) -> String {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    console::truncate_str(&words, MAX_MESSAGE, "…").into_owned()
}

fn why_unavailable(deployment: &Deployment, pods: &[Pod]) -> Option<String> {
    let status = deployment.status.clone().unwrap_or_default();
    let wanted = deployment.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1);
    if wanted == 0 {
        return Some("it is scaled to 0; scale it up with `kubectl scale`".into());
    }
    if status.observed_generation < deployment.metadata.generation {
        return Some(
            "Kubernetes has not acted on it yet. The local management cluster runs no Pods, so a Deployment never \
             starts there"
                .into(),
        );
    }
    if [status.replicas, status.updated_replicas, status.available_replicas] == [Some(wanted); 3] {
        return None;
    }
    let refused = status.conditions.iter().flatten().find(|it| it.type_ == "ReplicaFailure" && it.status == "True");
    if let Some(refused) = refused {
        return Some(format!("its Pod cannot be created: {}", refused.message.as_deref().unwrap_or_default()));
    }
    let newest = pods.iter().filter(|pod| !pod.is_deleting()).max_by_key(|pod| pod.created());
    let trouble = newest.and_then(|pod| Some(format!("Pod {} {}", pod.name(), why_pod_is_unready(pod)?)));
    Some(trouble.unwrap_or_else(|| "its Pods are being replaced".into()))
}

fn why_pod_is_unready(pod: &Pod) -> Option<String> {
    let status = pod.status.clone().unwrap_or_default();
    let on_host = pod.spec.as_ref().is_some_and(|spec| spec.host_network == Some(true));
    let cni = if on_host { "" } else { " Without a CNI, install one or pass --host-network." };
    let text = |text: &Option<String>| text.as_deref().unwrap_or_default().trim_end_matches(['.', '\n']).to_owned();
    let conditions = status.conditions.unwrap_or_default();
    if let Some(condition) = conditions.iter().find(|it| it.type_ == "PodScheduled" && it.status == "False") {
        return Some(format!("has no Node.{cni} {}", text(&condition.message)));
    }
    let containers =
        [status.init_container_statuses, status.container_statuses].map(Option::unwrap_or_default).concat();
    if containers.is_empty() {
        return Some("has not started yet".into());
    }
    let container = containers.iter().find(|container| !container.ready)?;
    let waiting = container.state.as_ref().and_then(|state| state.waiting.as_ref());
    let ended = [&container.state, &container.last_state].into_iter().find_map(|it| it.as_ref()?.terminated.as_ref());
    Some(match (waiting.map(|it| (text(&it.reason), text(&it.message))), ended) {
        (Some((reason, message)), _) if reason.contains("Image") => {
            format!(
                "cannot get the image {}; push it where the Nodes can pull it, or name another. {message}",
                container.image
            )
        }
        (_, Some(ended)) => {
            let last = text(&ended.message).lines().next_back().map_or_else(|| text(&ended.reason), str::to_owned);
            format!("has exited with {}: {last}", ended.exit_code)
        }
        (Some((_, message)), _) if !message.is_empty() => format!("cannot start: {message}"),
        (Some(_), _) => format!("is being created; if this persists, run `kubectl describe` on the Pod.{cni}"),
        (None, None) => "runs but is not ready; if this persists, read the Pod's log".into(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn why(status: Value, pod: Value) -> String {
        let deployment = serde_json::from_value(json!({"metadata": {"generation": 2}, "status": status})).unwrap();
        let pod = serde_json::from_value(json!({"metadata": {"name": "p"}, "status": pod})).unwrap();
        why_unavailable(&deployment, &[pod]).unwrap_or_default()
    }

    #[test]
    fn an_old_pod_that_works_is_not_a_finished_rollout() {
        let counts = |seen, all| json!({"observedGeneration": seen, "replicas": all, "updatedReplicas": 1, "availableReplicas": 1});
        assert_eq!(why(counts(2, 1), json!({})), "");
        assert!(why(counts(1, 1), json!({})).contains("has not acted"));
        assert_eq!(why(counts(2, 2), json!({})), "Pod p has not started yet");
    }

    #[test]
    fn says_what_holds_the_pod_up() {
        let container = |state: Value, last: Value| json!({"containerStatuses": [{"image": "a/b:1", "ready": false, "state": state, "lastState": last}]});
        let waiting = |reason: &str| json!({"waiting": {"reason": reason}});
        let unscheduled = json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "tainted"}]});
        let crashed = json!({"terminated": {"exitCode": 1, "message": "starting\nerror: port taken\n"}});
        for (pod, expected) in [
            (unscheduled, "--host-network. tainted"),
            (container(waiting("ImagePullBackOff"), json!({})), "cannot get the image a/b:1"),
            (container(waiting("CrashLoopBackOff"), crashed), "has exited with 1: error: port taken"),
            (container(json!({"running": {}}), json!({})), "runs but is not ready"),
        ] {
            let said = why(json!({"observedGeneration": 2}), pod);
            assert!(said.contains(expected), "{said}");
        }
    }
}
