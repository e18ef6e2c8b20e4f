//! Which of a namespace's Secrets and ConfigMaps belong to its clusters.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::DynamicObject;
use rudderpost_addons::api::Addon;
use rudderpost_api::core::Cluster;
use rudderpost_api::secrets::{Purpose, named_in};
use rudderpost_api::{MetaExt, labels};
use rudderpost_ops_providers::Provider;
use serde_json::Value;

use super::object::{Key, Movable};

pub struct Selection {
    /// What a move takes away.
    pub objects: Vec<DynamicObject>,
    /// What those only refer to. Others may use it too, so it is copied and stays.
    pub shared: Vec<DynamicObject>,
}

pub fn select(all: Vec<DynamicObject>) -> Selection {
    let (data, mut objects): (Vec<_>, Vec<_>) = all.into_iter().partition(Movable::is_secret_or_config_map);
    let (mut taken, mut mentioned): (BTreeSet<Key>, _) = (objects.iter().map(Movable::key).collect(), BTreeSet::new());
    for object in &objects {
        let into = if object.is_host() { &mut taken } else { &mut mentioned };
        references(&object.data["spec"], into);
        if object.is::<Addon>() {
            for cluster in objects.iter().filter(|it| it.is::<Cluster>()).filter_map(|it| it.clone().try_parse().ok()) {
                references(&rudderpost_addons::resolve_input_names(&object.data["spec"], &cluster), &mut mentioned);
            }
        }
        if object.is::<Cluster>() {
            taken.extend(Purpose::ALL.map(|purpose| Key::to::<Secret>(&purpose.secret_name(object.name()))));
        }
    }
    // A token is good only for the cluster that has issued it.
    let mut left: Vec<_> =
        data.into_iter().filter(|it| it.text("/type") != Some("kubernetes.io/service-account-token")).collect();
    loop {
        let belongs = |it: &mut DynamicObject| {
            taken.contains(&it.key())
                || it.owners().iter().any(|owner| taken.contains(&Key::of_owner(owner)))
                || it.label(labels::CLUSTER_NAME).is_some_and(|name| taken.contains(&Key::to::<Cluster>(name)))
                || it.label(labels::MOVE).or(it.label(labels::MOVE_HIERARCHY)).is_some()
                || it.finalizers().iter().any(|name| holds_credentials(name))
        };
        let found: Vec<_> = left.extract_if(.., belongs).collect();
        if found.is_empty() {
            break;
        }
        taken.extend(found.iter().map(Movable::key));
        objects.extend(found);
    }
    objects.sort_by_cached_key(Movable::key);
    left.retain(|it| mentioned.contains(&it.key()));
    Selection { objects, shared: left }
}

/// One cluster's objects with its hosts. What another object still owns, names or belongs to stays.
pub fn select_cluster(all: Vec<DynamicObject>, cluster: &str) -> Selection {
    let mut all = select(all).objects;
    let cluster_of = |it: &DynamicObject| {
        let named = it.text("/spec/claim/cluster").filter(|_| it.is_host()).or(it.text("/spec/clusterName"));
        named.or(it.is::<Cluster>().then(|| it.name())).or(it.label(labels::CLUSTER_NAME)).map(str::to_owned)
    };
    let own = all.iter().filter(|it| cluster_of(it).as_deref() == Some(cluster));
    let mut taken: BTreeSet<Key> = own.map(Movable::key).collect();
    taken.extend(Purpose::ALL.map(|purpose| Key::to::<Secret>(&purpose.secret_name(cluster))));
    loop {
        let named = references_of(all.iter().filter(|it| taken.contains(&it.key())));
        let is_part = |it: &&DynamicObject| {
            !taken.contains(&it.key())
                && cluster_of(it).is_none()
                && (named.contains(&it.key()) || it.owners().iter().any(|it| taken.contains(&Key::of_owner(it))))
        };
        let found: Vec<Key> = all.iter().filter(is_part).map(Movable::key).collect();
        if found.is_empty() {
            break;
        }
        taken.extend(found);
    }
    loop {
        let staying = || all.iter().filter(|it| !taken.contains(&it.key()));
        let mut needed = references_of(staying());
        needed.extend(staying().flat_map(|it| it.owners().iter().map(Key::of_owner)));
        let is_shared = |it: &&DynamicObject| {
            let serves_another = |owner: Key| owner.kind == "Cluster" && owner.name != cluster;
            taken.contains(&it.key())
                && !it.is::<Cluster>()
                && (needed.contains(&it.key()) || it.owners().iter().map(Key::of_owner).any(serves_another))
        };
        let found: Vec<Key> = all.iter().filter(is_shared).map(Movable::key).collect();
        if found.is_empty() {
            break;
        }
        taken.retain(|key| !found.contains(key));
    }
    all.retain(|it| taken.contains(&it.key()));
    Selection { objects: all, shared: Vec::new() }
}

