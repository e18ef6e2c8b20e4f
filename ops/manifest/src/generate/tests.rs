use rudderpost_ops_providers::Provider;
use rudderpost_provider::template::{Endpoint, Request};
use serde_json::{Value, json};

use super::cluster::{ENDPOINT_HOST, with_defaults};
use super::values::Values;
use super::*;
use crate::Manifest;

fn generated(template: &str, values: &[(&str, &str)]) -> Result<String> {
    let lookup = |name: &str| values.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
    generate(&Input { name: "t.yaml".into(), text: template.into() }, None, &lookup, &Ui::default())
}

/// The objects as `up` reads them, which must be as any YAML parser does.
fn objects(text: &str) -> Vec<Value> {
    let input = Input { name: "out.yaml".into(), text: text.into() };
    let mut manifest = Manifest::parse(&[input], None, &|_| Some("from the environment".into())).unwrap();
    manifest.check_against_new_cluster();
    manifest.ensure_valid("").unwrap();
    let objects: Vec<_> = manifest.objects.iter().map(|object| object.node.to_json()).collect();
    assert_eq!(objects, serde_saphyr::from_multiple::<Value>(text).unwrap());
    objects
}

fn built_in(provider: &str, flavors: Option<&str>, endpoint: Endpoint) -> Result<String> {
    let request = Request { flavors, endpoint, ..Default::default() };
    (Provider::named(provider).unwrap().infrastructure().unwrap().template)(&request)
}

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c\ndata:\n";

#[test]
fn the_built_in_template_passes_ups_checks_whatever_the_name_looks_like() {
    for name in ["demo", "123", "no", "1e3", "null"] {
        let values = [
            ("CLUSTER_NAME", name),
            ("KUBERNETES_VERSION", "v1.34.3"),
            (ENDPOINT_HOST, "2001:db8::1"),
            ("CONTROL_PLANE_MACHINE_COUNT", "1"),
            ("WORKER_MACHINE_COUNT", "2"),
        ];
        let objects = objects(&generated(&built_in("ssh", Some("flux"), Endpoint::Flag).unwrap(), &values).unwrap());
        let labels = json!({"cluster.x-k8s.io/cluster-name": name});
        assert_eq!(objects[0]["metadata"], json!({"name": name, "labels": labels}));
        assert_eq!(objects.last().unwrap()["spec"]["clusterSelector"]["matchLabels"], labels);
        assert_eq!(objects[1]["spec"]["controlPlaneEndpoint"], json!({"host": "2001:db8::1", "port": 6443}));
        let workers = &objects[4]["spec"];
        assert_eq!(workers["replicas"], 2);
        assert_eq!(workers["selector"]["matchLabels"]["cluster.x-k8s.io/cluster-name"], name);
        assert_eq!(workers["selector"]["matchLabels"], workers["template"]["metadata"]["labels"]);
    }
}

#[test]
fn any_value_stays_text_wherever_it_is_put() {
    let template = format!(
        "{CONFIG_MAP}  plain: ${{V}}\n  quoted: \"<${{V}}>\"\n  single: '${{V}}'\n  alone:\n    ${{V}}\n  block: |-\n    ${{V}}\n"
    );
    let parts = [
        "", " ", "a", "0644", "yes", "~", "\n", "\r", "\t", "---", ": ", " #", "\"", "'", "\\", "${X}", "$$", "[", "*",
        "é",
    ];
    for value in parts.iter().flat_map(|a| parts.iter().map(move |b| format!("{a}{b}"))) {
        let text = generated(&template, &[("V", &value)]).unwrap();
        let data = &first(&text)["data"];
        assert_eq!(
            *data,
            json!({"plain": value, "quoted": format!("<{value}>"), "single": value, "alone": value, "block": value}),
            "{text}"
        );
    }
}

#[test]
fn what_was_escaped_in_the_template_means_the_same_to_up_and_kubectl() {
    let text = generated(&format!("{CONFIG_MAP}  home: $${{HOME}}\n  value: ${{V}}"), &[("V", "${PATH}")]).unwrap();
    assert_eq!(objects(&text)[0]["data"], json!({"home": "${HOME}", "value": "${PATH}"}));
}

