//! The real Cluster controller on a copy in memory, with a class of made-up providers.

use kube::core::DynamicObject;
use rudderpost_api::core::topology::{ACCEPT_DIFFERENCES, TOPOLOGY_RECONCILED};
use rudderpost_api::core::{Cluster, MachineDeployment};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{Conditioned, MetaExt, annotations};
use rudderpost_runtime::rehearsal::Rehearsal;
use serde_json::{Value, json};

use super::*;
use crate::cluster::ClusterController;
use crate::fixtures::{self, GROUP, annotated, merged, reference};

const CORE: &str = "cluster.x-k8s.io/v1beta2";

fn object(kind: &str, name: &str, body: Value) -> DynamicObject {
    let is_core = ["Cluster", "ClusterClass", "MachineDeployment"].contains(&kind);
    let api_version = if is_core { CORE.into() } else { format!("{GROUP}/v1") };
    fixtures::object(
        name,
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"uid": format!("{kind} {name}")}}),
        body,
    )
}

fn class(default: &str) -> Value {
    let template = |kind| json!({"templateRef": {"apiVersion": format!("{GROUP}/v1"), "kind": kind, "name": "t"}});
    let checks = json!({"checks": {"nodeStartupTimeoutSeconds": 7}});
    let worker = json!({
        "class": "w",
        "bootstrap": template("ConfigTemplate"),
        "infrastructure": template("ServerTemplate"),
        "healthCheck": checks,
        "rollout": {"strategy": {"type": "OnDelete"}},
    });
    let places = json!({"machineDeploymentClass": {"names": ["w"]}});
    let selector = json!({"apiVersion": format!("{GROUP}/v1"), "kind": "ServerTemplate", "matchResources": places});
    let image = json!({"op": "add", "path": "/spec/template/spec/image", "valueFrom": {"variable": "image"}});
    json!({"spec": {
        "infrastructure": template("SiteTemplate"),
        "controlPlane": template("PlaneTemplate"),
        "workers": {"machineDeployments": [worker]},
        "variables": [{"name": "image", "required": false, "schema": {"openAPIV3Schema": {"type": "string", "default": default}}}],
        "patches": [{"name": "p", "definitions": [{"selector": selector, "jsonPatches": [image]}]}],
    }})
}

fn topology(patch: Value) -> Value {
    let own = json!({"classRef": {"name": "k"}, "version": "v1.33.4", "controlPlane": {"replicas": 3}, "workers": workers(json!({}))});
    json!({"spec": {"topology": merged(own, patch)}})
}

fn workers(patch: Value) -> Value {
    json!({"machineDeployments": [merged(json!({"name": "w", "class": "w", "replicas": 2}), patch)]})
}

struct Stage(Rehearsal);

impl Stage {
    async fn new(cluster: Value, more: Vec<DynamicObject>) -> Self {
        let mut all = vec![object("ClusterClass", "k", class("first")), object("Cluster", "c", cluster)];
        for kind in ["Site", "Plane", "Server", "Config"] {
            all.push(object(&format!("{kind}Template"), "t", json!({"spec": {"template": {"spec": {"size": 1}}}})));
            for plural in [format!("{kind}s"), format!("{kind}Templates")] {
                let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "metadata": {"namespace": null, "labels": {CORE: "v1"}}});
                all.push(object("CustomResourceDefinition", &format!("{}.{GROUP}", plural.to_lowercase()), crd));
            }
        }
        all.extend(more);
        let mut rehearsal = Rehearsal::new("ns", all, fixtures::now()).await.unwrap();
        rehearsal.add(ClusterController::default());
        rehearsal.play(None).await.unwrap();
        Self(rehearsal)
    }

    async fn patch(&mut self, object: ObjectRef, patch: Value) {
        self.0.patch(&object, &patch).unwrap();
        self.0.play(None).await.unwrap();
    }

    async fn edit(&mut self, patch: Value) {
        self.patch(ObjectRef::to::<Cluster>("c"), json!({"spec": {"topology": patch}})).await;
    }

    fn made(&self, kind: &str) -> Vec<Value> {
        let all = self.0.labelled(rudderpost_api::core::topology::OWNED).into_iter().map(|it| json!(it));
        all.filter(|it| it["kind"] == kind).collect()
    }

    fn specs(&self) -> Vec<Vec<Value>> {
        let specs = |kind| self.made(kind).into_iter().map(|mut it| it["spec"].take()).collect();
        ["Site", "Plane", "MachineDeployment", "ServerTemplate", "ConfigTemplate"].map(specs).into()
    }

    fn images(&self) -> Vec<Value> {
        self.made("ServerTemplate").iter().map(|it| it["spec"]["template"]["spec"]["image"].clone()).collect()
    }

    async fn message(&self) -> String {
        let cluster = self.0.view().get::<Cluster>("c").await.unwrap().unwrap();
        cluster.condition(TOPOLOGY_RECONCILED).unwrap().message.clone()
    }
}

#[tokio::test]
async fn a_new_default_in_the_class_changes_no_cluster_that_exists() {
    let mut stage = Stage::new(topology(json!({})), vec![]).await;
    stage.patch(ObjectRef::to::<ClusterClass>("k"), class("second")).await;
    assert_eq!(stage.images(), ["first"]);
    stage.edit(json!({"variables": [{"name": "image", "value": "third"}]})).await;
    assert_eq!(stage.images(), ["third"], "the earlier copy is deleted");
}

