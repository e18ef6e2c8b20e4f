//! What each Kubernetes minor version needs. `docs/reference/kubernetes-versions.md` is generated from this crate.

mod charts;
mod etcd;
mod table;

pub use charts::{CHARTS, Chart};
pub use etcd::{etcd_rejects_flag, oldest_etcd_before};
use semver::Version;
pub use table::{CNI_PLUGINS, CONTAINERD, RELEASES, RUNC};

/// One minor version.
#[derive(Debug)]
pub struct Release {
    pub minor: u64,
    /// The version of kubeadm's configuration that is written for it.
    pub kubeadm_api: &'static str,
    /// Values of `encryptionAlgorithm`, and sources in `extraEnvs`, that no earlier kubeadm knows.
    pub new_settings: &'static [&'static str],
    /// kubeadm's preflight fails without these.
    pub programs: &'static [&'static str],
    /// kubeadm's preflight fails on an older kernel. `None` where it only warns.
    pub oldest_kernel: Option<(u32, u32)>,
    pub runs_on_cgroup_v1: bool,
    /// What kubeadm installs, by the first patch release that does.
    pub etcd: &'static [(u64, Version)],
    pub coredns: &'static [(u64, Version)],
    pub pause: &'static str,
    /// An older etcd does not start with the flags and probes that kubeadm gives it.
    pub oldest_etcd: Version,
    /// A host with an older containerd gets [`CONTAINERD`].
    pub oldest_containerd: Version,
    /// What the minor version before it still accepted.
    pub removed: Removed,
}

/// Settings with which a component no longer starts.
#[derive(Debug)]
pub struct Removed {
    pub kubeadm_feature_gates: &'static [&'static str],
    pub kubelet_flags: &'static [&'static str],
    pub controller_manager_flags: &'static [&'static str],
}

const OLDEST: &Release = &RELEASES[0];
const NEWEST: &Release = &RELEASES[RELEASES.len() - 1];

impl Release {
    /// A version outside the table is taken to need what the nearest one does.
    pub fn nearest(version: &Version) -> &'static Self {
        RELEASES.iter().rfind(|release| (1, release.minor) <= (version.major, version.minor)).unwrap_or(OLDEST)
    }

    /// All up to that version's, in order.
    pub fn up_to(version: &Version) -> impl Iterator<Item = &'static Self> {
        RELEASES.iter().filter(|release| (1, release.minor) <= (version.major, version.minor))
    }
}

fn for_patch(version: &Version, column: fn(&Release) -> &'static [(u64, Version)]) -> Option<&'static Version> {
    let release = RELEASES.iter().find(|release| (1, release.minor) == (version.major, version.minor))?;
    column(release).iter().rfind(|(first_patch, _)| *first_patch <= version.patch).map(|(_, installed)| installed)
}

/// The etcd that kubeadm of this version installs. `None` outside the table.
pub fn etcd_of(kubernetes: &Version) -> Option<&'static Version> {
    for_patch(kubernetes, |release| release.etcd)
}

/// The CoreDNS that kubeadm of this version installs. `None` outside the table.
pub fn coredns_of(kubernetes: &Version) -> Option<&'static Version> {
    for_patch(kubernetes, |release| release.coredns)
}

/// The versions for which `holds` is true, as a range such as `>=1.35`. A range that reaches an end of the table goes
/// on beyond it.
pub fn versions_where(holds: impl Fn(&Release) -> bool) -> Option<String> {
    let first = RELEASES.iter().find(|release| holds(release))?.minor;
    let last = RELEASES.iter().rfind(|release| holds(release))?.minor;
    Some(match (first == OLDEST.minor, last == NEWEST.minor) {
        (true, true) => "*".into(),
        (true, false) => format!("<1.{}", last + 1),
        (false, true) => format!(">=1.{first}"),
        (false, false) => format!(">=1.{first}, <1.{}", last + 1),
    })
}

/// What to tell a user who asks for a version that is newer than the table.
pub fn note_if_newer(version: &Version) -> Option<String> {
    ((version.major, version.minor) > (1, NEWEST.minor)).then(|| {
        format!(
            "Kubernetes v{version} is newer than this Rudderpost knows. It is tried with the requirements of 1.{}, and \
             an upgrade to it leaves CoreDNS as it is",
            NEWEST.minor
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        text.parse().unwrap()
    }

    #[test]
    fn a_version_outside_the_table_has_the_nearest_needs_and_no_known_images() {
        assert_eq!(["1.29.4", "1.33.0-rc.1", "1.99.0"].map(|it| Release::nearest(&version(it)).minor), [31, 33, 37]);
        assert_eq!(["1.29.4", "1.99.0"].map(|it| etcd_of(&version(it))), [None, None]);
        assert_eq!(
            ["1.29.4", "1.37.9", "1.38.0"].map(|it| note_if_newer(&version(it)).is_some()),
            [false, false, true]
        );
    }

    #[test]
    fn an_image_holds_from_its_patch_release_until_the_next_change() {
        let etcd = ["1.33.0", "1.33.5", "1.33.6", "1.33.40"].map(|it| etcd_of(&version(it)).unwrap().to_string());
        assert_eq!(etcd, ["3.5.21", "3.5.21", "3.5.24", "3.5.24"]);
    }

    #[test]
    fn ranges_are_open_at_the_ends_of_the_table() {
        let needing = |program| versions_where(|release| release.programs.contains(&program));
        assert_eq!(
            [needing("mount"), needing("conntrack"), needing("socat")],
            [Some("*".into()), Some("<1.32".into()), None]
        );
        assert_eq!(versions_where(|release| !release.runs_on_cgroup_v1).unwrap(), ">=1.35");
        assert_eq!(versions_where(|release| release.oldest_kernel == Some((4, 19))).unwrap(), ">=1.32, <1.34");
    }

    #[test]
    fn the_table_has_no_gap_and_what_is_installed_suits_every_row() {
        for (release, minor) in RELEASES.iter().zip(OLDEST.minor..) {
            assert_eq!((release.minor, release.etcd[0].0, release.coredns[0].0), (minor, 0, 0));
            assert!(release.oldest_containerd <= CONTAINERD && release.oldest_etcd <= release.etcd[0].1, "1.{minor}");
        }
    }
}
