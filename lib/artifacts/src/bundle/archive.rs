//! One image as a tar file of an OCI layout. The same image always gives the same bytes.

use std::fs::File;
use std::io::{
    BufWriter, Read, Write, {self},
};
use std::path::Path;

use serde_json::json;

use crate::Reference;
use crate::registry::Resolved;

/// `layers` holds each layer under its sum. This blocks.
///
/// The name points at the manifest even if the registry has an index above it, so that no importer looks for the
/// other architectures.
pub(super) fn write(reference: &Reference, image: &Resolved, layers: &Path, into: &File) -> io::Result<()> {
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

    let sum = Resolved::sum_of(&image.manifest);
    let index = json!({"schemaVersion": 2, "manifests": [{
        "mediaType": image.media_type,
        "digest": format!("sha256:{sum}"),
        "size": image.manifest.len(),
        "annotations": {"io.containerd.image.name": reference.to_string()},
    }]});
    for (name, mut bytes) in [
        ("oci-layout", br#"{"imageLayoutVersion":"1.0.0"}"#.as_slice()),
        ("index.json", index.to_string().as_bytes()),
        (&blob(&sum), &image.manifest),
        (&blob(&Resolved::sum_of(&image.config)), &image.config),
    ] {
        add(name, bytes.len() as u64, &mut bytes)?;
    }
    for layer in &image.layers {
        let mut file = File::open(layers.join(&layer.sha256))?;
        add(&blob(&layer.sha256), file.metadata()?.len(), &mut file)?;
    }
    archive.into_inner()?.flush()
}