/// The Secrets, ConfigMaps and providers' objects that their specs name.
pub fn references_of<'a>(objects: impl Iterator<Item = &'a DynamicObject>) -> BTreeSet<Key> {
    const POINTERS: [&str; 6] = [
        "/spec/controlPlaneRef",
        "/spec/infrastructureRef",
        "/spec/bootstrap/configRef",
        "/spec/machineTemplate/spec/infrastructureRef",
        "/spec/template/spec/infrastructureRef",
        "/spec/template/spec/bootstrap/configRef",
    ];
    let mut found = BTreeSet::new();
    for object in objects {
        references(&object.data["spec"], &mut found);
        found.extend(POINTERS.iter().filter_map(|pointer| object.referent(pointer)));
    }
    found
}

fn references(spec: &Value, into: &mut BTreeSet<Key>) {
    into.extend(named_in(spec).into_iter().map(|it| Key { group: it.api_group, kind: it.kind, name: it.name }));
}

pub fn holds_credentials(finalizer: &str) -> bool {
    Provider::all().filter_map(|it| it.infrastructure()?.credentials_finalizer).any(|own| finalizer.starts_with(own))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{object, owned};

    #[test]
    fn takes_what_is_the_clusters_copies_what_is_mentioned_and_leaves_the_rest() {
        let secret = |name| object("Secret", name, json!({}));
        let labelled = |name, key: &str, value| object("Secret", name, json!({"metadata": {"labels": {key: value}}}));
        let host = json!({"credentialsRef": {"name": "key"}, "bmc": {"credentialsRef": {"name": "bmc"}}});
        let config = json!({"files": [{"contentFrom": {"secret": {"name": "file", "key": "other"}}}]});
        let token = json!({"type": "kubernetes.io/service-account-token"});
        let Selection { objects, shared } = select(vec![
            object(
                "Cluster",
                "c",
                json!({"spec": {"infrastructureRef": {"apiGroup": "x", "kind": "SSHCluster", "name": "other"}}}),
            ),
            object("SSHHost", "h", json!({"spec": host})),
            object("KubeadmConfig", "k", json!({"spec": config})),
            object("Addon", "a", json!({"spec": {"valuesFrom": [{"secret": {"name": "{{ cluster.name }}-values"}}]}})),
            secret("c-values"),
            owned(object("ConfigMap", "grandchild", json!({})), "Secret", "child"),
            owned(secret("child"), "KubeadmConfig", "k"),
            owned(object("Secret", "token", token), "Cluster", "c"),
            labelled("of-c", labels::CLUSTER_NAME, "c"),
            labelled("of-none", labels::CLUSTER_NAME, "elsewhere"),
            labelled("marked", labels::MOVE, ""),
            secret("c-ca"),
            secret("key"),
            secret("bmc"),
            secret("file"),
            secret("other"),
            object("ConfigMap", "file", json!({})),
        ]);
        let names = |all: &[DynamicObject]| all.iter().map(|it| it.name()).collect::<Vec<_>>().join(" ");
        assert_eq!(names(&objects), "grandchild bmc c-ca child key marked of-c a k c h");
        assert_eq!(names(&shared), "c-values file");
    }

    #[test]
    fn one_cluster_leaves_what_another_still_needs() {
        let of = |cluster: &str| json!({"metadata": {"labels": {labels::CLUSTER_NAME: cluster}}});
        let host = |name, key: &str, cluster: Value| {
            object("SSHHost", name, json!({"spec": {"credentialsRef": {"name": key}, "claim": {"cluster": cluster}}}))
        };
        let template = |name| object("SSHMachineTemplate", name, json!({}));
        let all = vec![
            object("Cluster", "a", json!({})),
            object("Cluster", "b", json!({})),
            host("own", "own-key", json!("a")),
            host("sharing", "shared-key", json!("a")),
            host("spare", "shared-key", Value::Null),
            object("Secret", "own-key", json!({})),
            object("Secret", "shared-key", json!({})),
            object("Secret", "a-ca", json!({})),
            owned(template("own-template"), "Cluster", "a"),
            owned(owned(template("shared-template"), "Cluster", "a"), "Cluster", "b"),
            object("Addon", "network", of("a")),
            object("Addon", "fleet", of("a")),
            owned(object("AddonBinding", "fleet-a", of("a")), "Addon", "fleet"),
            owned(object("AddonBinding", "fleet-b", of("b")), "Addon", "fleet"),
        ];
        let mut names: Vec<_> = select_cluster(all, "a").objects.iter().map(|it| it.name().to_owned()).collect();
        names.sort();
        assert_eq!(names, ["a", "a-ca", "fleet-a", "network", "own", "own-key", "own-template", "sharing"]);
    }
}
