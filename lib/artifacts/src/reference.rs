//! The name of a container image. `oci-spec`'s parser refuses IPv6 registries, and its regex keeps 12 MiB of memory.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use crate::artifact::parse_sum;

pub(crate) const DOCKER_HUB: &str = "docker.io";
const MAX_NAME_BYTES: usize = 255;
const MAX_TAG_BYTES: usize = 128;

/// Normalised as containerd does before it looks for an image: `nginx` is `docker.io/library/nginx:latest`, and a
/// digest displaces the tag.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub(crate) registry: String,
    pub(crate) repository: String,
    /// A tag, or `sha256:` and a sum.
    pub(crate) version: String,
}

impl Reference {
    /// One on each line. Blank lines, and what follows a `#`, do not count.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, String> {
        let lines =
            text.trim_start_matches('\u{feff}').lines().map(|line| line.split('#').next().unwrap_or(line).trim());
        let parse = |(line, number): (&str, usize)| line.parse().map_err(|cause| format!("line {number}: {cause}"));
        lines.zip(1..).filter(|(line, _)| !line.is_empty()).map(parse).collect()
    }

    pub(crate) fn digest(&self) -> Option<&str> {
        self.version.contains(':').then_some(&self.version)
    }
}

/// The sum in `sha256:SUM`.
pub(crate) fn sum_in(digest: &str) -> Option<&str> {
    digest.strip_prefix("sha256:").filter(|sum| parse_sum(sum).as_deref() == Some(sum))
}

pub(crate) fn is_registry(text: &str) -> bool {
    let host = match text.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) && port.parse::<u16>().is_ok() => host,
        _ => text,
    };
    match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => host.split('.').all(|label| is_word(label, char::is_ascii_alphanumeric, "-")),
    }
}

fn is_word(text: &str, is_letter: fn(&char) -> bool, inner: &str) -> bool {
    !text.is_empty()
        && text.trim_matches(|c| inner.contains(c)) == text
        && text.chars().all(|c| is_letter(&c) || inner.contains(c))
}

fn is_tag(text: &str) -> bool {
    (1..=MAX_TAG_BYTES).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

impl FromStr for Reference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refuse = |cause: &str| Err(format!("{text:?} is not an image reference: {cause}"));
        let (rest, digest) = text.split_once('@').map_or((text, None), |(rest, digest)| (rest, Some(digest)));
        let (name, tag) = rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((rest, "latest"));
        let (registry, repository) = match name.split_once('/') {
            Some(("index.docker.io", repository)) => (DOCKER_HUB, repository),
            Some((first, repository)) if first.contains(['.', ':']) || first == "localhost" => (first, repository),
            _ => (DOCKER_HUB, name),
        };
        let is_part = |part| is_word(part, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "._-");
        if !is_registry(registry) {
            return refuse("write it as HOST[:PORT]/NAME:TAG, without a scheme");
        }
        if name.len() > MAX_NAME_BYTES || !repository.split('/').all(is_part) {
            return refuse("the name may have up to 255 lower-case letters, digits and the separators ._-/");
        }
        if !is_tag(tag) {
            return refuse("the tag may have up to 128 letters, digits and ._-");
        }
        if digest.is_some_and(|digest| sum_in(digest).is_none()) {
            return refuse("the digest must be sha256: and 64 lower-case hexadecimal digits");
        }
        let library = if registry == DOCKER_HUB && !repository.contains('/') { "library/" } else { "" };
        let repository = format!("{library}{repository}");
        Ok(Self { registry: registry.into(), repository, version: digest.unwrap_or(tag).into() })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.digest().is_some() { '@' } else { ':' };
        write!(f, "{}/{}{separator}{}", self.registry, self.repository, self.version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_normalised_as_containerd_does() {
        let digest = format!("sha256:{}", "ab".repeat(32));
        for (text, expected) in [
            ("nginx", "docker.io/library/nginx:latest"),
            ("index.docker.io/nginx:1.27", "docker.io/library/nginx:1.27"),
            ("calico/node:v3.30_A", "docker.io/calico/node:v3.30_A"),
            ("localhost/app", "localhost/app:latest"),
            ("registry:5000/a/b/c", "registry:5000/a/b/c:latest"),
            ("[fd00::1]:5000/app:1", "[fd00::1]:5000/app:1"),
            (&format!("quay.io/cilium/cilium:v1.18@{digest}"), &format!("quay.io/cilium/cilium@{digest}")),
        ] {
            assert_eq!(text.parse::<Reference>().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn a_list_may_come_from_any_editor_and_a_fault_has_its_line() {
        let list = Reference::parse_list("\u{feff}a.io/b:1 # why\r\n\r\n# a.io/c\r\n  a.io/d:2").unwrap();
        assert_eq!(list.iter().map(Reference::to_string).collect::<Vec<_>>(), ["a.io/b:1", "a.io/d:2"]);
        assert!(Reference::parse_list("a\n\nimage: b").unwrap_err().starts_with("line 3: \"image: b\" is not"));
    }

    #[test]
    fn what_could_leave_a_url_or_a_folder_is_refused() {
        let long = "a".repeat(256);
        for text in
            ["", "Nginx", "a b", "https://a.io/b", "a.io/../b", "../b", "a.io/b:..", "a.io/b:", "a.io/b?c", "-a", &long]
        {
            assert!(text.parse::<Reference>().is_err(), "{text}");
        }
        assert!("a.io/b@sha256:abc".parse::<Reference>().unwrap_err().contains("64 lower-case"));
    }
}
