//! CoreDNS follows `dns.imageTag`, and without one it follows upgrades of Kubernetes, as under kubeadm.

use rudderpost_api::MetaExt;
use rudderpost_api::controlplane::{KubeadmControlPlane, SKIP_COREDNS};
use rudderpost_runtime::{Blocker, Change};

use super::image::{image_of, release, retarget};
use super::{KubeadmObjects, corefile, settings};

/// On kubeadm's ConfigMap: the Kubernetes version of the last upgrade. A cluster that nobody has upgraded keeps its
/// CoreDNS, whatever this program would install.
pub const UPGRADED_TO: &str = "rudderpost.cluster.x-k8s.io/upgraded-to";
const DEFAULT_REPOSITORY: &str = "registry.k8s.io";
const CONTAINER: &str = "coredns";
const COREFILE: &str = "Corefile";
/// kubeadm keeps the former text under the same key.
const BACKUP: &str = "Corefile-backup";

struct NewImage {
    running: String,
    wanted: String,
    /// The user has named the tag.
    is_chosen: bool,
}

fn new_image(installed: &KubeadmObjects, control_plane: &KubeadmControlPlane) -> Option<NewImage> {
    let deployment = installed.coredns.as_deref().filter(|_| control_plane.annotation(SKIP_COREDNS).is_none())?;
    let running = image_of(&mut deployment.spec.clone()?.template, CONTAINER)?.clone();
    let (settings, version) = (settings(control_plane), &control_plane.spec.version);
    let dns = settings.dns.unwrap_or_default();
    // As kubeadm has it, only its default registry keeps CoreDNS in a folder of its own.
    let folder = |repository: &str| {
        if repository == DEFAULT_REPOSITORY { format!("{repository}/coredns") } else { repository.into() }
    };
    let repository = dns.image_repository.or(settings.image_repository.as_deref().map(folder));

    let is_upgraded =
        installed.kubeadm_config.as_ref().and_then(|it| it.annotation(UPGRADED_TO)) == Some(&version.to_string());
    // Any other image is the user's own, and may not exist under another tag.
    let kubeadms =
        |release| format!("{}/coredns:v{release}", repository.clone().unwrap_or_else(|| folder(DEFAULT_REPOSITORY)));
    let current =
        release(&running).filter(|it| retarget(&running, repository.as_deref(), None) == kubeadms(it.clone()));
    let following = rudderpost_releases::coredns_of(version.semver())
        .filter(|next| is_upgraded && current.is_some_and(|current| current < **next))
        .map(|next| format!("v{next}"));
    let is_chosen = dns.image_tag.is_some();
    let wanted = retarget(&running, repository.as_deref(), dns.image_tag.or(following).as_deref());
    (wanted != running).then_some(NewImage { running, wanted, is_chosen })
}

pub fn is_outdated(installed: &KubeadmObjects, control_plane: &KubeadmControlPlane) -> bool {
    new_image(installed, control_plane).is_some()
}

/// The Corefile changes first, and the image only once that has been seen.
pub fn next_change(installed: &KubeadmObjects, control_plane: &KubeadmControlPlane) -> Result<Option<Change>, Blocker> {
    let Some((NewImage { running, wanted, is_chosen }, deployment)) =
        new_image(installed, control_plane).zip(installed.coredns.as_deref())
    else {
        return Ok(None);
    };
    if let Some((from, to)) = release(&running).zip(release(&wanted)) {
        if to < from {
            let message = format!("CoreDNS is not downgraded from {running} to {wanted}. Raise dns.imageTag");
            return Err(Blocker::new("CoreDNSDowngrade", message));
        }
        if let Some(map) = installed.corefile.as_deref()
            && let Some(text) = map.data.as_ref().and_then(|data| data.get(COREFILE))
        {
            let migrated = corefile::migrate(text, &from, &to, is_chosen).map_err(|cause| {
                let message = format!(
                    "CoreDNS stays at v{from}, and is not upgraded to v{to}: in ConfigMap kube-system/coredns, {cause}"
                );
                Blocker::new("CorefileNotMigrated", message)
            })?;
            if migrated != *text {
                let entries = [(COREFILE.into(), migrated), (BACKUP.into(), text.clone())];
                return Ok(Change::of(map, |map| map.data.get_or_insert_default().extend(entries)));
            }
        }
    }
    Ok(Change::of(deployment, |deployment| {
        if let Some(image) = deployment.spec.as_mut().and_then(|spec| image_of(&mut spec.template, CONTAINER)) {
            *image = wanted;
        }
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    const STOCK: &str = "registry.k8s.io/coredns/coredns:v1.12.0";

    /// The new image, the new Corefile, or the reason for neither.
    fn next(image: &str, upgraded_to: &str, version: &str, corefile: &str) -> Option<String> {
        let template = json!({"spec": {"containers": [{"name": CONTAINER, "image": image}]}});
        let installed = KubeadmObjects {
            kubeadm_config: from_value(json!({"metadata": {"annotations": {UPGRADED_TO: upgraded_to}}})).unwrap(),
            coredns: from_value(json!({"metadata": {}, "spec": {"selector": {}, "template": template}})).unwrap(),
            corefile: from_value(json!({"metadata": {}, "data": {COREFILE: corefile}})).unwrap(),
            ..Default::default()
        };
        let mut control_plane = KubeadmControlPlane::default();
        control_plane.spec.version = version.parse().unwrap();
        let change = match next_change(&installed, &control_plane) {
            Ok(change) => change?,
            Err(held) => return Some(held.reason),
        };
        let places = ["/spec/template/spec/containers/0/image", "/data/Corefile"];
        places.iter().find_map(|place| Some(change.patch().pointer(place)?.as_str()?.to_owned()))
    }

    #[test]
    fn only_kubeadms_own_image_follows_and_only_after_an_upgrade() {
        assert_eq!(next(STOCK, "v1.34.3", "1.34.3", "").unwrap(), "registry.k8s.io/coredns/coredns:v1.12.1");
        for (image, upgraded_to, version) in [
            (STOCK, "", "1.34.3"),
            (STOCK, "v1.32.3", "1.32.3"),
            (STOCK, "v1.99.0", "1.99.0"),
            ("own.example/coredns:v1.12.0", "v1.34.3", "1.34.3"),
            ("registry.k8s.io/coredns/coredns:v1.12.0@sha256:00", "v1.34.3", "1.34.3"),
        ] {
            assert_eq!(next(image, upgraded_to, version, ""), None, "{image} at {version}");
        }
    }

    #[test]
    fn the_image_waits_for_a_corefile_that_it_can_read() {
        let with = |corefile| next(STOCK, "v1.35.0", "1.35.0", corefile).unwrap();
        let migrated = with(". {\n header {\n  set ra\n }\n}\n");
        assert_eq!(migrated, ". {\n header {\n  response set ra\n }\n}\n");
        assert!(with(&migrated).ends_with("/coredns:v1.13.1"));
        assert_eq!(with("import custom/*.server\n"), "CorefileNotMigrated");
    }
}
