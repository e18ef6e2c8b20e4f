//! The names of a part's objects. A template is never edited: a new copy, under another name, takes its place.

use rudderpost_api::contract::ProviderObject;
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{KubernetesVersion, MetaExt, labels};
use rudderpost_class::{Naming, digest};
use serde_json::{Value, json};

use super::fields;
use super::observe::Observed;
use super::part::{Part, Slots, slots_of};
use super::render::{Names, Rendered, Renderer, Wanted, lasting_uid};

/// Stands for a template's use and content.
pub fn content(part: &Part, wanted: &Wanted) -> Option<String> {
    Some(digest(&json!([part.path(), wanted.resource.kind, wanted.spec.pointer(wanted.fixed?)])))
}

/// Every name follows from the Cluster's UID, so a creation that is repeated cannot make a second object.
pub fn first_names(renderer: &Renderer) -> Result<Names, String> {
    let own = name(renderer, "own", true)?;
    Ok(Names { own, slots: [name(renderer, "bootstrap", false)?, name(renderer, "infrastructure", false)?] })
}

fn name(renderer: &Renderer, of: &str, is_own: bool) -> Result<String, String> {
    let (cluster, part) = (renderer.cluster, &renderer.part);
    let random =
        rudderpost_machines::suffix(labels::fnv1a(format!("{} {} {of}", lasting_uid(cluster), part.path()).as_bytes()));
    let naming = Naming {
        cluster: cluster.name(),
        workers: part.workers().map(|(it, _)| (part.key(), &*it.name)),
        random: &random,
    };
    naming.name(part.naming(&renderer.sources.class.spec).filter(|_| is_own))
}

/// Renders the part with the names that its objects have, and with new ones for the templates that change.
pub fn render(
    observed: &Observed,
    renderer: &Renderer,
    live: Option<&ProviderObject>,
    version: &KubernetesVersion,
) -> Result<Rendered, String> {
    let mut names = first_names(renderer)?;
    let own = live.map(ProviderObject::reference).or(observed.reference_of(&renderer.part).cloned());
    names.own = own.map_or(names.own, |it| it.name);
    let in_use: Slots<ObjectRef> = live.map(slots_of).unwrap_or_default();
    for (name, reference) in names.slots.iter_mut().zip(&in_use) {
        reference.iter().for_each(|it| name.clone_from(&it.name));
    }
    // A template may contain its own name or the other one's, so each new name calls for another rendering.
    let mut is_renamed = [false; 2];
    loop {
        let rendered = renderer.render(&names, version)?;
        let changed = rendered.slots.iter().enumerate().find_map(|(index, wanted)| {
            let (wanted, is_open) = (wanted.as_ref()?, !is_renamed[index]);
            let content = content(&renderer.part, wanted).filter(|_| is_open)?;
            let stays = in_use[index] == Some(wanted.reference()) && is_current(observed, wanted, &content);
            (!stays).then_some((index, content))
        });
        let Some((index, content)) = changed else { return Ok(rendered) };
        // After a revert, the Machines that still have the earlier copy are up to date again.
        let earlier = observed.record.objects.iter().find(|(_, entry)| entry.content.as_ref() == Some(&content));
        names.slots[index] = earlier.map_or_else(|| name(renderer, &content, false), |(it, _)| Ok(it.name.clone()))?;
        is_renamed[index] = true;
    }
}

fn is_current(observed: &Observed, wanted: &Wanted, content: &String) -> bool {
    let reference = wanted.reference();
    match (observed.record.objects.get(&reference), observed.objects.get(&reference)) {
        (Some(entry), _) => entry.content.as_ref() == Some(content),
        (None, Some(live)) if observed.is_foreign(live) => differences(live, wanted).is_empty(),
        // Another management cluster has made it from the same class.
        (None, Some(live)) => {
            fields::contains(&fixed_part(&live.object.data["spec"], wanted), &fixed_part(&wanted.spec, wanted))
        }
        (None, None) => false,
    }
}

fn fixed_part(spec: &Value, wanted: &Wanted) -> Value {
    let mut part = wanted.fixed.and_then(|pointer| spec.pointer(pointer)).cloned().unwrap_or_default();
    fields::remove_all(&mut part, |it| it.is_null() || *it == json!({}) || *it == json!([]));
    part
}

/// The fields in which a template differs from the one that the class makes.
pub fn differences(live: &ProviderObject, wanted: &Wanted) -> Vec<String> {
    let [has, asked] = [&live.object.data["spec"], &wanted.spec].map(|spec| fixed_part(spec, wanted));
    let prefix = wanted.fixed.unwrap_or_default().replace('/', ".");
    let found = rudderpost_kubeadm::reconfiguration::differing_fields(&has, &asked);
    found.into_iter().map(|field| format!("spec{prefix}.{field}")).collect()
}
