//! A cloud's CRDs, with the rules against change that follow from their fields.

pub use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{JSONSchemaProps, ValidationRule};
use rudderpost_api::crd;

use crate::Cloud;

pub fn crds<C: Cloud>() -> Vec<Crd> {
    complete(crd::of::<C::Cluster>(), crd::of::<C::Machine>(), crd::of::<C::Template>(), C::IMMUTABLE_FIELDS)
}

fn complete(mut cluster: Crd, mut machine: Crd, template: Crd, fixed: &[&str]) -> Vec<Crd> {
    if let Some(spec) = spec(&mut cluster) {
        let both = "!has(self.caBundle) || !has(self.certificateSHA256)";
        let one_trust = rule(both.into(), "set caBundle or certificateSHA256, not both".into());
        let mut rules = vec![one_trust, immutable_once_set("ownerID")];
        rules.extend(["host", "port"].map(|part| {
            let (field, path) = ("controlPlaneEndpoint", format!("controlPlaneEndpoint.{part}"));
            let is_unset = format!("!has(oldSelf.{field}) || !has(oldSelf.{path})");
            rule(
                format!("{is_unset} || (has(self.{field}) && has(self.{path}) && self.{path} == oldSelf.{path})"),
                format!("{path} cannot change; create a new cluster"),
            )
        }));
        rules.extend(fixed.iter().map(|field| immutable(field, "create a new cluster")));
        spec.x_kubernetes_validations.get_or_insert_default().extend(rules);
    }
    if let Some(spec) = spec(&mut machine) {
        let fields = spec.properties.iter().flat_map(|properties| properties.keys());
        let rules = fields.map(|field| match field.as_str() {
            "ownerID" | "providerID" => immutable_once_set(field),
            _ => immutable(field, "replace the Machine"),
        });
        let rules: Vec<_> = rules.collect();
        spec.x_kubernetes_validations.get_or_insert_default().extend(rules);
    }
    let cluster_template = crd::template_of(cluster.clone(), &["ownerID", "siteID"]);
    vec![cluster, machine, template, cluster_template]
}

fn spec(crd: &mut Crd) -> Option<&mut JSONSchemaProps> {
    crd.spec.versions.first_mut()?.schema.as_mut()?.open_api_v3_schema.as_mut()?.properties.as_mut()?.get_mut("spec")
}

fn rule(rule: String, message: String) -> ValidationRule {
    ValidationRule { rule, message: Some(message), ..Default::default() }
}

fn immutable_once_set(field: &str) -> ValidationRule {
    rule(
        format!("!has(oldSelf.{field}) || (has(self.{field}) && self.{field} == oldSelf.{field})"),
        format!("{field} cannot be changed or removed: the controller uses it to find the cloud resources"),
    )
}

fn immutable(field: &str, advice: &str) -> ValidationRule {
    rule(
        format!("has(self.{field}) == has(oldSelf.{field}) && (!has(self.{field}) || self.{field} == oldSelf.{field})"),
        format!("{field} cannot change; {advice}"),
    )
}
