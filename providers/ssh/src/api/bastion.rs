use rudderpost_api::{apply, model};

/// An SSH server through which a host is reached. It needs to allow TCP forwarding, and no shell. The host's Secret
/// logs in to it with `bastion-ssh-privatekey` (and `bastion-passphrase`) or `bastion-password`, or without those, with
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
}
