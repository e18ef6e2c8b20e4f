use serde_json::{from_value, json};

use super::*;

fn class(patch: Value) -> Result<Class, String> {
    let template = |kind| json!({"templateRef": {"apiVersion": "x.io/v1", "kind": kind, "name": "t"}});
    let worker = json!({"class": "gpu-large", "bootstrap": template("ConfigTemplate"), "infrastructure": template("ServerTemplate")});
    let mut spec = json!({
        "infrastructure": template("SiteTemplate"),
        "controlPlane": template("PlaneTemplate"),
        "workers": {"machineDeployments": [worker]},
    });
    json_patch::merge(&mut spec, &patch);
    Class::check(&from_value(spec).unwrap())
}

fn variable(schema: Value) -> Value {
    json!({"variables": [{"name": "v", "required": false, "schema": {"openAPIV3Schema": schema}}]})
}

fn resolve(schema: Value, value: Option<Value>, pins: &mut Pins) -> Result<Value, String> {
    let given = Vec::from_iter(value.map(|value| from_value(json!({"name": "v", "value": value})).unwrap()));
    let (earlier, mut next) = (pins.clone(), Pins::default());
    let mut values = class(variable(schema)).unwrap().variables.resolve(&given, &earlier, &mut next)?;
    *pins = next;
    Ok(values.remove("v").unwrap_or_default())
}

fn patch(operation: Value) -> Value {
    let places = json!({"machineDeploymentClass": {"names": ["gpu-*"]}});
    let selector = json!({"apiVersion": "x.io/v1", "kind": "ServerTemplate", "matchResources": places});
    let mut spec = variable(json!({"x-kubernetes-preserve-unknown-fields": true}));
    spec["patches"] = json!([{"name": "p", "definitions": [{"selector": selector, "jsonPatches": [operation]}]}]);
    spec
}

