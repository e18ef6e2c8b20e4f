//! Whose turn it is when a change goes through a fleet. Addons, ClusterClasses and FleetUpgrades all decide here.

mod window;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::core::Cluster;
use rudderpost_api::rollout::{APPROVED_WAVE, Rollout};
use rudderpost_api::{MetaExt, labels};
use rudderpost_runtime::{Object, Outcome, Plan};

pub struct Member<'a> {
    pub cluster: &'a Cluster,
    /// Stands for what it is to get. An approval holds for one set of these.
    pub revision: &'a str,
    pub progress: Progress,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// It waits for its turn.
    Due,
    /// Likewise, and the last change has failed on it. It gets the next one before the rest of its wave.
    DueAfterFailure,
    /// It could not use a turn now.
    Held,
    UnderWay,
    Failed,
    Ready {
        since: Timestamp,
    },
}

#[derive(Debug, Default, PartialEq)]
pub struct Turns<'a> {
    /// The Clusters whose turn has come.
    pub admit: Vec<&'a str>,
    /// The first Cluster that is not Ready, or that has failed.
    pub first_unready: Option<&'a str>,
    /// The same, if it keeps others from their turn.
    pub waits_for: Option<&'a str>,
    /// What holds a wave up that could otherwise begin: the time, or an approval.
    pub outcome: Outcome,
    pub wake_at: Option<Timestamp>,
}

impl Turns<'_> {
    pub fn report<K: Clone, A>(&self, plan: &mut Plan<K, A>) {
        plan.block(&self.outcome);
        self.wake_at.into_iter().for_each(|at| plan.wake(at));
    }
}

/// The position of a Cluster's wave. That of the clusters which are in no named wave comes last.
pub fn wave_of(rollout: &Rollout, cluster: &Cluster) -> usize {
    let value = rollout.wave_label.as_ref().and_then(|label| cluster.label(label));
    rollout.waves.iter().position(|wave| Some(wave.as_str()) == value).unwrap_or(rollout.waves.len())
}

/// What a schema cannot check, or what is wanted before there is an API server.
pub fn check(rollout: &Rollout) -> Result<(), String> {
    match rollout.approve_before.iter().find(|name| !rollout.waves.contains(name)) {
        Some(name) => Err(format!("{name} needs approval, but is none of the waves: {}", rollout.waves.join(", "))),
        None => rollout.window.as_ref().map_or(Ok(()), |window| window::zone(window).map(drop)),
    }
}

/// With a mistyped label, all clusters would be in the last wave, and change at once.
pub fn check_labels<'a>(rollout: &Rollout, clusters: impl IntoIterator<Item = &'a Cluster>) -> Result<(), String> {
    let waves: Vec<usize> = clusters.into_iter().map(|cluster| wave_of(rollout, cluster)).collect();
    match &rollout.wave_label {
        Some(label) if waves.len() > 1 && waves.iter().all(|wave| *wave == rollout.waves.len()) => Err(format!(
            "No Cluster has the label {label} with one of the values {}, so there would be no waves. Correct that, or label the Clusters",
            rollout.waves.join(", ")
        )),
        _ => Ok(()),
    }
}

/// `owner` is the object that has `rollout`, and takes the approvals.
pub fn plan<'a, K: Object>(owner: &K, rollout: &Rollout, members: &[Member<'a>], now: Timestamp) -> Turns<'a> {
    let mut waves = BTreeMap::<usize, Vec<&Member>>::new();
    members.iter().for_each(|member| waves.entry(wave_of(rollout, member.cluster)).or_default().push(member));
    let ready_since =
        |member: &&Member| if let Progress::Ready { since } = member.progress { Some(since) } else { None };
    let Some((position, wave)) = waves.iter().find(|(_, wave)| wave.iter().any(|it| ready_since(it).is_none())) else {
        return Turns::default();
    };
    let with = |progress| wave.iter().filter(move |it| it.progress == progress).map(|it| it.cluster);
    let open = wave.iter().filter(|it| ready_since(it).is_none()).map(|it| it.cluster);
    let holder = with(Progress::Failed).chain(with(Progress::UnderWay)).chain(open).next().map(MetaExt::name);
    let mut turns = Turns { first_unready: holder, ..Default::default() };

    if with(Progress::Failed).next().is_none() {
        let under_way = with(Progress::UnderWay).count();
        let room = rollout.max_concurrent.map_or(usize::MAX, |most| (most as usize).saturating_sub(under_way));
        let first =
            if with(Progress::DueAfterFailure).next().is_some() { Progress::DueAfterFailure } else { Progress::Due };
        turns.admit = with(first).filter(|it| !it.is_paused()).take(room).map(MetaExt::name).collect();
    }
    let healthy_since = waves.range(..position).flat_map(|(_, earlier)| earlier).filter_map(ready_since).max();
    let gate = || {
        let name = rollout.waves.get(*position);
        let title = name.map_or("The last wave".into(), |name| format!("Wave {name}"));
        soak(rollout, &title, healthy_since, now)?;
        // A cluster whose label is missing or mistyped may belong to a wave that needs approval.
        if name.map_or(!rollout.approve_before.is_empty(), |name| rollout.approve_before.contains(name)) {
            approval(owner, name.map_or("", |it| it), &title, wave)?;
        }
        rollout.window.as_ref().map_or(Ok(()), |window| window::require_open(window, &title, now))
    };
    if !turns.admit.is_empty()
        && let Err((outcome, wake_at)) = gate()
    {
        return Turns { admit: Vec::new(), outcome, wake_at, ..turns };
    }
    let is_kept_waiting = |member: &Member| {
        let name = member.cluster.name();
        matches!(member.progress, Progress::Due | Progress::DueAfterFailure | Progress::Held)
            && !turns.admit.contains(&name)
            && Some(name) != holder
    };
    turns.waits_for = holder.filter(|_| members.iter().any(is_kept_waiting));
    turns
}

