//! What goes wrong with claims and hosts.
