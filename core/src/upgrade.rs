//! The order of an upgrade: the control plane takes one minor version at a time, and the workers follow when they must.

use rudderpost_api::KubernetesVersion;
use rudderpost_runtime::Blocker;

/// Of a control plane or a group of workers.
#[derive(Clone, Debug, Default)]
pub struct Versions {
    pub spec: KubernetesVersion,
    /// Of its Machines and its Nodes.
    pub oldest: KubernetesVersion,
    pub newest_node: Option<KubernetesVersion>,
    /// A Machine or a Node has another version than `spec`.
    pub is_upgrading: bool,
    /// A control plane that reports no version yet.
    pub is_provisioning: bool,
    pub is_stalled: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Workers {
    /// `MachineDeployment` or `MachinePool`.
    pub kind: &'static str,
    pub name: String,
    /// `None` for a group that has yet to be created.
    pub versions: Option<Versions>,
    pub is_held: bool,
}

pub struct Order<'a> {
    pub target: &'a KubernetesVersion,
    /// The last one of each minor version in between becomes a step.
    pub through: &'a [KubernetesVersion],
    /// Where the user lists those.
    pub through_field: &'a str,
    /// Of each kind of workers, how many groups are upgraded at once.
    pub concurrency: usize,
    pub may_lower: bool,
    /// The name and the version of the cluster's oldest worker, which may be in none of the groups.
    pub oldest_machine: Option<(&'a str, KubernetesVersion)>,
}

/// The version that each part is to have now. One with `None` waits for its next version, and gets no other change
/// meanwhile, so that it rolls only once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Steps {
    pub control_plane: Option<KubernetesVersion>,
    pub workers: Vec<Option<KubernetesVersion>>,
    /// The versions that are still to come.
    pub control_plane_plan: Vec<KubernetesVersion>,
    pub workers_plan: Vec<KubernetesVersion>,
    /// `None` once all parts run the target.
    pub progress: Option<Blocker>,
}

pub fn plan(order: &Order, plane: Option<&Versions>, workers: &[Workers]) -> Result<Steps, String> {
    let target = order.target;
    let Some(plane) = plane else {
        let version = Some(target.clone());
        return Ok(Steps {
            workers: vec![version.clone(); workers.len()],
            control_plane: version,
            ..Default::default()
        });
    };
    let existing: Vec<&Versions> = workers.iter().filter_map(|it| it.versions.as_ref()).collect();
    let lowered = existing.iter().copied().chain([plane]).filter(|part| *target < part.spec && !order.may_lower);
    if let Some(running) =
        lowered.filter_map(|it| it.newest_node.as_ref()).find(|it| target < *it && !it.is_same_release(target))
    {
        return Err(format!(
            "{target} is lower than {running}, which a Node runs already. Kubernetes cannot be downgraded"
        ));
    }
    // A step that no Node has run yet can be taken back, or be swapped for another.
    let reached = plane.newest_node.as_ref().unwrap_or(&plane.oldest);
    let is_begun = *reached >= plane.spec || reached.is_same_release(&plane.spec);
    let path = path(order, if is_begun { &plane.spec } else { reached })?;
    let next = path.first().unwrap_or(target);

    let is_too_old = |group: &Versions| group.oldest.minor() + KubernetesVersion::KUBELET_SKEW < next.minor();
    let (must_follow, are_busy) =
        (existing.iter().any(|it| is_too_old(it)), existing.iter().any(|it| it.is_upgrading && !it.is_stalled));
    let is_left_behind =
        |(_, version): &&(&str, KubernetesVersion)| version.minor() + KubernetesVersion::KUBELET_SKEW < next.minor();
    let straggler = order.oldest_machine.as_ref().filter(is_left_behind).filter(|_| !must_follow);
    let must_follow = must_follow || straggler.is_some();
    let control_plane = match plane {
        _ if *next == plane.spec => Some(next),
        Versions { is_provisioning: true, .. } => Some(if next == target { next } else { &plane.spec }),
        Versions { is_upgrading: true, .. } if must_follow || (is_begun && next.minor() != plane.spec.minor()) => {
            Some(&plane.spec)
        }
        Versions { is_upgrading: false, .. } if must_follow || are_busy => None,
        _ => Some(next),
    };
    let is_settled = !plane.is_upgrading && control_plane.is_none_or(|it| *it == plane.spec);

    let mut busy: Vec<&str> =
        workers.iter().filter(|it| it.versions.as_ref().is_some_and(|it| it.is_upgrading)).map(|it| it.kind).collect();
    let mut turn = |group: &Workers| {
        let Some(own) = &group.versions else { return (is_settled && plane.spec == *target).then(|| target.clone()) };
        let is_due = own.spec != plane.spec && (plane.spec == *target || is_too_old(own));
        let has_room = busy.iter().filter(|kind| **kind == group.kind).count() < order.concurrency;
        if is_due
            && is_settled
            && !plane.is_provisioning
            && !group.is_held
            && if own.is_upgrading { own.is_stalled } else { has_room }
        {
            busy.extend((!own.is_upgrading).then_some(group.kind));
            return Some(plane.spec.clone());
        }
        (own.is_upgrading || own.spec == *target).then(|| own.spec.clone())
    };
    let mut steps = Steps {
        workers: workers.iter().map(&mut turn).collect(),
        control_plane_plan: path.iter().filter(|it| Some(*it) != control_plane).cloned().collect(),
        workers_plan: workers_plan(target, plane, &path, &existing),
        control_plane: control_plane.cloned(),
        progress: None,
    };
    steps.progress = progress(&steps, target, plane, workers);
    if let Some((progress, (name, version))) = steps.progress.as_mut().zip(straggler) {
        progress.message +=
            &format!("\n* Machine {name} has {version}, which is too old for {next}. Upgrade it or delete it");
    }
    Ok(steps)
}

