//! The fleet as text.

use std::collections::{BTreeMap, BTreeSet};

use console::style;
use itertools::Itertools;
use jiff::Timestamp;
use rudderpost_addons::api::State;
use rudderpost_ops_inspect::fleet::{
    AddonCell, Blocker, ClusterReport, Problem, ProblemType, Report, Rollout, Verdict,
};
use rudderpost_ops_management::text;

use crate::output;

/// More would bury the causes; `-o json` has them all.
const MAX_NAMES: usize = 8;
const MAX_ALIKE: usize = 3;

fn cell(addon: &AddonCell, now: Timestamp) -> String {
    let revisions = match (&addon.applied_revision, &addon.desired_revision) {
        (Some(applied), Some(desired)) if applied != desired => format!("{applied}->{desired}"),
        (None, Some(desired)) => format!("->{desired}"),
        (applied, _) => applied.clone().unwrap_or_default(),
    };
    let age = addon.since.map(|since| text::age(since, now)).unwrap_or_default();
    let state = style(format!("{} {age}", addon.state).trim().to_owned());
    let state = match addon.state {
        State::Ready => return revisions,
        State::Failed | State::Stalled | State::Unreachable => state.red(),
        State::Waiting | State::Progressing => state.yellow(),
    };
    format!("{revisions} {}", output::own_escapes(state)).trim().to_owned()
}

fn status(cluster: &ClusterReport) -> String {
    let types = cluster.problems.iter().filter(|it| it.needs_attention).map(|it| format!("{:?}", it.type_));
    match cluster.verdict {
        Verdict::Healthy => "Healthy".to_owned(),
        Verdict::Waiting => output::own_escapes(style("Waiting").yellow()),
        Verdict::NeedsAttention => output::own_escapes(style(types.dedup().join(",")).red()),
    }
}

/// The name by which a cluster is shown.
type Title<'a> = &'a dyn Fn(&str, &str) -> String;

pub fn render(report: &Report, with_namespaces: bool, now: Timestamp) -> String {
    let title: Title = &|namespace, name| if with_namespaces { format!("{namespace}/{name}") } else { name.to_owned() };
    let clusters = &report.clusters;
    let unchecked = report.unchecked.iter().map(|what| format!("\nNot checked: {what}\n"));
    let sections = [
        report.rollouts.iter().map(|it| rollout(it, title)).collect(),
        problems(clusters, title),
        causes(clusters, title),
        leftovers(clusters, title),
        crate::stretch::overview(&report.stretch_sets, title),
        unchecked.collect(),
    ];
    overview(clusters, title, now) + &sections.concat()
}

fn rollout(
    Rollout { kind, namespace, name, version, clusters, ready_clusters, message, .. }: &Rollout,
    title: Title,
) -> String {
    let goal = version.as_ref().map_or("are up to date".into(), |version| format!("have {version}"));
    let cause: String = message.lines().map(|line| format!("  {}\n", text::one_line(line))).collect();
    format!("\n{kind} {}: {ready_clusters} of {clusters} clusters {goal}\n{cause}", title(namespace, name))
}

fn overview(clusters: &[ClusterReport], title: Title, now: Timestamp) -> String {
    let columns: BTreeSet<&str> = clusters.iter().flat_map(|it| &it.row.addons).map(|it| it.column.as_str()).collect();
    let head = ["CLUSTER", "KUBERNETES", "MACHINES"].into_iter().chain(columns.iter().copied());
    let head = head.chain(["CERTIFICATES", "STATUS"]).map(str::to_uppercase);
    let line = |cluster: &ClusterReport| {
        let row = &cluster.row;
        let versions = row.kubernetes_versions.keys().join(",");
        let machines = format!("{}/{}", row.ready_machines, row.desired_machines);
        let addons =
            columns.iter().map(|column| row.addons.iter().find(|it| it.column == *column).map(|it| cell(it, now)));
        let expiry =
            cluster.earliest_certificate.as_ref().and_then(|it| Some(output::date(it.expiry_date.as_ref()?.0)));
        let cells = [title(&row.namespace, &row.name), versions, machines]
            .into_iter()
            .chain(addons.chain([expiry]).map(Option::unwrap_or_default))
            .chain([status(cluster)]);
        cells.map(|cell| if cell.is_empty() { "-".into() } else { cell }).collect()
    };
    output::table(&Vec::from_iter(std::iter::once(head.collect()).chain(clusters.iter().map(line))))
}

