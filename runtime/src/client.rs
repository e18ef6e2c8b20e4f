//! A Kubernetes client whose calls show in the log's traces.

use kube::Config;
use kube::client::retry::RetryPolicy;
use tower::Layer;
use tower::retry::RetryLayer;

use crate::logging::trace_http;

/// It repeats a call that the API server is too busy for by `retries`, and never without.
pub fn client(config: Config, retries: Option<RetryPolicy>) -> Result<kube::Client, rudderpost_kubeconfig::Error> {
    let namespace = config.default_namespace.clone();
    let service =
        rudderpost_kubeconfig::service(config, |method, url, status, took| trace_http(method, url, status, took))?;
    Ok(match retries {
        Some(retries) => kube::Client::new(RetryLayer::new(retries).layer(service), namespace),
        None => kube::Client::new(service, namespace),
    })
}
