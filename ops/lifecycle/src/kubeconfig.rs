//! Hands out a cluster's kubeconfigs.

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::core::Cluster;
use rudderpost_api::secrets::{CERTIFICATE_KEY, PRIVATE_KEY_KEY, Purpose, VALUE_KEY};
use rudderpost_ops_management::Target;
use rudderpost_pki::{Algorithm, Authority, Request, SecretString};
use rudderpost_runtime::secret_value;

/// The administrator's kubeconfig, from the cluster's Secret.
pub async fn stored(target: &Target, cluster: &str) -> Result<Vec<u8>> {
    let secret = secret(target, cluster, Purpose::Kubeconfig, "kubeconfig").await?;
    let name = Purpose::Kubeconfig.secret_name(cluster);
    let kubeconfig = secret_value(&secret, VALUE_KEY).map(<[u8]>::to_vec);
    kubeconfig.with_context(|| format!("Secret {name} has no key {VALUE_KEY:?}, where the kubeconfig belongs"))
}

async fn secret(target: &Target, name: &str, purpose: Purpose, what: &str) -> Result<Secret> {
    let namespace = &target.namespace;
    let Some(secret) = target.api(namespace).get_opt(&purpose.secret_name(name)).await? else {
        target.get::<Cluster>(namespace, name).await?;
        bail!(not_yet(namespace, name, what));
    };
    Ok(secret)
}

fn not_yet(namespace: &str, name: &str, what: &str) -> String {
    format!(
        "Cluster {name} has no {what} yet; `rudderpost describe cluster {name} -n {namespace}` shows what it waits for"
    )
}

/// A kubeconfig with a new certificate for `user`, and the time at which that expires.
pub async fn issue(
    target: &Target,
    name: &str,
    user: &str,
    groups: &[String],
    ttl: SignedDuration,
) -> Result<(SecretString, Timestamp)> {
    let namespace = &target.namespace;
    let endpoint = target.get::<Cluster>(namespace, name).await?.spec.control_plane_endpoint;
    let endpoint =
        endpoint.and_then(|endpoint| endpoint.authority()).with_context(|| not_yet(namespace, name, "endpoint"))?;
    let (ca, ca_name) = (secret(target, name, Purpose::ClusterCa, "CA").await?, Purpose::ClusterCa.secret_name(name));
    let (Some(certificate), Some(key)) = (secret_value(&ca, CERTIFICATE_KEY), secret_value(&ca, PRIVATE_KEY_KEY))
    else {
        bail!(
            "Secret {ca_name} lacks {CERTIFICATE_KEY} or {PRIVATE_KEY_KEY}; ask whoever holds the CA's key to sign a certificate for {user}"
        );
    };
    let cannot_sign = || format!("cannot sign with the CA in Secret {ca_name}");
    let authority = Authority::from_pem(certificate, key).with_context(cannot_sign)?;
    let request = Request::client(user, None).in_groups(groups).valid_for(ttl);
    let identity = authority.issue(&request, Algorithm::EcdsaP256, Timestamp::now()).with_context(cannot_sign)?;
    let server = format!("https://{endpoint}");
    let kubeconfig = rudderpost_pki::kubeconfig(name, &server, authority.certificates(), user, &identity)?;
    Ok((kubeconfig, identity.certificate.not_after()))
}
