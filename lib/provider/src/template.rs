//! The flavors of the built-in templates. They combine: a virtual IP provider, a CNI, and Flux.

use anyhow::{Result, bail};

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

const NETWORKS: [&str; 3] = ["flannel", "cilium", "no-cni"];
const FLUX: &str = "flux";

/// The flavors that were asked for.
pub struct Flavors<'a>(pub Vec<&'a str>);

impl<'a> Flavors<'a> {
    /// `flavors` is joined by commas. Besides its `own`, every template has the networks and Flux.
    pub fn parse(flavors: Option<&'a str>, template: &str, own: &[&str]) -> Result<Self> {
        let chosen: Vec<&str> = flavors.into_iter().flat_map(|all| all.split(',')).map(str::trim).collect();
        let known = [own, &NETWORKS, &[FLUX]].concat();
        if let Some(other) = chosen.iter().find(|name| !known.contains(name)) {
            bail!("the {template} template has no flavor {other:?}; its flavors are {}", known.join(", "));
        }
        Ok(Self(chosen))
    }

    pub fn one_of(&self, group: &[&'static str]) -> Result<Option<&'static str>> {
        match group.iter().filter(|name| self.0.contains(name)).collect::<Vec<_>>()[..] {
            [first, second, ..] => bail!("the flavors {first} and {second} exclude each other; choose one"),
            ref found => Ok(found.first().map(|name| **name)),
        }
    }

    /// The documents to append.
    pub fn addons(&self) -> Result<String> {
        let network = match self.one_of(&NETWORKS)? {
            Some("no-cni") => "",
            Some("cilium") => template!("flavors/cilium"),
            _ => template!("flavors/flannel"),
        };
        let flux = template!("flavors/flux").split_inclusive('\n').filter(|_| self.0.contains(&FLUX));
        Ok([network]
            .into_iter()
            .chain(flux.filter(|line| !network.is_empty() || !line.contains("dependsOn")))
            .collect())
    }
}

/// Gives the control plane the files and commands that its endpoint needs.
pub fn for_endpoint(text: &str, fields: &str) -> String {
    text.replace("    # flavor: kube-vip\n", fields)
}
