//! `up --self-hosted`: the new cluster gets a manager, and then its own objects.

mod image;
mod trial;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, Patch, PatchParams};
use kube::config::Kubeconfig;
use rudderpost_api::annotations::PROTECTED;
use rudderpost_api::core::Cluster;
use rudderpost_api::secrets::{Purpose, VALUE_KEY};
use rudderpost_artifacts::{ImageArchive, Reference};
use rudderpost_runtime::secret_value;
use serde_json::json;

pub use self::trial::{ProbeArgs, probe};
use crate::manifest::Manifest;
use crate::moving::{Destination, Side, depart};
use crate::source::SourceArgs;
use crate::target::{Connection, Fallback, Source, Target};
use crate::{init, local, output};

#[derive(clap::Args)]
#[group(id = "self-hosting")]
#[command(next_help_heading = "Self-hosting")]
pub struct Args {
    /// End with the cluster managing itself: install the manager there, and move the namespace into it
    #[arg(long)]
    self_hosted: bool,
    /// The manager's image, in a registry that every Node reaches
    #[arg(long, value_name = "REFERENCE", requires = "self_hosted", conflicts_with = "image_archive")]
    image: Option<Reference>,
    /// The manager's image as an OCI archive, which is sent to every host; needs no registry
    #[arg(long, value_name = "FILE", requires = "self_hosted")]
    image_archive: Option<PathBuf>,
    /// URL of the mirror for that manager; empty for the official downloads [default: --artifacts, if that is a URL]
    #[arg(long, value_name = "URL", requires = "self_hosted")]
    manager_artifacts: Option<String>,
    /// Where to save the cluster's kubeconfig, which afterwards only the cluster itself has [default: NAME.kubeconfig]
    #[arg(long, value_name = "FILE", requires = "self_hosted")]
    write_kubeconfig: Option<PathBuf>,
}

/// What has been checked before any host is touched.
pub struct Handover {
    image: String,
    archive: Option<ImageArchive>,
    /// `None` for the official downloads.
    artifacts: Option<String>,
    kubeconfig: PathBuf,
}

impl Args {
    pub fn prepare(
        &self,
        start: &SourceArgs,
        connection: &Connection,
        manifest: &Manifest,
    ) -> Result<Option<Handover>> {
        if !self.self_hosted || manifest.has_findings() {
            return Ok(None);
        }
        let clusters = Vec::from_iter(manifest.affected_clusters(""));
        let [(_, name)] = &clusters[..] else {
            bail!("--self-hosted needs files with exactly one Cluster, and these have {}", clusters.len());
        };
        let archive = self.image_archive.as_deref().map(ImageArchive::open).transpose()?;
        let image = archive.as_ref().map(|archive| &archive.reference).or(self.image.as_ref());
        let image = image.context("--self-hosted needs --image or --image-archive; `hack/release` builds the image")?;
        let artifacts = match (&self.manager_artifacts, connection.source(Fallback::Local)?) {
            (Some(given), _) => given.clone(),
            (None, Source::Local(_)) => local::artifact_source(&connection.state, start)?,
            (None, _) => start.artifacts.clone().unwrap_or_default(),
        };
        ensure!(
            artifacts.is_empty() || artifacts.starts_with("http://") || artifacts.starts_with("https://"),
            "the artifact source is a folder on this machine, which a manager in the cluster cannot read. Serve it over \
             HTTP where the Nodes reach it, and pass the URL as --manager-artifacts"
        );
        let authority = artifacts.split('/').nth(2).unwrap_or_default();
        ensure!(
            !authority.contains('@'),
            "the manager's artifact URL would show its password in every Pod; leave that out"
        );
        SourceArgs { artifacts: Some(artifacts.clone()) }.source()?;
        let kubeconfig =
            std::path::absolute(self.write_kubeconfig.clone().unwrap_or(format!("{name}.kubeconfig").into()))?;
        let folder = kubeconfig.parent().unwrap_or(&kubeconfig);
        tempfile::tempfile_in(folder).with_context(|| format!("cannot write {}", kubeconfig.display()))?;
        let artifacts = Some(artifacts).filter(|url| !url.is_empty());
        Ok(Some(Handover { image: image.to_string(), archive, artifacts, kubeconfig }))
    }
}

impl Handover {
    /// For a cluster that is up. Until the move, a failure leaves it managed from where it is.
    pub async fn run(&self, origin: &Target, namespace: &str, name: &str) -> Result<()> {
        let prepare = async {
            self.save_kubeconfig(origin, namespace, name).await?;
            let own = self.connect().await?;
            if let Some(archive) = &self.archive {
                image::load_on_hosts(origin, namespace, name, archive).await?;
            }
            trial::on_every_node(&own.client, &self.image, self.artifacts.as_deref(), self.archive.is_some()).await?;
            // On the hosts' network it needs no CNI, and reaches the hosts as they reach each other.
            let (image, artifacts) = (self.image.clone(), self.artifacts.clone());
            init::install_manager(
                &own.client,
                init::Settings { image, artifacts, host_network: true, ..Default::default() },
            )
            .await
        };
        prepare
            .await
            .with_context(|| format!("Cluster {name} is up and still managed from here, but cannot manage itself"))?;
        // Deleting it would take away the manager that has to finish the deletion.
        let protect = Patch::Merge(json!({"metadata": {"annotations": {PROTECTED: "it manages itself"}}}));
        Api::<Cluster>::namespaced(origin.client.clone(), namespace)
            .patch(name, &PatchParams::default(), &protect)
            .await?;
        self.finish(origin, namespace, name).await
    }

    /// The move, or what is left of it.
    pub async fn finish(&self, origin: &Target, namespace: &str, name: &str) -> Result<()> {
        let own = self.connect().await?;
        let destination = Destination::Cluster(Side::open(&own, namespace).await?);
        depart(&Side::open(origin, namespace).await?, &destination, |_, _| Ok(true)).await?;
        let file = self.kubeconfig.to_string_lossy();
        output::print(format!(
            "\nCluster {name} manages itself, and needs this machine no longer. Keep its kubeconfig, and take a backup:\n  \
             export KUBECONFIG={}\n  rudderpost describe cluster {name} -n {namespace}\n  \
             rudderpost backup {name}.age -n {namespace} --recipient AGE_KEY\n",
            shlex::try_quote(&file)?
        ))
    }

    async fn connect(&self) -> Result<Target> {
        Connection { kubeconfig: Some(self.kubeconfig.clone()), ..Default::default() }.connect(Fallback::Home).await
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
        if local::read_if_any(&self.kubeconfig)?
            .is_some_and(|old| !old.is_empty() && clusters(&old) != clusters(content))
        {
            bail!("{} holds something else; remove it, or pass --write-kubeconfig", self.kubeconfig.display());
        }
        local::write_private(&self.kubeconfig, content)
    }
}
