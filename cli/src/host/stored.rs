//! Reaching an enrolled host, and its Machine, as the controller does.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt};
use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_ssh::api::{SSHHost, SSHMachine};
use rudderpost_ssh::host::Host;
use rudderpost_ssh::transport::{
    Credentials, {self},
};

use crate::target::Target;

pub async fn connect(target: &Target, host: &SSHHost) -> Result<Host> {
    let (server, credentials) = login(target, host).await?;
    Ok(Host::connect(&server, &credentials).await?)
}

/// Where to connect, and with what.
pub async fn login(target: &Target, host: &SSHHost) -> Result<(transport::Target, Credentials)> {
    let secret: Secret = target.get(&host.namespace().unwrap_or_default(), &host.spec.credentials_ref.name).await?;
    Ok((transport::Target::of(host)?, Credentials::from_secret(&secret)?))
}

/// The Machine that holds the host.
pub async fn machine(target: &Target, host: &SSHHost) -> Result<Option<Machine>> {
    let (namespace, Some(claim)) = (host.namespace().unwrap_or_default(), &host.spec.claim) else { return Ok(None) };
    let holder = Api::<SSHMachine>::namespaced(target.client.clone(), &namespace).get_opt(&claim.machine).await?;
    let Some(name) = holder.as_ref().and_then(MetaExt::owner_name::<Machine>) else { return Ok(None) };
    Ok(Api::namespaced(target.client.clone(), &namespace).get_opt(name).await?)
}
