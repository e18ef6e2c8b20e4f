use std::fmt;
use std::str::FromStr;

use ssh_key::public::KeyData;
use ssh_key::{HashAlg, PublicKey};

use super::Error;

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
pub struct HostKey(Box<PublicKey>);

impl HostKey {
    /// Reads the wire format.
    pub(super) fn from_blob(blob: &[u8]) -> Result<Self, Error> {
        let key = PublicKey::from_bytes(blob).map_err(|_| Error::InvalidHostKey("its data is truncated or damaged"))?;
        key.key_data().try_into()
    }

    /// The fingerprint as `ssh-keygen -l` prints it.
    pub fn fingerprint(&self) -> String {
        self.0.fingerprint(HashAlg::Sha256).to_string()
    }

    pub(super) fn certificate_algorithms() -> String {
        const SUFFIX: &str = "-cert-v01@openssh.com";
        Self::algorithms(&[]).replace(',', &format!("{SUFFIX},")) + SUFFIX
    }

    /// The algorithms to offer: those of the pinned keys first, so that a host with several keys presents a pinned
    /// one, and then the others, so that a mismatch can show what the host has instead.
    pub(super) fn algorithms(pinned: &[Self]) -> String {
        let mut types = TYPES;
        types.sort_by_key(|(kind, _)| !pinned.iter().any(|key| key.0.algorithm().as_str() == *kind));
        types.map(|(_, algorithms)| algorithms).join(",")
    }
}

impl TryFrom<&KeyData> for HostKey {
    type Error = Error;

    fn try_from(key: &KeyData) -> Result<Self, Error> {
        match key {
            KeyData::Ed25519(_) | KeyData::Ecdsa(_) | KeyData::Rsa(_) => Ok(Self(Box::new(key.clone().into()))),
            _ => Err(Error::InvalidHostKey("it is not an Ed25519, ECDSA or RSA public key")),
        }
    }
}

impl FromStr for HostKey {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self, Error> {
        // ssh takes any white space between the fields, and ssh-key only one space.
        let mut words = line.split_whitespace();
        let (kind, data) = words.next().zip(words.next()).ok_or(Error::InvalidHostKey("it needs a type and data"))?;
        let invalid = |_| Error::InvalidHostKey("its data is truncated, not base64, or of another key type");
        PublicKey::from_openssh(&format!("{kind} {data}")).map_err(invalid)?.key_data().try_into()
    }
}

impl fmt::Display for HostKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.to_openssh().map_err(|_| fmt::Error)?)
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
        assert_eq!(ED25519.replace(' ', " \t").parse(), Ok(key));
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
