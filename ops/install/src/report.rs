//! How messages name CRDs and their objects.

use anyhow::{Result, bail};
use rudderpost_api::MetaExt;
use rudderpost_crds::{Crd, Plan};

use super::changes::Changes;

const NAMES_SHOWN: usize = 5;

pub fn crd_title(crd: &Crd) -> String {
    format!("CustomResourceDefinition {}", crd.name())
}

pub fn objects(count: usize) -> String {
    match count {
        0 => "no objects".into(),
        1 => "1 object".into(),
        count => format!("{count} objects"),
    }
}

/// The first few.
pub fn some_of(names: &[String]) -> String {
    match names.split_at_checked(NAMES_SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// Fails with every refusal, if there is one.
pub fn refuse(changes: &Changes, consequence: &str) -> Result<()> {
    let of_plan =
        |plan: &Plan| plan.refusals.iter().map(|it| format!("\n  CRD {}: {it}", plan.name())).collect::<String>();
    let refusals: String = changes.crds.iter().map(of_plan).collect();
    if !refusals.is_empty() {
        bail!("the CRDs cannot be changed safely:{refusals}\n{consequence}");
    }
    Ok(())
}
