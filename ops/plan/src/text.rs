//! The plan as text.

use std::collections::BTreeSet;

use itertools::Itertools;
use rudderpost_api::operation::OVERWRITE_MANIFESTS;
use rudderpost_machines::edits::Remedy;
use rudderpost_ops_management::text;
use rudderpost_runtime::conditions::name_list;

use super::losses::Losses;
use super::report::{
    Action, AlreadyPending, Change, HandEdit, Hosts, ObjectAction, ObjectChange, Owner, Pending, PendingEdit, Report,
    State, Summary,
};

pub fn render(report: &Report) -> String {
    let of_objects = report.objects.iter().map(|it| &it.namespace).filter(|it| !it.is_empty());
    let namespaces: BTreeSet<&String> = of_objects.chain(report.owners.iter().map(|it| &it.namespace)).collect();
    let place = |namespace: &str| match namespaces.len() > 1 && !namespace.is_empty() {
        true => format!(" in namespace {namespace}"),
        false => String::new(),
    };
    let object = |ObjectChange { action, kind, namespace, name, fields }: &ObjectChange| {
        let verb = if *action == ObjectAction::Create { "create" } else { "configure" };
        let fields = if fields.is_empty() { String::new() } else { format!(": {}", fields.join(", ")) };
        format!("{verb} {kind} {name}{}{fields}", place(namespace))
    };
    let mut sections = vec![section("Objects".into(), report.objects.iter().map(object).collect())];
    for owner in &report.owners {
        sections.push(section(title(owner, &place(&owner.namespace)), lines(owner)));
    }
    for set in &report.stretch_sets {
        sections.push(section(format!("StretchSet {}{}", set.name, place(&set.namespace)), set.lines()));
    }
    for refused in &report.refused_topologies {
        let lines = refused.message.lines().map(text::one_line).collect();
        sections.push(section(format!("Cluster {}{}", refused.cluster, place(&refused.namespace)), lines));
    }
    sections.extend(pending(&report.pending));
    sections.push(section("Notes".into(), report.notes.clone()));
    sections.push(section("Not known".into(), report.unknown.clone()));
    sections.push(Some(verdict(report) + "\n"));
    sections.into_iter().flatten().join("\n")
}

/// What `up` shows before it asks.
pub fn render_losses(Losses { owners, risks, .. }: &Losses) -> String {
    let of_owner = |it: &Owner| section(title(it, &format!(" in namespace {}", it.namespace)), changes(it));
    let sections = owners.iter().map(of_owner).chain([section("What else may be lost".into(), risks.clone())]);
    sections.flatten().join("\n")
}

fn pending(Pending { pending_edits, already_pending, hand_edits }: &Pending) -> [Option<String>; 3] {
    let edit = |it: &PendingEdit| {
        let machines = name_list("Machine", &it.machines);
        let remedy = match (&it.command, it.needs) {
            (Some(command), _) => format!("to apply it in place: `{command}`"),
            (None, Remedy::NewCluster) => "it cannot be applied to a running cluster".into(),
            (None, _) => "only new Machines get it".into(),
        };
        [it.message.clone(), format!("  not on {machines}; {remedy}")]
    };
    let earlier = |it: &AlreadyPending| {
        let lines = it.message.lines().map(|line| format!("  {line}"));
        [format!("{} {}:", it.kind, it.name)].into_iter().chain(lines).collect::<Vec<_>>()
    };
    let by_hand = |it: &HandEdit| {
        let outcome = match it.overwrites {
            true => "the update overwrites the edit, as the Machine's annotation allows".into(),
            false => {
                format!(
                    "the update stops at this Machine. Add the edit to the spec, or annotate the Machine with \
                     {OVERWRITE_MANIFESTS}"
                )
            }
        };
        format!("{} on {}: {outcome}", it.manifests.join(", "), it.machine)
    };
    [
        section("Edits that would not take effect by themselves".into(), pending_edits.iter().flat_map(edit).collect()),
        section("Earlier edits that have not taken effect".into(), already_pending.iter().flat_map(earlier).collect()),
        section("Edited by hand".into(), hand_edits.iter().map(by_hand).collect()),
    ]
}

