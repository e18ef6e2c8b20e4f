//! `rudderpost bundle`, with tiny programs and images.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect};
use rudderpost_artifacts::{HOST_PROGRAMS, Source, Version, WantedProgram, sha256_of};
use rudderpost_tests::{Registry, Run, Server, eventually, rudderpost};
use serde_json::{Value, json};
use tempfile::TempDir;

const ARCHITECTURES: [&str; 2] = ["amd64", "arm64"];
/// The media types of an index, a manifest, a configuration and a layer.
type Types = [&'static str; 4];
const OCI: Types = [
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.oci.image.layer.v1.tar",
];
const DOCKER: Types = [
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.container.image.v1+json",
    "application/vnd.docker.image.rootfs.diff.tar.gzip",
];
const KUBEADM: &str = r#"#!/bin/sh
repository=${5:-=k8s.example}
printf '%s\n' "${repository#*=}/kube-apiserver:${4#*=}" "${repository#*=}/pause:1"
"#;

/// A mirror with programs, an OCI layout with images, and a place for the bundle.
struct Site {
    folder: TempDir,
    names: BTreeMap<String, Value>,
}

impl Site {
    fn new() -> Self {
        let site = Self { folder: TempDir::new().unwrap(), names: BTreeMap::new() };
        site.put_programs(KUBEADM);
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    fn put_programs(&self, kubeadm: &str) {
        let sha256 = sha256_of(&self.put("mirror/program", kubeadm)).unwrap();
        let mut entries = Vec::new();
        for name in
            HOST_PROGRAMS.iter().chain(&["etcd", "kube-apiserver", "kube-controller-manager", "helm", "kustomize"])
        {
            let versions: &[&str] = match *name {
                "helm" => &["v4.2.1"],
                "kustomize" => &["v5.8.1"],
                _ if name.starts_with("kube") => &["v1.33.4", "v1.34.3"],
                _ => &["v3.5.1"],
            };
            for version in versions {
                entries.extend(ARCHITECTURES.map(|arch| {
                    json!({"name": name, "version": version, "os": "linux", "arch": arch, "path": "program", "sha256": sha256})
                }));
            }
        }
        self.put("mirror/manifest.json", json!({"formatVersion": 1, "artifacts": entries}).to_string());
    }

    fn blob(&self, media_type: &str, content: impl ToString) -> Value {
        let content = content.to_string();
        let sum = sha256_of(&self.put("blob", &content)).unwrap();
        self.put(&format!("oci/blobs/sha256/{sum}"), &content);
        json!({"mediaType": media_type, "digest": format!("sha256:{sum}"), "size": content.len()})
    }

    fn blob_path(&self, descriptor: &Value) -> PathBuf {
        self.path(&format!("oci/blobs/{}", descriptor["digest"].as_str().unwrap().replace(':', "/")))
    }

    /// Its own layer says "`content` on `arch`".
    fn image(&self, [_, manifest, config, layer]: Types, content: &str, arch: &str) -> Value {
        let config = self.blob(config, json!({"os": "linux", "architecture": arch}));
        let layers = [self.blob(layer, "base"), self.blob(layer, format!("{content} on {arch}"))];
        self.blob(manifest, json!({"schemaVersion": 2, "mediaType": manifest, "config": config, "layers": layers}))
    }

    fn index(&self, types: Types, content: &str) -> Value {
        let entries = [("amd64", "v3", "wrong"), ("amd64", "", content), ("arm64", "v8", content)];
        let manifests = entries.map(|(arch, variant, content)| {
            let mut entry = self.image(types, content, arch);
            entry["platform"] = json!({"os": "linux", "architecture": arch, "variant": variant});
            entry
        });
        self.blob(types[0], json!({"schemaVersion": 2, "mediaType": types[0], "manifests": manifests}))
    }

    fn name(&mut self, name: &str, mut descriptor: Value) {
        descriptor["annotations"] = json!({"io.containerd.image.name": name});
        self.names.insert(name.into(), descriptor);
        self.put("oci/index.json", json!({"manifests": self.names.values().collect::<Vec<_>>()}).to_string());
    }

    fn bundle(&self, flags: &str) -> Run {
        let command = rudderpost(["bundle"]).arg(self.path("bundle")).args(flags.split_whitespace());
        command.env("RUDDERPOST_ARTIFACTS", self.path("mirror"))
    }

    fn result(&self) -> Source {
        Source::mirror(self.path("bundle").to_str().unwrap()).unwrap()
    }

    fn manifest(&self) -> String {
        fs::read_to_string(self.path("bundle/manifest.json")).unwrap()
    }

    /// Each image as a host would get it: its name, its roles and its own layer.
    async fn images(&self, version: &str, arch: &str) -> Vec<String> {
        let mut found = Vec::new();
        for image in self.result().images(&version.parse().unwrap(), arch).await.unwrap() {
            let archive = image.artifact.fetch(&self.path("cache")).await.unwrap();
            let (name, content) = unpack(&archive);
            assert_eq!(name, image.reference);
            let sandbox = if image.sandbox { " sandbox" } else { "" };
            let control_plane = if image.control_plane_only { " control-plane" } else { "" };
            found.push(format!("{name}{sandbox}{control_plane}: {content}"));
        }
        found.sort();
        found
    }
}

/// Walks an archive as an importer does, checking every digest and size.
fn unpack(archive: &Path) -> (String, String) {
    let folder = TempDir::new().unwrap();
    Run::new("tar", ["-xf"]).arg(archive).arg("-C").arg(folder.path()).ok();
    let read = |descriptor: &Value| {
        let sum = descriptor["digest"].as_str().unwrap().strip_prefix("sha256:").unwrap();
        let path = folder.path().join("blobs/sha256").join(sum);
        let text = fs::read_to_string(&path).unwrap();
        assert_eq!((sha256_of(&path).unwrap().as_str(), &json!(text.len())), (sum, &descriptor["size"]));
        text
    };
    let index: Value = serde_json::from_slice(&fs::read(folder.path().join("index.json")).unwrap()).unwrap();
    let entry = &index["manifests"][0];
    let manifest: Value = serde_json::from_str(&read(entry)).unwrap();
    assert_eq!(entry["mediaType"], manifest["mediaType"]);
    read(&manifest["config"]);
    assert_eq!(read(&manifest["layers"][0]), "base");
    (entry["annotations"]["io.containerd.image.name"].as_str().unwrap().into(), read(&manifest["layers"][1]))
}

#[track_caller]
fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "this does not say {expected:?}:\n{text}");
}