fn problems(clusters: &[ClusterReport], title: Title) -> String {
    let mut text = String::new();
    for ClusterReport { row, problems, .. } in clusters {
        // The headline and the causes tell of these.
        let is_listed = |it: &&Problem| !matches!(it.type_, ProblemType::ManagerNotRunning | ProblemType::AddonFailing);
        let listed: Vec<&Problem> = problems.iter().filter(is_listed).collect();
        text.extend((!listed.is_empty()).then(|| format!("\nCluster {}:\n", title(&row.namespace, &row.name))));
        for alike in listed.chunk_by(|a, b| a.type_ == b.type_) {
            for Problem { type_, kind, name, message, .. } in alike.iter().take(MAX_ALIKE) {
                let message = message.replace('\n', "\n    ");
                text += &format!("  {type_:?}: {kind} {name}: {message}\n");
            }
            text.extend((alike.len() > MAX_ALIKE).then(|| format!("  and {} more like it\n", alike.len() - MAX_ALIKE)));
        }
    }
    text
}

fn causes(clusters: &[ClusterReport], title: Title) -> String {
    let mut causes = BTreeMap::<&Blocker, Vec<String>>::new();
    for ClusterReport { row, problems, .. } in clusters {
        let name = title(&row.namespace, &row.name);
        let addons =
            row.addons.iter().map(|it| (it.blocker.as_ref(), "Addon", &it.name, format!("{} in {name}", it.name)));
        let is_told = |blocker: &Blocker| row.paused || problems.iter().any(|it| it.message == blocker.message);
        let own = row.blocker.as_ref().filter(|blocker| !is_told(blocker));
        for (blocker, kind, own_name, label) in addons.chain([(own, "Cluster", &row.name, format!("Cluster {name}"))]) {
            let Some(blocker) = blocker else { continue };
            let is_root = (&blocker.cluster, blocker.kind.as_str(), &blocker.name) == (&row.name, kind, own_name);
            causes.entry(blocker).or_default().extend((!is_root).then_some(label));
        }
    }
    let mut text = String::new();
    for (Blocker { namespace, cluster, kind, name, message, .. }, mut held) in causes {
        let cluster = title(namespace, cluster);
        let subject =
            if kind == "Cluster" { format!("Cluster {cluster}") } else { format!("{kind} {name} in {cluster}") };
        text += &format!("\n{subject}: {}\n", message.replace('\n', "\n  "));
        if held.len() > MAX_NAMES {
            let more = format!("and {} more", held.len() - MAX_NAMES);
            held.splice(MAX_NAMES.., [more]);
        }
        text.extend((!held.is_empty()).then(|| format!("  It holds up: {}\n", held.join(", "))));
    }
    text
}

fn leftovers(clusters: &[ClusterReport], title: Title) -> String {
    let mut text = String::new();
    for ClusterReport { row, .. } in clusters {
        for addon in row.addons.iter().filter(|addon| !addon.leftovers.is_empty()) {
            text += &format!("\nLeftovers of {} in {}:\n", addon.name, title(&row.namespace, &row.name));
            let lines = addon.leftovers.iter().take(MAX_NAMES).map(|it| format!("  {} {}\n", it.object, it.message));
            text.extend(lines);
            let more = addon.leftovers.len().saturating_sub(MAX_NAMES);
            text.extend((more > 0).then(|| format!("  and {more} more\n")));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use rudderpost_ops_inspect::fleet::fixtures::{objects, report};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_wait_is_traced_through_dependencies_and_waves_to_one_cause() {
        let objects = objects(&[
            ("app", "prod", json!({"state": "Waiting", "waitsForAddon": "net", "desiredRevision": "b"})),
            (
                "net",
                "prod",
                json!({"state": "Waiting", "reason": "WaitingForTurn", "appliedRevision": "1", "desiredRevision": "2"}),
            ),
            ("net", "dev", json!({"state": "Failed", "message": "bad \x1b[2Jvalue", "since": "1970-01-01T00:00:01Z"})),
            ("app", "dev", json!({"state": "Ready", "appliedRevision": "b", "desiredRevision": "b"})),
        ]);
        let expected = "\
CLUSTER  KUBERNETES       MACHINES  APP          NET           CERTIFICATES  STATUS
dev      v1.33.4,v1.34.3  4/4       b            Failed 5m     -             AddonFailing
prod     v1.33.4,v1.34.3  4/4       ->b Waiting  1->2 Waiting  -             Waiting

Addon net in dev: Failed: bad value
  It holds up: app in prod, net in prod
";
        let text = render(&report(objects, Default::default()), false, Timestamp::from_second(301).unwrap());
        assert_eq!(console::strip_ansi_codes(&text), expected);
    }
}
