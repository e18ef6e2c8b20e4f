//! For commands: reaches an enrolled host, and its Machine, as the controller does.

use std::fmt::Debug;

use anyhow::{Context, Result};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};
use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_runtime::Object;

use crate::api::{SSHHost, SSHMachine};
use crate::host::Host;
use crate::transport::{self, Credentials};

pub async fn connect(client: &Client, host: &SSHHost) -> Result<Host> {
    let (server, credentials) = login(client, host).await?;
    Ok(Host::connect(&server, &credentials).await?)
}

/// Where to connect, and with what.
pub async fn login(client: &Client, host: &SSHHost) -> Result<(transport::Target, Credentials)> {
    let (namespace, name) = (host.namespace().unwrap_or_default(), &host.spec.credentials_ref.name);
    let secret = Api::<Secret>::namespaced(client.clone(), &namespace).get_opt(name).await?;
    let secret = secret.with_context(|| format!("there is no Secret {name} in namespace {namespace}"))?;
    Ok((transport::Target::of(host)?, Credentials::from_secret(&secret)?))
}

/// The Machine that holds the host.
pub async fn machine(client: &Client, host: &SSHHost) -> Result<Option<Machine>> {
    let (namespace, Some(claim)) = (host.namespace().unwrap_or_default(), &host.spec.claim) else { return Ok(None) };
    let holder = Api::<SSHMachine>::namespaced(client.clone(), &namespace).get_opt(&claim.machine).await?;
    let Some(name) = holder.as_ref().and_then(MetaExt::owner_name::<Machine>) else { return Ok(None) };
    Ok(Api::namespaced(client.clone(), &namespace).get_opt(name).await?)
}

pub(crate) async fn list<K: Object<Scope = NamespaceResourceScope> + Debug>(
    client: &Client,
    namespace: &str,
) -> kube::Result<Vec<K>> {
    Ok(Api::namespaced(client.clone(), namespace).list(&Default::default()).await?.items)
}
