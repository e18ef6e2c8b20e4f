//! Copying one file into place, checked.

use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{Context, SHA256, digest};
use semver::Version;
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use crate::location::{Location, Reader};
use crate::{Error, MAX_FILE_BYTES, PARTIAL_PREFIX};

/// A program or an image that a source has, with the sum that its file must have.
#[derive(Clone, Debug)]
pub struct Artifact {
    pub version: Version,
    pub(crate) location: Location,
    pub(crate) sha256: String,
    /// Set when the file is a `.tar.gz`: the program's path in it.
    pub(crate) member: Option<String>,
    pub(crate) limit: u64,
}

/// A container image, as an OCI archive that `ctr images import` takes.
#[derive(Clone, Debug)]
pub struct Image {
    /// Fully qualified, as `ctr images ls` shows it.
    pub reference: String,
    /// Whether it is the pause image of that Kubernetes version.
    pub sandbox: bool,
    pub control_plane_only: bool,
    /// Its version is the Kubernetes version that was asked for.
    pub artifact: Artifact,
}

impl Artifact {
    /// Where it is, for messages.
    pub fn location(&self) -> String {
        self.location.to_string()
    }

    /// The sum of the file at the source. Only for official programs that are unpacked does `install` write another.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    /// Puts the program at `destination`, executable, and returns the program's SHA-256 sum.
    /// On failure `destination` is as it was.
    pub async fn install(&self, destination: &Path) -> Result<String, Error> {
        let unwritable = Error::unwritable(destination);
        let folder = destination.parent().unwrap_or(Path::new("."));
        let scratch = || tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(folder).map_err(unwritable);

        let mut program = scratch()?;
        self.download(&program).await?;
        let mut sum = self.sha256.clone();
        if let Some(member) = &self.member {
            let archive = std::mem::replace(&mut program, scratch()?);
            let (name, into) = (PathBuf::from(member), program.path().to_owned());
            let unpacked = tokio::task::spawn_blocking(move || unpack(archive.path(), &name, &into)).await;
            sum = unpacked.map_err(io::Error::other).flatten().map_err(|cause| Error::BadArchive {
                location: self.location(),
                member: member.clone(),
                cause: cause.to_string(),
            })?;
        }
        program.as_file().set_permissions(Permissions::from_mode(0o755)).map_err(unwritable)?;
        program.persist(destination).map_err(|failure| unwritable(failure.error))?;
        Ok(sum)
    }

    pub(crate) async fn download(&self, into: &NamedTempFile) -> Result<(), Error> {
        self.check(save(self.location.open(self.limit).await?, into).await?)
    }

    pub(crate) fn check(&self, found: String) -> Result<(), Error> {
        match found == self.sha256 {
            true => Ok(()),
            false => Err(Error::WrongSum { location: self.location(), expected: self.sha256.clone(), found }),
        }
    }
}

/// Returns the sum of the bytes that were written, so a file that changes meanwhile cannot slip through.
pub(crate) async fn save(mut reader: Reader<'_>, into: &NamedTempFile) -> Result<String, Error> {
    let unwritable = Error::unwritable(into.path());
    let mut file = tokio::fs::File::from_std(into.reopen().map_err(unwritable)?);
    let mut digest = Context::new(&SHA256);
    while let Some(chunk) = reader.next().await? {
        digest.update(&chunk);
        file.write_all(&chunk).await.map_err(unwritable)?;
    }
    file.flush().await.map_err(unwritable)?;
    Ok(hex::encode(digest.finish()))
}

pub(crate) async fn sum_on_disk(path: &Path) -> io::Result<String> {
    let path = path.to_owned();
    tokio::task::spawn_blocking(move || sha256_of(&path)).await.map_err(io::Error::other).flatten()
}

pub(crate) async fn is_intact(path: &Path, sha256: &str) -> bool {
    sum_on_disk(path).await.is_ok_and(|sum| sum == sha256)
}

fn unpack(archive: &Path, member: &Path, into: &Path) -> io::Result<String> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(File::open(archive)?));
    for entry in archive.entries()? {
        let mut entry = entry?;
        if entry.size() > MAX_FILE_BYTES {
            return Err(io::Error::other(format!("it holds a file of more than {} MiB", MAX_FILE_BYTES >> 20)));
        }
        if entry.header().entry_type().is_file() && entry.path()? == member {
            io::copy(&mut entry, &mut File::create(into)?)?;
            return sha256_of(into);
        }
    }
    Err(io::Error::other("the archive has no such file"))
}

/// The SHA-256 sum of a file, in lower-case hexadecimal. This blocks.
pub fn sha256_of(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut digest = Context::new(&SHA256);
    let mut buffer = vec![0; 1 << 20];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(digest.finish())),
            length => digest.update(&buffer[..length]),
        }
    }
}

pub(crate) fn sum_of_bytes(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

pub(crate) fn parse_sum(text: &str) -> Option<String> {
    (text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| text.to_ascii_lowercase())
}
