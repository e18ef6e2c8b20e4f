//! The one reader and writer of the YAML and JSON that users write. For the same bytes it gives what kubectl gives.
//!
//! ```text
//! bytes -> decode -> variables -> documents -> Node -> into_objects, to_json
//!                                              Node, or anything serializable -> to_yaml
//! ```
//!
//! No error quotes the text, which may be a Secret.

mod budget;
mod json;
mod node;
mod read;
mod scalar;
#[cfg(test)]
mod tests;
pub mod variables;
mod write;
mod yaml;

pub use self::budget::Budget;
pub use self::node::{Content, DuplicateKey, Node, Path, Step};
pub use self::read::{decode, documents, documents_within, json_stream, yaml_stream};
pub use self::scalar::{Style, resolve};
pub use self::write::{WriteError, needs_escape, to_json_text, to_yaml};
pub use self::yaml::Dialect;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct SyntaxError {
    pub line: usize,
    pub message: String,
}

impl SyntaxError {
    pub(crate) fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}
