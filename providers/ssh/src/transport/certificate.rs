//! OpenSSH's certificates, in the format of its PROTOCOL.certkeys. libssh2 passes them on, but checks none.
//!
//! `ssh_key::Certificate` refuses some that ssh-keygen writes: with an extension given twice, or with an ID or a
//! principal that is not UTF-8. So the fields are read here, one by one, with ssh-key's decoders.

use std::str::FromStr;

use aws_lc_rs::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use ssh_key::certificate::CertType;
use ssh_key::encoding::{Decode, Decoder};
use ssh_key::public::KeyData;
use ssh_key::{Algorithm, EcdsaCurve, HashAlg, PublicKey, Signature};

use super::HostKey;

pub struct Certificate {
    /// The key that it vouches for.
    pub key: HostKey,
    /// `None` for never.
    pub expires: Option<Timestamp>,
    /// As in a `-cert.pub` file.
    pub line: String,
    begins: u64,
    is_for_host: bool,
    has_critical_options: bool,
    principals: Vec<Vec<u8>>,
    /// The certificate authority. `None` unless its signature is valid.
    pub signer: Option<HostKey>,
}

impl Certificate {
    pub(super) fn from_blob(blob: &[u8]) -> Option<Self> {
        let wire = &mut Decoder::from_bytes(blob).ok()?;
        let kind = String::decode(wire).ok()?;
        let _nonce = wire.drain_prefixed().ok()?;
        let key = KeyData::decode_as(wire, Algorithm::new_certificate(&kind).ok()?).ok()?;
        let (_serial, purpose, _id) =
            (u64::decode(wire).ok()?, CertType::decode(wire).ok()?, wire.drain_prefixed().ok()?);
        let principals = strings(&Vec::<u8>::decode(wire).ok()?)?;
        let (begins, ends) = (u64::decode(wire).ok()?, u64::decode(wire).ok()?);
        let [critical_options, _extensions, _reserved, signer] = [(); 4].map(|()| Vec::<u8>::decode(wire).ok());
        let (signed, signature) = (&blob[..blob.len() - wire.remaining_len()], Vec::<u8>::decode(wire).ok()?);
        let signer =
            PublicKey::from_bytes(&signer?).ok().filter(|it| verify(it.key_data(), signed, &signature).is_some());
        Some(Self {
            key: HostKey::try_from(&key).ok()?,
            expires: i64::try_from(ends).ok().and_then(|second| Timestamp::from_second(second).ok()),
            line: format!("{kind} {}", BASE64_STANDARD.encode(blob)),
            begins,
            is_for_host: purpose == CertType::Host,
            has_critical_options: !critical_options?.is_empty(),
            principals,
            signer: signer.and_then(|signer| signer.key_data().try_into().ok()),
        })
    }

    /// Makes ssh's checks of a host's certificate. The error completes the sentence "its certificate …".
    pub fn check_for_host(&self, name: &str, authorities: &[HostKey], now: Timestamp) -> Result<(), String> {
        let is_named = self.principals.iter().any(|principal| principal.eq_ignore_ascii_case(name.as_bytes()));
        Err(match self.expires {
            _ if !self.signer.as_ref().is_some_and(|signer| authorities.contains(signer)) => {
                "is not signed by a @cert-authority that known_hosts trusts for it".into()
            }
            _ if !self.is_for_host || self.has_critical_options => {
                "is not a host certificate, or has critical options".into()
            }
            _ if !is_named && !self.principals.is_empty() => format!("does not name {name}"),
            _ if self.begins > now.as_second().unsigned_abs() => "is not valid yet".into(),
            Some(expires) if expires <= now => format!("expired at {expires}"),
            _ => return Ok(()),
        })
    }
}

/// A line of a `-cert.pub` file.
impl FromStr for Certificate {
    type Err = ();

    fn from_str(line: &str) -> Result<Self, ()> {
        let blob = line.split_whitespace().nth(1).and_then(|data| BASE64_STANDARD.decode(data).ok());
        blob.and_then(|blob| Self::from_blob(&blob)).ok_or(())
    }
}

/// Splits a sequence of length-prefixed byte strings.
fn strings(bytes: &[u8]) -> Option<Vec<Vec<u8>>> {
    let wire = &mut Decoder::from_bytes(bytes).ok()?;
    std::iter::from_fn(|| (!wire.is_finished()).then(|| Vec::<u8>::decode(wire).ok())).collect()
}

