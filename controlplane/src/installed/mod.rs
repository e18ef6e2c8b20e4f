//! What kubeadm has put into the cluster and an upgrade must bring along: its own configuration, kube-proxy and CoreDNS.

mod coredns;
mod corefile;
mod image;

use std::sync::Arc;

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleRef, Subject};
use kube::core::ObjectMeta;
use rudderpost_api::bootstrap::ClusterConfiguration;
use rudderpost_api::controlplane::{KubeadmControlPlane, SKIP_KUBE_PROXY};
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_kubeadm::cluster_configuration;
use rudderpost_runtime::{Blocker, Change, Connection, NewObject, Result, metadata};
use serde_json::{Value, json};

use self::image::{image_of, retarget};
use crate::bootstrap_spec;

pub const SYSTEM_NAMESPACE: &str = "kube-system";
const KEY: &str = "ClusterConfiguration";
const KUBELET_CLIENT_BINDING: &str = "kubeadm:apiserver-kubelet-client";

#[derive(Clone, Default)]
pub struct KubeadmObjects {
    pub kubeadm_config: Option<Arc<ConfigMap>>,
    pub kube_proxy: Option<Arc<DaemonSet>>,
    pub coredns: Option<Arc<Deployment>>,
    /// Read only while CoreDNS is to get another image.
    pub corefile: Option<Arc<ConfigMap>>,
}

impl KubeadmObjects {
    pub async fn observe(connection: &Connection, control_plane: &KubeadmControlPlane) -> Result<Self> {
        let mut objects = Self {
            kubeadm_config: connection.get_live(SYSTEM_NAMESPACE, "kubeadm-config").await?,
            kube_proxy: connection.get_live(SYSTEM_NAMESPACE, "kube-proxy").await?,
            coredns: connection.get_live(SYSTEM_NAMESPACE, "coredns").await?,
            corefile: None,
        };
        if coredns::is_outdated(&objects, control_plane) {
            objects.corefile = connection.get_live(SYSTEM_NAMESPACE, "coredns").await?;
        }
        Ok(objects)
    }

    pub fn cluster_configuration(&self) -> Option<Value> {
        let text = self.kubeadm_config.as_ref()?.data.as_ref()?.get(KEY)?;
        serde_saphyr::from_str(text).ok().filter(Value::is_object)
    }

    /// A joining Machine takes its version and its components' settings from here. The error is for the user.
    pub fn sync_configuration(&self, control_plane: &KubeadmControlPlane) -> Result<Option<Change>, String> {
        let unusable = |why: &str| {
            format!(
                "ConfigMap kube-system/kubeadm-config {why}, and no Machine can join without it. Restore the ConfigMap"
            )
        };
        let map = self.kubeadm_config.as_deref().ok_or_else(|| unusable("does not exist"))?;
        let stored = self.cluster_configuration().ok_or_else(|| unusable("holds no ClusterConfiguration"))?;
        let version = &control_plane.spec.version;
        let own = bootstrap_spec::for_init(control_plane, version).cluster_configuration.unwrap_or_default();
        let wanted = merged(&stored, &own, version);
        if wanted == stored {
            return Ok(None);
        }
        let text = serde_saphyr::to_string(&wanted).map_err(|_| unusable("cannot be written"))?;
        let running = stored["kubernetesVersion"].as_str().and_then(|text| text.parse::<KubernetesVersion>().ok());
        Ok(Change::of(map, |map| {
            map.data.get_or_insert_default().insert(KEY.into(), text);
            if running.is_some_and(|running| running != *version) {
                metadata::set_annotation(&mut map.metadata, coredns::UPGRADED_TO, &version.to_string());
            }
        }))
    }

    /// Whether kube-proxy, and whether CoreDNS, has another image than this control plane would give it.
    pub fn outdated_add_ons(&self, control_plane: &KubeadmControlPlane) -> [bool; 2] {
        let proxy_alone = Self { kube_proxy: self.kube_proxy.clone(), ..Default::default() };
        [!proxy_alone.sync_add_ons(control_plane).0.is_empty(), coredns::is_outdated(self, control_plane)]
    }

