//! From the paths in a spec to vCenter's objects.

use rudderpost_vm::xml::Element;
use rudderpost_vm::{Fault, Result};

use crate::VSphere;
use crate::api::MachineSettings;
use crate::soap::{Receiver, argument};

impl VSphere {
    /// `root` is the datacenter's folder for the kind.
    pub fn path(&self, root: &str, path: &str) -> String {
        let datacenter = self.datacenter.trim_matches('/');
        let whole = if path.starts_with('/') { path.to_owned() } else { format!("/{datacenter}/{root}/{path}") };
        whole.trim_end_matches('/').to_owned()
    }

    pub fn folder_path(&self, settings: &MachineSettings) -> String {
        self.path("vm", settings.folder.as_deref().unwrap_or_default())
    }

    pub async fn at_path(&self, path: &str) -> Result<Option<Element>> {
        let call = Element::new("FindByInventoryPath").leaf("inventoryPath", path.trim_start_matches('/'));
        self.client.call(Receiver::Service("searchIndex"), call).await
    }

    /// It must be of one of the `types`.
    pub async fn resolve(&self, path: &str, types: &[&str]) -> Result<Element> {
        let found = self.at_path(path).await?.filter(|object| types.contains(&object.attribute("type")));
        found.ok_or_else(|| Fault::refused(format!("vSphere has no {} at {path} that this account can see", types[0])))
    }

    pub async fn resource_pool(&self, settings: &MachineSettings) -> Result<Element> {
        let path = self.path("host", &settings.resource_pool);
        let found = self.resolve(&path, &["ResourcePool", "ClusterComputeResource", "ComputeResource"]).await?;
        match found.attribute("type") {
            "ResourcePool" => Ok(found),
            _ => self.resolve(&format!("{path}/Resources"), &["ResourcePool"]).await,
        }
    }

    /// What connects an adapter to each of the networks.
    pub async fn backings(&self, settings: &MachineSettings) -> Result<Vec<Element>> {
        let mut backings = Vec::new();
        for wanted in &settings.networks {
            let path = self.path("network", &wanted.name);
            let network = self.resolve(&path, &["Network", "DistributedVirtualPortgroup", "OpaqueNetwork"]).await?;
            backings.push(self.backing(&network).await?);
        }
        Ok(backings)
    }

    async fn backing(&self, network: &Element) -> Result<Element> {
        let backing = |type_| {
            Element::new("backing").with_attribute("xsi:type", &format!("VirtualEthernetCard{type_}BackingInfo"))
        };
        Ok(match network.attribute("type") {
            "DistributedVirtualPortgroup" => {
                let switch_path = "config.distributedVirtualSwitch";
                let group = self.read(network, &["key", switch_path]).await?;
                let switch = self.read(&group.at(switch_path).cloned().unwrap_or_default(), &["uuid"]).await?;
                let port = Element::new("port").leaf("switchUuid", switch.text_at("uuid"));
                backing("DistributedVirtualPort").with([port.leaf("portgroupKey", group.text_at("key"))])
            }
            "OpaqueNetwork" => {
                let found = self.read(network, &["summary"]).await?;
                let fields = ["opaqueNetworkId", "opaqueNetworkType"];
                fields
                    .iter()
                    .fold(backing("OpaqueNetwork"), |it, name| it.leaf(name, found.text_at(&format!("summary/{name}"))))
            }
            _ => {
                let name = self.read(network, &["name"]).await?;
                backing("Network").leaf("deviceName", name.text_at("name")).with([argument("network", network)])
            }
        })
    }

    /// The properties of an object that has just been found.
    pub async fn read(&self, object: &Element, paths: &[&str]) -> Result<Element> {
        let gone = || Fault::unavailable(format!("{} was removed from vSphere while it was being read", object.text));
        self.client.properties(object, paths).await?.ok_or_else(gone)
    }
}
