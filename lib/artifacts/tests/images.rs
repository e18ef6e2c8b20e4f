//! A loopback server stands in for a registry.
#![cfg(test)]

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use axum::http::{StatusCode, Uri};
use rudderpost_artifacts::{Bundle, ControlPlaneImages, Error, ImageArchive, RegistrySettings, Source};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;

/// The media types of an index, a manifest, a configuration and a layer.
type MediaTypes = [&'static str; 4];

const OCI: MediaTypes = [
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.oci.image.layer.v1.tar+gzip",
];
const DOCKER: MediaTypes = [
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.container.image.v1+json",
    "application/vnd.docker.image.rootfs.diff.tar.gzip",
];

/// Contents by digest or tag.
#[derive(Default)]
struct Registry(HashMap<String, String>);

impl Registry {
    /// Tag `1` is an index for amd64 and arm64, with an attestation.
    fn with_image([index, manifest, config, layer]: MediaTypes) -> Self {
        let mut registry = Self::default();
        let platforms = [("linux", "amd64", ""), ("linux", "arm64", "v8"), ("unknown", "unknown", "")];
        let manifests = platforms.map(|(os, arch, variant)| {
            let config = registry.add(config, json!({"architecture": arch, "os": os}));
            let layers = [registry.add(layer, "base"), registry.add(layer, arch), registry.add(layer, "base")];
            let image = json!({"config": config, "layers": layers, "mediaType": manifest, "schemaVersion": 2});
            let mut entry = registry.add(manifest, image);
            entry["platform"] = json!({"os": os, "architecture": arch, "variant": variant});
            entry
        });
        let index = json!({"schemaVersion": 2, "mediaType": index, "manifests": manifests});
        registry.0.insert("1".into(), index.to_string());
        registry
    }

    fn add(&mut self, media_type: &str, content: impl ToString) -> Value {
        let content = content.to_string();
        let name = format!("sha256:{}", hex::encode(digest(&SHA256, content.as_bytes())));
        let descriptor = json!({"digest": name, "mediaType": media_type, "size": content.len()});
        self.0.insert(name, content);
        descriptor
    }

    async fn serve(self) -> String {
        let contents = Arc::new(self.0);
        let app = axum::Router::new().fallback(async move |uri: Uri| {
            contents.get(uri.path().rsplit('/').next().unwrap()).cloned().ok_or(StatusCode::NOT_FOUND)
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, app).into_future());
        address.to_string()
    }
}

/// Bundles one image through the mirror at `url`, and opens its archive.
async fn pull(url: &str, arch: &str) -> Result<ImageArchive, Error> {
    let folder = TempDir::new().unwrap();
    let mirrors = vec![format!("registry.invalid={url}").parse().unwrap()];
    let bundle = Bundle {
        source: Source::mirror(folder.path().to_str().unwrap()).unwrap(),
        registries: RegistrySettings { mirrors, ..Default::default() },
        kubernetes: Vec::new(),
        architectures: vec![arch.into()],
        programs: Vec::new(),
        control_plane_images: ControlPlaneImages::Skip,
        images: vec!["registry.invalid/app:1".parse().unwrap()],
        image_archives: Vec::new(),
        packages: Vec::new(),
    };
    let report = bundle.build(folder.path(), &drop).await?;
    ImageArchive::open(&folder.path().join(report.added.first().unwrap()))
}

#[tokio::test]
async fn an_image_gives_the_same_archive_in_every_release() {
    let mut found = Vec::new();
    for (types, arch) in [(OCI, "amd64"), (DOCKER, "arm64")] {
        let archive = pull(&format!("http://{}", Registry::with_image(types).serve().await), arch).await.unwrap();
        assert_eq!(format!("{} {}", archive.reference, archive.architecture), format!("registry.invalid/app:1 {arch}"));
        found.push(archive.sha256);
    }
    let released = [
        "ba06b95873d8744952644cecb73333726626f731d62273192966dd887569d0e4",
        "299baa8f1657f0c24670185d0abcce202dde24faeec6df2b659e31e24b725057",
    ];
    assert_eq!(found, released);
}

#[tokio::test]
async fn what_is_not_the_wanted_image_is_refused() {
    let with_manifest = |text: String| Registry([("1".into(), text)].into());
    let mut damaged = Registry::with_image(OCI);
    damaged.0.values_mut().filter(|content| *content == "base").for_each(|content| *content = "BASE".into());
    for (registry, arch, expected) in [
        (Registry::with_image(OCI), "s390x", "not built for linux/s390x, only for linux/amd64, linux/arm64/v8"),
        (Registry::with_image([OCI[0], OCI[1], "application/x-chart", OCI[3]]), "amd64", "not a container image"),
        (with_manifest(json!({"schemaVersion": 1, "fsLayers": []}).to_string()), "amd64", "schema 2"),
        (with_manifest(" ".repeat(5 << 20)), "amd64", "limit of 4 MiB"),
        (damaged, "amd64", "damaged or was replaced"),
    ] {
        let error = pull(&format!("http://{}", registry.serve().await), arch).await.unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("unknown"), "{error}");
    }
}

#[tokio::test]
async fn a_tls_failure_names_the_flag_that_fixes_it() {
    let without_tls = Registry::default().serve().await;
    let error = pull(&format!("https://{without_tls}"), "amd64").await.unwrap_err().to_string();
    assert!(error.contains("--plain-http"), "{error}");

    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = own.signing_key.serialize_der().try_into().unwrap();
    let builder = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = builder.with_single_cert(vec![own.cert.into()], key);
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move { acceptor.accept(listener.accept().await.unwrap().0).await });
    let error = pull(&url, "amd64").await.unwrap_err().to_string();
    assert!(error.contains("--registry-ca"), "{error}");
}
