//! A survey in words.

use anyhow::{Result, bail};
use rudderpost_api::MetaExt;
use rudderpost_crds::{Action, Census, Crd, Difference, Plan};

use super::changes::Changes;

const NAMES_SHOWN: usize = 5;

pub fn crd_title(crd: &Crd) -> String {
    format!("CustomResourceDefinition {}", crd.name())
}

pub fn objects(count: usize) -> String {
    match count {
        0 => "no objects".into(),
        1 => "1 object".into(),
        count => format!("{count} objects"),
    }
}

/// The first few.
pub fn some_of(names: &[String]) -> String {
    match names.split_at_checked(NAMES_SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// Fails with every refusal, if there is one.
pub fn refuse(changes: &Changes, consequence: &str) -> Result<()> {
    let of_plan =
        |plan: &Plan| plan.refusals.iter().map(|it| format!("\n  CRD {}: {it}", plan.name())).collect::<String>();
    let refusals: String = changes.crds.iter().map(of_plan).collect();
    if !refusals.is_empty() {
        bail!("the CRDs cannot be changed safely:{refusals}\n{consequence}");
    }
    Ok(())
}

/// All that [`Changes::apply`] would do.
pub fn plan(changes: &Changes) -> String {
    let mut text: String = changes.crds.iter().filter(|plan| plan.writes()).map(crd).collect();
    for step in &changes.steps {
        text += &match step.action {
            Action::Create => format!("install  {}\n", step.component),
            Action::Update => format!("update   {}: {}\n", step.component, some_of(&step.fields)),
            Action::Keep => continue,
        };
    }
    text.extend(changes.obsolete.iter().map(|installed| format!("delete   {installed}\n")));
    text
}

fn crd(plan: &Plan) -> String {
    let verb = match plan.action {
        _ if !plan.refusals.is_empty() => "refuse",
        Action::Create => "install",
        Action::Update => "update",
        Action::Keep => "migrate",
    };
    let mut facts = Vec::from_iter(plan.release_change().map(|(from, to)| format!("{from} to {to}")));
    if facts.is_empty() && plan.action == Action::Update && plan.refusals.is_empty() {
        facts.push("differs from this release's".into());
    }
    facts.extend(plan.objects.map(objects));
    let facts = if facts.is_empty() { String::new() } else { format!(": {}", facts.join(", ")) };

    let dropped =
        plan.dropped_versions().into_iter().map(|it| format!("{it} is dropped, after every object is stored again"));
    let mut details: Vec<_> = dropped.filter(|_| plan.refusals.is_empty()).collect();
    details.extend(plan.migrates_to().map(|version| format!("every object is stored again as {version}")));
    details.extend(plan.changes().map(|(version, change)| match change.difference {
        Difference::Added => format!("{version}: {change}"),
        _ if change.needs_trial() => format!("{version}: {change} (`upgrade apply` first tries this on the objects)"),
        _ => format!("warning: {version}: {change}"),
    }));
    let details: String = details.iter().map(|line| format!("           {line}\n")).collect();
    format!("{verb:8} {}{facts}\n{details}", crd_title(&plan.wanted))
}

/// CRDs that an earlier release installed and this one lacks.
pub fn leftovers(leftovers: &[Census], remove: bool) -> String {
    let line = |leftover: &Census| {
        let (title, count) = (crd_title(&leftover.crd), objects(leftover.objects.len()));
        match leftover.objects.is_empty() {
            true if remove => format!("delete   {title}: left over, {count}\n"),
            true => format!("keep     {title}: left over, {count}; --remove-leftovers deletes it\n"),
            false => format!("keep     {title}: left over, {count} ({})\n", some_of(&leftover.names())),
        }
    };
    leftovers.iter().map(line).collect()
}
