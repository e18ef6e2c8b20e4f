//! Test support, and the suites that cross crates.
