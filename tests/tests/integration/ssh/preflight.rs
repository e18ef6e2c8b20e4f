//! Facts and findings.
