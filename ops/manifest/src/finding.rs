//! What is wrong with a manifest, and where.

use std::fmt;

use rudderpost_ops_management::text;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub file: String,
    pub line: usize,
    /// `Kind name`, where the document got as far as having them.
    pub object: String,
    pub field: String,
    pub message: String,
}

impl Finding {
    /// A finding about a line that belongs to no object.
    pub(crate) fn at(file: &str, line: usize, message: String) -> Self {
        Self { file: file.into(), line, message, ..Default::default() }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [&self.object, &self.field].into_iter().filter(|part| !part.is_empty());
        let subject: String = parts.map(|part| format!("{part}: ")).collect();
        f.write_str(&text::one_line(&format!("{}:{}: {subject}{}", self.file, self.line, self.message)))
    }
}

/// More findings than this usually have one cause, and would scroll the first of them off the screen.
const SHOWN: usize = 100;

/// One error that lists all of `findings`, in the order of their files.
pub fn refuse(findings: &[Finding], consequence: &str) -> anyhow::Result<()> {
    let mut findings: Vec<_> = findings.iter().collect();
    findings.sort();
    findings.dedup();
    if findings.is_empty() {
        return Ok(());
    }
    let mut text = format!("{}; {consequence}", text::count(findings.len(), "problem"));
    text.extend(findings.iter().take(SHOWN).map(|finding| format!("\n  {finding}")));
    if findings.len() > SHOWN {
        text += &format!("\n  and {} more", findings.len() - SHOWN);
    }
    Err(anyhow::anyhow!(text))
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let allowed = (word.len() / 3).clamp(1, 4);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= allowed)
        .map(|candidate| (strsim::damerau_levenshtein(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

/// `; did you mean X?`, or nothing.
pub fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    closest(word, candidates).map(|candidate| format!("; did you mean {candidate}?")).unwrap_or_default()
}
