//! The official download sites and registry.k8s.io, under their own names, behind a proxy in the lab. Each answers as
//! its project's release scripts or source say that it does.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rudderpost_artifacts::{sha256_of, this_architecture};
use rudderpost_pki::{Algorithm, Authority, Request};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::tls::server_config;
use crate::{Lab, Run, artifacts};

const ASSETS: &str = "release-assets.githubusercontent.com";
const NAMES: [&str; 5] = ["dl.k8s.io", "github.com", ASSETS, "get.helm.sh", "registry.k8s.io"];
const SIGNATURE: &str = "sig=a%2Bb%3D&jwt=c";

pub struct Sites {
    /// For `HTTPS_PROXY`.
    pub proxy: String,
    state: Arc<State>,
}

struct State {
    /// By site, then by path.
    files: PathBuf,
    /// The address of the registry that registry.k8s.io sends its clients to.
    backend: String,
    asked: Mutex<BTreeSet<String>>,
}

impl State {
    fn answer(&self, uri: &Uri, headers: &HeaderMap) -> Response {
        let (site, path) = (headers[header::HOST].to_str().expect("a host name"), uri.path());
        self.asked.lock().expect("no thread has panicked").insert(format!("{site}{path}"));
        let redirect = |status, url: String| (status, [(header::LOCATION, url)]).into_response();
        let file = |site: &str| {
            fs::read(self.files.join(site).join(&path[1..])).map_err(|_| StatusCode::NOT_FOUND).into_response()
        };
        match (site, path.strip_prefix("/v2/")) {
            ("registry.k8s.io", Some("")) => [("docker-distribution-api-version", "registry/2.0")].into_response(),
            ("registry.k8s.io", Some(rest)) => {
                redirect(StatusCode::TEMPORARY_REDIRECT, format!("https://{}/v2/{site}/{rest}", self.backend))
            }
            ("github.com", _) => redirect(StatusCode::FOUND, format!("https://{ASSETS}{path}?{SIGNATURE}")),
            (ASSETS, _) if uri.query() == Some(SIGNATURE) => file("github.com"),
            (ASSETS, _) => StatusCode::FORBIDDEN.into_response(),
            _ => file(site),
        }
    }
}

