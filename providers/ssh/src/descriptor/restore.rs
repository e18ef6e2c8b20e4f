//! Reads which claim a host carries, for `restore`. Nothing on the host is changed.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use rudderpost_provider::hosts::Marker as Found;

use crate::api::SSHHost;
use crate::host::{Host, Marker};
use crate::transport::{self, Credentials};

/// `claims` are those that Nodes say they have on this host. A Node may say anything, so only the host can confirm one.
pub async fn read_marker(host: &SSHHost, secret: &Secret, namespace: &str, claims: &[&str]) -> Result<Found> {
    let mut connection = Host::connect(&transport::Target::of(host)?, &Credentials::from_secret(secret)?).await?;
    let holder = match connection.inspect(host.claim_id()).await?.marker {
        Marker::Ours(_) => return Ok(Found::Expected),
        Marker::Clean | Marker::Released | Marker::Occupied { .. } => return Ok(Found::None),
        Marker::Foreign { holder } => holder,
    };
    let server = holder.strip_prefix(&format!("{namespace}/"));
    for &claim in claims.iter().filter(|id| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
        if let (Marker::Ours(_), Some(server)) = (connection.inspect(Some(claim)).await?.marker, server) {
            return Ok(Found::Newer { claim: claim.into(), server: server.into() });
        }
    }
    Ok(Found::Foreign { holder })
}
