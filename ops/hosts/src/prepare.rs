//! Makes a golden image of this machine: the controller's installation, ahead of time.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rudderpost_api::KubernetesVersion;
use rudderpost_ops_management::{ArtifactChoice, Ui};
use rudderpost_ssh::api::{Facts, HostClaim};
use rudderpost_ssh::cloud_config::{Options, Variables};
use rudderpost_ssh::host::{Host, Marker, Run};
use rudderpost_ssh::install::{ArtifactCache, FileTransfer, HostChanges, InstallRequest, PACKAGE_CHECKS};
use rudderpost_ssh::{cloud_config, install};

/// The installation runs under a claim of its own, whose ID begins so. A controller's IDs are hexadecimal.
const CLAIM_PREFIX: &str = "prepare";
const MARKER: &str = "/var/lib/rudderpost/claim";
const POLL_INTERVAL: Duration = Duration::from_millis(300);

pub async fn prepare(version: &KubernetesVersion, keep_cloud: bool, source: &ArtifactChoice, ui: &Ui) -> Result<()> {
    ensure!(
        rustix::process::geteuid().is_root(),
        "this installs Kubernetes on the machine that it runs on; run it as root"
    );
    ensure!(
        !keep_cloud || Path::new("/etc/cloud/cloud.cfg").exists(),
        "--keep-cloud needs cloud-init, which this machine does not have; install it, or leave the flag out"
    );
    // Not /tmp, which may be in memory.
    let cache = tempfile::tempdir_in("/var/tmp").context("cannot create a folder in /var/tmp")?;
    let artifacts = ArtifactCache::new(source.source()?, cache.path().into());
    let mut host = Host::local();
    let unfinished = unfinished_claim();
    let inspection = host.inspect(unfinished.as_deref()).await.context("this machine cannot be prepared")?;
    match &inspection.marker {
        Marker::Occupied { evidence } => bail!("this machine carries Kubernetes ({evidence}); prepare a clean one"),
        Marker::Foreign { holder } => bail!("this machine is claimed by {holder}; prepare a clean one"),
        Marker::Clean | Marker::Released | Marker::Ours(_) => {}
    }
    let facts = &inspection.facts;
    ui.note(format_args!(
        "This installs Kubernetes {} on this machine, {}, and then removes its machine ID and SSH host keys{}.",
        version,
        facts.hostname,
        if keep_cloud { "" } else { " and disables cloud-init" }
    ));
    ui.require_consent("Go ahead?", "nothing was changed")?;
    if let Some(id) = unfinished {
        host.clean(&id).await.context("cannot clean up after an earlier attempt")?;
    }

    let id = format!("{CLAIM_PREFIX}{:016x}", rand::random::<u64>());
    let claim = HostClaim { id, machine: "host-prepare".into(), cluster: "none".into(), ..Default::default() };
    host.mark("local", &claim).await.context("this machine cannot be prepared")?;
    let installed = install(&mut host, &claim.id, version, facts, &artifacts, ui).await;
    let cleaned = host.clean(&claim.id).await.context("cannot clean up after the installation");
    installed.and(cleaned).context("the machine keeps its identity, and this command is safe to repeat")?;

    install::clear_identity(&mut host, keep_cloud).await.context("cannot clear this machine's identity")
}

fn unfinished_claim() -> Option<String> {
    let marker = std::fs::read_to_string(MARKER).ok()?;
    marker.lines().find_map(|line| line.strip_prefix("id ")).filter(|id| id.starts_with(CLAIM_PREFIX)).map(Into::into)
}

async fn install(
    host: &mut Host,
    claim_id: &str,
    version: &KubernetesVersion,
    facts: &Facts,
    artifacts: &ArtifactCache,
    ui: &Ui,
) -> Result<()> {
    let request = InstallRequest {
        version: Some(version.clone()),
        architecture: facts.architecture.clone(),
        // A copy may take either role.
        control_plane: true,
        changes: HostChanges { packages: PACKAGE_CHECKS.into(), ..Default::default() },
        ..Default::default()
    };
    let mut transfer = FileTransfer::prepare(host, &request, artifacts).await?;
    transfer.files.iter().for_each(|file| ui.note(format_args!("Getting {file}")));
    while transfer.outstanding().next().is_some() {
        transfer.send(host, claim_id, artifacts, Duration::from_secs(60)).await?;
    }
    let options = Options { installation: transfer.script(&request), ..Default::default() };
    host.start(claim_id, &cloud_config::compile(b"#cloud-config\n", &Variables::default(), &options)?).await?;

    let mut offset = 0;
    loop {
        let chunk = host.read_log(claim_id, offset).await?;
        chunk.text.lines().for_each(|line| ui.note(line));
        if chunk.ended {
            break;
        }
        offset = chunk.next_offset;
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    match host.inspect(Some(claim_id)).await?.marker {
        Marker::Ours(Run::Succeeded) => {}
        Marker::Ours(Run::Failed { step, exit_code, .. }) => bail!("step {step} failed with exit code {exit_code}"),
        _ => bail!("the installation was interrupted"),
    }
    if !transfer.has_images() {
        ui.note("The artifact source has no images for this version, so none are preloaded; see `rudderpost bundle`.");
    }
    Ok(())
}
