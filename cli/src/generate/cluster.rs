//! `rudderpost generate`.

mod autoscaler;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use kube::api::{Api, ListParams};
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_ssh::api::SSHHost;

use crate::flags::{self, Address};
use crate::manifest::expression::{Lookup, environment};
use crate::manifest::kinds::Kinds;
use crate::manifest::node::{Content, Node};
use crate::manifest::parse::Input;
use crate::manifest::variables::{LITERAL, would_touch};
use crate::output::{self, Format};
use crate::target::{Connection, Fallback};

const TEMPLATE: &str = include_str!("../../../config/templates/cluster-template.yaml");
const ENDPOINT_HOST: &str = "CONTROL_PLANE_ENDPOINT_HOST";
const ENDPOINT_PORT: &str = "CONTROL_PLANE_ENDPOINT_PORT";
const BIND_PORT: &str = "API_SERVER_BIND_PORT";
/// With `-md-0` after it, the name must still fit in a label's 63 characters.
const MAX_NAME_LENGTH: usize = 58;
/// Templates bring these along, and they have no namespace.
const CLUSTER_SCOPED: [&str; 6] =
    ["Namespace", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "StorageClass", "PriorityClass"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the manifest of a new cluster
    Cluster(Box<Args>),
    /// Print the Deployment and RBAC of cluster-autoscaler for one cluster
    Autoscaler(autoscaler::Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// Name of the cluster
    #[arg(value_parser = flags::dns_label)]
    name: String,
    /// Kubernetes version, such as v1.34.3; kubeadm and kubelet on the hosts must match it
    #[arg(long, env = "KUBERNETES_VERSION", value_name = "VERSION")]
    kubernetes_version: Option<KubernetesVersion>,
    /// Address of the cluster's API server [default: that of the only host with the role control-plane]
    #[arg(long, value_name = "HOST[:PORT]")]
    control_plane_endpoint: Option<Address>,
    /// A free address on the control-plane hosts' network, which becomes the endpoint and moves between them
    #[arg(long, value_name = "ADDRESS", conflicts_with_all = ["control_plane_endpoint", "from"])]
    virtual_ip: Option<IpAddr>,
    /// What holds the virtual IP [default: keepalived]
    #[arg(short, long, requires = "virtual_ip", conflicts_with_all = ["control_plane_endpoint", "from"])]
    flavor: Option<Flavor>,
    /// Number of control-plane machines
    #[arg(long, env = "CONTROL_PLANE_MACHINE_COUNT", value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    control_plane_machine_count: u16,
    /// Number of workers
    #[arg(long, env = "WORKER_MACHINE_COUNT", value_name = "N", default_value_t = 0)]
    worker_machine_count: u16,
    /// Namespace to write into every object
    #[arg(short = 'n', long, alias = "namespace", value_name = "NAMESPACE", value_parser = flags::dns_label)]
    target_namespace: Option<String>,
    /// Provider whose template to use
    #[arg(short, long, value_name = "PROVIDER", value_parser = ["ssh"], conflicts_with = "from")]
    infrastructure: Option<String>,
    /// Template file to use instead, or - for standard input
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// List the template's variables instead
    #[arg(long)]
    list_variables: bool,
    /// Write to this file instead of standard output
    #[arg(long, value_name = "FILE")]
    write_to: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Flavor {
    #[default]
    Keepalived,
    KubeVip,
}

fn built_in(flavor: Option<Flavor>) -> String {
    let (comment, text) = match flavor {
        None => return TEMPLATE.into(),
        Some(Flavor::Keepalived) => {
            ("  # flavor: keepalived\n", include_str!("../../../config/templates/flavors/keepalived.yaml"))
        }
        Some(Flavor::KubeVip) => {
            ("    # flavor: kube-vip\n", include_str!("../../../config/templates/flavors/kube-vip.yaml"))
        }
    };
    TEMPLATE.replace(comment, text)
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Cluster(args) => cluster(*args).await,
        Command::Autoscaler(args) => autoscaler::run(args),
    }
}

async fn cluster(args: Args) -> Result<()> {
    let template = match &args.from {
        Some(path) => Input::read(path)?,
        None => Input {
            name: "the ssh template".into(),
            text: built_in(args.virtual_ip.map(|_| args.flavor.unwrap_or_default())),
        },
    };
    let mut values = args.values();
    if args.list_variables {
        return output::print(list_variables(&template.text, &values));
    }
    if args.from.is_none() {
        check_built_in(&args)?;
        if !values.contains_key(ENDPOINT_HOST) && environment(ENDPOINT_HOST).is_none() {
            if args.control_plane_machine_count > 1 {
                bail!(
                    "several control-plane machines need one address for all; pass --virtual-ip with a free one, or --control-plane-endpoint with your load balancer's"
                );
            }
            values.insert(ENDPOINT_HOST, only_control_plane_host(&args).await?);
            // With no load balancer between them, the API server listens on the endpoint's own port.
            values.extend(environment(ENDPOINT_PORT).map(|port| (BIND_PORT, port)));
        } else if args.virtual_ip.is_some() {
            values.extend(environment(ENDPOINT_PORT).map(|port| (BIND_PORT, port)));
        }
    }
    let lookup = |name: &str| values.get(name).cloned().or_else(|| environment(name));
    let manifest = generate(&template, args.target_namespace.as_deref(), &lookup)?;
    if args.from.is_none() && args.worker_machine_count == 0 {
        output::note("The cluster has no workers; --worker-machine-count gives it some.");
    }
    if let Some(port) = args.control_plane_endpoint.as_ref().and_then(|endpoint| endpoint.port)
        && args.from.is_none()
        && port != 6443
        && environment(BIND_PORT).is_none()
    {
        output::note(format_args!(
            "The API server listens on 6443. Unless a load balancer forwards port {port} to it, export {BIND_PORT}={port}."
        ));
    }
    match &args.write_to {
        Some(path) => std::fs::write(path, manifest).with_context(|| format!("cannot write {}", path.display())),
        None => output::print(manifest),
    }
}

impl Args {
    fn values(&self) -> BTreeMap<&'static str, String> {
        let endpoint = self.control_plane_endpoint.as_ref();
        let values = [
            ("CLUSTER_NAME", Some(self.name.clone())),
            ("NAMESPACE", Some(self.target_namespace.clone().unwrap_or_else(|| "default".into()))),
            ("KUBERNETES_VERSION", self.kubernetes_version.as_ref().map(|version| version.normalized().to_string())),
            ("CONTROL_PLANE_MACHINE_COUNT", Some(self.control_plane_machine_count.to_string())),
            ("WORKER_MACHINE_COUNT", Some(self.worker_machine_count.to_string())),
            (ENDPOINT_HOST, endpoint.map(|it| it.host.clone()).or(self.virtual_ip.map(|it| it.to_string()))),
            (ENDPOINT_PORT, endpoint.and_then(|endpoint| endpoint.port).map(|port| port.to_string())),
        ];
        values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

/// Refuses values that would pass the schemas and fail only on a host.
fn check_built_in(args: &Args) -> Result<()> {
    if args.kubernetes_version.is_none() {
        bail!("--kubernetes-version is required; give the one that `kubeadm version -o short` prints on the hosts");
    }
    if args.control_plane_machine_count.is_multiple_of(2) {
        let count = args.control_plane_machine_count;
        bail!(
            "etcd needs a majority of its members. With {count} it survives the loss of {}, just as with {}; use an odd number",
            count / 2 - 1,
            count - 1
        );
    }
    if args.name.len() > MAX_NAME_LENGTH {
        bail!("the cluster's name may have at most {MAX_NAME_LENGTH} characters");
    }
    let is_cidr = |text: &str| {
        let (address, length) = text.split_once('/')?;
        (length.parse::<u8>().ok()? <= if address.parse::<IpAddr>().ok()?.is_ipv4() { 32 } else { 128 }).then_some(())
    };
    let set = |name| environment(name).filter(|value| !value.is_empty()).map(|value| (name, value));
    for (name, value) in ["POD_CIDR", "SERVICE_CIDR"].into_iter().filter_map(set) {
        is_cidr(&value).with_context(|| format!("{name} is {value:?}; give one range, such as 10.244.0.0/16"))?;
    }
    for (name, value) in [ENDPOINT_PORT, BIND_PORT].into_iter().filter_map(set) {
        value.parse::<std::num::NonZeroU16>().ok().with_context(|| format!("{name} is {value:?}; give a port"))?;
    }
    let endpoint_port = set(ENDPOINT_PORT).map_or("6443".into(), |(_, port)| port);
    if args.virtual_ip.is_some() && set(BIND_PORT).is_some_and(|(_, port)| port != endpoint_port) {
        bail!("a virtual IP forwards no port, so {ENDPOINT_PORT} ({endpoint_port}) must be the same as {BIND_PORT}");
    }
    Ok(())
}

async fn only_control_plane_host(args: &Args) -> Result<String> {
    let advice = "pass --control-plane-endpoint with the control-plane host's address, or your load balancer's";
    let hosts = async {
        let target = args.connection.connect(Fallback::Home).await?;
        let namespace = args.target_namespace.as_deref().unwrap_or(target.client.default_namespace());
        let hosts = Api::<SSHHost>::namespaced(target.client.clone(), namespace);
        hosts.list(&ListParams::default().labels("role=control-plane")).await.map_err(|error| target.explain(error))
    };
    let hosts = hosts.await.with_context(|| format!("{advice}. It cannot be taken from the hosts"))?.items;
    let free = |host: &&SSHHost| match &host.spec.claim {
        Some(claim) => claim.cluster == args.name,
        None => !host.is_unclaimable() && host.spec.reserved_for.as_ref().is_none_or(|name| *name == args.name),
    };
    match hosts.iter().filter(free).collect::<Vec<_>>().as_slice() {
        [host] => {
            let address = host.spec.node_address.as_ref().unwrap_or(&host.spec.address);
            output::note(format_args!(
                "The control-plane endpoint is {address}, the address of SSHHost {}.",
                host.name()
            ));
            Ok(address.clone())
        }
        [] => bail!(
            "no SSHHost with the role control-plane is unclaimed, claimable and not reserved for another cluster; add one with `rudderpost host add --role control-plane`, or {advice}"
        ),
        several => bail!("{} SSHHosts have the role control-plane; {advice}", several.len()),
    }
}

fn generate(template: &Input, namespace: Option<&str>, lookup: Lookup) -> Result<String> {
    let mut documents = Vec::new();
    for mut object in template::render(template, lookup)? {
        // Published templates have these, and clusterctl takes them.
        for duplicate in object.duplicate_keys() {
            output::note(format_args!("warning: {duplicate} (the last one is used)"));
        }
        // This settles which values are text. What it finds wrong is for `up` to report.
        Kinds::get().check(&mut object);
        let namespace = namespace.filter(|_| !CLUSTER_SCOPED.contains(&object.kind()));
        // `up` must not take for a variable what kubectl would apply as text.
        let literal = would_touch(&mut object.node);
        if let Some(metadata) = object.node.get_mut("metadata") {
            if let Some(namespace) = namespace {
                metadata.set("namespace", Node::text(0, namespace));
            }
            if literal {
                let mut annotations = metadata.remove("annotations").filter(|annotations| !annotations.is_null());
                let annotations = annotations.get_or_insert(Node { line: 0, content: Content::Map(Vec::new()) });
                annotations.set(LITERAL, Node::text(0, "true"));
                metadata.set("annotations", annotations.clone());
            }
        }
        documents.push(Format::Yaml.render(&object.node)?);
    }
    Ok(documents.join("---\n"))
}

fn list_variables(template: &str, from_flags: &BTreeMap<&str, String>) -> String {
    let (mut required, mut optional) = (String::new(), String::new());
    for (name, default) in template::variables(template) {
        match from_flags.get(name).map(String::as_str).or(default) {
            Some(default) => optional += &format!("  - {name} (defaults to {default})\n"),
            None => required += &format!("  - {name}\n"),
        }
    }
    let sections = [("Required Variables", required), ("Optional Variables", optional)];
    let sections =
        sections.iter().filter(|(_, lines)| !lines.is_empty()).map(|(title, lines)| format!("{title}:\n{lines}"));
    sections.collect::<Vec<_>>().join("\n")
}
