//! The flavors of the built-in templates. They combine: a holder of the virtual IP, a network, and Flux.

use anyhow::{Result, bail};

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../../config/templates/", $name, ".yaml"))
    };
}
pub(super) use template;

const HOLDERS: [&str; 2] = ["keepalived", "kube-vip"];
const NETWORKS: [&str; 3] = ["flannel", "cilium", "no-cni"];
const FLUX: &str = "flux";

/// The flavors that were asked for.
pub struct Chosen<'a>(pub Vec<&'a str>);

impl<'a> Chosen<'a> {
    /// `flavors` is joined by commas. Besides its `own`, every template has the networks and Flux.
    pub fn parse(flavors: Option<&'a str>, template: &str, own: &[&str]) -> Result<Self> {
        let chosen: Vec<&str> = flavors.into_iter().flat_map(|all| all.split(',')).map(str::trim).collect();
        let known = [own, &NETWORKS, &[FLUX]].concat();
        if let Some(other) = chosen.iter().find(|name| !known.contains(name)) {
            bail!("the {template} template has no flavor {other:?}; its flavors are {}", known.join(", "));
        }
        Ok(Self(chosen))
    }

    fn one_of(&self, group: &[&'static str]) -> Result<Option<&'static str>> {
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
pub fn for_endpoint(text: &str, part: &str) -> String {
    text.replace("    # flavor: kube-vip\n", part)
}

/// The template for SSH hosts.
pub fn built_in(flavors: Option<&str>, has_virtual_ip: bool) -> Result<String> {
    let (chosen, text) = (Chosen::parse(flavors, "ssh", &HOLDERS)?, template!("cluster-template"));
    let text = match chosen.one_of(&HOLDERS)? {
        Some(holder) if !has_virtual_ip => {
            bail!("the flavor {holder} holds a virtual IP; pass --virtual-ip with a free address")
        }
        Some("kube-vip") => for_endpoint(text, template!("flavors/kube-vip")),
        _ if has_virtual_ip => text.replace("  # flavor: keepalived\n", template!("flavors/keepalived")),
        _ => text.to_owned(),
    };
    Ok(text + &chosen.addons()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flavors_combine_and_flux_waits_only_for_a_network_that_is_there() {
        let has = |flavors| {
            let text = built_in(flavors, false).unwrap();
            ["chart: flannel", "chart: cilium", "chart: flux2", "dependsOn"].map(|part| text.contains(part))
        };
        assert_eq!(has(None), [true, false, false, false]);
        assert_eq!(has(Some("flux,cilium")), [false, true, true, true]);
        assert_eq!(has(Some("no-cni,flux")), [false, false, true, false]);
        for (flavors, cause) in
            [("cilium,no-cni", "exclude"), ("calico", "its flavors are"), ("kube-vip", "--virtual-ip")]
        {
            assert!(built_in(Some(flavors), false).unwrap_err().to_string().contains(cause), "{flavors}");
        }
    }
}
