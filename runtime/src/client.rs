//! A Kubernetes client whose calls show in the log's traces.

use kube::Config;
use kube::api::{Api, ApiResource, DynamicObject};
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

/// For a kind that is known only at run time. Without a namespace, it reaches all of them.
pub fn dynamic_api(client: &kube::Client, resource: &ApiResource, namespace: Option<&str>) -> Api<DynamicObject> {
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
        None => Api::all_with(client.clone(), resource),
    }
}
