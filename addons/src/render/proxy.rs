//! A read-only view of a workload cluster on loopback, for one run of helm.
//!
//! A chart's `lookup` works through it, and helm gets no credential that is good for anything else.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, StatusCode};
use kube::Client;
use kube::client::Body;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::fault::Fault;

pub struct ReadOnlyProxy {
    /// Starts every path. Other users of the machine can connect too, and helm sends no token without TLS.
    pub secret: String,
    pub address: String,
    _server: JoinSet<std::io::Result<()>>,
}

impl ReadOnlyProxy {
    pub async fn open(client: Client) -> Result<Self, Fault> {
        let failed =
            |cause: std::io::Error| Fault::transient(format!("the manager cannot listen on loopback: {cause}"));
        let listener = TcpListener::bind("127.0.0.1:0").await.map_err(failed)?;
        let (address, secret) =
            (listener.local_addr().map_err(failed)?.to_string(), hex::encode(rand::random::<[u8; 24]>()));
        let router = Router::new().fallback(forward).with_state(Arc::new((client, format!("/{secret}"))));
        let mut server = JoinSet::new();
        server.spawn(axum::serve(listener, router).into_future());
        Ok(Self { secret, address, _server: server })
    }

    pub fn kubeconfig(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "it", "cluster": {"server": format!("http://{}/{}", self.address, self.secret)}}],
            "contexts": [{"name": "it", "context": {"cluster": "it"}}],
            "current-context": "it",
        })
    }
}

async fn forward(State(state): State<Arc<(Client, String)>>, request: Request) -> Response {
    let (client, prefix) = &*state;
    let path = request.uri().path_and_query().and_then(|path| path.as_str().strip_prefix(prefix));
    let Some(path) = path.filter(|path| request.method() == Method::GET && path.starts_with('/')) else {
        return StatusCode::FORBIDDEN.into_response();
    };
    // No other header is passed on, least of all one that impersonates.
    let accept = request.headers().get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or("application/json");
    let onward = http::Request::get(path).header(ACCEPT, accept).body(Body::empty());
    let answer = async {
        let (head, body) = client.send(onward.ok()?).await.ok()?.into_parts();
        let type_ = head.headers.get(CONTENT_TYPE).cloned().map(|type_| [(CONTENT_TYPE, type_)]);
        Some((head.status, type_, body.collect_bytes().await.ok()?).into_response())
    };
    answer.await.unwrap_or_else(|| StatusCode::BAD_GATEWAY.into_response())
}
