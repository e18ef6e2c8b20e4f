//! Reads a class with its templates, and all that has been made of them for one Cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use rudderpost_api::contract::{Contract, ProviderObject};
use rudderpost_api::core::topology::{OWNED, Topology, class_revision};
use rudderpost_api::core::{Cluster, ClusterClass, MachineHealthCheck};
use rudderpost_api::meta::{ObjectRef, VersionedRef, group_of};
use rudderpost_api::{MetaExt, group};
use rudderpost_runtime::{NewObject, Object, Result, View};

use super::part::{Part, slots_of};
use super::record::Record;
use crate::members::Members;

/// A class, and those of its templates that exist.
pub struct ClassSources {
    pub class: Arc<ClusterClass>,
    pub templates: BTreeMap<VersionedRef, ProviderObject>,
    /// Why the first of the others cannot be read.
    pub fault: Option<String>,
}

impl ClassSources {
    pub async fn observe(class: Arc<ClusterClass>, view: &View) -> Self {
        let (mut templates, mut fault) = (BTreeMap::new(), None);
        for reference in class.spec.template_refs() {
            match view.versioned(&reference.unversioned(), reference.version()).await {
                Ok(Some(template)) => drop(templates.insert(reference.clone(), template)),
                Ok(None) => {
                    fault = fault.or(Some(format!("{reference} does not exist. Create it, or correct the reference")))
                }
                Err(error) => fault = fault.or(Some(error.to_string())),
            }
        }
        Self { class, templates, fault }
    }

    pub fn revision(&self) -> String {
        class_revision([&self.class.metadata].into_iter().chain(self.templates.values().map(ProviderObject::metadata)))
    }
}

pub struct Observed<'a> {
    pub cluster: &'a Cluster,
    pub topology: &'a Topology,
    pub sources: &'a ClassSources,
    pub members: &'a Members,
    pub record: Record,
    /// All that the record lists, that the Cluster refers to, directly or not, or that is in its name.
    pub objects: BTreeMap<ObjectRef, ProviderObject>,
}

impl Observed<'_> {
    pub async fn read_objects(&mut self, view: &View) -> Result<()> {
        fn erased<K: Object>(object: &Arc<K>) -> (ObjectRef, ProviderObject) {
            let NewObject { resource, object } = NewObject::of(&**object);
            let object = ProviderObject::new(resource, Contract::V1Beta2, object);
            (object.reference(), object)
        }
        self.objects.extend(self.members.deployments.iter().map(erased).chain(self.members.pools.iter().map(erased)));
        let own = [&self.cluster.spec.infrastructure_ref, &self.cluster.spec.control_plane_ref];
        self.read(view, own.into_iter().flatten().cloned().collect()).await?;
        let referred = self.objects.values().flat_map(slots_of).flatten();
        self.read(view, referred.chain(self.record.objects.keys().cloned()).collect()).await?;
        self.objects.extend(view.list::<MachineHealthCheck>(self.cluster.name()).await?.iter().map(erased));
        Ok(())
    }

    /// Each at the API version that the class writes.
    async fn read(&mut self, view: &View, references: Vec<ObjectRef>) -> Result<()> {
        for reference in references {
            if reference.api_group == group::CORE || self.objects.contains_key(&reference) {
                continue;
            }
            let is_its_kind = |it: &&VersionedRef| {
                group_of(&it.api_version) == reference.api_group
                    && [Some(&*it.kind), it.kind.strip_suffix("Template")].contains(&Some(&reference.kind))
            };
            let found = match self.sources.templates.keys().find(is_its_kind) {
                Some(template) => view.versioned(&reference, template.version()).await?,
                None => view.provider(&reference).await?,
            };
            self.objects.extend(found.map(|object| (reference, object)));
        }
        Ok(())
    }

    /// A part's own object. Workers that no topology has made are found by their name.
    pub fn object_of(&self, part: &Part) -> Result<Option<&ProviderObject>, String> {
        let Some(((kind, label), (entry, _))) = part.kind_and_label().zip(part.workers()) else {
            return Ok(self.reference_of(part).and_then(|it| self.objects.get(it)));
        };
        let all = || self.objects.values().filter(|it| it.resource.kind == kind && it.resource.group == group::CORE);
        let mut labelled =
            all().filter(|it| it.object.label(OWNED).is_some() && it.object.label(label) == Some(&entry.name));
        let named = |name: &str| all().find(|it| it.object.label(OWNED).is_none() && it.object.name() == name);
        match (labelled.next(), labelled.next()) {
            (Some(first), Some(second)) => {
                let [first, second] = [first, second].map(ProviderObject::reference);
                Err(format!("{first} and {second} both have the label {label}={}. Take it off one of them", entry.name))
            }
            (found, _) => {
                Ok(found.or_else(|| named(&format!("{}-{}", self.cluster.name(), entry.name)).or(named(&entry.name))))
            }
        }
    }

    pub fn reference_of(&self, part: &Part) -> Option<&ObjectRef> {
        match part {
            Part::Infrastructure => self.cluster.spec.infrastructure_ref.as_ref(),
            Part::ControlPlane => self.cluster.spec.control_plane_ref.as_ref(),
            _ => None,
        }
    }

    /// Whether an object is the user's own, which no topology has begun to write.
    pub fn is_foreign(&self, object: &ProviderObject) -> bool {
        object.object.label(OWNED).is_none() && !self.record.objects.contains_key(&object.reference())
    }
}
