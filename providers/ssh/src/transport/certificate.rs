//! OpenSSH's certificates, in the format of its PROTOCOL.certkeys. libssh2 passes them on, but checks none.

use std::str::FromStr;

use aws_lc_rs::signature::{
    RsaPublicKeyComponents, UnparsedPublicKey, {self},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;

use super::HostKey;

pub(super) const SUFFIX: &str = "-cert-v01@openssh.com";
const FOR_HOSTS: u32 = 2;

/// What is left to read of SSH's wire format.
pub(super) struct Wire<'a>(pub &'a [u8]);

impl<'a> Wire<'a> {
    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn field(&mut self) -> Option<&'a [u8]> {
        let length = u32::from_be_bytes(self.bytes()?);
        self.0.split_off(..length as usize)
    }

    pub fn all_fields(mut self) -> Option<Vec<&'a [u8]>> {
        let mut fields = Vec::new();
        while !self.0.is_empty() {
            fields.push(self.field()?);
        }
        Some(fields)
    }
}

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
    /// `None` unless it has really signed this.
    pub signer: Option<HostKey>,
}

impl Certificate {
    pub(super) fn from_blob(blob: &[u8]) -> Option<Self> {
        let mut wire = Wire(blob);
        let kind = str::from_utf8(wire.field()?).ok()?.strip_suffix(SUFFIX)?;
        let _nonce = wire.field()?;
        let mut key = Vec::new();
        for field in
            [Some(kind.as_bytes()), wire.field()].into_iter().chain((kind != "ssh-ed25519").then(|| wire.field()))
        {
            key.extend(u32::try_from(field?.len()).ok()?.to_be_bytes().iter().chain(field?));
        }
        let (_serial, purpose, _id) = (wire.bytes::<8>()?, u32::from_be_bytes(wire.bytes()?), wire.field()?);
        let principals = Wire(wire.field()?).all_fields()?.into_iter().map(Into::into).collect();
        let (begins, ends) = (u64::from_be_bytes(wire.bytes()?), u64::from_be_bytes(wire.bytes()?));
        let (critical_options, _extensions, _reserved) = (wire.field()?, wire.field()?, wire.field()?);
        let signer = HostKey::from_blob(wire.field()?.into()).ok();
        let (signed, signature) = (&blob[..blob.len() - wire.0.len()], wire.field()?);
        Some(Self {
            key: HostKey::from_blob(key).ok()?,
            expires: i64::try_from(ends).ok().and_then(|second| Timestamp::from_second(second).ok()),
            line: format!("{kind}{SUFFIX} {}", BASE64_STANDARD.encode(blob)),
            begins,
            is_for_host: purpose == FOR_HOSTS,
            has_critical_options: !critical_options.is_empty(),
            principals,
            signer: signer.filter(|signer| verify(signer, signed, signature).is_some()),
        })
    }

    /// Makes ssh's checks of a host's certificate. The error completes the sentence "its certificate …".
    pub fn check_for_host(&self, name: &str, authorities: &[HostKey], now: Timestamp) -> Result<(), String> {
        let is_named = self.principals.iter().any(|principal| principal.eq_ignore_ascii_case(name.as_bytes()));
        Err(match self.expires {
            _ if !self.signer.as_ref().is_some_and(|signer| authorities.contains(signer)) => {
                "is not signed by a @cert-authority that known_hosts trusts for it".into()
            }
            _ if !self.is_for_host || self.has_critical_options => "is not a host's".into(),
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

/// As in ssh, a signature by RSA with SHA-1 does not count.
fn verify(signer: &HostKey, signed: &[u8], signature: &[u8]) -> Option<()> {
    fn unsigned(number: &[u8]) -> &[u8] {
        &number[number.iter().take_while(|byte| **byte == 0).count()..]
    }
    let [algorithm, signature] = Wire(signature).all_fields()?[..] else { return None };
    let ecdsa = |curve: &'static signature::EcdsaVerificationAlgorithm, size: usize, point: &[u8]| {
        let mut fixed = Vec::new();
        for number in Wire(signature).all_fields()?.into_iter().map(unsigned) {
            fixed.extend(std::iter::repeat_n(&0, size.checked_sub(number.len())?).chain(number));
        }
        UnparsedPublicKey::new(curve, point).verify(signed, &fixed).ok()
    };
    let rsa = |padding, e, n| {
        RsaPublicKeyComponents { n: unsigned(n), e: unsigned(e) }.verify(padding, signed, signature).ok()
    };
    match (&Wire(signer.blob()).all_fields()?[..], algorithm) {
        ([b"ssh-ed25519", key], b"ssh-ed25519") => {
            UnparsedPublicKey::new(&signature::ED25519, key).verify(signed, signature).ok()
        }
        ([b"ssh-rsa", e, n], b"rsa-sha2-256") => rsa(&signature::RSA_PKCS1_2048_8192_SHA256, e, n),
        ([b"ssh-rsa", e, n], b"rsa-sha2-512") => rsa(&signature::RSA_PKCS1_2048_8192_SHA512, e, n),
        ([_, b"nistp256", point], b"ecdsa-sha2-nistp256") => ecdsa(&signature::ECDSA_P256_SHA256_FIXED, 32, point),
        ([_, b"nistp384", point], b"ecdsa-sha2-nistp384") => ecdsa(&signature::ECDSA_P384_SHA384_FIXED, 48, point),
        ([_, b"nistp521", point], b"ecdsa-sha2-nistp521") => ecdsa(&signature::ECDSA_P521_SHA512_FIXED, 66, point),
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
    fn refuses_what_ssh_refuses() {
        for (flags, cause) in [
            ("-n rack1", "not a host's"),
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
