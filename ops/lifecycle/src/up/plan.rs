//! Asks before a manifest deletes or replaces Machines or keys.

use anyhow::Result;
use rudderpost_ops_management::{Target, text};
use rudderpost_ops_manifest::{Manifest, NOTHING_APPLIED};
use rudderpost_ops_plan::{Losses, render_losses};

/// Shows the Machines that the files would delete or replace, and fails unless the user agrees.
pub async fn confirm_losses(target: &Target, manifest: &Manifest) -> Result<()> {
    let mut agreed = Losses::default();
    loop {
        let losses = Losses::of(manifest, target).await.unwrap_or_else(|error| {
            let risk = format!(
                "Cannot work out whether the files would delete or replace Machines: {}",
                text::explain(&error)
            );
            Losses { risks: vec![risk], ..Default::default() }
        });
        refuse_invalid_topologies(&losses)?;
        for warning in losses.warnings.iter().filter(|it| !agreed.warnings.contains(it)) {
            target.ui.warn(warning);
        }
        if losses.is_empty() || losses.is_within(&agreed) {
            return Ok(());
        }
        target.ui.note_lines(render_losses(&losses));
        if target.ui.assumes_yes {
            return Ok(());
        }
        target.ui.require_consent("Apply the files, and accept these losses?", NOTHING_APPLIED)?;
        // The cluster may have changed while the question waited.
        agreed = losses;
    }
}

pub fn refuse_invalid_topologies(Losses { refusals, .. }: &Losses) -> Result<()> {
    anyhow::ensure!(refusals.is_empty(), "{}\n{NOTHING_APPLIED}", text::printable(&refusals.join("\n")));
    Ok(())
}
