//! The steps of a release. No host is cleaned, drained or restarted.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::core::DynamicObject;
use rudderpost_api::MetaExt;
use rudderpost_api::annotations::{AWAITING_TAKEOVER, PAUSE_REASON, SUPERSEDED};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::secrets::Purpose;
use rudderpost_ops_hosts::add::concurrently;
use rudderpost_ops_hosts::dedicated_key;
use rudderpost_ops_management::Target;
use rudderpost_ops_management::text::{self, count};
use rudderpost_ops_transfer::adoption::ADOPTED;
use rudderpost_ops_transfer::object::Movable;
use rudderpost_ops_transfer::release::Release;
use rudderpost_runtime::epoch::EpochRecord;
use rudderpost_ssh::api::{ClaimPhase, SSHHost};
use rudderpost_ssh::stored;
use rudderpost_ssh::transport::Credentials;
use rudderpost_stretch::api::StretchSet;

use crate::traces;

const API_DEADLINE: Duration = Duration::from_secs(10);
/// Covers a change to each of some thousand Nodes.
const TRACES_DEADLINE: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub enum Released {
    Would {
        objects: Vec<String>,
    },
    Already,
    /// `unreached` still carry Rudderpost's marks, and each says why.
    Done {
        hosts: usize,
        unreached: Vec<String>,
    },
}

/// With `force`, a host or an API server that does not answer keeps its marks.
pub async fn release(target: &Target, name: &str, force: bool, dry_run: bool) -> Result<Released> {
    let mut release = Release::open(target, name).await?;
    let mut objects = release.objects().await?;
    if !release.is_committed() {
        let cluster = match target.get::<Cluster>(&target.namespace, name).await {
            Err(_) if release.has_just_ended() && objects.is_empty() => return Ok(Released::Already),
            found => found?,
        };
        let mut obstacles = check(target, &cluster, &objects).await?;
        obstacles.extend(if force { Vec::new() } else { unreachable(target, name, &objects).await? });
        ensure!(obstacles.is_empty(), "nothing was released:\n  {}", obstacles.join("\n  "));
    }
    if dry_run {
        return Ok(Released::Would { objects: objects.iter().map(|it| it.key().to_string()).collect() });
    }
    if !release.is_committed() {
        let question = format!(
            "Release Cluster {name} with its {}? It keeps running, and its objects and keys are deleted here.",
            count(hosts_among(&objects)?.len(), "host")
        );
        target.ui.require_consent(&question, "nothing was released")?;
        objects = release.commit().await?;
    }

    let (hosts, mut unreached) = (hosts_among(&objects)?, Vec::new());
    if !release.are_marks_removed() {
        let disown = async |host: &SSHHost| {
            Ok(stored::connect(&target.client, host).await?.disown(host.claim_id().unwrap_or_default()).await?)
        };
        unreached = on_each(&hosts, disown).await;
        let removed = async { tokio::time::timeout(TRACES_DEADLINE, traces::remove(client(name, &objects)?)).await? };
        unreached.extend(removed.await.err().map(|error| format!("the API server: {}", text::explain(&error))));
        if !force && !unreached.is_empty() {
            bail!(
                "Cluster {name} is half released. Run this again, or with --force to go on without:\n  {}",
                unreached.join("\n  ")
            );
        }
        release.note_marks_removed().await?;
    }
    // Only now, since a host without the key could not be told from one that refuses the login.
    if let Some(secret) = target.api::<Secret>(&target.namespace).get_opt(dedicated_key::SECRET).await? {
        let keys = Credentials::from_secret(&secret)?;
        let revoke = async |host: &SSHHost| {
            let (server, login) = stored::login(&target.client, host).await?;
            dedicated_key::revoke(&server, &login, &keys).await
        };
        unreached.extend(on_each(&hosts, revoke).await.into_iter().map(|it| format!("the dedicated key on {it}")));
    }
    release.delete_objects().await?;
    Ok(Released::Done { hosts: hosts.len(), unreached })
}

