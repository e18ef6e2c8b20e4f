//! Whether a component that runs also serves.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::Result;
use kube::Client;
use tokio::net::TcpStream;

use super::component::Component;
use super::folder::Folder;
use super::ports::Ports;
use crate::target::{Connection, Fallback, StateDir};

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn client(folder: &Folder) -> Result<Client> {
    let state = StateDir { state_dir: Some(folder.path().to_owned()) };
    let connection = Connection { kubeconfig: Some(folder.kubeconfig()), context: None, state };
    let (_, config) = connection.config(Fallback::Local).await?;
    Ok(Client::try_from(config)?)
}

pub async fn serves(component: Component, folder: &Folder, ports: &Ports) -> bool {
    let probe = async {
        match component {
            // The API server's probe covers the rest.
            Component::Etcd => drop(TcpStream::connect((Ipv4Addr::LOCALHOST, ports.etcd)).await?),
            Component::KubeApiserver => {
                let request = http::Request::get("/readyz").body(Vec::new())?;
                client(folder).await?.request_text(request).await?;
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