    /// The changes, and why one is left out.
    pub fn sync_add_ons(&self, control_plane: &KubeadmControlPlane) -> (Vec<Change>, Option<Blocker>) {
        let (repository, mut changes) = (settings(control_plane).image_repository, Vec::new());
        if let Some(proxy) = self.kube_proxy.as_deref().filter(|_| control_plane.annotation(SKIP_KUBE_PROXY).is_none())
        {
            let tag = control_plane.spec.version.to_string().replace('+', "_");
            changes.extend(Change::of(proxy, |proxy| {
                if let Some(image) = proxy.spec.as_mut().and_then(|spec| image_of(&mut spec.template, "kube-proxy")) {
                    *image = retarget(image, repository.as_deref(), Some(&tag));
                }
            }));
        }
        let refusal = coredns::next_change(self, control_plane).map(|change| changes.extend(change)).err();
        (changes, refusal)
    }
}

fn settings(control_plane: &KubeadmControlPlane) -> ClusterConfiguration {
    control_plane.spec.kubeadm_config_spec.as_ref().and_then(|it| it.cluster_configuration.clone()).unwrap_or_default()
}

/// Fields that Cluster API lacks, such as `proxy.disabled`, stay as they are.
fn merged(stored: &Value, own: &ClusterConfiguration, version: &KubernetesVersion) -> Value {
    let (mut result, own) = (stored.clone(), cluster_configuration::cluster_configuration(own, version));
    result["apiVersion"] = json!(cluster_configuration::api_version(version));
    let v1beta4 =
        |default: &str| if cluster_configuration::reads_v1beta3(version) { Value::Null } else { json!(default) };
    // With kubeadm's own defaults, so that a cluster which it has just made needs no write.
    let fields: [(&[&str], Value); 11] = [
        (&["kubernetesVersion"], Value::Null),
        (&["featureGates"], Value::Null),
        (&["apiServer"], json!({})),
        (&["controllerManager"], json!({})),
        (&["scheduler"], json!({})),
        (&["etcd"], json!({"local": {}})),
        (&["imageRepository"], json!("registry.k8s.io")),
        (&["certificateValidityPeriod"], v1beta4("8760h0m0s")),
        (&["encryptionAlgorithm"], v1beta4("RSA-2048")),
        (&["dns", "imageRepository"], Value::Null),
        (&["dns", "imageTag"], Value::Null),
    ];
    for (path, default) in fields {
        let given = path.iter().fold(&own, |value, key| &value[key]);
        match if given.is_null() { default } else { given.clone() } {
            // Jinja has been expanded on the first host, and nothing would expand it here.
            value if value.to_string().contains("{{") => {}
            Value::Null => drop(cluster_configuration::take(&mut result, path)),
            value => *path.iter().fold(&mut result, |value, key| &mut value[key]) = value,
        }
    }
    if result["etcd"]["external"].is_null() && result["etcd"]["local"]["dataDir"].is_null() {
        result["etcd"]["local"]["dataDir"] = json!("/var/lib/etcd");
    }
    result
}

/// Newer kubeadm gives the API server's certificate for kubelets no group, and only `init` makes this binding.
pub fn kubelet_client_binding(version: &KubernetesVersion) -> Option<NewObject> {
    let group = "rbac.authorization.k8s.io";
    let user = Subject {
        api_group: Some(group.into()),
        kind: "User".into(),
        name: "kube-apiserver-kubelet-client".into(),
        namespace: None,
    };
    let role = json!({"apiGroup": group, "kind": "ClusterRole", "name": "system:kubelet-api-admin"});
    let binding = ClusterRoleBinding {
        metadata: ObjectMeta { name: Some(KUBELET_CLIENT_BINDING.into()), ..Default::default() },
        role_ref: serde_json::from_value::<RoleRef>(role).ok()?,
        subjects: Some(vec![user]),
    };
    ((version.major(), version.minor()) < (1, 38)).then(|| NewObject::of(&binding))
}

#[cfg(test)]
mod tests {
    use rudderpost_api::controlplane::SKIP_COREDNS;

    use super::*;

