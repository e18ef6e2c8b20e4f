//! A VM's network adapters and disks.

use rudderpost_api::core::AddressType;
use rudderpost_vm::http::Method;
use rudderpost_vm::xml::Element;
use rudderpost_vm::{Fault, Result, Vm};

use crate::api::MachineSettings;
use crate::client::Client;

/// Begins a VM's comment, which lists the disks that came with it.
const OWN_DISKS: &str = "rudderpost-disks:";
/// A VM's comment until its disks are recorded.
pub const NEW: &str = "rudderpost-new";

pub async fn cluster_id(client: &Client, settings: &MachineSettings) -> Result<String> {
    let id = client.named("cluster", &settings.cluster).await?.map(|cluster| cluster.attribute("id").to_owned());
    id.ok_or_else(|| Fault::refused(format!("oVirt has no cluster {}", settings.cluster)))
}

/// Returns IDs. Every data centre has a profile `ovirtmgmt`, so a name counts only among the cluster's networks.
pub async fn profiles(client: &Client, cluster: &str, settings: &MachineSettings) -> Result<Vec<String>> {
    if settings.network_profiles.is_empty() {
        return Ok(Vec::new());
    }
    let networks = client.list("network", &["clusters", cluster, "networks"], None).await?;
    let mut all = client.list("vnic_profile", &["vnicprofiles"], None).await?;
    all.retain(|it| {
        networks.iter().any(|network| Some(network.attribute("id")) == it.at("network").map(|it| it.attribute("id")))
    });
    let resolve = |name: &String| {
        let mut found = all.iter().filter(|it| it.text_at("name") == name || it.attribute("id") == name);
        Err(Fault::refused(match (found.next(), found.next()) {
            (Some(one), None) => return Ok(one.attribute("id").to_owned()),
            (None, _) => format!("no network of oVirt cluster {} has a vNIC profile {name}", settings.cluster),
            _ => format!("several oVirt vNIC profiles are named {name}; use the ID instead"),
        }))
    };
    settings.network_profiles.iter().map(resolve).collect()
}

/// Gives the VM `nic1`, `nic2` and so on, and no others.
pub async fn connect(client: &Client, vm: &str, profiles: &[String]) -> Result<()> {
    let wanted: Vec<_> = profiles.iter().enumerate().map(|(index, id)| (format!("nic{}", index + 1), id)).collect();
    let present = client.list("nic", &["vms", vm, "nics"], None).await?;
    let is = |nic: &Element, (name, profile): &(String, &String)| {
        nic.text_at("name") == name && nic.at("vnic_profile").is_some_and(|it| it.attribute("id") == *profile)
    };
    for nic in present.iter().filter(|nic| !wanted.iter().any(|wanted| is(nic, wanted))) {
        client.call(Method::DELETE, &["vms", vm, "nics", nic.attribute("id")], &[], None).await?;
    }
    for (name, profile) in wanted.iter().filter(|wanted| !present.iter().any(|nic| is(nic, wanted))) {
        let nic =
            Element::new("nic").leaf("name", name).with([Element::new("vnic_profile").with_attribute("id", profile)]);
        client.call(Method::POST, &["vms", vm, "nics"], &[], Some(&nic)).await?;
    }
    Ok(())
}

/// The guest agent also reports the guest's own devices, such as those of the pod network.
pub async fn add_addresses(client: &Client, vm: &mut Vm) -> Result<()> {
    let nics = client.list("nic", &["vms", &vm.id, "nics"], None).await?;
    let devices = client.list("reported_device", &["vms", &vm.id, "reporteddevices"], None).await?;
    let is_adapter = |it: &&Element| {
        nics.iter().any(|nic| nic.text_at("mac/address").eq_ignore_ascii_case(it.text_at("mac/address")))
    };
    for ip in devices.iter().filter(is_adapter).filter_map(|device| device.at("ips")).flat_map(|ips| ips.all("ip")) {
        vm.add_address(AddressType::InternalIP, ip.text_at("address"));
    }
    Ok(())
}

async fn attachments(client: &Client, vm: &str) -> Result<Vec<Element>> {
    client.list("disk_attachment", &["vms", vm, "diskattachments"], None).await
}

pub async fn record_disks(client: &Client, vm: &str) -> Result<()> {
    if !client.call(Method::GET, &["vms", vm], &[], None).await?.xml()?.text_at("comment").starts_with(OWN_DISKS) {
        let disks: Vec<_> = attachments(client, vm).await?.iter().map(|it| it.attribute("id").to_owned()).collect();
        let change = Element::new("vm").leaf("comment", format!("{OWN_DISKS}{}", disks.join(",")));
        client.call(Method::PUT, &["vms", vm], &[], Some(&change)).await?;
    }
    Ok(())
}

/// Removing a VM removes every disk that it has, persistent volumes too. If the record is gone, only a disk that it
/// boots from is taken for its own.
pub async fn detach_foreign_disks(client: &Client, vm: &str) -> Result<()> {
    let found = client.call(Method::GET, &["vms", vm], &[], None).await?.xml()?;
    let is_own = |attachment: &Element| match found.text_at("comment").strip_prefix(OWN_DISKS) {
        Some(own) => own.split(',').any(|id| id == attachment.attribute("id")),
        None => found.text_at("comment") == NEW || attachment.text_at("bootable") == "true",
    };
    for attachment in attachments(client, vm).await? {
        if !is_own(&attachment) {
            let path = ["vms", vm, "diskattachments", attachment.attribute("id")];
            client.call(Method::DELETE, &path, &[("detach_only", "true")], None).await?;
        }
    }
    Ok(())
}