fn path(order: &Order, from: &KubernetesVersion) -> Result<Vec<KubernetesVersion>, String> {
    let target = order.target;
    if from.major() != target.major() {
        return Err(format!("{target} has another major version than {from}, which the control plane runs"));
    }
    let step = |minor| {
        order.through.iter().filter(|it| (it.major(), it.minor()) == (from.major(), minor)).max().cloned().ok_or_else(
            || {
                let (major, field) = (from.major(), order.through_field);
                format!(
                    "{from} cannot be upgraded to {target} in one step. Name a version of {major}.{minor} in {field}"
                )
            },
        )
    };
    (from.minor() + 1..target.minor()).map(step).chain((from != target).then(|| Ok(target.clone()))).collect()
}

fn workers_plan(
    target: &KubernetesVersion,
    plane: &Versions,
    path: &[KubernetesVersion],
    workers: &[&Versions],
) -> Vec<KubernetesVersion> {
    let Some(mut minor) = workers.iter().filter(|it| it.spec != *target).map(|it| it.spec.minor()).min() else {
        return Vec::new();
    };
    let mut stops = Vec::new();
    for (at, next) in [&plane.spec].into_iter().chain(path).zip(path) {
        if minor + KubernetesVersion::KUBELET_SKEW < next.minor() {
            minor = at.minor();
            stops.push(at.clone());
        }
    }
    stops.into_iter().chain([target.clone()]).collect()
}

