//! The one way by which Rudderpost gets the programs and images that it needs.
//!
//! A [`Source`] is the official release sites, or a mirror: a URL or folder with a `manifest.json`.
//! [`Source::find`] learns where a program is and what its SHA-256 sum must be; [`Artifact::install`] copies it.
//! A file that does not match its sum never appears at the destination. [`Bundle::build`] gathers programs, and
//! images from registries, in a folder that is itself a mirror.

mod artifact;
mod bundle;
mod cache;
mod http;
mod image_archive;
mod location;
mod manifest;
mod official;
mod reference;
mod registry;
mod source;
mod wanted;

use std::path::{Path, PathBuf};

pub use artifact::{Artifact, Image, sha256_of};
pub use bundle::{Bundle, BundleReport, ControlPlaneImages};
pub use http::{HttpCall, observe_calls};
pub use image_archive::ImageArchive;
pub use official::OfficialSites;
pub use reference::Reference;
pub use registry::{Challenge, RegistryMirror, RegistrySettings, default_auth_files};
pub use semver::Version;
pub use source::{HOST_PACKAGES, HOST_PROGRAMS, KEEPALIVED_PACKAGES, Source};
pub use wanted::{WantedProgram, this_architecture};

/// Starts the name of a file that is being downloaded, beside its destination. Only a killed process leaves one.
pub const PARTIAL_PREFIX: &str = ".partial-";
/// The limit for a manifest or a list of sums.
pub const MAX_INDEX_BYTES: u64 = 1 << 20;
/// The limit for a program or an archive: four times the largest Kubernetes program.
pub const MAX_FILE_BYTES: u64 = 512 << 20;
/// The limit for an image's archive. Images with GPU libraries reach several gigabytes.
pub const MAX_IMAGE_BYTES: u64 = 16 << 30;

/// Locations in these messages carry no user name or password.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the image archive {}: {cause}", path.display())]
    BadImageArchive { path: PathBuf, cause: String },
    #[error("cannot take packages from {}: {cause}", path.display())]
    NoPackages { path: PathBuf, cause: String },
    #[error("the artifact source must be a folder, or an http, https or file URL without a query: {0}")]
    BadSource(String),
    #[error("cannot read {location}: {cause}")]
    Unreadable { location: String, cause: String },
    #[error("{location} is larger than the limit of {} MiB", .limit >> 20)]
    TooLarge { location: String, limit: u64 },
    #[error("{location} is not a valid artifact manifest: {cause}")]
    BadManifest { location: String, cause: String },
    #[error("{location} has formatVersion {found}, and this Rudderpost reads version 1; use a newer Rudderpost")]
    UnknownFormat { location: String, found: u64 },
    #[error("{location} lists no {wanted}; it has {offered}. Add the missing version to the mirror")]
    NotListed { location: String, wanted: String, offered: String },
    #[error("{location} holds no SHA-256 sum for {file}")]
    NoSum { location: String, file: String },
    #[error("no official download is known for {0}; use a mirror that has it")]
    NoOfficialDownload(String),
    #[error(
        "{location} has the SHA-256 sum {found}, not {expected}. It is damaged or was replaced, and was not installed"
    )]
    WrongSum { location: String, expected: String, found: String },
    #[error("cannot unpack {member} from {location}: {cause}")]
    BadArchive { location: String, member: String, cause: String },
    #[error("cannot pull {image}: {cause}")]
    Pull { image: String, cause: String },
    #[error(
        "cannot list the images of kubeadm v{version} on this machine: {cause}. Run `kubeadm config images list \
         --kubernetes-version v{version}` elsewhere, and give its output with --control-plane-images"
    )]
    NoImageList { version: Version, cause: String },
    #[error("cannot build a bundle in {}: {cause}", .path.display())]
    BadFolder { path: PathBuf, cause: &'static str },
    #[error("cannot write {}: {cause}", .path.display())]
    Unwritable { path: PathBuf, cause: std::io::Error },
}

impl Error {
    fn unwritable(path: &Path) -> impl Fn(std::io::Error) -> Self + Copy {
        move |cause| Self::Unwritable { path: path.to_owned(), cause }
    }
}
