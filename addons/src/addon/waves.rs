//! Whose turn it is in a rollout.

use jiff::Timestamp;
use rudderpost_api::rollout::Rollout;
use rudderpost_waves::{Member, Progress, Turns};

use super::SelectedCluster;
use crate::api::{Addon, State, WAITING_FOR_TURN};

/// Whether it has the current content, or may take it.
fn has_had_turn(member: &SelectedCluster) -> bool {
    let (Ok(wanted), Some(binding)) = (&member.desired, &member.binding) else { return false };
    // After a revert the content counts as applied, though half of the failed one may lie on top of it.
    let status = binding.status.as_ref().filter(|status| status.reason.as_deref() != Some(WAITING_FOR_TURN));
    let applied = status.and_then(|status| status.applied_digest.as_ref());
    [binding.spec.admitted_digest.as_ref(), applied].contains(&Some(&wanted.digest))
}

/// A cluster without a control plane yet is in no wave: it proves nothing, and holds nothing up.
pub fn plan<'a>(addon: &Addon, rollout: &Rollout, members: &'a [SelectedCluster], now: Timestamp) -> Turns<'a> {
    let member = |it: &'a SelectedCluster| {
        let revision = it.desired.as_ref().map_or("", |wanted| &wanted.digest);
        Member { cluster: &it.cluster, revision, progress: progress(it) }
    };
    let members = members.iter().filter(|it| it.cluster.control_plane_initialized()).map(member);
    rudderpost_waves::plan(addon, rollout, &Vec::from_iter(members), now)
}

fn progress(member: &SelectedCluster) -> Progress {
    let status = member.binding.as_ref().and_then(|it| it.status.as_ref());
    match member.state() {
        Some(State::Ready) => {
            Progress::Ready { since: status.and_then(|it| it.since.as_ref()).map_or(Timestamp::MIN, |it| it.0) }
        }
        Some(state) if state.is_failing() => Progress::Failed,
        _ if has_had_turn(member) => Progress::UnderWay,
        Some(State::Unreachable) => Progress::Held,
        _ if member.desired.is_err() || status.is_some_and(|it| it.waits_for_addon.is_some()) => Progress::Held,
        _ => Progress::Due,
    }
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
        let rollout = Rollout {
            wave_label: Some("env".into()),
            waves: vec!["d".into(), "p".into()],
            max_concurrent: Some(2),
            ..Default::default()
        };
        let Turns { admit, waits_for, .. } = plan(&Addon::default(), &rollout, &members, Timestamp::UNIX_EPOCH);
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
