//! `rudderpost adopt` and `rudderpost release`.

use std::path::PathBuf;

use anyhow::Result;
use rudderpost_ops_adopt::{Outcome, Released, Report, Request, Topic};
use rudderpost_ops_hosts::WORKER;
use rudderpost_ops_management::names::{self, Address};
use rudderpost_ops_management::text::count;

use crate::flags::{Artifacts, Scope};
use crate::host::login::Hosts;
use crate::output;
use crate::output::Format;

const SECTIONS: [(Topic, &str); 6] = [
    (Topic::TakenOver, "Taken over"),
    (Topic::LeftAlone, "Left alone"),
    (Topic::NotExpressed, "Limits"),
    (Topic::AtResume, "Once it is resumed"),
    (Topic::FirstUpgrade, "At the first upgrade"),
    (Topic::Obstacle, "Obstacles"),
];

#[derive(clap::Args)]
pub struct AdoptArgs {
    /// Name of the new Cluster
    #[arg(value_parser = names::dns_label)]
    name: String,
    /// File to save the manifest in [default: NAME.yaml, and none in a dry run]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
    /// Only read the cluster and print the report
    #[arg(long)]
    dry_run: bool,
    /// Adopt a cluster that another manager has held, and that is gone for good
    #[arg(long)]
    take_over: bool,
    /// Where the manager and new hosts reach the API server [default: kubeadm's controlPlaneEndpoint]
    #[arg(long, value_name = "HOST[:PORT]")]
    control_plane_endpoint: Option<Address>,
    /// The http:// or socks5:// proxy through which the API server is reached
    #[arg(long, value_name = "URL")]
    proxy_url: Option<String>,
    /// Print the report in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    start: Artifacts,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    hosts: Hosts,
}

#[derive(clap::Args)]
pub struct ReleaseArgs {
    /// Name of the Cluster
    #[arg(value_parser = names::object_name)]
    name: String,
    /// Go on if a host or the API server does not answer, and leave Rudderpost's marks there
    #[arg(long)]
    force: bool,
    /// Only check, and list the objects that would be deleted
    #[arg(long)]
    dry_run: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    scope: Scope,
}

pub async fn adopt(args: AdoptArgs) -> Result<()> {
    let invocation = args.scope.invocation().with_artifacts(args.start.artifacts).assuming_yes(args.hosts.yes);
    let name = args.name;
    let request = Request {
        name: name.clone(),
        // Each host gets the role that it turns out to have.
        hosts: args.hosts.requests(Default::default(), Some(WORKER), &invocation.ui)?,
        login: args.hosts.options(invocation, args.dry_run),
        manifest_file: args.to,
        endpoint: args.control_plane_endpoint,
        proxy_url: args.proxy_url,
        takes_over: args.take_over,
    };
    let outcome = rudderpost_ops_adopt::adopt(request, |report| output::report(args.output, report, render)).await?;
    output::note_lines(match outcome {
        Outcome::WouldAdopt { manifest_file: None } => {
            "Nothing was changed (dry run). --to FILE saves the manifest.".into()
        }
        Outcome::WouldAdopt { manifest_file: Some(file) } => {
            format!("Nothing was changed (dry run). The manifest is in {}.", file.display())
        }
        Outcome::Adopted { machines, manifest_file, is_paused, flags } => {
            let done = match manifest_file {
                Some(file) => format!(
                    "Adopted {} into Cluster {name}. The manifest is in {}.",
                    count(machines, "Node"),
                    file.display()
                ),
                None => format!("Cluster {name} has a Machine for each of these hosts already."),
            };
            let next = format!(
                "\nThe Cluster is paused. Read the manifest, and then run: rudderpost resume cluster {name}{flags}"
            );
            if is_paused { done + &next } else { done }
        }
    });
    Ok(())
}

fn render(report: &Report) -> String {
    let mut text = String::new();
    if let Some((version, endpoint)) = report.version.as_ref().zip(report.endpoint.as_ref()) {
        let heading = ["HOST", "ROLE", "NODE", "KUBELET", "KUBEADM", "RUNTIME", "ETCD MEMBER"].map(String::from).into();
        let rows = report.hosts.iter().map(|it| {
            let [kubeadm, member] = [&it.kubeadm, &it.etcd_member].map(|it| it.clone().unwrap_or("-".into()));
            vec![
                it.name.clone(),
                it.role.into(),
                it.node.clone(),
                it.kubelet.clone(),
                kubeadm,
                it.runtime.clone(),
                member,
            ]
        });
        let table = output::table(&Vec::from_iter([heading].into_iter().chain(rows)));
        text = format!("Kubernetes {version} at {endpoint}\n\n{table}");
    }
    for (topic, title) in SECTIONS {
        let own = report.findings.iter().filter(|it| it.topic == topic);
        let lines: String = own.map(|it| format!("  - {}\n", output::one_line(&it.text()))).collect();
        if !lines.is_empty() {
            text += &format!("\n{title}:\n{lines}");
        }
    }
    text.trim_start().to_owned() + "\n"
}

pub async fn release(ReleaseArgs { name, force, dry_run, yes, scope }: ReleaseArgs) -> Result<()> {
    let target = scope.invocation().assuming_yes(yes).connect_to_write().await?;
    output::print(match rudderpost_ops_adopt::release(&target, &name, force, dry_run).await? {
        Released::Would { objects } => {
            format!(
                "{}\nWould delete these {}, and leave the cluster running.\n",
                objects.join("\n"),
                count(objects.len(), "object")
            )
        }
        Released::Already => format!("Cluster {name} has been released already.\n"),
        Released::Done { hosts, unreached } => {
            unreached.iter().for_each(|it| target.ui.warn(format_args!("Rudderpost's marks stay on {it}")));
            if !unreached.is_empty() {
                target.ui.note("On such a host, delete /var/lib/rudderpost, and the line in authorized_keys that ends in `rudderpost`.");
            }
            format!(
                "Released Cluster {name} with {}. It keeps running; /etc/kubernetes/admin.conf on a control-plane host \
                 gives access to it.\n",
                count(hosts, "host")
            )
        }
    })
}
