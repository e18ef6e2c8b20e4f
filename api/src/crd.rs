//! Turns a Rust type into its CRD.

use crate::columns::{Column, HasColumns};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool, ValidationRule,
};
use kube::core::object::HasSpec;
use kube::{CustomResourceExt, ResourceExt};
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use crate::{API_VERSION, labels};

/// The CRD of `K`, with the labels of the contract and of clusterctl, and the `cluster-api` category.
pub fn of<K: CustomResourceExt + HasSpec<Spec: HasColumns>>() -> CustomResourceDefinition {
    complete(K::crd(), K::Spec::COLUMNS)
}

fn complete(mut crd: CustomResourceDefinition, columns: &[Column]) -> CustomResourceDefinition {
    for version in &mut crd.spec.versions {
        version.additional_printer_columns = (!columns.is_empty()).then(|| columns.iter().map(Into::into).collect());
    }
    crd.labels_mut().insert(labels::CONTRACT_V1BETA2.into(), API_VERSION.into());
    crd.labels_mut().insert(labels::CLUSTERCTL.into(), String::new());

    crd.spec.names.categories = Some(vec!["cluster-api".into()]);
    for root in schemas(&mut crd) {
        visit(root, &tidy);
        property(root, "spec").into_iter().for_each(|spec| visit(spec, &bound_time));
    }
    crd
}

fn schemas(crd: &mut CustomResourceDefinition) -> impl Iterator<Item = &mut JSONSchemaProps> {
    crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
}

fn property<'a>(schema: &'a mut JSONSchemaProps, name: &str) -> Option<&'a mut JSONSchemaProps> {
    schema.properties.as_mut()?.get_mut(name)
}

/// For kinds that no Cluster owns. A move takes those only if their CRD says so.
pub fn moved_without_owner(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    crd.labels_mut().insert(labels::MOVE.into(), String::new());
    crd
}

/// For kinds whose `spec` may be left out. The type itself must then default it.
pub fn with_optional_spec(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    for root in schemas(&mut crd) {
        root.required = None;
        property(root, "spec").into_iter().for_each(|spec| spec.default = serde_json::from_str("{}").ok());
    }
    crd
}

/// For fields of `spec` that end up in other objects, whose own rules then check them. Kubernetes before 1.34 finds the
/// rules in such long lists too costly.
pub fn without_rules_in(mut crd: CustomResourceDefinition, fields: &[&str]) -> CustomResourceDefinition {
    for spec in schemas(&mut crd).filter_map(|root| property(root, "spec")) {
        for field in fields {
            property(spec, field).into_iter().for_each(|field| visit(field, &drop_rules));
        }
    }
    crd
}

/// No controller could read an object with a time that is out of bounds.
fn drop_rules(schema: &mut JSONSchemaProps) {
    schema.x_kubernetes_validations = None;
    bound_time(schema);
}

/// The CRD of the templates from which a ClusterClass makes this kind, without the fields at the paths `left_out`. A
/// patch may complete a template, so no field of its spec is required, and the rules apply only to what is made from it.
pub fn template_of(mut crd: CustomResourceDefinition, left_out: &[&str]) -> CustomResourceDefinition {
    let names = &mut crd.spec.names;
    let (made, kind) = (names.kind.clone(), format!("{}Template", names.kind));
    (names.singular, names.plural) = (Some(kind.to_lowercase()), format!("{}s", kind.to_lowercase()));
    (names.kind, names.list_kind, names.short_names) = (kind.clone(), None, None);
    crd.metadata.name = Some(format!("{}.{}", names.plural, crd.spec.group));
    for version in &mut crd.spec.versions {
        (version.subresources, version.additional_printer_columns) = (None, None);
    }
    for root in schemas(&mut crd) {
        let mut spec = property(root, "spec").cloned().unwrap_or_default();
        visit(&mut spec, &drop_rules);
        (spec.required, spec.default) = (None, None);
        spec.description = Some(format!("The spec of each {made}, before the class's patches."));
        left_out.iter().for_each(|path| leave_out(&mut spec, path));
        let texts = |what| json!({"type": "object", "additionalProperties": {"type": "string"}, "description": what});
        let object = |what: &str, fields| json!({"type": "object", "description": what, "properties": fields});
        let metadata =
            json!({"labels": texts("Labels to put on it."), "annotations": texts("Annotations to put on it.")});
        let template = json!({"metadata": object("Its labels and annotations.", metadata), "spec": spec});
        let mut outer =
            object("The template.", json!({"template": object(&format!("A {made} without a name."), template)}));
        outer["required"] = json!(["template"]);
        let what = format!("The template from which a ClusterClass makes each cluster's {made}.");
        *root = serde_json::from_value(object(&what, json!({"spec": outer}))).expect("it is made of schemas");
    }
    crd
}

