//! Where programs come from, and which one is wanted.

use std::fmt;

use semver::Version;

use crate::location::Location;
use crate::manifest::Manifest;
use crate::{Artifact, Error, Official, official};

/// What a host needs. `containerd` and `cni-plugins` are gzipped tar archives, laid out as the official ones.
pub const HOST_PROGRAMS: [&str; 6] = ["containerd", "runc", "cni-plugins", "kubelet", "kubeadm", "kubectl"];

/// A tar archive of a distribution's packages: keepalived, and what it needs. Only a mirror can have it.
pub const KEEPALIVED_PACKAGES: &str = "keepalived-packages";

/// A container image, as an OCI archive that `ctr images import` takes.
#[derive(Clone, Debug)]
pub struct Image {
    /// Fully qualified, as `ctr images ls` shows it.
    pub reference: String,
    /// Whether it is the pause image of that Kubernetes version.
    pub sandbox: bool,
    pub control_plane_only: bool,
    /// Its version is the Kubernetes version that was asked for.
    pub artifact: Artifact,
}

/// A Linux program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted {
    pub name: String,
    pub version: Version,
    /// Whether a mirror that lacks `version` may supply its newest release of the same minor version.
    pub any_patch: bool,
    /// In Go's words, as Kubernetes uses them: `amd64`, `arm64`.
    pub arch: String,
}

/// In Go's words.
pub fn this_architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    }
}

impl Wanted {
    /// Any patch release of `version` that runs on this machine.
    pub fn for_this_machine(name: &str, version: Version) -> Self {
        Self { name: name.into(), version, any_patch: true, arch: this_architecture().into() }
    }

    pub fn accepts(&self, version: &Version) -> bool {
        let same_minor = (version.major, version.minor) == (self.version.major, self.version.minor);
        *version == self.version || (self.any_patch && same_minor && version.pre.is_empty())
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, version, arch, any_patch } = self;
        if *any_patch {
            write!(f, "{name} v{}.{}.x for linux/{arch}", version.major, version.minor)
        } else {
            write!(f, "{name} v{version} for linux/{arch}")
        }
    }
}

#[derive(Clone, Debug)]
pub struct Source(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Official(Official),
    Mirror(Location),
}

impl Source {
    pub fn official(sites: Official) -> Self {
        Self(Kind::Official(sites))
    }

    /// The mirror at this folder or URL, or for an empty text the official downloads.
    pub fn named(mirror: &str) -> Result<Self, Error> {
        if mirror.is_empty() { Ok(Self::official(Official::default())) } else { Self::mirror(mirror) }
    }

    /// The folder or URL that holds `manifest.json`.
    pub fn mirror(folder_or_url: &str) -> Result<Self, Error> {
        Location::parse(folder_or_url).map(|location| Self(Kind::Mirror(location)))
    }

    /// Reads the manifest or the published sums, but not the program.
    pub async fn find(&self, wanted: &Wanted) -> Result<Artifact, Error> {
        match &self.0 {
            Kind::Official(sites) => sites.find(wanted).await,
            Kind::Mirror(base) => Manifest::read(base).await?.find(base, wanted),
        }
    }

    /// One of [`HOST_PROGRAMS`]: those of Kubernetes at exactly that version, and the others at a version that suits
    /// it, or from a mirror the newest.
    pub async fn host_program(&self, name: &str, kubernetes: &Version, arch: &str) -> Result<Artifact, Error> {
        let exactly = |version| Wanted { name: name.into(), version, any_patch: false, arch: arch.into() };
        match (official::runtime_version(name, kubernetes), &self.0) {
            (None, _) => self.find(&exactly(kubernetes.clone())).await,
            (Some(version), Kind::Official(sites)) => sites.find(&exactly(version)).await,
            (Some(_), Kind::Mirror(base)) => Manifest::read(base).await?.newest(base, name, arch),
        }
    }

    pub async fn keepalived_packages(&self, arch: &str) -> Result<Option<Artifact>, Error> {
        let Kind::Mirror(base) = &self.0 else { return Ok(None) };
        let manifest = Manifest::read(base).await?;
        let is_there = manifest.artifacts.iter().any(|it| it.name == KEEPALIVED_PACKAGES && it.file.is_for(arch));
        is_there.then(|| manifest.newest(base, KEEPALIVED_PACKAGES, arch)).transpose()
    }

    /// The control-plane images of that version, and the images that a mirror has for every version.
    pub async fn images(&self, kubernetes: &Version, arch: &str) -> Result<Vec<Image>, Error> {
        match &self.0 {
            Kind::Official(_) => Ok(Vec::new()),
            Kind::Mirror(base) => Manifest::read(base).await?.images(base, kubernetes, arch),
        }
    }
}
