//! Folders and a loopback server stand in for mirrors and release sites.
#![cfg(test)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect};
use rudderpost_artifacts::{
    Error, MAX_FILE_BYTES, MAX_INDEX_BYTES, OfficialSites, Source, Version, WantedProgram, sha256_of,
};
use serde_json::{Value, json};
use tempfile::TempDir;

/// The sum of "abc", from FIPS 180-2.
const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

struct Site {
    files: TempDir,
    target: TempDir,
    requests: Arc<AtomicUsize>,
}

impl Site {
    fn new() -> Self {
        Self { files: TempDir::new().unwrap(), target: TempDir::new().unwrap(), requests: Arc::default() }
    }

    fn with(entries: &[Value]) -> Self {
        let site = Self::new();
        site.put("manifest.json", json!({"formatVersion": 1, "artifacts": entries}).to_string());
        site.put("bin/etcd", "abc");
        site
    }

    fn put(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.files.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn folder(&self) -> Source {
        Source::mirror(self.files.path().to_str().unwrap()).unwrap()
    }

    /// Serves the files under `/files`, and in other manners under `/moved`, `/private` and `/unsized`.
    async fn serve(&self) -> String {
        let (root, requests) = (self.files.path().to_owned(), self.requests.clone());
        let app = axum::Router::new().fallback(async move |uri: Uri, headers: HeaderMap| {
            requests.fetch_add(1, Ordering::Relaxed);
            let (manner, path) = uri.path()[1..].split_once('/').unwrap();
            let authorized = headers.get("authorization").is_some_and(|value| value == "Basic bWU6aHVudGVyMg==");
            match (manner, fs::read(root.join(path))) {
                ("moved", _) => Redirect::temporary(&format!("/files/{path}")).into_response(),
                ("private", _) if !authorized => StatusCode::UNAUTHORIZED.into_response(),
                ("unsized", Ok(bytes)) => {
                    Body::from_stream(futures::stream::iter([std::io::Result::Ok(bytes)])).into_response()
                }
                (_, Ok(bytes)) => bytes.into_response(),
                (_, Err(_)) => StatusCode::NOT_FOUND.into_response(),
            }
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, app).into_future());
        address.to_string()
    }

    async fn official(&self) -> Source {
        let base = format!("http://{}/moved", self.serve().await);
        Source::official(OfficialSites {
            kubernetes: format!("{base}/kubernetes"),
            helm: format!("{base}/helm"),
            github: base,
        })
    }

    fn destination(&self) -> PathBuf {
        self.target.path().join("program")
    }

    async fn install(&self, source: &Source, wanted: &WantedProgram) -> Result<String, Error> {
        source.find(wanted).await?.install(&self.destination()).await
    }

    async fn assert_installs_abc(&self, source: &Source, wanted: &WantedProgram) {
        assert_eq!(self.install(source, wanted).await.unwrap(), ABC);
        assert_eq!(fs::read(self.destination()).unwrap(), b"abc");
        assert_eq!(fs::metadata(self.destination()).unwrap().permissions().mode() & 0o777, 0o755);
        fs::remove_file(self.destination()).unwrap();
    }

    /// The error's text. Nothing may be left behind.
    async fn refusal(&self, source: &Source, wanted: &WantedProgram) -> String {
        let error = self.install(source, wanted).await.unwrap_err();
        assert_eq!(fs::read_dir(self.target.path()).unwrap().count(), 0);
        error.to_string()
    }

    fn put_etcd_release(&self, member: &str) {
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
        for (name, content) in [("etcdctl", "xyz"), (member, "abc")] {
            let mut header = tar::Header::new_gnu();
            header.set_size(3);
            let path = Path::new("etcd-v3.5.21-linux-amd64").join(name);
            archive.append_data(&mut header, path, content.as_bytes()).unwrap();
        }
        let bytes = archive.into_inner().unwrap().finish().unwrap();
        let sum = sha256_of(&self.put("etcd-io/etcd/releases/download/v3.5.21/etcd-v3.5.21-linux-amd64.tar.gz", bytes))
            .unwrap();
        let sums = format!("{ABC}  etcd-v3.5.21-linux-arm64.tar.gz\n{sum}  etcd-v3.5.21-linux-amd64.tar.gz\n");
        self.put("etcd-io/etcd/releases/download/v3.5.21/SHA256SUMS", sums);
    }
}

fn entry(version: &str, arch: &str) -> Value {
    json!({"name": "etcd", "version": version, "os": "linux", "arch": arch, "path": "bin/etcd", "sha256": ABC})
}

fn etcd() -> WantedProgram {
    WantedProgram { name: "etcd".into(), version: Version::new(3, 5, 21), any_patch: true, arch: "amd64".into() }
}

#[track_caller]
fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "{text:?} does not say {expected:?}");
}

