//! The text of the systemd unit.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rudderpost_api::labels::fnv1a;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// For root.
    System,
    User,
}

/// Each state folder is a cluster of its own, and so has a unit of its own.
pub fn name(folder: &Path) -> String {
    format!("rudderpost-local-{:08x}.service", fnv1a(folder.as_os_str().as_encoded_bytes()))
}

pub fn text(scope: Scope, program: &Path, folder: &Path) -> Result<String> {
    let (program, folder) = (one_line(program)?, one_line(folder)?);
    ensure!(
        !program.contains(['"', '\'', '\\', '$']),
        "systemd cannot run {program:?}, whose path has a quote, a backslash or a $; move it, as to /usr/local/bin"
    );
    // A user's systemd knows neither the system's mounts nor its targets.
    let (mounts, target) = match scope {
        Scope::System => (format!("RequiresMountsFor={} {}\n", quoted(folder), quoted(program)), "multi-user.target"),
        Scope::User => (String::new(), "default.target"),
    };
    Ok(format!(
        include_str!("template.service"),
        format_file = format_args!("{}/format.json", folder.replace('%', "%%")),
        mounts = mounts,
        program = quoted(program),
        state_dir = quoted(&format!("--state-dir={folder}")).replace('$', "$$"),
        target = target,
    ))
}

fn one_line(path: &Path) -> Result<&str> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    text.with_context(|| format!("a unit cannot hold the path {path:?}; use one in UTF-8, without control characters"))
}

fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unit(scope: Scope, program: &str, folder: &str) -> Result<String> {
        text(scope, program.as_ref(), folder.as_ref())
    }

    #[test]
    fn a_path_stays_one_word_and_is_never_expanded() {
        let unit = unit(Scope::System, "/opt/my tools/100%/rudderpost", r#"/srv/a "b" \n %h $HOME ; c"#).unwrap();
        for line in [
            r#"ExecStart="/opt/my tools/100%%/rudderpost" local supervise --service "--state-dir=/srv/a \"b\" \\n %%h $$HOME ; c""#,
            r#"ConditionPathExists=/srv/a "b" \n %%h $HOME ; c/format.json"#,
            r#"RequiresMountsFor="/srv/a \"b\" \\n %%h $HOME ; c" "/opt/my tools/100%%/rudderpost""#,
            "WantedBy=multi-user.target",
        ] {
            assert!(unit.lines().any(|it| it == line), "no {line} in\n{unit}");
        }
    }

    #[test]
    fn refuses_a_path_that_would_add_a_line_or_that_systemd_cannot_run() {
        assert!(unit(Scope::User, "/bin/rudderpost", "/a\nExecStartPre=/bin/true").is_err());
        assert!(unit(Scope::User, "/it's/rudderpost", "/a").is_err());
    }

    #[test]
    fn a_users_unit_names_nothing_of_the_system() {
        let unit = unit(Scope::User, "/bin/rudderpost", "/a").unwrap();
        assert!(unit.ends_with("WantedBy=default.target\n") && !unit.contains("RequiresMountsFor"), "{unit}");
    }

    #[test]
    fn the_name_is_the_same_in_every_release() {
        assert_eq!(name("foobar".as_ref()), "rudderpost-local-bf9cf968.service");
    }
}
