//! `rudderpost bundle`.

use rudderpost_artifacts::{HOST_PACKAGES, KEEPALIVED_PACKAGES};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use rudderpost_api::KubernetesVersion;
use rudderpost_artifacts::{
    Bundle, ControlPlaneImages, ImageArchive, Reference, RegistrySettings, default_auth_files, this_architecture,
};
use rudderpost_ops_local as local;
use rudderpost_ops_management::input::Input;
use rudderpost_ops_management::{ARTIFACTS_VARIABLE, ArtifactChoice};

use crate::output;

const REGISTRIES: &str = "Registries";

#[derive(clap::Args)]
pub struct Args {
    /// An empty or new folder, or a bundle to add to
    folder: PathBuf,
    /// Kubernetes version, such as v1.34.3; repeat it for several
    #[arg(long, value_name = "VERSION", value_delimiter = ',', required_unless_present_any = ["image", "image_archive", "images_from", "keepalived_packages", "host_packages"])]
    kubernetes_version: Vec<KubernetesVersion>,
    /// CPU architecture of the hosts; may be repeated
    #[arg(long, value_delimiter = ',', value_parser = ["amd64", "arm64"], default_value = this_architecture())]
    arch: Vec<String>,
    /// Additional image to load on every host, by tag or digest
    #[arg(long, value_name = "REFERENCE")]
    image: Vec<Reference>,
    /// Additional image to load on every host, from an OCI archive such as that of the manager
    #[arg(long, value_name = "FILE")]
    image_archive: Vec<PathBuf>,
    /// File with more images, one on each line, or - for standard input
    #[arg(long, value_name = "FILE")]
    images_from: Vec<PathBuf>,
    /// Where the control-plane images are, as in the cluster's imageRepository [default: kubeadm's own]
    #[arg(long, value_name = "HOST[/PATH]", conflicts_with = "control_plane_images")]
    image_repository: Option<String>,
    /// File with the output of `kubeadm config images list`, in place of running kubeadm here
    #[arg(long, value_name = "FILE")]
    control_plane_images: Option<PathBuf>,
    /// Folder with the .deb or .rpm files of keepalived and what it needs, for hosts that reach no package mirror
    #[arg(long, value_name = "FOLDER")]
    keepalived_packages: Option<PathBuf>,
    /// Likewise, with packages that hosts get if they lack a program or kernel module, such as iptables
    #[arg(long, value_name = "FOLDER")]
    host_packages: Option<PathBuf>,
    /// Leave a part out of the bundle
    #[arg(long, value_name = "PART", value_delimiter = ',')]
    without: Vec<Part>,
    /// Folder or URL of a mirror with the programs [default: the official downloads]
    #[arg(long, env = ARTIFACTS_VARIABLE, hide_env_values = true, value_name = "FOLDER|URL")]
    artifacts: Option<String>,

    /// Pull a registry's images from this URL, and keep their names
    #[arg(long, value_name = "REGISTRY=URL", help_heading = REGISTRIES)]
    registry_mirror: Vec<String>,
    /// Credentials, as `docker login` writes them [default: Podman's auth.json, then Docker's config.json]
    #[arg(long, env = "REGISTRY_AUTH_FILE", value_name = "FILE", help_heading = REGISTRIES)]
    auth_file: Option<PathBuf>,
    /// PEM file with more CAs to trust
    #[arg(long, value_name = "FILE", help_heading = REGISTRIES)]
    registry_ca: Vec<PathBuf>,
    /// Reach this registry without TLS
    #[arg(long, value_name = "HOST[:PORT]", help_heading = REGISTRIES)]
    plain_http: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    /// The programs of the local management cluster
    Local,
    /// The control-plane images, which hosts that reach a registry can pull themselves
    ControlPlaneImages,
}

