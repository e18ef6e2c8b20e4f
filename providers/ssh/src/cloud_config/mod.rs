//! Compiles a cloud-config into a shell script, so that hosts need no cloud-init.
//!
//! ```text
//! bootstrap data -> jinja (the host's variables) -> document (checked keys) -> script (runner.sh and the steps)
//! ```
//!
//! Nothing here does I/O. Bootstrap data holds keys, so errors give names and positions, never values.

mod document;
mod folders;
mod jinja;
mod script;
#[cfg(test)]
mod tests;

pub use jinja::Variables;
use secrecy::SecretString;

use crate::api::CommandFailurePolicy;

/// The most that the document may hold once it is rendered, and its files once they are decompressed. A Secret holds
/// 1 MiB.
const MAX_SIZE: usize = 8 << 20;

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
}

/// Returns a script for `sh`, whose one argument is the folder for its journal and log.
pub fn compile(data: &[u8], variables: &Variables, options: &Options) -> Result<SecretString, Invalid> {
    let text = str::from_utf8(data).map_err(|_| Invalid("it is not text; give an uncompressed cloud-config".into()))?;
    let text = text.trim_start_matches('\u{feff}').trim_start();
    if text.starts_with('{') {
        return Err(Invalid("it is Ignition, which is not supported; set the format to cloud-config".into()));
    }
    let rendered = jinja::render(text, variables)?;
    let document = document::parse(&rendered)?;
    folders::check(&document)?;
    Ok(script::write(&document, &variables.instance_id, options).into())
}

/// A name from the document, made safe to show.
fn shown(name: &str) -> String {
    name.chars().take(120).flat_map(char::escape_debug).collect()
}
