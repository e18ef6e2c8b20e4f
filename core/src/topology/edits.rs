//! The writes that bring a cluster's objects to what its topology asks.

use std::collections::BTreeSet;

use kube::core::{DynamicObject, ObjectMeta};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::topology::{ACCEPT_DIFFERENCES, OWNED};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_runtime::{Change, NewObject, Outcome, Target, metadata};
use serde::Deserialize;
use serde_json::{Value, json};

use super::observe::Observed;
use super::part::{Part, slots_of};
use super::record::{Entry, Record};
use super::render::{Rendered, Renderer, Wanted};
use super::{fields, removal, rotation, takeover};

#[derive(Clone, Debug)]
pub enum Write {
    Create(Box<NewObject>),
    /// With the object that it changes.
    Change(Change, ObjectRef),
    Delete(Target),
}

#[derive(Clone, Debug, Default)]
pub struct Edits {
    /// To be stored before the first of the writes.
    pub record: Record,
    pub writes: Vec<Write>,
    /// The Cluster's own references.
    pub infrastructure: Option<ObjectRef>,
    pub control_plane: Option<ObjectRef>,
    /// What keeps workers that have left the topology from going.
    pub outcome: Outcome,
    /// Whether there is more to do than sizes.
    pub has_changes: bool,
}

pub struct Editor<'a> {
    observed: &'a Observed<'a>,
    /// The objects whose spec the API server would leave as it is.
    settled: &'a BTreeSet<ObjectRef>,
    edits: Edits,
    /// The objects that the topology has now.
    kept: BTreeSet<ObjectRef>,
    /// In which fields the class would change Machines that it has not made.
    differences: Vec<String>,
}

impl<'a> Editor<'a> {
    pub fn new(observed: &'a Observed, settled: &'a BTreeSet<ObjectRef>) -> Self {
        let edits = Edits { record: observed.record.clone(), ..Default::default() };
        Self { observed, settled, edits, kept: BTreeSet::new(), differences: Vec::new() }
    }

    /// `version` is `None` while the part waits for its next one.
    pub fn update(
        &mut self,
        renderer: &Renderer,
        version: Option<&KubernetesVersion>,
        target: &KubernetesVersion,
    ) -> Result<(), String> {
        let (observed, part) = (self.observed, &renderer.part);
        let live = observed.object_of(part)?;
        let mut rendered = rotation::render(observed, renderer, live, version.unwrap_or(target))?;
        check_compatible(observed, part, live, &rendered)?;
        if live.is_some_and(|it| it.object.is_deleting()) {
            self.kept.insert(rendered.own.reference());
            return Ok(());
        }
        if let Some(live) = live.filter(|_| matches!(part, Part::Deployment(..))) {
            // It chooses the MachineSets that are the deployment's.
            rendered.own.spec.as_object_mut().map(|spec| spec.remove("selector"));
            fields::set(&mut rendered.own.spec, "/selector", live.object.data["spec"]["selector"].clone());
        }
        self.differences.extend(takeover::differences(observed, part, live, &rendered));
        if version.is_none() {
            self.kept.insert(rendered.own.reference());
            self.resize(renderer)?;
        } else {
            for wanted in rendered.slots.iter().flatten() {
                match observed
                    .objects
                    .get(&wanted.reference())
                    .filter(|it| observed.is_foreign(it) && wanted.fixed == Some("/template"))
                {
                    Some(template) => takeover::check_shared_template(template, wanted)?,
                    None => self.put(wanted, rotation::content(part, wanted)),
                }
            }
            self.remember_earlier_templates(live);
            self.put(&rendered.own, None);
            match part {
                Part::Infrastructure => self.edits.infrastructure = Some(rendered.own.reference()),
                Part::ControlPlane => self.edits.control_plane = Some(rendered.own.reference()),
                _ => {}
            }
        }
        rendered.health_check.iter().filter(|_| live.is_some() || version.is_some()).for_each(|it| self.put(it, None));
        Ok(())
    }

    /// A part can be scaled whatever else it waits for.
    pub fn resize(&mut self, renderer: &Renderer) -> Result<(), String> {
        let Some(live) = self.observed.object_of(&renderer.part)? else { return Ok(()) };
        let replicas = renderer.part.settings(renderer.topology).and_then(|it| it.replicas);
        if let Some(replicas) = replicas.filter(|_| !self.observed.is_foreign(live)) {
            let mut spec = live.object.data["spec"].clone();
            fields::set(&mut spec, "/replicas", json!(replicas));
            self.edits
                .writes
                .extend(Change::of_provider_spec(live, spec, |_| {}).map(|it| Write::Change(it, live.reference())));
        }
        Ok(())
    }

    /// Those of another management cluster's making are deleted too, once they are no longer used.
    fn remember_earlier_templates(&mut self, live: Option<&ProviderObject>) {
        for reference in live.into_iter().flat_map(slots_of).flatten() {
            if self.observed.objects.get(&reference).is_some_and(|it| it.object.label(OWNED).is_some()) {
                self.edits
                    .record
                    .objects
                    .entry(reference)
                    .or_insert(Entry { fields: json!({}), content: Some(String::new()) });
            }
        }
    }

