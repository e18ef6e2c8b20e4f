use serde_json::{Value, json};

use super::*;

fn node() -> Node {
    let labels = json!({HOSTNAME: "host-1", "zone": "a", "lvm.example.com/node": "n1", "disks": "4"});
    serde_json::from_value(json!({"metadata": {"name": "n1", "labels": labels}})).unwrap()
}

fn pinned(key: &str, operator: &str, values: &[&str]) -> Value {
    let term = json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
    json!({"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}})
}

fn volume(source: &str, mut spec: Value, phase: &str) -> Arc<PersistentVolume> {
    spec[source] = if source == "csi" { json!({"driver": "d", "volumeHandle": "h"}) } else { json!({"path": "/data"}) };
    spec["claimRef"] = json!({"namespace": "db", "name": "data-0", "uid": "1"});
    serde_json::from_value(json!({"metadata": {"name": "pv"}, "spec": spec, "status": {"phase": phase}})).unwrap()
}

fn is_held(volume: Arc<PersistentVolume>) -> bool {
    let is_held = !held(std::slice::from_ref(&volume), &node(), &[], &BTreeSet::new()).volumes.is_empty();
    let spec = json!(volume.spec);
    assert!(
        !is_held || matches!(rudderpost_runtime::index::of_volume(&spec), Some("host-1" | ANY_NODE)),
        "the cache would hide {spec}"
    );
    is_held
}

#[test]
fn a_bound_local_or_host_path_volume_lies_on_each_node_that_its_affinity_matches() {
    let by_name = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]});
    let here = [
        pinned(HOSTNAME, "In", &["host-1"]),
        pinned(HOSTNAME, "In", &["host-2", "host-1"]),
        pinned(HOSTNAME, "NotIn", &["host-2"]),
        pinned("zone", "Exists", &[]),
        pinned("disks", "Gt", &["3"]),
        json!({"nodeAffinity": {"required": {"nodeSelectorTerms": [{}, by_name]}}}),
    ];
    let elsewhere = [
        pinned(HOSTNAME, "In", &["n1"]),
        pinned("zone", "DoesNotExist", &[]),
        pinned("disks", "Lt", &["4"]),
        json!({"nodeAffinity": {"required": {"nodeSelectorTerms": [{}]}}}),
    ];
    for source in ["local", "hostPath"] {
        here.iter().for_each(|spec| assert!(is_held(volume(source, spec.clone(), "Bound")), "{spec}"));
        elsewhere.iter().for_each(|spec| assert!(!is_held(volume(source, spec.clone(), "Bound")), "{spec}"));
    }
    assert!(is_held(volume("local", here[0].clone(), "Available")), "its phase has yet to follow the binding");
    assert!(!is_held(volume("local", here[0].clone(), "Released")));
}

#[test]
fn a_drivers_volume_counts_only_if_it_is_pinned_to_the_node_by_name() {
    assert!(is_held(volume("csi", pinned("lvm.example.com/node", "In", &["n1"]), "Bound")));
    assert!(!is_held(volume("csi", pinned("zone", "In", &["a"]), "Bound")));
    assert!(!is_held(volume("csi", json!({}), "Bound")));
}

#[test]
fn a_host_path_without_affinity_lies_where_a_pod_has_mounted_it_even_after_that_pod_has_gone() {
    let (volumes, none) = ([volume("hostPath", json!({}), "Bound")], BTreeSet::new());
    assert_eq!(rudderpost_runtime::index::of_volume(&json!(volumes[0].spec)), Some(ANY_NODE));
    assert_eq!(held(&volumes, &node(), &[], &none), NodeVolumes { volumes: vec![], depends_on_pods: true });
    let seen = held(&volumes, &node(), &[], &["db/data-0".to_owned()].into());
    assert_eq!(
        seen.volumes,
        [LocalVolume { claim: "db/data-0".into(), name: "pv".into(), path: Some("/data".into()) }]
    );
    assert_eq!(held(&volumes, &node(), &seen.volumes, &none), seen);
    assert_eq!(
        held(&[volume("hostPath", json!({}), "Released")], &node(), &seen.volumes, &none),
        NodeVolumes::default()
    );
}