#[tokio::test]
async fn a_mirror_is_a_folder_or_a_url() {
    let site = Site::with(&[entry("v3.5.21", "amd64")]);
    let (folder, server) = (site.files.path().display().to_string(), site.serve().await);
    for mirror in [
        format!("file://{folder}"),
        folder,
        format!("http://{server}/files"),
        format!("http://{server}/moved/"),
        format!("http://me:hunter2@{server}/private"),
    ] {
        site.assert_installs_abc(&Source::mirror(&mirror).unwrap(), &etcd()).await;
    }
}

#[tokio::test]
async fn takes_the_wanted_version_or_else_the_newest_of_its_minor() {
    let others = ["v3.5.9", "v3.5.30", "v3.5.31-rc.0", "v3.6.5"].map(|version| entry(version, "amd64"));
    for (extra, expected) in [(entry("v3.5.21", "arm64"), "3.5.30"), (entry("3.5.21", "amd64"), "3.5.21")] {
        let site = Site::with(&[&[extra], &others[..]].concat());
        assert_eq!(site.folder().find(&etcd()).await.unwrap().version.to_string(), expected);
    }
}

#[tokio::test]
async fn a_missing_version_is_reported_with_those_on_offer() {
    let site = Site::with(&[entry("v3.5.16", "amd64")]);
    let error = site.refusal(&site.folder(), &WantedProgram { any_patch: false, ..etcd() }).await;
    assert_says(&error, "lists no etcd v3.5.21 for linux/amd64; it has v3.5.16 for linux/amd64");
}

#[tokio::test]
async fn a_file_with_another_sum_does_not_replace_the_installed_one() {
    let site = Site::with(&[entry("v3.5.21", "amd64")]);
    site.put("bin/etcd", "abd");
    assert_says(&site.refusal(&site.folder(), &etcd()).await, &format!("not {ABC}"));
    fs::write(site.destination(), "old").unwrap();
    site.install(&site.folder(), &etcd()).await.unwrap_err();
    assert_eq!(fs::read(site.destination()).unwrap(), b"old");
}

#[tokio::test]
async fn a_bad_entry_is_refused_by_field() {
    for (field, value) in [
        ("path", "../etcd"),
        ("path", "/bin/etcd"),
        ("path", "bin/%2e%2e/etcd"),
        ("sha256", "abc"),
        ("version", "latest"),
    ] {
        let mut entry = entry("v3.5.21", "amd64");
        entry[field] = value.into();
        let site = Site::with(&[entry]);
        assert_says(&site.refusal(&site.folder(), &etcd()).await, &format!("the {field} of etcd"));
    }
}

