//! The charts of the built-in flavors, and the Kubernetes versions that their makers support.

use semver::Version;

#[derive(Debug)]
pub struct Chart {
    pub flavor: &'static str,
    /// Its name in its repository.
    pub name: &'static str,
    pub version: &'static str,
    /// The first Kubernetes minor version that its series supports, and the last if there is one.
    pub minors: (u64, Option<u64>),
}

const fn chart(flavor: &'static str, name: &'static str, version: &'static str, minors: (u64, Option<u64>)) -> Chart {
    Chart { flavor, name, version, minors }
}

/// Each flavor's oldest first.
pub const CHARTS: &[Chart] = &[
    chart("flannel", "flannel", "v0.28.9", (17, None)),
    chart("calico", "tigera-operator", "v3.30.7", (31, Some(35))),
    chart("calico", "tigera-operator", "v3.31.7", (32, Some(35))),
    chart("calico", "tigera-operator", "v3.32.1", (34, Some(36))),
    chart("cilium", "cilium", "1.19.6", (31, Some(34))),
    chart("cilium", "cilium", "1.20.5", (33, Some(36))),
    // Flux's pre-install Job fails on an older cluster.
    chart("flux", "flux2", "2.14.1", (28, None)),
    chart("flux", "flux2", "2.16.4", (31, None)),
    chart("flux", "flux2", "2.17.2", (32, None)),
    chart("flux", "flux2", "2.18.3", (33, None)),
];

impl Chart {
    /// The newest that supports this version, or else the nearest. Without a version, the newest.
    pub fn of_flavor(flavor: &str, kubernetes: Option<&Version>) -> Option<&'static Self> {
        let mut all = CHARTS.iter().filter(|chart| chart.flavor == flavor);
        let is_old_enough = |chart: &&Self| kubernetes.is_none_or(|version| chart.minors.0 <= version.minor);
        all.clone().rfind(is_old_enough).or_else(|| all.next())
    }

    /// The entry for any patch release of a chart's series.
    pub fn of_series(name: &str, version: &str) -> Option<&'static Self> {
        let series = |version: &str| Some(version.trim_start_matches('v').rsplit_once('.')?.0.to_owned());
        CHARTS.iter().find(|chart| chart.name == name && series(chart.version) == series(version))
    }

    pub fn supports(&self, kubernetes: &Version) -> bool {
        (self.minors.0..=self.minors.1.unwrap_or(u64::MAX)).contains(&kubernetes.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_gets_the_newest_chart_that_installs_on_it() {
        let flux = [27, 30, 31, 32, 33, 40].map(|minor| Chart::of_flavor("flux", Some(&Version::new(1, minor, 0))));
        assert_eq!(flux.map(|it| it.unwrap().version), ["2.14.1", "2.14.1", "2.16.4", "2.17.2", "2.18.3", "2.18.3"]);
        let cilium = Chart::of_series("cilium", "v1.19.1").unwrap();
        assert_eq!([34, 35].map(|minor| cilium.supports(&Version::new(1, minor, 0))), [true, false]);
        assert!(Chart::of_series("cilium", "1.1.9").is_none());
    }
}
