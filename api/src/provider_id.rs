use k8s_openapi::api::core::v1::Node;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Ties a Machine to its Node. Only an exactly equal value matches.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, derive_more::Display,
)]
#[serde(transparent)]
pub struct ProviderId(#[schemars(length(min = 1, max = 512))] String);

impl ProviderId {
    pub fn new(id: impl Into<String>) -> Self {
        Self(id.into())
    }

    pub fn is_of(&self, node: &Node) -> bool {
        node.spec.as_ref().and_then(|spec| spec.provider_id.as_ref()) == Some(&self.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
