//! The changes that take a clone to its first boot, and a VM to its deletion. Each is one atomic reconfiguration, which
//! also records how far the VM has come.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use rudderpost_vm::xml::Element;
use rudderpost_vm::{Fault, Result, user_data};
use serde_json::{Map, Value, json};

use crate::api::MachineSettings;

pub const STAGE: &str = "rudderpost.stage";
pub const CLONED: &str = "cloned";
pub const SIZED: &str = "sized";
pub const CONFIGURED: &str = "configured";
/// The keys of the disks that came with the clone.
const OWN_DISKS: &str = "rudderpost.disks";
const MAX_GUESTINFO: usize = 65536;

/// A VM's configuration, as read.
pub struct Config(pub Element);

pub fn setting(key: &str, value: &str) -> Element {
    let value = Element::new("value").with_attribute("xsi:type", "xsd:string").with_text(value);
    Element::new("extraConfig").leaf("key", key).with([value])
}

pub fn packed(data: &str) -> Result<String> {
    user_data::packed(data, MAX_GUESTINFO)
}

/// With no `fileOperation`, a disk that is removed keeps its file.
fn change(operation: &str, device: &Element) -> Element {
    Element::new("deviceChange").leaf("operation", operation).with([device.renamed("device")])
}

impl Config {
    pub const PATHS: &[&str] = &["config.changeVersion", "config.extraConfig", "config.hardware.device"];

    pub fn setting(&self, key: &str) -> Option<&str> {
        let all = self.0.at("config.extraConfig")?.children.iter();
        all.filter(|it| it.text_at("key") == key).map(|it| it.text_at("value")).next_back()
    }

    fn devices(&self, is_wanted: impl Fn(&Element) -> bool) -> Vec<&Element> {
        let all = self.0.at("config.hardware.device").into_iter().flat_map(|devices| &devices.children);
        let mut devices: Vec<_> = all.filter(|device| is_wanted(device)).collect();
        devices.sort_by_key(|device| device.text_at("key").parse::<i32>().ok());
        devices
    }

    fn disks(&self) -> Vec<&Element> {
        self.devices(|device| device.attribute("xsi:type") == "VirtualDisk")
    }

    fn adapters(&self) -> Vec<&Element> {
        self.devices(|device| device.at("addressType").or(device.at("macAddress")).is_some())
    }

    /// vCenter refuses it if the VM has changed since, as by the same request from a manager that has died.
    fn spec(&self) -> Element {
        Element::new("spec")
            .with(self.0.at("config.changeVersion").map(|it| Element::new("changeVersion").with_text(&it.text)))
    }

    pub fn hardware_spec(&self, settings: &MachineSettings, backings: Vec<Element>) -> Result<Element> {
        let adapter = |(index, backing)| {
            let flags = [("startConnected", true), ("allowGuestControl", true), ("connected", false)];
            let connectable = flags.iter().fold(Element::new("connectable"), |it, (name, value)| it.leaf(name, value));
            let adapter =
                Element::new("").with_attribute("xsi:type", "VirtualVmxnet3").leaf("key", format!("-{}", 100 + index));
            change("add", &adapter.with([backing, connectable]).leaf("addressType", "generated"))
        };
        let disks: Vec<_> = self.disks().iter().map(|disk| disk.text_at("key")).collect();
        let spec = self.spec().leaf("numCPUs", settings.cpus());
        let spec = spec
            .leaf("numCoresPerSocket", settings.cores_per_socket.unwrap_or(1))
            .leaf("memoryMB", settings.memory_mib);
        Ok(spec
            .with(self.adapters().into_iter().map(|old| change("remove", old)))
            .with(backings.into_iter().enumerate().map(adapter))
            .with(self.disk_resize(settings)?)
            // The first is for the CSI driver.
            .with([setting("disk.enableUUID", "TRUE"), setting(OWN_DISKS, &disks.join(",")), setting(STAGE, SIZED)])
            // cloud-init would prefer an appliance's own properties to guestinfo.
            .leaf("vAppConfigRemoved", true))
    }

