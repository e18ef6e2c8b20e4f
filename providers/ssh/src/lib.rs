//! The infrastructure provider for hosts that are reached over SSH.
