//! The variables of a ClusterClass.

use serde_json::Value;

use crate::crd::{any_value, any_values};
use crate::meta::TemplateMetadata;
use crate::{apply, choice, model};

/// A value that a Cluster can set.
#[apply(model)]
pub struct ClassVariable {
    /// Its name. It has no dot, and is not `builtin`.
    #[schemars(length(min = 1, max = 256))]
    pub name: String,
    #[serde(flatten)]
    pub definition: VariableDefinition,
}

/// What a variable may be.
#[apply(model)]
pub struct VariableDefinition {
    /// Whether a Cluster must have it. A default counts.
    pub required: bool,
    /// The values that it may have.
    pub schema: VariableSchema,
    /// Labels and annotations for other tools. Use `x-metadata` in the schema instead.
    #[serde(rename = "deprecatedV1Beta1Metadata")]
    pub deprecated_metadata: Option<TemplateMetadata>,
}

/// A variable's schema.
#[apply(model)]
pub struct VariableSchema {
    /// A structural OpenAPI schema, as in a CRD.
    #[serde(rename = "openAPIV3Schema")]
    pub open_api: Box<OpenApiSchema>,
}

/// A schema. Those within it have the same fields.
#[apply(model)]
pub struct OpenApiSchema {
    /// What the value means.
    #[schemars(length(min = 1, max = 4096))]
    pub description: Option<String>,
    /// An example of the value.
    #[schemars(schema_with = "any_value")]
    pub example: Option<Value>,
    /// The value's type.
    #[serde(rename = "type")]
    pub type_: Option<ValueType>,
    /// The schemas of an object's fields.
    #[schemars(schema_with = "any_value")]
    pub properties: Option<Value>,
    /// The schema of a map's values.
    #[schemars(schema_with = "any_value")]
    pub additional_properties: Option<Value>,
    /// The most fields that an object may have.
    pub max_properties: Option<i64>,
    /// The fewest fields that an object may have.
    pub min_properties: Option<i64>,
    /// The fields that an object must have.
    #[schemars(length(min = 1, max = 1000), inner(length(min = 1, max = 256)))]
    pub required: Vec<String>,
    /// The schema of a list's items.
    #[schemars(schema_with = "any_value")]
    pub items: Option<Value>,
    /// The most items that a list may have.
    pub max_items: Option<i64>,
    /// The fewest items that a list may have.
    pub min_items: Option<i64>,
    /// Whether a list's items must differ.
    pub unique_items: Option<bool>,
    /// The format of a text, such as `ipv4`. An unknown one is not checked.
    #[schemars(length(min = 1, max = 32))]
    pub format: Option<String>,
    /// The most characters that a text may have.
    pub max_length: Option<i64>,
    /// The fewest characters that a text may have.
    pub min_length: Option<i64>,
    /// A regular expression that a text must match.
    #[schemars(length(min = 1, max = 512))]
    pub pattern: Option<String>,
    /// The highest number.
    pub maximum: Option<i64>,
    /// Whether `maximum` itself is excluded.
    pub exclusive_maximum: Option<bool>,
    /// The lowest number.
    pub minimum: Option<i64>,
    /// Whether `minimum` itself is excluded.
    pub exclusive_minimum: Option<bool>,
    /// Whether an object may have fields that `properties` does not name.
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    pub preserve_unknown_fields: Option<bool>,
    /// The only values that are allowed.
    #[serde(rename = "enum")]
    #[schemars(schema_with = "any_values")]
    pub allowed: Vec<Value>,
    /// The value where a Cluster gives none. A Cluster keeps the default that it first got.
    #[schemars(schema_with = "any_value")]
    pub default: Option<Value>,
    /// CEL rules that the value must pass.
    #[serde(rename = "x-kubernetes-validations")]
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["rule".into()]))]
    pub validations: Vec<ValueRule>,
    /// Labels and annotations for other tools.
    #[serde(rename = "x-metadata")]
    pub metadata: Option<TemplateMetadata>,
    /// Whether the value is a whole number or a text.
    #[serde(rename = "x-kubernetes-int-or-string")]
    pub int_or_string: Option<bool>,
    /// Schemas that the value must all match.
    #[schemars(schema_with = "any_value")]
    pub all_of: Option<Value>,
    /// Schemas of which the value must match exactly one.
    #[schemars(schema_with = "any_value")]
    pub one_of: Option<Value>,
    /// Schemas of which the value must match at least one.
    #[schemars(schema_with = "any_value")]
    pub any_of: Option<Value>,
    /// A schema that the value must not match.
    #[schemars(schema_with = "any_value")]
    pub not: Option<Value>,
}

#[apply(choice)]
#[serde(rename_all = "lowercase")]
pub enum ValueType {
    #[default]
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
}

/// A CEL rule.
#[apply(model)]
pub struct ValueRule {
    /// An expression over `self`. One that uses `oldSelf` is run only when the value changes.
    #[schemars(length(min = 1, max = 4096))]
    pub rule: String,
    /// What to say when it gives false.
    #[schemars(length(min = 1, max = 512))]
    pub message: Option<String>,
    /// An expression that gives that message. If it fails, `message` is used.
    #[schemars(length(min = 1, max = 1024))]
    pub message_expression: Option<String>,
    /// The sort of failure. It has no effect, since a failure is reported in a condition.
    pub reason: Option<RuleReason>,
    /// The field to name in the message, such as `.port`.
    #[schemars(length(min = 1, max = 512))]
    pub field_path: Option<String>,
}

#[apply(choice)]
pub enum RuleReason {
    #[default]
    FieldValueInvalid,
    FieldValueForbidden,
    FieldValueRequired,
    FieldValueDuplicate,
}

/// A variable of the class.
#[apply(model)]
pub struct VariableStatus {
    /// Its name.
    #[schemars(length(min = 1, max = 256))]
    pub name: String,
    /// Always false, since only the class itself defines variables.
    pub definitions_conflict: Option<bool>,
    /// Its one definition.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 100))]
    pub definitions: Vec<DefinitionStatus>,
}

/// A definition, and where it is from.
#[apply(model)]
pub struct DefinitionStatus {
    /// Always `inline`.
    #[schemars(length(min = 1, max = 256))]
    pub from: String,
    #[serde(flatten)]
    pub definition: VariableDefinition,
}
