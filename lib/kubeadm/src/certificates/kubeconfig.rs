//! The Secret `<cluster>-kubeconfig`: made once, and made again when it is half spent or no longer fits the cluster.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::core::ObjectMeta;
use rudderpost_api::MetaExt;
use rudderpost_api::secrets::{Purpose, VALUE_KEY};
use rudderpost_pki::{Algorithm, Authority, Certificates, Error, ExposeSecret, Request};
use rudderpost_runtime::{Blocker, Object, metadata, secret_value};

use super::{ClusterSecrets, Content, SecretTask, is_generated, new_secret};

/// Marks a kubeconfig as issued here, and gives the version of that arrangement. Without it, a kubeconfig is renewed
/// only if the cluster's CA signed it, and its server is kept.
const ISSUED: &str = "rudderpost.cluster.x-k8s.io/kubeconfig-format";

#[derive(Debug)]
pub enum Kubeconfig {
    /// Plan again at `renew_at`. A kubeconfig of the user's own has no such time.
    Current {
        renew_at: Option<Timestamp>,
    },
    Issue(Box<SecretTask>),
    /// Only the user can put it right.
    Unusable(Blocker),
}

/// What a kubeconfig with one cluster and one client certificate says.
struct Parsed {
    server: String,
    trusted: Option<Certificates>,
    client: Certificates,
}

impl ClusterSecrets {
    /// The kubeconfig's client certificate, if it has one. Needs `Kubeconfig` to have been observed.
    pub fn kubeconfig_client(&self) -> Option<Certificates> {
        Some(parse(self.found.get(&Purpose::Kubeconfig)?)?.client)
    }

    /// Needs `ClusterCa` and `Kubeconfig` to have been observed. `endpoint` is `host:port`.
    pub fn plan_kubeconfig<K: Object>(
        &self,
        endpoint: &str,
        owner: &K,
        algorithm: Algorithm,
        now: Timestamp,
    ) -> Kubeconfig {
        let mut server = format!("https://{endpoint}");
        let existing = self.found.get(&Purpose::Kubeconfig);
        if let Some(secret) = existing {
            let users_own = Kubeconfig::Current { renew_at: None };
            let is_ours = secret.annotation(ISSUED).is_some();
            let Ok(trusted) = self.certificates(Purpose::ClusterCa) else { return users_own };
            match parse(secret).filter(|old| old.client.verify_signed_by(&trusted).is_ok()) {
                Some(old) if is_generated(secret) => {
                    let (start, end) = (old.client.not_before(), old.client.not_after());
                    let renew_at = start + end.duration_since(start) / 2;
                    let fits = !is_ours || (old.server == server && old.trusted.as_ref() == Some(&trusted));
                    if fits && now < renew_at {
                        return Kubeconfig::Current { renew_at: Some(renew_at) };
                    } else if !is_ours {
                        server = old.server;
                    }
                }
                None if is_ours => {}
                _ => return users_own,
            }
        }
        let authority = match self.authority(Purpose::ClusterCa) {
            Ok(authority) => authority,
            Err(blocker) => return Kubeconfig::Unusable(blocker),
        };
        let mut metadata = self.new_metadata(Purpose::Kubeconfig, owner);
        metadata::set_annotation(&mut metadata, ISSUED, "1");
        let content = Content::Kubeconfig { cluster: self.cluster.clone(), server, authority: authority.into() };
        Kubeconfig::Issue(Box::new(SecretTask { metadata, algorithm, now, content, replaces: existing.cloned() }))
    }
}

fn parse(secret: &Secret) -> Option<Parsed> {
    let file = kube::config::Kubeconfig::from_yaml(str::from_utf8(secret_value(secret, VALUE_KEY)?).ok()?).ok()?;
    let ([cluster], [user]) = (&file.clusters[..], &file.auth_infos[..]) else { return None };
    let (cluster, user) = (cluster.cluster.as_ref()?, user.auth_info.as_ref()?);
    let decode = |data: &Option<String>| Certificates::from_pem(BASE64_STANDARD.decode(data.as_ref()?).ok()?).ok();
    Some(Parsed {
        server: cluster.server.clone()?,
        trusted: decode(&cluster.certificate_authority_data),
        client: decode(&user.client_certificate_data)?,
    })
}

pub(super) fn issue(
    metadata: ObjectMeta,
    cluster: &str,
    server: &str,
    authority: &Authority,
    algorithm: Algorithm,
    now: Timestamp,
) -> Result<Secret, Error> {
    let admin = authority.issue(&Request::client("kubernetes-admin", Some("system:masters")), algorithm, now)?;
    let text =
        rudderpost_pki::kubeconfig(cluster, server, authority.certificates(), &format!("{cluster}-admin"), &admin)?;
    Ok(new_secret(metadata, [(VALUE_KEY, text.expose_secret())]))
}
