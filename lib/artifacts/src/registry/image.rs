//! From a reference to the manifest for one architecture, and its blobs. Nothing is used before its digest is checked.

use aws_lc_rs::digest::{SHA256, digest};
use serde::Deserialize;
use tempfile::NamedTempFile;

use super::Session;
use crate::artifact::save;
use crate::reference::sum_in;
use crate::{Error, MAX_IMAGE_BYTES, Reference};

/// What the distribution specification asks registries to accept. It also bounds an image's configuration.
const MAX_MANIFEST_BYTES: u64 = 4 << 20;
const OCI_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const DOCKER_MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";
const ACCEPTED: [&str; 4] = [
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    OCI_MANIFEST,
    DOCKER_MANIFEST,
];
const CONFIGURATIONS: [&str; 2] =
    ["application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"];

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Descriptor {
    #[serde(default)]
    media_type: String,
    #[serde(rename = "digest", deserialize_with = "sum_of_digest")]
    pub sha256: String,
    pub size: u64,
    platform: Option<Platform>,
}

/// The sum becomes a file's name.
fn sum_of_digest<'de, D: serde::Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let sum = sum_in(&String::deserialize(from)?).map(str::to_owned);
    sum.ok_or_else(|| serde::de::Error::custom("a digest is not SHA-256"))
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
    variant: Option<String>,
}

impl Platform {
    /// Later variants need instructions that a host may lack.
    fn suits(&self, arch: &str) -> bool {
        let is_baseline = matches!(self.variant.as_deref(), None | Some("" | "v1" | "v8"));
        self.os == "linux" && self.architecture == arch && is_baseline
    }

    fn name(&self) -> String {
        let variant = self.variant.as_ref().map(|variant| format!("/{variant}")).unwrap_or_default();
        format!("{}/{}{variant}", self.os, self.architecture).escape_debug().to_string()
    }
}

/// An index has `manifests`, and an image has the others.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    media_type: Option<String>,
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
}

/// An image for one architecture.
pub(crate) struct Resolved {
    pub media_type: &'static str,
    /// As the registry sent them, so that their digests hold.
    pub manifest: Vec<u8>,
    pub config: Vec<u8>,
    /// Each once.
    pub layers: Vec<Descriptor>,
}

impl Resolved {
    pub fn sum_of(bytes: &[u8]) -> String {
        hex::encode(digest(&SHA256, bytes))
    }
}

impl Session<'_> {
    pub async fn resolve(&mut self, reference: &Reference, arch: &str) -> Result<Resolved, String> {
        let lacking = |offered: String| format!("it is not built for linux/{arch}, only for {offered}");
        let (mut manifest, mut document) = self.document(&reference.version).await?;
        if let Some(entries) = &document.manifests {
            let platforms = || entries.iter().filter_map(|entry| Some((entry, entry.platform.as_ref()?)));
            let Some((entry, _)) = platforms().find(|(_, platform)| platform.suits(arch)) else {
                // Attestations are listed as unknown/unknown.
                let real = platforms().map(|(_, platform)| platform).filter(|platform| platform.os != "unknown");
                return Err(lacking(real.map(Platform::name).collect::<Vec<_>>().join(", ")));
            };
            (manifest, document) = self.document(&format!("sha256:{}", entry.sha256)).await?;
        }
        let (Some(config), Some(mut layers)) = (document.config, document.layers) else {
            return Err("its manifest is neither an OCI image nor of Docker's schema 2; push it again".into());
        };
        if !CONFIGURATIONS.contains(&config.media_type.as_str()) {
            return Err(format!("it is not a container image, but has the type {:?}", config.media_type));
        }
        layers.sort_by(|a, b| a.sha256.cmp(&b.sha256));
        layers.dedup_by(|a, b| a.sha256 == b.sha256);
        if layers.iter().fold(0, |total, layer| layer.size.saturating_add(total)) > MAX_IMAGE_BYTES {
            return Err(format!("it is larger than the limit of {} GiB", MAX_IMAGE_BYTES >> 30));
        }
        let config = self.read(&format!("blobs/sha256:{}", config.sha256), "*/*", Some(&config.sha256)).await?;
        let platform: Platform =
            serde_json::from_slice(&config).map_err(|cause| format!("its configuration is not valid: {cause}"))?;
        if !platform.suits(arch) {
            return Err(lacking(platform.name()));
        }
        let is_docker = document.media_type.as_deref() == Some(DOCKER_MANIFEST);
        Ok(Resolved { media_type: if is_docker { DOCKER_MANIFEST } else { OCI_MANIFEST }, manifest, config, layers })
    }

    async fn document(&mut self, version: &str) -> Result<(Vec<u8>, Document), String> {
        let bytes = self.read(&format!("manifests/{version}"), &ACCEPTED.join(", "), sum_in(version)).await?;
        let document = serde_json::from_slice(&bytes).map_err(|cause| format!("its manifest is not valid: {cause}"))?;
        Ok((bytes, document))
    }

    /// For a tag, only the registry can say what the sum should be.
    async fn read(&mut self, path: &str, accept: &str, sum: Option<&str>) -> Result<Vec<u8>, String> {
        let (response, location) = self.get(path, accept).await?;
        let announced = response.headers().get("docker-content-digest").and_then(|value| sum_in(value.to_str().ok()?));
        let expected = sum.or(announced).map(str::to_owned);
        let bytes =
            location.reader(response, MAX_MANIFEST_BYTES).read_all().await.map_err(|cause| cause.to_string())?;
        let found = Resolved::sum_of(&bytes);
        match expected.filter(|expected| *expected != found) {
            Some(expected) => Err(Error::WrongSum { location: location.to_string(), expected, found }.to_string()),
            None => Ok(bytes),
        }
    }

    /// A layer may list URLs of its own. They are never visited.
    pub async fn download(&mut self, layer: &Descriptor, into: &NamedTempFile) -> Result<(), String> {
        let (response, location) = self.get(&format!("blobs/sha256:{}", layer.sha256), "*/*").await?;
        let error = match save(location.reader(response, layer.size), into).await {
            Ok(found) if found == layer.sha256 => return Ok(()),
            Ok(found) => Error::WrongSum { location: location.to_string(), expected: layer.sha256.clone(), found },
            Err(Error::TooLarge { .. }) => return Err(format!("{location} is larger than its manifest says")),
            Err(error) => error,
        };
        Err(error.to_string())
    }
}
