//! Turns a document into calls of the functions in runner.sh.

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::ExposeSecret;

use super::document::{Document, File};
use super::{Options, shown};
use crate::api::CommandFailurePolicy;
use crate::shell;

const RUNNER: &str = include_str!("runner.sh");

/// Bootstrap providers write this file when their work has succeeded.
const SENTINEL: &str = "/run/cluster-api/bootstrap-success.complete";

/// The sections come in cloud-init's order, each in a shell of its own.
pub fn write(document: &Document, instance_id: &str, options: &Options) -> String {
    let policy = options.policy;
    let mut sections = vec![
        commands("bootcmd", &document.bootcmd, policy),
        document.write_files.iter().enumerate().map(write_file).collect(),
        options.installation.expose_secret().to_owned(),
        commands("runcmd", &document.runcmd, policy),
    ];
    if document.runcmd.iter().any(|entry| entry.contains(SENTINEL)) {
        sections.push(shell::line(["_rp_expect_file", "success check", SENTINEL]));
    }
    let sections: String = sections.iter().map(|steps| format!("(\n{steps}_rp_flush\n)\n_rp_check $?\n")).collect();
    format!("{RUNNER}\n{}{sections}_rp_finish\n", shell::line(["_rp_start", instance_id]))
}

fn commands(key: &str, entries: &[String], policy: CommandFailurePolicy) -> String {
    let step = |(index, entry): (usize, &String)| {
        let kubeadm = kubeadm_action(entry);
        let required = policy == CommandFailurePolicy::Fail || kubeadm.is_some() || entry.contains(SENTINEL);
        let name = match kubeadm.or_else(|| program(entry)) {
            Some(program) => format!("{key}[{index}] ({program})"),
            None => format!("{key}[{index}]"),
        };
        shell::line(["_rp_command", &name, if required { "required" } else { "optional" }, entry])
    };
    entries.iter().enumerate().map(step).collect()
}

fn write_file((index, file): (usize, &File)) -> String {
    let name = format!("write_files[{index}] ({})", shown(&file.path));
    let how = if file.append { "append" } else { "replace" };
    let (mode, content) = (format!("{:04o}", file.mode), BASE64_STANDARD.encode(&file.content));
    shell::line(["_rp_write_file", &name, &file.path, &mode, &file.owner, how, &content])
}

fn words(entry: &str) -> impl Iterator<Item = &str> {
    entry.split_whitespace().map(|word| word.trim_matches('\''))
}

fn kubeadm_action(entry: &str) -> Option<String> {
    let is_kubeadm = |word: &str| word.rsplit('/').next() == Some("kubeadm");
    let mut pairs = words(entry).zip(words(entry).skip(1));
    let (_, action) = pairs.find(|(word, next)| is_kubeadm(word) && ["init", "join", "upgrade"].contains(next))?;
    Some(format!("kubeadm {action}"))
}

/// Step names reach conditions, and a command's arguments may be secret. So a name holds the program alone.
fn program(entry: &str) -> Option<String> {
    let word = words(entry).next()?;
    let plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte));
    word.rsplit('/').next().filter(|name| plain && (1..=40).contains(&name.len())).map(str::to_owned)
}
