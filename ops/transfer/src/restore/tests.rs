use kube::core::DynamicObject;
use rudderpost_api::controlplane::ETCD_MEMBER_ANNOTATION;
use rudderpost_api::{MetaExt, annotations};
use rudderpost_provider::hosts::Marker;
use serde_json::{Value, json};

use super::compare::correct;
use super::evidence::LiveState;
use crate::binding::LiveNode;
use crate::fixtures::{api_version, object, owned};
use crate::object::Movable;

fn reference(kind: &str, name: &str) -> Value {
    json!({"apiGroup": api_version(kind).split('/').next(), "kind": kind, "name": name})
}

fn machine(name: &str, host: &str, owner: (&str, &str)) -> Vec<DynamicObject> {
    let (id, claim) =
        (format!("ssh://{host}/{name}"), json!({"id": name, "machine": name, "cluster": "c", "phase": "Held"}));
    let spec = json!({
        "clusterName": "c", "version": "v1.33.4", "providerID": id, "infrastructureRef": reference("SSHMachine", name),
        "bootstrap": {"configRef": reference("KubeadmConfig", name), "dataSecretName": name},
    });
    let metadata = json!({"annotations": {ETCD_MEMBER_ANNOTATION: "1f"}});
    let server = json!({"spec": {"providerID": id, "claim": {"id": name, "host": host, "started": true}}});
    vec![
        owned(object("Machine", name, json!({"metadata": metadata, "spec": spec})), owner.0, owner.1),
        owned(object("SSHMachine", name, server), "Machine", name),
        owned(object("KubeadmConfig", name, json!({"spec": {}})), "Machine", name),
        owned(object("Secret", name, json!({})), "KubeadmConfig", name),
        object("SSHHost", host, json!({"spec": {"claim": claim}})),
    ]
}

/// Control plane `cp1` on `h1`, worker `w1` on `h2`, and the spare hosts `h3` and `h4`.
struct World {
    objects: Vec<DynamicObject>,
    evidence: LiveState,
}

impl World {
    fn new() -> Self {
        let template = json!({"spec": {
            "clusterName": "c", "version": "v1.33.4", "infrastructureRef": reference("SSHMachineTemplate", "t"),
            "bootstrap": {"configRef": reference("KubeadmConfigTemplate", "t")},
        }});
        let workers = json!({"spec": {"clusterName": "c", "replicas": 1, "template": template}});
        let mut objects = vec![
            object("Cluster", "c", json!({"spec": {"controlPlaneRef": reference("KubeadmControlPlane", "cp")}})),
            object("KubeadmControlPlane", "cp", json!({"spec": {"replicas": 1, "version": "v1.33.4"}})),
            object("MachineDeployment", "md", workers.clone()),
            owned(object("MachineSet", "md-old", workers), "MachineDeployment", "md"),
            object("SSHMachineTemplate", "t", json!({"spec": {"template": {"spec": {"installPolicy": "Never"}}}})),
            object("KubeadmConfigTemplate", "t", json!({"spec": {"template": {"spec": {"verbosity": 4}}}})),
            object("Secret", "c-ca", json!({})),
            object("SSHHost", "h3", json!({"spec": {}})),
            object("SSHHost", "h4", json!({"spec": {}})),
        ];
        objects.extend(machine("cp1", "h1", ("KubeadmControlPlane", "cp")));
        objects.extend(machine("w1", "h2", ("MachineSet", "md-old")));
        let mut world = Self { objects, evidence: LiveState::default() };
        world.evidence.clusters.insert("c".into(), Ok(Vec::new()));
        for (host, name, owner) in [("h1", "cp1", "cp"), ("h2", "w1", "md-old")] {
            world.join(host, name, owner);
            world.mark(host, Marker::Expected);
        }
        ["h3", "h4"].into_iter().for_each(|host| world.mark(host, Marker::None));
        world
    }

    fn mark(&mut self, host: &str, mark: Marker) {
        self.evidence.hosts.insert(host.into(), Ok(mark));
    }

    fn nodes(&mut self) -> &mut Vec<LiveNode> {
        self.evidence.clusters.get_mut("c").unwrap().as_mut().unwrap()
    }

    fn join(&mut self, host: &str, name: &str, owner: &str) {
        self.nodes().retain(|node| node.name != host);
        self.nodes().push(LiveNode {
            name: host.into(),
            provider_id: format!("ssh://{host}/{name}"),
            version: "v1.33.4".into(),
            is_control_plane: owner == "cp",
            machine: Some(name.into()),
            owner: Some(owner.into()),
        });
        self.mark(host, Marker::Newer { claim: name.into(), server: name.into() });
    }

    /// What is open.
    fn correct(&mut self) -> String {
        correct(&mut self.objects, &self.evidence).into_iter().filter(|it| it.needs_action).map(|it| it.text).collect()
    }

    fn get(&self, key: &str) -> Option<&DynamicObject> {
        self.objects.iter().find(|it| it.key().to_string() == key)
    }

    fn spec(&self, key: &str) -> &Value {
        &self.get(key).unwrap_or_else(|| panic!("no {key}")).data["spec"]
    }

