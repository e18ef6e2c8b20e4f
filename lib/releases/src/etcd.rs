//! The boundaries between etcd's minor versions, from its upgrade guides.

use semver::Version;

const REMOVED_IN_3_6: [&str; 8] = [
    "enable-v2",
    "experimental-enable-v2v3",
    "proxy",
    "proxy-dial-timeout",
    "proxy-failure-wait",
    "proxy-read-timeout",
    "proxy-refresh-interval",
    "proxy-write-timeout",
];

/// Whether that version refuses to start with a flag that an earlier one accepted.
pub fn etcd_rejects_flag(etcd: &Version, flag: &str) -> bool {
    let series = (etcd.major, etcd.minor);
    (series >= (3, 6) && REMOVED_IN_3_6.contains(&flag))
        || (series >= (3, 7) && (flag.starts_with("experimental-") || ["discovery", "discovery-proxy"].contains(&flag)))
}

/// What every member must run before one of them goes to the series of `etcd`.
///
/// etcd advises later patch releases than any kubeadm installs, so only a failure that is certain counts here: before
/// 3.5.20, a member that joined as a learner, as kubeadm's do, stays one in the store that 3.6 reads.
pub fn oldest_etcd_before(etcd: &Version) -> Version {
    let patch = if (etcd.major, etcd.minor) == (3, 6) { 20 } else { 0 };
    Version::new(etcd.major, etcd.minor.saturating_sub(1), patch)
}
