//! An image in an OCI archive that the user has, such as the manager's own.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use oci_spec::image::{Descriptor, ImageIndex, ImageManifest, Platform};
use serde::de::DeserializeOwned;

use crate::{Error, MAX_IMAGE_BYTES, MAX_INDEX_BYTES, Reference, sha256_of};

pub(crate) const NAME_ANNOTATION: &str = "io.containerd.image.name";

#[derive(Clone, Debug)]
pub struct ImageArchive {
    pub path: PathBuf,
    pub reference: Reference,
    pub architecture: String,
    pub sha256: String,
    pub size: u64,
}

impl ImageArchive {
    /// This blocks.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::read(path).map_err(|cause| Error::BadImageArchive { path: path.to_owned(), cause })
    }

    fn read(path: &Path) -> Result<Self, String> {
        let size = std::fs::metadata(path).map_err(|cause| cause.to_string())?.len();
        if size > MAX_IMAGE_BYTES {
            return Err("it is larger than 16 GiB".into());
        }
        let index: ImageIndex = document(path, "index.json")?;
        let [entry] = &index.manifests()[..] else { return Err("it must hold exactly one image".into()) };
        let name = entry.annotations().as_ref().and_then(|annotations| annotations.get(NAME_ANNOTATION));
        let reference = name.ok_or_else(|| format!("its image has no name (the annotation {NAME_ANNOTATION})"))?;
        let blob = |descriptor: &Descriptor| format!("blobs/{}", descriptor.digest()).replace(':', "/");
        let image: ImageManifest = serde_json::from_value(document(path, &blob(entry))?)
            .map_err(|cause| format!("it must hold an image for one architecture only ({cause})"))?;
        let architecture = document::<Platform>(path, &blob(image.config()))?.architecture().to_string();
        if !architecture.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err("its image names no valid architecture".into());
        }
        Ok(Self {
            path: path.to_owned(),
            reference: reference.parse()?,
            architecture,
            sha256: sha256_of(path).map_err(|cause| cause.to_string())?,
            size,
        })
    }
}

fn document<T: DeserializeOwned>(archive: &Path, name: &str) -> Result<T, String> {
    let bytes = member(archive, name).ok().flatten();
    let bytes = bytes.ok_or_else(|| format!("it is not a whole, uncompressed OCI archive: it lacks {name}"))?;
    serde_json::from_slice(&bytes).map_err(|cause| format!("its file {name} is not valid: {cause}"))
}

fn member(archive: &Path, name: &str) -> io::Result<Option<Vec<u8>>> {
    for entry in tar::Archive::new(File::open(archive)?).entries_with_seek()? {
        let entry = entry?;
        if entry.path()?.to_string_lossy().trim_start_matches("./") == name {
            let mut bytes = Vec::new();
            return entry.take(MAX_INDEX_BYTES).read_to_end(&mut bytes).map(|_| Some(bytes));
        }
    }
    Ok(None)
}
