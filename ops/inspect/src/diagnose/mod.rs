//! Finds the first broken link between a Cluster or a Machine and its Nodes.
//!
//! ```text
//! gather ──> Snapshot ──> walk (pure) ──> Diagnosis ──> text, JSON or YAML
//!                └────────────────────────────┴──> bundle, through its redaction
//! ```

mod bundle;
mod finding;
mod gather;
mod logs;
mod report;
mod snapshot;
mod walk;

use std::path::PathBuf;

use anyhow::Result;
use rudderpost_ops_management::Invocation;

pub use self::finding::{Diagnosis, Finding, Verdict};
pub use self::report::text;
pub use self::snapshot::Subject;

pub struct Query {
    pub subject: Subject,
    /// Of the Cluster or Machine.
    pub name: String,
    /// Where to write a support bundle.
    pub bundle: Option<PathBuf>,
    pub lease_namespace: String,
}

pub async fn diagnose(invocation: &Invocation, query: &Query) -> Result<Diagnosis> {
    let target = invocation.connect_to_read().await?;
    let wants_bundle = query.bundle.is_some();
    let snapshot =
        gather::snapshot(&target, query.subject.clone(), &query.name, &query.lease_namespace, wants_bundle).await?;
    let mut diagnosis = walk::diagnose(&snapshot);
    if let Some(path) = &query.bundle {
        bundle::write(path, &target, invocation, &snapshot, &diagnosis).await?;
    }
    // After the bundle, which is handed to others: a step may print a secret that no redaction would recognise.
    logs::add(&mut diagnosis, &target, &snapshot).await;
    Ok(diagnosis)
}
