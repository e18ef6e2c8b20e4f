//! Encrypted backups of a namespace.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use age::secrecy::SecretString;
use age::{DecryptError, Decryptor, Encryptor, Identity, IdentityFile, Recipient};
use anyhow::{Context, Result, anyhow, bail, ensure};
use rudderpost_api::MetaExt;
use rudderpost_ops_management::input::Input;
use rudderpost_ops_management::{Invocation, files};

use super::archive::Archive;
use super::object::Movable;

use super::selection::select;
use super::side::MoveEndpoint;

/// Kinds are listed one by one, so only two readings that agree show one moment.
const READINGS: usize = 5;
/// age's own limit depends on this machine's speed, and could refuse a backup from a faster one.
const MAX_WORK_FACTOR: u8 = 22;

/// Who can open a new backup.
pub struct Recipients {
    pub keys: Vec<String>,
    pub key_files: Vec<PathBuf>,
    pub passphrase_file: Option<PathBuf>,
}

/// What opens a backup.
pub struct Keys {
    pub identity: Vec<PathBuf>,
    pub passphrase_file: Option<PathBuf>,
}

pub struct Backup {
    pub namespace: String,
    /// A count of its objects.
    pub summary: String,
    pub encrypted: Vec<u8>,
}

/// Also writes it to `file`, if one is named.
pub async fn create(
    invocation: &Invocation,
    recipients: &Recipients,
    file: Option<&Path>,
    overwrite: bool,
) -> Result<Backup> {
    let (encryptor, path) = (recipients.encryptor()?, file.map(std::path::absolute).transpose()?);
    if let Some(path) = path.as_ref().filter(|path| !overwrite && path.exists()) {
        bail!("{} exists; name another file, or pass --overwrite", path.display());
    }
    let target = invocation.connect_to_write().await?;
    let archive = take(&MoveEndpoint::open(&target, &target.namespace).await?).await?;
    let encrypted = encrypt(&archive, encryptor)?;
    path.map_or(Ok(()), |path| files::write_private(&path, &encrypted))?;
    Ok(Backup { summary: archive.summary(), namespace: archive.namespace, encrypted })
}

pub(super) async fn take(side: &MoveEndpoint<'_>) -> Result<Archive> {
    let (id, namespace) = (Archive::new_id(), &side.namespace);
    if let Some(cause) = side.record().await?.describe_unfinished_move(namespace) {
        bail!("nothing was saved: {cause}");
    }
    let selection = select(side.read().await?);
    if let Some(object) = selection.objects.iter().find(|it| it.is_deleting()) {
        side.target.ui.warn(format_args!("{} is being deleted, which a backup does not record", object.key()));
    }
    let mut last = Archive::new(&id, namespace, &selection);
    ensure!(
        !last.objects.is_empty(),
        "nothing was saved: namespace {namespace} holds no cluster or host; choose another namespace with -n"
    );
    for _ in 1..READINGS {
        let next = Archive::new(&id, namespace, &select(side.read().await?));
        if next.has_same_objects(&last) {
            return Ok(next);
        }
        last = next;
    }
    side.target
        .ui
        .warn("the objects kept changing while they were read. Take another backup once they have stopped changing");
    Ok(last)
}

impl Recipients {
    fn encryptor(&self) -> Result<Encryptor> {
        if let Some(file) = &self.passphrase_file {
            return Ok(Encryptor::with_user_passphrase(passphrase(file)?));
        }
        let mut keys: Vec<_> = self.keys.iter().map(|key| ("--recipient".to_owned(), key.clone())).collect();
        for file in &self.key_files {
            let Input { name, text } = Input::read(file)?;
            let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, it)| !it.is_empty() && !it.starts_with('#'));
            keys.extend(lines.map(|(number, key)| (format!("{name}:{number}"), key.to_owned())));
        }
        // The text is not quoted, since a private key is the likeliest mistake.
        let parse = |(origin, key): &(String, String)| {
            #[expect(deprecated, reason = "it is what `age-keygen` makes")]
            let classic = key.trim().parse::<age::x25519::Recipient>().map(|it| Box::new(it) as Box<dyn Recipient>);
            let found = classic.ok().or_else(|| Some(Box::new(key.trim().parse::<age::pq::Recipient>().ok()?)));
            found
                .with_context(|| format!("{origin} is not a public age key; `age-keygen -y FILE` prints one (age1...)"))
        };
        let recipients = keys.iter().map(parse).collect::<Result<Vec<_>>>()?;
        Encryptor::with_recipients(recipients.iter().map(Box::as_ref)).context("these keys cannot be used")
    }
}