#[tokio::test]
async fn one_fault_keeps_every_other_change_back() {
    let mut stage = Stage::new(topology(json!({})), vec![]).await;
    let before = stage.specs();
    stage.edit(json!({"controlPlane": {"replicas": 5}, "workers": workers(json!({"class": "gpu"}))})).await;
    assert!(
        stage
            .message()
            .await
            .contains("machineDeployments[w].class: the ClusterClass has no worker class gpu; it has: w")
    );
    stage
        .edit(
            json!({"workers": workers(json!({"metadata": {"annotations": {annotations::AUTOSCALER_MIN_SIZE: "1"}}}))}),
        )
        .await;
    assert!(stage.message().await.contains("replicas would undo what the autoscaler does"));
    assert_eq!(stage.specs(), before);
}

#[tokio::test]
async fn a_group_keeps_its_size_and_what_others_have_set() {
    let mut stage = Stage::new(topology(json!({})), vec![]).await;
    let plane = reference("Plane", stage.made("Plane")[0]["metadata"]["name"].as_str().unwrap());
    stage.patch(plane, json!({"spec": {"size": 9, "theirs": 1}})).await;
    stage.edit(json!({"controlPlane": {"replicas": null}})).await;
    assert_eq!(stage.made("Plane")[0]["spec"], json!({"size": 1, "theirs": 1, "replicas": 3, "version": "v1.33.4"}));
    stage.patch(reference("PlaneTemplate", "t"), json!({"spec": {"template": {"spec": {"size": null}}}})).await;
    assert_eq!(stage.made("Plane")[0]["spec"].get("size"), None);
}

#[tokio::test]
async fn one_setting_of_a_group_does_not_cost_it_the_others_of_its_class() {
    let own = json!({"rollout": {"after": "2027-01-01T00:00:00Z"}, "healthCheck": {"remediation": {"maxInFlight": 2}}});
    let stage = Stage::new(topology(json!({"workers": workers(own)})), vec![]).await;
    let spec = &stage.made("MachineDeployment")[0]["spec"];
    assert_eq!(
        [&spec["rollout"]["strategy"]["type"], &spec["remediation"]["maxInFlight"]],
        [&json!("OnDelete"), &json!(2)]
    );
    assert_eq!(stage.made("MachineHealthCheck")[0]["spec"]["checks"]["nodeStartupTimeoutSeconds"], 7);
}

#[tokio::test]
async fn workers_that_leave_the_topology_are_scaled_down_and_never_while_protected() {
    let mut stage = Stage::new(merged(topology(json!({})), annotated(annotations::PROTECTED, "true")), vec![]).await;
    stage.edit(json!({"workers": null})).await;
    assert!(stage.message().await.contains("is protected"));
    assert_eq!(stage.made("MachineDeployment")[0]["spec"]["replicas"], 2);
    let name = stage.made("MachineDeployment")[0]["metadata"]["name"].as_str().unwrap().to_owned();
    stage.patch(ObjectRef::to::<MachineDeployment>(&name), annotated(annotations::UNLOCKED, "true")).await;
    assert_eq!(stage.made("MachineDeployment")[0]["spec"]["replicas"], 0);
}

#[tokio::test]
async fn renamed_workers_stay_until_their_successors_are_available() {
    let mut stage = Stage::new(topology(json!({})), vec![]).await;
    stage.edit(json!({"workers": workers(json!({"name": "x"}))})).await;
    let sizes =
        |stage: &Stage| Vec::from_iter(stage.made("MachineDeployment").iter().map(|it| it["spec"]["replicas"].clone()));
    assert_eq!(sizes(&stage), [2, 2]);
    let successor = stage.made("MachineDeployment")[1]["metadata"]["name"].as_str().unwrap().to_owned();
    stage.patch(ObjectRef::to::<MachineDeployment>(successor), json!({"status": {"availableReplicas": 2}})).await;
    assert_eq!(sizes(&stage), [0, 2]);
}

#[tokio::test]
async fn an_existing_cluster_is_taken_over_only_as_it_is_or_with_consent() {
    let template = |kind, spec| object(kind, "own", json!({"spec": {"template": {"spec": spec}}}));
    let machine = merged(fixtures::machine_spec("own", "Template"), json!({"version": "v1.33.4"}));
    let existing = || {
        vec![
            object("Site", "c", json!({"spec": {"size": 1}})),
            object("Plane", "c", json!({"spec": {"size": 1, "replicas": 3, "version": "v1.33.4"}})),
            object(
                "MachineDeployment",
                "c-w",
                json!({"spec": {"clusterName": "c", "replicas": 2, "template": {"spec": machine}}}),
            ),
            template("ServerTemplate", json!({"size": 1, "image": "ours"})),
            template("ConfigTemplate", json!({"size": 1})),
        ]
    };
    let references =
        json!({"spec": {"infrastructureRef": reference("Site", "c"), "controlPlaneRef": reference("Plane", "c")}});
    let cluster = merged(topology(json!({})), references);
    let template_name = |stage: &Stage| {
        stage.made("MachineDeployment")[0]["spec"]["template"]["spec"]["infrastructureRef"]["name"].clone()
    };

    let mut stage = Stage::new(cluster.clone(), existing()).await;
    assert!(stage.message().await.contains("\n* ServerTemplate own: spec.template.spec.image\nSet"));
    assert_eq!(stage.specs().concat(), [Value::Null; 0]);
    stage.edit(json!({"variables": [{"name": "image", "value": "ours"}]})).await;
    assert_eq!((stage.message().await, template_name(&stage), stage.images()), (String::new(), json!("own"), vec![]));
    stage.edit(json!({"variables": null})).await;
    assert_eq!(stage.images(), ["first"]);
    assert!(stage.0.object(&reference("ServerTemplate", "own")).is_some_and(|it| it.owners().is_empty()));

    let accepted = Stage::new(merged(cluster, annotated(ACCEPT_DIFFERENCES, "")), existing()).await;
    assert_ne!(template_name(&accepted), "own");
}
