//! Looks hosts up in OpenSSH's `known_hosts` files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use aws_lc_rs::hmac;
use regex::Regex;
use rudderpost_ops_management::input::Input;
use rudderpost_ssh::transport::{HostKey, SSH_PORT};
use ssh_key::known_hosts::{Entry, HostPatterns, Marker};

#[derive(Default)]
pub struct KnownHosts(String);

#[derive(Debug, Default, PartialEq, Eq)]
pub struct KnownKeys {
    pub keys: Vec<HostKey>,
    pub revoked: Vec<HostKey>,
    /// The CAs that may vouch for its key.
    pub authorities: Vec<HostKey>,
    /// A file in the format that `ssh-keygen -k` writes.
    pub revocation_list: Option<PathBuf>,
}

impl KnownKeys {
    /// Adds the file of ssh's `RevokedHostKeys`. As for ssh, one that cannot be read trusts no host.
    pub fn add_revocations(&mut self, file: &Path) -> Result<()> {
        let bytes = std::fs::read(file).with_context(|| format!("cannot read RevokedHostKeys {}", file.display()))?;
        match bytes.starts_with(b"SSHKRL") {
            true => self.revocation_list = Some(file.into()),
            false => self.revoked.extend(String::from_utf8_lossy(&bytes).lines().flat_map(str::parse::<HostKey>)),
        }
        Ok(())
    }

    /// `line` is a public key or a certificate.
    pub async fn is_in_revocation_list(&self, line: &str) -> Result<bool> {
        let Some(list) = &self.revocation_list else { return Ok(false) };
        let key = tempfile::NamedTempFile::new()?;
        std::fs::write(&key, line)?;
        let run = tokio::process::Command::new("ssh-keygen").arg("-Qf").arg(list).arg(key.path()).output().await;
        let run = run.context("cannot run ssh-keygen, which RevokedHostKeys needs")?;
        match run.status.code() {
            Some(code @ (0 | 1)) => Ok(code == 1),
            _ => bail!("cannot read {}: {}", list.display(), String::from_utf8_lossy(&run.stderr).trim()),
        }
    }
}

impl KnownHosts {
    pub fn read(files: &[PathBuf]) -> Result<Self> {
        Ok(Self(files.iter().map(|file| Ok(Input::read(file)?.text + "\n")).collect::<Result<_>>()?))
    }

    pub fn read_existing(files: &[PathBuf]) -> Result<Self> {
        Self::read(&files.iter().filter(|file| file.is_file()).cloned().collect::<Vec<_>>())
    }

    /// The files that ssh reads by default.
    pub fn read_usual() -> Result<Self> {
        let own = std::env::home_dir().map(|home| home.join(".ssh/known_hosts"));
        Self::read_existing(&own.into_iter().chain(["/etc/ssh/ssh_known_hosts".into()]).collect::<Vec<_>>())
    }

    /// As in ssh, the lines for the bare name serve for another port that has none of its own. Their keys only vouch: a
    /// different one contradicts nothing, since another server may listen there.
    pub fn lookup(&self, host: &str, port: u16, presented: &HostKey) -> KnownKeys {
        let mut bare = self.lines_for(host);
        if port == SSH_PORT {
            return bare;
        }
        let mut own = self.lines_for(&format!("[{host}]:{port}"));
        own.revoked.append(&mut bare.revoked);
        if own.keys.is_empty() && own.authorities.is_empty() {
            (own.keys, own.authorities) =
                (bare.keys.into_iter().filter(|key| key == presented).collect(), bare.authorities);
        }
        own
    }

    /// Like ssh, this passes over lines that it cannot read.
    fn lines_for(&self, name: &str) -> KnownKeys {
        let mut known = KnownKeys::default();
        let lines = self.0.lines().filter(|line| !line.trim_start().starts_with('#'));
        for entry in lines.flat_map(str::parse::<Entry>).filter(|entry| matches(entry.host_patterns(), name)) {
            let list = match entry.marker() {
                Some(Marker::Revoked) => &mut known.revoked,
                Some(Marker::CertAuthority) => &mut known.authorities,
                None => &mut known.keys,
            };
            let key = HostKey::try_from(entry.public_key().key_data()).ok().filter(|key| !list.contains(key));
            list.extend(key);
        }
        known
    }
}

fn matches(patterns: &HostPatterns, name: &str) -> bool {
    match patterns {
        HostPatterns::HashedName { salt, hash } => {
            hmac::verify(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt), name.as_bytes(), hash).is_ok()
        }
        HostPatterns::Patterns(patterns) => {
            let mut excluded = patterns.iter().filter_map(|pattern| pattern.strip_prefix('!'));
            patterns.iter().any(|pattern| glob(pattern, name)) && !excluded.any(|pattern| glob(pattern, name))
        }
    }
}

/// Whether `name` matches a pattern with `*` and `?`, in any case.
pub fn glob(pattern: &str, name: &str) -> bool {
    if !pattern.contains(['*', '?']) {
        return pattern.eq_ignore_ascii_case(name);
    }
    let expression = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    Regex::new(&format!("(?i)^{expression}$")).is_ok_and(|expression| expression.is_match(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGvFobVPI1nbke0I9rXtPxaVK5W17IFpAQhxMm+uQ1VP";

    fn knows(patterns: &str, host: &str, port: u16) -> bool {
        !KnownHosts(format!("# note\r\nnonsense\r\n{patterns}\t{KEY} comment\r\n"))
            .lookup(host, port, &KEY.parse().unwrap())
            .keys
            .is_empty()
    }

    #[test]
    fn matches_lists_ports_wildcards_and_exclusions_as_ssh_does() {
        assert!(knows("other,Rack1", "rack1", 22));
        assert!(knows("rack1", "rack1", 2222) && knows("[rack1]:2222", "rack1", 2222));
        assert!(!knows("[rack1]:2222", "rack1", 22) && !knows("[rack1]:2222", "rack1", 2223));
        assert!(knows("192.0.2.*", "192.0.2.7", 22) && !knows("192.0.2.?", "192.0.2.77", 22));
        assert!(!knows("192.0.2.*,!192.0.2.7", "192.0.2.7", 22));
        assert!(!knows("@cert-authority *", "rack1", 22) && !knows(" #old,rack1", "rack1", 22));
    }

    #[test]
    fn matches_names_that_ssh_keygen_has_hashed() {
        let hashed = "|1|nTI4N+6x0ffJlDk2fKEYdz86rN8=|BVWQpJ1ZPWscsN2UvtcFDpHMFk0=";
        assert!(knows(hashed, "192.0.2.7", 22) && !knows(hashed, "192.0.2.8", 22));
    }

    #[test]
    fn keeps_revoked_keys_apart() {
        let known = KnownHosts(format!("@revoked * {KEY}")).lookup("rack1", 22, &KEY.parse().unwrap());
        assert_eq!(known, KnownKeys { keys: vec![], revoked: vec![KEY.parse().unwrap()], ..Default::default() });
    }
}
