//! The table of Kubernetes versions.

use rudderpost_releases::{CHARTS, CNI_PLUGINS, CONTAINERD, Chart, RELEASES, RUNC, Release};
use semver::Version;

use super::NOTICE;

fn by_patch(release: &Release, column: &[(u64, Version)]) -> String {
    let cell = |(patch, version): &(u64, Version)| match patch {
        0 => version.to_string(),
        _ => format!("{version} from 1.{}.{patch}", release.minor),
    };
    Vec::from_iter(column.iter().map(cell)).join("; ")
}

fn code(names: &[&str]) -> String {
    Vec::from_iter(names.iter().map(|name| format!("`{name}`"))).join(", ")
}

fn table(titles: &[&str], row: impl Fn(&Release) -> Vec<String>) -> String {
    let rows = RELEASES.iter().map(|release| format!("| 1.{} | {} |\n", release.minor, row(release).join(" | ")));
    format!(
        "| Kubernetes | {} |\n|---|{}\n{}",
        titles.join(" | "),
        "---|".repeat(titles.len()),
        String::from_iter(rows)
    )
}

pub fn page() -> String {
    let hosts =
        table(&["kubeadm's configuration", "Programs", "cgroups", "Oldest kernel", "Oldest containerd"], |it| {
            let kernel = it
                .oldest_kernel
                .map_or("none that kubeadm enforces".into(), |(major, minor)| format!("{major}.{minor}"));
            let cgroups = if it.runs_on_cgroup_v1 { "v1 or v2" } else { "v2" };
            vec![code(&[it.kubeadm_api]), code(it.programs), cgroups.into(), kernel, it.oldest_containerd.to_string()]
        });
    let images = table(&["etcd", "Oldest etcd", "CoreDNS", "pause"], |it| {
        vec![by_patch(it, it.etcd), it.oldest_etcd.to_string(), by_patch(it, it.coredns), it.pause.into()]
    });
    let mut flavors = Vec::from_iter(CHARTS.iter().map(|chart| chart.flavor));
    flavors.dedup();
    let charts = table(&flavors, |it| {
        let version = Version::new(1, it.minor, 0);
        let charts = flavors.iter().filter_map(|flavor| Chart::of_flavor(flavor, Some(&version)));
        charts
            .map(|chart| format!("{}{}", chart.version, if chart.supports(&version) { "" } else { " (unsupported)" }))
            .collect()
    });
    let removed = table(
        &["kubeadm's feature gates", "kubelet's flags", "kube-controller-manager's flags"],
        |Release { removed, .. }| {
            [removed.kubeadm_feature_gates, removed.kubelet_flags, removed.controller_manager_flags].map(code).into()
        },
    );
    let with_new = RELEASES.iter().filter(|it| !it.new_settings.is_empty());
    let new = String::from_iter(with_new.map(|it| format!("- 1.{}: {}\n", it.minor, code(it.new_settings))));
    format!(
        "<!-- {NOTICE} -->\n\n# Kubernetes versions\n\n\
         Preflight, `plan`, `generate`, bundles, installation and upgrades read these tables. A newer version is tried with \
         the last row, and an older one with the first, though with a chart that supports it. [Upgrades](updates.md#what-is-refused) says what is refused.\n\n\
         ## Hosts\n\n{hosts}\n\
         The official source supplies containerd {CONTAINERD}, runc {RUNC} and the CNI plugins {CNI_PLUGINS}.\n\n\
         ## Images\n\nkubeadm installs these. \"Oldest etcd\" limits `etcd.local.imageTag`.\n\n{images}\n\
         ## Charts\n\n`generate cluster` writes these for the [flavors](networks.md). An upgrade changes no Addon, and \
         `plan` notes one in its files whose chart does not support the new version.\n\n{charts}\n\
         ## New settings\n\nIn `clusterConfiguration`, these values of `encryptionAlgorithm` and of `extraEnvs[].valueFrom` \
         are refused before the version that brought them:\n\n{new}\n\
         ## Removed settings\n\n{removed}"
    )
}