fn section(title: String, lines: Vec<String>) -> Option<String> {
    (!lines.is_empty()).then(|| lines.iter().fold(title + "\n", |text, line| text + "  " + line + "\n"))
}

fn title(owner: &Owner, place: &str) -> String {
    match owner.current == owner.desired {
        true => format!("{owner}{place}: {}", text::count(owner.desired, "Machine")),
        false => format!("{owner}{place}: from {} to {}", owner.current, text::count(owner.desired, "Machine")),
    }
}

fn changes(owner: &Owner) -> Vec<String> {
    let mut lines = Vec::new();
    let is_alike =
        |a: &Change, b: &Change| (a.action, &a.causes, &a.not_in_place) == (b.action, &b.causes, &b.not_in_place);
    for alike in owner.changes.chunk_by(is_alike) {
        lines.extend(alike.chunk_by(|a, b| a.machine.is_none() && a == b).map(|same| line(&same[0], same.len())));
        // A message that names its field needs no repeat of it.
        lines.extend(alike[0].causes.iter().map(|cause| match &cause.field {
            Some(field) if !cause.message.contains(field) => format!("  because of {field}: {}", cause.message),
            _ => format!("  because {}", cause.message),
        }));
        lines.extend(alike[0].not_in_place.iter().map(|cause| format!("  not in place: {cause}")));
    }
    lines
}

fn lines(owner: &Owner) -> Vec<String> {
    let mut lines = changes(owner);
    lines.extend(owner.after.iter().map(|first| format!("after: {first}")));
    lines.extend(owner.hosts.iter().map(|Hosts { needed, free, .. }| match needed {
        0 => "hosts: needs no additional host".into(),
        _ if needed > free => format!("hosts: needs at least {needed} more, with {free} free now"),
        _ => format!("hosts: needs {needed} more, with {free} free now"),
    }));
    let preparations = owner.hosts.iter().flat_map(|hosts| &hosts.preparations);
    lines.extend(preparations.map(|it| format!("  on {}: {}", name_list("host", &it.hosts), it.message)));
    lines.extend(owner.waits.iter().map(|wait| format!("waits ({}): {}", wait.reason, wait.message)));
    lines
}

fn line(change: &Change, count: usize) -> String {
    let verb = match change.action {
        Action::Create => "create",
        Action::Replace => "replace",
        Action::Update => "update in place",
        Action::Delete => "delete",
        Action::Undecided => "update or replace",
    };
    let what = change.machine.clone().unwrap_or_else(|| text::count(count, "Machine"));
    let host = change.host.as_ref().map(|host| match change.action {
        Action::Replace if change.host_reused => format!(" on {host}, which is wiped and used again"),
        Action::Replace | Action::Delete => format!(" on {host}, which is wiped"),
        _ => format!(" on {host}"),
    });
    let state = match change.state {
        State::Proceeds => "",
        State::Waits if change.needs_approval => " [waits for approval]",
        State::Waits => " [waits]",
        State::StopsHalfway => " [is deleted, and its replacement waits]",
    };
    let data = (!change.claims.is_empty()).then(|| format!(", with the data of {}", change.claims.join(", ")));
    format!("{verb} {what}{}{}{state}", host.unwrap_or_default(), data.unwrap_or_default())
}

/// The plan in one line.
pub fn verdict(report: &Report) -> String {
    let Summary { create, replace, update, delete, undecided, waiting } = report.summary;
    if report.is_refused() {
        return "A topology is not valid, so nothing would be applied.".into();
    } else if report.summary == Summary::default() {
        return if report.objects.is_empty() { "Nothing would change." } else { "No Machine would change." }.into();
    }
    let undecided = if undecided == 0 { String::new() } else { format!(", {undecided} undecided") };
    let waiting = if waiting == 0 { String::new() } else { format!(" {waiting} of them would wait.") };
    format!(
        "Machines: {create} to create, {replace} to replace, {update} to update in place, {delete} to \
         delete{undecided}.\
         {waiting}"
    )
}