fn progress(steps: &Steps, target: &KubernetesVersion, plane: &Versions, workers: &[Workers]) -> Option<Blocker> {
    let is_moving = |own: &Versions, turn: &KubernetesVersion| own.is_upgrading || own.spec != *turn;
    let mut lines = Vec::from_iter(match &steps.control_plane {
        Some(version) if is_moving(plane, version) => {
            Some(format!("* The control plane is being upgraded to {version}"))
        }
        Some(version) if version == target => None,
        _ => Some("* The control plane waits for its next version".to_owned()),
    });
    let (mut is_active, mut held_kind) = (steps.control_plane.is_some() && !lines.is_empty(), None);
    for (Workers { kind, name, versions, is_held }, turn) in workers.iter().zip(&steps.workers) {
        let state = match (versions, turn) {
            (Some(own), Some(version)) if is_moving(own, version) => format!("is being upgraded to {version}"),
            (_, Some(_)) => continue,
            (None, None) => "is created once the control plane has been upgraded".to_owned(),
            (Some(_), None) if *is_held => "is held by an annotation in the topology".to_owned(),
            (Some(_), None) => "waits for its turn".to_owned(),
        };
        is_active |= turn.is_some();
        held_kind = held_kind.or(is_held.then_some(kind));
        lines.push(format!("* {kind} {name} {state}"));
    }
    let reason =
        held_kind.filter(|_| !is_active).map_or("ClusterUpgrading".into(), |kind| format!("{kind}sUpgradeDeferred"));
    lines.truncate(20);
    (!lines.is_empty())
        .then(|| Blocker::new(&reason, format!("The cluster is on its way to {target}:\n{}", lines.join("\n"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> KubernetesVersion {
        format!("v1.{text}").parse().unwrap()
    }

    /// "33.1" is at rest; in "34.0<33.1,34.0" the Nodes' versions follow the spec's.
    fn part(text: &str) -> Versions {
        let (spec, nodes) = text.split_once('<').unwrap_or((text, text));
        let (spec, nodes) = (version(spec), Vec::from_iter(nodes.split(',').map(version)));
        let (oldest, is_upgrading) = (nodes[0].clone(), nodes.iter().any(|it| *it != spec));
        Versions { oldest, newest_node: nodes.last().cloned(), is_upgrading, spec, ..Default::default() }
    }

    fn steps(target: &str, plane: &str, workers: &[&str]) -> Result<Steps, String> {
        let through = ["31.0", "31.7", "32.5", "33.1"].map(version);
        let order = Order {
            target: &version(target),
            through: &through,
            through_field: "the list",
            concurrency: 1,
            may_lower: false,
            oldest_machine: None,
        };
        let group = |text: &&str| {
            let versions = (*text != "new").then(|| part(text.trim_end_matches('!')));
            Workers { kind: "MachineDeployment", name: "w".into(), versions, is_held: text.ends_with('!') }
        };
        plan(&order, Some(&part(plane)), &Vec::from_iter(workers.iter().map(group)))
    }

    fn turns(target: &str, plane: &str, workers: &[&str]) -> String {
        let Steps { control_plane, workers, .. } = steps(target, plane, workers).unwrap();
        let text = |it: Option<KubernetesVersion>| it.map_or("waits".into(), |it| it.to_string()[3..].to_owned());
        Vec::from_iter([control_plane].into_iter().chain(workers).map(text)).join(" ")
    }

    #[test]
    fn workers_stop_only_at_every_third_minor_version() {
        let first = steps("34.0", "30.2", &["30.2"]).unwrap();
        assert_eq!(first.control_plane_plan, ["32.5", "33.1", "34.0"].map(version));
        assert_eq!(first.workers_plan, ["33.1", "34.0"].map(version));
        assert_eq!(turns("34.0", "30.2", &["30.2"]), "31.7 waits");
        assert_eq!(turns("34.0", "32.5", &["30.2"]), "33.1 waits");
        assert_eq!(turns("34.0", "33.1", &["30.2", "30.2"]), "waits 33.1 waits");
        assert_eq!(turns("34.0", "33.1", &["33.1<30.2", "30.2"]), "waits 33.1 waits");
        assert_eq!(turns("34.0", "33.1", &["33.1", "33.1", "new"]), "34.0 waits waits waits");
        assert_eq!(turns("34.0", "34.0", &["34.0", "33.1", "new"]), "34.0 34.0 34.0 34.0");
        assert_eq!(steps("34.0", "34.0", &["34.0"]).unwrap().progress, None);
    }

    #[test]
    fn a_step_is_taken_back_only_while_no_node_has_run_it() {
        assert_eq!(turns("33.1", "34.99<33.1", &["33.1"]), "33.1 33.1");
        assert_eq!(turns("34.0", "34.99<33.1", &["33.1"]), "34.0 waits");
        assert!(steps("33.1", "34.0<33.1,34.0", &[]).unwrap_err().contains("cannot be downgraded"));
        assert_eq!(turns("33.1", "32.5<31.7,32.5", &[]), "32.5");
        assert_eq!(turns("32.6", "32.5<31.7,32.5", &[]), "32.6");
    }

    #[test]
    fn held_workers_let_the_others_pass_and_stop_the_control_plane_only_at_the_limit_of_the_skew() {
        assert_eq!(turns("33.1", "33.1", &["32.5!", "32.5"]), "33.1 waits 33.1");
        assert_eq!(turns("34.0", "33.1", &["30.2!"]), "waits waits");
        assert_eq!(
            steps("34.0", "33.1", &["30.2!"]).unwrap().progress.unwrap().reason,
            "MachineDeploymentsUpgradeDeferred"
        );
    }

    #[test]
    fn a_missing_minor_version_is_named() {
        assert!(steps("35.0", "33.1", &[]).unwrap_err().contains("Name a version of 1.34 in the list"));
    }
}
