//! Label selectors.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1 as k8s;
use kube::ResourceExt;
use kube::core::{ParseExpressionError, Selector, SelectorExt};

use crate::{apply, model};

/// Chooses objects by their labels. An object must meet every entry of both fields.
#[apply(model)]
pub struct LabelSelector {
    /// Labels that an object must have, with these values.
    #[schemars(extend("maxProperties" = 64, "additionalProperties" = {"type": "string", "maxLength": 63}))]
    pub match_labels: BTreeMap<String, String>,
    /// Further tests of an object's labels.
    #[schemars(length(max = 64))]
    pub match_expressions: Vec<LabelRequirement>,
}

/// A test of one label.
#[apply(model)]
#[x_kube(validation = Rule::new("self.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist']")
    .message("operator must be In, NotIn, Exists or DoesNotExist"))]
#[x_kube(validation = Rule::new("(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)")
    .message("give values with In and NotIn, and none with Exists and DoesNotExist"))]
pub struct LabelRequirement {
    /// The label's key.
    #[schemars(length(max = 317))]
    pub key: String,
    /// `In`, `NotIn`, `Exists` or `DoesNotExist`.
    #[schemars(length(max = 16))]
    pub operator: String,
    /// The values for `In` and `NotIn`.
    pub values: Vec<String>,
}

impl LabelSelector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// The schema refuses every selector that would not compile.
    pub fn selects(&self, object: &impl ResourceExt) -> bool {
        self.compile().is_ok_and(|selector| selector.matches(object.labels()))
    }

    /// The form that matches labels (`kube::core::SelectorExt`) and displays as a query.
    pub fn compile(&self) -> Result<Selector, ParseExpressionError> {
        let requirements = self.match_expressions.iter().map(|test| k8s::LabelSelectorRequirement {
            key: test.key.clone(),
            operator: test.operator.clone(),
            values: Some(test.values.clone()).filter(|values| !values.is_empty()),
        });
        Selector::try_from(k8s::LabelSelector {
            match_labels: Some(self.match_labels.clone()),
            match_expressions: Some(requirements.collect()),
        })
    }
}