    pub fn disk_resize(&self, settings: &MachineSettings) -> Result<Option<Element>> {
        let Some(wanted) = settings.disk_gib.map(|size| i64::from(size) << 20) else { return Ok(None) };
        let disk = self.disks().first().copied().cloned();
        let mut disk = disk.ok_or_else(|| Fault::settings("the vSphere template has no disk; use another"))?;
        let present = disk.text_at("capacityInKB").parse::<i64>().unwrap_or_default();
        if present > wanted {
            let size = present.unsigned_abs().div_ceil(1 << 20);
            return Err(Fault::settings(format!(
                "a disk cannot shrink; set diskGiB to at least {size}, the disk's size in the vSphere template"
            )));
        }
        for field in &mut disk.children {
            match field.name.as_str() {
                "capacityInKB" => field.text = wanted.to_string(),
                "capacityInBytes" => field.text = (wanted << 10).to_string(),
                _ => {}
            }
        }
        Ok((present < wanted).then(|| change("edit", &disk)))
    }

    /// It needs the adapters' addresses, which exist only after [`Self::hardware_spec`].
    pub fn guestinfo(
        &self,
        name: &str,
        settings: &MachineSettings,
        addresses: &[IpAddr],
        data: &str,
    ) -> Result<Element> {
        let (adapters, mut addresses, mut ethernets) = (self.adapters(), addresses.iter(), Map::new());
        let changed = || Fault::settings("the VM's adapters or IP addresses have been changed; delete the Machine");
        for (index, network) in settings.networks.iter().enumerate() {
            let mac = adapters.get(index).ok_or_else(changed)?.text_at("macAddress");
            let mut ethernet = json!({"match": {"macaddress": mac}, "set-name": format!("eth{index}"), "dhcp4": network.range.is_none()});
            if let Some(range) = &network.range {
                let address = addresses.next().ok_or_else(changed)?;
                ethernet["addresses"] = json!([format!("{address}/{}", range.prefix)]);
                if let Some(gateway) = &range.gateway {
                    ethernet["routes"] =
                        json!([{"to": if address.is_ipv4() { "0.0.0.0/0" } else { "::/0" }, "via": gateway}]);
                }
            }
            if !network.nameservers.is_empty() {
                ethernet["nameservers"] = json!({"addresses": network.nameservers});
            }
            ethernets.insert(format!("eth{index}"), ethernet);
        }
        let network = json!({"version": 2, "ethernets": Value::Object(ethernets)});
        // cloud-init blanks the bootstrap data once it has read it, since any process in the guest could read it too.
        let metadata = json!({"instance-id": name, "local-hostname": name, "network": network, "redact": ["userdata"]});
        Ok(self.spec().with([
            setting("guestinfo.metadata", &BASE64_STANDARD.encode(metadata.to_string())),
            setting("guestinfo.metadata.encoding", "base64"),
            setting("guestinfo.userdata", &packed(data)?),
            setting("guestinfo.userdata.encoding", "gzip+base64"),
            setting(STAGE, CONFIGURED),
        ]))
    }

    /// Destroying a VM destroys every disk that it has, persistent volumes too. `None` if it has only its own. If
    /// the record is gone, only the first disk counts as its own.
    pub fn detach_spec(&self) -> Option<Element> {
        let mut foreign = Some(self.disks()).filter(|_| self.setting(STAGE) != Some(CLONED))?;
        let own = self.setting(OWN_DISKS).unwrap_or(foreign.first()?.text_at("key"));
        foreign.retain(|disk| own.split(',').all(|key| key != disk.text_at("key")));
        (!foreign.is_empty()).then(|| self.spec().with(foreign.into_iter().map(|disk| change("remove", disk))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_disks_that_came_with_the_clone_are_destroyed() {
        let detached = |settings: &[(&str, &str)]| {
            let disk = |key| Element::new("device").with_attribute("xsi:type", "VirtualDisk").leaf("key", key);
            let config = Config(Element::new("").with([
                Element::new("config.hardware.device").with([2002, 2000, 2001].map(disk)),
                Element::new("config.extraConfig").with(settings.iter().map(|(key, value)| setting(key, value))),
            ]));
            let spec = config.detach_spec().unwrap_or_default();
            spec.all("deviceChange").map(|it| it.text_at("device/key")).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(detached(&[(STAGE, CLONED), (OWN_DISKS, "2000")]), "");
        assert_eq!(detached(&[(STAGE, CONFIGURED), (OWN_DISKS, "2000,2002")]), "2001");
        assert_eq!(detached(&[]), "2001 2002");
    }
}
