//! Hides secrets whose values are known.

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use crate::REDACTED;

/// It has no `Debug`, which would print the secrets.
pub struct Secrets(AhoCorasick);

impl Secrets {
    /// `None` if the values are too large to search for, which takes gigabytes.
    pub fn new<'a>(values: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let values = values.into_iter().filter(|value| !value.is_empty());
        // A DFA, the default for a few values, takes up to 1 KiB for each byte of a value such as bootstrap data.
        AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(values).ok().map(Self)
    }

    /// Secrets that overlap are hidden as one, so that no part of either remains.
    pub fn hide(&self, text: &str) -> String {
        let mut found: Vec<_> = self.0.find_overlapping_iter(text).map(|it| (it.start(), it.end())).collect();
        found.sort_unstable();
        let (mut shown, mut done) = (String::new(), 0);
        for (start, end) in found {
            if let Some(before) = text.get(done..start) {
                shown.extend([before, REDACTED]);
            }
            done = done.max(end);
        }
        shown + &text[done..]
    }
}

/// `text` without any of `secrets`. If they cannot be searched for, all of the text is hidden.
pub fn hide<'a>(text: &str, secrets: impl IntoIterator<Item = &'a str>) -> String {
    let quoted = secrets.into_iter().filter(|secret| text.contains(secret));
    Secrets::new(quoted).map_or_else(|| REDACTED.to_owned(), |secrets| secrets.hide(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_secret_survives_another_that_overlaps_it() {
        let secrets = ["hunter", "hunter2-long", "long-tail", "er2", "pässword", ""];
        for (text, shown) in [
            ("a hunter2-long b", "a _ b"),
            ("hunter2-long-tail, hunter", "_, _"),
            ("hunterhunter", "__"),
            ("é pässword é", "é _ é"),
            ("nothing", "nothing"),
        ] {
            assert_eq!(hide(text, secrets).replace(REDACTED, "_"), shown);
            assert_eq!(Secrets::new(secrets).unwrap().hide(text).replace(REDACTED, "_"), shown);
        }
    }
}
