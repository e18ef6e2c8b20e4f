//! The flavors of the built-in templates. They combine: a virtual IP provider, a CNI, IP families, and Flux.

use anyhow::{Result, bail};
use rudderpost_api::KubernetesVersion;
use rudderpost_api::controlplane::SKIP_KUBE_PROXY;
use rudderpost_releases::Chart;
use semver::Version;

/// The text of a file under `config/templates`, for a crate two folders below the root.
#[macro_export]
macro_rules! template {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../config/templates/", $name, ".yaml"))
    };
}

/// What the flags of `generate cluster` ask of a template.
#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    /// Joined by commas.
    pub flavors: Option<&'a str>,
    pub endpoint: Endpoint,
    /// It decides the versions of the charts.
    pub kubernetes_version: Option<&'a KubernetesVersion>,
    /// The variable `CALICO_VERSION`, which decides where Calico's CRDs come from.
    pub calico_version: Option<&'a str>,
    /// Whether a flag or a variable gives a port.
    pub has_ports: bool,
    /// Only the variables are wanted, so the template should have all that it can.
    pub lists_variables: bool,
}

/// Where the control-plane endpoint comes from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Endpoint {
    #[default]
    Unset,
    VirtualIp,
    Flag,
    Variable,
}

const NETWORKS: [&str; 4] = ["flannel", "calico", "cilium", "no-cni"];
/// The first is the default, and the others are for templates to offer.
pub const FAMILIES: [&str; 3] = ["ipv4", "ipv6", "dual-stack"];
const NO_KUBE_PROXY: &str = "no-kube-proxy";
const FLUX: &str = "flux";
/// A Cluster with `spec.topology`, and its class.
pub const TOPOLOGY: &str = "topology";
/// Leaves that class out.
pub const NO_CLASS: &str = "no-class";

/// The flavors that were asked for.
pub struct Flavors<'a>(pub Vec<&'a str>);

impl<'a> Flavors<'a> {
    /// `flavors` is joined by commas. Besides its `own`, every template has the networks and Flux.
    pub fn parse(flavors: Option<&'a str>, template: &str, own: &[&str]) -> Result<Self> {
        let chosen: Vec<&str> = flavors.into_iter().flat_map(|all| all.split(',')).map(str::trim).collect();
        let known = [own, &NETWORKS, &[NO_KUBE_PROXY, FLUX]].concat();
        if let Some(other) = chosen.iter().find(|name| !known.contains(name)) {
            bail!("the {template} template has no flavor {other:?}; its flavors are {}", known.join(", "));
        }
        let mut flavors = Self(chosen);
        for group in [&NETWORKS[..], &FAMILIES] {
            let default = flavors.one_of(group)?.is_none().then_some(group[0]);
            flavors.0.extend(default);
        }
        if flavors.has(NO_KUBE_PROXY) && !flavors.has("cilium") && !flavors.has("no-cni") {
            bail!(
                "the flavor {NO_KUBE_PROXY} needs a CNI that takes kube-proxy's place; choose the CNI cilium or no-cni"
            );
        }
        Ok(flavors)
    }

    pub fn has(&self, flavor: &str) -> bool {
        self.0.contains(&flavor)
    }

    /// The template with the flavors' settings and Addons. A line that ends in `# if A B` is kept only with one of those.
    pub fn complete(mut self, template: &str, request: &Request) -> String {
        let mut text = template.to_owned();
        if self.has(NO_KUBE_PROXY) {
            let kind = "kind: KubeadmControlPlane\nmetadata:\n";
            text = text
                .replace(kind, &format!("{kind}  annotations:\n    {SKIP_KUBE_PROXY}: \"\"\n"))
                .replace("    initConfiguration:\n", "    initConfiguration:\n      skipPhases: [addon/kube-proxy]\n");
        }
        let version = request.kubernetes_version;
        let chart =
            |flavor| Chart::of_flavor(flavor, version.map(KubernetesVersion::semver)).map_or("", |it| it.version);
        // From 3.32, Calico's CRDs are a chart of their own.
        let calico = request.calico_version.unwrap_or(chart("calico")).trim_start_matches('v').parse::<Version>();
        let has_crd_chart = self.has("calico") && calico.is_ok_and(|it| (it.major, it.minor) >= (3, 32));
        self.0.extend(has_crd_chart.then_some("calico-crds"));
        for (flavor, charted, addon) in [
            ("flannel", "flannel", template!("flavors/flannel")),
            ("calico-crds", "calico", template!("flavors/calico-crds")),
            ("calico", "calico", template!("flavors/calico")),
            ("cilium", "cilium", template!("flavors/cilium")),
            (FLUX, FLUX, template!("flavors/flux")),
        ] {
            text.extend(self.has(flavor).then(|| addon.replace("CHART_VERSION", chart(charted))));
        }
        let kept = text.lines().filter_map(|line| match line.split_once(" # if ") {
            Some((line, flavors)) => flavors.split(' ').any(|flavor| self.has(flavor)).then_some(line),
            None => Some(line),
        });
        kept.flat_map(|line| [line, "\n"]).collect()
    }

    pub fn one_of(&self, group: &[&'static str]) -> Result<Option<&'static str>> {
        match group.iter().filter(|name| self.0.contains(name)).collect::<Vec<_>>()[..] {
            [first, second, ..] => bail!("the flavors {first} and {second} exclude each other; choose one"),
            ref found => Ok(found.first().map(|name| **name)),
        }
    }
}

/// Gives the control plane the files and commands that its endpoint needs.
pub fn for_endpoint(text: &str, fields: &str) -> String {
    text.replace("    # flavor: kube-vip\n", fields)
}