/// Why a wave does not begin, and when to look again.
type Closed = (Outcome, Option<Timestamp>);

fn soak(rollout: &Rollout, title: &str, healthy_since: Option<Timestamp>, now: Timestamp) -> Result<(), Closed> {
    let seconds = rollout.min_healthy_seconds.unwrap_or(0);
    let end = healthy_since.and_then(|since| since.checked_add(SignedDuration::from_secs(seconds.into())).ok());
    let Some(end) = end.filter(|end| now < *end && seconds > 0) else { return Ok(()) };
    let message =
        format!("{title} begins at {end:.0}, if the waves before it have been healthy for {seconds} s by then");
    Err((Outcome::waiting("WaitingForHealthyWave", message), Some(end)))
}

fn approval<K: Object>(owner: &K, name: &str, title: &str, wave: &[&Member]) -> Result<(), Closed> {
    let change: String = wave.iter().flat_map(|it| [it.cluster.name(), " ", it.revision, " "]).collect();
    let value = format!("{name}:{:08x}", labels::fnv1a(change.as_bytes()));
    if owner.annotation(APPROVED_WAVE) == Some(&value) {
        return Ok(());
    }
    let (kind, namespace) = (K::kind(&()).to_lowercase(), owner.meta().namespace.as_deref().unwrap_or_default());
    let command =
        format!("kubectl annotate {kind} {} -n {namespace} --overwrite {APPROVED_WAVE}={value}", owner.name());
    Err((Outcome::stalled("WaitingForApproval", format!("{title} needs approval. Give it with `{command}`")), None))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::Progress::*;
    use super::*;

    const NOON: &str = "2026-03-27T12:00:00Z";

    fn ready(seconds_ago: i64) -> Progress {
        Ready { since: NOON.parse::<Timestamp>().unwrap() - SignedDuration::from_secs(seconds_ago) }
    }

    /// The admitted among d1, d2 and p1, or else the message.
    fn turns(mut rollout: Value, approved: &str, revision: &str, progress: [Progress; 3]) -> String {
        (rollout["waveLabel"], rollout["waves"]) = (json!("env"), json!(["d", "p"]));
        let cluster = |name: &str| -> Cluster {
            let metadata =
                json!({"name": name, "labels": {"env": name[..1]}, "annotations": {APPROVED_WAVE: approved}});
            from_value(json!({"metadata": metadata, "spec": {}})).unwrap()
        };
        let clusters = ["d1", "d2", "p1"].map(cluster);
        let members = clusters.iter().zip(progress).map(|(cluster, progress)| Member { cluster, revision, progress });
        let turns = plan(&clusters[0], &from_value(rollout).unwrap(), &Vec::from_iter(members), NOON.parse().unwrap());
        turns.outcome.blocker().map_or(turns.admit.join(" "), |it| it.message.clone())
    }

    #[test]
    fn a_wave_waits_until_the_last_of_those_before_it_has_stayed_healthy() {
        let after = |seconds| turns(json!({"minHealthySeconds": 60}), "", "a", [ready(600), ready(seconds), Due]);
        assert!(after(59).starts_with("Wave p begins at 2026-03-27T12:00:01Z"));
        assert_eq!(after(60), "p1");
    }

    #[test]
    fn the_next_change_is_tried_first_where_the_last_has_failed() {
        assert_eq!(turns(json!({}), "", "a", [Due, Failed, Due]), "");
        assert_eq!(turns(json!({}), "", "b", [Due, DueAfterFailure, Due]), "d2");
    }

    #[test]
    fn an_approval_holds_for_one_change() {
        let with =
            |approved, revision| turns(json!({"approveBefore": ["p"]}), approved, revision, [ready(0), ready(0), Due]);
        let asked = with("", "a");
        let value = asked.trim_end_matches('`').rsplit('=').next().unwrap();
        assert_eq!(with(value, "a"), "p1");
        assert!(with(value, "b").contains("needs approval"));
    }

    #[test]
    fn a_window_follows_its_time_zone_over_midnight_and_a_change_of_the_clocks() {
        let with = |window| turns(json!({"window": window}), "", "a", [Due, Due, Due]);
        let overnight = json!({"days": ["Thursday"], "start": "22:00", "end": "13:01", "timeZone": "Europe/Berlin"});
        assert_eq!(with(overnight), "d1 d2");
        let sunday = json!({"days": ["Sunday"], "start": "04:00", "end": "05:00", "timeZone": "Europe/Berlin"});
        assert!(with(sunday).ends_with("opens, at 2026-03-29T02:00:00Z"));
        assert!(with(json!({"start": "11:00", "end": "12:00"})).ends_with("2026-03-28T11:00:00Z"));
        assert!(with(json!({"start": "11:00", "end": "13:00", "timeZone": "Berlin"})).contains("no time zone"));
    }
}
