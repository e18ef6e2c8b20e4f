//! Hosts that cannot be cleaned at first.
