//! Putting objects that exist under a class. That changes no Machine, unless the user accepts it.

use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::topology::ACCEPT_DIFFERENCES;
use rudderpost_kubeadm::reconfiguration::differing_fields;
use serde_json::{Value, json};

use super::observe::Observed;
use super::part::{Part, slots_of};
use super::render::{Rendered, Wanted};
use super::{fields, rotation};

/// The fields of a control plane or of workers that reach Machines by an update or a replacement.
const ROLLING: [&str; 7] = [
    "version",
    "replicas",
    "kubeadmConfigSpec",
    "rollout.after",
    "template.spec.version",
    "template.spec.failureDomain",
    "failureDomains",
];
const MOST_LISTED: usize = 30;

/// The shape of the fields that a class takes over even where it sets none. A setting that lived on beside the class
/// would be missing from every other cluster that is made from it.
pub fn claimed_fields(observed: &Observed, live: &ProviderObject) -> Value {
    let config = live.object.data.pointer("/spec/kubeadmConfigSpec").filter(|_| observed.is_foreign(live));
    config.map_or(json!({}), |it| {
        fields::either(&Value::Null, &fields::shape(&json!({"spec": {"kubeadmConfigSpec": it}})))
    })
}

/// A line for each way in which the class would change a part that it has not made.
pub fn differences(
    observed: &Observed,
    part: &Part,
    live: Option<&ProviderObject>,
    rendered: &Rendered,
) -> Vec<String> {
    let Some(live) = live else {
        let is_takeover =
            observed.object_of(&Part::ControlPlane).is_ok_and(|it| it.is_some_and(|it| observed.is_foreign(it)));
        let missing = part.kind_and_label().zip(part.workers()).filter(|_| is_takeover);
        let cluster = observed.cluster.metadata.name.as_deref().unwrap_or_default();
        return Vec::from_iter(
            missing.map(|((kind, _), (it, _))| {
                format!("{}: there is no {kind} {cluster}-{1} or {1}", part.path(), it.name)
            }),
        );
    };
    if !observed.is_foreign(live) {
        return Vec::new();
    }
    let has = &live.object.data["spec"];
    let mut wanted = has.clone();
    fields::merge(&mut wanted, &rendered.own.spec, &claimed_fields(observed, live)["spec"]);
    let rolls = |field: &String| matches!(part, Part::Infrastructure) || ROLLING.iter().any(|it| field.starts_with(it));
    let own = differing_fields(has, &wanted).into_iter().filter(rolls);
    let mut found: Vec<String> = own.map(|field| format!("{}: spec.{field}", live.reference())).collect();
    for (reference, wanted) in slots_of(live).into_iter().zip(&rendered.slots) {
        match (reference.and_then(|it| observed.objects.get(&it)), wanted) {
            (Some(template), Some(wanted)) => {
                found.extend(
                    rotation::differences(template, wanted)
                        .iter()
                        .map(|field| format!("{}: {field}", template.reference())),
                );
            }
            (None, Some(wanted)) => found.push(format!("{}: it has no {}", live.reference(), wanted.resource.kind)),
            (_, None) => {}
        }
    }
    found
}

pub fn refusal(differences: &[String]) -> String {
    let lines: String = differences.iter().take(MOST_LISTED).map(|it| format!("* {it}\n")).collect();
    format!(
        "the class differs from what the cluster has, so nothing is put under it:\n{lines}Set variables that give the same \
         values. Or have the class change the Machines, with the annotation {ACCEPT_DIFFERENCES} on the Cluster"
    )
}

/// A user's template stays in use while the class would make the same. It is never written, since other clusters may
/// use it too.
pub fn check_shared_template(live: &ProviderObject, wanted: &Wanted) -> Result<(), String> {
    let found = differing_fields(&live.object.data["spec"], &wanted.spec);
    found.iter().find(|field| !field.starts_with("template")).map_or(Ok(()), |field| {
        Err(format!(
            "{} is your own template, and the class gives it another spec.{field}. Make the two agree",
            live.reference()
        ))
    })
}
