use rudderpost_api::{MetaExt, annotations, labels};
use serde_json::{Value, json};

use super::apply::new_machine;
use super::plan::{members, plan};
use super::*;
use crate::fixtures::*;

fn set(replicas: i32, patch: Value) -> Arc<MachineSet> {
    let template = json!({"metadata": {"labels": {"pool": "a"}}, "spec": machine_spec("t", "Template")});
    let spec = json!({"clusterName": "c", "replicas": replicas, "selector": {"matchLabels": {"pool": "a"}}, "template": template});
    object("s", json!({"spec": spec}), patch)
}

fn both(name: &str, suffix: &str) -> Providers {
    let of =
        |kind| Some(provider(&format!("{kind}{suffix}"), name, json!({"spec": {"template": {"spec": {"size": "s"}}}})));
    Providers { infrastructure: of("Server"), config: of("Config") }
}

/// A Machine as the set made it, with a Node.
fn member(name: &str, patch: Value) -> Member {
    let made = serde_json::to_value(new_machine(&set(1, json!({})), name)).unwrap();
    let machine = object(name, merged(made, json!({"status": {"nodeRef": {"name": name}}})), patch);
    Member { machine, providers: both(name, "") }
}

fn snapshot(set: Arc<MachineSet>, members: Vec<Member>) -> Snapshot {
    let sources = Sources { templates: both("t", "Template"), ..Default::default() };
    let missing = members.len()..set.spec.replicas.unwrap() as usize;
    let names = Names { next: 0, free: missing.map(|number| format!("s-{number}")).collect() };
    Snapshot {
        set,
        cluster: Some(cluster(json!({}))),
        members,
        sources,
        names,
        oversight: None,
        guard: Default::default(),
    }
}

/// The actions that add or remove something.
fn effects(snapshot: &Snapshot) -> Vec<String> {
    let describe = |action| match action {
        Action::CreateMachine(name) => Some(format!("create {name}")),
        Action::Complete(new) => Some(format!("create {new}")),
        Action::Delete(target) => Some(format!("delete {}", target.name())),
        Action::Grant(change) => Some(format!("grant {}", change.target().name())),
        Action::Update(_) => None,
    };
    plan(snapshot, now()).actions.into_iter().filter_map(describe).collect()
}

#[test]
fn a_machine_that_is_being_deleted_still_counts() {
    assert_eq!(effects(&snapshot(set(3, json!({})), vec![member("a", going())])), ["create s-1", "create s-2"]);
    assert!(effects(&snapshot(set(1, json!({})), vec![member("a", json!({})), member("b", going())])).is_empty());
}

#[test]
fn scale_down_takes_the_chosen_then_those_without_a_node_then_by_age() {
    let born = |second| json!({"metadata": {"creationTimestamp": at(second)}});
    let members = || {
        vec![
            member("middle", born(2)),
            member("new", born(3)),
            member("nodeless", json!({"status": null})),
            member("old", born(1)),
            member("picked", json!({"metadata": {"annotations": {annotations::DELETE_MACHINE: ""}}})),
        ]
    };
    let victims = |order| effects(&snapshot(set(2, json!({"spec": {"deletion": {"order": order}}})), members()));
    assert_eq!(victims("Oldest"), ["delete picked", "delete nodeless", "delete old"]);
    assert_eq!(victims("Newest"), ["delete picked", "delete nodeless", "delete new"]);
}

#[test]
fn finishes_an_interrupted_creation_but_never_remakes_a_server_that_was_there() {
    let bare =
        |patch| snapshot(set(1, json!({})), vec![Member { providers: Providers::default(), ..member("a", patch) }]);
    assert_eq!(effects(&bare(json!({}))), ["create Config a", "create Server a"]);
    assert!(
        effects(&bare(json!({"spec": {"providerID": "test://1", "bootstrap": {"dataSecretName": "a"}}}))).is_empty()
    );
    assert!(effects(&bare(going())).is_empty());
}

#[test]
fn creates_nothing_without_its_templates_or_for_a_cluster_that_is_going() {
    let mut snapshot = snapshot(set(1, json!({})), vec![]);
    snapshot.cluster = Some(cluster(going()));
    assert!(effects(&snapshot).is_empty());
    (snapshot.cluster, snapshot.sources.templates.config) = (Some(cluster(json!({}))), None);
    assert!(effects(&snapshot).is_empty());
    assert!(
        plan(&snapshot, now()).outcome.blocker().unwrap().message.contains("ConfigTemplate t, which does not exist")
    );
}

#[test]
fn a_machine_as_created_needs_no_further_write() {
    let snapshot = snapshot(set(1, json!({})), vec![member("a", json!({}))]);
    let plan = plan(&snapshot, now());
    assert!(
        !plan
            .actions
            .iter()
            .any(|action| matches!(action, Action::Update(change) if change.target().kind() == "Machine"))
    );
    assert_eq!(serde_json::to_value(&snapshot.members[0].machine.spec.version).unwrap(), "v1.33.4");
}

#[test]
fn adopts_only_ownerless_workers_and_keeps_its_own_whatever_their_labels() {
    let labelled =
        |more| json!({"metadata": {"labels": merged(json!({"pool": "a", labels::CLUSTER_NAME: "c"}), more)}});
    let machines = vec![
        machine("orphan", labelled(json!({}))),
        machine("relabelled", controlled_by("MachineSet", "s")),
        machine("member", labelled(json!({labels::CONTROL_PLANE: ""}))),
        machine("theirs", merged(labelled(json!({})), controlled_by("MachineSet", "other"))),
        machine("other", labelled(json!({"pool": "b"}))),
    ];
    let found = members(&set(1, json!({})), machines);
    assert_eq!(found.iter().map(|machine| machine.name()).collect::<Vec<_>>(), ["orphan", "relabelled"]);
}

#[test]
fn deleting_a_set_deletes_its_machines_unless_they_are_to_be_orphaned() {
    assert_eq!(effects(&snapshot(set(1, going()), vec![member("a", json!({}))])), ["delete a"]);
    let orphaning = set(1, merged(going(), json!({"metadata": {"finalizers": ["orphan"]}})));
    assert!(effects(&snapshot(orphaning, vec![member("a", json!({}))])).is_empty());
    assert!(plan(&snapshot(set(1, going()), vec![]), now()).release);
}
