use rudderpost_api::{apply, model};

use super::rules;

/// An SSH server through which a host is reached. The bastion must allow TCP forwarding; no shell is needed. The
/// manager logs in with `bastion-ssh-privatekey` (and `bastion-passphrase`, `bastion-ssh-certificate`) or
/// `bastion-password` from the host's Secret. If the Secret has neither, `ssh-privatekey` is used.
#[apply(model)]
#[derive(Hash)]
#[x_kube(validation = rules::bastion_has_key())]
pub struct Bastion {
    /// The IP address or DNS name of the bastion, without a port or brackets.
    #[schemars(length(min = 1, max = 253))]
    #[x_kube(validation = rules::address())]
    pub address: String,
    /// The bastion's SSH port. The default is 22.
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
    /// The user to log in to the bastion as. The default is the host's user.
    #[schemars(length(min = 1, max = 256), pattern(r"^[^\x00-\x20]+$"))]
    pub user: Option<String>,
    /// The bastion's public keys, as in `/etc/ssh/ssh_host_*_key.pub`; at least one. The manager sends nothing to a
    /// server that presents none of these keys.
    #[schemars(length(max = 8), inner(length(max = 4096)))]
    #[x_kube(validation = rules::host_keys())]
    pub host_keys: Vec<String>,
    /// The bastions to pass through before this one, in order. The manager connects directly to the first. The same key
    /// logs in to every bastion, and passwords are never used in a chain.
    #[schemars(length(max = 4))]
    pub via: Vec<Hop>,
}

/// One of a chain of bastions.
#[apply(model)]
#[derive(Hash)]
#[x_kube(validation = rules::bastion_has_key())]
pub struct Hop {
    /// The IP address or DNS name of the bastion, without a port or brackets.
    #[schemars(length(min = 1, max = 253))]
    #[x_kube(validation = rules::address())]
    pub address: String,
    /// The bastion's SSH port. The default is 22.
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
    /// The user to log in to the bastion as. The default is the host's user.
    #[schemars(length(min = 1, max = 256), pattern(r"^[^\x00-\x20]+$"))]
    pub user: Option<String>,
    /// The bastion's public keys, as in `/etc/ssh/ssh_host_*_key.pub`; at least one. The manager sends nothing to a
    /// server that presents none of these keys.
    #[schemars(length(max = 8), inner(length(max = 4096)))]
    #[x_kube(validation = rules::host_keys())]
    pub host_keys: Vec<String>,
}

impl Bastion {
    /// The whole chain, which ends with this one.
    pub fn hops(&self) -> Vec<Hop> {
        let Self { address, port, user, host_keys, mut via } = self.clone();
        via.push(Hop { address, port, user, host_keys });
        via
    }

    pub fn from_hops(mut via: Vec<Hop>) -> Option<Self> {
        let Hop { address, port, user, host_keys } = via.pop()?;
        Some(Self { address, port, user, host_keys, via })
    }

    /// The pinned host keys of the hop that has `depth` others before it.
    pub fn host_keys_mut(&mut self, depth: usize) -> &mut Vec<String> {
        self.via.get_mut(depth).map_or(&mut self.host_keys, |hop| &mut hop.host_keys)
    }
}
