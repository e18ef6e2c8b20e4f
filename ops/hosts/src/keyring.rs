//! The keys and passwords that the user has: from files, from standard input or typed, and never from an argument,
//! which every process list would show.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use rudderpost_ops_management::Ui;
use rudderpost_ops_management::input::Input;
use rudderpost_ssh::transport::{AuthMethod, Certificate};
use secrecy::{ExposeSecret, SecretString};
use ssh_key::{PrivateKey, PublicKey};

/// An RSA key of 16384 bits takes 13 KiB.
const MAX_KEY_BYTES: usize = 64 << 10;
const MAX_PASSWORD_BYTES: usize = 1024;

#[derive(Clone)]
pub struct KeyFile {
    pub name: String,
    pub text: SecretString,
    pub certificate: Option<SecretString>,
    path: PathBuf,
}

impl KeyFile {
    pub fn read(file: &Path) -> Result<Self> {
        let Input { name, text } = Input::read(file)?;
        if text.len() > MAX_KEY_BYTES || !text.contains("PRIVATE KEY-----") {
            bail!("{name} is not an OpenSSH or PEM private key; give the file without .pub");
        }
        let key = Self {
            name,
            text: format!("{}\n", text.replace("\r\n", "\n").trim()).into(),
            certificate: None,
            path: file.into(),
        };
        let algorithm = KeyHeader::of(&key.text).map(|header| header.public_key.algorithm());
        if algorithm.is_some_and(|it| it.as_str().starts_with("sk-") || it.is_dsa()) {
            bail!("{} is a DSA or security key, which the manager cannot use; see --install-key", key.name);
        }
        Ok(key)
    }

    /// Like ssh, this passes over the files that it cannot use.
    pub fn read_usual(files: &[PathBuf]) -> Vec<Self> {
        files.iter().filter(|file| file.is_file()).filter_map(|file| Self::read(file).ok()).collect()
    }

    /// This key with each of its certificates, from `files` or from the one beside it.
    pub fn certified(&self, files: &[PathBuf]) -> Vec<Self> {
        let (own, mut beside) =
            (KeyHeader::of(&self.text).map(|it| it.public_key()), self.path.clone().into_os_string());
        beside.push("-cert.pub");
        let beside = PathBuf::from(beside);
        let read = |file: &PathBuf| {
            let line = Input::read(file).ok()?.text.trim().to_owned();
            // A key in PEM does not show its public half, so any certificate may be its own.
            let certified = line.parse::<Certificate>().ok()?.key.to_string();
            own.as_ref()
                .is_none_or(|own| *own == certified)
                .then(|| Self { certificate: Some(line.into()), ..self.clone() })
        };
        files.iter().filter(|file| **file != beside).chain([&beside]).filter_map(read).collect()
    }

    pub fn is_encrypted(&self) -> bool {
        let is_pem_encrypted = || self.text.expose_secret().lines().take(2).any(|line| line.contains("ENCRYPTED"));
        KeyHeader::of(&self.text).map_or_else(is_pem_encrypted, |header| header.is_encrypted)
    }

    pub fn proof(&self, passphrase: Option<&SecretString>) -> AuthMethod {
        let passphrase = passphrase.filter(|_| self.is_encrypted()).cloned();
        let cause =
            if passphrase.is_some() { "its passphrase is wrong" } else { "it is damaged, or of an unknown type" };
        AuthMethod::Key {
            key: self.text.clone(),
            passphrase,
            certificate: self.certificate.clone(),
            unreadable: format!("cannot use {}: {cause}", self.name),
        }
    }
}

/// What a private key in OpenSSH's format shows without its passphrase.
pub struct KeyHeader {
    is_encrypted: bool,
    public_key: PublicKey,
}

impl KeyHeader {
    pub fn of(key: &SecretString) -> Option<Self> {
        // `from_openssh` refuses a blank line or lines of uneven length, which ssh accepts.
        let body: String = key.expose_secret().lines().filter(|line| !line.starts_with("-----")).collect();
        let key = PrivateKey::from_bytes(&BASE64_STANDARD.decode(body).ok()?).ok()?;
        Some(Self { is_encrypted: key.is_encrypted(), public_key: key.public_key().key_data().clone().into() })
    }

    /// As in a `.pub` file, without the comment.
    pub fn public_key(&self) -> String {
        self.public_key.to_string()
    }
}

/// A password is a line. Its spaces are its own; its newline is not.
pub fn one_line(text: &str) -> Option<SecretString> {
    let line = text.trim_end_matches(['\r', '\n']);
    ((1..=MAX_PASSWORD_BYTES).contains(&line.len()) && !line.contains(['\r', '\n', '\0'])).then(|| line.into())
}

pub fn read_password(file: Option<&PathBuf>) -> Result<Option<SecretString>> {
    let Some(Input { name, text }) = file.map(|file| Input::read(file)).transpose()? else { return Ok(None) };
    one_line(&text).map(Some).with_context(|| format!("{name} must hold one line, of 1 to {MAX_PASSWORD_BYTES} bytes"))
}

/// Asks without showing the answer. `None` if there is no terminal, or no answer.
pub fn ask(ui: &Ui, question: &str) -> Result<Option<SecretString>> {
    Ok(ui.frontend.ask_secret(question)?.and_then(|answer| one_line(answer.expose_secret())))
}

pub fn same(one: &SecretString, other: &SecretString) -> bool {
    one.expose_secret() == other.expose_secret()
}
