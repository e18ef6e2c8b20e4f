//! The template of `generate cluster`.

use anyhow::{Result, bail};
use rudderpost_provider::template;
use rudderpost_provider::template::{Endpoint, FAMILIES, Flavors, NO_CLASS, Request, TOPOLOGY, for_endpoint};

use crate::api::PodNetwork;

const VIRTUAL_IP_FLAVORS: [&str; 2] = ["keepalived", "kube-vip"];

/// Each of the template's ranges, and the same in IPv6.
const RANGES: [[&str; 2]; 2] = [
    [r#""${POD_CIDR:=10.244.0.0/16}""#, r#""${POD_CIDR_IPV6:=fd00:10:244::/56}""#],
    [r#""${SERVICE_CIDR:=10.96.0.0/12}""#, r#""${SERVICE_CIDR_IPV6:=fd00:10:96::/112}""#],
];

/// The template for SSH hosts.
pub fn render(request: &Request) -> Result<String> {
    let chosen =
        Flavors::parse(request.flavors, "ssh", &[&VIRTUAL_IP_FLAVORS[..], &FAMILIES, &[TOPOLOGY, NO_CLASS]].concat())?;
    let has_virtual_ip = request.endpoint == Endpoint::VirtualIp || request.lists_variables;
    let holder = chosen.one_of(&VIRTUAL_IP_FLAVORS)?;
    match holder {
        Some(flavor) if !has_virtual_ip => {
            bail!("the flavor {flavor} holds a virtual IP; pass --virtual-ip with a free address")
        }
        Some("kube-vip") if chosen.has(TOPOLOGY) => {
            bail!("the built-in class holds a virtual IP with keepalived; leave out the flavor kube-vip")
        }
        _ if chosen.has(TOPOLOGY) => return Ok(with_topology(chosen, has_virtual_ip, request)),
        _ if chosen.has(NO_CLASS) => bail!("the flavor {NO_CLASS} goes with the flavor {TOPOLOGY}"),
        _ => {}
    }
    let network = [PodNetwork::Flannel, PodNetwork::Calico, PodNetwork::Cilium]
        .into_iter()
        .find(|it| chosen.has(&it.to_string().to_lowercase()));
    let network = network.map(|network| format!("  podNetwork: {network}\n")).unwrap_or_default();
    let text = &with_families(&template!("cluster-template").replace("  # flavor: network\n", &network), &chosen);
    let text = match holder {
        Some("kube-vip") => for_endpoint(text, template!("flavors/kube-vip")),
        _ if has_virtual_ip => text.replace("  # flavor: keepalived\n", template!("flavors/keepalived")),
        _ => text.to_owned(),
    };
    Ok(chosen.complete(&text, request))
}

fn with_topology(mut chosen: Flavors, has_virtual_ip: bool, request: &Request) -> String {
    chosen.0.extend(has_virtual_ip.then_some("keepalived"));
    chosen.0.extend((request.has_ports || request.lists_variables).then_some("own-ports"));
    let class = if chosen.has(NO_CLASS) { "" } else { template!("class-ssh") };
    let cluster = with_families(template!("topology-ssh"), &chosen);
    chosen.complete(&cluster, request) + class
}

/// In dual-stack, IPv4 comes first.
fn with_families(text: &str, chosen: &Flavors) -> String {
    let [address, ipv4, ipv6] = ["address", "ipv4", "ipv6"].map(|name| format!("{{{{ ds.meta_data.node_{name} }}}}"));
    let (advertised, node_ips) = match (chosen.has("ipv6"), chosen.has("dual-stack")) {
        (true, _) => (&ipv6, ipv6.clone()),
        (_, true) => (&ipv4, format!("{ipv4},{ipv6}")),
        _ => return text.to_owned(),
    };
    let text =
        text.replace(&format!("value: \"{address}"), &format!("value: \"{node_ips}")).replace(&address, advertised);
    RANGES.iter().fold(text, |text, [ipv4, ipv6]| {
        text.replace(ipv4, &if chosen.has("ipv6") { (*ipv6).into() } else { format!("{ipv4}, {ipv6}") })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn built_in(flavors: Option<&str>, has_virtual_ip: bool) -> Result<String> {
        let endpoint = if has_virtual_ip { Endpoint::VirtualIp } else { Endpoint::Unset };
        render(&Request { flavors, endpoint, ..Default::default() })
    }

    #[test]
    fn families_reach_the_ranges_the_addresses_and_the_network() {
        let dual = [
            "16}\", \"${POD_CIDR_IPV6",
            "12}\", \"${SERVICE_CIDR_IPV6",
            "ipv4 }},{{ ds.meta_data.node_ipv6",
            "podCIDRs[1]",
        ];
        for (flavors, present, absent) in [
            ("dual-stack", &dual[..], "node_address"),
            ("dual-stack,calico", &["podNetwork: Calico", "podCIDRs[1]", "AutodetectionV4", "AutodetectionV6"], "# if"),
            ("ipv6", &["[\"${POD_CIDR_IPV6", "advertiseAddress: \"{{ ds.meta_data.node_ipv6", "podCidr: \"\""], "ipv4"),
            ("cilium,no-kube-proxy", &["skip-kube-proxy", "[addon/kube-proxy]", "kubeProxyReplacement"], "ipv6"),
        ] {
            let text = built_in(Some(flavors), false).unwrap();
            assert!(present.iter().all(|it| text.contains(it)) && !text.contains(absent), "{flavors}: {text}");
        }
    }

    #[test]
    fn charts_suit_the_kubernetes_version() {
        let for_version = |version: &str| {
            let version = version.parse().unwrap();
            render(&Request { flavors: Some("calico,flux"), kubernetes_version: Some(&version), ..Default::default() })
                .unwrap()
        };
        let has =
            |text: String| ["FLUX_VERSION:=2.16.4", "CALICO_VERSION:=v3.30.7", "-cni-crds"].map(|it| text.contains(it));
        assert_eq!(["1.31.4", "1.36.0"].map(for_version).map(has), [[true, true, false], [false, false, true]]);
        let has_crd_chart = |version| {
            let request = Request { flavors: Some("calico"), calico_version: Some(version), ..Default::default() };
            render(&request).unwrap().contains("-cni-crds")
        };
        assert_eq!(["v3.31.7", "3.32.0"].map(has_crd_chart), [false, true]);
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
        for (flavors, cause) in [
            ("cilium,no-cni", "exclude"),
            ("weave", "its flavors are"),
            ("ipv6,dual-stack", "exclude"),
            ("no-kube-proxy", "choose the CNI cilium"),
            ("kube-vip", "--virtual-ip"),
        ] {
            assert!(built_in(Some(flavors), false).unwrap_err().to_string().contains(cause), "{flavors}");
        }
    }
}
