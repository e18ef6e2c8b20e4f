use std::fmt;
use std::str::FromStr;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};

use super::Error;
use super::certificate::{SUFFIX, Wire};

/// Key types, best first, each with the signature algorithms that prove it. Certificates are left out: a host would
/// present one in place of the pinned key.
const TYPES: [(&str, &str); 5] = [
    ("ssh-ed25519", "ssh-ed25519"),
    ("ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256"),
    ("ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384"),
    ("ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521"),
    ("ssh-rsa", "rsa-sha2-512,rsa-sha2-256"),
];

/// A host's public key. Its text form is that of OpenSSH's `.pub` files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostKey {
    kind: &'static str,
    blob: Vec<u8>,
}

impl HostKey {
    /// Reads the wire format: length-prefixed fields, of which the first names the type.
    pub(super) fn from_blob(blob: Vec<u8>) -> Result<Self, Error> {
        let fields = Wire(&blob).all_fields().ok_or(Error::InvalidHostKey("it is cut short"))?;
        let (kind, _) = TYPES
            .into_iter()
            .find(|(kind, _)| fields.len() > 1 && fields[0] == kind.as_bytes())
            .ok_or(Error::InvalidHostKey("it is not an Ed25519, ECDSA or RSA public key"))?;
        Ok(Self { kind, blob })
    }

    /// The fingerprint as `ssh-keygen -l` prints it.
    pub fn fingerprint(&self) -> String {
        format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(digest(&SHA256, &self.blob)))
    }

    pub(super) fn blob(&self) -> &[u8] {
        &self.blob
    }

    pub(super) fn certificate_algorithms() -> String {
        Self::algorithms(&[]).split(',').map(|name| format!("{name}{SUFFIX}")).collect::<Vec<_>>().join(",")
    }

    /// The algorithms to offer: those of the pinned keys first, so that a host with several keys presents a pinned
    /// one, and then the others, so that a mismatch can show what the host has instead.
    pub(super) fn algorithms(pinned: &[Self]) -> String {
        let mut types = TYPES;
        types.sort_by_key(|(kind, _)| !pinned.iter().any(|key| key.kind == *kind));
        types.map(|(_, algorithms)| algorithms).join(",")
    }
}

impl FromStr for HostKey {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self, Error> {
        let mut words = line.split_whitespace();
        let (kind, data) = words.next().zip(words.next()).ok_or(Error::InvalidHostKey("it needs a type and data"))?;
        let blob = BASE64_STANDARD.decode(data).map_err(|_| Error::InvalidHostKey("its data is not base64"))?;
        let key = Self::from_blob(blob)?;
        if key.kind == kind { Ok(key) } else { Err(Error::InvalidHostKey("its data is of another type")) }
    }
}

impl fmt::Display for HostKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, BASE64_STANDARD.encode(&self.blob))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ED25519: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGvFobVPI1nbke0I9rXtPxaVK5W17IFpAQhxMm+uQ1VP";
    const ECDSA: &str = "ecdsa-sha2-nistp256 AAAAE2VjZHNhLXNoYTItbmlzdHAyNTYAAAAIbmlzdHAyNTYAAABBBFUMXFwEm7k+hVCcKSWm5mDHEDZiA8pCQQpUvGBUoZNnNP1J6L+9wVEp8778JJQfkEyAQqbeCF4YK3ZZRIiJDX8=";

    #[test]
    fn fingerprints_match_ssh_keygen_and_comments_are_dropped() {
        let key: HostKey = format!("{ED25519} root@rack1-01\n").parse().unwrap();
        assert_eq!(key.fingerprint(), "SHA256:u39HMgP4DJoxmVR5Q0adg5MrI6b5djRFwZ3lI5x10Uc");
        assert_eq!(key.to_string(), ED25519);
    }

    #[test]
    fn refuses_damaged_keys() {
        let mislabelled = ED25519.replace("ssh-ed25519", "ssh-rsa");
        for line in ["", "ssh-ed25519", "ssh-ed25519 !!!", &ED25519[..ED25519.len() - 8], &mislabelled] {
            assert!(matches!(line.parse::<HostKey>(), Err(Error::InvalidHostKey(_))), "{line}");
        }
    }

    #[test]
    fn offers_the_pinned_type_first() {
        assert!(HostKey::algorithms(&[ECDSA.parse().unwrap()]).starts_with("ecdsa-sha2-nistp256,ssh-ed25519,"));
    }
}
