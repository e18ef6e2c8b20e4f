use std::path::PathBuf;

use k8s_openapi::api::core::v1::Secret;
use secrecy::SecretString;

use super::{AuthMethod, Certificate, Error, Target};

/// What logs a user in and lets it become root. `Debug` shows none of it.
#[derive(Clone, Debug, Default)]
pub struct Credentials {
    pub private_key: Option<SecretString>,
    pub passphrase: Option<SecretString>,
    /// For `private_key`, as in a `-cert.pub` file.
    pub certificate: Option<SecretString>,
    pub password: Option<SecretString>,
    pub sudo_password: Option<SecretString>,
    pub bastion_private_key: Option<SecretString>,
    pub bastion_passphrase: Option<SecretString>,
    pub bastion_certificate: Option<SecretString>,
    pub bastion_password: Option<SecretString>,
    /// The sockets of ssh-agents, for a command that has yet to store a key. No Secret can name one.
    pub agent: Option<PathBuf>,
    pub bastion_agent: Option<PathBuf>,
    /// What logs in to each bastion of a chain, first one first, until one key does for all. No Secret holds these.
    pub hop_proofs: Vec<AuthMethod>,
    /// The name of the Secret that all this was read from.
    pub secret: Option<String>,
}

impl Credentials {
    pub const PRIVATE_KEY: &str = "ssh-privatekey";
    pub const PASSPHRASE: &str = "passphrase";
    pub const CERTIFICATE: &str = "ssh-certificate";
    pub const BASTION_CERTIFICATE: &str = "bastion-ssh-certificate";
    pub const PASSWORD: &str = "password";
    pub const SUDO_PASSWORD: &str = "sudo-password";
    pub const BASTION_PRIVATE_KEY: &str = "bastion-ssh-privatekey";
    pub const BASTION_PASSPHRASE: &str = "bastion-passphrase";
    pub const BASTION_PASSWORD: &str = "bastion-password";

    pub fn from_secret(secret: &Secret) -> Result<Self, Error> {
        let name = secret.metadata.name.as_deref().unwrap_or_default();
        let invalid = |problem: String| Error::InvalidCredentials(format!("Secret {name} {problem}"));
        let text = |key: &str| {
            let written = secret.string_data.as_ref().and_then(|data| data.get(key)).map(String::as_bytes);
            let stored = secret.data.as_ref().and_then(|data| data.get(key)).map(|value| value.0.as_slice());
            match str::from_utf8(written.or(stored).unwrap_or_default()) {
                // Files and `echo` end a value with a newline that is no part of it.
                Ok(text) if !text.contains('\0') => Ok(text.trim_end_matches(['\r', '\n'])),
                _ => Err(invalid(format!("has a value that is not text in its key {key}. Correct the value"))),
            }
        };
        let line = |key: &str| match text(key)? {
            "" => Ok(None),
            text if text.contains('\n') => {
                Err(invalid(format!("has several lines in its key {key}. Give that key a single line")))
            }
            text => Ok(Some(text.into())),
        };

        let key = |key: &str| match text(key)?.trim_start_matches('\u{feff}').trim() {
            "" => Ok(None),
            pem if pem.contains("PRIVATE KEY-----") => Ok(Some(format!("{}\n", pem.replace("\r\n", "\n")).into())),
            _ => Err(invalid(format!("has no OpenSSH or PEM private key in {key}. Use the file without .pub"))),
        };

        let certificate = |key: &str| match text(key)?.trim() {
            "" => Ok(None),
            line if line.parse::<Certificate>().is_ok() => Ok(Some(line.into())),
            _ => Err(invalid(format!("has no OpenSSH certificate in {key}. Use the file that ends in -cert.pub"))),
        };

        let credentials = Self {
            certificate: certificate(Self::CERTIFICATE)?,
            bastion_certificate: certificate(Self::BASTION_CERTIFICATE)?,
            private_key: key(Self::PRIVATE_KEY)?,
            passphrase: line(Self::PASSPHRASE)?,
            password: line(Self::PASSWORD)?,
            sudo_password: line(Self::SUDO_PASSWORD)?,
            bastion_private_key: key(Self::BASTION_PRIVATE_KEY)?,
            bastion_passphrase: line(Self::BASTION_PASSPHRASE)?,
            bastion_password: line(Self::BASTION_PASSWORD)?,
            secret: secret.metadata.name.clone(),
            ..Self::default()
        };
        if credentials.private_key.is_none() && credentials.password.is_none() {
            return Err(invalid(format!("has neither {} nor {}. Add one", Self::PRIVATE_KEY, Self::PASSWORD)));
        }
        Ok(credentials)
    }

    /// What logs in to the host, in the order to try.
    pub fn proofs(&self) -> Vec<AuthMethod> {
        let others = [self.password.clone().map(AuthMethod::Password), self.agent.clone().map(AuthMethod::Agent)];
        self.login_key().into_iter().chain(others.into_iter().flatten()).collect()
    }

