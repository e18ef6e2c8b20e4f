//! Clones of a prepared host.
