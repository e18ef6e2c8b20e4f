//! `rudderpost generate`.

use std::io::IsTerminal;
use std::net::IpAddr;
use std::num::NonZeroU16;
use std::path::PathBuf;

use anyhow::Result;
use rudderpost_api::KubernetesVersion;
use rudderpost_ops_management::names::Address;
use rudderpost_ops_management::{Invocation, names};
use rudderpost_ops_manifest::generate;
use rudderpost_ops_manifest::generate::cluster::Template;
use rudderpost_ops_manifest::generate::location;
use rudderpost_ops_manifest::generate::values::Values;
use rudderpost_ops_providers::Provider;

use crate::flags::Connection;
use crate::{flags, output, terminal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the manifest of a new cluster
    Cluster(Box<ClusterArgs>),
    /// Print any template with its variables filled in
    Yaml(YamlArgs),
    /// Print the Deployment and RBAC of cluster-autoscaler for one cluster
    Autoscaler(AutoscalerArgs),
    /// Print a StretchSet for one Apache Kafka whose members run in several clusters
    Kafka(Box<crate::generate_kafka::Args>),
}

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// Name of the cluster
    #[arg(value_parser = names::dns_label)]
    name: String,
    /// Kubernetes version of the cluster, such as v1.34.3; by default, hosts that lack it get its kubeadm and kubelet
    #[arg(long, env = "KUBERNETES_VERSION", value_name = "VERSION")]
    kubernetes_version: Option<KubernetesVersion>,
    /// Address of the cluster's API server [default: the address of the only host with the role control-plane]
    #[arg(long, value_name = "HOST[:PORT]")]
    control_plane_endpoint: Option<Address>,
    /// Unused address on the control-plane hosts' network, to use as an endpoint that fails over between those hosts
    #[arg(long, value_name = "ADDRESS", conflicts_with_all = ["control_plane_endpoint", "from", "from_config_map"])]
    #[arg(value_parser = crate::flags::unicast)]
    virtual_ip: Option<IpAddr>,
    /// Options of the built-in template. CNI: flannel (default), calico, cilium or no-cni; the last two can add
    /// no-kube-proxy. IP families, on SSH hosts: ipv4 (default), ipv6 or dual-stack. Virtual IP: keepalived (default) or
    /// kube-vip. GitOps: flux. With a ClusterClass: topology, and no-class to leave the class
    /// itself out. On a cloud: ccm, and boot-volume (OpenStack), address-range (vSphere) or
    /// reserved-address (Yandex Cloud). With --from, give one NAME, which selects cluster-template-NAME.yaml
    #[arg(short, long, value_name = "NAME,...", conflicts_with = "from_config_map")]
    flavor: Option<String>,
    /// Number of control-plane Machines [default: 1]
    #[arg(long, env = "CONTROL_PLANE_MACHINE_COUNT", value_name = "N")]
    control_plane_machine_count: Option<NonZeroU16>,
    /// Number of worker Machines [default: 0]
    #[arg(long, env = "WORKER_MACHINE_COUNT", value_name = "N")]
    worker_machine_count: Option<u16>,
    /// Namespace to write into every object
    #[arg(short = 'n', long, alias = "namespace", value_name = "NAMESPACE", value_parser = names::dns_label)]
    target_namespace: Option<String>,
    /// Infrastructure provider whose template to use; inmemory only simulates Machines [default: ssh]
    #[arg(short, long, value_name = "PROVIDER", value_parser = flags::provider(Provider::of_infrastructure()))]
    #[arg(conflicts_with_all = ["from", "from_config_map"])]
    infrastructure: Option<Provider>,
    /// Use your own template: a file, a folder with cluster-template.yaml and its flavors, the URL of either, or - for
    /// standard input
    #[arg(long, value_name = "FILE|FOLDER|URL")]
    from: Option<String>,
    /// Use the template in this ConfigMap of the management cluster
    #[arg(long, value_name = "NAME", conflicts_with = "from", value_parser = names::object_name)]
    from_config_map: Option<String>,
    /// Namespace of the template's ConfigMap [default: the namespace of the kubeconfig's context]
    #[arg(long, value_name = "NAMESPACE", requires = "from_config_map", value_parser = names::dns_label)]
    from_config_map_namespace: Option<String>,
    /// Key of the template in the ConfigMap [default: template]
    #[arg(long, value_name = "KEY", requires = "from_config_map")]
    from_config_map_key: Option<String>,
    /// List the template's variables instead of printing the manifest
    #[arg(long)]
    list_variables: bool,
    /// Write to this file instead of standard output
    #[arg(long, value_name = "FILE")]
    write_to: Option<PathBuf>,
    #[command(flatten)]
    values: ValueArgs,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct AutoscalerArgs {
    /// Name of the cluster to scale
    #[arg(value_parser = names::dns_label)]
    name: String,
    /// Namespace of the cluster to scale
    #[arg(short = 'n', long, alias = "namespace", value_name = "NAMESPACE", default_value = "default", value_parser = names::dns_label)]
    target_namespace: String,
    /// Image of cluster-autoscaler, v1.34 or later
    #[arg(long, default_value = generate::AUTOSCALER_IMAGE, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: String,
}

