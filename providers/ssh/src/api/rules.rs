//! The CEL rules that hosts and bastions share.

use kube::core::Rule;

pub fn address() -> Rule {
    Rule::new("isIP(self) || self.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]*$')")
        .message("give an IP address or DNS name alone; the user and port have fields of their own")
}

pub fn host_keys() -> Rule {
    Rule::new("self.all(key, key.matches('^(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(256|384|521)) AAAA'))")
        .message("write each key as in /etc/ssh/ssh_host_ed25519_key.pub: its type, a space and its data")
}

pub fn bastion_has_key() -> Rule {
    Rule::new("has(self.hostKeys) && size(self.hostKeys) > 0")
        .field_path(".hostKeys")
        .message("give the bastion's public key in hostKeys; a bastion is never trusted on first use")
}
