//! The login for a private repository.

use std::path::PathBuf;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Input;
use crate::fault::Fault;
use crate::scratch::Scratch;

#[derive(Clone, Default)]
pub struct Credentials(pub Option<Arc<Input>>);

impl Credentials {
    fn text(&self, key: &str) -> Option<&str> {
        // `kubectl create secret --from-file` keeps a file's last newline.
        Some(std::str::from_utf8(self.0.as_ref()?.data.get(key)?).ok()?.trim_end_matches(['\r', '\n']))
    }

    fn lacks(&self, keys: &str) -> Fault {
        let subject = self.0.as_ref().map_or("set credentialsRef to a Secret, which".into(), |secret| secret.title());
        Fault::new("InvalidCredentials", format!("{subject} needs the keys {keys}"))
    }

    pub fn digest(&self) -> String {
        crate::digest(serde_json::json!(self.0.as_ref().map(|secret| &secret.data)))
    }

    /// User name and password, if there are any.
    pub fn login(&self) -> Result<Option<(&str, &str)>, Fault> {
        match (self.text("username"), self.text("password")) {
            (Some(user), Some(password)) => Ok(Some((user, password))),
            (None, None) if self.0.is_none() || self.text("ca.crt").is_some() => Ok(None),
            _ => Err(self.lacks("username and password, or ca.crt")),
        }
    }

    /// The login as HTTP writes it.
    pub fn basic(&self) -> Result<Option<String>, Fault> {
        Ok(self.login()?.map(|(user, password)| BASE64_STANDARD.encode(format!("{user}:{password}"))))
    }

    fn file(&self, key: &str, scratch: &Scratch) -> Result<Option<PathBuf>, Fault> {
        self.text(key).map(|text| scratch.write(key, format!("{text}\n"))).transpose()
    }

    pub fn ca_file(&self, scratch: &Scratch) -> Result<Option<PathBuf>, Fault> {
        self.file("ca.crt", scratch)
    }

    pub fn ca_pem(&self) -> Option<&str> {
        self.text("ca.crt")
    }

    /// The files of the key and of the server's keys.
    pub fn ssh(&self, scratch: &Scratch) -> Result<(PathBuf, PathBuf), Fault> {
        let files = self.file("ssh-privatekey", scratch)?.zip(self.file("known_hosts", scratch)?);
        files.ok_or_else(|| self.lacks("ssh-privatekey and known_hosts"))
    }

    pub fn secrets(&self) -> Vec<String> {
        let plain = ["password", "ssh-privatekey"].into_iter().filter_map(|key| self.text(key)).map(str::to_owned);
        plain.chain(self.basic().ok().flatten()).collect()
    }
}
