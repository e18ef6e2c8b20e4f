use super::*;

/// The first version is the storage version.
fn crd(release: &str, versions: &[&str], fields: &[&str]) -> Crd {
    let fields: Value = fields.iter().map(|name| (*name, json!({"type": "string"}))).collect();
    let part = json!({"type": "object", "properties": fields});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": part, "status": part}}});
    let version =
        |name: &&str| json!({"name": name, "served": true, "storage": *name == versions[0], "schema": schema});
    let mut crd = serde_json::from_value(json!({
        "metadata": {"name": "boxes.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "Box", "plural": "boxes"},
            "versions": versions.iter().map(version).collect::<Value>(),
        },
        "status": {"storedVersions": versions},
    }))
    .unwrap();
    crate::mark(&mut crd, "us", release);
    crd
}

fn plan(installed: Crd, wanted: Crd) -> Plan {
    Plan::new(Some(installed), wanted, Downgrade::Refuse)
}

fn object(name: &str, part: &str) -> DynamicObject {
    serde_json::from_value(json!({"metadata": {"name": name, "namespace": "a"}, part: {"size": "big"}})).unwrap()
}

fn edited(crd: &Crd, edit: impl FnOnce(&mut Value)) -> Crd {
    let mut value = json!(crd);
    edit(&mut value);
    serde_json::from_value(value).unwrap()
}

#[test]
fn what_the_api_server_and_other_tools_add_is_no_drift() {
    let wanted = edited(&crd("v1.0.0", &["v1"], &[]), |it| it["spec"]["versions"][0]["deprecated"] = json!(false));
    let installed = edited(&crd("v1.0.0", &["v1"], &[]), |it| {
        it["spec"]["conversion"] = json!({"strategy": "None"});
        it["spec"]["names"]["listKind"] = json!("BoxList");
        it["metadata"]["labels"]["team"] = json!("a");
    });
    assert!(!plan(installed.clone(), wanted.clone()).writes());
    let unkept = edited(&installed, |it| it["metadata"]["annotations"]["helm.sh/resource-policy"] = json!(""));
    assert_eq!(plan(unkept, wanted).action, Action::Update);
}

#[test]
fn refuses_anothers_crd_but_takes_back_one_of_its_own_that_lost_its_label() {
    let wanted = crd("v1.0.0", &["v1"], &[]);
    let refusals = |metadata| plan(edited(&wanted, |it| it["metadata"] = metadata), wanted.clone()).refusals;
    assert_eq!(refusals(json!({"labels": {OWNER: "them"}})), [Refusal::Foreign("them".into())]);
    assert_eq!(refusals(json!({"managedFields": [{"manager": "helm"}]})), [Refusal::Foreign("written by helm".into())]);
    assert_eq!(refusals(json!({"managedFields": [{"manager": FIELD_MANAGER}]})), []);
}

#[test]
fn goes_back_to_an_earlier_release_only_on_request() {
    let (newer, older) = (crd("v1.10.0", &["v1"], &[]), crd("v1.9.0", &["v1"], &[]));
    assert!(matches!(plan(newer.clone(), older.clone()).refusals[..], [Refusal::Downgrade { .. }]));
    assert_eq!(Plan::new(Some(newer.clone()), older.clone(), Downgrade::Allow).refusals, []);
    assert_eq!(plan(older, newer).refusals, []);
}

#[test]
fn refuses_another_scope_and_the_loss_of_the_storage_version() {
    let wanted = edited(&crd("v2.0.0", &["v2"], &[]), |it| it["spec"]["scope"] = json!("Cluster"));
    let refusals = plan(crd("v1.0.0", &["v1", "v2"], &[]), wanted).refusals;
    assert!(matches!(refusals[..], [Refusal::Scope { .. }, Refusal::DropsStorageVersion(_)]), "{refusals:?}");
}

#[test]
fn migrates_before_a_version_goes_and_after_the_storage_version_changes() {
    let dropping = plan(crd("v1.0.0", &["v2", "v1"], &[]), crd("v2.0.0", &["v2"], &[]));
    assert_eq!((dropping.dropped_versions(), dropping.migrates_to()), (vec!["v1"], None));

    let (one, both) = (crd("v1.0.0", &["v1"], &[]), crd("v2.0.0", &["v2", "v1"], &[]));
    assert_eq!(plan(one.clone(), both.clone()).migrates_to(), Some("v2"));
    let with_webhook = edited(&both, |it| it["spec"]["conversion"] = json!({"strategy": "Webhook"}));
    assert_eq!(plan(one, with_webhook.clone()).migrates_to(), None);
    assert_eq!(plan(with_webhook.clone(), with_webhook).migrates_to(), Some("v2"));
}

#[test]
fn a_removed_field_blocks_only_for_an_object_that_has_it_outside_its_status() {
    let mut plan = plan(crd("v1.0.0", &["v1"], &["size"]), crd("v2.0.0", &["v2", "v1"], &[]));
    plan.test("v1", &object("reported", "status"));
    assert_eq!(plan.refusals, []);
    plan.test("v1", &object("big", "spec"));
    assert_eq!(plan.refusals[0].to_string(), "Box a/big would lose spec.size. Change or delete that object first");

    (0..MAX_NAMED_OBJECTS + 2).for_each(|index| plan.test("v1", &object(&index.to_string(), "spec")));
    assert_eq!(plan.refusals[MAX_NAMED_OBJECTS..], [Refusal::MoreObjects(3)]);
}

#[test]
fn objects_must_fit_a_new_storage_version_even_if_their_own_stays_as_it_is() {
    let installed = crd("v1.0.0", &["v1"], &["size"]);
    let mut wanted = crd("v2.0.0", &["v2", "v1"], &[]);
    wanted.spec.versions[1].schema = installed.spec.versions[0].schema.clone();
    let mut plan = plan(installed, wanted);
    plan.test("v1", &object("big", "spec"));
    assert_eq!(plan.refusals.len(), 1);
}