    fn control_plane(version: &str, configuration: Value) -> KubeadmControlPlane {
        let mut control_plane = KubeadmControlPlane::default();
        control_plane.spec.version = version.parse().unwrap();
        control_plane.spec.kubeadm_config_spec =
            serde_json::from_value(json!({"clusterConfiguration": configuration})).unwrap();
        control_plane
    }

    fn synced(stored: &Value, version: &str, configuration: Value) -> Option<Value> {
        let map = ConfigMap { data: Some([(KEY.into(), stored.to_string())].into()), ..Default::default() };
        let installed = KubeadmObjects { kubeadm_config: Some(map.into()), ..Default::default() };
        let change = installed.sync_configuration(&control_plane(version, configuration)).unwrap()?;
        Some(serde_saphyr::from_str(change.patch()["data"][KEY].as_str().unwrap()).unwrap())
    }

    #[test]
    fn the_stored_configuration_follows_the_spec_and_keeps_what_the_spec_cannot_say() {
        let old = json!({
            "apiVersion": "kubeadm.k8s.io/v1beta3",
            "apiServer": {"timeoutForControlPlane": "4m0s", "extraArgs": {"v": "1"}},
            "scheduler": {"extraArgs": [{"name": "bind-address", "value": "192.0.2.1"}]},
            "dns": {"disabled": true},
            "proxy": {"disabled": true},
        });
        let argument = |value| json!({"extraArgs": [{"name": "v", "value": value}]});
        let spec = json!({"apiServer": argument("yes"), "scheduler": argument("{{ ds.meta_data.node_address }}")});
        let new = synced(&old, "1.31.2", spec.clone()).unwrap();
        assert_eq!([&new["apiVersion"], &new["kubernetesVersion"]], ["kubeadm.k8s.io/v1beta4", "v1.31.2"]);
        assert_eq!((&new["apiServer"], &new["etcd"]["local"]["dataDir"]), (&argument("yes"), &json!("/var/lib/etcd")));
        assert!(["scheduler", "dns", "proxy"].iter().all(|key| new[key] == old[key]), "{new}");
        assert_eq!(synced(&new, "1.31.2", spec), None);
        // Taking a setting back takes it out of the cluster too.
        assert_eq!(synced(&new, "1.31.2", Value::Null).unwrap()["apiServer"], json!({}));
    }

    #[test]
    fn add_ons_get_their_new_images_unless_skipped_or_older() {
        fn running<K: serde::de::DeserializeOwned>(name: &str, image: &str) -> Option<K> {
            let template = json!({"spec": {"containers": [{"name": name, "image": image}]}});
            serde_json::from_value(json!({"metadata": {}, "spec": {"selector": {}, "template": template}})).unwrap()
        }
        let installed = KubeadmObjects {
            kube_proxy: running("kube-proxy", "r.example:5000/kube-proxy:v1.33.4@sha256:00"),
            coredns: running("coredns", "registry.k8s.io/coredns/coredns:v1.12.0"),
            ..Default::default()
        };
        let images = |control_plane: &KubeadmControlPlane| {
            let (changes, refusal) = installed.sync_add_ons(control_plane);
            let image = |it: &Change| {
                it.patch()["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap().to_owned()
            };
            changes.iter().map(image).chain(refusal.map(|_| "refused".into())).collect::<Vec<_>>()
        };
        assert!(images(&control_plane("1.33.4", Value::Null)).is_empty());
        let mut upgraded =
            control_plane("1.34.3+a", json!({"imageRepository": "m.example/k8s", "dns": {"imageTag": "v1.12.1"}}));
        assert_eq!(images(&upgraded), ["m.example/k8s/kube-proxy:v1.34.3_a", "m.example/k8s/coredns:v1.12.1"]);
        upgraded.metadata.annotations =
            Some([SKIP_KUBE_PROXY, SKIP_COREDNS].map(|key| (key.into(), String::new())).into());
        assert!(images(&upgraded).is_empty());
        assert_eq!(images(&control_plane("1.33.4", json!({"dns": {"imageTag": "v1.11.3"}}))), ["refused"]);
    }
}
