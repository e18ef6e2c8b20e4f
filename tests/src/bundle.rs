//! Artifact sources with the lab's images, made by `rudderpost bundle`.

use std::fs;
use std::path::Path;

use crate::{Lab, Registry, Server, artifacts, rudderpost};

const REGISTRIES: [&str; 2] = ["registry.k8s.io", "lab.invalid"];

impl Lab {
    /// Runs `rudderpost bundle FOLDER FLAGS` against a file server with the programs and a registry with the lab's
    /// images. Both have stopped when it returns.
    pub fn bundle(&self, folder: &Path, flags: &[&str]) {
        Self::bundle_from(artifacts(), &self.images(), folder, flags);
    }

    /// The same, from another artifact source and OCI layout.
    pub fn bundle_from(programs: &Path, images: &Path, folder: &Path, flags: &[&str]) {
        let (files, registry) = (Server::files(programs), Registry::start());
        registry.add_layout(images);
        let bundle = rudderpost(["bundle"]).arg(folder).args(flags).env("RUDDERPOST_ARTIFACTS", files.url());
        registry.mirroring(bundle, &REGISTRIES).ok();
    }

    /// Makes `folder` a source with links to all programs, and one of the lab's images. This takes under a second.
    pub fn source_with_image(&self, folder: &Path, image: &str) {
        fs::create_dir_all(folder).expect("a folder");
        for entry in fs::read_dir(artifacts()).expect("the programs").flatten().filter(|entry| entry.path().is_dir()) {
            std::os::unix::fs::symlink(entry.path(), folder.join(entry.file_name())).expect("a link");
        }
        fs::copy(artifacts().join("manifest.json"), folder.join("manifest.json")).expect("the manifest");
        self.bundle(folder, &["--image", image]);
    }
}
