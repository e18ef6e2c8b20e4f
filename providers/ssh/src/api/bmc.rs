use rudderpost_api::{apply, model};

use super::SecretRef;

/// A server's baseboard management controller (BMC), reached over Redfish.
#[apply(model)]
#[x_kube(validation = Rule::new("!has(self.caBundle) || !has(self.certificateSHA256)")
    .message("set caBundle or certificateSHA256, not both"))]
pub struct Bmc {
    /// The BMC's URL, such as `https://192.0.2.211`. If the BMC manages several servers, add this server's path:
    /// `https://192.0.2.211/redfish/v1/Systems/1`.
    #[schemars(length(min = 1, max = 512))]
    #[x_kube(validation = Rule::new("self.matches('^https://[^/@?# ]+(/[^?# ]*)?$')")
        .message("give an https:// URL without a user or a query; the password goes into the Secret in credentialsRef"))]
    pub address: String,
    /// The Secret that holds `username` and `password`.
    pub credentials_ref: SecretRef,
    /// The CA certificates, in PEM, that verify the BMC's certificate. The default is the system's trust store.
    #[schemars(length(min = 1, max = 65536))]
    pub ca_bundle: Option<String>,
    /// The SHA-256 fingerprint of the one certificate to accept, whatever its issuer, names and dates. Use it for the
    /// self-signed certificate that most BMCs come with.
    #[serde(rename = "certificateSHA256")]
    #[schemars(length(max = 95))]
    #[x_kube(validation = Rule::new("self.matches('^[0-9A-Fa-f]{2}(:?[0-9A-Fa-f]{2}){31}$')")
        .message("give 64 hexadecimal digits, as `openssl x509 -noout -fingerprint -sha256` prints them"))]
    pub certificate_sha256: Option<String>,
}
