//! A real image registry with TLS. By default it is on loopback, with a CA of its own and a password.

use std::fs;
use std::path::{Path, PathBuf};

use rudderpost_artifacts::Reference;
use rudderpost_pki::{Algorithm, Authority, Request};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::tls::server_config;
use crate::token_server::{self, ISSUER, SERVICE};
use crate::{Process, Run, Server, tool};

/// Its password, in bcrypt.
const HTPASSWD: &str = "me:$2b$04$rudderpostrudderpostrubawbYrbN68ndvU9b0DQWJLWfFtpWg.S\n";

pub struct Registry {
    /// `ADDRESS:PORT`.
    pub address: String,
    _process: Process,
    _tokens: Option<Server>,
    folder: TempDir,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Anonymous,
    Password,
    /// For the same password, a token server hands out tokens.
    Tokens,
}

fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().expect("a folder")).and_then(|()| fs::write(path, content)).expect("a new file");
}

impl Registry {
    pub const USER: &str = "me";
    pub const PASSWORD: &str = "hunter2";

    pub fn start() -> Self {
        let authority = Authority::generate("test-ca", Algorithm::EcdsaP256, 1, jiff::Timestamp::now());
        Self::start_at("127.0.0.1", &authority.expect("a CA"), Access::Password)
    }

    pub fn start_at(address: &str, authority: &Authority, access: Access) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let path = |name: &str| folder.path().join(name);
        let now = jiff::Timestamp::now();

        let request = Request::server("registry", [address]);
        let server = authority.issue(&request, Algorithm::EcdsaP256, now).expect("a certificate");
        let tls = Some(server_config(&server).into());
        let tokens =
            (access == Access::Tokens).then(|| Server::start_at(address, token_server::router(authority), tls));
        let auth = match &tokens {
            Some(tokens) => json!({"token": {
                "realm": format!("https://{}/token", tokens.address), "service": SERVICE, "issuer": ISSUER, "rootcertbundle": path("ca.crt"),
            }}),
            None if access == Access::Password => json!({"htpasswd": {"realm": "test", "path": path("htpasswd")}}),
            None => Value::Null,
        };
        let config = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": path("storage")}},
            "http": {"addr": format!("{address}:0"), "tls": {"certificate": path("tls.crt"), "key": path("tls.key")}},
            "auth": auth,
        });
        write(&path("ca.crt"), authority.certificates().pem());
        write(&path("tls.crt"), server.certificate.pem());
        write(&path("tls.key"), server.key.expose_pem());
        write(&path("htpasswd"), HTPASSWD);
        write(&path("config.yaml"), config.to_string());

        let mut process = Run::new(tool("registry"), ["serve"]).arg(path("config.yaml")).spawn();
        process.wait_for_output(", tls\"");
        let log = process.stderr();
        let address = log.split_once("listening on ").and_then(|(_, rest)| rest.split_once(','));
        let address = address.expect("the registry's address").0.to_owned();
        let login = json!({"auths": {&address: {"username": Self::USER, "password": Self::PASSWORD}}});
        write(&path("auth.json"), login.to_string());
        Self { address, _process: process, _tokens: tokens, folder }
    }

    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.crt")
    }

    pub fn auth_file(&self) -> PathBuf {
        self.folder.path().join("auth.json")
    }

    /// Makes `bundle` pull the images of `registries` from here.
    pub fn mirroring(&self, bundle: Run, registries: &[&str]) -> Run {
        let mirrors = registries.iter().map(|name| format!("--registry-mirror={name}=https://{}/{name}", self.address));
        bundle.args(mirrors).arg("--registry-ca").arg(self.ca_file()).arg("--auth-file").arg(self.auth_file())
    }

    /// Serves the images of an OCI layout, under their whole names: `ADDRESS/registry.k8s.io/pause:3.10`.
    ///
    /// The layout's files are linked into the registry's storage. An upload would copy a gigabyte.
    pub fn add_layout(&self, layout: &Path) {
        let storage = self.folder.path().join("storage/docker/registry/v2");
        let blobs = fs::read_dir(layout.join("blobs/sha256")).expect("an OCI layout").flatten();
        let blobs: Vec<_> = blobs.map(|blob| (blob.file_name().to_string_lossy().into_owned(), blob.path())).collect();
        for (sum, file) in &blobs {
            let folder = storage.join(format!("blobs/sha256/{}/{sum}", &sum[..2]));
            if !folder.exists() {
                fs::create_dir_all(&folder)
                    .and_then(|()| std::os::unix::fs::symlink(file, folder.join("data")))
                    .expect("a link");
            }
        }
        let index: Value =
            serde_json::from_slice(&fs::read(layout.join("index.json")).expect("an index")).expect("JSON");
        for image in index["manifests"].as_array().expect("a list") {
            let name = image["annotations"]["io.containerd.image.name"].as_str().expect("a name");
            let name = name.parse::<Reference>().expect("a reference").to_string();
            let (repository, tag) = name.rsplit_once(':').expect("a tag");
            let repository = storage.join("repositories").join(repository);
            for (sum, _) in &blobs {
                for kind in ["_layers", "_manifests/revisions"] {
                    write(&repository.join(format!("{kind}/sha256/{sum}/link")), format!("sha256:{sum}"));
                }
            }
            let digest = image["digest"].as_str().expect("a digest");
            write(&repository.join(format!("_manifests/tags/{tag}/current/link")), digest);
        }
    }
}
