//! `rudderpost host prepare`: the controller's installation, ahead of time and on this machine.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rudderpost_api::KubernetesVersion;
use rudderpost_ssh::api::{Facts, HostClaim};
use rudderpost_ssh::cloud_config::{
    Options, Variables, {self},
};
use rudderpost_ssh::host::{Host, Marker, Run};
use rudderpost_ssh::install::{
    Delivery, Order, Supply, {self},
};

use crate::output;
use crate::source::SupplyArgs;

/// The installation runs under a claim of its own, whose ID begins so. A controller's IDs are hexadecimal.
const CLAIM_PREFIX: &str = "prepare";
const MARKER: &str = "/var/lib/rudderpost/claim";
const POLL: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub struct Args {
    /// The version to install, as in v1.34.3
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: KubernetesVersion,
    /// Leave cloud-init on, for an image that a cloud boots; it then gives each copy its name and host keys
    #[arg(long)]
    keep_cloud: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    source: SupplyArgs,
}

pub async fn run(args: Args) -> Result<()> {
    ensure!(
        rustix::process::geteuid().is_root(),
        "this installs Kubernetes on the machine that it runs on; run it as root"
    );
    ensure!(
        !args.keep_cloud || Path::new("/etc/cloud/cloud.cfg").exists(),
        "--keep-cloud needs cloud-init, which this machine does not have; install it, or leave the flag out"
    );
    // Not /tmp, which may be in memory.
    let cache = tempfile::tempdir_in("/var/tmp").context("cannot create a folder in /var/tmp")?;
    let supply = args.source.supply(cache.path().into())?;
    let mut host = Host::local();
    let unfinished = unfinished_claim();
    let inspection = host.inspect(unfinished.as_deref()).await.context("this machine cannot be prepared")?;
    match &inspection.marker {
        Marker::Occupied { evidence } => bail!("this machine carries Kubernetes ({evidence}); prepare a clean one"),
        Marker::Foreign { holder } => bail!("this machine is claimed by {holder}; prepare a clean one"),
        Marker::Clean | Marker::Released | Marker::Ours(_) => {}
    }
    let facts = &inspection.facts;
    output::note(format_args!(
        "This installs Kubernetes {} on this machine, {}, and then removes its machine ID and SSH host keys{}.",
        args.kubernetes_version,
        facts.hostname,
        if args.keep_cloud { "" } else { " and disables cloud-init" }
    ));
    if !args.yes && !output::confirm("Go ahead?")? {
        bail!("nothing was changed");
    }
    if let Some(id) = unfinished {
        host.clean(&id).await.context("cannot clear away an earlier attempt")?;
    }

    let id = format!("{CLAIM_PREFIX}{:016x}", rand::random::<u64>());
    let claim = HostClaim { id, machine: "host-prepare".into(), cluster: "none".into(), ..Default::default() };
    host.mark("local", &claim).await.context("this machine cannot be prepared")?;
    let installed = install(&mut host, &claim.id, &args.kubernetes_version, facts, &supply).await;
    let cleaned = host.clean(&claim.id).await.context("cannot clear up after the installation");
    installed.and(cleaned).context("the machine keeps its identity, and this command is safe to repeat")?;

    install::clear_identity(&mut host, args.keep_cloud).await.context("cannot clear this machine's identity")?;
    output::print(
        "This machine is prepared. Shut it down and copy its disk. Do not boot it before that: a boot gives it an \
         identity again. Until then it takes no new SSH connection.\n",
    )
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
    supply: &Supply,
) -> Result<()> {
    let order = Order {
        version: Some(version.clone()),
        architecture: facts.architecture.clone(),
        // A copy may take either role.
        control_plane: true,
        ..Default::default()
    };
    let mut delivery = Delivery::prepare(host, &order, supply).await?;
    delivery.parcels.iter().for_each(|parcel| output::note(format_args!("Getting {parcel}")));
    while delivery.outstanding().next().is_some() {
        delivery.send(host, claim_id, supply, Duration::from_secs(60)).await?;
    }
    let options = Options { installation: delivery.script(&order), ..Default::default() };
    host.start(claim_id, &cloud_config::compile(b"#cloud-config\n", &Variables::default(), &options)?).await?;

    let mut offset = 0;
    loop {
        let chunk = host.read_log(claim_id, offset).await?;
        chunk.text.lines().for_each(output::note);
        if chunk.ended {
            break;
        }
        offset = chunk.next_offset;
        tokio::time::sleep(POLL).await;
    }
    match host.inspect(Some(claim_id)).await?.marker {
        Marker::Ours(Run::Succeeded) => {}
        Marker::Ours(Run::Failed { step, exit_code, .. }) => bail!("step {step} failed with exit code {exit_code}"),
        _ => bail!("the installation was interrupted"),
    }
    if !delivery.has_images() {
        output::note(
            "The artifact source has no images for this version, so none are preloaded; see `rudderpost bundle`.",
        );
    }
    Ok(())
}
