//! Removes tokens, keys and terminal control codes from what a host printed.

pub use rudderpost_redact::output::{line, tail, text};