    /// What logs in to the bastion. A signature gives nothing away, so the host's key may stand in. Its password
    /// never does: the bastion could log in to the host with it.
    pub fn bastion_proofs(&self) -> Result<Vec<AuthMethod>, Error> {
        let names = (Self::BASTION_PRIVATE_KEY, Self::BASTION_PASSPHRASE);
        let key = self.key(&self.bastion_private_key, &self.bastion_passphrase, &self.bastion_certificate, names);
        let own = [
            key,
            self.bastion_password.clone().map(AuthMethod::Password),
            self.bastion_agent.clone().map(AuthMethod::Agent),
        ];
        let own: Vec<_> = own.into_iter().flatten().collect();
        if !own.is_empty() {
            return Ok(own);
        }
        let missing = || {
            let (secret, key, password) = (self.origin(), Self::BASTION_PRIVATE_KEY, Self::BASTION_PASSWORD);
            format!(
                "{secret} has only the host's password, which is never sent to the bastion. Add {key} or {password}"
            )
        };
        Ok(vec![self.login_key().ok_or_else(|| Error::InvalidCredentials(missing()))?])
    }

    /// A chain gets no stored password: one bastion could log in to the next with it.
    pub(super) fn proofs_for_hop(&self, hop: &Target, is_chain: bool) -> Result<Vec<AuthMethod>, Error> {
        if let Some(own) = self.hop_proofs.get(hop.hops().len()) {
            return Ok(vec![own.clone()]);
        }
        let mut proofs = self.bastion_proofs()?;
        proofs.retain(|proof| !is_chain || !matches!(proof, AuthMethod::Password(_)));
        let missing = || format!("a chain of bastions needs {} in {}", Self::BASTION_PRIVATE_KEY, self.origin());
        if proofs.is_empty() { Err(Error::InvalidCredentials(missing())) } else { Ok(proofs) }
    }

    fn login_key(&self) -> Option<AuthMethod> {
        self.key(&self.private_key, &self.passphrase, &self.certificate, (Self::PRIVATE_KEY, Self::PASSPHRASE))
    }

    fn key(
        &self,
        key: &Option<SecretString>,
        passphrase: &Option<SecretString>,
        certificate: &Option<SecretString>,
        (key_name, passphrase_name): (&str, &str),
    ) -> Option<AuthMethod> {
        let secret = self.origin();
        let unreadable = format!(
            "the private key in {key_name} of {secret} cannot be read. If it is encrypted, give its passphrase in the \
             key {passphrase_name}"
        );
        let (passphrase, certificate) = (passphrase.clone(), certificate.clone());
        Some(AuthMethod::Key { key: key.clone()?, passphrase, certificate, unreadable })
    }

    fn origin(&self) -> String {
        self.secret.as_ref().map_or("the Secret".into(), |name| format!("Secret {name}"))
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;
    use serde_json::json;

    use super::*;

    fn read(data: serde_json::Value) -> Result<Credentials, Error> {
        Credentials::from_secret(
            &serde_json::from_value(json!({"metadata": {"name": "k"}, "stringData": data})).unwrap(),
        )
    }

    #[test]
    fn drops_a_final_newline_and_never_prints_a_value() {
        let credentials = read(json!({"password": " hunter2 \r\n"})).unwrap();
        assert!(!format!("{credentials:?}").contains("hunter2"));
        assert_eq!(credentials.password.unwrap().expose_secret(), " hunter2 ");
    }

    #[test]
    fn the_bastion_gets_its_own_credentials_or_the_hosts_key_and_never_its_password() {
        let offered = |data| {
            let show = |proof: &AuthMethod| match proof {
                AuthMethod::Key { key: text, .. } | AuthMethod::Password(text) => {
                    text.expose_secret().trim().to_owned()
                }
                AuthMethod::Agent(_) => "agent".to_owned(),
            };
            read(data).unwrap().bastion_proofs().map(|proofs| proofs.iter().map(show).collect::<Vec<_>>())
        };
        let (a, b) = ("a PRIVATE KEY-----", "b PRIVATE KEY-----");
        assert_eq!(offered(json!({"ssh-privatekey": a, "password": "p"})).unwrap(), [a]);
        assert_eq!(offered(json!({"ssh-privatekey": a, "bastion-ssh-privatekey": b})).unwrap(), [b]);
        assert_eq!(offered(json!({"ssh-privatekey": a, "bastion-password": "q"})).unwrap(), ["q"]);
        assert!(offered(json!({"password": "p"})).unwrap_err().to_string().contains("Secret k has only"));
    }

    #[test]
    fn names_the_key_that_is_wrong() {
        for (data, expected) in [
            (json!({"id_rsa": "x"}), "neither ssh-privatekey nor password"),
            (json!({"ssh-privatekey": "ssh-ed25519 AAAA"}), "no OpenSSH or PEM private key"),
            (json!({"password": "x", "sudo-password": "x\nreboot"}), "several lines in its key sudo-password"),
        ] {
            assert!(read(data).unwrap_err().to_string().contains(expected), "{expected}");
        }
    }
}
