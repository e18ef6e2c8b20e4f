//! Whether the manager's artifact source has the programs of each version.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use rudderpost_api::KubernetesVersion;
use rudderpost_artifacts::Source;
use rudderpost_core::UpgradeSubject;
use rudderpost_ops_management::{ArtifactChoice, Invocation, Target};
use rudderpost_ops_providers::host_pool_of;
use rudderpost_runtime::View;
use tokio::sync::Mutex;

pub struct Artifacts {
    /// `None` for a manager in a cluster, unless the user names its source.
    source: Option<Source>,
    /// By version and architecture: what the source lacks.
    answers: Mutex<HashMap<(String, String), Option<String>>>,
    was_needed: AtomicBool,
}

impl Artifacts {
    pub fn of(invocation: &Invocation, target: &Target) -> Result<Self> {
        let choice = match target.is_local() {
            true => ArtifactChoice(Some(rudderpost_ops_local::artifact_source(invocation)?)),
            false => invocation.artifacts.clone(),
        };
        let source = choice.0.is_some().then(|| choice.source()).transpose()?;
        Ok(Self { source, answers: Mutex::default(), was_needed: false.into() })
    }

    /// Only the hosts of a provider's pool get their programs from the source.
    pub async fn check(
        &self,
        subject: &UpgradeSubject,
        steps: &[KubernetesVersion],
        view: &View,
    ) -> Result<Vec<String>> {
        let mut architectures = BTreeSet::new();
        for machine in &subject.members.machines {
            let server = &machine.spec.infrastructure_ref;
            if host_pool_of(&server.api_group, &server.kind).is_some()
                && view.provider(server).await?.is_some_and(|it| it.object.data["spec"]["installPolicy"] != "Never")
            {
                architectures.extend(
                    machine.status.as_ref().and_then(|it| it.node_info.as_ref()).map(|it| it.architecture.clone()),
                );
            }
        }
        self.was_needed.fetch_or(!architectures.is_empty(), Relaxed);
        let (Some(source), mut found) = (&self.source, Vec::new()) else { return Ok(Vec::new()) };
        let mut answers = self.answers.lock().await;
        for (version, architecture) in
            steps.iter().flat_map(|version| architectures.iter().map(move |it| (version, it)))
        {
            let key = (version.to_string(), architecture.clone());
            if !answers.contains_key(&key) {
                let find = |name| source.host_program(name, version.semver(), architecture);
                let lack = futures::future::try_join(find("kubeadm"), find("kubelet")).await.err();
                answers.insert(key.clone(), lack.map(|error| rudderpost_runtime::explain(&error)));
            }
            found.extend(answers[&key].clone());
        }
        Ok(found)
    }

    pub fn unchecked(&self) -> Vec<String> {
        let is_unknown = self.source.is_none() && self.was_needed.load(Relaxed);
        Vec::from_iter(is_unknown.then(|| "the artifacts. Name the manager's source with --artifacts".into()))
    }
}
