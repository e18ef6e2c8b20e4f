//! What the table of Kubernetes versions says about a version that the files bring.

use kube::core::DynamicObject;
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::{KubernetesVersion, MetaExt, labels};
use rudderpost_releases::Chart;

use super::edits::Edit;

fn version_of(control_plane: &DynamicObject) -> Option<KubernetesVersion> {
    control_plane.data.pointer("/spec/version")?.as_str()?.parse().ok()
}

/// `objects` are those of the namespace; of two with the same name, the later one counts.
pub fn notes(edit: &Edit, objects: &[DynamicObject]) -> Vec<String> {
    let is_new = |version: &KubernetesVersion| edit.before.as_ref().and_then(version_of).as_ref() != Some(version);
    let version = Some(&edit.after).filter(|_| edit.reference().is::<KubeadmControlPlane>()).and_then(version_of);
    let Some(version) = version.filter(is_new) else { return Vec::new() };
    let of_kind =
        |kind: &'static str| objects.iter().rev().filter(move |it| it.types.as_ref().is_some_and(|it| it.kind == kind));
    let cluster = of_kind("Cluster").find(|it| it.data["spec"]["controlPlaneRef"]["name"] == edit.after.name());
    let mut addons: Vec<_> = of_kind("Addon")
        .filter(|it| cluster.is_some_and(|cluster| it.label(labels::CLUSTER_NAME) == Some(cluster.name())))
        .collect();
    addons.sort_by_key(|addon| addon.name());
    addons.dedup_by_key(|addon| addon.name());
    let unsupported = addons.into_iter().filter_map(|addon| {
        let helm = addon.data.pointer("/spec/source/helm")?;
        let (name, own) = (helm["chart"].as_str()?, helm["version"].as_str()?);
        let chart = Chart::of_series(name, own).filter(|chart| !chart.supports(version.semver()))?;
        let better = Chart::of_flavor(chart.flavor, Some(version.semver())).filter(|it| it.supports(version.semver()));
        let advice = better.map_or("Set spec.source.helm.version to a release that does".into(), |it| {
            format!("{} does; `generate cluster` prints its Addons", it.version)
        });
        Some(format!(
            "Addon {} has the chart {name} {own}, which does not support Kubernetes {version}. {advice}",
            addon.name()
        ))
    });
    rudderpost_releases::note_if_newer(version.semver()).into_iter().chain(unsupported).collect()
}