#[test]
fn defaults_and_variables_on_their_own_line_are_yaml() {
    let template = "apiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster\nmetadata: {name: c}\nspec:\n${MORE}\n  clusterNetwork:\n    \
        pods:\n      cidrBlocks: ${PODS:=[\"10.0.0.0/8\"]}\n    services:\n      cidrBlocks: ${SERVICES}\n";
    let text = generated(template, &[("MORE", "  paused: true"), ("PODS", ""), ("SERVICES", "[a, b]")]).unwrap();
    let network = json!({"pods": {"cidrBlocks": ["10.0.0.0/8"]}, "services": {"cidrBlocks": ["a", "b"]}});
    assert_eq!(objects(&text)[0]["spec"], json!({"paused": true, "clusterNetwork": network}));
}

#[test]
fn a_value_that_is_plainly_meant_as_yaml_gives_what_clusterctl_gives() {
    for (field, value, expected) in [
        (
            "[${V}]",
            "ssh-ed25519 AAAA ann, ssh-ed25519 BBBB bob",
            json!(["ssh-ed25519 AAAA ann", "ssh-ed25519 BBBB bob"]),
        ),
        ("[\n    a, ${V}\n  ]", "'b, c', d", json!(["a", "b, c", "d"])),
        ("[${V}]", "", json!([])),
        ("{${V}}", "b: c, d: e", json!({"b": "c", "d": "e"})),
        ("\n    ${V}", "- b\n    - c", json!(["b", "c"])),
        ("\n    b: c\n    ${V}", "d: e", json!({"b": "c", "d": "e"})),
        ("${V}", "\n  - b", json!(["b"])),
        ("${V}", "\"1.30\"", json!("1.30")),
        ("|\n    b\n    ${V}", "c\n    d", json!("b\nc\nd\n")),
        ("|\n    b\n    ${V}", "c\nd", json!("b\nc\nd\n")),
        ("['${V}']", "b, c", json!(["b, c"])),
        ("[${V}]", "*.example.com", json!(["*.example.com"])),
        ("!!int ${V}", "3", json!(3)),
    ] {
        let template = format!("apiVersion: example.com/v1\nkind: Thing\nspec:\n  a: {field}\n");
        assert_eq!(first(&generated(&template, &[("V", value)]).unwrap())["spec"]["a"], expected, "{field}");
    }
}

#[test]
fn a_value_that_clusterctl_would_change_is_kept_with_a_warning() {
    let warnings = |field: &str, value: &str| {
        let rules = rudderpost_manifest::variables::Rules::Template;
        let filled = rudderpost_manifest::variables::fill(&format!("a:\n- {field}\n"), rules, &|_| Some(value.into()));
        filled.warnings.into_iter().map(|it| it.message).collect::<String>()
    };
    for (field, value) in [("${V}", "b #c"), ("\"${V}\"", r"b\nc"), ("'${V}'", "b''c"), ("${V}", "b: c")] {
        assert!(warnings(field, value).starts_with("the value of ${V} is kept exactly"), "{value}");
    }
    for (field, value) in [("${V}", "b c=="), ("\"${V}\"", "b #c"), ("${V}", "[b, c]")] {
        assert_eq!(warnings(field, value), "", "{value}");
    }
}

