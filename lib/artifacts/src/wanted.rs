//! Which program is wanted.

use std::fmt;

use semver::Version;

/// A Linux program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WantedProgram {
    pub name: String,
    pub version: Version,
    /// Whether a mirror that lacks `version` may supply its newest release of the same minor version.
    pub any_patch: bool,
    /// Go's name for it, as Kubernetes uses it: `amd64`, `arm64`.
    pub arch: String,
}

/// Go's name for this machine's architecture.
pub fn this_architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    }
}

impl WantedProgram {
    /// Any patch release of `version` that runs on this machine.
    pub fn for_this_machine(name: &str, version: Version) -> Self {
        Self { name: name.into(), version, any_patch: true, arch: this_architecture().into() }
    }

    pub fn accepts(&self, version: &Version) -> bool {
        let same_minor = (version.major, version.minor) == (self.version.major, self.version.minor);
        *version == self.version || (self.any_patch && same_minor && version.pre.is_empty())
    }
}

impl fmt::Display for WantedProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, version, arch, any_patch } = self;
        if *any_patch {
            write!(f, "{name} v{}.{}.x for linux/{arch}", version.major, version.minor)
        } else {
            write!(f, "{name} v{version} for linux/{arch}")
        }
    }
}
