//! The token server of a registry, as Distribution's specification of token authentication describes it.

use std::collections::HashMap;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::Url;
use rudderpost_pki::{Algorithm, Authority, Request};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use crate::Registry;

pub const SERVICE: &str = "registry";
pub const ISSUER: &str = "tokens";

/// Grants the registry's one user whatever is asked for, in a token that `authority` vouches for.
pub fn router(authority: &Authority) -> Router {
    let signer = authority.issue(&Request::server(ISSUER, [ISSUER]), Algorithm::EcdsaP256, jiff::Timestamp::now());
    let signer = signer.expect("a certificate");
    let certificate = CertificateDer::from_pem_slice(signer.certificate.pem().as_bytes()).expect("PEM");
    let key = PrivateKeyDer::from_pem_slice(signer.key.expose_pem().as_bytes()).expect("PEM").secret_der().to_vec();
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", Registry::USER, Registry::PASSWORD)));
    let issue = async move |uri: Uri, headers: HeaderMap| {
        if headers.get(header::AUTHORIZATION).is_none_or(|given| *given != login) {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let query: HashMap<_, _> =
            Url::parse(&format!("http://tokens{uri}")).expect("a URL").query_pairs().into_owned().collect();
        let name = query.get("scope").and_then(|scope| scope.split(':').nth(1));
        let now = jiff::Timestamp::now().as_second();
        let access = [json!({"type": "repository", "name": name, "actions": ["pull"]})];
        let claims =
            json!({"iss": ISSUER, "aud": query.get("service"), "nbf": now - 5, "exp": now + 60, "access": access});
        let head = json!({"typ": "JWT", "alg": "ES256", "x5c": [BASE64_STANDARD.encode(&certificate)]});
        let signed = [head, claims].map(|part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let key = EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_FIXED_SIGNING, &key).expect("a key");
        let signature = key.sign(&SystemRandom::new(), signed.as_bytes()).expect("a signature");
        Ok(json!({"token": format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)), "expires_in": 60})
            .to_string())
    };
    // Clients that try OAuth's POST first go on to GET after a 405.
    Router::new().route("/token", axum::routing::get(issue))
}
