//! One image as a tar file of an OCI layout. The same image always gives the same bytes.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use oci_spec::image::{Descriptor, ImageIndex, Sha256Digest};
use serde_json::json;

use crate::Reference;
use crate::artifact::sum_of_bytes;
use crate::image_archive::NAME_ANNOTATION;
use crate::registry::ResolvedImage;

/// `layers` holds each layer under its sum. This blocks.
///
/// The name points at the manifest even if the registry has an index above it, so that no importer looks for the
/// other architectures.
pub(super) fn write(reference: &Reference, image: &ResolvedImage, layers: &Path, into: &File) -> io::Result<()> {
    let mut archive = tar::Builder::new(BufWriter::with_capacity(1 << 20, into));
    let mut add = |name: &str, size: u64, content: &mut dyn Read| {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, name, content)
    };
    let blob = |sum: &str| format!("blobs/sha256/{sum}");

    let sum = sum_of_bytes(&image.manifest);
    let digest: Sha256Digest = sum.parse().map_err(io::Error::other)?;
    let mut entry = Descriptor::new(image.media_type.clone(), image.manifest.len() as u64, digest);
    entry.set_annotations(Some([(NAME_ANNOTATION.into(), reference.to_string())].into()));
    let mut index = ImageIndex::default();
    index.set_manifests(vec![entry]);
    for (name, mut bytes) in [
        ("oci-layout", br#"{"imageLayoutVersion":"1.0.0"}"#.as_slice()),
        // Sorts the keys. Their order decides the archive's sum, which must not change.
        ("index.json", json!(index).to_string().as_bytes()),
        (&blob(&sum), &image.manifest),
        (&blob(&sum_of_bytes(&image.config)), &image.config),
    ] {
        add(name, bytes.len() as u64, &mut bytes)?;
    }
    for sum in image.layers.keys() {
        let mut file = File::open(layers.join(sum))?;
        add(&blob(sum), file.metadata()?.len(), &mut file)?;
    }
    archive.into_inner()?.flush()
}
