use std::borrow::Cow;
use std::cmp::Ordering;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A Kubernetes version. It is displayed with its `v` and compared without regard to it, but stored as the user
/// wrote it.
#[derive(Clone, Debug, Serialize, Deserialize, derive_more::Display)]
#[serde(try_from = "String", into = "String")]
#[display("v{number}")]
pub struct KubernetesVersion {
    number: semver::Version,
    written_with_v: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a Kubernetes version; write all three numbers, as in v1.34.3")]
pub struct InvalidVersion(String);

impl KubernetesVersion {
    /// How many minor versions a kubelet may be behind the API server.
    pub const KUBELET_SKEW: u64 = 3;

    pub fn major(&self) -> u64 {
        self.number.major
    }

    pub fn minor(&self) -> u64 {
        self.number.minor
    }

    pub fn semver(&self) -> &semver::Version {
        &self.number
    }

    /// Whether it is in a range such as `>=1.35`. A pre-release counts as its release.
    pub fn is_in(&self, range: &str) -> bool {
        let release = semver::Version::new(self.major(), self.minor(), self.number.patch);
        range.parse::<semver::VersionReq>().is_ok_and(|range| range.matches(&release))
    }

    /// Whether the three numbers are the same. A vendor's kubelet may report a suffix of its own.
    pub fn is_same_release(&self, other: &Self) -> bool {
        let numbers = |it: &Self| (it.major(), it.minor(), it.number.patch);
        numbers(self) == numbers(other)
    }

    /// The same version, to be stored with its `v`. For objects that a controller creates.
    pub fn normalized(&self) -> Self {
        Self { number: self.number.clone(), written_with_v: true }
    }
}

impl Default for KubernetesVersion {
    fn default() -> Self {
        Self { number: semver::Version::new(0, 0, 0), written_with_v: true }
    }
}

impl FromStr for KubernetesVersion {
    type Err = InvalidVersion;

    fn from_str(text: &str) -> Result<Self, InvalidVersion> {
        let bare = text.strip_prefix('v');
        let number = bare.unwrap_or(text).parse().map_err(|_| InvalidVersion(text.to_owned()))?;
        Ok(Self { number, written_with_v: bare.is_some() })
    }
}

impl TryFrom<String> for KubernetesVersion {
    type Error = InvalidVersion;

    fn try_from(text: String) -> Result<Self, InvalidVersion> {
        text.parse()
    }
}

impl From<KubernetesVersion> for String {
    fn from(version: KubernetesVersion) -> Self {
        if version.written_with_v { version.to_string() } else { version.number.to_string() }
    }
}

impl PartialEq for KubernetesVersion {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Eq for KubernetesVersion {}

impl PartialOrd for KubernetesVersion {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for KubernetesVersion {
    fn cmp(&self, other: &Self) -> Ordering {
        self.number.cmp(&other.number)
    }
}

impl JsonSchema for KubernetesVersion {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "KubernetesVersion".into()
    }

    // The rule must accept nothing that `from_str` refuses, or the controllers could not read the object.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let number = "(0|[1-9][0-9]{0,8})";
        let tag = "(0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*)";
        let build = "[0-9A-Za-z-]+";
        let pattern = format!("^v?{number}([.]{number}){{2}}(-{tag}([.]{tag})*)?([+]{build}([.]{build})*)?$");
        json_schema!({
            "type": "string",
            "minLength": 1,
            "maxLength": 256,
            "x-kubernetes-validations": [{
                "rule": format!("self.matches('{pattern}')"),
                "message": "write all three numbers of the Kubernetes version, as in v1.34.3",
            }],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> KubernetesVersion {
        text.parse().unwrap()
    }

    #[test]
    fn keeps_the_users_spelling_and_ignores_it_when_comparing() {
        assert_eq!(String::from(version("1.33.4")), "1.33.4");
        assert_eq!(String::from(version("1.33.4").normalized()), "v1.33.4");
        assert_eq!(version("1.33.4").to_string(), "v1.33.4");
        assert_eq!(version("1.33.4"), version("v1.33.4"));
        assert!(version("v1.9.0") < version("v1.10.0"));
    }

    #[test]
    fn refuses_partial_versions() {
        for text in ["", "v1.33", "latest", "vv1.33.4", "v1.033.4"] {
            assert!(text.parse::<KubernetesVersion>().is_err(), "{text}");
        }
    }
}
