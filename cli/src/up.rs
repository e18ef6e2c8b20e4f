//! `rudderpost up` and `plan`.

use itertools::Itertools;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use rudderpost_api::KubernetesVersion;
use rudderpost_artifacts::Reference;
use rudderpost_ops_lifecycle::self_hosting::SelfHosted;
use rudderpost_ops_lifecycle::up::{Ready, RunningCluster};
use rudderpost_ops_lifecycle::{self_hosting, up};
use rudderpost_ops_management::{ArtifactChoice, Flags, Target, text};
use rudderpost_ops_manifest::Manifest;
use rudderpost_ops_manifest::object::Object;

use crate::flags::{Artifacts, Files, Scope, Timeout};
use crate::output;
use crate::output::Format;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Only check the manifests, without starting or changing anything
    #[arg(long)]
    dry_run: bool,
    /// With --dry-run, print the objects as they would be applied
    #[arg(short, long, value_name = "FORMAT", requires = "dry_run")]
    output: Option<Format>,
    /// Apply without asking, even if Machines would be deleted or replaced
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    timeout: Timeout,
    #[command(flatten)]
    source: Artifacts,
    #[command(flatten)]
    self_hosting: SelfHosting,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
#[group(id = "self-hosting")]
#[command(next_help_heading = "Self-hosting")]
struct SelfHosting {
    /// Make the new cluster manage itself: install the manager in it, and move the namespace's objects there
    #[arg(long)]
    self_hosted: bool,
    /// The manager's image, in a registry that every Node reaches
    #[arg(long, value_name = "REFERENCE", requires = "self_hosted", conflicts_with = "image_archive")]
    image: Option<Reference>,
    /// The manager's image as an OCI archive, which is sent to every host; needs no registry
    #[arg(long, value_name = "FILE", requires = "self_hosted")]
    image_archive: Option<PathBuf>,
    /// URL of the mirror that the self-hosted manager uses; empty for the official downloads
    /// [default: --artifacts, if that is a URL]
    #[arg(long, value_name = "URL", requires = "self_hosted")]
    manager_artifacts: Option<String>,
    /// File to save the cluster's kubeconfig in; the only other copy will be inside the cluster
    /// [default: NAME.kubeconfig]
    #[arg(long, value_name = "FILE", requires = "self_hosted")]
    write_kubeconfig: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct PlanArgs {
    #[command(flatten)]
    files: Files,
    /// Print the plan in a machine-readable format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Exit with 0 if nothing would change, 2 if all changes would complete, and 3 if a change would or might be
    /// blocked
    #[arg(long)]
    detailed_exitcode: bool,
    /// Stop computing the plan after this long; 0 means no limit
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = crate::flags::duration)]
    timeout: Duration,
    #[command(flatten)]
    source: Artifacts,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
pub struct ProbeArgs {
    #[arg(long)]
    kubernetes_version: KubernetesVersion,
    #[arg(long)]
    image: Reference,
    #[command(flatten)]
    source: Artifacts,
}

