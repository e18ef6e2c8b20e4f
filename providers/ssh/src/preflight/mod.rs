//! Whether a host is fit to be a Node.
