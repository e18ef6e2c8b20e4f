use serde_json::{Value, json};

use crate::{fields, merge};

fn entry(manager: &str, spec: Value) -> Value {
    json!({"manager": manager, "operation": "Apply", "fieldsV1": {"f:spec": spec}})
}

#[test]
fn a_merge_keeps_what_others_own_and_clears_the_defaults_of_an_earlier_choice() {
    let env = |name: &str| json!({format!("k:{{\"name\":\"{name}\"}}"): {".": {}, "f:name": {}, "f:value": {}}});
    let (mut own_env, variable) = (env("KEPT"), |name: &str, value: &str| json!({"name": name, "value": value}));
    fields::add(&mut own_env, &env("DROPPED"));
    let entries = [
        entry("us", json!({"f:env": own_env, "f:selector": {}, "f:paused": {}})),
        entry("injector", json!({"f:env": env("INJECTED"), "f:replicas": {}})),
    ];
    let live = json!({"spec": {
        "env": [variable("KEPT", "1"), variable("DROPPED", "1"), variable("INJECTED", "1")],
        "selector": {"old": "x"}, "paused": true, "replicas": 5, "defaulted": 1,
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%"}},
    }});
    let wanted = json!({"apiVersion": "apps/v1", "spec": {
        "env": [variable("KEPT", "2"), variable("KEPT", "3")], "selector": {"new": "x"}, "strategy": {"type": "Recreate"},
    }});
    let expected = json!({
        "env": [variable("KEPT", "2"), variable("KEPT", "3"), variable("INJECTED", "1")],
        "selector": {"new": "x"}, "replicas": 5, "defaulted": 1, "strategy": {"type": "Recreate"},
    });
    assert_eq!(merge::three_way(&live, &wanted, &entries, "us")["spec"], expected);
}

#[test]
fn a_port_without_a_protocol_is_the_tcp_one() {
    let names = |protocol: &str| {
        fields::names_item(&format!("k:{}", json!({"port": 53, "protocol": protocol})), &json!({"port": 53}))
    };
    assert_eq!([names("TCP"), names("UDP")], [true, false]);
}