#[test]
fn a_value_is_refused_by_its_path_and_never_quoted() {
    let rule =
        |rule| json!({"type": "object", "properties": {"a-b": {"type": "string"}}, "x-kubernetes-validations": [rule]});
    for (schema, good, bad, cause) in [
        (
            json!({"type": "integer", "maximum": 9, "exclusiveMaximum": true}),
            json!(8),
            json!(9),
            "value must be less than 9",
        ),
        (json!({"type": "string", "format": "cidr"}), json!("10.0.0.0/8"), json!("hunter2"), "the format cidr"),
        (
            json!({"type": "array", "items": {"type": "string", "pattern": "^a"}}),
            json!(["a"]),
            json!(["a", "hunter2"]),
            "value[1] must match ^a",
        ),
        (
            json!({"type": "object", "properties": {"a": {"type": "string"}}}),
            json!({}),
            json!({"b": "hunter2"}),
            "value.b is not in",
        ),
        (json!({"x-kubernetes-int-or-string": true, "not": {"enum": [1]}}), json!("1"), json!(1), "schema of not"),
        (
            rule(json!({"rule": "isIP(self.a__dash__b)", "fieldPath": ".a-b", "message": "no IP"})),
            json!({"a-b": "::1"}),
            json!({"a-b": "hunter2"}),
            "value.a-b: no IP",
        ),
        (
            rule(json!({"rule": "[has(self.a__dash__b)].exists_one(c, c)", "messageExpression": "'a' + 'b'"})),
            json!({"a-b": ""}),
            json!({}),
            "value: ab",
        ),
    ] {
        assert_eq!(resolve(schema.clone(), Some(good.clone()), &mut Pins::default()), Ok(good));
        let error = resolve(schema, Some(bad), &mut Pins::default()).unwrap_err();
        assert!(
            error.starts_with("spec.topology.variables[v].") && error.contains(cause) && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn a_cluster_keeps_the_defaults_that_it_first_got() {
    let schema = |size: i32| json!({"type": "object", "default": {}, "properties": {"size": {"type": "integer", "minimum": size - 1, "default": size}}});
    let mut pins = Pins::default();
    assert_eq!(
        [1, 2].map(|size| resolve(schema(size), None, &mut pins)),
        [Ok(json!({"size": 1})), Ok(json!({"size": 1}))]
    );
    assert!(resolve(schema(3), None, &mut pins).unwrap_err().ends_with("so set it yourself"));
    resolve(schema(3), Some(json!({"size": 7})), &mut pins).unwrap();
    assert_eq!(resolve(schema(3), None, &mut pins), Ok(json!({"size": 3})));
}

#[test]
fn a_rule_with_old_self_judges_only_a_change() {
    let (schema, mut pins) =
        (json!({"type": "integer", "x-kubernetes-validations": [{"rule": "self > oldSelf"}]}), Pins::default());
    let accepted = [5, 5, 4, 4, 6].map(|value| resolve(schema.clone(), Some(json!(value)), &mut pins).is_ok());
    assert_eq!(accepted, [true, true, false, false, true]);
}

#[test]
fn a_patch_reads_its_output_as_yaml_and_names_what_is_missing() {
    let patched = |place, path: &str, from: Value| {
        let class = class(patch(json!({"op": "add", "path": path, "valueFrom": from}))).unwrap();
        let reference = from_value(json!({"apiVersion": "x.io/v1", "kind": "ServerTemplate", "name": "t"})).unwrap();
        let mut template = json!({"spec": {}});
        class
            .patches
            .apply(&mut template, &reference, place, &json!({"v": {"l": [1_000_000]}}))
            .map(|()| template["spec"]["a"].take())
    };
    let workers = Place::Deployment("gpu-large");
    let typed = json!({"template": "[yes, 0644, {{ index .v.l 0 }}, '{{ .none }}']"});
    assert_eq!(patched(workers, "/spec/a", typed.clone()), Ok(json!([true, 420, 1_000_000, "<no value>"])));
    assert_eq!(patched(Place::Deployment("small"), "/spec/a", typed.clone()), Ok(Value::Null));
    assert_eq!(patched(workers, "/spec/a", json!({"variable": "v.l[0]"})), Ok(json!(1_000_000)));
    assert!(patched(workers, "/spec/a", json!({"variable": "v.l[1]"})).unwrap_err().contains("v.l[1] is not set"));
    assert!(
        patched(workers, "/spec/b/c", typed).unwrap_err().ends_with("jsonPatches[0]: ServerTemplate t has no /spec/b")
    );
}

#[test]
fn a_class_that_cannot_work_is_refused_by_name() {
    let templated = |text| patch(json!({"op": "add", "path": "/spec/a", "valueFrom": {"template": text}}));
    let ruled = |rule| variable(json!({"type": "string", "x-kubernetes-validations": [{"rule": rule}]}));
    for (spec, cause) in [
        (
            json!({"patches": [{"name": "p", "external": {"validateTopologyExtension": "mine"}}]}),
            "runtime extension mine",
        ),
        (json!({"upgrade": {"external": {}}}), "spec.upgrade.external"),
        (json!({"kubernetesVersions": ["v1.31.0", "v1.33.0"]}), "[1]: v1.33.0 cannot follow v1.31.0"),
        (
            json!({"controlPlane": {"naming": {"template": "{{ .machinePool.topologyName }}"}}}),
            "controlPlane.naming.template",
        ),
        (templated("{{ genCA \"a\" 1 }}"), "valueFrom.template: the function genCA is not supported"),
        (patch(json!({"op": "remove", "path": "/spec/a/0"})), "only add may index"),
        (patch(json!({"op": "add", "path": "/spec/a", "valueFrom": {"variable": "w.x"}})), "no variable w"),
        (variable(json!({"type": "string", "default": 1})), "openAPIV3Schema.default must be text"),
        (
            variable(json!({"type": "array", "items": {"type": "string", "maxLenght": 1}})),
            "items.maxLenght is no field",
        ),
        (ruled("self.size("), "is not valid CEL"),
        (ruled("isQuantity(self)"), "calls isQuantity"),
    ] {
        let error = class(spec).err().unwrap_or_default();
        assert!(error.contains(cause), "{cause}: {error}");
    }
    let common =
        "self.matches('a') || size(self.split(',')) > int('1') && sets.contains([1], [1]) || self.?a.orValue(1) == 1";
    assert_eq!(class(ruled(common)).err(), None);
}