fn leave_out(schema: &mut JSONSchemaProps, path: &str) {
    schema.required = None;
    match path.split_once('.') {
        Some((first, rest)) => property(schema, first).into_iter().for_each(|field| leave_out(field, rest)),
        None => schema.properties.iter_mut().for_each(|fields| drop(fields.remove(path))),
    }
}

/// The schema of a field that holds any JSON.
pub fn any_value(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

pub fn any_values(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "maxItems": 100, "items": any_value(generator)})
}

fn tidy(schema: &mut JSONSchemaProps) {
    // Without `nullable` the API server drops a null, so `matchLabels:` with nothing after it means "not set" to CEL
    // rules and to every reader.
    schema.nullable = None;
    if let Some(values) = &mut schema.enum_ {
        values.retain(|value| !value.0.is_null());
    }
    if let Some(text) = &mut schema.description {
        *text = text.split("\n\n").map(|paragraph| paragraph.replace('\n', " ")).collect::<Vec<_>>().join("\n\n");
    }
    // The API server does not enforce the format, and would store a number that no controller can read.
    if schema.format.as_deref() == Some("int32") {
        schema.minimum.get_or_insert(i32::MIN.into());
        schema.maximum.get_or_insert(i32::MAX.into());
    }
}

/// The time type cannot hold the last day of the year 9999, which is a common way to write "never".
fn bound_time(schema: &mut JSONSchemaProps) {
    if schema.format.as_deref() == Some("date-time") {
        schema.x_kubernetes_validations.get_or_insert_default().push(ValidationRule {
            rule: "self < timestamp('9999-01-01T00:00:00Z')".into(),
            message: Some("give a time before the year 9999, or leave the field out".into()),
            ..Default::default()
        });
    }
}

fn visit(schema: &mut JSONSchemaProps, edit: &impl Fn(&mut JSONSchemaProps)) {
    edit(schema);
    schema.properties.iter_mut().flat_map(|properties| properties.values_mut()).for_each(|field| visit(field, edit));
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        visit(item, edit);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(value)) = &mut schema.additional_properties {
        visit(value, edit);
    }
}

/// The path of a field of `sent` that `kept` lacks, as when a schema has pruned it.
pub fn first_pruned_field(sent: &Value, kept: &Value) -> Option<String> {
    let within = |step: String, sent: &Value, kept: Option<&Value>| match kept {
        None => (!sent.is_null()).then_some(step),
        Some(kept) => first_pruned_field(sent, kept).map(|rest| step + &rest),
    };
    match sent {
        Value::Object(fields) => fields.iter().find_map(|(name, it)| within(format!(".{name}"), it, kept.get(name))),
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(at, it)| within(format!("[{at}]"), it, kept.get(at)))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pruned_field_is_named_and_a_default_is_no_loss() {
        let sent = json!({"spec": {"files": [{"path": "/a", "new": 1}]}});
        assert_eq!(
            first_pruned_field(&sent, &json!({"spec": {"files": [{"path": "/a"}]}})).unwrap(),
            ".spec.files[0].new"
        );
        assert_eq!(first_pruned_field(&sent, &json!({"spec": {"more": 1, "files": [{"path": "/a", "new": 1}]}})), None);
    }
}
