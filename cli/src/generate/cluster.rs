//! `rudderpost generate cluster`.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, ListParams};
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_ssh::api::SSHHost;

use super::values::{ValueArgs, Values};
use super::{clouds, flavors, generate, location};
use crate::flags::{
    Address, {self},
};
use crate::input::Input;
use crate::manifest::save;
use crate::output;
use crate::target::{Connection, Fallback};

pub(super) const ENDPOINT_HOST: &str = "CONTROL_PLANE_ENDPOINT_HOST";
const ENDPOINT_PORT: &str = "CONTROL_PLANE_ENDPOINT_PORT";
const BIND_PORT: &str = "API_SERVER_BIND_PORT";
/// With `-md-0` after it, the name must still fit in a label's 63 characters.
const MAX_NAME_LENGTH: usize = 58;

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
    #[arg(long, value_name = "ADDRESS", conflicts_with_all = ["control_plane_endpoint", "from", "from_config_map"])]
    virtual_ip: Option<IpAddr>,
    /// The network: flannel (the default), cilium or no-cni. What holds the virtual IP: keepalived (the default) or
    /// kube-vip. Also flux. On a cloud: ccm, and boot-volume (OpenStack), address-range (vSphere) or reserved-address
    /// (Yandex Cloud).
    /// With --from, one name, for cluster-template-NAME.yaml
    #[arg(short, long, value_name = "NAME,...", conflicts_with = "from_config_map")]
    flavor: Option<String>,
    /// Number of control-plane machines [default: 1]
    #[arg(long, env = "CONTROL_PLANE_MACHINE_COUNT", value_name = "N")]
    control_plane_machine_count: Option<NonZeroU16>,
    /// Number of workers [default: 0]
    #[arg(long, env = "WORKER_MACHINE_COUNT", value_name = "N")]
    worker_machine_count: Option<u16>,
    /// Namespace to write into every object
    #[arg(short = 'n', long, alias = "namespace", value_name = "NAMESPACE", value_parser = flags::dns_label)]
    target_namespace: Option<String>,
    /// Provider whose template to use; inmemory simulates its machines [default: ssh]
    #[arg(short, long, value_name = "PROVIDER", value_parser = ["ssh", "openstack", "vsphere", "yandex", "ovirt", "inmemory"])]
    #[arg(conflicts_with_all = ["from", "from_config_map"])]
    infrastructure: Option<String>,
    /// Template to use instead, a folder or URL with cluster-template.yaml and its flavors, or - for standard input
    #[arg(long, value_name = "FILE|FOLDER|URL")]
    from: Option<String>,
    /// ConfigMap in the management cluster that holds the template to use instead
    #[arg(long, value_name = "NAME", conflicts_with = "from", value_parser = flags::object_name)]
    from_config_map: Option<String>,
    /// Its namespace [default: the context's]
    #[arg(long, value_name = "NAMESPACE", requires = "from_config_map", value_parser = flags::dns_label)]
    from_config_map_namespace: Option<String>,
    /// Its key [default: template]
    #[arg(long, value_name = "KEY", requires = "from_config_map")]
    from_config_map_key: Option<String>,
    /// List the template's variables instead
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

async fn read_template(args: &Args, given: &Values) -> Result<Input> {
    if let Some(from) = &args.from {
        return location::read(from, args.flavor.as_deref()).await;
    }
    if args.is_simulated() {
        if args.flavor.is_some() || args.virtual_ip.is_some() || args.control_plane_endpoint.is_some() {
            bail!(
                "a simulated cluster has no flavors, and gets its endpoint by itself; leave out --flavor, --virtual-ip \
                 and --control-plane-endpoint"
            );
        }
        let text = include_str!("../../../config/templates/cluster-template-inmemory.yaml").into();
        return Ok(Input { name: "the inmemory template".into(), text });
    }
    let provider = args.infrastructure.as_deref().unwrap_or("ssh");
    let endpoint = match (args.virtual_ip, args.control_plane_endpoint.is_some() || given.get(ENDPOINT_HOST).is_some())
    {
        (None, true) => clouds::Endpoint::Given,
        (None, false) if !args.list_variables || provider == "yandex" => clouds::Endpoint::Unset,
        _ => clouds::Endpoint::VirtualIp,
    };
    if let Some(text) = clouds::built_in(provider, args.flavor.as_deref(), endpoint)? {
        return Ok(Input { name: format!("the {provider} template"), text });
    }
    let Some(name) = &args.from_config_map else {
        let text = flavors::built_in(args.flavor.as_deref(), args.virtual_ip.is_some() || args.list_variables)?;
        return Ok(Input { name: "the ssh template".into(), text });
    };
    let target = args.connection.connect(Fallback::Home).await?;
    let namespace = args.from_config_map_namespace.as_deref().unwrap_or(target.client.default_namespace());
    let found = Api::<ConfigMap>::namespaced(target.client.clone(), namespace).get_opt(name).await;
    let found = found.map_err(|error| target.explain(error))?.with_context(|| {
        format!("there is no ConfigMap {name} in namespace {namespace}; --from-config-map-namespace names another")
    })?;
    let key = args.from_config_map_key.as_deref().unwrap_or("template");
    let text = found.data.unwrap_or_default().remove(key);
    let text =
        text.with_context(|| format!("ConfigMap {name} has no key {key}; --from-config-map-key names another"))?;
    Ok(Input { name: format!("ConfigMap {name}"), text })
}

