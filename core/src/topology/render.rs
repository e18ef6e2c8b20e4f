//! The objects of one part, from the class's templates and patches. Nothing here looks at what exists.

use kube::core::ApiResource;
use rudderpost_api::annotations::{CLONED_FROM_GROUP_KIND, CLONED_FROM_NAME, ORIGINAL_UID};
use rudderpost_api::bootstrap::{KubeadmConfig, KubeadmConfigTemplate};
use rudderpost_api::contract::{self, Contract};
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::topology::{DEFER_UPGRADE, HOLD_UPGRADE_SEQUENCE, OWNED, Topology, UPGRADE_STEP};
use rudderpost_api::core::{Cluster, MachineDeployment, MachineHealthCheck, MachinePool};
use rudderpost_api::crd::first_pruned_field;
use rudderpost_api::meta::{ObjectRef, TemplateMetadata, VersionedRef};
use rudderpost_api::{KubernetesVersion, MetaExt, labels};
use rudderpost_class::Patches;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::observe::ClassSources;
use super::part::{Part, Slots};
use super::{fields, settings};

/// Annotations that describe one object, and no copy of it.
const NOT_COPIED: [&str; 3] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "cluster.x-k8s.io/conversion-data",
    "argocd.argoproj.io/tracking-id",
];
const OWN_PREFIX: &str = "rudderpost.cluster.x-k8s.io/";

/// An object as the topology asks for it.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub resource: ApiResource,
    pub name: String,
    pub metadata: TemplateMetadata,
    pub spec: Value,
    /// The pointer to the part of `spec` that is never changed. A new copy of the object gets the change instead.
    pub fixed: Option<&'static str>,
}

impl Wanted {
    pub fn reference(&self) -> ObjectRef {
        ObjectRef { api_group: self.resource.group.clone(), kind: self.resource.kind.clone(), name: self.name.clone() }
    }

    /// Without nulls, which a patch cannot write.
    pub fn body(&self) -> Value {
        let mut body = json!({"metadata": {"labels": self.metadata.labels, "annotations": self.metadata.annotations}, "spec": self.spec});
        fields::remove_all(&mut body, Value::is_null);
        body
    }
}

#[derive(Clone, Default)]
pub struct Names {
    pub own: String,
    pub slots: [String; 2],
}

pub struct Rendered {
    pub own: Wanted,
    pub slots: Slots<Wanted>,
    pub health_check: Option<Wanted>,
}

pub struct Renderer<'a> {
    pub cluster: &'a Cluster,
    pub topology: &'a Topology,
    pub sources: &'a ClassSources,
    pub patches: &'a Patches,
    pub part: Part<'a>,
    /// With the part's overrides.
    pub variables: Map<String, Value>,
}

/// A move or a restore gives the Cluster another UID, which must not change what is made for it.
pub fn lasting_uid(cluster: &Cluster) -> &str {
    cluster.annotation(ORIGINAL_UID).or(cluster.metadata.uid.as_deref()).unwrap_or_default()
}

