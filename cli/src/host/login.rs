//! The Secret that logs in to the hosts, and the proof that it does.

use std::path::Path;

use anyhow::{Result, bail};
use aws_lc_rs::digest::{SHA256, digest};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use rudderpost_ssh::api::SSHHost;
use rudderpost_ssh::host::Host;
use rudderpost_ssh::transport::{self, Credentials};

use super::check::{self, Survey};
use crate::manifest::parse::Input;

/// An RSA key of 16384 bits takes 13 KiB.
const MAX_KEY_BYTES: usize = 64 << 10;

/// A Secret with the key in `file`. Unless it is given one, its name comes from the key, so that two keys never
/// meet in one Secret.
pub fn secret_from(file: &Path, name: Option<&str>) -> Result<Secret> {
    let Input { name: file, text } = Input::read(file)?;
    if text.len() > MAX_KEY_BYTES || !text.contains("PRIVATE KEY-----") {
        bail!("{file} is not an OpenSSH or PEM private key; give the file without .pub");
    }
    let key = format!("{}\n", text.replace("\r\n", "\n").trim());
    let derived = || format!("ssh-key-{}", hex::encode(&digest(&SHA256, key.as_bytes()).as_ref()[..4]));
    let mut secret = Secret::default();
    secret.metadata.name = Some(name.map_or_else(derived, str::to_owned));
    secret.data = Some([(Credentials::PRIVATE_KEY.to_owned(), ByteString(key.into_bytes()))].into());
    Ok(secret)
}

pub fn holds_same_key(stored: &Secret, given: &Secret) -> Result<bool> {
    use rudderpost_pki::ExposeSecret;
    let (stored, given) = (Credentials::from_secret(stored)?, Credentials::from_secret(given)?);
    Ok(stored.private_key.zip(given.private_key).is_some_and(|(a, b)| a.expose_secret() == b.expose_secret()))
}

/// Logs in as the controller will, and becomes root. It changes nothing on the host.
pub async fn check(host: &SSHHost, credentials: &Credentials) -> Result<Survey> {
    let mut connection = Host::connect(&transport::Target::of(host)?, credentials).await?;
    check::survey(&mut connection).await
}
