//! `rudderpost host prepare` and `node init`, which act on the machine that they run on.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::Result;
use rudderpost_api::KubernetesVersion;
use rudderpost_ops_hosts::{node, prepare};
use rudderpost_ops_management::ArtifactChoice;

use crate::flags::HostArtifacts;
use crate::output;

#[derive(clap::Args)]
pub struct PrepareArgs {
    /// The version to install, as in v1.34.3
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: KubernetesVersion,
    /// Leave cloud-init on, for an image that a cloud boots; cloud-init then gives each copy its name and host keys
    #[arg(long)]
    keep_cloud: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    source: HostArtifacts,
}

#[derive(clap::Args)]
pub struct NodeArgs {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run a cloud-config on this machine, as root, once
    Init(Init),
}

#[derive(clap::Args)]
struct Init {
    /// The cloud-config, or - for standard input
    file: PathBuf,
    /// Check the file and list its steps; change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    /// Run every step from the top, even if a cloud-config has run on this machine before
    #[arg(long)]
    again: bool,
    /// Carry on after a failed command, as cloud-init does, unless the command runs kubeadm
    #[arg(long)]
    continue_on_error: bool,
    /// Value of ds.meta_data.node_address [default: the address of the default route's interface]
    #[arg(long, value_name = "IP")]
    node_address: Option<IpAddr>,
    /// Value of ds.meta_data.failure_domain
    #[arg(long, value_name = "NAME")]
    failure_domain: Option<String>,
    /// Value of ds.meta_data.provider_id
    #[arg(long, value_name = "ID")]
    provider_id: Option<String>,
    /// Value of ds.meta_data.instance_id [default: the machine ID]
    #[arg(long, value_name = "ID")]
    instance_id: Option<String>,
}

pub async fn prepare(PrepareArgs { kubernetes_version, keep_cloud, yes, source }: PrepareArgs) -> Result<()> {
    prepare::prepare(&kubernetes_version, keep_cloud, &ArtifactChoice(source.artifacts), &crate::terminal::ui(yes))
        .await?;
    output::print(
        "This machine is prepared. Shut it down and copy its disk. Do not boot it before that: a boot gives it an \
         identity again. Until then it takes no new SSH connection.\n",
    )
}

pub async fn node(NodeArgs { command: Command::Init(args) }: NodeArgs) -> Result<()> {
    let Init { file, dry_run, yes, again, continue_on_error, node_address, failure_domain, provider_id, instance_id } =
        args;
    let request =
        node::Init { file, dry_run, again, continue_on_error, node_address, failure_domain, provider_id, instance_id };
    // The exit status must tell of the run, even if nobody reads the log any more.
    node::init(&request, &crate::terminal::ui(yes), |log| output::exit_after(output::print(log), 0)).await
}