pub async fn run(args: Args) -> Result<()> {
    for note in args.kubernetes_version.iter().filter_map(|it| rudderpost_releases::note_if_newer(it.semver())) {
        output::note(format_args!("{note}."));
    }
    let report = args.bundle()?.build(&args.folder, &output::note).await?;
    let folder = std::path::absolute(&args.folder)?;
    output::note(format_args!(
        "The bundle is ready: {} files added, {} already there. Give it to --artifacts or RUDDERPOST_ARTIFACTS.",
        report.added.len(),
        report.kept.len()
    ));
    output::print(format!("{}\n", folder.display()))
}

impl Args {
    fn bundle(&self) -> Result<Bundle> {
        let mut images = self.image.clone();
        for file in &self.images_from {
            images.extend(read_list(file)?);
        }
        let folders = [(KEEPALIVED_PACKAGES, &self.keepalived_packages), (HOST_PACKAGES, &self.host_packages)];
        let packages = Vec::from_iter(folders.into_iter().filter_map(|(name, folder)| Some((name, folder.clone()?))));
        if let Some((name, _)) = packages.first() {
            ensure!(self.arch.len() == 1, "--{name} is for one architecture; run the command once for each --arch");
        }
        let wants_local = !self.kubernetes_version.is_empty() && !self.without.contains(&Part::Local);
        let programs = local::PROGRAMS.into_iter().chain(local::ADDON_PROGRAMS).filter(|_| wants_local);
        Ok(Bundle {
            source: ArtifactChoice(self.artifacts.clone()).source()?,
            registries: self.registries()?,
            kubernetes: self.kubernetes_version.iter().map(|version| version.semver().clone()).collect(),
            architectures: self.arch.clone(),
            programs: programs.map(|(name, version)| (name.to_owned(), version)).collect(),
            control_plane_images: self.control_plane_images()?,
            images,
            image_archives: self.image_archive.iter().map(|file| ImageArchive::open(file)).collect::<Result<_, _>>()?,
            packages,
        })
    }

    fn control_plane_images(&self) -> Result<ControlPlaneImages> {
        let repository = self.image_repository.as_ref().map(|text| text.trim_end_matches('/').to_owned());
        if self.without.contains(&Part::ControlPlaneImages) || self.kubernetes_version.is_empty() {
            ensure!(
                repository.is_none() && self.control_plane_images.is_none(),
                "--image-repository and --control-plane-images need --kubernetes-version, and do not go with \
                 --without control-plane-images"
            );
            return Ok(ControlPlaneImages::Skip);
        }
        if let Some(file) = &self.control_plane_images {
            ensure!(
                self.kubernetes_version.len() == 1,
                "--control-plane-images lists the images of one version; run the command once for each"
            );
            let images = read_list(file)?;
            ensure!(!images.is_empty(), "{} lists no image", file.display());
            return Ok(ControlPlaneImages::Listed(images));
        }
        ensure!(
            repository.as_ref().is_none_or(|repository| format!("{repository}/pause").parse::<Reference>().is_ok()),
            "bad --image-repository: write it as HOST[:PORT][/PATH], in lower case and without a scheme"
        );
        Ok(ControlPlaneImages::AskKubeadm { repository })
    }

    fn registries(&self) -> Result<RegistrySettings> {
        // Not parsed by clap, whose message would repeat a password in the URL.
        let mirrors = self.registry_mirror.iter().map(|text| text.parse()).collect::<Result<_, _>>();
        if let Some(file) = &self.auth_file {
            File::open(file).with_context(|| format!("cannot read --auth-file {}", file.display()))?;
        }
        Ok(RegistrySettings {
            mirrors: mirrors.map_err(|cause| anyhow!("bad --registry-mirror: {cause}"))?,
            plain_http: self.plain_http.clone(),
            ca_files: self.registry_ca.clone(),
            auth_files: self.auth_file.clone().map_or_else(default_auth_files, |file| vec![file]),
        })
    }
}

fn read_list(file: &Path) -> Result<Vec<Reference>> {
    let Input { name, text } = Input::read(file)?;
    Reference::parse_list(&text).map_err(|cause| anyhow!("cannot read the images in {name}: {cause}"))
}
