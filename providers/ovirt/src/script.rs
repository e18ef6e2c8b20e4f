//! Bootstrap data as the engine's custom script. The engine puts `#cloud-config` and keys of its own before it, so the
//! Jinja header is no longer first, and of two keys cloud-init takes the later.

use rudderpost_jinja as jinja;
use rudderpost_jinja::Variables;
use rudderpost_vm::{Result, user_data};

/// The engine states no limit. This is a Secret's.
const MAX_BYTES: usize = 1 << 20;
/// The engine enables password login and root login.
const SAFE_DEFAULTS: [(&str, bool); 2] = [("ssh_pwauth", false), ("disable_root", true)];

pub fn custom_script(data: &str, variables: &Variables) -> Result<String> {
    let text =
        jinja::render(data.trim_start_matches('\u{feff}').trim_start(), variables).map_err(user_data::invalid)?;
    if !text.trim_start().starts_with("#cloud-config") {
        return Err(user_data::invalid("oVirt accepts only a document that begins with #cloud-config"));
    }
    let is_preamble = |line: &&str| line.trim().is_empty() || line.starts_with('#') || line.trim_end() == "---";
    let lines: Vec<_> = text.lines().skip_while(is_preamble).filter(|line| line.trim_end() != "...").collect();
    if lines.first().is_some_and(|line| line.starts_with([' ', '{'])) {
        return Err(user_data::invalid(
            "oVirt adds its own keys, so top-level keys must be unindented KEY: VALUE lines",
        ));
    }
    if text.contains(|c: char| c.is_control() && !"\t\n\r".contains(c)) {
        return Err(user_data::invalid("XML cannot carry its control characters; encode the affected file in base64"));
    }
    let is_unset = |(key, _): &&(&str, bool)| !lines.iter().any(|line| line.starts_with(&format!("{key}:")));
    let defaults: String =
        SAFE_DEFAULTS.iter().filter(is_unset).map(|(key, value)| format!("{key}: {value}\n")).collect();
    let script = format!("{defaults}{}\n", lines.join("\n"));
    user_data::plain(&script, MAX_BYTES).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn script(data: &str) -> Result<String> {
        custom_script(data, &Variables { hostname: "vm1".into(), ..Default::default() })
    }

    #[test]
    fn it_can_follow_the_engines_keys_and_turns_passwords_off_unless_the_user_has_chosen() {
        let data = "## template: jinja\n#cloud-config\n---\nruncmd:\n- |\n  echo {{ local_hostname }}\n  # kept\n";
        assert_eq!(
            script(data).unwrap(),
            "ssh_pwauth: false\ndisable_root: true\nruncmd:\n- |\n  echo vm1\n  # kept\n"
        );
        assert_eq!(script("#cloud-config\nssh_pwauth: true").unwrap(), "disable_root: true\nssh_pwauth: true\n");
    }

    #[test]
    fn what_would_not_survive_that_is_refused() {
        for (data, cause) in [
            ("#!/bin/sh\n", "begins with"),
            ("#cloud-config\n{a: b}", "unindented"),
            ("#cloud-config\na: \x1b", "control"),
        ] {
            assert!(script(data).unwrap_err().to_string().contains(cause), "{data}");
        }
    }
}
