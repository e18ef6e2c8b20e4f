//! Removes secrets from text before it is logged, stored or shown. Choose by what is known about the secrets:
//!
//! | Known | Use |
//! |---|---|
//! | Their values | [`hide`], or [`Secrets`] for many texts |
//! | The fields of an HTTP call that hold them | [`exchange`] |
//! | Only their shape, in a program's output | [`output`] |

pub mod exchange;
pub mod output;
mod secrets;

pub use self::secrets::{Secrets, hide};

/// Takes the place of each secret.
pub const REDACTED: &str = "[redacted]";
