//! Which Secret holds each host's credentials. One that exists is never changed: other hosts may rely on it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use aws_lc_rs::digest::{SHA256, digest};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use rudderpost_api::{MetaExt, labels};
use rudderpost_ssh::transport::Credentials;
use secrecy::ExposeSecret;

type Data = BTreeMap<String, ByteString>;

/// The Secrets that have been read, and those that are to be created.
#[derive(Default)]
pub struct Secrets {
    /// `None` without a management cluster, where every name is free.
    api: Option<Api<Secret>>,
    known: BTreeMap<String, Option<Secret>>,
    pub new: Vec<Secret>,
}

impl Secrets {
    pub fn new(api: Option<Api<Secret>>) -> Self {
        Self { api, ..Self::default() }
    }

    async fn get(&mut self, name: &str) -> Result<Option<&Secret>> {
        if let Some(api) = self.api.as_ref().filter(|_| !self.known.contains_key(name)) {
            let secret = api.get_opt(name).await.with_context(|| format!("cannot read Secret {name}"))?;
            self.known.insert(name.to_owned(), secret);
        }
        Ok(self.known.get(name).and_then(Option::as_ref))
    }

    /// What the Secret holds, if it exists.
    pub async fn read(&mut self, name: &str) -> Result<Option<Credentials>> {
        let secret = self.get(name).await?;
        if secret.is_some_and(MetaExt::is_deleting) {
            bail!("Secret {name} is being deleted; wait until it is gone, or choose another name with --secret");
        }
        Ok(secret.map(Credentials::from_secret).transpose()?)
    }

    pub fn add(&mut self, name: &str, credentials: &Credentials) {
        let mut secret = Secret { data: Some(data(credentials)), ..Default::default() };
        secret.metadata.name = Some(name.to_owned());
        secret.metadata.labels = Some([(labels::MOVE.into(), String::new())].into());
        self.known.insert(name.to_owned(), Some(secret.clone()));
        self.new.push(secret);
    }

    /// The name of a Secret with these credentials for `host`: `chosen` if given, else one that is in use already, else
    /// a new one.
    pub async fn place(&mut self, credentials: &Credentials, chosen: Option<&str>, host: &str) -> Result<String> {
        let wanted = data(credentials);
        let holds = |secret: &Secret| {
            !secret.is_deleting() && Credentials::from_secret(secret).is_ok_and(|stored| data(&stored) == wanted)
        };
        let mut in_use = credentials.secret.iter().chain(self.known.keys());
        if chosen.is_none()
            && let Some(name) = in_use.find(|name| self.known.get(*name).and_then(Option::as_ref).is_some_and(holds))
        {
            return Ok(name.clone());
        }
        let mut name = chosen.map_or_else(|| default_name(&wanted, host), str::to_owned);
        for number in 2.. {
            match self.get(&name).await? {
                None => self.add(&name, credentials),
                Some(secret) if holds(secret) => {}
                Some(_) if chosen.is_some() => bail!("{}", conflict(&name)),
                Some(_) => {
                    name = format!("{}-{number}", default_name(&wanted, host));
                    continue;
                }
            }
            break;
        }
        Ok(name)
    }
}

pub fn conflict(name: &str) -> String {
    format!(
        "Secret {name} holds another key or password, which hosts may rely on; leave --secret out, or choose another name"
    )
}

fn data(credentials: &Credentials) -> Data {
    let entries = [
        (Credentials::PRIVATE_KEY, &credentials.private_key),
        (Credentials::PASSPHRASE, &credentials.passphrase),
        (Credentials::CERTIFICATE, &credentials.certificate),
        (Credentials::BASTION_CERTIFICATE, &credentials.bastion_certificate),
        (Credentials::PASSWORD, &credentials.password),
        (Credentials::SUDO_PASSWORD, &credentials.sudo_password),
        (Credentials::BASTION_PRIVATE_KEY, &credentials.bastion_private_key),
        (Credentials::BASTION_PASSPHRASE, &credentials.bastion_passphrase),
        (Credentials::BASTION_PASSWORD, &credentials.bastion_password),
    ];
    let entries = entries.into_iter().filter_map(|(key, value)| Some((key, value.as_ref()?.expose_secret())));
    let mut data: Data = entries.map(|(key, value)| (key.to_owned(), ByteString(value.into()))).collect();
    // The host's key serves for the bastion by default.
    if data.get(Credentials::PRIVATE_KEY) == data.get(Credentials::BASTION_PRIVATE_KEY)
        && data.get(Credentials::CERTIFICATE) == data.get(Credentials::BASTION_CERTIFICATE)
        && credentials.bastion_password.is_none()
    {
        data.retain(|key, _| !key.starts_with("bastion-"));
    }
    data
}

/// A name shows in every SSHHost. So it may come from a hash of keys, but never of a password, which could be guessed.
fn default_name(data: &Data, host: &str) -> String {
    if data.keys().any(|key| key.ends_with("password")) {
        let host: String = host.chars().take(200).collect();
        return format!("ssh-login-{}", host.trim_end_matches(['-', '.']));
    }
    let keys = [Credentials::PRIVATE_KEY, Credentials::BASTION_PRIVATE_KEY].into_iter().filter_map(|key| data.get(key));
    let keys: Vec<u8> = keys.flat_map(|key| key.0.clone()).collect();
    format!("ssh-key-{}", hex::encode(&digest(&SHA256, &keys).as_ref()[..4]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(key: &str, sudo: Option<&str>) -> Credentials {
        let private_key = Some(format!("{key} PRIVATE KEY-----\n").into());
        Credentials { private_key, sudo_password: sudo.map(Into::into), ..Default::default() }
    }

    #[tokio::test]
    async fn hosts_share_a_secret_only_if_all_in_it_is_the_same() {
        let mut secrets = Secrets::default();
        let plain = secrets.place(&login("a", None), None, "h1").await.unwrap();
        let with_bastion = Credentials { bastion_private_key: login("a", None).private_key, ..login("a", None) };
        assert_eq!(secrets.place(&with_bastion, None, "h2").await.unwrap(), plain);
        assert_ne!(secrets.place(&login("b", None), None, "h3").await.unwrap(), plain);
        for (sudo, host, name) in
            [("x", "h4", "ssh-login-h4"), ("x", "h5", "ssh-login-h4"), ("y", "h4", "ssh-login-h4-2")]
        {
            assert_eq!(secrets.place(&login("a", Some(sudo)), None, host).await.unwrap(), name);
        }
        assert!(secrets.place(&login("b", None), Some(&plain), "h6").await.is_err());
        assert_eq!(secrets.new.len(), 4);
    }
}