#[track_caller]
fn progress(command: Run) -> String {
    let output = command.run();
    let progress = output.stderr.clone();
    output.ok();
    progress
}

#[tokio::test]
async fn a_bundle_grows_by_versions_and_mends_itself() {
    let (mut site, registry) = (Site::new(), Registry::start());
    for (name, types) in [
        ("k8s.example/kube-apiserver:v1.33.4", DOCKER),
        ("k8s.example/kube-apiserver:v1.34.3", OCI),
        ("k8s.example/pause:1", DOCKER),
        ("k8s.example/own/kube-apiserver:v1.33.4", OCI),
        ("k8s.example/own/pause:1", OCI),
        ("docker.io/library/app:latest", OCI),
    ] {
        site.name(name, site.index(types, "first"));
    }
    registry.add_layout(&site.path("oci"));
    let bundle = |site: &Site, flags: &str| registry.mirroring(site.bundle(flags), &["k8s.example", "docker.io"]);
    let pinned = format!("docker.io/library/app@{}", site.index(OCI, "first")["digest"].as_str().unwrap());
    let list = site.put("images.txt", format!("# add-ons\r\n{}\r\n", pinned.replace('@', ":ignored@")));
    let first = format!("--kubernetes-version v1.33.4 --arch amd64,arm64 --image app --images-from {}", list.display());

    assert_eq!(bundle(&site, &first).ok().trim(), site.path("bundle").to_str().unwrap());
    for arch in ARCHITECTURES {
        let expected = [
            "docker.io/library/app:latest",
            &pinned,
            "k8s.example/kube-apiserver:v1.33.4 control-plane",
            "k8s.example/pause:1 sandbox",
        ];
        assert_eq!(site.images("1.33.4", arch).await, expected.map(|image| format!("{image}: first on {arch}")));
        for name in HOST_PROGRAMS {
            let program = site.result().host_program(name, &Version::new(1, 33, 4), arch).await.unwrap();
            program.fetch(&site.path("cache")).await.unwrap();
        }
    }
    site.result().find(&WantedProgram::for_this_machine("etcd", Version::new(3, 5, 21))).await.unwrap();

    let manifest = site.manifest();
    assert_says(&progress(bundle(&site, &first)), "0 files added, 30 already there");
    let listed: Value = serde_json::from_str(&manifest).unwrap();
    let file = |section: &str| format!("bundle/{}", listed[section][0]["path"].as_str().unwrap());
    site.put(&file("artifacts"), "rotten");
    site.put(&file("images"), "rotten");
    assert_says(&progress(bundle(&site, &first)), "2 files added, 28 already there");
    assert_eq!(site.manifest(), manifest);

    // The registry serves the damaged layer under its old digest.
    site.name("k8s.example/kube-apiserver:v1.34.3", site.index(OCI, "second"));
    site.name("docker.io/library/app:latest", site.index(OCI, "second"));
    registry.add_layout(&site.path("oci"));
    fs::write(site.blob_path(&site.blob(OCI[3], "second on amd64")), "SECOND on amd64").unwrap();
    let second = "--kubernetes-version 1.34.3 --arch amd64 --image app";
    assert_says(&bundle(&site, second).fails(), "It is damaged or was replaced");
    assert_eq!(site.manifest(), manifest);
    assert_eq!(site.images("1.33.4", "amd64").await.len(), 4);

    // What the failed run finished is not fetched again.
    site.blob(OCI[3], "second on amd64");
    fs::remove_file(site.blob_path(&site.blob(OCI[3], "base"))).unwrap();
    let resumed = progress(bundle(&site, second));
    assert!(!resumed.contains("Getting"), "{resumed}");
    assert_eq!(
        site.images("1.34.3", "amd64").await[2],
        "k8s.example/kube-apiserver:v1.34.3 control-plane: second on amd64"
    );
    assert_eq!(site.images("1.33.4", "amd64").await[0], "docker.io/library/app:latest: second on amd64");
    assert_eq!(site.images("1.33.4", "arm64").await[0], "docker.io/library/app:latest: first on arm64");
    assert!(!site.path(&file("images")).exists() && !site.path("bundle/.unfinished").exists());

    site.blob(OCI[3], "base");
    bundle(&site, "--kubernetes-version v1.33.4 --arch arm64 --image-repository k8s.example/own").ok();
    let own = ["own/kube-apiserver:v1.33.4 control-plane", "own/pause:1 sandbox"];
    assert_eq!(
        site.images("1.33.4", "arm64").await[2..],
        own.map(|image| format!("k8s.example/{image}: first on arm64"))
    );

    site.put_programs("for another machine");
    assert_says(&bundle(&site, "--kubernetes-version v1.34.3").fails(), "give its output with --control-plane-images");
    let listed = bundle(&site, "--kubernetes-version v1.34.3 --arch arm64 --control-plane-images -");
    listed.stdin("k8s.example/pause:1\n").ok();
    assert_eq!(site.images("1.34.3", "arm64").await[2..], ["k8s.example/pause:1 sandbox: first on arm64"]);
}