#[tokio::test]
async fn a_missing_malformed_or_newer_manifest_is_named() {
    let site = Site::new();
    assert_says(&site.refusal(&site.folder(), &etcd()).await, "manifest.json: No such file");
    site.put("manifest.json", "<html>");
    assert_says(&site.refusal(&site.folder(), &etcd()).await, "is not a valid artifact manifest");
    site.put("manifest.json", r#"{"formatVersion": 2, "artifacts": {}}"#);
    assert_says(&site.refusal(&site.folder(), &etcd()).await, "has formatVersion 2");
}

#[tokio::test]
async fn sizes_are_limited_whether_or_not_they_are_announced() {
    let site = Site::with(&[entry("v3.5.21", "amd64")]);
    fs::File::create(site.put("bin/etcd", "")).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
    assert_says(&site.refusal(&site.folder(), &etcd()).await, "limit of 512 MiB");
    site.put("manifest.json", vec![b' '; MAX_INDEX_BYTES as usize + 1]);
    let mirror = Source::mirror(&format!("http://{}/unsized", site.serve().await)).unwrap();
    assert_says(&site.refusal(&mirror, &etcd()).await, "limit of 1 MiB");
}

#[tokio::test]
async fn errors_leave_out_the_password() {
    let site = Site::new();
    let mirror = Source::mirror(&format!("http://me:hunter2@{}/private", site.serve().await)).unwrap();
    let error = site.refusal(&mirror, &etcd()).await;
    assert_says(&error, "404");
    let unsupported = Source::mirror("ftp://me:hunter2@127.0.0.1/").unwrap_err();
    assert!(!format!("{error} {mirror:?} {unsupported}").contains("hunter2"));
}

#[tokio::test]
async fn an_official_kubernetes_program_is_checked_against_the_sum_beside_it() {
    let site = Site::new();
    let (source, path) = (site.official().await, "kubernetes/v1.34.3/bin/linux/amd64/kubectl");
    let kubectl = WantedProgram { name: "kubectl".into(), version: Version::new(1, 34, 3), ..etcd() };
    site.put(path, "abc");
    site.put(&format!("{path}.sha256"), ABC);
    site.assert_installs_abc(&source, &kubectl).await;
    site.put(path, "abd");
    assert_says(&site.refusal(&source, &kubectl).await, &format!("not {ABC}"));
    site.put(&format!("{path}.sha256"), "<html>");
    assert_says(&site.refusal(&source, &kubectl).await, "holds no SHA-256 sum for kubectl");
}

#[tokio::test]
async fn official_etcd_is_unpacked_from_its_checked_archive() {
    let site = Site::new();
    let source = site.official().await;
    site.put_etcd_release("etcd");
    site.assert_installs_abc(&source, &etcd()).await;
    site.put_etcd_release("etcdutl");
    assert_says(&site.refusal(&source, &etcd()).await, "the archive has no such file");
    site.put("etcd-io/etcd/releases/download/v3.5.21/etcd-v3.5.21-linux-amd64.tar.gz", "abc");
    assert_says(&site.refusal(&source, &etcd()).await, "damaged or was replaced");
}

#[tokio::test]
async fn official_host_programs_are_found_in_the_layouts_of_their_releases() {
    let site = Site::new();
    let source = site.official().await;
    let other = "0".repeat(64);
    let signed =
        format!("-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n{other}  runc.amd64\n{ABC}  runc.arm64\n");
    site.put("opencontainers/runc/releases/download/v1.5.2/runc.sha256sum", signed);
    site.put("opencontainers/runc/releases/download/v1.5.2/runc.arm64", "abc");
    for (release, file, extension) in [
        ("containerd/containerd/releases/download/v2.3.5", "containerd-static-2.3.5-linux-arm64.tar.gz", "sha256sum"),
        ("containernetworking/plugins/releases/download/v1.9.1", "cni-plugins-linux-arm64-v1.9.1.tgz", "sha256"),
        ("kubernetes/v1.35.1/bin/linux/arm64", "kubelet", "sha256"),
    ] {
        site.put(&format!("{release}/{file}"), "abc");
        site.put(&format!("{release}/{file}.{extension}"), format!("{ABC}  {file}\n"));
    }
    for (name, minor, expected) in [
        ("containerd", 31, "2.3.5"),
        ("containerd", 36, "2.3.5"),
        ("runc", 35, "1.5.2"),
        ("cni-plugins", 35, "1.9.1"),
        ("kubelet", 35, "1.35.1"),
    ] {
        let artifact = source.host_program(name, &Version::new(1, minor, 1), "arm64").await.unwrap();
        assert_eq!((artifact.version.to_string().as_str(), artifact.sha256()), (expected, ABC));
        assert_eq!(artifact.install(&site.destination()).await.unwrap(), ABC);
    }
    let before = site.requests.load(Ordering::Relaxed);
    assert!(source.images(&Version::new(1, 35, 1), "arm64").await.unwrap().is_empty());
    assert_eq!(site.requests.load(Ordering::Relaxed), before);
}

#[tokio::test]
async fn a_mirror_gives_hosts_the_exact_kubernetes_and_its_newest_runtime() {
    let entries = [
        ("runc", "v1.1.5", "amd64"),
        ("runc", "v1.10.0", "amd64"),
        ("runc", "v1.11.0-rc.1", "amd64"),
        ("runc", "v1.12.0", "arm64"),
        ("kubelet", "v1.33.5", "amd64"),
    ];
    let site = Site::with(&entries.map(|(name, version, arch)| {
        let mut entry = entry(version, arch);
        entry["name"] = name.into();
        entry
    }));
    let find = async |name| site.folder().host_program(name, &Version::new(1, 33, 4), "amd64").await;
    assert_eq!(find("runc").await.unwrap().version.to_string(), "1.10.0");
    assert_says(&find("kubelet").await.unwrap_err().to_string(), "lists no kubelet v1.33.4 for linux/amd64");
    assert_says(
        &find("containerd").await.unwrap_err().to_string(),
        "lists no containerd v1.6.0 or later for linux/amd64",
    );
}

#[tokio::test]
async fn a_mirrors_containerd_suits_the_kubernetes_version() {
    let offered = async |versions: &[&str], minor| {
        let named = |version: &&str| {
            let mut entry = entry(version, "amd64");
            entry["name"] = "containerd".into();
            entry
        };
        let site = Site::with(&Vec::from_iter(versions.iter().map(named)));
        site.folder()
            .runtime_version("containerd", &Version::new(1, minor, 0), "amd64")
            .await
            .unwrap()
            .map(|it| it.to_string())
    };
    assert_eq!(offered(&["v1.7.24"], 35).await.as_deref(), Some("1.7.24"));
    assert_eq!(offered(&["v1.7.24", "v2.1.9"], 36).await, None);
    assert_eq!(offered(&["v1.7.24", "v2.3.1", "v2.4.0"], 31).await.as_deref(), Some("2.3.1"));
}

#[tokio::test]
async fn images_are_those_of_the_version_and_those_for_all() {
    let site = Site::with(&[]);
    let list = async || site.folder().images(&Version::new(1, 33, 4), "amd64").await;
    assert!(list().await.unwrap().is_empty());

    let image = |name: &str, arch: &str, kubernetes: Option<&str>, role: &str| {
        let reference = format!("example.com/{name}");
        json!({"reference": reference, "os": "linux", "arch": arch, "path": "a.tar", "sha256": ABC,
               "kubernetes": kubernetes, role: true})
    };
    let images = [
        image("pause:1", "amd64", None, "unknown"),
        image("pause:1", "amd64", Some("v1.33.4"), "sandbox"),
        image("pause:2", "amd64", Some("v1.34.3"), "sandbox"),
        image("scheduler:1", "amd64", Some("v1.33.4"), "controlPlaneOnly"),
        image("etcd:1", "amd64", Some("v1.33.4"), "controlPlaneOnly"),
        image("etcd:1", "amd64", None, "unknown"),
        image("app:1", "arm64", None, "unknown"),
    ];
    site.put("manifest.json", json!({"formatVersion": 1, "artifacts": [], "images": images}).to_string());
    let found = list().await.unwrap();
    let found: Vec<_> =
        found.iter().map(|i| (&i.reference["example.com/".len()..], i.sandbox, i.control_plane_only)).collect();
    assert_eq!(found, [("pause:1", true, false), ("scheduler:1", false, true), ("etcd:1", false, false)]);

    let images = [image("a b", "amd64", None, "unknown")];
    site.put("manifest.json", json!({"formatVersion": 1, "artifacts": [], "images": images}).to_string());
    assert_says(&list().await.unwrap_err().to_string(), "\"example.com/a b\" is not an image reference");
}

#[tokio::test]
async fn many_callers_share_one_checked_download() {
    let site = Site::with(&[entry("v3.5.21", "amd64")]);
    let cache = site.target.path().join("cache");
    let mirror = Source::mirror(&format!("http://{}/files", site.serve().await)).unwrap();
    let (remote, local) = (mirror.find(&etcd()).await.unwrap(), site.folder().find(&etcd()).await.unwrap());

    site.put("bin/etcd", "abd");
    for artifact in [&remote, &local] {
        assert!(matches!(artifact.fetch(&cache).await, Err(Error::WrongSum { .. })));
    }
    assert!(!cache.join(ABC).exists());

    let original = site.put("bin/etcd", "abc");
    assert_eq!(local.fetch(&cache).await.unwrap(), original);
    site.requests.store(0, Ordering::Relaxed);
    let paths = futures::future::try_join_all((0..8).map(|_| remote.fetch(&cache))).await.unwrap();
    assert_eq!((paths, site.requests.load(Ordering::Relaxed)), (vec![cache.join(ABC); 8], 1));

    fs::write(cache.join(ABC), "rotten").unwrap();
    assert_eq!(fs::read(remote.fetch(&cache).await.unwrap()).unwrap(), b"abc");
}
