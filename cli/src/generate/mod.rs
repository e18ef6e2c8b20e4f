//! `rudderpost generate`.
//!
//! ```text
//! location -> template -> YAML
//! (the text)  (objects)
//! ```

mod autoscaler;
mod clouds;
mod cluster;
mod flavors;
mod location;
pub mod template;
#[cfg(test)]
mod tests;
mod values;
mod yaml;

use anyhow::Result;
use rudderpost_manifest::variables::Lookup;
use rudderpost_manifest::{Content, Node};

use crate::input::Input;
use crate::manifest::variables::{LITERAL, would_touch};
use crate::output::Format;

/// Templates bring these along, and they have no namespace.
const CLUSTER_SCOPED: [&str; 6] =
    ["Namespace", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "StorageClass", "PriorityClass"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the manifest of a new cluster
    Cluster(Box<cluster::Args>),
    /// Print any template with its variables filled in
    Yaml(yaml::Args),
    /// Print the Deployment and RBAC of cluster-autoscaler for one cluster
    Autoscaler(autoscaler::Args),
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Cluster(args) => cluster::run(*args).await,
        Command::Yaml(args) => yaml::run(args).await,
        Command::Autoscaler(args) => autoscaler::run(args),
    }
}

fn generate(template: &Input, namespace: Option<&str>, lookup: Lookup) -> Result<String> {
    let mut documents = Vec::new();
    for mut object in template::render(template, lookup)? {
        let namespace = namespace.filter(|_| !CLUSTER_SCOPED.contains(&object.kind()));
        // `up` must not take for a variable what kubectl would apply as text.
        let literal = would_touch(&mut object.node);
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
        documents.push(Format::Yaml.render(&object.node)?);
    }
    Ok(documents.join("---\n"))
}
