//! What an object that was read from a cluster carries of its old version.

use serde_json::Value;

use crate::cursor::Cursor;
use crate::{Content, Node, new_api_version};

/// Where an API server that stores `v1beta2` keeps the fields that `v1beta1` lacks.
const STASH: &str = "cluster.x-k8s.io/conversion-data";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Returns the stashed `v1beta2` object, or null.
pub(crate) fn convert(object: &mut Cursor) -> Value {
    let mut stashed = Value::Null;
    object.at("metadata", |metadata| {
        metadata.drop_needless("managedFields");
        // The garbage collector cannot follow an owner through a version that is not served.
        metadata.each("ownerReferences", follow_conversion);
        metadata.at("annotations", |annotations| {
            if annotations.node.remove(LAST_APPLIED).is_some() {
                annotations.report.needless.push(format!("the annotation {LAST_APPLIED}"));
            }
            let Some(stash) = annotations.node.get(STASH) else { return };
            match serde_json::from_str(stash.as_text().unwrap_or_default()) {
                Ok(value) => {
                    stashed = value;
                    annotations.node.remove(STASH);
                    annotations.report.needless.push(format!("the annotation {STASH}"));
                }
                Err(_) => annotations.fault(STASH, "is not JSON; remove it, and convert again"),
            }
        });
        if metadata.get("annotations").is_some_and(|node| matches!(&node.content, Content::Map(all) if all.is_empty()))
        {
            metadata.take("annotations");
        }
    });
    stashed
}

/// Gives a reference the new version of the kind that it names.
pub(crate) fn follow_conversion(reference: &mut Cursor) {
    let text = |key| reference.node.text_at(&[key]).unwrap_or_default();
    if let Some(new) = new_api_version(text("apiVersion"), text("kind")) {
        reference.rewrite("apiVersion", new);
    }
}

/// Brings back the stashed fields that `v1beta1` cannot express. Those that it can are as the document has them.
pub(crate) fn restore(object: &mut Cursor, kind: &str, stashed: Value) {
    let mut bring_back = |path: &str| {
        let value = stashed.pointer(&format!("/{}", path.replace('.', "/"))).and_then(Value::as_i64);
        if let (Some(value), None) = (value, object.get(path)) {
            object.put(path, Node::plain(usize::MAX, value.to_string()));
        }
    };
    let config = match kind {
        "Machine" => return bring_back("spec.minReadySeconds"),
        "KubeadmConfig" => "spec",
        "KubeadmConfigTemplate" => "spec.template.spec",
        "KubeadmControlPlane" => "spec.kubeadmConfigSpec",
        "KubeadmControlPlaneTemplate" => "spec.template.spec.kubeadmConfigSpec",
        _ => return,
    };
    for phase in ["init", "join"] {
        for timeout in [
            "controlPlaneComponentHealthCheck",
            "kubeletHealthCheck",
            "kubernetesAPICall",
            "etcdAPICall",
            "tlsBootstrap",
            "discovery",
        ] {
            bring_back(&format!("{config}.{phase}Configuration.timeouts.{timeout}Seconds"));
        }
    }
}
