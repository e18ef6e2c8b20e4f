//! Where programs come from.

use rudderpost_releases::Release;
use semver::Version;

use crate::location::Location;
use crate::manifest::Manifest;
use crate::{Artifact, Error, Image, OfficialSites, WantedProgram, official};

/// What a host needs. `containerd` and `cni-plugins` are gzipped tar archives, laid out as the official ones.
pub const HOST_PROGRAMS: [&str; 6] = ["containerd", "runc", "cni-plugins", "kubelet", "kubeadm", "kubectl"];

/// A tar archive of a distribution's packages: keepalived, and what it needs. Only a mirror can have it.
pub const KEEPALIVED_PACKAGES: &str = "keepalived-packages";

/// Likewise, with the programs and kernel modules that kubeadm and the network need.
pub const HOST_PACKAGES: &str = "host-packages";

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

    /// One of [`HOST_PROGRAMS`]: those of Kubernetes at exactly that version, and the others at a version that suits it.
    pub async fn host_program(&self, name: &str, kubernetes: &Version, arch: &str) -> Result<Artifact, Error> {
        let exactly = |version| WantedProgram { name: name.into(), version, any_patch: false, arch: arch.into() };
        match (official::runtime_version(name), &self.0) {
            (None, _) => self.find(&exactly(kubernetes.clone())).await,
            (Some(version), SourceKind::OfficialSites(sites)) => sites.find(&exactly(version)).await,
            (Some(version), SourceKind::Mirror(base)) => {
                let oldest = (name == "containerd").then(|| &Release::nearest(kubernetes).oldest_containerd);
                Manifest::read(base).await?.best(base, &exactly(version), oldest)
            }
        }
    }

    /// The version that [`Source::host_program`] would give of containerd or runc. No official site is asked.
    pub async fn runtime_version(
        &self,
        name: &str,
        kubernetes: &Version,
        arch: &str,
    ) -> Result<Option<Version>, Error> {
        if let SourceKind::OfficialSites(_) = self.0 {
            return Ok(official::runtime_version(name));
        }
        match self.host_program(name, kubernetes, arch).await {
            Err(Error::NotListed { .. }) => Ok(None),
            other => other.map(|artifact| Some(artifact.version)),
        }
    }

    /// [`KEEPALIVED_PACKAGES`] or [`HOST_PACKAGES`].
    pub async fn packages(&self, name: &str, arch: &str) -> Result<Option<Artifact>, Error> {
        let SourceKind::Mirror(base) = &self.0 else { return Ok(None) };
        Ok(Manifest::read(base).await?.programs(base, name, arch)?.pop())
    }

    /// The control-plane images of that version, and the images that a mirror has for every version.
    pub async fn images(&self, kubernetes: &Version, arch: &str) -> Result<Vec<Image>, Error> {
        match &self.0 {
            SourceKind::OfficialSites(_) => Ok(Vec::new()),
            SourceKind::Mirror(base) => Manifest::read(base).await?.images(base, kubernetes, arch),
        }
    }
}
