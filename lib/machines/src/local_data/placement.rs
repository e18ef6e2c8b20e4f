//! Whether a PersistentVolume's data lie on a Node.

use k8s_openapi::api::core::v1::{Node, NodeSelectorRequirement, NodeSelectorTerm, PersistentVolume};
use rudderpost_api::MetaExt;
use rudderpost_api::local_volume::LocalVolume;
use rudderpost_runtime::index::HOSTNAME;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    Here,
    /// A hostPath volume without a node affinity: its data lie wherever a Pod has mounted it.
    WhereMounted,
    Elsewhere,
}

/// `None` for a volume that is not bound, or that is on no Node's own disks.
pub fn of(volume: &PersistentVolume, node: &Node) -> Option<(LocalVolume, Placement)> {
    let spec = volume.spec.as_ref()?;
    // A binding sets the claim's UID first, and the phase a moment later.
    let is_bound = match volume.status.as_ref().and_then(|status| status.phase.as_deref()) {
        Some("Bound") => true,
        Some("Released" | "Failed") => false,
        _ => spec.claim_ref.as_ref()?.uid.is_some(),
    };
    let claim = spec.claim_ref.as_ref().filter(|_| is_bound)?;
    let path = spec.local.as_ref().map(|it| &it.path).or(spec.host_path.as_ref().map(|it| &it.path)).cloned();
    let terms = spec.node_affinity.as_ref().and_then(|it| it.required.as_ref()).map(|it| &it.node_selector_terms);
    let placement = match (terms, &path) {
        (None, None) => return None,
        (None, Some(_)) => Placement::WhereMounted,
        (Some(terms), Some(_)) if terms.iter().any(|term| matches(term, node)) => Placement::Here,
        // A driver such as TopoLVM pins its volumes to a Node by name. A cloud's disk is pinned to a zone.
        (Some(terms), None) if matches!(&terms[..], [only] if matches(only, node) && names(only, node)) => {
            Placement::Here
        }
        (Some(_), _) => Placement::Elsewhere,
    };
    let claim = format!("{}/{}", claim.namespace.as_deref()?, claim.name.as_deref()?);
    Some((LocalVolume { claim, name: volume.name().to_owned(), path }, placement))
}

fn requirements(term: &NodeSelectorTerm) -> impl Iterator<Item = &NodeSelectorRequirement> {
    term.match_expressions.iter().chain(&term.match_fields).flatten()
}

/// As the scheduler reads a term: an empty one matches nothing, and the only field is the Node's name.
fn matches(term: &NodeSelectorTerm, node: &Node) -> bool {
    requirements(term).next().is_some()
        && term.match_expressions.iter().flatten().all(|wanted| is_met(wanted, node.label(&wanted.key)))
        && term.match_fields.iter().flatten().all(|wanted| is_met(wanted, Some(node.name())))
}

fn is_met(wanted: &NodeSelectorRequirement, value: Option<&str>) -> bool {
    let values = wanted.values.as_deref().unwrap_or_default();
    let is_listed = values.iter().any(|listed| Some(listed.as_str()) == value);
    let numbers = || Some((value?.parse::<i64>().ok()?, values.first()?.parse::<i64>().ok()?));
    match wanted.operator.as_str() {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(own, bound)| own > bound),
        "Lt" => numbers().is_some_and(|(own, bound)| own < bound),
        _ => false,
    }
}

fn names(term: &NodeSelectorTerm, node: &Node) -> bool {
    let is_own = |value: &str| value == node.name() || Some(value) == node.label(HOSTNAME);
    requirements(term).any(|it| it.operator == "In" && matches!(it.values.as_deref(), Some([only]) if is_own(only)))
}