#[test]
fn each_refusal_names_its_fix_and_no_password() {
    let (mut site, registry) = (Site::new(), Registry::start());
    site.name("a.example/app:1", site.image(DOCKER, "app", "amd64"));
    site.name("a.example/chart:1", site.image([OCI[0], OCI[1], "application/x-chart", OCI[3]], "chart", "amd64"));
    registry.add_layout(&site.path("oci"));
    let (address, ca) = (&registry.address, registry.ca_file());
    let pull = |image: &str| site.bundle(&format!("--arch amd64 --image {address}/a.example/{image}"));
    let trusting = || pull("app:1").arg("--registry-ca").arg(&ca);
    let allowed = |command| registry.mirroring(command, &[]);
    let wrong =
        site.put("wrong.json", json!({"auths": {address: {"username": "me", "password": "hunter22"}}}).to_string());
    let arm = site.bundle(&format!("--arch arm64 --image {address}/a.example/app:1"));
    let crowded = rudderpost(["bundle"]).arg(site.path("oci")).args(["--image", &format!("{address}/app")]);
    let plain = Server::files(&site.path("oci"));

    for (command, expected) in [
        (pull("app:1"), "--registry-ca"),
        (site.bundle(&format!("--image {}/app", plain.address)), "--plain-http"),
        (
            trusting(),
            &format!("to a pull without credentials. Check the image's name, and run `docker login {address}`"),
        ),
        (trusting().env("REGISTRY_AUTH_FILE", &wrong), &format!("with the credentials from {}", wrong.display())),
        (allowed(pull("app:2")), "app/manifests/2 does not exist"),
        (allowed(pull("chart:1")), "not a container image"),
        (allowed(arm), "not built for linux/arm64, only for linux/amd64"),
        (pull("app:1").arg(format!("--registry-mirror=a.example=https://me:hunter2@{address}")), "no user, password"),
        (pull("app:1").args(["--images-from", "-"]).stdin("\nApp"), "line 2"),
        (site.bundle("--kubernetes-version v1.30.0"), "lists no kubelet v1.30.0"),
        (crowded, "it holds other files"),
    ] {
        let error = command.fails();
        assert_says(&error, expected);
        assert!(!error.contains(Registry::PASSWORD), "{error}");
    }
    assert!(!site.path("bundle/manifest.json").exists());

    let lock = fs::File::open(site.path("bundle/.lock")).unwrap();
    lock.lock().unwrap();
    assert_says(&allowed(pull("app:1")).fails(), "another run is writing to it");
    lock.unlock().unwrap();

    let answer = json!({"Username": Registry::USER, "Secret": Registry::PASSWORD});
    let helper = format!("#!/bin/sh\n[ \"$1 $(/bin/cat)\" = 'get {address}' ] && echo '{answer}'\n");
    Run::new("install", ["-D", "/dev/stdin"]).arg(site.path("bin/docker-credential-test")).stdin(helper).ok();
    site.put("docker/config.json", json!({"auths": {address: {}}, "credsStore": "test"}).to_string());
    trusting().env("DOCKER_CONFIG", site.path("docker")).env("PATH", site.path("bin")).ok();
}

