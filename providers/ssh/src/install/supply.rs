//! The files for hosts, from the artifact source. Each is fetched and checked once, however many hosts want it.

use rudderpost_api::KubernetesVersion;
use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use rudderpost_artifacts::{Artifact, HOST_PACKAGES, KEEPALIVED_PACKAGES, Source};
use tokio::sync::watch;

use super::survey::RUNTIME;
use super::{InstallRequest, Survey};
use crate::transport::Payload;

/// Why the artifact source does not give a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot get {what}: {cause}")]
pub struct ArtifactError {
    what: String,
    cause: String,
}

impl ArtifactError {
    fn of<E: fmt::Display>(what: impl fmt::Display) -> impl FnOnce(E) -> Self {
        move |cause| Self { what: what.to_string(), cause: cause.to_string() }
    }
}

/// One file for a host.
#[derive(Clone, Debug)]
pub struct HostFile {
    pub content: FileKind,
    artifact: Artifact,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileKind {
    Program(&'static str),
    Image(String),
}

impl HostFile {
    pub(super) fn sha256(&self) -> &str {
        self.artifact.sha256()
    }
}

impl fmt::Display for HostFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.content {
            FileKind::Program(name) => write!(f, "{name} v{}", self.artifact.version),
            FileKind::Image(reference) => write!(f, "image {reference}"),
        }
    }
}

/// A local file that had the right sum.
#[derive(Clone)]
pub(super) struct Fetched {
    path: PathBuf,
    pub size: u64,
}

impl Fetched {
    pub fn piece(&self, item: &HostFile, offset: u64, length: u64) -> Result<Payload, ArtifactError> {
        let open = || {
            let mut file = File::open(&self.path)?;
            if file.metadata()?.len() != self.size {
                return Err(std::io::Error::other("the local file has changed since its checksum was verified"));
            }
            file.seek(SeekFrom::Start(offset)).map(|_| file)
        };
        Ok(Box::new(open().map_err(ArtifactError::of(item))?.take(length)))
    }
}

type Fetch = watch::Receiver<Option<Result<Fetched, ArtifactError>>>;

pub struct ArtifactCache {
    source: Source,
    cache: PathBuf,
    /// By sum. A fetch is a task of its own, so that a long download outlasts the pass that began it.
    fetches: Mutex<HashMap<String, Fetch>>,
}

impl ArtifactCache {
    /// Downloads are kept in `cache`.
    pub fn new(source: Source, cache: PathBuf) -> Self {
        Self { source, cache, fetches: Mutex::default() }
    }

    /// What the host lacks, and the source's pause image.
    pub(super) async fn find(
        &self,
        order: &InstallRequest,
        survey: &Survey,
    ) -> Result<(Vec<HostFile>, Option<String>), ArtifactError> {
        let Some(version) = &order.version else { return Ok(Default::default()) };
        let (number, architecture) = (version.semver(), order.architecture.as_str());
        let mut files = Vec::new();
        let mut newer = Vec::new();
        for (name, installed) in survey.our_runtime() {
            let offered =
                self.source.runtime_version(name, number, architecture).await.map_err(ArtifactError::of(name))?;
            newer.extend(offered.is_some_and(|offered| offered > installed).then_some(name));
        }
        let is_kept = |name: &&str| order.keeps_runtime && survey.has_whole_runtime() && RUNTIME.contains(name);
        for name in survey.lacks(version, order.control_plane, &newer).into_iter().filter(|name| !is_kept(name)) {
            let artifact =
                self.source.host_program(name, number, architecture).await.map_err(ArtifactError::of(name))?;
            files.push(HostFile { content: FileKind::Program(name), artifact });
        }
        let archives = [
            (KEEPALIVED_PACKAGES, order.virtual_router().is_some() && !survey.keepalived),
            (HOST_PACKAGES, !order.changes.packages.is_empty() && survey.lacks_packages(version)),
        ];
        for (name, _) in archives.into_iter().filter(|(_, is_needed)| *is_needed) {
            let packages = self.source.packages(name, architecture).await.map_err(ArtifactError::of(name))?;
            files.extend(packages.map(|artifact| HostFile { content: FileKind::Program(name), artifact }));
        }
        let (images, sandbox) = self.images(version, architecture, order.control_plane).await?;
        files.extend(images.into_iter().filter(|image| survey.lacks_image(image)));
        Ok((files, sandbox))
    }

    /// The source's images for a host of this role, and the name of its pause image.
    pub(super) async fn images(
        &self,
        version: &KubernetesVersion,
        architecture: &str,
        control_plane: bool,
    ) -> Result<(Vec<HostFile>, Option<String>), ArtifactError> {
        let images = self
            .source
            .images(version.semver(), architecture)
            .await
            .map_err(ArtifactError::of("the list of images"))?;
        let sandbox = images.iter().find(|image| image.sandbox).map(|image| image.reference.clone());
        let wanted = images.into_iter().filter(|image| control_plane || !image.control_plane_only);
        Ok((
            wanted.map(|it| HostFile { content: FileKind::Image(it.reference), artifact: it.artifact }).collect(),
            sandbox,
        ))
    }

    /// `None` if the file is still on its way after `patience`.
    pub(super) async fn fetch(&self, item: &HostFile, patience: Duration) -> Result<Option<Fetched>, ArtifactError> {
        let mut fetch = self.fetches.lock().entry(item.sha256().into()).or_insert_with(|| self.begin(item)).clone();
        let Ok(ended) = tokio::time::timeout(patience, fetch.wait_for(Option::is_some)).await else { return Ok(None) };
        let outcome = ended.map_err(ArtifactError::of(item)).and_then(|outcome| outcome.clone().transpose());
        outcome.inspect_err(|_| self.forget(item))
    }

    /// Has the file checked again before it is next sent.
    pub(super) fn forget(&self, item: &HostFile) {
        self.fetches.lock().remove(item.sha256());
    }

    fn begin(&self, item: &HostFile) -> Fetch {
        let (sender, fetch) = watch::channel(None);
        let (item, cache) = (item.clone(), self.cache.clone());
        tokio::spawn(async move {
            let fetched = async {
                let path = item.artifact.fetch(&cache).await.map_err(ArtifactError::of(&item))?;
                let size = tokio::fs::metadata(&path).await.map_err(ArtifactError::of(&item))?.len();
                Ok(Fetched { path, size })
            };
            sender.send_replace(Some(fetched.await));
        });
        fetch
    }
}