#[derive(clap::Args)]
struct ValueArgs {
    /// File of variables, in the format of clusterctl.yaml; environment variables take precedence
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Cluster(args) => cluster(*args).await,
        Command::Yaml(args) => yaml(args).await,
        Command::Kafka(args) => crate::generate_kafka::run(*args),
        Command::Autoscaler(AutoscalerArgs { name, target_namespace, image }) => {
            output::print(generate::autoscaler(&name, &target_namespace, &image, &terminal::ui(false))?)
        }
    }
}

async fn cluster(args: ClusterArgs) -> Result<()> {
    let invocation = Invocation { namespace: args.target_namespace, ..args.connection.invocation() };
    let request = generate::cluster::Request {
        name: args.name,
        kubernetes_version: args.kubernetes_version,
        control_plane_endpoint: args.control_plane_endpoint,
        virtual_ip: args.virtual_ip,
        flavor: args.flavor,
        control_plane_machine_count: args.control_plane_machine_count,
        worker_machine_count: args.worker_machine_count,
        template: match (args.from, args.from_config_map) {
            (Some(from), _) => Template::At(from),
            (_, Some(name)) => {
                Template::ConfigMap { name, namespace: args.from_config_map_namespace, key: args.from_config_map_key }
            }
            _ => Template::BuiltIn(args.infrastructure.unwrap_or(Provider::DEFAULT_INFRASTRUCTURE)),
        },
        config: args.values.config,
    };
    match args.list_variables {
        true => output::print(list_variables(generate::cluster::variables(&invocation, request).await?)),
        false => output::save(args.write_to.as_deref(), &generate::cluster::manifest(&invocation, request).await?),
    }
}

fn list_variables(variables: Vec<(String, Option<String>)>) -> String {
    let (mut required, mut optional) = (String::new(), String::new());
    for (name, default) in variables {
        match default.as_deref() {
            Some("") => optional += &format!("  - {name} (defaults to \"\")\n"),
            Some(default) => optional += &format!("  - {name} (defaults to {})\n", output::one_line(default)),
            None => required += &format!("  - {name}\n"),
        }
    }
    let sections = [("Required Variables", required), ("Optional Variables", optional)];
    let sections =
        sections.iter().filter(|(_, lines)| !lines.is_empty()).map(|(title, lines)| format!("{title}:\n{lines}"));
    sections.collect::<Vec<_>>().join("\n")
}

#[derive(clap::Args)]
pub struct YamlArgs {
    /// The template, or - for standard input
    #[arg(long, value_name = "FILE|URL", default_value = "-")]
    from: String,
    /// List the template's variables instead of printing the manifest
    #[arg(long)]
    list_variables: bool,
    #[command(flatten)]
    values: ValueArgs,
}

async fn yaml(args: YamlArgs) -> Result<()> {
    let values = Values::read(args.values.config.as_deref())?;
    if args.from == "-" && std::io::stdin().is_terminal() {
        output::note("Reading the template from standard input; end it with Ctrl-D.");
    }
    let template = location::read(&args.from, None).await?;
    if !args.list_variables {
        return output::print(generate::generate(&template, None, &|name| values.get(name), &terminal::ui(false))?);
    }
    let names: String =
        rudderpost_manifest::variables::defaults(&template.text).keys().map(|name| format!("  - {name}\n")).collect();
    output::print(if names.is_empty() { names } else { format!("Variables:\n{names}") })
}

#[cfg(test)]
mod tests {
    #[test]
    fn lists_variables_as_clusterctl_does() {
        let variables = [("A", Some("")), ("B", None), ("C", Some("1"))]
            .map(|(name, default)| (name.into(), default.map(Into::into)));
        assert_eq!(
            super::list_variables(variables.into()),
            "Required Variables:\n  - B\n\nOptional Variables:\n  - A (defaults to \"\")\n  - C (defaults to 1)\n"
        );
    }
}
