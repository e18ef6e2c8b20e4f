//! Port-forward over a WebSocket, to a static Pod's etcd or API server. Each message starts with its channel: 0 for
//! data, 1 for errors.

use std::time::Duration;

use axum::body::Body;
use futures::{SinkExt, StreamExt};
use http::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::api_error::ApiError;
use super::{Backend, BoxError, grpc, objects};
use crate::simulator::store::Key;

const BUFFER: usize = 16 * 1024;
/// Longer than any call of the controllers'.
const LONGEST: Duration = Duration::from_secs(60);

pub(super) fn open(
    backend: Backend,
    pod: &Key,
    port: &str,
    mut request: Request<Incoming>,
) -> Result<Response<Body>, ApiError> {
    let port: u16 = port.parse().map_err(|_| ApiError::invalid("a simulated cluster forwards one port at a time"))?;
    let key = request
        .headers()
        .get(SEC_WEBSOCKET_KEY)
        .ok_or_else(|| ApiError::invalid("a port-forward needs a WebSocket"))?;
    let accepted = derive_accept_key(key.as_bytes());
    let state = backend.simulator.state();
    let object = objects::get(&state.store, pod)?;
    let node = object["spec"]["nodeName"].as_str().unwrap_or_default().to_owned();
    let is_etcd = object["metadata"]["labels"]["component"] == "etcd";
    if !state.is_on(&node) || (is_etcd && state.etcd.as_ref().is_none_or(|etcd| etcd.member(&node).is_none())) {
        return Err(ApiError(StatusCode::BAD_GATEWAY, "InternalError", format!("Pod {} is not running", pod.name)));
    }
    drop(state);

    let (upgrade, (near, far)) = (hyper::upgrade::on(&mut request), tokio::io::duplex(BUFFER));
    tokio::spawn(tokio::time::timeout(LONGEST, relay(upgrade, port, near)));
    tokio::spawn(async move {
        match backend.etcd.as_ref().filter(|_| is_etcd) {
            Some(tls) => grpc::serve(backend.simulator.clone(), node, tls.accept(far).await?).await,
            // Controllers connect to an API server's Pod only to read its certificate.
            None => Ok(backend.api.accept(far).await.map(drop)?),
        }
    });
    let response = Response::builder()
        .status(StatusCode::SWITCHING_PROTOCOLS)
        .header(CONNECTION, "Upgrade")
        .header(UPGRADE, "websocket")
        .header(SEC_WEBSOCKET_ACCEPT, accepted)
        .header(SEC_WEBSOCKET_PROTOCOL, "v4.channel.k8s.io");
    response.body(Body::empty()).map_err(|cause| ApiError::invalid(cause.to_string()))
}

async fn relay(upgrade: OnUpgrade, port: u16, mut program: DuplexStream) -> Result<(), BoxError> {
    let config = WebSocketConfig::default().read_buffer_size(BUFFER).max_message_size(Some(64 * BUFFER));
    let mut socket = WebSocketStream::from_raw_socket(TokioIo::new(upgrade.await?), Role::Server, Some(config)).await;
    let on = |channel: u8, bytes: &[u8]| Message::binary([&[channel], bytes].concat());
    for channel in [0, 1] {
        socket.feed(on(channel, &port.to_le_bytes())).await?;
    }
    socket.flush().await?;
    let mut buffer = vec![0; BUFFER];
    loop {
        tokio::select! {
            message = socket.next() => match message.transpose()? {
                Some(Message::Binary(bytes)) if bytes.first() == Some(&0) => program.write_all(&bytes[1..]).await?,
                Some(_) => {}
                None => return Ok(()),
            },
            count = program.read(&mut buffer) => match count? {
                0 => return Ok(socket.close(None).await?),
                count => socket.send(on(0, &buffer[..count])).await?,
            },
        }
    }
}
