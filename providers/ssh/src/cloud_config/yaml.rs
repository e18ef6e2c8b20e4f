//! Reads YAML as cloud-init does. Errors give a position, and never quote the text.

use serde::de::DeserializeOwned;

use super::Invalid;

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Invalid> {
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        ignore_binary_tag_for_string: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let place = error.location().map(|at| format!(" at line {}, column {}", at.line(), at.column()));
        let line = error.location().and_then(|at| text.lines().nth((at.line() as usize).checked_sub(1)?));
        let cause = match line {
            Some(line) if line.trim_start_matches(' ').starts_with('\t') => "; indent with spaces, not tabs",
            _ => "",
        };
        Invalid(format!("the YAML is not valid or repeats a key{}{cause}", place.unwrap_or_default()))
    })
}
