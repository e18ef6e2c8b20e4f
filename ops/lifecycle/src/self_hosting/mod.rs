//! `up --self-hosted`: the new cluster gets a manager, and then its own objects.

mod probe;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams};
use kube::config::Kubeconfig;
use rudderpost_api::annotations::PROTECTED;
use rudderpost_api::core::Cluster;
use rudderpost_api::secrets::{Purpose, VALUE_KEY};
use rudderpost_artifacts::{ImageArchive, Reference};
use rudderpost_ops_install::Settings;
use rudderpost_ops_install::init::install_manager;
use rudderpost_ops_management::{ArtifactChoice, Fallback, Invocation, KubeconfigSource, Target, files};
use rudderpost_ops_manifest::Manifest;
use rudderpost_ops_providers::host_pools;
use rudderpost_ops_transfer::{Destination, MoveEndpoint, move_namespace};
use rudderpost_runtime::secret_value;
use serde_json::json;

pub use self::probe::{IMAGE_NOT_SUPPLIED, source_supplies_image};

pub struct Request {
    pub image: Option<Reference>,
    pub image_archive: Option<PathBuf>,
    pub manager_artifacts: Option<String>,
    pub write_kubeconfig: Option<PathBuf>,
}

pub struct SelfHosted {
    pub namespace: String,
    pub name: String,
    /// The only credentials for the cluster outside the cluster itself.
    pub kubeconfig: PathBuf,
    pub moved: rudderpost_ops_transfer::TransferOutcome,
}

/// What has been checked before any host is touched.
pub(crate) struct Handover {
    image: String,
    archive: Option<ImageArchive>,
    /// `None` for the official downloads.
    artifacts: Option<String>,
    kubeconfig: PathBuf,
}

pub(crate) fn prepare(
    request: Option<&Request>,
    invocation: &Invocation,
    manifest: &Manifest,
) -> Result<Option<Handover>> {
    let Some(request) = request.filter(|_| !manifest.has_findings()) else { return Ok(None) };
    let clusters = Vec::from_iter(manifest.affected_clusters(""));
    let [(_, name)] = &clusters[..] else {
        bail!("--self-hosted needs files with exactly one Cluster, and these have {}", clusters.len());
    };
    let archive = request.image_archive.as_deref().map(ImageArchive::open).transpose()?;
    let image = archive.as_ref().map(|archive| &archive.reference).or(request.image.as_ref());
    let image = image.context("--self-hosted needs --image or --image-archive; `hack/release` builds the image")?;
    let artifacts = match (&request.manager_artifacts, invocation.source(Fallback::Local)?) {
        (Some(given), _) => given.clone(),
        (None, KubeconfigSource::Local(_)) => rudderpost_ops_local::artifact_source(invocation)?,
        (None, _) => invocation.artifacts.0.clone().unwrap_or_default(),
    };
    ensure!(
        artifacts.is_empty() || artifacts.starts_with("http://") || artifacts.starts_with("https://"),
        "the artifact source is a folder on this machine, which a manager in the cluster cannot read. Serve it over \
             HTTP where the Nodes reach it, and pass the URL as --manager-artifacts"
    );
    let authority = artifacts.split('/').nth(2).unwrap_or_default();
    ensure!(
        !authority.contains('@'),
        "the manager's artifact URL has a user name or password, which its Pods would show; use a URL without them"
    );
    ArtifactChoice(Some(artifacts.clone())).source()?;
    let kubeconfig =
        std::path::absolute(request.write_kubeconfig.clone().unwrap_or(format!("{name}.kubeconfig").into()))?;
    let folder = kubeconfig.parent().unwrap_or(&kubeconfig);
    tempfile::tempfile_in(folder).with_context(|| format!("cannot write {}", kubeconfig.display()))?;
    let artifacts = Some(artifacts).filter(|url| !url.is_empty());
    Ok(Some(Handover { image: image.to_string(), archive, artifacts, kubeconfig }))
}