    fn sizes(&self) -> Value {
        ["KubeadmControlPlane cp", "MachineDeployment md", "MachineSet md-old"]
            .map(|key| self.spec(key)["replicas"].clone())
            .into()
    }
}

#[test]
fn a_current_backup_has_no_differences() {
    let mut world = World::new();
    assert!(correct(&mut world.objects, &world.evidence).is_empty());
}

#[test]
fn a_worker_that_has_joined_since_gets_its_objects_and_its_place_in_the_size() {
    let mut world = World::new();
    world.join("h3", "w2", "md-old");
    assert_eq!((world.correct(), world.sizes()), (String::new(), json!([1, 2, 2])));
    assert_eq!(
        world.spec("SSHHost h3")["claim"],
        json!({"id": "w2", "machine": "w2", "cluster": "c", "phase": "Held"})
    );
    let bootstrap = json!({"configRef": reference("KubeadmConfig", "w2"), "dataSecretName": "w2"});
    assert_eq!(
        (&world.spec("Machine w2")["bootstrap"], &world.spec("KubeadmConfig w2")["verbosity"]),
        (&bootstrap, &json!(4))
    );
    let claim = json!({"id": "w2", "host": "h3", "started": true});
    assert_eq!(
        *world.spec("SSHMachine w2"),
        json!({"installPolicy": "Never", "providerID": "ssh://h3/w2", "claim": claim})
    );
    assert_eq!(world.get("SSHMachine w2").unwrap().annotation(annotations::CLONED_FROM_NAME), Some("t"));
}

#[test]
fn a_worker_that_has_gone_since_is_left_out_with_all_that_it_owned() {
    let mut world = World::new();
    world.nodes().pop();
    world.mark("h2", Marker::None);
    assert_eq!((world.correct(), world.sizes()), (String::new(), json!([1, 0, 0])));
    assert!(!world.objects.iter().any(|it| it.name() == "w1") && world.spec("SSHHost h2")["claim"].is_null());
}

#[test]
fn an_upgrade_by_replacement_is_followed_through_a_set_that_the_backup_does_not_know() {
    let mut world = World::new();
    world.join("h1", "cp2", "cp");
    world.join("h2", "w2", "md-new");
    world.nodes().iter_mut().for_each(|node| node.version = "v1.34.3".into());
    assert_eq!((world.correct(), world.sizes()), (String::new(), json!([1, 1, 1])));
    assert_eq!(world.spec("KubeadmControlPlane cp")["version"], "v1.34.3");
    for key in ["MachineDeployment md", "MachineSet md-old"] {
        assert_eq!(world.spec(key)["template"]["spec"]["version"], "v1.34.3");
    }
    assert!(world.get("Machine cp1").is_none());
    assert_eq!(world.get("Machine cp2").unwrap().annotation(ETCD_MEMBER_ANNOTATION), None);
}

#[test]
fn a_grown_control_plane_keeps_every_member_or_the_difference_stays_open() {
    let mut world = World::new();
    world.join("h3", "cp2", "cp");
    assert!(world.correct().contains("has 2 Machines") && world.sizes()[0] == 3);

    let mut world = World::new();
    world.join("h3", "cp2", "cp");
    world.join("not-enrolled", "cp3", "cp");
    assert!(world.correct().contains("Node not-enrolled of Cluster c has no Machine"));
}

#[test]
fn what_could_not_be_asked_drops_nothing() {
    let mut world = World::new();
    let count = world.objects.len();
    world.evidence.clusters.insert("c".into(), Err("refused".into()));
    world.evidence.hosts.insert("h2".into(), Err("silent".into()));
    let open = world.correct();
    assert!(open.contains("could not be read: refused") && open.contains("confirms that: silent"), "{open}");
    assert_eq!(world.objects.len(), count);
}

#[test]
fn a_node_cannot_take_the_name_of_a_machine_that_runs() {
    let mut world = World::new();
    world.join("h3", "w2", "md-old");
    world.nodes().last_mut().unwrap().machine = Some("cp1".into());
    world.correct();
    assert_eq!(world.spec("Machine cp1")["providerID"], "ssh://h1/cp1");
}

#[test]
fn an_old_order_to_replace_a_machine_is_not_given_again() {
    let mut world = World::new();
    let marked = world.objects.iter_mut().find(|it| it.key().to_string() == "Machine w1").unwrap();
    marked.metadata.annotations = Some([(annotations::REMEDIATE_MACHINE.into(), String::new())].into());
    world.correct();
    assert_eq!(world.get("Machine w1").unwrap().annotation(annotations::REMEDIATE_MACHINE), None);
}

#[test]
fn only_an_addon_that_has_delivered_since_the_backup_is_suspended() {
    let addon = |name| object("Addon", name, json!({"apiVersion": "addons.cluster.x-k8s.io/v1beta2", "spec": {}}));
    let mut objects = vec![addon("database"), addon("network")];
    correct(&mut objects, &LiveState { newer_addons: ["database".into()].into(), ..Default::default() });
    let suspended = objects.iter().filter(|it| it.data["spec"]["suspend"] == true);
    assert_eq!(suspended.map(MetaExt::name).collect::<Vec<_>>(), ["database"]);
}
