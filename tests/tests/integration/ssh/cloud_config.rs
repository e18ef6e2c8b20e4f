//! Disks, mounts, users and NTP on lab hosts. The hosts share this machine's kernel, so swap is only ever pretended.

mod disks;
mod node_init;
mod release;
mod values;

use rudderpost_ssh::cloud_config::{Invalid, Options};

use super::*;

/// The script, with its secrets in the open.
fn script(data: &str, variables: &Variables, options: &Options) -> Result<String, Invalid> {
    use secrecy::ExposeSecret;
    compile(data.as_bytes(), variables, options).map(|script| script.expose_secret().to_owned())
}

/// Runs a script on host 1 under no claim, which spares the cleaning. Its log is the error if it fails.
fn execute(lab: &Lab, script: &str) -> Result<String, String> {
    let run = "cat >/run/script && cd $(mktemp -d) && sh /run/script $PWD; cat log; tail -n 1 journal";
    let log = lab.command(["console", "1", run]).stdin(script).ok();
    if log.ends_with("\nend success\n") { Ok(log) } else { Err(log) }
}

fn attempt(lab: &Lab, document: &str) -> Result<String, String> {
    execute(lab, &script(&format!("#cloud-config\n{document}"), &Variables::default(), &Options::default()).unwrap())
}

#[track_caller]
fn assert_fails(lab: &Lab, document: &str, cause: &str) {
    let outcome = attempt(lab, document);
    assert!(outcome.as_ref().is_err_and(|log| log.contains(cause)), "{document}\ngave: {outcome:?}");
}
