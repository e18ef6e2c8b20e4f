//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::{Settings, access};
use crate::cache::Cache;
use crate::{Error, Result};

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Serves until the returned set is dropped. A manager is ready, leader or not, while it can watch its own kinds.
pub(super) async fn serve(settings: &Settings, caches: Vec<Arc<Cache>>, registry: Registry) -> Result<JoinSet<()>> {
    let ready = move || async move {
        match caches.iter().try_for_each(|cache| cache.check()) {
            Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
            Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
        }
    };
    let registry = Arc::new(registry);
    let metrics = move || async move {
        let mut text = String::new();
        let encoded = encode(&mut text, &registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
        encoded.map(|()| ([(header::CONTENT_TYPE, OPENMETRICS)], text))
    };
    let health = Router::new().route("/healthz", get(|| async { "ok\n" })).route("/readyz", get(ready));
    let diagnostics = Router::new().route("/metrics", get(metrics));

    let mut servers = JoinSet::new();
    for (flag, address, routes) in [
        ("--health-addr", settings.health_address, health),
        ("--diagnostics-address", settings.metrics_address, diagnostics),
    ] {
        let Some(address) = address else { continue };
        let listener = TcpListener::bind(address).await.map_err(|error| {
            Error::other(format!(
                "cannot listen on {address}: {error}. Give {flag} another address, or 0 to turn it off"
            ))
        })?;
        tracing::info!(flag, address = %listener.local_addr().unwrap_or(address), "listening");
        let routes = match settings.access_token.clone() {
            Some(token) => routes.layer(from_fn_with_state(Arc::new(token), access::admit)),
            None => routes,
        };
        let service = routes.into_make_service_with_connect_info::<access::Endpoints>();
        servers.spawn(async move { drop(axum::serve(listener, service).await) });
    }
    Ok(servers)
}