    fn put(&mut self, wanted: &Wanted, content: Option<String>) {
        let (observed, reference, body) = (self.observed, wanted.reference(), wanted.body());
        let (live, recorded) = (observed.objects.get(&reference), observed.record.objects.get(&reference));
        let mut shape = fields::shape(&body);
        // Without a number in the topology a group keeps its size, which its own default would not.
        shape["spec"].as_object_mut().map(|spec| spec.remove("replicas"));
        // The part that never changes is as it was written, and need not be remembered.
        let fixed = wanted
            .fixed
            .and_then(|pointer| Some((format!("/spec{pointer}"), shape["spec"].pointer_mut(pointer)?.take())));
        fields::remove_all(&mut shape, Value::is_null);
        let written =
            recorded.map(|it| it.fields.clone()).or_else(|| live.map(|it| takeover::claimed_fields(observed, it)));

        let write = match live {
            None => Some(Write::Create(self.creation(wanted).into())),
            Some(live) => {
                let mut written = written.clone().unwrap_or_default();
                fixed.into_iter().for_each(|(pointer, shape)| fields::set(&mut written, &pointer, shape));
                self.change(live, &body, &written).map(|change| Write::Change(change, reference.clone()))
            }
        };
        let fields =
            written.filter(|_| write.is_some()).map_or(shape.clone(), |written| fields::either(&written, &shape));
        self.edits.has_changes |= write.as_ref().is_some_and(|write| match write {
            Write::Change(change, _) => *change.patch() != json!({"spec": {"replicas": wanted.spec["replicas"]}}),
            _ => true,
        });
        self.edits.writes.extend(write);
        self.edits.record.objects.insert(reference.clone(), Entry { fields, content });
        self.kept.insert(reference);
    }

    fn creation(&self, Wanted { resource, name, metadata: wanted, spec, .. }: &Wanted) -> NewObject {
        let mut meta = ObjectMeta {
            name: Some(name.clone()),
            namespace: self.observed.cluster.metadata.namespace.clone(),
            labels: Some(wanted.labels.clone()),
            annotations: Some(wanted.annotations.clone()).filter(|it| !it.is_empty()),
            ..Default::default()
        };
        metadata::set_owner(&mut meta, self.observed.cluster);
        let object = DynamicObject { metadata: meta, ..DynamicObject::new(name, resource).data(json!({"spec": spec})) };
        NewObject { resource: resource.clone(), object }
    }

    fn change(&self, live: &ProviderObject, body: &Value, written: &Value) -> Option<Change> {
        let (meta, spec) = (live.metadata(), &live.object.data["spec"]);
        let mut merged = json!({"metadata": {"labels": meta.labels, "annotations": meta.annotations}, "spec": spec});
        fields::merge(&mut merged, body, written);
        let spec = if self.settled.contains(&live.reference()) { spec.clone() } else { merged["spec"].take() };
        Change::of_provider_spec(live, spec, |meta| {
            for (map, key) in [(&mut meta.labels, "labels"), (&mut meta.annotations, "annotations")] {
                let next = Deserialize::deserialize(&merged["metadata"][key]).unwrap_or_default();
                if next != map.clone().unwrap_or_default() {
                    *map = Some(next);
                }
            }
            metadata::set_owner(meta, self.observed.cluster);
        })
    }

    /// Removes nothing.
    pub fn into_edits(self) -> Edits {
        self.edits
    }

    pub fn finish(mut self) -> Result<Edits, String> {
        if !self.differences.is_empty() && self.observed.cluster.annotation(ACCEPT_DIFFERENCES).is_none() {
            return Err(takeover::refusal(&self.differences));
        }
        removal::plan(self.observed, &self.kept, &mut self.edits);
        Ok(self.edits)
    }
}

/// Neither an edit of the class nor another class may swap a provider under running Machines.
fn check_compatible(
    observed: &Observed,
    part: &Part,
    live: Option<&ProviderObject>,
    rendered: &Rendered,
) -> Result<(), String> {
    let (cluster, path) = (observed.cluster, part.path());
    let was_up = match part {
        Part::Infrastructure => cluster.infrastructure_provisioned(),
        _ => cluster.control_plane_initialized(),
    };
    let own = observed.reference_of(part);
    if let Some(gone) = own.filter(|_| was_up && live.is_none()) {
        return Err(format!(
            "{gone} has been deleted. A new one would not know this cluster, so restore it from a backup"
        ));
    }
    let [_, servers] = live.map(slots_of).unwrap_or_default();
    let pairs =
        [own.map(|it| (Some(it.clone()), Some(&rendered.own))), live.map(|_| (servers, rendered.slots[1].as_ref()))];
    for (has, wanted) in pairs.into_iter().flatten() {
        let [has, wanted] =
            [has, wanted.map(Wanted::reference)].map(|it| it.map_or("none".into(), |it| it.group_kind()));
        if has != wanted {
            return Err(format!(
                "the class has the kind {wanted} for {path}, where the cluster has {has}. A kind cannot change"
            ));
        }
    }
    Ok(())
}
