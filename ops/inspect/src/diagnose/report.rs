//! A diagnosis as text: the first finding in full, and the others in a line each.

use itertools::Itertools;

use super::finding::{Diagnosis, Finding, State, Verdict};

/// A large cluster can have hundreds of findings; `-o` prints them all.
const MAX_OTHERS: usize = 10;

pub fn text(diagnosis: &Diagnosis) -> String {
    let verdict = match diagnosis.verdict {
        Verdict::Healthy if diagnosis.unchecked.is_empty() => "is healthy",
        Verdict::Healthy => "is healthy as far as it was checked",
        Verdict::Waiting => "is waiting for work in progress; nothing is broken",
        Verdict::Broken => "has a problem that needs your action",
    };
    let mut text = format!("{}{} {} {verdict}.\n", diagnosis.manager.headline(), diagnosis.kind, diagnosis.name);
    if let Some((first, others)) = diagnosis.findings.split_first() {
        text += &in_full(first);
        text += &section("Also", summarize(others));
    }
    text += &section("Not checked", diagnosis.unchecked.clone());
    text
}

/// The name that `-o` gives it.
fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

fn in_full(finding: &Finding) -> String {
    let Finding { link, layer, object, summary, .. } = finding;
    let lead = if finding.state == State::Warning { "Warning, " } else { "" };
    let headline = format!("\n{lead}{} ({} layer): {object} {summary}.\n", word(link), word(layer));
    headline + &section("Evidence", finding.evidence.clone()) + &section("Fix", vec![finding.fix.clone()])
}

fn summarize(findings: &[Finding]) -> Vec<String> {
    let kind = |finding: &Finding| (finding.link, finding.state, finding.layer);
    let mut groups = findings.iter().unique_by(|finding| kind(finding)).map(|first| {
        let more = findings.iter().filter(|other| kind(other) == kind(first)).count() - 1;
        let more = if more == 0 { String::new() } else { format!(" (and {more} more like it)") };
        format!("{}, {}: {} {}{more}", word(first.state), word(first.link), first.object, first.summary)
    });
    let mut lines: Vec<_> = groups.by_ref().take(MAX_OTHERS).collect();
    lines.extend(groups.next().map(|_| "-o yaml prints the rest".to_owned()));
    lines
}

fn section(title: &str, items: Vec<String>) -> String {
    let lines: String = items.iter().map(|item| format!("  {}\n", item.trim_end().replace('\n', "\n      "))).collect();
    if lines.is_empty() { lines } else { format!("\n{title}:\n{lines}") }
}