#[test]
fn names_every_unset_variable_and_unsupported_form() {
    let error = generated(
        &format!("{CONFIG_MAP}  a: ${{A}}\n  b: ${{B}}\n  c: ${{C@Q}}\n  d: ${{D^^}}\n  e: ${{E:1:-1}}"),
        &[],
    )
    .unwrap_err()
    .to_string();
    for expected in [
        "t.yaml:6: ${A} is not set",
        "t.yaml:7: ${B} is not set",
        "t.yaml:8: ${C@Q} is not a variable",
        "t.yaml:9: ${D} is not set",
        "t.yaml:10: ${E:1:-1} has a length below 0",
    ] {
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn lists_variables_by_whether_they_need_a_value() {
    let listed = with_defaults("${A} ${B:=1} ${C:=2} ${C} ${NAME} $${D}", &[("NAME", "demo".to_owned())].into());
    assert_eq!(json!(listed), json!([["A", null], ["B", "1"], ["C", "2"], ["NAME", "demo"]]));
}

#[test]
fn each_flavor_gives_the_virtual_ip_to_its_own_holder() {
    let values = [
        ("CLUSTER_NAME", "demo"),
        ("KUBERNETES_VERSION", "v1.34.3"),
        (ENDPOINT_HOST, "192.0.2.10"),
        ("CONTROL_PLANE_MACHINE_COUNT", "3"),
        ("WORKER_MACHINE_COUNT", "2"),
    ];
    let [keepalived, kube_vip] = ["keepalived", "kube-vip"]
        .map(|it| objects(&generated(&built_in("ssh", Some(it), Endpoint::VirtualIp).unwrap(), &values).unwrap()));
    assert_eq!(
        [&keepalived[1]["spec"]["virtualIP"], &kube_vip[1]["spec"]["virtualIP"]],
        [&json!({"provider": "Keepalived"}), &Value::Null]
    );
    let manifest = kube_vip[2]["spec"]["kubeadmConfigSpec"]["files"][0]["content"].as_str().unwrap();
    let pod: k8s_openapi::api::core::v1::Pod = serde_saphyr::from_str(manifest).unwrap();
    let settings = pod.spec.unwrap().containers.remove(0).env.unwrap();
    assert_eq!(
        json!(settings[..2]),
        json!([{"name": "address", "value": "192.0.2.10"}, {"name": "port", "value": "6443"}])
    );
}

fn first(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

#[test]
fn knows_every_form_of_clusterctl() {
    let values = [("V", "v1.33.4"), ("P", "a/b/c"), ("W", "éCole"), ("EMPTY", ""), ("DOT", "."), ("N", "1")];
    for (expression, expected) in [
        ("${#V}", "7"),
        ("${W^}", "ÉCole"),
        ("${W^^}", "ÉCOLE"),
        ("${W,,}", "école"),
        ("${W^^}${W,}", "ÉCOLEéCole"),
        ("${V:1}", "1.33.4"),
        ("${V:${N}:4}", "1.33"),
        ("${V:99}", ""),
        ("${V:x}${#W}", "v1.33.46"),
        ("${UNSET:=a}${UNSET}", "a"),
        ("${V#v}", "1.33.4"),
        ("${V#*.}", "33.4"),
        ("${V##*.}", "4"),
        ("${V%.*}", "v1.33"),
        ("${V%%.*}", "v1"),
        ("${V%.[0-9]}", "v1.33"),
        ("${V#[^0-9]?}", ".33.4"),
        ("${V%x}", "v1.33.4"),
        ("${P##*/}", "c"),
        ("${V/./-}", "v1-33.4"),
        ("${V//${DOT}/}", "v1334"),
        ("${V//*/x}", "v1.33.4"),
        (r"${P//\//-}", "a-b-c"),
        ("${P/#a/x/y}", "x/y/b/c"),
        ("${P/#b/x}", "a/b/c"),
        ("${P/%c/${N}}", "a/b/1"),
        ("${UNSET%.*}", ""),
        ("${UNSET=a}${EMPTY:-b}${EMPTY:=c}${UNSET:?d}${N:+e}", "abcd1"),
        ("${UNSET:=x${V%.*}y}", "xv1.33y"),
        ("${UNSET:=a$$b}", "a$$b"),
        ("${UNSET:={a}", "{a"),
        ("${ N }${\tN}$N$$$${N}", "11$N$${N}"),
    ] {
        let text = generated(&format!("{CONFIG_MAP}  a: '{expression}'\n"), &values).unwrap();
        assert_eq!(first(&text)["data"]["a"], expected, "{expression}");
    }
}

#[test]
fn a_replacement_is_yaml_and_the_rest_of_the_value_is_text() {
    let template = format!("{CONFIG_MAP}  a: b\n  ${{ROLE/#arn/role: arn}}\n  c: ${{C:=one\n    two}}\n");
    let data = |values| first(&generated(&template, values).unwrap())["data"].clone();
    assert_eq!(data(&[("ROLE", "arn: #\"x")]), json!({"a": "b", "role": "arn: #\"x", "c": "one two"}));
    assert_eq!(data(&[]), json!({"a": "b", "c": "one two"}));
}

#[test]
fn without_a_schema_a_value_gets_a_type_only_if_that_keeps_its_spelling() {
    let template = "apiVersion: example.com/v1\nkind: Thing\nspec:\n  a: ${V}\n";
    for (value, expected) in [
        ("3", json!(3)),
        ("true", json!(true)),
        ("[a, b]", json!(["a", "b"])),
        ("0123", json!("0123")),
        ("1.30", json!("1.30")),
        ("no", json!("no")),
        ("null", json!("null")),
        ("{{ ds.x }}", json!("{{ ds.x }}")),
        ("[a] # b", json!("[a] # b")),
        ("[a]: b", json!("[a]: b")),
    ] {
        assert_eq!(first(&generated(template, &[("V", value)]).unwrap())["spec"]["a"], expected, "{value}");
    }
}

#[test]
fn a_field_that_takes_text_gets_text_in_v1beta1_and_from_several_values() {
    let template =
        "apiVersion: cluster.x-k8s.io/v1beta1\nkind: Machine\nspec:\n  clusterName: ${A}\n  version: ${A}.${A}";
    let spec = &first(&generated(template, &[("A", "1")]).unwrap())["spec"];
    assert_eq!(*spec, json!({"clusterName": "1", "version": "1.1"}));
}

#[test]
fn lists_the_variables_of_functions_and_those_within_defaults() {
    assert_eq!(
        json!(with_defaults("${A^^} ${B%.*} ${C:=${D}}", &[].into())),
        json!([["A", null], ["B", ""], ["C", "${D}"], ["D", null]])
    );
}

#[test]
fn filling_has_a_limit_and_loses_no_object() {
    let error = generated("a: ${A//a/${A}}", &[("A", &"a".repeat(10_000))]).unwrap_err().to_string();
    assert!(error.contains("limit of 64 MiB"), "{error}");
    let error = generated(&CONFIG_MAP.repeat(2), &[]).unwrap_err().to_string();
    assert!(error.contains("is a --- missing"), "{error}");
}

#[test]
fn a_file_of_variables_keeps_their_spelling() {
    let text = "test_pin: 0123\nTEST_RANGES: [a]\nTEST_NONE:\nproviders:\n- name: x\n".into();
    let values = Values::parse(&Input { name: "c.yaml".into(), text }).unwrap();
    let found = ["TEST_PIN", "TEST_RANGES", "TEST_NONE"].map(|name| values.get(name));
    assert_eq!(found, [Some("0123".into()), Some("[\"a\"]".into()), None]);
}

#[test]
fn every_clouds_template_passes_ups_checks_with_each_endpoint_and_flavor() {
    let clouds = [("openstack", ",boot-volume"), ("vsphere", ",address-range"), ("yandex", ""), ("ovirt", "")];
    for (cloud, own) in clouds {
        let (usual, other) = match cloud {
            "yandex" => (Endpoint::Unset, Endpoint::VirtualIp),
            _ => (Endpoint::VirtualIp, Endpoint::Unset),
        };
        assert!(built_in(cloud, None, other).unwrap_err().to_string().contains("--virtual-ip"));
        for (flavors, endpoint) in [("no-cni".to_owned(), usual), (format!("ccm,flux{own}"), Endpoint::Flag)] {
            let template = built_in(cloud, Some(&flavors), endpoint).unwrap();
            let required: Vec<_> =
                rudderpost_manifest::variables::defaults(&template).into_iter().filter(|it| it.1.is_none()).collect();
            let value = |name: &str| match name {
                "KUBERNETES_VERSION" => "v1.34.3",
                "OVIRT_URL" => "https://engine.invalid",
                _ if name.ends_with("_COUNT") => "1",
                _ => "10.0.0.1",
            };
            let values: Vec<_> = required.iter().map(|(name, _)| (name.as_str(), value(name))).collect();
            let secret = format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {cloud}}}\n");
            let text = json!(objects(&(generated(&template, &values).unwrap() + &secret))).to_string();
            let has_helper = text.contains("kube-vip") || text.contains("local-endpoint");
            assert_eq!(has_helper, endpoint == usual, "{cloud}");
            for part in ["cloudControllerManager", "cloud-provider"] {
                assert_eq!(text.contains(part), flavors.contains("ccm"), "{cloud}: {part}");
            }
        }
    }
}
