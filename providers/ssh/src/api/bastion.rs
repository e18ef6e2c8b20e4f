use rudderpost_api::{apply, model};

/// An SSH server through which a host is reached. It needs to allow TCP forwarding, and no shell. The host's Secret
/// logs in to it with `bastion-ssh-privatekey` (and `bastion-passphrase`, `bastion-ssh-certificate`) or `bastion-password`, or without those, with
/// `ssh-privatekey`.
#[apply(model)]
#[derive(Hash)]
#[x_kube(validation = Rule::new("has(self.hostKeys) && size(self.hostKeys) > 0").field_path(".hostKeys")
    .message("give the bastion's public key in hostKeys; it is never trusted on first use"))]
pub struct Bastion {
    /// The IP address or DNS name that its sshd answers at, without a port or brackets.
    #[schemars(length(min = 1, max = 253))]
    #[x_kube(validation = Rule::new("isIP(self) || self.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]*$')")
        .message("give an IP address or DNS name alone; the user and port have fields of their own"))]
    pub address: String,
    /// Its sshd's port. The default is 22.
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
    /// The user to log in to the bastion as. The default is the host's user.
    #[schemars(length(min = 1, max = 256), pattern(r"^[^\x00-\x20]+$"))]
    pub user: Option<String>,
    /// The bastion's public keys, as in `/etc/ssh/ssh_host_*_key.pub`; at least one. Nothing is sent to a bastion that
    /// has none of them.
    #[schemars(length(max = 8), inner(length(max = 4096)))]
    #[x_kube(validation = Rule::new(
        "self.all(key, key.matches('^(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(256|384|521)) AAAA'))")
        .message("write each key as in /etc/ssh/ssh_host_ed25519_key.pub: its type, a space and its data"))]
    pub host_keys: Vec<String>,
    /// Further bastions on the way to this one, the first of which the manager reaches directly. The same key logs in
    /// to all; no password is used in a chain.
    #[schemars(length(max = 4))]
    pub via: Vec<Hop>,
}

/// One of a chain of bastions.
#[apply(model)]
#[derive(Hash)]
#[x_kube(validation = Rule::new("has(self.hostKeys) && size(self.hostKeys) > 0").field_path(".hostKeys")
    .message("give the bastion's public key in hostKeys; it is never trusted on first use"))]
pub struct Hop {
    /// The IP address or DNS name that its sshd answers at, without a port or brackets.
    #[schemars(length(min = 1, max = 253))]
    #[x_kube(validation = Rule::new("isIP(self) || self.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]*$')")
        .message("give an IP address or DNS name alone; the user and port have fields of their own"))]
    pub address: String,
    /// Its sshd's port. The default is 22.
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
    /// The user to log in to the bastion as. The default is the host's user.
    #[schemars(length(min = 1, max = 256), pattern(r"^[^\x00-\x20]+$"))]
    pub user: Option<String>,
    /// The bastion's public keys, as in `/etc/ssh/ssh_host_*_key.pub`; at least one. Nothing is sent to a bastion that
    /// has none of them.
    #[schemars(length(max = 8), inner(length(max = 4096)))]
    #[x_kube(validation = Rule::new(
        "self.all(key, key.matches('^(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(256|384|521)) AAAA'))")
        .message("write each key as in /etc/ssh/ssh_host_ed25519_key.pub: its type, a space and its data"))]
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

    /// The pins of the hop that has `depth` others before it.
    pub fn host_keys_mut(&mut self, depth: usize) -> &mut Vec<String> {
        self.via.get_mut(depth).map_or(&mut self.host_keys, |hop| &mut hop.host_keys)
    }
}
