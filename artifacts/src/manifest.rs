//! A mirror's `manifest.json`.

use semver::Version;
use serde::Deserialize;

use crate::artifact::parse_sum;
use crate::location::Location;
use crate::{Artifact, Error, Wanted};

const FORMAT_VERSION: u64 = 1;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    format_version: u64,
}

#[derive(Deserialize)]
struct Manifest {
    artifacts: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    version: String,
    os: String,
    arch: String,
    path: String,
    sha256: String,
}

impl Entry {
    fn artifact(&self, base: &Location) -> Result<Artifact, String> {
        let Self { name, version, path, .. } = self;
        let number = Version::parse(version.strip_prefix('v').unwrap_or(version))
            .map_err(|_| format!("the version of {name} must look like v1.2.3, not {version:?}"))?;
        let sha256 = parse_sum(&self.sha256)
            .ok_or_else(|| format!("the sha256 of {name} {version} must be 64 hexadecimal digits"))?;
        if !path.split('/').all(is_plain_name) {
            return Err(format!(
                "the path of {name} {version} must stay inside the mirror and use only letters, digits and ._+-/, \
                 not {path:?}"
            ));
        }
        Ok(Artifact { version: number, location: base.join(path), sha256, member: None })
    }
}

/// These names mean the same in a path and in a URL.
fn is_plain_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._+-".contains(&byte))
}

pub(crate) async fn find(base: &Location, wanted: &Wanted) -> Result<Artifact, Error> {
    let file = base.join("manifest.json");
    let bytes = file.read_index().await?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let location = file.to_string();
    let bad = |cause: String| Error::BadManifest { location: location.clone(), cause };

    let header: Header = serde_json::from_slice(bytes).map_err(|cause| bad(cause.to_string()))?;
    if header.format_version != FORMAT_VERSION {
        return Err(Error::UnknownFormat { location, found: header.format_version });
    }
    let manifest: Manifest = serde_json::from_slice(bytes).map_err(|cause| bad(cause.to_string()))?;

    let named: Vec<_> = manifest.artifacts.iter().filter(|entry| entry.name == wanted.name).collect();
    let runnable = named.iter().filter(|entry| entry.os == "linux" && entry.arch == wanted.arch);
    let artifacts: Vec<_> = runnable.map(|entry| entry.artifact(base)).collect::<Result<_, _>>().map_err(bad)?;
    let best = artifacts
        .into_iter()
        .filter(|artifact| wanted.accepts(&artifact.version))
        .max_by_key(|artifact| (artifact.version == wanted.version, artifact.version.clone()));
    best.ok_or_else(|| {
        let offered: Vec<_> =
            named.iter().map(|entry| format!("{} for {}/{}", entry.version, entry.os, entry.arch)).collect();
        let offered = if offered.is_empty() { format!("no {} at all", wanted.name) } else { offered.join(", ") };
        Error::NotListed { location, wanted: wanted.to_string(), offered }
    })
}
