//! A Markdown page for each kind.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition as Crd, JSONSchemaProps as Schema, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};

use super::NOTICE;

/// Fields whose parts would only repeat another page or table, with what to say instead.
const FOLDED: [(&str, &str, &str); 8] = [
    ("MachinePool", "spec.template.spec", " Its fields are those of a [Machine](machine.md)."),
    (
        "KubeadmControlPlaneTemplate",
        "spec.template.spec",
        " Its fields are those of a [KubeadmControlPlane](kubeadmcontrolplane.md).",
    ),
    ("ClusterClass", "status.variables[].definitions", " Their fields are those of `spec.variables`."),
    ("MachineSet", "spec.template.spec", " Its fields are those of a [Machine](machine.md)."),
    ("MachineDeployment", "spec.template.spec", " Its fields are those of a [Machine](machine.md)."),
    ("KubeadmConfigTemplate", "spec.template.spec", " Its fields are those of a [KubeadmConfig](kubeadmconfig.md)."),
    ("KubeadmControlPlane", "spec.kubeadmConfigSpec", " Its fields are those of a [KubeadmConfig](kubeadmconfig.md)."),
    ("", "status.conditions", " See [conditions](../conditions.md)."),
];

pub struct Field<'a> {
    pub path: String,
    schema: &'a Schema,
    required: bool,
}

impl Field<'_> {
    pub fn description(&self) -> &str {
        self.schema.description.as_deref().unwrap_or_default()
    }

    fn row(&self, more: &str) -> String {
        let mut text = format!("{}{more}", self.description());
        if let Some(default) = self.schema.default.as_ref().filter(|default| !default.0.is_object()) {
            text += &format!(" Default: `{}`.", default.0);
        }
        let required = if self.required { ", required" } else { "" };
        let text = text.replace('\n', " ").replace('|', "\\|");
        format!("| `{}` | {}{required} | {text} |\n", self.path, type_of(self.schema))
    }
}

fn root(crd: &Crd) -> &Schema {
    crd.spec.versions[0].schema.as_ref().and_then(|schema| schema.open_api_v3_schema.as_ref()).unwrap()
}

fn items(schema: &Schema) -> Option<&Schema> {
    match schema.items.as_ref()? {
        JSONSchemaPropsOrArray::Schema(item) => Some(item),
        JSONSchemaPropsOrArray::Schemas(_) => None,
    }
}

fn type_of(schema: &Schema) -> String {
    let limit = |most: Option<i64>, unit: &str| most.map(|most| format!(" (up to {most}{unit})")).unwrap_or_default();
    if let Some(values) = &schema.enum_ {
        return values.iter().map(|value| format!("`{}`", value.0.as_str().unwrap())).collect::<Vec<_>>().join(", ");
    }
    if let Some(item) = items(schema) {
        return format!("list{} of {}", limit(schema.max_items, ""), type_of(item));
    }
    if let Some(JSONSchemaPropsOrBool::Schema(value)) = &schema.additional_properties {
        return format!("map of {}", type_of(value));
    }
    match schema.type_.as_deref() {
        _ if schema.x_kubernetes_int_or_string == Some(true) => "integer or string".into(),
        _ if schema.format.as_deref() == Some("date-time") => "time".into(),
        Some("string") => format!("string{}", limit(schema.max_length, " characters")),
        other => other.unwrap_or("any").into(),
    }
}

fn walk<'a>(schema: &'a Schema, prefix: &str, fields: &mut Vec<Field<'a>>) {
    for (name, child) in schema.properties.iter().flatten() {
        let path = format!("{prefix}{name}");
        fields.push(Field {
            path: path.clone(),
            schema: child,
            required: schema.required.iter().flatten().any(|r| r == name),
        });
        match items(child) {
            Some(item) => walk(item, &format!("{path}[]."), fields),
            None => walk(child, &format!("{path}."), fields),
        }
    }
}

pub fn fields(crd: &Crd) -> Vec<Field<'_>> {
    let mut fields = Vec::new();
    walk(root(crd), "", &mut fields);
    fields.retain(|field| ["spec.", "status."].iter().any(|top| field.path.starts_with(top)));
    fields
}

pub fn file_name(crd: &Crd) -> String {
    format!("{}.md", crd.spec.names.kind.to_lowercase())
}

pub fn page(crd: &Crd) -> String {
    let (names, version) = (&crd.spec.names, &crd.spec.versions[0]);
    let description = root(crd).description.as_deref().unwrap_or_default();
    let mut text = format!("<!-- {NOTICE} -->\n# {}\n\n{description}\n\n", names.kind);
    text += &format!("- API version: `{}/{}`\n", crd.spec.group, version.name);
    let aliases = [&names.plural].into_iter().chain(names.short_names.iter().flatten());
    text += &format!("- For kubectl: {}\n", aliases.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", "));
    if version.subresources.as_ref().is_some_and(|subresources| subresources.scale.is_some()) {
        text += "- Serves `/scale`, for `kubectl scale`\n";
    }
    let folded: Vec<_> = FOLDED.iter().filter(|(kind, ..)| kind.is_empty() || *kind == names.kind).collect();
    let is_inside =
        |path: &str, parent: &str| path.strip_prefix(parent).is_some_and(|rest| rest.starts_with(['.', '[']));
    for (top, title) in [("spec.", "Spec"), ("status.", "Status")] {
        let mut rows = String::new();
        for field in fields(crd).iter().filter(|field| field.path.starts_with(top)) {
            if !folded.iter().any(|(_, parent, _)| is_inside(&field.path, parent)) {
                rows +=
                    &field.row(folded.iter().find(|(_, path, _)| *path == field.path).map_or("", |(.., more)| more));
            }
        }
        if !rows.is_empty() {
            text += &format!("\n## {title}\n\n| Field | Type | Meaning |\n|---|---|---|\n{rows}");
        }
    }
    text
}

pub fn index(crds: &[Crd]) -> String {
    let row = |crd: &Crd| {
        let description = root(crd).description.as_deref().unwrap_or_default();
        let sentence = description.split_once(". ").map_or(description, |(first, _)| first).trim_end_matches('.');
        format!("| [{}]({}) | `{}` | {sentence}. |\n", crd.spec.names.kind, file_name(crd), crd.spec.group)
    };
    let rows: String = crds.iter().map(row).collect();
    format!("<!-- {NOTICE} -->\n# API reference\n\n| Kind | Group | What it is |\n|---|---|---|\n{rows}")
}