pub async fn run(mut args: Args) -> Result<()> {
    let given = args.values.read()?;
    default_to(&mut args.kubernetes_version, "KUBERNETES_VERSION", &given)?;
    default_to(&mut args.control_plane_machine_count, "CONTROL_PLANE_MACHINE_COUNT", &given)?;
    default_to(&mut args.worker_machine_count, "WORKER_MACHINE_COUNT", &given)?;
    let is_built_in = args.from.is_none() && args.from_config_map.is_none();
    let template = read_template(&args, &given).await?;
    let mut values = args.values();
    if args.list_variables {
        return output::print(list_variables(&template.text, &values));
    }
    if is_built_in {
        check_built_in(&args, &given)?;
        let is_on_hosts = args.infrastructure.as_deref().is_none_or(|name| name == "ssh");
        if is_on_hosts && !values.contains_key(ENDPOINT_HOST) && given.get(ENDPOINT_HOST).is_none() {
            if args.control_planes() > 1 {
                bail!(
                    "several control-plane machines need one address for all; pass --virtual-ip with a free one, or --control-plane-endpoint with your load balancer's"
                );
            }
            values.insert(ENDPOINT_HOST, only_control_plane_host(&args).await?);
            // With no load balancer between them, the API server listens on the endpoint's own port.
            values.extend(given.get(ENDPOINT_PORT).map(|port| (BIND_PORT, port)));
        } else if args.virtual_ip.is_some() {
            values.extend(given.get(ENDPOINT_PORT).map(|port| (BIND_PORT, port)));
        }
    }
    let lookup = |name: &str| values.get(name).cloned().or_else(|| given.get(name));
    let manifest = generate(&template, args.target_namespace.as_deref(), &lookup)?;
    if is_built_in && args.workers() == 0 {
        output::note("The cluster has no workers; --worker-machine-count gives it some.");
    }
    if let Some(port) = args.control_plane_endpoint.as_ref().and_then(|endpoint| endpoint.port)
        && is_built_in
        && port != 6443
        && given.get(BIND_PORT).is_none()
    {
        output::note(format_args!(
            "The API server listens on 6443. Unless a load balancer forwards port {port} to it, export {BIND_PORT}={port}."
        ));
    }
    save::write(args.write_to.as_deref(), &manifest)
}

/// Gives a flag that is not set the value of its variable in the file of `--config`.
fn default_to<T: FromStr<Err: std::fmt::Display>>(flag: &mut Option<T>, name: &str, given: &Values) -> Result<()> {
    if let (None, Some(text)) = (&flag, given.get(name)) {
        *flag = Some(text.parse().map_err(|cause| anyhow!("{name} is {text:?} in the file of --config: {cause}"))?);
    }
    Ok(())
}

impl Args {
    fn is_simulated(&self) -> bool {
        self.infrastructure.as_deref() == Some("inmemory")
    }

    fn control_planes(&self) -> u16 {
        self.control_plane_machine_count.map_or(1, NonZeroU16::get)
    }

    fn workers(&self) -> u16 {
        self.worker_machine_count.unwrap_or(0)
    }

    fn values(&self) -> BTreeMap<&'static str, String> {
        let endpoint = self.control_plane_endpoint.as_ref();
        let values = [
            ("CLUSTER_NAME", Some(self.name.clone())),
            ("NAMESPACE", Some(self.target_namespace.clone().unwrap_or_else(|| "default".into()))),
            ("KUBERNETES_VERSION", self.kubernetes_version.as_ref().map(|version| version.normalized().to_string())),
            ("CONTROL_PLANE_MACHINE_COUNT", Some(self.control_planes().to_string())),
            ("WORKER_MACHINE_COUNT", Some(self.workers().to_string())),
            (ENDPOINT_HOST, endpoint.map(|it| it.host.clone()).or(self.virtual_ip.map(|it| it.to_string()))),
            (ENDPOINT_PORT, endpoint.and_then(|endpoint| endpoint.port).map(|port| port.to_string())),
        ];
        values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

/// Refuses values that would pass the schemas and fail only on a host.
fn check_built_in(args: &Args, given: &Values) -> Result<()> {
    if args.kubernetes_version.is_none() {
        bail!("--kubernetes-version is required; give the one that `kubeadm version -o short` prints on the hosts");
    }
    if args.control_planes().is_multiple_of(2) {
        let count = args.control_planes();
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
    let set = |name| given.get(name).filter(|value| !value.is_empty()).map(|value| (name, value));
    for (name, value) in ["POD_CIDR", "SERVICE_CIDR"].into_iter().filter_map(set) {
        is_cidr(&value).with_context(|| format!("{name} is {value:?}; give one range, such as 10.244.0.0/16"))?;
    }
    for (name, value) in [ENDPOINT_PORT, BIND_PORT].into_iter().filter_map(set) {
        value.parse::<NonZeroU16>().ok().with_context(|| format!("{name} is {value:?}; give a port"))?;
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

pub(super) fn list_variables(template: &str, from_flags: &BTreeMap<&str, String>) -> String {
    let (mut required, mut optional) = (String::new(), String::new());
    for (name, default) in rudderpost_manifest::variables::defaults(template) {
        match from_flags.get(name.as_str()).or(default.as_ref()).map(String::as_str) {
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
