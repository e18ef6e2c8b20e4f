//! The ID that marks the cloud resources of one object. It is in the spec, because a move changes the UID.

use aws_lc_rs::digest::{SHA256, digest};
use rudderpost_api::MetaExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const RANDOM_DIGITS: usize = 24;

/// 24 random hexadecimal digits, then 8 derived from the object's namespace and name. A copy of an object is
/// therefore detected, and never deletes the original's VM.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct OwnerId(#[schemars(length(max = 32), pattern(r"^[0-9a-f]{32}$"))] String);

impl OwnerId {
    pub(crate) fn new(object: &impl MetaExt) -> Self {
        Self(hex::encode(rand::random::<[u8; RANDOM_DIGITS / 2]>()) + &check_digits(object))
    }

    pub(crate) fn belongs_to(&self, object: &impl MetaExt) -> bool {
        self.0.get(RANDOM_DIGITS..) == Some(&check_digits(object))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// For a tag, a label or a description.
    pub fn mark(&self) -> String {
        format!("rudderpost-{}", self.0)
    }

    pub fn uuid(&self) -> String {
        [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| self.0.get(part).unwrap_or_default()).join("-")
    }

    /// A number that stays the same for the object, to spread objects over choices.
    pub fn seed(&self) -> u32 {
        self.0.get(..8).and_then(|digits| u32::from_str_radix(digits, 16).ok()).unwrap_or_default()
    }

    /// The object's own name where every cloud takes that for a host, and otherwise [`Self::unique_name`].
    pub(crate) fn host_name(&self, name: &str) -> String {
        let fits = (3..=63).contains(&name.len()) && name.starts_with(char::is_alphabetic) && !name.contains('.');
        if fits { name.to_owned() } else { self.unique_name(name) }
    }

    pub(crate) fn unique_name(&self, name: &str) -> String {
        let start = if name.starts_with(char::is_alphabetic) { "" } else { "vm-" };
        format!("{start}{:.50}-{:08x}", name.replace('.', "-"), self.seed())
    }
}

fn check_digits(object: &impl MetaExt) -> String {
    let namespace = object.object_meta().namespace.as_deref().unwrap_or_default();
    hex::encode(&digest(&SHA256, format!("{namespace}/{}", object.name()).as_bytes()).as_ref()[..4])
}

#[cfg(test)]
mod tests {
    use rudderpost_api::core::Machine;

    use super::*;

    #[test]
    fn a_copy_under_another_name_or_namespace_is_not_the_owner() {
        let object = |namespace: &str, name| {
            let mut object = Machine::new(name, Default::default());
            object.metadata.namespace = Some(namespace.into());
            object
        };
        let id = OwnerId::new(&object("a", "m"));
        assert_eq!(
            [("a", "m"), ("b", "m"), ("a", "n")].map(|(ns, name)| id.belongs_to(&object(ns, name))),
            [true, false, false]
        );
    }

    #[test]
    fn every_name_becomes_a_host_name() {
        let id = OwnerId("0123456789abcdef0123456789abcdef".into());
        assert_eq!(id.uuid(), "01234567-89ab-cdef-0123-456789abcdef");
        assert_eq!(["prod-1", "m", "1.x"].map(|name| id.host_name(name)), ["prod-1", "m-01234567", "vm-1-x-01234567"]);
        assert_eq!(id.host_name(&"9".repeat(253)).len(), 62);
    }
}
