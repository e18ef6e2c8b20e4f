//! Keys of Rudderpost's own, for servers whose login cannot or should not be stored.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use rudderpost_ssh::transport::{Connection, Credentials, Target};
use secrecy::SecretString;

use super::keyring::{Header, OPENSSH_MAGIC};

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
    fn fields(all: &[&[u8]]) -> Vec<u8> {
        all.iter().flat_map(|field| [&(field.len() as u32).to_be_bytes(), *field].concat()).collect()
    }
    let mut seed = [0; 32];
    aws_lc_rs::rand::fill(&mut seed).context("cannot make a key")?;
    let pair = Ed25519KeyPair::from_seed_unchecked(&seed).context("cannot make a key")?;
    let public = pair.public_key().as_ref();
    let public_key = fields(&[b"ssh-ed25519", public]);
    // It begins with two equal check numbers, and is padded with 1, 2, 3... to a multiple of eight bytes.
    let mut private = [&[0; 8], &*public_key, &fields(&[&[&seed, public].concat(), b"rudderpost"])].concat();
    private.extend((1..).take(private.len().next_multiple_of(8) - private.len()));
    let unencrypted = fields(&[b"none", b"none", b""]);
    let body = BASE64_STANDARD
        .encode([OPENSSH_MAGIC, &unencrypted, &1u32.to_be_bytes(), &fields(&[&public_key, &private])].concat());
    let lines: Vec<_> = body.as_bytes().chunks(70).map(String::from_utf8_lossy).collect();
    Ok(format!("-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----\n", lines.join("\n")).into())
}

/// Adds `key`, with these options, to the `authorized_keys` of the user that `login` logs in as.
pub async fn authorize(target: &Target, login: &Credentials, key: Option<&SecretString>, options: &str) -> Result<()> {
    let header = key.and_then(Header::of);
    let public =
        header.with_context(|| format!("Secret {SECRET} lacks a key that this command put there"))?.public_key();
    let install = async {
        let script = format!("{AUTHORIZE}\n{}\n", shlex::try_join(["authorize", &public, options])?);
        let output = Connection::open(target, login).await?.run_as_user(script.into(), DEADLINE).await?;
        match String::from_utf8_lossy(&output).lines().last() {
            Some("authorized") => Ok(()),
            last => bail!("{}", last.unwrap_or("it ended without a word")),
        }
    };
    let line = format!("{options} {public}");
    install
        .await
        .with_context(|| format!("cannot add `{}` to authorized_keys of {}", line.trim(), super::login::name(target)))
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
        assert_eq!(String::from_utf8(output.stdout).unwrap(), Header::of(&key).unwrap().public_key() + " rudderpost\n");
    }
}
