//! What MachineSets and MachineDeployments work out alike: their size, their selector and what reaches existing Machines.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::core::{Selector, SelectorExt};
use rudderpost_api::core::MachineSpec;
use rudderpost_api::selector::LabelSelector;
use rudderpost_api::{MetaExt, annotations, labels};

/// The size to write when `spec.replicas` is absent. `last` is the size that was wanted before, if any.
pub fn default_size(object: &impl MetaExt, last: Option<i32>) -> i32 {
    match (autoscaler_bounds(object), last) {
        (Some((min, max)), Some(last)) => last.clamp(min, max),
        (Some((min, _)), None) => min,
        (None, last) => last.unwrap_or(1),
    }
}

#[derive(Clone, Copy)]
pub enum Round {
    Up,
    Down,
}

/// A number, or that percentage of `whole`.
pub fn scaled(value: &IntOrString, whole: usize, round: Round) -> usize {
    match value {
        IntOrString::Int(number) => usize::try_from(*number).unwrap_or(0),
        IntOrString::String(text) => {
            let hundredths = text.trim_end_matches('%').parse::<usize>().unwrap_or(0).saturating_mul(whole);
            match round {
                Round::Up => hundredths.div_ceil(100),
                Round::Down => hundredths / 100,
            }
        }
    }
}

/// What would keep cluster-autoscaler from scaling a group that is annotated for it.
pub fn autoscaler_warning(group: &impl MetaExt, selector: Option<&LabelSelector>) -> Option<(&'static str, String)> {
    let keys = [annotations::AUTOSCALER_MIN_SIZE, annotations::AUTOSCALER_MAX_SIZE];
    if keys.iter().all(|key| group.annotation(key).is_none()) {
        None
    } else if autoscaler_bounds(group).is_none() {
        let [min, max] = keys;
        Some(("InvalidAutoscalerBounds", format!("Set both {min} and {max} to numbers, with min-size <= max-size")))
    } else {
        let message =
            "cluster-autoscaler finds Machines by spec.selector, which is empty. Set spec.selector.matchLabels";
        selector.is_none_or(LabelSelector::is_empty).then(|| ("EmptySelector", message.to_owned()))
    }
}

fn autoscaler_bounds(object: &impl MetaExt) -> Option<(i32, i32)> {
    let bound = |key| object.annotation(key)?.trim().parse::<i32>().ok();
    let (min, max) = (bound(annotations::AUTOSCALER_MIN_SIZE)?, bound(annotations::AUTOSCALER_MAX_SIZE)?);
    (0..=max).contains(&min).then_some((min, max))
}

/// The user's selector, kept to one cluster. One that would then take in the whole cluster also gets `own_label`.
pub fn effective_selector(written: Option<&LabelSelector>, cluster: &str, own_label: (&str, &str)) -> LabelSelector {
    let mut selector = written.cloned().unwrap_or_default();
    selector.match_labels.remove(labels::CLUSTER_NAME);
    if selector.is_empty() {
        selector.match_labels.insert(own_label.0.to_owned(), own_label.1.to_owned());
    }
    selector.match_labels.insert(labels::CLUSTER_NAME.to_owned(), cluster.to_owned());
    selector
}

/// Compiles a selector that has to match the labels of the Machines. The error is for the user.
pub fn checked_selector(
    selector: &LabelSelector,
    machine_labels: &BTreeMap<String, String>,
) -> Result<Selector, String> {
    let compiled = selector.compile().map_err(|error| format!("spec.selector is not valid: {error}"))?;
    if !compiled.matches(machine_labels) {
        return Err(format!(
            "spec.selector ({compiled}) would not match the Machines. Add the labels to spec.template.metadata"
        ));
    }
    Ok(compiled)
}

/// Copies the fields of a template that can change without replacing a Machine.
pub fn update_in_place(spec: &mut MachineSpec, template: &MachineSpec) {
    spec.min_ready_seconds = template.min_ready_seconds;
    spec.readiness_gates = template.readiness_gates.clone();
    spec.deletion = template.deletion.clone();
    spec.taints = template.taints.clone();
}

#[cfg(test)]
mod tests {
    use rudderpost_api::core::MachineSet;
    use rudderpost_runtime::metadata::set_annotation;

    use super::*;

    fn bounded(min: &str, max: &str) -> MachineSet {
        let mut set = MachineSet::default();
        set_annotation(&mut set.metadata, annotations::AUTOSCALER_MIN_SIZE, min);
        set_annotation(&mut set.metadata, annotations::AUTOSCALER_MAX_SIZE, max);
        set
    }

    #[test]
    fn an_absent_size_is_the_last_one_within_the_autoscalers_bounds() {
        let sizes = |set: &MachineSet| [None, Some(0), Some(4), Some(9)].map(|last| default_size(set, last));
        assert_eq!(sizes(&MachineSet::default()), [1, 0, 4, 9]);
        assert_eq!(sizes(&bounded("2", "5")), [2, 2, 4, 5]);
        assert_eq!(sizes(&bounded("5", "2")), [1, 0, 4, 9]);
    }

    #[test]
    fn no_selector_takes_in_a_whole_cluster() {
        let written =
            LabelSelector { match_labels: [(labels::CLUSTER_NAME.into(), "c".into())].into(), ..Default::default() };
        for written in [None, Some(&written)] {
            let query = effective_selector(written, "c", ("own", "x")).compile().unwrap().to_string();
            assert_eq!(query, "cluster.x-k8s.io/cluster-name=c,own=x");
        }
    }
}