impl Renderer<'_> {
    pub fn render(&self, names: &Names, version: &KubernetesVersion) -> Result<Rendered, String> {
        let class = &self.sources.class.spec;
        let mut inputs = Value::Object(self.variables.clone());
        inputs["builtin"] = self.builtin(names, version);
        let mut slots = [None, None];
        for (index, template) in self.part.slots(class).into_iter().enumerate() {
            let Some(template) = template else { continue };
            let name = &names.slots[index];
            slots[index] = Some(tidied(match self.part {
                Part::Pool(..) => {
                    Wanted { fixed: (index == 0).then_some(""), ..self.instance(template, name, &inputs)? }
                }
                _ => self.copy(template, name, &inputs)?,
            })?);
        }
        let metadata = self.group_metadata();
        let mut own = match (self.part.template(class), self.part) {
            (Some(template), _) => self.instance(template, &names.own, &inputs)?,
            (None, Part::Pool(..)) => self.core_object::<MachinePool>(&names.own, json!({})),
            (None, _) => self.core_object::<MachineDeployment>(&names.own, json!({})),
        };
        overlay(&mut own.metadata, metadata.clone());
        let contract = self.part.template(class).map_or(Contract::V1Beta2, |it| self.sources.templates[it].contract);
        settings::apply(&mut own.spec, self, &settings::Computed { contract, version, metadata, slots: &slots })?;
        let health_check =
            settings::health_check(self)?.map(|spec| self.core_object::<MachineHealthCheck>(&names.own, spec));
        Ok(Rendered { own: tidied(own)?, slots, health_check })
    }

    fn core_object<K: kube::Resource<DynamicType = ()>>(&self, name: &str, spec: Value) -> Wanted {
        let labels = [(labels::CLUSTER_NAME.into(), self.cluster.name().into()), (OWNED.into(), String::new())].into();
        let metadata = TemplateMetadata { labels, ..Default::default() };
        Wanted { resource: ApiResource::erase::<K>(&()), name: name.into(), metadata, spec, fixed: None }
    }

    /// The labels by which the part's objects are found.
    pub fn own_labels(&self) -> TemplateMetadata {
        let mut all = TemplateMetadata::default();
        all.labels.extend([(labels::CLUSTER_NAME.into(), self.cluster.name().into()), (OWNED.into(), String::new())]);
        let workers = self.part.kind_and_label().zip(self.part.workers());
        all.labels.extend(workers.map(|((_, label), (entry, _))| (label.into(), entry.name.clone())));
        all
    }

    /// For the part's own object and its Machines.
    fn group_metadata(&self) -> TemplateMetadata {
        let mut all =
            self.part.defaults(&self.sources.class.spec).and_then(|it| it.metadata.clone()).unwrap_or_default();
        overlay(&mut all, self.part.settings(self.topology).and_then(|it| it.metadata.clone()).unwrap_or_default());
        overlay(&mut all, self.own_labels());
        all.annotations.retain(|key, _| key != DEFER_UPGRADE && key != HOLD_UPGRADE_SEQUENCE);
        all
    }

    fn patched(&self, reference: &VersionedRef, inputs: &Value) -> Result<Value, String> {
        let source = &self.sources.templates[reference].object;
        let metadata = json!({"labels": source.metadata.labels.clone().unwrap_or_default(), "annotations": source.metadata.annotations.clone().unwrap_or_default()});
        let mut template = json!({"metadata": metadata, "spec": source.data["spec"]});
        // Go's types give a template these, whether they are written or not, and patches count on them.
        if !template["spec"]["template"]["spec"].is_object() {
            fields::set(&mut template, "/spec/template/spec", json!({}));
        }
        let applied = self.patches.apply(&mut template, reference, self.part.place(), inputs);
        applied.map_err(|cause| format!("ClusterClass {}, {cause}", self.sources.class.name()))?;
        Ok(template)
    }

    fn made_from(
        &self,
        reference: &VersionedRef,
        made: ObjectRef,
        metadata: &Value,
        spec: Value,
    ) -> Result<Wanted, String> {
        let mut metadata = metadata.clone();
        fields::remove_all(&mut metadata, Value::is_null);
        let mut metadata = Option::<TemplateMetadata>::deserialize(metadata)
            .map_err(|_| {
                format!("a patch gives {reference} a label or an annotation that is no text. Put it in quotes")
            })?
            .unwrap_or_default();
        metadata.annotations.retain(|key, _| !NOT_COPIED.contains(&key.as_str()));
        metadata.annotations.insert(CLONED_FROM_NAME.into(), reference.name.clone());
        metadata.annotations.insert(CLONED_FROM_GROUP_KIND.into(), reference.unversioned().group_kind());
        // A GitOps tool would take a copy with its labels for a leftover of its own, and delete it.
        metadata.labels.retain(|key, _| {
            !key.contains("toolkit.fluxcd.io/") && key != rudderpost_api::core::protection::PART_LABEL
        });
        overlay(&mut metadata, self.own_labels());
        Ok(Wanted {
            resource: contract::resource(&made, reference.version()),
            name: made.name,
            metadata,
            spec,
            fixed: None,
        })
    }

    /// A template for this cluster alone.
    fn copy(&self, reference: &VersionedRef, name: &str, inputs: &Value) -> Result<Wanted, String> {
        let (mut template, made) =
            (self.patched(reference, inputs)?, ObjectRef { name: name.into(), ..reference.unversioned() });
        let spec = template["spec"].take();
        Ok(Wanted { fixed: Some("/template"), ..self.made_from(reference, made, &template["metadata"], spec)? })
    }

    /// The object that a template describes.
    fn instance(&self, reference: &VersionedRef, name: &str, inputs: &Value) -> Result<Wanted, String> {
        let template = &self.patched(reference, inputs)?["spec"]["template"];
        let mut spec = Value::Object(template["spec"].as_object().cloned().unwrap_or_default());
        // Its provider fills in what the template leaves empty.
        if let Some(Value::Object(endpoint)) = spec.get_mut("controlPlaneEndpoint") {
            endpoint.retain(|_, value| !fields::is_empty(value));
        }
        spec.as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|key, value| key != "controlPlaneEndpoint" || *value != json!({})));
        self.made_from(reference, reference.unversioned().clone_named(name), &template["metadata"], spec)
    }

    fn builtin(&self, names: &Names, version: &KubernetesVersion) -> Value {
        let (cluster, class) = (self.cluster, &self.topology.class_ref.name);
        let (namespace, network) = (&cluster.metadata.namespace, json!(cluster.spec.cluster_network));
        let mut metadata = TemplateMetadata {
            labels: cluster.metadata.labels.clone().unwrap_or_default(),
            annotations: cluster.metadata.annotations.clone().unwrap_or_default(),
        };
        for map in [&mut metadata.labels, &mut metadata.annotations] {
            map.retain(|key, _| {
                !key.starts_with(OWN_PREFIX) && key != UPGRADE_STEP && !NOT_COPIED.contains(&key.as_str())
            });
        }
        metadata.labels.extend([(labels::CLUSTER_NAME.into(), cluster.name().into()), (OWNED.into(), String::new())]);
        let mut all = json!({"cluster": {
            "name": cluster.name(),
            "namespace": namespace,
            "uid": lasting_uid(cluster),
            "metadata": metadata,
            "topology": {
                "version": self.topology.version.parse::<KubernetesVersion>().ok().map(|it| it.normalized()),
                "classRef": {"name": class, "namespace": namespace},
                "class": class,
                "classNamespace": namespace,
            },
            "network": network.is_object().then(|| json!({
                "serviceDomain": network["serviceDomain"],
                "services": network["services"]["cidrBlocks"],
                "pods": network["pods"]["cidrBlocks"],
            })),
        }});
        let [bootstrap, servers] = names.slots.each_ref().map(|name| json!({"name": name}));
        let replicas = self.part.settings(self.topology).and_then(|it| it.replicas);
        let mut own =
            json!({"name": names.own, "version": version, "replicas": replicas, "metadata": self.group_metadata()});
        if let Some((entry, _)) = self.part.workers() {
            (own["topologyName"], own["class"]) = (json!(entry.name), json!(entry.class));
            (own["bootstrap"], own["infrastructureRef"]) = (json!({"configRef": bootstrap}), servers);
        } else if self.part.slots(&self.sources.class.spec)[1].is_some() {
            own["machineTemplate"] = json!({"infrastructureRef": servers});
        }
        if !matches!(self.part, Part::Infrastructure) {
            all[self.part.key()] = own;
        }
        fields::remove_all(&mut all, Value::is_null);
        all
    }
}