impl Handover {
    /// For a cluster that is up. Until the move, a failure leaves it managed from where it is.
    pub async fn run(&self, origin: &Target, manifest: &Manifest) -> Result<SelfHosted> {
        let (namespace, name) = &only_cluster(origin, manifest)?;
        let prepare = async {
            self.save_kubeconfig(origin, namespace, name).await?;
            let own = self.connect(origin).await?;
            if let Some(archive) = &self.archive {
                origin.ui.note(format_args!("Sending {} to the hosts", archive.reference));
                for pool in host_pools() {
                    pool.load_image(&origin.client, namespace, name, archive).await?;
                }
            }
            probe::on_every_node(&own, &self.image, self.artifacts.as_deref(), self.archive.is_some()).await?;
            // On the hosts' network it needs no CNI, and reaches the hosts as they reach each other.
            let (image, artifacts) = (self.image.clone(), self.artifacts.clone());
            install_manager(&own, Settings { image, artifacts, host_network: true, ..Default::default() }).await
        };
        prepare
            .await
            .with_context(|| format!("Cluster {name} is up and still managed from here, but cannot manage itself"))?;
        // Deleting it would take away the manager that has to finish the deletion.
        let protect = Patch::Merge(json!({"metadata": {"annotations": {PROTECTED: "it manages itself"}}}));
        origin.api::<Cluster>(namespace).patch(name, &PatchParams::default(), &protect).await?;
        self.finish(origin, namespace, name).await
    }

    /// `None` unless an earlier run has got as far as the move.
    pub async fn finish_if_begun(&self, origin: &Target, manifest: &Manifest) -> Result<Option<SelfHosted>> {
        let (namespace, name) = &only_cluster(origin, manifest)?;
        match rudderpost_ops_transfer::is_leaving(origin, namespace).await? {
            true => self.finish(origin, namespace, name).await.map(Some),
            false => Ok(None),
        }
    }

    /// The move, or what is left of it.
    async fn finish(&self, origin: &Target, namespace: &str, name: &str) -> Result<SelfHosted> {
        let own = self.connect(origin).await?;
        let destination = Destination::Cluster(MoveEndpoint::open(&own, namespace).await?);
        let moved = move_namespace(&MoveEndpoint::open(origin, namespace).await?, &destination, false).await?;
        Ok(SelfHosted { namespace: namespace.into(), name: name.into(), kubeconfig: self.kubeconfig.clone(), moved })
    }

    async fn connect(&self, origin: &Target) -> Result<Target> {
        Invocation { kubeconfig: Some(self.kubeconfig.clone()), ui: origin.ui.clone(), ..Default::default() }
            .connect(Fallback::Home)
            .await
    }

    async fn save_kubeconfig(&self, origin: &Target, namespace: &str, name: &str) -> Result<()> {
        let secret: Secret = origin.get(namespace, &Purpose::Kubeconfig.secret_name(name)).await?;
        let content = secret_value(&secret, VALUE_KEY).unwrap_or_default();
        // This refuses a kubeconfig that would run programs here, in any of its contexts.
        let mut checked = rudderpost_kubeconfig::Kubeconfig::default();
        checked.add(&format!("the kubeconfig of Cluster {name}"), content, None)?;
        checked.contexts().into_iter().try_for_each(|context| checked.select(context).map(drop))?;
        let clusters =
            |bytes: &[u8]| Some(json!(Kubeconfig::from_yaml(std::str::from_utf8(bytes).ok()?).ok()?.clusters));
        if files::read_if_any(&self.kubeconfig)?
            .is_some_and(|old| !old.is_empty() && clusters(&old) != clusters(content))
        {
            bail!(
                "{} exists, and is not a kubeconfig of Cluster {name}; remove it, or choose another file with --write-kubeconfig",
                self.kubeconfig.display()
            );
        }
        files::write_private(&self.kubeconfig, content)
    }
}

fn only_cluster(target: &Target, manifest: &Manifest) -> Result<(String, String)> {
    manifest.affected_clusters(&target.namespace).pop_first().context("--self-hosted needs files with a Cluster")
}
