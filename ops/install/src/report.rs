//! How messages name CRDs and their objects.

use rudderpost_api::MetaExt;
use rudderpost_crds::Crd;
use rudderpost_ops_management::text;

const NAMES_SHOWN: usize = 5;

pub fn crd_title(crd: &Crd) -> String {
    format!("CustomResourceDefinition {}", crd.name())
}

pub fn objects(count: usize) -> String {
    if count == 0 { "no objects".into() } else { text::count(count, "object") }
}

/// The first few.
pub fn some_of(names: &[String]) -> String {
    match names.split_at_checked(NAMES_SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
