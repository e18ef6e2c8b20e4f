//! The manifest of a new cluster.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};
use k8s_openapi::api::core::v1::ConfigMap;
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_ops_management::Invocation;
use rudderpost_ops_management::input::Input;
use rudderpost_ops_management::names::Address;
use rudderpost_ops_providers::Provider;
use rudderpost_provider::hosts::HostPool;
use rudderpost_provider::template;
use rudderpost_provider::template::Endpoint;
use rudderpost_releases::Chart;

use super::values::Values;
use super::{generate, location, ranges};

pub(super) const ENDPOINT_HOST: &str = "CONTROL_PLANE_ENDPOINT_HOST";
const ENDPOINT_PORT: &str = "CONTROL_PLANE_ENDPOINT_PORT";
const BIND_PORT: &str = "API_SERVER_BIND_PORT";
/// With `-md-0` after it, the name must still fit in a label's 63 characters.
const MAX_NAME_LENGTH: usize = 58;

pub struct Request {
    pub name: String,
    pub kubernetes_version: Option<KubernetesVersion>,
    pub control_plane_endpoint: Option<Address>,
    pub virtual_ip: Option<IpAddr>,
    pub flavor: Option<String>,
    pub control_plane_machine_count: Option<NonZeroU16>,
    pub worker_machine_count: Option<u16>,
    pub template: Template,
    /// The file of variables.
    pub config: Option<PathBuf>,
}

pub enum Template {
    BuiltIn(Provider),
    /// A file, a folder or a URL.
    At(String),
    ConfigMap {
        name: String,
        namespace: Option<String>,
        key: Option<String>,
    },
}

/// Each variable of the template, with the value that it has unless it is set.
pub async fn variables(invocation: &Invocation, mut request: Request) -> Result<Vec<(String, Option<String>)>> {
    let config = request.read_config()?;
    let template = read_template(invocation, &request, &config, true).await?;
    Ok(with_defaults(&template.text, &request.values(invocation)))
}

pub(super) fn with_defaults(template: &str, from_flags: &BTreeMap<&str, String>) -> Vec<(String, Option<String>)> {
    let defaults = rudderpost_manifest::variables::defaults(template).into_iter();
    defaults.map(|(name, default)| (name.clone(), from_flags.get(&*name).cloned().or(default))).collect()
}

async fn read_template(
    invocation: &Invocation,
    request: &Request,
    config: &Values,
    lists_variables: bool,
) -> Result<Input> {
    match &request.template {
        Template::At(from) => location::read(from, request.flavor.as_deref()).await,
        Template::BuiltIn(provider) => {
            let endpoint = match (request.virtual_ip, &request.control_plane_endpoint, config.get(ENDPOINT_HOST)) {
                (Some(_), ..) => Endpoint::VirtualIp,
                (_, Some(_), _) => Endpoint::Flag,
                (.., Some(_)) => Endpoint::Variable,
                _ => Endpoint::Unset,
            };
            let render =
                provider.infrastructure().with_context(|| format!("{} has no template", provider.name))?.template;
            let (flavors, kubernetes_version) = (request.flavor.as_deref(), request.kubernetes_version.as_ref());
            let calico_version = config.get("CALICO_VERSION").filter(|it| !it.is_empty());
            let calico_version = calico_version.as_deref();
            let has_ports = request.control_plane_endpoint.as_ref().is_some_and(|it| it.port.is_some())
                || config.get(ENDPOINT_PORT).or(config.get(BIND_PORT)).is_some();
            let text = render(&template::Request {
                flavors,
                endpoint,
                kubernetes_version,
                calico_version,
                has_ports,
                lists_variables,
            })?;
            Ok(Input { name: format!("the {} template", provider.name), text })
        }
        Template::ConfigMap { name, namespace, key } => {
            let target = invocation.connect_to_read().await?;
            let namespace = namespace.as_deref().unwrap_or(target.client.default_namespace());
            let found = target.api::<ConfigMap>(namespace).get_opt(name).await;
            let found = found.map_err(|error| target.explain(error))?.with_context(|| {
                format!(
                    "there is no ConfigMap {name} in namespace {namespace}; choose the namespace with --from-config-map-namespace"
                )
            })?;
            let key = key.as_deref().unwrap_or("template");
            let text = found.data.unwrap_or_default().remove(key);
            let text = text.with_context(|| {
                format!("ConfigMap {name} has no key {key}; choose the key with --from-config-map-key")
            })?;
            Ok(Input { name: format!("ConfigMap {name}"), text })
        }
    }
}

