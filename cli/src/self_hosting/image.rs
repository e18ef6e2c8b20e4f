//! Puts the manager's image on a cluster's hosts over SSH.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{Api, ListParams};
use rudderpost_api::MetaExt;
use rudderpost_artifacts::ImageArchive;
use rudderpost_ssh::api::{ClaimPhase, SSHHost};
use rudderpost_ssh::install::load_image;

use crate::host::stored;
use crate::output;
use crate::target::Target;

const AT_ONCE: usize = 8;

pub async fn load_on_hosts(target: &Target, namespace: &str, cluster: &str, archive: &ImageArchive) -> Result<()> {
    let hosts = Api::<SSHHost>::namespaced(target.client.clone(), namespace).list(&ListParams::default()).await;
    let hosts = hosts.map_err(|error| target.explain(error))?;
    let held = hosts.iter().filter_map(|host| {
        Some((host, host.spec.claim.as_ref().filter(|it| it.cluster == cluster && it.phase == ClaimPhase::Held)?))
    });
    output::note(format_args!("Sending {} to the hosts", archive.reference));
    let loading = stream::iter(held).map(async |(host, claim)| {
        let (name, built) = (host.name(), &archive.architecture);
        let architecture = host.facts().map_or(built, |facts| &facts.architecture);
        ensure!(architecture == built, "the image is for {built}, and SSHHost {name} is {architecture}; use --image");
        let loaded =
            async { anyhow::Ok(load_image(&mut stored::connect(target, host).await?, &claim.id, archive).await?) };
        loaded.await.with_context(|| format!("cannot give SSHHost {name} the image"))
    });
    loading.buffer_unordered(AT_ONCE).try_collect().await
}
