//! Rewrites `v1beta1` manifests as `v1beta2`, and keeps their comments and layout.

mod layout;
mod stream;
#[cfg(test)]
mod tests;

pub use self::stream::{Converted, convert};
