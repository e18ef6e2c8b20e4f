//! Fills the variables of a clusterctl template.
//!
//! ```text
//! location -> template -> YAML
//! (the text)  (objects)
//! ```

pub mod cluster;
pub mod kafka;
pub mod location;
mod ranges;
pub mod template;
#[cfg(test)]
mod tests;
pub mod values;

use anyhow::Result;
use rudderpost_manifest::variables::Lookup;
use rudderpost_manifest::{Content, Node};
use rudderpost_ops_management::Ui;
use rudderpost_ops_management::input::Input;

use crate::variables::{LITERAL, has_variable_syntax};

/// The cluster-scoped kinds that templates commonly include.
const CLUSTER_SCOPED: [&str; 6] =
    ["Namespace", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "StorageClass", "PriorityClass"];

/// With a `namespace`, every object that can have one gets it.
pub fn generate(template: &Input, namespace: Option<&str>, lookup: Lookup, ui: &Ui) -> Result<String> {
    let mut documents = Vec::new();
    for mut object in template::render(template, lookup, ui)? {
        let namespace = namespace.filter(|_| !CLUSTER_SCOPED.contains(&object.kind()));
        // `up` must not take for a variable what kubectl would apply as text.
        let literal = has_variable_syntax(&mut object.node);
        if let Some(metadata) = object.node.get_mut("metadata") {
            if let Some(namespace) = namespace {
                metadata.set("namespace", Node::text(0, namespace));
            }
            if literal {
                let mut annotations = metadata.remove("annotations").filter(|annotations| !annotations.is_null());
                let annotations = annotations.get_or_insert(Node { line: 0, content: Content::Map(Vec::new()) });
                annotations.set(LITERAL, Node::text(0, "true"));
                metadata.set("annotations", annotations.clone());
            }
        }
        documents.push(rudderpost_manifest::to_yaml(&object.node)?);
    }
    Ok(documents.join("---\n"))
}

/// Earlier minor versions cannot follow the references of `v1beta2`, which scaling from zero needs.
pub const AUTOSCALER_IMAGE: &str = "registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.5";

/// The Deployment and RBAC of cluster-autoscaler for one cluster.
pub fn autoscaler(cluster: &str, namespace: &str, image: &str, ui: &Ui) -> Result<String> {
    let template = Input {
        name: "the autoscaler template".into(),
        text: rudderpost_provider::template!("cluster-autoscaler").into(),
    };
    let values = [("CLUSTER_NAME", cluster), ("NAMESPACE", namespace), ("AUTOSCALER_IMAGE", image)];
    let lookup = |name: &str| values.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned());
    generate(&template, Some(namespace), &lookup, ui)
}
