//! Where programs come from.

use semver::Version;

use crate::location::Location;
use crate::manifest::Manifest;
use crate::{Artifact, Error, Image, OfficialSites, WantedProgram, official};

/// What a host needs. `containerd` and `cni-plugins` are gzipped tar archives, laid out as the official ones.
pub const HOST_PROGRAMS: [&str; 6] = ["containerd", "runc", "cni-plugins", "kubelet", "kubeadm", "kubectl"];

/// A tar archive of a distribution's packages: keepalived, and what it needs. Only a mirror can have it.
pub const KEEPALIVED_PACKAGES: &str = "keepalived-packages";

#[derive(Clone, Debug)]
pub struct Source(SourceKind);

#[derive(Clone, Debug)]
enum SourceKind {
    OfficialSites(OfficialSites),
    Mirror(Location),
}

impl Source {
    pub fn official(sites: OfficialSites) -> Self {
        Self(SourceKind::OfficialSites(sites))
    }

    /// The mirror at this folder or URL, or for an empty text the official downloads.
    pub fn named(mirror: &str) -> Result<Self, Error> {
        if mirror.is_empty() { Ok(Self::official(OfficialSites::default())) } else { Self::mirror(mirror) }
    }

    /// The folder or URL that holds `manifest.json`.
    pub fn mirror(folder_or_url: &str) -> Result<Self, Error> {
        Location::parse(folder_or_url).map(|location| Self(SourceKind::Mirror(location)))
    }

    /// Reads the manifest or the published sums, but not the program.
    pub async fn find(&self, wanted: &WantedProgram) -> Result<Artifact, Error> {
        match &self.0 {
            SourceKind::OfficialSites(sites) => sites.find(wanted).await,
            SourceKind::Mirror(base) => Manifest::read(base).await?.find(base, wanted),
        }
    }

    /// One of [`HOST_PROGRAMS`]: those of Kubernetes at exactly that version, and the others at a version that suits
    /// it, or from a mirror the newest.
    pub async fn host_program(&self, name: &str, kubernetes: &Version, arch: &str) -> Result<Artifact, Error> {
        let exactly = |version| WantedProgram { name: name.into(), version, any_patch: false, arch: arch.into() };
        match (official::runtime_version(name, kubernetes), &self.0) {
            (None, _) => self.find(&exactly(kubernetes.clone())).await,
            (Some(version), SourceKind::OfficialSites(sites)) => sites.find(&exactly(version)).await,
            (Some(_), SourceKind::Mirror(base)) => Manifest::read(base).await?.newest(base, name, arch),
        }
    }

    pub async fn keepalived_packages(&self, arch: &str) -> Result<Option<Artifact>, Error> {
        let SourceKind::Mirror(base) = &self.0 else { return Ok(None) };
        let manifest = Manifest::read(base).await?;
        let is_there = manifest.artifacts.iter().any(|it| it.name == KEEPALIVED_PACKAGES && it.file.is_for(arch));
        is_there.then(|| manifest.newest(base, KEEPALIVED_PACKAGES, arch)).transpose()
    }

    /// The control-plane images of that version, and the images that a mirror has for every version.
    pub async fn images(&self, kubernetes: &Version, arch: &str) -> Result<Vec<Image>, Error> {
        match &self.0 {
            SourceKind::OfficialSites(_) => Ok(Vec::new()),
            SourceKind::Mirror(base) => Manifest::read(base).await?.images(base, kubernetes, arch),
        }
    }
}
