//! A cluster that was made with kubeadm by hand, on a host that Rudderpost does not know.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use rudderpost_tests::{Process, Run};

use crate::world::{KUBERNETES, World};

impl World {
    /// Its endpoint is the host's address.
    pub fn start_kubeadm_by_hand(&self, host: u32) -> Process {
        let init = format!(
            "kubeadm init --kubernetes-version {KUBERNETES} --control-plane-endpoint {}:6443",
            self.lab.address(host)
        );
        self.on_console(host, &init).spawn()
    }

    pub fn on_console(&self, host: u32, script: &str) -> Run {
        self.lab.command(["console", &host.to_string(), script])
    }

    /// Takes a snapshot of the host's member with etcdctl.
    pub fn save_with_etcdctl(&self, host: u32, to: &Path) {
        let files = "--cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key";
        let script = format!(
            "cd /etc/kubernetes/pki/etcd && etcdctl {files} snapshot save /run/by-hand.db >&2 && \
             base64 -w0 /run/by-hand.db && rm /run/by-hand.db"
        );
        std::fs::write(to, BASE64_STANDARD.decode(self.lab.console(host, &script).trim()).unwrap()).unwrap();
    }
}
