//! What applying a manifest would do to the Machines.
//!
//! ```text
//! files --dry run--> edits --.                                          .--> changes, waits --.
//!                            +--> rehearsal, by the real controllers ---+                     +--> report
//! management cluster --> live                                           '--> hosts -----------'
//! ```

mod changes;
mod edits;
#[cfg(test)]
mod fixtures;
mod forecast;
mod hosts;
mod live;
mod losses;
mod namespace;
mod pending;
mod rehearse;
mod report;
mod state;
mod stretch;
#[cfg(test)]
mod tests;
mod text;
mod topologies;
mod versions;
mod waits;

use std::time::Duration;

use anyhow::Result;
use rudderpost_ops_management::Target;
use rudderpost_ops_manifest::Manifest;

pub use self::losses::Losses;
pub use self::namespace::Namespace;
pub use self::report::Report;
pub use self::text::{render, render_losses, verdict};

/// `target` is `None` before there is a management cluster. A `timeout` of 0 is none.
pub async fn plan(manifest: &Manifest, target: Option<&Target>, timeout: Duration) -> Result<Report> {
    let edits = match target {
        Some(target) => edits::previewed(manifest, &target.client, &target.namespace).await?,
        None => edits::as_written(manifest, manifest.default_namespace("default"))?,
    };
    forecast::of_edits(&edits, target, timeout).await
}
