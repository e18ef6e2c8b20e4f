//! The local cluster's etcd: how large it may grow, and the way to it.

use anyhow::Result;
use rudderpost_etcd::{Client, Dialer};

use super::certificates;
use super::folder::Folder;
use super::ports::Ports;

/// etcd's own default.
pub const LEAST_QUOTA_BYTES: u64 = 2 << 30;

/// At each start it has room to double, so a database that is full of live data still comes back.
pub fn quota_bytes(folder: &Folder) -> u64 {
    let size = std::fs::metadata(folder.join("etcd").join("member/snap/db")).map_or(0, |file| file.len());
    LEAST_QUOTA_BYTES.max(2 * size)
}

pub async fn connect(folder: &Folder, ports: &Ports) -> Result<Client> {
    let (trusted, identity) = certificates::read(folder, "etcd-ca", "etcd-client")?;
    Ok(Dialer::connect_locally(&trusted, &identity, ports.etcd).await?)
}
