//! The template of `generate cluster`.

use anyhow::{Result, bail};
use rudderpost_provider::template;
use rudderpost_provider::template::{Endpoint, Flavors, Request, for_endpoint};

const VIRTUAL_IP_FLAVORS: [&str; 2] = ["keepalived", "kube-vip"];

/// The template for SSH hosts.
pub fn render(request: &Request) -> Result<String> {
    let (chosen, text) = (Flavors::parse(request.flavors, "ssh", &VIRTUAL_IP_FLAVORS)?, template!("cluster-template"));
    let has_virtual_ip = request.endpoint == Endpoint::VirtualIp || request.lists_variables;
    let text = match chosen.one_of(&VIRTUAL_IP_FLAVORS)? {
        Some(flavor) if !has_virtual_ip => {
            bail!("the flavor {flavor} holds a virtual IP; pass --virtual-ip with a free address")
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

    fn built_in(flavors: Option<&str>, has_virtual_ip: bool) -> Result<String> {
        let endpoint = if has_virtual_ip { Endpoint::VirtualIp } else { Endpoint::Unset };
        render(&Request { flavors, endpoint, ..Default::default() })
    }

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
