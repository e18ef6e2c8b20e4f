//! The flavors of the built-in template. They combine: a holder of the virtual IP, a network, and Flux.

use anyhow::{Result, bail};

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../../config/templates/", $name, ".yaml"))
    };
}

const HOLDERS: [&str; 2] = ["keepalived", "kube-vip"];
const NETWORKS: [&str; 3] = ["flannel", "cilium", "no-cni"];
const FLUX: &str = "flux";

/// `flavors` is joined by commas.
pub fn built_in(flavors: Option<&str>, has_virtual_ip: bool) -> Result<String> {
    let chosen: Vec<&str> = flavors.into_iter().flat_map(|all| all.split(',')).map(str::trim).collect();
    let known = [&HOLDERS[..], &NETWORKS, &[FLUX]].concat();
    if let Some(other) = chosen.iter().find(|name| !known.contains(name)) {
        bail!("the ssh template has no flavor {other:?}; its flavors are {}", known.join(", "));
    }
    let one_of = |group: &[&'static str]| match group.iter().filter(|name| chosen.contains(name)).collect::<Vec<_>>()[..]
    {
        [first, second, ..] => bail!("the flavors {first} and {second} exclude each other; choose one"),
        ref found => Ok(found.first().map(|name| **name)),
    };
    let mut text = template!("cluster-template").to_owned();
    match one_of(&HOLDERS)? {
        Some(holder) if !has_virtual_ip => {
            bail!("the flavor {holder} holds a virtual IP; pass --virtual-ip with a free address")
        }
        Some("kube-vip") => text = text.replace("    # flavor: kube-vip\n", template!("flavors/kube-vip")),
        _ if has_virtual_ip => text = text.replace("  # flavor: keepalived\n", template!("flavors/keepalived")),
        _ => {}
    }
    let network = match one_of(&NETWORKS)? {
        Some("no-cni") => "",
        Some("cilium") => template!("flavors/cilium"),
        _ => template!("flavors/flannel"),
    };
    text += network;
    if chosen.contains(&FLUX) {
        let lines = template!("flavors/flux").split_inclusive('\n');
        text.extend(lines.filter(|line| !network.is_empty() || !line.contains("dependsOn")));
    }
    Ok(text)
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
