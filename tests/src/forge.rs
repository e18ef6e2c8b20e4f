//! A Git repository and a Helm repository on loopback, served by real git.
//!
//! Both are also under `/private`, for the user `reader` with [`Forge::PASSWORD`].

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use tempfile::TempDir;

use crate::{Run, Server, tool};

/// `reader:` and the password, in Base64.
const LOGIN: &str = "Basic cmVhZGVyOm9wZW4tc2VzYW1l";

pub struct Forge {
    server: Server,
    folder: TempDir,
    downloads: Arc<AtomicUsize>,
}

impl Forge {
    pub const PASSWORD: &str = "open-sesame";

    pub fn start() -> Self {
        let (folder, downloads) = (TempDir::new().expect("a folder"), Arc::<AtomicUsize>::default());
        let (root, counter) = (folder.path().to_owned(), downloads.clone());
        let serve = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let answer = move || answer(&root, &counter, &method, &uri, &headers, &body);
            tokio::task::spawn_blocking(answer).await.expect("an answer")
        };
        let forge = Self { server: Server::start(Router::new().fallback(serve)), folder, downloads };
        fs::create_dir(forge.folder.path().join("charts")).expect("a folder");
        Run::new("git", ["init", "--quiet", "--initial-branch=main"]).arg(forge.tree()).ok();
        forge
    }

    /// `fleet` is the Git repository, and `charts` the Helm repository.
    pub fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.server.url())
    }

    /// How many commits and charts have been sent.
    pub fn downloads(&self) -> usize {
        self.downloads.load(SeqCst)
    }

    /// The Git repository's working tree.
    pub fn tree(&self) -> PathBuf {
        self.folder.path().join("fleet")
    }

    /// Writes these files, removes those with no content, and returns the commit as an Addon shows it.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        write(&self.tree(), files);
        let git = |line: &str| Run::new("git", ["-C"]).arg(self.tree()).args(line.split(' ')).ok();
        git("add --all");
        git("-c user.name=test -c user.email=test@example.com commit --quiet --allow-empty --message change");
        git("rev-parse HEAD")[..12].to_owned()
    }

    pub fn publish(&self, chart: &str, version: &str, files: &[(&str, &str)]) {
        let source = TempDir::new().expect("a folder");
        write(source.path(), &[("Chart.yaml", &format!("{{apiVersion: v2, name: {chart}, version: {version}}}"))]);
        write(source.path(), files);
        self.publish_folder(source.path());
    }

    pub fn archive(&self, chart: &str, version: &str) -> PathBuf {
        self.folder.path().join(format!("charts/{chart}-{version}.tgz"))
    }

    pub fn publish_folder(&self, chart: &Path) {
        let charts = self.folder.path().join("charts");
        Run::new(tool("helm"), ["package", "--destination"]).args([&charts, chart]).ok();
        Run::new(tool("helm"), ["repo", "index"]).arg(&charts).ok();
    }
}

fn write(root: &Path, files: &[(&str, &str)]) {
    for (name, content) in files {
        let path = root.join(name);
        fs::create_dir_all(path.parent().expect("a folder")).expect("a folder");
        if content.is_empty() { fs::remove_file(path) } else { fs::write(path, content) }.expect("a file");
    }
}

fn answer(
    root: &Path,
    downloads: &AtomicUsize,
    method: &Method,
    uri: &Uri,
    headers: &HeaderMap,
    body: &[u8],
) -> Response {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let path = match uri.path().strip_prefix("/private") {
        Some(_) if header("authorization") != LOGIN => {
            return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic")]).into_response();
        }
        rest => rest.unwrap_or(uri.path()),
    };
    let is_download = path.ends_with(".tgz") || String::from_utf8_lossy(body).contains("command=fetch");
    downloads.fetch_add(is_download.into(), SeqCst);
    if path.starts_with("/charts/") {
        return fs::read(root.join(&path[1..])).map_err(|_| StatusCode::NOT_FOUND).into_response();
    }
    let reply = tempfile::NamedTempFile::new().expect("a file");
    let mut backend =
        Run::new("sh", ["-c", "git http-backend >\"$0\""]).arg(reply.path()).env("GIT_PROJECT_ROOT", root);
    for (name, value) in [
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("PATH_INFO", path),
        ("REQUEST_METHOD", method.as_str()),
        ("QUERY_STRING", uri.query().unwrap_or_default()),
        ("CONTENT_TYPE", header("content-type")),
        ("GIT_PROTOCOL", header("git-protocol")),
    ] {
        backend = backend.env(name, value);
    }
    backend.stdin(body).run();
    let reply = fs::read(reply.path()).expect("the reply");
    let end = reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").expect("the headers");
    let head = String::from_utf8_lossy(&reply[..end]);
    match head.lines().find_map(|line| line.strip_prefix("Content-Type: ")) {
        Some(type_) => ([("content-type", type_.to_owned())], reply[end + 4..].to_vec()).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
