//! Turns a document into calls of the functions in runner.sh and its neighbours.

use secrecy::ExposeSecret;

use super::disks::{Disk, Filesystem};
use super::document::Document;
use super::files::File;
use super::ntp::Ntp;
use super::step::Step;
use super::{Compiled, Options};
use crate::api::CommandFailurePolicy;
use crate::shell;

const RUNNER: &str = include_str!("runner.sh");
const DISKS: &str = concat!(include_str!("steps.sh"), include_str!("disks.sh"));
const MOUNTS: &str =
    concat!(include_str!("steps.sh"), include_str!("../host/scripts/units.sh"), include_str!("mounts.sh"));
const USERS: &str = concat!(include_str!("steps.sh"), include_str!("users.sh"));
const NTP: &str = concat!(include_str!("steps.sh"), include_str!("../host/scripts/units.sh"), include_str!("ntp.sh"));

/// Bootstrap providers write this file when their work has succeeded.
const SENTINEL: &str = "/run/cluster-api/bootstrap-success.complete";

/// The sections come in cloud-init's order, each in a shell of its own.
pub fn write(document: &Document, instance_id: &str, options: &Options) -> Compiled {
    let login = options.login.as_deref().unwrap_or("root");
    let files =
        |deferred| document.write_files.iter().filter(|file| file.deferred == deferred).map(File::step).collect();
    let disks = document.disk_setup.iter().map(Disk::step).chain(document.fs_setup.iter().map(Filesystem::step));
    let mounts = document.mounts.iter().enumerate().map(|(index, mount)| mount.step(index, login));

    let mut script =
        Script { text: format!("{RUNNER}\n{}", shell::line(["_rp_start", instance_id])), steps: Vec::new() };
    script.add("", commands("bootcmd", &document.bootcmd, options.policy));
    script.add("", files(false));
    script.add(DISKS, disks.collect());
    script.add(MOUNTS, mounts.collect());
    script.add(USERS, document.users.iter().flat_map(|user| user.steps(login)).collect());
    script.add(NTP, document.ntp.iter().map(Ntp::step).collect());
    script.add("", files(true));
    script.section(options.installation.expose_secret());
    script.add("", commands("runcmd", &document.runcmd, options.policy));
    if document.runcmd.iter().any(|entry| entry.contains(SENTINEL)) {
        script.section(&shell::line(["_rp_expect_file", "success check", SENTINEL]));
    }
    Compiled { script: (script.text + "_rp_finish\n").into(), steps: script.steps }
}

struct Script {
    text: String,
    steps: Vec<String>,
}

impl Script {
    fn add(&mut self, functions: &str, steps: Vec<Step>) {
        if !steps.is_empty() {
            self.section(&steps.iter().fold(functions.to_owned(), |text, step| text + &step.text));
            self.steps.extend(steps.into_iter().map(|step| step.name));
        }
    }

    fn section(&mut self, text: &str) {
        self.text += &format!("(\n{text}_rp_flush\n)\n_rp_check $?\n");
    }
}

fn commands(key: &str, entries: &[String], policy: CommandFailurePolicy) -> Vec<Step> {
    let step = |(index, entry): (usize, &String)| {
        let kubeadm = kubeadm_action(entry);
        let required = policy == CommandFailurePolicy::Fail || kubeadm.is_some() || entry.contains(SENTINEL);
        let name = match kubeadm.or_else(|| program(entry)) {
            Some(program) => format!("{key}[{index}] ({program})"),
            None => format!("{key}[{index}]"),
        };
        Step { text: shell::line(["_rp_command", &name, if required { "required" } else { "optional" }, entry]), name }
    };
    entries.iter().enumerate().map(step).collect()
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
