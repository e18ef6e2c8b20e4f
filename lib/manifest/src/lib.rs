//! The one reader and writer of the YAML and JSON that users write. For the same bytes it gives what kubectl gives.
//!
//! ```text
//! bytes -> decode -> variables -> documents -> Node -> into_objects, to_json
//!                                              Node, or anything serializable -> to_yaml
//! ```
//!
//! No error quotes the text, which may be a Secret.

mod json;
mod node;
mod read;
mod scalar;
#[cfg(test)]
mod tests;
pub mod variables;
mod write;
mod yaml;

pub use self::node::{Content, DuplicateKey, Node, Path, Step, Style};
pub use self::read::{Budget, Dialect, SyntaxError, decode, documents, documents_within, json_stream, yaml_stream};
pub use self::scalar::resolve;
pub use self::write::{WriteError, needs_escape, to_json_text, to_yaml};