fn passphrase(file: &Path) -> Result<SecretString> {
    let Input { name, text } = Input::read(file)?;
    let line = text.lines().next().filter(|line| !line.is_empty());
    Ok(line.with_context(|| format!("the first line of {name} holds no passphrase"))?.into())
}

fn encrypt(archive: &Archive, encryptor: Encryptor) -> Result<Vec<u8>> {
    let mut writer = encryptor.wrap_output(Vec::new())?;
    writer.write_all(&archive.to_bytes()?)?;
    Ok(writer.finish()?)
}

impl Keys {
    /// Also takes what `age --decrypt` has opened already, and the state in a moved folder.
    pub(crate) fn open(&self, path: &Path) -> Result<Archive> {
        let mut identities: Vec<Box<dyn Identity>> = Vec::new();
        for file in &self.identity {
            let Input { name, text } = Input::read(file)?;
            let text = text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
            let invalid = || anyhow!("{name} is not a file of private age keys (AGE-SECRET-KEY-1...)");
            let keys = IdentityFile::from_buffer(text.as_bytes()).map_err(|_| invalid())?;
            identities
                .extend(keys.into_identities().map_err(|_| invalid())?.into_iter().map(|it| it as Box<dyn Identity>));
        }
        if let Some(file) = &self.passphrase_file {
            let mut identity = age::scrypt::Identity::new(passphrase(file)?);
            identity.set_max_work_factor(MAX_WORK_FACTOR);
            identities.push(Box::new(identity));
        }
        let read = match path == Path::new("-") {
            true => decrypt(std::io::stdin().lock(), &identities),
            false => File::open(path).map_err(anyhow::Error::new).and_then(|file| decrypt(file, &identities)),
        };
        read.with_context(|| format!("cannot use the backup {}", path.display()))
    }
}

fn decrypt(input: impl Read, identities: &[Box<dyn Identity>]) -> Result<Archive> {
    let mut input = BufReader::new(input);
    if !input.fill_buf()?.starts_with(b"age-encryption.org/") {
        return Archive::read(input);
    }
    let decryptor = Decryptor::new_buffered(input).map_err(|_| anyhow!("it is damaged"))?;
    let flag = if decryptor.is_scrypt() { "--passphrase-file" } else { "--identity" };
    match decryptor.decrypt(identities.iter().map(Box::as_ref)) {
        Ok(plain) => Archive::read(plain),
        Err(DecryptError::NoMatchingKeys | DecryptError::DecryptionFailed | DecryptError::KeyDecryptionFailed) => {
            bail!("it is encrypted, and needs the right {flag}")
        }
        Err(error) => Err(error.into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::object;
    use crate::selection::Selection;

    #[test]
    fn opens_only_whole_and_only_with_its_key() {
        let objects = vec![object("Secret", "key", json!({"data": {"password": "aHVudGVyMg=="}}))];
        let archive = Archive::new("id", "prod", &Selection { objects, shared: vec![] });
        let [own, other] = [(); 2].map(|()| age::pq::Identity::generate());
        let recipient = own.to_public();
        let sealed = encrypt(&archive, Encryptor::with_recipients([&recipient as _].into_iter()).unwrap()).unwrap();
        let [own, other] = [own, other].map(|identity| [Box::new(identity) as Box<dyn Identity>]);

        assert!(!String::from_utf8_lossy(&sealed).contains("aHVudGVyMg"));
        assert!(decrypt(&sealed[..], &own).unwrap().has_same_objects(&archive));
        assert!(decrypt(&sealed[..], &other).err().unwrap().to_string().contains("--identity"));
        assert!(decrypt(&sealed[..sealed.len() - 1], &own).err().unwrap().to_string().contains("cut short"));
    }
}