/// It connects to nothing: a name that it does not serve is refused.
async fn tunnel(mut client: TcpStream, tls: TlsAcceptor, router: Router) -> std::io::Result<()> {
    let mut request = String::new();
    while !request.ends_with("\r\n\r\n") {
        request.push(client.read_u8().await?.into());
    }
    if !NAMES.iter().any(|name| request.starts_with(&format!("CONNECT {name}:443 "))) {
        return client.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n").await;
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let stream = TokioIo::new(tls.accept(client).await?);
    let served = hyper::server::conn::http1::Builder::new().serve_connection(stream, TowerToHyperService::new(router));
    served.await.map_err(std::io::Error::other)
}

impl Sites {
    /// `folder` holds the sites' files. The proxy lives as long as the test's process.
    pub fn start(_: &Lab, authority: &Authority, folder: &Path, backend: &str) -> Self {
        let state = Arc::new(State { files: folder.into(), backend: backend.into(), asked: Mutex::default() });
        let identity = authority.issue(&Request::server("sites", NAMES), Algorithm::default(), jiff::Timestamp::now());
        let (tls, served) = (TlsAcceptor::from(server_config(&identity.expect("a certificate"))), state.clone());
        let router = Router::new().fallback(async move |uri: Uri, headers: HeaderMap| served.answer(&uri, &headers));
        let listener = std::net::TcpListener::bind(("10.77.0.1", 0)).expect("a free port");
        let proxy = format!("http://{}", listener.local_addr().expect("the port"));
        listener.set_nonblocking(true).expect("a socket option");
        let serve = async move {
            let listener = TcpListener::from_std(listener).expect("a listener");
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(tunnel(client, tls.clone(), router.clone()));
            }
        };
        std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime").block_on(serve)
        });
        Self { proxy, state }
    }

    /// Each as `SITE/PATH`.
    pub fn asked(&self) -> BTreeSet<String> {
        self.state.asked.lock().expect("no thread has panicked").clone()
    }

    fn put(&self, url: &str, content: &Path) -> String {
        let path = self.state.files.join(url);
        fs::create_dir_all(path.parent().expect("a folder")).expect("a folder");
        std::os::unix::fs::symlink(content, path).expect("a link");
        sha256_of(content).expect("a file")
    }

    fn put_text(&self, url: &str, text: String) {
        fs::write(self.state.files.join(url), text).expect("a file");
    }

    /// Puts a program from `hack/tools` into an archive, at `member`.
    fn archive(&self, name: &str, member: &str) -> PathBuf {
        let archive = self.state.files.join(format!("{name}.tar.gz"));
        let tar = Run::new("tar", ["-I", "gzip -1", "-chf"]).arg(&archive).arg("-C").arg(artifacts().join("bin"));
        tar.arg(format!("--transform=s,.*,{member},")).arg(name).ok();
        archive
    }

    pub fn publish_kubernetes(&self, version: &str, names: &[&str]) {
        let arch = this_architecture();
        for name in names {
            let url = format!("dl.k8s.io/release/{version}/bin/linux/{arch}/{name}");
            let sum = self.put(&url, &artifacts().join(format!("{name}/{version}/linux-{arch}/{name}")));
            self.put_text(&format!("{url}.sha256"), sum);
        }
    }

    /// Publishes the program that `hack/tools` has, whatever its version, as this release.
    pub fn publish(&self, name: &str, version: &str) {
        let arch = this_architecture();
        let of_tools = || {
            let release = fs::read_dir(artifacts().join(name)).expect("a program").flatten().next().expect("a version");
            fs::read_dir(release.path().join(format!("linux-{arch}")))
                .expect("a folder")
                .flatten()
                .next()
                .expect("a file")
                .path()
        };
        let github = |project: &str| format!("github.com/{project}/releases/download/v{version}");
        let (folder, file, sums, content) = match name {
            "containerd" => (
                github("containerd/containerd"),
                format!("containerd-static-{version}-linux-{arch}.tar.gz"),
                "FILE.sha256sum",
                of_tools(),
            ),
            "runc" => (github("opencontainers/runc"), format!("runc.{arch}"), "runc.sha256sum", of_tools()),
            "cni-plugins" => (
                github("containernetworking/plugins"),
                format!("cni-plugins-linux-{arch}-v{version}.tgz"),
                "FILE.sha256",
                of_tools(),
            ),
            "etcd" => {
                let stem = format!("etcd-v{version}-linux-{arch}");
                (
                    github("etcd-io/etcd"),
                    format!("{stem}.tar.gz"),
                    "SHA256SUMS",
                    self.archive(name, &format!("{stem}/etcd")),
                )
            }
            "helm" => (
                "get.helm.sh".into(),
                format!("helm-v{version}-linux-{arch}.tar.gz"),
                "FILE.sha256sum",
                self.archive(name, &format!("linux-{arch}/helm")),
            ),
            "kustomize" => {
                let folder = format!("github.com/kubernetes-sigs/kustomize/releases/download/kustomize/v{version}");
                (folder, format!("kustomize_v{version}_linux_{arch}.tar.gz"), "checksums.txt", self.archive(name, name))
            }
            _ => panic!("{name} has no site"),
        };
        let line = format!("{}  {file}\n", self.put(&format!("{folder}/{file}"), &content));
        let with_others = format!("{:064}  {file}.asc\n{line}", 0);
        let text = match sums {
            "runc.sha256sum" => format!(
                "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n{with_others}-----BEGIN PGP SIGNATURE-----\n"
            ),
            "SHA256SUMS" | "checksums.txt" => with_others,
            _ => line,
        };
        self.put_text(&format!("{folder}/{}", sums.replace("FILE", &file)), text);
    }
}
