//! The keys of a cloud-config that need a real host.
