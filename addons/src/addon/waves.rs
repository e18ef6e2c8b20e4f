//! Whose turn it is in a rollout.

use std::collections::BTreeMap;

use rudderpost_api::MetaExt;

use super::SelectedCluster;
use crate::api::{Rollout, State, WAITING_FOR_TURN};

#[derive(Debug, Default, PartialEq)]
pub struct Admissions<'a> {
    /// The Clusters that get the current content now.
    pub admit: Vec<&'a str>,
    /// The one that keeps others from getting it.
    pub waits_for: Option<&'a str>,
}

/// Whether it has the current content, or may take it.
fn has_had_turn(member: &SelectedCluster) -> bool {
    let (Ok(wanted), Some(binding)) = (&member.desired, &member.binding) else { return false };
    // After a revert the content counts as applied, though half of the failed one may lie on top of it.
    let status = binding.status.as_ref().filter(|status| status.reason.as_deref() != Some(WAITING_FOR_TURN));
    let applied = status.and_then(|status| status.applied_digest.as_ref());
    [binding.spec.admitted_digest.as_ref(), applied].contains(&Some(&wanted.digest))
}

/// A cluster without a control plane yet is in no wave: it proves nothing, and holds nothing up.
pub fn plan<'a>(rollout: &Rollout, members: &'a [SelectedCluster]) -> Admissions<'a> {
    let mut waves = BTreeMap::<usize, Vec<&SelectedCluster>>::new();
    for member in members.iter().filter(|member| member.cluster.control_plane_initialized()) {
        let value = rollout.wave_label.as_ref().and_then(|label| member.cluster.label(label));
        let wave = rollout.waves.iter().position(|wave| Some(wave.as_str()) == value).unwrap_or(rollout.waves.len());
        waves.entry(wave).or_default().push(member);
    }
    let is_ready = |member: &&SelectedCluster| member.state() == Some(State::Ready);
    let Some(wave) = waves.values().find(|wave| !wave.iter().all(is_ready)) else { return Admissions::default() };
    let open: Vec<&SelectedCluster> = wave.iter().copied().filter(|member| !is_ready(member)).collect();
    let (under_way, due): (Vec<&SelectedCluster>, Vec<&SelectedCluster>) =
        open.iter().partition(|member| has_had_turn(member));

    let failed = open.iter().find(|member| member.state().is_some_and(State::is_failing));
    let room = rollout.max_concurrent.map_or(usize::MAX, |most| (most as usize).saturating_sub(under_way.len()));
    // A turn that cannot be used would keep the others in its wave waiting.
    let can_start = |member: &&&SelectedCluster| {
        let is_held =
            member.binding.as_ref().and_then(|it| it.status.as_ref()).is_some_and(|it| it.waits_for_addon.is_some());
        member.desired.is_ok() && !member.cluster.is_paused() && !is_held && member.state() != Some(State::Unreachable)
    };
    let room = if failed.is_some() { 0 } else { room };
    let admit: Vec<&str> = due.iter().filter(can_start).take(room).map(|it| it.cluster.name()).collect();

    let holder = failed.or(under_way.first()).or(open.first()).map(|member| member.cluster.name());
    let is_held = |member: &&SelectedCluster| {
        let name = member.cluster.name();
        !has_had_turn(member) && !admit.contains(&name) && Some(name) != holder
    };
    let waits_for = holder.filter(|_| waves.values().flatten().any(is_held));
    Admissions { admit, waits_for }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{from_value, json};

    use super::*;
    use crate::addon::DesiredRevision;

    /// Its wave is the first letter of its name. `None` is Ready with the old content, and not admitted.
    fn member((name, state): (&str, Option<State>)) -> SelectedCluster {
        let status = json!({"initialization": {"controlPlaneInitialized": true}});
        let cluster = json!({"metadata": {"name": name, "labels": {"env": name[..1]}}, "spec": {}, "status": status});
        let admitted = if matches!(state, None | Some(State::Unreachable)) { "old" } else { "new" };
        let status = json!({"state": state.unwrap_or(State::Ready), "desiredDigest": if state.is_some() { "new" } else { "old" }});
        let binding = json!({"metadata": {}, "spec": {"addonName": "a", "clusterName": name, "admittedDigest": admitted}, "status": status});
        SelectedCluster {
            cluster: Arc::new(from_value(cluster).unwrap()),
            binding: Some(Arc::new(from_value(binding).unwrap())),
            desired: Ok(DesiredRevision { digest: "new".into(), revision: "new".into() }),
        }
    }

    fn turns(states: [Option<State>; 5]) -> (String, Option<String>) {
        let members: Vec<_> = ["d1", "d2", "d3", "p1", "x1"].into_iter().zip(states).map(member).collect();
        let rollout =
            Rollout { wave_label: Some("env".into()), waves: vec!["d".into(), "p".into()], max_concurrent: Some(2) };
        let Admissions { admit, waits_for } = plan(&rollout, &members);
        (admit.join(" "), waits_for.map(str::to_owned))
    }

    #[test]
    fn a_wave_starts_when_the_last_is_ready_with_the_new_content() {
        let ready = Some(State::Ready);
        assert_eq!(turns([None; 5]).0, "d1 d2");
        assert_eq!(turns([ready, Some(State::Progressing), None, None, None]), ("d3".into(), Some("d2".into())));
        assert_eq!(turns([ready, ready, ready, None, None]).0, "p1");
        assert_eq!(turns([ready, ready, ready, ready, None]), ("x1".into(), None));
    }

    #[test]
    fn the_first_failure_stops_even_its_own_wave() {
        for state in [State::Failed, State::Stalled] {
            assert_eq!(turns([Some(State::Ready), Some(state), None, None, None]), (String::new(), Some("d2".into())));
        }
    }

    #[test]
    fn an_unreachable_cluster_takes_no_turn_from_its_wave_but_holds_the_next() {
        let (down, ready) = (Some(State::Unreachable), Some(State::Ready));
        assert_eq!(turns([down, None, None, None, None]).0, "d2 d3");
        assert_eq!(turns([down, ready, ready, None, None]), (String::new(), Some("d1".into())));
    }
}