/// As the public registries work: tokens from another server, here good for one request each, and blobs from a third.
#[tokio::test]
async fn tokens_are_renewed_and_no_credential_follows_a_redirect() {
    let mut site = Site::new();
    let index = site.index(OCI, "app");
    site.name("a.example/app:1", index.clone());
    let blobs = site.path("oci/blobs/sha256");
    let authorization =
        |headers: &HeaderMap| headers.get("authorization").map(|value| value.to_str().unwrap().to_owned());

    let seen_by_storage = Arc::new(Mutex::new(Vec::new()));
    let (seen, folder) = (seen_by_storage.clone(), blobs.clone());
    let storage = Server::start(Router::new().fallback(async move |uri: Uri, headers: HeaderMap| {
        seen.lock().unwrap().push(authorization(&headers));
        fs::read(folder.join(&uri.path()[1..])).map_err(|_| StatusCode::GONE)
    }));
    let valid = Arc::new(Mutex::new(false));
    let issued = valid.clone();
    let tokens = Server::start(Router::new().fallback(async move |uri: Uri, headers: HeaderMap, form: String| {
        let asked = "scope=repository%3Aapp%3Apull&service=test";
        let key = if uri.query() == Some(asked) && authorization(&headers).as_deref() == Some("Basic bWU6aHVudGVyMg==")
        {
            "token"
        } else if form == format!("{asked}&grant_type=refresh_token&client_id=rudderpost&refresh_token=a%26b") {
            "access_token"
        } else {
            return Err(StatusCode::UNAUTHORIZED);
        };
        *issued.lock().unwrap() = true;
        Ok(json!({key: "once"}).to_string())
    }));
    let challenge = format!("Bearer realm=\"{}/token\",service=\"test\"", tokens.url());
    let (storage_url, digest) = (storage.url(), index["digest"].as_str().unwrap().to_owned());
    let registry = Server::start(Router::new().fallback(async move |uri: Uri, headers: HeaderMap| {
        if authorization(&headers).as_deref() != Some("Bearer once") || !std::mem::take(&mut *valid.lock().unwrap()) {
            return (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response();
        }
        let path = uri.path().replace("manifests/1", &format!("manifests/{digest}"));
        let sum = path.rsplit(':').next().unwrap();
        if path.contains("/blobs/") {
            return Redirect::temporary(&format!("{storage_url}/{sum}?signature=hunter2")).into_response();
        }
        ([("docker-content-digest", format!("sha256:{sum}"))], fs::read(blobs.join(sum)).unwrap()).into_response()
    }));

    let address = &registry.address;
    let pull = |login: Value| {
        let _ = fs::remove_dir_all(site.path("bundle"));
        let file = site.put("auth.json", json!({"auths": {address: login}}).to_string());
        site.bundle(&format!("--arch amd64 --image {address}/app:1 --plain-http {address} --auth-file")).arg(file)
    };
    let password = || json!({"auth": "bWU6aHVudGVyMg=="});
    for login in [password(), json!({"identitytoken": "a&b"})] {
        pull(login).ok();
        assert_eq!(site.images("1.33.4", "amd64").await, [format!("{address}/app:1: app on amd64")]);
    }
    assert_eq!(*seen_by_storage.lock().unwrap(), vec![None; 6]);
    assert_says(&pull(json!({})).fails(), "401 Unauthorized to a pull without credentials");

    let layer = site.blob(OCI[3], "app on amd64");
    let config = site.blob(OCI[2], json!({"os": "linux", "architecture": "amd64"}));
    let manifest = site.image(OCI, "app", "amd64");
    for (descriptor, expected) in [
        (&layer, "is larger than its manifest says"),
        (&config, "It is damaged"),
        (&manifest, "It is damaged"),
        (&index, "It is damaged"),
    ] {
        let (path, original) = (site.blob_path(descriptor), fs::read(site.blob_path(descriptor)).unwrap());
        fs::write(&path, [&original[..], b" "].concat()).unwrap();
        assert_says(&pull(password()).fails(), expected);
        fs::write(&path, original).unwrap();
    }
    fs::remove_file(site.blob_path(&layer)).unwrap();
    let error = pull(password()).fails();
    assert!(error.contains("410 Gone") && !error.contains("hunter2"), "{error}");
}

#[tokio::test]
async fn a_killed_run_leaves_the_bundle_as_it_was() {
    let site = Site::new();
    let programs_only = "--kubernetes-version v1.33.4 --arch amd64 --without local,control-plane-images";
    assert_says(&progress(site.bundle(programs_only)), "6 files added");
    let manifest = site.manifest();

    let digest = |descriptor: Value| descriptor["digest"].as_str().unwrap().to_owned();
    let (image, stalled) = (digest(site.image(OCI, "app", "amd64")), digest(site.blob(OCI[3], "app on amd64")));
    let (blobs, has_stalled) = (site.path("oci/blobs/sha256"), Arc::new(AtomicBool::new(false)));
    let stalls = has_stalled.clone();
    let registry = Server::start(Router::new().fallback(async move |uri: Uri| {
        if uri.path().ends_with(&stalled) && !stalls.swap(true, Ordering::Relaxed) {
            std::future::pending::<()>().await;
        }
        fs::read(blobs.join(uri.path().rsplit(':').next().unwrap())).unwrap()
    }));
    let flags = format!("--arch amd64 --image a.example/app@{image} --registry-mirror a.example={}", registry.url());

    let mut run = site.bundle(&flags).spawn();
    eventually("the stalled download", async || has_stalled.load(Ordering::Relaxed).then_some(())).await;
    run.kill().fails();
    assert_eq!(site.manifest(), manifest);
    site.bundle(&flags).ok();
    assert_eq!(site.images("1.33.4", "amd64").await, [format!("a.example/app@{image}: app on amd64")]);
    assert_says(&progress(site.bundle(programs_only)), "0 files added");
}
