//! The local cluster's keys, certificates and kubeconfigs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use rudderpost_ops_management::files;
use rudderpost_pki::{Algorithm, Authority, Certificates, ExposeSecret, Identity, PrivateKey, Request};

use super::folder::Folder;

const ALGORITHM: Algorithm = Algorithm::EcdsaP256;
/// Nothing renews these while the cluster runs, and all keys share one folder, so a short life would buy nothing.
const DAYS: u32 = 3650;
const LOOPBACK: [&str; 2] = ["localhost", "127.0.0.1"];

pub fn path(folder: &Folder, name: &str) -> PathBuf {
    folder.join("pki").join(name)
}

/// Creates `pki/` unless it exists, and points the kubeconfigs at `server`.
pub fn prepare(folder: &Folder, server: &str) -> Result<()> {
    if !folder.join("pki").exists() {
        let draft = folder.join("pki.new");
        files::create_private(&draft)?;
        generate(&draft)?;
        fs::rename(&draft, folder.join("pki")).context("cannot move the new certificates into place")?;
    }
    let own_kubeconfig = path(folder, "kube-controller-manager.kubeconfig");
    for (user, file) in [("admin", folder.kubeconfig()), ("kube-controller-manager", own_kubeconfig)] {
        let content = kubeconfig(folder, server, user).with_context(|| {
            format!("{} is damaged; delete that folder to get new certificates", folder.join("pki").display())
        })?;
        files::write_private(&file, content.expose_secret())?;
    }
    Ok(())
}

/// A CA, and the certificate and key of one of its users.
pub fn read(folder: &Folder, authority: &str, user: &str) -> Result<(Certificates, Identity)> {
    let read = |name: &str| fs::read(path(folder, name)).with_context(|| format!("cannot read {name}"));
    let identity = Identity {
        certificate: Certificates::from_pem(read(&format!("{user}.crt"))?)?,
        key: PrivateKey::from_pem(read(&format!("{user}.key"))?)?,
    };
    Ok((Certificates::from_pem(read(&format!("{authority}.crt"))?)?, identity))
}

fn kubeconfig(folder: &Folder, server: &str, user: &str) -> Result<rudderpost_pki::SecretString> {
    let (trusted, identity) = read(folder, "ca", user)?;
    Ok(rudderpost_pki::kubeconfig("rudderpost-local", server, &trusted, user, &identity)?)
}

/// The CAs' keys are not kept: nothing is signed later.
fn generate(into: &Path) -> Result<()> {
    let now = Timestamp::now();
    let masters = Some("system:masters");
    let api = [
        ("kube-apiserver", Request::server("kube-apiserver", LOOPBACK)),
        ("admin", Request::client("rudderpost-admin", masters)),
        // The garbage collector deletes objects of every kind.
        ("kube-controller-manager", Request::client("system:kube-controller-manager", masters)),
    ];
    // etcd gives all its data to any certificate from its CA, so it shares none with the API's clients.
    let etcd = [("etcd", Request::peer("etcd", LOOPBACK)), ("etcd-client", Request::client("kube-apiserver", None))];

    for (name, requests) in [("ca", api.to_vec()), ("etcd-ca", etcd.to_vec())] {
        let authority = Authority::generate(&format!("rudderpost-local-{name}"), ALGORITHM, DAYS, now)?;
        files::write_private(&into.join(format!("{name}.crt")), authority.certificates().pem())?;
        for (name, request) in requests {
            let identity = authority.issue(&request.valid_for_days(DAYS), ALGORITHM, now)?;
            files::write_private(&into.join(format!("{name}.crt")), identity.certificate.pem())?;
            files::write_private(&into.join(format!("{name}.key")), identity.key.expose_pem())?;
        }
    }
    let signing = PrivateKey::generate(ALGORITHM)?;
    files::write_private(&into.join("service-accounts.key"), signing.expose_pem())?;
    files::write_private(&into.join("service-accounts.pub"), signing.public_pem())
}
