//! The fleet as text.

use std::collections::{BTreeMap, BTreeSet};

use console::style;
use jiff::Timestamp;
use rudderpost_addons::api::State;

use super::survey::{AddonCell, Blocker, ClusterRow, Fleet};
use crate::output;

/// More would bury the causes; `-o json` has them all.
const MAX_NAMES: usize = 8;

fn cell(addon: &AddonCell, now: Timestamp) -> String {
    let revisions = match (&addon.applied_revision, &addon.desired_revision) {
        (Some(applied), Some(desired)) if applied != desired => format!("{applied}->{desired}"),
        (None, Some(desired)) => format!("->{desired}"),
        (applied, _) => applied.clone().unwrap_or_default(),
    };
    let revisions = output::printable(&revisions);
    let state = style(
        format!("{} {}", addon.state, addon.since.map(|since| output::age(since, now)).unwrap_or_default())
            .trim()
            .to_owned(),
    );
    let state = match addon.state {
        State::Ready => return revisions,
        State::Failed | State::Stalled | State::Unreachable => state.red(),
        State::Waiting | State::Progressing => state.yellow(),
    };
    format!("{revisions} {state}").trim().to_owned()
}

pub fn render(fleet: &Fleet, with_namespaces: bool, now: Timestamp) -> String {
    let title =
        |namespace: &str, name: &str| if with_namespaces { format!("{namespace}/{name}") } else { name.to_owned() };
    let columns: BTreeSet<&str> =
        fleet.clusters.iter().flat_map(|row| &row.addons).map(|it| it.column.as_str()).collect();
    let head = ["CLUSTER", "KUBERNETES", "MACHINES"].into_iter().chain(columns.iter().copied()).map(str::to_uppercase);
    let line = |row: &ClusterRow| {
        let versions =
            Vec::from_iter(row.kubernetes_versions.keys().map(|version| output::printable(version))).join(",");
        let machines = format!("{}/{}", row.ready_machines, row.desired_machines);
        let addons =
            columns.iter().map(|column| row.addons.iter().find(|it| it.column == *column).map(|it| cell(it, now)));
        let cells = [title(&row.namespace, &row.name), versions, machines]
            .into_iter()
            .chain(addons.map(Option::unwrap_or_default));
        cells.map(|cell| if cell.is_empty() { "-".into() } else { cell }).collect()
    };
    let rows: Vec<Vec<String>> = std::iter::once(head.collect()).chain(fleet.clusters.iter().map(line)).collect();
    let mut text = output::table(&rows);

    let mut causes = BTreeMap::<&Blocker, Vec<String>>::new();
    for row in &fleet.clusters {
        let name = title(&row.namespace, &row.name);
        let addons = row.addons.iter().map(|it| (&it.blocker, "Addon", &it.name, format!("{} in {name}", it.name)));
        for (blocker, kind, own_name, label) in
            addons.chain([(&row.blocker, "Cluster", &row.name, format!("Cluster {name}"))])
        {
            let Some(blocker) = blocker else { continue };
            let is_root = (&blocker.cluster, blocker.kind.as_str(), &blocker.name) == (&row.name, kind, own_name);
            causes.entry(blocker).or_default().extend((!is_root).then_some(label));
        }
    }
    for (Blocker { namespace, cluster, kind, name, message, .. }, mut held) in causes {
        let cluster = title(namespace, cluster);
        let subject =
            if kind == "Cluster" { format!("Cluster {cluster}") } else { format!("{kind} {name} in {cluster}") };
        text += &format!("\n{subject}: {}\n", output::printable(message).replace('\n', "\n  "));
        if held.len() > MAX_NAMES {
            let more = format!("and {} more", held.len() - MAX_NAMES);
            held.splice(MAX_NAMES.., [more]);
        }
        text.extend((!held.is_empty()).then(|| format!("  It holds up: {}\n", held.join(", "))));
    }
    for row in &fleet.clusters {
        for addon in row.addons.iter().filter(|addon| !addon.leftovers.is_empty()) {
            text += &format!("\nLeftovers of {} in {}:\n", addon.name, title(&row.namespace, &row.name));
            let lines = addon.leftovers.iter().take(MAX_NAMES).map(|it| format!("  {} {}\n", it.object, it.message));
            text.extend(lines.map(|line| output::printable(&line)));
            text.extend(
                addon.leftovers.len().checked_sub(MAX_NAMES + 1).map(|more| format!("  and {} more\n", more + 1)),
            );
        }
    }
    text
}
