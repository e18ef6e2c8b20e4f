//! `host add` and `host trust`.