pub fn overlay(base: &mut TemplateMetadata, top: TemplateMetadata) {
    base.labels.extend(top.labels);
    base.annotations.extend(top.annotations);
}

/// An object of a kind that is known here loses the empty lists that patches leave, and that its schema refuses.
fn tidied(mut wanted: Wanted) -> Result<Wanted, String> {
    fn tidy<S: Serialize + DeserializeOwned>(wanted: &mut Wanted) -> Result<(), String> {
        fields::remove_all(&mut wanted.spec, Value::is_null);
        let kind = &wanted.resource.kind;
        let typed: S = serde_path_to_error::deserialize(&wanted.spec)
            .map_err(|error| format!("the {kind} would have an invalid spec.{}: {}", error.path(), error.inner()))?;
        let mut sent = std::mem::replace(&mut wanted.spec, json!(typed));
        fields::remove_all(&mut sent, fields::is_empty);
        first_pruned_field(&sent, &wanted.spec)
            .map_or(Ok(()), |field| Err(format!("a patch sets spec{field}, which no {kind} has")))
    }
    type Spec<K> = <K as kube::core::object::HasSpec>::Spec;
    match wanted.reference() {
        it if it.is::<KubeadmControlPlane>() => tidy::<Spec<KubeadmControlPlane>>(&mut wanted)?,
        it if it.is::<KubeadmConfigTemplate>() => tidy::<Spec<KubeadmConfigTemplate>>(&mut wanted)?,
        it if it.is::<KubeadmConfig>() => tidy::<Spec<KubeadmConfig>>(&mut wanted)?,
        _ => {}
    }
    Ok(wanted)
}
