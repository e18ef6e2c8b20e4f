use rudderpost_tests::Management;
use serde_json::{Value, json};

use super::world::{core, deployment, machine_spec, reference};

fn with(mut object: Value, spec: Value) -> Value {
    json_patch::merge(&mut object["spec"], &spec);
    object
}

#[tokio::test]
async fn the_api_server_refuses_bad_objects_and_names_the_fix() {
    let management = Management::start().await;
    let cluster = || core("Cluster", "c", json!({"infrastructureRef": reference("ToySite", "c")}));
    let machine = || core("Machine", "m", machine_spec(reference("ToyServer", "m")));
    let pool = || deployment(Some(1));
    let check =
        || core("MachineHealthCheck", "h", json!({"clusterName": "c", "selector": {"matchLabels": {"a": "b"}}}));
    for object in [cluster(), machine(), pool(), check()] {
        management.apply(&object.to_string());
    }
    let in_template = |spec| json!({"template": {"spec": spec}});
    let pace = |surge, unavailable| json!({"rollout": {"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}});
    management.apply(&with(pool(), pace(json!("25%"), json!(0))).to_string());
    management.apply(&with(machine(), json!({"version": "v1.34.0-rc.1+build.5"})).to_string());

    let taint = json!({"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule", "propagation": "Always"});
    management.apply(&with(check(), json!({"remediation": {"triggerIf": {"unhealthyInRange": "[9-10]"}}})).to_string());
    let own_verdict = json!({"type": "Ready", "status": "False", "timeoutSeconds": 1});
    let refused = [
        (core("Cluster", "empty", json!({})), "set infrastructureRef, controlPlaneRef or both"),
        (
            core("Cluster", "c", json!({"controlPlaneRef": reference("ToyPlane", "c")})),
            "infrastructureRef cannot be removed",
        ),
        (core("Cluster", &"c".repeat(64), cluster()["spec"].clone()), "shorten it to 63 characters"),
        (with(cluster(), json!({"clusterNetwork": {"pods": {"cidrBlocks": ["10.244.0.0"]}}})), "CIDR notation"),
        (with(machine(), json!({"clusterName": "other"})), "clusterName cannot change"),
        (with(machine(), json!({"version": "1.33"})), "write all three numbers"),
        (with(machine(), json!({"version": "v1.33.4-01"})), "write all three numbers"),
        (with(machine(), json!({"bootstrap": {"dataSecretName": null}})), "set bootstrap.configRef"),
        (with(machine(), json!({"taints": [taint]})), "use a key under your own domain"),
        (with(pool(), json!({"replicas": -1})), "spec.replicas"),
        (with(pool(), in_template(json!({"minReadySeconds": 9_999_999_999_u64}))), "minReadySeconds"),
        (with(pool(), json!({"rollout": {"after": "9999-12-31T23:59:59Z"}})), "before the year 9999"),
        (with(pool(), in_template(json!({"providerID": "toy://1"}))), "remove providerID from the template"),
        (with(core("MachineSet", "s", pool()["spec"].clone()), json!({"clusterName": "d"})), "must equal clusterName"),
        (with(pool(), json!({"selector": {"matchLabels": {"pool": "a"}}})), "the selector would not match"),
        (
            with(pool(), json!({"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}})),
            "give values with In",
        ),
        (with(pool(), pace(json!(0), json!(0))), "raise one of them"),
        (with(pool(), pace(json!("many"), json!(0))), "a percentage such as 25%"),
        (with(pool(), json!({"machineNaming": {"template": "fixed"}})), "add {{ .random }}"),
        (with(check(), json!({"selector": {"matchLabels": null}})), "name at least one label"),
        (with(check(), json!({"checks": {"nodeStartupTimeoutSeconds": 5}})), "at least 30 seconds"),
        (
            with(check(), json!({"remediation": {"triggerIf": {"unhealthyInRange": "[10-9]"}}})),
            "the lower number first",
        ),
        (with(check(), json!({"checks": {"unhealthyMachineConditions": [own_verdict]}})), "such as NodeReady"),
        (
            with(
                check(),
                json!({"checks": {"unhealthyNodeConditions": [{"type": "Ready", "status": "false", "timeoutSeconds": 1}]}}),
            ),
            "with a capital",
        ),
        (core("MachineDrainRule", "r", json!({"drain": {"behavior": "Skip", "order": 1}})), "remove order"),
    ];
    for (object, advice) in refused {
        let error = management.try_apply(&object.to_string()).fails();
        assert!(error.contains(advice), "wanted {advice:?} in: {error}");
    }
    assert!(management.kubectl(["get", "cl,ma,md,mhc"]).ok().contains("UP-TO-DATE"));
}
