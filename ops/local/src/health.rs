//! Whether a component that runs also serves.

use std::time::Duration;

use anyhow::{Result, ensure};
use kube::Client;
use rudderpost_ops_management::{Fallback, Invocation};

use super::component::Component;
use super::database;
use super::folder::Folder;
use super::ports::Ports;

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

pub fn client(folder: &Folder) -> Result<Client> {
    let connection = Invocation {
        kubeconfig: Some(folder.kubeconfig()),
        state_dir: Some(folder.path().into()),
        ..Default::default()
    };
    let (_, config) = connection.config(Fallback::Local)?;
    Ok(rudderpost_runtime::client(config, Some(kube::client::retry::RetryPolicy::server_retry()))?)
}

pub async fn serves(component: Component, folder: &Folder, ports: &Ports) -> bool {
    let probe = async {
        match component {
            // Its port is open long before it has read its data.
            Component::Etcd => ensure!(database::connect(folder, ports).await?.has_quorum().await),
            Component::KubeApiserver => {
                let request = http::Request::get("/readyz").body(Vec::new())?;
                client(folder)?.request_text(request).await?;
            }
            // It has no port.
            Component::KubeControllerManager => {}
            Component::Manager => {
                let url = format!("http://127.0.0.1:{}/readyz", ports.manager_health);
                let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
                client.get(url).send().await?.error_for_status()?;
            }
        }
        anyhow::Ok(())
    };
    matches!(tokio::time::timeout(PROBE_TIMEOUT, probe).await, Ok(Ok(())))
}
