use rudderpost_api::{apply, model};

/// An SSH server through which a host is reached.
#[apply(model)]
#[derive(Hash)]
pub struct Bastion {
    /// The IP address or DNS name that its sshd answers at, without a port or brackets.
    #[schemars(length(min = 1, max = 253))]
    pub address: String,
}
