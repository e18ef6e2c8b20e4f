//! Compiles a cloud-config into a shell script, so that hosts need no cloud-init.
//!
//! ```text
//! bootstrap data -> jinja (the host's variables) -> document (checked keys) -> script (runner.sh and the steps)
//! ```
//!
//! Each key has a module that checks it, and a script of the same name that carries it out. Those scripts keep a record,
//! by which undo.sh takes their work back at release.
//!
//! Only `local` does I/O. Bootstrap data holds keys, so errors give names and positions, never values.

mod disks;
mod document;
mod field;
mod files;
mod folders;
pub mod local;
mod mounts;
mod ntp;
mod script;
mod step;
#[cfg(test)]
mod tests;
mod users;
mod yaml;

pub(crate) use folders::is_removed_by_cleaning;
use rudderpost_jinja as jinja;
use rudderpost_jinja::escape_for_display;
pub use rudderpost_jinja::{MAX_SIZE, Variables};
use secrecy::SecretString;

use crate::api::CommandFailurePolicy;

/// Why bootstrap data cannot be run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

/// How a cloud-config is run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub policy: CommandFailurePolicy,
    /// Steps for runner.sh that come just before `runcmd`, where cloud-init installs packages.
    pub installation: SecretString,
    /// The account that cleaning will log in with, if it is not root. No step locks it out.
    pub login: Option<String>,
}

#[derive(Debug)]
pub struct Compiled {
    /// For `sh`. Its one argument is the folder for its journal and log.
    pub script: SecretString,
    /// The names of the document's steps, in their order.
    pub steps: Vec<String>,
}

/// Returns a script for `sh`, whose one argument is the folder for its journal and log.
pub fn compile(data: &[u8], variables: &Variables, options: &Options) -> Result<SecretString, Invalid> {
    let document = read(data, variables)?;
    folders::check(&document)?;
    Ok(script::write(&document, &variables.instance_id, options).script)
}

/// As [`compile`], for a host that no cleaning will follow, where kubeadm may keep its data anywhere.
pub fn compile_unclaimed(data: &[u8], variables: &Variables, options: &Options) -> Result<Compiled, Invalid> {
    Ok(script::write(&read(data, variables)?, &variables.instance_id, options))
}

/// As [`compile`], for commands that are not from a document.
pub fn compile_commands(runcmd: Vec<String>, instance_id: &str) -> SecretString {
    script::write(&document::Document { runcmd, ..Default::default() }, instance_id, &Options::default()).script
}

fn read(data: &[u8], variables: &Variables) -> Result<document::Document, Invalid> {
    if data.len() > MAX_SIZE {
        return Err(Invalid(format!("the data is larger than {} MiB", MAX_SIZE >> 20)));
    }
    let text = str::from_utf8(data)
        .map_err(|_| Invalid("the data is not UTF-8 text; give an uncompressed cloud-config".into()))?;
    let text = text.trim_start_matches('\u{feff}').trim_start();
    if text.starts_with('{') {
        return Err(Invalid("the data is Ignition, which is not supported; set the format to cloud-config".into()));
    }
    document::parse(&jinja::render(text, variables).map_err(Invalid)?)
}
