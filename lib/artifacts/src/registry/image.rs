//! From a reference to the manifest for one architecture, and its blobs. Nothing is used before its digest is checked.

use std::collections::BTreeMap;

use oci_spec::image::{Descriptor, ImageIndex, ImageManifest, MediaType, Os, Platform};
use tempfile::NamedTempFile;

use super::Session;
use crate::artifact::{save, sum_of_bytes};
use crate::reference::sum_in;
use crate::{Error, MAX_IMAGE_BYTES, Reference};

/// What the distribution specification asks registries to accept. It also bounds an image's configuration.
const MAX_MANIFEST_BYTES: u64 = 4 << 20;
const DOCKER_INDEX: &str = "application/vnd.docker.distribution.manifest.list.v2+json";
const DOCKER_MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";
const DOCKER_CONFIG: &str = "application/vnd.docker.container.image.v1+json";

/// An image for one architecture.
pub(crate) struct ResolvedImage {
    pub media_type: MediaType,
    /// As the registry sent them, so that their digests hold.
    pub manifest: Vec<u8>,
    pub config: Vec<u8>,
    /// The size in bytes of each layer, by its SHA-256 sum.
    pub layers: BTreeMap<String, u64>,
}

/// Later variants need instructions that a host may lack.
fn runs_on(platform: &Platform, arch: &str) -> bool {
    let is_baseline = matches!(platform.variant().as_deref(), None | Some("" | "v1" | "v8"));
    *platform.os() == Os::Linux && platform.architecture().to_string() == arch && is_baseline
}

fn platform_name(platform: &Platform) -> String {
    let variant =
        platform.variant().as_deref().filter(|it| !it.is_empty()).map(|it| format!("/{it}")).unwrap_or_default();
    format!("{}/{}{variant}", platform.os(), platform.architecture()).escape_debug().to_string()
}

fn sha256_in(descriptor: &Descriptor) -> Result<&str, String> {
    Ok(descriptor.as_digest_sha256().ok_or("its manifest has a digest that is not SHA-256")?)
}

impl Session<'_> {
    pub async fn resolve(&mut self, reference: &Reference, arch: &str) -> Result<ResolvedImage, String> {
        let wrong_platform = |offered: String| format!("it is not built for linux/{arch}, only for {offered}");
        let mut manifest = self.manifest(&reference.version).await?;
        if let Ok(index) = ImageIndex::from_reader(&manifest[..]) {
            let platforms = || index.manifests().iter().filter_map(|entry| Some((entry, entry.platform().as_ref()?)));
            let Some((entry, _)) = platforms().find(|(_, platform)| runs_on(platform, arch)) else {
                // Attestations are listed as unknown/unknown.
                let real = platforms().map(|(_, it)| platform_name(it)).filter(|name| !name.starts_with("unknown/"));
                return Err(wrong_platform(real.collect::<Vec<_>>().join(", ")));
            };
            manifest = self.manifest(&format!("sha256:{}", sha256_in(entry)?)).await?;
        }
        let image: ImageManifest = serde_json::from_slice(&manifest).map_err(|cause| {
            format!("its manifest is not a valid OCI or Docker schema 2 manifest ({cause}); push the image again")
        })?;
        let config_type = image.config().media_type();
        if *config_type != MediaType::ImageConfig && config_type.as_ref() != DOCKER_CONFIG {
            return Err(format!("it is not a container image, but has the type {:?}", config_type.as_ref()));
        }
        let layers = image.layers().iter().map(|layer| Ok((sha256_in(layer)?.to_owned(), layer.size())));
        let layers: BTreeMap<_, _> = layers.collect::<Result<_, String>>()?;
        if layers.values().fold(0, |total, size| size.saturating_add(total)) > MAX_IMAGE_BYTES {
            return Err(format!("it is larger than the limit of {} GiB", MAX_IMAGE_BYTES >> 30));
        }
        let sum = sha256_in(image.config())?;
        let config = self.read(&format!("blobs/sha256:{sum}"), "*/*", Some(sum)).await?;
        let platform: Platform =
            serde_json::from_slice(&config).map_err(|cause| format!("its configuration is not valid: {cause}"))?;
        if !runs_on(&platform, arch) {
            return Err(wrong_platform(platform_name(&platform)));
        }
        let docker_type = image.media_type().clone().filter(|it| it.as_ref() == DOCKER_MANIFEST);
        Ok(ResolvedImage { media_type: docker_type.unwrap_or(MediaType::ImageManifest), manifest, config, layers })
    }

    async fn manifest(&mut self, version: &str) -> Result<Vec<u8>, String> {
        let accept =
            format!("{}, {DOCKER_INDEX}, {}, {DOCKER_MANIFEST}", MediaType::ImageIndex, MediaType::ImageManifest);
        self.read(&format!("manifests/{version}"), &accept, sum_in(version)).await
    }

    /// For a tag, only the registry can say what the sum should be.
    async fn read(&mut self, path: &str, accept: &str, sum: Option<&str>) -> Result<Vec<u8>, String> {
        let (response, location) = self.get(path, accept).await?;
        let announced = response.headers().get("docker-content-digest").and_then(|value| sum_in(value.to_str().ok()?));
        let expected = sum.or(announced).map(str::to_owned);
        let bytes =
            location.reader(response, MAX_MANIFEST_BYTES).read_all().await.map_err(|cause| cause.to_string())?;
        let found = sum_of_bytes(&bytes);
        match expected.filter(|expected| *expected != found) {
            Some(expected) => Err(Error::WrongSum { location: location.to_string(), expected, found }.to_string()),
            None => Ok(bytes),
        }
    }

    /// Only from the registry: the URLs that a layer's descriptor may list are never visited.
    pub async fn download(&mut self, sum: &str, size: u64, into: &NamedTempFile) -> Result<(), String> {
        let (response, location) = self.get(&format!("blobs/sha256:{sum}"), "*/*").await?;
        let error = match save(location.reader(response, size), into).await {
            Ok(found) if found == sum => return Ok(()),
            Ok(found) => Error::WrongSum { location: location.to_string(), expected: sum.into(), found },
            Err(Error::TooLarge { .. }) => return Err(format!("{location} is larger than its manifest says")),
            Err(error) => error,
        };
        Err(error.to_string())
    }
}
