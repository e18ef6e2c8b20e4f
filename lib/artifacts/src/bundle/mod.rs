//! Building a folder that is itself a source, for places without internet.

mod archive;
mod folder;
mod kubeadm;
mod packages;

use std::collections::BTreeSet;
use std::collections::btree_map::{BTreeMap, Entry};
use std::io;
use std::path::{Path, PathBuf};

use folder::{BundleFolder, IMAGES, PROGRAMS};
use semver::Version;

use crate::artifact::{is_intact, sum_of_bytes, sum_on_disk};
use crate::manifest::{FileEntry, ImageEntry, ProgramEntry};
use crate::registry::{Client, ResolvedImage, Session};
use crate::{Artifact, Error, HOST_PROGRAMS, ImageArchive, Reference, RegistrySettings, Source, WantedProgram};

/// How much of a sum goes into a path: enough to tell the files of one name apart.
const SUM_IN_PATH: usize = 16;

/// What to add to a bundle, for each of `architectures`.
pub struct Bundle {
    pub source: Source,
    pub registries: RegistrySettings,
    pub kubernetes: Vec<Version>,
    pub architectures: Vec<String>,
    /// Besides [`HOST_PROGRAMS`]. A mirror may supply another patch release.
    pub programs: Vec<(String, Version)>,
    pub control_plane_images: ControlPlaneImages,
    /// For every Kubernetes version.
    pub images: Vec<Reference>,
    /// The same, from files.
    pub image_archives: Vec<ImageArchive>,
    /// Folders with a distribution's packages for the one architecture, by the name of their archive.
    pub packages: Vec<(&'static str, PathBuf)>,
}

pub enum ControlPlaneImages {
    /// Those that kubeadm of each version wants, from its own registry or from `repository`.
    AskKubeadm {
        repository: Option<String>,
    },
    Listed(Vec<Reference>),
    /// Those that the bundle has already stay.
    Skip,
}

/// What a run has done, by paths in the bundle.
#[derive(Debug, Default)]
pub struct BundleReport {
    pub added: BTreeSet<String>,
    /// Files that were there and right.
    pub kept: BTreeSet<String>,
}

impl BundleReport {
    fn record(&mut self, path: &str, is_kept: bool) {
        if is_kept { &mut self.kept } else { &mut self.added }.insert(path.into());
    }
}

struct BundleWriter<'a> {
    folder: BundleFolder,
    report: BundleReport,
    progress: &'a dyn Fn(String),
}

impl Bundle {
    /// Everything is looked up before the large downloads begin, so that a wrong name fails early.
    pub async fn build(&self, folder: &Path, progress: &dyn Fn(String)) -> Result<BundleReport, Error> {
        let client = Client::new(&self.registries)?;
        let programs = self.find_programs().await?;
        let mut writer =
            BundleWriter { folder: BundleFolder::open(folder).await?, report: BundleReport::default(), progress };

        for ((name, folder), arch) in self.packages.iter().zip(self.architectures.iter().take(1).cycle()) {
            packages::add(&mut writer, name, folder, arch).await?;
        }
        let mut wanted: Vec<_> = self.images.iter().map(|image| (image.clone(), None)).collect();
        for version in &self.kubernetes {
            let images = self.control_plane_images(version, &mut writer).await?;
            wanted.extend(images.into_iter().map(|image| (image, Some(format!("v{version}")))));
        }
        let mut resolved = BTreeMap::new();
        for arch in &self.architectures {
            for (reference, _) in &wanted {
                if let Entry::Vacant(entry) = resolved.entry((reference, arch)) {
                    let mut session = client.session(reference).map_err(pull_error(reference))?;
                    let image = session.resolve(reference, arch).await.map_err(pull_error(reference))?;
                    entry.insert((session, image));
                }
            }
        }

        for ((name, _, arch), artifact) in &programs {
            writer.add_program(name, arch, artifact).await?;
        }
        // A version's images are replaced as a whole, or another repository would give it a second sandbox.
        writer.folder.manifest.images.retain(|old| {
            let is_renewed = old.kubernetes.is_some() && wanted.iter().any(|(_, version)| *version == old.kubernetes);
            !(is_renewed && self.architectures.iter().any(|arch| old.file.is_for(arch)))
        });
        for ((reference, arch), (session, image)) in resolved {
            let file = writer.add_image(reference, arch, session, image).await?;
            for (_, kubernetes) in wanted.iter().filter(|(wanted, _)| wanted == reference) {
                writer.folder.manifest.add_image(ImageEntry {
                    reference: reference.to_string(),
                    kubernetes: kubernetes.clone(),
                    sandbox: kubernetes.is_some() && kubeadm::is_sandbox(reference),
                    control_plane_only: kubernetes.is_some() && kubeadm::is_control_plane_only(reference),
                    file: file.clone(),
                });
            }
        }
        for archive in &self.image_archives {
            writer.add_archive(archive).await?;
        }
        writer.folder.commit()?;
        Ok(writer.report)
    }

    async fn find_programs(&self) -> Result<BTreeMap<(&str, Version, &str), Artifact>, Error> {
        let mut found = BTreeMap::new();
        for arch in &self.architectures {
            for (version, name) in self.kubernetes.iter().flat_map(|version| HOST_PROGRAMS.map(|name| (version, name)))
            {
                let artifact = self.source.host_program(name, version, arch).await?;
                found.insert((name, artifact.version.clone(), arch.as_str()), artifact);
            }
            for (name, version) in &self.programs {
                let wanted =
                    WantedProgram { arch: arch.clone(), ..WantedProgram::for_this_machine(name, version.clone()) };
                let artifact = self.source.find(&wanted).await?;
                found.insert((name, artifact.version.clone(), arch), artifact);
            }
        }
        Ok(found)
    }

