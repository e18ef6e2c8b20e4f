//! A mirror's `manifest.json`.

use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::artifact::parse_sum;
use crate::location::Location;
use crate::{Artifact, Error, Image, MAX_FILE_BYTES, MAX_IMAGE_BYTES, Reference, WantedProgram};

pub(crate) const FILE: &str = "manifest.json";
const FORMAT_VERSION: u64 = 1;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    format_version: u64,
}

/// Here and in the entries, `other` keeps what a newer Rudderpost or the user has added, for a rewrite.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Manifest {
    format_version: u64,
    pub artifacts: Vec<ProgramEntry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ImageEntry>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ProgramEntry {
    pub name: String,
    pub version: String,
    #[serde(flatten)]
    pub file: FileEntry,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ImageEntry {
    pub reference: String,
    /// The one Kubernetes version that needs it. Without one, it is for all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sandbox: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub control_plane_only: bool,
    #[serde(flatten)]
    pub file: FileEntry,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FileEntry {
    pub os: String,
    pub arch: String,
    pub path: String,
    pub sha256: String,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl FileEntry {
    pub fn new(arch: &str, path: String, sha256: String) -> Self {
        Self { os: "linux".into(), arch: arch.into(), path, sha256, other: Map::new() }
    }

    pub fn is_for(&self, arch: &str) -> bool {
        self.os == "linux" && self.arch == arch
    }

    fn artifact(&self, base: &Location, what: &str, version: Version, limit: u64) -> Result<Artifact, Error> {
        let Self { path, sha256, .. } = self;
        let sha256 = parse_sum(sha256)
            .ok_or_else(|| invalid_manifest(base, format!("the sha256 of {what} must be 64 hexadecimal digits")))?;
        if !is_plain_path(path) {
            let rule = "must stay inside the mirror and use only letters, digits and ._+-/";
            return Err(invalid_manifest(base, format!("the path of {what} {rule}, not {path:?}")));
        }
        Ok(Artifact { version, location: base.join(path), sha256, member: None, limit })
    }
}

/// These mean the same in a path and in a URL.
pub(crate) fn is_plain_path(path: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._+-".contains(&byte);
    path.split('/').all(|name| !matches!(name, "" | "." | "..") && name.bytes().all(is_plain))
}

fn invalid_manifest(base: &Location, cause: impl ToString) -> Error {
    Error::BadManifest { location: base.join(FILE).to_string(), cause: cause.to_string() }
}

fn parse_version(base: &Location, what: &str, text: &str) -> Result<Version, Error> {
    Version::parse(text.strip_prefix('v').unwrap_or(text))
        .map_err(|_| invalid_manifest(base, format!("the version of {what} must look like v1.2.3, not {text:?}")))
}

impl Default for Manifest {
    fn default() -> Self {
        Self { format_version: FORMAT_VERSION, artifacts: Vec::new(), images: Vec::new(), other: Map::new() }
    }
}

impl Manifest {
    pub async fn read(base: &Location) -> Result<Self, Error> {
        let file = base.join(FILE);
        let bytes = file.read_index().await?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let header: Header = serde_json::from_slice(bytes).map_err(|cause| invalid_manifest(base, cause))?;
        if header.format_version != FORMAT_VERSION {
            return Err(Error::UnknownFormat { location: file.to_string(), found: header.format_version });
        }
        serde_json::from_slice(bytes).map_err(|cause| invalid_manifest(base, cause))
    }

    pub fn find(&self, base: &Location, wanted: &WantedProgram) -> Result<Artifact, Error> {
        let best = (self.programs(base, &wanted.name, &wanted.arch)?.into_iter())
            .filter(|artifact| wanted.accepts(&artifact.version))
            .max_by_key(|artifact| (artifact.version == wanted.version, artifact.version.clone()));
        best.ok_or_else(|| self.not_listed(base, &wanted.name, wanted.to_string()))
    }

    /// The newest of the preferred minor version, or else of all. A pre-release only if there is nothing else.
    pub fn best(
        &self,
        base: &Location,
        preferred: &WantedProgram,
        oldest: Option<&Version>,
    ) -> Result<Artifact, Error> {
        let WantedProgram { name, arch, version, .. } = preferred;
        let rank = |found: &Version| {
            (found.pre.is_empty(), (found.major, found.minor) == (version.major, version.minor), found.clone())
        };
        let best = (self.programs(base, name, arch)?.into_iter())
            .filter(|artifact| oldest.is_none_or(|oldest| artifact.version >= *oldest))
            .max_by_key(|artifact| rank(&artifact.version));
        let limit = oldest.map(|oldest| format!(" v{oldest} or later")).unwrap_or_default();
        best.ok_or_else(|| self.not_listed(base, name, format!("{name}{limit} for linux/{arch}")))
    }

    pub fn programs(&self, base: &Location, name: &str, arch: &str) -> Result<Vec<Artifact>, Error> {
        let artifact = |ProgramEntry { version, file, .. }: &ProgramEntry| {
            file.artifact(base, &format!("{name} {version}"), parse_version(base, name, version)?, MAX_FILE_BYTES)
        };
        self.artifacts.iter().filter(|entry| entry.name == name && entry.file.is_for(arch)).map(artifact).collect()
    }

    fn not_listed(&self, base: &Location, name: &str, wanted: String) -> Error {
        let named = self.artifacts.iter().filter(|entry| entry.name == name);
        let offered: Vec<_> =
            named.map(|entry| format!("{} for {}/{}", entry.version, entry.file.os, entry.file.arch)).collect();
        let offered = if offered.is_empty() { format!("no {name} at all") } else { offered.join(", ") };
        Error::NotListed { location: base.join(FILE).to_string(), wanted, offered }
    }

    pub fn images(&self, base: &Location, kubernetes: &Version, arch: &str) -> Result<Vec<Image>, Error> {
        let mut images: Vec<Image> = Vec::new();
        for entry in self.images.iter().filter(|entry| entry.file.is_for(arch)) {
            let reference =
                entry.reference.parse::<Reference>().map_err(|cause| invalid_manifest(base, cause))?.to_string();
            let version = entry.kubernetes.as_deref().map(|text| parse_version(base, &reference, text)).transpose()?;
            if version.is_some_and(|version| version != *kubernetes) {
                continue;
            }
            let &ImageEntry { sandbox, control_plane_only, .. } = entry;
            // A control-plane image may be listed for all versions as well.
            if let Some(known) = images.iter_mut().find(|image| image.reference == reference) {
                known.sandbox |= sandbox;
                known.control_plane_only &= control_plane_only;
            } else {
                let artifact = entry.file.artifact(base, &reference, kubernetes.clone(), MAX_IMAGE_BYTES)?;
                images.push(Image { reference, sandbox, control_plane_only, artifact });
            }
        }
        Ok(images)
    }
}

/// For a bundle.
impl Manifest {
    pub fn files(&self) -> impl Iterator<Item = &FileEntry> {
        self.artifacts.iter().map(|entry| &entry.file).chain(self.images.iter().map(|entry| &entry.file))
    }

    pub fn add_program(&mut self, new: ProgramEntry) {
        let is_same = |old: &ProgramEntry| old.name == new.name && old.file.is_for(&new.file.arch);
        self.artifacts.retain(|old| !(is_same(old) && old.version.trim_start_matches('v') == &new.version[1..]));
        self.artifacts.push(new);
    }

    /// A name has one content: if its tag has moved, it moves for every Kubernetes version.
    pub fn add_image(&mut self, new: ImageEntry) {
        let is_same = |old: &ImageEntry| old.reference == new.reference && old.file.is_for(&new.file.arch);
        self.images.retain(|old| !(is_same(old) && old.kubernetes == new.kubernetes));
        self.images.iter_mut().filter(|old| is_same(old)).for_each(|old| old.file = new.file.clone());
        self.images.push(new);
    }

    /// The same content gives the same file, in whatever order it was added.
    pub fn sort(&mut self) {
        self.artifacts.sort_by_key(|entry| entry.file.path.clone());
        self.images.sort_by_key(|entry| (entry.kubernetes.clone(), entry.file.path.clone()));
    }
}
