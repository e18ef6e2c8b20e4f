//! Keys of Rudderpost's own, for servers whose login cannot or should not be stored.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use rudderpost_ssh::transport::{Connection, Credentials, Error, Target};
use secrecy::SecretString;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};

use super::keyring::{KeyHeader, same};

/// One for a namespace, so that a later run authorises the same keys and no more.
pub const SECRET: &str = "ssh-key-dedicated";
/// The bastion's key can open tunnels, and do nothing else.
pub const FORWARD_ONLY: &str = r#"restrict,port-forwarding,command="false""#;

const AUTHORIZE: &str = include_str!("authorize.sh");
const DEADLINE: Duration = Duration::from_secs(20);

/// A key for hosts, and another for bastions.
pub fn generate() -> Result<Credentials> {
    Ok(Credentials { private_key: Some(key()?), bastion_private_key: Some(key()?), ..Default::default() })
}

/// An Ed25519 key in the format of OpenSSH's PROTOCOL.key.
fn key() -> Result<SecretString> {
    let mut seed = [0; 32];
    aws_lc_rs::rand::fill(&mut seed).context("cannot make a key")?;
    let pair = Ed25519KeyPair::from_seed_unchecked(&seed).context("cannot make a key")?;
    let pair = Ed25519Keypair::try_from([&seed, pair.public_key().as_ref()].concat().as_slice())?;
    Ok(PrivateKey::new(pair.into(), "rudderpost")?.to_openssh(LineEnding::LF)?.as_str().into())
}

/// Adds `key`, with these options, to the `authorized_keys` of the user that `login` logs in as.
pub async fn authorize(target: &Target, login: &Credentials, key: Option<&SecretString>, options: &str) -> Result<()> {
    let header = key.and_then(KeyHeader::of);
    let public = header
        .with_context(|| format!("Secret {SECRET} lacks a key that `rudderpost host add` stored in it"))?
        .public_key();
    let install = async {
        let script = format!("{AUTHORIZE}\n{}\n", shlex::try_join(["authorize", &public, options])?);
        let output = Connection::open(target, login).await?.run_as_user(script.into(), DEADLINE).await?;
        match String::from_utf8_lossy(&output).lines().last() {
            Some("authorized") => Ok(()),
            last => bail!("{}", last.unwrap_or("the script printed nothing")),
        }
    };
    let line = format!("{options} {public}");
    install
        .await
        .with_context(|| format!("cannot add `{}` to authorized_keys of {}", line.trim(), super::login::name(target)))
}

/// Takes the dedicated keys out of `authorized_keys`, if `login` logs in with the one in `dedicated`.
pub async fn revoke(target: &Target, login: &Credentials, dedicated: &Credentials) -> Result<()> {
    let is_dedicated = |key: &&SecretString| dedicated.private_key.as_ref().is_some_and(|own| same(own, key));
    if login.private_key.as_ref().filter(is_dedicated).is_none() {
        return Ok(());
    }
    let script = format!("{AUTHORIZE}\nrevoke\n");
    let output = match Connection::open(target, login).await {
        // An earlier run has taken it out.
        Err(Error::AuthenticationFailed { is_bastion: false, .. }) => return Ok(()),
        connection => connection?.run_as_user(script.into(), DEADLINE).await?,
    };
    match String::from_utf8_lossy(&output).lines().last() {
        Some("revoked") => Ok(()),
        last => bail!("{}", last.unwrap_or("the script printed nothing")),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::Command;

    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn ssh_keygen_reads_a_generated_key() {
        let key = key().unwrap();
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(key.expose_secret().as_bytes()).unwrap();
        let output = Command::new("ssh-keygen").args(["-y", "-P", "", "-f"]).arg(file.path()).output().unwrap();
        assert_eq!(
            String::from_utf8(output.stdout).unwrap(),
            KeyHeader::of(&key).unwrap().public_key() + " rudderpost\n"
        );

        let with_blank_line = key.expose_secret().replacen('\n', "\n\n", 2).into();
        assert_eq!(KeyHeader::of(&with_blank_line).unwrap().public_key(), KeyHeader::of(&key).unwrap().public_key());
    }
}