    async fn control_plane_images(
        &self,
        version: &Version,
        writer: &mut BundleWriter<'_>,
    ) -> Result<Vec<Reference>, Error> {
        let repository = match &self.control_plane_images {
            ControlPlaneImages::AskKubeadm { repository } => repository.as_deref(),
            ControlPlaneImages::Listed(images) => return Ok(images.clone()),
            ControlPlaneImages::Skip => return Ok(Vec::new()),
        };
        let failed = |cause| Error::NoImageList { version: version.clone(), cause };
        let arch = crate::this_architecture();
        let artifact = self.source.host_program("kubeadm", version, arch).await;
        let artifact = artifact.map_err(|cause| failed(cause.to_string()))?;
        let program = if self.architectures.iter().any(|wanted| wanted == arch) {
            writer.add_program("kubeadm", arch, &artifact).await?;
            writer.folder.join(&program_path("kubeadm", arch, &artifact))
        } else {
            let program = writer.folder.work().join("kubeadm");
            artifact.install(&program).await?;
            program
        };
        kubeadm::list(&program, version, repository).await.map_err(failed)
    }
}

fn pull_error(reference: &Reference) -> impl Fn(String) -> Error {
    move |cause| Error::Pull { image: reference.to_string(), cause }
}

fn program_path(name: &str, arch: &str, artifact: &Artifact) -> String {
    let extension = match name {
        "containerd" => ".tar.gz",
        "cni-plugins" => ".tgz",
        _ => "",
    };
    format!(
        "{PROGRAMS}/{name}/v{}/linux-{arch}-{}/{name}{extension}",
        artifact.version,
        &artifact.sha256[..SUM_IN_PATH]
    )
}

fn image_path(reference: &Reference, arch: &str, sum: &str) -> String {
    let plain = |text: &str| text.replace([':', '[', ']'], "_");
    let Reference { registry, repository, version } = reference;
    let sum = &sum[..SUM_IN_PATH];
    format!("{IMAGES}/{}/{repository}/{}/linux-{arch}-{sum}.tar", plain(registry), plain(version))
}

impl BundleWriter<'_> {
    async fn add_program(&mut self, name: &str, arch: &str, artifact: &Artifact) -> Result<(), Error> {
        let (path, version) = (program_path(name, arch, artifact), format!("v{}", artifact.version));
        if self.report.added.contains(&path) || self.report.kept.contains(&path) {
            return Ok(());
        }
        // An interrupted run has listed nothing, but the source knows the sum of all that is not unpacked.
        let sum = match artifact.member {
            None => is_intact(&self.folder.join(&path), &artifact.sha256).await.then(|| artifact.sha256.clone()),
            Some(_) => self.folder.intact_sum(&path).await,
        };
        self.report.record(&path, sum.is_some());
        let sum = match sum {
            Some(sum) => sum,
            None => {
                (self.progress)(format!("Getting {name} {version} for {arch} from {}", artifact.location()));
                let finished = self.folder.work().join(name);
                let sum = artifact.install(&finished).await?;
                self.folder.keep(&finished, &path, if path.ends_with("gz") { 0o644 } else { 0o755 })?;
                sum
            }
        };
        self.folder.manifest.add_program(ProgramEntry {
            name: name.into(),
            version,
            file: FileEntry::new(arch, path, sum),
        });
        Ok(())
    }

    async fn add_archive(&mut self, archive: &ImageArchive) -> Result<(), Error> {
        let ImageArchive { reference, architecture, sha256, .. } = archive;
        let path = image_path(reference, architecture, sha256);
        let is_kept = is_intact(&self.folder.join(&path), sha256).await;
        self.report.record(&path, is_kept);
        if !is_kept {
            let file = self.folder.scratch()?;
            tokio::fs::copy(&archive.path, file.path()).await.map_err(Error::unwritable(file.path()))?;
            self.folder.keep(file.path(), &path, 0o644)?;
        }
        self.folder.manifest.add_image(ImageEntry {
            reference: reference.to_string(),
            kubernetes: None,
            sandbox: false,
            control_plane_only: false,
            file: FileEntry::new(architecture, path, sha256.clone()),
        });
        Ok(())
    }

    async fn add_image(
        &mut self,
        reference: &Reference,
        arch: &str,
        mut session: Session<'_>,
        image: ResolvedImage,
    ) -> Result<FileEntry, Error> {
        let path = image_path(reference, arch, &sum_of_bytes(&image.manifest));
        let sum = self.folder.intact_sum(&path).await;
        self.report.record(&path, sum.is_some());
        if let Some(sum) = sum {
            return Ok(FileEntry::new(arch, path, sum));
        }
        let size = image.layers.values().sum::<u64>().div_ceil(1 << 20);
        (self.progress)(format!("Pulling {reference} for {arch} ({size} MiB)"));
        let work = self.folder.work();
        let unwritable = Error::unwritable(&work);
        for (sum, size) in &image.layers {
            if !is_intact(&work.join(sum), sum).await {
                let file = self.folder.scratch()?;
                session.download(sum, *size, &file).await.map_err(pull_error(reference))?;
                file.persist(work.join(sum)).map_err(|failure| unwritable(failure.error))?;
            }
        }
        let (file, name, layers) = (self.folder.scratch()?, reference.clone(), work.clone());
        let write = move || archive::write(&name, &image, &layers, file.as_file()).map(|()| file);
        let file = tokio::task::spawn_blocking(write).await.map_err(io::Error::other).flatten().map_err(unwritable)?;
        let sum = sum_on_disk(file.path()).await.map_err(unwritable)?;
        self.folder.keep(file.path(), &path, 0o644)?;
        Ok(FileEntry::new(arch, path, sum))
    }
}
