//! Other projects' programs that no package has. A variable names a folder with each.

use std::path::{Path, PathBuf};

use crate::world::World;

#[track_caller]
pub fn folder(variable: &str, files: &[&str]) -> PathBuf {
    let needs = format!("a folder with {}; see docs/concepts/testing.md", files.join(", "));
    let folder = PathBuf::from(std::env::var_os(variable).unwrap_or_else(|| panic!("set {variable} to {needs}")));
    for name in files {
        assert!(folder.join(name).exists(), "{variable} lacks {name}; it must be {needs}");
    }
    folder
}

/// The lab reaches no registry.
pub fn load_image(world: &World, archive: &Path) {
    let archive = std::fs::read(archive).unwrap();
    for host in 1..=world.hosts {
        world.lab.command(["console", &host.to_string(), "ctr -n k8s.io images import -"]).stdin(&archive).ok();
    }
}
