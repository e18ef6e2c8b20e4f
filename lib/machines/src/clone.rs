use kube::core::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::Machine;
use rudderpost_api::meta::TemplateMetadata;
use rudderpost_api::{MetaExt, annotations};
use rudderpost_runtime::{NewObject, metadata};
use serde_json::json;

/// Whether a Machine's absent infrastructure machine should be created. One that has had a server is never made anew.
pub fn lacks_infrastructure(machine: &Machine) -> bool {
    !machine.is_deleting() && machine.spec.provider_id.is_none()
}

/// Whether a Machine's absent bootstrap config should be created.
pub fn lacks_bootstrap_config(machine: &Machine) -> bool {
    !machine.is_deleting() && machine.spec.bootstrap.data().is_none()
}

/// The metadata of an object that belongs to `machine`, which must exist already.
pub fn child_metadata(machine: &Machine, name: &str, wanted: &TemplateMetadata) -> ObjectMeta {
    let mut child =
        ObjectMeta { name: Some(name.to_owned()), namespace: machine.metadata.namespace.clone(), ..Default::default() };
    metadata::propagate(&mut child, wanted);
    metadata::set_controller(&mut child, machine);
    child
}

/// The object that a provider's template describes, for `machine`. `wanted` overrides the template's own metadata.
pub fn clone_template(
    template: &ProviderObject,
    machine: &Machine,
    name: &str,
    wanted: &TemplateMetadata,
) -> NewObject {
    let (origin, mut child) = (template.reference(), child_metadata(machine, name, wanted));
    let own: TemplateMetadata = template.field("/spec/template/metadata").unwrap_or_default();
    for (map, defaults) in [(&mut child.labels, own.labels), (&mut child.annotations, own.annotations)] {
        for (key, value) in defaults {
            map.get_or_insert_default().entry(key).or_insert(value);
        }
    }
    metadata::set_annotation(&mut child, annotations::CLONED_FROM_NAME, &origin.name);
    metadata::set_annotation(&mut child, annotations::CLONED_FROM_GROUP_KIND, &origin.group_kind());

    let kind = origin.clone_named(name).kind;
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(&origin.api_group, &template.resource.version, &kind));
    let spec = template.field("/spec/template/spec").unwrap_or(json!({}));
    let object = DynamicObject { metadata: child, ..DynamicObject::new(name, &resource).data(json!({"spec": spec})) };
    NewObject { resource, object }
}
