//! Rewrites one `v1beta1` Cluster API object as `v1beta2`. No I/O.
//!
//! ```text
//! Node -> zero values out -> the rules of its kind -> emptied mappings out -> Node, Report
//! ```
//!
//! The rules name only what differs between the versions. Every other field stays where it is, known or not, so a
//! misspelt one is still there for validation to find.

mod class;
mod cursor;
mod duration;
mod kubeadm;
mod machines;
mod metadata;
mod zero;

use cursor::Cursor;
use rudderpost_manifest::{Content, Node, Style};

const OLD: &str = "v1beta1";
pub const NEW: &str = "v1beta2";
const CORE: &str = "cluster.x-k8s.io";
const BOOTSTRAP: &str = "bootstrap.cluster.x-k8s.io";
const CONTROL_PLANE: &str = "controlplane.cluster.x-k8s.io";
const ADDONS: &str = "addons.cluster.x-k8s.io";
const IPAM: &str = "ipam.cluster.x-k8s.io";

const FILL_FIRST: &str = "fill the variables first, with `rudderpost generate yaml`";

/// Rewrites a spec.
type Rules = fn(&mut Cursor);

fn rules(group: &str, kind: &str) -> Option<Rules> {
    Some(match (group, kind) {
        (CORE, "Cluster") => class::cluster,
        (CORE, "ClusterClass") => class::cluster_class,
        (CORE, "Machine") => machines::machine,
        (CORE, "MachineSet") => machines::set,
        (CORE, "MachineDeployment") => machines::deployment,
        (CORE, "MachinePool") => machines::pool,
        (CORE, "MachineHealthCheck") => machines::health_check,
        (BOOTSTRAP, "KubeadmConfig") => kubeadm::config,
        (BOOTSTRAP, "KubeadmConfigTemplate") => |spec| spec.at("template.spec", kubeadm::config),
        (CONTROL_PLANE, "KubeadmControlPlane") => kubeadm::control_plane,
        (CONTROL_PLANE, "KubeadmControlPlaneTemplate") => |spec| spec.at("template.spec", kubeadm::control_plane),
        (CORE, "MachineDrainRule")
        | (ADDONS, "ClusterResourceSet" | "ClusterResourceSetBinding")
        | (IPAM, "IPAddress" | "IPAddressClaim") => |_| {},
        _ => return None,
    })
}

/// What an `apiVersion` becomes, if its kind is one that is converted.
pub fn new_api_version(api_version: &str, kind: &str) -> Option<String> {
    let (group, version) = api_version.split_once('/')?;
    rules(group, kind).filter(|_| version == OLD).map(|_| format!("{group}/{NEW}"))
}

/// Whether text that cannot be parsed may hold an object to convert.
pub fn is_mentioned_in(text: &str) -> bool {
    let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || "./-".contains(c)));
    words
        .filter_map(|word| word.strip_suffix(OLD)?.strip_suffix('/'))
        .any(|group| [CORE, BOOTSTRAP, CONTROL_PLANE, ADDONS, IPAM].contains(&group))
}

/// Something to say about one field. It quotes no value that could be a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub line: usize,
    /// Its path in the object as it came.
    pub field: String,
    pub message: String,
}

#[derive(Debug, Default)]
pub struct Report {
    /// Whether the object was rewritten.
    pub converted: bool,
    /// With any of these, the object is left half done and must not be used.
    pub faults: Vec<Note>,
    /// What is lost or means something else now.
    pub warnings: Vec<Note>,
    /// The fields that were left out because the object means the same without them.
    pub needless: Vec<String>,
}

/// Converts `object` if it is a `v1beta1` object of Cluster API's core or kubeadm providers.
pub fn convert(object: &mut Node) -> Report {
    let text = |keys: &[&str]| object.text_at(keys).unwrap_or_default().to_owned();
    let (api_version, kind, namespace) = (text(&["apiVersion"]), text(&["kind"]), text(&["metadata", "namespace"]));
    let (group, version) = api_version.split_once('/').unwrap_or_default();
    let mut report = Report::default();
    let mut root = Cursor::root(object, &namespace, &mut report);
    let rules = match rules(group, &kind) {
        Some(rules) if version == OLD => rules,
        Some(_) if version != NEW => {
            root.warn("apiVersion", format!("only {OLD} can be converted, so the object is left as it is"));
            return report;
        }
        None if (group, version) == (CORE, OLD) => {
            root.warn("kind", format!("{CORE} has no such kind, so the object is left as it is"));
            return report;
        }
        _ => return report,
    };
    root.rewrite("apiVersion", format!("{group}/{NEW}"));
    let stashed = metadata::convert(&mut root);
    root.drop_needless("status");
    zero::drop_values(&mut root);
    root.at("spec", rules);
    metadata::restore(&mut root, &kind, stashed);
    zero::drop_emptied(&mut root);
    if kind == "Cluster" && root.get("spec").is_none() {
        // Its spec is required, and may not be empty.
        root.put("spec.paused", Node::plain(usize::MAX, "false"));
    }
    report.converted = true;
    report
}