fn hosts_among(objects: &[DynamicObject]) -> Result<Vec<SSHHost>> {
    objects.iter().filter(|it| it.is::<SSHHost>()).map(|it| Ok(it.clone().try_parse()?)).collect()
}

/// Returns a line for each host on which it has failed.
async fn on_each(hosts: &[SSHHost], step: impl AsyncFn(&SSHHost) -> Result<()>) -> Vec<String> {
    let results = hosts.iter().zip(concurrently(hosts, step).await);
    results.filter_map(|(host, it)| Some(format!("SSHHost {}: {}", host.name(), text::explain(&it.err()?)))).collect()
}

fn client(name: &str, objects: &[DynamicObject]) -> Result<kube::Client> {
    let named = |wanted: &str, is_secret| {
        objects.iter().find(|it| it.name() == wanted && if is_secret { it.is::<Secret>() } else { it.is::<Cluster>() })
    };
    let cluster: Cluster = named(name, false).context("the Cluster is gone")?.clone().try_parse()?;
    let secret = named(&Purpose::Kubeconfig.secret_name(name), true).and_then(|it| it.clone().try_parse().ok());
    Ok(rudderpost_runtime::client_for(&cluster, &secret.context("the Cluster has no kubeconfig")?)?)
}

/// What no flag overrides.
async fn check(target: &Target, cluster: &Cluster, objects: &[DynamicObject]) -> Result<Vec<String>> {
    let name = cluster.name();
    let mut obstacles = Vec::new();
    let machines = || objects.iter().filter(|it| it.is::<Machine>());
    if let Some(other) =
        machines().filter_map(|it| it.text("/spec/infrastructureRef/kind")).find(|it| *it != "SSHMachine")
    {
        obstacles.push(format!("Cluster {name} has a {other}, and only a cluster on SSH hosts can be released"));
    }
    let recorded = async { anyhow::Ok(EpochRecord::read(client(name, objects)?).await?.epoch()) };
    let recorded = tokio::time::timeout(API_DEADLINE, recorded).await.ok().and_then(Result::ok).unwrap_or_default();
    let awaited = cluster.annotation(AWAITING_TAKEOVER);
    if awaited == Some(SUPERSEDED) || (awaited.is_none() && recorded > cluster.epoch()) {
        obstacles.push(format!(
            "another management cluster has taken Cluster {name} over, and needs its markers. Release it there"
        ));
    } else if awaited.is_some() && cluster.annotation(PAUSE_REASON) != Some(ADOPTED) {
        obstacles.push(format!(
            "Cluster {name} is a restored copy, and its original may still need the markers. Resume it first"
        ));
    }
    for host in hosts_among(objects)?
        .iter()
        .filter(|it| it.spec.claim.as_ref().is_some_and(|it| it.phase == ClaimPhase::Releasing))
    {
        let host = host.name();
        obstacles.push(format!(
            "SSHHost {host} has left the cluster, and is not clean yet. Wait, or run `rudderpost host forget {host}`"
        ));
    }
    let sets = target.api::<StretchSet>(&target.namespace).list(&Default::default()).await;
    for set in sets.iter().flatten().filter(|set| set.spec.cluster_names().contains(name)) {
        obstacles.push(format!("StretchSet {} has members in the cluster. Move them away first", set.name()));
    }
    Ok(obstacles)
}

async fn unreachable(target: &Target, name: &str, objects: &[DynamicObject]) -> Result<Vec<String>> {
    let mut silent =
        on_each(&hosts_among(objects)?, async |host| stored::connect(&target.client, host).await.map(drop)).await;
    let answer = async { Ok(tokio::time::timeout(API_DEADLINE, client(name, objects)?.apiserver_version()).await??) };
    silent.extend(answer.await.err().map(|error| format!("the API server does not answer: {}", text::explain(&error))));
    if !silent.is_empty() {
        silent.push("With --force the release goes on, and these keep Rudderpost's marks".into());
    }
    Ok(silent)
}
