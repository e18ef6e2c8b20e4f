//! A class's patches: whether they are sound, and what they make of a template.

use std::cell::LazyCell;

use rudderpost_api::core::ClusterClassSpec;
use rudderpost_api::core::class_patches::{ClassPatch, JsonPatch, PatchOperation, PatchSelector, WorkerClassNames};
use rudderpost_api::meta::VersionedRef;
use rudderpost_go_template::{Data, Template};
use serde_json::{Value, json};

use crate::variables::BUILTIN;

/// What a patch may change.
const ROOTS: [&str; 3] = ["/spec/", "/metadata/labels", "/metadata/annotations"];

/// Where in the class a template is used. Workers have the name of their class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place<'a> {
    Infrastructure,
    ControlPlane,
    Deployment(&'a str),
    Pool(&'a str),
}

/// The variables for one template, with `builtin`.
pub type Inputs = Value;

pub struct Patches(Vec<Patch>);

struct Patch {
    at: String,
    enabled_if: Option<Template>,
    definitions: Vec<(PatchSelector, Vec<Operation>)>,
}

struct Operation {
    at: String,
    op: PatchOperation,
    path: String,
    source: Source,
}

enum Source {
    Fixed(Value),
    /// As it is written, and as a JSON pointer.
    Variable(String, String),
    Template(Box<Template>),
}

impl Patches {
    pub fn check(spec: &ClusterClassSpec) -> Result<Self, String> {
        spec.patches.iter().map(|patch| Patch::check(patch, spec)).collect::<Result<_, _>>().map(Self)
    }

    /// `template` has the `metadata` and the `spec` of the one that `reference` names.
    pub fn apply(
        &self,
        template: &mut Value,
        reference: &VersionedRef,
        place: Place,
        inputs: &Inputs,
    ) -> Result<(), String> {
        let data = LazyCell::new(|| Data::new(inputs));
        for Patch { at, enabled_if, definitions } in &self.0 {
            let mut matching =
                definitions.iter().filter(|(selector, _)| selects(selector, reference, place)).peekable();
            if let Some(condition) = enabled_if.as_ref().filter(|_| matching.peek().is_some())
                && render(condition, &data).map_err(|cause| format!("{at}.enabledIf: {cause}"))? != true
            {
                continue;
            }
            for Operation { at, op, path, source } in matching.flat_map(|(_, operations)| operations) {
                let value = match source {
                    Source::Fixed(value) => value.clone(),
                    Source::Variable(name, pointer) => inputs.pointer(pointer).cloned().ok_or_else(|| {
                        format!("{at}: the variable {name} is not set. Set it, or give the patch an enabledIf")
                    })?,
                    Source::Template(source) => {
                        render(source, &data).map_err(|it| format!("{at}.valueFrom.template: {it}"))?
                    }
                };
                let operation = serde_json::from_value(json!({"op": op, "path": path, "value": value}));
                operation.ok().and_then(|it| json_patch::patch_unsafe(template, &[it]).ok()).ok_or_else(|| {
                    let missing =
                        if *op == PatchOperation::Add { path.rsplit_once('/').map_or("", |it| it.0) } else { path };
                    format!("{at}: {reference} has no {missing}")
                })?;
            }
        }
        Ok(())
    }
}

/// The output is YAML 1.1, as kubectl reads it.
fn render(template: &Template, data: &Data) -> Result<Value, String> {
    match rudderpost_manifest::documents(&template.render(data)?).into_iter().next() {
        Some(document) => {
            document.map(|node| node.to_json()).map_err(|error| format!("its output is no YAML: {error}"))
        }
        None => Ok(Value::Null),
    }
}

fn selects(selector: &PatchSelector, reference: &VersionedRef, place: Place) -> bool {
    let places = &selector.match_resources;
    let is_named = |names: &Option<WorkerClassNames>, class: &str| {
        names.iter().flat_map(|it| &it.names).any(|name| match (name.strip_prefix('*'), name.strip_suffix('*')) {
            (Some(end), _) => class.ends_with(end),
            (_, Some(start)) => class.starts_with(start),
            _ => name == class,
        })
    };
    (&selector.api_version, &selector.kind) == (&reference.api_version, &reference.kind)
        && match place {
            Place::Infrastructure => places.infrastructure_cluster == Some(true),
            Place::ControlPlane => places.control_plane == Some(true),
            Place::Deployment(class) => is_named(&places.machine_deployment_class, class),
            Place::Pool(class) => is_named(&places.machine_pool_class, class),
        }
}

fn uses(spec: &ClusterClassSpec) -> Vec<(&VersionedRef, Place<'_>)> {
    let plane = &spec.control_plane;
    let mut all =
        vec![(&spec.infrastructure.template_ref, Place::Infrastructure), (&plane.template_ref, Place::ControlPlane)];
    all.extend(plane.machine_infrastructure.iter().map(|it| (&it.template_ref, Place::ControlPlane)));
    let deployments = spec.deployments().iter().map(|it| (&it.worker, Place::Deployment(&it.worker.class)));
    for (worker, place) in deployments.chain(spec.pools().iter().map(|it| (&it.worker, Place::Pool(&it.worker.class))))
    {
        all.extend([&worker.bootstrap, &worker.infrastructure].map(|it| (&it.template_ref, place)));
    }
    all
}

impl Patch {
    fn check(patch: &ClassPatch, spec: &ClusterClassSpec) -> Result<Self, String> {
        let at = format!("spec.patches[{}]", patch.name);
        if let Some(external) = &patch.external {
            let names = [
                &external.generate_patches_extension,
                &external.validate_topology_extension,
                &external.discover_variables_extension,
            ];
            let name = names.into_iter().flatten().next().map_or("", String::as_str);
            return Err(format!(
                "{at}.external needs the runtime extension {name}, and runtime extensions are not supported"
            ));
        } else if spec.patches.iter().filter(|other| other.name == patch.name).count() > 1 {
            return Err(format!("{at} is defined twice"));
        }
        let enabled_if = patch.enabled_if.as_deref().map(Template::parse).transpose();
        let enabled_if = enabled_if.map_err(|cause| format!("{at}.enabledIf: {cause}"))?;
        let (mut definitions, uses) = (Vec::new(), uses(spec));
        for (index, definition) in patch.definitions.iter().enumerate() {
            let (at, selector) = (format!("{at}.definitions[{index}]"), &definition.selector);
            if !uses.iter().any(|(reference, place)| selects(selector, reference, *place)) {
                let PatchSelector { api_version, kind, .. } = selector;
                return Err(format!(
                    "{at}.selector: the class has no {kind} of {api_version} where matchResources says"
                ));
            }
            let operations = definition.json_patches.iter().enumerate();
            let operations =
                operations.map(|(index, it)| Operation::check(it, format!("{at}.jsonPatches[{index}]"), spec));
            definitions.push((selector.clone(), operations.collect::<Result<_, _>>()?));
        }
        Ok(Self { at, enabled_if, definitions })
    }
}

impl Operation {
    fn check(
        JsonPatch { op, path, value, value_from }: &JsonPatch,
        at: String,
        spec: &ClusterClassSpec,
    ) -> Result<Self, String> {
        let is_unsafe_index =
            |step: &str| step.parse::<u64>().is_ok_and(|index| index != 0 || *op != PatchOperation::Add);
        if path != "/spec" && !ROOTS.iter().any(|root| path.starts_with(root)) {
            return Err(format!("{at}.path must begin with /spec/"));
        } else if path.split('/').any(is_unsafe_index) {
            return Err(format!("{at}.path: only add may index a list, and only with 0 or -"));
        }
        let from = value_from.clone().unwrap_or_default();
        let source = match (value, from.variable, from.template) {
            _ if *op == PatchOperation::Remove => Source::Fixed(Value::Null),
            (Some(value), None, None) => Source::Fixed(value.clone()),
            (None, Some(name), None) => {
                let steps = Vec::from_iter(name.split(['.', '[']).map(|step| step.trim_end_matches(']')));
                if steps[0] != BUILTIN && spec.variables.iter().all(|it| it.name != steps[0]) {
                    return Err(format!("{at}.valueFrom.variable: the class has no variable {}", steps[0]));
                }
                let pointer =
                    steps.iter().map(|step| format!("/{}", step.replace('~', "~0").replace('/', "~1"))).collect();
                Source::Variable(name, pointer)
            }
            (None, None, Some(source)) => Source::Template(
                Template::parse(&source).map_err(|cause| format!("{at}.valueFrom.template: {cause}"))?.into(),
            ),
            _ => return Err(format!("{at} needs exactly one of value, valueFrom.variable and valueFrom.template")),
        };
        Ok(Self { at, op: *op, path: path.clone(), source })
    }
}
