//! `install`.
