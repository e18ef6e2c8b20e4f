//! The clouds' templates: what all have in common, and each one's own objects.

use anyhow::{Result, bail};

use super::flavors::{Chosen, for_endpoint, template};

/// What the flags say of the endpoint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Endpoint {
    Unset,
    VirtualIp,
    Given,
}

/// `None` if `name` is no cloud's.
pub fn built_in(name: &str, flavors: Option<&str>, endpoint: Endpoint) -> Result<Option<String>> {
    let (kind, own, known): (_, _, &[_]) = match name {
        "openstack" => ("OpenStack", template!("clouds/openstack"), &["ccm", "boot-volume"]),
        "vsphere" => ("VSphere", template!("clouds/vsphere"), &["ccm", "address-range"]),
        "yandex" => ("Yandex", template!("clouds/yandex"), &["ccm", "reserved-address"]),
        "ovirt" => ("OVirt", template!("clouds/ovirt"), &["ccm"]),
        _ => return Ok(None),
    };
    let mut chosen = Chosen::parse(flavors, name, known)?;
    let switch = match (endpoint, name == "yandex") {
        (Endpoint::Given, _) if chosen.0.contains(&"reserved-address") => {
            bail!(
                "the flavor reserved-address is for the load balancer that --control-plane-endpoint takes the place of"
            )
        }
        (Endpoint::Given, _) => "own-endpoint",
        (Endpoint::Unset, true) => "load-balancer",
        (Endpoint::VirtualIp, false) => "virtual-ip",
        (Endpoint::VirtualIp, true) => {
            bail!(
                "Yandex Cloud's networks move no address; leave --virtual-ip out, and the cluster gets a load balancer"
            )
        }
        (Endpoint::Unset, false) => bail!(
            "the endpoint has to outlast each VM; pass --virtual-ip with a free address on the VMs' network, or \
             --control-plane-endpoint with your load balancer's"
        ),
    };
    chosen.0.push(switch);
    let (cluster, machines) = own.split_at(own.rfind("---\n").unwrap_or_default());
    let machines = ["control-plane", "md-0"].map(|role| machines.replace("ROLE", role)).concat();
    let common = template!("clouds/common").replace("CLOUD", kind);
    let common = match endpoint {
        Endpoint::VirtualIp => for_endpoint(&common, template!("flavors/kube-vip")),
        Endpoint::Unset => for_endpoint(&common, template!("clouds/local-endpoint")),
        Endpoint::Given => common,
    };
    let whole = [&common, "---\n", cluster, &machines].concat();
    let kept = whole.lines().filter_map(|line| match line.split_once(" # if ") {
        Some((line, switch)) => chosen.0.contains(&switch).then_some(line),
        None => Some(line),
    });
    Ok(Some(kept.flat_map(|line| [line, "\n"]).collect::<String>() + &chosen.addons()?))
}
