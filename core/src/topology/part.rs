//! The parts of a topology, each with what the class and the Cluster say of it.

use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::topology::{
    DEPLOYMENT_NAME, DeploymentTopology, GroupSettings, POOL_NAME, PoolTopology, Topology, WorkerSettings,
};
use rudderpost_api::core::{ClassNaming, ClusterClassSpec, DeploymentClass, GroupDefaults, PoolClass, WorkerClass};
use rudderpost_api::meta::{ObjectRef, VersionedRef, group_of};
use rudderpost_class::Place;
use serde::Deserialize;

#[derive(Clone, Copy)]
pub enum Part<'a> {
    Infrastructure,
    ControlPlane,
    Deployment(&'a DeploymentTopology, &'a DeploymentClass),
    Pool(&'a PoolTopology, &'a PoolClass),
}

/// Something for a part's bootstrap data and for its servers, in this order.
pub type Slots<T> = [Option<T>; 2];

impl<'a> Part<'a> {
    /// In the order in which they are written.
    pub fn all(topology: &'a Topology, class: &'a ClusterClassSpec) -> Result<Vec<Self>, String> {
        fn find<'c, C>(
            entry: &WorkerSettings,
            list: &str,
            all: &'c [C],
            worker: fn(&C) -> &WorkerClass,
        ) -> Result<&'c C, String> {
            all.iter().find(|it| worker(it).class == entry.class).ok_or_else(|| {
                let known = Vec::from_iter(all.iter().map(|it| &*worker(it).class)).join(", ");
                let WorkerSettings { name, class, .. } = entry;
                format!("spec.topology.workers.{list}[{name}].class: the ClusterClass has no worker class {class}; it has: {known}")
            })
        }
        let mut all = vec![Self::Infrastructure, Self::ControlPlane];
        for entry in topology.deployments() {
            all.push(Self::Deployment(
                entry,
                find(&entry.worker, "machineDeployments", class.deployments(), |it| &it.worker)?,
            ));
        }
        for entry in topology.pools() {
            all.push(Self::Pool(entry, find(&entry.worker, "machinePools", class.pools(), |it| &it.worker)?));
        }
        Ok(all)
    }

    pub fn workers(&self) -> Option<(&'a WorkerSettings, &'a WorkerClass)> {
        match self {
            Self::Deployment(entry, class) => Some((&entry.worker, &class.worker)),
            Self::Pool(entry, class) => Some((&entry.worker, &class.worker)),
            _ => None,
        }
    }

    /// Its key in `builtin`, and in naming templates.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Infrastructure => "infrastructure",
            Self::ControlPlane => "controlPlane",
            Self::Deployment(..) => "machineDeployment",
            Self::Pool(..) => "machinePool",
        }
    }

    /// Its path below `spec.topology`. Names and digests follow from it, so it never changes.
    pub fn path(&self) -> String {
        self.workers().map_or(self.key().into(), |(entry, _)| format!("workers.{}s[{}]", self.key(), entry.name))
    }

    /// For workers: their kind, and the label that has their name in the topology.
    pub fn kind_and_label(&self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Deployment(..) => Some(("MachineDeployment", DEPLOYMENT_NAME)),
            Self::Pool(..) => Some(("MachinePool", POOL_NAME)),
            _ => None,
        }
    }

    pub fn place(&self) -> Place<'a> {
        match self {
            Self::Infrastructure => Place::Infrastructure,
            Self::ControlPlane => Place::ControlPlane,
            Self::Deployment(_, class) => Place::Deployment(&class.worker.class),
            Self::Pool(_, class) => Place::Pool(&class.worker.class),
        }
    }

    pub fn settings(&self, topology: &'a Topology) -> Option<&'a GroupSettings> {
        match self {
            Self::ControlPlane => topology.control_plane.as_ref().map(|it| &it.settings),
            _ => self.workers().map(|(entry, _)| &entry.settings),
        }
    }

    pub fn defaults(&self, class: &'a ClusterClassSpec) -> Option<&'a GroupDefaults> {
        match self {
            Self::ControlPlane => Some(&class.control_plane.defaults),
            _ => self.workers().map(|(_, class)| &class.defaults),
        }
    }

    pub fn naming(&self, class: &'a ClusterClassSpec) -> Option<&'a ClassNaming> {
        self.defaults(class).map_or(&class.infrastructure.naming, |it| &it.naming).as_ref()
    }

    /// The template of its own object. Workers have none.
    pub fn template(&self, class: &'a ClusterClassSpec) -> Option<&'a VersionedRef> {
        match self {
            Self::Infrastructure => Some(&class.infrastructure.template_ref),
            Self::ControlPlane => Some(&class.control_plane.template_ref),
            _ => None,
        }
    }

    pub fn slots(&self, class: &'a ClusterClassSpec) -> Slots<&'a VersionedRef> {
        let templates = match self {
            Self::ControlPlane => [None, class.control_plane.machine_infrastructure.as_ref()],
            _ => self.workers().map_or([None; 2], |(_, class)| [Some(&class.bootstrap), Some(&class.infrastructure)]),
        };
        templates.map(|it| Some(&it?.template_ref))
    }
}

/// What a control plane, a MachineDeployment or a MachinePool refers to, under either contract.
pub fn slots_of(object: &ProviderObject) -> Slots<ObjectRef> {
    let at = |pointer: &str| {
        let json = object.object.data.pointer(pointer)?;
        let group = json["apiGroup"].as_str().or(json["apiVersion"].as_str().map(group_of))?;
        let [kind, name] = ["kind", "name"].map(|key| String::deserialize(&json[key]).ok());
        Some(ObjectRef { api_group: group.into(), kind: kind?, name: name? })
    };
    let servers = ["template/spec", "machineTemplate/spec", "machineTemplate"];
    [
        at("/spec/template/spec/bootstrap/configRef"),
        servers.iter().find_map(|it| at(&format!("/spec/{it}/infrastructureRef"))),
    ]
}
