//! Puts the manager's image on a cluster's hosts over SSH.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use kube::Client;
use rudderpost_api::MetaExt;
use rudderpost_artifacts::ImageArchive;

use crate::api::{ClaimPhase, SSHHost};
use crate::install::load_image;
use crate::stored;

const AT_ONCE: usize = 8;

pub async fn load_on_hosts(client: &Client, namespace: &str, cluster: &str, archive: &ImageArchive) -> Result<()> {
    let hosts: Vec<SSHHost> = stored::list(client, namespace).await?;
    let held = hosts.iter().filter_map(|host| {
        Some((host, host.spec.claim.as_ref().filter(|it| it.cluster == cluster && it.phase == ClaimPhase::Held)?))
    });

    let loading: Vec<_> = held
        .map(|(host, claim)| async move {
            let (name, built) = (host.name(), &archive.architecture);
            let architecture = host.facts().map_or(built, |facts| &facts.architecture);
            ensure!(
                architecture == built,
                "the image is for {built}, and SSHHost {name} is {architecture}. Name an image for that architecture with --image"
            );
            let loaded =
                async { anyhow::Ok(load_image(&mut stored::connect(client, host).await?, &claim.id, archive).await?) };
            loaded.await.with_context(|| format!("cannot load the image onto SSHHost {name}"))
        })
        .collect();
    stream::iter(loading).buffer_unordered(AT_ONCE).try_collect().await
}