/// The invocation's namespace, if it has one, is written into every object.
pub async fn manifest(invocation: &Invocation, mut request: Request) -> Result<String> {
    let (config, ui) = (request.read_config()?, &invocation.ui);
    let template = read_template(invocation, &request, &config, false).await?;
    let mut values = request.values(invocation);
    let is_built_in = matches!(request.template, Template::BuiltIn(_));
    if let Template::BuiltIn(provider) = request.template {
        check_built_in(&request, &config, &template.text)?;
        if let Some(pool) = provider.host_pool()
            && !values.contains_key(ENDPOINT_HOST)
            && config.get(ENDPOINT_HOST).is_none()
        {
            if request.control_planes() > 1 {
                bail!(
                    "several control-plane Machines need one shared endpoint; pass --virtual-ip with a free address, or \
                     --control-plane-endpoint with your load balancer's address"
                );
            }
            values.insert(ENDPOINT_HOST, only_control_plane_host(invocation, pool, &request.name).await?);
            // With no load balancer between them, the API server listens on the endpoint's own port.
            values.extend(config.get(ENDPOINT_PORT).map(|port| (BIND_PORT, port)));
        } else if request.virtual_ip.is_some() {
            values.extend(config.get(ENDPOINT_PORT).map(|port| (BIND_PORT, port)));
        }
    }
    let lookup = |name: &str| values.get(name).cloned().or_else(|| config.get(name));
    let manifest = generate(&template, invocation.namespace.as_deref(), &lookup, ui)?;
    if let Some(note) =
        request.kubernetes_version.as_ref().and_then(|it| rudderpost_releases::note_if_newer(it.semver()))
    {
        ui.note(format_args!("{note}."));
    }
    if is_built_in {
        notes_on_flavors(&request, &config, &template.text, &manifest).iter().for_each(|note| ui.note(note));
    }
    if is_built_in && request.workers() == 0 {
        ui.note("The cluster has no workers; to add some, pass --worker-machine-count.");
    }
    if let Some(port) = request.control_plane_endpoint.as_ref().and_then(|endpoint| endpoint.port)
        && is_built_in
        && port != 6443
        && config.get(BIND_PORT).is_none()
    {
        ui.note(format_args!(
            "The API server listens on port 6443. Unless a load balancer forwards port {port} to it, export {BIND_PORT}={port}."
        ));
    }
    Ok(manifest)
}

fn notes_on_flavors(request: &Request, config: &Values, template: &str, manifest: &str) -> Vec<String> {
    let variables = rudderpost_manifest::variables::defaults(template);
    let unused =
        ranges::VARIABLES.into_iter().filter(|name| config.get(name).is_some() && !variables.contains_key(*name));
    let mut notes = Vec::from_iter(unused.map(|name| format!("{name} is not used with these flavors.")));
    if let (Some(flavors), Some(version)) = (&request.flavor, &request.kubernetes_version) {
        let charts = flavors.split(',').filter_map(|flavor| Chart::of_flavor(flavor.trim(), Some(version.semver())));
        let unsupported = charts.filter(|chart| !chart.supports(version.semver()) && manifest.contains(chart.version));
        notes.extend(unsupported.map(|Chart { flavor, version: own, .. }| {
            let variable = flavor.to_uppercase();
            format!(
                "{flavor} {own} does not support Kubernetes {version}. Set {variable}_VERSION to a release that does."
            )
        }));
    }
    notes
}

/// Gives a flag that is not set the value of its variable in the file of `--config`.
fn default_to<T: FromStr<Err: std::fmt::Display>>(flag: &mut Option<T>, name: &str, config: &Values) -> Result<()> {
    if let (None, Some(text)) = (&flag, config.get(name)) {
        *flag = Some(text.parse().map_err(|cause| anyhow!("{name} is {text:?} in the file of --config: {cause}"))?);
    }
    Ok(())
}

