//! A service account's authorized key, and the signed request for a token that it makes.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PSS_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use rudderpost_vm::{Credentials, Fault, Result};
use serde::Deserialize;
use serde_json::json;

const KEY: &str = "key.json";
/// The cloud allows an hour.
const VALID_SECONDS: i64 = 1800;
/// For a clock that is ahead of the cloud's.
const BACKDATED_SECONDS: i64 = 60;

#[derive(Deserialize)]
struct File {
    id: String,
    service_account_id: String,
    private_key: String,
}

pub struct Key {
    id: String,
    account: String,
    pair: RsaKeyPair,
}

impl Key {
    pub fn read(credentials: &Credentials) -> Result<Self> {
        let invalid = |what| credentials.invalid(&format!("has a {KEY} {what}; use the file from `yc iam key create`"));
        let file: File = serde_json::from_str(credentials.text(KEY)?.trim_start_matches('\u{feff}'))
            .map_err(|_| invalid("that is not JSON with id, service_account_id and private_key"))?;
        // A line of the cloud's own stands before the PEM.
        let pair = pem::parse(&file.private_key).ok().and_then(|pem| RsaKeyPair::from_pkcs8(pem.contents()).ok());
        Ok(Self {
            id: file.id,
            account: file.service_account_id,
            pair: pair.ok_or_else(|| invalid("without an RSA key"))?,
        })
    }

    /// A JWT for the URL that it is sent to.
    pub fn sign(&self, audience: &str, now: Timestamp) -> Result<String> {
        let issued = now.as_second() - BACKDATED_SECONDS;
        let header = json!({"typ": "JWT", "alg": "PS256", "kid": self.id});
        let claims = json!({"iss": self.account, "aud": audience, "iat": issued, "exp": issued + VALID_SECONDS});
        let message = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.pair.public_modulus_len()];
        let signed = self.pair.sign(&RSA_PSS_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature);
        signed.map_err(|_| Fault::settings("the authorized key cannot sign a token request; create a new key"))?;
        Ok(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}
