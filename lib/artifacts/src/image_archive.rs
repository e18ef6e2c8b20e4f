//! An image in an OCI archive that the user has, such as the manager's own.

use std::fs::File;
use std::io::{
    Read, {self},
};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{Error, MAX_IMAGE_BYTES, MAX_INDEX_BYTES, Reference, sha256_of};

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
        let json = |name: &str| {
            let found =
                member(path, name).ok().flatten().and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
            found.ok_or_else(|| format!("it is not a whole, uncompressed OCI archive: it lacks {name}"))
        };
        let blob = |descriptor: &Value| {
            json(&format!("blobs/{}", descriptor["digest"].as_str().unwrap_or_default().replace(':', "/")))
        };
        let index = json("index.json")?;
        let Some([image]) = index["manifests"].as_array().map(Vec::as_slice) else {
            return Err("it must hold exactly one image".into());
        };
        let name = image["annotations"]["io.containerd.image.name"].as_str();
        let reference = name.ok_or("its image has no name (the annotation io.containerd.image.name)")?;
        let config = blob(blob(image)?.get("config").ok_or("it must hold an image for one architecture only")?)?;
        let architecture =
            config["architecture"].as_str().filter(|it| it.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        Ok(Self {
            path: path.to_owned(),
            reference: reference.parse()?,
            architecture: architecture.ok_or("its image names no architecture")?.into(),
            sha256: sha256_of(path).map_err(|cause| cause.to_string())?,
            size,
        })
    }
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
