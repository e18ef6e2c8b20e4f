//! Puts a folder of a distribution's packages into the bundle, as one archive.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::folder::PROGRAMS;
use super::{BundleWriter, SUM_IN_PATH};
use crate::artifact::sum_on_disk;
use crate::manifest::{FileEntry, ProgramEntry};
use crate::{Error, KEEPALIVED_PACKAGES};

pub(super) async fn add(writer: &mut BundleWriter<'_>, name: &str, folder: &Path, arch: &str) -> Result<(), Error> {
    let refuse = |cause| Error::NoPackages { path: folder.to_owned(), cause };
    let entries = fs::read_dir(folder).map_err(|cause| refuse(cause.to_string()))?.flatten().map(|entry| entry.path());
    let mut packages: Vec<PathBuf> =
        entries.filter(|it| it.extension().is_some_and(|it| it == "deb" || it == "rpm")).collect();
    packages.sort();
    let needed = if name == KEEPALIVED_PACKAGES { "keepalived" } else { "" };
    if !packages.iter().filter_map(|it| it.file_name()?.to_str()).any(|file| file.starts_with(needed)) {
        return Err(refuse(format!("it holds no {needed}*.deb or {needed}*.rpm")));
    }
    let file = writer.folder.scratch()?;
    let pack = || -> io::Result<()> {
        let mut archive = tar::Builder::new(file.as_file());
        archive.mode(tar::HeaderMode::Deterministic);
        for package in &packages {
            archive.append_file(package.file_name().unwrap_or_default(), &mut File::open(package)?)?;
        }
        archive.finish()
    };
    pack().map_err(|cause| refuse(cause.to_string()))?;
    let sum = sum_on_disk(file.path()).await.map_err(Error::unwritable(file.path()))?;
    let path = format!("{PROGRAMS}/{name}/linux-{arch}-{}.tar", &sum[..SUM_IN_PATH]);
    writer.report.record(&path, writer.folder.intact_sum(&path).await.is_some());
    writer.folder.keep(file.path(), &path, 0o644)?;
    // The packages have versions of their own; a new archive replaces the old.
    let (name, version) = (name.into(), "v0.0.0".into());
    writer.folder.manifest.add_program(ProgramEntry { name, version, file: FileEntry::new(arch, path, sum) });
    Ok(())
}