pub async fn up(args: Args) -> Result<()> {
    let invocation = args.scope.invocation().with_artifacts(args.source.artifacts).assuming_yes(args.yes);
    let SelfHosting { self_hosted, image, image_archive, manager_artifacts, write_kubeconfig } = args.self_hosting;
    let self_hosting =
        self_hosted.then_some(self_hosting::Request { image, image_archive, manager_artifacts, write_kubeconfig });
    let request = up::Request { files: args.files.locations(), timeout: args.timeout.timeout, self_hosting };
    if args.dry_run {
        return print_checked(&up::dry_run(&invocation, &request).await?, args.output);
    }
    let (target, outcome) = up::up(&invocation, &request, crate::progress::display()).await?;
    output::print(match outcome {
        up::Outcome::Applied => "The files name no Cluster, so there is nothing to wait for.\n".into(),
        up::Outcome::Ready(Ready { clusters, reached, stretch_sets, classes }) => {
            let of_clusters = match clusters.is_empty() {
                true if reached == 0 && !classes.is_empty() => {
                    format!("All clusters of ClusterClass {} are as it asks.\n", classes.join(", "))
                }
                true if reached == 0 && !stretch_sets.is_empty() => String::new(),
                true => format!("The Addons are Ready in {}.\n", text::count(reached, "cluster")),
                false => next_steps(&clusters, &target),
            };
            stretch_sets.iter().map(crate::stretch::headline).chain([of_clusters]).collect()
        }
        up::Outcome::SelfHosted(SelfHosted { namespace, name, kubeconfig, moved }) => format!(
            "{}\nCluster {name} manages itself, and no longer needs this machine. Keep its kubeconfig, and take a backup:\n  \
             export KUBECONFIG={}\n  rudderpost describe cluster {name} -n {namespace}\n  \
             rudderpost backup {name}.age -n {namespace} --recipient AGE_KEY\n",
            crate::transfer::render(moved),
            shlex::try_quote(&kubeconfig.to_string_lossy())?
        ),
    })
}

pub async fn plan(args: PlanArgs) -> Result<()> {
    let invocation = args.scope.invocation().with_artifacts(args.source.artifacts);
    let report = up::plan(&invocation, &args.files.locations(), args.timeout).await?;
    let printed = output::report(args.output, &report, rudderpost_ops_plan::render);
    output::exit_after(
        printed,
        if report.is_refused() {
            1
        } else if args.detailed_exitcode {
            report.exit_code()
        } else {
            0
        },
    )
}

pub async fn probe(ProbeArgs { kubernetes_version, image, source }: ProbeArgs) -> Result<()> {
    let is_supplied =
        self_hosting::source_supplies_image(&ArtifactChoice(source.artifacts), &kubernetes_version, &image).await?;
    output::exit_after(Ok(()), if is_supplied { 0 } else { self_hosting::IMAGE_NOT_SUPPLIED })
}

fn print_checked(manifest: &Manifest, format: Option<Format>) -> Result<()> {
    let items: Vec<_> = manifest.objects.iter().map(|object| object.node.to_json()).collect();
    let verdict = |object: &Object| match object.awaits_definition {
        true => format!("{object} is checked once its CRD is applied\n"),
        false => format!("{object} is valid\n"),
    };
    output::report(format, &output::list(items), |_| manifest.objects.iter().map(verdict).collect())
}

fn next_steps(clusters: &[RunningCluster], target: &Target) -> String {
    let (mut steps, Flags { rudderpost, kubectl }) = (String::new(), &target.flags);
    for RunningCluster { namespace, name, nodes, versions, lacks_cni } in clusters {
        let namespace =
            if namespace == target.client.default_namespace() { String::new() } else { format!(" -n {namespace}") };
        let state =
            if *lacks_cni { "registered. It has no CNI yet; its Nodes turn Ready once one runs" } else { "Ready" };
        let runs = if versions.is_empty() {
            String::new()
        } else {
            format!("\nIt runs Kubernetes {}.", versions.iter().join(" and "))
        };
        steps += &format!(
            "\nCluster {name} is up with {} {state}.{runs}\n\n\
             To reach it:\n  (umask 077; rudderpost get kubeconfig {name}{namespace}{rudderpost} > {name}.kubeconfig)\n  \
             kubectl --kubeconfig {name}.kubeconfig get nodes\n",
            text::count(*nodes, "Node")
        );
    }
    steps += &format!("\nTo reach the management cluster:\n  kubectl{kubectl} get clusters,machines -A\n");
    if target.is_local() {
        steps += "\nThe manager runs on this machine. When it stops (`rudderpost local stop`, a reboot), your clusters keep\n\
            running, but nothing scales or heals them until `rudderpost local start`. To have it start at boot, run\n\
            `rudderpost local install-service`.\n";
    }
    steps
}