impl Request {
    fn read_config(&mut self) -> Result<Values> {
        let config = Values::read(self.config.as_deref())?;
        default_to(&mut self.kubernetes_version, "KUBERNETES_VERSION", &config)?;
        default_to(&mut self.control_plane_machine_count, "CONTROL_PLANE_MACHINE_COUNT", &config)?;
        default_to(&mut self.worker_machine_count, "WORKER_MACHINE_COUNT", &config)?;
        Ok(config)
    }

    fn control_planes(&self) -> u16 {
        self.control_plane_machine_count.map_or(1, NonZeroU16::get)
    }

    fn workers(&self) -> u16 {
        self.worker_machine_count.unwrap_or(0)
    }

    fn values(&self, invocation: &Invocation) -> BTreeMap<&'static str, String> {
        let endpoint = self.control_plane_endpoint.as_ref();
        let values = [
            ("CLUSTER_NAME", Some(self.name.clone())),
            ("NAMESPACE", Some(invocation.namespace.clone().unwrap_or_else(|| "default".into()))),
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
fn check_built_in(request: &Request, config: &Values, template: &str) -> Result<()> {
    if request.kubernetes_version.is_none() {
        bail!("--kubernetes-version is required; give the version that the cluster should run, such as v1.34.3");
    }
    if request.control_planes().is_multiple_of(2) {
        let count = request.control_planes();
        bail!(
            "etcd needs a majority of its members, so {count} control-plane Machines tolerate no more failures than {}; \
             use an odd number for --control-plane-machine-count",
            count - 1
        );
    }
    if request.name.len() > MAX_NAME_LENGTH {
        bail!("the cluster's name may have at most {MAX_NAME_LENGTH} characters");
    }

    let set = |name| config.get(name).filter(|value| !value.is_empty()).map(|value| (name, value));
    let defaults = rudderpost_manifest::variables::defaults(template);
    let used = |name| Some((name, set(name).map(|(_, value)| value).or(defaults.get(name)?.clone())?));
    ranges::check(&Vec::from_iter(ranges::VARIABLES.into_iter().filter_map(used)), request.virtual_ip)?;
    for (name, value) in [ENDPOINT_PORT, BIND_PORT].into_iter().filter_map(set) {
        value.parse::<NonZeroU16>().ok().with_context(|| format!("{name} is {value:?}; give a port"))?;
    }
    let endpoint_port = set(ENDPOINT_PORT).map_or("6443".into(), |(_, port)| port);
    if request.virtual_ip.is_some() && set(BIND_PORT).is_some_and(|(_, port)| port != endpoint_port) {
        bail!("a virtual IP forwards no port, so {ENDPOINT_PORT} ({endpoint_port}) must be the same as {BIND_PORT}");
    }
    Ok(())
}

async fn only_control_plane_host(invocation: &Invocation, pool: &dyn HostPool, cluster: &str) -> Result<String> {
    let advice = "pass --control-plane-endpoint with the control-plane host's address, or your load balancer's";
    let hosts = async {
        let target = invocation.connect_to_read().await?;
        pool.list(&target.client, &target.namespace).await.map_err(|error| target.explain(error))
    };
    let mut hosts = hosts.await.with_context(|| format!("{advice}. The endpoint cannot be taken from the hosts"))?;
    hosts.retain(|host| host.object.label("role") == Some("control-plane"));
    hosts.retain(|host| match &host.claimed_by {
        Some(holder) => holder == cluster,
        None => host.is_claimable && host.reserved_for.as_ref().is_none_or(|name| name == cluster),
    });
    let kind = pool.kinds().host.kind;
    match &hosts[..] {
        [host] => {
            let address = &host.node_address;
            invocation.ui.note(format_args!("The control-plane endpoint is {address}, the address of {host}."));
            Ok(address.clone())
        }
        [] => bail!(
            "no {kind} with the role control-plane is unclaimed, claimable and not reserved for another cluster; add one \
             with `rudderpost host add --role control-plane`, or {advice}"
        ),
        several => bail!("{} {kind}s have the role control-plane; {advice}", several.len()),
    }
}
