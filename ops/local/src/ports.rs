//! Loopback ports. They are kept across restarts, so that copies of the kubeconfig keep working.

use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::folder::Folder;

const FILE: &str = "ports.json";
/// Below Linux's ephemeral ports, where any outgoing connection could take one, and below Kubernetes' node ports.
const RANGE: Range<u16> = 20000..30000;
const ATTEMPTS: usize = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ports {
    pub api_server: u16,
    pub etcd: u16,
    pub etcd_peer: u16,
    pub manager_health: u16,
    pub manager_diagnostics: u16,
}

impl Ports {
    pub fn load(folder: &Folder) -> Result<Option<Self>> {
        folder.load(FILE)
    }

    /// The stored ports, with a new one for each that is taken.
    pub fn choose(folder: &Folder) -> Result<Self> {
        let mut ports = Self::load(folder)?.unwrap_or_default();
        let mut held: Vec<_> = ports.each().into_iter().map(|port| bind(*port)).collect();
        for (port, listener) in ports.each().into_iter().zip(&mut held).filter(|(_, listener)| listener.is_none()) {
            let free = (0..ATTEMPTS).find_map(|_| bind(rand::random_range(RANGE)));
            let free = free.with_context(|| format!("no free port on 127.0.0.1 in {RANGE:?}; is loopback up?"))?;
            *port = free.local_addr()?.port();
            *listener = Some(free);
        }
        folder.store(FILE, &ports)?;
        Ok(ports)
    }

    pub fn are_free(mut self) -> bool {
        self.each().into_iter().all(|port| bind(*port).is_some())
    }

    pub fn server(&self) -> String {
        format!("https://127.0.0.1:{}", self.api_server)
    }

    fn each(&mut self) -> [&mut u16; 5] {
        let Self { api_server, etcd, etcd_peer, manager_health, manager_diagnostics } = self;
        [api_server, etcd, etcd_peer, manager_health, manager_diagnostics]
    }
}

fn bind(port: u16) -> Option<TcpListener> {
    (port != 0).then(|| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()).flatten()
}
