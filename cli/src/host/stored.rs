//! Reaching an enrolled host as the controller does.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use rudderpost_ssh::api::SSHHost;
use rudderpost_ssh::host::Host;
use rudderpost_ssh::transport::{self, Credentials};

use crate::target::Target;

pub async fn connect(target: &Target, host: &SSHHost) -> Result<Host> {
    let secret: Secret = target.get(&host.namespace().unwrap_or_default(), &host.spec.credentials_ref.name).await?;
    Ok(Host::connect(&transport::Target::of(host)?, &Credentials::from_secret(&secret)?).await?)
}
