//! `monitoring`.
