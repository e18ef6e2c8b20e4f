//! `rudderpost host add`.

use std::net::IpAddr;

use anyhow::Result;
use rudderpost_ops_hosts::enrolment::Request;
use rudderpost_ops_hosts::{CONTROL_PLANE, WORKER, add};
use rudderpost_ops_management::names;

use super::login::Hosts;
use crate::flags::{Artifacts, Scope};
use crate::output;
use crate::output::Format;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    hosts: Hosts,
    /// What the hosts are for; sets the label `role` [default for a new host that no inventory lists: worker]
    #[arg(long, value_parser = [CONTROL_PLANE, WORKER], conflicts_with_all = ["control_plane_groups", "worker_groups"])]
    role: Option<String>,
    /// Name of the SSHHost, for a single host [default: the address or alias, with dashes for dots]
    #[arg(long, value_parser = names::object_name)]
    name: Option<String>,
    /// Address for cluster traffic, for a single host whose SSH address is on another network
    #[arg(long, value_name = "IP")]
    node_address: Option<IpAddr>,
    /// Check the hosts, but start, store and install nothing
    #[arg(long)]
    dry_run: bool,
    /// With --dry-run, print the objects, keys and passwords included
    #[arg(short, long, value_name = "FORMAT", requires = "dry_run", conflicts_with = "install_key")]
    output: Option<Format>,
    #[command(flatten)]
    start: Artifacts,
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(args: Args) -> Result<()> {
    let invocation = args.scope.invocation().with_artifacts(args.start.artifacts.clone());
    let single = Request { name: args.name, node_address: args.node_address, ..Default::default() };
    let requests = args.hosts.requests(single, args.role.as_deref(), &invocation.ui)?;
    let options =
        add::Options { returns_objects: args.output.is_some(), ..args.hosts.options(invocation, args.dry_run) };
    let note = if args.dry_run { " (dry run)" } else { "" };
    let report = |object: &str, outcome: &str| output::print(format!("{object} {outcome}{note}\n"));
    let objects = add::add(requests, &options, report).await?;
    output::print(match args.output {
        None => return Ok(()),
        Some(Format::Json) => Format::Json.render(&output::list(objects))?,
        // Each document ends with a separator, so that a cluster's manifest can follow.
        Some(Format::Yaml) => {
            objects.iter().map(|it| Ok(Format::Yaml.render(it)? + "---\n")).collect::<Result<String>>()?
        }
    })
}