/// As in ssh, a signature by RSA with SHA-1 does not count.
fn verify(signer: &KeyData, signed: &[u8], signature: &[u8]) -> Option<()> {
    fn unsigned(number: &[u8]) -> &[u8] {
        &number[number.iter().take_while(|byte| **byte == 0).count()..]
    }
    let wire = &mut Decoder::from_bytes(signature).ok()?;
    let signature = Signature::decode(wire).ok().filter(|_| wire.is_finished())?;
    match (signer, signature.algorithm()) {
        (KeyData::Ed25519(key), Algorithm::Ed25519) => {
            UnparsedPublicKey::new(&signature::ED25519, key.0).verify(signed, signature.as_bytes()).ok()
        }
        (KeyData::Rsa(key), Algorithm::Rsa { hash }) => {
            let padding = match hash? {
                HashAlg::Sha256 => &signature::RSA_PKCS1_2048_8192_SHA256,
                HashAlg::Sha512 => &signature::RSA_PKCS1_2048_8192_SHA512,
                _ => return None,
            };
            let key = RsaPublicKeyComponents { n: unsigned(key.n().as_bytes()), e: unsigned(key.e().as_bytes()) };
            key.verify(padding, signed, signature.as_bytes()).ok()
        }
        (KeyData::Ecdsa(key), Algorithm::Ecdsa { curve }) if curve == key.curve() => {
            let (algorithm, size) = match curve {
                EcdsaCurve::NistP256 => (&signature::ECDSA_P256_SHA256_FIXED, 32_usize),
                EcdsaCurve::NistP384 => (&signature::ECDSA_P384_SHA384_FIXED, 48),
                EcdsaCurve::NistP521 => (&signature::ECDSA_P521_SHA512_FIXED, 66),
            };
            let mut fixed = Vec::new();
            for number in strings(signature.as_bytes())?.iter().map(|number| unsigned(number)) {
                fixed.extend(std::iter::repeat_n(&0, size.checked_sub(number.len())?).chain(number));
            }
            UnparsedPublicKey::new(algorithm, key.as_sec1_bytes()).verify(signed, &fixed).ok()
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// A key of this type, signed by a CA of the same type: the certificate's line, the key and the CA.
    fn signed(type_: &str, flags: &str) -> (String, HostKey, HostKey) {
        let folder = tempfile::tempdir().unwrap();
        for arguments in
            [format!("-f ca -N  -t {type_}"), format!("-f key -N  -t {type_}"), format!("-s ca -I id {flags} key.pub")]
        {
            let mut keygen = Command::new("ssh-keygen");
            assert!(keygen.arg("-q").args(arguments.split(' ')).current_dir(&folder).status().unwrap().success());
        }
        let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
        (read("key-cert.pub"), read("key.pub").parse().unwrap(), read("ca.pub").parse().unwrap())
    }

    #[test]
    fn takes_what_ssh_keygen_has_signed_and_nothing_that_was_changed_since() {
        for type_ in ["ed25519", "ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521", "rsa -b 2048"] {
            let (line, key, authority) = signed(type_, "-h -n other,rack1");
            let (certificate, trusted): (Certificate, _) = (line.parse().unwrap(), [authority]);
            assert_eq!(
                (certificate.check_for_host("rack1", &trusted, Timestamp::now()), certificate.key),
                (Ok(()), key)
            );
            let mut blob = BASE64_STANDARD.decode(line.split(' ').nth(1).unwrap()).unwrap();
            let name = blob.windows(5).position(|bytes| bytes == b"rack1").unwrap();
            blob[name + 4] = b'2';
            let forged = Certificate::from_blob(&blob).unwrap().check_for_host("rack2", &trusted, Timestamp::now());
            assert!(forged.unwrap_err().contains("not signed"), "{type_}");
        }
    }

    #[test]
    fn reads_a_certificate_with_a_repeated_extension() {
        let (line, key, authority) = signed("ed25519", "-O extension:permit-pty");
        let certificate: Certificate = line.parse().unwrap();
        assert_eq!((certificate.key, certificate.signer), (key, Some(authority)));
    }

    #[test]
    fn a_signature_with_sha_1_does_not_count() {
        for (algorithm, counts) in [("ssh-rsa", false), ("rsa-sha2-256", true)] {
            let (line, ..) = signed("rsa -b 2048", &format!("-h -t {algorithm}"));
            assert_eq!(line.parse::<Certificate>().unwrap().signer.is_some(), counts);
        }
    }

    #[test]
    fn refuses_what_ssh_refuses() {
        for (flags, cause) in [
            ("-n rack1", "not a host certificate"),
            ("-h -n rack2", "does not name rack1"),
            ("-h -V -2d:-1d", "expired"),
            ("-h -V +1d:+2d", "not valid yet"),
        ] {
            let (line, key, authority) = signed("ed25519", flags);
            let check =
                |trusted| line.parse::<Certificate>().unwrap().check_for_host("rack1", &[trusted], Timestamp::now());
            assert!(check(authority).unwrap_err().contains(cause), "{flags}");
            assert!(check(key).unwrap_err().contains("not signed"));
        }
    }
}
