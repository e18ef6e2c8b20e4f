//! Kubeconfig files.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use secrecy::SecretString;
use serde_json::json;

use crate::{Certificates, Error, Identity};

/// A self-contained kubeconfig whose only context, `<user>@<cluster>`, reaches the URL `server` as `identity`.
pub fn kubeconfig(
    cluster: &str,
    server: &str,
    trusted: &Certificates,
    user: &str,
    identity: &Identity,
) -> Result<SecretString, Error> {
    let context = format!("{user}@{cluster}");
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{
            "name": cluster,
            "cluster": {"server": server, "certificate-authority-data": STANDARD.encode(trusted.pem())},
        }],
        "users": [{
            "name": user,
            "user": {
                "client-certificate-data": STANDARD.encode(identity.certificate.pem()),
                "client-key-data": STANDARD.encode(identity.key.expose_pem()),
            },
        }],
        "contexts": [{"name": context, "context": {"cluster": cluster, "user": user}}],
        "current-context": context,
    });
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let text = serde_saphyr::to_string_with_options(&config, options).map_err(Error::failed("write a kubeconfig"))?;
    Ok(text.into())
}
